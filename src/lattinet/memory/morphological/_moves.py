"""Which cells an autoassociative recall changes.

The others are copied from the probe, because coding and decoding them could round them.
"""

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet.memory.morphological._coding import Coding

# Smaller moves count as none. Logarithms differ in the last bit between processors, and decimals
# that are equal on paper differ by a few ulps.
_LEAST_LOG_MOVE, _LEAST_RELATIVE_MOVE = 2.0**-40, 2.0**-50


def keep_or_repair(
    coding: Coding,
    out: np.ndarray,
    probes: np.ndarray,
    coded: np.ndarray,
    raised: np.ndarray,
    *,
    whole: bool,
    fill: bool,
) -> None:
    """Fill `out` from the probes, their coded form, and its product with the weights."""
    if coding.complex:
        moved = (raised.real > -np.inf) & (fill | ~np.isnan(probes))
        out[:] = np.where(moved, coding.to_outputs(raised), probes)
        return
    least = _LEAST_LOG_MOVE if coding.logarithmic else 0.0
    fraction = 0.0 if whole or coding.logarithmic else _LEAST_RELATIVE_MOVE
    cells = out.ravel(), probes.ravel(), coded.ravel(), raised.ravel()
    moved = _take_moves(*cells, coding.sign, least, fraction, fill)
    # Decoding is slow, so only the cells that moved are decoded.
    if not coding.linear and len(places := np.flatnonzero(moved)):
        out.ravel()[places] = coding.to_outputs(raised.take(places))


@compiled
def _take_moves(
    out: np.ndarray,
    probes: np.ndarray,
    coded: np.ndarray,
    raised: np.ndarray,
    sign: int,
    least: float,
    fraction: float,
    fill: bool,
) -> np.ndarray:
    """Fill `out` as a linear scale would, and flag the cells that moved."""
    moved = np.empty(len(out), np.bool_)
    for cell in range(len(out)):
        before, after, kept = np.float64(coded[cell]), np.float64(raised[cell]), probes[cell]
        filled = fill & (before != before) & (after > -np.inf)
        moved[cell] = moves = filled | (after - before > max(least, fraction * abs(before)))
        out[cell] = sign * after + 0.0 if moves else np.float64(kept)
    return moved
