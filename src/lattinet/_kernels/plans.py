"""How to do a product: by which loop, which way round, in what blocks, and on how many threads.

Each loop's time is estimated in cycles, and the quickest is taken. The figures are rough, and only
their order matters.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lattinet._kernels.blocks import LARGEST_SQUARE
from lattinet._kernels.layout import Layout, Shape, layout_of, product_shape
from lattinet._kernels.loops import (
    BLOCK_BYTES,
    DOT_ROWS,
    STREAM_VECTORS,
    STRIP_BYTES,
    TILE_HEIGHTS,
    TILE_ROWS,
    product_loop,
    tile_vectors,
)
from lattinet._kernels.vector import VECTOR_BYTES
from lattinet.algebra import OPERATIONS, Operation

TILE_DEPTH = 256  # The most steps that a tile takes at once.
_RUN_BYTES = 8 * 1024  # Of a row that is read in place. Several fit the first-level cache.
_STREAMED_ROWS = 8  # The processor fetches ahead in about so many rows at once.
_TRIVIAL_CYCLES = 1000  # So small a product does not repay compiling a second loop.
_TRANSPOSE_CYCLES, _TRANSPOSE_ENTRY_CYCLES = 3000, 3  # For NumPy to transpose a result.
_BYTES_A_CYCLE = 24  # From memory.


@dataclass(frozen=True, slots=True)
class Plan:
    operation: Operation
    indexed: bool
    shape: Shape  # Of the result.
    loop: Callable[..., bool]
    layout: Layout
    numbers: np.ndarray  # The layout, as the loop takes it.
    swapped: bool  # Whether the loop multiplies the transposes, in the other order.
    transposed: bool  # Whether that leaves the result transposed in memory.
    work: float  # In the units of `threads.shares`.


class _Choice(NamedTuple):
    cycles: float  # For one product of a stack.
    method: str
    layout: Layout


@lru_cache(256)  # Planning takes longer than a small product.
def plan(
    name: str,
    dtype: np.dtype,
    a: Shape,
    a_strides: Shape,
    b_dtype: np.dtype,
    b: Shape,
    b_strides: Shape | None,
    indexed: bool = False,
    unset: int = 0,
    into_row: int | None = None,
) -> Plan:
    """Plan for operands of these shapes. A `Packed` one has no strides.

    `into_row` is the distance between the rows of a result that the product is to be folded into.
    """
    shape, size, operation = product_shape(a, b), dtype.itemsize, OPERATIONS[name]
    if shape is None or 0 in a + b or dtype != b_dtype:
        raise ValueError(f"Cannot multiply {dtype} {a} by {b_dtype} {b}.")
    given = layout_of(a, a_strides, b, b_strides or (0, 0), size)
    given = given._replace(packed=int(b_strides is None), unset=unset)
    if into_row is not None:
        given = given._replace(out_row=into_row, fresh=0)
    count, (m, k, n) = given.last_matrix, _sizes(given)
    best, swapped = _tiles(given, size, indexed), False
    if count * best.cycles > _TRIVIAL_CYCLES and operation.order_free and not given.packed:
        best = min(_choices(given, size, indexed))
        if given.fresh and not operation.residual:
            other = min(_choices(_swap(given), size, indexed))
            extra = (_TRANSPOSE_CYCLES / count + _TRANSPOSE_ENTRY_CYCLES * m * n) * (min(m, n) > 1)
            if other.cycles + extra < best.cycles:
                best, swapped = other, True
    return Plan(
        operation,
        indexed,
        shape,
        product_loop(best.method, name, dtype, indexed),
        best.layout,
        best.layout.array(),
        swapped,
        swapped and min(m, n) > 1,
        count * max(best.cycles, (m * k + k * n + m * n) * size / _BYTES_A_CYCLE),
    )


def panel_width(columns: int, itemsize: int, indexed: bool = False) -> int:
    """The columns in a panel of a packed operand: a power of two, from a vector to a tile."""
    lanes = VECTOR_BYTES // itemsize
    return min(max(lanes, 1 << (columns - 1).bit_length()), tile_vectors(indexed) * lanes)


def _sizes(layout: Layout) -> tuple[int, int, int]:
    return layout.last_row, layout.last_step, layout.last_column


def _swap(at: Layout) -> Layout:
    axes = list(at.axes)
    axes[1::3], axes[2::3] = axes[2::3], axes[1::3]
    return at._replace(
        last_row=at.last_column,
        last_column=at.last_row,
        a_row=at.b_column,
        a_step=at.b_step,
        b_step=at.a_step,
        b_column=at.a_row,
        out_row=at.last_row,
        axes=tuple(axes),
    )


def _choices(at: Layout, size: int, indexed: bool) -> Iterator[_Choice]:
    yield _tiles(at, size, indexed)
    if at.a_step == size and at.last_step * size >= VECTOR_BYTES:
        yield _dots(at, size, indexed)
    if at.b_column == size and at.last_column * size >= VECTOR_BYTES:
        yield _stream(at, size, indexed)


def _tiles(at: Layout, size: int, indexed: bool) -> _Choice:
    m, k, n = _sizes(at)
    width, depth = panel_width(n, size, indexed), min(k, TILE_DEPTH)
    # Narrow contiguous rows are packed as they lie, in one run.
    one_run = at.b_step == n * size < VECTOR_BYTES and not at.packed
    pitch = (n if one_run else width) * size
    span = BLOCK_BYTES // (depth * width * size) * width
    flipped = at.a_step != size == at.a_row
    # With several panels, a strip is low so that the result is written along its rows.
    height = m if n <= width else TILE_ROWS * (4 if flipped else 1)
    height = min(height, STRIP_BYTES // (depth * size * TILE_ROWS) * TILE_ROWS)
    tiles, vectors, rest = -(-m // TILE_ROWS), _vectors(n, size), (m - 1) % TILE_ROWS + 1
    rows = m - rest + min(x for x in TILE_HEIGHTS if x >= rest)
    # A step takes half a cycle for each vector, but each tile must wait for its last step.
    step = max(rows * vectors * (1 + indexed) / 2, 2.5 * tiles * -(-n // width))
    cycles = k * step + (1 + indexed) * 2 * m * vectors + 10 * tiles
    cycles += _copying(k, n, at.b_step, at.b_column, size, one_run)
    lines = (k, m, at.a_step, at.a_row) if flipped else (m, k, at.a_row, at.a_step)
    cycles += _copying(*lines, size, lines[2] == lines[1] * size)
    return _Choice(cycles, "tiles", at._replace(height=height, depth=depth, span=span, pitch=pitch))


def _dots(at: Layout, size: int, indexed: bool) -> _Choice:
    m, k, n = _sizes(at)
    depth = min(k, _RUN_BYTES // size)
    pitch = _vectors(depth, size) * VECTOR_BYTES
    cycles = -(-m // DOT_ROWS) * DOT_ROWS * n * (_vectors(k, size) + 6) * (1 + indexed / 2)
    cycles += _copying(n, k, at.b_column, at.b_step, size, False)
    return _Choice(cycles, "dots", at._replace(depth=depth, span=BLOCK_BYTES // pitch, pitch=pitch))


def _stream(at: Layout, size: int, indexed: bool) -> _Choice:
    m, k, n = _sizes(at)
    depth = max(_STREAMED_ROWS, _RUN_BYTES // (n * size))
    vectors = -(-_vectors(n, size) // STREAM_VECTORS) * STREAM_VECTORS
    cycles = m * vectors * (k + 3 * -(-k // depth)) * (1 + indexed / 2)
    return _Choice(cycles, "stream", at._replace(depth=depth, span=2 * _RUN_BYTES // size))


def _copying(height: int, width: int, down: int, across: int, size: int, one_run: bool) -> float:
    """The cycles that `copy_block` takes, for a block with these strides."""
    if across == size:
        return 2 * _vectors(height * width, size) if one_run else 3 * height * _vectors(width, size)
    side = min(VECTOR_BYTES // size, LARGEST_SQUARE)
    return height * width * (2.5 / side if down == size and min(height, width) >= side else 1.2)


def _vectors(entries: int, size: int) -> int:
    return -(-entries * size // VECTOR_BYTES)
