"""Where the table lies among the rows of a text file or a sheet: its header and its edges."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from lattinet._spelling import PADDING, clean_label, fold, trim
from lattinet._text import count, listing
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.options import ReadOptions
from lattinet.io.tables.chunk import default_names
from lattinet.io.tables.layout.header import Body, Row, has_subheadings, likeness

SAMPLE_ROWS = 200
# A row under the header holds more names if the probability that it is data is under the first of
# these. Between the two, the reader asks.
_SURELY_NAMES, _PERHAPS_NAMES = 1e-4, 1e-2
# Under a header: a ruled line, or a row of units that says there are none.
_RULE = re.compile(r"[-=+: ]+")


class NoRowsError(InputError):
    """A file with no data in it, which is no fault in one partition of many."""


@dataclass(frozen=True)
class Layout:
    """`span` holds the table's columns, and `lengths` the numbers of cells that a row may have."""

    names: list[str]
    has_header: bool
    first_line: int
    span: slice
    lengths: tuple[int, ...]
    notes: list[str]


def find_layout(rows: list[Row], options: ReadOptions, file: str, unit: str) -> Layout:
    """Work out the layout from the first rows. `unit` is "line" or "row", for messages."""
    if not rows:
        raise NoRowsError(f"{file} is empty. Give a table with at least one row.")
    check_width(max(len(row.cells) for row in rows), file)
    gaps = {trim(marker).lower() for marker in options.missing}
    rows = [Row(line, [cell.strip(PADDING) for cell in cells]) for line, cells in rows]
    for _, cells in rows if gaps else ():
        cells[:] = ["NA" if cell and cell.lower() in gaps else cell for cell in cells]
    body = Body(rows[(len(rows) + 1) // 2 :] or rows)
    named = _row_of_names(rows, options.names)
    start = 0
    if options.skip_rows is None:
        start = body.find_start(rows) if named is None else named
    n_more = (options.header_rows or 1) - 1
    for _ in range(n_more):  # The row that was found may be the header's last, and not its first.
        last = start + n_more
        if start and last < len(rows) and likeness(rows[last].cells, rows[last + 1 :]).chance == 1:
            start -= 1
    top, below = rows[start], rows[start + 1 :]
    has_header = True if options.header is None and options.header_rows else options.header
    if has_header is None:
        has_header = start == named or body.is_header(top, below, f"{file}, {unit} {top.line}")
    if not has_header:
        while start and body.is_data(rows[start - 1].cells):
            start -= 1
        if start and options.header is None:
            body.refuse_short_header(rows[start - 1], rows[start], file)
        top, below = rows[start], rows[start:]
    if has_header and below and _RULE.fullmatch("".join(below[0].cells)):
        below = below[1:]
    header = body.uncommented(top.cells) if has_header else []
    if has_header:
        if options.header_rows is None:
            n_more = _count_more_names(header, below, f"{file}, {unit}")
        header, below = _completed(header, below[:n_more]), below[n_more:]
    if not below:
        raise NoRowsError(f"{file} has a header and no rows of data.")

    if has_header:
        length = mode(len(row.cells) for row in below)
        # R and pandas number the rows, and give that column no cell in the header.
        numbered = " ".join(row.cells[0] for row in below[:5]) in ("0 1 2 3 4", "1 2 3 4 5")
        if numbered and 1 < len(header) == length - 1:
            header = ["", *header]
        used = [index for index, name in enumerate(header) if name]
        used += [index for index in body.mostly_filled if index < len(header)]
    else:
        length = body.length
        used = [i for row in below for i, cell in enumerate(row.cells[:length]) if cell]
    span = slice(min(used, default=0), max(used, default=0) + 1)
    if has_header:
        names = clean_names(header[span])
        lengths: tuple[int, ...] = (max(length, span.stop), len(header), span.stop)
    else:
        names, lengths = default_names(span.stop - span.start), (length,)
    notes = [f"{count(start, unit)} above the table skipped"] if start else []
    notes += [f"{n_more + 1} header {unit}s"] * bool(n_more) if has_header else ["no header"]
    notes += _repeats(header[span], names, options, f"{file}, {unit} {top.line}")
    return Layout(names, has_header, below[0].line, span, lengths, notes)


def _count_more_names(header: list[str], below: list[Row], place: str) -> int:
    """How many rows under the header hold more names, such as units or a survey's questions."""
    for at, row in enumerate(below[:3]):
        # Under an empty name, a survey puts the very answer that the column then holds.
        named = [cell if name else "" for name, cell in zip(header, row.cells, strict=False)]
        found = likeness(named, below[at + 1 :])
        is_names = found.unlike >= 2 and found.is_unlike and found.chance <= _PERHAPS_NAMES
        if not is_names and (at or not has_subheadings(header, below)):
            return at
        if not is_names or found.chance > _SURELY_NAMES:
            raise InputError(
                f"{place} {row.line} could be more column names or data: "
                f"{', '.join(row.cells[:4])[:80]}. Pass --header-rows {at + 2} if it is names, "
                f"or else --header-rows {at + 1}."
            )
    return min(len(below), 3)


def _completed(header: list[str], more: list[Row]) -> list[str]:
    """Where the top row has an empty or repeated name, use its group's and the row below."""
    names, group, times = [], "", Counter(header)
    for index, name in enumerate(header):
        lower = next((cell for row in more for cell in row.cells[index : index + 1] if cell), "")
        group = name or group
        joined = f"{group}: {lower}" if group and lower else lower or name
        names.append(name if name and times[name] == 1 else joined)
    return names


def _row_of_names(rows: list[Row], names: Sequence[str]) -> int | None:
    """The row that has a fitted model's column names, which is the header beyond doubt."""
    wanted = set(map(fold, names[:20]))
    top = enumerate(rows[:20] if names else ())
    return next((index for index, row in top if wanted <= set(map(fold, row.cells))), None)


def check_width(width: int, file: str) -> None:
    """Refuse a table with too many columns."""
    if width > limits.COLUMNS:
        raise InputError(
            f"{file} has {width:,} columns; the limit is {limits.COLUMNS:,}. "
            "Put one sample in each row."
        )


def clean_names(header: Sequence[str]) -> list[str]:
    """Tidy the column names, and number those that repeat as pandas does: a, a.1, a.2."""
    names = [_tidy(name) or f"Unnamed: {index}" for index, name in enumerate(header)]
    taken, repeats = set(names), Counter[str]()
    for index, name in enumerate(names):
        if repeats[name]:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[index] = f"{name}.{repeats[name]}"
        repeats[name] += 1
    return names


def _tidy(name: str) -> str:
    return " ".join(clean_label(name).split())


def _repeats(header: list[str], names: list[str], options: ReadOptions, place: str) -> list[str]:
    """Notes on the columns that were numbered. A model must know which of them it wants."""
    changed = ((_tidy(old), new) for old, new in zip(header, names, strict=False) if old != new)
    renamed = {new: old for old, new in changed if old and old != new}
    wanted = set(options.names)
    for old in renamed.values():
        if old in wanted and wanted.isdisjoint(renamed):
            raise InputError(f"{place} has two columns called {old!r:.80}. Rename or delete one.")
    return [f"repeated names read as {listing(list(renamed))}"] if renamed else []
