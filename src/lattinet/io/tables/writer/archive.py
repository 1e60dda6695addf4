"""Copying a workbook's archive, with only those parts edited that a changed cell concerns."""

import io
import re
import shutil
import warnings
import zipfile
from collections.abc import Mapping
from copy import copy
from pathlib import PurePosixPath
from typing import IO

from lattinet._text import listing
from lattinet.io.tables.storage import Sheet
from lattinet.io.tables.writer.sheet import Place, SheetEditor, Value
from lattinet.io.tables.writer.xml import edited, elements, in_utf8

_TYPES = "[Content_Types].xml"
_BOOK_TYPE = re.compile(rb"application/vnd[\w.-]+\.main\+xml")
_PLAIN_BOOK = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_MACRO_BOOK = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
# Excel insists on the order of a workbook's elements, and `calcPr` comes straight after these.
_UP_TO_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames", "calcPr")
_FORMULA = re.compile(rb"</(\w+:)?f>")
# Without their saved results, formulas would be empty cells for pandas and for lattinet itself.
_STALE = (
    "The workbook's formulas show their old results until they are recalculated. Excel does that "
    "on opening. In LibreOffice, press Ctrl+Shift+F9."
)


def copy_workbook(
    sheet: Sheet, changes: Mapping[Place, Value], file: IO[bytes], allows_macros: bool
) -> None:
    """Write the workbook that `sheet` is in, with `changes` to that sheet's cells."""
    old = zipfile.ZipFile(io.BytesIO(sheet.book))
    book = next(PurePosixPath(name) for name in old.namelist() if name.endswith("workbook.xml"))
    # Excel does not open a workbook whose stated type differs from the ending of its name.
    types = _BOOK_TYPE.sub(_MACRO_BOOK if allows_macros else _PLAIN_BOOK, old.read(_TYPES))
    if not changes and types == old.read(_TYPES):
        file.write(sheet.book)
        return
    parts, dropped = {_TYPES: types}, []
    if not allows_macros and any("vbaProject" in name for name in old.namelist()):
        dropped.append("vbaProject")
        warnings.warn("A .xlsx file cannot hold macros. Write .xlsm to keep them.", stacklevel=1)
    if changes:
        editor = SheetEditor(sheet, in_utf8(old.read(sheet.part)), changes)
        parts[sheet.part] = editor.result()
        sheets = (name for name in old.namelist() if "worksheets/" in name)
        if any(_FORMULA.search(in_utf8(old.read(name))) for name in sheets):
            parts[str(book)] = _recalculating(in_utf8(old.read(str(book))))
            warnings.warn(_STALE, stacklevel=1)
        if editor.overwritten:
            # The chain lists every formula. Excel builds a missing one, and rejects a stale one.
            dropped.append("calcChain")
            names = listing(editor.overwritten)
            warnings.warn(f"New values replace the formulas in {names}.", stacklevel=1)
    if dropped:
        for name in _TYPES, str(book.parent / "_rels" / f"{book.name}.rels"):
            parts[name] = _without_mentions(in_utf8(parts.get(name) or old.read(name)), dropped)
    with zipfile.ZipFile(file, "w") as new:
        for entry in old.infolist():
            if entry.filename in parts:
                new.writestr(copy(entry), parts[entry.filename])
            elif not any(word in entry.filename for word in dropped):
                with old.open(entry) as source, new.open(copy(entry), "w") as target:
                    shutil.copyfileobj(source, target)


def _recalculating(book: bytes) -> bytes:
    """Ask for all formulas to be worked out again when the workbook is opened."""
    *_, last = elements(book, *_UP_TO_CALCULATION)
    settings = last.attributes if last.name == "calcPr" else {}
    xml = last.new("calcPr", **settings | {"fullCalcOnLoad": "1"})
    return edited(book, [last.replaced(xml) if last.name == "calcPr" else last.followed(xml)])


def _without_mentions(index: bytes, words: list[str]) -> bytes:
    """Take the dropped parts out of a list of content types or of relationships."""
    entries = elements(index, "Override", "Relationship")
    mentions = (each for each in entries if any(word in each.source for word in words))
    return edited(index, [each.replaced("") for each in mentions])
