"""Putting changed cells into a copy of a user's table, in its own library and types."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._base.validation import Rows, is_absent, wrap_frame
from lattinet._spelling import trim
from lattinet._text import number
from lattinet.columns.categories import Lookup
from lattinet.columns.frames import as_texts, split_columns
from lattinet.tables.repair._corrections import Changes

if TYPE_CHECKING:
    import pandas as pd


def with_changes(X: Rows, changed: dict[int, Changes]) -> Rows:
    """`changed` is by the columns' places in `X`."""
    if not nw.dependencies.is_into_dataframe(X):
        return _array(X, changed)
    if nw.dependencies.is_pandas_dataframe(X):
        X = X.copy()
        for place, changes in changed.items():
            X.isetitem(place, _pandas_column(X.iloc[:, [place]], changes))
        return X
    frame, columns = wrap_frame(X), []
    for place, changes in changed.items():
        series = frame.get_column(frame.columns[place])
        column = _arrow_column(series.to_arrow(), changes)
        mended = nw.from_arrow(pa.table({series.name: column}), backend=frame.implementation)[
            series.name
        ]
        columns.append(mended.cast(series.dtype) if series.dtype == nw.Enum else mended)
    return frame.with_columns(*columns).to_native() if columns else frame.clone().to_native()


def select_columns(X: Rows, places: Sequence[int]) -> Rows:
    """Take these columns of a data frame, in this order."""
    if nw.dependencies.is_pandas_dataframe(X):
        return X.iloc[:, list(places)]
    frame = wrap_frame(X)
    return frame.select(*(frame.columns[place] for place in places)).to_native()


def _array(X: Rows, changed: dict[int, Changes]) -> np.ndarray:
    given = np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X
    array = np.array(given)
    if array.dtype.kind not in "fiub":
        array = np.array(given, object)
        if not any(isinstance(cell, str) for cell in array.flat):
            array = np.where(np.frompyfunc(is_absent, 1, 1)(array), np.nan, array).astype(float)
    for place, changes in changed.items():
        cells = _cells(changes, array[:, place].tolist() if array.dtype == object else [])
        if array.dtype != object and not _holds(array.dtype, cells):
            array = array.astype(object if changes.column.kind != "number" else float)
        array[changes.rows, place] = cells
    return array


def _pandas_column(frame: "pd.DataFrame", changes: Changes) -> "pd.Series":
    import pandas as pd

    series = frame.iloc[:, 0].copy()
    if series.dtype == object and changes.column.kind == "number" and series.isna().all():
        series = pd.Series(np.nan, series.index, name=series.name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        known = series.cat.categories
        cells = _cells(changes, known.tolist())
        series = series.cat.add_categories(pd.Index(cells).unique().difference(known))
    elif series.dtype.kind in "Mm":
        cells = _arrow_cells(pa.array(series), changes).to_pandas().array
    else:
        cells = _cells(
            changes,
            series.dropna().unique().tolist()
            if series.dtype.kind == "O" or changes.column.levels
            else [],
        )
        if isinstance(series.dtype, pd.StringDtype) or series.dtype.kind == "U":
            cells = list(map(_text, cells))
        elif series.dtype.kind != "O":
            dtype = np.dtype(getattr(series.dtype, "numpy_dtype", series.dtype))
            if _holds(dtype, cells):
                cells = list(np.array(cells).astype(dtype))
            else:  # A column with nothing but gaps has no type of its own.
                series = series.astype(object if isinstance(cells[0], str | bool) else float)
    series.iloc[changes.rows] = cells
    return series


def _arrow_column(column: pa.Array, changes: Changes) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        plain = _arrow_column(column.dictionary_decode(), changes)
        known = column.dictionary.cast(plain.type)  # It keeps its order, and any unused values.
        known = pa.concat_arrays([known, plain.drop_null()]).unique()
        indices = pc.index_in(plain, known).cast(column.type.index_type)
        return pa.DictionaryArray.from_arrays(indices, known, ordered=column.type.ordered)
    cells = _arrow_cells(column, changes)
    order = np.arange(len(column))
    order[changes.rows] = len(column) + np.arange(len(cells))
    return pa.concat_arrays([column.cast(cells.type), cells]).take(order)


def _arrow_cells(column: pa.Array, changes: Changes) -> pa.Array:
    """The new cells, in the column's type if that can hold them."""
    kind = column.type
    if pa.types.is_temporal(kind):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "day": 1 / 86_400}
        unit = getattr(kind, "unit", "day" if kind == pa.date32() else "ms")
        ticks = np.rint(changes.new * per_second[unit]).astype(f"int{kind.bit_width}")
        return pa.array(ticks).view(kind)
    cells = _cells(
        changes, column.unique().drop_null().to_pylist() if changes.column.levels else []
    )
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_decimal(kind):
        return pa.array(list(map(_text, cells))).cast(kind)
    fits = not pa.types.is_null(kind) and _holds(np.dtype(kind.to_pandas_dtype()), cells)
    return pa.array(cells).cast(kind, safe=False) if fits else pa.array(cells)


def _cells(changes: Changes, known: Sequence[object]) -> list:
    """The new cells, each in the form in which the column has such `known` values already."""
    cells = changes.cells()
    if changes.column.kind != "category":
        known = [each for each in known[:100] if not is_absent(each)]
        if changes.column.kind == "time" and known and hasattr(known[0], "fromisoformat"):
            return [type(known[0]).fromisoformat(str(cell)) for cell in cells]
        if known and isinstance(known[0], str | Decimal):
            return [type(known[0])(_text(cell)) for cell in cells]
        kind = (
            type(known[0])
            if known and isinstance(known[0], int) and not (changes.new % 1).any()
            else None
        )
        return list(map(kind, cells)) if kind else np.asarray(cells).tolist()
    known = [each for each in dict.fromkeys(known) if not is_absent(each)]
    if not known or isinstance(known[0], str):
        # A category keeps any padding that the file gave it.
        forms = {trim(str(each)): each for each in reversed(known)}
        return [forms.get(str(cell), cell) for cell in cells]
    (column,) = split_columns(np.array(known, object)[:, None])
    by_code = dict(zip(Lookup(changes.column.levels).codes(as_texts(column)), known, strict=True))
    return [
        by_code.get(code, _parsed(cell, known[0]))
        for code, cell in zip(changes.new, cells, strict=True)
    ]


def _parsed(text: str, like: object) -> object:
    """A category that this batch lacks, in the type of one that it has."""
    try:
        return text.lower() == "true" if isinstance(like, bool) else type(like)(text)  # type: ignore[call-arg]
    except (TypeError, ValueError):
        return text


def _holds(dtype: np.dtype, cells: list) -> bool:
    """Whether a type of numbers can hold these cells, with no more than a float's rounding."""
    values = np.array(cells)
    if values.dtype.kind not in "fiub":
        return False
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool((values.astype(dtype) == values).all())


def _text(cell: object) -> str:
    return number(cell, 15) if isinstance(cell, float) else str(cell)
