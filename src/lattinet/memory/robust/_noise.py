"""The score of sixteen patterns under logistic noise around a curve.

A fraction of the cells, the inliers, follow the pattern, and the rest are unrelated to it. That
fraction, the noise's width and the curve are fitted by a few rounds of expectation-maximisation.
The score is the sum of the logs of each cell's likelihood over its chance, less a penalty.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.approximations import exp, log
from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import (
    Lanes,
    highest,
    load,
    magnitude,
    maximum,
    minimum,
    singles,
    sqrt,
    store,
)
from lattinet.memory.robust._cells import DECISIVE, FINEST, TRIAL, Fit
from lattinet.memory.robust._curves import (
    TONE,
    Curve,
    CurveTerms,
    first_curve,
    no_equations,
    scoring_step,
    with_cell,
)

# A kind that trails the best on the trial cells is dropped. Until the best is decisive, it may
# trail by this many nats, because so few cells rank the kinds only roughly.
_SLACK = 12.0
# Past this many widths from the pattern, noise is no less likely. It keeps exp within float32.
_TAIL = 25.0

# What the size of the noise follows: the column's spread, the value, or its root.
SPREAD, VALUE, ROOT = range(3)


class Noise(NamedTuple):
    """A kind of damage. `offset`, `first` and `second` are the prior variances of its curve."""

    penalty: float = 2.0  # In nats, so that a simpler kind wins a tie.
    rounds: int = 3
    inliers: float = 0.9  # The first guess at the fraction of cells that follow the pattern.
    width: float = 0.0  # The first guess at the noise's size. 0 takes it from the residuals.
    weighted: bool = False  # Whether distrusted cells are taken to be unrelated.
    follows: int = SPREAD
    curve: int = TONE
    offset: float = 0.0
    first: float = 0.0
    second: float = 0.0


# The same fields, for compiled code.
NOISE = np.dtype(list(Noise.__annotations__.items()))


class _Likelihood(NamedTuple):
    """How one cell fares under the parameters so far."""

    ratio: Lanes  # The likelihood over the chance.
    weight: Lanes  # The probability that the cell follows the pattern.
    slope: Lanes  # The log-likelihood's derivative by the curve's value, in widths.
    stretch: Lanes  # Its derivative by the log of the width.


@inner
def score_noise(
    cells: np.ndarray,
    values: np.ndarray,
    terms: CurveTerms,
    fit: Fit,
    noise: np.record,
    best_trial: float,
) -> tuple[Lanes, Lanes, float]:
    """Fit one kind of noise, on the trial cells and then, if it can beat `best_trial`, on them all.

    Gives the scores, the curve's first coefficient, and the best score yet on the trial cells.
    """
    some, mean_trust = cells[:TRIAL], _mean_trust(cells) if noise.weighted else np.float32(1)
    curve, penalty = first_curve(some, values, terms, noise), singles(noise.penalty)
    width, inliers = _first_width(some, values, terms, noise, curve), singles(noise.inliers)
    last, is_curved = noise.rounds + 2 * (len(cells) > TRIAL), noise.offset + noise.first > 0
    for done in range(last + 1):
        # The expectation step. Of the cells `eligible` to follow the pattern, `related` do.
        score = related = stretch = singles(0)
        eligible, equations = np.float32(0), no_equations()
        for j, cell in enumerate(some):
            x, t, u = load(values, j), load(terms.first, j), load(terms.second, j)
            error, trust = cell.value - x, cell.trust if noise.weighted else np.float32(1)
            if is_curved:
                error -= curve.offset * cell.unit + curve.first * t + curve.second * u
            scale = width if noise.follows == SPREAD else width * _relative_width(cell, x, noise)
            found = _likelihood(cell, error, scale, inliers, trust, mean_trust)
            if done in (noise.rounds, last):  # The score costs a logarithm, so most rounds skip it.
                score += log(found.ratio)
            if done == last:  # The residual is the distance to the cell's interval.
                store(fit.residuals, j, minimum(maximum(error - cell.below, 0), error + cell.above))
                store(fit.weights, j, maximum(found.weight, cell.trust) * trust)
                continue
            eligible, related = eligible + trust, related + found.weight
            stretch += found.weight * found.stretch
            if is_curved:
                equations = with_cell(equations, cell.unit, t, u, found.weight, found.slope)
        if done == last:
            break
        if done == noise.rounds:
            trial = highest(score - penalty)
            if trial < best_trial - _SLACK * (best_trial < DECISIVE):
                return singles(-np.inf), curve.first, best_trial
            best_trial, some = max(best_trial, trial), cells

        # The maximisation step. The limits keep a round from overshooting.
        if is_curved:
            curve, penalty = scoring_step(curve, equations, width, noise)
        width = maximum(width * minimum(maximum(1 + stretch / (related + 0.5), 0.02), 3), FINEST)
        inliers = 1 - (maximum(eligible - related, 0) + 0.1) / (eligible + 1)
    return score - penalty, curve.first, best_trial


@inner(forceinline=True)
def _first_width(
    cells: np.ndarray, values: np.ndarray, terms: CurveTerms, noise: np.record, curve: Curve
) -> Lanes:
    """The mean root of the errors, squared, which resists outliers."""
    if noise.width:
        return singles(noise.width)
    roots, trust = singles(0), 0.0
    for j, cell in enumerate(cells):
        x, t = load(values, j), load(terms.first, j)
        error = magnitude(cell.value - x - curve.offset * cell.unit - curve.first * t)
        if noise.follows != SPREAD:
            error /= _relative_width(cell, x, noise)
        roots += sqrt(error) * cell.trust
        trust += cell.trust
    # For logistic noise, the width is about 0.85 of that.
    return maximum(0.85 * roots * roots / (trust * trust), FINEST)


@inner(forceinline=True)
def _mean_trust(cells: np.ndarray) -> np.float32:
    total = np.float32(0)
    for cell in cells:
        total += cell.trust
    return total / np.float32(len(cells))


@inner(forceinline=True)
def _relative_width(cell: np.record, x: Lanes, noise: np.record) -> Lanes:
    """The size of the noise in one cell, relative to the fitted width."""
    value = magnitude(x - cell.zero) + 0.05  # A value of zero has a little noise too.
    return sqrt(value) if noise.follows == ROOT else value


@inner(forceinline=True)
def _likelihood(
    cell: np.record, error: Lanes, width: Lanes, inliers: Lanes, trust: Lanes, mean_trust: Lanes
) -> _Likelihood:
    """The logistic law's probability of the cell's interval, mixed with the cell's chance."""
    sharpness = 1 / width
    low = minimum(maximum((error - cell.below) * sharpness, -_TAIL), _TAIL)
    high = minimum(maximum((error + cell.above) * sharpness, -_TAIL), _TAIL)
    # The probability is (1 - exp(-span)) / (a * b). With exp(span) taken as 1 + rise, which is
    # close for a short span and harmless for a long one, a single division serves the whole cell.
    span = minimum((cell.below + cell.above) * sharpness, 1e3)
    rise = span * (1 + 0.5 * span)
    a, b, c = 1 + exp(low), 1 + exp(0 - high), 1 + rise
    inverse = 1 / (a * b * c)
    follows = inverse * rise * (inliers * (trust * mean_trust / cell.chance))
    ratio = follows + (1 - inliers * trust)
    over, under, rest = inverse * b * c, inverse * a * c, inverse * a * b
    stretch = low * (1 - over) - high * (1 - under) - rest
    return _Likelihood(ratio, follows / ratio, under - over, stretch)
