"""Columns on a common scale: standardised numbers, indicators of categories, and no gaps."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled
from lattinet.ensemble._columns import Categories

# A coordinate's kind. One that is not negative is the code of the category that it indicates.
LINEAR, SQUASHED, MISSING = -1, -2, -3

_MOST_LEVELS = 128
_INDICATOR_SCALE = 0.25  # The least. A rare category must not outweigh everything else.
_LONG_TAIL = 4.0  # In robust standard deviations from the median.
_KNEE = 1.0
_WINSOR = 0.002
_LIMIT = 1e4
_HELPERS, _NEIGHBOURHOOD, _SWEEPS, _RIDGE = 6, 128, 4, 0.1


class Coordinates(NamedTuple):
    """Coordinate i is `(f(x[columns[i]]) - offsets[i]) / scales[i]`.

    For a `SQUASHED` one, f is `asinh((x - centres[i]) / knees[i])`. A missing number is estimated
    from the coordinates `helpers[i]`, with the regression weights `slopes[i]`.
    """

    columns: np.ndarray
    kinds: np.ndarray
    centres: np.ndarray
    knees: np.ndarray
    offsets: np.ndarray
    scales: np.ndarray
    helpers: np.ndarray
    slopes: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give coordinates by rows."""
        ensure_room("The coordinates", len(self.kinds), len(values), "Use fewer rows.", 4)
        return _encode(values, *self)


def choose_coordinates(
    sample: np.ndarray, categories: Categories, *, supervised: bool
) -> Coordinates:
    """Fit coordinates to a sample of rows. Constant columns get none.

    Only a classifier squashes long tails and marks gaps: to a detector, the tails are the point.
    """
    by_column = np.ascontiguousarray(sample.T)
    ordered = np.sort(by_column, axis=1)
    present = (~np.isnan(ordered)).sum(axis=1)

    def quantile(share: float) -> np.ndarray:
        return ordered[np.arange(len(ordered)), np.rint(share * (present - 1).clip(0)).astype(int)]

    low, median, high = quantile(0), np.nan_to_num(quantile(0.5)), quantile(1)
    spread = (quantile(0.9) - quantile(0.1)) / 2.56
    reach = np.maximum(high - median, median - low)
    squashed = supervised & (reach > _LONG_TAIL * spread)
    pairs = []
    for column, levels in enumerate(categories):
        if levels is not None:
            pairs += [(column, code) for code in _common_levels(ordered[column, : present[column]])]
        elif low[column] < high[column]:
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
    scaled = (by_column.clip(floor[:, None], ceiling[:, None]) - median[:, None]) / unit[:, None]
    mean, deviation = _moments(scaled)
    offsets, scales = (median + mean * unit)[columns], (deviation * unit)[columns]
    centres, knees = (
        median[columns],
        _KNEE * np.where(spread > 0, spread, deviation * unit)[columns],
    )
    knees = np.where(knees > 0, knees, 1)

    bent, marks = kinds == SQUASHED, (kinds >= 0) | (kinds == MISSING)
    offsets[bent | marks], scales[bent | marks] = 0, 1
    helpers, slopes = (
        np.zeros((len(kinds), _HELPERS), np.int32),
        np.zeros((len(kinds), _HELPERS), np.float32),
    )
    draft = Coordinates(columns, kinds, centres, knees, offsets, scales, helpers, slopes)
    if (bent | marks).any():
        raw = Coordinates(*(part[bent | marks] for part in draft)).of(sample)
        offsets[bent | marks], scales[bent | marks] = _moments(raw.astype(np.float64))
    scales[marks] = scales[marks].clip(_INDICATOR_SCALE)
    scales[~(scales > 0)] = 1
    helpers[:], slopes[:] = _regressions(draft.of(sample[:2048]))
    return draft


def _common_levels(codes: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(codes, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return np.sort(levels[common[counts[common] > 1]]).astype(int)


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = np.isnan(rows)
    count = (~gaps).sum(axis=1).clip(1)
    mean = np.where(gaps, 0, rows).sum(axis=1) / count
    deviations = np.where(gaps, 0, rows - mean[:, None])
    return mean, np.sqrt(np.einsum("ij,ij->i", deviations, deviations) / count)


def scatter(deviations: np.ndarray) -> np.ndarray:
    """Give `deviations @ deviations.T`. Rounding first makes it exact, on any number of threads."""
    rounded = np.rint(deviations * 1024).astype(np.float64)
    return rounded @ rounded.T / 1024**2


def _regressions(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each coordinate on those near it in the table that it is most correlated with."""
    helpers = np.zeros((len(coordinates), _HELPERS), np.int32)
    slopes = np.zeros(helpers.shape, np.float32)
    for start in range(0, len(coordinates), _NEIGHBOURHOOD):
        block = coordinates[start : start + _NEIGHBOURHOOD].clip(-5, 5)
        covariance, size = scatter(block) / block.shape[1], min(_HELPERS, len(block) - 1)
        strength = np.abs(covariance)
        np.fill_diagonal(strength, -1)
        chosen = np.argsort(-strength, axis=1, kind="stable")[:, :size]
        among = covariance[chosen[:, :, None], chosen[:, None]] + _RIDGE * np.eye(size)
        toward = np.take_along_axis(covariance, chosen, axis=1)
        helpers[start : start + len(block), :size] = start + chosen
        slopes[start : start + len(block), :size] = np.linalg.solve(among, toward[..., None])[
            ..., 0
        ]
    return helpers, slopes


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
    gaps = np.empty(len(kinds), np.int64)
    for row in range(len(values)):
        n_gaps = 0
        for place in range(len(kinds)):
            value, kind = values[row, columns[place]], kinds[place]
            if kind >= 0:
                value = 1.0 if value == kind else 0.0
            elif kind == MISSING:
                value = 1.0 if value != value else 0.0
            elif value != value:
                gaps[n_gaps], value = place, offsets[place]
                n_gaps += 1
            elif kind == SQUASHED:
                value = np.arcsinh((value - centres[place]) / knees[place])
            out[place, row] = min(max((value - offsets[place]) / scales[place], -_LIMIT), _LIMIT)
        for _ in range(_SWEEPS):
            for gap in range(n_gaps):
                place, estimate = gaps[gap], 0.0
                for helper in range(helpers.shape[1]):
                    estimate += slopes[place, helper] * out[helpers[place, helper], row]
                out[place, row] = min(max(estimate, -_LIMIT), _LIMIT)
    return out
