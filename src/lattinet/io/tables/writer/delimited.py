"""CSV and TSV, in which no text runs as a formula, or acts on a terminal."""

import re
import warnings
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._text import count, printable
from lattinet.columns import cells
from lattinet.columns.cells import mask, matches
from lattinet.errors import InputError
from lattinet.io.tables.formats.decoding import unify_line_ends
from lattinet.io.tables.origin import Origin
from lattinet.io.tables.storage import UTF8, Dialect
from lattinet.io.tables.writer.base import TableWriter
from lattinet.io.tables.writer.edits import Edits
from lattinet.io.tables.writer.splicing import CellMap, joined, splice

# A sign with no letter or digit after it, as in a rule of dashes, computes nothing.
_FORMULA = r"(?s)\s*[=+\-@].*[\pL\d].*"
_FORMULA_STARTS = pa.array([bytes([code]) for code in b"=+-@ \t\n\v\f\r"])
# Digits and punctuation, as in a phone number, can call no function and name no cell. A plus is
# spared where it starts another number, and not where it adds.
_DIGITS = r"[+-](?:[\d\s\pZ\pP]|[\s\pP]\+)*"
_HARMLESS = rf"{cells.NUMBER}|{_DIGITS}|-nan|[+-][\d.,]+ ?\pL{{1,8}}\d?"
_ARFF_ESCAPES = {"\\": r"\\", "'": r"\'", '"': r"\"", "\n": r"\n", "\r": r"\r"}
_SPLICING_THREADS = 2  # Where every cell changes, spelling takes twice as long as all else.
_MANY_EDITS = 1000  # Fewer are spliced in no time, and a stream should not be held back for them.
_PLAIN_NUMERALS = b"0123456789.e+-"
_PLAIN_TEXT = b"\t\n" + bytes(range(32, 127))


class DelimitedWriter(TableWriter):
    """`suffix` ends the file's name, and is None for standard output."""

    def __init__(self, file: IO[bytes], suffix: str | None) -> None:
        super().__init__(file)
        self.suffix, self.decimal_mark = suffix, "."
        self.dialect = Dialect("\t" if suffix == ".tsv" else ",", UTF8)
        self.has_begun = False
        # Chunks are spliced on other threads, while the model works on the next ones.
        self.pool = self.cleanup.enter_context(ThreadPoolExecutor(_SPLICING_THREADS))
        self.pending: deque[Future[bytes]] = deque()
        self.n_escaped: list[int] = []  # Of unchanged cells, in each chunk.

    def finish(self) -> None:
        self._emit_pending(0)
        if n_cells := sum(self.n_escaped):
            warnings.warn(
                f"{count(n_cells, 'cell')} that a spreadsheet would run as a formula got an "
                "apostrophe. Parquet and .xlsx files need none.",
                stacklevel=1,
            )

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        if self.suffix == ".arff":
            raise InputError("Only one ARFF file can be given back as ARFF. Write a .csv file.")
        if is_first:
            header = self._fields(_escaped(pa.array(names, pa.string()))).to_pylist()
            self._emit(f"{self.dialect.separator.join(header)}\n".encode())
        if not len(arrays[0]):
            return
        fields = self._fields(pa.concat_arrays(arrays), len(arrays))
        n_rows = len(arrays[0])
        columns = [fields[start : start + n_rows] for start in range(0, len(fields), n_rows)]
        columns[-1] = pc.binary_join_element_wise(columns[-1], "", "\n")
        self._emit(joined(pc.binary_join_element_wise(*columns, self.dialect.separator)))

    def _prepared(self, values: np.ndarray | pa.Array) -> pa.Array:
        column = cells.as_arrow(values)
        text = cells.as_text(column)
        return text if pa.types.is_primitive(column.type) else _escaped(text)

    def _give_back(self, edits: Edits) -> None:
        origin = edits.origin
        own = origin.source.dialect
        keeps_form = own is not None and self._suits(own, Path(origin.source.file))
        if own and not (self.has_begun or self.pending):
            self.dialect = own if keeps_form else self.dialect
            self.dialect = self.dialect if self.suffix else replace(self.dialect, encoding=UTF8)
            self.decimal_mark = origin.notation.likely_mark
        if keeps_form and origin.alone:
            self.pending.append(self.pool.submit(self._spliced, edits, origin.notation.likely_mark))
            self._emit_pending(_SPLICING_THREADS if len(edits.rows) > _MANY_EDITS else 0)
        else:
            self._write(list(zip(origin.chunk.names, self._rewritten(edits), strict=True)))

    def _suits(self, own: Dialect, source: Path) -> bool:
        """Whether the output's name allows the separator that the data has."""
        if own.is_arff or self.suffix == ".arff":
            return own.is_arff and self.suffix == ".arff"
        if self.suffix in [suffix.lower() for suffix in source.suffixes]:
            return True
        wanted = {".tsv": "\t", ".csv": ",;|"}.get(self.suffix or "")
        return wanted is None or own.separator in wanted

    def _spliced(self, edits: Edits, mark: str) -> bytes:
        """The chunk's own text, with the edits, and an apostrophe before any formula."""
        origin, places = edits.origin, CellMap(edits.origin.chunk, self.dialect)
        rows, columns, text = edits.rows, edits.columns, edits.spelled(mark)
        others: list[tuple[int, int, str]] = []
        if not self.dialect.is_arff:
            text = text if edits.words.null_count == len(text) else _escaped(text)
            rows, columns, text = _with_formulas(origin, rows, columns, text)
            others = self._formulas_outside(places)
            self.n_escaped.append(len(rows) - len(edits.rows) + len(others))
        if not len(rows) and not others:
            return places.data
        starts, ends = places.spans(rows, columns)
        more_starts, more_ends, more = zip(*others, strict=True) if others else ((), (), ())
        new = pa.concat_arrays([self._fields(text, len(origin.chunk.names)), pa.array(more, "str")])
        return splice(places.data, np.r_[starts, more_starts], np.r_[ends, more_ends], new)

    def _formulas_outside(self, places: CellMap) -> list[tuple[int, int, str]]:
        """Where an apostrophe must go in the titles, the header and the notes."""
        separator = re.escape(self.dialect.separator.encode())
        cell = re.compile(rb' *"((?:[^"]|"")*)|([^' + separator + rb"]+)")
        found = [
            (match.start(match.lastindex or 0), match[match.lastindex or 0].decode())
            for start, end in places.other_lines()
            for match in cell.finditer(places.data, start, end)
        ]
        if not found:
            return []
        runs = _are_formulas(pa.array([text for _, text in found]))
        return [(found[at][0], found[at][0], "'") for at in np.flatnonzero(runs)]

    def _rewritten(self, edits: Edits) -> list[pa.Array]:
        """The chunk's columns as text, with the edits."""
        origin, n_rows = edits.origin, len(edits.origin.chunk)
        columns = [cells.as_text(origin.chunk.column(at)) for at in range(len(origin.chunk.names))]
        if origin.notation.mark not in (None, self.decimal_mark):
            for index in origin.only_numbers:
                plain = cells.as_text(cells.as_arrow(origin.numbers[index]))
                columns[index] = pc.replace_substring(plain, ".", self.decimal_mark)
        edited = np.zeros(n_rows * len(columns), bool)
        edited[edits.columns * n_rows + edits.rows] = True
        text = pc.replace_with_mask(
            pa.concat_arrays(columns), edited, edits.spelled(self.decimal_mark)
        )
        trusted = origin.only_numbers - set(edits.columns[mask(edits.words.is_valid())])
        parts = (text[index * n_rows : (index + 1) * n_rows] for index in range(len(columns)))
        return [part if at in trusted else _escaped(part) for at, part in enumerate(parts)]

    def _fields(self, text: pa.Array, width: int = 2) -> pa.Array:
        """Cells as they stand between separators."""
        separator, quote = self.dialect.separator, self.dialect.quote
        # An empty cell would vanish from aligned text, and from a table of one column.
        gap = "?" if self.dialect.is_arff else "NaN" if separator == " " or width == 1 else ""
        text = text.fill_null(gap)
        if not joined(text).translate(None, _PLAIN_NUMERALS):
            return text
        # A spreadsheet may split text at any usual separator, but a decimal comma needs no quotes.
        risky = rf"[\x{{{ord(separator):x}}}{quote}\r\n;\t]|,\D|\D,"
        risky += r"|[ %{\\]" * self.dialect.is_arff
        if not (needy := mask(pc.match_substring_regex(text, risky))).any():
            return text
        inner = text.filter(needy)
        for plain, escaped in (_ARFF_ESCAPES if self.dialect.is_arff else {'"': '""'}).items():
            inner = pc.replace_substring(inner, plain, escaped)
        return pc.replace_with_mask(
            text, needy, pc.binary_join_element_wise(quote, inner, quote, "")
        )

    def _emit_pending(self, n_left: int) -> None:
        while len(self.pending) > n_left:
            data = self.pending.popleft().result()
            plain = self.suffix is not None or b"\r" not in data
            self._emit(data if plain else unify_line_ends(data.decode()).encode())

    def _emit(self, data: bytes) -> None:
        encoding = self.dialect.encoding
        if self.suffix is None and data.translate(None, _PLAIN_TEXT):
            # Spell out what a terminal would obey, apart from tabs and line breaks.
            data = re.sub(r"[^\t\n -~]+", lambda run: printable(run[0]), data.decode()).encode()
        elif encoding.codec.name != "utf-8":
            data = encoding.encode(data.decode())
        self.file.write(data if self.has_begun else encoding.bom + data)
        self.has_begun = True


def _are_formulas(text: pa.Array) -> np.ndarray:
    """Mark the cells that a spreadsheet would run."""
    first = pc.binary_slice(text.cast(pa.binary()), 0, 1)  # A pattern is slow to try on every cell.
    found = mask(pc.is_in(first, _FORMULA_STARTS)).copy()
    if found.any():
        found[found] = matches(text.filter(found), _FORMULA)
        found[found] = ~matches(pc.ascii_lower(cells.trimmed(text.filter(found))), _HARMLESS)
    return found


def _escaped(text: pa.Array) -> pa.Array:
    runs = _are_formulas(text)
    return (
        pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text) if runs.any() else text
    )


def _with_formulas(
    origin: Origin, rows: np.ndarray, columns: np.ndarray, text: pa.Array
) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Add to these edits the other cells that a spreadsheet would run, with an apostrophe."""
    for index, column in enumerate(origin.chunk.cells):
        if index not in origin.only_numbers and len(found := np.flatnonzero(_are_formulas(column))):
            found = np.setdiff1d(found, rows[columns == index])
            rows, columns = np.r_[rows, found], np.r_[columns, np.full(len(found), index)]
            text = pa.concat_arrays([text, _escaped(column.take(found))])
    return rows, columns, text
