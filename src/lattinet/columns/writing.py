"""New values for some of a column's cells, spelled or typed as its other cells are."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns import cells, times
from lattinet.columns.schema import Feature
from lattinet.columns.units import Unit

_SAMPLE = 100


class NewCells(NamedTuple):
    """Each value is among the `numbers`, or the `words` of a category or time, or is a gap."""

    numbers: np.ndarray
    words: pa.Array

    @classmethod
    def of(cls, values: Sequence[float | str | None] | np.ndarray) -> Self:
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            return cls(values, pa.nulls(len(values), pa.string()))
        numbers = np.array([None if isinstance(each, str) else each for each in values], float)
        return cls(numbers, pa.array([v if isinstance(v, str) else None for v in values], "str"))

    @property
    def are_numbers(self) -> bool:
        return self.words.null_count == len(self.words)

    def plainly(self, mark: str = ".") -> pa.Array:
        """As text, with no regard to any column."""
        text = cells.as_text(cells.as_arrow(self.numbers))
        text = text if mark == "." else pc.replace_substring(text, ".", mark)
        return text if self.are_numbers else pc.coalesce(self.words, text)


@dataclass(frozen=True)
class Style:
    """How one column is written: its `feature`, its `written` cells, its unit and decimal mark.

    With `pads`, a new number gets at least as many decimals as the others have: 6.00 among 13.50.
    """

    feature: Feature
    written: pa.Array
    unit: Unit | None = None
    mark: str = "."
    pads: bool = True

    def spell(self, new: NewCells) -> pa.Array | None:
        """The values as text like the column's, or None if they are written `plainly`."""
        feature = self.feature
        if feature.kind == "time":
            return self._spell_times(new)
        if feature.kind == "category":
            return None
        if feature.form == times.DURATION:
            return pc.coalesce(new.words, cells.as_clock(new.numbers))
        if booleans := boolean_spellings(self.written):
            special = np.isin(new.numbers, (0, 1))
            spelled = [booleans[bit] for bit in (new.numbers[special] == 1).tolist()]
        elif (decimals := self._decimals()) or self.unit:
            special, unit = np.isfinite(new.numbers), self.unit or Unit("", "")
            plain = new.plainly().filter(special).to_pylist()
            spelled = [unit.spell(number, self.mark, decimals) for number in plain]
        else:
            return None
        return pc.replace_with_mask(new.plainly(self.mark), special, pa.array(spelled, "str"))

    def in_type(self, new: NewCells, kind: pa.DataType) -> pa.Array:
        """The values in this type, or in another if it cannot hold them.

        They are rounded to the type's precision, but a number never to a whole number.
        """
        with suppress(ValueError, OverflowError, pa.ArrowNotImplementedError):
            if pa.types.is_temporal(kind) and np.isfinite(seconds := self._seconds(new)).any():
                return times.as_type(seconds, kind, self.feature.zone)
            if pa.types.is_null(kind) and new.are_numbers:
                return cells.as_arrow(new.numbers)
            if new.are_numbers and (cells.is_numeric(kind) or pa.types.is_decimal(kind)):
                return _numbers_in_type(cells.as_arrow(new.numbers), kind)
            return self._text(new).cast(kind)
        return self._text(new)

    def replace(self, column: pa.Array, rows: np.ndarray, new: NewCells) -> pa.Array:
        """A copy of `column` with the values in these rows. Its type widens only if it must."""
        kind = column.type
        if pa.types.is_dictionary(kind):
            # The categories keep their order, and any new ones follow.
            values = self.replace(column.dictionary_decode(), rows, new)
            known = cells.converted(column.dictionary, values.type)
            levels = pa.concat_arrays([known, values.drop_null()]).unique()
            codes = pc.index_in(values, levels)
            with suppress(pa.ArrowInvalid):
                codes = codes.cast(kind.index_type)
            return pa.DictionaryArray.from_arrays(codes, levels, ordered=kind.ordered)
        if pa.types.is_string_view(kind):  # Arrow cannot take from these.
            return self.replace(column.cast(pa.string()), rows, new).cast(kind)
        fitted = self.in_type(new, kind)
        kind = cells.common_type([kind, fitted.type])
        both = pa.concat_arrays([cells.converted(column, kind), cells.converted(fitted, kind)])
        return both.take(order_with(len(column), rows))

    def _text(self, new: NewCells) -> pa.Array:
        spelled = self.spell(new)
        return new.plainly(self.mark) if spelled is None else spelled

    def _seconds(self, new: NewCells) -> np.ndarray:
        if new.are_numbers:
            return new.numbers
        form = times.ISO if self.feature.form is None else self.feature.form
        return times.read_times(new.words, form, self.feature.zone)

    def _spell_times(self, new: NewCells) -> pa.Array | None:
        form, zone = str(self.feature.form), self.feature.zone
        first = cells.as_text(self.written.drop_null()[:_SAMPLE])
        known = first.filter(np.isfinite(times.read_times(first, form, zone))).to_pylist()
        if not known:
            return None
        seconds = self._seconds(new)
        is_time = np.isfinite(seconds)
        # The shortest cell shows whether days and months are padded, and the longest has a clock.
        like = (max if (seconds[is_time] % times.DAY).any() else min)(known, key=len)
        spelled = times.spell_times(seconds[is_time].tolist(), like, form, zone)
        return pc.replace_with_mask(new.plainly(), is_time, pa.array(spelled, "str"))

    def _decimals(self) -> int:
        """The fewest decimals that the column's first numbers are written with."""
        if not self.pads or self.written.type != pa.string():
            return 0
        first = self.written.drop_null()[:_SAMPLE].to_pylist()
        found = (re.search(rf"\d(?:[{self.mark}](\d*)|(?![\d.,']| \d))", cell) for cell in first)
        return min((len(each[1] or "") for each in found if each), default=0)


def boolean_spellings(column: pa.Array) -> tuple[str, str] | None:
    """How a column of text spells false and true, if it starts with one of them."""
    if column.type != pa.string():
        return None
    for cell in (column.drop_null() if column.null_count else column)[:5].to_pylist():
        if (word := cell.strip()).lower() in cells.BOOLEANS:
            case = str.upper if word.isupper() else str.title if word.istitle() else str.lower
            return case("false"), case("true")
    return None


def order_with(n_rows: int, rows: np.ndarray) -> np.ndarray:
    """The indices that move cells appended to a column into these rows of it."""
    order = np.arange(n_rows)
    order[rows] = n_rows + np.arange(len(rows))
    return order


def _numbers_in_type(numbers: pa.Array, kind: pa.DataType) -> pa.Array:
    with suppress(ValueError, OverflowError):
        if pa.types.is_decimal(kind) and not kind.scale:
            return cells.as_text(numbers).cast(kind)
        if not pa.types.is_boolean(kind) or numbers.cast(kind).cast(numbers.type).equals(numbers):
            return numbers.cast(kind)
    return numbers
