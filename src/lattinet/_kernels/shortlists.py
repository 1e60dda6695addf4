"""The three vector steps of pruning: bound each step, shortlist some, and fold those in."""

from functools import reduce

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Index, Variable, emitted
from lattinet._kernels.operators import fold, identity
from lattinet._kernels.values import Value
from lattinet._kernels.vector import VECTOR_BYTES
from lattinet.algebra import OPERATIONS

GROUP = 64  # Steps tested at once, a bit for each.
_MAX_PLUS = OPERATIONS["max_plus"]
# For each byte, the places of its set bits, first in a row of eight.
BIT_PLACES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(
    np.int32
)


@emitted(gives=lambda a, *_: a.dtype)
def bound_steps(
    emit: Emitter, a: Array, row: Index, tops: Array, block: Index, bounds: Array, picks: Array
) -> Value:
    """Set `bounds` to `a[row] + tops[block]`, and pick the best step of each lane.

    Gives the highest bound.
    """
    counter = np.dtype(f"i{a.dtype.itemsize}")
    best = Variable(identity(emit, _MAX_PLUS, a))
    best_vector = Variable(emit.constant(0, counter, a.lanes))

    def visit(step: Value) -> None:
        bound = a.vector(row, step) + tops.vector(block, step)
        bounds.store(bound, step)
        here = (step // a.lanes).to(counter)
        best_vector.value = (bound > best.value).where(here, best_vector.value)
        best.value = bound.max(best.value)

    emit.cover(a.shape[1], a.lanes, visit)
    picks.store(best_vector.value.to(np.int32) * a.lanes + emit.arange(a.lanes))
    return best.value.across(Value.max)


@emitted()
def shortlist(
    emit: Emitter, bounds: Array, low: Value, high: Value, bit_places: Array, picks: Array
) -> Index:
    """Pick the steps whose bound is over `low` and at most `high`, and give their number."""
    count = Variable(emit.constant(0))
    if not low.is_float:  # Numba's arithmetic widens whole numbers.
        low, high = low.to(bounds.dtype), high.to(bounds.dtype)
    with emit.loop(0, bounds.shape[0], GROUP) as start:
        word = emit.constant(0)
        for place in range(0, GROUP, bounds.lanes):
            bound = bounds.vector(start + place)
            word |= ((bound > low) & (bound <= high)).bits() << place
        # Writing eight picks for every byte, and keeping only the real ones, needs no branch.
        with emit.when(~word.equals(0)):
            base = start.to(np.int32).spread(8)
            for place in range(0, GROUP, 8):
                byte = (word >> place) & 255
                picks.store(bit_places.flat.load(byte * 8, lanes=8) + (base + place), count.value)
                count.value += byte.call("ctpop")
    return count.value


@emitted(gives=lambda a, *_: a.dtype)
def fold_steps(
    emit: Emitter,
    a: Array,
    row: Index,
    panels: Index,
    panel_vectors: int,
    centres: Array,
    out: Array,
    block: Index,
    vectors: int,
    picks: Array,
    count: Index,
) -> Value:
    """Fold the picked steps into one block of `out[row]`, which is `vectors` wide.

    Gives the least of the block less its centres: a step whose bound is less cannot win.
    """
    lanes, pitch = a.lanes, panel_vectors * VECTOR_BYTES
    packed = emit.memory(panels, a.dtype, a.shape[1] * pitch, pitch, a.dtype.itemsize)
    places = [block * vectors + place for place in range(vectors)]
    weights = [packed.at(x // panel_vectors, 0, x % panel_vectors * lanes) for x in places]
    totals = [Variable(out.vector(row, place * lanes)) for place in places]
    with emit.loop(0, count) as pick:
        step = picks.flat.load(pick).to(np.intp)
        factor = a.at(row).flat.load(step).spread(lanes)
        for total, column in zip(totals, weights, strict=True):
            fold(_MAX_PLUS, total, factor, column.vector(0, step))
    levels = []
    for total, place in zip(totals, places, strict=True):
        out.store(total.value, row, place * lanes)
        levels.append(total.value - centres.flat.vector(place * lanes))
    return reduce(Value.min, levels).across(Value.min)
