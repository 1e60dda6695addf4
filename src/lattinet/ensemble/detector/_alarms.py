"""Conformal alarms: a row is flagged by its rank among held-out scores of normal rows."""

from bisect import bisect_left

import numpy as np
from scipy.stats import hypergeom

_CONFIDENCE = 0.999


def p_values(calibration: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A tie counts for the row, so repeated rows raise no more alarms than promised."""
    return (1 + np.searchsorted(calibration, scores, "right")) / (len(calibration) + 1)


def alarm_rank(n_calibration: int, rate: float) -> int:
    """How many of the possible p-values are at most the rate."""
    rank = round(rate * (n_calibration + 1))
    return int(rank - (rank / (n_calibration + 1) > rate))


def most_alarms(n_rows: int, n_calibration: int, rank: int) -> int:
    """A high quantile of the number of normal rows that score under the calibration's `rank`th.

    That number is beta-binomial. It exceeds m exactly when the lowest m + rank of all the scores
    hold fewer than `rank` of the calibration's: a hypergeometric tail, quick for any batch.
    """

    def enough(alarms: int) -> bool:
        drawn = np.arange(rank), n_rows + n_calibration, n_calibration, alarms + rank
        return bool(np.exp(hypergeom.logpmf(*drawn)).sum() <= 1 - _CONFIDENCE)

    return bisect_left(range(n_rows), True, key=enough) if rank else 0
