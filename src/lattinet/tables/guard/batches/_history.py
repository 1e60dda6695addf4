"""The fitted rows, put in the order in which they happened."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from lattinet._holdout import hash_rows
from lattinet._holdout.serial import sorted_columns
from lattinet.columns import Feature, Texts
from lattinet.columns.categories import identifies_rows
from lattinet.columns.clocks import advancing_columns, is_serial_number, ordered_columns
from lattinet.columns.scaling import Moments
from lattinet.tables.guard.batches._timeline import Clock

_STRETCHES = 16
_BEYOND_CHANCE = 3.5  # The F ratio of 16 stretches that chance passes once in 100,000 columns.


class History(NamedTuple):
    """`advancing` marks the columns that move on, and `groups` are the user's.

    `identifiers` has the `hash_identifiers` of each column that names its rows.
    """

    values: np.ndarray
    columns: Sequence[Feature]
    advancing: np.ndarray
    groups: np.ndarray | None
    clock: Clock | None
    identifiers: dict[int, np.ndarray]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        columns: Sequence[Feature],
        texts: Mapping[int, Texts],
        groups: np.ndarray | None,
    ) -> Self:
        """Sort the rows by date, or else by group, unless their order has a meaning of its own."""
        advancing, ordered = advancing_columns(values, columns), ordered_columns(values)
        clock, order = Clock.find(values, columns, advancing, ordered), None
        if clock and (ordered[clock.date] or not _is_series(values, advancing)):
            # The hash settles ties, so that every order of the same rows gives the same model.
            order = np.lexsort((hash_rows(values), clock.times(values, columns)))
        else:
            clock = None  # Dates of birth, say, in rows that came in another order.
            if groups is not None and not _is_series(values, advancing):
                order = np.argsort(groups, kind="stable")
        if order is not None:
            values, groups = values[order], groups if groups is None else groups[order]
            texts = {at: replace(each, indices=each.indices[order]) for at, each in texts.items()}
            advancing = advancing | advancing_columns(values, columns)
        identifiers = {}
        for at, column in enumerate(columns):
            is_name = column.kind == "category" and not column.levels
            if is_name or (advancing[at] and is_serial_number(column, values[:, at])):
                hashes = hash_identifiers(values[:, at], column, texts.get(at))
                if identifies_rows(len(np.unique(hashes)), len(hashes)):
                    identifiers[at] = hashes
        return cls(values, columns, advancing, groups, clock, identifiers)


def hash_identifiers(values: np.ndarray, column: Feature, texts: Texts | None) -> np.ndarray:
    """Hash the values that are present. Hashes of text vary between runs, and are never saved."""
    present = values == values
    if texts is None or column.kind != "category":
        return hash_rows(values[present, None])
    hashes = np.fromiter(map(hash, texts.spellings), np.int64).view(np.uint64)
    return hashes[texts.indices[present]]


def _is_series(values: np.ndarray, advancing: np.ndarray) -> bool:
    """Whether stretches of the rows differ, and not because a column was sorted."""
    if len(values) < 4 * _STRETCHES:
        return False
    _, means, deviations = Moments.of(values)
    watched = ~advancing & (deviations > 0)
    if watched[sorted_columns(values)].any():
        return False
    stretches = [Moments.of(rows[:, watched]) for rows in np.array_split(values, _STRETCHES)]
    scatter = sum(
        each.counts * ((each.means - means[watched]) / deviations[watched]) ** 2
        for each in stretches
    )
    return bool(np.any(scatter > _BEYOND_CHANCE * (_STRETCHES - 1)))
