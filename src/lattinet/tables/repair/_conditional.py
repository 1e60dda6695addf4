"""The conditional mean of a Gaussian, which is the first guess at every gap of a row at once."""

import numpy as np

from lattinet._kernels.compile import compiled


@compiled
def complete(rows: np.ndarray, precision: np.ndarray) -> None:
    """Replace each row's NaNs, at m, by the x with `precision[m, m] x = -precision[m] row`."""
    for row in rows:
        gaps = np.flatnonzero(row != row)
        size = len(gaps)
        system = np.zeros((size, size + 1))
        for i in range(size):
            row[gaps[i]] = 0
        for i in range(size):
            line, total = precision[gaps[i]], 0.0
            for j in range(len(row)):
                total -= line[j] * row[j]
            system[i, size] = total
            for j in range(i, size):
                system[i, j] = line[gaps[j]]
        # It is symmetric and positive definite, so its upper half is enough and needs no pivots.
        for i in range(size):
            for k in range(i + 1, size):
                factor, target, source = system[i, k] / system[i, i], system[k, k:], system[i, k:]
                for j in range(len(target)):
                    target[j] -= factor * source[j]
        for i in range(size - 1, -1, -1):
            total = system[i, size]
            for j in range(i + 1, size):
                total -= system[i, j] * row[gaps[j]]
            row[gaps[i]] = total / system[i, i]
