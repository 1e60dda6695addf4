"""The innermost pieces of the product, written in vector instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lattinet._kernels.vector import VECTOR_BYTES, Vectors, index
from lattinet.algebra import OPERATIONS, Operation

# The most steps that a tile takes at once.
TILE_DEPTH = 256
DOT_ROWS = 4
STREAM_STEPS = 4


class _Watch:
    """Notes, as operands go by, any that the operation cannot take.

    That is NaN, and for a multiplication the infinities too, since they may meet a zero.
    """

    def __init__(self, simd: Vectors, operation: Operation) -> None:
        self.simd, self.builder = simd, simd.builder
        self.infinities = operation.combine == "times"
        flags = ir.VectorType(cgutils.bool_t, simd.lanes)
        self.lanes = cgutils.alloca_once_value(self.builder, flags(None))
        self.single = cgutils.alloca_once_value(self.builder, cgutils.false_bit)

    def __call__(self, value: Any) -> Any:
        if self.simd.is_float:
            seen = self.lanes if isinstance(value.type, ir.VectorType) else self.single
            probe = self.simd.minus(value, value) if self.infinities else value
            odd = self.builder.fcmp_unordered("uno", probe, probe)
            self.builder.store(self.builder.or_(self.builder.load(seen), odd), seen)
        return value

    def result(self) -> Any:
        in_lanes = self.simd.any(self.builder.load(self.lanes))
        return self.builder.or_(in_lanes, self.builder.load(self.single))


@intrinsic(prefer_literal=True)
def copy_block(
    _: Any,
    name: Any,
    source: Any,
    top: Any,
    left: Any,
    height: Any,
    width: Any,
    to: Any,
    pitch: Any,
) -> Any:
    """Copy a block of `source` to the address `to`, in rows `pitch` bytes apart.

    Rows are padded to whole vectors. Gives True if it saw a value that `name` cannot take.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd = Vectors(context, builder, source.dtype)
        watch = _Watch(simd, OPERATIONS[name.literal_value])
        top, left, height, width, to, pitch = arguments[2:]
        start, (down, along) = simd.locate(source, arguments[1], top, left)
        itemsize = simd.dtype.itemsize
        with builder.if_else(builder.icmp_signed("==", along, index(itemsize))) as (dense, strided):
            with dense, cgutils.for_range(builder, height) as row:
                origin, target = simd.step(start, row.index, down), simd.step(to, row.index, pitch)
                whole = builder.udiv(width, index(simd.lanes))
                rest = builder.urem(width, index(simd.lanes))

                def move(place: Any, count: Any = None) -> None:
                    vector = watch(simd.load(simd.step(origin, place, VECTOR_BYTES), count))
                    simd.store(vector, simd.step(target, place, VECTOR_BYTES))

                with cgutils.for_range(builder, whole) as column:
                    move(column.index)
                with builder.if_then(cgutils.is_not_null(builder, rest)):
                    move(whole, rest)
            with (
                strided,
                cgutils.for_range(builder, width) as column,
                cgutils.for_range(builder, height) as row,
            ):
                origin = simd.step(simd.step(start, column.index, along), row.index, down)
                target = simd.step(simd.step(to, column.index, itemsize), row.index, pitch)
                simd.store_one(watch(simd.load_one(origin)), target)
        return watch.result()

    return types.boolean(name, source, *[types.intp] * 6), generate


@intrinsic(prefer_literal=True)
def fold_tile(
    _: Any,
    name: Any,
    rows: Any,
    vectors: Any,
    out: Any,
    top: Any,
    left: Any,
    strip: Any,
    layout: Any,
    panel: Any,
    depth: Any,
    fresh: Any,
) -> Any:
    """Fold `depth` steps into a tile of `out`, `rows` by `vectors`, held in registers throughout.

    `strip` and `panel` are the addresses of the packed left and right operands, and `layout` the
    strip's strides. A `fresh` tile starts from the identity. What overhangs `out` is not touched.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        simd, operation = Vectors(context, builder, out.dtype), OPERATIONS[name.literal_value]
        n_rows, n_vectors = rows.literal_value, vectors.literal_value
        top, left, strip, strides, panel, depth, fresh = arguments[4:]
        to_next_row, to_next_step = cgutils.unpack_tuple(builder, strides)
        corner, (down, _) = simd.locate(out, arguments[3], top, left)
        height, width = map(builder.sub, simd.shape(out, arguments[3]), (top, left))
        totals = [
            [cgutils.alloca_once_value(builder, simd.identity(operation)) for _ in range(n_vectors)]
            for _ in range(n_rows)
        ]

        def each_cell(visit: Any) -> None:
            overhangs = builder.icmp_signed("<", width, index(n_vectors * simd.lanes))
            with builder.if_else(overhangs) as branches:
                for branch, masked in zip(branches, (True, False), strict=True):
                    with branch:
                        for row, line in enumerate(totals):
                            with builder.if_then(builder.icmp_signed("<", index(row), height)):
                                for place, total in enumerate(line):
                                    cell = simd.step(
                                        simd.step(corner, row, down), place, VECTOR_BYTES
                                    )
                                    count = simd.step(width, place, -simd.lanes) if masked else None
                                    visit(total, cell, count)

        with builder.if_then(builder.not_(fresh)):
            each_cell(lambda total, cell, count: builder.store(simd.load(cell, count), total))
        with cgutils.for_range(builder, depth) as step:
            line = simd.step(panel, step.index, n_vectors * VECTOR_BYTES)
            operands = [
                simd.load(simd.step(line, place, VECTOR_BYTES)) for place in range(n_vectors)
            ]
            column = simd.step(strip, step.index, to_next_step)
            for row in range(n_rows):
                scalar = simd.load_one(simd.step(column, row, to_next_row))
                factor = simd.spread(scalar)
                for total, operand in zip(totals[row], operands, strict=True):
                    simd.fold(operation, total, factor, operand)
        each_cell(lambda total, cell, count: simd.store(builder.load(total), cell, count))

    places = *[types.intp] * 3, layout, types.intp, types.intp
    return types.void(name, rows, vectors, out, *places, types.boolean), generate


@intrinsic(prefer_literal=True)
def fold_dots(_: Any, name: Any, a: Any, b: Any, out: Any, top: Any, column: Any) -> Any:
    """Set `DOT_ROWS` cells in one column of `out`, with vectors that run along the reduction.

    Rows of `a` and columns of `b` must be contiguous. Gives True as `copy_block` does.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd, operation = Vectors(context, builder, out.dtype), OPERATIONS[name.literal_value]
        watch, (top, column) = _Watch(simd, operation), arguments[4:]
        height, depth = simd.shape(a, arguments[1])
        rows = _clamped(simd, top, DOT_ROWS, height)
        lefts = [simd.locate(a, arguments[1], row)[0] for row in rows]
        right = simd.locate(b, arguments[2], index(0), column)[0]
        totals = [cgutils.alloca_once_value(builder, simd.identity(operation)) for _ in rows]

        def fold_at(offset: Any) -> None:
            operand = watch(simd.load(simd.step(right, offset)))
            for total, left in zip(totals, lefts, strict=True):
                vector = watch(simd.load(simd.step(left, offset)))
                simd.fold(operation, total, vector, operand)

        simd.cover(depth, fold_at)
        for row, total in zip(rows, totals, strict=True):
            result = simd.across(operation.reduce, builder.load(total))
            simd.store_one(result, simd.locate(out, arguments[3], row, column)[0])
        return watch.result()

    return types.boolean(name, a, b, out, types.intp, types.intp), generate


@intrinsic(prefer_literal=True)
def fold_stream(
    _: Any,
    name: Any,
    a: Any,
    b: Any,
    out: Any,
    row: Any,
    step: Any,
    left: Any,
    width: Any,
    fresh: Any,
) -> Any:
    """Fold `STREAM_STEPS` rows of `b`, read in place, into a run of one row of `out`.

    The run must be at least a vector wide. Gives True as `copy_block` does.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd, operation = Vectors(context, builder, out.dtype), OPERATIONS[name.literal_value]
        watch, (row, step, left, width, fresh) = _Watch(simd, operation), arguments[4:]
        steps = _clamped(simd, step, STREAM_STEPS, simd.shape(b, arguments[2])[0])
        factors = [
            simd.spread(watch(simd.load_one(simd.locate(a, arguments[1], row, step)[0])))
            for step in steps
        ]
        lines = [simd.locate(b, arguments[2], step, left)[0] for step in steps]
        target = simd.locate(out, arguments[3], row, left)[0]
        total = cgutils.alloca_once(builder, simd.type)

        def fold_at(offset: Any) -> None:
            cell = simd.step(target, offset)
            builder.store(builder.select(fresh, simd.identity(operation), simd.load(cell)), total)
            for factor, line in zip(factors, lines, strict=True):
                simd.fold(operation, total, factor, watch(simd.load(simd.step(line, offset))))
            simd.store(builder.load(total), cell)

        simd.cover(width, fold_at)
        return watch.result()

    return types.boolean(name, a, b, out, *[types.intp] * 4, types.boolean), generate


def _clamped(simd: Vectors, first: Any, count: int, end: Any) -> list[Any]:
    """`count` indices from `first`. Any at or past `end` repeat the first, which does no harm."""
    places = [simd.step(first, place) for place in range(count)]
    return [simd.builder.select(simd.builder.icmp_signed("<", x, end), x, first) for x in places]
