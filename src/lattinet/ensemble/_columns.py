"""From a table that may hold text to a matrix in which each category is a code."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from lattinet._base import Table, read_table
from lattinet._base.validation import column_names, is_absent, read_frame
from lattinet.errors import CellError

# For each column, its sorted categories, or None where it holds numbers.
Categories = list[list[str] | None]
# For each column of categories, by position, its cells as text, or None where they are missing.
Texts = dict[int, list[str | None]]

UNSEEN = -1


def split_text(X: Any, known: Categories | None) -> tuple[Table, Texts]:
    """Check the numbers of `X`, and set its text aside, leaving zeros in its place.

    `known` says which columns hold categories. Without it, a frame's text columns do.
    """
    places = [place for place, levels in enumerate(known or ()) if levels is not None]
    if nw.dependencies.is_into_dataframe(X):
        return _split_frame(X, None if known is None else places)
    if places and (cells := np.array(X, dtype=object)).shape[1:] == (len(known or ()),):
        texts = {place: _as_text(cells[:, place].tolist()) for place in places}
        cells[:, places] = 0
        return read_table(cells, missing=True), texts
    return read_table(X, missing=True), {}


def find_categories(width: int, texts: Texts) -> Categories:
    """A column that is wholly missing counts as numbers, since frames differ on its type."""
    return [
        sorted(text for text in set(texts.get(place, ())) if text is not None) or None
        for place in range(width)
    ]


def write_codes(values: np.ndarray, texts: Texts, categories: Categories) -> None:
    """Put each category's index in its cell: NaN if it is missing, and `UNSEEN` if it is new."""
    for place, cells in texts.items():
        codes: dict[str | None, float] = {None: np.nan}
        codes.update((level, code) for code, level in enumerate(categories[place] or ()))
        values[:, place] = [codes.get(cell, UNSEEN) for cell in cells]


def _split_frame(X: Any, places: list[int] | None) -> tuple[Table, Texts]:
    frame = read_frame(X)
    schema = frame.schema
    names = list(schema)
    if places is None:
        places = [
            place for place, name in enumerate(names) if _holds_text(frame, name, schema[name])
        ]
    places = [place for place in places if place < len(names)]
    if not places or not len(frame):
        return read_table(X, missing=True), {}
    values = np.zeros(frame.shape)
    table = read_table(values)
    if numeric := sorted(set(range(len(names))) - set(places)):
        try:
            table = read_table(frame[:, numeric].to_native(), missing=True)
        except CellError as error:
            column = numeric[error.column] if isinstance(error.column, int) else error.column
            raise CellError(error.row, column, error.problem) from None
        values[:, numeric] = table.values
    texts = {place: _as_text(frame.get_column(names[place]).to_list()) for place in places}
    return replace(table, values=values, columns=column_names(X)), texts


def _holds_text(frame: Any, name: str, kind: Any) -> bool:
    if kind == nw.Object:
        return any(isinstance(cell, str) for cell in frame.get_column(name).to_list())
    return kind in (nw.String, nw.Categorical, nw.Enum)


def _as_text(cells: list[Any]) -> list[str | None]:
    return [cell if type(cell) is str else _spell(cell) for cell in cells]


def _spell(cell: Any) -> str | None:
    if is_absent(cell):
        return None
    # One missing cell turns a column of whole-number codes into floats.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
