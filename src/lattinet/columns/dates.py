"""A calendar date in any ordinary spelling.

A date is two or three parts, each a number or a month's name. What stands between them carries no
meaning, so the *order* of the parts, such as "dmy", is all that a column has to settle. Libraries
that guess a format take neither two-digit years nor CJK marks, and those that parse one value at a
time swap the day and the month from row to row.
"""

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain

# English, German, French, Spanish, Italian, Portuguese and Dutch. Any can be cut to three letters.
MONTHS = [
    line.split()
    for line in (
        "january february march april may june july august september october november december",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "januari februari maart april mei juni juli augustus september oktober november december",
    )
]
WEEKDAYS = [
    line.split()
    for line in (
        "monday tuesday wednesday thursday friday saturday sunday",
        "montag dienstag mittwoch donnerstag freitag samstag sonntag",
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        "lunes martes miércoles jueves viernes sábado domingo",
        "lunedì martedì mercoledì giovedì venerdì sabato domenica",
        "segunda terça quarta quinta sexta sábado domingo",
        "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
    )
]
_MONTH_OF = {
    name[:length]: number
    for names in MONTHS
    for number, name in enumerate(names, 1)
    for length in range(3, len(name) + 1)
} | {"mrz": 3, "mrt": 3, "q1": 1, "q2": 4, "q3": 7, "q4": 10}
_WEEKDAYS = {name[:length] for names in WEEKDAYS for name in names for length in range(2, 11)}
_ORDINALS = ("st", "nd", "rd", "th")
# Ordinal endings, words that join parts, and the names of zones, such as CET or PDT.
_FILLER = re.compile(r"st|nd|rd|th|er|of|del?|at|um|uhr|t|feira|utc|[a-z]{1,2}[sdem]t")
_TOKEN = re.compile(r"(?i)[0-9]+|q[1-4]|[a-zà-ÿ]+")
_BETWEEN = re.compile(r"(?:[\s,./:_'()年月日号년월일-]|\(.\)|星期.|.曜日|.요일)*")
_PERIOD = re.compile(r"([0-9]{4})[- ]?([wm])([0-9][0-9]?)")  # 2020-W05 and 2020M01.
_LONGEST = 60
_EPOCH = datetime.date(1970, 1, 1).toordinal()
# A capital Y needs four digits, so that 15/03/21 is never taken for an ISO date in 2015.
# Where several orders fit, the earlier group wins. A tie within a group only the user can settle.
_ORDERS = (("dmy", "mdy"), ("Ymd",), ("ymd",), ("ym",), ("my",), ("ydm",), ("myd", "dym"))


@lru_cache(2**16)
def days(date: str, order: str) -> float:
    """Give the days since 1970, or NaN if lower-case text is no possible date in this order."""
    if len(parts := _parts(date)) != len(order):
        return math.nan
    given = dict(zip(order.lower(), parts, strict=True))
    year, month, day = given["y"], given["m"], given.get("d", "1")
    # With no day, 3/21 could be a fraction or a score, but Mar-21 is a spreadsheet's month.
    may_be_short = {"y", "d"} <= set(order) or (
        order == "my" and not month.isdecimal() and " " not in date
    )
    if len(year) not in (4, 2 if may_be_short else 4) or not year.isdecimal() or len(day) > 2:
        return math.nan
    try:
        # Two-digit years run from 1969 to 2068, as POSIX has them.
        full = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
        if "d" not in order and not 1600 <= full <= 2200:  # A part number, such as 4711-03.
            return math.nan
        return (
            datetime.date(full, _MONTH_OF.get(month) or int(month), int(day)).toordinal() - _EPOCH
        )
    except (ValueError, OverflowError):
        return math.nan


def has_parts(date: str) -> bool:
    """Whether lower-case text is made as a date is, whatever its order."""
    return len(_parts(date)) > 1


def order_in(date: str, usual: str) -> str:
    """The usual order, unless another program has saved the date in one that leaves no doubt.

    A leading year or a month's name shows the order. Numbers never do: in a column that had the
    day first, 01/31/2020 shows that 01/02/2020 can no longer be trusted either.
    """
    parts = _parts(date)
    if math.isnan(days(date, usual)) and parts:
        if len(parts[0]) == 4 and parts[0].isdecimal():
            return "Ymd"
        if len(parts) == 3 and not all(map(str.isdecimal, parts)):
            return "dmy" if parts[0].isdecimal() else "mdy"
    return usual


def likely_orders(dates: Sequence[str]) -> tuple[str, ...]:
    """The order that reads the most of these distinct dates, or two if they cannot tell."""
    dates = [date for date in dates if _parts(date)]
    n_read = {o: sum(not math.isnan(days(date, o)) for date in dates) for o in chain(*_ORDERS)}
    # An impossible date must not turn its column round, as 31.02.21 would if read from the year.
    enough = 0.9 * max(n_read.values())
    if n_read["Ymd"] < enough <= n_read["ymd"] and _end_in_days(dates):
        return ("ymd",)
    group = next(group for group in _ORDERS if any(n_read[order] >= enough for order in group))
    best = [order for order in group if n_read[order] == max(map(n_read.__getitem__, group))]
    # With full stops the day comes first, but 4.6.19 is as likely a version.
    is_dotted = not dates or re.search(r"\d\. ?(?:\d\d\.|\d\. ?\d{4})", dates[0])
    return tuple(best[:1] if is_dotted else best)


def spell_date(date: datetime.date, like: str, order: str) -> str:
    """Write a date as `like`, which is in this order, is written."""
    if period := _PERIOD.fullmatch(like.lower().strip()):
        year, number = date.isocalendar()[:2] if period[2] == "w" else (date.year, date.month)
        return f"{year}{like[4 : period.start(3)]}{number:02}{like[period.end(3) :]}"
    parts = list(zip(_parts(like.lower()), order.lower(), strict=True))
    # A part such as 12 does not show whether a 5 would be padded, so another part must.
    padded = not any(len(part) == 1 for part, _ in parts)

    def respell(match: re.Match[str]) -> str:
        old = new = match[0].lower()
        if parts and old == parts[0][0]:
            role = parts.pop(0)[1]
            value = {"y": date.year, "m": date.month, "d": date.day}[role]
            if not old.isdecimal():
                new = f"q{(value + 2) // 3}" if old[0] == "q" else _name(MONTHS, old, value - 1)
            else:
                new = f"{value:04}"[-len(old) :] if role == "y" else f"{value:0{1 + padded}}"
        elif old in _ORDINALS:
            new = _ORDINALS[date.day % 10 - 1 if date.day in (1, 2, 3, 21, 22, 23, 31) else 3]
        elif old in _WEEKDAYS:
            new = _name(WEEKDAYS, old, date.weekday())
        return new.upper() if match[0].isupper() else new.title() if match[0].istitle() else new

    return _TOKEN.sub(respell, like)


@lru_cache(2**16)
def _parts(date: str) -> tuple[str, ...]:
    """The numbers and the month's name in lower-case text, or nothing if it is no date."""
    if period := _PERIOD.fullmatch(date.strip()):
        with suppress(ValueError):
            first = datetime.date.fromisocalendar(int(period[1]), int(period[3]), 1)
            return tuple(str(first).split("-")) if period[2] == "w" else (period[1], period[3])
    if len(date) > _LONGEST or not all(map(_BETWEEN.fullmatch, _TOKEN.split(date))):
        return ()
    parts = []
    for token in _TOKEN.findall(date):
        if token.isdecimal() or token in _MONTH_OF:
            parts.append(token)
        elif token not in _WEEKDAYS and not _FILLER.fullmatch(token):
            return ()
    # "mar" is March, and also Tuesday.
    return tuple(parts[1:] if len(parts) == 4 and parts[0] == "mar" else parts)


def _end_in_days(dates: Sequence[str]) -> bool:
    """Whether, in dates such as 21-03-15, the last part runs through the days of a month."""
    firsts, lasts = ({_parts(date)[at] for date in dates} for at in (0, -1))
    return len(lasts) > max(len(firsts), 20) and "28" in lasts


def _name(languages: Sequence[Sequence[str]], like: str, index: int) -> str:
    """Another month or weekday, in the language of `like`, and cut short if that is."""
    for names in languages:
        if any(name.startswith(like) for name in names):
            return names[index] if like in names and len(like) > 3 else names[index][: len(like)]
    return languages[0][index][:3]
