"""The loop that asks how much of the residuals a weighted sum of two columns explains."""

import numpy as np

from lattinet._kernels.compile import compiled

N_SLICES = 32  # The last is for gaps.
_PROBE_ROWS = 192  # Enough to place the slices.


@compiled(_nrt=False)
def screen(
    columns: np.ndarray,
    pairs: np.ndarray,
    factors: np.ndarray,
    residuals: np.ndarray,
    slices: np.ndarray,
    totals: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Slice the rows by `columns[a] + factor * columns[b]`, and score each such sum.

    The score is the greatest, over the outputs, of a chi-squared statistic with a term for each
    slice. It divides by the slice's own squares, so noisy regions score no higher.
    The last sum's slices are left in `slices`.
    """
    half, n_probed = np.float32(N_SLICES // 2 - 1), min(len(slices), _PROBE_ROWS)
    for index, factor in enumerate(factors):
        first, second = columns[pairs[index, 0]], columns[pairs[index, 1]]
        centre = spread = np.float32(0)
        for row in range(n_probed):
            value = first[row] + factor * second[row]
            centre += value if value == value else np.float32(0)
        centre /= np.float32(n_probed)
        for row in range(n_probed):
            value = first[row] + factor * second[row]
            spread += abs(value - centre) if value == value else np.float32(0)
        spread = spread * np.float32(2 / n_probed) + np.float32(1e-20)
        for row in range(len(slices)):
            value = first[row] + factor * second[row] - centre
            place = half + half * value / (spread + abs(value))
            slices[row] = np.int32(place if place == place else np.float32(N_SLICES - 1))
        scores[index] = 0
        for output in range(len(residuals)):
            for place in range(N_SLICES):
                totals[place, 0] = totals[place, 1] = 0
            for row in range(len(slices)):
                residual = residuals[output, row]
                totals[slices[row], 0] += residual
                totals[slices[row], 1] += residual * residual
            score = 0.0
            for place in range(N_SLICES):
                score += totals[place, 0] ** 2 / (totals[place, 1] + 0.5)
            scores[index] = max(scores[index], score)
