"""Totals that are the sum of other columns, which give a cell's exact value from the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from lattinet._base.state import Array
from lattinet.tables.repair._densities import SLIPS
from lattinet.tables.repair._marginal import Marginal

_SEARCHED_ROWS, _FEWEST_ROWS = 500, 20
_MOST_PARTS = 16
_HOLDS = 0.9  # In a dirty table, a sum of many cells is broken fairly often.
# This many exceptions, nearly all on one side, are a part that the table lacks.
_ONE_SIDED = 15
# The most that it may be likely for a row to break a sum for another cause, by just the amount that
# a slip would. It is far below how often a slip occurs.
_COINCIDENCE = 1e-4
_FEW_KINDS = 12  # A column with no more values may say what kind of row each is.
_FLIPS = 0.2  # The most wrong signs in one column, besides the first, for each other slip.

_Kinds = Annotated[np.ndarray, Array("float64", ("kinds",), finite=False)]


@dataclass(frozen=True, kw_only=True)
class Sum:
    """The `columns`, times their `signs`, add up to 0. The first is the total, signed -1."""

    columns: Annotated[np.ndarray, Array("int64", ("members",), indexes="inputs")]
    signs: Annotated[np.ndarray, Array("float64", ("members",))]
    tolerance: float
    is_strict: bool = True  # A row that breaks it has an error.
    exceptions: float = 0.01  # The fraction of the fitted rows that break it, and not by a slip.
    # The true exceptions that it has: rows with another sign, such as refunds, and the largest
    # `excess` that a part which the table lacks has caused, such as a discount.
    has_refunds: bool = False
    unlisted: float = 0.0
    kinds: tuple[_Kinds, ...] = ()  # For each column, its values where the sum holds, if few.

    def excess(self, values: np.ndarray) -> np.ndarray:
        """The parts less the total, or NaN for a row with a gap among them."""
        return (values[:, self.columns] * self.signs).sum(axis=1)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return abs(self.excess(values)) <= self.tolerance

    def implied(self, values: np.ndarray) -> np.ndarray:
        """Rows by `columns`: what each must be, given the others, or NaN if they have a gap."""
        terms = values[:, self.columns] * self.signs
        sums = [np.delete(terms, member, axis=1).sum(axis=1) for member in range(len(self.signs))]
        return -self.signs * np.column_stack(sums)

    def slips(self, values: np.ndarray) -> np.ndarray:
        """Rows by `columns`: the factor of each cell that would restore a broken sum, or 0."""
        implied = self.implied(values)
        errors = abs(values[:, self.columns] * SLIPS[:, None, None] - implied)
        restores = (errors.min(axis=0) <= self.tolerance) & (abs(implied) > self.tolerance)
        return SLIPS[errors.argmin(axis=0)] * restores

    def with_exceptions(self, values: np.ndarray) -> "Sum":
        """Note what recurs among the rows that break it. Errors would vary."""
        broken = values[abs(self.excess(values)) > self.tolerance]
        factors = self.slips(broken)
        is_slip, n_flips = factors.any(axis=1), (factors == -1).sum(axis=0).max()
        has_refunds = n_flips > 1 + _FLIPS * (is_slip.sum() - n_flips)
        others = self.excess(broken[~is_slip]).tolist()
        unlisted = max([self.unlisted, *(others if _is_one_sided(others, 3) else ())], key=abs)
        return replace(self, has_refunds=self.has_refunds or bool(has_refunds), unlisted=unlisted)

    def covers(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Mark those of the `rows` that are of a kind in which it is known to hold.

        A row of another type, currency or quantity may follow another rule.
        """
        covered, holds = np.ones(len(rows), bool), self.holds(values)
        for column, fitted in zip(values.T, self.kinds, strict=False):
            if len(fitted) and len(rows):
                cells = np.nan_to_num(column, nan=np.inf)
                covered &= np.isin(cells[rows], np.append(fitted, cells[holds]))
        return covered

    def formula(self, names: Sequence[str]) -> str:
        """Give "total = a + b - c"."""
        total, *parts = (names[column] for column in self.columns)
        signed = map("{} {}".format, np.where(self.signs[1:] > 0, "+", "-"), parts)
        return f"{total} = {' '.join(signed).removeprefix('+ ')}"


def prove_slips(
    sums: Sequence[Sum], values: np.ndarray, marginal_of: Callable[[int], Marginal]
) -> np.ndarray:
    """Undo, in place, each slip that is the only one to restore a sum. Mark those cells."""
    proved = np.zeros(values.shape, bool)
    strict = [each.with_exceptions(values) for each in sums if each.is_strict]
    for relation in strict * 2:  # One proof may allow another.
        rows = np.flatnonzero(abs(relation.excess(values)) > relation.tolerance)
        rows = rows[relation.covers(values, rows)]
        factors, excess = relation.slips(values[rows]), relation.excess(values[rows])
        for other in sums:  # A cell is right if another sum that it is in holds.
            factors[np.ix_(other.holds(values[rows]), np.isin(relation.columns, other.columns))] = 0
        factors[np.count_nonzero(factors, axis=1) > 1] = 0
        factors[(factors == -1) & relation.has_refunds] = 0
        # The unlisted part may well be twice as large as it has yet been, or most of the total.
        factors[abs(excess - relation.unlisted) < abs(relation.unlisted)] = 0
        factors[excess * relation.unlisted > 0, 0] = 0
        for column, slips in zip(relation.columns, factors.T, strict=True):
            marginal, at, slips = marginal_of(column), rows[slips != 0], slips[slips != 0]
            undone = marginal.undo(values[at, column], slips)
            # Small whole numbers often differ as a slip does, and large amounts hardly ever.
            chance = relation.exceptions * max(marginal.step, 2 * relation.tolerance)
            kept = chance <= _COINCIDENCE * abs(undone - values[at, column])
            if column != relation.columns[0]:  # An ordinary part is not given a value unheard of.
                kept &= marginal.is_near(undone) | ~marginal.is_near(values[at, column])
            values[at[kept], column], proved[at[kept], column] = undone[kept], True
    return proved


def find_sums(
    values: np.ndarray,
    given: np.ndarray,
    marginals: dict[int, Marginal],
    predictors: Sequence[np.ndarray],
) -> list[Sum]:
    """Seek each number column of `marginals` as a sum of its predictors.

    `values` are the `given` rows with their gross errors hidden.
    """
    sample = values[:: len(values) // _SEARCHED_ROWS + 1]
    sums: dict[frozenset[int], Sum] = {}
    for total, marginal in marginals.items():
        candidates = np.array([each for each in predictors[total] if each in marginals], np.intp)
        scaled = sample[:, [total, *candidates]].T / marginal.spread
        signs = _search(scaled[0], scaled[1:])
        if not signs.any() or abs(signs).max() > 1:
            continue
        order = np.argsort(-signs, kind="stable")
        order = order[signs[order] != 0]
        columns, signs = np.append(total, candidates[order]), np.append(-1.0, signs[order])
        found, key = _verified(values, columns, signs, marginal), frozenset(columns)
        # Of the ways to write one relation, keep the last that subtracts the fewest parts.
        if found and signs.sum() >= sums.get(key, found).signs.sum():
            sums[key] = found
    return [
        replace(each.with_exceptions(given), kinds=_kinds(each, given[:, : len(predictors)]))
        for each in sums.values()
    ]


def _kinds(relation: Sum, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """A gap counts as a value, since a column may be filled in only for the exceptions."""
    found = map(np.unique, np.nan_to_num(values[relation.holds(values)].T, nan=np.inf))
    return tuple(
        each if len(each) <= _FEW_KINDS and index not in relation.columns else each[:0]
        for index, each in enumerate(found)
    )


def _is_one_sided(excess: np.ndarray | list[float], fewest: int) -> bool:
    return len(excess) >= fewest and abs(np.sign(excess).mean()) > 0.9


def _search(residual: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Add or subtract whichever candidate most narrows the residual, until none does."""
    signs, moves = np.zeros(len(candidates)), np.concatenate([candidates, -candidates])
    for _ in range(_MOST_PARTS if len(candidates) else 0):
        trials = residual - moves
        before, after = _spread(np.where(trials == trials, residual, np.nan)), _spread(trials)
        best = np.argmin((after + 1e-6) / (before + 1e-6))
        if after[best] + 1e-6 >= 0.99 * before[best]:
            break
        signs[best % len(signs)] += 1 if best < len(signs) else -1
        residual = trials[best]
    return signs


def _spread(trials: np.ndarray) -> np.ndarray:
    """The mean root of the distance from the median, which wrong cells hardly raise."""
    counts = (trials == trials).sum(axis=1)
    medians = np.sort(trials)[np.arange(len(trials)), (counts - 1) // 2]
    spreads = np.nansum(np.sqrt(abs(trials - medians[:, None])), axis=1) / np.maximum(counts, 1)
    return np.where(counts >= _FEWEST_ROWS, spreads, 1)


def _verified(
    values: np.ndarray, columns: np.ndarray, signs: np.ndarray, total: Marginal
) -> Sum | None:
    # Parts that were each rounded can miss a total of many steps by a few.
    exact = max(0.01 * total.step, 1e-6 * total.spread)
    rounding = max(exact, total.step * len(columns) / 2 * (total.spread > 100 * total.step))
    excess = (values[:, columns] * signs).sum(axis=1)
    # Rows of zeros satisfy any sum.
    rows = np.flatnonzero((excess == excess) & values[:, columns].any(axis=1))
    broken = rows[abs(excess[rows]) > rounding]
    if len(rows) < _FEWEST_ROWS or len(broken) > (1 - _HOLDS) * len(rows):
        return None
    is_exact = np.count_nonzero(abs(excess[rows]) > exact) == len(broken)
    found = Sum(columns=columns, signs=signs, tolerance=exact if is_exact else rounding)
    others = excess[broken[~found.slips(values[broken]).any(axis=1)]]
    lacks_a_part = _is_one_sided(others, _ONE_SIDED)
    return replace(found, is_strict=not lacks_a_part, exceptions=len(others) / len(rows))
