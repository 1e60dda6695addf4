"""The losses' derivatives, as loops over rows that the compiler turns into vector code."""

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.exponentials import exp_negative, softmax

SQUARED, LOGISTIC, SOFTMAX, TWEEDIE, PINBALL = range(5)

_ONE, _HALF = np.float32(1), np.float32(0.5)
_MOST_LOG = np.float32(30)  # Of a mean, in the parts' units. The exponential holds up to here too.
_CORNER = np.float32(0.01)  # The pinball loss is rounded over this many standard deviations.


@inner
def differentiate(
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    loss: tuple[int, float],
    residuals: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Write the weighted loss's negative gradient and its second derivative, as outputs by rows.

    `loss` is the `code` of a class in `losses`.
    """
    (width, n_rows), kind, parameter = residuals.shape, loss[0], np.float32(loss[1])
    if kind == SQUARED:
        for row in range(n_rows):
            residuals[0, row] = (targets[row] - scores[0, row]) * weights[row]
            curvatures[0, row] = weights[row]
        return
    if kind == TWEEDIE:
        for row in range(n_rows):
            score = min(max(scores[0, row], -_MOST_LOG), _MOST_LOG)
            seen = targets[row] * exp_negative((_ONE - parameter) * score)
            expected = exp_negative((_ONE + _ONE - parameter) * score)
            residuals[0, row] = (seen - expected) * weights[row]
            curvatures[0, row] = (expected + (parameter - _ONE) * (seen - expected)) * weights[row]
        return
    if kind == PINBALL:
        # The loss has no curvature, so take that of the parabola that touches it from above
        # (Hunter and Lange, 2000). Steps are then as long as the errors nearby.
        for row in range(n_rows):
            error = targets[row] - scores[0, row]
            curvature = _HALF / (_CORNER + abs(error))
            residuals[0, row] = (parameter - _HALF + error * curvature) * weights[row]
            curvatures[0, row] = curvature * weights[row]
        return
    if kind == LOGISTIC:
        for row in range(n_rows):
            odds = exp_negative(-abs(scores[0, row]))
            residuals[0, row] = (_ONE if scores[0, row] > 0 else odds) / (_ONE + odds)
    else:
        softmax(scores, residuals, curvatures[0])
    for k in range(width):
        label = np.float32(1 if kind == LOGISTIC else k)
        for row in range(n_rows):
            chance = residuals[k, row]
            residuals[k, row] = (np.float32(targets[row] == label) - chance) * weights[row]
            curvatures[k, row] = chance * (_ONE - chance) * weights[row]
