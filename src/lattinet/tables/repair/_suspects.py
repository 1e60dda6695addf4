"""Finding the cell of a row that has gone wrong, and what it should be."""

from typing import NamedTuple

import numpy as np

from lattinet.tables.repair._categories import CategoryModel
from lattinet.tables.repair._corrections import SLIP, SUM, UNCHANGED, UNLIKELY, Proposals
from lattinet.tables.repair._densities import CERTAIN, TINY
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._numbers import CellScores, NumberModel
from lattinet.tables.repair._sums import Sum
from lattinet.tables.repair._table import Table

_MOST_SUSPECTS = 3  # In one row.
_TRIED = 3  # One bad cell makes its neighbours look odd too, but seldom more than this outrank it.
# The first correction may be inexact, and leave its neighbours looking odd. So a second one needs
# odds of 3,000.
_FURTHER_EVIDENCE = 8.0
# Any member could restore a sum. With nothing else to go by, it is the total that is wrong.
_TOTAL_ODDS = 20
# A guess in place of a column that a model relies on may be far out. A number's model then gives
# this weight to its plain frequencies, and a category is not judged.
_DOUBT = 0.3
_GAIN_WEIGHT = 0.5  # The other cells' gains count half, since their models overlap.


class Assessment(NamedTuple):
    """Rows by columns, apart from the assessed `rows` themselves."""

    rows: DesignRows
    likelihood: np.ndarray  # The log probability of the cell, given the rest of its row.
    evidence: np.ndarray  # The log likelihood ratio that this cell is damaged.
    sides: np.ndarray  # As in `CellScores`, and so are `factors`.
    factors: np.ndarray
    exact: np.ndarray  # What a broken sum says that it is, or NaN.

    def row_evidence(self) -> np.ndarray:
        """The log likelihood ratio that some one cell of each row is damaged.

        It is rounded as the calibration is stored, so that rows tied at the threshold stay tied.
        """
        top = self.evidence.max(axis=1)
        total = top + np.log(np.exp(self.evidence - top[:, None]).mean(axis=1))
        return total.astype(np.float32).astype(np.float64)


def assess(table: Table, values: np.ndarray, folds: np.ndarray) -> Assessment:
    """Score every cell of encoded rows. Gaps and new categories are never suspected."""
    rows = table.design_rows(values, folds)
    scores = np.zeros((len(CellScores._fields), len(table.models), len(values)))
    found = Assessment._make([rows, *scores.swapaxes(1, 2), np.full(scores[0].T.shape, np.nan)])
    found.evidence[:] = np.log(TINY)
    gaps = np.isnan(values).T.copy()
    for index in np.flatnonzero(table.judged).tolist():
        model, marginal = table.models[index], table.design.marginals[index]
        cells, guessed = values[:, index].copy(), table.has_guesses(index, gaps)
        at = np.flatnonzero(cells == cells if marginal else (cells >= 0) & ~guessed)
        chosen = table.given(index, rows, at)
        if isinstance(model, NumberModel) and marginal:
            scored = model.assess(chosen, cells[at], _DOUBT * guessed[at], marginal)
        else:
            assert isinstance(model, CategoryModel)
            scored = model.assess(chosen, cells[at])
        for matrix, own in zip(scores, scored, strict=True):
            matrix[index][at] = own
        found.sides[guessed, index] = 0
    for relation in table.sums:
        _assess_sum(table, relation, values, found)
    return found


def add_suspects(found: Proposals, table: Table, rows: np.ndarray, least: float) -> np.ndarray:
    """Correct a cell of each row that has over the `least` evidence, and repeat.

    Give the `sides` that the cells of these `rows` had at the start.
    """
    folds, sides = table.folds_of(found.encoded.values[rows]), []
    for _ in range(_MOST_SUSPECTS):
        values = found.values[rows]
        scored = assess(table, values, folds)
        sides.append(scored.sides)
        scored.evidence[found.kinds[rows] != UNCHANGED] = np.log(TINY)
        if not len(suspect := np.flatnonzero(scored.row_evidence() > least)):
            break
        at, columns, proposed = _best_cells(table, values, scored, suspect)
        rows, folds, least = rows[at], folds[at], max(least, _FURTHER_EVIDENCE)
        kinds = np.where(np.isnan(scored.exact[at, columns]), UNLIKELY, SUM)
        kinds[scored.factors[at, columns] != 0] = SLIP
        found.values[rows, columns] = proposed
        found.add((rows, columns), kinds, scored.evidence[at, columns])
        if not len(rows):
            break
    return sides[0]


def _best_cells(
    table: Table, values: np.ndarray, found: Assessment, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correct the top cells of each row in turn. Give the best ones' rows, columns and values."""
    suspects = np.argsort(-found.evidence[rows], axis=1, kind="stable")[:, :_TRIED]
    at, columns = np.repeat(rows, suspects.shape[1]), suspects.ravel()
    proposed, trials = _proposals(table, values, found, at, columns), values[at]
    tried = np.arange(len(at))
    trials[tried, columns] = proposed
    gains = assess(table, trials, found.rows.folds[at]).likelihood - found.likelihood[at]
    gains[tried, columns] = 0
    merits = found.evidence[at, columns] + _GAIN_WEIGHT * gains.sum(axis=1)
    possible = (found.evidence[at, columns] > np.log(TINY)) & (proposed != values[at, columns])
    merits[~possible] = -np.inf
    best = merits.reshape(suspects.shape).argmax(axis=1) + np.arange(len(rows)) * suspects.shape[1]
    best = best[possible[best]]
    return at[best], columns[best], proposed[best]


def _proposals(
    table: Table, values: np.ndarray, found: Assessment, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    proposed = values[rows, columns]
    for index in np.intersect1d(columns, np.flatnonzero(table.judged)):
        chosen = columns == index
        at, cells = rows[chosen], proposed[chosen]
        model, given = table.models[index], table.given(index, found.rows, at)
        if isinstance(model, CategoryModel):
            proposed[chosen] = model.predict(given, unlike=cells)
        else:
            factors, exact = found.factors[at, index], found.exact[at, index]
            undone, estimated = (
                table.marginal(index).undo(cells, factors),
                table.predict(index, given),
            )
            proposed[chosen] = np.where(exact == exact, exact, np.where(factors, undone, estimated))
    return proposed


def _assess_sum(table: Table, relation: Sum, values: np.ndarray, found: Assessment) -> None:
    """Where a sum is broken, divide the evidence among its members by how well each explains it."""
    excess = abs(relation.excess(values))
    holding = np.ix_(excess <= relation.tolerance, relation.columns)
    found.evidence[holding] -= CERTAIN
    rows = np.flatnonzero(excess > relation.tolerance)
    cells, implied = values[np.ix_(rows, relation.columns)], relation.implied(values[rows])
    factors = relation.slips(values[rows])
    odds = np.empty(cells.shape)
    for member, column in enumerate(relation.columns):
        marginal = table.marginal(column)
        implied[:, member] = marginal.rounded(implied[:, member])
        now, damaged = marginal.masses(cells[:, member])
        then = marginal.masses(implied[:, member])[0]
        odds[:, member] = np.log(damaged + (factors[:, member] != 0) + TINY)
        # The total is what its parts make it, while a part must be likely in its own right.
        odds[:, member] += np.log((then + TINY) / (now + TINY)) if member else np.log(_TOTAL_ODDS)
    kept = np.flatnonzero(factors.any(axis=1) | relation.is_strict)
    members, odds = np.ix_(rows[kept], relation.columns), odds[kept]
    divided = CERTAIN + odds - odds.max(axis=1, keepdims=True)
    # A cell in two broken sums is likelier than a cell in one.
    found.evidence[members] = divided + np.where(
        np.isnan(found.exact[members]), 0, found.evidence[members]
    )
    found.exact[members], found.factors[members] = implied[kept], factors[kept]
    # Correcting any member restores the sum, so their own models' gains would only add noise.
    found.likelihood[members] = found.likelihood[holding] = 0
