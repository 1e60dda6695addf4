"""How a member votes: for each class, by how near its nearest box is."""

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS, TILE, nearer_by_worst
from lattinet._kernels.compile import compiled
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, TOP
from lattinet.tables.learners.boxes._growing import CUT_STEPS, Forest
from lattinet.tables.learners.boxes._splitting import REGION

_FLOOR = CUT_STEPS // 50  # Added to residuals, so that none is infinitely better than another.
# A class 20 times as far as the nearest gets nothing, so that no member can outvote many.
_REACH = round(LOG_UNIT * np.log(20))


@compiled
def vote(
    values: np.ndarray,
    members: Members,
    forest: Forest,
    member: int,
    logs: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Send each row down to its region, and add the member's vote there to `totals`.

    `values` are the member's, projections by rows. `totals` is rows by classes, in `LOG_UNIT`s.
    """
    nodes, classes = forest.nodes, forest.classes
    bounds, penalties = members.bounds, members.penalties
    n_rows, n_classes = totals.shape
    order = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        order[row] = row
    tile, least = np.zeros((PROJECTIONS, TILE), np.int16), np.empty((n_classes, TILE), np.int16)
    met, present = np.zeros(n_classes, np.int16), np.empty(n_classes, np.int64)
    # The stack holds only nodes that have rows, so it is never deeper than there are rows.
    starts, stops, pending = np.empty((3, n_rows + 1), np.int64)
    starts[0], stops[0], pending[0] = 0, n_rows, forest.roots[member]
    depth = 1
    while depth:
        depth -= 1
        start, stop, node = starts[depth], stops[depth], pending[depth]
        projection, cut, left = nodes.projections[node], nodes.cuts[node], nodes.lefts[node]
        if projection != REGION:
            middle = start
            for place in range(start, stop):
                row = order[place]
                order[place], order[middle] = order[middle], row
                middle += values[projection, row] <= cut
            starts[depth], stops[depth], pending[depth] = start, middle, left
            depth += start < middle
            starts[depth], stops[depth], pending[depth] = middle, stop, left + 1
            depth += middle < stop
            continue
        for first in range(start, stop, TILE):
            size, n_present = min(TILE, stop - first), 0
            for lane in range(size):
                row = order[first + lane]
                for projection in range(PROJECTIONS):
                    tile[projection, lane] = values[projection, row]
            for box in range(nodes.starts[node], nodes.stops[node]):
                label = classes[box]
                if not met[label]:
                    met[label], present[n_present] = 1, label
                    n_present += 1
                    for lane in range(TILE):
                        least[label, lane] = TOP
                nearer_by_worst(tile, bounds, penalties, box, least, label)
            for lane in range(size):
                nearest = TOP
                for place in range(n_present):
                    nearest = min(nearest, least[present[place], lane])
                edge = logs[min(max(nearest, 0) + _FLOOR, TOP)] + _REACH
                for place in range(n_present):
                    residual = min(max(least[present[place], lane], 0) + _FLOOR, TOP)
                    totals[order[first + lane], present[place]] += max(edge - logs[residual], 0)
            for place in range(n_present):
                met[present[place]] = 0
