"""Prediction intervals: held-out errors, in units of the error expected of each row.

This is locally weighted conformal prediction (Lei and others, 2018) on cross-validated errors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy.special import ndtri

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees import QUICK, Rules

_MOST_ROWS = 20_000  # They fix a coverage to a fifth of a point.
_MOST_RATIOS = 2000
# Of the mean root error. A spread that was fitted near zero would give intervals of no width.
_LEAST_SPREAD = 0.1
_MOST_EXCESS = 0.1  # The most that real tables have shown.


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """`spread` predicts the root of an error's size, in units of `rmse`, or is None if all are 0.

    The root tames the tails, so that a few wild errors do not set the width for their neighbours.
    `ratios` are evenly spaced quantiles of error over expected error. `signed` says that some
    target was negative.
    """

    spread: Rules | None
    ratios: Annotated[np.ndarray, Array("float64", ("ratios",))]
    rmse: float
    floor: float
    signed: bool

    @classmethod
    def fit(
        cls, task: Task, held_out: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]
    ) -> Self:
        """`held_out` is each row's answer by parts that never saw it, or NaN. `scores` saw all."""
        signed, weights = bool(task.targets.min() < 0), task.unit_weights()
        # With no other rows to learn from, the mean is the answer.
        held_out = np.where(np.isnan(held_out), np.average(task.targets, weights=weights), held_out)
        held_out = held_out.clip(least := -np.inf if signed else 0)
        rows = task.rng.permutation(len(weights))[:_MOST_ROWS]
        errors, weights = (task.targets - held_out)[rows], weights[rows]
        if not (largest := np.abs(errors).max()):
            return cls(spread=None, ratios=np.zeros(1), rmse=0.0, floor=1.0, signed=signed)
        rmse = largest * np.sqrt(np.average((errors / largest) ** 2, weights=weights))
        roots = np.sqrt(np.abs(errors) / rmse)
        spread, expected = Rules.fit(
            replace(
                task,
                values=np.column_stack([task.values[rows], held_out[rows]]),
                features=with_answer(task.features),
                targets=roots,
                groups=np.unique(task.groups[rows], return_inverse=True)[1],
                folds=task.folds[rows],
                weights=weights,
            ),
            effort=QUICK,
        )
        usual = np.average(roots, weights=weights)
        floor = float(_LEAST_SPREAD * usual)
        ratios = errors / rmse / np.nan_to_num(expected[:, 0], nan=usual).clip(floor) ** 2
        some = rows[:_MOST_RATIOS]
        moves = scores(task.values[some])[:, 0].clip(least) - held_out[some]
        ratios *= 1 - _excess(errors[:_MOST_RATIOS] / largest, moves / largest)
        levels = (np.arange(size := min(len(rows), _MOST_RATIOS)) + 0.5) / size
        ratios = np.quantile(ratios, levels, weights=weights, method="inverted_cdf")
        return cls(spread=spread, ratios=ratios, rmse=float(rmse), floor=floor, signed=signed)

    def around(
        self, values: np.ndarray, answers: np.ndarray, coverage: float, n_jobs: int | None
    ) -> np.ndarray:
        """Give rows by 2. Each end leaves out half of the rest, and the answer is always inside."""
        if self.spread is None:
            return np.column_stack([answers, answers])
        roots = self.spread.scores(np.column_stack([values, answers]), n_jobs).clip(self.floor)
        # Of n ratios, a new one falls below the k-th with the chance k / (n + 1).
        tail, ranks = (1 - coverage) / 2, np.arange(1, len(self.ratios) + 1)
        low, high = np.interp([tail, 1 - tail], ranks / (len(ranks) + 1), self.ratios)
        # Past the last one that was seen, go on as a normal distribution would.
        stretch = max(1, ndtri(tail) / ndtri(1 / max(len(ranks) + 1, 3)))
        reach = stretch * self.rmse * np.array([min(low, 0), max(high, 0)])
        ends = answers[:, None] + roots**2 * reach
        if not self.signed:
            ends[:, 0] = ends[:, 0].clip(0)
        return ends

    def check(self, features: Sequence[Feature]) -> None:
        require(len(self.ratios) and self.rmse >= 0 and self.floor > 0, "_intervals")
        if self.spread:
            self.spread.check(with_answer(features), 1)


def _excess(errors: np.ndarray, moves: np.ndarray) -> float:
    """The share by which held-out errors overstate those of the whole model.

    A held-out answer comes from one fold's model. The whole `moves` from it, partly toward the
    row's target, which it has seen. The rest is the one model's scatter, which an average lacks.
    That adds half its relative variance to an error's size, and having fewer rows adds about as
    much again. Without this, 90% intervals covered 92% on real tables.
    """
    if not (total := (errors**2).sum()):
        return 0.0
    scatter = moves - errors * (errors * moves).sum() / total
    return min((np.abs(scatter).sum() / np.abs(errors).sum()) ** 2, _MOST_EXCESS)


def with_answer(features: Sequence[Feature]) -> list[Feature]:
    """Errors often grow with the answer itself, which no single column shows."""
    return [*features, Feature("the answer", len(features), "number")]
