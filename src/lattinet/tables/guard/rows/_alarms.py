"""Conformal alarms: a row is flagged by its rank among held-out scores of normal rows."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

_CONFIDENCE = 0.999
# A row that scores below this is flagged whatever the training rows were, so that a few wild ones
# cannot switch the alarm off. It takes a breach of the envelope, or a value thousands of standard
# deviations out.
_CERTAIN = -8.0
# With too few rows for the rate, the threshold lies below them all: by this much for each factor
# of e that is lacking. That is how the score's tail falls when columns are as heavy as Cauchy's.
_HEAVIEST_TAIL = 1.5
_TAIL_SHARE = 0.05  # The least share of rows that gives a steady estimate of how alarms bunch.


class Alarm(NamedTuple):
    """Held-out scores in increasing order, which are worth `n_independent` unrelated rows."""

    calibration: np.ndarray
    n_independent: int
    rate: float

    @property
    def rank(self) -> int:
        """How many of the possible p-values are at most the rate."""
        rank = round(self.rate * (len(self.calibration) + 1))
        return int(rank - (rank / (len(self.calibration) + 1) > self.rate))

    @property
    def offset(self) -> float:
        """The score below which a row is flagged."""
        if self.rank:
            return max(float(self.calibration[self.rank - 1]), _CERTAIN)
        margin = -_HEAVIEST_TAIL * math.log(self.rate * (len(self.calibration) + 1))
        return max(float(self.calibration[0]) - margin, _CERTAIN)

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """A tie counts for the row, so repeated rows raise no more alarms than promised."""
        ranks = 1 + np.searchsorted(self.calibration, scores, "right")
        return np.minimum(
            ranks / (len(self.calibration) + 1), np.where(scores < self.offset, self.rate, 1)
        )

    def limit(self, n_rows: int) -> int:
        """A high quantile of the number of alarms among normal rows.

        That number is beta-binomial. It exceeds m exactly when the lowest m + rank of all the
        scores hold fewer than `rank` of the calibration's: a hypergeometric tail, which is quick.
        """
        size = self.n_independent
        rank = max(1, round(self.rank * (size + 1) / (len(self.calibration) + 1)))

        def enough(alarms: int) -> bool:
            logs = hypergeom.logpmf(np.arange(rank), n_rows + size, size, alarms + rank)
            return bool(np.exp(logs).sum() <= 1 - _CONFIDENCE)

        return bisect_left(range(n_rows), True, key=enough)


def independent_rows(scores: np.ndarray, groups: np.ndarray, rate: float) -> int:
    """The effective sample size: the rows, over how much low scores bunch in `groups`."""
    low = scores <= np.quantile(scores, max(rate, _TAIL_SHARE))
    surplus = low - low.mean()
    bunching = (np.bincount(groups, surplus) ** 2).sum() / ((surplus**2).sum() or 1)
    return max(1, round(len(scores) / max(bunching, 1)))
