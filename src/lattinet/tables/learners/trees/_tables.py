"""Many trees, laid out to add up what rows find in their leaves: scores, or contributions."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.lookups import PAGE, PAGE_LEVELS, add_leaves, as_cuts, as_planes, place_rows
from lattinet.tables.learners.trees._trees import MOST_DEPTH, Trees

_CHUNK = 1984  # Rows whose bins and totals stay in the first cache while every tree passes.


class Batch(NamedTuple):
    """Trees of one depth. `values` is trees by tables by leaves, and `slots` trees by tables."""

    trees: Trees
    values: np.ndarray
    slots: np.ndarray


class Tables(NamedTuple):
    """Each tree has `counts` tables in turn, and each table adds to its line in `slots`."""

    cuts: np.ndarray
    depths: np.ndarray
    counts: np.ndarray
    slots: np.ndarray
    planes: np.ndarray

    @classmethod
    def of(cls, batches: Iterable[Batch], lines: np.ndarray) -> Self:
        """`lines` gives each input's line among the bins."""
        cuts, pages = [np.zeros((0, MOST_DEPTH, 4), np.uint32)], [np.zeros((0, PAGE), np.float32)]
        depths, counts, slots = [], [], [np.zeros(0, np.int32)]
        for trees, values, own in batches:
            used = np.arange(MOST_DEPTH) < trees.depths[:, None]
            cuts.append(as_cuts(lines[trees.inputs], trees.lows, trees.highs, used))
            depths += trees.depths.tolist()
            counts += [own.shape[1]] * len(own)
            slots.append(own.ravel().astype(np.int32))
            spare = max(PAGE - values.shape[2], 0)
            pages.append(np.pad(values, [(0, 0), (0, 0), (0, spare)]).reshape(-1, PAGE))
        sizes = np.array([depths, counts], np.int32)
        planes = as_planes(np.concatenate(pages))
        return cls(np.concatenate(cuts), sizes[0], sizes[1], np.concatenate(slots), planes)


@compiled(_nrt=False)
def add_tables(tables: Tables, bins: np.ndarray, totals: np.ndarray) -> None:
    """Both are lines by a whole number of `LANES`. The last line of `bins` is room to work in."""
    cuts, depths, counts, slots, planes = tables
    for start in range(0, bins.shape[1], _CHUNK):
        leaves, table, page = bins[-1, start : start + _CHUNK], 0, 0
        for tree in range(len(depths)):
            depth = depths[tree]
            place_rows(cuts[tree], depth, bins, start, leaves)
            for _ in range(counts[tree]):
                add_leaves(planes[page], depth, leaves, totals[slots[table], start:])
                table += 1
                page += 1 << max(depth - PAGE_LEVELS, 0)
