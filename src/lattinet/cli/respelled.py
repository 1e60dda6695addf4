"""Recognising a value after a spreadsheet has read it, and written it again in its own way."""

import re
from datetime import date
from functools import lru_cache

import pyarrow as pa

from lattinet._spelling import clean_label
from lattinet.columns import cells, times

_GENERAL_WIDTH = 10  # A spreadsheet rounds a number only to fit in about this many characters.
_PLAIN = re.compile(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")  # 1.234 may be a thousand.
_FORMS = "%d-%m-%y", "%m-%d-%y", times.TIME_OF_DAY


def numbers(text: str) -> dict[str, float]:
    """The number that this is with each decimal mark that it allows, less any currency."""
    if _PLAIN.fullmatch(text):
        return dict.fromkeys("." if "." in text else ".,", float(text))
    text = " ".join(clean_label(text).lower().split())
    if text in cells.BOOLEANS:
        return dict.fromkeys(".,", float(text == "true"))
    found = re.search(r"[.,]?\d[\d.,' ]*(e[+-]?\d+)?", text) if cells.is_number(text) else None
    if not found:
        return {}
    sign, digits = -1 if {"-", "("} & set(text[: found.start()]) else 1, found[0].strip()
    values = {
        mark: sign * float(re.sub(rf"[^\de+{mark}-]", "", digits).replace(",", "."))
        for mark, pattern in ((".", cells.WITH_POINT), (",", cells.WITH_COMMA))
        if re.fullmatch(pattern, digits)
    }
    return {mark: float(f"{v / 100:.15g}") if "%" in text else v for mark, v in values.items()}


@lru_cache(2**12)
def dates(text: str) -> dict[str, float]:
    """The seconds that this is in each form that it allows: with the day or the month first."""
    text, found = clean_label(text), dict[str, float]()
    if numbers(text) or not re.search(r"\d", text):
        return {}
    spellings = pa.array([text, f"{text}-{date.today().year}"])  # As a spreadsheet completes 2-Jan.
    # No locale puts the month first with full stops.
    for form in _FORMS[:1] if re.match(r"\d\d?\. ?\d", text) else _FORMS:
        for seconds in times.read_times(spellings, form, None)[::-1].tolist():
            found |= {form: seconds} if seconds == seconds else {}
    return found


def is_rounded(text: str, value: float, exact: float) -> bool:
    """Whether `value`, which was read from `text`, is `exact` as a spreadsheet shows it."""
    fewest = 6 if len(text) >= _GENERAL_WIDTH or "e" in text.lower() else 15
    return any(float(f"{exact:.{digits}g}") == value for digits in range(fewest, 18))


def is_same(text: str, original: str) -> bool:
    """Whether a spreadsheet could have made `text` of `original`."""
    if clean_label(text) == clean_label(original):
        return True
    exact = numbers(original).values()
    if any(is_rounded(text, value, each) for value in numbers(text).values() for each in exact):
        return True
    step = 60 if text.count(":") == 1 else 1  # The usual format of a date and time has no seconds.
    shown = {seconds // step for seconds in dates(text).values()}
    return bool(shown) and any(each // step in shown for each in dates(original).values())
