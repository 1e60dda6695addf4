"""The losses. Each tells the parts, the blend and the intervals all that they need of a target.

`scores` are lines by rows, in the units in which the parts learn: see `units.Units`.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit, softmax, xlogy

from lattinet.tables.learners.gradients import LOGISTIC, PINBALL, SOFTMAX, SQUARED, TWEEDIE

LossName = Literal["squared_error", "poisson", "gamma", "tweedie", "quantile"]

_POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


@dataclass(frozen=True)
class Loss:
    """The squared error, whose best answer is the mean. The other losses derive from it."""

    n_classes: ClassVar[int] = 0
    is_logarithmic: ClassVar[bool] = False  # Whether scores are logarithms, of odds or of a mean.

    @property
    def measure(self) -> str:
        """The name of the figure that is `reported`."""
        return "RMSE"

    def reported(self, mean_loss: float, offset: float, scale: float) -> float:
        """Turn a mean loss into the figure that users know, in the target's own units."""
        return scale * (2 * mean_loss) ** 0.5

    @property
    def code(self) -> tuple[int, float]:
        """What `gradients.differentiate` knows this loss by."""
        return SQUARED, 0.0

    def of(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss, which is 0 for a perfect answer."""
        return (scores[0] - targets) ** 2 / 2

    def residuals(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The negative gradient of each row's loss."""
        return targets - scores

    def curvatures(self, scores: np.ndarray) -> np.ndarray:
        """The expected second derivative of each row's loss."""
        return np.ones_like(scores)

    def best_shift(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        """The constant that lowers the loss most when it is added to every score."""
        return float(np.average(targets - scores[0], weights=weights))

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores into the target's own scale."""
        return scores

    def deviations(self, answers: np.ndarray) -> np.ndarray:
        """How the targets' scatter about an answer grows with it, up to a common factor."""
        return np.ones_like(answers)


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the deviance of a target whose variance is its mean to some `power`.

    Poisson's power is 1, and the gamma distribution's is 2. Between them lie sums of a random
    number of amounts, which are often 0. A score is the logarithm of the mean.
    """

    power: float
    is_logarithmic = True

    @property
    def measure(self) -> str:
        return {1.0: "Poisson", 2.0: "gamma"}.get(self.power, "Tweedie") + " deviance"

    def reported(self, mean_loss: float, offset: float, scale: float) -> float:
        return 2 * mean_loss * np.exp((2 - self.power) * offset)

    @property
    def code(self) -> tuple[int, float]:
        return TWEEDIE, self.power

    def of(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        low, high, logs = 1 - self.power, 2 - self.power, scores[0]
        if not low:
            return xlogy(targets, targets) - targets * (logs + 1) + np.exp(logs)
        if not high:
            return logs - np.log(targets.clip(1e-30)) + targets * np.exp(-logs) - 1
        best = targets**high / (low * high)
        return best - targets * np.exp(low * logs) / low + np.exp(high * logs) / high

    def residuals(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return targets * np.exp((1 - self.power) * scores) - self.curvatures(scores)

    def curvatures(self, scores: np.ndarray) -> np.ndarray:
        return np.exp((2 - self.power) * scores)

    def best_shift(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        expected = weights * self.curvatures(scores[0])
        seen = (expected * targets * np.exp(-scores[0])).sum()
        return float(np.log(seen / expected.sum())) if seen else 0.0

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores.clip(-700, 700))

    def deviations(self, answers: np.ndarray) -> np.ndarray:
        return answers ** (self.power / 2)


@dataclass(frozen=True)
class Pinball(Loss):
    """The loss whose best answer has the fraction `quantile` of the targets under it."""

    quantile: float

    @property
    def measure(self) -> str:
        return "pinball loss"

    def reported(self, mean_loss: float, offset: float, scale: float) -> float:
        return scale * mean_loss

    @property
    def code(self) -> tuple[int, float]:
        return PINBALL, self.quantile

    def of(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (targets - scores[0]) * self.residuals(scores[0], targets)

    def residuals(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.quantile - 0.5 + np.sign(targets - scores) / 2

    def best_shift(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        errors = targets - scores[0]
        return float(np.quantile(errors, self.quantile, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class LogLoss(Loss):
    """Targets are class codes. Scores are a logit for each class, or the difference of two."""

    n_classes: int = 2  # type: ignore[misc]
    is_logarithmic = True

    @property
    def code(self) -> tuple[int, float]:
        return LOGISTIC if self.n_classes == 2 else SOFTMAX, 0.0

    def of(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.n_classes == 2:
            wrong = scores[0] * (1 - 2 * targets)
            return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
        shifted = scores - scores.max(axis=0)
        own = shifted[targets.astype(np.intp), np.arange(len(targets))]
        return np.log(np.exp(shifted).sum(axis=0)) - own

    def residuals(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (targets == np.arange(self.n_classes)[-len(scores) :, None]) - self.answers(scores)

    def curvatures(self, scores: np.ndarray) -> np.ndarray:
        chances = self.answers(scores)
        return chances * (1 - chances)

    def best_shift(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        return 0.0  # Adding one number to every class's logit changes nothing.

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores) if self.n_classes == 2 else softmax(scores, axis=0)


def named_loss(name: LossName, quantile: float) -> Loss:
    """Give the loss that scikit-learn knows by this name."""
    if name in _POWERS:
        return Tweedie(_POWERS[name])
    return Pinball(float(quantile)) if name == "quantile" else Loss()
