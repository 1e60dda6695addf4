"""The cells behind a batch, and how they were read, so that they can be given back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lattinet.columns import cells
from lattinet.columns.numbers import NumberReader
from lattinet.columns.parsing import Parsed
from lattinet.columns.schema import Feature
from lattinet.columns.writing import boolean_spellings
from lattinet.io.tables.chunk import Chunk, Source, default_names

_SAMPLE = 100


class _Read(NamedTuple):
    values: np.ndarray
    faults: dict[int, np.ndarray]


@dataclass(frozen=True)
class Origin:
    """`places` gives the chunk's column for each one of the schema, which gave the `parsed` rows.

    `names` are the batch's for those columns, which are the file's own if the model has none.
    `alone` says that the source is the whole table, and not one partition.
    """

    source: Source
    chunk: Chunk
    places: dict[int, int]
    names: list[str] | None
    parsed: Parsed
    notation: NumberReader
    alone: bool

    @cached_property
    def inputs(self) -> dict[str, int]:
        """The chunk's column for each of the model's, by the batch's name for it."""
        names = self.names or default_names(len(self.places))
        return dict(zip(names, self.places.values(), strict=True))

    @cached_property
    def features(self) -> dict[int, Feature]:
        """How each of the chunk's columns was read, if it was."""
        return {index: self.parsed.schema[at] for at, index in self.places.items()}

    @cached_property
    def numeric(self) -> list[int]:
        """The chunk's columns that were read as numbers."""
        return [index for index, feature in self.features.items() if feature.is_plain]

    @cached_property
    def numbers(self) -> _Read:
        """What the `numeric` columns gave. The faults are by the chunk's columns."""
        values, schema = self.parsed.values, self.parsed.schema
        if len(self.numeric) < len(schema):
            values = values[:, [at for at in self.places if schema[at].is_plain]]
        return _Read(values, {self.places[at]: each for at, each in self.parsed.faults.items()})

    @cached_property
    def positions(self) -> dict[int, int]:
        """The place among the `numbers` of each column that has nothing but numbers and gaps."""
        return {i: at for i, at in self._among_numbers.items() if i not in self.numbers.faults}

    @cached_property
    def _among_numbers(self) -> dict[int, int]:
        return {index: at for at, index in enumerate(self.numeric)}

    def typed(self, index: int) -> pa.Array:
        """A column in its own type. Text that was read as numbers gets the type that it spells."""
        text, at = self.chunk.column(index), self._schema_places.get(index)
        if at is None or not self.parsed.schema[at].is_plain or not pa.types.is_string(text.type):
            return text
        values, is_long, is_whole = self.parsed.values[:, at], *(each[at] for each in self._traits)
        if is_long and (exact := cells.as_integers(text)) is not None:
            return exact
        if at in self.parsed.faults:
            return text
        column = cells.as_arrow(values)
        if not is_whole or is_long or column.null_count == len(column):
            return column
        if boolean_spellings(text) and np.isin(np.nan_to_num(values), (0, 1)).all():
            return column.cast(pa.bool_())
        mark = self.notation.marks.get(self.parsed.schema[at].name, self.notation.mark) or "."
        written = text.filter(column.is_valid()) if column.null_count > text.null_count else text
        return column if mark.encode() in cells.characters(written) else column.cast(pa.int64())

    @cached_property
    def _schema_places(self) -> dict[int, int]:
        return {index: at for at, index in self.places.items()}

    @cached_property
    def _traits(self) -> tuple[np.ndarray, np.ndarray]:
        """Mark the schema's columns that reach 2^53, and those that hold only whole numbers."""
        values = self.parsed.values
        if values.dtype.kind == "c":
            return np.zeros(values.shape[1], bool), np.zeros(values.shape[1], bool)
        is_whole = ~(values[:_SAMPLE] > np.floor(values[:_SAMPLE])).any(axis=0)
        rest = values[_SAMPLE:, is_whole]
        is_whole[is_whole] = ~(rest > np.floor(rest)).any(axis=0)
        return self.parsed.long_columns, is_whole
