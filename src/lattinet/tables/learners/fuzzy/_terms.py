"""The terms in which a rule's log firing strength is linear.

They are 1, each number and its square, the categories' target means, and indicators. A quadratic
in a number is the log of a Gaussian set, up to a factor that the rules of a system share and their
normalisation cancels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lattinet.tables.learners.categories import Levels, slots_of
from lattinet.tables.learners.part import Task

_SAMPLE_ROWS = 8192
_LINEAR_REACH = 3.0  # In usual departures from the median. Past it, a number is taken by its log.
_LEAST_SPREAD = 0.13  # Or the odd rows of a mostly constant column would be scaled up to outliers.
_MOST_LEVELS = 16  # That get an indicator. Rarer ones overfit, and have their target means.
# Saved answers depend on these three. Squares and means overfit soonest, so they are kept small.
FARTHEST, SQUARE_SCALE, MEAN_SCALE = 8.0, 0.7, 0.5


@dataclass(frozen=True)
class Terms:
    """`scaling` is medians, widths, means and spreads, by the features that are not categories.

    A number x becomes (asinh((x - median) / width) - mean) / spread, which tames its tails.
    `marks` is indicators by a feature and a slot of it, where a number's only slot is its gaps.
    `centres` is the mean of each term after the first, and is taken off it.
    """

    levels: Levels
    scaling: np.ndarray
    marks: np.ndarray
    centres: np.ndarray

    @classmethod
    def fit(cls, task: Task, levels: Levels) -> Self:
        sample = task.values[np.sort(task.rng.permutation(len(task.values))[:_SAMPLE_ROWS])]
        numeric = levels.numeric
        scaling = np.array([_scaling(sample[:, i]) for i in numeric]).reshape(-1, 4).T.copy()
        gaps = np.isnan(sample).any(axis=0)
        marks = [(feature, 0) for feature in numeric if gaps[feature]]
        for feature, totals in levels.totals.items():
            n_seen = np.count_nonzero(totals)
            common = levels.ranks[feature] < (
                min(n_seen, _MOST_LEVELS) if n_seen > 2 else n_seen - 1
            )
            marks += [(feature, slot) for slot in np.flatnonzero(common).tolist()]
        draft = cls(
            levels, scaling, np.array(marks, np.int32).reshape(-1, 2), np.zeros(1, np.float32)
        )
        return cls(levels, scaling, draft.marks, draft.plain(sample)[1:].mean(axis=1))

    @property
    def numeric(self) -> list[int]:
        return self.levels.numeric

    @cached_property
    def features(self) -> np.ndarray:
        """The feature behind each term after the first."""
        means = np.repeat(self.levels.averaged, self.levels.n_means)
        return np.concatenate([self.numeric, self.numeric, self.marks[:, 0], means]).astype(np.intp)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Terms by rows."""
        return self.join(self.plain(values), self.levels.row_means(values))

    def join(self, plain: np.ndarray, means: np.ndarray) -> np.ndarray:
        return np.concatenate([plain, means.clip(-FARTHEST, FARTHEST) * np.float32(MEAN_SCALE)])

    def plain(self, values: np.ndarray) -> np.ndarray:
        """The terms that are the same for every fold."""
        n_numbers = len(self.numeric)
        terms = np.ones((1 + 2 * n_numbers + len(self.marks), len(values)), np.float32)
        numbers, squares, marked = np.split(terms[1:], [n_numbers, 2 * n_numbers])
        medians, widths, means, spreads = self.scaling[..., None]
        with np.errstate(over="ignore"):
            numbers[:] = (values.T[self.numeric] - medians) / widths
        numbers[:] = (np.arcsinh(numbers) - means.astype(np.float32)) / spreads.astype(np.float32)
        numbers[np.isnan(numbers)] = 0
        numbers.clip(-FARTHEST, FARTHEST, out=numbers)
        squares[:] = numbers * numbers * np.float32(SQUARE_SCALE)
        slots = {feature: slots_of(values[:, feature]) for feature in self.levels.spans}
        for (feature, slot), out in zip(self.marks.tolist(), marked, strict=True):
            out[:] = slots[feature] == slot if feature in slots else np.isnan(values[:, feature])
        terms[1:] -= self.centres[:, None]
        return terms


def _scaling(column: np.ndarray) -> tuple[float, float, float, float]:
    ordered = np.sort(column[column == column])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return 0.0, float(np.finfo(float).max), 0.0, float(np.finfo(np.float32).max)  # Always 0.
    median = ordered[len(ordered) // 2]
    # Departures from the median, without the ties, so that a mostly constant column has a width.
    with np.errstate(over="ignore"):
        departures = np.sort(np.abs(ordered[ordered != median] - median))
        width = min(_LINEAR_REACH * departures[len(departures) * 2 // 3], np.finfo(float).max)
        squashed = np.arcsinh(((ordered - median) / width).clip(-1e30, 1e30))
    return median, width, squashed.mean(), max(squashed.std(), _LEAST_SPREAD)
