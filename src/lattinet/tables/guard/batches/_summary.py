"""What a batch has shown so far, in memory that does not grow with its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lattinet._holdout import hash_rows
from lattinet.columns import UNSEEN, Encoded, Feature, Texts
from lattinet.tables.guard.batches._history import hash_identifiers
from lattinet.tables.guard.batches._profile import Profile, count_gaps, least_values
from lattinet.tables.guard.batches._repeats import RepeatCounter
from lattinet.tables.guard.batches._tally import (
    FRACTIONS,
    N_SLOTS,
    NEGATIVES,
    OUTLIERS,
    POSITIVES,
    commonest,
    tally,
)

_SAMPLE_ROWS = 2048  # For percentiles, dates and pictures.
_EXAMPLES = 3


@dataclass
class Oddities:
    """A count of values, with their first few spellings."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, texts: Texts, rows: np.ndarray) -> None:
        self.count += len(rows)
        spellings = (str(texts[row]) for row in rows[:100])
        self.examples = list(dict.fromkeys([*self.examples, *spellings]))[:_EXAMPLES]


class Summary:
    """Takes a batch's chunks in turn. Without a `profile` it sees only words and absent columns."""

    def __init__(self, profile: Profile | None, columns: Sequence[Feature]) -> None:
        self.profile, self.columns = profile, columns
        self.n_rows = 0
        self.absent = np.zeros(len(columns), np.int64)  # Rows, since partitions may differ.
        self.words = [Oddities() for _ in columns]
        self.new = [Oddities() for _ in columns]
        self.counts = np.zeros((len(columns), N_SLOTS), np.int64)
        self.examples = np.full(self.counts.shape, np.nan)  # A value that each rule's slot counted.
        self.gap_counts = np.zeros(() if profile is None else profile.gap_counts.shape, np.int64)
        # A value that is stuck for long enough to matter is the commonest in its chunks.
        self.leaders: list[Counter[float]] = [Counter() for _ in columns]
        self.sample, self._stride = np.empty((0, len(columns))), 1
        self.repeats = {each.column: RepeatCounter() for each in profile.repeats} if profile else {}

    def add(self, encoded: Encoded) -> None:
        values = encoded.values[:, : len(self.columns)]
        self.absent[list(encoded.absent)] += len(values)
        for index, rows in encoded.words.items():
            self.words[index].add(encoded.texts[index], rows)
        if self.profile is not None:
            self._count(self.profile, values.T.copy(), encoded.texts)
            self._keep_sample(values)
        for at, counter in self.repeats.items():
            if at is None:
                counter.add(hash_rows(values))
            else:
                is_text = self.columns[at].kind == "category"
                counter.add(
                    hash_identifiers(values[:, at], encoded.texts.get(at) if is_text else None)
                )
        self.n_rows += len(values)

    def _count(self, profile: Profile, columns: np.ndarray, texts: dict[int, Texts]) -> None:
        are_categories = np.array([column.kind == "category" for column in self.columns])
        bounds = np.array([0, columns.shape[1]])
        self.counts += tally(columns, bounds, profile.points, profile.fences, are_categories)[
            ..., 0
        ]
        self.gap_counts += count_gaps(columns, profile.points, profile.gap_pairs)
        for index in np.flatnonzero(are_categories).tolist():
            if index in texts:
                self.new[index].add(texts[index], np.flatnonzero(columns[index] == UNSEEN))
        self._keep_examples(columns, profile.fences)
        columns.sort()
        values, counts = commonest(columns, least_values(self.columns))
        for leaders, value, count in zip(self.leaders, values, counts.tolist(), strict=True):
            leaders[value] += count

    def _keep_examples(self, columns: np.ndarray, fences: np.ndarray) -> None:
        wanted = np.isnan(self.examples) & (self.counts > 0)
        for index in np.flatnonzero(wanted[:, FRACTIONS : OUTLIERS + 1].any(axis=1)):
            column, (low, high) = columns[index], fences[index]
            for slot, counted in (
                (FRACTIONS, column > np.floor(column)),
                (NEGATIVES, column < 0),
                (POSITIVES, column > 0),
                (OUTLIERS, (column < low) | (column > high)),
            ):
                if wanted[index, slot]:
                    self.examples[index, slot] = column[counted.argmax()]

    def _keep_sample(self, values: np.ndarray) -> None:
        """Keep every row whose place is a multiple of a stride, which doubles as needed."""
        while self.n_rows + len(values) > _SAMPLE_ROWS * self._stride:
            self.sample, self._stride = self.sample[::2], 2 * self._stride
        self.sample = np.vstack([self.sample, values[-self.n_rows % self._stride :: self._stride]])
