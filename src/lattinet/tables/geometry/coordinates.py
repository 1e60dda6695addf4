"""Columns on a common scale: standardised numbers, indicators of categories, and no gaps."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array, require, within
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled
from lattinet.columns import Feature
from lattinet.tables.geometry.relations import Relations

LINEAR, SQUASHED, RANKED, MISSING, LEVEL, SHARE = range(6)
N_KNOTS = 64  # Between two of them, a ranked column is taken to be evenly spread.

_LIMIT = 1e4  # Far past where faces saturate, and far short of float32's overflow.
_SWEEPS = 3  # A row's gaps are estimated from each other, and have settled by then.
_WILDEST_GUESS = 5.0  # In standard deviations. One wild value must not spread to a row's gaps.
_CHUNK = 64  # Rows that stay in cache while their columns are read one by one.


class Coordinates(NamedTuple):
    """Coordinate i is `(f(x) - offsets[i]) / scales[i]`, where x is a row's value in `columns[i]`.

    ========  ==================================================================================
    Kind      f(x)
    ========  ==================================================================================
    LINEAR    x. A missing number is estimated from the `relations`, as in the next two kinds.
    SQUASHED  `asinh((x - centres[i]) / knees[i])`
    RANKED    How many of `knots[k]` lie below x, interpolated, for the kth of this kind
    MISSING   1 if x is missing, else 0
    LEVEL     1 if x is the category `codes[i]`, else 0
    SHARE     `shares[k, x]` for the kth of this kind, or the offset if x is missing or new
    ========  ==================================================================================
    """

    columns: Annotated[np.ndarray, Array("int32", ("coordinates",))]
    kinds: Annotated[np.ndarray, Array("int32", ("coordinates",))]
    codes: Annotated[np.ndarray, Array("int32", ("coordinates",))]
    centres: Annotated[np.ndarray, Array("float64", ("coordinates",))]
    knees: Annotated[np.ndarray, Array("float64", ("coordinates",))]
    offsets: Annotated[np.ndarray, Array("float64", ("coordinates",))]
    scales: Annotated[np.ndarray, Array("float64", ("coordinates",))]
    knots: Annotated[np.ndarray, Array("float64", ("ranked", N_KNOTS))]
    shares: Annotated[np.ndarray, Array("float32", ("shares", "levels"))]
    relations: Relations

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give coordinates by rows. An infinite value counts as missing."""
        ensure_room("The coordinates", len(self.kinds), len(values), "Use fewer rows.", 4)
        # Another layout, or a read-only array, would cost the loop a second compilation.
        return _place(np.require(values, np.float64, ["C", "W"]), self)

    def check(self, features: Sequence[Feature]) -> None:
        """Refuse coordinates that would send a compiled loop out of bounds."""
        require(within(self.columns, 0, len(features)), "coordinates_columns_")
        require(within(self.kinds, LINEAR, SHARE + 1), "coordinates_kinds_")
        n_levels = np.array([len(feature.levels) for feature in features])[self.columns]
        has_code = (self.codes >= 0) & (self.codes < n_levels)
        require(has_code[self.kinds == LEVEL].all(), "coordinates_codes_")
        shared = n_levels[self.kinds == SHARE]
        fits = not len(shared) or within(shared, 1, self.shares.shape[1] + 1)
        require(fits and len(shared) == len(self.shares), "coordinates_shares_")
        require((self.kinds == RANKED).sum() == len(self.knots), "coordinates_knots_")
        require(within(self.relations.predictors, 0, len(self.kinds)), "relations_predictors_")
        require(
            min(self.scales.min(), self.knees.min(), self.relations.spreads.min()) > 0, "a scale"
        )


@compiled
def _place(values: np.ndarray, coordinates: Coordinates) -> np.ndarray:
    columns, kinds = coordinates.columns, coordinates.kinds
    knots, shares = coordinates.knots, coordinates.shares
    predictors, slopes = coordinates.relations.predictors, coordinates.relations.slopes
    out = np.empty((len(kinds), len(values)), np.float32)
    for start in range(0, len(values), _CHUNK):
        stop, n_gaps, n_shares, n_ranked = min(start + _CHUNK, len(values)), 0, 0, 0
        for place in range(len(kinds)):
            column, kind, code = columns[place], kinds[place], coordinates.codes[place]
            centre, knee = coordinates.centres[place], coordinates.knees[place]
            offset, scale = coordinates.offsets[place], coordinates.scales[place]
            if kind == LINEAR:  # The usual kind, without a branch, so that it is vectorised.
                cells, into = values[start:stop, column], out[place, start:stop]
                for row in range(len(into)):
                    into[row] = min(max((cells[row] - offset) / scale, -_LIMIT), _LIMIT)
                    is_gap = not abs(cells[row]) < np.inf
                    into[row], n_gaps = 0 if is_gap else into[row], n_gaps + is_gap
                continue
            for row in range(start, stop):
                value = values[row, column]
                if kind == LEVEL:
                    value = 1.0 if value == code else 0.0
                elif kind == MISSING:
                    value = 0.0 if abs(value) < np.inf else 1.0
                elif kind == SHARE:
                    value = shares[n_shares, int(value)] if 0 <= value < shares.shape[1] else offset
                elif not abs(value) < np.inf:
                    value, n_gaps = offset, n_gaps + 1
                elif kind == SQUASHED:
                    value = np.arcsinh((value - centre) / knee)
                elif kind == RANKED:
                    value = _rank(value, knots, n_ranked)
                out[place, row] = min(max((value - offset) / scale, -_LIMIT), _LIMIT)
            n_shares, n_ranked = n_shares + (kind == SHARE), n_ranked + (kind == RANKED)
        for _ in range(_SWEEPS if n_gaps else 0):
            for place in range(len(kinds)):
                for row in range(start, stop if kinds[place] <= RANKED else start):
                    if not abs(values[row, columns[place]]) < np.inf:
                        guess = 0.0
                        for term in range(predictors.shape[1]):
                            guess += slopes[place, term] * out[predictors[place, term], row]
                        out[place, row] = min(max(guess, -_WILDEST_GUESS), _WILDEST_GUESS)
    return out


@compiled(inline="always")
def _rank(value: float, knots: np.ndarray, which: int) -> float:
    below, step = 0, N_KNOTS // 2
    while step:
        below += step * (knots[which, below + step] <= value)
        step //= 2
    low, high = knots[which, below], knots[which, min(below + 1, N_KNOTS - 1)]
    return below + (max(value - low, 0.0) / (high - low) if value < high and low < high else 0.0)
