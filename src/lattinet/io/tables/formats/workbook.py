"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet.cell_range import CellRange

from lattinet._spelling import fold, trim
from lattinet._text import listing, size
from lattinet.columns.cells import is_number
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.options import ReadOptions
from lattinet.io.places import Places
from lattinet.io.tables.chunk import Chunk, Source, text_of
from lattinet.io.tables.layout import SAMPLE_ROWS, Layout, find_layout
from lattinet.io.tables.layout.footer import above_notes, without_footer
from lattinet.io.tables.layout.header import Row
from lattinet.io.tables.storage import Sheet

_CHUNK_CELLS = 200_000  # Each is a Python object until its chunk is made.
_LONGEST = limits.CELL_CHARACTERS
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
# How Excel writes the characters that XML cannot hold.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|FFF[EF])_")


class _Values(NamedTuple):
    line: int
    cells: list[object]


def open_workbook(
    stream: IO[bytes], archive: zipfile.ZipFile, file: str, options: ReadOptions
) -> Source:
    """Choose a sheet, find its table, and get ready to stream the rows."""
    _check_size(archive, file)
    stream.seek(0)
    with _reading(file):
        book = _Book(stream.read(), file)
    title, sample, rest = book.choose_sheet(options)
    others = [repr(other) for other in book.titles if other != title]
    where = f"{file}, sheet {title!r}" if others else file
    width = max((len(row.cells) for row in sample), default=0)
    texts = [
        Row(line, [*map(text_of, cells), *[""] * (width - len(cells))]) for line, cells in sample
    ]
    texts = texts[: above_notes([",".join(row.cells).lstrip(",") for row in texts])]
    layout = find_layout(texts, options, where, "row")
    unread = f" (not read: {listing(others, 6)}; see --sheet)" if others else ""
    notes = [f"sheet {title!r}{unread}", *layout.notes]
    rows = (row for row in chain(sample, rest) if row.line >= layout.first_line)
    chunks = _chunks(_fill_across(rows, book.merged(title)), layout, where, notes)
    chunks = without_footer(chunks, notes, options.skip_footer)
    sheet = book.sheet(title, layout.span.start)
    return Source(file, layout.names, layout.has_header, chunks, notes, sheet=sheet)


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose if it saved the file.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # ZIP, XML and openpyxl each fail in ways of their own.
        raise InputError(
            f"{file} is damaged, or is not an Excel workbook ({str(error)[:120]}). "
            "Save it again as .xlsx or CSV."
        ) from error


def _check_size(archive: zipfile.ZipFile, file: str) -> None:
    parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    packed = sum(part.compress_size for part in parts)
    limit = min(limits.WORKBOOK_BYTES, limits.WORKBOOK_GROWTH * max(packed, 500_000))
    if unpacked > limit:
        raise InputError(
            f"{file} unpacks to {size(unpacked)}; the limit for it is {size(limit)}. "
            "Save the sheet as CSV, which has no such limit."
        )


class _Book:
    def __init__(self, data: bytes, file: str) -> None:
        self.data, self.file = data, file
        self.values = self._load(data_only=True)
        self.titles = [sheet.title for sheet in self.values.worksheets]
        self.merged = cache(self._find_merged)

    @cached_property
    def formulas(self) -> openpyxl.Workbook:
        return self._load(data_only=False)

    def _load(self, data_only: bool) -> openpyxl.Workbook:
        stream = io.BytesIO(self.data)
        return openpyxl.load_workbook(stream, True, data_only=data_only, keep_links=False)

    def _find_merged(self, title: str) -> list[CellRange]:
        """A sheet lists them after its rows, and openpyxl's streaming reader passes over them."""
        found, text = set(), b""
        with _reading(self.file), self.values[title]._get_source() as xml:
            while block := xml.read(2**20):
                text = text[-100:] + block
                found.update(_MERGED.findall(text))
            return sorted((CellRange(each.decode()) for each in found), key=lambda at: at.min_row)

    def sheet(self, title: str, indent: int) -> Sheet:
        part, merged = self.values[title]._worksheet_path, [at.coord for at in self.merged(title)]
        date_styles = frozenset(self.values._date_formats)
        return Sheet(self.data, part, indent, merged, date_styles, self.values.epoch)

    def choose_sheet(self, options: ReadOptions) -> tuple[str, list[_Values], Iterator[_Values]]:
        """The sheet asked for, or else the first visible one that holds a table of numbers."""
        titles = self.titles
        if options.sheet is None:
            wanted = [title for title in titles if self.values[title].sheet_state == "visible"]
        else:
            wanted = [title for title in titles if fold(title) == fold(options.sheet)]
            wanted = [title for title in wanted if title == options.sheet] or wanted
            wanted = wanted or [t for at, t in enumerate(titles, 1) if str(at) == options.sheet]
        if not wanted:
            raise InputError(
                f"{self.file} has no such sheet. Pass --sheet with one of: "
                f"{', '.join(map(repr, titles))}."
            )
        tried = []
        for title in wanted:
            rows = _fill_down(self._rows(title, options.skip_rows or 0), self.merged(title))
            sample = list(islice(rows, SAMPLE_ROWS))
            with_numbers = sum(
                any(is_number(trim(text_of(cell))) for cell in row.cells) for row in sample
            )
            if with_numbers >= 5:
                return title, sample, rows
            tried.append(((with_numbers, len(sample)), (title, sample, rows)))
        return max(tried, key=lambda entry: entry[0])[1]

    def _rows(self, title: str, skip: int) -> Iterator[_Values]:
        rows = enumerate(_cells(self.values, title), 1)
        formulas, n_cells = None, 0
        while True:
            with _reading(self.file):
                line, cells = next(rows, (0, ()))
                # A formula that was never worked out looks like a blank, until it is read again.
                if line > skip and any(map(_is_written_blank, cells)):
                    formulas = formulas or enumerate(_cells(self.formulas, title), 1)
                    self._refuse_formulas(cells, next(row for at, row in formulas if at == line))
                values = list(map(_value, cells))
            if not line:
                return
            n_cells += len(values) or 1
            longest = max((len(value) for value in values if isinstance(value, str)), default=0)
            if n_cells > limits.WORKBOOK_CELLS or longest > _LONGEST:
                raise InputError(
                    f"{self.file}, row {line} is past the limit of {limits.WORKBOOK_CELLS:,} cells "
                    f"in a sheet, or {_LONGEST:,} characters in a cell. Save the table as CSV."
                )
            if line > skip and any(map(_is_filled, values)):
                yield _Values(line, values)

    def _refuse_formulas(
        self, cells: tuple[ReadOnlyCell, ...], written: tuple[ReadOnlyCell, ...]
    ) -> None:
        for cell, source in zip(cells, written, strict=True):
            if source.data_type == "f" and _is_written_blank(cell):
                raise InputError(
                    f"{self.file}, cell {cell.coordinate} holds a formula with no saved result. "
                    "Open the workbook in a spreadsheet program, and save it again."
                )


def _cells(book: openpyxl.Workbook, title: str) -> Iterator[tuple[ReadOnlyCell, ...]]:
    book[title].reset_dimensions()  # Some programs record a size that would cut the table short.
    return book[title].iter_rows()


def _is_written_blank(cell: ReadOnlyCell) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _is_filled(value: object) -> bool:
    return bool(trim(value)) if isinstance(value, str) else value is not None


def _value(cell: ReadOnlyCell) -> object:
    value = cell.value
    # A code such as 007 is often a number that is shown with leading zeros.
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, str) and "_x" in value:
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
    return value


def _within(
    rows: Iterator[_Values], merged: list[CellRange]
) -> Iterator[tuple[_Values, list[CellRange]]]:
    """Give each row with the merged cells that it passes through."""
    waiting, current = merged[::-1], []
    for row in rows:
        while waiting and waiting[-1].min_row <= row.line:
            current.append(waiting.pop())
        current = [area for area in current if area.max_row >= row.line]
        row.cells.extend([None] * (max((at.max_col for at in current), default=0) - len(row.cells)))
        yield row, current


def _fill_down(rows: Iterator[_Values], merged: list[CellRange]) -> Iterator[_Values]:
    """A merged cell's value belongs to every row that it spans."""
    values: dict[int, object] = {}
    for row, areas in _within(rows, merged):
        for area in areas:
            if area.min_row == row.line:
                values[id(area)] = row.cells[area.min_col - 1]
            row.cells[area.min_col - 1] = values.get(id(area))
        yield row


def _fill_across(rows: Iterator[_Values], merged: list[CellRange]) -> Iterator[_Values]:
    """It belongs to every column too, unless it is all that its row has, as a note is."""
    for row, areas in _within(rows, merged):
        for area in areas if areas and sum(map(_is_filled, row.cells)) > 1 else ():
            first = area.min_col - 1
            row.cells[first : area.max_col] = [row.cells[first]] * (area.max_col - first)
        yield row


def _chunks(
    rows: Iterator[_Values], layout: Layout, file: str, notes: list[str]
) -> Iterator[Chunk]:
    span, width = layout.span, len(layout.names)
    beside = "cells beside the table skipped"
    while batch := list(islice(rows, max(_CHUNK_CELLS // width, 1))):
        outside = (cells[: span.start] + cells[span.stop :] for _, cells in batch)
        if beside not in notes and any(map(_is_filled, chain.from_iterable(outside))):
            notes.append(beside)
        batch = [_Values(line, (cells[span] + [None] * width)[:width]) for line, cells in batch]
        if batch := [row for row in batch if any(map(_is_filled, row.cells))]:
            lines, grid = zip(*batch, strict=True)
            yield Chunk.of_values(layout.names, grid, Places(file, "row", np.array(lines)))
