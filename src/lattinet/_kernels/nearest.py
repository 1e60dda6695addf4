"""The nearest stored pattern to each row."""

import numpy as np

from lattinet._kernels.product import Packed, product
from lattinet._kernels.threads import batches, run, shares

# Distances are reduced while they are still in the cache.
_BLOCK_DISTANCES = 1 << 16
_LEAST_BLOCK_ROWS = 48  # Each block reads all the patterns, so it should not be tiny.


def nearest(
    rows: np.ndarray, patterns: np.ndarray | Packed, metric: str, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's nearest pattern, the first in a tie, and the distance to it.

    `patterns` holds one in each row, or is `Packed.of(patterns.T)`. `metric` is "manhattan",
    "chebyshev" or "sqeuclidean", all from direct differences, so data far from zero is safe.
    """
    columns = patterns if isinstance(patterns, Packed) else patterns.T
    step = max(_LEAST_BLOCK_ROWS, _BLOCK_DISTANCES // columns.shape[1])
    if len(rows) <= step:
        return _least(product(rows, columns, metric, n_jobs))
    packed = columns if isinstance(columns, Packed) else Packed.of(columns)
    indices, distances = np.empty(len(rows), np.intp), np.empty(len(rows), rows.dtype)

    def search(part: slice) -> None:
        indices[part], distances[part] = _least(product(rows[part], packed, metric, 1))

    work = len(rows) * packed.panels.nbytes / 64
    threads = len(shares(len(rows), work, n_jobs))
    run(search, batches(len(rows), work, n_jobs, step), threads)
    return indices, distances


def _least(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = table.argmin(axis=1)
    return best, table[np.arange(len(table)), best]
