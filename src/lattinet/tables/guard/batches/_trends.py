"""How far a drifting number may go, judged by how far the history strayed from its own past.

The history is a series of blocks, each with a low, a middle and a high percentile. A batch's may
lie anywhere that the blocks' did. It may lie beyond that only if the history itself, looking as far
ahead from earlier blocks, both left the range of its past by so much and moved so far that way.
So a trend may go on, while a season, which soon stops setting records, stays within its range.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from lattinet._base import Array

PERCENTILES = np.array([10, 50, 90])
# How far ahead to look, in lengths of the history. Beyond the last, the reach grows as it was.
HORIZONS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2])
_SETTLED = 0.25  # The share of the history that must pass before a record counts as straying.
_OFTEN = 0.9  # The quantile over the starting blocks. A trend strays from all, a spike from few.
_MARGIN = 2.5  # Growth speeds up, and a wandering level has shown only a few of its swings.
_SLACK = 0.1  # Of the range seen. Even a season's next peak is a little higher half of the time.
_CHANCE = 2e-4


@dataclass(frozen=True, kw_only=True)
class Trends:
    """For each drifting column and each of `PERCENTILES`: the range `seen`, and the `reach` beyond.

    The last axis of both is down, then up. `reach` has one such array for each of `HORIZONS`.
    """

    columns: Annotated[np.ndarray, Array("int64", ("drifting",), indexes="inputs")]
    seen: Annotated[np.ndarray, Array("float64", ("drifting", len(PERCENTILES), 2))]
    reach: Annotated[np.ndarray, Array("float64", (len(HORIZONS), "drifting", len(PERCENTILES), 2))]

    @classmethod
    def fit(cls, sample: np.ndarray, columns: np.ndarray, block_rows: int) -> Self:
        """Learn the `columns` of a `sample` in time order, which is transposed."""
        if not len(columns):
            seen = np.zeros((0, len(PERCENTILES), 2))
            return cls(columns=columns, seen=seen, reach=np.zeros((len(HORIZONS), *seen.shape)))
        levels = _levels(sample[columns], min(block_rows, sample.shape[1]))
        reach = [_reach(levels, horizon) for horizon in HORIZONS]
        seen = np.stack([levels.min(axis=2), levels.max(axis=2)], axis=2)
        return cls(columns=columns, seen=seen, reach=np.maximum.accumulate(reach))

    def bounds(self, horizon: float, which: int) -> np.ndarray:
        """Give percentiles by the least and the greatest allowed, for `columns[which]`."""
        seen = self.seen[which]
        return seen + (self.reach_at(horizon, which) + _SLACK * np.diff(seen)) * [-1, 1]

    def reach_at(self, horizon: float, which: int) -> np.ndarray:
        """Give percentiles by the two ways: how far beyond `seen[which]` is allowed."""
        at = int(np.searchsorted(HORIZONS[1:-1], horizon))
        step = max((horizon - HORIZONS[at]) / (HORIZONS[at + 1] - HORIZONS[at]), 0)
        near, far = self.reach[at : at + 2, which]
        return near + step * (far - near)


def has_trend(sample: np.ndarray) -> np.ndarray:
    """Mark the columns of a transposed sample that follow the rows' order, by Spearman's test."""
    n_rows = sample.shape[1]
    ranks = rankdata(sample, axis=1, nan_policy="omit" if np.isnan(sample).any() else "propagate")
    present = np.count_nonzero(ranks == ranks, axis=1, keepdims=True)
    ranks, places = np.nan_to_num(ranks - (present + 1) / 2), np.arange(n_rows) - (n_rows - 1) / 2
    explained = (ranks @ places) ** 2 / max(places @ places, 1)
    least = stdtrit(max(n_rows - 2, 1), _CHANCE / 2) ** 2
    return (n_rows - 2) * explained > least * ((ranks**2).sum(axis=1) - explained) + 1e-9


def _levels(sample: np.ndarray, length: int) -> np.ndarray:
    """Give columns by percentiles by blocks. A block of gaps takes its neighbours' levels."""
    blocks = np.sort(sample[:, sample.shape[1] % length :].reshape(len(sample), -1, length))
    present = np.count_nonzero(blocks == blocks, axis=2)
    ranks = np.rint((present[..., None] - 1).clip(0) * PERCENTILES / 100).astype(int)
    levels = np.take_along_axis(blocks, ranks, axis=2).swapaxes(1, 2)
    for at in np.flatnonzero(~present.all(axis=1)):
        # The column's only values may lie before the first block.
        levels[at, :, 0] = levels[at, :, 0] if present[at].any() else np.nanmedian(sample[at])
        known = np.flatnonzero(~np.isnan(levels[at, 0]))
        levels[at] = [np.interp(range(len(each)), known, each[known]) for each in levels[at]]
    return levels


def _reach(levels: np.ndarray, horizon: float) -> np.ndarray:
    """Give columns by percentiles by the two ways."""
    n_blocks = levels.shape[-1]
    lag = min(int(np.ceil(horizon * n_blocks)) + 1, n_blocks - 1)
    starts = np.arange(min(int(_SETTLED * n_blocks), n_blocks - 1 - lag), n_blocks - lag)
    ways = np.stack([-levels, levels], axis=2)  # Going down is going up for the negated levels.
    records, later = np.maximum.accumulate(ways, axis=3), ways[..., starts + lag]
    strayed = np.quantile((later - records[..., starts]).max(axis=2), _OFTEN, axis=2)
    moved = np.quantile(later - ways[..., starts], _OFTEN, axis=3)
    reachable = ways[..., -1] + _MARGIN * moved - records[..., -1]
    return np.minimum(_MARGIN * strayed[..., None], reachable).clip(0)
