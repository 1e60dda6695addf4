"""Sixteen floats that compiled code treats as one number, for loops that are not products.

A scalar stands for itself in every lane. The width is fixed, sums have a fixed order and every
operation is correctly rounded, so each processor gives the same bits whatever its registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lattinet._kernels.vector import call_llvm, fold_halves, spread

WIDTH = 16
Lanes = Any  # It exists only inside compiled code.


class LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element, scalar = (
            element,
            ir.FloatType() if element.bitwidth == 32 else ir.DoubleType(),
        )
        self.vector = ir.VectorType(scalar, WIDTH)
        super().__init__(f"Lanes({element})")


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
SINGLES, DOUBLES = LanesType(types.float32), LanesType(types.float64)


def _among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Call `emit(builder, *vectors)`, with any plain number copied to every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _among(signature.return_type, *signature.args)
        vectors = [
            value
            if kind == lanes
            else spread(builder, context.cast(builder, value, kind, lanes.element), WIDTH)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def unary(emit: Callable[..., Any], result: Any = None) -> Any:
    """An intrinsic of one argument, which gives `result`, or else the same kind of lanes."""
    return intrinsic(lambda _, x: ((result or x)(x), _generator(emit)))


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    return intrinsic(lambda _, a, b: ((result or _among(a, b))(a, b), _generator(emit)))


def _across(combine: Callable[..., Any], prepare: Callable[..., Any] = lambda builder, x: x) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        return fold_halves(builder, prepare(builder, x), lambda a, b: combine(builder, a, b))

    return intrinsic(lambda _, x: (x.element(x), _generator(emit)))


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _if_less(builder, a, b, a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _if_less(builder, b, a, a, b)


def _at_most(builder: Any, a: Any, b: Any) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.zext(flags, ir.IntType(64))


def _numbers(vector: Any) -> Any:
    return vector([float(lane) for lane in range(WIDTH)])


singles = unary(lambda builder, x: x, SINGLES)
doubles = unary(lambda builder, x: x, DOUBLES)
magnitude = unary(lambda builder, x: call_llvm(builder, "fabs", x.type, x))
sqrt = unary(lambda builder, x: call_llvm(builder, "sqrt", x.type, x))
# Where `a` is NaN, these two give `b`.
minimum, maximum = _binary(_minimum), _binary(_maximum)
# A bit for each lane in which `a <= b`.
at_most = _binary(_at_most, types.int64)
total, highest = _across(ir.IRBuilder.fadd), _across(_maximum)
# The least lane, NaN aside.
least = _across(_minimum, lambda builder, x: _minimum(builder, x, x.type(float("inf"))))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    return _among(a, b, then, otherwise)(a, b, then, otherwise), _generator(_if_less)


@intrinsic
def numbers(_: Any) -> Any:
    """Each lane's own index, in float32."""
    return SINGLES(), lambda *_: _numbers(SINGLES.vector)


@intrinsic
def in_lane(_: Any, lane: Any, inside: Any, outside: Any) -> Any:
    """`inside` in one lane, and `outside` in the rest."""

    def emit(builder: Any, lane: Any, inside: Any, outside: Any) -> Any:
        return builder.select(
            builder.fcmp_ordered("==", lane, _numbers(lane.type)), inside, outside
        )

    return _among(inside, outside)(lane, inside, outside), _generator(emit)


def group_pointer(context: Any, builder: Any, kind: Any, array: Any, group: Any) -> Any:
    """A pointer to one group of sixteen in a contiguous array, as a vector."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [group])


@intrinsic
def load(_: Any, array: Any, group: Any) -> Any:
    """Read one group of sixteen from a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(group_pointer(context, builder, array, *values), align=4)

    return LanesType(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, group: Any, value: Any) -> Any:
    """Write one group of sixteen in a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], group_pointer(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, LanesType(array.dtype)), generate


def _overload(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _among(a, b))
    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *kinds)(_generator(emit))


for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _overload(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _overload(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))
