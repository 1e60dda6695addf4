"""One sweep over all patterns, which shortlists those that some kind of damage could favour."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import (
    WIDTH,
    if_less,
    load,
    magnitude,
    maximum,
    minimum,
    singles,
    store,
)
from lattinet.memory.robust._cells import FINEST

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


class Leaders(NamedTuple):
    """For each cost and lane: the lowest cost, and the block that has it."""

    costs: np.ndarray
    blocks: np.ndarray


@inner
def measure(cells: np.ndarray, blocks: np.ndarray, costs: np.ndarray) -> None:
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
def shortlist(costs: np.ndarray, n_patterns: int, leaders: Leaders, chosen: np.ndarray) -> None:
    """Fill `chosen` with distinct patterns, letting the costs take turns at naming their best."""
    if n_patterns <= WIDTH:
        for place in range(WIDTH):
            chosen[place] = min(place, n_patterns - 1)
        return
    for place in range(n_patterns, len(costs) * WIDTH):
        for kind in range(N_COSTS):
            costs[-1, kind, place % WIDTH] = np.inf
    for kind in range(N_COSTS):
        best, where = singles(np.inf), singles(0)
        for block in range(len(costs)):
            cost = load(costs, block * N_COSTS + kind)
            best, where = minimum(cost, best), if_less(cost, best, block, where)
        store(leaders.costs, kind, best)
        store(leaders.blocks, kind, where)
    for place in range(WIDTH):
        kind, taken = _TURNS[place], True
        while taken:
            chosen[place] = _pop(costs, kind, leaders)
            taken = False
            for earlier in range(place):
                taken |= chosen[earlier] == chosen[place]


@inner
def _pop(costs: np.ndarray, kind: int, leaders: Leaders) -> int:
    """Take the best pattern left under one cost, and find the next leader of its lane."""
    lane, lowest = 0, leaders.costs[kind, 0]
    for other in range(1, WIDTH):
        if leaders.costs[kind, other] < lowest:
            lane, lowest = other, leaders.costs[kind, other]
    winner = int(leaders.blocks[kind, lane])
    costs[winner, kind, lane] = np.inf
    where, lowest = winner, costs[winner, kind, lane]
    for block in range(len(costs)):
        if costs[block, kind, lane] < lowest:
            where, lowest = block, costs[block, kind, lane]
    leaders.costs[kind, lane], leaders.blocks[kind, lane] = lowest, where
    return winner * WIDTH + lane
