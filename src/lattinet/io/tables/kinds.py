"""What each column of a table holds, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.io.tables import cells
from lattinet.io.tables.cells import mask, matches
from lattinet.io.tables.chunk import Chunk
from lattinet.io.tables.numbers import is_numeric

_SAMPLE_CELLS = 200_000
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|row|row[\W_]?(id|no\.?|num|number)|no\.?|#"
    r"|unnamed: 0)|.*[a-z](Id|ID)"
)
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha)([\W_].*)?)")
# A spreadsheet's count of days, which is what a date becomes when it loses its format.
_SERIAL_DAY = r"[2-5]\d{4}(?:\.\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]{_MONTH}[- ,]+\d+|{_MONTH} \d\d?,? \d{{4}}"
    r"|\d\d?:\d\d)(?:[t :].*)?"
)
_WITH_UNIT = re.compile(r"-?([$€£¥₹₩]?) ?-?\d[\d.,]* ?([^\d.,]{0,8})")


class Kind(StrEnum):
    """Each value is the word that tells the user why a column was left out."""

    NUMBER = "number"
    TEXT = "text"
    CODE = "codes"
    IDENTIFIER = "identifier"
    SERIAL = "serial number"
    DATE = "dates"
    EMPTY = "empty"
    OTHER = "nested"


def column_kinds(chunk: Chunk, indices: Sequence[int]) -> dict[int, Kind]:
    """Judge these columns. Numbers need only half the cells, so a dirty one changes nothing."""
    if isinstance(chunk.cells, np.ndarray):
        return dict.fromkeys(indices, Kind.NUMBER)
    textual = [index for index in indices if chunk.cells[index].type == pa.string()]
    kinds = _text_kinds([chunk.cells[index] for index in textual]) if textual else []
    found = dict(zip(textual, kinds, strict=True))
    for index in indices:
        column = chunk.cells[index]
        kind = found[index] if index in found else _typed_kind(column)
        named_id = kind in (Kind.NUMBER, Kind.TEXT) and _ID_NAME.fullmatch(chunk.names[index])
        if named_id and _identifies(column, kind):
            kind = Kind.SERIAL if kind is Kind.NUMBER else Kind.IDENTIFIER
        elif kind is Kind.NUMBER and _DATE_NAME.fullmatch(chunk.names[index]):
            days = matches(cells.as_text(column).drop_null(), _SERIAL_DAY)
            kind = Kind.DATE if days.all() else kind
        found[index] = kind
    return {index: found[index] for index in indices}


def _typed_kind(column: pa.Array) -> Kind:
    if column.null_count == len(column):
        return Kind.EMPTY
    if is_numeric(column.type):
        return Kind.NUMBER
    return Kind.DATE if pa.types.is_temporal(column.type) else Kind.OTHER


def _text_kinds(columns: list[pa.Array]) -> list[Kind]:
    n_rows = max(_SAMPLE_CELLS // len(columns), 20)
    samples = [(c.drop_null() if c.null_count else c)[:n_rows] for c in columns]
    text = cells.tidy_numbers(pa.concat_arrays(samples))
    owner = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])

    def tally(marked: np.ndarray) -> np.ndarray:
        return np.bincount(owner[marked], minlength=len(samples))

    present = tally(mask(text.is_valid()))
    numbers = tally(matches(text, cells.NUMBER))
    bits = tally(mask(pc.is_in(text, pa.array(cells.BOOLEANS))))
    padded = tally(matches(text, r"0\d+"))
    digits = tally(matches(text, r"\d+")) if padded.any() else padded
    kinds = []
    for index, column in enumerate(columns):
        if not present[index]:
            kinds.append(Kind.EMPTY)
        elif padded[index] > 1 and digits[index] == numbers[index]:
            kinds.append(Kind.IDENTIFIER if _mostly_distinct(column) else Kind.CODE)
        elif 2 * numbers[index] >= present[index] or bits[index] == present[index]:
            kinds.append(Kind.NUMBER)
        else:
            kinds.append(_word_kind(column))
    return kinds


def _word_kind(column: pa.Array) -> Kind:
    sample = cells.tidy_numbers(column.drop_null()[:1000]).drop_null()
    if 2 * matches(sample, _DATE).sum() > len(sample):
        return Kind.DATE
    if _are_quantities(sample.to_pylist()):
        return Kind.NUMBER  # To be refused by line, and not dropped as though they were words.
    return Kind.IDENTIFIER if _mostly_distinct(column) else Kind.TEXT


def _are_quantities(sample: list[str]) -> bool:
    """Whether most cells are numbers with one unit. A few whole ones are classes: 10mg, 20mg."""
    found = [match for cell in sample if (match := _WITH_UNIT.fullmatch(cell))]
    if not found:
        return False
    (sign, unit), times = Counter(match.groups() for match in found).most_common(1)[0]
    values = {match[0] for match in found}
    graded = len(values) > 10 or any(re.search(r"\d[.,]\d", value) for value in values)
    return 2 * times > len(sample) and bool(graded or sign or unit == "%")


def _mostly_distinct(column: pa.Array) -> bool:
    present = len(column) - column.null_count
    distinct = pc.count_distinct(column).as_py()
    return (distinct == present and len(column) > 5) or distinct > max(0.9 * present, 20)


def _identifies(column: pa.Array, kind: Kind) -> bool:
    """Whether a column that is named like an identifier has the values of one."""
    text = cells.trimmed(cells.as_text(column).drop_null())
    whole = kind is Kind.TEXT or matches(text, r"\d+(?:\.0)?").all()
    return bool(whole) and pc.count_distinct(text).as_py() > max(0.9 * len(text), 1)
