"""Panels: tables with one row for each date and series, such as each product in each shop."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._holdout import hash_rows
from lattinet.tables.learners.part import Task

_FEWEST_ROWS = 4  # In a series, on average.
# Columns that do not name series make the rows this unique only when far less filled than this.
_LEAST_UNIQUE, _LEAST_FILLED = 0.97, 0.2
_MOST_CANDIDATES, _SAMPLE_ROWS = 16, 256


class _Layout(NamedTuple):
    """The pairs of a date and a series that occur, as fractions of the rows and of all pairs."""

    unique: float
    filled: float

    @classmethod
    def of(cls, names: np.ndarray, dates: np.ndarray, n_dates: int) -> "_Layout":
        n_series, n_pairs = _n_distinct(names), _n_distinct(names + 3 * dates)
        is_long = len(names) >= _FEWEST_ROWS * n_series
        return cls(n_pairs / len(names), is_long * n_pairs / (n_series * n_dates))

    @property
    def merit(self) -> float:
        return self.unique**2 * self.filled


@dataclass(frozen=True)
class Series:
    """The `columns` whose values name a series, and the sorted hashes of the known names."""

    columns: list[int]
    hashes: Annotated[np.ndarray, Array("uint64", ("series",))]

    @classmethod
    def none(cls) -> Self:
        return cls([], np.zeros(0, np.uint64))

    @classmethod
    def find(cls, task: Task, date: int) -> Self:
        """Add columns of codes while they tell apart the rows of one date."""
        values, sample = task.values, task.values[:_SAMPLE_ROWS]
        dates, is_whole = hash_rows(values[:, [date]]), (sample == np.floor(sample)).all(axis=0)
        kinds = np.array([feature.kind for feature in task.features])
        codes = np.flatnonzero(kinds == "category"), np.flatnonzero((kinds == "number") & is_whole)
        candidates, n_dates = np.concatenate(codes)[:_MOST_CANDIDATES].tolist(), _n_distinct(dates)
        chosen: list[int] = []
        best = _Layout(n_dates / len(values), 1.0)
        while candidates and best.unique < _LEAST_UNIQUE:
            found = {
                at: _Layout.of(hash_rows(values[:, [*chosen, at]]), dates, n_dates)
                for at in candidates
            }
            column = max(found, key=lambda at: found[at].merit)
            if found[column].merit <= best.merit:
                break
            best = found.pop(column)
            chosen.append(column)
            candidates = [at for at, layout in found.items() if layout.filled >= _LEAST_FILLED]
        if chosen and best.unique >= _LEAST_UNIQUE and best.filled >= _LEAST_FILLED:
            return cls(chosen, np.unique(hash_rows(values[:, chosen])))
        return cls.none()

    def of(self, values: np.ndarray) -> np.ndarray:
        """Each row's series, or -1 for a new one."""
        if not len(self.hashes):
            return np.full(len(values), -1)
        hashes = hash_rows(values[:, self.columns])
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)


def _n_distinct(hashes: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
