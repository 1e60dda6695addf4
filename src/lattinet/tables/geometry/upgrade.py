"""Reading the columns, coordinates and members of a version 1 model file."""

import numpy as np

from lattinet.columns import Feature
from lattinet.tables.geometry.coordinates import (
    LEVEL,
    LINEAR,
    MISSING,
    N_KNOTS,
    SHARE,
    SQUASHED,
    Coordinates,
)
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.relations import Relations

_KINDS_IN_1 = {-1: LINEAR, -2: SQUASHED, -3: MISSING, -4: SHARE}  # Any other was a category's code.


def with_encoding(state: dict) -> dict:
    """Version 1 knew only each column's categories, so the ranges stay unbounded."""
    state = dict(state)
    categories = state.pop("categories_")
    names = state.get("feature_names_in_", [f"x{index}" for index in range(len(categories))])
    state["encoding_"] = [
        vars(Feature(str(name), index, "number" if levels is None else "category"))
        | {"levels": list(levels or ())}
        for index, (name, levels) in enumerate(zip(names, categories, strict=True))
    ]
    return state


def take_coordinates(state: dict) -> Coordinates:
    """Remove the coordinates from a state."""
    kinds = state.pop("coordinate_kinds_")
    return Coordinates(
        columns=state.pop("coordinate_columns_"),
        kinds=np.array([_KINDS_IN_1.get(kind, LEVEL) for kind in kinds.tolist()], np.int32),
        codes=kinds.clip(0),
        centres=state.pop("coordinate_centres_"),
        knees=state.pop("coordinate_knees_"),
        offsets=state.pop("coordinate_offsets_"),
        scales=state.pop("coordinate_scales_"),
        knots=np.zeros((0, N_KNOTS)),
        shares=state.pop("coordinate_shares_"),
        relations=Relations(
            predictors=state.pop("coordinate_helpers_"),
            slopes=state.pop("coordinate_slopes_"),
            spreads=state.pop("coordinate_spreads_"),
        ),
    )


def take_members(state: dict, stops: np.ndarray) -> Members:
    """Remove the members from a state."""
    return Members(
        terms=state.pop("face_terms_"),
        weights=state.pop("face_weights_"),
        stops=stops.astype(np.int32),
        bounds=state.pop("cell_bounds_"),
        penalties=state.pop("cell_penalties_"),
    )
