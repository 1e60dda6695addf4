"""Oblivious trees, and the loops that apply them.

A tree asks every row the same question at each level: does this input's bin lie in this range? The
answers are the bits of the row's leaf, with the first level as the lowest.
"""

from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import compiled, inner

MOST_DEPTH = 8  # A leaf's number is a byte.
GAP = 0  # The bin of a missing value.
N_BINS = 256


class Trees(NamedTuple):
    """Trees by levels. Levels past a tree's depth mean nothing."""

    depths: Annotated[np.ndarray, Array("uint8", ("trees",))]
    inputs: Annotated[np.ndarray, Array("int32", ("trees", MOST_DEPTH))]
    lows: Annotated[np.ndarray, Array("uint8", ("trees", MOST_DEPTH))]
    highs: Annotated[np.ndarray, Array("uint8", ("trees", MOST_DEPTH))]


@inner
def find_leaves(trees: Trees, tree: int, bins: np.ndarray, leaves: np.ndarray) -> None:
    """`bins` is inputs by rows."""
    for row in range(len(leaves)):
        leaves[row] = 0
    for level in range(trees.depths[tree]):
        column, bit = bins[trees.inputs[tree, level]], np.uint8(1 << level)
        low, high = trees.lows[tree, level], trees.highs[tree, level]
        for row in range(len(leaves)):
            leaves[row] |= bit if (column[row] >= low) & (column[row] <= high) else np.uint8(0)


@inner
def look_up(table: np.ndarray, leaves: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(leaves)):
        totals[row] += table[leaves[row]]


@compiled
def add_tables(
    trees: Trees,
    tables: np.ndarray,
    slots: np.ndarray,
    bins: np.ndarray,
    leaves: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add what each row finds in `tables[k]` to `totals[slots[tree, k]]`.

    Each table holds a value for every leaf of every tree in turn.
    """
    start = 0
    for tree in range(len(trees.depths)):
        find_leaves(trees, tree, bins, leaves)
        for k in range(len(tables)):
            look_up(tables[k, start:], leaves, totals[slots[tree, k]])
        start += 1 << trees.depths[tree]


@compiled
def find_bins(column: np.ndarray, edges: np.ndarray, gap_bin: int, bins: np.ndarray) -> None:
    """A value's bin is 1 more than the number of edges below it. `edges` is padded with inf."""
    for row, value in enumerate(column):
        below = np.uint64(0)
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            below += np.uint64(step) * np.uint64(edges[below + np.uint64(step - 1)] < value)
        bins[row] = below + np.uint64(1) if value == value else np.uint64(gap_bin)
