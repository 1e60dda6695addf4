"""JSON Lines, and JSON that holds a table."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.options import ReadOptions
from lattinet.io.places import Places
from lattinet.io.tables.chunk import Chunk, Excerpt, Source, default_names
from lattinet.io.tables.formats.decoding import Lines
from lattinet.io.tables.formats.nesting import find_table
from lattinet.io.tables.layout import NoRowsError, check_width, clean_names

_COMMENTS = r"(?:\s|(?:#|//|```).*+)*+"
_OBJECT = r'\{\s*(?:"(?:\\.|[^"\\])*+"\s*:|\})'
_VALUE = r'(?:-?\d[\d.eE+-]*+|"(?:\\.|[^"\\])*+"|null|true|false|NaN)'
_ROW = rf"\[\s*{_VALUE}(?:\s*,\s*{_VALUE})*+\s*\][ \t]*(?:[\r\n]|$)"
_LIST_OF_RECORDS = re.compile(rf"{_COMMENTS}\[(?=\s*(?:{_OBJECT}|\[\s*{_VALUE}|\]\s*$))")
_START = re.compile(rf"{_LIST_OF_RECORDS.pattern}|{_COMMENTS}(?:{_OBJECT}|{_ROW})")
_BETWEEN = re.compile(rf"{_COMMENTS},?{_COMMENTS}")
_DECODER = json.JSONDecoder()
_CHUNK_CHARACTERS = 1_000_000  # Python's objects take about ten times the size of their text.
_MOST_CELLS = limits.LINE_CHARACTERS // 2  # What the longest value could hold, with no gaps.

Record = dict[str, object] | list[object]


class _Stretch(NamedTuple):
    records: list[Record]
    places: Places
    excerpt: Excerpt | None = None


def is_json(head: str) -> bool:
    """Whether text starts as a JSON object does, or a list of objects or of lists."""
    return bool(_START.match(head))


def open_json(lines: Lines, options: ReadOptions) -> Source:
    """Get ready to stream the records. Those at the start say which columns there are."""
    stretches = _stretches(lines)
    first = next(stretches, None)
    is_one_value = first and len(first.records) == 1 and not _LIST_OF_RECORDS.match(lines.head)
    notes, nesting = ["JSON", lines.encoding.name], None
    found = is_one_value and first and find_table(first.records[0], options.names, lines.file)
    if first and found:
        rows, nesting = found
        places = Places(lines.file, "record", np.arange(1, len(rows) + 1))
        first = _Stretch(rows, places, first.excerpt)
        if nesting.labels:
            notes.append(f"a {'column' if nesting.by_column else 'row'} under each key")
    if first is None or not any(first.records):
        raise NoRowsError(f"{lines.file} is empty. Give a table with at least one row.")
    has_names = isinstance(first.records[0], dict)
    records = [record for record in first.records if isinstance(record, dict)]
    keys = list(dict.fromkeys(chain.from_iterable(records))) if has_names else []
    width = len(keys) if has_names else len(first.records[0])
    check_width(width, lines.file)
    if not width or width * len(first.records) > _MOST_CELLS:
        raise InputError(f"{lines.file} is not a table: its records share too few keys.")
    names = clean_names(keys) if has_names else default_names(width)
    known = set(keys)

    def row(record: Record, places: Places, at: int) -> list[object]:
        if isinstance(record, list) and not has_names and len(record) == width:
            return record
        if not (isinstance(record, dict) and has_names):
            raise InputError(f"{places.name(at)} is unlike the first record. Correct it.")
        # A fitted model has found its columns, and has no use for more.
        if not options.names and not record.keys() <= known:
            raise InputError(
                f"{places.name(at)} has the key {min(record.keys() - known)!r:.80}, which the "
                "records at the start lack. Give it in the first record too, as null."
            )
        return list(map(record.get, keys))

    def chunks(stretches: Iterator[_Stretch]) -> Iterator[Chunk]:
        for records, places, excerpt in stretches:
            rows = [row(record, places, at) for at, record in enumerate(records)]
            try:
                yield replace(Chunk.of_values(names, rows, places), excerpt=excerpt)
            except UnicodeEncodeError as error:
                raise InputError(f"{lines.file} has half of a character ({error}).") from None

    rest = chunks(chain([first], stretches))
    return Source(lines.file, names, has_names, rest, notes, fields=keys, nesting=nesting)


def _stretches(lines: Lines) -> Iterator[_Stretch]:
    """Give the values in a file, or in the one list that it holds, a few at a time."""
    opening = _LIST_OF_RECORDS.match(lines.head)
    text, line, n_records = next(lines.pieces), 1, 0
    at, unclosed, ended = opening.end() if opening else 0, bool(opening), False
    while not ended:
        # The text grows by its own length, so that a long value is parsed only a few times.
        wanted = max(len(text) + min(len(text), limits.LINE_CHARACTERS // 4), _CHUNK_CHARACTERS)
        while len(text) < wanted and not ended:
            piece = next(lines.pieces, None)
            text, ended = text + (piece or ""), piece is None
        records, spans, error = _whole_values(text, at)
        rest = text[spans[-1][1] if spans else at :]
        if ended and not re.fullmatch(_BETWEEN.pattern + r"\]" * unclosed + _COMMENTS, rest):
            raise InputError(
                f"{lines.file}, line {line + getattr(error, 'lineno', 1) - 1} is not valid JSON "
                f"({getattr(error, 'msg', 'too deep or too long')}). Correct it."
            )
        if len(rest) > limits.LINE_CHARACTERS:
            line += text.count("\n", 0, len(text) - len(rest.lstrip()))
            raise InputError(
                f"{lines.file}, line {line} is not valid JSON, or starts a value past the limit of "
                f"{limits.LINE_CHARACTERS:,} characters. Save the table as JSON Lines."
            )
        # The last record waits for the next stretch, which the end of the file then belongs to.
        n_given = len(records) - (not ended)
        if n_given > 0:
            cut = len(text) if ended else spans[-1][0]
            starts = [0, *(start for start, _ in spans[:n_given])]
            marks = line + np.cumsum([text.count("\n", *pair) for pair in pairwise(starts)])
            places = Places(lines.file, "line", marks)
            if marks[0] == marks[-1] and n_given > 1:  # All on one line.
                places = Places(lines.file, "record", n_records + 1 + np.arange(n_given))
            yield _Stretch(records[:n_given], places, Excerpt(line, text[:cut], spans[:n_given]))
            text, at, line = text[cut:], 0, line + text.count("\n", 0, cut)
            n_records += n_given


def _whole_values(text: str, at: int) -> tuple[list[Record], list[tuple[int, int]], Exception]:
    """Parse as many values as there are, and give what stopped the parser."""
    values, spans = [], []
    try:
        while True:
            start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            value, at = _DECODER.raw_decode(text, start)
            values.append(value)
            spans.append((start, at))
    except (ValueError, RecursionError) as error:
        return values, spans, error
