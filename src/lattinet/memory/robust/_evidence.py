"""Tests of whether a probe is the winning pattern, or a new one that merely resembles it."""

import math

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import (
    WIDTH,
    Lanes,
    highest,
    if_less,
    in_lane,
    load,
    magnitude,
    maximum,
    numbers,
    singles,
    store,
    total,
)
from lattinet.memory.robust._cells import FINEST

# The prior on each rival's weight in a blend.
_BLEND_MEAN = 0.04
_BLEND_VARIANCE = 0.02
# Nats given up to a full shortlist, because a blend is only a rough model of a new pattern.
_CAUTION = 2.5
# How many times any rival's exact matches, or score, marks a pattern out as stored.
_STANDS_OUT = 3.0


@inner(forceinline=True)
def leader(scores: Lanes) -> int:
    """The first lane with the highest score."""
    return int(-highest(if_less(scores, highest(scores), 1 - WIDTH, 0 - numbers())))


@inner(forceinline=True)
def runner_up(scores: Lanes) -> float:
    """The second highest score."""
    return highest(in_lane(leader(scores), -np.inf, scores))


@inner(inline="always")
def price_of_choice(n_patterns: int, n_cells: int) -> float:
    """What the best of many patterns and kinds of damage scores by luck, as cells agree in runs."""
    return math.log(n_patterns) + 2 + n_cells / 100


@inner
def evidence(
    cells: np.ndarray,
    values: np.ndarray,
    scores: Lanes,
    present: Lanes,
    blend: float,
    n_patterns: int,
) -> float:
    """The leader must beat chance, and pass one of two tests that a lookalike would fail."""
    winner, luck = leader(scores), price_of_choice(n_patterns, len(cells))
    against_chance = highest(scores) - luck
    matches, discount = singles(0), 0.0
    for j, cell in enumerate(cells):
        matches += if_less(magnitude(load(values, j) - cell.value), FINEST, cell.trust, 0)
        discount += cell.discount
    # It has far more exact cells than any rival: a likelihood ratio of Poisson counts.
    own, rival = total(in_lane(winner, matches, 0)), highest(in_lane(winner, 0, matches * present))
    best = own * math.log(_STANDS_OUT) - rival * (_STANDS_OUT - 1) - 2
    # Or it beats a blend. Wide noise fits any probe, and gets little of the discount on chance.
    best = max(best, min(blend, against_chance - 0.7 * discount))
    # A leader far ahead may lose to the blend by a little: its rivals were the pick of many, and
    # the damage may be only roughly of a known kind.
    lead = against_chance - _STANDS_OUT * max(runner_up(scores) - luck, 0.0) - 2
    allowance = WIDTH / 2 * math.log(max(n_patterns / WIDTH, 1.0)) + lead / 5
    if n_patterns >= WIDTH / 2:
        best = max(best, min(blend + allowance, lead - 0.7 * discount))
    return min(best, against_chance)


@inner
def against_blend(
    cells: np.ndarray,
    values: np.ndarray,
    fit: np.ndarray,
    winner: int,
    present: Lanes,
    gain: float,
    curved: bool,
    room: np.ndarray,
    gram: np.ndarray,
) -> float:
    """The log Bayes factor of the winner against a linear blend of the shortlist.

    A new pattern resembles several stored ones, so they explain what the winner leaves over.
    Behind a stored one there is only noise. `fit` holds each cell's residual and weight. If the
    winner was `curved`, the blend may refit its offset and gain as well.
    """
    # Each lane of `room` is the step from the winner to a rival, or in its own lane to the mean.
    weights = squares = left = 0.0
    for j in range(len(cells)):
        step = in_lane(winner, 0, load(values, j)) - values[j, winner]
        store(room, j, step * present * gain)
        weights += fit[2 * j + 1, winner]
        squares += fit[2 * j + 1, winner] ** 2
    level = 0.0
    for term in range(2 * curved):
        along, own, energy, next_level = singles(0), 0.0, 1e-12, 0.0
        for j, cell in enumerate(cells):
            x = values[j, winner] - cell.zero - level * cell.unit
            basis = x if term else cell.unit
            weighted = basis * fit[2 * j + 1, winner]
            along += load(room, j) * weighted
            own += fit[2 * j, winner] * weighted
            energy += basis * weighted
            next_level += x * weighted
        along /= energy
        for j, cell in enumerate(cells):
            basis = values[j, winner] - cell.zero - level * cell.unit if term else cell.unit
            store(room, j, load(room, j) - along * basis)
            fit[2 * j, winner] -= own / energy * basis
        level = next_level / energy

    pull, alone = singles(0), 1e-12
    for row in range(WIDTH):
        store(gram, row, singles(0))
    for j in range(len(cells)):
        weight, step = fit[2 * j + 1, winner], load(room, j)
        rest = fit[2 * j, winner] - _BLEND_MEAN * total(step)
        alone += weight * fit[2 * j, winner] ** 2
        left += weight * rest * rest
        step *= weight
        pull += step * rest
        for row in range(WIDTH):
            store(gram, row, load(gram, row) + step * room[j, row])
    store(gram, WIDTH, pull)

    # Ridge regression by elimination, whose pivots also give Occam's factor.
    size = max(weights * weights / (squares + 1e-30) - 2 * curved, 1.0)
    diagonal = singles(0)
    for row in range(WIDTH):
        diagonal = maximum(diagonal, in_lane(row, load(gram, row), 0))
    ridge = max(alone / size / _BLEND_VARIANCE, 1e-5 * highest(diagonal))
    occam = 1.0
    for row in range(WIDTH):
        pivot, pivot_row = max(gram[row, row], 0.0) + ridge, load(gram, row)
        occam *= pivot / ridge
        left -= gram[WIDTH, row] ** 2 / pivot
        for later in range(row + 1, WIDTH + 1):
            store(gram, later, load(gram, later) - pivot_row * (gram[later, row] / pivot))
    if left < 0:  # Only by rounding, which means that the winner left next to nothing.
        left = alone
    return (
        0.5 * (size * np.log((left + 1e-12) / alone) + np.log(occam))
        - _CAUTION * total(present) / WIDTH
    )
