"""Which cell of a row is at fault, and which bound shows it."""

import numpy as np

from lattinet.ensemble._cells import LOG_UNIT, LOGS, TOP, excesses, project
from lattinet.ensemble._clustering import Members, least_logs

_WITNESSES = 12
_MODE, _NORM = 0, 0.0


def reliefs(
    members: Members, coordinates: np.ndarray, columns: np.ndarray, width: int
) -> np.ndarray:
    """Give rows by columns: how far the score falls when the bounds on a column are lifted.

    The nearest cell is found afresh, so it is the one that the rest of the row resembles.
    """
    totals = np.zeros((width, coordinates.shape[1]), np.int64)
    uses = np.zeros(width)
    for member, (terms, weights) in enumerate(zip(members.terms, members.weights, strict=True)):
        cells, values = members.cells(member), project(coordinates, terms, weights)
        bounds, penalties = members.bounds[cells], members.penalties[cells]
        whole = least_logs(values, bounds, penalties, LOGS)
        used = np.where(weights != 0, columns[terms], -1)
        for column in np.unique(used[used >= 0]):
            lifted = bounds.copy()
            touching = (used == column).any(axis=1)
            lifted[:, 0, touching], lifted[:, 1, touching] = 0, TOP
            totals[column] += whole - least_logs(values, lifted, penalties, LOGS)
    return totals.T / (LOG_UNIT * len(members.terms))


def broken_bounds(
    members: Members,
    coordinates: np.ndarray,
    columns: np.ndarray,
    gaps: np.ndarray,
    blamed: np.ndarray,
) -> np.ndarray:
    """Give each row's (member, face, cell) that best shows its `blamed` column at fault, or -1s.

    The cell is nearest to the rest of the row. The face is on that column and on no missing one,
    and is the one whose bound is broken furthest, with a preference for fewer terms.
    """
    found = np.full((len(blamed), 3), -1)
    best, asked = np.zeros(len(blamed)), np.zeros(len(blamed), int)
    for member, (terms, weights) in enumerate(zip(members.terms, members.weights, strict=True)):
        used, cells = (
            np.where(weights != 0, columns[terms], columns[terms[:, :1]]),
            members.cells(member),
        )
        touching = (used == blamed[:, None, None]).any(axis=2)
        rows = np.flatnonzero(touching.any(axis=1) & ((asked < _WITNESSES) | (best == 0)))
        asked[rows] += 1
        values, touching = project(coordinates.take(rows, axis=1), terms, weights).T, touching[rows]
        outside = excesses(values[:, None], members.bounds[cells]).clip(0)
        rest = (outside * ~touching[:, None]).sum(axis=2, dtype=np.int32) + members.penalties[cells]
        # Where the column is on every face, the whole residual breaks the tie.
        nearest = (rest + outside.sum(axis=2, dtype=np.int32) / 16).argmin(axis=1)
        shown = touching & ~gaps[rows][:, used].any(axis=2)
        merit = outside[np.arange(len(rows)), nearest] * shown / np.sqrt((weights != 0).sum(axis=1))
        better = merit.max(axis=1) > best[rows]
        best[rows[better]] = merit[better].max(axis=1)
        found[rows[better], 0] = member
        found[rows[better], 1] = merit[better].argmax(axis=1)
        found[rows[better], 2] = cells.start + nearest[better]
    return found
