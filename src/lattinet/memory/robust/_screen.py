"""One sweep over all patterns, which shortlists those that some kind of damage could favour."""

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
from lattinet.memory.robust._cells import FINEST, OPEN

# The rows of the table of costs. In each, lower is better.
MANHATTAN, EUCLIDEAN, AGREEMENT, SHAPE, ERODED, DILATED, SOFTENED, BLURRED = range(8)
N_COSTS = 8
# Whose turn it is to name a pattern that is not yet on the shortlist.
_TURNS = (0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 0, 1, 2, 3, 1)
# On the standard scale: the distance at which cells stop agreeing.
_NEAR = 0.15
# How much worse a step in the forbidden direction is, under one-sided damage.
_WRONG_WAY = 30.0


@inner
def measure(
    cells: np.ndarray,
    blocks: np.ndarray,
    blurs: bool,
    blurred: np.ndarray,
    energies: np.ndarray,
    terms: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fill `costs` (blocks, costs, lanes). `terms` is room for five numbers a cell.

    If `blurs`, `blurred` is the probe under each blur. A blur is symmetric, so that and `energies`
    give the distance from the probe to each blurred pattern.
    """
    units = level = usual = mean = squares = 0.0
    for cell in cells:
        units += cell.trust * cell.unit * cell.unit
        level += cell.trust * cell.unit * (cell.value - cell.zero)
        usual -= cell.trust * cell.unit * cell.zero
        mean += cell.value / len(cells)
        squares += cell.value * cell.value / len(cells)
    # A clipped value would on average have gone about this much further.
    overshoot = 0.4 * np.sqrt(max(squares - mean * mean, 0.0))
    for j, cell in enumerate(cells):
        terms[j, 0] = cell.value + overshoot * ((cell.above == OPEN) - (cell.below == OPEN))
        terms[j, 1] = cell.zero + usual / units * cell.unit
        terms[j, 2] = cell.value - cell.zero - level / units * cell.unit
        terms[j, 3], terms[j, 4] = blurred[0, cell.column, 0], blurred[1, cell.column, 0]

    for block in range(len(blocks)):
        distance = surplus = squared = agreement = singles(0)
        along_offset = along_probe = energy = singles(0)
        softened, smeared = load(energies, 2 * block), load(energies, 2 * block + 1)
        for j in range(len(cells)):
            cell = cells[j]
            x = load(blocks, block * blocks.shape[1] + cell.column)
            step = (x - cell.value) * cell.trust
            surplus += step
            distance += magnitude(step)
            gap = magnitude(x - cell.value)
            agreement += if_less(gap, FINEST, -_NEAR, minimum(gap, _NEAR)) * cell.trust
            squared += (x - terms[j, 0]) * (x - terms[j, 0])
            softened -= x * terms[j, 3]
            smeared -= x * terms[j, 4]
            x -= terms[j, 1]
            trusted = x * cell.trust
            along_offset += trusted * cell.unit
            along_probe += trusted * terms[j, 2]
            energy += trusted * x
        variance = maximum(energy - along_offset * along_offset / units, 1e-6 * energy + 1e-12)
        explained = along_probe * along_probe / variance
        row = block * N_COSTS
        store(costs, row + MANHATTAN, distance)
        store(costs, row + EUCLIDEAN, squared)
        store(costs, row + AGREEMENT, agreement)
        store(costs, row + SHAPE, explained * if_less(along_probe, 0, -0.8, -1))
        store(costs, row + ERODED, distance + _WRONG_WAY * (distance - surplus))
        store(costs, row + DILATED, distance + _WRONG_WAY * (distance + surplus))
        # Where blur has no meaning, its turns go to the plain distances.
        store(costs, row + SOFTENED, softened if blurs else distance)
        store(costs, row + BLURRED, smeared if blurs else squared)


@inner
def shortlist(costs: np.ndarray, n_patterns: int, leaders: np.ndarray, chosen: np.ndarray) -> None:
    """Fill `chosen` with distinct patterns, letting the costs take turns at naming their best.

    `leaders` is room for the lowest cost in each lane, and the block that holds it.
    """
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
        store(leaders, 2 * kind, best)
        store(leaders, 2 * kind + 1, where)
    for place in range(WIDTH):
        kind, taken = _TURNS[place], True
        while taken:
            chosen[place] = _pop(costs, kind, leaders)
            taken = False
            for earlier in range(place):
                taken |= chosen[earlier] == chosen[place]


@inner
def _pop(costs: np.ndarray, kind: int, leaders: np.ndarray) -> int:
    """Take the best pattern left under one cost, and find the next leader of its lane."""
    lane, lowest = 0, leaders[2 * kind, 0]
    for other in range(1, WIDTH):
        if leaders[2 * kind, other] < lowest:
            lane, lowest = other, leaders[2 * kind, other]
    winner = int(leaders[2 * kind + 1, lane])
    costs[winner, kind, lane] = np.inf
    where, lowest = winner, costs[winner, kind, lane]
    for block in range(len(costs)):
        if costs[block, kind, lane] < lowest:
            where, lowest = block, costs[block, kind, lane]
    leaders[2 * kind, lane], leaders[2 * kind + 1, lane] = lowest, where
    return winner * WIDTH + lane
