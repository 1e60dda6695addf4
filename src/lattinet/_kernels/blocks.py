"""Copying blocks of an operand in vector instructions, and checking their values on the way."""

import math
from collections.abc import Callable

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Variable, swapped_if
from lattinet._kernels.values import Value
from lattinet.algebra import OPERATIONS, Operation, Semiring

LARGEST_SQUARE = 8  # The side of a square that is transposed in registers.
Check = Callable[[Value], Value]


class SpecialValues:
    """Records whether any value that is passed through it needs the caller's attention.

    That is NaN, a value outside the semiring's domain or, for max_times, an infinity, which may
    meet a zero.
    """

    def __init__(self, emit: Emitter, operation: Operation) -> None:
        self.emit, self.infinities = emit, operation == OPERATIONS["max_times"]
        self.low, self.high = -math.inf, math.inf
        if isinstance(operation, Semiring) and not operation.any_sign:
            self.low, self.high = operation.domain
        self.seen: dict[int, Variable] = {}  # By the number of lanes.

    def __call__(self, value: Value) -> Value:
        if self.low > -math.inf:
            special = ~(value >= self.low)
        elif value.is_float:
            special = (value - value if self.infinities else value).is_nan()
        else:
            return value
        if self.high < math.inf:
            special |= value > self.high
        if value.lanes not in self.seen:
            with self.emit.builder.goto_entry_block():
                self.seen[value.lanes] = Variable(special.like(False))
        self.seen[value.lanes].value |= special
        return value

    def result(self) -> Value:
        found = self.emit.constant(False, bool)
        for lanes, seen in self.seen.items():
            found |= seen.value.any() if lanes else seen.value
        return found


def copy_block(
    emit: Emitter,
    check: Check,
    source: Array,
    target: Array,
    height: Value,
    width: Value,
    transposes: bool = True,
) -> None:
    """Copy a block of any strides into contiguous rows. It may write a vector past a row's end.

    Without `transposes`, the caller knows that a block with contiguous columns never comes.
    """
    itemsize, side = source.dtype.itemsize, min(source.lanes, LARGEST_SQUARE)
    with emit.either(width.like(itemsize).equals(source.strides[1])) as (dense, strided):
        with dense:
            pitch = width * itemsize
            one_run = pitch.equals(source.strides[0]) & pitch.equals(target.strides[0])
            rows, length = one_run.where(1, height), one_run.where(height * width, width)
            with emit.loop(0, rows) as row:
                for column, mask in emit.vectors(length, source.lanes):
                    target.store(check(source.vector(row, column, mask=mask)), row, column)
        with strided:
            squares = emit.constant(False, bool)
            if transposes:
                squares = width.like(itemsize).equals(source.strides[0])
                squares &= height.min(width) >= side
                with emit.when(squares):
                    _copy_squares(emit, check, source, target, height, width, side)
            with emit.when(~squares):
                tall = height > width  # The inner loop should be the long one.
                source, target = source.transposed_if(tall), target.transposed_if(tall)
                outer, inner = swapped_if(tall, height, width)
                with emit.loop(0, outer) as i, emit.loop(0, inner) as j:
                    target.store(check(source.load(i, j)), i, j)


def _copy_squares(
    emit: Emitter,
    check: Check,
    source: Array,
    target: Array,
    height: Value,
    width: Value,
    side: int,
) -> None:
    """Transpose a square at a time. The last in each direction overlaps the one before it."""
    zipped = np.arange(2 * side).reshape(2, side).T.reshape(2, side).tolist()
    with emit.loop(0, width, side) as column, emit.loop(0, height, side) as row:
        top, left = row.min(height - side), column.min(width - side)
        lines = [check(source.T.load(left + place, top, lanes=side)) for place in range(side)]
        for _ in range(side.bit_length() - 1):
            pairs = zip(lines[: side // 2], lines[side // 2 :], strict=True)
            lines = [first.shuffled(second, half) for first, second in pairs for half in zipped]
        for place, line in enumerate(lines):
            target.store(line, top + place, left)
