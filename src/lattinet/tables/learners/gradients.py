"""The losses' derivatives, as loops over rows that the compiler turns into vector code."""

import numpy as np

from lattinet._kernels.compile import inner

_ONE = np.float32(1)
# e^-30 is nothing beside 1 in float32, and its powers stay clear of the slow subnormal numbers.
_LEAST_EXPONENT = np.float32(-30)


@inner
def exp_negative(x: np.float32) -> np.float32:
    """e^x for x <= 0, to about 1e-5, as (e^(x/64))^64. The library's exp would not vectorise."""
    t = max(x, _LEAST_EXPONENT) * np.float32(1 / 64)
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


@inner
def differentiate(
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    residuals: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Write the weighted loss's negative gradient and its second derivative, as outputs by rows."""
    width, n_rows = residuals.shape
    if n_classes == 0:
        for row in range(n_rows):
            residuals[0, row] = (targets[row] - scores[0, row]) * weights[row]
            curvatures[0, row] = weights[row]
        return
    if n_classes == 2:
        for row in range(n_rows):
            odds = exp_negative(-abs(scores[0, row]))
            residuals[0, row] = (_ONE if scores[0, row] > 0 else odds) / (_ONE + odds)
    else:
        softmax(scores, residuals, curvatures[0])
    for k in range(width):
        label = np.float32(1 if n_classes == 2 else k)
        for row in range(n_rows):
            chance = residuals[k, row]
            residuals[k, row] = (np.float32(targets[row] == label) - chance) * weights[row]
            curvatures[k, row] = chance * (_ONE - chance) * weights[row]
