"""A 64-bit hash of each row. Model files hold such hashes, so the formula must never change."""

import numpy as np

_CELLS_AT_ONCE = 2**15  # They stay in the cache.


def hash_rows(values: np.ndarray) -> np.ndarray:
    """Equal rows of floats hash alike, whatever the sign of a zero or the bits of a NaN."""
    # An odd factor for each column, by the mixing steps of SplitMix64.
    factors = np.arange(1, values.shape[1] + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    factors = (factors ^ factors >> 30) * 0xBF58476D1CE4E5B9
    factors = (factors ^ factors >> 27) * 0x94D049BB133111EB
    factors = (factors ^ factors >> 31) | 1
    hashes = np.empty(len(values), np.uint64)
    step = _CELLS_AT_ONCE // max(1, values.shape[1]) + 1
    for start in range(0, len(values), step):
        block = np.add(values[start : start + step], 0.0, dtype=np.float64, order="C")
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        # Round numbers differ only in their top bits, which a product alone would mostly lose.
        hashes[start : start + step] = np.einsum("ij,j->i", bits ^ bits >> 32, factors)
    return hashes
