"""The log of `lattinet repair`: writing it, and reading it back after the user has edited it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lattinet._spelling import clean_label, trim
from lattinet._text import listing, printable
from lattinet.cli import respelled
from lattinet.columns import Encoded, Feature, times
from lattinet.columns.categories import spell
from lattinet.columns.cells import as_text
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.options import ReadOptions
from lattinet.io.tables.formats import open_source
from lattinet.io.tables.layout import NoRowsError
from lattinet.io.tables.writer import TableWriter
from lattinet.tables.repair import Correction
from lattinet.tables.repair._accepted import Edit, current, encode_cells
from lattinet.tables.repair._corrections import shown

_NEEDED = "line", "column", "old", "new"
_TITLES = "file", *_NEEDED, "kind", "reason", "sure", "evidence", "proposed"
_TYPES = dict.fromkeys(_TITLES, "str") | {"line": "int64", "sure": "bool", "evidence": "float64"}
_SUSPECTS_AT_ONCE = 10_000


class LogWriter:
    """Writes the sure proposals as they come. The suspects wait on disk, to be sorted."""

    def __init__(self, writer: TableWriter, names_files: bool) -> None:
        self.writer, self.names_files = writer, names_files
        self.suspects = writer.cleanup.enter_context(_temporary_database())
        self.suspects.execute(f"CREATE TABLE log ({', '.join(f'[{name}]' for name in _TYPES)})")

    def add(self, batch: Batch, columns: Sequence[Feature], corrections: list[Correction]) -> None:
        rows = np.array([each.row for each in corrections], np.int64)
        names = np.array([each.column for each in corrections], object)
        olds, (files, lines) = np.empty(len(rows), object), _lines(batch)
        for column in columns:
            if (own := names == column.name).any():
                olds[own] = batch.written(input_name(batch, column), rows[own])
        entries = list(map(_entry, files[rows], lines[rows].tolist(), olds, corrections))
        n_sure = sum(each.sure for each in corrections)
        self._write(entries[:n_sure])
        marks = ", ".join("?" * len(_TYPES))
        self.suspects.executemany(f"INSERT INTO log VALUES ({marks})", entries[n_sure:])

    def finish(self) -> None:
        ordered = self.suspects.execute("SELECT * FROM log ORDER BY evidence DESC, rowid")
        while entries := ordered.fetchmany(_SUSPECTS_AT_ONCE):
            self._write(entries)

    def _write(self, entries: list[tuple]) -> None:
        cells = zip(*entries, strict=True) if entries else [()] * len(_TYPES)
        arrays = map(pa.Array.cast, map(pa.array, cells), _TYPES.values())
        columns = list(zip(_TYPES, arrays, strict=True))
        self.writer.write(columns if self.names_files else columns[1:])


@contextmanager
def _temporary_database() -> Iterator[sqlite3.Connection]:
    """SQLite makes its file readable by the user alone, and deletes it however the process ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise OSError(
            f"The log's suspects could not be sorted in the temporary folder: {error}. "
            "Set TMPDIR to a folder that has room."
        ) from None


def _entry(file: str, line: int, old: str | None, found: Correction) -> tuple:
    new = found.new if isinstance(found.new, str) else shown(found.new)
    evidence = None if found.sure else found.evidence
    proposed = f"[{spell(found.new)}]"  # In brackets, no spreadsheet takes it for a number or date.
    reasons = found.kind, found.reason, found.sure, evidence
    return file, line, found.column, old, new, *reasons, proposed


class _Entry(NamedTuple):
    """One line of a log, as text, and its own `place` there."""

    place: str
    file: str
    line: str
    column: str
    old: str
    new: str
    evidence: str
    proposed: str


class EditedLog:
    """A log's entries by their line in the data. Each is taken out as its row goes by."""

    def __init__(self, path: Path, encoding: str) -> None:
        """`encoding` is the data's."""
        self.entries: dict[int, list[_Entry]] = defaultdict(list)
        # The decimal marks, and the orders of day and month, that some cell shows the log to use.
        self.habits: set[str] = set()
        try:
            entries, self.is_unicode = list(_read(path, "utf-8")), True
        except InputError:  # A spreadsheet saves plain CSV in the computer's code page.
            code_page = "windows-1252" if encoding.lower().startswith("utf") else encoding
            entries, self.is_unicode = list(_read(path, code_page)), False
        for entry in entries:
            lines = {each for each in respelled.numbers(entry.line).values() if each % 1 == 0}
            if not lines:
                raise InputError(f"{entry.place}: {entry.line!r:.40} is not a line's number.")
            self.entries[int(max(lines))].append(entry)
            self._note_habits(entry)

    def take(
        self, batch: Batch, encoded: Encoded, columns: Sequence[Feature], by_file: bool
    ) -> Iterator[Edit]:
        """Give the edits to this batch's rows, once their old values prove to be there."""
        files, lines = _lines(batch)
        found: dict[str, list[tuple[int, _Entry]]] = defaultdict(list)
        for row, line in enumerate(lines.tolist()):
            if not (waiting := self.entries.get(line)):
                continue
            for entry in [e for e in waiting if not by_file or clean_label(e.file) == files[row]]:
                found[entry.column].append((row, entry))
                waiting.remove(entry)
        for name, pairs in found.items():
            column, rows = _column(name, columns, pairs[0][1]), np.array([row for row, _ in pairs])
            written = batch.written(input_name(batch, column), rows)
            values = current(encoded, column, rows)
            for (row, entry), text, value in zip(pairs, written, values, strict=True):
                if not _holds(text or "", value, entry.old):
                    raise InputError(
                        f"{entry.place} is to change {shown(entry.old or None)}, but "
                        f"{batch.place(row, column.name)} holds {shown(text or None)}. Apply the "
                        "log to the file that it was made from, or delete this line."
                    )
                # Typing the old value rejects a line, unless the proposal only trims it.
                typed = clean_label(entry.new)
                if typed != clean_label(entry.old) or (typed and typed == entry.proposed):
                    yield row, column.name, value, self._new(entry, column)

    def refuse_rest(self) -> None:
        """Call this after the last batch."""
        for line, entries in self.entries.items():
            for entry in entries:
                raise InputError(
                    f"{entry.place}: {entry.file or 'the data'} has no row at line {line}. "
                    "Apply the log to the file that it was made from, or delete this line."
                )

    def _note_habits(self, entry: _Entry) -> None:
        for readings in map(respelled.numbers, (entry.new, entry.evidence)):
            self.habits |= set(readings) if len(readings) == 1 else set()
        if entry.new != entry.proposed and (now := respelled.dates(entry.new)):
            proposed = {each // times.DAY for each in respelled.dates(entry.proposed).values()}
            fitting = {form for form in now if now[form] // times.DAY in proposed} or set(now)
            self.habits |= fitting if len(fitting) == 1 else set()

    def _new(self, entry: _Entry, column: Feature) -> float | str | None:
        """The proposal itself if the line was only written again, and else what the user typed."""
        text, proposed = clean_label(entry.new), entry.proposed
        if not text:
            return None
        if column.kind == "number":
            exact = respelled.numbers(proposed).get(".", np.nan)
            if text == proposed and exact == exact:
                return exact
            value = self._reading(entry, respelled.numbers(text), column, default=".")
            return exact if respelled.is_rounded(text, value, exact) else value
        if text in column.levels:
            return text
        if (text == proposed or not self.is_unicode) and (not text.isascii() or "?" in text):
            raise InputError(
                f"{entry.place}: {text!r:.40} is not among the column's categories, and may have "
                "lost its letters. Open and save the log as UTF-8, or write it as .xlsx."
            )
        if proposed and respelled.is_same(text, proposed):
            return proposed
        if column.kind == "time":
            return column.show(self._reading(entry, respelled.dates(text), column))
        if len(alike := [each for each in column.levels if respelled.is_same(text, each)]) == 1:
            return alike[0]
        if respelled.dates(text) and respelled.dates(proposed):
            raise InputError(
                f"{entry.place}: a spreadsheet seems to have made {proposed!r:.40} into the date "
                f"{text!r:.40}. Type it again as text, or write the log as .xlsx."
            )
        return text

    def _reading(
        self, entry: _Entry, readings: dict[str, float], column: Feature, default: str = ""
    ) -> float:
        """Choose among a text's readings by the habits of the rest of the log."""
        usual = self.habits & readings.keys() or {default} & readings.keys() or readings.keys()
        values = {readings[key] for key in usual} or {*encode_cells([entry.new], column).tolist()}
        if len(values) > 1:
            choices = listing(sorted(map(column.show, values)), last=" or ")
            problem = f"could be {choices}. Write it so."
        elif (value := values.pop()) == value:
            return value
        else:
            problem = f"is not a {column.kind}. Correct it, or delete this line."
        raise InputError(f"{entry.place}: the new value {entry.new!r:.40} {problem}")


def _read(path: Path, encoding: str) -> Iterator[_Entry]:
    options = ReadOptions(encoding, header=True, skip_rows=0, skip_footer=0)
    # The user may have rejected every line.
    with suppress(NoRowsError), open_source(str(path), options) as (source, _):
        titles = [trim(name).lower() for name in source.names]
        if absent := [title for title in _NEEDED if title not in titles]:
            raise InputError(
                f"{path} has no column {listing(map(repr, absent), last=' or ')}. "
                "Give a log that lattinet repair --log wrote."
            )
        for chunk in source.chunks:
            cells = [
                as_text(chunk.column(titles.index(title))).fill_null("").to_pylist()
                if title in titles
                else [""] * len(chunk)
                for title in _Entry._fields[1:]
            ]
            for row, (*texts, proposed) in enumerate(zip(*cells, strict=True)):
                entry = _Entry._make([chunk.places.name(row), *texts, proposed[1:-1]])
                if entry.line or entry.column:  # A line may be cleared, and not deleted.
                    yield entry


def input_name(batch: Batch, column: Feature) -> str:
    """What the batch calls one of the model's columns."""
    return batch.names[column.source] if batch.names else column.name


def _lines(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Each row's file, and its line there."""
    files = np.array([printable(each.file) for each in batch.places], object)
    marks = [each.marks for each in batch.places]
    return np.repeat(files, list(map(len, marks))), np.concatenate(marks)


def _column(name: str, columns: Sequence[Feature], entry: _Entry) -> Feature:
    found = [each for each in columns if each.name == name]
    if len(found := found or [c for c in columns if respelled.is_same(name, c.name)]) != 1:
        raise InputError(
            f"{entry.place}: {name!r:.80} is not among the columns in use. Correct its name, or "
            "give the same --use and --category as when the log was made."
        )
    return found[0]


def _holds(text: str, value: float | str | None, old: str) -> bool:
    """Whether a cell, as it is written and as it was read, is the log's `old` value."""
    if respelled.is_same(old, text) or (value is None and not trim(old)):
        return True
    olds = respelled.numbers(old).values()
    return isinstance(value, float) and any(respelled.is_rounded(old, at, value) for at in olds)
