"""Putting changed cells into a copy of a user's table, in its own library and types."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from lattinet._base.validation import Rows, is_absent, wrap_frame
from lattinet._spelling import Notation, clean_label
from lattinet.columns import cells
from lattinet.columns.categories import as_texts
from lattinet.columns.frames import Frame, Records, open_frame
from lattinet.columns.numbers import NumberReader
from lattinet.columns.writing import NewCells, Style, order_with
from lattinet.errors import InputError
from lattinet.tables.repair._corrections import Changes


class _Edit:
    """The changes to one column.

    A category is copied from a row that has it, which keeps any type and any padding. So `order`
    says where each row's cell comes from, and only the `rows` that have no such source are `new`.
    """

    def __init__(self, frame: Frame, place: int, changes: Changes) -> None:
        feature, column = changes.column, frame.column(place)
        written = cells.decoded(column)
        reader = NumberReader(Notation())
        if feature.is_plain and written.type == pa.string():
            reader.read([feature.name], [written])
        self.style = Style(feature, written, reader.units.get(feature.name), reader.likely_mark)
        self.order, copied = np.arange(len(written)), np.zeros(len(changes.rows), bool)
        if feature.kind == "category":
            texts = as_texts(column)
            # The commonest spelling of a category comes last, and so is the one that is kept.
            rows = np.argsort(np.append(texts.counts(), 0)[texts.indices], kind="stable")
            rows = np.delete(rows, np.isin(rows, changes.rows))
            labels = np.array([*map(clean_label, texts.spellings), ""], object)
            sources = dict(zip(labels[texts.indices[rows]], rows.tolist(), strict=True))
            copied = np.array([new in sources for new in changes.new], bool)
            self.order[changes.rows[copied]] = [sources[new] for new in changes.new[copied]]
        self.rows = changes.rows[~copied]
        self.new = NewCells.of(changes.new[~copied])

    def values(self, old: Sequence[object]) -> list[object]:
        """The `new` cells as Python's values, of the type that the `old` ones have."""
        like = next((cell for cell in old if not is_absent(cell)), None)
        kind = self.style.written.type
        if kind == pa.string() and self.new.are_numbers and not isinstance(like, str):
            kind = pa.float64()  # The column is text only because it has a stray word.
        values = self.style.in_type(self.new, kind).to_pylist()
        if like is None or isinstance(like, int | str):
            return values
        return [_as_type(value, type(like)) for value in values]

    def applied(self, old: Sequence[object]) -> list[object]:
        """A list of cells, with the changes."""
        new = [old[row] for row in self.order.tolist()]
        for row, value in zip(self.rows.tolist(), self.values(old), strict=True):
            new[row] = value
        return new


def with_changes(X: Rows, changed: Mapping[int, Changes]) -> Rows:
    """`changed` is by the columns' places in `X`."""
    frame = open_frame(X)
    edits = {place: _Edit(frame, place, changes) for place, changes in changed.items()}
    if isinstance(frame, Records):
        return _records(X, frame, edits)
    if not nw.dependencies.is_into_dataframe(X):
        return _array(X, edits)
    if nw.dependencies.is_pandas_dataframe(X):
        X = X.copy()
        for place, edit in edits.items():
            X.isetitem(place, _pandas_column(X.iloc[:, place], edit))
        return X
    if isinstance(X, pa.Table):
        for place, edit in edits.items():
            column = _arrow_column(cells.whole(X.column(place)), edit)
            X = X.set_column(place, X.field(place).with_type(column.type), column)
        return X
    table = wrap_frame(X)
    columns = [_other_column(table[:, place], edit) for place, edit in edits.items()]
    return (table.with_columns(*columns) if columns else table.clone()).to_native()


def select_columns(X: Rows, places: Sequence[int]) -> Rows:
    """Take these columns of a table, in this order."""
    if isinstance(X, np.ndarray) or list(places) == list(range((frame := open_frame(X)).width)):
        return X
    if nw.dependencies.is_pandas_dataframe(X):
        return X.iloc[:, list(places)]
    if isinstance(frame, Records):
        keys = [frame.keys[place] for place in places]
        if isinstance(X, Mapping):
            return {key: X[key] for key in keys}
        return [{key: row.get(key) for key in keys} for row in X]
    return wrap_frame(X)[:, list(places)].to_native()


def in_library(X: Rows, library: str) -> Rows:
    """Convert a frame for `set_output`, which by itself takes only arrays and its own library."""
    if library == "default" or not nw.dependencies.is_into_dataframe(X):
        return X
    return wrap_frame(X).to_pandas() if library == "pandas" else wrap_frame(X).to_polars()


def _records(X: Rows, frame: Records, edits: dict[int, _Edit]) -> Rows:
    rows = [dict(row) for row in frame.rows]
    for place, edit in edits.items():
        key = frame.keys[place]
        for row, value in zip(rows, edit.applied([row.get(key) for row in rows]), strict=True):
            row |= {key: value} if key in row or value is not None else {}
    if not isinstance(X, Mapping):
        return rows
    return rows[0] if frame.rows[0] is X else {key: [row[key] for row in rows] for key in X}


def _array(X: Rows, edits: dict[int, _Edit]) -> np.ndarray:
    given = np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X
    array = np.array(given)
    if array.dtype.kind not in "fiub":
        numbers = open_frame(X).matrix()
        array = np.array(given, object) if numbers is None else numbers.copy()
    for place, edit in edits.items():
        if array.dtype == object or not edit.new.are_numbers:
            array = array.astype(object, copy=False)
            array[:, place] = edit.applied(array[:, place].tolist())
            continue
        if array.dtype.kind != "f" and not _fits(edit, pa.from_numpy_dtype(array.dtype)):
            array = array.astype(float)
        array[:, place] = array[edit.order, place]
        array[edit.rows, place] = edit.new.numbers
    return array


def _pandas_column(series: Rows, edit: _Edit) -> Rows:
    import pandas as pd

    if isinstance(series.dtype, pd.SparseDtype):
        dense = _pandas_column(series.sparse.to_dense(), edit)
        return dense.astype(pd.SparseDtype(dense.dtype, series.dtype.fill_value))
    series = series.take(edit.order).set_axis(series.index)
    if not len(edit.rows):
        return series
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    values = edit.values(series.cat.categories if is_categorical else series.dropna()[:1].tolist())
    if is_categorical:
        known = series.cat.categories
        series = series.cat.add_categories(pd.Index(values).dropna().unique().difference(known))
    elif series.dtype == object:  # A column of nothing but None has no type of its own.
        series = series.astype(float) if edit.new.are_numbers and series.isna().all() else series
    elif series.dtype.kind in "fiub":
        if _fits(edit, kind := edit.style.written.type):
            values = edit.style.in_type(edit.new, kind).to_pandas().astype(series.dtype).array
        else:
            series = series.astype(float if edit.new.are_numbers else object)
    series.iloc[edit.rows] = values
    return series


def _arrow_column(column: pa.Array, edit: _Edit) -> pa.Array:
    if pa.types.is_string_view(column.type):  # Arrow cannot take from these.
        return _arrow_column(column.cast(pa.string()), edit).cast(column.type)
    if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        levels = column.dictionary.cast(pa.string())
        plain = pa.DictionaryArray.from_arrays(column.indices, levels, ordered=column.type.ordered)
        return _arrow_column(plain, edit).cast(column.type)
    column = column.take(edit.order)
    if len(edit.rows) and pa.types.is_nested(column.type):
        raise _unwritable(edit, column.type)
    return edit.style.replace(column, edit.rows, edit.new) if len(edit.rows) else column


def _other_column(series: nw.Series, edit: _Edit) -> nw.Series:
    """Polars and the like, which have types that Arrow lacks. New cells are cast to those."""
    series = series[edit.order]
    if not len(edit.rows):
        return series
    if series.dtype.is_nested() or series.dtype == nw.Object:
        raise _unwritable(edit, series.dtype)
    kind = pa.int64() if series.dtype.is_integer() else edit.style.written.type
    cells = pa.table({series.name: edit.style.in_type(edit.new, kind)})
    new = nw.from_arrow(cells, backend=series.implementation)[series.name]
    try:
        if _fits(edit, kind) and series.null_count() < len(series):
            new = new.cast(series.dtype)
        both = nw.concat([series.cast(new.dtype).to_frame(), new.to_frame()])
    except nw.exceptions.NarwhalsError:  # An Enum that lacks the category, say.
        raise _unwritable(edit, series.dtype) from None
    return both[series.name][order_with(len(series), edit.rows)]


def _fits(edit: _Edit, kind: pa.DataType) -> bool:
    return edit.style.in_type(edit.new, kind).type == kind


def _as_type(value: object, kind: type) -> object:
    """Give a `Decimal` or a `Period` its own type again, which reading took from it."""
    if value is not None and not isinstance(value, kind):
        with suppress(TypeError, ValueError, ArithmeticError):
            return kind(str(value) if isinstance(value, float) else value)
    return value


def _unwritable(edit: _Edit, kind: object) -> InputError:
    return InputError(
        f"Column {edit.style.feature.name!r} is of type {kind}, which cannot take the value "
        f"{edit.new.plainly()[0].as_py()!r:.40}. Convert the column to text, or leave it out."
    )
