"""One message about all the columns of a file in which a cell gives no number or time."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lattinet._text import listing
from lattinet.columns import cells
from lattinet.columns.faults import complain
from lattinet.columns.numbers import Fault, NumberReader
from lattinet.columns.schema import Feature
from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.tables.chunk import Chunk

_MOST_COLUMNS = 20  # Named in one message.
_FEW_MARKERS = 3  # More different words than this in a column are not markers for gaps.


@dataclass(frozen=True)
class FaultyColumn:
    """A column's first faulty cell. `markers` are its faulty cells, if they may stand for gaps."""

    column: str
    sentence: str
    remedy: str = ""
    markers: Sequence[str] = ()
    may_be_codes: bool = False
    in_first_row: bool = False

    @classmethod
    def of(
        cls, chunk: Chunk, index: int, feature: Feature, faults: np.ndarray, reader: NumberReader
    ) -> Self:
        name, column = chunk.names[index], chunk.column(index)
        row, fault, problem, remedy = complain(feature, column, faults, reader)
        sentence = f"{chunk.places.name(row, name)}: {problem}"
        if fault == Fault.AMBIGUOUS:
            return cls(name, sentence, "Pass --decimal point or --decimal comma.")
        if fault != Fault.WORD:
            return cls(name, sentence, remedy, in_first_row=fault == Fault.OTHER_UNIT and not row)
        text = cells.trimmed(cells.as_text(column))
        words = text.filter(faults > 0).unique()[: _FEW_MARKERS + 1].to_pylist()
        markers = words if len(words) <= _FEW_MARKERS else []
        measured = reader.units.get(feature.name) or cells.matches(text, r"[+-]?\d*[.,]\d+").any()
        first = row == 0 and np.count_nonzero(faults) == 1 and not re.search(r"\d", words[0])
        return cls(name, sentence, remedy, markers, not (remedy or measured), first)


def refusal(complaints: Sequence[FaultyColumn], needs: Needs, targets: Sequence[str]) -> InputError:
    """List the faults, and then the options that would settle them."""
    parts = [complaint.sentence for complaint in complaints[:_MOST_COLUMNS]]
    if others := [repr(complaint.column) for complaint in complaints[_MOST_COLUMNS:]]:
        parts.append(f"There are faults in {listing(others)} too.")
    is_fit = needs.width is None
    general = f"Correct the cell{', or --drop the column' if is_fit else ''}."
    remedies = (each.remedy or general * (each.column not in targets) for each in complaints)
    parts += filter(None, dict.fromkeys(remedies))
    of_inputs = [each.markers for each in complaints if each.column not in targets]
    if markers := dict.fromkeys(marker for found in of_inputs for marker in found):
        parts.append(f"For text that marks a gap, pass {_options('--missing', markers)}.")
    codes = [each.column for each in complaints if each.may_be_codes]
    if any(each.column in targets and not each.remedy for each in complaints):
        parts.append("This model predicts numbers. Correct it, or use lattinet fit classifier.")
    if (codes := [name for name in codes if name not in targets]) and is_fit and needs.takes_text:
        parts.append(f"For a column of codes, pass {_options('--category', codes)}.")
    if any(complaint.in_first_row for complaint in complaints):
        parts.append("If the first row holds units or names, pass --header-rows 2.")
    return InputError(" ".join(parts))


def _options(flag: str, values: Iterable[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(value[:40])}" for value in list(values)[:_MOST_COLUMNS])
