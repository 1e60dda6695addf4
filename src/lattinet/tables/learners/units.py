"""The units in which the parts learn, whatever the target's own."""

from typing import Annotated, NamedTuple, Self

import numpy as np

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

    # The best constant: a mean or a quantile, or the log of a mean or of each class's frequency.
    offsets: Annotated[np.ndarray, Array("float64", ("outputs",))]
    scale: float

    @classmethod
    def of(cls, task: Task) -> Self:
        weights = task.unit_weights()
        if task.n_classes:
            totals = np.bincount(task.targets, weights, task.n_classes)
            totals = np.where(totals > 0, totals, _ABSENT_ROWS)
            return cls(np.log(totals / totals.sum()), 1.0)
        _, means, (deviation,) = Moments.of(task.targets[:, None], weights)
        if task.loss.is_logarithmic:
            return cls(np.log(means), 1.0)
        shift = task.loss.best_shift(means[:, None], task.targets, weights / len(weights))
        return cls(means + shift, float(deviation))

    def targets(self, task: Task) -> np.ndarray:
        """The class codes, the numbers over their mean, or else the standardised numbers."""
        if task.n_classes:
            return task.targets.astype(np.float32)
        if task.loss.is_logarithmic:
            return (task.targets / np.exp(self.offsets[0])).astype(np.float32)
        return ((task.targets - self.offsets[0]) / (self.scale or 1)).astype(np.float32)

    def prior(self, n_classes: int) -> np.ndarray:
        """What must be added to learned scores before they meet `targets` in a loss."""
        return self.for_loss(self.offsets[None], n_classes)[:, 0].astype(np.float32)

    def for_loss(self, outputs: np.ndarray, n_classes: int) -> np.ndarray:
        """Turn rows by outputs into the scores that a loss takes, with the `prior` in them."""
        if n_classes:
            return (np.diff(outputs) if n_classes == 2 else outputs).T
        return (outputs - self.offsets).T / (self.scale or 1)

    def changes(self, learned: np.ndarray) -> np.ndarray:
        """Convert differences of learned scores, along the last axis."""
        factors = np.array([-0.5, 0.5] if len(self.offsets) == 2 else [1.0])
        return learned * (factors * self.scale)

    def outputs(self, learned: np.ndarray) -> np.ndarray:
        return self.offsets + self.changes(learned)


def row_losses(task: Task, rows: np.ndarray | slice, outputs: np.ndarray) -> np.ndarray:
    """Some rows' losses, in the parts' units."""
    units = Units.of(task)
    return task.loss.of(units.for_loss(outputs, task.n_classes), units.targets(task)[rows])


def evidence(task: Task, targets: np.ndarray) -> np.ndarray:
    """Each row's weight, in rows of unit variance. `targets` are in the parts' units.

    A row tells little of a mean that is made by rare claims, so it takes many to outweigh a prior.
    """
    weights = task.unit_weights()
    if task.n_classes or not task.loss.is_logarithmic:
        return weights
    return weights / rows_to_a_claim(targets, weights)


def rows_to_a_claim(targets: np.ndarray, weights: np.ndarray) -> float:
    """How many rows tell as much as a count of 1. `targets` are numbers over their mean."""
    return max(np.average((targets - 1.0) ** 2, weights=weights), 1)
