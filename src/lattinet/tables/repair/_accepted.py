"""Corrections that the user has chosen or edited, checked against the table and encoded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from lattinet._base.validation import is_absent
from lattinet.columns import Encoded, Encoder, Feature
from lattinet.errors import CellError, InputError
from lattinet.tables.repair._corrections import Changes, shown
from lattinet.tables.repair._proposals import column_changes


class Edit(NamedTuple):
    """The part of a `Correction` that is applied."""

    row: int
    column: str
    old: Any
    new: Any


def as_edits(corrections: Any) -> list[Edit]:
    """Take `Correction`s, or a data frame of them."""
    try:
        if nw.dependencies.is_into_dataframe(corrections):
            frame = nw.from_native(corrections)
            return list(map(Edit._make, frame.select(*Edit._fields).rows())) if len(frame) else []
        return [Edit(each.row, each.column, each.old, each.new) for each in corrections]
    except (AttributeError, TypeError, KeyError, nw.exceptions.NarwhalsError):
        raise InputError(
            "corrections must be a list of the records that explain gives, or a data frame with "
            "their row, column, old and new."
        ) from None


def encode_edits(
    edits: Iterable[Edit], encoded: Encoded, columns: Sequence[Feature]
) -> list[Changes]:
    """Refuse an edit whose old value is not there, or whose new one does not suit its column."""
    by_name = {each.name: each for each in columns}
    by_column: dict[str, dict[int, Edit]] = defaultdict(dict)
    for edit in edits:
        if edit.column not in by_name:
            raise InputError(f"A correction is for {edit.column!r}, which is not a fitted column.")
        if not (isinstance(edit.row, Real) and 0 <= edit.row < len(encoded.values)) or edit.row % 1:
            raise InputError(
                f"A correction is for row {edit.row!r}, and X has {len(encoded.values):,} rows. "
                "Give the table that was explained."
            )
        row = int(edit.row)
        if _text(by_column[edit.column].setdefault(row, edit).new) != _text(edit.new):
            raise CellError(row, edit.column, "two corrections differ on it. Keep one.")
    return [_changes(by_name[name], each, encoded) for name, each in by_column.items()]


def _changes(column: Feature, edits: dict[int, Edit], encoded: Encoded) -> Changes:
    rows = np.array(sorted(edits))
    olds, news = ([getattr(edits[row], name) for row in rows.tolist()] for name in ("old", "new"))
    for row, old, now, coded in zip(
        rows.tolist(), olds, current(encoded, column, rows), encode_cells(olds, column), strict=True
    ):
        is_same = column.kind != "category" and coded == encoded.values[row, column.source]
        if not (is_same or _text(old) == _text(now)):
            problem = f"holds {shown(now)}, and the correction is for {shown(_given(old))}."
            raise CellError(row, column.name, f"it {problem} Give the table that was explained.")
    if column.kind == "category":
        texts = list(map(_text, news))
        levels = dict.fromkeys([*column.levels, *filter(None, texts)])
        column, codes = (
            replace(column, levels=tuple(levels)),
            dict(zip(levels, range(len(levels)), strict=True)),
        )
        return column_changes(
            encoded, column, rows, np.array([codes.get(t, np.nan) for t in texts])
        )
    new = encode_cells(news, column)
    for at in np.flatnonzero(np.isnan(new)):
        if _text(news[at]):
            problem = f"the new value {str(news[at])!r:.40} is not a {column.kind}. Correct it."
            raise CellError(int(rows[at]), column.name, problem)
    return column_changes(encoded, column, rows, new)


def current(encoded: Encoded, column: Feature, rows: np.ndarray) -> Iterator[float | str | None]:
    """Give these cells as a `Correction` has them: a number, text, or None for a gap."""
    texts, values = encoded.texts.get(column.source), encoded.values[rows, column.source]
    words = np.isin(rows, encoded.words.get(column.source, ()))
    for row, value, is_word in zip(rows.tolist(), values.tolist(), words, strict=True):
        if texts and (is_word or column.kind == "category"):
            yield _given(texts[row])
        else:
            yield (
                None if value != value else value if column.kind == "number" else column.show(value)
            )


def encode_cells(cells: list, column: Feature) -> np.ndarray:
    """Read numbers or times as the column's own are read. Anything else is NaN."""
    values = np.full(len(cells), np.nan)
    is_number = np.array([isinstance(cell, Real) and column.kind == "number" for cell in cells])
    values[is_number] = [cells[at] for at in np.flatnonzero(is_number)]
    others = [at for at in np.flatnonzero(~is_number) if _text(cells[at])]
    if others and column.kind != "category":
        encoder = Encoder([replace(column, source=0)], named=False, owner="LatticeImputer")
        texts = np.array([[_text(cells[at])] for at in others], object)
        values[others] = encoder.encode(texts, lenient=True).values[:, 0]
    return np.where(np.isinf(values), np.nan, values)


def _given(cell: Any) -> Any:
    return None if is_absent(cell) or not str(cell).strip() else cell


def _text(cell: object) -> str:
    """One spelling for a value, however a data frame has stored it. A gap is empty."""
    if _given(cell) is None:
        return ""
    return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)
