"""Reading the cells of a classifier that an earlier release saved."""

import numpy as np
from scipy.special import ndtri

from lattinet._base.state import take
from lattinet.columns import UNSEEN
from lattinet.columns.scaling import LEVEL, LINEAR, MISSING, SQUASHED
from lattinet.tables.geometry.projections import MIDDLE, TOP
from lattinet.tables.geometry.upgrade import geometry_from_1, geometry_from_2
from lattinet.tables.learners.boxes._part import BoxEnsemble
from lattinet.tables.learners.boxes._splitting import REGION, Nodes


def cells_from_1(state: dict) -> dict:
    """Give a version 1 classifier's state with its arrays as version 2 had them."""
    state = dict(state)
    roots, nodes = state.pop("member_roots_"), _nodes(state.pop("nodes_"))
    _correct_clipped_cuts(nodes, state["cell_bounds_"], state["cell_penalties_"])
    cells = geometry_from_1(state, nodes.stops[roots]) | {
        "forest_roots_": roots,
        "forest_classes_": state.pop("cell_classes_"),
        "forest_sizes_": state.pop("cell_sizes_"),
        "sharpness_": state.pop("sharpness_"),
        "offsets_": np.zeros(len(state["classes_"])),
    }
    cells |= {f"forest_nodes_{name}_": value for name, value in nodes._asdict().items()}
    cells["forest_nodes_faces_"] = cells.pop("forest_nodes_projections_")
    return state | {f"cells_{name}": value for name, value in cells.items()}


def cells_from_2(state: dict) -> dict:
    """Move the cells out of a version 2 state, as `build` takes a `BoxEnsemble`."""
    cells = take(state, "cells_")
    nodes = take(cells, "forest_nodes_")
    nodes["projections"] = nodes.pop("faces")
    nested = geometry_from_2(cells) | {"forest": take(cells, "forest_") | {"nodes": nodes}}
    return cells | nested


def guess_quantiles(cells: BoxEnsemble, column: int, n_quantiles: int) -> np.ndarray:
    """Version 1 kept each coordinate's mean and deviation, and that is enough for explanations."""
    known = cells.coordinates.scaling
    own, found = known.columns == column, np.full(n_quantiles, np.nan)
    present = 1 - known.offsets[own & (known.kinds == MISSING)].sum().clip(0, 1)
    size = round(present * n_quantiles)
    fractions = (np.arange(size) + 0.5) / max(size, 1)
    if (levels := own & (known.kinds == LEVEL)).any():
        places = np.searchsorted(np.cumsum(known.offsets[levels]), fractions * present)
        found[:size] = np.append(known.codes[levels], UNSEEN)[places]
    for place in np.flatnonzero(own & np.isin(known.kinds, (LINEAR, SQUASHED))).tolist():
        standard = ndtri(fractions).clip(*_extremes(cells, place))
        values = known.offsets[place] + known.scales[place] * standard
        if known.kinds[place] == SQUASHED:
            values = known.centres[place] + known.knees[place] * np.sinh(values)
        found[:size] = values
    return found


def _extremes(cells: BoxEnsemble, place: int) -> tuple[float, float]:
    """A coordinate's extremes, from the boxes of any projection that is that coordinate alone."""
    members = cells.members
    alone = (members.terms[..., 0] == place) & ~members.weights[..., 1:].any(axis=2)
    for member, projection in np.argwhere(alone)[:1]:
        levels = members.bounds[members.boxes(member), :, projection].astype(float)
        ends = (levels - MIDDLE) / members.weights[member, projection, 0]
        return ends.min(), ends.max()
    return -np.inf, np.inf


def _nodes(table: np.ndarray) -> Nodes:
    """Read rows of (projection, cut, left, right) or (REGION, 0, start, stop). Give all ranges."""
    projections, cuts, lefts, stops = table.T.copy()
    starts = lefts.copy()
    for fork in np.flatnonzero(projections != REGION)[::-1]:
        starts[fork], stops[fork] = starts[lefts[fork]], stops[lefts[fork] + 1]
    return Nodes(projections, cuts, lefts * (projections != REGION), starts, stops)


def _correct_clipped_cuts(nodes: Nodes, bounds: np.ndarray, penalties: np.ndarray) -> None:
    """Version 1 clipped cuts to where values saturate, and then sent all such rows to one side.

    Where the cut lay is lost, so a saturated row now meets the boxes of both sides, and the other
    projections decide. The far boxes only look narrow, so they take the penalty of the near ones.
    """
    for fork in np.flatnonzero((nodes.projections != REGION) & np.isin(nodes.cuts, (0, TOP)))[::-1]:
        projection, end = nodes.projections[fork], nodes.cuts[fork]
        side = int(end == TOP)
        far, near = nodes.lefts[fork] + side, nodes.lefts[fork] + 1 - side
        far_boxes, rivals = (np.arange(nodes.starts[at], nodes.stops[at]) for at in (far, near))
        rivals = rivals[bounds[rivals, side, projection] == end]
        if len(rivals):
            least = penalties[rivals].max()
            penalties[far_boxes] = penalties[far_boxes].clip(least)
            nodes.projections[far], nodes.starts[far] = REGION, nodes.starts[fork]
            nodes.stops[far] = nodes.stops[fork]
        nodes.cuts[fork] = min(end, TOP - 1)
