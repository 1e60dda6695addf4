"""A number column given the rest of its row: what to expect, and whether a cell has gone wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lattinet._base.state import Array
from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._learner import Learner, TrainingSet
from lattinet.tables.repair._marginal import Interval, Marginal

# How a number goes wrong, and how often: a slip that one of these factors undoes, another row's
# value, or an arbitrary one. The odds are our own, and only their order of magnitude matters.
SLIPS = {-1: 0.2, 0.1: 0.2, 10: 0.2, 0.01: 0.02, 100: 0.02, 0.001: 0.02, 1000: 0.02}
_SWAPPED, _ARBITRARY = 0.27, 0.05
_ARBITRARY_SPAN = 50  # The range, both signs together, of the logarithm of an arbitrary value.
_EDGES = np.array([-2.3, -1.7, -1.2, -0.7, -0.25, 0.25, 0.7, 1.2, 1.7, 2.3])  # In normal scores.
_N_BINS = len(_EDGES) + 1
_PRIOR_ROWS = 10  # Each bin's counts and scale are shrunk as if it had this many more, all typical.
CERTAIN = 20.0  # Evidence that is past any threshold.
TINY = 1e-300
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
        cls, predicted: np.ndarray, scores: np.ndarray, cells: Interval, folds: np.ndarray
    ) -> Self:
        edges = np.quantile(predicted, ndtr(_EDGES))
        bins, errors = np.searchsorted(edges, predicted), abs(scores - predicted)
        typical = np.quantile(errors, np.linspace(0, 1, _PRIOR_ROWS))
        medians = [np.median(np.append(errors[bins == each], typical)) for each in range(_N_BINS)]
        counts = np.zeros((N_FOLDS, _N_BINS, _N_BINS), np.int32)
        np.add.at(counts, (folds, bins, _bins(cells)), 1)
        # Half of Student's t lies within 0.74 of its centre.
        model = cls(edges=edges, scales=np.maximum(medians, 1e-3) / 0.74, counts=counts, weight=0.5)
        smooth, tabled = model._parts(predicted, cells, folds)
        return replace(model, weight=mixture_weight(smooth, tabled))

    def mass(self, predicted: np.ndarray, cells: Interval, folds: np.ndarray) -> np.ndarray:
        smooth, tabled = self._parts(predicted, cells, folds)
        return self.weight * smooth + (1 - self.weight) * tabled

    def spread(self, predicted: np.ndarray) -> np.ndarray:
        """Give rows by equally likely scores."""
        scales = self.scales[np.searchsorted(self.edges, predicted)]
        return predicted[:, None] + scales[:, None] * _QUANTILES

    def sides(self, predicted: np.ndarray, cells: Interval) -> np.ndarray:
        """Give -1 and 1 for the lowest and highest 6% of errors, and 0 for the rest."""
        reach = 2 * self.scales[np.searchsorted(self.edges, predicted)]
        return 1 * (cells.low > predicted + reach) - (cells.high < predicted - reach)

    def _parts(
        self, predicted: np.ndarray, cells: Interval, folds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        bins = np.searchsorted(self.edges, predicted)
        low, high = (np.array([cells.low, cells.high]) - predicted) / self.scales[bins]
        near, far = np.where(low > 0, [low, high], [-high, -low])
        smooth = (_student_tail(near) - _student_tail(far)) * cells.weight
        counts = others(self.counts)
        overall = (counts.sum(axis=1, keepdims=True) + 0.5) / (
            counts.sum(axis=(1, 2), keepdims=True) + 0.5
        )
        lifts = (counts / overall + _PRIOR_ROWS) / (counts.sum(axis=2, keepdims=True) + _PRIOR_ROWS)
        return np.maximum(smooth, TINY), cells.mass() * lifts[folds, bins, _bins(cells)] + TINY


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
            scores = marginal.scores(cells)
            by_score, predicted = Learner.fit(training, scores)
            residuals = Residuals.fit(
                predicted[:, 0], scores, marginal.interval(cells), training.rows.folds
            )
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
        predicted, interval = self.by_score.scores(rows)[:, 0], marginal.interval(cells)
        residuals = self.residuals

        def mass_of(values: Interval, at: np.ndarray | slice) -> np.ndarray:
            given = residuals.mass(predicted[at], values, rows.folds[at])
            return (1 - doubt[at]) * given + doubt[at] * values.mass()

        mass = mass_of(interval, slice(None))
        expected = marginal.values_at(predicted)
        moves = np.minimum(abs(cells - expected) / marginal.spread, 1) ** 2 + _SMALL_MOVES
        other = other_faults(marginal, cells, interval, moves)
        # Slips take most of the time, and cannot explain a cell that is likely as it stands.
        odd = np.flatnonzero(
            (mass < interval.mass())
            | (interval.weight < 1)
            | (interval.low > 1.5)
            | (interval.high < -1.5)
        )
        slips = slip_masses(marginal, cells[odd], lambda values, at: mass_of(values, odd[at]))
        slips *= moves[odd]
        factors = np.zeros(len(cells))
        factors[odd] = np.where(
            slips.max(axis=0) > other[odd], np.array([*SLIPS])[slips.argmax(axis=0)], 0
        )
        other[odd] += slips.sum(axis=0)
        evidence = np.log(other + TINY) - np.log(mass)
        evidence[marginal.is_extreme(cells)] += CERTAIN
        return CellScores(np.log(mass), evidence, residuals.sides(predicted, interval)), factors


def other_faults(
    marginal: Marginal, cells: np.ndarray, interval: Interval, swaps: np.ndarray | float = 1
) -> np.ndarray:
    """The probability of these values, if they came from other rows or from nowhere."""
    anywhere = interval.width / (abs(cells - marginal.mean) + marginal.spread) / _ARBITRARY_SPAN
    return _SWAPPED * swaps * interval.mass() + _ARBITRARY * anywhere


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


def slip_masses(
    marginal: Marginal, cells: np.ndarray, mass: Callable[[Interval, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Slips by cells: the probability that the value which it would undo was there, and slipped."""
    masses = np.zeros((len(SLIPS), len(cells)))
    for slip, (factor, odds) in enumerate(SLIPS.items()):
        at = np.flatnonzero(marginal.is_near(cells * factor) & (cells != 0))
        if len(at):
            # Rounded values map one to one. A density is stretched by the factor.
            stretch = 1 if marginal.step else abs(factor)
            masses[slip, at] = odds * stretch * mass(marginal.interval(cells[at] * factor), at)
    return masses


def _bins(cells: Interval) -> np.ndarray:
    return np.searchsorted(_EDGES, (cells.low + cells.high) / 2)


def _student_tail(t: np.ndarray) -> np.ndarray:
    """The upper tail of Student's t with 4 degrees of freedom, in a form that is exact far out."""
    root = np.sqrt(4 + t * t)
    rest = np.where(t > 0, 4 / (root * (root + abs(t))), 1 - t / root)
    return rest * rest * (3 - rest) / 4
