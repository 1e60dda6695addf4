"""Prediction intervals: held-out errors, in units of the error expected of each row.

This is locally weighted conformal prediction (Lei and others, 2018) on cross-validated errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees import QUICK, Rules
from lattinet.tables.predict.dates import Backtest

MOST_RATIOS = 2000
_MOST_ROWS = 20_000  # They fix a coverage to a fifth of a point.
# Of the mean root error. A spread that was fitted near zero would give intervals of no width.
_LEAST_SPREAD = 0.1
_MOST_EXCESS, _EXCESS_ROWS = 0.1, 100  # The most that real tables show. Few rows get less.
_HEAVIEST = 0.98  # Weights are capped at this quantile, so that a few rows cannot set the width.
# A forecast's variance grows as this power of the horizon: 1 is a random walk's, and 2 a wrong
# slope's. A history holds few independent futures, so its errors follow Student's t.
_DRIFT_POWER, _DRIFT_FREEDOM = 1.5, 4
_LEAST_GROWTH = 0.4  # A steady past does not promise a steady future.


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """`spread` predicts the root of an error's size, in units of `rmse`, or is None if all are 0.

    The root tames the tails, so that a few wild errors do not set the width for their neighbours.
    `ratios` are evenly spaced quantiles of error over expected error. `signed` says that some
    target was negative. Past the last date, the variance grows by `jump` at once, and by `growth`
    over one fitted span, both in units of the mean squared error.
    """

    spread: Rules | None
    ratios: Annotated[np.ndarray, Array("float64", ("ratios",))]
    rmse: float
    floor: float
    signed: bool
    jump: float = 0.0
    growth: float = 0.0

    @classmethod
    def fit(cls, task: Task, held_out: np.ndarray, fitted: np.ndarray, scales: np.ndarray) -> Self:
        """Take each row's answer by parts that never saw it, and the first rows' by the model.

        Errors are measured in units of the rows' `scales`. A task's rows are in a random order.
        """
        rows, signed = slice(_MOST_ROWS), bool(task.targets.min() < 0)
        errors, weights = ((task.targets - held_out) / scales)[rows], _capped(task)[rows]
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
                loss=Loss(),
                monotone={},
                groups=np.unique(task.groups[rows], return_inverse=True)[1],
                folds=task.folds[rows],
                weights=weights,
            ),
            effort=QUICK,
        )
        usual, some = np.average(roots, weights=weights), slice(len(fitted))
        floor = float(_LEAST_SPREAD * usual)
        ratios = errors / rmse / np.nan_to_num(expected[:, 0], nan=usual).clip(floor) ** 2
        moves = (fitted - held_out[some]) / scales[some]
        ratios *= 1 - excess(errors[some], moves)
        # Uneven weights tell as much as this many equal ones.
        size = min(round(weights.sum() ** 2 / (weights @ weights)), MOST_RATIOS)
        levels = (np.arange(size) + 0.5) / size
        ratios = np.quantile(ratios, levels, weights=weights, method="inverted_cdf")
        return cls(spread=spread, ratios=ratios, rmse=float(rmse), floor=floor, signed=signed)

    def with_drift(self, task: Task, errors: np.ndarray, backtest: Backtest) -> Self:
        """Fit how far the backtest's squared errors exceed the held-out `errors`, by horizon."""
        if not self.rmse:
            return self
        rows, answers = backtest.rows, task.loss.answers(backtest.scores[:, 0])
        later = (task.targets[rows] - answers) / (backtest.scales * task.loss.deviations(answers))
        excess = (later / self.rmse) ** 2 - (errors[rows] / self.rmse) ** 2
        roots = _capped(task)[rows] ** 0.5
        terms = np.column_stack([roots, roots * backtest.horizons**_DRIFT_POWER])
        jump, growth = nnls(terms, roots * excess)[0].tolist()
        return replace(self, jump=jump, growth=max(growth, _LEAST_GROWTH * (1 + 10 * jump)))

    def reaches(
        self,
        values: np.ndarray,
        answers: np.ndarray,
        horizons: np.ndarray,
        coverage: float,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Give rows by 2: from the answer to each end, which leaves out half of the rest."""
        if self.spread is None:
            return np.zeros((len(answers), 2))
        roots = self.spread.scores(np.column_stack([values, answers]), n_jobs).clip(self.floor)
        # Of n ratios, a new one falls below the k-th with the chance k / (n + 1).
        tail, ranks = (1 - coverage) / 2, np.arange(1, len(self.ratios) + 1)
        low, high = np.interp([tail, 1 - tail], ranks / (len(ranks) + 1), self.ratios)
        # Past the last one that was seen, go on as a normal distribution would.
        stretch = max(1, ndtri(tail) / ndtri(1 / max(len(ranks) + 1, 3)))
        noise = roots**2 * (stretch * np.array([min(low, 0), max(high, 0)]))
        return self.rmse * np.hypot(noise, self.drift(horizons, tail)[:, None]) * [-1, 1]

    def drift(self, horizons: np.ndarray, quantile: float) -> np.ndarray:
        """That quantile of the level's error at each horizon, in units of `rmse`."""
        growth = self.growth * horizons.clip(max=1e9) ** _DRIFT_POWER
        return stdtrit(_DRIFT_FREEDOM, quantile) * np.sqrt(self.jump * (horizons > 0) + growth)

    def allowance(self, horizons: np.ndarray, quantile: float) -> np.ndarray:
        """How much further from the median a quantile lies at each horizon, since levels drift."""
        # Errors about a quantile hold its distance from the median too, and so does their `rmse`.
        noise = ndtri(quantile) / np.hypot(1, ndtri(quantile))
        drift = self.drift(horizons, quantile)
        return self.rmse * (np.copysign(np.hypot(noise, drift), noise) - noise)

    def check(self, features: Sequence[Feature]) -> None:
        sizes = self.rmse, self.jump, self.growth
        require(len(self.ratios) and min(sizes) >= 0 and self.floor > 0, "_intervals")
        if self.spread:
            self.spread.check(with_answer(features), 1)


def with_answer(features: Sequence[Feature]) -> list[Feature]:
    """Errors often grow with the answer itself, which no single column shows."""
    return [*features, Feature("the answer", len(features), "number")]


def _capped(task: Task) -> np.ndarray:
    weights = task.unit_weights()
    weights = weights.clip(max=np.quantile(weights, _HEAVIEST, method="lower") or 1)
    return weights / weights.max()


def excess(errors: np.ndarray, moves: np.ndarray) -> float:
    """The fraction by which held-out errors overstate those of the whole model.

    A held-out answer comes from one fold's model. The whole `moves` from it, partly toward the
    row's target, which it has seen. The rest is the one model's scatter, which an average lacks.
    That adds half its relative variance to an error's size, and having fewer rows adds about as
    much again. Without this, 90% intervals covered 92% on real tables.
    """
    if not (largest := np.abs(errors).max()):
        return 0.0
    errors, moves = errors / largest, moves / largest
    scatter = moves - errors * (errors * moves).sum() / (errors**2).sum()
    most = _MOST_EXCESS * min(len(errors) / _EXCESS_ROWS, 1) ** 2
    return min((np.abs(scatter).sum() / np.abs(errors).sum()) ** 2, most)
