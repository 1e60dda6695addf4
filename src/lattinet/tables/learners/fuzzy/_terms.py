"""The terms in which a rule's log firing strength is linear.

They are 1, each number and its square, indicators, and the categories' target means. A quadratic
in a number is the log of a Gaussian set, up to a factor that is common to a system's rules and
that their normalisation cancels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import compiled
from lattinet.columns.scaling import LEVEL, MISSING, SQUASHED, Input, Scaling
from lattinet.tables.learners.categories import Levels
from lattinet.tables.learners.part import Task

_SAMPLE_ROWS = 8192
_LINEAR_REACH = 3.0  # In usual departures from the median. Past it, a number is taken by its log.
_LEAST_SPREAD = 0.13  # Or the odd rows of a mostly constant column would be scaled up to outliers.
_MOST_LEVELS = 16  # That get an indicator. Rarer ones overfit, and have their target means.
# Saved answers depend on these three. Squares and means overfit soonest, so they are kept small.
FARTHEST, SQUARE_SCALE, MEAN_SCALE = 8.0, 0.7, 0.5


@dataclass(frozen=True)
class Terms:
    """`scaling` gives the squashed numbers, and then the indicators.

    `centres` is the mean of each number, square and indicator, and is taken off it.
    """

    levels: Levels
    scaling: Scaling
    centres: Annotated[np.ndarray, Array("float32", ("centres",))]

    @classmethod
    def fit(cls, task: Task, levels: Levels) -> Self:
        sample = task.values[np.sort(task.rng.permutation(len(task.values))[:_SAMPLE_ROWS])]
        numbers = Scaling.from_inputs(_squashed(sample, feature) for feature in levels.numeric)
        inputs = numbers.standardized(sample).inputs()
        inputs = [each._replace(scale=max(each.scale, _LEAST_SPREAD)) for each in inputs]
        gaps = np.isnan(sample).any(axis=0)
        inputs += [indicator(feature, 0) for feature in levels.numeric if gaps[feature]]
        for feature, totals in levels.totals.items():
            n_seen = np.count_nonzero(totals)
            most = min(n_seen, _MOST_LEVELS) if n_seen > 2 else n_seen - 1
            slots = np.flatnonzero(levels.ranks[feature] < most).tolist()
            inputs += [indicator(feature, slot) for slot in slots]
        zeros = np.zeros(len(inputs) + len(levels.numeric), np.float32)
        draft = cls(levels, Scaling.from_inputs(inputs), zeros)
        return cls(levels, draft.scaling, draft.of(sample)[1 : 1 + len(zeros)].mean(axis=1))

    @property
    def n_numbers(self) -> int:
        return len(self.levels.numeric)

    @cached_property
    def features(self) -> np.ndarray:
        """The feature behind each term after the first."""
        columns, means = self.scaling.columns, np.repeat(self.levels.averaged, self.levels.n_means)
        return np.concatenate([columns[: self.n_numbers], columns, means]).astype(np.intp)

    def of(self, values: np.ndarray, means: np.ndarray | None = None) -> np.ndarray:
        """Terms by rows. A fold gives its own target `means`."""
        means = self.levels.row_means(values) if means is None else means
        terms = np.empty((1 + len(self.features), len(values)), np.float32)
        _fill_terms(self.scaling.of(values, FARTHEST), self.centres, means, terms)
        return terms


@compiled(_nrt=False)
def _fill_terms(
    scaled: np.ndarray, centres: np.ndarray, means: np.ndarray, out: np.ndarray
) -> None:
    n_numbers, n_rows, farthest = len(centres) - len(scaled), out.shape[1], np.float32(FARTHEST)
    for row in range(n_rows):
        out[0, row] = 1
    for line, centre in enumerate(centres):
        source, target = scaled[line if line < n_numbers else line - n_numbers], out[1 + line]
        is_square = n_numbers <= line < 2 * n_numbers
        for row in range(n_rows):
            x = source[row]
            target[row] = (x * x * np.float32(SQUARE_SCALE) if is_square else x) - centre
    for line in range(len(means)):
        source, target = means[line], out[1 + len(centres) + line]
        for row in range(n_rows):
            target[row] = min(max(source[row], -farthest), farthest) * np.float32(MEAN_SCALE)


def indicator(feature: int, slot: int) -> Input:
    """Slots are as `Levels` numbers them: gaps, unseen values, and then the levels."""
    return Input(feature, LEVEL, slot - 2) if slot else Input(feature, MISSING)


def _squashed(sample: np.ndarray, feature: int) -> Input:
    ordered = np.sort(sample[~np.isnan(sample[:, feature]), feature])
    median = ordered[len(ordered) // 2] if len(ordered) else 0.0
    if (ordered == median).all():  # A constant, for which any later value must give 0.
        return Input(feature, SQUASHED, centre=median, knee=float(np.finfo(float).max))
    # Departures from the median, without the ties, so that a mostly constant column has a width.
    departures = np.sort(np.abs(ordered[ordered != median] - median))
    knee = _LINEAR_REACH * departures[len(departures) * 2 // 3]
    return Input(feature, SQUASHED, centre=median, knee=knee)
