"""Replacing cells in a worksheet's XML."""

import datetime
import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal

from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange

from lattinet.errors import InputError
from lattinet.io.tables.storage import Sheet
from lattinet.io.tables.writer.xml import Edit, Element, edited, elements

Place = tuple[int, int]  # A row and a column, which count from 1.
Value = str | Decimal | bool | datetime.date | datetime.time | datetime.timedelta | None

# Codes with leading zeros, and whole numbers past a spreadsheet's 15 digits, stay text.
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[+-][0-9]{1,3})?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KINDS = {"n": "number", "d": "number", "b": "boolean", "s": "text", "inlineStr": "text"}


def escaped(text: str) -> str:
    """Spell the characters that XML cannot hold, as Excel does."""
    return _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


class SheetEditor:
    """Applies `changes` to a sheet's `document`. `overwritten` names the formulas among them."""

    def __init__(self, sheet: Sheet, document: bytes, changes: Mapping[Place, Value]) -> None:
        self.sheet, self.document, self.changes = sheet, document, dict(changes)
        self.overwritten: list[str] = []
        self.split: list[CellRange] = []
        # The rows that will be edited, with their cells by column.
        self.rows: dict[int, dict[int, Element]] = {}
        # For each changed column, how many of its values are of each kind and style.
        self.styles: dict[int, Counter[tuple[str, str]]] = {at: Counter() for _, at in changes}
        # The cells that share a formula, by its number. Only one of them has its text.
        self.shared: dict[str, list[tuple[Place, Element]]] = defaultdict(list)
        self.merged: Element | None = None
        self._choose_merges()
        self._scan()

    def result(self) -> bytes:
        """The sheet's XML with the new values."""
        cells = {place: self._cell(place, value) for place, value in self.changes.items()}
        for area in self.split:
            # Empty rows stay empty, and the other cells keep the value that they showed.
            first, *others = (place for place in area.cells if place[0] in self.rows)
            cells = {place: self._copy(first, place) for place in others} | cells
        edits = [self._put(place, cells[place]) for place in sorted(cells)]
        return edited(self.document, [*edits, *self._unshared(), *self._unmerged()])

    def _choose_merges(self) -> None:
        """Merged cells stay merged if they all get one value, and are split if they differ."""
        columns = {column for _, column in self.changes}
        for area in map(CellRange, self.sheet.merged):
            if not any(area.min_col <= column <= area.max_col for column in columns):
                continue
            new = [self.changes[place] for place in area.cells if place in self.changes]
            if len(new) == area.size["rows"] * area.size["columns"] and len(set(new)) == 1:
                for place in list(area.cells)[1:]:
                    del self.changes[place]
            elif new:
                self.split.append(area)

    def _scan(self) -> None:
        wanted = {row for row, _ in self.changes}
        wanted.update(row for area in self.split for row in range(area.min_row, area.max_row + 1))
        row = 0
        for element in elements(self.document, "row", "mergeCells"):
            if element.name == "mergeCells":
                self.merged = element
                continue
            row = int(float(element.attributes.get("r", row + 1)))
            cells = dict(_by_column(element))
            if row in wanted and any(cell.children for cell in cells.values()):
                self.rows[row] = cells
            for column, cell in cells.items():
                self._inspect((row, column), cell)

    def _inspect(self, place: Place, cell: Element) -> None:
        if place[1] in self.styles and cell.children:
            style = cell.attributes.get("s", "0")
            kind = _KINDS.get(cell.attributes.get("t", "n"), "text")
            is_date = kind == "number" and int(style) in self.sheet.date_styles
            self.styles[place[1]]["date" if is_date else kind, style] += 1
        if (formula := cell.child("f")) is None:
            return
        if place in self.changes:
            self.overwritten.append(_name(place))
        if formula.attributes.get("t") == "shared":
            self.shared[formula.attributes["si"]].append((place, formula))
        elif ":" in (area := formula.attributes.get("ref", "")):
            changed = (each for each in CellRange(area).cells if each in self.changes)
            if inside := next(changed, None):
                raise InputError(
                    f"Cell {_name(inside)} is part of the array formula in {area}, so it cannot "
                    "change alone. Leave out its column with --drop, or write a .csv file."
                )

    def _cell(self, place: Place, value: Value) -> str:
        old, styles = self.rows[place[0]].get(place[1]), self.styles[place[1]].most_common()
        if isinstance(value, str) and styles:
            value = _parsed(value, styles[0][0][0])
        kind = _kind(value)
        # The style decides whether a number shows as a date, so the cell's own may not do.
        usual = next((style for (each, style), _ in styles if each == kind), "0")
        style = old.attributes.get("s", "0") if old else "0"
        shows_date = int(style) in self.sheet.date_styles
        is_unstyled = style == "0" and not (old and old.children)
        if is_unstyled or (kind in ("number", "date") and shows_date != (kind == "date")):
            style = usual
        if kind == "date" and int(style) not in self.sheet.date_styles:
            value, kind = str(value), "text"
        new = next(iter(self.rows[place[0]].values())).new
        attributes = {"r": _name(place)} | ({} if style == "0" else {"s": style})
        if isinstance(value, str):
            text = html.escape(escaped(value), quote=False).replace("\r", "&#13;")
            inline = new("is", new("t", text, **{"xml:space": "preserve"}))
            return new("c", inline, **attributes, t="inlineStr")
        if isinstance(value, bool):
            return new("c", new("v", str(int(value))), **attributes, t="b")
        number = to_excel(value, self.sheet.epoch) if kind == "date" else value
        return new("c", "" if number is None else new("v", str(number)), **attributes)

    def _copy(self, source: Place, target: Place) -> str:
        """A cell with another's value and style, and without its formula."""
        if (cell := self.rows[source[0]].get(source[1])) is None:
            return ""
        content = "".join(child.source for child in cell.children if child.name != "f")
        return cell.new("c", content, **cell.attributes | {"r": _name(target)})

    def _put(self, place: Place, xml: str) -> Edit:
        cells = self.rows[place[0]]
        if place[1] in cells:
            return cells[place[1]].replaced(xml)
        if before := [column for column in cells if column < place[1]]:
            return cells[max(before)].followed(xml)
        return cells[min(cells)].start, cells[min(cells)].start, xml

    def _unshared(self) -> Iterator[Edit]:
        """Where the cell with a shared formula's text is replaced, the others get their own."""
        for group in self.shared.values():
            for origin, first in group:
                if origin in self.changes and first.text:
                    translator = Translator(f"={first.text}", _name(origin))
                    for place, formula in group:
                        if place not in self.changes:
                            text = translator.translate_formula(_name(place))[1:]
                            yield formula.replaced(formula.new("f", html.escape(text, False)))

    def _unmerged(self) -> Iterator[Edit]:
        if self.split and (merged := self.merged):
            split = {area.coord for area in self.split}
            kept = [each.source for each in merged.children if each.attributes["ref"] not in split]
            listed = merged.new("mergeCells", "".join(kept), count=str(len(kept)))
            yield merged.replaced(listed if kept else "")


def _by_column(row: Element) -> Iterator[tuple[int, Element]]:
    """A cell with no address follows the one before it."""
    column = 0
    for cell in (child for child in row.children if child.name == "c"):
        address = cell.attributes.get("r")
        column = coordinate_to_tuple(address)[1] if address else column + 1
        yield column, cell


def _name(place: Place) -> str:
    return f"{get_column_letter(place[1])}{place[0]}"


def _kind(value: Value) -> str:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return "date"
    return {Decimal: "number", bool: "boolean"}.get(type(value), "text")


def _parsed(text: str, kind: str) -> Value:
    """One word makes a whole column text for the reader. A new value gets the usual kind again."""
    if kind == "number" and NUMBER.fullmatch(text):
        return Decimal(text)
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), text)
    if kind == "date":
        with suppress(ValueError):
            is_time = text[2:3] == ":"
            value = (datetime.time if is_time else datetime.datetime).fromisoformat(text)
            return text if value.tzinfo else value
    return text
