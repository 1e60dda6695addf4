"""Times and durations, which models see as seconds, and the calendar features of a time.

A time counts from 1970 on its own wall clock, since that is what people's habits follow. Its
*form* gives the order of a date's parts as `strftime` codes, or says that there is no date.
"""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns import cells, dates

HOUR, DAY = 3600, 86_400
ISO, TIME_OF_DAY, DURATION = "%Y-%m-%d", "", "duration"
MONTHS, WEEKDAYS = ([name.title() for name in each[0]] for each in (dates.MONTHS, dates.WEEKDAYS))

_REST_OF_CLOCK = (
    r"(?:[:h時时]|시 ?)(?P<minute>[0-5]\d)(?:[:分분] ?(?P<second>[0-6]\d(?:[.,]\d+)?))?[分분秒초]?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?P<zone> ?(?:z|utc|gmt)?[+-]\d\d?(?::?\d\d)?\b| ?(?:z|utc|gmt)\b)?"
)
# The clock may stand anywhere in a date, and run past midnight as timetables have it.
_DATED = rf"^(?P<before>.*?\D)??(?P<hour>[0-3]?\d|4[0-7]){_REST_OF_CLOCK}(?P<after>\D.*)?$"
_UNDATED = rf"^(?:(?P<days>-?\d+) days?,? ?\+?)?(?P<sign>-)?(?:(?P<hour>\d+){_REST_OF_CLOCK})?$"
# Clocks that `_DATED` would not find, and how each is written again so that it does.
_OTHER_CLOCKS = {
    r"^(\d{4}):?(\d\d):?(\d\d)[t _](\d\d):?(\d\d):?(\d\d)?": r"\1-\2-\3 \4:\5:\6",  # As cameras.
    r"([ _t]\d\d?)[.-](\d\d)(?:[.-](\d\d))?$": r"\1:\2:\3",  # As file names, and in Finland.
    r"( \d\d?)( ?[ap]\.?m\b)": r"\1:00\2",
    r"(?:午前|上午|오전) ?(.*)": r"\1 am",
    r"(?:午後|下午|오후) ?(.*)": r"\1 pm",
    r"\[?[a-z]+/[a-z_/]+\]?$": "",  # The name of a zone, such as Europe/Paris.
}
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")
_RECENT = 6.3e8, 3e9  # Seconds since 1970, from 1990 to 2065.
_FIRST_CELLS = 20
_MOSTLY = 0.7  # The fraction of a column that must be times. Its other cells are faults.


class Cycle(NamedTuple):
    """A calendar feature. Times that span less than `span` seconds have not shown it to repeat."""

    span: float
    of: Callable[[np.ndarray], np.ndarray]


def _month(seconds: np.ndarray) -> np.ndarray:
    months = np.floor(seconds / DAY).astype("M8[D]").astype("M8[M]").view(np.int64)
    return months % 12 + 0 * seconds  # A gap stays NaN.


def _place(count: np.ndarray, period: int) -> np.ndarray:
    """The whole part of `count`, modulo `period`. NumPy's own remainder is slow on floats."""
    return np.floor(count) - period * np.floor(count / period)


CYCLES = {
    "month": Cycle(365 * DAY, _month),
    "weekday": Cycle(13 * DAY, lambda seconds: _place(seconds / DAY + 3, 7)),  # From Monday.
    "hour": Cycle(2 * DAY, lambda seconds: _place(seconds / HOUR, 24)),
}


def epoch_ticks(low: float, high: float) -> float:
    """The ticks in a second, if numbers in this range could count recent times from 1970, or 0."""
    units = cells.TICKS_PER_SECOND.values()
    return next((n for n in units if _RECENT[0] * n <= low <= high <= _RECENT[1] * n), 0)


def are_months(seconds: np.ndarray) -> bool:
    """Whether these times stand for whole months, so that their weekdays mean nothing."""
    days = (seconds[seconds == seconds] // DAY).astype("M8[D]")
    return bool((days == days.astype("M8[M]")).all())


def likely_forms(text: pa.Array) -> list[str]:
    """The form of a column that is mostly times or durations, or two if day and month may swap."""
    text = cells.tidy_numbers(text).drop_null()
    few = cells.sample(text, _FIRST_CELLS).to_pylist()
    if not any(dates.has_parts(cell) or re.search(r"\d\D+\d|day", cell) for cell in few):
        return []
    if read_iso(pc.ascii_upper(text)) is not None:
        return [ISO]
    clocks, _ = _undated(text)
    if np.isfinite(clocks).sum() > _MOSTLY * len(text) and pc.match_substring(text, ":").true_count:
        within_a_day = np.nanmin(clocks) >= 0 and np.nanmax(clocks) < DAY
        has_days = pc.match_substring(text, "day").true_count
        return [TIME_OF_DAY if within_a_day and not has_days else DURATION]
    written, _, _ = _dated(text)
    distinct = written.dictionary.to_pylist()
    orders = dates.likely_orders(distinct)
    days = _spread([dates.days(date, orders[0]) for date in distinct], written)
    if np.isfinite(days).sum() <= _MOSTLY * len(text):
        return []
    return ["-".join(f"%{part}" for part in order) for order in orders]


def zone_of(column: pa.Array) -> str | None:
    """The zone that a column keeps to: a name, an offset such as +11:00, or None."""
    if column.type != pa.string():
        return getattr(column.type, "tz", None)
    offsets = _dated(cells.tidy_numbers(column).drop_null())[2]
    offsets = np.sort(offsets[np.isfinite(offsets)])
    if not len(offsets) or np.ptp(offsets) > HOUR:  # Summer time moves a clock by an hour.
        return None
    hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}" if offsets.any() else "UTC"


def read_times(column: pa.Array, form: str, zone: str | None) -> np.ndarray:
    """Give each cell's seconds on the clock of `zone`, or NaN if it is no time in this form.

    A time that names no zone, and any time if `zone` is None, is taken as its own clock shows it.
    """
    if column.type != pa.string():
        is_dated = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
        if not pa.types.is_temporal(column.type) or is_dated != bool(order_of(form)):
            return np.full(len(column), np.nan)
        if not getattr(column.type, "tz", None):
            return _seconds(column)
        shown = _seconds(pc.local_timestamp(column))
        return _on_clock(shown, np.round(shown - _seconds(column)), zone)
    if order_of(form) not in ("", "ydm") and (typed := read_iso(column)) is not None:
        return _seconds(typed)
    coded = column.dictionary_encode()  # Times often repeat.
    text = cells.tidy_numbers(coded.dictionary)
    if not (order := order_of(form)):
        return _spread(_on_clock(*_undated(text), zone), coded)
    written, clocks, offsets = _dated(text)
    days = [
        dates.days(date, dates.order_in(date, order)) for date in written.dictionary.to_pylist()
    ]
    return _spread(_on_clock(DAY * _spread(days, written) + clocks, offsets, zone), coded)


def read_iso(text: pa.Array) -> pa.Array | None:
    """Times that are all in ISO 8601 with no zone, which Arrow reads ten times as fast as we do."""
    if len(text) and _PLAIN_ISO.fullmatch(text[0].as_py() or ""):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us"))
    return None


def spell_times(seconds: Sequence[float], like: str, form: str, zone: str | None) -> list[str]:
    """Write what `read_times` gives as the cell `like` is written, where that reads back."""
    sample = pa.array([like])
    shift = (read_times(sample, form, zone) - read_times(sample, form, None))[0]
    like = cells.narrowed(sample)[0].as_py()
    if not order_of(form) and (form == DURATION or "day" in like):
        return cells.as_clock(np.asarray(seconds)).to_pylist()
    clock = re.match(_DATED, like, re.IGNORECASE)
    with suppress(ValueError):
        spelled = [_spell(each - shift, like, clock, form) for each in seconds]
        if (abs(read_times(pa.array(spelled, "str"), form, zone) - seconds) < DAY).all():
            return spelled
    return [show(each, form) for each in seconds]  # ISO 8601 is read in any column.


def as_type(seconds: np.ndarray, kind: pa.DataType, zone: str | None) -> pa.Array:
    """Turn what `read_times` gives into a type of times, to the nearest of its ticks."""
    per_second = 1 / DAY if kind == pa.date32() else _ticks_per_second(kind)
    ticks = cells.as_arrow(np.rint(seconds * per_second)).cast(f"int{kind.bit_width}")
    if not getattr(kind, "tz", None):
        return ticks.view(kind)
    # When clocks change, an hour is shown twice or never.
    choices = {"ambiguous": "earliest", "nonexistent": "latest"}
    shown = ticks.view(pa.timestamp(kind.unit))
    return pc.assume_timezone(shown, zone or kind.tz, **choices).cast(kind)


@cache
def order_of(form: str) -> str:
    """Give "dmy" for "%d/%b/%Y", and nothing for a form with no date."""
    order = "".join(re.findall(r"%([dmbyY])", form)).replace("b", "m")
    return order if order == "Ymd" else order.lower()


def is_zone(zone: object) -> bool:
    """Whether `read_times` can take this zone."""
    try:
        return zone is None or pc.local_timestamp(pa.scalar(0, pa.timestamp("s", zone))).is_valid
    except (pa.ArrowException, TypeError):
        return False


def show(seconds: float, form: str, decimals: int = 0) -> str:
    """Give "2020-03-01", "2020-03-01 14:30" or "14:30", with up to six `decimals` of a second."""
    whole, fraction = divmod(round(min(max(seconds, -1e15), 1e15), decimals), 1)
    date, _, clock = str(np.datetime64(int(whole), "s")).partition("T")
    clock = clock + f"{fraction:.6f}"[1:].rstrip("0") if fraction else clock.removesuffix(":00")
    return clock if form == TIME_OF_DAY else date if clock == "00:00" else f"{date} {clock}"


def _dated(text: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray, np.ndarray]:
    """Take the clock out of each cell. Give its date, its seconds and its zone's offset."""
    first = text.drop_null()[:_FIRST_CELLS].to_pylist()
    for pattern, usual in _OTHER_CLOCKS.items():
        if any(re.search(pattern, cell) and re.search(r"\d{4}", cell) for cell in first):
            text = pc.replace_substring_regex(text, pattern, usual)
    found = cells.extract(text, _DATED)
    before, after = found["before"], found["after"]
    written = pc.coalesce(pc.binary_join_element_wise(before, after, " "), text)
    seconds, offsets = _clock(found)
    return written.dictionary_encode(), np.fmax(seconds, 0), offsets


def _undated(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    found = cells.extract(text, _UNDATED)
    seconds, offsets = _clock(found)
    seconds[offsets < 0] = np.nan  # 10:00-11:00 is a span of time.
    days = _field(found, "days", lambda days: DAY * float(days or 0))
    return days + seconds * _field(found, "sign", lambda sign: -1 if sign else 1), offsets


def _clock(found: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    hours, minutes, seconds = (
        _field(found, name, lambda digits: float(digits.replace(",", ".") or 0))
        for name in ("hour", "minute", "second")
    )
    half = _field(found, "half", lambda half: {"a": 0, "p": 12}.get(half, np.nan))
    hours = np.where(np.isnan(half), hours, hours % 12 + half)
    return HOUR * hours + 60 * minutes + seconds, _field(found, "zone", _offset)


def _offset(zone: str) -> float:
    if not (found := _OFFSET.search(zone)):
        return 0 if zone else np.nan
    return int(f"{found[1]}1") * (HOUR * int(found[2]) + 60 * int(found[3] or 0))


def _field(found: dict[str, pa.Array], name: str, read: Callable[[str], float]) -> np.ndarray:
    """Read one part of every cell. A part takes few values, so each is read once."""
    coded = found[name].dictionary_encode()
    return _spread(list(map(read, coded.dictionary.to_pylist())), coded)


def _spread(values: Sequence[float] | np.ndarray, coded: pa.DictionaryArray) -> np.ndarray:
    return np.concatenate([values, [np.nan]])[cells.indices(coded)]


def _on_clock(shown: np.ndarray, offsets: np.ndarray, zone: str | None) -> np.ndarray:
    """Move times that are `offsets` ahead of UTC, or NaN if that is unknown, into `zone`."""
    if zone is None or np.isnan(offsets).all():
        return shown
    if _OFFSET.fullmatch(zone):  # An offset does not say when its summer time is, but a cell does.
        return np.where(abs(offsets - _offset(zone)) > HOUR, shown - offsets + _offset(zone), shown)
    utc = np.nan_to_num(shown - offsets).astype(np.int64)
    ahead = _seconds(pc.local_timestamp(pa.array(utc, pa.timestamp("s", zone)))) - utc
    return shown + np.nan_to_num(ahead - offsets)


def _seconds(column: pa.Array) -> np.ndarray:
    ticks = cells.floats(column.view(pa.int32() if column.type.bit_width == 32 else pa.int64()))
    if column.type == pa.date32():
        return ticks * DAY
    return ticks / _ticks_per_second(column.type)


def _ticks_per_second(kind: pa.DataType) -> float:
    return cells.TICKS_PER_SECOND[getattr(kind, "unit", "ms")]


def _spell(seconds: float, like: str, clock: re.Match[str] | None, form: str) -> str:
    time = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(seconds))
    if clock:
        hour = (time.hour - 1) % 12 + 1 if clock["half"] else time.hour
        half = "ap"[time.hour // 12]
        new = {
            "half": half.upper() if (clock["half"] or "").isupper() else half,
            "second": f"{time.second:02}",
            "minute": f"{time.minute:02}",
            "hour": f"{hour:0{len(clock['hour'])}}",
        }
        # From the right, so that the places of the earlier parts hold.
        for name, text in new.items():
            if clock[name]:
                like = like[: clock.start(name)] + text + like[clock.end(name) :]
    if not order_of(form):
        return like
    before, after = (clock["before"] or "", clock["after"] or "") if clock else (like, "")
    date = f"{before}\n{after}"
    date = dates.spell_date(time.date(), date, dates.order_in(date.lower(), order_of(form)))
    return date.replace("\n", like[len(before) : len(like) - len(after)])
