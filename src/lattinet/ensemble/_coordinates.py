"""Columns on a common scale: standardised numbers, indicators of categories, and no gaps."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled
from lattinet.ensemble._columns import Categories
from lattinet.ensemble._relations import MOST_ROWS, Relations, relate

# A coordinate's kind. One that is not negative is the code of the category that it indicates.
LINEAR, SQUASHED, MISSING, SHARE = -1, -2, -3, -4

_MOST_LEVELS = 128
_INDICATOR_SCALE = 0.25  # The least. A rare category must not outweigh everything else.
_LONG_TAIL = 5.0  # In robust standard deviations from the median.
_WINSOR = 0.002  # The share at each end that has no say in a column's scale.
_LIMIT = 1e4  # Far past where faces saturate, and far short of float32's overflow.
_SWEEPS, _WILDEST_GUESS = 3, 5.0
_MOST_INFLUENCE = 0.6
_CHUNK = 64


class Coordinates(NamedTuple):
    """Coordinate i is `(f(x[columns[i]]) - offsets[i]) / scales[i]`.

    For a `SQUASHED` one, f is `asinh((x - centres[i]) / knees[i])`. A missing number is estimated
    from the `relations`. The `SHARE` ones come last, and each has a row of `shares`: for each
    category, the share of its rows that are of class `centres[i]`.
    """

    columns: np.ndarray
    kinds: np.ndarray
    centres: np.ndarray
    knees: np.ndarray
    offsets: np.ndarray
    scales: np.ndarray
    helpers: np.ndarray
    slopes: np.ndarray
    spreads: np.ndarray
    shares: np.ndarray = np.zeros((0, 0), np.float32)

    @property
    def relations(self) -> Relations:
        return Relations(self.helpers, self.slopes, self.spreads)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give coordinates by rows."""
        ensure_room("The coordinates", len(self.kinds), len(values), "Use fewer rows.", 4)
        out = _encode(values, *self[:-2])
        for place in range(len(out) - len(self.shares), len(out)):
            shares = self.share(place, values[:, self.columns[place]])
            out[place] = (shares - self.offsets[place]) / self.scales[place]
        return out

    def share(self, place: int, codes: np.ndarray) -> np.ndarray:
        """A missing or new category has the class's share of all rows."""
        known = codes >= 0
        shares = self.shares[place - len(self.kinds), np.where(known, codes, 0).astype(int)]
        return np.where(known, shares, self.offsets[place])


def left_out(known: Coordinates, coordinates: np.ndarray, n_fitted: int) -> np.ndarray:
    """Rescale rows as if each had had no part in the scales, which matters in sparse columns."""
    own = (coordinates**2 / np.float32(n_fitted)).clip(max=_MOST_INFLUENCE)
    own[known.kinds != LINEAR] = 0
    return coordinates / np.sqrt(1 - own)


def choose_coordinates(
    sample: np.ndarray, categories: Categories, *, supervised: bool
) -> Coordinates:
    """Fit coordinates to a sample of rows. Constant columns get none.

    Only a classifier squashes long tails and marks gaps: to a detector, the tails are the point.
    """
    ordered = sample.T.copy()
    ordered.sort(axis=1)
    present = (~np.isnan(ordered)).sum(axis=1)

    def quantile(share: float) -> np.ndarray:
        return ordered[np.arange(len(ordered)), np.rint(share * (present - 1).clip(0)).astype(int)]

    low, median, high = quantile(0), np.nan_to_num(quantile(0.5)), quantile(1)
    spread = (quantile(0.9) - quantile(0.1)) / 2.56  # As for a normal distribution.
    reach = np.maximum(high - median, median - low)
    squashed = supervised & (reach > _LONG_TAIL * spread)
    varies = low < high
    if not supervised and len(sample) > 3:
        # In a sparse table, a column with one case has no scale that would suit the next.
        lone = varies & (ordered[:, 1] == ordered[np.arange(len(ordered)), (present - 2).clip(0)])
        varies &= ~lone | (lone.sum() <= 2)
    # A detector that marked very rare categories would find them odder than new ones.
    pairs, fewest = [], 2 if supervised else 5
    for column, levels in enumerate(categories):
        if levels is not None:
            pairs += [
                (column, code)
                for code in _common_levels(ordered[column, : present[column]], fewest)
            ]
        elif varies[column]:
            pairs.append((column, SQUASHED if squashed[column] else LINEAR))
        if (supervised or levels is not None) and 2 <= present[column] <= len(sample) - 2:
            pairs.append((column, MISSING))
    columns, kinds = np.array(pairs or [(0, MISSING)], np.int32).T.copy()
    ensure_room("The coordinates", len(kinds), len(sample), "Drop some columns.")

    # One wild cell must not set a column's scale. Dividing by the range keeps the squares finite.
    inner = quantile(_WINSOR), quantile(1 - _WINSOR)
    floor, ceiling = (
        np.where(inner[0] < inner[1], *pair) for pair in zip(inner, (low, high), strict=True)
    )
    unit = np.where(floor < ceiling, ceiling - floor, 1)
    ordered.clip(floor[:, None], ceiling[:, None], out=ordered)
    ordered -= median[:, None]
    ordered /= unit[:, None]
    mean, deviation = _moments(ordered)
    offsets, scales = (median + mean * unit)[columns], (deviation * unit)[columns]
    centres, knees = (
        median[columns],
        np.where(spread > 0, spread, deviation * unit)[columns],
    )
    knees = np.where(knees > 0, knees, 1)

    bent, marks = kinds == SQUASHED, (kinds >= 0) | (kinds == MISSING)
    offsets[bent | marks], scales[bent | marks] = 0, 1
    unrelated = np.zeros((len(kinds), 0), np.int32), np.zeros((len(kinds), 0), np.float32), scales
    draft = Coordinates(columns, kinds, centres, knees, offsets, scales, *unrelated)
    if (bent | marks).any():
        raw = Coordinates(*(part[bent | marks] for part in draft[:-1])).of(sample)
        offsets[bent | marks], scales[bent | marks] = _moments(raw.astype(np.float64))
    scales[marks] = scales[marks].clip(_INDICATOR_SCALE)
    scales[~(scales > 0)] = 1
    return Coordinates(*draft[:6], *relate(draft.of(sample[:MOST_ROWS]), columns))


def _common_levels(codes: np.ndarray, fewest: int) -> np.ndarray:
    levels, counts = np.unique(codes, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return np.sort(levels[common[counts[common] >= fewest]]).astype(int)


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's mean and standard deviation, overwriting it."""
    gaps = np.isnan(rows)
    count = (rows.shape[1] - np.count_nonzero(gaps, axis=1)).clip(1)
    rows[gaps] = 0
    mean = rows.sum(axis=1) / count
    rows -= mean[:, None]
    rows[gaps] = 0
    return mean, np.sqrt(np.einsum("ij,ij->i", rows, rows) / count)


@compiled
def _encode(
    values: np.ndarray,
    columns: np.ndarray,
    kinds: np.ndarray,
    centres: np.ndarray,
    knees: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    helpers: np.ndarray,
    slopes: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(kinds), len(values)), np.float32)
    for start in range(0, len(values), _CHUNK):
        stop, n_gaps = min(start + _CHUNK, len(values)), 0
        for place in range(len(kinds)):
            column, kind, offset, scale = (
                columns[place],
                kinds[place],
                offsets[place],
                scales[place],
            )
            for row in range(start, stop):
                value = values[row, column]
                if kind >= 0:
                    value = 1.0 if value == kind else 0.0
                elif kind == MISSING:
                    value = 1.0 if value != value else 0.0
                elif value != value:
                    value, n_gaps = offset, n_gaps + 1
                elif kind == SQUASHED:
                    value = np.arcsinh((value - centres[place]) / knees[place])
                out[place, row] = min(max((value - offset) / scale, -_LIMIT), _LIMIT)
        for _ in range(_SWEEPS if n_gaps else 0):
            for place in range(len(kinds)):
                for row in range(start, stop if MISSING < kinds[place] < 0 else start):
                    if np.isnan(values[row, columns[place]]):
                        guess = 0.0
                        for helper in range(helpers.shape[1]):
                            guess += slopes[place, helper] * out[helpers[place, helper], row]
                        out[place, row] = min(max(guess, -_WILDEST_GUESS), _WILDEST_GUESS)
    return out
