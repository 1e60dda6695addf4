"""A row's residual in a detector's members: its summed distance outside the nearest box.

Scoring meets many rows with one box at a time. Blaming needs each projection's part in the sum, so
it meets one row with sixteen boxes at a time, in floats, which hold these whole numbers exactly.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels import lanes
from lattinet._kernels.boxes import PROJECTIONS, TILE, nearer_by_sum
from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.vector import aligned
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, LOGS, TOP, project

_OFFERS = 12  # The members that each propose a broken bound. Enough for a steady median.
# In finding the nearest box, the blamed column counts a little, in case there are no others.
_BLAMED_WEIGHT = 1 / 16
_SIDES = 2 * PROJECTIONS + 1  # A box's lows, its highs and its penalty.
_SUMMED = PROJECTIONS + 1  # A row's excesses, and their sum.
# What an offer holds: the bound's number of terms, by how much it is broken, and where it is.
N_TERMS, EXCESS, MEMBER, PROJECTION, LOW, HIGH = range(6)


def log_residuals(members: Members, coordinates: np.ndarray, n_boxes: int = TOP) -> np.ndarray:
    """Give members by rows: the log of the least residual in their first boxes, in `LOG_UNIT`s."""
    return _log_residuals(members, coordinates, n_boxes, LOGS)


class Boxes(NamedTuple):
    """The `members`, laid out for blaming.

    `sides` is members by groups of boxes by `_SIDES` by lanes. `columns` has the column of each
    term, or -1 if the term is unused or an earlier one has that column.
    """

    members: Members
    sides: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, members: Members, owners: np.ndarray) -> "Boxes":
        """`owners` has the column of each coordinate."""
        sizes = np.diff(members.stops, prepend=0)
        n_groups = -(-int(sizes.max()) // lanes.WIDTH)
        # Spare lanes repeat a member's last box.
        boxes = np.minimum(np.arange(n_groups * lanes.WIDTH) - sizes[:, None], -1)
        boxes = (boxes + members.stops[:, None]).reshape(-1, n_groups, lanes.WIDTH)
        flat = np.column_stack([members.bounds.reshape(-1, 2 * PROJECTIONS), members.penalties])
        sides = aligned((len(boxes), n_groups, _SIDES, lanes.WIDTH), np.float32)
        sides[...] = flat[boxes].swapaxes(2, 3)
        columns = np.where(members.weights != 0, owners[members.terms], -1)
        for term in range(1, columns.shape[2]):
            columns[(columns[..., :term] == columns[..., term, None]).any(axis=2), term] = -1
        return cls(members, sides, columns)

    def gains(self, coordinates: np.ndarray, width: int) -> np.ndarray:
        """Rows by columns: how far the mean log residual falls if a column's bounds are lifted.

        The nearest box is found afresh, so it is the one that the rest of the row resembles.
        """
        totals, n_groups = np.zeros((coordinates.shape[1], width), np.int64), self.sides.shape[1]
        excesses = aligned((n_groups, _SUMMED, lanes.WIDTH), np.float32)
        _add_gains(self, coordinates, LOGS, excesses, totals)
        return totals / (LOG_UNIT * len(self.sides))

    def broken_bounds(
        self, coordinates: np.ndarray, blamed: np.ndarray, gaps: np.ndarray
    ) -> np.ndarray:
        """Give each row an offer on its `blamed` column, which has no terms if none was made.

        Each member offers a bound of the box nearest to the rest of the row, unless it involves one
        of the row's `gaps`. Among the offers with the fewest terms, the middle one is shown, since
        the most broken would overstate the case.
        """
        offers, rows = np.zeros((len(blamed), _OFFERS, HIGH + 1), np.int64), np.arange(len(blamed))
        _make_offers(self, coordinates, blamed, gaps, offers)
        lengths = np.where(offers[..., N_TERMS] > 0, offers[..., N_TERMS], np.inf)
        shortest = lengths == lengths.min(axis=1, keepdims=True)
        order = np.argsort(np.where(shortest, offers[..., EXCESS], np.inf), axis=1, kind="stable")
        return offers[rows, order[rows, shortest.sum(axis=1) // 2]]


@compiled
def _log_residuals(
    members: Members, coordinates: np.ndarray, n_boxes: int, logs: np.ndarray
) -> np.ndarray:
    n_rows, start = coordinates.shape[1], 0
    out = np.empty((len(members.stops), n_rows), np.int32)
    tile, least = np.empty((PROJECTIONS, TILE), np.int16), np.empty((1, TILE), np.int16)
    for member, stop in enumerate(members.stops):
        values = project(coordinates, members.terms[member], members.weights[member])
        for first in range(0, n_rows, TILE):
            size, target = min(TILE, n_rows - first), out[member, first:]
            for projection in range(PROJECTIONS):
                source = values[projection, first:]
                for lane in range(size):
                    tile[projection, lane] = source[lane]
            for lane in range(TILE):
                least[0, lane] = TOP
            for box in range(start, min(stop, start + n_boxes)):
                nearer_by_sum(tile, members.bounds, members.penalties, box, least, 0)
            for lane in range(size):
                target[lane] = logs[least[0, lane]]
        start = stop
    return out


@compiled
def _add_gains(
    boxes: Boxes,
    coordinates: np.ndarray,
    logs: np.ndarray,
    excesses: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`excesses` is room for a row's excess on each projection, and for their sum."""
    members, columns, n_groups = boxes.members, boxes.columns, len(excesses)
    for member, sides in enumerate(boxes.sides):
        values = project(coordinates, members.terms[member], members.weights[member])
        # The member's columns, and the projections that each is in.
        used = np.empty(columns[member].size, np.int64)
        counts = np.zeros(totals.shape[1], np.int64)
        touched, n_used = np.empty((totals.shape[1], PROJECTIONS), np.int64), 0
        for projection in range(PROJECTIONS):
            for column in columns[member, projection]:
                if column >= 0:
                    used[n_used], touched[column, counts[column]] = column, projection
                    n_used += counts[column] == 0
                    counts[column] += 1
        for row in range(len(totals)):
            least = lanes.singles(TOP)
            for group in range(n_groups):
                total = lanes.load(sides, (group + 1) * _SIDES - 1)
                for projection in range(PROJECTIONS):
                    excess = _excess(sides, group, projection, values[projection, row])
                    lanes.store(excesses, group * _SUMMED + projection, excess)
                    total += excess
                lanes.store(excesses, group * _SUMMED + PROJECTIONS, total)
                least = lanes.minimum(least, total)
            whole = logs[int(lanes.least(least))]
            for at in range(n_used):
                column, least = np.uint64(used[at]), lanes.singles(TOP)
                for group in range(n_groups):
                    total = lanes.load(excesses, group * _SUMMED + PROJECTIONS)
                    for term in range(counts[column]):
                        total -= lanes.load(excesses, group * _SUMMED + touched[column, term])
                    least = lanes.minimum(least, total)
                totals[row, column] += whole - logs[int(lanes.least(least))]


@compiled
def _make_offers(
    boxes: Boxes, coordinates: np.ndarray, blamed: np.ndarray, gaps: np.ndarray, offers: np.ndarray
) -> None:
    members, columns, n_groups = boxes.members, boxes.columns, boxes.sides.shape[1]
    n_offers, start = np.zeros(len(blamed), np.int64), 0
    weights, allowed = np.empty(PROJECTIONS, np.float32), np.empty(PROJECTIONS, np.bool_)
    residuals = np.empty(n_groups * lanes.WIDTH, np.float32)
    for member, stop in enumerate(members.stops):
        values = project(coordinates, members.terms[member], members.weights[member])
        sides = boxes.sides[member]
        for row in range(len(blamed)):
            if n_offers[row] == _OFFERS:
                continue
            for projection in range(PROJECTIONS):
                touches = has_gap = False
                for term in range(columns.shape[2]):
                    column = columns[member, projection, term]
                    touches |= column == blamed[row]
                    has_gap |= column >= 0 and gaps[row, column]
                weights[projection] = _BLAMED_WEIGHT if touches else 1
                allowed[projection] = touches and not has_gap
            for group in range(n_groups):
                total = lanes.load(sides, (group + 1) * _SIDES - 1)
                for projection in range(PROJECTIONS):
                    excess = _excess(sides, group, projection, values[projection, row])
                    total += weights[projection] * excess
                lanes.store(residuals, group, total)
            box, offer, worst = 0, offers[row, n_offers[row]], 0.0
            for other in range(stop - start):
                box = other if residuals[other] < residuals[box] else box
            for projection in range(PROJECTIONS):
                if allowed[projection]:
                    low, high = members.bounds[start + box, :, projection]
                    value, n_terms = values[projection, row], 0
                    for weight in members.weights[member, projection]:
                        n_terms += weight != 0
                    beyond = max(low - value, value - high)
                    if beyond / n_terms > worst:
                        worst, offer[N_TERMS], offer[EXCESS] = beyond / n_terms, n_terms, beyond
                        offer[MEMBER], offer[PROJECTION] = member, projection
                        offer[LOW], offer[HIGH] = low, high
            if offer[EXCESS] > 1:  # One step may be rounding.
                n_offers[row] += 1
            else:
                offer[N_TERMS] = offer[EXCESS] = 0
        start = stop


@inner(forceinline=True)
def _excess(sides: np.ndarray, group: int, projection: int, value: int) -> lanes.Lanes:
    low = lanes.load(sides, group * _SIDES + projection)
    high = lanes.load(sides, group * _SIDES + PROJECTIONS + projection)
    return lanes.maximum(low, value) - lanes.minimum(high, value)
