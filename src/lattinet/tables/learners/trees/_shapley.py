"""Each level's Shapley value in every leaf of oblivious trees."""

import numpy as np

# Keeps the mean over leaves that no training row reached defined.
_LEAST_COVER = 1e-6


def shapley_values(values: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """Take trees of one depth, as leaves by outputs by trees, and their covers without outputs.

    Give levels by leaves by outputs by trees. A set of levels is worth the mean value of the leaves
    that agree with a row on them. Over the levels, the result sums to a leaf's value less the mean.
    """
    depth = len(values).bit_length() - 1
    weights = covers[:, None] + np.float32(_LEAST_COVER)
    # Along each level's axis: no, yes, and not asked.
    worths, sizes = _with_sums(values * weights, depth), np.zeros((1, 1, 1), np.float32)
    worths /= _with_sums(weights, depth)
    # What each set adds to its subsets, which is split among its members.
    for axis in range(depth):
        along = worths.reshape(3**axis, 3, -1)
        along[:, :2] -= along[:, 2:]
        sizes = np.concatenate([sizes + 1, sizes + 1, sizes])
    portions = worths / np.maximum(sizes, 1)
    found: list[np.ndarray] = []
    for axis in range(depth):  # Each level so far is summed over the sets that hold it.
        found = [_merge(each, axis) for each in found]
        found.append(portions.reshape(2**axis, 3, -1)[:, :2])
        portions = _merge(portions, axis)
    return np.array([each.reshape(values.shape) for each in reversed(found)])


def mean_values(values: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """Each tree's mean, as outputs by trees."""
    weights = covers[:, None] + np.float64(_LEAST_COVER)
    return (values * weights).sum(axis=0) / weights.sum(axis=0)


def _with_sums(table: np.ndarray, depth: int) -> np.ndarray:
    shape = table.shape[1:]
    for axis in range(depth):
        table = table.reshape(3**axis, 2, -1)
        table = np.concatenate([table, table[:, :1] + table[:, 1:]], axis=1)
    return table.reshape(-1, *shape)


def _merge(table: np.ndarray, axis: int) -> np.ndarray:
    table = table.reshape(2**axis, 3, -1)
    return table[:, :2] + table[:, 2:]
