"""How much evidence makes a row suspect, so that a given fraction of clean rows are."""

import numpy as np
from scipy.special import expit, logit

# This, over the rate, is the least ratio that is ever acted on: 10 by default. Where no row looks
# wrong, a lower threshold would spend the rate on noise, and the least drift would then exceed it.
_LEAST_ODDS = 0.01


class Threshold:
    """`evidence` holds the log likelihood ratios of held-out rows, some of which may be damaged.

    A plain quantile would let the damaged rows use up the rate. So each row counts only by the
    chance that it is clean, given the fraction of damaged rows that best explains them all.
    """

    def __init__(self, evidence: np.ndarray) -> None:
        self.evidence, damaged = np.sort(evidence)[::-1].astype(float), 0.01
        for _ in range(50):  # Steps of EM.
            chances = expit(self.evidence + logit(damaged))
            damaged = float(np.clip(chances.mean(), 1e-9, 0.5))
        self.n_clean = np.cumsum(1 - chances)

    def at(self, rate: float) -> float:
        """The evidence that this fraction of clean rows exceeds."""
        allowed = rate * (self.n_clean[-1] + 1)
        first_spared = self.evidence[np.searchsorted(self.n_clean[:-1], allowed, "right")]
        # Too few rows cannot vouch for the rate. By Markov's inequality, a ratio of 1 / rate can.
        return max(float(first_spared), np.log((_LEAST_ODDS if allowed >= 1 else 1) / rate))
