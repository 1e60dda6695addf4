"""Reading labels, numbers and weights, with errors that name the row."""

import re
import warnings
from collections.abc import Hashable, Mapping
from typing import Literal

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from lattinet._base import read_labels
from lattinet._base.validation import LARGEST, check_same_length, is_absent, require_target
from lattinet._text import listing, number
from lattinet.errors import CellError, InputError

# Ratings are few, and ages and years under a hundred: any of them may be meant as classes. Past a
# thousand a fit is slow enough that numbers had better be declared.
_FEW_CLASSES, _SOME_CLASSES, _MANY_CLASSES = 20, 100, 1000
# Two rows at either end are too few for a part to learn and still be tested on. Twenty times the
# range of the others is more than prices and incomes reach, and 30 rows show that range.
_MOST_WILD, _WILD_RANGES, _FEWEST_TO_JUDGE = 2, 20, 30
_AMOUNT = re.compile(r"-?(?:[$£€¥₹] ?[\d.,]+|[\d., ]+[$£€¥₹%]|[\d,]*[.,]\d+)")
_REMEDY = (
    "To predict a number, use LatticeRegressor, or lattinet fit regressor. If these are classes, "
    'declare it: y.astype("category") in pandas, or --category with the name of the column.'
)


def read_classes(y: ArrayLike | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the sorted classes, and each row's index among them. Amounts are refused."""
    labels = _one_column(y)
    is_declared = _is_categorical(y)
    if labels.dtype.kind in "iuf":
        distinct, counts = np.unique(labels[np.isfinite(labels)], return_counts=True)
        if len(fractions := distinct[distinct != np.floor(distinct)]):
            raise InputError(
                f"The target holds continuous values, such as {number(fractions[0])}. To predict "
                "a number, use LatticeRegressor. If these are classes, make them text."
            )
        if not is_declared and _are_amounts(distinct, counts):
            raise _not_classes(distinct)
    classes, codes = read_labels(labels, n_rows)
    if not is_declared and len(classes) > _FEW_CLASSES:
        spelled = sum(bool(_AMOUNT.fullmatch(each)) for each in classes if isinstance(each, str))
        lone = (np.bincount(codes) == 1).sum()
        if 2 * spelled > len(classes) or (len(classes) > _MANY_CLASSES and 2 * lone > n_rows):
            raise _not_classes(classes)
    return classes, codes


def _one_column(y: ArrayLike | None) -> np.ndarray:
    given = np.asarray(require_target(y))  # scikit-learn would make floats of nullable types.
    if given.ndim == 2 and (width := given.shape[1]) > 1:
        raise InputError(
            f"This model predicts one column, and the target has {width}. Fit a model for each."
        )
    return column_or_1d(given, warn=True)


def _is_categorical(y: object) -> bool:
    series = nw.from_native(
        pa.chunked_array([y]) if isinstance(y, pa.Array) else y, series_only=True, pass_through=True
    )
    return isinstance(series, nw.Series) and series.dtype in (nw.Categorical, nw.Enum)


def _are_amounts(distinct: np.ndarray, counts: np.ndarray) -> bool:
    # Codes count up from 0 or 1, though a sample of rows may lack some of them.
    are_codes = len(distinct) and 0 <= distinct[0] < 10 and distinct[-1] < 1.25 * len(distinct)
    if len(distinct) <= _FEW_CLASSES or are_codes:
        return False
    # Amounts have a smooth histogram, where one class's size tells nothing of the next one's.
    sizes = np.log(counts) - np.log(counts).mean()
    is_smooth = 2 * sizes[1:] @ sizes[:-1] > sizes @ sizes > 1
    return (
        len(distinct) > _MANY_CLASSES
        or (counts == 1).mean() > 0.5
        or (len(distinct) > _SOME_CLASSES and is_smooth)
    )


def _not_classes(distinct: np.ndarray) -> InputError:
    first, last = (str(label)[:40] for label in distinct[[0, -1]].tolist())
    return InputError(
        f"The target has {len(distinct):,} different values, such as {first!r} and {last!r}, which "
        f"look like amounts or identifiers, not classes. {_REMEDY}"
    )


def read_numbers(y: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Give one finite number for each row."""
    targets = _one_column(y)
    check_same_length(n_rows, len(targets))
    return _finite(targets, "y", "target", " For labels, use the classifier.")


def tame(targets: np.ndarray, weights: np.ndarray, *, long_tailed: bool = False) -> np.ndarray:
    """Pull in a wild target or two, which would otherwise set the answer for every row.

    A light row may lie further out: one claim in a day's exposure is a true and very high rate.
    So may `long_tailed` amounts. The largest of a few claims is often 20 times the third largest.
    """
    counted = np.flatnonzero(weights)
    if len(counted) < _FEWEST_TO_JUDGE:
        return targets
    ranks = [_MOST_WILD, len(counted) - 1 - _MOST_WILD]
    low, high = np.partition(targets[counted], ranks)[ranks]
    beyond = np.maximum(low - targets, targets - high)
    beyond *= (weights / weights.max() / np.mean(weights[counted] / weights.max())).clip(max=1)
    wild = (beyond > _WILD_RANGES * (10 if long_tailed else 1) * (high - low)) & (weights > 0)
    if low == high or not wild.any():
        return targets
    tamed = np.where(wild, targets.clip(low, high), targets)
    found = listing(
        f"{number(targets[row])} as {number(tamed[row])}" for row in np.flatnonzero(wild)
    )
    warnings.warn(
        f"Nearly all targets lie from {number(low)} to {number(high)}, so the fit took {found}. "
        "See whether that is a slip, or a marker for a gap.",
        stacklevel=5,
    )
    return tamed


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Give each row's weight: finite, not negative, and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    given = np.asarray(sample_weight)
    given = given if given.ndim else np.full(n_rows, given)
    if given.shape != (n_rows,):
        raise InputError(
            f"sample_weight has the shape {given.shape}, and there are {n_rows:,} rows. "
            "Give one weight for each row."
        )
    weights = _finite(given, "sample_weight", "weight")
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        problem = f"the weight {number(weights[row])} is negative. Give 0 to leave the row out."
        raise CellError(row, None, problem, "sample_weight")
    if not weights.any():
        raise InputError("Every weight is zero. Give some row a weight above zero.")
    return weights


def weigh_classes(
    class_weight: Literal["balanced"] | Mapping[Hashable, float] | None,
    classes: np.ndarray,
    totals: np.ndarray,
) -> np.ndarray:
    """Give each class's factor. `totals` are the summed weights of each one's rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return totals.max() / np.where(totals > 0, totals, np.inf)
    labels = classes.tolist()
    # A fold of a cross-validation may lack a class, so a spare key alone is no slip.
    if (spare := class_weight.keys() - labels) and set(labels) - class_weight.keys():
        raise InputError(
            f"class_weight names {min(map(repr, spare))}, which is not a class. "
            f"The classes are {listing(map(repr, labels))}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], float)
    if not (factors * totals).any():
        raise InputError("class_weight leaves every row with zero weight. Raise some class's.")
    return factors


def _finite(given: np.ndarray, table: str, noun: str, hint: str = "") -> np.ndarray:
    if given.dtype.kind in "mM":
        raise InputError(f"{table} holds times. Turn them into numbers, such as days.")
    if given.dtype.kind in "fiub":
        values = given.astype(np.float64)
    else:
        values = np.empty(len(given))
        for row, entry in enumerate(given.tolist()):
            try:
                values[row] = np.nan if is_absent(entry) else float(entry)
            except (TypeError, ValueError):
                problem = f"the {noun} {str(entry)[:40]!r} is not a number. Correct it.{hint}"
                raise CellError(row, None, problem, table) from None
    if (faulty := ~(np.abs(values) <= LARGEST)).any():
        value = values[row := int(faulty.argmax())]
        fault = "missing (NaN)" if value != value else "past the limit of 1e300"
        fault = "infinite" if np.isinf(value) else fault
        raise CellError(row, None, f"the {noun} is {fault}. Correct it, or drop the row.", table)
    return values
