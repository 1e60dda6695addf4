"""What every format's reader gives: a `Source`, whose rows come a `Chunk` at a time."""

import datetime
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import NoneType
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from lattinet.columns.cells import LONG, as_arrow, end_to_end, without_markers
from lattinet.io.places import Places
from lattinet.io.tables.storage import Dialect, Nesting, ParquetStorage, Sheet


class Excerpt(NamedTuple):
    """A file's own text, from `line` on. For JSON, `spans` give each record's start and end."""

    line: int
    text: str
    spans: Sequence[tuple[int, int]] = ()
    n_lines: int = 0  # That end in it.


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as the file holds them: Arrow columns, or a matrix from a `.npy` file.

    `typed` marks, rows by columns, the true numbers of a workbook or of JSON, whose decimal mark is
    not in doubt even where their column has become text. `ragged` has, by line, the complaint about
    each row that does not fit the table, and stands unless the row proves to be a footnote.

    `excerpt` and `stored` are the rows untouched, from text and from Parquet. A file's excerpts
    add up to the whole of it.
    """

    names: list[str]
    cells: list[pa.Array] | np.ndarray
    places: Places
    typed: np.ndarray | None = None
    ragged: dict[int, str] = field(default_factory=dict)
    excerpt: Excerpt | None = None
    stored: pa.RecordBatch | None = None

    @classmethod
    def of_values(cls, names: list[str], rows: Sequence[Sequence[object]], places: Places) -> Self:
        """Make columns of Python's values. One that has several types becomes text."""
        cells, typed = zip(*map(_column, zip(*rows, strict=True)), strict=True)
        return cls(names, list(cells), places, np.column_stack(typed))

    def __len__(self) -> int:
        return len(self.places.marks)

    def column(self, index: int) -> pa.Array:
        """One column, as an Arrow array."""
        return self.cells[index] if isinstance(self.cells, list) else as_arrow(self.cells[:, index])

    def take(self, rows: np.ndarray) -> "Chunk":
        """The rows at these indices."""
        return replace(
            self,
            cells=[column.take(rows) for column in self.cells],
            places=replace(self.places, marks=self.places.marks[rows]),
            typed=None if self.typed is None else self.typed[rows],
        )

    def followed_by(self, other: "Chunk") -> "Chunk":
        """These rows, and then the other's."""
        return Chunk(
            self.names,
            [end_to_end(pair) for pair in zip(self.cells, other.cells, strict=True)],
            replace(self.places, marks=np.append(self.places.marks, other.places.marks)),
            None if self.typed is None or other.typed is None else np.r_[self.typed, other.typed],
            self.ragged | other.ragged,
        )

    def without(self, markers: Sequence[str]) -> "Chunk":
        """The same rows, with gaps in the place of the `markers`."""
        if not markers:
            return self
        columns = map(self.column, range(len(self.names)))
        return replace(self, cells=[without_markers(column, markers) for column in columns])


@dataclass
class Source:
    """An open table. `notes` say how it was read, and may grow until the last chunk.

    The file itself may say that some columns are a data frame's `index`, that some are `declared`
    to be categories, and that some text is `missing`. `row_shape` is the shape of one row of an
    array. `dialect`, `sheet`, `parquet` and `fields`, which are Parquet's or JSON's own names for
    the columns, tell a writer how to give the table back.
    """

    file: str
    names: list[str]
    has_header: bool
    chunks: Iterator[Chunk]
    notes: list[str] = field(default_factory=list)
    index: frozenset[int] = frozenset()
    declared: frozenset[int] = frozenset()
    missing: tuple[str, ...] = ()
    row_shape: tuple[int, ...] | None = None
    dialect: Dialect | None = None
    sheet: Sheet | None = None
    parquet: ParquetStorage | None = None
    nesting: Nesting | None = None
    fields: Sequence[str] = ()


def default_names(width: int) -> list[str]:
    """What the columns of a table with no header are called. The models use the same names."""
    return [f"x{index}" for index in range(width)]


def text_of(value: object) -> str:
    """One value of a workbook or of JSON, as text."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _column(values: Sequence) -> tuple[pa.Array, np.ndarray]:
    """Give the column, and mark its true numbers."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds and kinds <= {int, float}:
        longest = max((abs(value) for value in values if type(value) is int), default=0)
        if longest < (LONG if float in kinds else 2**63):
            return pa.array(values, from_pandas=True), np.ones(len(values), bool)
    elif len(kinds) == 1 and not kinds & {str, dict, list}:
        column = pa.array(values)
        if kinds == {datetime.datetime} and column.equals(column.cast("date32").cast(column.type)):
            column = column.cast("date32")
        return column, np.zeros(len(values), bool)
    # Bytes mark a column as one that no model can use.
    kind = pa.binary() if kinds and kinds <= {dict, list} else pa.string()
    text = pa.array([text_of(value) or None for value in values], kind)
    return text, np.array([type(value) in (int, float) for value in values])
