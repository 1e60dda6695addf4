"""Corrections that the user has chosen or edited, checked against the table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from lattinet._base.validation import is_absent
from lattinet.columns import Encoded, Encoder, Feature
from lattinet.columns.categories import spell
from lattinet.errors import CellError, InputError
from lattinet.tables.repair._corrections import Changes, shown

Edit = tuple[int, str, Any, Any]  # The row, column, old and new of a `Correction`.
_WRONG_TABLE = "Give the table that was explained."


def as_edits(corrections: Any) -> list[Edit]:
    """Take `Correction`s, or a data frame of them."""
    try:
        if nw.dependencies.is_into_dataframe(corrections):
            frame = nw.from_native(corrections)
            return frame.select("row", "column", "old", "new").rows() if len(frame) else []
        return [(each.row, each.column, each.old, each.new) for each in corrections]
    except (AttributeError, TypeError, KeyError, nw.exceptions.NarwhalsError):
        raise InputError(
            "corrections must be a list of the records that explain gives, or a data frame with "
            "their row, column, old and new."
        ) from None


def check_edits(
    edits: Iterable[Edit], encoded: Encoded, columns: Sequence[Feature]
) -> list[Changes]:
    """Refuse an edit whose old value is not there, or whose new one does not suit its column."""
    by_name, n_rows = {each.name: each for each in columns}, len(encoded.values)
    by_column: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
    for row, name, old, new in edits:
        if name not in by_name:
            raise InputError(f"A correction is for {name!r}, which is not a fitted column.")
        if not (isinstance(row, Real) and 0 <= row < n_rows) or row % 1:
            problem = f"is for row {row!r}, and X has {n_rows:,} rows."
            raise InputError(f"A correction {problem} {_WRONG_TABLE}")
        if _text(by_column[name].setdefault(int(row), (old, new))[1]) != _text(new):
            raise CellError(int(row), name, "two corrections differ on it. Keep one.")
    return [_changes(by_name[name], each, encoded) for name, each in by_column.items()]


def _changes(column: Feature, edits: dict[int, tuple], encoded: Encoded) -> Changes:
    rows = np.array(sorted(edits))
    olds, news = zip(*map(edits.__getitem__, rows.tolist()), strict=True)
    differ = encode_cells(olds, column) != encoded.values[rows, column.source]
    for row, now in zip(rows[differ].tolist(), current(encoded, column, rows[differ]), strict=True):
        if _text(old := edits[row][0]) != _text(now):
            problem = f"it holds {shown(now)}, and the correction is for {shown(_given(old))}."
            raise CellError(row, column.name, f"{problem} {_WRONG_TABLE}")
    if column.kind == "category":
        return Changes(column, rows, np.array([_text(new) or None for new in news], object))
    values = encode_cells(news, column)
    for at in np.flatnonzero(np.isnan(values)):
        if _text(news[at]):
            problem = f"the new value {str(news[at])!r:.40} is not a {column.kind}. Correct it."
            raise CellError(int(rows[at]), column.name, problem)
    return Changes.decoded(column, rows, values)


def current(encoded: Encoded, column: Feature, rows: np.ndarray) -> Iterator[float | str | None]:
    """Give these cells as a `Correction` has them: a number, text, or None for a gap."""
    texts, values = encoded.texts.get(column.source), encoded.values[rows, column.source]
    words = np.isin(rows, encoded.words.get(column.source, ()))
    for row, value, is_word in zip(rows.tolist(), values.tolist(), words, strict=True):
        if texts and (is_word or column.kind == "category"):
            yield _given(texts[row])
        else:
            yield _given(column.show(value) if column.kind == "time" and value == value else value)


def encode_cells(cells: Sequence, column: Feature) -> np.ndarray:
    """Read numbers or times as the column's own are read. Anything else is NaN."""
    is_number = [isinstance(cell, Real) and column.kind == "number" for cell in cells]
    values = np.where(is_number, np.fromiter(cells, object), np.nan).astype(float)
    others = [at for at, cell in enumerate(cells) if not is_number[at] and _text(cell)]
    if others and column.kind != "category":
        encoder = Encoder([replace(column, source=0)], named=False, owner="LatticeImputer")
        texts = np.array([[_text(cells[at])] for at in others], object)
        values[others] = encoder.encode(texts, lenient=True).values[:, 0]
    return np.where(np.isinf(values), np.nan, values)


def _given(cell: Any) -> Any:
    return None if is_absent(cell) or not str(cell).strip() else cell


def _text(cell: object) -> str:
    """One spelling for a value, however a data frame has stored it. A gap is empty."""
    return spell(_given(cell))
