"""The exponential and the softmax in float32, as loops that the compiler turns into vector code."""

import numpy as np

from lattinet._kernels.compile import inner

_ONE = np.float32(1)
# e^-30 is nothing beside 1 in float32, and its powers stay clear of the slow subnormal numbers.
LEAST_EXPONENT = np.float32(-30)


@inner
def exp_negative(x: np.float32) -> np.float32:
    """e^x for x <= 0, to about 1e-5. The library's exp would not vectorise."""
    return exp_unclipped(max(x, LEAST_EXPONENT))


@inner
def exp_unclipped(x: np.float32) -> np.float32:
    """e^x from `LEAST_EXPONENT` to 0, as (e^(x/64))^64. Emitted code calls it too."""
    t = x * np.float32(1 / 64)
    power = np.float32(1 / 6) + t * (np.float32(1 / 24) + t * np.float32(1 / 120))
    power = _ONE + t * (_ONE + t * (np.float32(1 / 2) + t * power))
    for _ in range(6):
        power *= power
    return power


@inner
def softmax(scores: np.ndarray, out: np.ndarray, spare: np.ndarray) -> None:
    """Down each column of `out`, which may be fewer than those of `scores`."""
    depth, n_rows = out.shape
    for row in range(n_rows):
        spare[row] = scores[0, row]
    for k in range(1, depth):
        for row in range(n_rows):
            spare[row] = max(spare[row], scores[k, row])
    for k in range(depth):
        for row in range(n_rows):
            out[k, row] = exp_negative(scores[k, row] - spare[row])
    for row in range(n_rows):
        spare[row] = out[0, row]
    for k in range(1, depth):
        for row in range(n_rows):
            spare[row] += out[k, row]
    for row in range(n_rows):
        spare[row] = _ONE / spare[row]
    for k in range(depth):
        for row in range(n_rows):
            out[k, row] *= spare[row]
