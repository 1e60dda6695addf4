"""From text to numbers, under one decimal mark and one unit for each column."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._spelling import Notation
from lattinet.columns import cells
from lattinet.columns.cells import LONG, characters, floats, holds_any, mask, matches
from lattinet.columns.units import Quantities, Unit, find_unit

_FIRST_ROWS = 100  # Enough to see whether a column has fractions.


class Fault(IntEnum):
    """Why a cell gives no number or time."""

    NONE = 0
    WORD = 1
    OTHER_UNIT = 2
    OTHER_MARK = 3
    AMBIGUOUS = 4
    ROUNDED = 5


class Numbers(NamedTuple):
    """`values` is columns by rows, with NaN for gaps. `faults` is by faulty column and row."""

    values: np.ndarray
    faults: dict[int, np.ndarray]


class NumberReader:
    """Reads the number columns of one table, and learns how they are written on the way.

    A column's decimal mark is the one that its own cells show, or else that of the table, `mark`.
    `1,234` is read only when something settles what the comma means. `1.234` is taken as a decimal,
    except where the reader `expects_commas`, as in a semicolon file. There it may be a thousand.

    `units` gives, by name, the unit of each column that has had a value, or None if it has none.
    A table's partitions share it. A column must have the unit that was `fitted`, or none.
    """

    def __init__(
        self,
        fitted: Notation,
        *,
        decimal: str | None = None,
        expects_commas: bool = False,
        is_complex: bool = False,
        units: dict[str, Unit | None] | None = None,
    ) -> None:
        self.fitted, self.expects_commas, self.is_complex = fitted, expects_commas, is_complex
        self.mark, self.units = decimal, {} if units is None else units
        self.marks: dict[str, str] = {}
        self._grouped: set[str] = set()  # Columns whose commas set off thousands.
        self._is_told = self._has_thousands = decimal is not None
        self._has_points = False
        self._were_mixed = decimal is None and len(set(fitted.marks.values())) > 1

    @property
    def likely_mark(self) -> str:
        """The mark for a new number. Where no cell shows one, a semicolon file wants a comma."""
        return self.mark or ("," if self.expects_commas and not self._has_points else ".")

    def notation(self) -> Notation:
        """What a model should remember of the cells so far."""
        units = {name: str(unit) for name, unit in self.units.items() if unit}
        has_commas = "," in self.marks.values()  # Where none has, a point goes without saying.
        marks = {name: m for name, m in self.marks.items() if has_commas or name in self._grouped}
        return Notation(units=units, marks=marks)

    def read(
        self, names: list[str], written: list[pa.Array], typed: np.ndarray | None = None
    ) -> Numbers:
        """Convert these columns of text. `typed` marks the cells that were true numbers.

        The columns go end to end, so that a wide table costs what a long one does.
        """
        if typed is None:
            typed = np.zeros((len(written), len(written[0])), bool)
        texts = list(written)
        units = {at: unit for at, name in enumerate(names) if (unit := self.units.get(name))}
        with_unit = {}
        for at, unit in units.items():
            texts[at], with_unit[at] = Quantities(texts[at]).without(unit)
            if unit.has_thousands_commas:
                self._grouped.add(names[at])
        values, faults = self._parse(names, texts, typed)
        if new := [at for at, name in enumerate(names) if name not in self.units]:
            wordy, empty = (faults == Fault.WORD).any(axis=1), np.isnan(values).all(axis=1)
            for at in new:
                unit = find_unit(texts[at]) if wordy[at] and not self.is_complex else None
                if unit and names[at] in self.fitted.units:
                    expected = Unit("", f" {self.fitted.units[names[at]]}")
                    unit = unit if unit.key == expected.key else expected
                self.units |= {names[at]: unit} if unit or not empty[at] else {}
            if any(self.units.get(names[at]) for at in new):
                return self.read(names, written, typed)
        values = np.require(values, requirements="W") if units else values
        for at, unit in units.items():
            # Only for money, and for zero, is it plain what a bare number means.
            bare = ~with_unit[at] & ~typed[at] & (np.nan_to_num(values[at]) != 0)
            faults[at, bare & (not unit.is_money)] = Fault.OTHER_UNIT
            if unit.is_percent:
                values[at] = np.where(with_unit[at], _hundredths(values[at]), values[at])
        faulty = np.flatnonzero(faults.any(axis=1))
        return Numbers(values, {at: faults[at] for at in faulty.tolist()})

    def _parse(
        self, names: list[str], texts: list[pa.Array], typed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        # Only the columns that show a letter of NA, null, true or false pay for being tidied.
        wordy = [at for at, text in enumerate(texts) if holds_any(characters(text), b"aAuU")]
        values = self._cast(names, texts := _tidied(texts, wordy), typed)
        if values is None:
            values = self._cast(names, texts := _tidied(texts, range(len(texts))), typed)
        if values is not None:
            return values, np.zeros(typed.shape, np.int8)
        text = pa.concat_arrays(texts)
        values, faults = _complex(text) if self.is_complex else self._convert(names, text, typed)
        return values.reshape(typed.shape), faults.reshape(typed.shape)

    def _cast(
        self, names: list[str], texts: list[pa.Array], typed: np.ndarray
    ) -> np.ndarray | None:
        """The quick way, which serves when every cell is plainly a number with the same mark."""
        text = pa.concat_arrays(texts)
        has_point = b"." in characters(text)
        self._has_points |= has_point
        mark = self.mark
        if mark is None and not (has_point or self.is_complex) and any(map(_shows_comma, texts)):
            mark = ","
        if has_point and mark != "." and (mark == "," or self.expects_commas):
            return None
        if self._were_mixed or set(self.marks.values()) - {mark}:
            return None
        try:
            text = _with_points(text) if mark == "," else text
            floats(text[:: max(typed.shape[1] // 16, 1)])  # A few first, as failing is slow.
            values = floats(text).reshape(typed.shape)
        except pa.ArrowInvalid:
            return None
        self.mark = "." if has_point and not typed.any() else mark
        if self.mark and (new := [at for at, name in enumerate(names) if name not in self.marks]):
            first = values[new, :_FIRST_ROWS]
            shown = (first > np.floor(first)).any(axis=1)
            self.marks |= {names[new[at]]: self.mark for at in np.flatnonzero(shown)}
        return values

    def _convert(
        self, names: list[str], text: pa.Array, typed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The careful way. Each mask is columns by rows."""
        written = mask(text.is_valid()).reshape(typed.shape) & ~typed
        point, comma = (
            matches(text, pattern).reshape(typed.shape) & written
            for pattern in (cells.WITH_POINT, cells.WITH_COMMA)
        )
        has_point, has_comma = (
            mask(pc.match_substring(text, mark)).reshape(typed.shape) for mark in ".,"
        )
        either = point & comma
        self._learn_marks(names, point.sum(axis=1) - comma.sum(axis=1))
        doubtful = (either & has_comma).any(axis=1)
        for at in np.flatnonzero(doubtful & (self.mark != ",") & (not self.expects_commas)):
            if _are_counts(text[at * typed.shape[1] :][: typed.shape[1]]):
                self._grouped.add(names[at])
        if self.expects_commas:
            among_whole = (either & ~has_point).any(axis=1)
            was_marked = np.array([name in self.fitted.marks for name in names])
            doubtful |= (either & has_point).any(axis=1) & (among_whole | was_marked)
        marks = [self._mark_of(name, doubt) for name, doubt in zip(names, doubtful, strict=True)]
        by_comma = np.array([mark == "," for mark in marks])[:, None]
        fits, fits_other = np.where(by_comma, comma, point), np.where(by_comma, point, comma)
        grouped = fits & np.where(by_comma, has_point, has_comma)
        self._has_thousands |= bool((grouped & ~either).any())
        unsure = [
            not self._has_thousands and name not in self._grouped and name not in self.fitted.marks
            for name in names
        ]
        ambiguous = either & grouped & np.array(unsure)[:, None]
        if self.expects_commas:
            unmarked = np.array([mark is None for mark in marks]) & doubtful
            ambiguous |= either & has_point & unmarked[:, None]
        for at in np.flatnonzero((grouped & ~by_comma).any(axis=1) & ~ambiguous.any(axis=1)):
            self._grouped.add(names[at])
            self.marks[names[at]] = "."
        unfit = written & ~fits
        faults = np.select(
            [unfit & fits_other, unfit, ambiguous], [Fault.OTHER_MARK, Fault.WORD, Fault.AMBIGUOUS]
        )
        plain = pc.if_else(unfit.ravel(), None, text)
        for other, chosen in ((",", ~by_comma & written), (".", by_comma & written)):
            if chosen.any():
                digits = pc.replace_substring_regex(plain, f"[{other} ']", "")
                plain = pc.if_else(chosen.ravel(), digits, plain)
        return floats(_with_points(plain)), faults

    def _learn_marks(self, names: list[str], leads: np.ndarray) -> None:
        """`leads` counts each column's cells that need a point, less those that need a comma."""
        if self.mark is None and leads.sum():
            self.mark = "." if leads.sum() > 0 else ","
        for at in np.flatnonzero(leads):
            own = "." if leads[at] > 0 else ","
            self.marks.setdefault(names[at], str(self.mark) if self._is_told else own)

    def _mark_of(self, name: str, is_doubtful: bool) -> str | None:
        """The table's mark comes before the fitted one, since another program may have saved it.

        But if the fitted columns differed in their marks, one says nothing about another.
        """
        fitted = self.fitted.marks.get(name) if is_doubtful else None
        first, second = (fitted, self.mark) if self._were_mixed else (self.mark, fitted)
        return self.marks.get(name) or first or second


def parse_numbers(spellings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give each spelling's number or NaN, and mark those that are neither a number nor a gap."""
    if not spellings:
        return np.zeros(0), np.zeros(0, bool)
    values, faults = NumberReader(Notation()).read([""], [pa.array(spellings, pa.string())])
    return values[0], faults.get(0, np.zeros(len(spellings))) > 0


def _are_counts(text: pa.Array) -> bool:
    """Whether whole numbers reach the hundreds, and have a comma from there on: 48, 910, 1,204."""
    text = text.drop_null()
    return bool(matches(text, r"-?\d{1,3}(?:,\d{3})*").all() and matches(text, r"\d{3}").any())


def _shows_comma(text: pa.Array) -> bool:
    """Whether some cell is a number only if its comma is the decimal mark."""
    if b"," not in characters(text):
        return False
    few = cells.sample(text, 20)
    return bool((matches(few, cells.WITH_COMMA) & ~matches(few, cells.WITH_POINT)).any())


def _with_points(text: pa.Array) -> pa.Array:
    """Swap commas for points in all the text at once, which is far quicker than cell by cell."""
    valid, offsets, data = text.buffers()
    if data is None:
        return text
    swapped = pa.py_buffer(data.to_pybytes().replace(b",", b"."))
    return pa.Array.from_buffers(
        text.type, len(text), [valid, offsets, swapped], offset=text.offset
    )


def _tidied(texts: list[pa.Array], chosen: Sequence[int]) -> list[pa.Array]:
    """Tidy these columns, and write 1 and 0 for true and false in those that hold mostly such."""
    if not chosen:
        return texts
    text = cells.tidy_numbers(pa.concat_arrays([texts[at] for at in chosen]))
    texts, n_rows = list(texts), len(texts[0])
    has_bits = holds_any(characters(text), b"us")
    for start, at in zip(range(0, len(text), n_rows), chosen, strict=True):
        column = texts[at] = text.slice(start, n_rows)
        if has_bits:
            bits = pc.index_in(column, pa.array(cells.BOOLEANS, pa.string()))
            if 2 * (n_rows - bits.null_count) > n_rows - column.null_count:
                texts[at] = pc.coalesce(pa.array(["0", "1"], pa.string()).take(bits), column)
    return texts


def _hundredths(values: np.ndarray) -> np.ndarray:
    """Move the decimal point, so that 1.1% is 0.011. Dividing would give 0.011000000000000001."""
    text = cells.as_text(cells.as_arrow(values))
    plain = matches(text, r"-?[\d.]+")
    moved = pc.if_else(plain, pc.binary_join_element_wise(text, "e-2", ""), None)
    return np.where(plain, floats(moved), values / 100)


def rounded_rows(column: pa.Array, values: np.ndarray) -> np.ndarray:
    """The rows of whole numbers that their floats do not equal."""
    rows = np.flatnonzero(abs(values) >= LONG)
    if not len(rows) or pa.types.is_floating(column.type):
        return rows[:0]
    text = cells.tidy_numbers(cells.as_text(column.take(rows)))
    whole = matches(text, r"[+-]?(?:\d{1,300}(?:[.,]0*)?|\d{1,3}(?:[,. ']\d{3}){5,99})")
    digits = pc.replace_substring_regex(text.filter(whole), r"^\D?(\d{4,})[.,]0*$|\D", r"\1")
    pairs = zip(digits.to_pylist(), abs(values[rows[whole]]).tolist(), strict=True)
    return rows[whole][[int(written) != value for written, value in pairs]]


def _complex(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    values, faults = np.full(len(text), np.nan, np.complex128), np.zeros(len(text), np.int8)
    for index, cell in enumerate(text.to_pylist()):
        try:
            if cell is not None:
                values[index] = complex(re.sub(r"i(?=\)?$)", "j", cell.replace(" ", "")))
        except ValueError:
            faults[index] = Fault.WORD
    return values, faults
