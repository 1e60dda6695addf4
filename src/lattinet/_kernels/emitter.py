"""Functions in vector instructions, for compiled loops to call. All loads and stores are here.

A function under `@emitted` runs once, at compile time. Its annotations say how each argument
arrives: as an `Array`, as a `Value`, or, for `str` and `int`, as a constant that the caller fixed.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import reduce, wraps
from operator import and_
from typing import Annotated, Any, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.np.numpy_support import as_dtype
from numpy.typing import DTypeLike

from lattinet._kernels.values import INT32, Value, call_llvm, llvm_type
from lattinet._kernels.vector import VECTOR_BYTES

_WORD = cgutils.intp_t


class _AddressType(types.Type):
    """In a signature: a NumPy array of any shape, which arrives as the address of its data."""


register_model(_AddressType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD))


@unbox(_AddressType)
def _data_address(_: types.Type, array: ir.Value, context: Any) -> NativeValue:
    # This is NumPy's PyArray_DATA: the first field after the header of every Python object.
    words = context.builder.bitcast(array, _WORD.as_pointer())
    field = context.builder.gep(words, [INT32(object.__basicsize__ * 8 // _WORD.width)])
    return NativeValue(context.builder.load(field))


ADDRESS = _AddressType("Address")
Address = Annotated[Value, ADDRESS]
Index = Annotated[Value, types.intp]
Flag = Annotated[Value, types.boolean]
Place = Value | int
# Its callers pass NumPy arrays and numbers, not the types that its definition is annotated with.
Intrinsic = Callable[..., Any]


@dataclass(frozen=True)
class Array:
    """An array in the code being emitted. Nothing checks an index, and trailing ones default to 0.

    A vector runs along the last axis, which must then be contiguous. With a `mask` of flags, only
    those lanes are touched, and the others read as zero.
    """

    builder: ir.IRBuilder
    start: ir.Value
    dtype: np.dtype
    strides: tuple[Place, ...]
    shape: tuple[Value, ...] = ()

    @property
    def lanes(self) -> int:
        """How many elements one of this processor's vectors holds."""
        return VECTOR_BYTES // self.dtype.itemsize

    @property
    def T(self) -> "Array":
        return replace(self, strides=self.strides[::-1], shape=self.shape[::-1])

    @property
    def flat(self) -> "Array":
        """A contiguous array, as one run."""
        return replace(self, strides=(self.dtype.itemsize,), shape=())

    @property
    def address(self) -> Value:
        return Value(self.builder, self.builder.ptrtoint(self.start, _WORD))

    def otherwise(self, flag: Value, other: "Array") -> "Array":
        """This array if `flag` holds, and otherwise the other, which has the same type."""
        zero, pairs = self.address.like(0), zip(self.strides, other.strides, strict=True)
        strides = tuple(flag.where(zero + own, theirs) for own, theirs in pairs)
        start = self.builder.select(flag.raw, self.start, other.start)
        return Array(self.builder, start, self.dtype, strides)

    def transposed_if(self, flag: Value) -> "Array":
        return self.T.otherwise(flag, self)

    def at(self, *position: Place) -> "Array":
        """The view that starts at `position`."""
        return replace(self, start=self._address(position, False), shape=())

    def load(self, *position: Place, lanes: int = 0, mask: Value | None = None) -> Value:
        kind = llvm_type(self.dtype, lanes)
        pointer = self.builder.bitcast(self._address(position, lanes > 0), kind.as_pointer())
        if mask is None:
            return Value(self.builder, self.builder.load(pointer, align=1))
        zeros = Value(self.builder, kind(None))
        name, arguments = f"llvm.masked.load.{zeros.suffix}.p0", (INT32(1), mask.raw, zeros.raw)
        return Value(self.builder, call_llvm(self.builder, name, kind, pointer, *arguments))

    def vector(self, *position: Place, mask: Value | None = None) -> Value:
        """Load one of this processor's vectors."""
        return self.load(*position, lanes=self.lanes, mask=mask)

    def store(self, value: Value, *position: Place, mask: Value | None = None) -> None:
        address = self._address(position, value.lanes > 0)
        pointer = self.builder.bitcast(address, value.raw.type.as_pointer())
        if mask is None:
            self.builder.store(value.raw, pointer, align=1)
        else:
            name = f"llvm.masked.store.{value.suffix}.p0"
            call_llvm(self.builder, name, ir.VoidType(), value.raw, pointer, INT32(1), mask.raw)

    def prefetch(self, *position: Place) -> None:
        for_reading, keep_close, as_data = INT32(0), INT32(3), INT32(1)
        arguments = self._address(position, False), for_reading, keep_close, as_data
        call_llvm(self.builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    def _address(self, position: Sequence[Place], contiguous: bool) -> ir.Value:
        strides = (*self.strides[:-1], self.dtype.itemsize) if contiguous else self.strides
        offset = Value(self.builder, _WORD(0))
        for place, stride in zip(position, strides, strict=False):
            offset = offset + place * stride
        return self.builder.gep(self.start, [offset.raw])


def swapped_if(flag: Value, first: Value, second: Value) -> tuple[Value, Value]:
    return flag.where(second, first), flag.where(first, second)


class Variable:
    """A value that changes in a loop or a branch. LLVM keeps it in a register where it can."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        self._slot = cgutils.alloca_once_value(initial.builder, initial.raw)

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._builder.store(value.raw, self._slot)


class Emitter:
    """Constants, loops and branches."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def constant(self, number: float, dtype: DTypeLike = np.intp, lanes: int = 0) -> Value:
        return Value(self.builder, llvm_type(dtype, lanes)(None)).like(number)

    def arange(self, lanes: int, dtype: DTypeLike = np.int32) -> Value:
        """Each lane's own index."""
        return Value(self.builder, llvm_type(dtype, lanes)(np.arange(lanes, dtype=dtype).tolist()))

    def leading(self, count: Value, lanes: int) -> Value:
        """A mask of the first `count` lanes."""
        return self.arange(lanes) < count.min(lanes).to(np.int32)

    def memory(self, address: Value, dtype: np.dtype, *strides: Place) -> Array:
        """An array at an address that was passed as a whole number."""
        start = self.builder.inttoptr(address.raw, cgutils.voidptr_t)
        return Array(self.builder, start, dtype, strides)

    @contextmanager
    def loop(self, start: Place, stop: Value, step: Place = 1) -> Iterator[Value]:
        """A loop that LLVM leaves as written. Unrolling vector code only slows the compiler."""
        bounds = (stop.like(0) + start).raw, stop.raw, (stop.like(0) + step).raw
        with cgutils.for_range_slice(self.builder, *bounds) as (index, _):
            yield Value(self.builder, index)
            last_block = self.builder.block
        module = self.builder.module
        hints = ir.MDValue(module, [], str(len(module.metadata)))
        hints.operands = hints, module.add_metadata(["llvm.loop.disable_nonforced"])
        last_block.terminator.set_metadata("llvm.loop", hints)

    @contextmanager
    def blocks(self, start: Place, stop: Value, size: Place) -> Iterator[tuple[Value, Value]]:
        """A loop over a range in blocks. It gives each one's start and length."""
        with self.loop(start, stop, size) as first:
            yield first, (stop - first).min(size)

    def vectors(self, length: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
        """Give the start of each whole vector of a run, in a loop, and then a masked rest's."""
        whole = length - length % lanes
        with self.loop(0, whole, lanes) as start:
            yield start, None
        with self.when(whole < length):
            yield whole, self.leading(length - whole, lanes)

    def cases(
        self, values: Sequence[Value], options: Sequence[tuple[int, ...]]
    ) -> Iterator[tuple[int, ...]]:
        """Give each option in turn, within a branch that runs if `values` equal it."""
        for option in options:
            with self.when(reduce(and_, map(Value.equals, values, option))):
                yield option

    def cover(self, length: Value, lanes: int, visit: Callable[[Value], None]) -> None:
        """Visit the starts of vectors that cover `length` elements, at least one vector's worth.

        The last vector ends with the run, so it may repeat elements, which changes no max or min.
        """
        last = length - lanes
        with self.loop(0, last, lanes) as start:
            visit(start)
        visit(last)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        return self.builder.if_then(condition.raw)

    def either(
        self, condition: Value
    ) -> AbstractContextManager[tuple[AbstractContextManager[None], ...]]:
        """Give two blocks to enter: for when the condition holds, and for when it does not."""
        return self.builder.if_else(condition.raw)


def emitted(
    gives: Callable[..., types.Type] | None = None,
) -> Callable[[Callable[..., Value | None]], Intrinsic]:
    """Make `function(emit, ...)` callable from compiled code, without its first argument.

    The result's type is in the annotation, or else `gives` works it out from the arguments' types.
    """

    def decorate(function: Callable[..., Value | None]) -> Intrinsic:
        declared = inspect.signature(function)
        hints = [parameter.annotation for parameter in declared.parameters.values()][1:]

        def generate(
            context: BaseContext, builder: ir.IRBuilder, called: Signature, raws: list[ir.Value]
        ) -> ir.Value:
            arguments = (
                kind.literal_value if hint in (str, int) else _wrap(context, builder, kind, raw)
                for hint, kind, raw in zip(hints, called.args, raws, strict=True)
            )
            result = function(Emitter(builder), *arguments)
            return context.get_dummy_value() if result is None else result.raw

        @wraps(function)
        def resolve(_: object, *given: types.Type) -> tuple[Signature, object]:
            kinds = [_numba_type(hint, kind) for hint, kind in zip(hints, given, strict=True)]
            result = gives(*kinds) if gives else _numba_type(declared.return_annotation, types.void)
            return result(*kinds), generate

        return intrinsic(prefer_literal=True)(resolve)

    return decorate


def _numba_type(hint: object, given: types.Type) -> types.Type:
    if hint in (str, int):
        return given
    return get_args(hint)[1] if get_args(hint) else types.unliteral(given)


def _wrap(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, raw: ir.Value
) -> Array | Value:
    if not isinstance(kind, types.Array):
        return Value(builder, raw)
    array, dtype = context.make_array(kind)(context, builder, raw), as_dtype(kind.dtype)
    shape, strides = (
        tuple(Value(builder, x) for x in cgutils.unpack_tuple(builder, field))
        for field in (array.shape, array.strides)
    )
    steps = (*strides[:-1], dtype.itemsize) if kind.layout == "C" else strides
    return Array(builder, builder.bitcast(array.data, cgutils.voidptr_t), dtype, steps, shape)
