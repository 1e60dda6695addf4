"""Squared distances from rows to a layer's units, over the columns that each row has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lattinet._base import Table
from lattinet._kernels.compile import compiled
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import product
from lattinet._kernels.threads import batches, run
from lattinet.columns.scaling import Moments
from lattinet.errors import InputError

# Between this and its reciprocal, squares and their squares neither overflow nor vanish.
LARGEST_SQUARABLE = 1e60
# One of two columns always holds most of the variance. To stand out it must also have this many
# times the variance of the typical other column: 5 times its deviation. Iris's widest has 2.3.
_LOPSIDED = 25
# A block of distances this large is still in the cache when it is reduced.
_ENTRIES_A_BLOCK = 2**18
Reduction = Callable[[np.ndarray], Sequence[np.ndarray]]


class Points(NamedTuple):
    """Rows in the space where a layer's metric is Euclidean, with NaN for gaps.

    A row's sum of squares is scaled up for its gaps, so that rows with and without them compare.
    `units` has a unit in each row.
    """

    values: np.ndarray
    has_gaps: bool

    def squares(self, units: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Give the squared distance from each row to each unit, or NaN for an empty row."""
        if not self.has_gaps:
            return product(self.values, units.T, "sqeuclidean", n_jobs)
        squares, columns = np.empty((len(self.values), len(units))), np.ascontiguousarray(units.T)
        parts = self._batches(units, n_jobs)
        run(lambda part: _sum_squares(self.values[part], columns, squares[part]), parts, n_jobs)
        return squares

    def reduced(self, reduce: Reduction, units: np.ndarray, n_jobs: int | None) -> list[np.ndarray]:
        """Reduce the `squares` to some figures for each row, without holding them all at once."""

        def work(part: slice) -> Sequence[np.ndarray]:
            return reduce(Points(self.values[part], self.has_gaps).squares(units, 1))

        found = run(work, self._batches(units, n_jobs), n_jobs)
        return list(map(np.concatenate, zip(*found, strict=True)))

    def winners(self, units: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's nearest unit and its squared distance, or -1 and NaN for an empty row."""
        if not self.has_gaps:
            return nearest(self.values, units, "sqeuclidean", n_jobs)
        labels, lowest = self.reduced(lambda s: (s.argmin(axis=1), s.min(axis=1)), units, n_jobs)
        return np.where(np.isnan(lowest), -1, labels), lowest

    def without_empty_rows(self) -> tuple["Points", np.ndarray | slice]:
        """Give the rows that have a value, and their places."""
        if not self.has_gaps:
            return self, slice(None)
        kept = ~np.isnan(self.values).all(axis=1)
        if not kept.any():
            raise InputError("Every value of X is missing. Give rows that have values.")
        return Points(self.values[kept], True), kept

    def _batches(self, units: np.ndarray, n_jobs: int | None) -> list[slice]:
        n_rows = len(self.values)
        return batches(n_rows, n_rows * units.size / 8, n_jobs, _ENTRIES_A_BLOCK // len(units))


def require_squarable(table: Table, training: bool) -> None:
    """Refuse values whose distances would overflow or, in training, all round to zero."""
    table.require_within(-LARGEST_SQUARABLE, LARGEST_SQUARABLE, "Rescale the column.")
    if training and 0 < max(-table.low, table.high) < (least := 1 / LARGEST_SQUARABLE):
        raise InputError(f"Every value of X is within {least:g} of zero. Rescale them.")


@compiled(_nrt=False)
def _sum_squares(rows: np.ndarray, columns: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(rows)):
        totals, n_present = squares[row], 0
        for unit in range(len(totals)):
            totals[unit] = 0.0
        for column in range(len(columns)):
            value = rows[row, column]
            if value == value:
                n_present += 1
                for unit in range(len(totals)):
                    difference = columns[column, unit] - value
                    totals[unit] += difference * difference
        factor = len(columns) / n_present if n_present else np.nan
        for unit in range(len(totals)):
            totals[unit] *= factor


def divisors(moments: Moments) -> np.ndarray:
    """The standard deviations, with 1 for a constant column."""
    return np.where(moments.deviations > 1 / LARGEST_SQUARABLE, moments.deviations, 1)


def dominant_column(rows: np.ndarray) -> tuple[int, float] | None:
    """Give the column that drowns out the others, if one does, and its fraction of the variance."""
    variances = np.square(Moments.of(rows).deviations).tolist()
    *others, widest = sorted(filter(None, variances)) or [0]
    if not others or widest <= max(sum(others), _LOPSIDED * others[(len(others) - 1) // 2]):
        return None
    return variances.index(widest), widest / sum(variances)
