"""The vector steps of the ensembles' loops, on 16-bit whole numbers.

The widths are fixed, and LLVM splits them to suit the processor, so every machine gets the same
answers. Arrays are C-contiguous, and nothing here checks an index.
"""

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Index, Intrinsic, emitted

PROJECTIONS = 32  # In each member: one 512-bit vector. Model files depend on this.
TILE = 64  # Rows that meet a box at once, so that each bound is fetched once for two vectors.


def _nearer(summed: bool) -> Intrinsic:
    @emitted()
    def nearer(
        emit: Emitter,
        tile: Array,
        bounds: Array,
        penalties: Array,
        box: Index,
        least: Array,
        slot: Index,
    ) -> None:
        total, fold = None, "sadd.sat" if summed else "smax"
        # As flat runs, every load is a constant distance from one of two addresses.
        projections, sides = tile.flat, bounds.at(box).flat
        for projection in range(PROJECTIONS):
            values = projections.load(projection * TILE, lanes=TILE)
            low, high = sides.load(projection), sides.load(PROJECTIONS + projection)
            if summed:
                excess = values.call("smax", low) - values.call("smin", high)
            else:
                excess = (low - values).call("smax", values - high)
            total = excess if total is None else total.call(fold, excess)
        assert total is not None
        residuals = total.call("sadd.sat", penalties.load(box))
        least.store(residuals.call("smin", least.load(slot, lanes=TILE)), slot)

    return nearer


# nearer(tile, bounds, penalties, box, least, slot) lowers `least[slot]` to a tile's residuals in
# a box. The tile is PROJECTIONS by TILE, bounds are boxes by 2 by PROJECTIONS, and no value is
# negative. A residual is the box's penalty plus the worst excess over its bounds (a max-plus
# product), or plus the sum of those above zero.
nearer_by_worst = _nearer(summed=False)
nearer_by_sum = _nearer(summed=True)


@emitted()
def widen(emit: Emitter, bounds: Array, box: Index, values: Array, row: Index) -> None:
    """Stretch a box's bounds to hold `values[row]`."""
    new = values.load(row, lanes=PROJECTIONS)
    for side, fold in enumerate(("smin", "smax")):
        bounds.store(bounds.load(box, side, lanes=PROJECTIONS).call(fold, new), box, side)


@emitted()
def tally(
    emit: Emitter, counts: Array, label: Index, values: Array, row: Index, cuts: Array
) -> None:
    """`counts[label] += values[row] <= cuts`, with 32-bit counts."""
    left = values.load(row, lanes=PROJECTIONS) <= cuts.load(lanes=PROJECTIONS)
    counts.store(counts.load(label, lanes=PROJECTIONS) + left.to(np.int32), label)


@emitted()
def swap(emit: Emitter, values: Array, one: Index, other: Index) -> None:
    """Exchange two rows of projection values."""
    first, second = values.load(one, lanes=PROJECTIONS), values.load(other, lanes=PROJECTIONS)
    values.store(first, other)
    values.store(second, one)
