"""The innermost pieces of the product, written in vector instructions."""

from collections.abc import Callable

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Flag, Index, Variable, emitted
from lattinet._kernels.operators import OPERATORS, combine, fold, identity
from lattinet._kernels.values import Value
from lattinet._kernels.vector import VECTOR_BYTES
from lattinet.algebra import OPERATIONS, Operation

# The most steps that a tile takes at once, so that its left operand stays in the first-level cache.
TILE_DEPTH = 256
# Four rows, or four steps, reuse each load and keep the processor's pipes full.
DOT_ROWS = STREAM_STEPS = 4


class _SpecialValues:
    """Records whether any operand that is passed through it is a special value.

    That is NaN and, for max_times, the infinities too, since they may meet a zero.
    """

    def __init__(self, emit: Emitter, operation: Operation, lanes: int) -> None:
        self.infinities = operation == OPERATIONS["max_times"]
        self.in_vectors = Variable(emit.constant(False, bool, lanes))
        self.in_numbers = Variable(emit.constant(False, bool))

    def __call__(self, value: Value) -> Value:
        if value.is_float:
            seen = self.in_vectors if value.lanes else self.in_numbers
            seen.value |= (value - value if self.infinities else value).is_nan()
        return value

    def result(self) -> Value:
        return self.in_vectors.value.any() | self.in_numbers.value


@emitted()
def copy_block(
    emit: Emitter,
    name: str,
    source: Array,
    top: Index,
    left: Index,
    height: Index,
    width: Index,
    address: Index,
    pitch: Index,
) -> Flag:
    """Copy a block of `source` to `address`, in rows `pitch` bytes apart.

    Rows are padded to whole vectors. Gives True if it saw a value that `name` cannot take.
    """
    lanes, itemsize = source.lanes, source.dtype.itemsize
    watch = _SpecialValues(emit, OPERATIONS[name], lanes)
    block, target = source.at(top, left), emit.memory(address, source.dtype, pitch, itemsize)
    with emit.either(emit.constant(itemsize).equals(source.strides[1])) as (dense, strided):
        with dense, emit.loop(0, height) as row:
            whole = width - width % lanes
            with emit.loop(0, whole, lanes) as column:
                target.store(watch(block.vector(row, column)), row, column)
            with emit.when(whole < width):
                rest = block.vector(row, whole, mask=emit.leading(width - whole, lanes))
                target.store(watch(rest), row, whole)
        with strided, emit.loop(0, width) as column, emit.loop(0, height) as row:
            target.store(watch(block.load(row, column)), row, column)
    return watch.result()


@emitted()
def fold_tile(
    emit: Emitter,
    name: str,
    rows: int,
    vectors: int,
    indexed: int,
    out: Array,
    indices: Array,
    top: Index,
    left: Index,
    strip: Index,
    to_next_row: Index,
    to_next_step: Index,
    panel: Index,
    first_step: Index,
    depth: Index,
    fresh: Flag,
) -> None:
    """Fold `depth` steps into a tile of `out`, `rows` by `vectors`, held in registers throughout.

    `strip` and `panel` are the addresses of the packed left and right operands. A `fresh` tile
    starts from the identity. What overhangs `out` is not touched.
    If `indexed`, `indices` gets the step at which each entry last improved.
    """
    operation, lanes, itemsize = OPERATIONS[name], out.lanes, out.dtype.itemsize
    a = emit.memory(strip, out.dtype, to_next_row, to_next_step)
    b = emit.memory(panel, out.dtype, vectors * VECTOR_BYTES, itemsize)
    tile, tile_indices = out.at(top, left), indices.at(top, left)
    height, width = out.shape[0] - top, out.shape[1] - left
    columns = range(0, vectors * lanes, lanes)
    entries = [(row, column) for row in range(rows) for column in columns]
    totals = {entry: Variable(identity(emit, operation, out)) for entry in entries}
    # Winning steps are as wide as the values, so that one mask serves both. -1 is "not improved".
    counter = np.dtype(f"i{itemsize}")
    unset = fresh.where(0, emit.constant(-1, counter, lanes))
    winners = {entry: Variable(unset) for entry in entries if indexed}

    def each_vector(visit: Callable[[int, int, Value | None], None]) -> None:
        with emit.either(width < vectors * lanes) as branches:
            for branch, overhangs in zip(branches, (True, False), strict=True):
                with branch:
                    for row in range(rows):
                        with emit.when(height > row):
                            for column in columns:
                                mask = emit.leading(width - column, lanes) if overhangs else None
                                visit(row, column, mask)

    def load(row: int, column: int, mask: Value | None) -> None:
        totals[row, column].value = tile.vector(row, column, mask=mask)

    def store(row: int, column: int, mask: Value | None) -> None:
        tile.store(totals[row, column].value, row, column, mask=mask)
        if indexed:
            winner = winners[row, column].value
            improved = winner >= 0 if mask is None else mask & (winner >= 0)
            tile_indices.store(winner.to(np.intp) + first_step, row, column, mask=improved)

    with emit.when(~fresh):
        each_vector(load)
    with emit.loop(0, depth) as step:
        operands = {column: b.vector(step, column) for column in columns}
        for row in range(rows):
            factor = a.load(row, step).spread(lanes)
            for column, operand in operands.items():
                total, before = totals[row, column], totals[row, column].value
                fold(operation, total, factor, operand)
                if indexed:
                    winner, improved = winners[row, column], operation.beats(total.value, before)
                    winner.value = improved.where(step.to(counter), winner.value)
    each_vector(store)


@emitted()
def fold_dots(
    emit: Emitter, name: str, a: Array, b: Array, out: Array, top: Index, column: Index
) -> Flag:
    """Set `DOT_ROWS` entries in one column of `out`, with vectors that run along the reduction.

    Rows of `a` and columns of `b` must be contiguous. Gives True as `copy_block` does.
    """
    operation, (height, depth) = OPERATIONS[name], a.shape
    watch, rows = _SpecialValues(emit, operation, a.lanes), _clamped(top, DOT_ROWS, height)
    totals = [Variable(identity(emit, operation, out)) for _ in rows]

    def fold_at(step: Value) -> None:
        operand = watch(b.T.vector(column, step))
        for total, row in zip(totals, rows, strict=True):
            fold(operation, total, watch(a.vector(row, step)), operand)

    emit.cover(depth, a.lanes, fold_at)
    for total, row in zip(totals, rows, strict=True):
        out.store(total.value.across(OPERATORS[operation.reduce]), row, column)
    return watch.result()


@emitted()
def fold_stream(
    emit: Emitter,
    name: str,
    a: Array,
    b: Array,
    out: Array,
    row: Index,
    first_step: Index,
    left: Index,
    width: Index,
    fresh: Flag,
) -> Flag:
    """Fold `STREAM_STEPS` rows of `b`, read in place, into a run of one row of `out`.

    The run must be at least a vector wide. Gives True as `copy_block` does.
    """
    operation, steps = OPERATIONS[name], _clamped(first_step, STREAM_STEPS, b.shape[0])
    watch, target = _SpecialValues(emit, operation, a.lanes), out.at(row, left).flat
    factors = [watch(a.load(row, step)).spread(a.lanes) for step in steps]
    lines = [b.at(step, left).flat for step in steps]

    def fold_at(column: Value) -> None:
        total = Variable(fresh.where(identity(emit, operation, out), target.vector(column)))
        for factor, line in zip(factors, lines, strict=True):
            fold(operation, total, factor, watch(line.vector(column)))
        target.store(total.value, column)

    emit.cover(width, a.lanes, fold_at)
    return watch.result()


@emitted()
def first_match(
    emit: Emitter,
    name: str,
    a: Array,
    b: Array,
    row: Index,
    column: Index,
    step: Index,
    best: Value,
) -> Index:
    """Take one vector of steps from `step`, and give the first lane that attains `best`, or 64.

    Rows of `a` and columns of `b` must be contiguous.
    """
    steps = combine(OPERATIONS[name], a.vector(row, step), b.T.vector(column, step))
    return steps.equals(best).first()


def _clamped(first: Value, count: int, end: Value) -> list[Value]:
    """`count` indices from `first`. Any at or past `end` repeat the first, which does no harm."""
    return [(first + place < end).where(first + place, first) for place in range(count)]
