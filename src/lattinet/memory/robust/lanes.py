"""Sixteen float32 values that compiled code treats as one number, one lane for each pattern.

Sums have a fixed order, and only correctly rounded operations are used, so every processor gives
the same bits whatever its vector width. A scalar stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lattinet._kernels.compile import compiled

WIDTH = 16
Lanes = Any
# For functions that allocate nothing, and that only compiled code calls.
inner = partial(compiled, _nrt=False, no_cpython_wrapper=True)

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_NUMBERS = _FLOATS([float(index) for index in range(WIDTH)])
_MANTISSA_BITS = 23


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, *pair) for pair in pairs))

    return generate


def _overload(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(_generator(emit))


for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _overload(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _overload(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind, full_name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x])

    return emit


def _polynomial(builder: Any, x: Any, *coefficients: float) -> Any:
    result = _FLOATS(coefficients[0])
    for coefficient in coefficients[1:]:
        result = builder.fadd(builder.fmul(result, x), _FLOATS(coefficient))
    return result


def _exp(builder: Any, x: Any) -> Any:
    # In fixed point, x / ln 2 splits into a float's exponent and a fraction in [0, 1).
    fixed = builder.fptosi(builder.fmul(x, _FLOATS(2**_MANTISSA_BITS / math.log(2))), _INTEGERS)
    rest = builder.and_(fixed, _INTEGERS(2**_MANTISSA_BITS - 1))
    fraction = builder.fmul(builder.sitofp(rest, _FLOATS), _FLOATS(2.0**-_MANTISSA_BITS))
    power = _polynomial(builder, fraction, 0.0782, 0.2262, 0.6956, 1.0)
    bits = builder.add(builder.bitcast(power, _INTEGERS), builder.sub(fixed, rest))
    return builder.bitcast(bits, _FLOATS)


def _log(builder: Any, x: Any) -> Any:
    # x is 2**exponent * m with m between sqrt(1/2) and sqrt(2), where ln m = 2 atanh(t).
    bits = builder.bitcast(x, _INTEGERS)
    exponent = builder.ashr(builder.sub(bits, _INTEGERS(0x3F3504F3)), _INTEGERS(_MANTISSA_BITS))
    m = builder.sub(bits, builder.shl(exponent, _INTEGERS(_MANTISSA_BITS)))
    m = builder.bitcast(m, _FLOATS)
    t = builder.fdiv(builder.fsub(m, _FLOATS(1.0)), builder.fadd(m, _FLOATS(1.0)))
    series = builder.fmul(t, _polynomial(builder, builder.fmul(t, t), 2 / 5, 2 / 3, 2.0))
    whole = builder.fmul(builder.sitofp(exponent, _FLOATS), _FLOATS(math.log(2)))
    return builder.fadd(whole, series)


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (_LANES(x), _generator(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_LANES(a, b), _generator(emit)))


lanes = _unary(lambda builder, x: x)
magnitude = _unary(_llvm("fabs"))
sqrt = _unary(_llvm("sqrt"))
exp = _unary(_exp)  # For |x| < 80, with a relative error of 2e-4.
log = _unary(_log)  # For normal positive numbers, with an error of 1e-5.
least = _binary(lambda builder, a, b: _if_less(builder, a, b, a, b))
most = _binary(lambda builder, a, b: _if_less(builder, b, a, a, b))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    return _LANES(a, b, then, otherwise), _generator(_if_less)


def _across(combine: Callable[..., Any]) -> Any:
    """An intrinsic that folds the lanes into one float32, by halves."""

    def emit(builder: Any, x: Any) -> Any:
        for step in 8, 4, 2, 1:
            partner = builder.shuffle_vector(x, x, _INTEGERS([i ^ step for i in range(WIDTH)]))
            x = combine(builder, x, partner)
        return builder.extract_element(x, ir.IntType(32)(0))

    return intrinsic(lambda _, x: (types.float32(x), _generator(emit)))


total = _across(ir.IRBuilder.fadd)
highest = _across(lambda builder, a, b: _if_less(builder, a, b, b, a))


@intrinsic
def numbers(_: Any) -> Any:
    """Each lane's own index."""
    return _LANES(), lambda *_: _NUMBERS


@intrinsic
def in_lane(_: Any, index: Any, inside: Any, outside: Any) -> Any:
    """`inside` in one lane, and `outside` in the rest."""

    def emit(builder: Any, index: Any, inside: Any, outside: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", index, _NUMBERS), inside, outside)

    return _LANES(index, inside, outside), _generator(emit)


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Read the `row`th group of sixteen from a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, values), align=4)

    return _LANES(array, row), generate


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write the `row`th group of sixteen in a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row_pointer(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.void(array, row, value), generate
