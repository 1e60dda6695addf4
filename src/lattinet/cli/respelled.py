"""Recognising a value after a spreadsheet has read it, and written it again in its own way."""

import re
import warnings
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from lattinet._spelling import clean_label
from lattinet.io.tables import cells

_ANY_UNIT = rf"(?:(?:{cells.CURRENCY}) ?)?([+-]?[\d.,][\d.,' ]*(?:e[+-]?\d+)?) ?([^\d.,:/ -]\D*)?"
_GENERAL_WIDTH = 10  # A spreadsheet rounds a number only to fit in about this many characters.


def numbers(text: str) -> dict[str, float]:
    """The number that this is with each decimal mark that it allows, whatever its unit."""
    text = clean_label(text).lower().replace("\u202f", " ")
    if text in cells.BOOLEANS:
        return dict.fromkeys(".,", float(text == "true"))
    sign, text = (-1, text[1:].rstrip(")")) if text[:1] in ("-", "(") else (1, text)
    digits = match[1].strip() if (match := re.fullmatch(_ANY_UNIT, text)) else ""
    return {
        mark: sign * float(re.sub(rf"[^\de+{mark}-]", "", digits).replace(",", "."))
        for mark, pattern in ((".", cells.WITH_POINT), (",", cells.WITH_COMMA))
        if re.fullmatch(pattern, digits)
    }


def dates(text: str) -> dict[str, datetime]:
    """The time that this is with the "day" first and with the "month" first, where it allows."""
    text, found = clean_label(text), {}
    if re.fullmatch(r"[-+]?\d*[.,]?\d*|\D*", text):
        return {}
    year_first = bool(re.match(r"\d{4}", text))
    default = datetime(datetime.now().year, 1, 1)  # As a spreadsheet completes 2-Jan.
    for first in ("day", "month"):
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            found[first] = parser.parse(text, default, dayfirst=first == "day" and not year_first)
    if start := re.match(r"(\d\d?)([./-])\d\d?[./-]\d", text):
        # The parser swaps the parts where it must, and no locale puts the month first with dots.
        orders = ["day"] if start[2] == "." else list(found)
        return {k: v for k, v in found.items() if k in orders and getattr(v, k) == int(start[1])}
    return found


def is_rounded(text: str, value: float, exact: float) -> bool:
    """Whether `value`, which was read from `text`, is `exact` as a spreadsheet shows it."""
    fewest = 6 if len(text) >= _GENERAL_WIDTH or "e" in text.lower() else 15
    return any(float(f"{exact:.{digits}g}") == value for digits in range(fewest, 18))


def is_same(text: str, original: str) -> bool:
    """Whether a spreadsheet could have made `text` of `original`."""
    if clean_label(text) == clean_label(original):
        return True
    exact = list(numbers(original).values()) if cells.is_number(original.strip()) else []
    exact += [value / 100 for value in exact if "%" in original]
    if original.lower() in cells.BOOLEANS:
        return text.lower() == original.lower()
    values = numbers(text).values() if cells.is_number(text.strip()) else ()
    if any(is_rounded(text, value, each) for value in values for each in exact):
        return True
    # The usual format of a date and time has no seconds.
    times = [each.replace(tzinfo=None) for each in dates(original).values()]
    times += [each.replace(second=0, microsecond=0) for each in times if text.count(":") == 1]
    return any(each.replace(tzinfo=None) in times for each in dates(text).values())
