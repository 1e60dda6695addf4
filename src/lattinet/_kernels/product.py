"""One product for every operation. It chooses the loop and the parallel axis by shape."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.loops import dot_loop, search_loop
from lattinet._kernels.threads import run, shares
from lattinet._kernels.tiling import Packed, Tiling, tiling
from lattinet._kernels.vector import VECTOR_BYTES
from lattinet.algebra import OPERATIONS

__all__ = ["SMALL_WORK", "Packed", "Product", "product", "watched_product"]

SMALL_WORK = 400_000  # A product with less work stays on one thread.


class Product(NamedTuple):
    values: np.ndarray
    indices: np.ndarray | None  # The first step that attains each value, or 0 if all dropped out.
    special: bool  # Whether an operand held NaN or, for max_times, an infinity.


def product(
    a: np.ndarray,
    b: np.ndarray | Packed,
    operation: str,
    n_jobs: int | None = None,
    *,
    into: np.ndarray | None = None,
) -> np.ndarray:
    """Multiply non-empty matrices of one dtype and any strides, without checking their values.

    A step that gives NaN drops out of a max or a min. With `into`, whose rows must be contiguous,
    the product is folded into what that already holds. No bit depends on the number of threads.
    """
    if a.shape[1] != b.shape[0] or a.dtype != b.dtype:
        raise ValueError(f"Cannot multiply {a.dtype} {a.shape} by {b.dtype} {b.shape}.")
    if isinstance(b, Packed):
        return _tiles(a, a, b.shape[1], operation, n_jobs, into=into, packed=b.address).values
    if into is None:
        return watched_product(a, b, operation, n_jobs).values
    return _tiles(a, b, b.shape[1], operation, n_jobs, into=into).values


def watched_product(
    a: np.ndarray, b: np.ndarray, name: str, n_jobs: int | None = None, indexed: bool = False
) -> Product:
    """Like `product`, but also report special values and, if `indexed`, the winning steps.

    The caller must see that the shapes and dtypes match.
    """
    (m, k), n = a.shape, b.shape[1]
    lanes, operation = VECTOR_BYTES // a.itemsize, OPERATIONS[name]
    if k >= 2 * lanes and operation.order_free:
        if n <= max(2, lanes // 4) and _suits_dots(a, b):
            return _dots(a, b, name, n_jobs, indexed)
        if m <= lanes and not operation.residual and _suits_dots(b.T, a.T):
            return _transposed(_dots(b.T, a.T, name, n_jobs, indexed))
    # With few columns most lanes would be idle, so transpose the product if `a` is column-major.
    if 2 * n <= lanes < m and not operation.residual and a.strides[0] == a.itemsize != a.strides[1]:
        return _transposed(_tiles(b.T, a.T, m, name, n_jobs, indexed))
    return _tiles(a, b, n, name, n_jobs, indexed)


def _transposed(result: Product) -> Product:
    indices = None if result.indices is None else np.ascontiguousarray(result.indices.T)
    return Product(np.ascontiguousarray(result.values.T), indices, result.special)


def _suits_dots(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether `a` runs along the reduction, and `b` does too or is cheap to lay out so."""
    return a.strides[1] == a.itemsize and (b.strides[0] == b.itemsize or len(a) >= 16 * b.shape[1])


def _dots(a: np.ndarray, b: np.ndarray, name: str, n_jobs: int | None, indexed: bool) -> Product:
    out = np.empty((len(a), b.shape[1]), a.dtype)
    indices = np.empty(out.shape, np.intp) if indexed else None
    if b.strides[0] != b.itemsize:
        b = np.asfortranarray(b)

    def by_rows(part: slice) -> bool:
        special = dot_loop(name, a.dtype)(a[part], b, out[part])
        if indices is not None:
            search_loop(name, a.dtype)(a[part], b, out[part], indices[part])
        return special

    work = a.nbytes // VECTOR_BYTES * (b.shape[1] + 2)
    if work < SMALL_WORK:
        return Product(out, indices, by_rows(slice(None)))
    return Product(out, indices, any(run(by_rows, shares(len(a), work, n_jobs), n_jobs)))


def _tiles(
    a: np.ndarray,
    b: np.ndarray,
    n: int,
    name: str,
    n_jobs: int | None,
    indexed: bool = False,
    into: np.ndarray | None = None,
    packed: int = 0,
) -> Product:
    """With the address of a `packed` operand of `n` columns, `b` is not read."""
    (m, k), dtype = a.shape, a.dtype
    tiles = tiling(name, dtype, m, k, n, not packed and b.strides[1] == a.itemsize, indexed)
    out = np.empty((m, n), dtype) if into is None else into
    indices = np.empty((m, n), np.intp) if indexed else None
    if tiles.work < SMALL_WORK:
        return Product(out, indices, tiles.multiply(a, b, out, indices, into is None, packed))
    if tiles.deep and not packed:
        return _split_steps(tiles, a, b, out, into is None, n_jobs)
    special = _split_result(tiles, a, b, out, indices, into is None, packed, n_jobs)
    return Product(out, indices, special)


def _split_result(
    tiles: Tiling,
    a: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    indices: np.ndarray | None,
    fresh: bool,
    packed: int,
    n_jobs: int | None,
) -> bool:
    def by_rows(part: slice) -> bool:
        found = None if indices is None else indices[part]
        return tiles.multiply(a[part], b, out[part], found, fresh, packed)

    def by_columns(part: slice) -> bool:
        panels = packed and packed + part.start * a.shape[1] * a.itemsize
        found = None if indices is None else indices[:, part]
        return tiles.multiply(a, b[:, part], out[:, part], found, fresh, panels)

    m, n = out.shape
    if 2 * m >= n:
        return any(run(by_rows, shares(m, tiles.work, n_jobs, tiles.rows), n_jobs))
    return any(run(by_columns, shares(n, tiles.work, n_jobs, tiles.width), n_jobs))


def _split_steps(
    tiles: Tiling, a: np.ndarray, b: np.ndarray, out: np.ndarray, fresh: bool, n_jobs: int | None
) -> Product:
    def by_steps(part: slice) -> Product:
        values = np.empty_like(out) if part.start else out
        found = np.empty(out.shape, np.intp) if tiles.indexed else None
        special = tiles.multiply(a[:, part], b[part], values, found, fresh or values is not out, 0)
        return Product(values, None if found is None else found + part.start, special)

    first, *later = partials = run(by_steps, shares(len(b), tiles.work, n_jobs), n_jobs)
    for partial in later:
        wins = OPERATIONS[tiles.name].beats(partial.values, out)
        np.copyto(out, partial.values, where=wins)
        if first.indices is not None and partial.indices is not None:
            np.copyto(first.indices, partial.indices, where=wins)
    return Product(out, first.indices, any(partial.special for partial in partials))
