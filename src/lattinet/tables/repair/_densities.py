"""The loops that give a number's probability: in its column alone, and given its row."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite.binding import add_symbol
from numba import float64, int32, types
from numba.extending import get_cython_function_address, register_jitable

from lattinet._kernels.compile import compiled, inner

# How a number goes wrong, and how often: a slip that one of these factors undoes, another row's
# value, or an arbitrary one. The odds are our own, and only their order of magnitude matters.
SLIPS = np.array([-1, 0.1, 10, 0.01, 100, 0.001, 1000])
_SLIP_ODDS = np.array([0.2, 0.2, 0.2, 0.02, 0.02, 0.02, 0.02])
_SWAPPED, _ARBITRARY = 0.27, 0.05
_ARBITRARY_SPAN = 50  # The range, both signs together, of the logarithm of an arbitrary value.
# A false repair is not worth risking for a cell that would hardly move. So the odds of damage fall
# with the square of the move, below one standard deviation, down to this fraction of them.
_SMALL_MOVES = 0.02
# The bins of a normal score.
EDGES = np.array([-2.3, -1.7, -1.2, -0.7, -0.25, 0.25, 0.7, 1.2, 1.7, 2.3])
CERTAIN = 20.0  # Evidence that is past any threshold.
TINY = 1e-300
_NEGATIVE = 0.01  # How much of its tail crosses zero, in a column that has kept above it.
_EXTREME = 50  # Past the outer knot, in what for normal values would be standard deviations.
_CENTRAL = 1.5  # In normal scores.

# SciPy's inverse normal distribution. Called by name, it can be part of a cached loop.
add_symbol("lattinet_ndtri", get_cython_function_address("scipy.special.cython_special", "ndtri"))
_ndtri = types.ExternalFunction("lattinet_ndtri", float64(float64, int32))

Numbers = Any  # One number in a loop, or an array of them outside.


class Curve(NamedTuple):
    """A `Marginal`, as the loops take it.

    The slopes are how far the values move over the last unit of normal score, at each end, and
    the tails are the constants of the scores beyond. A value is near the column's range if it lies
    from `nearest` to `farthest`.
    """

    knots: np.ndarray
    cumulative: np.ndarray
    step: float
    off_grid: float
    mean: float
    spread: float
    low_slope: float
    high_slope: float
    low_tail: float
    high_tail: float
    nearest: float
    farthest: float


class Errors(NamedTuple):
    """`Residuals`, as the loops take them. `lifts` multiply a value's plain probability."""

    edges: np.ndarray
    scales: np.ndarray
    lifts: np.ndarray
    weight: float


@register_jitable
def is_on_grid(cells: Numbers, step: float) -> Numbers:
    steps = np.minimum(abs(cells), 1e30) / step
    # The tolerance lets through decimals that have been stored as float32.
    return abs(steps - np.rint(steps)) <= np.minimum(2e-7 * steps, 1e-2)


@register_jitable
def rounding_width(cells: Numbers, step: float, spread: float) -> Numbers:
    """The width of what rounds to each value. It is never so small that its ends score alike."""
    return np.maximum(step or spread * 1e-6, abs(cells) * 1e-11)


@compiled
def normal_scores(curve: Curve, cells: np.ndarray) -> np.ndarray:
    scores = np.empty(len(cells))
    for row in range(len(cells)):
        scores[row] = _score(curve, cells[row])[0]
    return scores


@compiled
def masses(curve: Curve, cells: np.ndarray) -> np.ndarray:
    """Give each cell's probability, and its probability by `_other_faults`."""
    out = np.empty((2, len(cells)))
    for row in range(len(cells)):
        plain = _interval(curve, cells[row])[3]
        out[0, row], out[1, row] = plain, _other_faults(curve, cells[row], plain)
    return out


@compiled
def judge_cells(
    curve: Curve,
    errors: Errors,
    cells: np.ndarray,
    predicted: np.ndarray,
    folds: np.ndarray,
    doubt: np.ndarray,
) -> np.ndarray:
    """Give the fields of `CellScores`, by cells. `doubt` is the weight of the marginal alone."""
    out = np.zeros((4, len(cells)))
    lowest = curve.knots[0] - _EXTREME * curve.low_slope
    highest = curve.knots[-1] + _EXTREME * curve.high_slope
    varies = curve.knots[-1] - curve.knots[0] > 1.5 * curve.step
    for row in range(len(cells)):
        cell, guess, bin_ = cells[row], predicted[row], _bin(errors.edges, predicted[row])
        scale, lifts = errors.scales[bin_], errors.lifts[folds[row], bin_]
        low, high, weight, plain = interval = _interval(curve, cell)
        mass = _mass(interval, guess, scale, lifts, errors.weight, doubt[row])
        expected = _interpolate(_ndtr(guess), curve.cumulative, curve.knots)
        move = min(abs(cell - expected) / curve.spread, 1.0)
        # With nothing known of the row, no move is expected, so none is small.
        odds = move * move + _SMALL_MOVES if doubt[row] < 1 else 1.0
        damaged = likeliest = _other_faults(curve, cell, odds * plain)
        # Slips take most of the time, and cannot explain a cell that is likely as it stands.
        is_likely = mass > plain and weight >= 1 and high >= -_CENTRAL and low <= _CENTRAL
        for slip in range(0 if is_likely or cell == 0 else len(SLIPS)):
            factor = SLIPS[slip]
            if curve.nearest <= cell * factor <= curve.farthest:
                interval = _interval(curve, cell * factor)
                # Rounded values map one to one. A density is stretched by the factor.
                chance = odds * _SLIP_ODDS[slip] * (1 if curve.step else abs(factor))
                chance *= _mass(interval, guess, scale, lifts, errors.weight, doubt[row])
                damaged += chance
                if chance > likeliest:
                    likeliest, out[3, row] = chance, factor
        # A value farther out than even a heavy tail reaches is certainly damaged.
        certain = CERTAIN * (varies and not lowest <= cell <= highest)
        out[0, row] = math.log(mass)
        out[1, row] = math.log(damaged + TINY) - out[0, row] + certain
        # A side is the outer 6% of errors.
        out[2, row] = int(low > guess + 2 * scale) - int(high < guess - 2 * scale)
    return out


@inner(forceinline=True)
def _other_faults(curve: Curve, cell: float, mass: float) -> float:
    """The probability of a value if it is arbitrary, or is another row's that has this `mass`."""
    width = rounding_width(cell, curve.step, curve.spread)
    anywhere = width / (abs(cell - curve.mean) + curve.spread) / _ARBITRARY_SPAN
    return _SWAPPED * mass + _ARBITRARY * anywhere


@inner(forceinline=True)
def _interval(curve: Curve, cell: float) -> tuple[float, float, float, float]:
    """Give the normal scores at each end of what rounds to a value, a weight, and its probability.

    The weight is less than 1 for a value with more decimals than the column has, or another sign.
    """
    half, weight = rounding_width(cell, curve.step, curve.spread) / 2, 1.0
    if curve.step and not is_on_grid(cell, curve.step):
        # A value with one more decimal is one of ten that round alike.
        weight = curve.off_grid / 10
    if cell < 0 and curve.knots[0] >= -curve.step:
        weight *= _NEGATIVE
    (low, below), (high, up_to) = _score(curve, cell - half), _score(curve, cell + half)
    mass = up_to - below
    if mass != mass:
        mass = _ndtr(-low) - _ndtr(-high) if low > 0 else _ndtr(high) - _ndtr(low)
    return low, high, weight, mass * weight


@inner(forceinline=True)
def _score(curve: Curve, value: float) -> tuple[float, float]:
    """Give the normal score, and the distribution function, which is NaN past the outer knots."""
    if value < curve.knots[0]:
        return curve.low_tail - math.log(curve.low_slope + (curve.knots[0] - value)), np.nan
    if value > curve.knots[-1]:
        return curve.high_tail + math.log(curve.high_slope + (value - curve.knots[-1])), np.nan
    fraction = _interpolate(value, curve.knots, curve.cumulative)
    return _ndtri(fraction, 0), fraction


@inner(forceinline=True)
def _mass(
    interval: tuple[float, float, float, float],
    guess: float,
    scale: float,
    lifts: np.ndarray,
    smoothness: float,
    doubt: float,
) -> float:
    low, high, weight, plain = interval
    near = max(low - guess, guess - high) / scale
    smooth = (student_tail(near) - student_tail(max(high - guess, guess - low) / scale)) * weight
    tabled = plain * lifts[_bin(EDGES, (low + high) / 2)] + TINY
    given = smoothness * max(smooth, TINY) + (1 - smoothness) * tabled
    return (1 - doubt) * given + doubt * plain


@register_jitable
def student_tail(t: float) -> float:
    """The upper tail of Student's t with 4 degrees of freedom, in a form that is exact far out."""
    root = math.sqrt(4 + t * t)
    rest = 4 / (root * (root + abs(t)))
    rest = rest if t > 0 else 2 - rest
    return rest * rest * (3 - rest) / 4


@inner(forceinline=True)
def _interpolate(x: float, xs: np.ndarray, ys: np.ndarray) -> float:
    """As `np.interp`, with a search that has no branch to mispredict."""
    if not xs[0] <= x < xs[-1]:
        return ys[0] if x < xs[0] else ys[-1] if x == x else x
    at, span = np.uint64(0), len(xs) - 1
    while span > 1:
        half = np.uint64(span >> 1)
        at += half * np.uint64(xs[at + half] <= x)
        span -= span >> 1
    after = at + np.uint64(1)
    return ys[at] + (ys[after] - ys[at]) / (xs[after] - xs[at]) * (x - xs[at])


@inner(forceinline=True)
def _bin(edges: np.ndarray, score: float) -> int:
    below = 0
    for at in range(len(EDGES)):
        below += edges[at] < score
    return below


@inner(forceinline=True)
def _ndtr(score: float) -> float:
    return math.erfc(-score * math.sqrt(0.5)) / 2
