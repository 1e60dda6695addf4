"""The weights that blend the parts, learned from their out-of-fold scores."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from lattinet.tables.learners.losses import Units
from lattinet.tables.learners.part import Task

# Pulls toward equal weights, and toward a sum of 1, in nats for a squared distance of 1. They
# matter on small tables. The second is weak, so that clean classes get sharp probabilities.
_TO_EQUAL, _TO_ONE = 5.0, 1.0
_MOST_ENTRIES = 400_000  # Of rows by outputs, which are plenty for a few weights.


class Blend(NamedTuple):
    """Scores are `offsets` plus the parts' weighted sum. For labels, the sum of the weights is
    the calibration: below 1 it softens the probabilities."""

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, task: Task, held_out: Sequence[np.ndarray]) -> Self:
        """Find the non-negative weights of least loss, on the rows that every part scored."""
        units, equal = Units.of(task), np.full(len(held_out), 1 / len(held_out))
        scored = np.logical_and.reduce([~np.isnan(scores).any(axis=1) for scores in held_out])
        rows, weights = _thin(task, np.flatnonzero(scored))
        found = equal
        if len(rows) and units.scale:
            # Departures from the prior, so that a blend that trusts no part gives the prior.
            changes = np.array([(each[rows] - units.offsets).T / units.scale for each in held_out])
            problem = _Problem(changes, units.targets(task)[rows], weights, units.offsets)
            loss = problem.log_loss if task.n_classes else problem.normal_loss

            def objective(trial: np.ndarray) -> tuple[float, np.ndarray]:
                value, gradient = loss(trial)
                away, excess = trial - trial.mean(), trial.sum() - 1
                value += _TO_EQUAL * (away**2).sum() + _TO_ONE * excess**2
                return value, gradient + 2 * (_TO_EQUAL * away + _TO_ONE * excess)

            bounds = [(0, None)] * len(equal)
            found = minimize(
                objective, equal, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
            ).x
        return cls(found, units.offsets * (1 - found.sum()))

    def scores(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return self.offsets + sum(w * each for w, each in zip(self.weights, scores, strict=True))


class _Problem(NamedTuple):
    """Each loss is in nats, and comes with its gradient. `einsum` keeps BLAS's threads out."""

    changes: np.ndarray  # Parts by outputs by rows.
    targets: np.ndarray
    weights: np.ndarray
    prior: np.ndarray

    def log_loss(self, trial: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("p,pkr->kr", trial, self.changes) + self.prior[:, None]
        logits -= logits.max(axis=0)
        own = self.targets.astype(np.intp), np.arange(len(self.targets))
        errors = np.exp(logits)
        sums = errors.sum(axis=0)
        errors *= self.weights / sums
        errors[own] -= self.weights
        value = (self.weights * (np.log(sums) - logits[own])).sum()
        return value, np.einsum("pkr,kr->p", self.changes, errors)

    def normal_loss(self, trial: np.ndarray) -> tuple[float, np.ndarray]:
        """With the variance of the errors themselves."""
        errors = np.einsum("p,pr->r", trial, self.changes[:, 0]) - self.targets
        n_rows = self.weights.sum()
        variance = (self.weights * errors**2).sum() / n_rows + 1e-12
        gradient = np.einsum("pr,r->p", self.changes[:, 0], self.weights * errors) / variance
        return n_rows / 2 * np.log(variance), gradient


def _thin(task: Task, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample the large classes, and give the rows with weights that make up for it."""
    labels = task.targets[rows] if task.n_classes else np.zeros(len(rows), np.intp)
    chances = np.minimum(max(_MOST_ENTRIES / task.n_outputs**2, 5) / np.bincount(labels)[labels], 1)
    kept = task.rng.random(len(rows)) < chances
    return rows[kept], task.unit_weights()[rows[kept]] / chances[kept]
