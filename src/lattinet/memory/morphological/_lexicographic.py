"""Min and max for complex numbers, ordered by real part and then by imaginary part.

Real parts are compared on a fixed grid, so that those which differ only by rounding are tied. A
pairwise tolerance would do that too, but the weights would then depend on the order of the rows.
"""

import numpy as np

from lattinet._kernels.compile import compiled, inner

_GRID_POINTS_A_UNIT = 1e9


@inner(forceinline=True)
def _below(a: complex, b: complex) -> bool:
    """False if either is NaN. The last clause makes the order total."""
    left, right = np.rint(a.real * _GRID_POINTS_A_UNIT), np.rint(b.real * _GRID_POINTS_A_UNIT)
    tied = (a.imag < b.imag) | ((a.imag == b.imag) & (a.real < b.real))
    return ((left < right) & (a.imag + b.imag == a.imag + b.imag)) | ((left == right) & tied)


@compiled
def lower_to_differences(minima: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Lower each `minima[j, i]` to the least `outputs[row, i] - inputs[row, j]`."""
    for j in range(inputs.shape[1]):
        for row in range(len(inputs)):
            x = inputs[row, j]
            for i in range(outputs.shape[1]):
                pair = outputs[row, i] - x
                minima[j, i] = pair if _below(pair, minima[j, i]) else minima[j, i]


@compiled
def raise_to_sums(
    out: np.ndarray, probes: np.ndarray, weights: np.ndarray, own: np.ndarray
) -> None:
    """Raise each `out[row, i]` to the greatest `weights[j, i] + probes[row, j]`.

    A weight counts only where `own[row, i] - probes[row, j]` is not at least that weight. That is
    the very comparison that training made, so a stored row given as `own` cannot move.
    """
    for row in range(len(probes)):
        for j in range(probes.shape[1]):
            z = probes[row, j]
            for i in range(weights.shape[1]):
                total = weights[j, i] + z
                wins = _below(own[row, i] - z, weights[j, i]) & _below(out[row, i], total)
                out[row, i] = total if wins else out[row, i]


def minimum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    least = a.copy()
    lower_to_differences(least.reshape(1, -1), np.zeros((1, 1), complex), b.reshape(1, -1))
    return least
