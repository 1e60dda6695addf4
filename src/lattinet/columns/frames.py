"""The cells of any table in memory: a data frame of any library, an array, or records."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from lattinet._base.validation import (
    Rows,
    check_table,
    is_absent,
    is_plain_frame,
    mismatched_names,
    read_matrix,
    wrap_frame,
)
from lattinet._spelling import ID_NAME, Notation, locate
from lattinet._text import listing
from lattinet.columns import cells, faults
from lattinet.columns.categories import identifies_rows, spell
from lattinet.columns.cells import Cells
from lattinet.columns.kinds import ColumnKind, column_kinds, is_worded, with_free_text
from lattinet.columns.numbers import Fault, NumberReader
from lattinet.columns.parsing import Parsed, for_table_model, parse
from lattinet.columns.schema import Feature, infer_feature
from lattinet.errors import CellError, InputError

_REMEDIES = {
    Fault.AMBIGUOUS: "Convert the column to numbers first.",
    Fault.WORD: "Correct it, drop the column, or declare it as categories.",
}


class Frame:
    """A table's columns, by position. `names` is None where they are only numbered."""

    names: list[str] | None = None
    width: int

    def column(self, place: int) -> Cells:
        raise NotImplementedError

    def matrix(self) -> np.ndarray | None:
        """All the cells at once, if they are plainly numbers."""
        return None

    def places(self, wanted: Sequence[str], lenient: bool) -> list[int | None] | None:
        """Where each of these columns lies, or None if they go by position."""
        if self.names is None:
            return None
        places = locate(self.names, wanted)
        if None in places and (not lenient or set(places) == {None}):
            raise mismatched_names(self.names, wanted)
        return places

    def infer(
        self,
        supervised: bool,
        words: Sequence[str],
        text: Sequence[str | int] | None,
        lenient: bool,
    ) -> tuple[Parsed, Notation]:
        """Infer the schema, and read the rows by it."""
        named = self.names is not None
        names = self.names or [f"x{place}" for place in range(self.width)]
        may_be_serials = supervised and any(map(ID_NAME.fullmatch, self.names or ()))
        values = None if may_be_serials or text else self.matrix()
        if values is not None and not (abs(values) >= cells.LONG).any():
            schema = [Feature(name, place, "number") for place, name in enumerate(names)]
            return Parsed(schema, named, values), Notation()
        columns = {place: self.column(place) for place in range(self.width)}
        declared = None if text is None else {_text_place(names, each) for each in text}
        arrays = list(map(cells.as_arrow, columns.values()))
        schema = _infer(names, arrays, supervised, words, declared)
        reader = NumberReader(Notation())
        return _read(schema, named, columns, reader, lenient, is_fit=True), reader.notation()

    def parse(
        self,
        schema: Sequence[Feature],
        places: Sequence[int | None],
        notation: Notation,
        lenient: bool,
    ) -> Parsed:
        """Read the columns at these places by a fitted schema."""
        columns = {at: self.column(place) for at, place in enumerate(places) if place is not None}
        for at, column in columns.items() if notation.missing else ():
            plain = cells.decoded(column)
            columns[at] = cells.without_markers(plain, notation.missing)
        named = self.names is not None
        reader = NumberReader(notation, expects_commas="," in notation.marks.values())
        return _read(schema, named, columns, reader, lenient, is_fit=False)


class DataFrame(Frame):
    """A frame of pandas, Polars, Arrow or the like."""

    def __init__(self, X: Rows) -> None:
        self.X, labels = X, X.column_names if isinstance(X, pa.Table) else list(X.columns)
        self.width = len(labels)
        if labels != list(range(self.width)):
            self.names = list(map(str, labels))

    def column(self, place: int) -> Cells:
        if nw.dependencies.is_pandas_dataframe(self.X):
            return _from_pandas(self.X.iloc[:, place])
        if isinstance(self.X, pa.Table):
            return from_arrow(self.X.column(place))
        series = wrap_frame(self.X)[:, place]
        with suppress(pa.ArrowException):  # Polars has types that Arrow lacks.
            if series.dtype not in (nw.Object, nw.Int128, nw.UInt128):
                return from_arrow(series.to_arrow())
        return from_values(series.to_list())

    def matrix(self) -> np.ndarray | None:
        return self.X.to_numpy(np.float64) if is_plain_frame(self.X) else None


class Records(Frame):
    """Rows that are each a dict. A key that a row lacks is a gap."""

    def __init__(self, rows: Sequence[Mapping]) -> None:
        self.rows, self.keys = rows, list(dict.fromkeys(key for row in rows for key in row))
        self.names, self.width = list(map(str, self.keys)), len(self.keys)

    def column(self, place: int) -> Cells:
        return from_values([row.get(self.keys[place]) for row in self.rows])


class Matrix(Frame):
    """An array, or nested lists."""

    def __init__(self, X: Rows) -> None:
        is_listed = (
            isinstance(X, list | tuple) or getattr(X, "dtype", np.dtype(float)).kind in "OUT"
        )
        table = np.asarray(X, object) if is_listed else np.empty(0)
        has_text = table.ndim == 2 and any(map(_is_no_number, table.flat))
        self.cells = table if has_text else read_matrix(X)
        self.width = self.cells.shape[1]

    def column(self, place: int) -> Cells:
        column = self.cells[:, place]
        return from_values(column.tolist()) if column.dtype == object else column

    def matrix(self) -> np.ndarray | None:
        return None if self.cells.dtype == object else self.cells.astype(np.float64, copy=False)


def open_frame(X: Rows) -> Frame:
    """Take whatever a user may give as rows, or refuse it with the remedy."""
    if nw.dependencies.is_into_dataframe(X):
        frame = DataFrame(X)
        if not (len(X) and frame.width):
            check_table(X)
        if frame.names and len(set(frame.names)) < frame.width:
            raise InputError("Give a data frame with distinct column names.")
        return frame
    if hasattr(X, "nnz"):
        raise InputError(
            "X is sparse, and dense data is required. If it counts words, give the classifier or "
            "the regressor the text itself, as a column. Otherwise use X.toarray()."
        )
    rows = as_records(X)
    if rows is not None and not any(rows):
        raise InputError("X has no cells. Give at least one row and one column.")
    return Matrix(X) if rows is None else Records(rows)


def as_records(X: Rows) -> Sequence[Mapping] | None:
    """The rows of one dict, of a list of them, or of a dict of columns. None for anything else."""
    if not isinstance(X, Mapping) or hasattr(X, "nnz"):  # One sparse matrix is a dict too.
        rows = X if isinstance(X, list | tuple) else ()
        return rows if rows and all(isinstance(row, Mapping) for row in rows) else None
    if not all(np.ndim(value) == 1 for value in X.values()):
        return [X]
    if len(set(map(len, X.values()))) > 1:
        raise InputError("The columns of X differ in length. Give each one value for every row.")
    return [dict(zip(X, row, strict=True)) for row in zip(*X.values(), strict=True)]


def from_values(values: Sequence[object]) -> pa.Array:
    """A column of Python's values. One that has several types becomes text."""
    values = [None if is_absent(value) else value for value in values]
    with suppress(pa.ArrowException, OverflowError):
        if not pa.types.is_nested((column := pa.array(values)).type):
            return from_arrow(column)
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def from_arrow(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Narrow Arrow's many types to text, numbers and times, or a dictionary of one of those."""
    column = cells.whole(column)
    kind = column.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(column.indices, from_arrow(column.dictionary))
    if pa.types.is_decimal(kind):  # Through text, which rounds to the nearest float.
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    return column if cells.is_numeric(kind) or pa.types.is_temporal(kind) else cells.as_text(column)


def _from_pandas(series: Rows) -> Cells:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return series.to_numpy()
    with suppress(pa.ArrowException, OverflowError, TypeError):  # Cells of several types.
        column = pa.array(series)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind)):
            return from_arrow(column)
    if hasattr(series, "cat"):  # Cell by cell, pandas spells (0, 5] as (0.0, 5.0] beside a gap.
        levels = [*series.cat.categories, None]
        return from_values([levels[code] for code in series.cat.codes.tolist()])
    return from_values(series.tolist())


def _is_no_number(cell: object) -> bool:
    return isinstance(cell, str) or hasattr(cell, "isoformat") or hasattr(cell, "total_seconds")


def _text_place(names: Sequence[str], column: str | int) -> int:
    place = locate(names, [column])[0] if isinstance(column, str) else column
    if place is None or place not in range(len(names)):
        raise InputError(f"text_features has {column!r}, which X lacks. It has {listing(names)}.")
    return place


def _infer(
    names: Sequence[str],
    columns: Sequence[pa.Array],
    supervised: bool,
    words: Sequence[str],
    text: set[int] | None,
) -> list[Feature]:
    """A categorical type is categories, and floats are measurements, whatever they hold."""
    schema = []
    kinds = column_kinds(names, columns, words)
    for place, (name, kind, column) in enumerate(zip(names, kinds, columns, strict=True)):
        if pa.types.is_dictionary(column.type) and is_worded(column, words):
            kind = ColumnKind.NUMBER
        # Serial numbers follow a file's order, and so seem to predict whatever it was sorted by.
        if kind is ColumnKind.SERIAL and supervised and not pa.types.is_floating(column.type):
            is_serial = identifies_rows(len(column.unique()), len(column) - column.null_count)
            kind = ColumnKind.IDENTIFIER if is_serial else kind
        if text is not None:
            kind = ColumnKind.FREE_TEXT if place in text else with_free_text(kind, column)
        schema.append(infer_feature(name, place, kind, column))
    return schema


def _read(
    schema: Sequence[Feature],
    named: bool,
    columns: dict[int, Cells],
    reader: NumberReader,
    lenient: bool,
    is_fit: bool,
) -> Parsed:
    parsed = for_table_model(parse(schema, named, columns, reader), columns, is_fit)
    for at, found in faults.fatal(parsed.faults, lenient).items():
        row, fault, problem, remedy = faults.complain(schema[at], columns[at], found, reader)
        problem = f"{problem} {remedy or _REMEDIES[fault]}"
        raise CellError(row, schema[at].name if named else at, problem)
    return parsed
