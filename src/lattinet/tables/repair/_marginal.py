"""A number column's own distribution: its decimals, its range, and how likely each value is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lattinet._base.state import Array
from lattinet.columns.scaling import Moments
from lattinet.tables.repair import _densities as densities

_DECIMAL_STEPS = 10.0 ** np.arange(3, -9, -1)
_TIME_STEPS = np.array([86_400.0, 3600, 60, 1])
_ON_GRID = 0.95  # A few wrong values must not change a column's decimals.
_KNOT_SCORES = np.arange(-3.6, 3.7, 0.2)  # Knots lie evenly in normal scores, so tails get many.
_ROWS_A_KNOT = 8  # Between fewer rows, the density would be mostly noise.
# A value with this fraction of the rows, and at least three, keeps a probability of its own.
_ATOM_FRACTION = 0.003
_FEW_VALUES = 12  # A column of no more values holds codes, and is filled only with those.


@dataclass(frozen=True, kw_only=True)
class Marginal:
    """A distribution function that is linear between `knots`, with log-normal tails beyond."""

    knots: Annotated[np.ndarray, Array("float64", ("knots",))]
    cumulative: Annotated[np.ndarray, Array("float64", ("knots",))]
    codes: Annotated[np.ndarray, Array("float64", ("codes",))]  # All the values, if they are few.
    step: float  # What the values are rounded to, or 0.
    off_grid: float  # The fraction of values that are not.
    low: float
    high: float
    mean: float
    spread: float

    @classmethod
    def fit(cls, cells: np.ndarray, *, is_time: bool = False, trim: float = 0) -> Self:
        """`trim` is the fraction at each end, the commonest value aside, to leave to the tails."""
        cells = cells[cells == cells]
        values, counts = np.unique(cells if len(cells) else [0.0], return_counts=True)
        # A few values may all be multiples of ten by chance.
        steps = _TIME_STEPS if is_time else _DECIMAL_STEPS[3 * (len(values) < 20) :]
        fits = (
            (step, np.average(densities.is_on_grid(values, step), weights=counts)) for step in steps
        )
        step, on_grid = next((fit for fit in fits if fit[1] >= _ON_GRID), (0, 1))
        _, (mean,), (spread,) = Moments.of(values[:, None], counts)
        spread = spread or abs(mean) or 1.0
        widths = densities.rounding_width(values, step, spread)
        knots, cumulative = _knots(values, counts, widths, trim)
        are_codes = len(values) <= _FEW_VALUES and counts.sum() > 5 * len(values)
        return cls(
            knots=knots,
            cumulative=cumulative,
            codes=values if are_codes else values[:0],
            step=float(step),
            off_grid=1 - on_grid + 1 / (counts.sum() + 1),
            low=float(values[0]),
            high=float(values[-1]),
            mean=float(mean),
            spread=float(spread),
        )

    def scores(self, cells: np.ndarray) -> np.ndarray:
        """Give normal scores, which past the outer knots grow as the logarithm of the distance."""
        return densities.normal_scores(self.curve, cells.copy())

    def values_at(self, scores: np.ndarray) -> np.ndarray:
        """Undo `scores`, as far as the outer knots."""
        return np.interp(ndtr(scores), self.cumulative, self.knots)

    def masses(self, cells: np.ndarray) -> np.ndarray:
        """Give each value's probability: if it is true, and if it is damaged but no slip."""
        return densities.masses(self.curve, cells.copy())

    def is_near(self, cells: np.ndarray) -> np.ndarray:
        """Whether values lie within a standard deviation of the range, and keep its sign."""
        return (cells >= self.curve.nearest) & (cells <= self.curve.farthest)

    def tidy(self, cells: np.ndarray) -> np.ndarray:
        """Give the nearest values that have the column's range and decimals."""
        if len(self.codes):
            return self.codes[np.searchsorted(self.codes[1:] / 2 + self.codes[:-1] / 2, cells)]
        return np.clip(self.rounded(cells), self.low, self.high)

    def rounded(self, cells: np.ndarray) -> np.ndarray:
        if self.step >= 1:
            return np.round(cells / self.step) * self.step + 0.0
        return np.round(cells, round(-np.log10(self.step))) + 0.0 if self.step else cells

    def undo(self, cells: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Multiply, and drop the error of floating point, so that 51 times 0.1 is 5.1."""
        undone = np.array([float(f"{value:.15g}") for value in cells * factors])
        if not self.step:
            return undone
        return np.where(densities.is_on_grid(undone, self.step), self.rounded(undone), undone)

    @cached_property
    def curve(self) -> densities.Curve:
        """What the compiled loops take."""
        ends, inward = ndtri(self.cumulative[[0, -1]]), np.array([1, -1])
        inner = self.values_at(ends + inward)
        slopes = np.maximum(abs(inner - self.knots[[0, -1]]), max(self.step, self.spread * 1e-3))
        low = self.low - self.spread if self.low < 0 else max(self.low - self.spread, 0)
        near = low - self.step / 2, self.high + self.spread
        tails = ends + inward * np.log(slopes)
        numbers = self.step, self.off_grid, self.mean, self.spread, *slopes, *tails, *near
        return densities.Curve(self.knots.copy(), self.cumulative.copy(), *map(float, numbers))


def _knots(
    values: np.ndarray, counts: np.ndarray, widths: np.ndarray, trim: float
) -> tuple[np.ndarray, np.ndarray]:
    n_rows, ends = counts.sum(), np.cumsum(counts)
    atoms = counts >= max(3, _ATOM_FRACTION * n_rows)
    # The outermost rows lie in the tails, so they seem no more usual than fresh ones would.
    margin = min(max(2, trim * (n_rows - counts.max())), (n_rows - 1) / 2)
    ranks = np.clip(
        ndtr(_KNOT_SCORES) * n_rows // _ROWS_A_KNOT * _ROWS_A_KNOT, margin, n_rows - margin
    )
    plain = np.setdiff1d(np.searchsorted(ends, ranks), np.flatnonzero(atoms))
    knots = [values[plain], (values - widths / 2)[atoms], (values + widths / 2)[atoms]]
    below = [(ends - counts / 2)[plain], (ends - counts)[atoms], ends[atoms]]
    places, rows = np.sort(np.concatenate(knots)), np.sort(np.concatenate(below))
    # Half a row more in each tail and each empty stretch leaves no value impossible.
    rows = rows + 0.5 * np.cumsum(np.append(True, np.diff(places) > widths.min() / 2))
    return places, rows / (rows[-1] + n_rows - np.concatenate(below).max() + 0.5)
