"""Finding the cell of a row that has gone wrong, and what it should be."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from lattinet.tables.repair._categories import CategoryModel
from lattinet.tables.repair._corrections import SLIP, SUM, UNLIKELY
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._numbers import CERTAIN, TINY, NumberModel, other_faults
from lattinet.tables.repair._sums import Sum
from lattinet.tables.repair._table import Table

# One bad cell makes its neighbours look odd too, but seldom more than this outrank it.
_SUSPECTS = 3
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
    factors: np.ndarray  # What would undo its likeliest slip, or 0.
    exact: np.ndarray  # What a broken sum says that it is, or NaN.
    sides: np.ndarray  # As in a `CellScores`.

    def exclude(self, cells: np.ndarray) -> None:
        """Suspect none of these cells."""
        self.evidence[cells] = np.log(TINY)

    def row_evidence(self) -> np.ndarray:
        """The log likelihood ratio that some one cell of each row is damaged.

        It is rounded as the calibration is stored, so that rows tied at the threshold stay tied.
        """
        total = logsumexp(self.evidence, axis=1) - np.log(self.evidence.shape[1])
        return total.astype(np.float32).astype(np.float64)


class Suspects(NamedTuple):
    """One cell in each of some rows, its likeliest true value, and what seems to be wrong."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    kinds: np.ndarray
    evidence: np.ndarray


def assess(table: Table, values: np.ndarray, folds: np.ndarray) -> Assessment:
    """Score every cell of encoded rows. Gaps and new categories are never suspected."""
    rows = table.design_rows(values, folds)
    shape = len(values), len(table.models)
    found = Assessment(
        rows,
        likelihood=np.zeros(shape),
        evidence=np.full(shape, np.log(TINY)),
        factors=np.zeros(shape),
        exact=np.full(shape, np.nan),
        sides=np.zeros(shape, np.int8),
    )
    for index in np.flatnonzero(table.judged).tolist():
        cells = values[:, index]
        model = table.models[index]
        marginal = table.design.marginals[index]
        guessed = table.has_guesses(index, values)
        at = np.flatnonzero(cells == cells if marginal else (cells >= 0) & ~guessed)
        chosen = table.given(index, rows, at)
        if isinstance(model, NumberModel) and marginal:
            doubt = _DOUBT * guessed[at]
            scored, found.factors[at, index] = model.assess(chosen, cells[at], doubt, marginal)
        else:
            assert isinstance(model, CategoryModel)
            scored = model.assess(chosen, cells[at])
        found.likelihood[at, index], found.evidence[at, index], found.sides[at, index] = scored
        found.sides[guessed, index] = 0
    for relation in table.sums:
        _assess_sum(table, relation, values, found)
    return found


def find_suspects(
    table: Table, values: np.ndarray, found: Assessment, rows: np.ndarray
) -> Suspects:
    """Correct each of the top cells of these `rows` in turn, and keep the best for its row."""
    if not len(rows):
        return Suspects(*[rows] * 5)
    suspects = np.argsort(-found.evidence[rows], axis=1, kind="stable")[:, :_SUSPECTS]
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
    cells = at[best], columns[best]
    kinds = np.select(
        [found.factors[cells] != 0, ~np.isnan(found.exact[cells])], [SLIP, SUM], UNLIKELY
    )
    return Suspects(*cells, proposed[best], kinds, found.evidence[cells])


def _proposals(
    table: Table, values: np.ndarray, found: Assessment, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    proposed = values[rows, columns]
    for index in np.intersect1d(columns, np.flatnonzero(table.judged)):
        chosen = columns == index
        at, cells = rows[chosen], proposed[chosen]
        model, marginal = table.models[index], table.design.marginals[index]
        if isinstance(model, CategoryModel):
            proposed[chosen] = model.predict(table.given(index, found.rows, at), unlike=cells)
        elif marginal:
            factors, exact = found.factors[at, index], found.exact[at, index]
            undone = marginal.undo(cells, factors)
            estimated = table.predict(index, table.given(index, found.rows, at))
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
        marginal = table.design.marginals[column]
        assert marginal
        implied[:, member] = marginal.rounded(implied[:, member])
        now, then = marginal.interval(cells[:, member]), marginal.interval(implied[:, member])
        odds[:, member] = np.log(
            other_faults(marginal, cells[:, member], now) + (factors[:, member] != 0) + TINY
        )
        # The total is what its parts make it, while a part must be likely in its own right.
        odds[:, member] += (
            np.log((then.mass() + TINY) / (now.mass() + TINY)) if member else np.log(_TOTAL_ODDS)
        )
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
