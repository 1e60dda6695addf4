"""A number column given the rest of its row: what to expect, and whether a cell has gone wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lattinet._base.state import Array
from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._densities import EDGES, TINY, Errors, likelihoods, rounding_width
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._learner import Learner, TrainingSet
from lattinet.tables.repair._marginal import Marginal

# How often a number goes wrong in other ways than a slip: by taking another row's value, or an
# arbitrary one. The odds are our own, and only their order of magnitude matters.
_SWAPPED, _ARBITRARY = 0.27, 0.05
_ARBITRARY_SPAN = 50  # The range, both signs together, of the logarithm of an arbitrary value.
_N_BINS = len(EDGES) + 1
_PRIOR_ROWS = 10  # Each bin's counts and scale are shrunk as if it had this many more, all typical.
CERTAIN = 20.0  # Evidence that is past any threshold.
# A false repair is not worth risking for a cell that would hardly move. So the odds of damage fall
# with the square of the move, below one standard deviation, down to this fraction of them.
_SMALL_MOVES = 0.02
_QUANTILES = ndtri((np.arange(12) + 0.5) / 12) * 1.15  # They match the quartiles of Student's t.


class CellScores(NamedTuple):
    """For each cell: the log of its probability, and of the likelihood ratio that it is damaged.

    `sides` is -1 or 1 where it is well below or above what its row suggests, and else 0.
    """

    likelihood: np.ndarray
    evidence: np.ndarray
    sides: np.ndarray


class Likelihoods(NamedTuple):
    """For each cell: its probability `given` its row, its `plain` one, and the `expected` value.

    `slipped` is the probability that another value was there and slipped. The `likeliest` slip
    takes this much of that, and its `factor` undoes it. `sides` marks the outer 6% of errors.
    """

    given: np.ndarray
    plain: np.ndarray
    expected: np.ndarray
    sides: np.ndarray
    slipped: np.ndarray
    likeliest: np.ndarray
    factor: np.ndarray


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
        scores, interval = marginal.scores(cells), marginal.interval(cells)
        edges = np.quantile(predicted, ndtr(EDGES))
        bins, errors = np.searchsorted(edges, predicted), abs(scores - predicted)
        typical = np.quantile(errors, np.linspace(0, 1, _PRIOR_ROWS))
        medians = [np.median(np.append(errors[bins == each], typical)) for each in range(_N_BINS)]
        counts = np.zeros((N_FOLDS, _N_BINS, _N_BINS), np.int32)
        np.add.at(
            counts, (folds, bins, np.searchsorted(EDGES, (interval.low + interval.high) / 2)), 1
        )
        # Half of Student's t lies within 0.74 of its centre.
        model = cls(edges=edges, scales=np.maximum(medians, 1e-3) / 0.74, counts=counts, weight=0.5)
        smooth, tabled = (
            replace(model, weight=weight).judge(marginal, cells, predicted, folds).given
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
    ) -> Likelihoods:
        """`doubt` is the weight of the `marginal` alone, in a mixture with the prediction."""
        by_row = cells.copy(), predicted.copy(), folds.astype(np.intp), np.zeros(len(cells)) + doubt
        return Likelihoods(*likelihoods(marginal.curve, self._errors, *by_row))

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


def plain_likelihoods(marginal: Marginal, cells: np.ndarray) -> Likelihoods:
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
    ) -> tuple[CellScores, np.ndarray]:
        """Give the scores, and the factor that undoes a slip, or 0 for another fault."""
        assert self.by_score is not None
        assert self.residuals is not None
        predicted = self.by_score.scores(rows)[:, 0]
        found = self.residuals.judge(marginal, cells, predicted, rows.folds, doubt)
        moves = np.minimum(abs(cells - found.expected) / marginal.spread, 1) ** 2 + _SMALL_MOVES
        other, likelihood = other_faults(marginal, cells, moves * found.plain), np.log(found.given)
        evidence = np.log(other + moves * found.slipped + TINY) - likelihood
        evidence[marginal.is_extreme(cells)] += CERTAIN
        factors = np.where(moves * found.likeliest > other, found.factor, 0)
        return CellScores(likelihood, evidence, found.sides), factors


def other_faults(marginal: Marginal, cells: np.ndarray, masses: np.ndarray | float) -> np.ndarray:
    """The probability of these values, if they are arbitrary, or other rows' with these masses."""
    width = rounding_width(cells, marginal.step, marginal.spread)
    anywhere = width / (abs(cells - marginal.mean) + marginal.spread) / _ARBITRARY_SPAN
    return _SWAPPED * masses + _ARBITRARY * anywhere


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
