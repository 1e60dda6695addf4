"""The score of sixteen patterns under erosion, dilation and replaced cells.

These kinds of damage leave a cell exactly as it was, or move it by any amount.
"""

import numpy as np

from lattinet._kernels.approximations import log
from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import (
    Lanes,
    highest,
    if_less,
    load,
    magnitude,
    maximum,
    minimum,
    singles,
    store,
)
from lattinet.memory.robust._cells import FINEST, TRIAL, Fit


@inner
def score_lattice(cells: np.ndarray, values: np.ndarray, fit: Fit) -> tuple[Lanes, float]:
    """Each cell is intact, or anywhere below the pattern, or anywhere above it, or unrelated.

    The four fractions are fitted by three rounds of expectation-maximisation, the first two on the
    trial cells. Gives the scores, and the best score on the trial cells.
    """
    intact, other = singles(0.4), singles(0.4)
    eroded = dilated = singles(0.1)
    score = trial = singles(0)
    for remaining in range(3, -1, -1):
        size = min(len(cells), TRIAL) if remaining > 1 else len(cells)
        n_intact = n_eroded = n_dilated = n_other = singles(0)
        for j in range(size):
            cell, x = cells[j], load(values, j)
            low = maximum(singles(cell.value) - cell.below, cell.floor)
            high = minimum(singles(cell.value) + cell.above, cell.ceiling)
            same = if_less(magnitude(x - cell.value), FINEST, intact, 0)
            # The slack lets a cell on the floor count as eroded, and one on the ceiling as dilated.
            top, bottom = x + FINEST, x - FINEST
            under = eroded * maximum(minimum(top, high) - low, 0)
            under /= maximum(top - cell.floor, FINEST)
            over = dilated * maximum(high - maximum(bottom, low), 0)
            over /= maximum(cell.ceiling - bottom, FINEST)
            unrelated = other * cell.chance
            likelihood = same + under + over + unrelated
            if remaining:
                inverse = 1 / likelihood
                n_intact += same * inverse
                n_eroded += under * inverse
                n_dilated += over * inverse
                n_other += unrelated * inverse
            else:
                score += log(likelihood * (1 / cell.chance))
                store(fit.residuals, j, cell.value - x)
                store(fit.weights, j, singles(cell.trust))
                trial = score if j < TRIAL else trial
        if remaining:
            # Erosion and dilation together would only mimic unrelated cells, so keep the commoner.
            n_other += minimum(n_eroded, n_dilated)
            eroded = if_less(n_dilated, n_eroded, n_eroded / (size + 1), 0)
            dilated = if_less(n_dilated, n_eroded, 0, n_dilated / (size + 1))
            # One imagined cell, split between these two, keeps both fractions above zero.
            intact, other = (n_intact + 0.7) / (size + 1), (n_other + 0.3) / (size + 1)
    return score, highest(trial)
