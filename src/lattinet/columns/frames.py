"""The cells of any table in memory: a data frame of any library, an array, or records."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from lattinet._base.validation import (
    Rows,
    check_table,
    is_plain_frame,
    mismatched_names,
    read_matrix,
    wrap_frame,
)
from lattinet._spelling import ID_NAME, Notation, locate
from lattinet._text import listing
from lattinet.columns import cells, faults
from lattinet.columns.categories import identifies_rows
from lattinet.columns.cells import Cells, from_arrow
from lattinet.columns.kinds import ColumnKind, column_kinds, is_worded
from lattinet.columns.numbers import Fault, NumberReader
from lattinet.columns.parsing import Parsed, find_rounded, parse
from lattinet.columns.schema import Feature, Schema, infer_feature
from lattinet.errors import CellError, InputError

# Up to this many rows, Python's own values are quicker to read than arrays are to set up.
_FEW_ROWS = 128
_REMEDIES = {
    Fault.AMBIGUOUS: "Convert the column to numbers first.",
    Fault.WORD: "Correct it, drop the column, or declare it as categories.",
}


class Frame:
    """A table's columns, by position. `names` is None where they are only numbered."""

    names: list[str] | None = None
    width: int

    def column(self, place: int) -> Cells:
        """One column, in its own type."""
        raise NotImplementedError

    def columns(self, places: Sequence[int]) -> Iterable[Cells]:
        """These columns, in whichever form is the quickest to get. Times may lose precision."""
        return map(self.column, places)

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
            numbers = [Feature(name, place, "number") for place, name in enumerate(names)]
            return Parsed(numbers, named, values.T), Notation()
        columns = {place: self.column(place) for place in range(self.width)}
        declared = None if text is None else {_text_place(names, each) for each in text}
        arrays = list(map(cells.as_arrow, columns.values()))
        schema = _infer(names, arrays, supervised, words, declared)
        reader = NumberReader(Notation())
        parsed = parse(schema, named, columns, reader)
        rounded = find_rounded(parsed, columns, only_joined=True)
        _refuse(rounded | faults.fatal(parsed.faults, lenient), parsed, columns, reader)
        return parsed, reader.notation()

    def parse(
        self, schema: Schema, places: Sequence[int | None], notation: Notation, lenient: bool
    ) -> Parsed:
        """Read the columns at these places by a fitted schema."""
        present = {at: place for at, place in enumerate(places) if place is not None}
        columns = {at: self.column(present.pop(at)) for at in schema.timed if at in present}
        columns.update(zip(present, self.columns(list(present.values())), strict=True))
        for at, column in columns.items() if notation.missing else ():
            plain = cells.decoded(column)
            columns[at] = cells.without_markers(plain, notation.missing)
        reader = NumberReader(notation, expects_commas="," in notation.marks.values())
        parsed = parse(schema, self.names is not None, columns, reader)
        if parsed.faults:
            _refuse(faults.fatal(parsed.faults, lenient), parsed, columns, reader)
        return parsed


class DataFrame(Frame):
    """A frame of Polars, Arrow or the like."""

    def __init__(self, X: Rows) -> None:
        self.X, self.n_rows, labels = X, len(X), self._labels(X)
        self.width = len(labels)
        if labels != list(range(self.width)):
            self.names = list(map(str, labels))

    def column(self, place: int) -> Cells:
        if isinstance(self.X, pa.Table):
            return from_arrow(self.X.column(place))
        is_polars = nw.dependencies.is_polars_dataframe(self.X)
        series = self.X.to_series(place) if is_polars else wrap_frame(self.X)[:, place]
        with suppress(pa.ArrowException):  # Polars has types that Arrow lacks.
            if str(series.dtype) not in ("Object", "Int128", "UInt128"):
                return from_arrow(series.to_arrow())
        return cells.as_arrow(tuple(series.to_list()))

    def columns(self, places: Sequence[int]) -> Iterable[Cells]:
        if self.n_rows <= _FEW_ROWS and isinstance(self.X, pa.Table):
            return [tuple(self.X.column(place).to_pylist()) for place in places]
        if self.n_rows <= _FEW_ROWS and nw.dependencies.is_polars_dataframe(self.X):
            series = self.X.get_columns()
            return [tuple(series[place].to_list()) for place in places]
        return super().columns(places)

    @staticmethod
    def _labels(X: Rows) -> list:
        return X.column_names if isinstance(X, pa.Table) else list(X.columns)


class PandasFrame(DataFrame):
    """A frame of pandas."""

    def column(self, place: int) -> Cells:
        array = self._array(place)
        if isinstance(array.dtype, np.dtype) and array.dtype.kind in "fiubmM":
            return array if array.dtype.kind in "fiub" else pa.array(np.asarray(array))
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):  # Odd cells.
            column = pa.array(self.X.iloc[:, place])
            kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
            if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind)):
                return from_arrow(column)
        return cells.as_arrow(tuple(_pandas_values(array)))

    def columns(self, places: Sequence[int]) -> Iterable[Cells]:
        if self.n_rows > _FEW_ROWS:
            return super().columns(places)
        return [tuple(_pandas_values(self._array(place))) for place in places]

    def matrix(self) -> np.ndarray | None:
        return self.X.to_numpy(np.float64) if is_plain_frame(self.X) else None

    def _array(self, place: int) -> Rows:
        try:  # pandas' public ways to a column make a series, which takes thirty times as long.
            return self.X._get_column_array(place)
        except (AttributeError, TypeError):
            series = self.X.iloc[:, place]
            return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array

    @staticmethod
    def _labels(X: Rows) -> list:
        return X.columns.tolist()


class Records(Frame):
    """Rows that are each a dict. A key that a row lacks is a gap."""

    def __init__(self, rows: Sequence[Mapping]) -> None:
        self.rows, self.keys = rows, list(dict.fromkeys(chain.from_iterable(rows)))
        self.names, self.width = list(map(str, self.keys)), len(self.keys)

    def column(self, place: int) -> Cells:
        return cells.as_arrow(*self.columns([place]))

    def columns(self, places: Sequence[int]) -> Iterable[Cells]:
        keys = [self.keys[place] for place in places]
        return zip(*[map(row.get, keys) for row in self.rows], strict=True)


class Matrix(Frame):
    """An array, or nested lists."""

    def __init__(self, X: Rows) -> None:
        is_numeric = getattr(getattr(X, "dtype", None), "kind", "O") not in "OUT"
        table = np.empty(0) if is_numeric else np.asarray(X, object)
        has_text = any(map(_is_no_number, table.flat))
        if has_text and table.ndim != 2:
            raise InputError(
                "Expected 2D input, but X is not rows by columns. For one column, such as texts, "
                "give {'text': X}. For one row, give [X]. All rows must be of one length."
            )
        self.cells = table if has_text else read_matrix(X)
        self.width = self.cells.shape[1]

    def column(self, place: int) -> Cells:
        column = self.cells[:, place]
        return cells.as_arrow(tuple(column)) if column.dtype == object else column

    def matrix(self) -> np.ndarray | None:
        return None if self.cells.dtype == object else self.cells.astype(np.float64, copy=False)


_FRAME_CLASSES: dict[type, type[DataFrame] | None] = {}


def open_frame(X: Rows) -> Frame:
    """Take whatever a user may give as rows, or refuse it with the remedy."""
    X = pa.table(X) if isinstance(X, pa.RecordBatch) else X
    if reader := _frame_class(X):
        frame = reader(X)
        if not (frame.n_rows and frame.width):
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


def _frame_class(X: Rows) -> type[DataFrame] | None:
    """Narwhals' test is slow, and depends only on the type."""
    if type(X) not in _FRAME_CLASSES:
        reader = PandasFrame if nw.dependencies.is_pandas_dataframe(X) else DataFrame
        _FRAME_CLASSES[type(X)] = reader if nw.dependencies.is_into_dataframe(X) else None
    return _FRAME_CLASSES[type(X)]


def as_records(X: Rows) -> Sequence[Mapping] | None:
    """The rows of one dict, of a list of them, or of a dict of columns. None for anything else."""
    if not isinstance(X, Mapping) or hasattr(X, "nnz"):  # One sparse matrix is a dict too.
        rows = X if isinstance(X, list | tuple) else ()
        return rows if rows and all(isinstance(row, Mapping) for row in rows) else None
    if not all(hasattr(value, "__len__") and np.ndim(value) == 1 for value in X.values()):
        return [X]
    if len(set(map(len, X.values()))) > 1:
        raise InputError("The columns of X differ in length. Give each one value for every row.")
    return [dict(zip(X, row, strict=True)) for row in zip(*X.values(), strict=True)]


def _pandas_values(array: Rows) -> list:
    if isinstance(array, np.ndarray) and array.dtype.kind not in "mM":
        return array.tolist()
    if hasattr(array, "categories"):  # Its own `tolist` spells (0, 5] as (0.0, 5.0] beside a gap.
        levels = [*array.categories.tolist(), None]
        return [levels[code] for code in array.codes.tolist()]
    if getattr(array.dtype, "storage", None) == "pyarrow":
        return array.__arrow_array__().to_pylist()
    return list(array)


def _is_no_number(cell: object) -> bool:
    return isinstance(cell, str) or hasattr(cell, "isoformat") or hasattr(cell, "total_seconds")


def _text_place(names: Sequence[str], column: str | int) -> int:
    place = locate(names, [column])[0] if isinstance(column, str) else column
    if place is None or isinstance(place, bool) or place not in range(len(names)):
        raise InputError(f"text_features has {column!r}, which X lacks. It has {listing(names)}.")
    return place


def _infer(
    names: Sequence[str],
    columns: Sequence[pa.Array],
    supervised: bool,
    words: Sequence[str],
    text: set[int] | None,
) -> Schema:
    """A categorical type is categories, and floats are measurements, whatever they hold."""
    schema = []
    kinds = column_kinds(names, columns, words, free_text=text is not None)
    for place, (name, kind, column) in enumerate(zip(names, kinds, columns, strict=True)):
        if pa.types.is_dictionary(column.type) and is_worded(column, words):
            kind = ColumnKind.NUMBER
        # Serial numbers follow a file's order, and so seem to predict whatever it was sorted by.
        if kind is ColumnKind.SERIAL and supervised and not pa.types.is_floating(column.type):
            is_serial = identifies_rows(len(column.unique()), len(column) - column.null_count)
            kind = ColumnKind.IDENTIFIER if is_serial else kind
        kind = ColumnKind.FREE_TEXT if text and place in text else kind
        schema.append(infer_feature(name, place, kind, column))
    return Schema(schema)


def _refuse(
    found: dict[int, np.ndarray], parsed: Parsed, columns: dict[int, Cells], reader: NumberReader
) -> None:
    """Raise for the first column that has faults."""
    if found:
        feature = parsed.schema[at := min(found)]
        row, fault, problem, remedy = faults.complain(feature, columns[at], found[at], reader)
        problem = f"{problem} {remedy or _REMEDIES[fault]}"
        raise CellError(row, feature.name if parsed.named else at, problem)
