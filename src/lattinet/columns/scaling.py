"""Encoded columns as a learner's inputs: numbers on a common scale, and indicators.

A learner lists the `Input`s that it wants. `Scaling` measures them, applies them and is saved.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lattinet._base.state import Array
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled, inner
from lattinet.errors import InputError

LINEAR, SQUASHED, RANKED, MISSING, LEVEL, LOOKUP = range(6)
N_KNOTS = 64  # Between two of them, a ranked column is taken to be evenly spread.

_CHUNK = 64  # Rows that stay in the cache while their columns are read one by one.
_NO_SINGLES, _NO_DOUBLES = np.empty((0, 0), np.float32), np.empty((0, 0))


class Moments(NamedTuple):
    """Each column's number of values (or their total weight), mean and standard deviation."""

    counts: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray | None = None) -> "Moments":
        """Measure rows of any magnitude, without their gaps. A constant's deviation is 0."""
        weights = np.ones(len(rows)) if weights is None else weights
        return cls(*_measure(contiguous(rows), contiguous(weights)))

    def joined(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        counts, apart = self.counts + other.counts, other.means - self.means
        old, new = self.counts / counts, other.counts / counts
        within = np.hypot(old**0.5 * self.deviations, new**0.5 * other.deviations)
        between = (old * new) ** 0.5 * apart
        return Moments(counts, self.means + apart * new, np.hypot(within, between))


def common_levels(
    codes: np.ndarray, most: int | None = None, fewest: int = 1, weights: np.ndarray | None = None
) -> np.ndarray:
    """Give up to `most` of a category's codes that have `fewest` rows or more, commonest first."""
    known = codes >= 0
    present = codes[known].astype(np.intp)
    counts = np.bincount(present)
    totals = counts if weights is None else np.bincount(present, weights[known])
    order = np.argsort(-totals, kind="stable")
    return order[counts[order] >= fewest][:most]


class Input(NamedTuple):
    """One entry of each of a `Scaling`'s arrays."""

    column: int
    kind: int = LINEAR
    code: int = 0
    centre: float = 0.0
    knee: float = 1.0
    offset: float = 0.0
    scale: float = 1.0


class Scaling(NamedTuple):
    """Input i is `(f(x) - offsets[i]) / scales[i]`, where x is a row's value in `columns[i]`.

    ========  ===========================================================================
    Kind      f(x)
    ========  ===========================================================================
    LINEAR    x
    SQUASHED  `asinh((x - centres[i]) / knees[i])`, which is a logarithm in the tails
    RANKED    How many of `knots[k]` lie below x, interpolated, for the kth of this kind
    MISSING   1 if x is missing, else 0
    LEVEL     1 if x is the category `codes[i]`, else 0
    LOOKUP    `lookups[k, x]` for the kth of this kind. A new category counts as missing.
    ========  ===========================================================================
    """

    columns: Annotated[np.ndarray, Array("int32", ("scaled",))]
    kinds: Annotated[np.ndarray, Array("int32", ("scaled",))]
    codes: Annotated[np.ndarray, Array("int32", ("scaled",))]
    centres: Annotated[np.ndarray, Array("float64", ("scaled",))]
    knees: Annotated[np.ndarray, Array("float64", ("scaled",))]
    offsets: Annotated[np.ndarray, Array("float64", ("scaled",))]
    scales: Annotated[np.ndarray, Array("float64", ("scaled",))]
    knots: Annotated[np.ndarray, Array("float64", ("ranked", N_KNOTS))]
    lookups: Annotated[np.ndarray, Array("float32", ("lookups", "levels"))]

    @classmethod
    def from_inputs(
        cls,
        inputs: Iterable[Input],
        knots: Sequence[np.ndarray] | np.ndarray = (),
        lookups: np.ndarray | None = None,
    ) -> "Scaling":
        """There is a row of `knots` for each RANKED input, and of `lookups` for each LOOKUP."""
        table = np.array(list(inputs), np.float64).reshape(-1, len(Input._fields)).T.copy()
        return cls._make(
            [
                *table[:3].astype(np.int32),
                *table[3:],
                np.array(knots, np.float64).reshape(-1, N_KNOTS),
                np.array(np.zeros((0, 0)) if lookups is None else lookups, np.float32),
            ]
        )

    def inputs(self) -> list[Input]:
        """The reverse of `from_inputs`."""
        arrays = self[: len(Input._fields)]
        return list(map(Input, *(array.tolist() for array in arrays)))

    def standardized(
        self, values: np.ndarray, weights: np.ndarray | None = None, *, keep_gaps: bool = False
    ) -> "Scaling":
        """Give each input a mean of 0 and, unless it is constant, a deviation of 1 on `values`."""
        raw = self._replace(offsets=np.zeros(len(self.kinds)), scales=np.ones(len(self.kinds)))
        inputs = raw._apply(values, np.inf, np.float64, np.nan, np.nan if keep_gaps else 0.0)
        _, means, deviations = Moments.of(inputs.T, weights)
        return self._replace(offsets=means, scales=np.where(deviations > 0, deviations, 1))

    def of(
        self,
        values: np.ndarray,
        limit: float,
        dtype: DTypeLike = np.float32,
        *,
        keep_gaps: bool = False,
    ) -> np.ndarray:
        """Give inputs by rows, clipped to `limit` either side of 0. An infinity is a gap.

        A missing number becomes 0, and a missing category is none of its levels. With `keep_gaps`,
        both become NaN.
        """
        gap = np.nan if keep_gaps else 0.0
        return self._apply(values, limit, dtype, gap, gap)

    def _apply(
        self, values: np.ndarray, limit: float, dtype: DTypeLike, gap: float, level_gap: float
    ) -> np.ndarray:
        shape, size = (len(self.kinds), len(values)), np.dtype(dtype).itemsize
        ensure_room("The scaled table", *shape, "Use fewer rows or columns.", size)
        out = np.empty(shape, dtype)
        outs = (out, _NO_DOUBLES) if size == 4 else (_NO_SINGLES, out)
        spare = np.empty((2, _CHUNK))
        _scale(contiguous(values), self, float(limit), gap, level_gap, spare, *outs)
        return out

    def check(self, n_levels: Sequence[int]) -> None:
        """Refuse a saved scaling that does not suit features with these numbers of levels."""
        columns, kinds = self.columns, self.kinds
        if ((columns >= 0) & (columns < len(n_levels)) & (kinds >= 0) & (kinds <= LOOKUP)).all():
            sizes = np.array(n_levels)[columns]
            looked_up = sizes[kinds == LOOKUP]
            if (
                ((self.codes >= -1) & (self.codes < sizes))[kinds == LEVEL].all()
                and len(self.knots) == np.count_nonzero(kinds == RANKED)
                and len(self.lookups) == len(looked_up)
                and ((looked_up > 0) & (looked_up <= self.lookups.shape[1])).all()
                and ((self.scales > 0) & (self.knees > 0)).all()
            ):
                return
        raise InputError("the scaling of the columns holds an impossible value")


def contiguous(array: np.ndarray) -> np.ndarray:
    """Another layout, or a read-only array, would cost a loop a second compilation."""
    is_ready = array.dtype == np.float64 and array.flags.carray
    return array if is_ready else np.array(array, np.float64, order="C")


@compiled
def _measure(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Welford's method, on values divided by a power of two so that their squares stay finite."""
    width = rows.shape[1]
    found, units = np.zeros((3, width)), np.zeros(width)
    counts, means, squares = found[0], found[1], found[2]
    for row in range(len(rows)):
        for column in range(width):
            size = abs(rows[row, column])
            units[column] = size if size > units[column] else units[column]
    for column in range(width):
        units[column] = 2.0 ** min(np.floor(np.log2(max(units[column], 1e-300))), 1023.0)
    for row in range(len(rows)):
        for column in range(width):
            value = rows[row, column] / units[column]
            weight = weights[row] if value == value else 0.0
            offset = value - means[column] if weight > 0 else 0.0
            counts[column] += weight
            step = offset * (weight / counts[column]) if weight > 0 else 0.0
            means[column] += step
            squares[column] += weight * offset * (offset - step)
    for column in range(width):
        variance = squares[column] / counts[column] if counts[column] else 0.0
        means[column] *= units[column]
        squares[column] = np.sqrt(variance) * units[column]
    return found


@compiled(_nrt=False)
def _scale(
    values: np.ndarray,
    scaling: Scaling,
    limit: float,
    gap: float,
    level_gap: float,
    spare: np.ndarray,
    singles: np.ndarray,
    doubles: np.ndarray,
) -> None:
    """Fill `singles` or `doubles`, whichever has lines, so that one compilation serves both.

    The branch on the kind is outside the loops over rows, so that those are vectorised.
    """
    x, y, knots, lookups = spare[0], spare[1], scaling.knots, scaling.lookups
    for start in range(0, len(values), _CHUNK):
        n_rows, n_ranked, n_lookups, column = min(_CHUNK, len(values) - start), 0, 0, -1
        for index, kind in enumerate(scaling.kinds):
            if column != scaling.columns[index]:
                column = scaling.columns[index]
                source = values[start:, column]
                for row in range(n_rows):
                    x[row] = source[row] if abs(source[row]) < np.inf else np.nan
            if kind == SQUASHED:
                centre, knee = scaling.centres[index], scaling.knees[index]
                for row in range(n_rows):
                    y[row] = _asinh((x[row] - centre) / knee) if x[row] == x[row] else np.nan
            elif kind == RANKED:
                for row in range(n_rows):
                    y[row] = _rank(x[row], knots, n_ranked) if x[row] == x[row] else np.nan
                n_ranked += 1
            elif kind == MISSING:
                for row in range(n_rows):
                    y[row] = x[row] != x[row]
            elif kind == LEVEL:
                code = scaling.codes[index]
                for row in range(n_rows):
                    y[row] = np.float64(x[row] == code) if x[row] == x[row] else level_gap
            elif kind == LOOKUP:
                for row in range(n_rows):
                    is_known = 0 <= x[row] < lookups.shape[1]
                    y[row] = lookups[n_lookups, int(x[row])] if is_known else np.nan
                n_lookups += 1
            found = x if kind == LINEAR else y
            terms = scaling.offsets[index], scaling.scales[index], limit, gap
            if len(singles):
                _write(found[:n_rows], terms, singles[index, start:])
            else:
                _write(found[:n_rows], terms, doubles[index, start:])


@inner(forceinline=True)
def _write(found: np.ndarray, terms: tuple[float, ...], out: np.ndarray) -> None:
    offset, scale, limit, gap = terms
    for row in range(len(found)):
        scaled = min(max((found[row] - offset) / scale, -limit), limit)
        out[row] = scaled if found[row] == found[row] else gap


@inner(forceinline=True)
def _asinh(x: float) -> float:
    """log(|x| + sqrt(x^2 + 1)) with x's sign, to 1e-13. The library's would not vectorise."""
    size = min(abs(x), 1e150)
    bits = np.float64(size + np.sqrt(size * size + 1)).view(np.int64)
    # Write that sum as m 2^exponent, with m within a factor of sqrt(2) of 1.
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    t, series = (m - 1) / (m + 1), 0.0
    for odd in range(15, 0, -2):  # log(m) = 2 atanh(t) = 2 (t + t^3 / 3 + ...)
        series = series * t * t + 2 / odd
    return np.copysign(series * t + np.int32(exponent) * np.log(2.0), x)


@inner(forceinline=True)
def _rank(value: float, knots: np.ndarray, which: int) -> float:
    below, step = 0, N_KNOTS // 2
    while step:
        below += step * (knots[which, below + step] <= value)
        step //= 2
    low, high = knots[which, below], knots[which, min(below + 1, N_KNOTS - 1)]
    return below + (max(value - low, 0.0) / (high - low) if value < high and low < high else 0.0)
