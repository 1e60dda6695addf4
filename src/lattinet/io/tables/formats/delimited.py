"""CSV, TSV and columns aligned with spaces.

Arrow splits a block that has one regular row to a line. Any other block goes through the `csv`
module, which is slower but knows the line of every row.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lattinet._spelling import trim
from lattinet._text import count
from lattinet.columns.cells import characters, mask, trimmed
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.options import ReadOptions
from lattinet.io.parallel import mapped
from lattinet.io.places import Places
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.formats.decoding import Lines
from lattinet.io.tables.formats.rows import by_wide_gaps, split_rows, unclosed
from lattinet.io.tables.formats.separator import NAMES, find_separator, named_separator
from lattinet.io.tables.layout import SAMPLE_ROWS, Layout, check_width, find_layout
from lattinet.io.tables.layout.footer import MOST_NOTES, above_notes, without_footer
from lattinet.io.tables.layout.header import Row
from lattinet.io.tables.storage import Dialect

Blocks = Iterator[tuple[int, str]]
_SAMPLE_CHARACTERS = 2**20  # Past this, ten lines are sample enough.


def open_delimited(lines: Lines, options: ReadOptions) -> Source:
    """Find the separator and the header, and get ready to stream the rows."""
    file = lines.file
    blocks = _from_line(lines.blocks(), (options.skip_rows or 0) + 1)
    line, head = next((block for block in blocks if not block[1].isspace()), (1, ""))
    sample = _sample(head)
    sample = sample[: above_notes(sample)]
    if options.separator is None:
        separator = find_separator(sample, options.decimal)
    else:
        separator = named_separator(options.separator)
    if separator != " ":  # Before a line is split, which would take many times its size.
        check_width(max((row.count(separator) + 1 for row in sample), default=0), file)
    dialect = Dialect(separator, lines.encoding)
    rows, rest = split_rows(line, "\n".join([*sample, ""]), dialect, file)
    if rest and len(rows) < 2:
        rows, rest = split_rows(line, head, dialect, file)
    if rest and len(rows) < 2:
        raise unclosed(file, rest[0])
    if separator == " " and rows:
        rows = by_wide_gaps(
            rows, line, head.split("\n", rows[-1].line), min(len(row.cells) for row in rows[-5:])
        )
    layout = find_layout(rows, options, file, "line")
    parted = [f"{NAMES.get(separator, repr(separator))}-separated"] * (len(layout.names) > 1)
    layout.notes[:0] = [*parted, lines.encoding.name]
    return stream(lines, chain([(line, head)], blocks), dialect, layout, options)


def stream(
    lines: Lines, blocks: Blocks, dialect: Dialect, layout: Layout, options: ReadOptions
) -> Source:
    """Get ready to read the rows of a table whose layout is known."""
    parsed = _Parser(lines.file, dialect, layout).chunks(_from_line(blocks, layout.first_line))
    chunks = without_footer(parsed, layout.notes, options.skip_footer, lines.excerpt)
    indented = replace(dialect, indent=layout.span.start)
    return Source(
        lines.file, layout.names, layout.has_header, chunks, layout.notes, dialect=indented
    )


def _sample(head: str) -> list[str]:
    """The first lines, up to a number that are not blank."""
    lines: list[str] = []
    filled = start = 0
    while filled < (SAMPLE_ROWS if start < _SAMPLE_CHARACTERS else 10) and start < len(head):
        end = head.index("\n", start)
        lines.append(head[start:end])
        filled, start = filled + bool(lines[-1].strip()), end + 1
    return lines


def _from_line(blocks: Iterable[tuple[int, str]], first: int) -> Blocks:
    """Pass over the lines before the `first`."""
    for line, text in blocks:
        if line >= first:
            yield line, text
        elif len(parts := text.split("\n", first - line)) > first - line and parts[-1]:
            yield first, parts[-1]


@dataclass(frozen=True)
class _Parser:
    file: str
    dialect: Dialect
    layout: Layout

    def chunks(self, blocks: Blocks) -> Iterator[Chunk]:
        rest = None
        # Arrow splits each block on a second thread, while the one before it is in use.
        for line, text, chunk in mapped(lambda block: (*block, self._regular(*block)), blocks, 1):
            if rest:
                line, text, chunk, rest = rest[0], rest[1] + text, None, None
            if text.isspace():
                continue
            if chunk is None:
                rows, rest = split_rows(line, text, self.dialect, self.file)
                if self.dialect.separator == " " and not self.dialect.is_arff:
                    rows = by_wide_gaps(rows, line, text.split("\n"), self.layout.lengths[0])
                chunk = self._gather(rows)
            if len(chunk):
                yield chunk
        if rest:
            raise unclosed(self.file, rest[0])

    def _regular(self, line: int, text: str) -> Chunk | None:
        """Split a block with Arrow, or give None if it is not certain to get that right."""
        separator, quote = self.dialect.separator, self.dialect.quote
        data, quoted = text.encode(), quote in text
        if separator == " " and not quoted:
            data = b"\n".join(b" ".join(row.split()) for row in data.split(b"\n"))
        elif separator == " " and f" {quote}" in text:
            return None
        if self.dialect.is_arff and any(each in text for each in "%{\\'\"".replace(quote, "")):
            return None
        names = [str(index) for index in range(self.layout.lengths[0])]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=quote, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        span = self.layout.span
        for inside in map(characters, columns) if quoted else ():
            # A row may span lines, and Arrow takes a quote that follows a space for plain text.
            if b"\n" in inside or (quote.encode() in inside and self._has_padded_quotes(text)):
                return None
        if any(column.null_count < len(table) for column in columns[: span.start]):
            return None
        if any(column.null_count < len(table) for column in columns[span.stop :]):
            return None
        if any(map(_has_long_cell, columns)):
            return None
        places = Places(self.file, "line", np.arange(line, line + len(table)))
        return _without_empty_rows(Chunk(self.layout.names, columns[span], places))

    def _has_padded_quotes(self, text: str) -> bool:
        separator, padded = self.dialect.separator, f" {self.dialect.quote}"
        return padded in text and (
            any(before + padded in text for before in (" ", separator, "\n"))
            or text.startswith(padded)
        )

    def _gather(self, rows: list[Row]) -> Chunk:
        span, lengths = self.layout.span, self.layout.lengths
        kept, ragged = [], {}
        for at, row in enumerate(rows):
            cells = row.cells
            outside = cells[: span.start] + cells[span.stop :]
            if self.dialect.is_arff and cells[0].startswith("{"):
                raise InputError(
                    f"{self.file}, line {row.line} is a row of sparse ARFF. Save the table in "
                    "full, as Weka's SparseToNonSparse filter does."
                )
            if len(cells) in lengths and not any(map(trim, outside)):
                kept.append(Row(row.line, cells[span]))
            elif not row.is_comment or (any(map(trim, cells[1:])) and cells[0][:2] != "# "):
                ragged[row.line] = self._ragged(row)
                if at < len(rows) - MOST_NOTES:
                    raise InputError(next(iter(ragged.values())))
                whole = " ".join(cells)  # It may yet prove to be a note below the table.
                kept.append(Row(row.line, [whole] + [""] * (len(self.layout.names) - 1)))
        columns = list(zip(*(row.cells for row in kept), strict=True))
        arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        lines = np.array([row.line for row in kept], np.int64)
        return Chunk(self.layout.names, arrays, Places(self.file, "line", lines), ragged=ragged)

    def _ragged(self, row: Row) -> str:
        found, width = len(row.cells), self.layout.span.stop
        if found == width:
            problem = "has a value in a column with no name. Name the column."
        else:
            remedy = "Add the cells that it lacks, or delete the line."
            if found > width:
                remedy = "Name every column, and put quotes around a cell that holds the separator."
            elif found < width and row.line == self.layout.first_line:
                remedy += " If the header is misread, pass --separator or --skip-rows."
            expected = "the header has" if self.layout.has_header else "the other lines have"
            problem = f"has {count(found, 'cell')}, and {expected} {width:,}. {remedy}"
        return f"{self.file}, line {row.line} {problem}"


def _has_long_cell(column: pa.Array) -> bool:
    limit = limits.CELL_CHARACTERS
    return column.buffers()[2].size > limit and pc.max(pc.utf8_length(column)).as_py() > limit


def _without_empty_rows(chunk: Chunk) -> Chunk:
    empty = np.ones(len(chunk), bool)
    for column in map(trimmed, chunk.cells):
        if not column.null_count and pc.min(pc.binary_length(column)).as_py():
            return chunk
        empty &= ~mask(pc.not_equal(column, ""))
        if not empty.any():
            return chunk
    return chunk.take(np.flatnonzero(~empty))
