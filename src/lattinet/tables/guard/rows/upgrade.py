"""Reading a detector that an earlier release saved."""

import numpy as np

from lattinet._base.state import Saved, take
from lattinet.tables.geometry.upgrade import take_coordinates, take_members, with_encoding
from lattinet.tables.guard.rows._calibration import HeldOutScores
from lattinet.tables.guard.rows._envelope import FAR, Envelope, usual_range
from lattinet.tables.guard.rows._scoring import Scorer


def detector_from_1(saved: Saved) -> Saved:
    state = dict(saved.state)
    n_members, n_boxes = len(state["face_terms_"]), len(state["cell_bounds_"])
    scorer = Scorer(
        coordinates=take_coordinates(state),
        members=take_members(state, n_boxes // n_members * np.arange(1, n_members + 1)),
        envelope=_take_envelope(state),
        centres=state.pop("member_centres_"),
        residual_limit=state.pop("strain_limit_"),
        held_out=HeldOutScores(hashes=state.pop("row_prints_"), scores=state.pop("row_oddness_")),
    )
    state |= {"_scorer": scorer, "n_independent_": len(state["calibration_"])}
    return Saved(saved.parameters, with_encoding(state))


def detector_from_2(saved: Saved) -> Saved:
    state = dict(saved.state)
    if "_scorer" not in state:  # The step from version 1 has built it already.
        names = "coordinates", "members", "envelope", "held_out"
        scorer = {name: take(state, f"{name}_") for name in names}
        scorer["coordinates"]["relations"] = take(scorer["coordinates"], "relations_")
        scorer |= {name: state.pop(f"{name}_") for name in ("centres", "residual_limit")}
        state |= {"_scorer": scorer, "_profile": take(state, "profile_") or None}
    return Saved(saved.parameters, state)


def _take_envelope(state: dict) -> Envelope:
    """Version 1 gave some columns of a sparse table no scale, and so ignored them."""
    lows, highs = state.pop("column_lows_"), state.pop("column_highs_")
    scales, closed = state.pop("column_scales_"), state.pop("column_closed_")
    ignored = (scales == 0) & ~closed & [levels is None for levels in state["categories_"]]
    ranges = np.where(ignored, highs - lows, 0)
    ranges[ignored & (ranges == 0)] = usual_range(ranges[ranges > 0])
    return Envelope(
        lows=lows,
        highs=highs,
        scales=scales + ranges,
        leeway=np.zeros(len(lows)),
        slopes=np.where(ignored, 2 * FAR, FAR),
        complete=state.pop("column_complete_"),
        closed=closed,
    )
