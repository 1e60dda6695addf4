"""The columns that are meant to move on: times, numbers that spell times, and serial numbers."""

import re
from collections.abc import Sequence

import numpy as np

from lattinet._spelling import ID_NAME
from lattinet.columns import Feature
from lattinet.columns.categories import identifies_rows
from lattinet.columns.times import epoch_ticks

_TEN_YEARS = 3.2e8
_FIRST_YEAR = 1700
_DATE_DIGITS = re.compile(r"(19\d\d|20[0-6]\d)(0[1-9]|1[0-2])([0-3]\d)?")
_YEAR = re.compile(r"(?<!\d)(19[7-9]\d|20[0-6]\d)(?!\d)")
_PERIODS = re.compile(r"\b(day|week|month|quarter|year|yr)\b")
_NAMES = re.compile(
    rf"{_PERIODS.pattern}|time|stamp|date|epoch|unix|created|updated"
    r"|\b(ts|t|at|when|yyyy\w*|period|id|index|seq\w*|serial|step|batch|run|no)\b"
)
# Rows arrive a little out of order, and a panel starts again for each of its series.
_ORDERED, _ORDERED_IN_RUNS = 0.95, 0.75
_SAMPLE_ROWS = 128  # Unordered values hardly ever rise for even a dozen.


def advancing_columns(values: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """Mark the features in which later rows will rightly lie beyond these.

    A file that is sorted by age looks just like one that counts days. So order alone is enough
    only for a counter or a time, and otherwise the column's name must say what it is.
    """
    ordered = ordered_columns(values)
    return np.array(
        [_advances(each, values[:, at], ordered[at]) for at, each in enumerate(features)], bool
    )


def ordered_columns(values: np.ndarray) -> np.ndarray:
    """Mark the columns that go one way, over the whole table or within each of its series."""

    def one_way(rows: np.ndarray, fraction: float, fewest: int) -> np.ndarray:
        rises, falls = (rows[1:] > rows[:-1]).sum(axis=0), (rows[1:] < rows[:-1]).sum(axis=0)
        return np.maximum(rises, falls) >= np.maximum(fraction * (rises + falls), fewest)

    spread, first = values[:: max(1, len(values) // _SAMPLE_ROWS)], values[: 2 * _SAMPLE_ROWS]
    # Hours and days of the month also rise in runs, and are not a panel's years or dates.
    in_runs = one_way(first, _ORDERED_IN_RUNS, _SAMPLE_ROWS // 4) & (abs(first[0]) > _FIRST_YEAR)
    return one_way(spread, _ORDERED, 0) | in_runs


def seconds_of(feature: Feature, column: np.ndarray) -> np.ndarray | None:
    """Give seconds since 1970, or None unless these are dates, epoch times, years or 20240131."""
    if feature.kind == "time":
        return column if feature.is_date else None
    if ticks := ticks_per_second(feature):
        return column / ticks
    if holds_years(feature):  # 2024.5 is July.
        months, days = np.floor(12 * (column - 1970) + 1e-6), 0 * column
    elif _spells_dates(feature):
        digits = column if feature.low > 1e7 else 100 * column + 1
        months, days = 12 * (digits // 10_000 - 1970) + digits // 100 % 100 - 1, digits % 100 - 1
    else:
        return None
    firsts = np.nan_to_num(months).clip(-1e6, 1e6).astype("M8[M]").astype("M8[D]")
    return 86_400 * (firsts.astype(float) + days)


def holds_years(feature: Feature) -> bool:
    """Whether a column of periods holds years such as 2024."""
    return counts_periods(feature) and feature.low >= _FIRST_YEAR


def ticks_per_second(feature: Feature) -> float:
    """The unit in which this column's values could be recent times, or 0 if there is none."""
    return 1 if feature.kind == "time" else epoch_ticks(feature.low, feature.high)


def counts_periods(feature: Feature) -> bool:
    """Whether a column of small numbers is named as days, weeks, months, quarters or years."""
    is_small = feature.kind == "number" and feature.high < 3000
    return is_small and _is_named(feature, _PERIODS)


def is_serial_number(feature: Feature, column: np.ndarray) -> bool:
    """Whether a column is named as an identifier, and its whole numbers nearly all differ."""
    if feature.kind != "number" or not ID_NAME.fullmatch(feature.name):
        return False
    known = column[column == column]
    return not (known % 1).any() and identifies_rows(len(np.unique(known)), len(known))


def _advances(feature: Feature, column: np.ndarray, ordered: bool) -> bool:
    if feature.kind == "time":
        return feature.is_date
    if feature.kind == "category":
        return _labels_periods(feature, column)
    if not feature.is_plain or not feature.low <= feature.high:
        return False
    if ticks := ticks_per_second(feature):
        # Amounts can be this large too, but they spread far wider.
        return ordered or feature.high - feature.low < _TEN_YEARS * ticks or _is_named(feature)
    if _spells_dates(feature):
        return ordered or _is_named(feature)
    return is_serial_number(feature, column) or (
        ordered and (_is_named(feature) or _counts(column))
    )


def _spells_dates(feature: Feature) -> bool:
    ends = feature.low, feature.high
    return feature.kind == "number" and all(_DATE_DIGITS.fullmatch(f"{end:.12g}") for end in ends)


def _is_named(feature: Feature, names: re.Pattern = _NAMES) -> bool:
    return bool(names.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", feature.name).lower()))


def _counts(column: np.ndarray) -> bool:
    """Whether nearly every row is one equal step on from the last."""
    steps = np.diff(column[:_SAMPLE_ROWS])
    step = np.median(steps) if len(steps) >= 10 else 0
    return bool(step and np.isclose(steps, step, rtol=1e-3, atol=0).mean() >= _ORDERED)


def _labels_periods(feature: Feature, codes: np.ndarray) -> bool:
    """Whether these are labels such as FY2020, or a `week` whose labels never come back."""
    if feature.levels and all(map(_YEAR.search, feature.levels)):
        return True
    n_changes = np.count_nonzero(np.diff(codes[codes >= 0]))
    return _is_named(feature) and bool(_ORDERED * n_changes < len(feature.levels))
