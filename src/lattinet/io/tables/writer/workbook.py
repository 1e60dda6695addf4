"""Excel workbooks, in which text never becomes a formula."""

import datetime
import math
import re
from decimal import Decimal
from typing import IO

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell import Cell, WriteOnlyCell

from lattinet._kernels.budget import ensure_room
from lattinet.columns import cells
from lattinet.errors import InputError
from lattinet.io.tables.storage import Sheet
from lattinet.io.tables.writer.archive import copy_workbook
from lattinet.io.tables.writer.base import SpoolingWriter
from lattinet.io.tables.writer.edits import Edits
from lattinet.io.tables.writer.sheet import NUMBER, Place, Value, escaped

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
_CELL_BYTES = 1000  # What the editor holds for each cell of a changed row.


class WorkbookWriter(SpoolingWriter[pa.RecordBatch]):
    """Writes a new workbook, or a copy of the one that was read with its changed cells replaced.

    Nothing reaches openpyxl before `finish`, so that a failure leaves no temporary files behind.
    """

    def __init__(self, file: IO[bytes], allows_macros: bool) -> None:
        super().__init__(file)
        self.allows_macros = allows_macros
        self.n_rows = 0
        self.is_typed = False  # Whether text that spells a number is meant as text.
        self.original: Sheet | None = None
        self.changes: dict[Place, Value] = {}

    def _give_back(self, edits: Edits) -> None:
        origin, sheet = edits.origin, edits.origin.source.sheet
        self.is_typed = origin.source.dialect is None
        if sheet is None or not origin.alone:
            super()._give_back(edits)
            return
        self.original, self.n_rows = sheet, self.n_rows + len(set(edits.rows.tolist()))
        remedy = "Write a .csv or .parquet file."
        ensure_room("The changed rows", self.n_rows, len(origin.chunk.names), remedy, _CELL_BYTES)
        columns = edits.typed_columns()
        for index, span in edits.by_column():
            lines = origin.chunk.places.marks[edits.rows[span]].tolist()
            values = _values(columns[index].take(edits.rows[span]))
            for line, value, word in zip(lines, values, edits.words[span], strict=True):
                may_be_number = not word.is_valid or cells.is_numeric(columns[index].type)
                if may_be_number and isinstance(value, str) and _is_number(value):
                    value = Decimal(value)
                self.changes[line, sheet.indent + index + 1] = value

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        self.n_rows += len(arrays[0])
        texts = (cells.as_text(each) for each in arrays if not pa.types.is_primitive(each.type))
        too_long = any((pc.max(pc.utf8_length(text)).as_py() or 0) > _CHARACTERS for text in texts)
        if self.n_rows >= _ROWS or len(names) > _COLUMNS or too_long:
            raise InputError(
                f"A sheet holds {_ROWS:,} rows, {_COLUMNS:,} columns and "
                f"{_CHARACTERS:,} characters in a cell. Write a .csv or .parquet file."
            )
        self._put(pa.record_batch(arrays, names))

    def finish(self) -> None:
        if self.original is not None:
            copy_workbook(self.original, self.changes, self.file, self.allows_macros)
        elif self.allows_macros:
            raise InputError("Only a workbook can be given back as .xlsm. Write a .xlsx file.")
        else:
            self._new_book().save(self.file)

    def _new_book(self) -> openpyxl.Workbook:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("lattinet")
        sheet.append([_fill(WriteOnlyCell(sheet), name, False) for name in self.names or ()])
        for batch in self._spooled():
            numeric = [
                not self.is_typed or cells.is_numeric(kind) or pa.types.is_decimal(kind)
                for kind in batch.schema.types
            ]
            for row in zip(*map(_values, batch.columns), strict=True):
                sheet.append(
                    [
                        None if value is None else _fill(WriteOnlyCell(sheet), value, is_number)
                        for value, is_number in zip(row, numeric, strict=True)
                    ]
                )
        return book


def _values(column: pa.Array) -> list[Value]:
    """Booleans, dates and times as they are, where a sheet can hold them, and all else as text."""
    kind = column.type
    if pa.types.is_boolean(kind):
        return column.to_pylist()
    text = cells.as_text(column).to_pylist()
    if pa.types.is_time(kind):
        return [cell and datetime.time.fromisoformat(cell) for cell in text]
    if pa.types.is_duration(kind):
        return column.cast(pa.duration("us"), safe=False).to_pylist()
    if pa.types.is_date(kind) or getattr(kind, "tz", "") is None:
        read = (datetime.date if pa.types.is_date(kind) else datetime.datetime).fromisoformat
        return [read(cell) if re.match(r"(19|[2-9]\d)\d\d-", cell or "") else cell for cell in text]
    return text


def _fill(cell: Cell, value: Value, may_be_number: bool) -> Cell:
    if not isinstance(value, str):
        cell.value = value
        return cell
    # The type is forced: openpyxl would take "=..." for a formula, and would round a float.
    cell.value = escaped(value)
    cell.data_type = "n" if may_be_number and _is_number(value) else "s"
    return cell


def _is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(text)) and math.isfinite(float(text))
