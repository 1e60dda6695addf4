"""Why a cell gives no number or time, in words."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lattinet.columns import cells, times
from lattinet.columns.numbers import Fault, NumberReader
from lattinet.columns.schema import Feature
from lattinet.columns.units import Quantities, find_unit

_WORDS = (Fault.WORD, Fault.OTHER_UNIT, Fault.OTHER_MARK)


class Complaint(NamedTuple):
    """A column's first faulty cell. The `remedy` is empty where that depends on the interface."""

    row: int
    fault: Fault
    problem: str
    remedy: str = ""


def fatal(faults: Mapping[int, np.ndarray], lenient: bool) -> dict[int, np.ndarray]:
    """The faults that end a reading. A `lenient` one leaves words for the model to deal with."""
    if lenient:
        faults = {at: np.where(np.isin(each, _WORDS), 0, each) for at, each in faults.items()}
    return {at: each for at, each in faults.items() if each.any()}


def complain(
    feature: Feature, column: cells.Cells, faults: np.ndarray, reader: NumberReader
) -> Complaint:
    """Say what is wrong in one column."""
    row = int(np.flatnonzero(faults)[0])
    text = cells.trimmed(cells.as_text(cells.decoded(column)))
    cell, fault = text[row].as_py(), Fault(faults[row])

    def says(problem: str, remedy: str = "", fault: Fault = fault) -> Complaint:
        return Complaint(row, fault, f"{cell[:40]!r} {problem}.", remedy)

    if fault == Fault.AMBIGUOUS:
        return says("is ambiguous: its mark may set off decimals or thousands")
    if fault == Fault.OTHER_MARK:
        is_comma = reader.marks.get(feature.name, reader.mark) == ","
        usual, odd = ("comma", "point") if is_comma else ("point", "comma")
        problem = f"has a decimal {odd}, and other cells have a decimal {usual}"
        return says(problem, "Write them all one way.")
    if fault == Fault.ROUNDED:
        remedy = "Drop the column if it is an identifier, or subtract its least value."
        return says("is above 2^53, and would be rounded", remedy)
    if re.fullmatch(cells.SHEET_ERROR, cell.lower()):
        return says("is a spreadsheet error", "Correct the formula.")
    if feature.form == times.DURATION and cells.is_number(cell):
        return says("is a bare number, and the model takes a duration", "Write it as 26:03:00.")
    if not feature.is_plain:
        what = "duration" if feature.form == times.DURATION else "date or time"
        return says(f"is not a {what} in the form of the others, or is an impossible one")
    unit, own = reader.units.get(feature.name), find_unit(text[row : row + 1])
    if unit and (own or fault == Fault.OTHER_UNIT) and not (own and own.key == unit.key):
        usual = _example(text.filter(Quantities(text).in_unit(unit)), feature, reader)
        problem = f"is in {own or 'no unit'}, and {usual} in {unit}"
        return says(problem, "Give each column one unit.", Fault.OTHER_UNIT)
    return says("is not a number", "Write a complex number as 1.5+2j." * reader.is_complex)


def _example(in_unit: pa.Array, feature: Feature, reader: NumberReader) -> str:
    if len(in_unit):
        return f"{in_unit[0].as_py()!r} is"
    return "the model was fitted" if feature.name in reader.fitted.units else "earlier cells are"
