"""The loops that sweep tiles over a product on one thread, each compiled when first needed."""

import threading
from functools import cache
from typing import Any

import numpy as np
from numba import types

from lattinet._kernels.compile import array, compiled
from lattinet._kernels.tiles import (
    DOT_ROWS,
    STREAM_STEPS,
    TILE_DEPTH,
    copy_block,
    fold_dots,
    fold_stream,
    fold_tile,
)
from lattinet._kernels.vector import VECTOR_BYTES, aligned

# A block of the right operand stays in the second-level cache while every row passes over it.
BLOCK_BYTES = 384 * 1024
_FLIPPED_PITCH = 64  # Eight rows of eight bytes, the most that a strip has.
_STRIP_BYTES = TILE_DEPTH * _FLIPPED_PITCH
_STREAM_BYTES = 16 * 1024
_local = threading.local()


def scratch() -> int:
    """The address of this thread's room for one strip and one block."""
    try:
        return _local.address
    except AttributeError:
        _local.buffer = aligned((_STRIP_BYTES + BLOCK_BYTES,), np.uint8)
        _local.address = _local.buffer.ctypes.data
        return _local.address


@cache
def tile_loop(name: str, dtype: np.dtype, rows: int, vectors: int) -> Any:
    """The general loop. It packs `b` a block at a time, and `a` a strip of `rows` at a time.

    If `packed` is not 0, it is the address of `b` already in panels, and `b` itself is not read.
    The loop gives True if it saw an operand that the operation cannot take.
    """
    pitch = vectors * VECTOR_BYTES
    width = pitch // dtype.itemsize
    itemsize = dtype.itemsize

    @compiled(
        variant=f"{name}_{dtype}_{rows}x{vectors}",
        signature=(*_operands(dtype), types.boolean, *[types.intp] * 4),
    )
    def sweep(
        a: Any, b: Any, out: Any, fresh: bool, packed: int, strip: int, depth: int, span: int
    ) -> bool:
        (m, k), n = a.shape, out.shape[1]
        # A strip keeps the order that `a` has in memory, so that it is copied in whole vectors.
        flip = a.strides[1] != itemsize
        source = a.T if flip else a
        layout = (itemsize, _FLIPPED_PITCH) if flip else (TILE_DEPTH * itemsize, itemsize)
        odd = False
        for first in range(0, n, span):
            last = min(first + span, n)
            for step in range(0, k, depth):
                steps = min(depth, k - step)
                if packed:
                    block, panel_bytes = packed + (first // width * k + step) * pitch, k * pitch
                else:
                    panel = block = strip + _STRIP_BYTES
                    panel_bytes = steps * pitch
                    for left in range(first, last, width):
                        odd |= copy_block(
                            name, b, step, left, steps, min(width, n - left), panel, pitch
                        )
                        panel += panel_bytes
                start = fresh and step == 0
                for top in range(0, m, rows):
                    height = min(rows, m - top)
                    y, x, h, w = (step, top, steps, height) if flip else (top, step, height, steps)
                    odd |= copy_block(name, source, y, x, h, w, strip, max(layout))
                    panel = block
                    for left in range(first, last, width):
                        fold_tile(
                            name, rows, vectors, out, top, left, strip, layout, panel, steps, start
                        )
                        panel += panel_bytes
        return odd

    return sweep


@cache
def dot_loop(name: str, dtype: np.dtype) -> Any:
    """The loop for a few long columns, which would leave most of a tile's lanes idle."""

    @compiled(variant=f"{name}_{dtype}", signature=_operands(dtype))
    def dots(a: Any, b: Any, out: Any) -> bool:
        odd = False
        for top in range(0, a.shape[0], DOT_ROWS):
            for column in range(b.shape[1]):
                odd |= fold_dots(name, a, b, out, top, column)
        return odd

    return dots


@cache
def stream_loop(name: str, dtype: np.dtype) -> Any:
    """The loop for a few rows, which would not repay packing `b`. It reads `b` once, in order."""
    run = _STREAM_BYTES // dtype.itemsize

    @compiled(variant=f"{name}_{dtype}", signature=(*_operands(dtype), types.boolean))
    def stream(a: Any, b: Any, out: Any, fresh: bool) -> bool:
        (m, k), n = a.shape, out.shape[1]
        odd, runs = False, max(1, n // run)
        for place in range(runs):
            left = place * run
            width = run if place < runs - 1 else n - left
            for step in range(0, k, STREAM_STEPS):
                for row in range(m):
                    odd |= fold_stream(name, a, b, out, row, step, left, width, fresh and step == 0)
        return odd

    return stream


def _operands(dtype: np.dtype) -> tuple[Any, ...]:
    return array(dtype), array(dtype), array(dtype, writable=True)
