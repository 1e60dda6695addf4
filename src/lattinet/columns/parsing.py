"""From a table's cells to numbers and times, under its schema. Files and frames both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns import cells, times
from lattinet.columns.cells import LONG, Cells, Vector
from lattinet.columns.numbers import Fault, NumberReader, rounded_rows
from lattinet.columns.schema import Feature, Schema
from lattinet.errors import InputError


@dataclass(frozen=True)
class Parsed:
    """Rows as read under a `schema`. All is by column index, and `numbers` may be one array.

    `texts` has the cells of each column of categories or text, whose `numbers` are NaN. `faults`
    has each row's `Fault` where a cell gave no number or time, and `texts` then has only those.
    """

    schema: Sequence[Feature]
    named: bool
    numbers: np.ndarray | Sequence[Vector]
    texts: dict[int, Cells] = field(default_factory=dict)
    faults: dict[int, np.ndarray] = field(default_factory=dict)
    absent: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.numbers)

    @cached_property
    def values(self) -> np.ndarray:
        """The `numbers`, rows by columns."""
        is_array = isinstance(self.numbers, np.ndarray)
        return np.asarray(self.numbers, None if is_array else np.float64).T

    def count_gaps(self) -> int:
        """The number of cells that are missing, in the columns that are present."""
        n_texts = sum(len(text) - cells.as_arrow(text).null_count for text in self.texts.values())
        return int(np.count_nonzero(np.isnan(self.values))) - n_texts - len(self) * len(self.absent)

    def require_all(self, lenient: bool) -> None:
        """Refuse rows that lack a column, unless the reading is `lenient`."""
        if self.absent and not lenient:
            name = self.schema[self.absent[0]].name
            raise InputError(f"The model needs the column {name!r}, which the table lacks.")

    def within(self, largest: float) -> "Parsed":
        """The same rows, in which a number beyond `largest` is a word."""
        wild = (self.values > largest) | (self.values < -largest)
        if not wild.any():
            return self
        texts, faults = dict(self.texts), dict(self.faults)
        for index in np.flatnonzero(wild.any(axis=0)).tolist():
            spelled = cells.as_text(cells.as_arrow(self.values[:, index]))
            texts[index] = pc.if_else(wild[:, index], spelled, texts.get(index))
            faults[index] = np.where(wild[:, index], Fault.WORD, faults.get(index, Fault.NONE))
        numbers = np.where(wild, np.nan, self.values).T
        return replace(self, numbers=numbers, texts=texts, faults=faults)


def parse(
    schema: Schema,
    named: bool,
    columns: Mapping[int, Cells],
    reader: NumberReader,
    typed: Mapping[int, np.ndarray] | None = None,
) -> Parsed:
    """Read the `columns` that are present. `typed` marks the text that was a true number."""
    numbers: Any = [np.full(len(next(iter(columns.values()))), np.nan)] * len(schema)
    texts = {at: columns[at] for at in schema.spelled if at in columns}
    written: dict[int, pa.Array] = {}
    faults: dict[int, np.ndarray] = {}
    for at in filter(columns.__contains__, schema.plain):
        if (ready := cells.as_numbers(columns[at])) is None:
            written[at] = cells.as_text(cells.decoded(columns[at]))
        else:
            numbers[at] = ready
    if places := list(written):
        marked = None if typed is None else np.array([typed[at] for at in places])
        read = reader.read([schema.names[at] for at in places], list(written.values()), marked)
        faults = {places[at]: found for at, found in read.faults.items()}
        for at, values in zip(places, read.values, strict=True):
            numbers[at] = values
        if len(places) == len(schema) or reader.is_complex:
            numbers = read.values if len(places) == len(schema) else np.array(numbers)
    for at in filter(columns.__contains__, schema.timed):
        column = written[at] = cells.decoded(columns[at])
        numbers[at] = times.read_times(column, str(schema[at].form), schema[at].zone)
        if np.count_nonzero(unread := np.isnan(numbers[at])) > column.null_count:
            unread &= cells.mask(cells.tidy_numbers(cells.as_text(column)).is_valid())
            faults |= {at: unread * np.int8(Fault.WORD)} if unread.any() else {}
    for at, found in faults.items():
        texts[at] = pc.if_else(found > 0, cells.as_text(written[at]), None)
    absent = () if len(columns) == len(schema) else sorted({*range(len(schema))} - {*columns})
    return Parsed(schema, named, numbers, texts, dict(sorted(faults.items())), tuple(absent))


def find_rounded(
    parsed: Parsed, columns: Mapping[int, Cells], *, only_joined: bool
) -> dict[int, np.ndarray]:
    """The faults of the whole numbers that their floats do not equal.

    A table model lets them be rounded, as nanoseconds are, and asks for `only_joined`: the columns
    in which two different numbers became one.
    """
    values, faults = parsed.values, dict[int, np.ndarray]()
    if values.dtype.kind == "c":
        return faults
    for at in np.flatnonzero(((values >= LONG) | (values <= -LONG)).any(axis=0)).tolist():
        column, is_read = cells.decoded(columns[at]), ~np.isnan(values[:, at])
        if only_joined and len(column.filter(is_read).unique()) == len({*values[is_read, at]}):
            continue
        if parsed.schema[at].is_plain and len(rows := rounded_rows(column, values[:, at])):
            faults[at] = Fault.ROUNDED * np.isin(np.arange(len(values)), rows)
    return faults


def concatenate(parts: Sequence[Parsed]) -> Parsed:
    """Put stretches of one table end to end."""
    if any(part.absent != parts[0].absent for part in parts):
        raise InputError("The files differ in their columns. Give them one at a time.")
    texts = {
        at: cells.end_to_end([part.texts.get(at, pa.nulls(len(part))) for part in parts])
        for at in sorted({at for part in parts for at in part.texts})
    }
    faults = {
        at: np.concatenate([part.faults.get(at, np.zeros(len(part), np.int8)) for part in parts])
        for at in sorted({at for part in parts for at in part.faults})
    }
    numbers = np.concatenate([part.values for part in parts]).T
    return replace(parts[0], numbers=numbers, texts=texts, faults=faults)
