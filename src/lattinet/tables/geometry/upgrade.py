"""Reading the columns, coordinates and members of the model files of earlier releases."""

import numpy as np

from lattinet._base.state import take
from lattinet.columns.scaling import LEVEL, LINEAR, LOOKUP, MISSING, N_KNOTS, SQUASHED

_KINDS_IN_1 = {-1: LINEAR, -2: SQUASHED, -3: MISSING, -4: LOOKUP}  # Any other was a level's code.
_NAMES_IN_1 = {
    "coordinate_helpers_": "coordinates_relations_predictors_",
    "coordinate_slopes_": "coordinates_relations_slopes_",
    "coordinate_spreads_": "coordinates_relations_spreads_",
    "face_terms_": "members_terms_",
    "face_weights_": "members_weights_",
    "cell_bounds_": "members_bounds_",
    "cell_penalties_": "members_penalties_",
}


def with_encoding(state: dict) -> dict:
    """Version 1 knew only each column's categories, so the ranges stay unbounded."""
    state = dict(state)
    categories = state.pop("categories_")
    names = state.get("feature_names_in_", [f"x{index}" for index in range(len(categories))])
    blank = {"form": None, "low": -np.inf, "high": np.inf, "rare_share": 0.0}
    state["encoding_"] = [
        {"name": str(name), "source": index, "kind": "number" if levels is None else "category"}
        | {"levels": list(levels or ()), **blank}
        for index, (name, levels) in enumerate(zip(names, categories, strict=True))
    ]
    return state


def geometry_from_1(state: dict, stops: np.ndarray) -> dict:
    """Move the coordinates and members out of a version 1 state, under version 2's names."""
    moved = {new: state.pop(old) for old, new in _NAMES_IN_1.items()}
    codes = state["coordinate_kinds_"]
    coordinates = take(state, "coordinate_") | {
        "kinds": np.array([_KINDS_IN_1.get(code, LEVEL) for code in codes.tolist()], np.int32),
        "codes": codes.clip(0),
        "knots": np.zeros((0, N_KNOTS)),
    }
    moved |= {f"coordinates_{name}_": value for name, value in coordinates.items()}
    return moved | {"members_stops_": stops.astype(np.int32)}


def geometry_from_2(state: dict) -> dict:
    """Move the coordinates and members out of a version 2 state, as nested dicts."""
    relations, scaling = take(state, "coordinates_relations_"), take(state, "coordinates_")
    scaling["lookups"] = scaling.pop("shares")
    coordinates = {"scaling": scaling, "relations": relations}
    return {"coordinates": coordinates, "members": take(state, "members_")}
