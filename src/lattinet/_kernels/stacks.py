"""Products of stacks of matrices, whose leading axes broadcast as in `numpy.matmul`."""

import math
from functools import lru_cache

import numpy as np

from lattinet._kernels.product import SMALL_WORK, Product, watched_product
from lattinet._kernels.threads import run, shares, thread_count
from lattinet._kernels.tiling import tiling


def stacked_product(
    a: np.ndarray, b: np.ndarray, name: str, n_jobs: int | None, indexed: bool = False
) -> Product:
    """Like `watched_product`, for non-empty arrays of two axes or more. No matrix is repeated."""
    if a.ndim == b.ndim == 2:
        return watched_product(a, b, name, n_jobs, indexed)
    (m, k), n = a.shape[-2:], b.shape[-1]
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if b.size == k * n:
        values, indices, special = watched_product(
            a.reshape(-1, k), b.reshape(k, n), name, n_jobs, indexed
        )
    else:
        lefts, rights = a.reshape(-1, m, k), b.reshape(-1, k, n)
        pairs = pairing(a.shape[:-2], b.shape[:-2])
        values, indices, special = _pairwise(lefts, rights, pairs, name, n_jobs, indexed)
    shape = (*leading, m, n)
    return Product(
        values.reshape(shape), None if indices is None else indices.reshape(shape), special
    )


@lru_cache(4)  # A training loop asks for the same few again and again.
def pairing(left: tuple[int, ...], right: tuple[int, ...]) -> np.ndarray:
    """For stacks with these leading axes, the two matrices of each product. Do not write to it."""
    pairs = np.empty((*np.broadcast_shapes(left, right), 2), np.intp)
    for side, shape in enumerate((left, right)):
        pairs[..., side] = np.arange(math.prod(shape)).reshape(shape)
    return pairs.reshape(-1, 2)


def _pairwise(
    a: np.ndarray, b: np.ndarray, pairs: np.ndarray, name: str, n_jobs: int | None, indexed: bool
) -> Product:
    (_, m, k), n = a.shape, b.shape[2]
    tiles = tiling(name, a.dtype, m, k, n, False, indexed)
    out = np.empty((len(pairs), m, n), a.dtype)
    indices = np.empty(out.shape, np.intp) if indexed else None

    def several(part: slice) -> bool:
        found = None if indices is None else indices[part]
        return tiles.multiply_stacks(a, b, out[part], found, pairs[part])

    def one(place: int) -> bool:
        left, right = pairs[place]
        out[place], found, special = watched_product(a[left], b[right], name, n_jobs, indexed)
        if indices is not None and found is not None:
            indices[place] = found
        return special

    # Threads take whole products, unless those are large and too few to divide evenly.
    if tiles.work >= SMALL_WORK and len(pairs) < 2 * thread_count(n_jobs):
        special = [one(place) for place in range(len(pairs))]
    else:
        special = run(several, shares(len(pairs), len(pairs) * tiles.work, n_jobs), n_jobs)
    return Product(out, indices, any(special))
