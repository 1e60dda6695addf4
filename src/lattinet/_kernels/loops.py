"""The three loops that multiply on one thread, each compiled when it is first needed.

Each takes a block of steps at a time, reduces it in registers, and merges that into the result.
A later block must be strictly better to replace an earlier one, so the first winner is kept.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from lattinet._kernels.blocks import SpecialValues, copy_block
from lattinet._kernels.compile import compiled
from lattinet._kernels.emitter import (
    ADDRESS,
    Address,
    Array,
    Emitter,
    Flag,
    Variable,
    emitted,
    swapped_if,
)
from lattinet._kernels.layout import Layout, each_matrix, read_layout, result_matrix
from lattinet._kernels.operators import OPERATORS, Accumulator
from lattinet._kernels.values import Value
from lattinet._kernels.vector import VECTOR_BYTES, VECTOR_REGISTERS, aligned
from lattinet.algebra import OPERATIONS, Operation

TILE_ROWS = 6
TILE_HEIGHTS = (1, 3, TILE_ROWS)  # The lower tiles are for the last few rows.
# Four rows, or four vectors, reuse each load and keep the processor's pipes full.
DOT_ROWS = STREAM_VECTORS = 4
_AHEAD_BYTES, _LINE_BYTES = 2048, 64  # How far ahead to fetch an operand, and how much comes.
# A strip of `a` stays in the first-level cache, and a block of `b` in the second.
STRIP_BYTES, BLOCK_BYTES = 24 * 1024, 384 * 1024
# A thread's scratch space holds a tile's values, its indices, a strip and a block. What follows a
# strip or a block is spare, since tiles read past the last row and copies write past it.
_TILE_BYTES = TILE_ROWS * 16 * VECTOR_BYTES  # Indices are up to four times as wide as values.
_STRIP_START = 2 * _TILE_BYTES
_BLOCK_START = _STRIP_START + 2 * STRIP_BYTES


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.space = aligned((_BLOCK_START + BLOCK_BYTES + 4 * VECTOR_BYTES,), np.uint8)


scratch = _Scratch()


def tile_vectors(indexed: bool) -> int:
    """The widest tile that fits the registers. Recording the winners takes twice as many."""
    return VECTOR_REGISTERS // (16 if indexed else 8)


@cache
def product_loop(method: str, name: str, dtype: np.dtype, indexed: bool) -> Callable[..., bool]:
    """The loop "tiles", "dots" or "stream". It gives True if it saw one of the `SpecialValues`.

    Every argument must be a NumPy array that agrees with `layout`. Nothing checks that.
    """
    variant, signature = f"{method} {name} {dtype} {indexed:d}", (ADDRESS,) * 6

    @compiled(variant=variant.replace(" ", "_"), signature=signature, _nrt=False)
    def multiply(a: int, b: int, out: int, indices: int, layout: int, space: int) -> bool:
        return _multiply(variant, a, b, out, indices, layout, space)

    return multiply.get_overload(signature)  # type: ignore[attr-defined]


@emitted()
def _multiply(
    emit: Emitter,
    variant: str,
    a: Address,
    b: Address,
    out: Address,
    indices: Address,
    numbers: Address,
    space: Address,
) -> Flag:
    method, name, dtype_name, indexed = variant.split()
    operation, dtype, layout = OPERATIONS[name], np.dtype(dtype_name), read_layout(emit, numbers)
    check = SpecialValues(emit, operation)
    targets = [(out, dtype), (indices, np.dtype(np.intp))][: 1 + int(indexed)]
    with each_matrix(emit, layout) as (in_a, in_b, in_out):
        left = emit.memory(a + in_a, dtype, layout.a_row, layout.a_step)
        right = emit.memory(b + in_b, dtype, layout.b_step, layout.b_column)
        outs = [result_matrix(emit, *target, in_out, layout) for target in targets]
        getattr(_Product(emit, operation, layout, left, right, outs, space, check), method)()
    return check.result()


def _ahead(matrix: Array, column: Value, width: Value, rows: Value | int) -> Array:
    """For a loop that reads `rows` rows side by side: the matrix, shifted to what it reads soon."""
    distance = width.min(_AHEAD_BYTES // matrix.dtype.itemsize)
    wraps = (column + distance >= width).to(np.intp)
    dense = replace(matrix, strides=(matrix.strides[0], matrix.dtype.itemsize))
    return dense.at(wraps * rows, distance - wraps * width)


@dataclass(frozen=True)
class _Product:
    """Emits the product of two matrices. `outs` has the values' matrix, and any indices'."""

    emit: Emitter
    operation: Operation
    layout: Layout
    a: Array
    b: Array
    outs: list[Array]
    space: Value
    check: SpecialValues

    def tiles(self) -> None:
        """The general loop. It packs `b` a block at a time, and `a` a strip at a time."""
        emit, at, width = self.emit, self.layout, tile_vectors(len(self.outs) > 1) * self.a.lanes
        packed, itemsize = at.packed > 0, self.a.dtype.itemsize
        # A strip keeps the order that `a` has in memory, so that it is copied in whole vectors.
        flip = ~at.a_step.equals(itemsize) & at.a_row.equals(itemsize)
        with (
            emit.blocks(at.first_column, at.last_column, at.span) as (first, span),
            emit.blocks(at.first_step, at.last_step, at.depth) as (step, depth),
        ):

            def panel(left: Value) -> Array:
                held = self.b.address + (left // width * at.last_step + step) * at.pitch
                copy = self.space + _BLOCK_START + (left - first) // width * depth * at.pitch
                return emit.memory(packed.where(held, copy), self.a.dtype, at.pitch, itemsize)

            with emit.when(~packed), emit.blocks(first, first + span, width) as (left, columns):
                copy_block(emit, self.check, self.b.at(step, left), panel(left), depth, columns)
            with emit.blocks(at.first_row, at.last_row, at.height) as (top, height):
                lines, length = swapped_if(flip, height, depth)
                source = self.a.at(top, step).transposed_if(flip)
                strip = self._scratch(_STRIP_START, length * itemsize)
                copy_block(emit, self.check, source, strip, lines, length, transposes=False)
                with (
                    emit.blocks(first, first + span, width) as (left, columns),
                    emit.blocks(0, height, TILE_ROWS) as (row, rows),
                ):
                    operands = strip.transposed_if(flip).at(row), panel(left)
                    self._tile(*operands, (top + row, rows), (left, columns), (step, depth))

    def _tile(self, a: Array, b: Array, *ranges: tuple[Value, Value]) -> None:
        """Multiply with the smallest tile that covers these rows and columns, held in registers."""
        (top, rows), (left, columns), (first_step, depth) = ranges
        outs, at = [out.at(top, left) for out in self.outs], self.layout
        emit, lanes, widest = self.emit, a.lanes, tile_vectors(len(outs) > 1)
        fresh, vectors = self._is_fresh(first_step), (columns + (lanes - 1)) // lanes
        height = rows.like(TILE_ROWS)
        for lower in TILE_HEIGHTS[-2::-1]:
            height = (rows <= lower).where(lower, height)
        # A tile that overhangs the result, or that must be merged with it, goes through a buffer.
        # But it may overhang onto later rows, since those are written afterwards.
        later = columns.equals(at.out_row) & ((at.last_row - top - rows) * columns >= lanes)
        direct = fresh & rows.equals(height) & (columns.equals(vectors * lanes) | later)
        buffers = [
            self._scratch(place * _TILE_BYTES, widest * lanes * out.dtype.itemsize, out.dtype)
            for place, out in enumerate(outs)
        ]
        targets = [out.otherwise(direct, buffer) for out, buffer in zip(outs, buffers, strict=True)]
        resumes = ~fresh & (not self.operation.order_free)  # A sum must go on from where it was.
        if not self.operation.order_free:
            with emit.when(resumes):
                copy_block(emit, lambda x: x, outs[0], buffers[0], rows, columns)

        shapes = list(product(TILE_HEIGHTS, range(1, widest + 1)))
        for high, wide in emit.cases((height, vectors), shapes):
            places = list(product(range(high), range(0, wide * lanes, lanes)))
            totals = {place: self._accumulator() for place in places}
            if not self.operation.order_free:
                with emit.when(resumes):
                    for place, accumulator in totals.items():
                        accumulator.total.value = buffers[0].vector(*place)
            with emit.loop(0, depth) as step:
                operands = {column: b.vector(step, column) for _, column in places[:wide]}
                for row in range(high):
                    factor = a.load(row, step).spread(lanes)
                    for column, operand in operands.items():
                        totals[row, column].fold(factor, operand, step)
            for place, accumulator in totals.items():
                for target, value in zip(targets, accumulator.result(first_step), strict=True):
                    target.store(value, *place)

        with emit.when(~direct), emit.loop(0, columns, lanes) as j:
            mask = emit.leading(columns - j, lanes)
            with emit.loop(0, rows) as i:
                found = [buffer.load(i, j, lanes=lanes) for buffer in buffers]
                self._merge([out.at(i, j) for out in outs], found, fresh | resumes, mask)

    def dots(self) -> None:
        """For a few long columns, which would leave most of a tile's lanes idle.

        Vectors run along the steps, so the rows of `a` must be contiguous and a vector long.
        """
        emit, at, lanes = self.emit, self.layout, self.a.lanes
        block = self._scratch(_BLOCK_START, at.pitch)
        with (
            emit.blocks(at.first_column, at.last_column, at.span) as (left, span),
            emit.blocks(at.first_step, at.last_step, at.depth) as (step, steps),
        ):
            # A last block of less than a vector takes some steps again.
            depth, fresh = steps.max(lanes), self._is_fresh(step)
            start = step + steps - depth
            copy_block(emit, self.check, self.b.at(start, left).T, block, span, depth)
            with (
                emit.loop(at.first_row, at.last_row, DOT_ROWS) as top,
                emit.loop(0, span) as column,
            ):
                rows = [(top + place).min(at.last_row - 1) for place in range(DOT_ROWS)]
                totals = [self._accumulator() for _ in rows]

                def fold(place: Value) -> None:
                    operand = block.vector(column, place)
                    ahead = _ahead(self.a, place, depth, DOT_ROWS)
                    for row, accumulator in zip(rows, totals, strict=True):
                        ahead.prefetch(row, start + place)
                        line = self.check(self.a.vector(row, start + place))
                        accumulator.fold(line, operand, place)

                emit.cover(depth, lanes, fold)
                for row, accumulator in zip(rows, totals, strict=True):
                    outs = [out.at(row, left + column) for out in self.outs]
                    self._merge(outs, self._best_lane(*accumulator.result(start)), fresh)

    def _best_lane(self, values: Value, steps: Value | None = None) -> list[Value]:
        best = values.across(OPERATORS[self.operation.reduce])
        if steps is None:
            return [best]
        steps = steps + self.emit.arange(values.lanes, np.intp)
        return [best, values.equals(best).where(steps, self.layout.last_step).across(Value.min)]

    def stream(self) -> None:
        """For a few rows, too few to pack `b` for. It reads `b` in place, once and in order.

        The rows of `b` must be contiguous and a vector long.
        """
        emit, at, lanes = self.emit, self.layout, self.a.lanes
        with (
            emit.blocks(at.first_column, at.last_column, at.span) as (first, span),
            emit.blocks(at.first_step, at.last_step, at.depth) as (start, depth),
            emit.loop(first, first + span, STREAM_VECTORS * lanes) as left,
            emit.loop(at.first_row, at.last_row) as row,
        ):
            offsets = range(0, STREAM_VECTORS * lanes, lanes)
            columns = [(left + offset).min(at.last_column - lanes) for offset in offsets]
            totals = [self._accumulator() for _ in columns]
            ahead = _ahead(self.b, left - first, span, at.depth)
            with emit.loop(0, depth) as step:
                factor = self.check(self.a.load(row, start + step).spread(lanes))
                for column in columns[:: _LINE_BYTES // VECTOR_BYTES]:
                    ahead.prefetch(start + step, column)
                for column, accumulator in zip(columns, totals, strict=True):
                    accumulator.fold(factor, self.check(self.b.vector(start + step, column)), step)
            for column, accumulator in zip(columns, totals, strict=True):
                outs = [out.at(row, column) for out in self.outs]
                self._merge(outs, accumulator.result(start), self._is_fresh(start))

    def _merge(
        self, outs: list[Array], found: list[Value], replaces: Value, mask: Value | None = None
    ) -> None:
        """Store values and any indices where they beat what is there, or if `replaces`, anyway."""
        merged = [Variable(value) for value in found]
        with self.emit.when(~replaces):
            held = [out.load(lanes=found[0].lanes, mask=mask) for out in outs]
            wins = self.operation.beats(found[0], held[0])
            for variable, new, old in zip(merged, found, held, strict=True):
                variable.value = wins.where(new, old)
        for out, variable in zip(outs, merged, strict=True):
            out.store(variable.value, mask=mask)

    def _accumulator(self) -> Accumulator:
        unset = self.layout.unset if len(self.outs) > 1 else None
        return Accumulator(self.emit, self.operation, self.a, unset)

    def _is_fresh(self, step: Value) -> Value:
        return (self.layout.fresh > 0) & step.equals(self.layout.first_step)

    def _scratch(self, start: int, pitch: Value | int, dtype: np.dtype | None = None) -> Array:
        dtype = dtype or self.a.dtype
        return self.emit.memory(self.space + start, dtype, pitch, dtype.itemsize)
