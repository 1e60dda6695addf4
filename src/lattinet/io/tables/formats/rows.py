"""Splitting text into rows, each of which knows its line."""

import csv
import io
import re
from functools import partial

from lattinet._spelling import trim
from lattinet.columns.cells import is_number
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.tables.layout.header import Row
from lattinet.io.tables.storage import Dialect

# A value in either kind of quotes, or one with none. "%" starts a comment, except in "12%".
_ARFF_CELL = r"""\s*+('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|(?:[^{0}%]|(?<=\d)%)*)\s*+"""
_ARFF_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def split_rows(
    line: int, text: str, dialect: Dialect, file: str
) -> tuple[list[Row], tuple[int, str] | None]:
    """Give a block's rows, and the line and text of a last row whose quote is still open."""
    lines = list(io.StringIO(text, newline="\n"))
    if dialect.is_arff:
        rows = [Row(at, _arff_values(row, dialect.separator)) for at, row in enumerate(lines, line)]
        return [row for row in rows if any(row.cells)], None
    if dialect.separator == " ":
        lines = [row.replace("\t", " ").strip(" \n") + "\n" for row in lines]
    csv.field_size_limit(limits.CELL_CHARACTERS)
    read = partial(csv.reader, delimiter=dialect.separator, skipinitialspace=True)
    reader = read([*lines, "\n"])  # An open quote swallows this blank line, and so shows itself.
    rows, done = [], 0
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                return rows, (line + done, "".join(lines[done:]))
            if reader.line_num > done + 1:
                # A stray quote can join rows that still add up, unless it must end a cell.
                list(read(lines[done : reader.line_num], strict=True))
            if any(map(trim, cells)):
                rows.append(Row(line + done, cells))
            done = reader.line_num
    except csv.Error as error:
        if "limit" in str(error) and reader.line_num == done + 1:
            raise InputError(
                f"{file}, line {line + done} has a cell past the limit of "
                f"{limits.CELL_CHARACTERS:,} characters. Shorten it, or check the separator."
            ) from None
        raise unclosed(file, line + done) from None
    return rows, None


def arff_spans(line: str, separator: str) -> list[tuple[int, int]]:
    """The start and end of each cell in a line of ARFF data, with its quotes."""
    cell = re.compile(_ARFF_CELL.format(separator if separator == "," else r"\s"))
    line, spans, at = line.rstrip(), [], 0
    while True:
        found = cell.match(line, at)
        assert found is not None
        spans.append((found.start(1), found.start(1) + len(found[1].rstrip())))
        at = found.end()
        if line[at : at + 1] in ("", "%"):
            return spans
        at += line[at] == ","


def _arff_values(line: str, separator: str) -> list[str]:
    def unquoted(cell: str) -> str:
        inner = cell[1:-1] if re.fullmatch(r"""(['"]).*\1""", cell) else cell
        return re.sub(r"\\(.)", lambda found: _ARFF_ESCAPES.get(found[1], found[1]), inner)

    return [unquoted(line[start:end]) for start, end in arff_spans(line, separator)]


def by_wide_gaps(rows: list[Row], line: int, lines: list[str], width: int) -> list[Row]:
    """In aligned text, keep "New York" whole where the wider gaps give the right count of cells."""
    regrouped = []
    for row in rows:
        if len(row.cells) > width > 1:
            cells = re.split(r"\s\s+|\t", lines[row.line - line].strip())
            if len(cells) == width and not any(" " in cell and is_number(cell) for cell in cells):
                row = Row(row.line, cells)
        regrouped.append(row)
    return regrouped


def unclosed(file: str, line: int) -> InputError:
    """The error for a quote that runs on to the end of the file."""
    return InputError(
        f"{file}, line {line} opens a quote that is not closed. "
        'Close it, and write a quote inside a quoted cell as "".'
    )
