"""Oblivious trees in vector instructions: a vector of rows finds its leaves, and looks them up.

A table of floats is kept as four planes, one for each byte of a float, because every kind of
processor can look bytes up in a register. The floats come back whole, so all give the same bits.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
from llvmlite import binding, ir

from lattinet._kernels.emitter import Array, Emitter, Index, emitted
from lattinet._kernels.values import INT32, Value, call_llvm
from lattinet._kernels.vector import FEATURES, aligned

PAGE_LEVELS = 6
PAGE = 1 << PAGE_LEVELS  # The leaves that one lookup reaches. A deeper tree has several pages.
_IS_ARM = binding.get_process_triple().startswith(("aarch64", "arm64"))
LANES = 64 if "+avx512vbmi" in FEATURES else 32 if "+avx2" in FEATURES else 16


def as_planes(pages: np.ndarray) -> np.ndarray:
    """Turn a last axis of `PAGE` floats into 4 by `PAGE` bytes."""
    planes = aligned((*pages.shape[:-1], 4, PAGE), np.uint8)
    planes.swapaxes(-1, -2)[:] = np.ascontiguousarray(pages, np.float32)[..., None].view(np.uint8)
    return planes


def as_cuts(
    inputs: np.ndarray, lows: np.ndarray, highs: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Take trees by levels, and add an axis of what `place_rows` reads of each.

    A byte fills a 32-bit word, since a word is copied to every lane at no cost.
    """
    spans, bits = highs - lows, (used & (lows <= highs)) << np.arange(used.shape[1])
    words = [each.astype(np.uint32) * 0x01010101 for each in (lows, spans, bits)]
    return np.stack([inputs.astype(np.uint32), *words], axis=-1)


@emitted()
def place_rows(
    emit: Emitter, cuts: Array, depth: Index, bins: Array, start: Index, leaves: Array
) -> None:
    """Find the `leaves` of the rows from `start` on, in the order that `add_leaves` takes them.

    A level adds its bit where its line of `bins` lies from its low to its high. The first
    `PAGE_LEVELS` are read whatever the `depth`, and `leaves` is a whole number of `LANES` long.
    """

    def add_levels(levels: Sequence[Value | int], *, is_first: bool) -> None:
        lines = [bins.at(cuts.load(level, 0).to(np.intp), start).flat for level in levels]
        words = [[_as_bytes(cuts.load(level, at)) for at in (1, 2, 3)] for level in levels]
        with emit.loop(0, leaves.shape[0], LANES) as row:
            found = emit.constant(0, np.uint8, LANES)
            for line, (low, span, bit) in zip(lines, words, strict=True):
                found = _at_most(line.load(row, lanes=LANES) - low, span).where(found + bit, found)
            found = _spread_out(found)
            leaves.store(found if is_first else found + leaves.load(row, lanes=LANES), row)

    add_levels(range(PAGE_LEVELS), is_first=True)
    with emit.loop(PAGE_LEVELS, depth) as level:
        add_levels([level], is_first=False)


@emitted()
def add_leaves(emit: Emitter, planes: Array, depth: Index, leaves: Array, totals: Array) -> None:
    """Add to `totals` what each of the `leaves` finds in a tree's pages, which begin `planes`."""

    def add(n_deeper: int) -> None:
        starts = range(0, 4 * PAGE << n_deeper, 4 * PAGE)
        with emit.loop(0, leaves.shape[0], LANES) as row:
            own, found = leaves.load(row, lanes=LANES), []
            places = own & (PAGE - 1) if n_deeper else own
            for byte in range(4):
                pages = [_look_up(planes.flat.at(start + byte * PAGE), places) for start in starts]
                for level in range(n_deeper):
                    is_even = (own & (own.like(PAGE) << level)).equals(0)
                    pages = list(map(is_even.where, pages[::2], pages[1::2]))
                found += pages
            for quarter, floats in enumerate(_as_floats(found)):
                place = row + quarter * floats.lanes
                totals.store(totals.load(place, lanes=floats.lanes) + floats, place)

    for n_deeper in range(3):
        with emit.when(depth.max(PAGE_LEVELS).equals(PAGE_LEVELS + n_deeper)):
            add(n_deeper)


@emitted()
def count_below(emit: Emitter, edges: Array, start: Index, value: Value) -> Index:
    """How many of the sixteen `edges` from `start` on are less than `value`."""
    return (edges.load(start, lanes=16) < value).bits().call("ctpop")


def _as_bytes(word: Value) -> Value:
    words = word.spread(LANES // 4)
    return Value(word.builder, word.builder.bitcast(words.raw, ir.VectorType(ir.IntType(8), LANES)))


def _at_most(a: Value, b: Value) -> Value:
    return Value(a.builder, a.builder.icmp_unsigned("<=", a.raw, b.raw))


def _look_up(table: Array, places: Value) -> Value:
    """Each lane's byte among the `PAGE` of `table`. LLVM has no general form of this."""
    builder, kind = places.builder, places.raw.type

    def call(name: str, *arguments: Value) -> Value:
        return Value(builder, call_llvm(builder, name, kind, *(each.raw for each in arguments)))

    if LANES == 64:
        return call("llvm.x86.avx512.permvar.qi.512", table.load(lanes=PAGE), places)
    pieces = {first: table.load(first, lanes=16) for first in range(0, PAGE, 16)}
    if _IS_ARM:
        return call("llvm.aarch64.neon.tbl4.v16i8", *pieces.values(), places)
    if "+ssse3" in FEATURES:  # A place whose top bit is set gives 0.
        name = "llvm.x86.avx2.pshuf.b" if LANES == 32 else "llvm.x86.ssse3.pshuf.b.128"
        found = (
            call(name, piece.shuffled(piece, range(LANES)), (places - first).call("uadd.sat", 112))
            for first, piece in pieces.items()
        )
        return reduce(or_, found)
    picked = kind(None)
    for lane in map(INT32, range(LANES)):
        place = Value(builder, builder.extract_element(places.raw, lane)).to(np.intp)
        picked = builder.insert_element(picked, table.load(place).raw, lane)
    return Value(builder, picked)


def _as_floats(planes: list[Value]) -> list[Value]:
    """Join four vectors of bytes into four of floats, within each run of 16 bytes."""
    low, high = _interleaved(planes[0], planes[1], 1), _interleaved(planes[2], planes[3], 1)
    kind, builder = ir.VectorType(ir.FloatType(), LANES // 4), planes[0].builder
    joined = [each for pair in zip(low, high, strict=True) for each in _interleaved(*pair, 2)]
    return [Value(builder, builder.bitcast(each.raw, kind)) for each in joined]


def _interleaved(a: Value, b: Value, size: int) -> list[Value]:
    """Take `size` bytes from each in turn: from each run's first half, then from its second."""
    places = np.arange(2 * LANES).reshape(2, -1, 2, 8 // size, size).transpose(2, 1, 3, 0, 4)
    return [a.shuffled(b, half.ravel().tolist()) for half in places]


def _spread_out(rows: Value) -> Value:
    """Reorder the rows so that `_as_floats` gives them in their first order."""
    places = np.arange(LANES).reshape(4, -1, 4).swapaxes(0, 1)
    return rows.shuffled(rows, places.ravel().tolist())
