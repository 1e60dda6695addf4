"""Where the table lies among the rows of a text file or a sheet: its header, edges and footer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_high, mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lattinet._text import count
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.options import ReadOptions
from lattinet.io.tables.cells import clean_label, is_missing, is_number, trim
from lattinet.io.tables.chunk import Chunk, default_names

SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 100
_COMMENT = re.compile(r"#(?!N/A)|```|sep=")
# Under a header: a ruled line, or a row of units that says there are none.
_RULE = re.compile(r"[-=+: ]+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|totale|итого|合计|合計|总计|합계", re.I)


class NoRowsError(InputError):
    """A file with no data in it, which is no fault in one partition of many."""


class Row(NamedTuple):
    """A row that is not empty, and its line, which counts from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """`span` holds the table's columns, and `lengths` the numbers of cells that a row may have."""

    names: list[str]
    has_header: bool
    first_line: int
    span: slice
    lengths: tuple[int, ...]
    notes: list[str]


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row starts as remarks do."""
    return bool(_COMMENT.match(cells[0]))


def find_layout(rows: list[Row], options: ReadOptions, file: str, unit: str) -> Layout:
    """Work out the layout from the first rows. `unit` is "line" or "row", for messages."""
    if not rows:
        raise NoRowsError(f"{file} is empty. Give a table with at least one row.")
    check_width(max(len(row.cells) for row in rows), file)
    rows = [Row(line, [trim(cell) for cell in cells]) for line, cells in rows]
    body = _Body(rows[(len(rows) + 1) // 2 :] or rows)
    start = 0 if options.skip_rows is not None else body.find_start(rows)
    top, below = rows[start], rows[start + 1 :]
    has_header = options.header
    if has_header is None:
        has_header = body.is_header(top, below, f"{file}, {unit} {top.line}")
    if not has_header:
        while start and body.is_data(rows[start - 1].cells):
            start -= 1
        if start and options.header is None:
            body.refuse_short_header(rows[start - 1], rows[start], file)
        top, below = rows[start], rows[start:]
    if has_header and below and _RULE.fullmatch("".join(below[0].cells)):
        below = below[1:]
    if not below:
        raise NoRowsError(f"{file} has a header and no rows of data.")

    header = body.uncommented(top.cells) if has_header else []
    if has_header:
        length = mode(len(row.cells) for row in below)
        used = [index for index, name in enumerate(header) if name]
        used += [index for index in body.mostly_filled if index < len(header)]
    else:
        length = body.length
        used = [i for row in below for i, cell in enumerate(row.cells[:length]) if cell]
    span = slice(min(used, default=0), max(used, default=0) + 1)
    if has_header:
        names = clean_names(header[span], f"{file}, {unit} {top.line}")
        lengths: tuple[int, ...] = (max(length, span.stop), len(header), span.stop)
    else:
        names, lengths = default_names(span.stop - span.start), (length,)
    notes = [f"{count(start, unit)} above the table skipped"] if start else []
    notes += [] if has_header else ["no header"]
    return Layout(names, has_header, below[0].line, span, lengths, notes)


def check_width(width: int, file: str) -> None:
    """Refuse a table with too many columns."""
    if width > limits.COLUMNS:
        raise InputError(
            f"{file} has {width:,} columns; the limit is {limits.COLUMNS:,}. "
            "Put one sample in each row."
        )


def clean_names(header: Sequence[str], place: str) -> list[str]:
    """Tidy the column names, and refuse one that appears twice."""
    names = [
        " ".join(clean_label(name).split()) or f"Unnamed: {index}"
        for index, name in enumerate(header)
    ]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        first = names.index(name)
        raise InputError(
            f"{place}: columns {first + 1} and {names.index(name, first + 1) + 1} are both called "
            f"{name!r:.80}. Rename one. If this is not the header, pass --skip-rows or --no-header."
        )
    return names


class _Body:
    """What the rows look like well below the top, against which the first rows are judged."""

    def __init__(self, rows: list[Row]) -> None:
        self.length = mode(len(row.cells) for row in reversed(rows))
        self.filled = median_high(_filled(row.cells) for row in rows)
        self.has_comments = 2 * sum(is_comment(row.cells) for row in rows) <= len(rows)
        columns = list(zip(*(r.cells for r in rows if len(r.cells) == self.length), strict=True))
        self.mostly_filled = [
            i for i, cells in enumerate(columns) if 2 * _filled(cells) > len(cells)
        ]
        self.numeric = [
            index
            for index, cells in enumerate(columns)
            if min(index, self.length - index) < _SAMPLE_COLUMNS and _holds_numbers(cells)
        ]

    def find_start(self, rows: list[Row]) -> int:
        """The index of the first row after titles, remarks and group headings."""
        plain = [
            index
            for index, row in enumerate(rows)
            if not (self.has_comments and is_comment(row.cells))
        ]
        whole = [index for index in plain if self._is_complete(rows[index].cells)]
        names = list(takewhile(lambda index: self._has_only_names(rows[index].cells), whole))
        if names:
            # Details of the export can fill a narrow table's width, but an empty line ends them.
            after_gap = [i for i in names[1:] if rows[i].line > rows[i - 1].line + 1]
            return after_gap[-1] if after_gap and self.numeric else names[0]
        complete = whole[0] if whole else None
        dense = (i for i in plain if i == complete or 2 * _filled(rows[i].cells) > self.filled)
        start = next(dense, 0)
        above = rows[start - 1].cells
        # NumPy and gnuplot write the header as a remark.
        if start and above[0].startswith("#") and self._is_complete(self.uncommented(above)):
            return start - 1
        return start

    def is_header(self, top: Row, below: list[Row], place: str) -> bool:
        """Whether the top row names the columns."""
        cells = top.cells
        if not self.numeric or len(cells) != self.length or not below:
            return not all(is_number(cell) or is_missing(cell) for cell in cells)
        numbers = [index for index in self.numeric if is_number(cells[index])]
        words = [i for i in self.numeric if i not in numbers and not is_missing(cells[i])]
        if not numbers:
            return bool(words) or (not all(map(is_missing, cells)) and not self._recurs(top, below))
        if len(words) >= len(numbers):
            return True
        # Numbers can be names too: years, wavelengths, or the 0, 1, 2 that pandas writes.
        columns = [_values(row.cells[i : i + 1] for row in below) for i in numbers]
        values = _values([cells[index]] for index in numbers)
        rising = all(left < right for left, right in pairwise(values))
        counted = [cells[index] for index in numbers[:9]] == list("012345678"[: len(numbers)])
        fractions = all(any(value % 1 for value in column) for column in columns)
        if counted and rising and (len(numbers) > 4 or (len(numbers) > 1 and fractions)):
            return True
        has_text = any(not is_number(cell) and not is_missing(cell) for cell in cells)
        if has_text and self._recurs(top, below):
            return False
        years = all(re.fullmatch(r"(19|20)\d\d", cells[index]) for index in numbers)
        apart = all(map(_stands_apart, values, columns))
        if rising and has_text and (years or words) and apart:
            return True
        if words or (rising and apart and (years or (len(numbers) > 2 and len(below) > 4))):
            raise InputError(
                f"{place} could be column names or data: {', '.join(cells[:4])[:80]}. "
                "Pass --header or --no-header."
            )
        return False

    def is_data(self, cells: list[str]) -> bool:
        """Whether a row, however sparse, has the table's shape and numbers."""
        values = [cells[i] for i in self.numeric if i < len(cells) and not is_missing(cells[i])]
        return len(cells) == self.length and bool(values) and all(map(is_number, values))

    def refuse_short_header(self, above: Row, top: Row, file: str) -> None:
        """Refuse to pass over, as a title, what may be a row or a header with too few cells."""
        if above.line + 1 < top.line or len(above.cells) >= self.length or is_comment(above.cells):
            return
        if len(above.cells) == self.length - 1 or all(map(is_number, above.cells)):
            raise InputError(
                f"{file}, line {above.line} has {count(len(above.cells), 'cell')}, and the lines "
                f"below have {self.length}. If it is a title, pass --skip-rows {above.line}. "
                "If the commas are decimal marks, pass --decimal comma."
            )

    def uncommented(self, cells: list[str]) -> list[str]:
        """A header without the "# " before it."""
        if cells[0] == "#" and len(cells) == self.length + 1:
            return cells[1:]
        return [cells[0].removeprefix("# "), *cells[1:]]

    def _is_complete(self, cells: list[str]) -> bool:
        # The first column, an index, often has no name.
        needed = self.mostly_filled[1:] or self.mostly_filled
        return all(i < len(cells) and cells[i] for i in needed) and not any(cells[self.length :])

    def _has_only_names(self, cells: list[str]) -> bool:
        names = [cells[index] for index in self.numeric if index < len(cells) and cells[index]]
        return not any(map(is_number, names)) and not all(map(is_missing, names))

    def _recurs(self, top: Row, below: list[Row]) -> bool:
        """Whether the top row's text is found again beneath it, as a label would be."""
        return any(
            row.cells[index : index + 1] == [cell]
            for index, cell in enumerate(top.cells)
            if not is_missing(cell) and not is_number(cell)
            for row in below
        )


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _holds_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and 2 * sum(map(is_number, present)) >= len(present)


def _values(cells: Iterator[Sequence[str]]) -> list[float]:
    """The first of each group as a rough number, where it is one."""
    plain = (group[0].replace(",", ".") for group in cells if group)
    return [float(cell) for cell in plain if re.fullmatch(r"-?\d+\.?\d*([eE][+-]?\d+)?", cell)]


def _stands_apart(value: float, column: list[float]) -> bool:
    """Whether a value is unlike its column: far outside it, or whole among fractions."""
    low, high = min(column, default=0), max(column, default=0)
    far = not low - (high - low) <= value <= high + (high - low)
    return far or (value >= 1900 and not value % 1 and all(cell % 1 for cell in column))


def without_footer(chunks: Iterator[Chunk], notes: list[str]) -> Iterator[Chunk]:
    """Leave out a last row of totals, and remarks that stand apart below the table."""
    last, whole = next(chunks, None), True
    for chunk in chunks:
        assert last is not None
        yield last
        last, whole = chunk, False
    if last is None:
        return
    stop = _remarks_start(last)
    if stop < len(last):
        notes.append(f"{count(len(last) - stop, last.places.unit)} below the table skipped")
    if stop > 1 and _is_total(last, stop - 1, whole):
        stop -= 1
        notes.append(f"totals in {last.places.unit} {last.places.marks[stop]} skipped")
    yield last if stop == len(last) else last.take(np.arange(stop))


def _row(chunk: Chunk, row: int) -> dict[int, str]:
    cells = (trim(column[row].as_py() or "") for column in chunk.cells)
    return {index: cell for index, cell in enumerate(cells) if cell}


def _remarks_start(chunk: Chunk) -> int:
    lines, start = chunk.places.marks, len(chunk)
    for row in range(len(chunk) - 1, max(len(chunk) - 20, 0), -1):
        cells = list(_row(chunk, row).values())
        if len(chunk.names) < 3 or len(cells) > 1 or " " not in cells[0]:
            break
        if lines[row] > lines[row - 1] + 1:
            start = row
    return start


def _is_total(chunk: Chunk, row: int, whole: bool) -> bool:
    cells = _row(chunk, row)
    words = {i: cell for i, cell in cells.items() if not is_number(cell) and not is_missing(cell)}
    if len(words) == 1 < len(cells):
        ((index, word),) = words.items()
        return bool(_TOTAL.fullmatch(word)) and word not in chunk.column(index)[:row].to_pylist()
    # With no word to say so, only the arithmetic can, and it must be beyond coincidence.
    if words or not whole or row < 5 or len(cells) < 2:
        return False
    for index, cell in cells.items():
        try:
            above, total = chunk.column(index)[:row].cast(pa.float64()), float(cell)
        except ValueError:
            return False
        values = above.drop_null().to_numpy()
        with np.errstate(all="ignore"):
            if np.count_nonzero(values) < 5 or not abs(values.sum() - total) < 1e-9 * abs(total):
                return False
    return True
