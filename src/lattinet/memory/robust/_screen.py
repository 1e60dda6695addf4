"""One sweep over all patterns, which shortlists those that some kind of damage could favour."""

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import (
    WIDTH,
    if_less,
    in_lane,
    load,
    magnitude,
    maximum,
    minimum,
    singles,
    store,
    total,
)
from lattinet.memory.robust._cells import FINEST
from lattinet.memory.robust._evidence import leader

# The rows of the table of costs. In each, lower is better.
MANHATTAN, EUCLIDEAN, AGREEMENT, SHAPE, ERODED, DILATED = range(6)
N_COSTS = 6
# Which cost names the pattern for each place on the shortlist. A one-sided cost is right at once or
# not at all, so the general costs get the later places.
_TURNS = (*range(N_COSTS), *(EUCLIDEAN, SHAPE, AGREEMENT, MANHATTAN) * 2, EUCLIDEAN, SHAPE)
# Cells stop agreeing at this many deviations, which allows slight noise on the intact ones.
_NEAR = 0.15
# One-sided damage never moves a cell the other way, so such a step costs this many times more.
_WRONG_WAY = 30.0


@inner
def _measure(cells: np.ndarray, blocks: np.ndarray, costs: np.ndarray) -> None:
    """Fill `costs`, which is blocks by costs by lanes."""
    units = level = usual = np.float32(0)
    for cell in cells:
        units += cell.trust * cell.unit * cell.unit
        level += cell.trust * cell.unit * (cell.value - cell.zero)
        usual -= cell.trust * cell.unit * cell.zero
    # The offsets of the probe and of the mean pattern. Removing them keeps float32 sums small.
    level, usual = level / units, usual / units

    for block in range(len(blocks)):
        distance = surplus = squared = agreement = singles(0)
        along_offset = along_probe = energy = singles(0)
        for cell in cells:
            x = load(blocks, block * blocks.shape[1] + cell.column)
            step = (x - cell.value) * cell.trust
            surplus += step
            distance += magnitude(step)
            gap = magnitude(x - cell.value)
            agreement += if_less(gap, FINEST, -_NEAR, minimum(gap, _NEAR)) * cell.trust
            squared += gap * gap
            x -= cell.zero + usual * cell.unit
            trusted = x * cell.trust
            along_offset += trusted * cell.unit
            along_probe += trusted * (cell.value - cell.zero - level * cell.unit)
            energy += trusted * x
        variance = maximum(energy - along_offset * along_offset / units, 1e-6 * energy + 1e-12)
        explained = along_probe * along_probe / variance
        row = block * N_COSTS
        store(costs, row + MANHATTAN, distance)
        store(costs, row + EUCLIDEAN, squared)
        store(costs, row + AGREEMENT, agreement)
        # A negative is rarer than a positive, so it counts for a little less.
        store(costs, row + SHAPE, explained * if_less(along_probe, 0, -0.8, -1))
        store(costs, row + ERODED, distance + _WRONG_WAY * (distance - surplus))
        store(costs, row + DILATED, distance + _WRONG_WAY * (distance + surplus))


@inner
def shortlist(
    cells: np.ndarray, blocks: np.ndarray, n_patterns: int, costs: np.ndarray, chosen: np.ndarray
) -> None:
    """Fill `chosen` with distinct patterns, letting the costs take turns at naming their best."""
    if n_patterns <= WIDTH:
        for place in range(WIDTH):
            chosen[place] = min(place, n_patterns - 1)
        return
    _measure(cells, blocks, costs)
    for padding in range(n_patterns, len(blocks) * WIDTH):
        _rule_out(padding, costs)
    for place in range(WIDTH):
        best, where = singles(np.inf), singles(0)
        for block in range(len(blocks)):
            cost = load(costs, block * N_COSTS + _TURNS[place])
            best, where = minimum(cost, best), if_less(cost, best, block, where)
        lane = leader(0 - best)
        chosen[place] = int(total(in_lane(lane, where, 0))) * WIDTH + lane
        _rule_out(chosen[place], costs)


@inner
def _rule_out(pattern: int, costs: np.ndarray) -> None:
    for kind in range(N_COSTS):
        costs[pattern // WIDTH, kind, pattern % WIDTH] = np.inf
