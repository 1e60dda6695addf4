"""Rows at the end of a table that are not data."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from lattinet._spelling import is_missing, trim
from lattinet._text import count
from lattinet.columns.cells import as_text, floats, is_number
from lattinet.errors import InputError
from lattinet.io.tables.chunk import Chunk, Excerpt

MOST_NOTES = 30  # Rows.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|totale|итого|合计|合計|总计|합계", re.I)
_NOTE = re.compile(
    r"(?i)((foot)?notes?|(data )?sources?|n\.?b\.?|quellen?|fuentes?|notas?|fontes?|hinweis"
    r"|注|来源|资料来源|出典)( \d+)?\s?[:\uff1a]|[*†‡©]+ ?[^\W\d]+ \w|[(\[]\w[)\]] [^\W\d]+ \w"
)


def above_notes(lines: Sequence[str]) -> int:
    """How many of a short file's lines come before a note, and so show what its table is like."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for position, at in list(enumerate(filled))[-MOST_NOTES:]:
        if _NOTE.match(lines[at].lstrip('" ')):
            # A note may stand above the table too, with more rows and more numbers below it.
            above, below = filled[:position], filled[position + 1 :]
            digits = [
                sum(bool(re.search(r"\d", lines[i])) for i in side) for side in (above, below)
            ]
            is_table = len(above) > max(len(below), 1) or digits[0] > 2
            if is_table and digits[0] >= 2 * digits[1]:
                return at
    return len(lines)


def without_footer(
    chunks: Iterator[Chunk],
    notes: list[str],
    given: int | None,
    excerpt: Callable[[int | None], Excerpt | None] = lambda stop: None,
) -> Iterator[Chunk]:
    """Leave out the `given` number of last rows, or else notes and a row of totals.

    Each chunk gets the `excerpt` that stops at the next one's first line, or at the file's end.
    """
    held: list[Chunk] = []
    is_whole = True
    for chunk in chunks:
        held.append(chunk)
        while sum(map(len, held[1:])) > max(given or 0, MOST_NOTES):
            done = _regular(held.pop(0))
            yield replace(done, excerpt=excerpt(int(held[0].places.marks[0])))
            is_whole = False
    if not held:
        return
    last = reduce(Chunk.followed_by, held)
    stop = _notes_start(last) if given is None else max(len(last) - given, 0)
    if stop < len(last):
        notes.append(f"{count(len(last) - stop, last.places.unit)} below the table skipped")
    if given is None and stop > 1 and _is_total(last, stop - 1, is_whole):
        stop -= 1
        notes.append(f"totals in {last.places.unit} {last.places.marks[stop]} skipped")
    if stop:
        remedy = " If notes start there, pass --skip-footer with their number of rows."
        last = _regular(last if stop == len(last) else last.take(np.arange(stop)), remedy)
        yield replace(last, excerpt=excerpt(None))


def _regular(chunk: Chunk, remedy: str = "") -> Chunk:
    for line, complaint in chunk.ragged.items():
        if line <= chunk.places.marks[-1]:
            raise InputError(complaint + remedy)
    return chunk


def _row(chunk: Chunk, row: int) -> dict[int, str]:
    values = (
        column[row] if isinstance(column, pa.StringArray) else as_text(column[row : row + 1])[0]
        for column in chunk.cells
    )
    cells = (trim(value.as_py() or "") for value in values)
    return {index: cell for index, cell in enumerate(cells) if cell}


def _notes_start(chunk: Chunk) -> int:
    """Where the notes start, among the last rows that hold one text each."""
    lines, texts = chunk.places.marks, {}
    for row in range(len(chunk) - 1, max(len(chunk) - 1 - MOST_NOTES, 0), -1):
        (index, text), *others = _row(chunk, row).items()
        labelled = _NOTE.match(text) and not any(is_number(cell) for _, cell in others)
        if is_number(text) or (others and not labelled):
            break
        texts[row] = index, text
    for row, (index, text) in sorted(texts.items()):
        above = as_text(chunk.column(index)[max(min(texts) - 1000, 0) : min(texts)]).drop_null()
        if _NOTE.match(text) and not any(map(_NOTE.match, above.to_pylist())):
            return row
        if len(chunk.names) == 1:
            continue
        n_words = len(text.split())
        longer = n_words - max((len(cell.split()) for cell in above.to_pylist()), default=n_words)
        steps = np.diff(lines[max(row - 2, 0) : row + 1])
        follows_blank, ragged = steps[-1] > steps[0], lines[row] in chunk.ragged
        # A short row with numbers in it may be data that has lost its separators.
        is_sentence = longer > 2 and not (ragged and any(map(is_number, text.split())))
        if is_sentence or (follows_blank and longer > 0):
            return row
        if longer > 0 and index == 0 and not ragged:
            raise InputError(
                f"{chunk.places.name(row)} could be a note or data: {text[:60]!r}. Pass "
                f"--skip-footer {len(chunk) - row} if notes start there, or else --skip-footer 0."
            )
    return len(chunk)


def _is_too_small_for_a_sum(chunk: Chunk, row: int, index: int) -> bool:
    """Whether a plain number is less than another above it, and none of those is negative."""
    try:
        *above, value = floats(chunk.column(index)[: row + 1])
    except (ValueError, pa.ArrowNotImplementedError):
        return False
    return bool(above and np.fmin.reduce(above) >= 0 and value < np.fmax.reduce(above))


def _is_total(chunk: Chunk, row: int, whole: bool) -> bool:
    cells = _row(chunk, row)
    words = {i: cell for i, cell in cells.items() if not is_number(cell) and not is_missing(cell)}
    if chunk.places.marks[row] in chunk.ragged:
        return False
    if len(words) == 1 < len(cells):
        ((index, word),) = words.items()
        if not _TOTAL.fullmatch(word) or word in chunk.column(index)[:row].to_pylist():
            return False
        if all(_is_too_small_for_a_sum(chunk, row, at) for at in cells if at != index):
            raise InputError(
                f"{chunk.places.name(row)} could be totals or data: it says {word!r}, and is no "
                "sum. Pass --skip-footer with the number of rows to leave out, which may be 0."
            )
        return True
    # A row with no label is totals only if two or more cells are sums of five or more values.
    if words or not whole or row < 5 or len(cells) < 2:
        return False
    for index, cell in cells.items():
        try:
            above, total = chunk.column(index)[:row].cast(pa.float64()), float(cell)
        except (ValueError, pa.ArrowNotImplementedError):
            return False
        values = above.drop_null().to_numpy()
        with np.errstate(all="ignore"):
            if np.count_nonzero(values) < 5 or not abs(values.sum() - total) < 1e-9 * abs(total):
                return False
    return True
