"""The least and greatest value of an array, which every input is checked for."""

import numpy as np

from lattinet._kernels.compile import compiled

_LEAST_CELLS = 2**15  # Fewer do not repay loading compiled code.
_MAGNITUDE = 2**63 - 1


def extremes(cells: np.ndarray) -> tuple[float, float]:
    """For a flat, contiguous array. Both are NaN if any cell is."""
    if len(cells) < _LEAST_CELLS or cells.dtype != np.float64:
        return float(cells.min()), float(cells.max())
    low, high = np.array(_extreme_bits(cells.view(np.int64))).view(np.float64).tolist()
    return (low, high) if low <= high else (np.nan, np.nan)


@compiled(inline="always")
def _ordered(bits: int) -> int:
    """Make floats' bits sort as the floats do, with NaN past either infinity. It undoes itself."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@compiled
def _extreme_bits(cells: np.ndarray) -> tuple[int, int]:
    # One pass, on integers, whose min and max the compiler may vectorise.
    low = high = _ordered(cells[0])
    for cell in range(len(cells)):
        low, high = min(low, _ordered(cells[cell])), max(high, _ordered(cells[cell]))
    return _ordered(low), _ordered(high)
