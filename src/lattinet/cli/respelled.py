"""Recognising a value after a spreadsheet has read it, and written it again in its own way."""

import re
import warnings
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from lattinet._spelling import clean_label
from lattinet.columns import cells

_GENERAL_WIDTH = 10  # A spreadsheet rounds a number only to fit in about this many characters.


def numbers(text: str) -> dict[str, float]:
    """The number that this is with each decimal mark that it allows, less any currency or %."""
    text = " ".join(clean_label(text).lower().split())
    if text in cells.BOOLEANS:
        return dict.fromkeys(".,", float(text == "true"))
    found = re.search(r"[\d.,][\d.,' ]*(e[+-]?\d+)?", text) if cells.is_number(text) else None
    if not found:
        return {}
    sign, digits = -1 if {"-", "("} & set(text[: found.start()]) else 1, found[0].strip()
    return {
        mark: sign * float(re.sub(rf"[^\de+{mark}-]", "", digits).replace(",", "."))
        for mark, pattern in ((".", cells.WITH_POINT), (",", cells.WITH_COMMA))
        if re.fullmatch(pattern, digits)
    }


def dates(text: str) -> dict[str, datetime]:
    """The time that this is with the "day" first and with the "month" first, where it allows."""
    text, found = clean_label(text), {}
    if numbers(text) or not re.search(r"\d", text):
        return {}
    may_swap = not re.match(r"\d{4}", text)
    default = datetime(datetime.now().year, 1, 1)  # As a spreadsheet completes 2-Jan.
    for first in ("day", "month"):
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            found[first] = parser.parse(text, default=default, dayfirst=first == "day" and may_swap)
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
    exact = list(numbers(original).values())
    exact += [value / 100 for value in exact if "%" in original]
    if any(is_rounded(text, value, each) for value in numbers(text).values() for each in exact):
        return True
    # The usual format of a date and time has no seconds.
    times = [each.replace(tzinfo=None) for each in dates(original).values()]
    times += [each.replace(second=0, microsecond=0) for each in times if text.count(":") == 1]
    return any(each.replace(tzinfo=None) in times for each in dates(text).values())
