"""Panels: tables with one row for each date and series, such as each product in each shop."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._holdout import hash_rows
from lattinet.tables.learners.part import Task

_FEWEST_ROWS = 4  # In a series, on average.
# Columns that do not name series make the rows this unique only when far less filled than this.
_LEAST_UNIQUE, _LEAST_FILLED = 0.97, 0.2
_MOST_CANDIDATES, _SAMPLE_ROWS = 16, 256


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
        is_whole[list(task.monotone)] = False  # Each series' own level would break their order.
        codes = np.flatnonzero(kinds == "category"), np.flatnonzero((kinds == "number") & is_whole)
        candidates, n_dates = np.concatenate(codes)[:_MOST_CANDIDATES].tolist(), _n_distinct(dates)

        def layout(columns: list[int]) -> tuple[float, float]:
            """The (date, series) pairs that occur, as fractions of the rows and of all pairs."""
            names = hash_rows(values[:, columns])
            n_series, n_pairs = _n_distinct(names), _n_distinct(names + 3 * dates)
            is_long = len(names) >= _FEWEST_ROWS * n_series
            return n_pairs / len(names), is_long * n_pairs / (n_series * n_dates)

        chosen: list[int] = []
        unique, filled = n_dates / len(values), 1.0
        while candidates and unique < _LEAST_UNIQUE:
            found = {at: layout([*chosen, at]) for at in candidates}
            merits = {at: each[0] ** 2 * each[1] for at, each in found.items()}
            if merits[column := max(merits, key=merits.__getitem__)] <= unique**2 * filled:
                break
            unique, filled = found.pop(column)
            chosen.append(column)
            candidates = [at for at in found if found[at][1] >= _LEAST_FILLED]
        if chosen and unique >= _LEAST_UNIQUE and filled >= _LEAST_FILLED:
            return cls(chosen, np.unique(hash_rows(values[:, chosen])))
        return cls.none()

    def of(self, values: np.ndarray) -> np.ndarray:
        """Each row's series, or -1 for a new one."""
        if not len(self.hashes):
            return np.full(len(values), -1)
        hashes = hash_rows(values[:, self.columns])
        places = self.hashes[:-1].searchsorted(hashes)
        return np.where(self.hashes[places] == hashes, places, -1)


def _n_distinct(hashes: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
