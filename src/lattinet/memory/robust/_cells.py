"""What each cell of a probe says, before any pattern is considered.

A cell stands for an interval, because values may have been rounded or clipped. Its `chance` is the
probability of that interval if the cell has nothing to do with the pattern. Agreement on a rare
value then counts for much, and agreement on the black of a blacked-out image for almost nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner

# On the standard scale, values are clipped here, so that sums of their squares fit in float32.
FARTHEST = 1e6
# The least difference that counts. It is about a hundred roundings of a float32 near 1.
FINEST = 1e-5
# The reach of an interval that has no end, as that of a clipped value.
OPEN = 1e9
# Cells come in random order, so this many are enough for a first look at a pattern or a kind.
TRIAL = 128
# A lead, in nats, that no further cells or kinds of damage are likely to overturn.
DECISIVE = 30.0

CELL = np.dtype(
    [
        ("column", np.int32),
        ("unit", np.float32),  # How far an offset to the whole row moves this cell.
        ("zero", np.float32),  # Where the user's 0 lies.
        ("floor", np.float32),  # The lowest that erosion goes.
        ("ceiling", np.float32),  # The highest that dilation goes.
        ("down", np.float32),  # A pixel's place, from the middle of the image.
        ("across", np.float32),
        ("value", np.float32),
        ("below", np.float32),  # The interval is [value - below, value + above].
        ("above", np.float32),
        ("chance", np.float32),
        ("discount", np.float32),  # The fraction taken off the chance, for the histogram's overfit.
        ("trust", np.float32),  # A first guess, in (0, 1], at how much the cell tells.
    ]
)
# A table's cell is trusted less past this many deviations, where clean values are rare.
_OUTLIER = 5.0
# A histogram overrates the sample that it was made from, by about this fraction a cell. Sharp peaks
# are real, and are left as they are.
_OVERFIT = 0.1
# No cell is ignored, because a probe may consist of nothing but crowded values.
_LEAST_TRUST = 0.005


class Fit(NamedTuple):
    """What a kind of damage leaves unexplained in each cell, and how much that counts."""

    residuals: np.ndarray
    weights: np.ndarray


@compiled(_nrt=False)
def chances_by_probe(probes: np.ndarray, orders: np.ndarray, cells: np.ndarray) -> None:
    """Take chances from each probe's own histogram. `orders` sorts each probe."""
    for row in range(len(probes)):
        _bin(probes[row], orders[row], cells[row])


@inner
def _bin(probe: np.ndarray, order: np.ndarray, cells: np.ndarray) -> None:
    """Bins hold about the square root of the number of cells. A common value has its own."""
    seen = len(probe)
    while seen and probe[order[seen - 1]] == np.inf:
        seen -= 1
    full = int(math.sqrt(seen)) + 1
    start = opened = seen - seen  # A literal 0 would compile the callee twice.
    while start < seen:
        value, stop = probe[order[start]], start + 1
        while stop < seen and probe[order[stop]] == value:
            stop += 1
        down = value - probe[order[start - 1]] if start else np.inf
        up = probe[order[stop]] - value if stop < seen else np.inf
        # The interval is as wide as the step to the next value. A common value may be rounded more.
        half = max(min(down, up, 1.0 if stop - start < full else 4.0), FINEST) / 2
        repeated = stop - start > 1
        for rank in range(start, stop):
            cell = cells[order[rank]]
            cell.below = OPEN if repeated and start == 0 else half
            cell.above = OPEN if repeated and stop == seen else half
            cell.chance = (stop - start) / seen
            cell.trust = min(1.0, (full / (stop - start)) ** 2)
        alone = stop - start >= full or (repeated and (start == 0 or stop == seen))
        if alone or stop - opened >= full or stop == seen:
            _spread(probe, order, cells, opened, start if alone else stop, seen)
            opened = stop
        start = stop
    # Values three times as dense as an even spread are probably damage, and lose trust.
    crowded = max(1.0, 3 / (probe[order[seen - 1]] - probe[order[0]] + FINEST))
    for cell in cells:
        width = cell.below + cell.above
        if cell.value < np.inf and width < OPEN:
            density = cell.chance / width
            cell.trust = min(cell.trust, max((crowded / density) ** 3, _LEAST_TRUST))
            cell.discount = _OVERFIT * min(1.0, density**-2)
            cell.chance *= 1 - cell.discount


@inner
def _spread(
    probe: np.ndarray, order: np.ndarray, cells: np.ndarray, start: int, stop: int, seen: int
) -> None:
    """Spread a bin's probability evenly over its width."""
    if start < stop:
        first, last = order[start], order[stop - 1]
        reach = probe[last] - probe[first]
        margins = max(cells[first].below + cells[last].above, reach / max(stop - start - 1, 1))
        density = (stop - start) / seen / (reach + margins)
        for rank in range(start, stop):
            cell = cells[order[rank]]
            cell.chance = density * (cell.below + cell.above)


@compiled(_nrt=False)
def chances_by_column(probes: np.ndarray, ranked: np.ndarray, cells: np.ndarray) -> None:
    """Take chances from each column's stored values, and from a long-tailed law between them."""
    size = ranked.shape[1]
    for index in range(probes.size):
        column, row = divmod(index, len(probes))
        value, cell = probes[row, column], cells[row, column]
        values = ranked[column]
        start, width, fraction = np.searchsorted(values, value - FINEST / 2), FINEST, 0.0
        if start < size and values[start] < value + FINEST / 2:
            stop = np.searchsorted(values, value + FINEST / 2)
            down = value - values[start - 1] if start else 2.0
            up = values[stop] - value if stop < size else 2.0
            width = max(min(down, up, 2.0), FINEST)
            fraction = (stop - start) / (size + 1) if stop - start > 1 else 0.0
        cell.below = cell.above = width / 2
        # Cauchy's law, with a longer tail still for slips such as a factor of 100.
        density = max(1 / (math.pi * (1 + value * value)), 0.03 / (1 + abs(value)))
        cell.chance = min(1.0, max(fraction, width * density))
        cell.trust = 1 / max(1.0, abs(value) / _OUTLIER)
