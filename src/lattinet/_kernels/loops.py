"""The loops that sweep tiles over a product on one thread, each compiled when first needed.

Those that multiply give True if they saw an operand that the operation cannot take.
"""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types

from lattinet._kernels.compile import array, compiled
from lattinet._kernels.tiles import (
    DOT_ROWS,
    STREAM_STEPS,
    TILE_DEPTH,
    copy_block,
    first_match,
    fold_dots,
    fold_stream,
    fold_tile,
)
from lattinet._kernels.vector import VECTOR_BYTES, aligned
from lattinet.algebra import OPERATIONS

# A block of the right operand stays in the second-level cache while every row passes over it.
BLOCK_BYTES = 384 * 1024
_FLIPPED_PITCH = 64  # Eight rows of eight bytes, the most that a strip has.
_STRIP_BYTES = TILE_DEPTH * _FLIPPED_PITCH
_STREAM_BYTES = 16 * 1024  # A run of the result that stays in the first-level cache.
_local = threading.local()


def scratch() -> int:
    """The address of this thread's buffer for one strip and one block."""
    try:
        return _local.address
    except AttributeError:
        _local.buffer = aligned((_STRIP_BYTES + BLOCK_BYTES,), np.uint8)
        _local.address = _local.buffer.ctypes.data
        return _local.address


@cache
def tile_loop(
    name: str, dtype: np.dtype, rows: int, vectors: int, indexed: int
) -> Callable[..., bool]:
    """The general loop. It packs `b` a block at a time, and `a` a strip of `rows` at a time.

    It works on stacks: `outs[z]` is the product of the two matrices that `pairs[z]` picks. If
    `packed` is not 0, it is the address of `b` already in panels, and `b` itself is not read.
    `indices` is written only if `indexed` is 1.
    """
    pitch, itemsize = vectors * VECTOR_BYTES, dtype.itemsize
    width = pitch // itemsize
    stacks = *_operands(dtype, 3), array(np.intp, 3, writable=True), array(np.intp)

    @compiled(
        variant=f"{name}_{dtype}_{rows}x{vectors}_{indexed}",
        signature=(*stacks, types.boolean, *[types.intp] * 4),
        _nrt=False,  # Counting references to each view would cost more than a small product.
    )
    def sweep(
        lefts: np.ndarray,
        rights: np.ndarray,
        outs: np.ndarray,
        indices: np.ndarray,
        pairs: np.ndarray,
        fresh: bool,
        packed: int,
        strip: int,
        depth: int,
        span: int,
    ) -> bool:
        (_, m, k), n = lefts.shape, outs.shape[2]
        # A strip keeps the order that `a` has in memory, so that it is copied in whole vectors.
        flip = lefts.strides[2] != itemsize
        strip_pitch = _FLIPPED_PITCH if flip else TILE_DEPTH * itemsize
        to_next_row, to_next_step = (itemsize, strip_pitch) if flip else (strip_pitch, itemsize)
        special = False
        for z in range(len(outs)):
            a, b, out, found = lefts[pairs[z, 0]], rights[pairs[z, 1]], outs[z], indices[z]
            source = a.T if flip else a
            for first in range(0, n, span):
                last = min(first + span, n)
                for step in range(0, k, depth):
                    steps, start = min(depth, k - step), fresh and step == 0
                    if packed:
                        block, panel_bytes = packed + (first // width * k + step) * pitch, k * pitch
                    else:
                        panel = block = strip + _STRIP_BYTES
                        panel_bytes = steps * pitch
                        for left in range(first, last, width):
                            columns = min(width, n - left)
                            special |= copy_block(name, b, step, left, steps, columns, panel, pitch)
                            panel += panel_bytes
                    for top in range(0, m, rows):
                        high = min(rows, m - top)
                        y, x, h, w = (step, top, steps, high) if flip else (top, step, high, steps)
                        special |= copy_block(name, source, y, x, h, w, strip, strip_pitch)
                        panel = block
                        for left in range(first, last, width):
                            fold_tile(
                                name, rows, vectors, indexed, out, found, top, left,
                                strip, to_next_row, to_next_step, panel, step, steps, start,
                            )  # fmt: skip
                            panel += panel_bytes
        return special

    return sweep


@cache
def dot_loop(name: str, dtype: np.dtype) -> Callable[[np.ndarray, np.ndarray, np.ndarray], bool]:
    """The loop for a few long columns, which would leave most of a tile's lanes idle."""

    @compiled(variant=f"{name}_{dtype}", signature=_operands(dtype))
    def dots(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> bool:
        special = False
        for top in range(0, a.shape[0], DOT_ROWS):
            for column in range(b.shape[1]):
                special |= fold_dots(name, a, b, out, top, column)
        return special

    return dots


@cache
def stream_loop(
    name: str, dtype: np.dtype
) -> Callable[[np.ndarray, np.ndarray, np.ndarray, bool], bool]:
    """The loop for a few rows, too few to pack `b` for. It reads `b` once, in order."""
    run = _STREAM_BYTES // dtype.itemsize

    @compiled(variant=f"{name}_{dtype}", signature=(*_operands(dtype), types.boolean))
    def stream(a: np.ndarray, b: np.ndarray, out: np.ndarray, fresh: bool) -> bool:
        (m, k), n = a.shape, out.shape[1]
        special, runs = False, max(1, n // run)
        for place in range(runs):
            left = place * run
            width = run if place < runs - 1 else n - left
            for step in range(0, k, STREAM_STEPS):
                for row in range(m):
                    special |= fold_stream(
                        name, a, b, out, row, step, left, width, fresh and step == 0
                    )
        return special

    return stream


@cache
def search_loop(
    name: str, dtype: np.dtype
) -> Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]:
    """After `dot_loop`, find the first step that attains each entry of `out`, or else 0."""
    lanes, start = VECTOR_BYTES // dtype.itemsize, OPERATIONS[name].identity(dtype)
    signature = *[array(dtype)] * 3, array(np.intp, writable=True)

    @compiled(variant=f"{name}_{dtype}", signature=signature)
    def search(a: np.ndarray, b: np.ndarray, out: np.ndarray, indices: np.ndarray) -> None:
        (m, k), n = a.shape, b.shape[1]
        for row in range(m):
            for column in range(n):
                best, indices[row, column] = out[row, column], 0
                # If no step beat the start, all tie, though the first may have dropped out as NaN.
                for first in range(0, k if best != start else 0, lanes):
                    step = min(first, k - lanes)
                    lane = first_match(name, a, b, row, column, step, best)
                    if lane < lanes:
                        indices[row, column] = step + lane
                        break

    return search


def _operands(dtype: np.dtype, ndim: int = 2) -> tuple[types.Array, ...]:
    return array(dtype, ndim), array(dtype, ndim), array(dtype, ndim, writable=True)
