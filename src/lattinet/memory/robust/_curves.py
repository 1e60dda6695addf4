"""The curve from a pattern's value x to the probe's: x + offset + first * t + second * u.

The terms t and u are functions of the pattern. Each coefficient has a prior variance, and one whose
prior is 0 is held at 0.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.approximations import log
from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import Lanes, load, maximum, minimum, singles, store
from lattinet.memory.robust._grid import blur

# What t and u are: x and its square; x blurred a little and a lot; x times each axis of the image.
TONE, BLUR, LIGHT = range(3)
# A pivot so large that its coefficient cannot move.
_HELD = 1e20


class CurveTerms(NamedTuple):
    """Each cell's t and u, for sixteen patterns."""

    first: np.ndarray
    second: np.ndarray


class Curve(NamedTuple):
    """A number for each of the three coefficients."""

    offset: Lanes
    first: Lanes
    second: Lanes


class Equations(NamedTuple):
    """The normal equations H s = g for a step s. Indices 0 to 2 are offset, first and second."""

    g: Curve
    h00: Lanes
    h01: Lanes
    h02: Lanes
    h11: Lanes
    h12: Lanes
    h22: Lanes


@inner
def fill_terms(
    cells: np.ndarray,
    whole: np.ndarray,
    neighbours: np.ndarray,
    noise: np.record,
    spare: np.ndarray,
    terms: CurveTerms,
) -> None:
    """Work out each cell's terms. `whole` is the patterns in every column, seen or not."""
    if noise.curve == BLUR:
        blur(whole, neighbours, spare)
        softened, blurred = spare[0], spare[1]
        for j, cell in enumerate(cells):
            x = load(whole, cell.column)
            store(terms.first, j, load(softened, cell.column) - x)
            store(terms.second, j, load(blurred, cell.column) - x)
        return
    # Centring x keeps the terms from mimicking the offset, which float32 could not resolve.
    mean = singles(0)
    if noise.second and noise.curve == TONE:
        for cell in cells:
            mean += load(whole, cell.column) - cell.zero
        mean /= len(cells)
    for j, cell in enumerate(cells):
        x = load(whole, cell.column) - cell.zero - mean
        store(terms.first, j, x * cell.across if noise.curve == LIGHT else x)
        store(terms.second, j, x * cell.down if noise.curve == LIGHT else x * x)


@inner(forceinline=True)
def first_curve(
    cells: np.ndarray, values: np.ndarray, terms: CurveTerms, noise: np.record
) -> Curve:
    """Guess the offset and the first coefficient by least squares, weighted by trust."""
    offset = first = singles(0)
    if noise.offset + noise.first:
        g0 = g1 = h00 = h01 = h11 = singles(1e-12)
        for j, cell in enumerate(cells):
            error, t = cell.value - load(values, j), load(terms.first, j)
            w0, w1 = singles(cell.trust * cell.unit), t * cell.trust
            g0, g1 = g0 + w0 * error, g1 + w1 * error
            h00, h01, h11 = h00 + w0 * cell.unit, h01 + w0 * t, h11 + w1 * t
        h00 = h00 if noise.offset else singles(_HELD)
        if noise.first:
            # The floor matters for a flat pattern, whose gain cannot be told from an offset.
            first = (g1 - g0 * (h01 / h00)) / maximum(h11 - h01 * (h01 / h00), 1e-4 * h11)
        offset = (g0 - first * h01) / h00
    return Curve(offset, first, singles(0))


@inner(forceinline=True)
def no_equations() -> Equations:
    zero = singles(0)
    return Equations(Curve(zero, zero, zero), zero, zero, zero, zero, zero, zero)


@inner(forceinline=True)
def with_cell(
    sums: Equations, unit: float, t: Lanes, u: Lanes, weight: Lanes, slope: Lanes
) -> Equations:
    """Add one cell, whose log-likelihood rises at `slope` as the curve moves up."""
    g, pull, w0, w1 = sums.g, weight * slope, weight * unit, weight * t
    return Equations(
        g=Curve(g.offset + pull * unit, g.first + pull * t, g.second + pull * u),
        h00=sums.h00 + w0 * unit,
        h01=sums.h01 + w0 * t,
        h02=sums.h02 + w0 * u,
        h11=sums.h11 + w1 * t,
        h12=sums.h12 + w1 * u,
        h22=sums.h22 + weight * u * u,
    )


@inner(forceinline=True)
def scoring_step(
    curve: Curve, sums: Equations, width: Lanes, noise: np.record
) -> tuple[Curve, Lanes]:
    """Give the curve after one step of Fisher scoring, and the penalty of this kind of damage.

    The equations are solved as L D L', with the priors as a ridge. A logistic law's Fisher
    information is 1 / (3 width^2), which is where the threes come from.
    """
    variance, g = 3 * width * width, sums.g
    d0, penalty0 = _pivot(sums.h00, sums.h00, variance, noise.offset, curve.offset)
    l10, l20 = sums.h01 / d0, sums.h02 / d0
    d1, penalty1 = _pivot(sums.h11 - l10 * sums.h01, sums.h11, variance, noise.first, curve.first)
    l21 = (sums.h12 - l10 * sums.h02) / d1
    left = sums.h22 - l20 * sums.h02 - l21 * l21 * d1
    d2, penalty2 = _pivot(left, sums.h22, variance, noise.second, curve.second)

    g1 = g.first - l10 * g.offset
    s2 = (g.second - l20 * g.offset - l21 * g1) / d2
    s1 = g1 / d1 - l21 * s2
    s0 = g.offset / d0 - l10 * s1 - l20 * s2
    scale = 3 * width
    moved = Curve(curve.offset + scale * s0, curve.first + scale * s1, curve.second + scale * s2)
    return moved, noise.penalty + penalty0 + penalty1 + penalty2


@inner(forceinline=True)
def _pivot(
    left: Lanes, whole: Lanes, variance: Lanes, prior: float, coefficient: Lanes
) -> tuple[Lanes, Lanes]:
    """A coefficient's pivot, and its penalty: Occam's factor under a Cauchy prior.

    `whole` is its diagonal entry, and `left` what elimination left of that.
    """
    if not prior:
        return singles(_HELD), singles(0)
    wide = prior + coefficient * coefficient
    # In float32, less than 1e-5 of the entry is only rounding.
    pivot = maximum(left, 1e-5 * whole) + variance / wide
    return pivot, 0.5 * log(minimum(pivot / variance * wide * wide / prior, 1e30))
