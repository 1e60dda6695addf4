"""A column of categories given the rest of its row."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy.special import softmax

from lattinet._base.state import Array
from lattinet.columns.scaling import common_levels
from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._densities import TINY
from lattinet.tables.repair._design import DesignRows
from lattinet.tables.repair._learner import Learner, TrainingSet
from lattinet.tables.repair._numbers import CellScores, mixture_weight, others

_MOST_CLASSES = 20  # Boosting slows with each class, so the rarer categories are one class.
_DIFFERING = 0.6  # The fraction of pairs of rows that differ in a typical column of categories.


@dataclass(frozen=True)
class RareLevels:
    """Tells the rarer categories apart by one predictor `column`, as a postcode names its town.

    Each of `pairs` is the index of one of that column's `values`, times `n_levels`, plus a code.
    """

    column: int
    values: Annotated[np.ndarray, Array("float64", ("values",))]
    pairs: Annotated[np.ndarray, Array("int64", ("pairs",))]
    counts: Annotated[np.ndarray, Array("int32", (N_FOLDS, "pairs"))]
    frequencies: Annotated[np.ndarray, Array("float64", ("codes",))]  # Among the rarer codes.

    @classmethod
    def fit(cls, rows: DesignRows, codes: np.ndarray, n_levels: int) -> "RareLevels":
        """Choose the column by which the other folds' counts best predict each row."""
        frequencies = np.bincount(codes, minlength=n_levels) / len(codes)

        def count(column: int) -> "RareLevels":
            values, places = np.unique(np.nan_to_num(rows.values[:, column]), return_inverse=True)
            pairs, kinds = np.unique(places * n_levels + codes, return_inverse=True)
            counts = np.zeros((N_FOLDS, len(pairs)), np.int32)
            np.add.at(counts, (rows.folds, kinds), 1)
            return cls(column, values, pairs, counts, frequencies)

        choices = map(count, range(rows.values.shape[1]))
        return max(choices, key=lambda rare: np.log(rare.probabilities(rows, codes)).sum())

    def probabilities(self, rows: DesignRows, codes: np.ndarray) -> np.ndarray:
        """The probability of each row's code, given that it is one of the rarer ones."""
        places, counts = self._places(rows), others(self.counts)
        wanted = places * len(self.frequencies) + codes
        found = np.searchsorted(self.pairs, wanted).clip(max=len(self.pairs) - 1)
        own = counts[rows.folds, found] * (self.pairs[found] == wanted)
        totals = np.add.reduceat(counts, self._starts(), axis=1)[rows.folds, places] * (places >= 0)
        # Witten and Bell's estimate: the more kinds a value has had, the likelier is another.
        kinds = np.add.reduceat(counts > 0, self._starts(), axis=1)[rows.folds, places].clip(1)
        return (own + kinds * self.frequencies[codes]) / (totals + kinds)

    def likeliest(self, rows: DesignRows) -> np.ndarray:
        order = np.lexsort([-self.counts.sum(axis=0), self.pairs // len(self.frequencies)])
        best = self.pairs[order[self._starts()]] % len(self.frequencies)
        return np.append(best, self.frequencies.argmax())[self._places(rows)]

    def _places(self, rows: DesignRows) -> np.ndarray:
        cells = np.nan_to_num(rows.values[:, self.column])
        places = np.searchsorted(self.values, cells).clip(max=len(self.values) - 1)
        return np.where(self.values[places] == cells, places, -1)

    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.pairs, np.arange(len(self.values)) * len(self.frequencies))


@dataclass(frozen=True, kw_only=True)
class CategoryModel:
    """The learner gives the probability of each class, and `rare` divides up the last one."""

    learner: Learner
    classes: Annotated[np.ndarray, Array("int64", ("codes",))]
    counts: Annotated[np.ndarray, Array("int64", ("codes",))]
    rare: RareLevels | None
    weight: float  # The learner's weight in a mixture with the plain frequencies.
    skill: float

    @classmethod
    def fit(cls, training: TrainingSet, cells: np.ndarray, n_levels: int) -> Self:
        codes, common = cells.astype(np.intp), common_levels(cells, _MOST_CLASSES)
        n_classes, counts = max(len(common), 2), np.bincount(codes, minlength=n_levels)
        classes = np.full(n_levels, n_classes - 1)
        classes[common[:-1]] = np.arange(len(common) - 1)
        learner, logits = Learner.fit(training, classes[codes], n_classes)
        rare = None
        if np.count_nonzero(counts) > len(common) and len(training.predictors):
            rarer = np.flatnonzero(classes[codes] == n_classes - 1)
            rare = RareLevels.fit(training.rows.take(rarer), codes[rarer], n_levels)
        model = cls(learner=learner, classes=classes, counts=counts, rare=rare, weight=1, skill=0)
        probabilities = softmax(logits, axis=1)
        own = model._probabilities(training.rows, probabilities, codes)
        errors = model._likeliest(training.rows, probabilities) != codes
        skill = 1 - errors.sum() / ((len(codes) - counts.max()) or 1)
        weight = mixture_weight(own, model.frequencies[codes])
        return replace(model, weight=weight, skill=float(skill))

    @property
    def frequencies(self) -> np.ndarray:
        return (self.counts + 0.5) / (self.counts + 0.5).sum()

    def predict(self, rows: DesignRows, unlike: np.ndarray | None = None) -> np.ndarray:
        """Give each row's likeliest code, or the likeliest of another class than `unlike`'s."""
        return self._likeliest(rows, softmax(self.learner.scores(rows), axis=1), unlike)

    def assess(self, rows: DesignRows, cells: np.ndarray) -> CellScores:
        codes, frequencies = cells.astype(np.intp), self.frequencies
        probabilities = softmax(self.learner.scores(rows), axis=1)
        learned = self._probabilities(rows, probabilities, codes)
        own = self.weight * learned + (1 - self.weight) * frequencies[codes]
        # The row had some other value, and was given that of a row which differed from it.
        damaged = (1 - own) * frequencies[codes] / _DIFFERING
        # Categories have no order, so all that their rows make far rarer count as one side.
        return CellScores(
            np.log(own), np.log((damaged.clip(0) + TINY) / own), own < frequencies[codes] / 10
        )

    def _probabilities(
        self, rows: DesignRows, probabilities: np.ndarray, codes: np.ndarray
    ) -> np.ndarray:
        own = probabilities[np.arange(len(codes)), self.classes[codes]]
        if self.rare:
            rarer = np.flatnonzero(self.classes[codes] == probabilities.shape[1] - 1)
            own[rarer] *= self.rare.probabilities(rows.take(rarer), codes[rarer])
        return own

    def _likeliest(
        self, rows: DesignRows, probabilities: np.ndarray, unlike: np.ndarray | None = None
    ) -> np.ndarray:
        codes = np.resize(np.argsort(-self.counts, kind="stable"), probabilities.shape[1])
        codes, probabilities = np.tile(codes, (len(probabilities), 1)), probabilities.copy()
        if self.rare:
            codes[:, -1] = self.rare.likeliest(rows)
            probabilities[:, -1] *= self.rare.probabilities(rows, codes[:, -1])
        if unlike is not None:
            probabilities[codes == unlike[:, None]] = -1
        return codes[np.arange(len(codes)), probabilities.argmax(axis=1)]
