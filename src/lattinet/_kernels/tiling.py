"""How a product is cut into tiles, and a right operand that is laid out for them in advance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lattinet._kernels.loops import BLOCK_BYTES, scratch, stream_loop, tile_loop
from lattinet._kernels.threads import spans
from lattinet._kernels.tiles import TILE_DEPTH
from lattinet._kernels.vector import VECTOR_BYTES, VECTOR_REGISTERS, aligned
from lattinet.algebra import OPERATIONS

# Six rows of this many accumulators, with their operands, fill the vector registers.
_WIDEST = VECTOR_REGISTERS // 8
_STREAMED_ROWS = 5  # With so few rows, packing `b` costs more than it saves.
# With few rows, packing is most of the work, so blocks are kept to the first-level cache.
_FEW_ROWS, _SHALLOW_DEPTH, _SHALLOW_BYTES = 12, 16, 32 * 1024
_MOST_ENTRIES_TO_SPLIT = 65_536  # Threads that split the steps each keep a whole result in cache.
_BAND = 128  # Columns packed at once: a multiple of every panel's width.
_NO_INDICES, _ONE_PAIR = np.empty((1, 1, 1), np.intp), np.zeros((1, 2), np.intp)

Band = Callable[[slice], np.ndarray]
Visit = Callable[[int, np.ndarray], None]


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """A tile of `rows` by `vectors`, and a block of `depth` steps by `span` columns."""

    name: str
    dtype: np.dtype
    indexed: bool
    rows: int
    vectors: int
    width: int  # A tile's columns.
    depth: int
    span: int
    work: int  # For one product, in the units of `threads.shares`.
    streams: bool  # Whether to read `b` in place, with no tiles.
    deep: bool  # Whether threads should divide the steps, and not the result.

    @cached_property
    def _loop(self) -> Callable[..., bool]:
        return tile_loop(self.name, self.dtype, self.rows, self.vectors, int(self.indexed))

    def multiply(
        self,
        a: np.ndarray,
        b: np.ndarray,
        out: np.ndarray,
        indices: np.ndarray | None,
        fresh: bool,
        packed: int,
    ) -> bool:
        """Multiply two matrices on this thread. `tile_loop` explains the arguments and result."""
        if self.streams and out.shape[1] >= self.width:
            return stream_loop(self.name, self.dtype)(a, b, out, fresh)
        found = _NO_INDICES if indices is None else indices[None]
        return self._loop(
            a[None], b[None], out[None], found, _ONE_PAIR, fresh, packed,
            scratch(), self.depth, self.span,
        )  # fmt: skip

    def multiply_stacks(
        self,
        a: np.ndarray,
        b: np.ndarray,
        out: np.ndarray,
        indices: np.ndarray | None,
        pairs: np.ndarray,
    ) -> bool:
        found = _NO_INDICES if indices is None else indices
        return self._loop(a, b, out, found, pairs, True, 0, scratch(), self.depth, self.span)


@lru_cache(256)  # Choosing takes longer than a tiny product.
def tiling(
    name: str, dtype: np.dtype, m: int, k: int, n: int, dense: bool, indexed: bool
) -> Tiling:
    """Choose the tiles for an m x k x n product. `dense` says that `b` has contiguous rows."""
    itemsize, thin, order_free = (
        dtype.itemsize,
        dense and m <= _FEW_ROWS,
        OPERATIONS[name].order_free,
    )
    # Recording the winning step takes a second register for each accumulator. Recording only a run
    # of steps, and searching it afterwards, avoids that, but measured slower up to k = 2,000.
    widest = _WIDEST // 2 if indexed and m > 3 else _WIDEST
    vectors = min(tile_vectors(n, itemsize), widest)
    rows = 1 if m <= 3 else 6 if vectors == widest else 8
    width = vectors * VECTOR_BYTES // itemsize
    depth, block = TILE_DEPTH, BLOCK_BYTES
    if thin:
        depth = min(max(_SHALLOW_DEPTH, _SHALLOW_BYTES // (max(n, width) * itemsize)), TILE_DEPTH)
        block = _SHALLOW_BYTES
    span = max(1, block // (min(k, depth) * itemsize * width)) * width
    # Packing a panel costs about three rows, and storing a tile about three steps.
    work = (m + 3) * (k + 3) * -(-n // width) * vectors // (1 if indexed else 2)
    deep = k > (64 * m if thin else 4 * max(m, n)) and m * n <= _MOST_ENTRIES_TO_SPLIT
    return Tiling(
        name=name,
        dtype=dtype,
        indexed=indexed,
        rows=rows,
        vectors=vectors,
        width=width,
        depth=depth,
        span=span,
        work=work,
        streams=thin and m <= _STREAMED_ROWS and order_free and not indexed,
        deep=deep and order_free,
    )


def tile_vectors(columns: int, itemsize: int) -> int:
    """A tile's width: the widest, unless two vectors fit the columns much better."""
    needed = -(-columns * itemsize // VECTOR_BYTES)
    return needed if needed <= 2 else 2 if needed in (5, 6) else _WIDEST


class Packed:
    """A right operand laid out once in the order that tiles read it, for use in many products."""

    def __init__(self, b: np.ndarray) -> None:
        self._fill(b.shape, b.dtype, lambda columns: b[:, columns], None)

    @classmethod
    def from_bands(
        cls,
        shape: tuple[int, int],
        dtype: np.dtype,
        band: Band,
        visit: Visit | None,
    ) -> "Packed":
        """Pack a matrix that is never held whole. `band` gives any run of its columns.

        `visit` is shown each band's first column index and its values. The last band comes padded
        with copies of the last column.
        """
        packed = cls.__new__(cls)
        packed._fill(shape, dtype, band, visit)
        return packed

    def _fill(
        self, shape: tuple[int, ...], dtype: np.dtype, band: Band, visit: Visit | None
    ) -> None:
        self.shape, self.dtype, (k, n) = shape, dtype, shape
        width = tile_vectors(n, dtype.itemsize) * VECTOR_BYTES // dtype.itemsize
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
