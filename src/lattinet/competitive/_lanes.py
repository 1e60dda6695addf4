"""Sixteen units at once: a vector type for compiled loops, and the layout that feeds it.

Online learning takes one row at a time, so the only parallelism is across units. A *tile* holds
the weights of `WIDTH` units, column by column. LLVM maps a vector onto whatever registers the
processor has, and each lane is computed alone, so results do not depend on the processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any  # It exists only inside compiled code.

WIDTH = 16
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


def empty_tiles(n_units: int, width: int, dtype: Any = np.float64) -> np.ndarray:
    """Give zeroed tiles for `n_units`, aligned so that no vector straddles two cache lines."""
    n_cells = -(-n_units // WIDTH) * width * WIDTH
    buffer = np.zeros(n_cells + _CACHE_LINE // 8, dtype)
    skip = -buffer.__array_interface__["data"][0] % _CACHE_LINE // 8
    return buffer[skip : skip + n_cells].reshape(-1, width, WIDTH)


def to_tiles(units: np.ndarray, padding: float = 0, room: int = 0) -> np.ndarray:
    """Lay out a matrix of units by columns, with space for at least `room` units."""
    tiles = empty_tiles(max(len(units), room), units.shape[1], units.dtype)
    by_unit, (full, rest) = tiles.transpose(0, 2, 1), divmod(len(units), WIDTH)
    by_unit[:full] = units[: full * WIDTH].reshape(full, WIDTH, units.shape[1])
    if padding:
        by_unit[full:] = padding
    if rest:
        by_unit[full, :rest] = units[full * WIDTH :]
    return tiles


def from_tiles(tiles: np.ndarray, n_units: int) -> np.ndarray:
    used = tiles[: -(-n_units // WIDTH)]
    return np.ascontiguousarray(used.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_units])


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Call `emit(builder, *vectors)`, with any plain number copied to every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value
            if kind == _LANES
            else _broadcast(builder, context.cast(builder, value, kind, types.float64))
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, a: (result(a), _generator(emit)))


def _binary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, a, b: (result(a, b), _generator(emit)))


def _select(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


def _lanes_at_most(builder: Any, a: Any, b: Any) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.zext(flags, ir.IntType(64))


def _least(builder: Any, vector: Any) -> Any:
    infinity = _VECTOR([np.inf] * WIDTH)
    vector = _select(builder, vector, infinity, vector, infinity)
    while (half := vector.type.count // 2) > 0:
        low, high = (
            builder.shuffle_vector(
                vector, vector, ir.VectorType(_INDEX, half)(list(range(first, first + half)))
            )
            for first in (0, half)
        )
        vector = _select(builder, low, high, low, high)
    return builder.extract_element(vector, _INDEX(0))


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


splat = _unary(lambda builder, a: a)
root = _unary(lambda builder, a: _call(builder, f"llvm.sqrt.v{WIDTH}f64", a))
# The least lane, NaN aside. Lanes that hold no unit are filled with NaN.
least = _unary(_least, types.float64)
# Where `a` is NaN, these two give `b`.
minimum = _binary(lambda builder, a, b: _select(builder, a, b, a, b))
maximum = _binary(lambda builder, a, b: _select(builder, b, a, a, b))
# A bit for each lane in which `a <= b`.
at_most = _binary(_lanes_at_most, types.int64)


@intrinsic
def where_less(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`np.where(a < b, yes, no)`."""
    return _LANES(a, b, yes, no), _generator(_select)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, (array, tile, column) = signature.args[0], arguments[:3]
    view = context.make_array(kind)(context, builder, array)
    row = builder.add(builder.mul(tile, builder.extract_value(view.shape, 1)), column)
    first = builder.gep(view.data, [builder.mul(row, row.type(WIDTH))])
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    return builder.bitcast(first, vector.as_pointer()), vector


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, vector = _address(context, builder, signature, arguments)
    return builder.load(pointer, align=8, typ=vector)


@intrinsic
def load(typing: Any, tiles: Any, tile: Any, column: Any) -> Any:
    """`tiles[tile, column]`."""
    return _LANES(tiles, types.intp, types.intp), _load


@intrinsic
def store(typing: Any, tiles: Any, tile: Any, column: Any, vector: Any) -> Any:
    """`tiles[tile, column] = vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments)[0], align=8)
        return context.get_dummy_value()

    return types.void(tiles, types.intp, types.intp, _LANES), generate


@intrinsic
def shared_bits(typing: Any, tiles: Any, tile: Any, column: Any, word: Any) -> Any:
    """`np.bitwise_count(tiles[tile, column] & word)`, for tiles of 64-bit words."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = _load(context, builder, signature, arguments)
        both = builder.and_(words, _broadcast(builder, arguments[3]))
        counts = _call(builder, f"llvm.ctpop.v{WIDTH}i64", both)
        # Before AVX-512, only 32-bit integers convert a vector at a time.
        return builder.sitofp(builder.trunc(counts, ir.VectorType(_INDEX, WIDTH)), _VECTOR)

    return _LANES(tiles, types.intp, types.intp, types.uint64), generate


@intrinsic
def prefetch(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """Start to fetch `rows[row, column]` from memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(rows)(context, builder, arguments[0])
        cell = cgutils.get_item_pointer(context, builder, rows, view, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = _INDEX(0), _INDEX(3), _INDEX(1)
        builder.call(fetch, [builder.bitcast(cell, kind.args[0]), for_reading, keep_close, as_data])
        return context.get_dummy_value()

    return types.void(rows, types.intp, types.intp), generate


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
    generate = _generator(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for kinds in [(_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)]:
        lower_builtin(symbol, *kinds)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
