"""From whatever the user passes to a checked matrix, with errors that name the cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from lattinet._kernels.extremes import extremes
from lattinet._spelling import is_absent
from lattinet.errors import CellError, InputError

# Sums and differences of such values stay finite.
LARGEST = 1e300
# Past this, float64 no longer holds every whole number.
_LARGEST_EXACT = 2**53

# A data frame of any library, an array or nested lists. They have no type in common.
Rows: TypeAlias = Any


@dataclass(frozen=True)
class Table:
    """A checked matrix, samples as rows. `values` may be the caller's own array: never write to it.

    `low` and `high` are its extremes, missing cells aside, so that a domain costs no second pass.
    `flat` says that the input was 1-D, and is held here as one column.
    """

    values: np.ndarray
    columns: list[str] | None
    name: str
    flat: bool
    low: float
    high: float
    has_missing: bool

    def refuse(self, faulty: np.ndarray, problem: str) -> None:
        """Raise for the first cell that `faulty` marks. `problem` follows the cell's value."""
        if faulty.any():
            row, column = map(int, np.unravel_index(faulty.argmax(), faulty.shape))
            value = self.values[row, column].item()
            label = self.columns[column] if self.columns else None if self.flat else column
            shown = "NaN" if value != value else repr(value).removesuffix(".0")
            raise CellError(row, label, f"{shown} {problem}", self.name)

    def require_within(self, low: float, high: float, remedy: str) -> None:
        """Refuse values outside the closed interval."""
        if self.low < low or self.high > high:
            outside = (self.values < low) | (self.values > high)
            self.refuse(outside, f"is outside [{low:g}, {high:g}]. {remedy}")


def check_table(
    data: Rows,
    name: str = "X",
    *,
    missing: bool = False,
    flat: bool = False,
    dtype: type | None = np.float64,
    exact: bool = True,
    columns: list[str] | None = None,
) -> Table:
    """Check an array, list or data frame, and give it in C order.

    `missing` allows NaN, and `flat` allows 1-D input. `dtype=None` keeps whole numbers and float32
    as they are, for callers that cast a block at a time. `exact` refuses whole numbers that a float
    would round. `columns` names those of a bare array.
    """
    given, columns = data, columns or column_names(data)
    data = read_matrix(data, name, columns, flat, dtype)
    if dtype is None:
        keeps = data.dtype.isnative and (data.dtype.kind in "iu" or data.dtype == np.float32)
        dtype = data.dtype.type if keeps else np.float64
    values = np.ascontiguousarray(data.reshape(len(data), -1), dtype)
    parts = values.view(np.float64) if values.dtype.kind == "c" else values
    low, high = extremes(parts.reshape(-1))
    has_missing = low != low
    if has_missing:
        low, high = float(np.fmin.reduce(parts, None)), float(np.fmax.reduce(parts, None))
    table = Table(values, columns, name, data.ndim == 1, low, high, has_missing)
    if has_missing and not missing:
        remedy = "Fill it in (SimpleImputer does), or drop the row."
        table.refuse(
            np.isnan(values), f"marks a missing cell, which this model cannot take. {remedy}"
        )
    if low < -LARGEST or high > LARGEST:
        table.refuse(np.isinf(values), "is not a finite number. Correct it, or drop the row.")
        table.refuse(np.abs(values) > LARGEST, "is past the limit of 1e300. Rescale the column.")
    if exact and max(-low, high) >= _LARGEST_EXACT:
        _refuse_rounded(given, table)
    return table


def read_matrix(
    data: Rows,
    name: str = "X",
    columns: list[str] | None = None,
    flat: bool = False,
    dtype: type | None = np.float64,
) -> np.ndarray:
    """Give an array, list or data frame of numbers as an array, whatever its values."""
    if type(data) is not np.ndarray and is_plain_frame(data):
        data = data.to_numpy()
    # scikit-learn's checks cost far more than one probe's recall, so plain matrices skip them.
    if type(data) is np.ndarray and data.dtype.kind in "fiub" and data.ndim == 2 and data.size:
        return data
    return _convert(data, name, columns, flat, dtype)


def _refuse_rounded(given: Rows, table: Table) -> None:
    """Name the first whole number in `given` that changed on its way into `table`."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "fc":
        return
    if nw.dependencies.is_into_dataframe(given):
        columns = [series.to_list() for series in wrap_frame(given).iter_columns()]
    else:
        columns = np.asarray(given, object).reshape(table.values.shape).T.tolist()
    for row, index in np.argwhere(np.abs(table.values.astype(complex)) >= _LARGEST_EXACT).tolist():
        cell = columns[index][row]
        if isinstance(cell, Integral) and int(float(cell)) != int(cell):
            problem = (
                f"{cell} is above 2^53, and would be rounded. Drop the column if it is an "
                "identifier, make it text if it is a label, or subtract its least value."
            )
            label = table.columns[index] if table.columns else None if table.flat else index
            raise CellError(row, label, problem, table.name)


def read_labels(y: Rows, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the sorted distinct class labels, and each row's index among them."""
    # Such labels can have no fault, and scikit-learn's checks cost more than a small fit.
    if type(y) is np.ndarray and y.shape == (n_rows,) and y.dtype.kind in "biuU":
        return np.unique(y, return_inverse=True)
    labels = column_or_1d(require_target(y), warn=True)
    check_same_length(n_rows, len(labels))
    absent = (
        labels != labels if labels.dtype != object else np.fromiter(map(is_absent, labels), bool)
    )
    if absent.any():
        problem = "the label is missing (NaN). Fill it in, or drop the row."
        raise CellError(int(absent.argmax()), None, problem, "y")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise CellError(
            int(np.isinf(labels).argmax()), None, "the label is infinite. Correct it.", "y"
        )
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes


def require_target(y: Rows) -> Rows:
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    return y


def check_same_length(n_rows: int, n_targets: int) -> None:
    if n_rows != n_targets:
        raise InputError(
            f"Found inconsistent numbers of samples: {n_rows:,} rows and {n_targets:,} targets. "
            "Give one target for each row."
        )


def column_names(data: Rows) -> list[str] | None:
    """The names of a data frame's columns, or of a series, where they are all text."""
    if isinstance(data, np.ndarray):
        return None
    if nw.dependencies.is_pyarrow_table(data):
        names = data.column_names
    elif nw.dependencies.is_into_dataframe(data):
        names = np.asarray(data.columns, object).tolist()
    else:
        names = [getattr(data, "name", None) or None]
    return names if names and all(isinstance(name, str) for name in names) else None


def mismatched_names(given: Sequence[str], fitted: Sequence[str]) -> InputError:
    """The error for columns that are not the fitted ones, in the words that scikit-learn uses."""
    message = "The feature names should match those that were passed during fit.\n"
    unseen, lacking = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for heading, names in (
        ("unseen at fit time", unseen),
        ("seen at fit time, yet now missing", lacking),
    ):
        if names:
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in names[:5])
    if not unseen and not lacking:
        message += "Feature names must be in the same order as they were in fit.\n"
    return InputError(message + "Select the columns with X[model.feature_names_in_].")


def mismatched_width(given: int, fitted: int, model: str) -> InputError:
    return InputError(
        f"X has {given} features, but {model} is expecting {fitted} features as input. "
        "Give the columns that it was fitted on."
    )


def wrap_frame(data: Rows) -> nw.DataFrame:
    """Give any library's data frame one interface."""
    try:
        return nw.from_native(data, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Give a data frame in memory, with distinct column names. {error}"
        ) from None


def read_frame(data: Rows) -> nw.DataFrame:
    """Wrap a frame of numbers. Times are refused, or they would be read in some unit."""
    frame = wrap_frame(data)
    for column, kind in frame.schema.items():
        if kind.is_temporal():
            raise InputError(f"Column {column!r} holds times. Turn it into numbers, or drop it.")
    return frame


def is_plain_frame(frame: Rows) -> bool:
    """Whether this is a pandas frame of NumPy numbers, which converts in one step."""
    if not nw.dependencies.is_pandas_dataframe(frame):
        return False
    kinds = set(frame.dtypes.to_numpy().tolist())
    plain = all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds)
    return plain and frame.columns.is_unique


def _convert(
    data: Rows, name: str, columns: list[str] | None, flat: bool, dtype: type | None
) -> np.ndarray:
    first = data[0] if isinstance(data, list) and data else data
    if type(first) is dict or nw.dependencies.is_polars_lazyframe(data):
        remedy = "pandas.DataFrame(...)" if type(first) is dict else ".collect()"
        raise InputError(f"Give {name} as a data frame in memory: {remedy} makes one.")
    if nw.dependencies.is_into_dataframe(data):
        if not len(wrap_frame(data)):
            raise InputError(f"Found 0 samples: {name} has no rows. Give at least one.")
        frame = read_frame(data)
        if not nw.dependencies.is_pandas_dataframe(data):
            data = frame.to_numpy()
    elif isinstance(data, np.ma.MaskedArray):
        data = np.where(data.mask, np.nan, data.data)
    try:
        array = np.asarray(data, dtype) if dtype is np.complex128 else data
        array = check_array(
            array.real if dtype is np.complex128 else array,
            dtype=[np.float64, np.float32, np.int64, np.uint64, np.int32, np.int16, np.uint8],
            ensure_all_finite=False,
            ensure_2d=not flat,
            input_name=name,
        )
    except (ValueError, TypeError) as error:
        _refuse_cells(data, name, columns, takes_complex=dtype is np.complex128)
        if isinstance(error, TypeError):
            raise
        raise InputError(str(error)) from None
    return np.asarray(data, dtype) if dtype is np.complex128 else array


def _refuse_cells(data: Rows, name: str, columns: list[str] | None, takes_complex: bool) -> None:
    """Name the first cell that is text, or a complex number where none may be."""
    cells = np.asarray(data, dtype=object)
    for (row, *rest), cell in np.ndenumerate(cells if cells.ndim else cells[None]):
        problem = None
        if isinstance(cell, complex) and cell.imag and not takes_complex:
            problem = f"{cell} is complex. Complex data not supported, except by algebra='complex'."
        elif isinstance(cell, str | bytes):
            try:
                complex(cell) if takes_complex and isinstance(cell, str) else float(cell)
            except ValueError:
                problem = f"{cell[:40]!r} is not a number. Correct it, or drop the column."
        if problem:
            index = rest[0] if rest else None
            raise CellError(row, columns[index or 0] if columns else index, problem, name) from None
