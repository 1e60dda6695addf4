"""JSON and JSON Lines."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import IO

import numpy as np
import pyarrow as pa

from lattinet.columns import cells
from lattinet.io.tables.writer.base import TableWriter
from lattinet.io.tables.writer.edits import Edits

_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()

Path = tuple[str | int, ...]  # The keys and indices that lead to a value.


class JsonWriter(TableWriter):
    """One record on each line. JSON that is given back keeps all but its changed values."""

    def __init__(self, file: IO[bytes], as_list: bool) -> None:
        super().__init__(file)
        self.as_list, self.has_rows = as_list, False
        self.keeps_form: bool | None = None

    def _give_back(self, edits: Edits) -> None:
        origin, excerpt = edits.origin, edits.origin.chunk.excerpt
        if not (origin.alone and excerpt and excerpt.spans):
            super()._give_back(edits)
            return
        if self.keeps_form is None:
            is_list = "[" in excerpt.text[: excerpt.spans[0][0]] or bool(origin.source.nesting)
            same_name = origin.source.file.lower().endswith(".json") and self.as_list
            self.keeps_form = is_list == self.as_list or same_name
        if not self.keeps_form:
            super()._give_back(edits)
            return
        columns, keys, nesting = edits.typed_columns(), origin.source.fields, origin.source.nesting
        changes: dict[int, dict[Path, str]] = defaultdict(dict)  # By the start of their record.
        for index, span in edits.by_column():
            rows = edits.rows[span].tolist()
            values = _values(columns[index].take(rows))
            for row, value, number in zip(rows, values, edits.numbers[span], strict=True):
                was_number = origin.chunk.typed is not None and origin.chunk.typed[row, index]
                is_number = isinstance(value, str) and was_number and np.isfinite(number)
                key = keys[index] if keys else index
                path = nesting.path(row, index, str(key)) if nesting else (key,)
                text = json.dumps(float(number) if is_number else value, ensure_ascii=False)
                changes[excerpt.spans[0 if nesting else row][0]][path] = text
        parts, done = [], 0
        for record in sorted(changes):
            for start, end, text in _replacements(excerpt.text, record, changes[record]):
                parts += [excerpt.text[done:start], text]
                done = end
        self.file.write("".join([*parts, excerpt.text[done:]]).encode())

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        for row in zip(*map(_values, arrays), strict=True):
            record = json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str)
            lead = ",\n" if self.has_rows else "[\n"
            self.file.write((lead + record if self.as_list else record + "\n").encode())
            self.has_rows = True

    def finish(self) -> None:
        if self.as_list and not self.keeps_form:
            self.file.write(b"\n]\n" if self.has_rows else b"[]\n")


def _replacements(text: str, at: int, changes: dict[Path, str]) -> Iterator[tuple[int, int, str]]:
    """Give in order the start, end and new text of each change in the object or list at `at`."""
    by_key: dict[str | int, dict[Path, str]] = defaultdict(dict)
    for path, new in changes.items():
        by_key[path[0]][path[1:]] = new
    absent, is_object, end, n_items = dict(by_key), text[at] == "{", at + 1, 0
    while text[start := _skip(text, end)] not in "]}":
        key = n_items
        if is_object:
            key, end = _DECODER.raw_decode(text, start)
            start = _skip(text, end)
        end, n_items = _DECODER.raw_decode(text, start)[1], n_items + 1
        absent.pop(key, None)
        if () in (inner := by_key.get(key, {})):
            yield start, end, inner[()]
        elif inner:
            yield from _replacements(text, start, inner)
    if added := [f"{json.dumps(key, ensure_ascii=False)}: {absent[key][()]}" for key in absent]:
        yield end, end, ", ".join([""] * bool(n_items) + added)


def _skip(text: str, at: int) -> int:
    return _PUNCTUATION.match(text, at).end()  # type: ignore[union-attr]


def _values(column: pa.Array) -> list[object]:
    """A column as JSON can hold it."""
    values = (cells.as_text(column) if pa.types.is_temporal(column.type) else column).to_pylist()
    if pa.types.is_floating(column.type):
        return [None if v != v else str(v) if v and math.isinf(v) else v for v in values]
    if column.type == pa.binary():  # Nested JSON.
        with suppress(ValueError):
            return [value and json.loads(value) for value in values]
    if pa.types.is_decimal(column.type):  # As text, where a float would lose digits.
        return [v if v is None or Decimal(repr(float(v))) != v else float(v) for v in values]
    return values
