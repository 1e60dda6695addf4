"""A column of categories given the rest of its row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._design import Known, commonest_codes
from lattinet.tables.repair._learner import Learner, Lesson
from lattinet.tables.repair._numbers import TINY, Verdict, mixture_weight, others

_MOST_CLASSES = 20  # Boosting slows with each class, so rarer categories share the last one.
# Damage always gives another value, but a near-constant column seldom has one to give. So its rare
# values are suspected only as if this share of its rows differed.
_LEAST_VARIETY = 0.2
_WORTH_TRYING = 0.2  # Among many categories, a less likely one would only be another error.


@dataclass(frozen=True, kw_only=True)
class Partner:
    """Tells the rarer categories apart by one predictor `column`, as a postcode names its town.

    Each of `pairs` is the index of one of that column's `values`, times `n_levels`, plus a code.
    """

    column: int
    values: np.ndarray
    pairs: np.ndarray
    counts: np.ndarray  # Folds by pairs.
    shares: np.ndarray  # Of each code, among the rarer ones.

    @classmethod
    def fit(cls, rows: Known, codes: np.ndarray, n_levels: int) -> "Partner":
        """Choose the column by which the other folds' counts best predict each row."""
        shares = np.bincount(codes, minlength=n_levels) / len(codes)

        def count(column: int) -> "Partner":
            values, places = np.unique(np.nan_to_num(rows.values[:, column]), return_inverse=True)
            pairs, kinds = np.unique(places * n_levels + codes, return_inverse=True)
            counts = np.zeros((N_FOLDS, len(pairs)), np.int32)
            np.add.at(counts, (rows.folds, kinds), 1)
            return cls(column=column, values=values, pairs=pairs, counts=counts, shares=shares)

        partners = map(count, range(rows.values.shape[1]))
        return max(partners, key=lambda partner: np.log(partner.chances(rows, codes)).sum())

    def chances(self, rows: Known, codes: np.ndarray) -> np.ndarray:
        """The probability of each row's code, given that it is one of the rarer ones."""
        places, counts = self._places(rows), others(self.counts)
        wanted = places * len(self.shares) + codes
        found = np.searchsorted(self.pairs, wanted).clip(max=len(self.pairs) - 1)
        own = counts[rows.folds, found] * (self.pairs[found] == wanted)
        totals = np.add.reduceat(counts, self._starts(), axis=1)[rows.folds, places] * (places >= 0)
        # Witten and Bell's estimate: the more kinds a value has had, the likelier is another.
        kinds = np.add.reduceat(counts > 0, self._starts(), axis=1)[rows.folds, places].clip(1)
        return (own + kinds * self.shares[codes]) / (totals + kinds)

    def likeliest(self, rows: Known) -> np.ndarray:
        order = np.lexsort([-self.counts.sum(axis=0), self.pairs // len(self.shares)])
        best = self.pairs[order[self._starts()]] % len(self.shares)
        return np.append(best, self.shares.argmax())[self._places(rows)]

    def _places(self, rows: Known) -> np.ndarray:
        cells = np.nan_to_num(rows.values[:, self.column])
        places = np.searchsorted(self.values, cells).clip(max=len(self.values) - 1)
        return np.where(self.values[places] == cells, places, -1)

    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.pairs, np.arange(len(self.values)) * len(self.shares))


@dataclass(frozen=True, kw_only=True)
class CategoryModel:
    """The learner gives the probability of each class, and the partner shares out the last one."""

    learner: Learner
    classes: np.ndarray  # For each code.
    counts: np.ndarray  # For each code.
    partner: Partner | None
    weight: float  # The learner's share in a mixture with the plain frequencies.
    skill: float

    @classmethod
    def fit(cls, lesson: Lesson, cells: np.ndarray, n_levels: int) -> Self:
        codes, order = cells.astype(np.intp), commonest_codes(cells)
        choices = [cls._fit(lesson, codes, order[:_MOST_CLASSES], n_levels)]
        if choices[0][0].partner:  # It may do better still with all of the categories.
            choices.append(cls._fit(lesson, codes, order[:1], n_levels))
        return max(choices, key=lambda choice: choice[1])[0]

    @classmethod
    def _fit(
        cls, lesson: Lesson, codes: np.ndarray, leaders: np.ndarray, n_levels: int
    ) -> tuple[Self, float]:
        """Give a model with a class for each of the `leaders`, and its held-out log likelihood."""
        n_classes, counts = max(len(leaders), 2), np.bincount(codes, minlength=n_levels)
        classes = np.full(n_levels, n_classes - 1)
        classes[leaders[:-1]] = np.arange(len(leaders) - 1)
        learner, logits = Learner.fit(lesson, classes[codes], n_classes)
        partner = None
        if np.count_nonzero(counts) > len(leaders) and len(lesson.predictors):
            rarer = np.flatnonzero(classes[codes] == n_classes - 1)
            partner = Partner.fit(lesson.rows.take(rarer), codes[rarer], n_levels)
        model = cls(
            learner=learner, classes=classes, counts=counts, partner=partner, weight=1, skill=0
        )
        chances = softmax(logits, axis=1)
        own = model._chances(lesson.rows, chances, codes)
        errors = model._likeliest(lesson.rows, chances) != codes
        skill = 1 - errors.sum() / ((len(codes) - counts.max()) or 1)
        weight = mixture_weight(own, model.shares[codes])
        return replace(model, weight=weight, skill=float(skill)), np.log(own + TINY).sum()

    @property
    def shares(self) -> np.ndarray:
        return (self.counts + 0.5) / (self.counts + 0.5).sum()

    def expect(self, rows: Known, unlike: np.ndarray | None = None) -> np.ndarray:
        """Give each row's likeliest code, or the likeliest of another class than `unlike`'s."""
        return self._likeliest(rows, softmax(self.learner.scores(rows), axis=1), unlike)

    def weigh(self, rows: Known, cells: np.ndarray) -> Verdict:
        codes, shares = cells.astype(np.intp), self.shares
        chances = softmax(self.learner.scores(rows), axis=1)
        own = self.weight * self._chances(rows, chances, codes) + (1 - self.weight) * shares[codes]
        # The row had some other value, and got this one from a row that differed from it.
        scarcity = 1 / (1 - np.bincount(self.classes, shares, chances.shape[1]) + _LEAST_VARIETY)
        damaged = shares[codes] * np.maximum(
            chances @ scarcity - own * scarcity[self.classes[codes]], 0
        )
        if self.partner:
            damaged *= (
                self._chances(rows, chances, self._likeliest(rows, chances, cells)) > _WORTH_TRYING
            )
        # Categories have no order, so all that their rows make far rarer count as one side.
        return Verdict(np.log(own), np.log((damaged + TINY) / own), own < shares[codes] / 10)

    def _chances(self, rows: Known, chances: np.ndarray, codes: np.ndarray) -> np.ndarray:
        own = chances[np.arange(len(codes)), self.classes[codes]]
        if self.partner:
            rarer = np.flatnonzero(self.classes[codes] == chances.shape[1] - 1)
            own[rarer] *= self.partner.chances(rows.take(rarer), codes[rarer])
        return own

    def _likeliest(
        self, rows: Known, chances: np.ndarray, unlike: np.ndarray | None = None
    ) -> np.ndarray:
        codes = np.resize(np.argsort(-self.counts, kind="stable"), chances.shape[1])
        codes, chances = np.tile(codes, (len(chances), 1)), chances.copy()
        if self.partner:
            codes[:, -1] = self.partner.likeliest(rows)
            chances[:, -1] *= self.partner.chances(rows, codes[:, -1])
        if unlike is not None:
            chances[codes == unlike[:, None]] = -1
        return codes[np.arange(len(codes)), chances.argmax(axis=1)]
