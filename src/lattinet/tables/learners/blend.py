"""The weights that blend the parts, learned from their out-of-fold scores."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units

# Pulls toward equal weights, and toward a sum of 1, in nats for a squared distance of 1. They
# matter on small tables. The second is weak, so that clean classes get sharp probabilities.
_TO_EQUAL, _TO_ONE = 5.0, 1.0
# Fewer parts and models answer faster, which is worth this fraction of the loss, or of its gain
# over a constant answer if that is less. On a noisy target, the gain is all that can be lost.
_OF_LOSS, _OF_GAIN = 4e-4, 16e-4
_LIGHT = 0.15  # Of the weights. A heavier part is seldom needless, and trying takes time.
_MOST_ENTRIES = 400_000  # Of rows by outputs, which are plenty for a few weights.


class Blend(NamedTuple):
    """Scores are `offsets` plus the parts' weighted sum. For labels, the sum of the weights is
    the calibration: below 1 it softens the probabilities."""

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, task: Task, held_out: Sequence[np.ndarray]) -> Self:
        """Find the non-negative weights of least loss, on the rows that every part scored.

        A part that gains next to nothing gets no weight.
        """
        units, equal = Units.of(task), np.full(len(held_out), 1 / len(held_out))
        scored = np.logical_and.reduce([~np.isnan(scores).any(axis=1) for scores in held_out])
        rows, weights = _sample(task, np.flatnonzero(scored))
        if not (len(rows) and units.scale):
            return cls(equal, 0 * units.offsets)
        # Departures from the prior, so that a blend that trusts no part gives the prior.
        loss, targets = task.loss, units.targets(task)[rows]
        prior = units.for_loss(units.offsets[None], task.n_classes)
        changes = (
            np.array([units.for_loss(each[rows], task.n_classes) for each in held_out]) - prior
        )

        def blended(trial: np.ndarray) -> tuple[np.ndarray, float]:
            """The scores, and the best shift, which is in them. `einsum` avoids BLAS's threads."""
            scores = prior + np.einsum("p,pkr->kr", trial, changes)
            shift = loss.best_shift(scores, targets, weights)
            return scores + shift, shift

        # A number's noise is unknown, so its likelihood goes by the log of the loss. For squared
        # errors the factor on that is half the rows, and for rare claims it is far less.
        first = blended(equal)[0]
        noise = (weights * loss.residuals(first, targets) ** 2).sum() + 1e-300
        factor = (weights * loss.of(first, targets)).sum() / noise
        factor *= (weights * loss.curvatures(first)).sum()

        def objective(trial: np.ndarray) -> tuple[float, np.ndarray]:
            """The loss in nats, and its gradient."""
            scores = blended(trial)[0]
            total = (weights * loss.of(scores, targets)).sum()
            slopes = -weights * loss.residuals(scores, targets)
            if not task.n_classes:
                total += 1e-12 * weights.sum()
                total, slopes = factor * np.log(total), factor * slopes / total
            away, excess = trial - trial.mean(), trial.sum() - 1
            total += _TO_EQUAL * (away**2).sum() + _TO_ONE * excess**2
            pulls = 2 * (_TO_EQUAL * away + _TO_ONE * excess)
            return total, np.einsum("pkr,kr->p", changes, slopes) + pulls

        def best(start: np.ndarray) -> tuple[np.ndarray, float]:
            """The weights, of which those that `start` at 0 stay there, and their loss."""
            bounds = [(0, None if each else 0) for each in start]
            trial = minimize(
                objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
            ).x
            return trial, (weights * loss.of(blended(trial)[0], targets)).sum()

        found, least = best(equal)
        most = least + negligible(least, (weights * loss.of(blended(0 * equal)[0], targets)).sum())
        for part in np.argsort(found):
            if 0 < found[part] < _LIGHT * found.sum():
                trial, total = best(found * (np.arange(len(found)) != part))
                found = trial if total <= most else found
        return cls(found, units.offsets * (1 - found.sum()) + units.scale * blended(found)[1])

    def scores(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return self.offsets + sum(w * each for w, each in zip(self.weights, scores, strict=True))


def negligible(loss: float, constant_loss: float) -> float:
    """How much may be added to a loss for the sake of speed."""
    return min(_OF_LOSS * loss, _OF_GAIN * (constant_loss - loss))


def _sample(task: Task, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample the large classes, and give the rows with weights that make up for it."""
    labels = task.targets[rows] if task.n_classes else np.zeros(len(rows), np.intp)
    chances = np.minimum(max(_MOST_ENTRIES / task.n_outputs**2, 5) / np.bincount(labels)[labels], 1)
    kept = task.rng.random(len(rows)) < chances
    return rows[kept], task.unit_weights()[rows[kept]] / chances[kept]
