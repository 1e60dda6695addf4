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
from lattinet.memory.robust._cells import FINEST, Fit

# The prior on each rival's weight in a blend: together they make up over half of a new pattern.
_BLEND_MEAN = 0.04
_BLEND_VARIANCE = 0.02
# The penalty for a full shortlist, in nats, because a blend is only a rough model of a new pattern.
_BLEND_PENALTY = 2.5
# A stored pattern is expected to have this many times a rival's exact cells, or its score.
_TIMES_A_RIVAL = 3.0


@inner(forceinline=True)
def leader(scores: Lanes) -> int:
    """The first lane with the highest score."""
    return int(-highest(if_less(scores, highest(scores), 1 - WIDTH, 0 - numbers())))


@inner(forceinline=True)
def runner_up(scores: Lanes) -> float:
    """The second highest score."""
    return highest(in_lane(leader(scores), -np.inf, scores))


@inner(forceinline=True)
def chance_score(n_patterns: int, n_cells: int) -> float:
    """The score that the best of many patterns and kinds of damage gets by chance."""
    # The 2 is about the log of the number of kinds. The last term allows for correlated cells.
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
    winner, by_chance = leader(scores), chance_score(n_patterns, len(cells))
    against_chance = highest(scores) - by_chance
    matches, discount = singles(0), 0.0
    for j, cell in enumerate(cells):
        matches += if_less(magnitude(load(values, j) - cell.value), FINEST, cell.trust, 0)
        discount += cell.discount
    # It has far more exact cells than any rival: a likelihood ratio of Poisson counts.
    own, rival = total(in_lane(winner, matches, 0)), highest(in_lane(winner, 0, matches * present))
    best = own * math.log(_TIMES_A_RIVAL) - rival * (_TIMES_A_RIVAL - 1) - 2
    # Or it beats a blend. Wide noise fits any probe, and gets little of the discount on chance.
    best = max(best, min(blend, against_chance - 0.7 * discount))
    # Or it is far ahead. It may then lose to the blend by a little, since its rivals were the best
    # of many, and the damage may be only roughly of a known kind.
    lead = against_chance - _TIMES_A_RIVAL * max(runner_up(scores) - by_chance, 0.0) - 2
    allowance = WIDTH / 2 * math.log(max(n_patterns / WIDTH, 1.0)) + lead / 5
    if n_patterns >= WIDTH / 2:
        best = max(best, min(blend + allowance, lead - 0.7 * discount))
    return min(best, against_chance)


@inner
def against_blend(
    cells: np.ndarray,
    values: np.ndarray,
    fit: Fit,
    winner: int,
    present: Lanes,
    gain: float,
    curved: bool,
    steps: np.ndarray,
    gram: np.ndarray,
) -> float:
    """The log Bayes factor of the winner against a linear blend of the shortlist.

    A new pattern resembles several stored ones, so they explain part of the winner's residual.
    A stored pattern leaves only noise. If the winner was `curved`, the blend may refit its
    offset and gain as well. `steps` and `gram` are scratch arrays.
    """
    residuals, weights = fit.residuals[:, winner], fit.weights[:, winner]
    # Each lane is the step from the winner to a rival, or in its own lane to the mean pattern.
    total_weight = squares = 0.0
    for j in range(len(cells)):
        step = in_lane(winner, 0, load(values, j)) - values[j, winner]
        store(steps, j, step * present * gain)
        total_weight += weights[j]
        squares += weights[j] ** 2
    if curved:
        _remove_tone(cells, values[:, winner], residuals, weights, steps)
    alone, left = _normal_equations(residuals[: len(cells)], weights, steps, gram)
    n_effective = max(total_weight * total_weight / (squares + 1e-30) - 2 * curved, 1.0)
    left, occam = _ridge_regression(gram, left, alone / n_effective / _BLEND_VARIANCE)
    if left < 0:  # Only by rounding, which means that the winner left next to nothing.
        left = alone
    fit_term = n_effective * np.log((left + 1e-12) / alone)
    return 0.5 * (fit_term + np.log(occam)) - _BLEND_PENALTY * total(present) / WIDTH


@inner(forceinline=True)
def _remove_tone(
    cells: np.ndarray,
    pattern: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Project an offset, and then a gain, out of the residuals and the steps (Gram-Schmidt)."""
    level = 0.0
    for term in range(2):
        along, own, energy, next_level = singles(0), 0.0, 1e-12, 0.0
        for j, cell in enumerate(cells):
            x = pattern[j] - cell.zero - level * cell.unit
            basis = x if term else cell.unit
            weighted = basis * weights[j]
            along += load(steps, j) * weighted
            own += residuals[j] * weighted
            energy += basis * weighted
            next_level += x * weighted
        along /= energy
        for j, cell in enumerate(cells):
            basis = pattern[j] - cell.zero - level * cell.unit if term else cell.unit
            store(steps, j, load(steps, j) - along * basis)
            residuals[j] -= own / energy * basis
        level = next_level / energy


@inner(forceinline=True)
def _normal_equations(
    residuals: np.ndarray, weights: np.ndarray, steps: np.ndarray, gram: np.ndarray
) -> tuple[float, float]:
    """Fill `gram` with the steps' products, and its last row with the right-hand side.

    Gives the weighted sum of squares that the winner leaves, and that the prior's blend leaves.
    """
    right, alone, left = singles(0), 1e-12, 0.0
    for row in range(WIDTH):
        store(gram, row, singles(0))
    for j in range(len(residuals)):
        weight, step = weights[j], load(steps, j)
        rest = residuals[j] - _BLEND_MEAN * total(step)
        alone += weight * residuals[j] ** 2
        left += weight * rest * rest
        step *= weight
        right += step * rest
        for row in range(WIDTH):
            store(gram, row, load(gram, row) + step * steps[j, row])
    store(gram, WIDTH, right)
    return alone, left


@inner(forceinline=True)
def _ridge_regression(gram: np.ndarray, left: float, ridge: float) -> tuple[float, float]:
    """Eliminate. Gives what is left of the sum of squares, and det(I + gram / ridge)."""
    diagonal = singles(0)
    for row in range(WIDTH):
        diagonal = maximum(diagonal, in_lane(row, load(gram, row), 0))
    ridge = max(ridge, 1e-5 * highest(diagonal))  # Less would be lost in float32's rounding.
    determinant = 1.0
    for row in range(WIDTH):
        pivot, pivot_row = max(gram[row, row], 0.0) + ridge, load(gram, row)
        determinant *= pivot / ridge
        left -= gram[WIDTH, row] ** 2 / pivot
        for later in range(row + 1, WIDTH + 1):
            store(gram, later, load(gram, later) - pivot_row * (gram[later, row] / pivot))
    return left, determinant
