"""Totals that are the sum of other columns, which give a cell's exact value from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lattinet.tables.repair._marginal import Marginal

_SEARCHED_ROWS, _FEWEST_ROWS = 500, 20
_MOST_PARTS = 16
_HOLDS = 0.9  # In a dirty table, a sum of many cells is broken fairly often.
# This many exceptions, nearly all on one side, are a part that the table lacks.
_ONE_SIDED = 15


@dataclass(frozen=True, kw_only=True)
class Sum:
    """The `columns`, times their `signs`, add up to 0. The first is the total, signed -1."""

    columns: np.ndarray
    signs: np.ndarray
    tolerance: float
    is_strict: bool  # A row that breaks it has an error.

    def excess(self, values: np.ndarray) -> np.ndarray:
        """The parts less the total, or NaN for a row with a gap among them."""
        return (values[:, self.columns] * self.signs).sum(axis=1)

    def implied(self, values: np.ndarray) -> np.ndarray:
        """Rows by `columns`: what each must be, given the others, or NaN if they have a gap."""
        terms = values[:, self.columns] * self.signs
        sums = [np.delete(terms, member, axis=1).sum(axis=1) for member in range(len(self.signs))]
        return -self.signs * np.column_stack(sums)

    def formula(self, names: Sequence[str]) -> str:
        """Give "total = a + b - c"."""
        total, *parts = (names[column] for column in self.columns)
        signed = [
            f"{'+' if sign > 0 else '-'} {name}"
            for sign, name in zip(self.signs[1:], parts, strict=True)
        ]
        return f"{total} = {' '.join(signed).removeprefix('+ ')}"


def find_sums(
    values: np.ndarray, marginals: dict[int, Marginal], predictors: Sequence[np.ndarray]
) -> list[Sum]:
    """Seek each number column of `marginals` as a sum of its predictors."""
    sample = values[:: len(values) // _SEARCHED_ROWS + 1]
    sums: dict[frozenset[int], Sum] = {}
    for total, marginal in marginals.items():
        candidates = np.array([each for each in predictors[total] if each in marginals], np.intp)
        signs = _search(
            sample[:, total] / marginal.spread, sample[:, candidates].T / marginal.spread
        )
        if not signs.any() or abs(signs).max() > 1:
            continue
        order = np.argsort(-signs, kind="stable")
        order = order[signs[order] != 0]
        found = _verified(
            values, np.append(total, candidates[order]), np.append(-1.0, signs[order]), marginal
        )
        # Of the ways to write one relation, keep the last that subtracts the fewest parts.
        if (
            found
            and found.signs.sum() >= sums.get(key := frozenset(found.columns), found).signs.sum()
        ):
            sums[key] = found
    return list(sums.values())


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
    is_fine = total.spread > 100 * total.step
    tolerance = max(total.step * (len(columns) / 2 if is_fine else 0.01), 1e-6 * total.spread)
    excess = (values[:, columns] * signs).sum(axis=1)
    # Rows of zeros satisfy any sum.
    excess = excess[(excess == excess) & values[:, columns].any(axis=1)]
    broken = excess[abs(excess) > tolerance]
    if len(excess) < _FEWEST_ROWS or len(broken) > (1 - _HOLDS) * len(excess):
        return None
    lacks_a_part = len(broken) >= _ONE_SIDED and abs(np.sign(broken).mean()) > 0.9
    return Sum(columns=columns, signs=signs, tolerance=tolerance, is_strict=not lacks_a_part)
