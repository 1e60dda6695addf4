"""The cells behind a batch, and how they were read, so that they can be given back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
        text = self.chunk.column(index)
        if text.type != pa.string() or index not in self._among_numbers:
            return text
        values = self.numbers.values[:, self._among_numbers[index]]
        if (abs(values) >= cells.LONG).any() and (exact := cells.as_integers(text)) is not None:
            return exact
        if index not in self.positions:
            return text
        column = cells.as_arrow(values)
        if values.dtype.kind == "c" or column.null_count == len(column):
            return column
        if boolean_spellings(text) and np.isin(np.nan_to_num(values), (0, 1)).all():
            return column.cast(pa.bool_())
        if not (_are_whole(values[:_SAMPLE]) and _are_whole(values)):
            return column
        mark = self.notation.marks.get(self.features[index].name, self.notation.mark)
        has_mark = pc.match_substring(text.filter(column.is_valid()), mark or ".")
        return column if has_mark.true_count else column.cast(pa.int64())


def _are_whole(values: np.ndarray) -> bool:
    return bool(
        ((values == np.trunc(values)) & (abs(values) < cells.LONG) | np.isnan(values)).all()
    )
