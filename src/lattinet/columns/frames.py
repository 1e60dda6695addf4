"""The columns of any library's data frame, each as numbers, times or text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._base.validation import LARGEST, Rows, is_absent, wrap_frame
from lattinet._spelling import is_missing, trim
from lattinet.columns import times
from lattinet.columns.categories import Texts


@dataclass(frozen=True)
class Times:
    """A column that its frame holds as times."""

    seconds: np.ndarray
    form: str


# Numbers keep their own type, unless they have gaps.
Column = np.ndarray | Times | Texts
_BOOLEANS = {"true": 1.0, "false": 0.0}


def split_columns(X: Rows, wanted: Sequence[int] | None = None) -> list[Column]:
    """Convert a data frame's `wanted` columns, or a 2-D array's."""
    if not nw.dependencies.is_into_dataframe(X):
        return [_from_cells(cells.tolist()) for cells in np.asarray(X, object).T]
    frame = wrap_frame(X)
    names = frame.columns
    places = range(len(names)) if wanted is None else wanted
    return [_from_series(frame.get_column(names[place])) for place in places]


def as_texts(column: Column) -> Texts:
    """Spell any column out, for a model that holds it as categories."""
    if isinstance(column, Texts):
        return column
    values = column.seconds if isinstance(column, Times) else column
    distinct, indices = np.unique(values, return_inverse=True)
    distinct = distinct[distinct == distinct].tolist()  # NaN sorts last.
    indices[indices >= len(distinct)] = -1
    if isinstance(column, Times):
        return Texts(indices, [times.show(seconds, column.form) for seconds in distinct])
    return Texts(indices, list(map(_spell, distinct)), were_numbers=values.dtype != bool)


def parse_numbers(spellings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give each spelling's number or NaN, and mark those that are neither a number nor a gap."""
    numbers, words = np.full(len(spellings), np.nan), np.zeros(len(spellings), bool)
    for index, spelling in enumerate(map(trim, spellings)):
        try:
            numbers[index] = float(spelling.replace("_", "?"))  # Python reads 1_2 as 12.
        except ValueError:
            numbers[index] = _BOOLEANS.get(spelling.lower(), np.nan)
            words[index] = math.isnan(numbers[index]) and not is_missing(spelling)
    return numbers, words


def _from_series(series: nw.Series) -> Column:
    native = series.to_native()
    if isinstance(getattr(native, "dtype", None), np.dtype) and native.dtype.kind in "fiub":
        return native.to_numpy()
    try:
        column = native if isinstance(native, pa.ChunkedArray) else series.to_arrow()
    except (pa.ArrowException, OverflowError):  # Cells of several types.
        return _from_cells(series.to_list())
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind):
        if nw.dependencies.is_pandas_series(native) and kind != column.type:
            # Cell by cell, pandas spells (0, 5] as (0.0, 5.0] beside a gap.
            levels = [*native.cat.categories, None]
            return _from_cells([levels[code] for code in native.cat.codes.tolist()])
        return _from_cells(series.to_list())
    return _from_arrow(column)


def _from_cells(cells: list[object]) -> Column:
    cells = [None if is_absent(cell) else cell for cell in cells]
    try:
        column = pa.array(cells)
    except (pa.ArrowException, OverflowError):
        column = None
    if column is None or pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else _spell(cell) for cell in cells], pa.string())
    return _from_arrow(column)


def _from_arrow(column: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type
    if pa.types.is_dictionary(kind):
        levels = as_texts(_from_arrow(column.dictionary))
        indices = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return Texts(
            np.append(levels.indices, -1)[indices], levels.spellings, True, levels.were_numbers
        )
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if pa.types.is_duration(kind):
        return times.from_arrow(column)
    if pa.types.is_temporal(kind):
        form = times.TIME_OF_DAY if pa.types.is_time(kind) else times.ISO
        return Times(times.from_arrow(column), form)
    if pa.types.is_decimal(kind):  # Through text, which rounds to the nearest float.
        return _from_arrow(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        if not column.null_count:
            return column.to_numpy(zero_copy_only=False)
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if pa.types.is_floating(kind) or (kind != pa.bool_() and np.nanmax(abs(values)) < 2**53):
            return values
    coded = pc.dictionary_encode(column.cast(pa.large_string()))
    return Texts(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())


def _spell(cell: object) -> str:
    whole = isinstance(cell, Real) and not isinstance(cell, bool) and cell % 1 == 0
    whole = whole and abs(cell) <= LARGEST  # type: ignore[arg-type]
    return str(int(cell) if whole else cell)  # type: ignore[call-overload]
