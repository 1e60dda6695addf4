"""Replacing cells in a file's own text, so that every other byte stays as it is."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.io.tables.chunk import Chunk
from lattinet.io.tables.formats.rows import arff_spans
from lattinet.io.tables.storage import Dialect

_LF, _CR = b"\n\r"


class CellMap:
    """Where a chunk's lines and cells lie in its excerpt, which is held as UTF-8 in `data`.

    The text is cut into pieces at every separator and line end, quoted or not. A cell then takes
    one piece, and one more for each such character in its value, so no quotes need be parsed.
    """

    def __init__(self, chunk: Chunk, dialect: Dialect) -> None:
        assert chunk.excerpt is not None
        self.chunk, self.dialect = chunk, dialect
        self.data = chunk.excerpt.text.encode()
        self.first_lines = chunk.places.marks - chunk.excerpt.line
        self.may_span = dialect.separator == " " or b'"' in self.data
        self.only_rows = chunk.excerpt.n_lines == len(chunk) and self.data.endswith(b"\n")

    @cached_property
    def codes(self) -> np.ndarray:
        """The bytes, and a last line end."""
        return np.frombuffer(self.data + b"\n", np.uint8)

    @cached_property
    def line_ends(self) -> np.ndarray:
        """Marks the last byte of each line."""
        ends = self.codes == _LF
        if b"\r" in self.data:
            ends[:-2] |= (self.codes[:-2] == _CR) & (self.codes[1:-1] != _LF)
        return ends

    @cached_property
    def line_starts(self) -> np.ndarray:
        """Where each line starts."""
        return np.r_[0, np.flatnonzero(self.line_ends) + 1]

    def other_lines(self) -> list[tuple[int, int]]:
        """The start and end of each line that is no part of a row: titles, the header and notes."""
        if self.only_rows:
            return []
        covered = np.zeros(len(self.line_starts), np.int64)
        n_lines = 1
        if self.may_span:
            n_lines = 1 + self._count("\n").sum(axis=0)
        covered[self.first_lines] += 1
        covered[self.first_lines + n_lines] -= 1
        lines = np.flatnonzero(np.cumsum(covered)[:-1] == 0)
        starts, ends = self.line_starts[lines], self.line_starts[lines + 1] - 1
        return [
            span for span in zip(starts.tolist(), ends.tolist(), strict=True) if span[1] > span[0]
        ]

    def spans(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and end of each of these cells."""
        separator = self.dialect.separator
        if self.dialect.is_arff:
            return self._arff_spans(rows, columns)
        if separator == " ":
            blank = np.isin(self.codes, list(b" \t\r\n"))
            starts, ends = np.flatnonzero(np.diff(blank, prepend=True)).reshape(-1, 2).T
        else:
            ends = np.flatnonzero(self.line_ends | (self.codes == ord(separator)))
            starts = np.r_[0, ends[:-1] + 1]
            if b"\r" in self.data:
                ends -= (self.codes[ends] == _LF) & (self.codes[ends - 1] == _CR)
        first = np.searchsorted(starts, self.line_starts[self.first_lines])[rows]
        first = last = first + self.dialect.indent + columns
        if self.may_span:
            inner = (
                self._count(" ") if separator == " " else self._count(separator) + self._count("\n")
            )
            last = first + np.cumsum(inner, axis=0)[columns, rows]
            first = last - inner[columns, rows]
        return starts[first], ends[last]

    def _arff_spans(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spans = np.zeros((len(self.chunk), len(self.chunk.names), 2), np.int64)
        for row in np.unique(rows):
            start, end = self.line_starts[self.first_lines[row] + np.arange(2)]
            # Any byte outside ASCII becomes one character, so that the spans count bytes.
            line = self.data[start:end].decode("ascii", "replace")
            found = arff_spans(line, self.dialect.separator)[: spans.shape[1]]
            spans[row] = start + np.array(found)
        return spans[rows, columns, 0], spans[rows, columns, 1]

    def _count(self, character: str) -> np.ndarray:
        """How often each cell has a character, or a run of blanks, in columns by rows."""
        text = pa.concat_arrays(self.chunk.cells)
        if character == " ":
            found = pc.count_substring_regex(text, r"[ \t\n]+")
        else:
            found = pc.count_substring(text, character)
        return found.fill_null(0).to_numpy().reshape(-1, len(self.chunk))


def splice(data: bytes, starts: np.ndarray, ends: np.ndarray, new: pa.Array) -> bytes:
    """Put each new text in the place of `data[start:end]`."""
    order = np.argsort(starts, kind="stable")
    edges = np.empty(2 * len(order) + 2, np.int32)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, starts[order], ends[order], len(data)
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    old = pa.Array.from_buffers(pa.string(), len(edges) - 1, buffers)
    pieces = np.arange(len(old), dtype=np.int32)
    pieces[1::2] = len(old) + order
    return joined(pa.concat_arrays([old, new]).take(pieces))


def joined(text: pa.Array) -> bytes:
    """All of an array's text, end to end."""
    _, offsets, data = text.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return data[start:end].to_pybytes() if end > start else b""
