"""A number column given the rest of its row: what to expect, and whether a cell has gone wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lattinet._base.state import Array
from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._densities import EDGES, Errors, judge_cells, rounding_width
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._learner import Learner, TrainingSet
from lattinet.tables.repair._marginal import Marginal

_N_BINS = len(EDGES) + 1
_PRIOR_ROWS = 10  # Each bin's counts and scale are shrunk as if it had this many more, all typical.
_QUANTILES = ndtri((np.arange(12) + 0.5) / 12) * 1.15  # They match the quartiles of Student's t.


class CellScores(NamedTuple):
    """For each cell: the log of its probability, and of the likelihood ratio that it is damaged.

    `sides` is -1 or 1 where it is well below or above what its row suggests, and else 0. `factors`
    undo its likeliest slip, and are 0 where another fault is likelier.
    """

    likelihood: np.ndarray
    evidence: np.ndarray
    sides: np.ndarray
    factors: np.ndarray | float = 0


@dataclass(frozen=True, kw_only=True)
class Residuals:
    """How a column's normal score lies around its prediction.

    It is a mixture. Student's t, with a scale for each bin of the prediction, follows a close
    relation. A table of counts, by bins of both, follows spikes such as many zeros.
    """

    edges: Annotated[np.ndarray, Array("float64", (_N_BINS - 1,))]
    scales: Annotated[np.ndarray, Array("float64", (_N_BINS,))]
    # Folds, by bins of the prediction, by bins of the score.
    counts: Annotated[np.ndarray, Array("int32", (N_FOLDS, _N_BINS, _N_BINS))]
    weight: float  # Of Student's t, in the mixture.

    @classmethod
    def fit(
        cls, marginal: Marginal, cells: np.ndarray, predicted: np.ndarray, folds: np.ndarray
    ) -> Self:
        half = rounding_width(cells, marginal.step, marginal.spread) / 2
        middles = (marginal.scores(cells - half) + marginal.scores(cells + half)) / 2
        edges = np.quantile(predicted, ndtr(EDGES))
        bins, errors = np.searchsorted(edges, predicted), abs(marginal.scores(cells) - predicted)
        typical = np.quantile(errors, np.linspace(0, 1, _PRIOR_ROWS))
        medians = [np.median(np.append(errors[bins == each], typical)) for each in range(_N_BINS)]
        counts = np.zeros((N_FOLDS, _N_BINS, _N_BINS), np.int32)
        np.add.at(counts, (folds, bins, np.searchsorted(EDGES, middles)), 1)
        # Half of Student's t lies within 0.74 of its centre.
        model = cls(edges=edges, scales=np.maximum(medians, 1e-3) / 0.74, counts=counts, weight=0.5)
        smooth, tabled = (
            np.exp(replace(model, weight=weight).judge(marginal, cells, predicted, folds)[0])
            for weight in (1, 0)
        )
        return replace(model, weight=mixture_weight(smooth, tabled))

    def judge(
        self,
        marginal: Marginal,
        cells: np.ndarray,
        predicted: np.ndarray,
        folds: np.ndarray,
        doubt: np.ndarray | float = 0,
    ) -> CellScores:
        """`doubt` is the weight of the `marginal` alone, in a mixture with the prediction."""
        by_row = cells.copy(), predicted.copy(), folds.astype(np.intp), np.zeros(len(cells)) + doubt
        return CellScores(*judge_cells(marginal.curve, self._errors, *by_row))

    def spread(self, predicted: np.ndarray) -> np.ndarray:
        """Give rows by equally likely scores."""
        scales = self.scales[np.searchsorted(self.edges, predicted)]
        return predicted[:, None] + scales[:, None] * _QUANTILES

    @cached_property
    def _errors(self) -> Errors:
        counts = others(self.counts)
        overall = (counts.sum(axis=1, keepdims=True) + 0.5) / (
            counts.sum(axis=(1, 2), keepdims=True) + 0.5
        )
        lifts = (counts / overall + _PRIOR_ROWS) / (counts.sum(axis=2, keepdims=True) + _PRIOR_ROWS)
        return Errors(self.edges.copy(), self.scales.copy(), lifts, float(self.weight))


def judge_alone(marginal: Marginal, cells: np.ndarray) -> CellScores:
    """Judge cells with nothing known of their rows."""
    counts, zeros = np.zeros((N_FOLDS, _N_BINS, _N_BINS), np.int32), np.zeros(len(cells))
    unused = Residuals(edges=EDGES, scales=np.ones(_N_BINS), counts=counts, weight=0)
    return unused.judge(marginal, cells, zeros, zeros, doubt=1)


@dataclass(frozen=True, kw_only=True)
class NumberModel:
    """One learner predicts the value, for the least squared error.

    The other predicts its normal score, in which errors have much the same shape in any column.
    A clock or a counter has only the first, since its later values are meant to be new.
    """

    by_value: Learner
    by_score: Learner | None
    residuals: Residuals | None
    skill: float

    @classmethod
    def fit(
        cls, training: TrainingSet, cells: np.ndarray, marginal: Marginal, judged: bool
    ) -> Self:
        targets = (cells - marginal.mean) / marginal.spread
        by_value, predicted = Learner.fit(training, targets, refit=True)
        skill = 1 - np.mean((targets - predicted[:, 0]) ** 2) / (np.var(targets) or 1)
        by_score = residuals = None
        if judged:
            by_score, predicted = Learner.fit(training, marginal.scores(cells))
            residuals = Residuals.fit(marginal, cells, predicted[:, 0], training.rows.folds)
        return cls(by_value=by_value, by_score=by_score, residuals=residuals, skill=float(skill))

    def predict(self, rows: DesignRows, marginal: Marginal) -> np.ndarray:
        expected = marginal.mean + marginal.spread * self.by_value.scores(rows)[:, 0]
        if self.by_score and self.residuals:  # It errs in other ways, so their mean is better.
            scores = self.residuals.spread(self.by_score.scores(rows)[:, 0])
            expected = (expected + marginal.values_at(scores).mean(axis=1)) / 2
        return marginal.tidy(expected)

    def assess(
        self, rows: DesignRows, cells: np.ndarray, doubt: np.ndarray, marginal: Marginal
    ) -> CellScores:
        assert self.by_score is not None
        assert self.residuals is not None
        predicted = self.by_score.scores(rows)[:, 0]
        return self.residuals.judge(marginal, cells, predicted, rows.folds, doubt)


def mixture_weight(first: np.ndarray, second: np.ndarray) -> float:
    """The weight of the first density in the likeliest mixture, by EM. It is never quite 0 or 1."""
    weight = 0.5
    for _ in range(20):
        posterior = weight * first / (weight * first + (1 - weight) * second)
        weight = (posterior.sum() + 1) / (len(posterior) + 2)
    return float(weight)


def others(counts: np.ndarray) -> np.ndarray:
    """From counts by fold, those of all the other folds, and last (fold -1) those of all."""
    total = counts.sum(axis=0, keepdims=True)
    return np.concatenate([total - counts, total])
