"""The cells behind a batch, and how they were read, so that they can be given back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from lattinet.columns import cells
from lattinet.columns.numbers import NumberReader
from lattinet.columns.parsing import Parsed
from lattinet.columns.schema import Feature
from lattinet.columns.writing import boolean_spellings
from lattinet.io.tables.chunk import Chunk, Source, default_names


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
    def numbers(self) -> dict[int, np.ndarray]:
        """The values of each of the chunk's columns that was read as numbers."""
        columns = self.parsed.values.T
        return {i: columns[at] for at, i in self.places.items() if self.features[i].is_plain}

    @cached_property
    def faults(self) -> dict[int, np.ndarray]:
        """The faults of the chunk's columns that have any."""
        return {self.places[at]: each for at, each in self.parsed.faults.items()}

    @cached_property
    def only_numbers(self) -> set[int]:
        """The chunk's columns that have nothing but numbers and gaps."""
        return self.numbers.keys() - self.faults.keys()

    def typed(self, index: int) -> pa.Array:
        """A column in its own type. Text that was read as numbers gets the type that it spells."""
        text, values = self.chunk.column(index), self.numbers.get(index)
        if values is None or not isinstance(text, pa.StringArray):
            return text
        is_whole = values.dtype.kind != "c" and _are_whole(values)
        is_long = is_whole and (abs(values) >= cells.LONG).any()
        if is_long and (exact := cells.as_integers(text)) is not None:
            return exact
        if index in self.faults:
            return text
        column = cells.as_arrow(values)
        if not is_whole or is_long or column.null_count == len(column):
            return column
        if boolean_spellings(text) and np.isin(np.nan_to_num(values), (0, 1)).all():
            return column.cast(pa.bool_())
        mark = self.notation.marks.get(self.features[index].name, self.notation.mark) or "."
        written = text.filter(column.is_valid()) if column.null_count > text.null_count else text
        return column if mark.encode() in cells.characters(written) else column.cast(pa.int64())


def _are_whole(values: np.ndarray) -> bool:
    """The first value settles it for most columns."""
    return not (float(values[0]) % 1 > 0 or (values > np.floor(values)).any())
