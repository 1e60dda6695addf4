"""How a member votes: for each class, by how near its nearest box is."""

from typing import NamedTuple, Self

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS, TILE, TOP, project_tile
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.regions import GROUP, as_groups, find_least, find_residuals, turn_tile
from lattinet._kernels.vector import aligned
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, LOGS
from lattinet.tables.learners.boxes._growing import CUT_STEPS, Forest
from lattinet.tables.learners.boxes._splitting import REGION

_FLOOR = CUT_STEPS // 50  # Added to residuals, so that none is infinitely better than another.
# A class 20 times as far as the nearest gets nothing, so that no member can outvote many.
_REACH = round(LOG_UNIT * np.log(20))
_GROUPS = 14  # So many groups of boxes stay in the first cache while some rows meet them.


class Voters(NamedTuple):
    """Members' first nodes and projections, and the line of the totals that each one adds to."""

    roots: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    lines: np.ndarray


class Regions(NamedTuple):
    """The members' trees, with each region's boxes in whole groups, class after class.

    A line of `nodes` is a projection, a cut and a left child, then the first and end of the node's
    groups, and then those of its `runs`. A run is a class, and the start and stop of its boxes in
    the region. No region has more than `most_groups`.
    """

    nodes: np.ndarray
    runs: np.ndarray
    bounds: np.ndarray
    penalties: np.ndarray
    most_groups: int

    @classmethod
    def of(cls, members: Members, forest: Forest) -> Self:
        nodes = forest.nodes
        sizes = np.where(nodes.projections == REGION, nodes.stops - nodes.starts, 0).astype(np.intp)
        ensure_room("The cells", sizes.sum(), 2 * PROJECTIONS, "Use fewer members.", 2)
        n_groups, owners = -(-sizes // GROUP), np.repeat(np.arange(len(sizes)), sizes)
        places = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        boxes = nodes.starts[owners] + places
        keys = owners * (forest.classes.max() + 1) + forest.classes[boxes]
        boxes = boxes[order := np.argsort(keys, kind="stable")]
        _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        runs = [forest.classes[boxes[firsts]], places[firsts], places[firsts] + counts]
        ends, n_runs = np.cumsum(n_groups), np.bincount(owners[firsts], minlength=len(sizes))
        ranges = [ends - n_groups, ends, np.cumsum(n_runs) - n_runs, np.cumsum(n_runs)]
        padded = np.zeros(ends[-1] * GROUP, np.intp)  # No run reaches the spare places.
        padded[(ends - n_groups)[owners] * GROUP + places] = boxes
        groups = as_groups(members.bounds.take(padded, axis=0))
        bounds = aligned(groups.shape, np.int32)
        bounds[:] = groups
        return cls(
            nodes=np.column_stack([nodes.projections, nodes.cuts, nodes.lefts, *ranges]),
            runs=np.column_stack(runs),
            bounds=bounds,
            penalties=members.penalties[padded].astype(np.int32).reshape(-1, GROUP),
            most_groups=int(n_groups.max()),
        )

    def vote(self, voters: Voters, coordinates: np.ndarray, n_classes: int) -> np.ndarray:
        """Give lines by rows by classes, in `LOG_UNIT`s, from `coordinates` by rows."""
        n_rows = coordinates.shape[1]
        room = -(-n_rows // TILE) * TILE
        totals = np.zeros((voters.lines[-1] + 1, n_rows, n_classes), np.int64)
        values = aligned((room + 2 * TILE, PROJECTIONS), np.int16)
        lines = aligned((self.most_groups * GROUP + n_classes + 1, GROUP), np.int32)
        scratch = (
            values[room:].reshape(2, PROJECTIONS, TILE),
            values,
            lines[n_classes + 1 :].reshape(-1, GROUP, GROUP),
            lines[: n_classes + 1],
            np.empty((4, n_rows + 1), np.int64),
        )
        _vote(self, voters, coordinates, scratch, LOGS, totals)
        return totals


@compiled(_nrt=False)
def _vote(
    regions: Regions,
    voters: Voters,
    coordinates: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    logs: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Send the rows down each member's tree together, and add its votes in each region."""
    n_rows, (tiles, values, residuals, found, spare) = totals.shape[1], scratch
    # The stack holds only nodes that have rows, so it is never deeper than there are rows.
    order, starts, stops, pending = spare[0], spare[1], spare[2], spare[3]
    for voter in range(len(voters.roots)):
        for start in range(0, n_rows, TILE):
            project_tile(
                coordinates, start, voters.terms[voter], voters.weights[voter], tiles[0], 0
            )
            turn_tile(tiles, values[start])
        for row in range(n_rows):
            order[row] = row
        starts[0], stops[0], pending[0], depth = 0, n_rows, voters.roots[voter], 1
        while depth:
            depth -= 1
            start, stop, node = starts[depth], stops[depth], regions.nodes[pending[depth]]
            projection, cut, left, middle = node[0], node[1], node[2], start
            if projection == REGION:
                own = totals[voters.lines[voter]]
                for first in range(start, stop, GROUP):
                    rows = order[first : min(first + GROUP, stop)]
                    _meet(regions, node, values, rows, residuals)
                    _add_votes(regions.runs[node[5] : node[6]], rows, residuals, logs, found, own)
                continue
            for place in range(start, stop):
                row = order[place]
                order[place], order[middle] = order[middle], row
                middle += values[row, projection] <= cut
            starts[depth], stops[depth], pending[depth] = start, middle, left
            depth += start < middle
            starts[depth], stops[depth], pending[depth] = middle, stop, left + 1
            depth += middle < stop


@inner(forceinline=True)
def _meet(
    regions: Regions, node: np.ndarray, values: np.ndarray, rows: np.ndarray, residuals: np.ndarray
) -> None:
    for group in range(node[3], node[4], _GROUPS):
        end = min(group + _GROUPS, node[4])
        for place, row in enumerate(rows):
            out = residuals[group - node[3] :, place]
            find_residuals(
                values[np.uint64(row)], regions.bounds, regions.penalties, group, end, out
            )


@inner(forceinline=True)
def _add_votes(
    runs: np.ndarray,
    rows: np.ndarray,
    residuals: np.ndarray,
    logs: np.ndarray,
    found: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`found` has a line for each class, and a last one for the nearest of them."""
    nearest = found[len(found) - 1]
    for place in range(GROUP):
        nearest[place] = logs[TOP]
    for run in range(len(runs)):
        own = found[run]
        find_least(residuals, runs[run, 1], runs[run, 2], own)
        for place in range(len(rows)):
            own[place] = logs[np.uint64(min(own[place] + _FLOOR, TOP))]
            nearest[place] = min(nearest[place], own[place])
    for run in range(len(runs)):
        own, label = found[run], np.uint64(runs[run, 0])
        for place, row in enumerate(rows):
            totals[np.uint64(row), label] += max(nearest[place] + _REACH - own[place], 0)
