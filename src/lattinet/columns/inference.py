"""Deciding, from all of a column's rows, whether it holds numbers, times or categories."""

import warnings
from collections.abc import Sequence
from itertools import filterfalse
from typing import Literal, NamedTuple

import numpy as np

from lattinet._base.validation import Rows
from lattinet._spelling import ID_NAME, is_missing, trim
from lattinet._text import listing
from lattinet.columns import times
from lattinet.columns.categories import Texts, identifies_rows, learn_levels
from lattinet.columns.frames import Column, Times, parse_numbers, split_columns

# Text with more different numbers than this, and at most this many words, is a column of
# measurements with slips or markers in it. Codes such as 1, 2, 3, "4+" have fewer.
_MANY_NUMBERS, _FEW_WORDS = 20, 3
_MOSTLY_NUMBERS = 0.98
_SAMPLE = 200  # Spellings that are enough to show that a column holds words.


class Reading(NamedTuple):
    """How a column is to be read. `form` is a time's format."""

    kind: Literal["number", "category", "time"]
    levels: tuple[str, ...] = ()
    form: str | None = None


def infer(name: str, column: Column) -> Reading:
    """A column that is wholly missing counts as numbers, since frames differ on its type."""
    if isinstance(column, Times):
        return Reading("time", form=column.form)
    if not isinstance(column, Texts) or not column.counts().any():
        return Reading("number")
    if not column.declared:
        if _holds_numbers(column):
            return Reading("number")
        if (form := _time_format(name, column)) is not None:
            return Reading("time", form=form)
    levels, joined = learn_levels(column)
    if joined:
        pairs = listing((f"{rare!r:.40} as {usual!r:.40}" for rare, usual in joined), 3)
        warnings.warn(f"Column {name!r}: read {pairs}.", stacklevel=2)
    if not levels and len(column.spellings) > _MANY_NUMBERS:
        warnings.warn(
            f"Column {name!r} differs in nearly every row, so the model does not use it.",
            stacklevel=2,
        )
    return Reading("category", tuple(levels))


def serial_numbers(X: Rows, names: Sequence[str]) -> list[int]:
    """The integer columns that are named as identifiers, and differ in nearly every row.

    They follow the order of a file, and so seem to predict whatever it was sorted by.
    """
    named = [index for index, name in enumerate(names) if ID_NAME.fullmatch(name)]
    serials = [
        index
        for index, column in zip(named, split_columns(X, named) if named else (), strict=True)
        if isinstance(column, np.ndarray) and column.dtype.kind in "iu"
        if identifies_rows(len(np.unique(column)), len(column))
    ]
    for index in serials:
        warnings.warn(
            f"Column {names[index]!r} holds serial numbers, so the model does not use it. "
            "If they are measurements, give them as floats.",
            stacklevel=2,
        )
    return serials


def _holds_numbers(texts: Texts) -> bool:
    if 2 * parse_numbers(texts.spellings[:_SAMPLE])[1].sum() > _SAMPLE:
        return False
    numbers, words = parse_numbers(texts.spellings)
    if not words.any() and {trim(text).lower() for text in texts.spellings} <= {"true", "false"}:
        return True
    found, counts = numbers[~np.isnan(numbers)], texts.counts()
    if len(found) <= _MANY_NUMBERS:
        return False
    has_fractions = (found != np.floor(found)).any()
    if words.sum() > _FEW_WORDS:
        return has_fractions and counts[~words].sum() >= _MOSTLY_NUMBERS * counts.sum()
    # Whole numbers that were made text on purpose, or that keep leading zeros, are codes.
    padded = any(text[:1] == "0" and text[1:2].isdecimal() for text in texts.spellings)
    return not padded and (has_fractions or len(found) < len(numbers))


def _time_format(name: str, texts: Texts) -> str | None:
    present = filterfalse(is_missing, map(trim, texts.spellings))
    if (first := next(present, None)) is None or not times.formats_of([first]):
        return None
    forms = times.formats_of([first, *present])
    if len(forms) > 1:
        warnings.warn(
            f"Column {name!r} is taken as categories: in dates such as {first!r}, either "
            "the day or the month could come first. Write them as year-month-day.",
            stacklevel=2,
        )
    return forms[0] if len(forms) == 1 else None
