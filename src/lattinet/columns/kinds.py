"""What a column holds, judged from its cells in the same way for a file and for a data frame."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import compress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._spelling import ID_NAME
from lattinet.columns import cells, times
from lattinet.columns.categories import identifies_rows
from lattinet.columns.cells import mask, matches
from lattinet.columns.free_text import is_closed_list, is_free_text
from lattinet.columns.units import Quantities, are_quantities, find_unit

_SAMPLE = 1000
_SAMPLE_CELLS = 200_000  # Over all columns, so that a wide table is judged as fast as a long one.
_FEW_MARKERS = 3  # Words that may all stand for a gap among numbers.
_MOST_CODES = 30  # More different numbers than this are measurements.
_STRAY_FRACTION = 0.02
# Codes with leading zeros, and telephone numbers.
_PADDED = r"0\d+|\+\d{9,}"
# The wells of a plate, which a float would take for powers of ten.
_WELL = r"\d\d?e\d\d?"
# A number as programs write it, which is neither of those.
_PLAIN = r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d*)?(?:e[+-]\d+)?"
_MAY_BE_PLAIN = re.compile(rb"[^a-mo-zA-MO-Z]")  # The first letter may be that of NA or null.
_TIME_NAME = re.compile(r"(?i:.*(time|epoch).*|index|idx|unnamed: 0)")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha)([\W_].*)?)")
# A spreadsheet's count of days, which is what a date becomes when it loses its format.
_SERIAL_DAY = r"[2-5]\d{4}(?:\.\d+)?"

_STRING = pa.string()

Column: TypeAlias = pa.Array | pa.ChunkedArray


class ColumnKind(StrEnum):
    """Each value is the word that tells the user why a column was left out."""

    NUMBER = "number"
    TEXT = "text"
    FREE_TEXT = "free text"
    CODE = "codes"
    MIXED = "numbers and words"  # Such as 1, 2, 3 and 4+.
    IDENTIFIER = "identifier"
    SERIAL = "serial number"
    INDEX = "index"
    DATE = "dates"
    DURATION = "durations"
    COUNTED_TIME = "times as numbers"
    SYMBOL = "one symbol"
    EMPTY = "empty"
    OTHER = "nested"


def column_kinds(
    names: Sequence[str],
    columns: Sequence[Column],
    words: Sequence[str] = (),
    free_text: bool = False,
) -> list[ColumnKind]:
    """Judge these columns. A few stray cells do not change a column's kind.

    `words` count as numbers. `free_text` says that the model can learn from such a column.
    """
    plain = _plain_columns(columns)
    kinds = (
        ColumnKind.NUMBER if at in plain else _kind(column, words, free_text)
        for at, column in enumerate(columns)
    )
    return list(map(_by_name, names, columns, kinds))


def sample_values(column: Column) -> pa.Array:
    """Some of a column's values, even if nearly all its cells are markers for a gap."""
    sample = cells.sample(column, _SAMPLE)
    if column.type == pa.string() and 2 * cells.tidy_numbers(sample).null_count > len(sample):
        return cells.sample(column.unique(), _SAMPLE)
    return sample


def is_worded(column: Column, words: Sequence[str]) -> bool:
    """Whether a column that was declared to be categories holds only `words` that are numbers."""
    if not words:
        return False
    text = cells.tidy_numbers(cells.as_text(cells.decoded(column.unique()))).drop_null()
    return len(text) > 0 and bool(matches(text, "|".join(words)).all())


def _plain_columns(columns: Sequence[Column]) -> set[int]:
    """The columns of text that are plainly numbers. Their samples go end to end, for speed."""
    textual = [at for at, column in enumerate(columns) if column.type == _STRING]
    size = int(np.clip(_SAMPLE_CELLS // max(len(textual), 1), 20, _SAMPLE))
    samples = {
        at: sample
        for at in textual
        if _MAY_BE_PLAIN.match(cells.characters(sample := cells.sample(columns[at], size)))
    }
    if not samples:
        return set()
    text = cells.tidy_numbers(pa.concat_arrays(list(samples.values())))
    starts = np.cumsum([0, *map(len, samples.values())])[:-1]
    n_present, n_numbers = (
        np.add.reduceat(marked, starts, dtype=int)
        for marked in (mask(text.is_valid()), matches(text, _PLAIN))
    )
    return {
        at
        for at in compress(samples, (n_numbers == n_present) & (n_present > 0))
        # A sample may miss the rare words of a column of codes.
        if size < _SAMPLE or len(columns[at]) <= size or len(samples[at].unique()) > _MOST_CODES
    }


def _kind(column: Column, words: Sequence[str], free_text: bool) -> ColumnKind:
    if column.null_count == len(column):
        return ColumnKind.EMPTY
    if column.type == _STRING:
        is_iso = times.read_iso(column) is not None
        return ColumnKind.DATE if is_iso else _kind_of_text(column, words, free_text)
    if cells.is_numeric(column.type):
        return ColumnKind.NUMBER
    if pa.types.is_duration(column.type):
        return ColumnKind.DURATION
    return ColumnKind.DATE if pa.types.is_temporal(column.type) else ColumnKind.OTHER


def _kind_of_text(column: Column, words: Sequence[str], free_text: bool) -> ColumnKind:
    written, counts = pc.value_counts(column.drop_null() if column.null_count else column).flatten()
    n_values, n_rows, counts = len(written), len(column) - column.null_count, counts.to_numpy()
    is_identifier = identifies_rows(n_values, n_rows) or n_values == n_rows > 5
    may_be_free = free_text and (is_identifier or not is_closed_list(counts))
    if step := n_values // (2 * _SAMPLE):
        written, counts = written[:: step + 1], counts[:: step + 1]
    kind = _kind_of_values(column, written, counts, words)
    if kind is ColumnKind.TEXT and may_be_free and is_free_text(written):
        return ColumnKind.FREE_TEXT
    is_label = kind in (ColumnKind.TEXT, ColumnKind.CODE, ColumnKind.MIXED)
    return ColumnKind.IDENTIFIER if is_identifier and is_label else kind


def _kind_of_values(
    column: Column, written: pa.Array, counts: np.ndarray, words: Sequence[str]
) -> ColumnKind:
    """Judge some of a column's distinct values, which have `counts` rows each."""
    if (text := cells.tidy_numbers(written)).null_count:
        present = mask(text.is_valid())
        written, counts, text = written.filter(present), counts[present], text.drop_null()
    if not len(text):
        return ColumnKind.EMPTY
    if len(text) <= _MOST_CODES and matches(text, "|".join(cells.BOOLEANS)).all():
        return ColumnKind.NUMBER
    if not words and len(text) > 1 and not cells.holds_any(cells.characters(text), b"0123456789"):
        return ColumnKind.TEXT  # Spares the patterns.
    numbers = matches(text, "|".join([cells.NUMBER, *words]))
    padded = counts[matches(text, _PADDED)].sum() > 1 and matches(text, r"\+?\d+")[numbers].all()
    wells = matches(text, _WELL).all() and not matches(text, r"1e.*").all()
    # Digits so many that a float could not tell two values apart are no measurement.
    long = matches(text, r"\d{16,300}").all() and len(np.unique(cells.floats(text))) < len(text)
    if padded or wells or long:
        return ColumnKind.CODE
    if numbers.all():
        return ColumnKind.NUMBER
    others = text.filter(~numbers)
    if len(others) <= _FEW_MARKERS and matches(others, rf"[^{cells.LETTERS}\d]+").all():
        if numbers.sum() > 1:
            return ColumnKind.NUMBER  # The markers are then refused by line, with the remedy.
        if len(others) == 1:
            return ColumnKind.SYMBOL
    sample = sample_values(column)
    if forms := times.likely_forms(sample):
        strays = counts[np.isnan(times.read_times(text, forms[0], None))]
        # Many that recur are no slips, but labels of another sort, such as years among quarters.
        if len(forms) == 1 and len(strays) > _FEW_MARKERS and strays.min() > 1:
            return ColumnKind.TEXT
        return ColumnKind.DURATION if forms == [times.DURATION] else ColumnKind.DATE
    has_unit = 2 * counts[numbers].sum() < counts.sum() and are_quantities(written)
    if has_unit and (unit := find_unit(sample)):
        numbers |= Quantities(written).in_unit(unit)
    return _among_numbers(text, counts, numbers, has_unit)


def _among_numbers(
    text: pa.Array, counts: np.ndarray, numbers: np.ndarray, has_unit: bool
) -> ColumnKind:
    """Tell measurements with stray words from codes and from text, by the distinct values."""
    n_numbers, n_words = int(numbers.sum()), int((~numbers).sum())
    word_rows = counts[~numbers].sum()
    has_fractions = matches(text, r".*\d[.,]\d*[1-9].*")[numbers].any()
    mostly_numbers = 2 * word_rows <= counts.sum()
    mostly_markers = n_words <= _FEW_MARKERS and n_numbers > (2 if has_fractions else 10)
    if not (has_unit or mostly_numbers or mostly_markers):
        return ColumnKind.TEXT
    # Codes recur, or else their words are too many and too varied to be slips.
    if n_numbers <= _MOST_CODES and n_words and word_rows >= 2 * n_words:
        return ColumnKind.MIXED if counts[numbers].mean() >= 2 else ColumnKind.NUMBER
    varied = n_words > _FEW_MARKERS and word_rows > _STRAY_FRACTION * counts.sum()
    measured = has_unit or (has_fractions and counts[numbers].mean() < 5)
    return ColumnKind.MIXED if varied and not measured else ColumnKind.NUMBER


def _by_name(name: str, column: Column, kind: ColumnKind) -> ColumnKind:
    """Revise the kind of a column whose name and values both say that it is no measurement."""
    is_id, is_date = ID_NAME.fullmatch(name), _DATE_NAME.fullmatch(name)
    if kind not in (ColumnKind.NUMBER, ColumnKind.TEXT) or not (is_id or is_date):
        return kind
    text = cells.trimmed(cells.as_text(cells.sample(column, _SAMPLE)))
    n_rows = len(column) - column.null_count
    distinct = is_id and _count_distinct(column, kind) > max(0.9 * n_rows, 1)
    if kind is ColumnKind.TEXT:
        return ColumnKind.IDENTIFIER if distinct else kind
    if distinct and matches(text, r"\d+(?:\.0)?").all():
        values = cells.floats(text)
        rises = _TIME_NAME.fullmatch(name) and (np.diff(values) >= 0).all()
        is_time = rises and times.epoch_ticks(values[0], values[-1])
        return ColumnKind.COUNTED_TIME if is_time else ColumnKind.SERIAL
    return ColumnKind.COUNTED_TIME if is_date and matches(text, _SERIAL_DAY).all() else kind


def _count_distinct(column: Column, kind: ColumnKind) -> int:
    """Sorting whole numbers is several times as fast as hashing their text."""
    integers = cells.as_integers(cells.whole(column)) if kind is ColumnKind.NUMBER else None
    if integers is None:
        return pc.count_distinct(column).as_py()
    ordered = np.sort(integers.drop_null().to_numpy())
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))
