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
    Equations,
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


class _Estimate(NamedTuple):
    """The parameters so far."""

    curve: Curve
    width: Lanes
    inliers: Lanes
    mean_trust: np.float32  # 1 unless the kind is weighted.


class _Likelihood(NamedTuple):
    """How one cell fares under an estimate."""

    error: Lanes  # The probe's value less the curve's.
    trust: np.float32
    ratio: Lanes  # The likelihood over the chance.
    weight: Lanes  # The probability that the cell follows the pattern.
    slope: Lanes  # The log-likelihood's derivative by the curve's value, in widths.
    stretch: Lanes  # Its derivative by the log of the width.


class _Sums(NamedTuple):
    """What one round gathers from the cells."""

    score: Lanes
    eligible: np.float32  # The cells that could follow the pattern.
    related: Lanes  # Those that do.
    stretch: Lanes
    equations: Equations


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
    some = cells[:TRIAL]
    curve, penalty = first_curve(some, values, terms, noise), singles(noise.penalty)
    width = _first_width(some, values, terms, noise, curve)
    estimate = _Estimate(curve, width, singles(noise.inliers), _mean_trust(cells, noise))
    for done in range(noise.rounds + 2 * (len(cells) > TRIAL)):
        on_trial = done == noise.rounds
        sums = _gather(some, values, terms, noise, estimate, on_trial)
        if on_trial:
            trial = highest(sums.score - penalty)
            if trial < best_trial - _SLACK * (best_trial < DECISIVE):
                return singles(-np.inf), curve.first, best_trial
            best_trial, some = max(best_trial, trial), cells
        if noise.offset + noise.first:
            curve, penalty = scoring_step(curve, sums.equations, estimate.width, noise)
        # The limits keep a round from overshooting.
        growth = minimum(maximum(1 + sums.stretch / (sums.related + 0.5), 0.02), 3)
        width = maximum(estimate.width * growth, FINEST)
        inliers = 1 - (maximum(sums.eligible - sums.related, 0) + 0.1) / (sums.eligible + 1)
        estimate = _Estimate(curve, width, inliers, estimate.mean_trust)
    return _score(cells, values, terms, noise, estimate, fit) - penalty, curve.first, best_trial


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
def _mean_trust(cells: np.ndarray, noise: np.record) -> np.float32:
    total = np.float32(0)
    if noise.weighted:
        for cell in cells:
            total += cell.trust
    return total / np.float32(len(cells)) if noise.weighted else np.float32(1)


@inner(forceinline=True)
def _relative_width(cell: np.record, x: Lanes, noise: np.record) -> Lanes:
    """The size of the noise in one cell, relative to the fitted width."""
    value = magnitude(x - cell.zero) + 0.05  # A value of zero has a little noise too.
    return sqrt(value) if noise.follows == ROOT else value


@inner(forceinline=True)
def _likelihood(
    cell: np.record, x: Lanes, t: Lanes, u: Lanes, noise: np.record, estimate: _Estimate
) -> _Likelihood:
    """The logistic law's probability of the cell's interval, mixed with the cell's chance."""
    error, sharpness, curve = cell.value - x, 1 / estimate.width, estimate.curve
    if noise.offset + noise.first:
        error -= curve.offset * cell.unit + curve.first * t + curve.second * u
    if noise.follows != SPREAD:
        sharpness = 1 / (estimate.width * _relative_width(cell, x, noise))
    low = minimum(maximum((error - cell.below) * sharpness, -_TAIL), _TAIL)
    high = minimum(maximum((error + cell.above) * sharpness, -_TAIL), _TAIL)
    # The probability is (1 - exp(-span)) / (a * b). With exp(span) taken as 1 + rise, which is
    # close for a short span and harmless for a long one, a single division serves the whole cell.
    span = minimum((cell.below + cell.above) * sharpness, 1e3)
    rise = span * (1 + 0.5 * span)
    a, b, c = 1 + exp(low), 1 + exp(0 - high), 1 + rise
    inverse = 1 / (a * b * c)
    trust = cell.trust if noise.weighted else np.float32(1)
    follows = inverse * rise * (estimate.inliers * (trust * estimate.mean_trust / cell.chance))
    ratio = follows + (1 - estimate.inliers * trust)
    over, under, rest = inverse * b * c, inverse * a * c, inverse * a * b
    return _Likelihood(
        error=error,
        trust=trust,
        ratio=ratio,
        weight=follows / ratio,
        slope=under - over,
        stretch=low * (1 - over) - high * (1 - under) - rest,
    )


@inner(forceinline=True)
def _gather(
    cells: np.ndarray,
    values: np.ndarray,
    terms: CurveTerms,
    noise: np.record,
    estimate: _Estimate,
    scored: bool,
) -> _Sums:
    """The expectation step. The score costs a logarithm a cell, so it is 0 unless `scored`."""
    score = related = stretch = singles(0)
    eligible, equations = np.float32(0), no_equations()
    for j in range(len(cells)):
        cell, t, u = cells[j], load(terms.first, j), load(terms.second, j)
        found = _likelihood(cell, load(values, j), t, u, noise, estimate)
        if scored:
            score += log(found.ratio)
        eligible += found.trust
        related += found.weight
        stretch += found.weight * found.stretch
        if noise.offset + noise.first:
            equations = with_cell(equations, cell.unit, t, u, found.weight, found.slope)
    return _Sums(score, eligible, related, stretch, equations)


@inner(forceinline=True)
def _score(
    cells: np.ndarray,
    values: np.ndarray,
    terms: CurveTerms,
    noise: np.record,
    estimate: _Estimate,
    fit: Fit,
) -> Lanes:
    """Give the score before the penalty, and fill in `fit`."""
    score = singles(0)
    for j in range(len(cells)):
        cell, t, u = cells[j], load(terms.first, j), load(terms.second, j)
        found = _likelihood(cell, load(values, j), t, u, noise, estimate)
        score += log(found.ratio)
        # The residual is the distance to the cell's interval.
        residual = minimum(maximum(found.error - cell.below, 0), found.error + cell.above)
        store(fit.residuals, j, residual)
        store(fit.weights, j, maximum(found.weight, cell.trust) * found.trust)
    return score
