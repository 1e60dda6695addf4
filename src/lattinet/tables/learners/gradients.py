"""The losses' derivatives, as loops over rows that the compiler turns into vector code."""

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.exponentials import exp_negative, softmax

_ONE = np.float32(1)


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
