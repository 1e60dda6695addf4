"""The stored patterns on a standard scale, laid out for the search."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.lanes import WIDTH
from lattinet._kernels.threads import spans
from lattinet._kernels.vector import aligned
from lattinet.memory.robust import _grid
from lattinet.memory.robust._cells import CELL, FARTHEST
from lattinet.memory.robust._storage import row_blocks

# A probe with fewer cells than this says too little about its own distribution of values.
_FEWEST_PIXELS = 16


class Codebook(NamedTuple):
    """Some columns of some patterns. Values are held as (value - centre) / scale."""

    rows: np.ndarray
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    blocks: np.ndarray  # Groups of sixteen patterns, by columns, by lanes.
    cells: np.ndarray  # For each column, the fields of a cell that no probe changes.
    ranked: np.ndarray  # Each column's values in rising order. Empty for pixels.
    neighbours: np.ndarray  # Each column's four. Empty unless the codebook has every pixel.

    @property
    def pixels(self) -> bool:
        """Whether the columns are many readings of one quantity, unlike those of a table."""
        return not self.ranked.size

    def standardised(self, rows: np.ndarray) -> np.ndarray:
        """Put whole rows on the codebook's columns and scale. A missing cell becomes infinity."""
        values = _scaled(rows.take(self.columns, axis=1), self.centre, self.scale)
        return np.fmin(values, np.inf, dtype=np.float32)

    def as_pixels(self, rows: np.ndarray) -> np.ndarray:
        """Put every column on the one scale that pixels have. A missing cell stays NaN."""
        return _scaled(rows, self.centre[0], self.scale[0])


def build(
    patterns: np.ndarray, rows: np.ndarray, columns: np.ndarray, pixels: bool | None = None
) -> Codebook:
    """Lay out `patterns[rows][:, columns]`. `pixels=None` leaves that to the values."""
    parts = spans(len(rows), 2**18 // patterns.shape[1] + 1)
    values = np.vstack([patterns[rows[part]].take(columns, axis=1) for part in parts])
    low, high, mean, deviation = _summary(values)
    if pixels is None:
        pixels = _look_like_pixels(low, high, len(rows), patterns.dtype == np.uint8)
    if pixels:
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
        span = high[0] - low[0] or abs(high[0]) or 1.0
        pooled = np.mean((deviation / span) ** 2) + np.var((mean - low) / span)
        centre = np.full_like(mean, mean.mean())
        scale = np.full_like(mean, span * (np.sqrt(pooled) or 1.0))
    else:
        centre, scale = mean, np.where(deviation > 0, deviation, np.abs(mean))
    scale[scale == 0] = 1.0

    cells = np.zeros(len(columns), CELL)
    cells["column"] = np.arange(len(columns))
    cells["unit"] = np.maximum(scale.min() / scale, 1 / FARTHEST)
    for field, value in ("zero", 0.0), ("floor", np.minimum(low, 0)), ("ceiling", high):
        cells[field] = _scaled(value, centre, scale)
    blocks = aligned((-(-len(rows) // WIDTH), len(columns), WIDTH), np.float32)
    for part in spans(len(blocks), max(1, 2**13 // len(columns))):
        # The last block is filled up with copies of the last pattern. A gap gets its column's mean.
        some = values.take(np.arange(part.start * WIDTH, part.stop * WIDTH), axis=0, mode="clip")
        some = _scaled(np.where(some == some, some, mean), centre, scale)
        blocks[part] = some.reshape(-1, WIDTH, len(columns)).transpose(0, 2, 1)
    ranked, neighbours = np.empty((0, 0), np.float32), np.empty((0, 4), np.uint32)
    if not pixels:
        ranked = np.sort(blocks.transpose(1, 0, 2).reshape(len(columns), -1)[:, : len(rows)])
    elif len(columns) == patterns.shape[1]:
        place = columns.argsort()
        some = blocks[:: -(-len(blocks) // 2), place].transpose(0, 2, 1).reshape(-1, len(columns))
        shape = _grid.infer_shape(some)
        down, across, _ = np.unravel_index(columns, shape)
        cells["down"], cells["across"] = (down + 0.5) / shape[0] - 0.5, across / shape[1] - 0.5
        neighbours = place[_grid.neighbours(shape)[columns]].astype(np.uint32)
    return Codebook(rows, columns, centre, scale, blocks, cells, ranked, neighbours)


def _scaled(values: np.ndarray | float, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return ((values - centre) / scale).clip(-FARTHEST, FARTHEST)


def _summary(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's extremes, mean and deviation, skipping missing cells and never overflowing."""
    low, high = np.nan_to_num(np.array([np.fmin.reduce(values), np.fmax.reduce(values)], float))
    span, sums = np.where(high > low, high - low, 1.0), np.zeros((3, len(low)))
    for block in row_blocks(values):
        unit = np.fmax((block - low) / span, 0)
        sums += (block == block).sum(axis=0), unit.sum(axis=0), np.einsum("ij,ij->j", unit, unit)
    mean, mean_square = sums[1:] / np.maximum(sums[0], 1)
    return low, high, low + span * mean, span * np.sqrt(np.maximum(mean_square - mean**2, 0))


def _look_like_pixels(low: np.ndarray, high: np.ndarray, n_patterns: int, eight_bit: bool) -> bool:
    """Whether the columns are many, and most of those that vary cover a fair part of one range."""
    if len(low) < _FEWEST_PIXELS:
        return False
    ranges = (high - low)[high > low]
    # A handful of patterns shows little of a column's range, so go by the number of columns.
    if not ranges.size or (len(low) >= 256 and (eight_bit or n_patterns < 8)):
        return True
    # An image's borders may vary little, so three columns in ten are exempt.
    return bool(np.quantile(ranges, 0.3) >= (high.max() - low.min()) / 6)
