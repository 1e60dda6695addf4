"""Dates and times, which models see as seconds since 1970 in UTC, and as calendar features."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DAY = 86_400
ISO, TIME_OF_DAY = "%Y-%m-%d", ""
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# Each way to write a date, with the shape that it has. Arrow's parser alone would take 1-2-3.
_DATES = {
    ISO: r"\d{4}-\d\d?-\d\d?",
    "%Y-%m": r"\d{4}-\d\d",
    "%Y/%m/%d": r"\d{4}/\d\d?/\d\d?",
    **{
        mark.join([*order, year]): rf"\d\d?[{mark}]\d\d?[{mark}]\d{{{digits}}}"
        for mark, year, digits in (("/", "%Y", 4), ("-", "%Y", 4), ("/", "%y", 2))
        for order in (("%d", "%m"), ("%m", "%d"))
    },
    "%d.%m.%Y": r"\d\d?\.\d\d?\.\d{4}",
    "%d %b %Y": r"\d\d? [a-z]{3,9} \d{4}",
    "%d-%b-%Y": r"\d\d?-[a-z]{3}-\d{4}",
    "%d-%b-%y": r"\d\d?-[a-z]{3}-\d\d",
    "%b %d, %Y": r"[a-z]{3,9} \d\d?, \d{4}",
    "%b %Y": r"[a-z]{3,9} \d{4}",
    TIME_OF_DAY: "",
}
_CLOCK = (
    r"(?:[t, ]*(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)


class Cycle(NamedTuple):
    """A calendar feature. Times that span less than `span` seconds have not shown it to repeat."""

    span: float
    of: Callable[[np.ndarray], np.ndarray]


def _month(seconds: np.ndarray) -> np.ndarray:
    months = np.nan_to_num(seconds).astype(np.int64).astype("M8[s]").astype("M8[M]")
    return np.where(np.isnan(seconds), np.nan, months.astype(np.int64) % 12)


CYCLES = {
    "month": Cycle(365 * DAY, _month),
    "weekday": Cycle(13 * DAY, lambda seconds: (np.floor(seconds / DAY) + 3) % 7),  # From Monday.
    "hour": Cycle(2 * DAY, lambda seconds: np.floor(seconds / 3600) % 24),
}


def are_months(seconds: np.ndarray) -> bool:
    """Whether these times stand for whole months, so that their weekdays mean nothing."""
    days = (seconds[seconds == seconds] // DAY).astype("M8[D]")
    return bool((days == days.astype("M8[M]")).all())


def is_format(form: object) -> bool:
    return form in _DATES


def formats_of(spellings: Sequence[str]) -> list[str]:
    """The formats that fit all these trimmed spellings. Two mean that day and month may swap."""
    first = spellings[0].lower()
    likely = [form for form in _DATES if re.fullmatch(_DATES[form] + _CLOCK, first)]
    return [form for form in likely if not np.isnan(parse(spellings, form)).any()]


def parse(spellings: Sequence[str], form: str) -> np.ndarray:
    """Give seconds, or NaN where a trimmed spelling is no date in `form`, with any time."""
    text = pc.ascii_lower(pa.array(spellings, pa.string()))
    found = pc.extract_regex(text, f"^(?P<date>{_DATES[form]}){_CLOCK}$")

    def number(name: str) -> np.ndarray:
        digits = pc.binary_join_element_wise("0", pc.struct_field(found, name), "")
        return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def says(name: str, word: str) -> np.ndarray:
        equal = pc.equal(pc.struct_field(found, name), word)
        return equal.fill_null(False).to_numpy(zero_copy_only=False)

    hours = np.where(
        says("half", ""), number("hour"), number("hour") % 12 + 12 * says("half", "pm")
    )
    zone = (60 * number("zone_hour") + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    seconds = 3600 * hours + 60 * (number("minute") - zone) + number("second")
    if form == TIME_OF_DAY:
        return np.where(says("hour", ""), np.nan, seconds)
    dates = pc.struct_field(found, "date")
    if "%d" not in form:
        dates, form = pc.binary_join_element_wise(dates, "1", " "), f"{form} %d"
    return seconds + from_arrow(pc.strptime(dates, form, "s", error_is_null=True))


def from_arrow(column: pa.Array) -> np.ndarray:
    """Give the seconds of dates, timestamps, times of day or durations, with NaN for null."""
    ticks = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    unit = getattr(column.type, "unit", "day" if column.type == pa.date32() else "ms")
    seconds = ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if unit == "day":
        return seconds * DAY
    return seconds / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[unit]


def show(seconds: float, form: str) -> str:
    """Give "2020-03-01", "2020-03-01 14:30" or "14:30"."""
    date, _, clock = str(np.datetime64(round(min(max(seconds, -1e15), 1e15)), "s")).partition("T")
    clock = clock.removesuffix(":00")
    return clock if form == TIME_OF_DAY else date if clock == "00:00" else f"{date} {clock}"
