"""Finding the columns that are meant to move on: times, serial numbers and labels of periods."""

import re
from collections.abc import Sequence

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.times import TIME_OF_DAY

# Seconds since 1970, from 1990 to 2065. A column may also count in ms, µs or ns.
_EPOCH = 6.3e8, 3e9
_TICKS = 1, 1e3, 1e6, 1e9
_CLOCK_WORDS = re.compile(r"time|stamp|date|epoch|unix|created|updated|\b(ts|t|at|when)\b")
_PERIOD_WORDS = re.compile(
    r"\b(day|week|month|quarter|year|yr|yyyy\w*|period|id|index|seq\w*|serial|step|batch|run|no)\b"
)
_YEAR = re.compile(r"(?<!\d)(19[7-9]\d|20[0-6]\d)(?!\d)")
_DATE_NUMBER = re.compile(r"(19[7-9]\d|20[0-6]\d)(0[1-9]|1[0-2])([0-3]\d)?")
# Rows arrive a little out of order, so this share of the steps going one way is enough.
_ORDERED = 0.95
_SAMPLE_ROWS = 128  # Evenly spaced. Unordered values hardly ever rise for even a dozen.


def advancing_columns(values: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """Mark the features in which a later batch will rightly lie beyond the history.

    A file that is sorted by age looks just like one that counts days. So order alone is enough
    only for a counter or a clock, and otherwise the column's name must say what it is.
    """
    sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
    steps = np.diff(sample, axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    ordered = np.maximum(rises, falls) >= _ORDERED * (rises + falls)
    return np.array(
        [_advances(each, values[:, at], ordered[at]) for at, each in enumerate(features)], bool
    )


def names_a_period(feature: Feature) -> bool:
    """Whether the column is called just `year` or the like, so that a batch may hold only one."""
    return bool(
        re.fullmatch(
            r"(fiscal.?)?(year|yr|quarter|month|week|day|date|period)", feature.name.lower()
        )
    )


def ticks_per_second(feature: Feature) -> float:
    """The unit in which this column's values could be recent times, or 0 if there is none."""
    if feature.kind == "time":
        return 1
    if not feature.low >= _EPOCH[0]:
        return 0
    return next(
        (n for n in _TICKS if _EPOCH[0] * n <= feature.low <= feature.high <= _EPOCH[1] * n), 0
    )


def _advances(feature: Feature, cells: np.ndarray, ordered: bool) -> bool:
    if feature.kind == "time":
        return feature.form != TIME_OF_DAY
    if feature.kind == "category":
        return _labels_periods(feature, cells)
    if feature.kind != "number" or not feature.low <= feature.high:
        return False
    if not ordered and feature.low < 197_001:  # Neither a count, nor a date or a time as a number.
        return False
    if ticks := ticks_per_second(feature):
        # Amounts and identifiers can be this large too, but they spread far wider than ten years.
        return ordered or feature.high - feature.low < 3.2e8 * ticks or _is_named(feature)
    if _DATE_NUMBER.fullmatch(f"{feature.low:.0f}") and (ordered or _is_named(feature)):
        return bool(_DATE_NUMBER.fullmatch(f"{feature.high:.0f}"))
    return ordered and (_is_named(feature) or _counts(cells))


def _is_named(feature: Feature) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", feature.name).lower()
    return bool(_CLOCK_WORDS.search(words) or _PERIOD_WORDS.search(words))


def _counts(cells: np.ndarray) -> bool:
    """Whether nearly every row is one equal step on from the last."""
    steps = np.diff(cells[:_SAMPLE_ROWS])
    step = np.median(steps) if len(steps) >= 10 else 0
    return bool(step and np.isclose(steps, step, rtol=1e-3, atol=0).mean() >= _ORDERED)


def _labels_periods(feature: Feature, codes: np.ndarray) -> bool:
    """Whether these are labels such as 2020-W05, or a `week` whose labels never come back."""
    if not feature.levels:
        return False
    if all(map(_YEAR.search, feature.levels)):
        return True
    if not _is_named(feature):
        return False
    known = codes[codes >= 0]
    return bool(_ORDERED * np.count_nonzero(np.diff(known)) < len(feature.levels))
