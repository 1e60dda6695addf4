"""The operators that `algebra.OPERATIONS` names, on emitted vectors."""

import math
import operator
import platform
from collections.abc import Callable

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Variable
from lattinet._kernels.values import Value
from lattinet._kernels.vector import ADDS_ON_MULTIPLIERS
from lattinet.algebra import Operation, Semiring

# ARM needs two instructions to compare and select, but has one for a maximum that drops NaN.
_ARM = platform.machine().lower() in ("arm64", "aarch64")


def _absorbing_times(a: Value, b: Value) -> Value:
    product = a * b
    return product.is_nan().where(0, product)


OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "max": lambda a, b: a.call("maxnum", b) if _ARM and a.is_float else a.max(b),
    "min": lambda a, b: a.call("minnum", b) if _ARM and a.is_float else a.min(b),
    "plus": operator.add,
    "times": operator.mul,
    "absorbing_times": _absorbing_times,
    "gap": lambda a, b: abs(a - b),
    "squared_gap": lambda a, b: (a - b) * (a - b),
}


def identity(emit: Emitter, operation: Operation, array: Array) -> Value:
    """The vector that a reduction over `array` starts from."""
    return emit.constant(operation.identity(array.dtype), array.dtype, array.lanes)


def combine(operation: Operation, a: Value, b: Value) -> Value:
    if operation.residual:
        return _residual(operation, a, b)
    if operation.combine == "plus" and a.is_float and ADDS_ON_MULTIPLIERS:
        return a.call("fma", a.like(1).opaque(), b)  # a * 1 + b is a + b to the bit.
    return OPERATORS[operation.combine](a, b)


def fold(operation: Operation, total: Variable, a: Value, b: Value) -> None:
    """One step: reduce the combination of two vectors into `total`."""
    if operation.reduce == "plus" and operation.combine == "times":
        total.value = a.call("fmuladd", b, total.value)
    else:
        total.value = OPERATORS[operation.reduce](combine(operation, a, b), total.value)


def _residual(operation: Operation, limit: Value, factor: Value) -> Value:
    """How far x may go before `combine(factor, x)` passes `limit`. NaN means any distance."""
    upper = operation.reduce == "min"
    if operation.combine in ("min", "max"):
        return operation.beats(limit, factor).where(limit, math.inf if upper else -math.inf)
    # Adding zero turns -0.0 into 0.0, whose quotient has the right sign.
    x = limit - factor if operation.combine == "plus" else limit / (factor + 0.0)
    # Where x was rounded past the limit, its neighbouring float is inside.
    past = operation.beats(limit, OPERATORS[operation.combine](factor, x))
    floats, whole = (np.float32, np.int32) if x.suffix.endswith("f32") else (np.float64, np.int64)
    bits, shrinks = x.view(whole), x > 0 if upper else x < 0
    return past.where(shrinks.where(bits - 1, bits + 1).view(floats), x)


class Accumulator:
    """A vector of reductions in progress and, if `unset` is given, the step that won each lane."""

    def __init__(
        self, emit: Emitter, operation: Operation, array: Array, unset: Value | None
    ) -> None:
        self.operation, self.winner = operation, None
        # A shifted sum stops at its zero, so only steps past that count. The shift comes off last.
        self.shift = operation.shift if isinstance(operation, Semiring) else 0
        start = identity(emit, operation, array)
        self.total = Variable(start.like(self.shift) if self.shift else start)
        # Winning steps are as wide as the values, so that one mask serves both.
        self.counter = np.dtype(f"i{array.dtype.itemsize}")
        if unset is not None:
            self.winner = Variable(unset.to(self.counter).spread(array.lanes))

    def fold(self, a: Value, b: Value, step: Value) -> None:
        before = self.total.value
        fold(self.operation, self.total, a, b)
        if self.winner:
            improved = self.operation.beats(self.total.value, before)
            self.winner.value = improved.where(step.to(self.counter), self.winner.value)

    def result(self, first_step: Value) -> list[Value]:
        """The values and any indices, given the step that `fold` was told is number 0."""
        values = self.total.value - self.shift if self.shift else self.total.value
        return [values, self.winner.value.to(np.intp) + first_step] if self.winner else [values]
