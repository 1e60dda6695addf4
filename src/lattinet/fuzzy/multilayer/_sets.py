"""The network's inputs: each number's memberships of low, medium and high, and each category.

A saved model's answers depend on the sets and on the words' memberships.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._spelling import trim
from lattinet.columns import Feature, Texts

WORDS = ("low", "medium", "high")
NO_WORD = -1

_TIME_WORDS = ("early", "midway", "late")
# In fractions of the column's range. Low and high have medium's radius over an overlap factor of
# 0.8, and lie half of their radius to either side of it.
_CENTRES, _RADII = np.array([0.1875, 0.5, 0.8125]), np.array([0.625, 0.5, 0.625])
# The memberships that each word stands for, and last those of a gap.
_MEANINGS = np.array([[0.95, 0.6, 0.02], [0.7, 0.95, 0.7], [0.02, 0.6, 0.95], [0.5, 0.5, 0.5]])
_TAIL = 0.01  # The most, of a column's distinct values at each end, that can count as outliers.
# A range is bent until the median lies this far from either end. Amounts that span orders of
# magnitude would otherwise nearly all be low, with memberships that hardly differ.
_LEAST_MEDIAN = 0.25


class WordedRows(NamedTuple):
    """Encoded rows, with NaN for gaps and for words, and each value's index in `WORDS`."""

    values: np.ndarray
    words: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "WordedRows":
        return WordedRows(self.values[rows], self.words[rows])


class Sets:
    """The fuzzy sets of all the features. `owners` gives the feature of each."""

    def __init__(self, features: Sequence[Feature], ranges: np.ndarray, bends: np.ndarray) -> None:
        self.features, self.ranges, self.bends = features, ranges, bends
        self.names = [
            {"category": each.levels, "number": WORDS}.get(each.kind, _TIME_WORDS)
            for each in features
        ]
        sizes = np.array([len(names) for names in self.names])
        self.owners, self.starts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
        self.graded = np.array([each.kind != "category" for each in features])

    def memberships(self, given: WordedRows) -> np.ndarray:
        """Give rows by sets. A category that is missing or new belongs to none of its sets."""
        values, (lows, highs) = given.values[:, self.graded], self.ranges[self.graded].T
        constant = highs == lows  # Its one value is medium.
        places = (values.clip(lows, highs) - lows + constant / 2) / (highs - lows + constant)
        degrees = triples(bent(places, self.bends[self.graded]))
        unknown = np.isnan(degrees[..., 0])
        degrees[unknown] = _MEANINGS[given.words[:, self.graded][unknown]]
        memberships = np.zeros((len(values), len(self.owners)))
        memberships[:, self.graded[self.owners]] = degrees.reshape(len(values), -1)
        rows, features = np.nonzero((given.values >= 0) & ~self.graded)
        memberships[rows, self.starts[features] + given.values[rows, features].astype(int)] = 1
        return memberships

    def in_words(self, memberships: np.ndarray) -> np.ndarray:
        """Give the same rows with each number as its word."""
        columns, worded = self.graded[self.owners], memberships.copy()
        degrees = memberships[:, columns].reshape(len(memberships), -1, len(WORDS))
        words = np.where(np.ptp(degrees, axis=2) == 0, NO_WORD, degrees.argmax(axis=2))
        worded[:, columns] = _MEANINGS[words].reshape(len(memberships), -1)
        return worded

    def word(self, feature: int, value: float, memberships: np.ndarray) -> str:
        """Name the set of a feature to which one row belongs most."""
        if not self.graded[feature]:
            return self.features[feature].show(value)
        degrees = memberships[self.starts[feature] :][: len(WORDS)].tolist()
        best = max(degrees)
        return "missing" if best == min(degrees) else self.names[feature][degrees.index(best)]


def triples(places: np.ndarray) -> np.ndarray:
    """Give the three memberships, on a new last axis, of places from 0 to 1 in a range."""
    t = np.minimum(np.abs(places[..., None] - _CENTRES) / _RADII, 1)
    return np.where(t < 0.5, 1 - 2 * t * t, 2 * (1 - t) ** 2)


def bent(places: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """Divide the odds of places from 0 to 1. A bend under 1 spreads out the low ones."""
    return places / (places + bends * (1 - places))


def measure(column: np.ndarray) -> tuple[float, float, float]:
    """Give the extremes, less outliers so far out that all else would be one word, and the bend."""
    values = np.unique(column[column == column])
    if len(values) < 4:
        return (values[0], values[-1], 1) if len(values) else (np.nan, np.nan, 1)
    tail = int(np.ceil(_TAIL * len(values)))
    low, high = values[tail], values[-1 - tail]
    low, high = max(values[0], low - (high - low)), min(values[-1], high + (high - low))
    median = np.clip((np.median(values) - low) / (high - low), 1e-12, 1 - 1e-12)
    wanted = np.clip(median, _LEAST_MEDIAN, 1 - _LEAST_MEDIAN)
    return low, high, median * (1 - wanted) / (wanted * (1 - median))


def spelled_words(texts: Texts) -> np.ndarray:
    """Give each spelling's index in `WORDS`."""
    indices = {word: index for index, word in enumerate(WORDS)}
    return np.array([indices.get(trim(text).lower(), NO_WORD) for text in texts.spellings], np.int8)
