"""Explicit SIMD for Numba intrinsics, as wide as the processor that Numba compiles for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.np.numpy_support import as_dtype

from lattinet.algebra import Operation

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
VECTOR_REGISTERS = 32 if VECTOR_BYTES == 64 or "+neon" in _FEATURES else 16
# Zen 5 adds and compares on the same two pipes, and leaves its two multipliers idle meanwhile.
_ADDS_ON_MULTIPLIERS = (
    VECTOR_BYTES == 64 and (config.CPU_NAME or binding.get_host_cpu_name()) == "znver5"
)

index = ir.IntType(64)
_lane = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def spread(builder: Any, scalar: Any, lanes: int) -> Any:
    """The scalar in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, _lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_lane, lanes)(None))


def fold_halves(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce the lanes to one scalar, in an order that no processor changes."""
    while (half := vector.type.count // 2) > 0:
        halves = (ir.VectorType(_lane, half)(list(range(i, i + half))) for i in (0, half))
        vector = combine(*(builder.shuffle_vector(vector, vector, places) for places in halves))
    return builder.extract_element(vector, _lane(0))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, suffix: str = "") -> Any:
    """Call one of LLVM's own functions, in its version for the vector that it gives or takes."""
    vector = result if isinstance(result, ir.VectorType) else arguments[0].type
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{suffix}"
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)


class Vectors:
    """Emits instructions on vectors of one element type. Addresses are integers, in bytes."""

    def __init__(self, context: Any, builder: Any, element: Any) -> None:
        self.context, self.builder = context, builder
        self.dtype = as_dtype(element)
        self.is_float = isinstance(element, types.Float)
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.scalar = context.get_data_type(element)
        self.type = ir.VectorType(self.scalar, self.lanes)

    # Addresses

    def locate(self, kind: Any, value: Any, *position: Any) -> tuple[Any, list[Any]]:
        """The address of one cell of an array, and the array's strides."""
        array = self.context.make_array(kind)(self.context, self.builder, value)
        strides = cgutils.unpack_tuple(self.builder, array.strides)
        address = self.builder.ptrtoint(array.data, index)
        for place, stride in zip(position, strides, strict=False):
            address = self.step(address, place, stride)
        return address, strides

    def shape(self, kind: Any, value: Any) -> list[Any]:
        array = self.context.make_array(kind)(self.context, self.builder, value)
        return cgutils.unpack_tuple(self.builder, array.shape)

    def cover(self, length: Any, visit: Callable[[Any], None]) -> None:
        """Visit the byte offsets of vectors that cover `length` elements, at least one vector's.

        The last vector ends with the run, so it may repeat cells, which changes no max or min.
        """
        last = self.step(index(-VECTOR_BYTES), length, self.dtype.itemsize)
        with cgutils.for_range_slice(self.builder, index(0), last, index(VECTOR_BYTES)) as loop:
            visit(loop[0])
        visit(last)

    def step(self, address: Any, count: Any, stride: Any = 1) -> Any:
        """`address + count * stride`, where either factor may be a Python int."""
        count, stride = (index(x) if isinstance(x, int) else x for x in (count, stride))
        return self.builder.add(address, self.builder.mul(count, stride))

    def pointer(self, address: Any, kind: Any) -> Any:
        return self.builder.inttoptr(address, kind.as_pointer())

    # Memory. With a `count`, only that many leading lanes are touched, and the rest read as zero.

    def load(self, address: Any, count: Any = None) -> Any:
        pointer = self.pointer(address, self.type)
        if count is None:
            return self.builder.load(pointer, align=1)
        operands = pointer, _lane(1), self.mask(count), self.type(None)
        return call_llvm(self.builder, "masked.load", self.type, *operands, suffix=".p0")

    def store(self, value: Any, address: Any, count: Any = None) -> None:
        pointer = self.pointer(address, self.type)
        if count is None:
            self.builder.store(value, pointer, align=1)
        else:
            operands = value, pointer, _lane(1), self.mask(count)
            call_llvm(self.builder, "masked.store", ir.VoidType(), *operands, suffix=".p0")

    def load_one(self, address: Any) -> Any:
        return self.builder.load(self.pointer(address, self.scalar), align=1)

    def store_one(self, value: Any, address: Any) -> None:
        self.builder.store(value, self.pointer(address, self.scalar), align=1)

    def mask(self, count: Any) -> Any:
        places = ir.VectorType(_lane, self.lanes)(list(range(self.lanes)))
        return self.builder.icmp_signed("<", places, self.spread(self.builder.trunc(count, _lane)))

    # Whole vectors

    def spread(self, scalar: Any) -> Any:
        return spread(self.builder, scalar, self.lanes)

    def identity(self, operation: Operation) -> Any:
        return self.type([operation.identity(self.dtype)] * self.lanes)

    def fold(self, operation: Operation, total: Any, left: Any, right: Any) -> None:
        """One step: reduce the combination of two vectors into the variable `total`."""
        if operation.combine == "plus" and self.is_float and _ADDS_ON_MULTIPLIERS:
            combined = self._fused_plus(left, right)
        else:
            combined = getattr(self, operation.combine)(left, right)
        self.builder.store(
            getattr(self, operation.reduce)(combined, self.builder.load(total)), total
        )

    def _fused_plus(self, a: Any, b: Any) -> Any:
        """a * 1 + b, which is a + b to the bit. Empty assembly hides the 1 from the optimiser."""
        hide = ir.FunctionType(self.type, [self.type])
        one = self.builder.asm(hide, "", "=v,0", [self.type([1.0] * self.lanes)], False)
        one.attributes.add("readnone")
        one.attributes.add("nounwind")
        return call_llvm(self.builder, "fma", self.type, a, one, b)

    def across(self, reduce: str, vector: Any) -> Any:
        return fold_halves(self.builder, vector, getattr(self, reduce))

    def any(self, flags: Any) -> Any:
        bits = ir.IntType(flags.type.count)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(flags, bits), bits(0))

    def compare(self, relation: str, a: Any, b: Any) -> Any:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return compare(relation, a, b)

    # The operators that `algebra.OPERATIONS` names. Compare-and-select lowers to one instruction
    # without fastmath. It gives `b` when `a` is NaN, so inf - inf drops out of a reduction.

    def max(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.compare(">", a, b), a, b)

    def min(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.compare("<", a, b), a, b)

    def plus(self, a: Any, b: Any) -> Any:
        return (self.builder.fadd if self.is_float else self.builder.add)(a, b)

    def minus(self, a: Any, b: Any) -> Any:
        return (self.builder.fsub if self.is_float else self.builder.sub)(a, b)

    def times(self, a: Any, b: Any) -> Any:
        return (self.builder.fmul if self.is_float else self.builder.mul)(a, b)

    def absorbing_times(self, a: Any, b: Any) -> Any:
        product = self.times(a, b)
        return self.builder.select(self.compare("==", product, product), product, self.type(None))

    def gap(self, a: Any, b: Any) -> Any:
        difference = self.minus(a, b)
        if not self.is_float:
            return self.max(difference, self.minus(b, a))
        width = 8 * self.dtype.itemsize
        bits = ir.VectorType(ir.IntType(width), self.lanes)
        unsigned = bits([2 ** (width - 1) - 1] * self.lanes)
        return self.builder.bitcast(
            self.builder.and_(self.builder.bitcast(difference, bits), unsigned), self.type
        )

    def squared_gap(self, a: Any, b: Any) -> Any:
        difference = self.minus(a, b)
        return self.times(difference, difference)
