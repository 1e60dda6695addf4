"""The vector steps of the ensembles' loops, on 16-bit whole numbers.

The widths are fixed, and LLVM splits them to suit the processor, so every machine gets the same
answers. Arrays are C-contiguous, and nothing here checks an index.
"""

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Index, Variable, emitted
from lattinet._kernels.values import Value

PROJECTIONS = 32  # In each member: one 512-bit vector. Model files depend on this.
TILE = 64  # Rows that meet a box at once, so that each bound is fetched once for two vectors.
TOP, MIDDLE = 2**15 - 1, 2**14  # The greatest value on a projection, and that of the data's centre.


@emitted()
def project_tile(
    emit: Emitter,
    coordinates: Array,
    start: Index,
    terms: Array,
    weights: Array,
    out: Array,
    at: Index,
) -> None:
    """Write the values of up to `TILE` rows from `start` on, to the lines of `out` from `at` on.

    `coordinates` is lines by rows, and `terms` and `weights` are projections by terms.
    """
    assert isinstance(coordinates.strides[-1], int), "The coordinates must be contiguous."
    n_rows = (coordinates.shape[1] - start).min(TILE)

    def project(first: Value | int, lanes: int, mask: Value | None) -> None:
        with emit.loop(0, terms.shape[0]) as projection:
            total = Variable(emit.constant(MIDDLE + 0.5, np.float32, lanes))
            with emit.loop(0, terms.shape[1]) as term:
                weight, line = weights.load(projection, term), terms.load(projection, term)
                with emit.when(~weight.equals(0)):
                    own = coordinates.load(line.to(np.intp), start + first, lanes=lanes, mask=mask)
                    total.value += weight * own
            values = total.value.max(0).min(TOP).to(np.int32).to(np.int16)
            out.store(values, projection, at + first, mask=mask)

    with emit.when(n_rows.equals(TILE)):
        project(0, TILE, None)
    with emit.loop(0, n_rows % TILE, 8) as first:  # Narrow steps keep one row quick.
        project(first, 8, emit.leading(n_rows - first, 8))


@emitted()
def nearer_by_sum(
    emit: Emitter,
    tile: Array,
    bounds: Array,
    penalties: Array,
    box: Index,
    least: Array,
    slot: Index,
) -> None:
    """Lower `least[slot]` to a tile's residuals: a box's penalty plus the excesses over its bounds.

    The tile is PROJECTIONS by TILE, bounds are boxes by 2 by PROJECTIONS, and no value is negative.
    """
    # As flat runs, every load is a constant distance from one of two addresses.
    total, projections, sides = None, tile.flat, bounds.at(box).flat
    for projection in range(PROJECTIONS):
        values = projections.load(projection * TILE, lanes=TILE)
        low, high = sides.load(projection), sides.load(PROJECTIONS + projection)
        excess = values.call("smax", low) - values.call("smin", high)
        total = excess if total is None else total.call("sadd.sat", excess)
    assert total is not None
    residuals = total.call("sadd.sat", penalties.load(box))
    least.store(residuals.call("smin", least.load(slot, lanes=TILE)), slot)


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
