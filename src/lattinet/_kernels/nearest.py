"""The nearest stored pattern to each row."""

import numpy as np

from lattinet._kernels.product import Packed, product
from lattinet._kernels.threads import run, shares, spans

# Distances are reduced while they are still in the cache.
_BLOCK_CELLS = 1 << 16


def nearest(
    rows: np.ndarray, patterns: np.ndarray | Packed, metric: str, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's nearest pattern, the first of equals, and the distance to it.

    `patterns` holds one in each row, or is `Packed(patterns.T)`. `metric` is "manhattan",
    "chebyshev" or "sqeuclidean", all from direct differences, so data far from zero is safe.
    """
    packed = patterns if isinstance(patterns, Packed) else Packed(patterns.T)
    indices, distances = np.empty(len(rows), np.intp), np.empty(len(rows), rows.dtype)
    step = max(48, _BLOCK_CELLS // packed.shape[1])

    def search(share: slice) -> None:
        for part in spans(share.stop - share.start, step):
            table = product(rows[share][part], packed, metric, 1)
            indices[share][part] = best = table.argmin(axis=1)
            distances[share][part] = table[np.arange(len(table)), best]

    run(search, shares(len(rows), len(rows) * packed.panels.nbytes / 64, n_jobs), n_jobs)
    return indices, distances
