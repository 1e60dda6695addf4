"""The network behind the memberships: training it, and tracing an answer back through it."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lattinet._records import Record
from lattinet.fuzzy._blas import one_thread

# Memberships vary by about 0.3. Times this they are near the unit spread that the first weights
# are drawn for. They are not standardised one by one, which would blow up a gap in a rare set.
_GAIN = 2
# A smaller class is weighted up to this many rows, or the penalty would cost more than missing it.
_LEAST_CLASS = 30
# A graded membership is 1/2 at this many deviations from the class's mean, and falls by this power.
_HALFWAY, _STEEPNESS = 2, 4
_LEAD = 3  # Of a row's own class, in logits. A wide class would otherwise claim a tight one's rows.
_LEAST_DEVIATION = 0.1  # Or one set that never varies in a class would exclude every other row.


@dataclass(frozen=True)
class Clause:
    """One condition of a rule, and its `share` of all that speaks for the answer."""

    column: str
    word: str
    share: float


@dataclass(frozen=True)
class Justification(Record):
    """The rule by which a row got its `label`, and not the runner-up, `rival`.

    `reason` is the `clauses` in words, the heaviest first.
    """

    row: int
    label: str | float
    probability: float
    rival: str | float
    reason: str
    clauses: tuple[Clause, ...]

    def sentence(self) -> str:
        return f"Row {self.row}: if {self.reason} then {self.label} ({self.probability:.0%})."


class Network(NamedTuple):
    """One layer of tanh units, and a logit for each class."""

    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    output_biases: np.ndarray

    def sums(self, memberships: np.ndarray) -> np.ndarray:
        return memberships @ self.hidden_weights + self.hidden_biases

    def logits(self, memberships: np.ndarray) -> np.ndarray:
        return np.tanh(self.sums(memberships)) @ self.output_weights + self.output_biases

    def trace(
        self, memberships: np.ndarray, baselines: np.ndarray, pairs: np.ndarray
    ) -> np.ndarray:
        """Attribute to the inputs what the first of each pair of classes gains on the second.

        The gain is from a baseline row to the row. It goes back through each hidden unit by how
        far the unit moved, and on to each input by how far that pushed the unit, so it adds up.
        """
        sums, base = self.sums(memberships), self.sums(baselines)
        moved = np.abs(sums - base) > 1e-6
        chords = (np.tanh(sums) - np.tanh(base)) / np.where(moved, sums - base, 1)
        slopes = np.where(moved, chords, 1 - np.tanh(base) ** 2)
        leads = self.output_weights.T[pairs[:, 0]] - self.output_weights.T[pairs[:, 1]]
        return (slopes * leads) @ self.hidden_weights.T * (memberships - baselines)


def _graded_logits(memberships: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give the logit of 1 / (1 + (z / Fd)^Fe), for each row's distance z from each class."""
    squares = np.empty((len(codes), codes.max() + 1))
    for code in range(squares.shape[1]):
        members = memberships[codes == code]
        variances = members.var(axis=0) + _LEAST_DEVIATION**2
        squares[:, code] = (np.square(memberships - members.mean(axis=0)) / variances).mean(axis=1)
    # The floor keeps the logit finite at a class's very centre, where the membership is 0.999.
    logits = -_STEEPNESS / 2 * np.log(np.maximum(squares / _HALFWAY**2, 0.03))
    own = codes[:, None] == np.arange(logits.shape[1])
    return np.where(own, logits, np.minimum(logits, logits[own][:, None] - _LEAD))


def train(
    memberships: np.ndarray, codes: np.ndarray, *, graded: bool, **options: object
) -> tuple[Network, int]:
    """Give the network that learns these classes, and its iterations. `options` are the MLP's."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor  # Only a fit waits for these.

    targets = _graded_logits(memberships, codes).astype(np.float32) if graded else codes
    weights = np.maximum(_LEAST_CLASS / np.bincount(codes), 1, dtype=np.float32)[codes]
    means = memberships.mean(axis=0)
    # The gradient is a mean, so it passes any tolerance long before a rare class is learned.
    kind = MLPRegressor if graded else MLPClassifier
    learner = kind(activation="tanh", solver="lbfgs", tol=0, **options)
    inputs = np.subtract(memberships, means, dtype=np.float32)
    inputs *= _GAIN
    with one_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        learner.fit(inputs, targets, sample_weight=weights)
    first, second, hidden_biases, output_biases = (
        np.array(part, np.float64) for part in (*learner.coefs_, *learner.intercepts_)
    )
    if len(output_biases) == 1:  # Of two classes, scikit-learn keeps the second's logit alone.
        second, output_biases = second * [0, 1], output_biases * [0, 1]
    first *= _GAIN
    return Network(first, hidden_biases - means @ first, second, output_biases), learner.n_iter_
