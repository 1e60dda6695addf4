"""Oblivious trees, and the loops that apply one while it is fitted.

A tree asks every row the same question at each level: does this input's bin lie in this range? The
answers are the bits of the row's leaf, with the first level as the lowest.
"""

from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import inner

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
