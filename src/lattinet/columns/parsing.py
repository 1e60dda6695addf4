"""From a table's cells to numbers and times, under its schema. Files and frames both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns import cells, times
from lattinet.columns.cells import Cells
from lattinet.columns.numbers import Fault, NumberReader
from lattinet.columns.schema import Feature
from lattinet.errors import InputError


@dataclass(frozen=True)
class Parsed:
    """Rows as read under a `schema`. `values` is rows by columns, and the rest is by column index.

    `texts` has the cells of each column of categories or text, whose `values` are NaN. `faults`
    has each row's `Fault` where a cell gave no number or time, and `texts` then has only those.
    """

    schema: Sequence[Feature]
    named: bool
    values: np.ndarray
    texts: dict[int, Cells] = field(default_factory=dict)
    faults: dict[int, np.ndarray] = field(default_factory=dict)
    absent: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def count_gaps(self) -> int:
        """The number of cells that are missing, in the columns that are present."""
        n_texts = sum(len(text) - cells.as_arrow(text).null_count for text in self.texts.values())
        return int(np.isnan(self.values).sum()) - n_texts - len(self) * len(self.absent)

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
        return replace(self, values=np.where(wild, np.nan, self.values), texts=texts, faults=faults)


def parse(
    schema: Sequence[Feature],
    named: bool,
    columns: Mapping[int, Cells],
    reader: NumberReader,
    typed: Mapping[int, np.ndarray] | None = None,
) -> Parsed:
    """Read the `columns` that are present. `typed` marks the text that was a true number."""
    n_rows = len(next(iter(columns.values())))
    texts = {at: column for at, column in columns.items() if schema[at].is_spelled}
    others = {
        at: column if isinstance(column, np.ndarray) else cells.decoded(column)
        for at, column in columns.items()
        if at not in texts
    }
    plain = [at for at in others if schema[at].is_plain]
    faults: dict[int, np.ndarray] = {}
    if plain:
        marked = None if typed is None else np.array([typed[at] for at in plain])
        numbers = reader.read(
            [schema[at].name for at in plain], [others[at] for at in plain], marked
        )
        faults = {plain[at]: found for at, found in numbers.faults.items()}
    if len(plain) == len(schema):
        values = numbers.values
    else:
        values = np.full((n_rows, len(schema)), np.nan, order="F")
        values[:, plain] = numbers.values if plain else np.nan
    for at in others.keys() - set(plain):
        column = cells.as_arrow(others[at])
        values[:, at] = times.read_times(column, str(schema[at].form), schema[at].zone)
        if (unread := np.isnan(values[:, at])).sum() > column.null_count:
            unread &= cells.mask(cells.tidy_numbers(cells.as_text(column)).is_valid())
            faults |= {at: unread * np.int8(Fault.WORD)} if unread.any() else {}
    for at, found in faults.items():
        texts[at] = pc.if_else(found > 0, cells.as_text(cells.as_arrow(others[at])), None)
    absent = tuple(at for at in range(len(schema)) if at not in columns)
    return Parsed(schema, named, values, texts, dict(sorted(faults.items())), absent)


def for_table_model(parsed: Parsed, columns: Mapping[int, Cells], is_fit: bool) -> Parsed:
    """Let long whole numbers be rounded, as nanoseconds are, unless a fit would then join two."""
    texts, faults = dict(parsed.texts), dict(parsed.faults)
    for at, found in parsed.faults.items():
        rounded = found == Fault.ROUNDED
        if not rounded.any():
            continue
        numbers = cells.as_arrow(columns[at]).filter(~np.isnan(parsed.values[:, at]))
        values = cells.as_arrow(parsed.values[:, at]).drop_null()
        if not is_fit or len(numbers.unique()) == len(values.unique()):
            faults[at], texts[at] = (
                np.where(rounded, 0, found),
                pc.if_else(rounded, None, texts[at]),
            )
            if not faults[at].any():
                del faults[at], texts[at]
    return replace(parsed, texts=texts, faults=faults)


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
    values = np.concatenate([part.values for part in parts])
    return replace(parts[0], values=values, texts=texts, faults=faults)
