"""Arithmetic that emits LLVM instructions, where NumPy's would compute.

No operation rounds differently on another processor, and none assumes that values are finite.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

Operand: TypeAlias = "Value | float"
Binary: TypeAlias = "Callable[[Value, Operand], Value]"
INT32 = ir.IntType(32)
_FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}


def llvm_type(dtype: DTypeLike, lanes: int = 0) -> ir.Type:
    """The type of one number or, with `lanes`, of a vector."""
    kind, size = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    element = _FLOATS[size] if kind == "f" else ir.IntType(1 if kind == "b" else 8 * size)
    return ir.VectorType(element, lanes) if lanes else element


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions by its full name."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _arithmetic(on_floats: str, on_integers: str) -> Binary:
    def emit(self: "Value", other: Operand) -> "Value":
        a, b = matched(self, other)
        instruction = getattr(a.builder, on_floats if a.is_float else on_integers)
        return Value(a.builder, instruction(a.raw, b.raw))

    return emit


def _comparison(relation: str) -> Binary:
    def emit(self: "Value", other: Operand) -> "Value":
        a, b = matched(self, other)
        compare = a.builder.fcmp_ordered if a.is_float else a.builder.icmp_signed
        return Value(a.builder, compare(relation, a.raw, b.raw))

    return emit


@dataclass(frozen=True, eq=False)
class Value:
    """A number, or a vector of numbers, in the code being emitted.

    Beside a vector, a single number stands for itself in every lane. Comparisons give flags, which
    are false where either side is NaN. `//` and `%` are for whole numbers that are not negative.
    """

    builder: ir.IRBuilder
    raw: ir.Value

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__ = _arithmetic("fsub", "sub")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "")
    __floordiv__, __mod__ = _arithmetic("", "udiv"), _arithmetic("", "urem")
    __and__, __or__ = _arithmetic("", "and_"), _arithmetic("", "or_")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, equals = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    def __invert__(self) -> "Value":
        return Value(self.builder, self.builder.not_(self.raw))

    def __abs__(self) -> "Value":
        return self.call("fabs") if self.is_float else self.max(self * -1)

    @property
    def lanes(self) -> int:
        """0 for a single number."""
        return getattr(self.raw.type, "count", 0)

    @property
    def element(self) -> ir.Type:
        return self.raw.type.element if self.lanes else self.raw.type

    @property
    def is_float(self) -> bool:
        return not isinstance(self.element, ir.IntType)

    @property
    def suffix(self) -> str:
        """How LLVM names the version of a function that takes this type."""
        return (f"v{self.lanes}" if self.lanes else "") + self.element.intrinsic_name

    def like(self, number: float) -> "Value":
        """A constant of this type."""
        return Value(self.builder, self.raw.type(float(number) if self.is_float else number))

    def spread(self, lanes: int) -> "Value":
        """This number in every lane."""
        empty = ir.VectorType(self.raw.type, lanes)(None)
        first = self.builder.insert_element(empty, self.raw, INT32(0))
        zeros = ir.VectorType(INT32, lanes)(None)
        return Value(self.builder, self.builder.shuffle_vector(first, first, zeros))

    def to(self, dtype: DTypeLike) -> "Value":
        """Convert to a number of another width, or between whole numbers and floats."""
        target = llvm_type(dtype, self.lanes)
        if self.is_float and np.dtype(dtype).kind == "f":
            convert = self.builder.fpext if np.dtype(dtype) == np.float64 else self.builder.fptrunc
        elif self.is_float or np.dtype(dtype).kind == "f":
            convert = self.builder.fptosi if self.is_float else self.builder.sitofp
        elif self.element.width > 8 * np.dtype(dtype).itemsize:
            convert = self.builder.trunc
        else:
            convert = self.builder.zext if self.element.width == 1 else self.builder.sext
        return Value(self.builder, convert(self.raw, target))

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits, as another type of the same width."""
        return Value(self.builder, self.builder.bitcast(self.raw, llvm_type(dtype, self.lanes)))

    def call(self, function: str, *others: Operand) -> "Value":
        """Apply one of LLVM's elementwise functions, such as "sqrt" or "smax"."""
        values = matched(self, *others)
        name, arguments = f"llvm.{function}.{values[0].suffix}", [value.raw for value in values]
        return Value(self.builder, call_llvm(self.builder, name, arguments[0].type, *arguments))

    def opaque(self) -> "Value":
        """This vector, passed through empty assembly so that the optimiser cannot see its value."""
        kind = ir.FunctionType(self.raw.type, [self.raw.type])
        hidden = self.builder.asm(kind, "", "=v,0", [self.raw], False)
        hidden.attributes.add("readnone")
        hidden.attributes.add("nounwind")
        return Value(self.builder, hidden)

    # Compare-and-select becomes one instruction without fastmath. These give `other` where `self`
    # is NaN, which is how a step of inf - inf drops out of a reduction.

    def max(self, other: Operand) -> "Value":
        return (self > other).where(self, other)

    def min(self, other: Operand) -> "Value":
        return (self < other).where(self, other)

    def is_nan(self) -> "Value":
        return Value(self.builder, self.builder.fcmp_unordered("uno", self.raw, self.raw))

    def across(self, combine: "Callable[[Value, Value], Value]") -> "Value":
        """Reduce the lanes to one number, by halves, in an order that no processor changes."""
        vector = self
        while half := vector.lanes // 2:
            halves = (vector.shuffled(vector, range(x, x + half)) for x in (0, half))
            vector = combine(*halves)
        return Value(self.builder, self.builder.extract_element(vector.raw, INT32(0)))

    def shuffled(self, other: "Value", lanes: Sequence[int]) -> "Value":
        """Pick lanes of this vector and of `other`, whose lanes are numbered after this one's."""
        places = ir.VectorType(INT32, len(lanes))(list(lanes))
        return Value(self.builder, self.builder.shuffle_vector(self.raw, other.raw, places))

    # For flags

    def where(self, then: Operand, otherwise: Operand) -> "Value":
        a, b = matched(then, otherwise)
        if self.lanes and not a.lanes:
            a, b = a.spread(self.lanes), b.spread(self.lanes)
        return Value(self.builder, self.builder.select(self.raw, a.raw, b.raw))

    def bits(self) -> "Value":
        """A 64-bit word, with a bit set for each lane that is true."""
        packed = self.builder.bitcast(self.raw, ir.IntType(self.lanes))
        return Value(self.builder, self.builder.zext(packed, ir.IntType(64)))

    def any(self) -> "Value":
        return ~self.bits().equals(0)


def matched(*operands: Operand) -> list[Value]:
    """Give all the operands the type of the widest. At least one must be a `Value`."""
    widest = max((x for x in operands if isinstance(x, Value)), key=lambda x: x.lanes)
    values = [x if isinstance(x, Value) else widest.like(x) for x in operands]
    return [x if x.lanes == widest.lanes else x.spread(widest.lanes) for x in values]
