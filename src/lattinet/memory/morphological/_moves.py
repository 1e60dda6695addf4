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
    elif coding.linear:
        least = 0.0 if whole else _LEAST_RELATIVE_MOVE
        _take_moves(
            out.ravel(), probes.ravel(), coded.ravel(), raised.ravel(), coding.sign, least, fill
        )
    else:
        # Decoding is slow, so only the cells that moved are decoded.
        out[:], places = probes, np.empty(out.size, np.intp)
        limits = (_LEAST_LOG_MOVE, 0.0) if coding.logarithmic else (0.0, _LEAST_RELATIVE_MOVE)
        places = places[: _list_moves(coded.ravel(), raised.ravel(), *limits, fill, places)]
        if len(places):
            out.ravel()[places] = coding.to_outputs(raised.take(places))


@compiled(inline="always")
def _moves(before: float, after: float, least: float, fill: bool) -> bool:
    return (after - before > least) | (fill & (before != before) & (after > -np.inf))


@compiled
def _take_moves(
    out: np.ndarray,
    probes: np.ndarray,
    coded: np.ndarray,
    raised: np.ndarray,
    sign: int,
    fraction: float,
    fill: bool,
) -> None:
    for cell in range(len(out)):
        before, after, kept = (
            np.float64(coded[cell]),
            np.float64(raised[cell]),
            np.float64(probes[cell]),
        )
        moved = _moves(before, after, fraction * abs(before), fill)
        out[cell] = sign * after + 0.0 if moved else kept


@compiled
def _list_moves(
    coded: np.ndarray,
    raised: np.ndarray,
    least: float,
    fraction: float,
    fill: bool,
    places: np.ndarray,
) -> int:
    count = 0
    for cell in range(len(coded)):
        places[count] = cell
        count += _moves(coded[cell], raised[cell], max(least, fraction * abs(coded[cell])), fill)
    return count
