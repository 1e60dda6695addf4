"""Reading a detector that an earlier release saved."""

import numpy as np

from lattinet._base.state import Saved, take
from lattinet.tables.geometry.upgrade import geometry_from_1, geometry_from_2, with_encoding
from lattinet.tables.guard.batches._trends import HORIZONS
from lattinet.tables.guard.rows._envelope import FAR, usual_range

_NAMES_IN_1 = {
    "member_centres_": "centres_",
    "strain_limit_": "residual_limit_",
    "row_prints_": "held_out_hashes_",
    "row_oddness_": "held_out_scores_",
}


def detector_from_1(saved: Saved) -> Saved:
    state = {_NAMES_IN_1.get(name, name): value for name, value in saved.state.items()}
    n_members, n_boxes = len(state["face_terms_"]), len(state["cell_bounds_"])
    state |= geometry_from_1(state, n_boxes // n_members * np.arange(1, n_members + 1))
    state |= {f"envelope_{name}_": value for name, value in _envelope_from_1(state).items()}
    state["n_independent_"] = len(state["calibration_"])
    return Saved(saved.parameters, with_encoding(state))


def detector_from_2(saved: Saved) -> Saved:
    state = dict(saved.state)
    scorer = geometry_from_2(state)
    scorer |= {name: take(state, f"{name}_") for name in ("envelope", "held_out")}
    scorer |= {name: state.pop(f"{name}_") for name in ("centres", "residual_limit")}
    state |= {"_scorer": scorer, "_profile": _profile_from_2(take(state, "profile_"))}
    return Saved(saved.parameters, state)


def _profile_from_2(old: dict) -> dict | None:
    """Version 2 let a median go past its range by half of that, however far ahead."""
    if not old:
        return None
    columns = np.flatnonzero(old["levels"].any(axis=1))
    levels, percentiles = old["levels"][columns], old["percentiles"][columns]
    reach = np.ptp(levels, axis=1, keepdims=True) / 4
    extremes, medians = percentiles[:, [0, 100]], percentiles[:, [50]] + levels + [1, -1] * reach
    seen = np.stack([extremes, medians, extremes], axis=1)
    reaches = np.broadcast_to(reach[:, None], (len(HORIZONS), *seen.shape))
    return old | {
        "points": old["marks"],
        "repeats": [{"column": None, "shares": old["twin_shares"]}],
        "trends": {"columns": columns, "seen": seen, "reach": reaches},
    }


def _envelope_from_1(state: dict) -> dict:
    """Version 1 gave some columns of a sparse table no scale, and so ignored them."""
    old = take(state, "column_")
    are_numbers = [levels is None for levels in state["categories_"]]
    ignored = (old["scales"] == 0) & ~old["closed"] & are_numbers
    ranges = np.where(ignored, old["highs"] - old["lows"], 0)
    ranges[ignored & (ranges == 0)] = usual_range(ranges[ranges > 0])
    slopes = np.where(ignored, 2 * FAR, FAR)
    return old | {
        "scales": old["scales"] + ranges,
        "leeway": np.zeros(len(ranges)),
        "slopes": slopes,
    }
