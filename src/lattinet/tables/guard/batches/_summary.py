"""What a batch has shown so far, in memory that does not grow with its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lattinet._holdout import hash_rows
from lattinet.columns import UNSEEN, Encoded, Feature, Texts
from lattinet.tables.guard.batches._history import hash_identifiers
from lattinet.tables.guard.batches._profile import Profile, count_gaps
from lattinet.tables.guard.batches._repeats import RepeatCounter
from lattinet.tables.guard.batches._tally import N_SLOTS, tally

_SAMPLE_ROWS = 2048  # For percentiles, stuck values, dates and pictures.
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly over 0 to 1.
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
        self.lows, self.highs = np.full((2, len(columns)), np.nan)
        self.gap_counts = np.zeros(() if profile is None else profile.gap_counts.shape, np.int64)
        self.sample, self._keys = np.empty((0, len(columns))), np.empty(0)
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
                counter.add(
                    hash_identifiers(values[:, at], self.columns[at], encoded.texts.get(at))
                )
        self.n_rows += len(values)

    def _count(self, profile: Profile, columns: np.ndarray, texts: Mapping[int, Texts]) -> None:
        are_categories = np.array([column.kind == "category" for column in self.columns])
        bounds = np.array([0, columns.shape[1]])
        counts = tally(columns, bounds, profile.points, profile.fences, are_categories)
        self.counts += counts[..., 0]
        self.gap_counts += count_gaps(columns, profile.points, profile.gap_pairs)
        for index in np.flatnonzero(are_categories).tolist():
            if index in texts:
                self.new[index].add(texts[index], np.flatnonzero(columns[index] == UNSEEN))
        self.lows = np.fmin(self.lows, np.fmin.reduce(columns, axis=1, initial=np.nan))
        self.highs = np.fmax(self.highs, np.fmax.reduce(columns, axis=1, initial=np.nan))

    def _keep_sample(self, values: np.ndarray) -> None:
        """Keep rows spread evenly, but with no period that a panel's series could share."""
        keys = (self.n_rows + np.arange(len(values))) * _GOLDEN % 1
        share = _SAMPLE_ROWS / max(self.n_rows + len(values), 1)
        old, new = self._keys < share, keys < share
        self.sample = np.vstack([self.sample[old], values[new]])
        self._keys = np.append(self._keys[old], keys[new])
