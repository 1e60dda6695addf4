"""Reading the cells of a classifier that an earlier release saved."""

import numpy as np

from lattinet._base.state import take
from lattinet.tables.geometry.faces import TOP
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.upgrade import take_coordinates, take_members
from lattinet.tables.learners.boxes._growing import Forest
from lattinet.tables.learners.boxes._part import BoxEnsemble
from lattinet.tables.learners.boxes._splitting import REGION, Nodes


def cells_from_1(state: dict) -> dict:
    """Give a classifier's state with its arrays replaced by those of `BoxEnsemble`."""
    state = dict(state)
    roots, nodes = state.pop("member_roots_"), _nodes(state.pop("nodes_"))
    members = take_members(state, nodes.stops[roots])
    _mend_clipped_cuts(nodes, members)
    cells = BoxEnsemble(
        coordinates=take_coordinates(state),
        members=members,
        forest=Forest(
            roots=roots,
            nodes=nodes,
            classes=state.pop("cell_classes_"),
            sizes=state.pop("cell_sizes_"),
        ),
        sharpness=state.pop("sharpness_"),
        offsets=np.zeros(len(state["classes_"])),
    )
    return state | cells.state()


def cells_from_2(state: dict) -> dict:
    """Move the cells out of a version 2 state, as `build` takes a `BoxEnsemble`."""
    cells = take(state, "cells_")
    coordinates, members, forest = (take(cells, k) for k in ("coordinates_", "members_", "forest_"))
    coordinates["relations"] = take(coordinates, "relations_")
    forest["nodes"] = take(forest, "nodes_")
    return cells | {"coordinates": coordinates, "members": members, "forest": forest}


def _nodes(table: np.ndarray) -> Nodes:
    """Read rows of (face, cut, left, right), or (REGION, 0, start, stop). Forks get ranges too."""
    faces, cuts, lefts, stops = table.T.copy()
    starts = lefts.copy()
    for fork in np.flatnonzero(faces != REGION)[::-1]:
        starts[fork], stops[fork] = starts[lefts[fork]], stops[lefts[fork] + 1]
    return Nodes(
        faces=faces, cuts=cuts, lefts=lefts * (faces != REGION), starts=starts, stops=stops
    )


def _mend_clipped_cuts(nodes: Nodes, members: Members) -> None:
    """Version 1 clipped cuts to where values saturate, and then sent all such rows to one side.

    Where the cut lay is lost, so a saturated row now meets the boxes of both sides, and the other
    faces decide. The far boxes only look narrow, so they take the penalty of the near ones.
    """
    for fork in np.flatnonzero((nodes.faces != REGION) & np.isin(nodes.cuts, (0, TOP)))[::-1]:
        face, end, side = nodes.faces[fork], nodes.cuts[fork], int(nodes.cuts[fork] == TOP)
        far, near = nodes.lefts[fork] + side, nodes.lefts[fork] + 1 - side
        far_boxes, rivals = (np.arange(nodes.starts[at], nodes.stops[at]) for at in (far, near))
        rivals = rivals[members.bounds[rivals, side, face] == end]
        if len(rivals):
            least = members.penalties[rivals].max()
            members.penalties[far_boxes] = members.penalties[far_boxes].clip(least)
            nodes.faces[far], nodes.starts[far] = REGION, nodes.starts[fork]
            nodes.stops[far] = nodes.stops[fork]
        nodes.cuts[fork] = min(end, TOP - 1)
