"""Telling the header from the titles above it, and from a first row of data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile, tee
from statistics import median_high, mode
from typing import NamedTuple

from lattinet._spelling import is_missing
from lattinet._text import count
from lattinet.columns.cells import is_number
from lattinet.errors import InputError

_SAMPLE_COLUMNS = 100  # At each end of a wide table.
_MAJORITY = 3  # A verdict needs this many columns in favour for each one against.
_WORD_AMONG_NUMBERS = 0.003  # An upper bound on its probability, however short the table.
_PLAIN_NUMBERS = re.compile(r"(?:-?\d{1,40}+(?:\.\d{1,40}+)?(?:\n|$))++")
_COMMENT = re.compile(r"#(?!N/A)|```|sep=")


class Row(NamedTuple):
    """A row that is not empty, and its line, which counts from 1."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether it starts as comments do."""
        return bool(_COMMENT.match(self.cells[0]))


class Resemblance(NamedTuple):
    """How a row compares with those below it, in the columns whose values or shapes repeat.

    `alike` and `unlike` count its cells. `chance` is the probability that a row of data has cells
    as unlike as these, and is 1 if the row has a number in a column of numbers.
    """

    alike: int
    unlike: int
    chance: float

    @property
    def is_unlike(self) -> bool:
        """Whether the unlike cells clearly outnumber the others."""
        return self.unlike >= _MAJORITY * self.alike


def likeness(cells: list[str], below: list[Row]) -> Resemblance:
    """Compare a row's cells with their columns."""
    alike, unlike, chance, has_number = 0, 0, 1.0, False
    for index, cell in enumerate(cells[:_SAMPLE_COLUMNS]):
        if is_missing(cell) or has_number:
            continue
        column = (row.cells[index] for row in below if index < len(row.cells))
        shapes = Counter(_shape(each) for each in column if not is_missing(each))
        numeric = 2 * shapes["0"] > shapes.total()
        # Good and Turing's estimate of how often a value is new.
        novelty = (sum(times == 1 for times in shapes.values()) + 1) / (shapes.total() + 1)
        if _shape(cell) in shapes:
            alike, has_number = alike + 1, numeric and is_number(cell)
        elif numeric and re.search(r"[^\W\d]|[%$€£°]", cell):
            unlike, chance = unlike + 1, chance * min(novelty, _WORD_AMONG_NUMBERS)
        elif novelty < 0.5 and not numeric:
            unlike, chance = unlike + 1, chance * novelty
    return Resemblance(alike, unlike, 1 if has_number else chance)


def has_subheadings(header: list[str], below: list[Row]) -> bool:
    """Whether numbers under a repeated name, such as years, may be what tells its columns apart."""
    times = Counter(header)
    repeated = [at for at, name in enumerate(header[: len(below[0].cells)]) if times[name] > 1]
    columns = [_values(c for row in below for c in row.cells[at : at + 1]) for at in repeated]
    return bool(columns) and all(len(each) > 2 and _is_far(each[0], each[1:]) for each in columns)


def _shape(cell: str) -> str:
    """Numbers are all alike, and so are dates or quantities that are written in one way."""
    if is_number(cell):
        return "0"
    return cell.casefold() if cell[0].isalpha() else re.sub(r"\d+(?:[.,]\d+)*", "0", cell)


class Body:
    """What the rows look like well below the top, against which the first rows are judged."""

    def __init__(self, rows: list[Row]) -> None:
        self.length = mode(len(row.cells) for row in reversed(rows))
        self.filled = median_high(_filled(row.cells) for row in rows)
        self.has_comments = 2 * sum(row.is_comment for row in rows) <= len(rows)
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
        """The index of the first row after titles, comments and group headings."""
        plain = [
            index for index, row in enumerate(rows) if not (self.has_comments and row.is_comment)
        ]
        whole, again = tee(index for index in plain if self._is_complete(rows[index].cells))
        names = list(takewhile(lambda index: self._has_only_names(rows[index].cells), whole))
        if names:
            # Lines such as "Site,North" can look like a header, but an empty line follows them.
            after_gap = [i for i in names[1:] if rows[i].line > rows[i - 1].line + 1]
            return after_gap[-1] if after_gap and self.numeric else names[0]
        complete = next(again, None)
        dense = (i for i in plain if i == complete or 2 * _filled(rows[i].cells) > self.filled)
        start = next(dense, 0)
        above = rows[start - 1].cells
        # NumPy and gnuplot write the header as a comment.
        if start and above[0].startswith("#") and self._is_complete(self.uncommented(above)):
            return start - 1
        return start

    def is_header(self, top: Row, below: list[Row], place: str) -> bool:
        """Whether the top row names the columns."""
        cells = top.cells
        if not self.numeric and len(cells) == self.length:
            found = likeness(cells, below)
            if found.alike and found.alike >= _MAJORITY * found.unlike:
                return False
            repeats = len(set(cells) - {""}) < _filled(cells)
            if not found.is_unlike or (repeats and not found.unlike):
                raise _undecided(cells, place)
            if found.unlike:
                return True
        if not self.numeric or len(cells) != self.length:
            return not all(is_number(cell) or is_missing(cell) for cell in cells)
        numbers = [index for index in self.numeric if is_number(cells[index])]
        words = [i for i in self.numeric if i not in numbers and not is_missing(cells[i])]
        if not numbers:
            return bool(words) or (not all(map(is_missing, cells)) and not self._recurs(top, below))
        whole = all(cells[index].isdecimal() for index in numbers)
        if len(words) > len(numbers) or (len(words) == len(numbers) and whole):
            return True
        has_text = any(not is_number(cell) and not is_missing(cell) for cell in cells)
        if has_text and self._recurs(top, below):
            return False
        verdict = _are_names(cells, numbers, below, has_text)
        if verdict is None or (words and not verdict):
            raise _undecided(cells, place)
        return verdict

    def is_data(self, cells: list[str]) -> bool:
        """Whether a row, however sparse, has the table's shape and numbers."""
        values = [cells[i] for i in self.numeric if i < len(cells) and not is_missing(cells[i])]
        return len(cells) == self.length and bool(values) and all(map(is_number, values))

    def refuse_short_header(self, above: Row, top: Row, file: str) -> None:
        """Refuse to pass over, as a title, what may be a row or a header with too few cells."""
        if above.line + 1 < top.line or len(above.cells) >= self.length or above.is_comment:
            return
        if len(above.cells) == self.length - 1 or all(map(is_number, above.cells)):
            raise InputError(
                f"{file}, line {above.line} has {count(len(above.cells), 'cell')}, and the lines "
                f"below have {self.length}. If it is a title, pass --skip-rows {above.line}. "
                "If the commas are decimal marks, pass --decimal comma."
            )

    def uncommented(self, cells: list[str]) -> list[str]:
        """A header without the "# " before it, unless that says "number of"."""
        if cells[0] == "#" and len(cells) == self.length + 1:
            return cells[1:]
        return [re.sub("^# (?!of )", "", cells[0]), *cells[1:]]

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


def _undecided(cells: list[str], place: str) -> InputError:
    return InputError(
        f"{place} could be column names or data: {', '.join(cells[:4])[:80]}. "
        "Pass --header or --no-header."
    )


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _holds_numbers(cells: Sequence[str]) -> bool:
    if _PLAIN_NUMBERS.fullmatch("\n".join(cells)):
        return True
    present = {cell: times for cell, times in Counter(cells).items() if not is_missing(cell)}
    n_numbers = sum(times for cell, times in present.items() if is_number(cell))
    return bool(present) and 2 * n_numbers >= sum(present.values())


def _are_names(
    cells: list[str], numbers: list[int], below: list[Row], has_text: bool
) -> bool | None:
    """Whether the top row's numbers are names: years, wavelengths, or pandas' 0, 1, 2.

    None means that they could be either. `has_text` says that the row has text too.
    """
    written = [cells[index] for index in numbers]
    values = _values(written)
    steps = {right - left for left, right in pairwise(values[: _SAMPLE_COLUMNS // 2])}
    if len(values) < len(numbers) or min(steps, default=1) <= 0:
        return False
    columns = [_values(cell for row in below for cell in row.cells[i : i + 1]) for i in numbers]
    following = [column[0] for column in columns if column]
    if len(steps) == 1 < len(values) - 1 and steps == {b - a for a, b in pairwise(following)}:
        return False  # The next row counts up in the same way.
    apart = all(map(_is_far, values, columns))
    fractions = all(2 * sum(value % 1 > 0 for value in column) > len(column) for column in columns)
    unlike = apart or (fractions and all(cell.isdecimal() for cell in written))
    if written[:9] == list("012345678"[: len(written)]):
        if not cells[0] or len(values) > 4 or (unlike and len(values) > 2):
            return True
        return None if unlike and len(values) > 1 and len(below) > 2 else False
    if unlike and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in written):
        return has_text or None
    several = len(values) > 2
    if several and has_text and len(steps) == 1:
        return (apart and len(below) > 4) or None
    return None if several and unlike and len(below) > 4 else False


def _values(cells: Iterable[str]) -> list[float]:
    """Rough values, of those cells that are plainly numbers."""
    plain = (cell.replace(",", ".") for cell in cells)
    return [float(cell) for cell in plain if re.fullmatch(r"-?\d+\.?\d*([eE][+-]?\d+)?", cell)]


def _is_far(value: float, column: list[float]) -> bool:
    """Whether a value lies well outside its column."""
    low, high = min(column, default=0), max(column, default=0)
    reach = max(high - low, abs(value) / 2)
    return not low - reach <= value <= high + reach
