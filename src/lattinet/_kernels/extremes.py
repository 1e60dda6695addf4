"""The least and greatest value of an array, which every input is checked for."""

import numpy as np

from lattinet._kernels.compile import compiled

_LEAST_VALUES = 2**15  # For fewer, loading compiled code takes longer than NumPy does.
_MAGNITUDE = 2**63 - 1


def extremes(values: np.ndarray) -> tuple[float, float]:
    """For a flat, contiguous array. Both are NaN if any value is."""
    if len(values) < _LEAST_VALUES or values.dtype != np.float64:
        return float(values.min()), float(values.max())
    low, high = np.array(_extreme_bits(values.view(np.int64))).view(np.float64).tolist()
    return (low, high) if low <= high else (np.nan, np.nan)


@compiled(inline="always")
def _ordered(bits: int) -> int:
    """Make floats' bits sort as the floats do, with NaN past either infinity. It undoes itself."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@compiled
def _extreme_bits(values: np.ndarray) -> tuple[int, int]:
    # One pass, on integers, whose min and max the compiler may vectorise.
    low = high = _ordered(values[0])
    for place in range(len(values)):
        low, high = min(low, _ordered(values[place])), max(high, _ordered(values[place]))
    return _ordered(low), _ordered(high)
