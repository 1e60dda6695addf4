"""The two losses, and the units in which the parts learn."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from lattinet._base.state import Array
from lattinet.columns.scaling import Moments
from lattinet.tables.learners.part import Task

# A class with no rows still gets a finite logit, as if it had this fraction of one row.
_ABSENT_ROWS = 0.01


def learned_width(n_outputs: int) -> int:
    """How many scores a part learns. Two classes need only the difference of their logits."""
    return 1 if n_outputs == 2 else n_outputs


class Units(NamedTuple):
    """Turns learned scores, which start from 0 and are of order 1, into a part's outputs."""

    # The mean, or the log of each class's frequency.
    offsets: Annotated[np.ndarray, Array("float64", ("outputs",))]
    scale: float

    @classmethod
    def of(cls, task: Task) -> Self:
        weights = task.unit_weights()
        if task.n_classes:
            totals = np.bincount(task.targets, weights, task.n_classes)
            totals = np.where(totals > 0, totals, _ABSENT_ROWS)
            return cls(np.log(totals / totals.sum()), 1.0)
        _, means, deviations = Moments.of(task.targets[:, None], weights)
        return cls(means.copy(), float(deviations[0]))

    def targets(self, task: Task) -> np.ndarray:
        """The class codes, or the standardised numbers."""
        if task.n_classes:
            return task.targets.astype(np.float32)
        return ((task.targets - self.offsets[0]) / (self.scale or 1)).astype(np.float32)

    def prior(self, n_classes: int) -> np.ndarray:
        """What must be added to learned scores before they meet `targets` in a loss."""
        if n_classes == 2:
            return np.diff(self.offsets).astype(np.float32)
        return (self.offsets if n_classes else np.zeros(1)).astype(np.float32)

    def changes(self, learned: np.ndarray) -> np.ndarray:
        """Convert differences of learned scores, along the last axis."""
        factors = np.array([-0.5, 0.5] if len(self.offsets) == 2 else [1.0])
        return learned * (factors * self.scale)

    def outputs(self, learned: np.ndarray) -> np.ndarray:
        return self.offsets + self.changes(learned)


def row_losses(task: Task, rows: np.ndarray | slice, outputs: np.ndarray) -> np.ndarray:
    """Some rows' log losses, or their squared errors in units of the targets' variance."""
    targets = task.targets[rows]
    if task.n_classes:
        return -log_softmax(outputs, axis=1)[np.arange(len(targets)), targets]
    return ((outputs[:, 0] - targets) / (Units.of(task).scale or 1)) ** 2


def total_loss(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
) -> float:
    """The weighted sum of log losses or squared errors. `scores` is learned width by rows."""
    if not n_classes:
        losses = (scores[0] - targets) ** 2
    elif n_classes == 2:
        wrong = scores[0] * (1 - 2 * targets)
        losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
    else:
        shifted = scores - scores.max(axis=0)
        own = shifted[targets.astype(np.intp), np.arange(len(targets))]
        losses = np.log(np.exp(shifted).sum(axis=0)) - own
    return float((losses * weights).sum(dtype=np.float64))
