"""The three vector steps of pruning: survey what each step promises, shortlist some, take them."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lattinet._kernels.vector import VECTOR_BYTES, Vectors, index, spread
from lattinet.algebra import OPERATIONS

GROUP = 64  # Steps tested at once, a bit for each.
_MAX_PLUS = OPERATIONS["max_plus"]
_pick = ir.IntType(32)
# For each byte, the places of its set bits, first in a row of eight.
BIT_PLACES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(
    np.int32
)


@intrinsic
def survey(_: Any, a: Any, row: Any, tops: Any, block: Any, promises: Any, picks: Any) -> Any:
    """Set `promises` to `a[row] + tops[block]`, and pick the best step of each lane.

    Gives the number of picks, and the best promise.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd = Vectors(context, builder, a.dtype)
        probe, top = simd.locate(a, *arguments[:2])[0], simd.locate(tops, *arguments[2:4])[0]
        target, picked = simd.locate(promises, arguments[4])[0], simd.locate(picks, arguments[5])[0]
        depth, counter = simd.shape(a, arguments[0])[1], ir.IntType(8 * simd.dtype.itemsize)
        best = cgutils.alloca_once_value(builder, simd.identity(_MAX_PLUS))
        places = cgutils.alloca_once_value(builder, ir.VectorType(counter, simd.lanes)(None))

        def visit(offset: Any) -> None:
            offer = simd.plus(*(simd.load(simd.step(line, offset)) for line in (probe, top)))
            simd.store(offer, simd.step(target, offset))
            held, place = builder.load(best), builder.udiv(offset, index(VECTOR_BYTES))
            here = simd.spread(builder.trunc(place, counter))
            wins = simd.compare(">", offer, held)
            builder.store(builder.select(wins, here, builder.load(places)), places)
            builder.store(simd.max(offer, held), best)

        simd.cover(depth, visit)
        steps = ir.VectorType(_pick, simd.lanes)
        widen = builder.zext if counter.width < _pick.width else builder.trunc
        firsts = builder.mul(widen(builder.load(places), steps), steps([simd.lanes] * simd.lanes))
        chosen = builder.add(firsts, steps(list(range(simd.lanes))))
        builder.store(chosen, simd.pointer(picked, steps), align=1)
        results = index(simd.lanes), simd.across("max", builder.load(best))
        return context.make_tuple(builder, signature.return_type, results)

    result = types.Tuple((types.intp, a.dtype))
    return result(a, types.intp, tops, types.intp, promises, picks), generate


@intrinsic
def shortlist(_: Any, promises: Any, low: Any, high: Any, bit_places: Any, picks: Any) -> Any:
    """Pick the steps that promise more than `low` and at most `high`, and give their number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd, eight = Vectors(context, builder, promises.dtype), ir.VectorType(_pick, 8)
        source, table, picked = (
            simd.locate(signature.args[place], arguments[place])[0] for place in (0, 3, 4)
        )
        low, high = map(simd.spread, arguments[1:3])
        count, end = (
            cgutils.alloca_once_value(builder, index(0)),
            simd.shape(promises, arguments[0])[0],
        )
        with cgutils.for_range_slice(builder, index(0), end, index(GROUP)) as (start, _):
            word = index(0)
            for place in range(0, GROUP, simd.lanes):
                offer = simd.load(simd.step(source, simd.step(start, place), simd.dtype.itemsize))
                flags = builder.and_(simd.compare(">", offer, low), simd.compare("<=", offer, high))
                bits = builder.zext(builder.bitcast(flags, ir.IntType(simd.lanes)), index)
                word = builder.or_(word, builder.shl(bits, index(place)))
            # Writing eight picks for every byte, and keeping only the real ones, needs no branch.
            with builder.if_then(cgutils.is_not_null(builder, word)):
                base = spread(builder, builder.trunc(start, _pick), 8)
                for place in range(0, GROUP, 8):
                    byte = builder.and_(builder.lshr(word, index(place)), index(255))
                    steps = builder.load(simd.pointer(simd.step(table, byte, 32), eight), align=1)
                    steps = builder.add(steps, builder.add(base, eight([place] * 8)))
                    kept = builder.load(count)
                    builder.store(steps, simd.pointer(simd.step(picked, kept, 4), eight), align=1)
                    builder.store(builder.add(kept, builder.ctpop(byte)), count)
        return builder.load(count)

    return types.intp(promises, promises.dtype, promises.dtype, bit_places, picks), generate


@intrinsic(prefer_literal=True)
def take(
    _: Any,
    vectors: Any,
    panel_vectors: Any,
    panels: Any,
    a: Any,
    row: Any,
    centres: Any,
    out: Any,
    block: Any,
    picks: Any,
    count: Any,
) -> Any:
    """Fold the picked steps into one block of `out[row]`, which is `vectors` wide.

    Gives the least of the block less its centres: what a step must now promise to matter.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd, (panels, row, block, count) = (
            Vectors(context, builder, a.dtype),
            (arguments[i] for i in (2, 4, 7, 9)),
        )
        width, in_panel = vectors.literal_value, index(panel_vectors.literal_value)
        pitch, depth = panel_vectors.literal_value * VECTOR_BYTES, simd.shape(a, arguments[3])[1]
        probe, picked = simd.locate(a, arguments[3], row)[0], simd.locate(picks, arguments[8])[0]
        line, middle = simd.locate(out, arguments[6], row)[0], simd.locate(centres, arguments[5])[0]
        places = [simd.step(index(place), block, width) for place in range(width)]
        cells = [simd.step(line, place, VECTOR_BYTES) for place in places]
        totals = [cgutils.alloca_once_value(builder, simd.load(cell)) for cell in cells]
        columns = [
            simd.step(
                simd.step(panels, builder.mul(builder.udiv(place, in_panel), depth), pitch),
                builder.urem(place, in_panel),
                VECTOR_BYTES,
            )
            for place in places
        ]
        with cgutils.for_range(builder, count) as loop:
            step = builder.load(simd.pointer(simd.step(picked, loop.index, 4), _pick))
            step = builder.zext(step, index)
            factor = simd.spread(simd.load_one(simd.step(probe, step, simd.dtype.itemsize)))
            for total, column in zip(totals, columns, strict=True):
                simd.fold(_MAX_PLUS, total, factor, simd.load(simd.step(column, step, pitch)))
        levels = []
        for total, cell, place in zip(totals, cells, places, strict=True):
            simd.store(builder.load(total), cell)
            centre = simd.load(simd.step(middle, place, VECTOR_BYTES))
            levels.append(simd.minus(builder.load(total), centre))
        return simd.across("min", reduce(simd.min, levels))

    integer = types.intp
    return a.dtype(
        vectors, panel_vectors, integer, a, integer, centres, out, integer, picks, integer
    ), generate
