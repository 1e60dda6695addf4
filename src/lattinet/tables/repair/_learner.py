"""One target from some of the other columns: a ridge regression, and then boosted rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.learners.losses import LogLoss, Loss
from lattinet.tables.learners.part import N_FOLDS, Task
from lattinet.tables.learners.trees import Effort, Rules
from lattinet.tables.repair._conditional import Selection
from lattinet.tables.repair._design import DesignRows

_RIDGES = np.array([1e-3, 1, 10, 100, 1e3, 1e9])  # In rows. The held-out error chooses one.
_MOST_LINEAR_CLASSES = 8  # Scores for more classes would crowd out the other inputs.
_CLOSE = 0.3  # The rules start from the linear fit if it leaves less of the variance than this.
# Twice the rate is a third quicker, and about 1% less accurate.
_EFFORT = Effort(rate=0.1, most_trees=320, patience=24, depth=6, sums=True)


class TrainingSet(NamedTuple):
    """What one column's models learn from: the `predictors` of the `rows` that have a value."""

    rows: DesignRows
    groups: np.ndarray
    features: Sequence[Feature]
    predictors: np.ndarray
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Learner:
    """The rules take the linear scores as inputs. For a number they may start from that score.

    Steps cannot follow a close linear relation, such as a price per unit, or reach beyond the rows.
    """

    # The last slope is a constant.
    slopes: Annotated[np.ndarray, Array("float64", (N_FOLDS, "slopes", "linear"))]
    start: float  # 1 if the rules add to the linear score, and else 0.
    rules: Rules

    @classmethod
    def fit(
        cls, training: TrainingSet, targets: np.ndarray, n_classes: int = 0, *, refit: bool = False
    ) -> tuple[Self, np.ndarray]:
        """Give the learner, and each row's scores by the models that never saw its fold.

        With `refit` it is more accurate, but can no longer score a row without having seen it.
        """
        rows = training.rows
        if not n_classes:
            goals = targets[:, None]
        else:
            n_scores = 1 if n_classes == 2 else min(n_classes, _MOST_LINEAR_CLASSES)
            goals = (targets[:, None] == np.arange(n_scores)).astype(float)
        slopes, linear = _ridge(rows.terms, goals, rows.folds)
        start = float(not n_classes and np.var(targets - linear[:, 0]) < _CLOSE * np.var(targets))
        task = Task(
            values=np.column_stack([rows.values, linear]),
            features=input_features(training.features, training.predictors, linear.shape[1]),
            targets=targets if n_classes else targets - start * linear[:, 0],
            loss=LogLoss(n_classes) if n_classes else Loss(),
            groups=training.groups,
            folds=rows.folds,
            rng=training.rng,
            n_jobs=1,
        )
        rules, held_out = Rules.fit(task, replace(_EFFORT, refit=refit))
        learner = cls(slopes=slopes, start=start, rules=rules)
        # A lone fold was not held out, so it has no scores yet.
        if np.isnan(held_out).any():
            return learner, learner.scores(rows)
        return learner, held_out + start * linear[:, :1]

    def check(self, features: Sequence[Feature], selection: Selection, n_outputs: int) -> None:
        """Refuse a saved state that could send a compiled loop out of bounds."""
        _, n_slopes, n_scores = self.slopes.shape
        require(n_slopes == len(selection.terms) + 1, "slopes")
        self.rules.check(input_features(features, selection.columns, n_scores), n_outputs)

    def scores(self, rows: DesignRows) -> np.ndarray:
        """Rows by outputs. A row that was learned from is scored by the model that never saw it."""
        slopes, constants = self._slopes[..., :-1], self._slopes[..., -1]
        # Unlike a BLAS product, this rounds the same way however many rows there are.
        linear = np.einsum("ij,kj->ik", rows.terms, slopes[-1]) + constants[-1]
        for fold in range(rows.folds.max(initial=-1) + 1):
            seen = np.flatnonzero(rows.folds == fold)
            linear[seen] = np.einsum("ij,kj->ik", rows.terms[seen], slopes[fold]) + constants[fold]
        folds = np.where(rows.folds < len(self.rules.ends), rows.folds, -1)
        inputs = np.column_stack([rows.values, linear])
        return self.rules.scores(inputs, 1, folds) + self.start * linear[:, :1]

    @cached_property
    def _slopes(self) -> np.ndarray:
        """Each fold's, and last (fold -1) their mean, by scores by terms."""
        slopes = np.concatenate([self.slopes, self.slopes.mean(axis=0, keepdims=True)])
        return slopes.transpose(0, 2, 1).copy()


def input_features(
    features: Sequence[Feature], predictors: np.ndarray, n_scores: int
) -> list[Feature]:
    """What the rules take: the predictors, and then the linear scores."""
    inputs = [*(features[index] for index in predictors), *[Feature("", 0, "number")] * n_scores]
    return [replace(feature, source=index) for index, feature in enumerate(inputs)]


def _ridge(
    terms: np.ndarray, goals: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the slopes that leave out each fold, and the held-out predictions."""
    terms = np.column_stack([terms, np.ones(len(terms))])
    members = [folds == fold for fold in range(N_FOLDS)]
    grams = np.array([terms[rows].T @ terms[rows] for rows in members])
    moments = np.array([terms[rows].T @ goals[rows] for rows in members])
    grams, moments = grams.sum(axis=0) - grams, moments.sum(axis=0) - moments
    penalised = np.diag(np.append(np.ones(terms.shape[1] - 1), 1e-12))
    slopes = np.linalg.solve(grams + _RIDGES[:, None, None, None] * penalised, moments)
    predictions = np.empty((len(_RIDGES), *goals.shape))
    for fold, rows in enumerate(members):
        predictions[:, rows] = terms[rows] @ slopes[:, fold]
    best = ((predictions - goals) ** 2).sum(axis=(1, 2)).argmin()
    return slopes[best], predictions[best]
