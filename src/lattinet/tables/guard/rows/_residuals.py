"""A row's residual in a detector's members: its summed distance outside the nearest box.

`columns` has the column of each of the members' terms, or -1 for an unused one.
"""

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS, TILE, nearer_by_sum, project_tile
from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.vector import aligned
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, LOGS, TOP, project

_OFFERS = 12  # The members that each propose a broken bound. Enough for a steady median.
# In finding the nearest box, the blamed column counts this many times less than the others. It
# still counts, in case there are no others.
_DISCOUNT = 16
_TILE_SHAPE = PROJECTIONS + 1, TILE  # Some rows' projections, and then their least residuals.
# What an offer holds: the bound's number of terms, by how much it is broken, and where it is.
_N_TERMS, _EXCESS, _MEMBER, _BOX, _PROJECTION = range(5)


def log_residuals(members: Members, coordinates: np.ndarray, n_boxes: int = TOP) -> np.ndarray:
    """Give members by rows: the log of the least residual in their first boxes, in `LOG_UNIT`s."""
    padded = _padded(coordinates)
    logs = np.empty((len(members.stops), padded.shape[1]), np.int32)
    _log_residuals(members, padded, n_boxes, LOGS, aligned(_TILE_SHAPE, np.int16), logs)
    return logs[:, : coordinates.shape[1]]


def gains(members: Members, columns: np.ndarray, coordinates: np.ndarray, width: int) -> np.ndarray:
    """Give rows by columns: how far the mean log residual falls if a column's bounds are lifted.

    The nearest box is found afresh, so it is the one that the rest of the row resembles.
    """
    padded = _padded(coordinates)
    totals = np.zeros((width, padded.shape[1]), np.int64)
    whole, tile = log_residuals(members, padded), aligned(_TILE_SHAPE, np.int16)
    _add_gains(members, columns, padded, whole, LOGS, tile, totals)
    return totals.T[: coordinates.shape[1]] / (LOG_UNIT * len(columns))


def broken_bounds(
    members: Members,
    columns: np.ndarray,
    coordinates: np.ndarray,
    blamed: np.ndarray,
    gaps: np.ndarray,
) -> np.ndarray:
    """Give each row an offer on its `blamed` column, which has no terms if none was made.

    Each member offers a bound of the box nearest to the rest of the row, unless it involves one of
    the row's `gaps`. Among the offers with the fewest terms, the middle one is shown, since the
    most broken would overstate the case.
    """
    offers, rows = np.zeros((len(blamed), _OFFERS, 5), np.int64), np.arange(len(blamed))
    _make_offers(members, columns, coordinates, blamed, gaps, offers)
    lengths = np.where(offers[..., _N_TERMS] > 0, offers[..., _N_TERMS], np.inf)
    shortest = lengths == lengths.min(axis=1, keepdims=True)
    order = np.argsort(np.where(shortest, offers[..., _EXCESS], np.inf), axis=1, kind="stable")
    return offers[rows, order[rows, shortest.sum(axis=1) // 2]]


def _padded(coordinates: np.ndarray) -> np.ndarray:
    """Add rows of zeros to make whole tiles."""
    size, n_rows = coordinates.shape
    padded = np.zeros((size, n_rows + -n_rows % TILE), np.float32)
    padded[:, :n_rows] = coordinates
    return padded


@compiled
def _log_residuals(
    members: Members,
    coordinates: np.ndarray,
    n_boxes: int,
    logs: np.ndarray,
    tile: np.ndarray,
    out: np.ndarray,
) -> None:
    terms, weights, stops, bounds, penalties = members
    for first in range(0, coordinates.shape[1], TILE):
        for member, stop in enumerate(stops):
            start, target = stops[member - 1] if member else 0, out[member, first:]
            project_tile(coordinates, first, terms[member], weights[member], tile, 0)
            _find_least(tile, bounds[start : min(stop, start + n_boxes)], penalties[start:])
            for lane in range(TILE):
                target[lane] = logs[np.uint16(tile[PROJECTIONS, lane])]


@compiled
def _add_gains(
    members: Members,
    columns: np.ndarray,
    coordinates: np.ndarray,
    whole: np.ndarray,
    logs: np.ndarray,
    tile: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`whole` has the members' log residuals with nothing lifted."""
    (terms, weights, stops, bounds, penalties), start = members, 0
    for member, stop in enumerate(stops):
        waiting = columns[member].ravel().copy()
        for column in waiting:
            if column < 0:
                continue
            lifted = bounds[start:stop].copy()
            for term in range(len(waiting)):
                if waiting[term] == column:
                    projection, waiting[term] = term // columns.shape[2], -1
                    for box in lifted:
                        box[0, projection], box[1, projection] = 0, TOP
            for first in range(0, coordinates.shape[1], TILE):
                project_tile(coordinates, first, terms[member], weights[member], tile, 0)
                _find_least(tile, lifted, penalties[start:])
                for row in range(first, first + TILE):
                    totals[column, row] += whole[member, row] - logs[tile[PROJECTIONS, row - first]]
        start = stop


@inner
def _find_least(tile: np.ndarray, bounds: np.ndarray, penalties: np.ndarray) -> None:
    for lane in range(TILE):
        tile[PROJECTIONS, lane] = TOP
    for box in range(len(bounds)):
        nearer_by_sum(tile, bounds, penalties, box, tile, PROJECTIONS)


@compiled
def _make_offers(
    members: Members,
    columns: np.ndarray,
    coordinates: np.ndarray,
    blamed: np.ndarray,
    gaps: np.ndarray,
    offers: np.ndarray,
) -> None:
    n_offers, bounds, start = np.zeros(len(blamed), np.int64), members.bounds, 0
    # For each projection: a row's value, its weight, and its terms if it may be offered.
    own, weights, n_terms = np.empty((3, PROJECTIONS), np.int16)
    for member, stop in enumerate(members.stops):
        values = project(coordinates, members.terms[member], members.weights[member])
        for row in range(len(blamed)):
            if n_offers[row] == _OFFERS:
                continue
            for at in range(PROJECTIONS):
                size, touches, has_gap = 0, False, False
                for column in columns[member, at]:
                    size, touches = size + (column >= 0), touches | (column == blamed[row])
                    has_gap |= column >= 0 and gaps[row, column]
                own[at], weights[at] = values[at, row], 1 if touches else _DISCOUNT
                n_terms[at] = size if touches and not has_gap else 0
            nearest, least = start, np.int32(2**31 - 1)
            for box in range(start, stop):
                total, sides = np.int32(_DISCOUNT * members.penalties[box]), bounds[box]
                for at in range(PROJECTIONS):
                    excess = np.int16(max(sides[0, at], own[at]) - min(sides[1, at], own[at]))
                    total = np.int32(total + weights[at] * excess)
                if total < least:
                    nearest, least = box, total
            worst, offer = 0.0, offers[row, n_offers[row]]
            for at in range(PROJECTIONS):
                beyond = max(bounds[nearest, 0, at] - own[at], own[at] - bounds[nearest, 1, at])
                if n_terms[at] and beyond / n_terms[at] > worst:
                    worst, offer[_EXCESS], offer[_PROJECTION] = beyond / n_terms[at], beyond, at
            if worst and offer[_EXCESS] > 1:  # One step may be rounding.
                offer[_N_TERMS] = n_terms[offer[_PROJECTION]]
                offer[_MEMBER], offer[_BOX] = member, nearest
                n_offers[row] += 1
        start = stop
