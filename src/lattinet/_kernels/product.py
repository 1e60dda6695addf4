"""One product for every operation. It chooses the loop, the tile and the parallel axis by shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lattinet._kernels.loops import BLOCK_BYTES, dot_loop, scratch, stream_loop, tile_loop
from lattinet._kernels.threads import run, shares, spans
from lattinet._kernels.tiles import TILE_DEPTH
from lattinet._kernels.vector import VECTOR_BYTES, VECTOR_REGISTERS, aligned
from lattinet.algebra import OPERATIONS

# Six rows of this many accumulators, with their operands, fill the vector registers.
_WIDEST = VECTOR_REGISTERS // 8
# With few rows, packing is most of the work, so blocks are kept to the first-level cache.
_STREAMED_ROWS, _FEW_ROWS, _SHALLOW_DEPTH, _SHALLOW_BYTES = 5, 12, 16, 32 * 1024
_BAND = 128  # Columns packed at once: a multiple of every panel's width.
_SMALL_WORK = 400_000


class Packed:
    """A right operand laid out once in the order that tiles read it, for use in many products."""

    def __init__(self, b: np.ndarray) -> None:
        self._fill(b.shape, b.dtype, lambda columns: b[:, columns], None)

    @classmethod
    def from_bands(
        cls,
        shape: tuple[int, int],
        dtype: np.dtype,
        band: Callable[[slice], np.ndarray],
        visit: Callable[[int, np.ndarray], None] | None,
    ) -> "Packed":
        """Pack a matrix that is never held whole. `band` gives any run of its columns.

        `visit` is shown each band's first column index and its values. The last band comes padded
        with copies of the last column.
        """
        packed = cls.__new__(cls)
        packed._fill(shape, dtype, band, visit)
        return packed

    def _fill(self, shape: Any, dtype: np.dtype, band: Any, visit: Any) -> None:
        self.shape, self.dtype, (k, n) = shape, dtype, shape
        width = _tile_vectors(n, dtype.itemsize) * VECTOR_BYTES // dtype.itemsize
        multiple = max(width, _BAND // 2) if visit else width
        self.panels = aligned((-(-n // multiple) * multiple // width, k, width), dtype)
        self.address = self.panels.ctypes.data
        for columns in spans(n, _BAND):
            values = band(columns).astype(dtype, copy=False)
            if spare := -values.shape[1] % multiple:
                values = np.hstack([values, values[:, -1:].repeat(spare, axis=1)])
            panels = values.reshape(k, -1, width).swapaxes(0, 1)
            self.panels[columns.start // width :][: len(panels)] = panels
            if visit:
                visit(columns.start, values)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        # Neither the address nor the layout holds in another process.
        return Packed, (np.hstack(list(self.panels))[:, : self.shape[1]],)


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
    return watched_product(a, b, operation, n_jobs, into)[0]


def watched_product(
    a: np.ndarray,
    b: np.ndarray | Packed,
    operation: str,
    n_jobs: int | None = None,
    into: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Give the product, and whether an operand held NaN or, in a multiplication, an infinity."""
    (m, k), n = a.shape, b.shape[1]
    if k != b.shape[0] or a.dtype != b.dtype:
        raise ValueError(f"Cannot multiply {a.dtype} {a.shape} by {b.dtype} {b.shape}.")
    lanes = VECTOR_BYTES // a.itemsize
    if into is None and not isinstance(b, Packed):
        if OPERATIONS[operation].order_free and k >= 2 * lanes:
            if n <= max(2, lanes // 4) and _suits_dots(a, b):
                out = np.empty((m, n), a.dtype)
                return out, _dots(a, b, out, operation, n_jobs)
            if m <= lanes and _suits_dots(b.T, a.T):
                out = np.empty((m, n), a.dtype)
                return out, _dots(b.T, a.T, out.T, operation, n_jobs)
        if 2 * n <= lanes < m and a.strides[0] == a.itemsize != a.strides[1]:
            flipped, odd = _tiles(b.T, a.T, None, operation, n_jobs)
            return np.ascontiguousarray(flipped.T), odd
    return _tiles(a, b, into, operation, n_jobs)


def _tile_vectors(columns: int, itemsize: int) -> int:
    needed = -(-columns * itemsize // VECTOR_BYTES)
    return needed if needed <= 2 else 2 if needed in (5, 6) else _WIDEST


def _suits_dots(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether `a` runs along the reduction, and `b` does too or is cheap to lay out so."""
    return a.strides[1] == a.itemsize and (b.strides[0] == b.itemsize or len(a) >= 16 * b.shape[1])


def _dots(a: np.ndarray, b: np.ndarray, out: np.ndarray, name: str, n_jobs: int | None) -> bool:
    loop = dot_loop(name, a.dtype)
    if b.strides[0] != b.itemsize:
        b = np.asfortranarray(b)
    work = a.nbytes // VECTOR_BYTES * (b.shape[1] + 2)
    if work < _SMALL_WORK:
        return loop(a, b, out)
    return any(run(lambda rows: loop(a[rows], b, out[rows]), shares(len(a), work, n_jobs), n_jobs))


def _tiles(
    a: np.ndarray, b: np.ndarray | Packed, into: np.ndarray | None, name: str, n_jobs: int | None
) -> tuple[np.ndarray, bool]:
    (m, k), n, itemsize = a.shape, b.shape[1], a.itemsize
    vectors = _tile_vectors(n, itemsize)
    width = vectors * VECTOR_BYTES // itemsize
    rows = 1 if m <= 3 else 6 if vectors == _WIDEST else 8
    packed, right = (b.address, a) if isinstance(b, Packed) else (0, b)
    thin = m <= _FEW_ROWS and not packed and right.strides[1] == itemsize
    order_free = OPERATIONS[name].order_free
    depth, block = TILE_DEPTH, BLOCK_BYTES
    if thin:
        depth = min(max(_SHALLOW_DEPTH, _SHALLOW_BYTES // (max(n, width) * itemsize)), TILE_DEPTH)
        block = _SHALLOW_BYTES
    span = max(1, block // (min(k, depth) * itemsize * width)) * width

    def sweep(a: np.ndarray, b: np.ndarray, out: np.ndarray, fresh: bool, packed: int) -> bool:
        if thin and order_free and m <= _STREAMED_ROWS and out.shape[1] >= width:
            return stream_loop(name, a.dtype)(a, b, out, fresh)
        loop = tile_loop(name, a.dtype, rows, vectors)
        return loop(a, b, out, fresh, packed, scratch(), depth, span)

    fresh = into is None
    out = np.empty((m, n), a.dtype) if into is None else into
    work = ((m + 3) * (k + 3) * -(-n // width) * vectors) // 2
    if work < _SMALL_WORK:
        return out, sweep(a, right, out, fresh, packed)

    def by_rows(part: slice) -> bool:
        return sweep(a[part], right, out[part], fresh, packed)

    def by_columns(part: slice) -> bool:
        panels = packed and packed + part.start * k * itemsize
        return sweep(a, right[:, part], out[:, part], fresh, panels)

    def by_steps(part: slice) -> tuple[np.ndarray, bool]:
        partial = np.empty_like(out) if part.start else out
        return partial, sweep(a[:, part], right[part], partial, fresh or partial is not out, 0)

    if k > (64 * m if thin else 4 * max(m, n)) and m * n <= 65_536 and not packed and order_free:
        partials, odd = zip(*run(by_steps, shares(k, work, n_jobs), n_jobs), strict=True)
        reduce = np.maximum if OPERATIONS[name].reduce == "max" else np.minimum
        for partial in partials[1:]:
            reduce(out, partial, out=out)
        return out, any(odd)
    if 2 * m >= n:
        return out, any(run(by_rows, shares(m, work, n_jobs, rows), n_jobs))
    return out, any(run(by_columns, shares(n, work, n_jobs, width), n_jobs))
