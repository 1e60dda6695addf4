"""One row against a run of boxes, with sixteen boxes in each vector.

A 32-bit lane holds a pair of projections, so a row's values are copied to every lane at no cost.
"""

import numpy as np
from llvmlite import ir

from lattinet._kernels.boxes import PROJECTIONS, TILE
from lattinet._kernels.emitter import Array, Emitter, Index, Variable, emitted
from lattinet._kernels.values import Value

GROUP = 16
_PAIRS = PROJECTIONS // 2


def as_groups(bounds: np.ndarray) -> np.ndarray:
    """Take a multiple of `GROUP` boxes, and view them as groups by pairs by sides by boxes."""
    return bounds.view(np.int32).reshape(-1, GROUP, 2, _PAIRS).transpose(0, 3, 2, 1)


@emitted()
def turn_tile(emit: Emitter, tiles: Array, out: Array) -> None:
    """Write `tiles[0]`, projections by `TILE` rows, to `out` as rows. `tiles[1]` is spare room.

    Interleaving an array's halves moves the top bit of each index to the bottom.
    """
    half, n_rounds = PROJECTIONS * TILE // 2, PROJECTIONS.bit_length() - 1
    order = np.arange(2 * PROJECTIONS).reshape(2, -1).T.ravel().tolist()
    for turn in range(n_rounds):
        source = tiles.at(turn % 2).flat
        target = (tiles.at(1 - turn % 2) if turn < n_rounds - 1 else out).flat
        with emit.loop(0, emit.constant(half), PROJECTIONS) as at:
            first, second = (source.load(at + start, lanes=PROJECTIONS) for start in (0, half))
            target.store(first.shuffled(second, order), 2 * at)


@emitted()
def find_residuals(
    emit: Emitter, row: Array, bounds: Array, penalties: Array, first: Index, end: Index, out: Array
) -> None:
    """Write a row's residual in each box of the groups `first` to `end`, a line of `out` each.

    That is the box's penalty plus the row's worst excess over its bounds, a max-plus product.
    """
    pairs = [_as(row.load(2 * pair, lanes=2), 32, 1) for pair in range(_PAIRS)]
    values = [_as(pair.shuffled(pair, [0] * GROUP), 16, 2 * GROUP) for pair in pairs]
    with emit.loop(first, end) as group:
        sides, worst = bounds.at(group).flat, []
        for pair, own in enumerate(values):
            low, high = (
                _as(sides.load((2 * pair + side) * GROUP, lanes=GROUP), 16, 2 * GROUP)
                for side in (0, 1)
            )
            worst.append((low - own).call("smax", own - high))
        while len(worst) > 1:
            worst = [a.call("smax", b) for a, b in zip(worst[::2], worst[1::2], strict=True)]
        both = _as(worst[0], 32, GROUP)
        excess = (both >> 16).max(both << 16 >> 16)
        out.store(excess + penalties.load(group, lanes=GROUP), group - first)


@emitted()
def find_least(emit: Emitter, residuals: Array, start: Index, stop: Index, out: Array) -> None:
    """Write each of `GROUP` rows' least residual, among the boxes `start` to `stop`, or else 0.

    `residuals` is groups by rows by boxes.
    """
    least = [Variable(emit.constant(2**31 - 1, np.int32, GROUP)) for _ in range(GROUP)]
    with emit.loop(start // GROUP, (stop + GROUP - 1) // GROUP) as group:
        boxes = emit.arange(GROUP) + (group * GROUP).to(np.int32)
        is_own = (boxes >= start.to(np.int32)) & (boxes < stop.to(np.int32))
        for row, each in enumerate(least):
            found = residuals.at(group).flat.load(row * GROUP, lanes=GROUP)
            each.value = is_own.where(found.min(each.value), each.value)
    rows, evens, odds = [each.value for each in least], *(range(at, 2 * GROUP, 2) for at in (0, 1))
    while len(rows) > 1:  # Each round halves the lanes that a row has.
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [a.shuffled(b, evens).min(a.shuffled(b, odds)) for a, b in pairs]
    out.store(rows[0].max(0))


def _as(vector: Value, bits: int, lanes: int) -> Value:
    kind = ir.VectorType(ir.IntType(bits), lanes)
    return Value(vector.builder, vector.builder.bitcast(vector.raw, kind))
