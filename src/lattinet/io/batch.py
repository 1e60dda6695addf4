"""Rows that are ready for a model, and that remember where they came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from lattinet.columns.cells import as_text, end_to_end
from lattinet.columns.parsing import Parsed, concatenate
from lattinet.errors import CellError, InputError
from lattinet.io.places import Places

if TYPE_CHECKING:
    from lattinet._base.validation import Rows
    from lattinet.io.tables.origin import Origin


class Change(NamedTuple):
    """New values for some rows of one column: numbers or text, with NaN or None for a gap."""

    rows: np.ndarray
    values: np.ndarray | Sequence[float | str | None]


@dataclass(frozen=True)
class Batch:
    """`X` is a matrix, `Parsed` rows for a table model, or a list of images.

    `names` is None if the columns have none. `kept` holds the columns that say, in a result, which
    row is which. `origins` are the cells behind the rows, for a writer that gives them back.
    """

    X: "Rows"
    places: Sequence[Places]
    names: list[str] | None = None
    Y: np.ndarray | None = None
    target_names: list[str] = field(default_factory=list)
    sequence: np.ndarray | None = None
    kept: dict[str, pa.Array] = field(default_factory=dict)
    origins: Sequence["Origin"] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.X)

    def named(self) -> "Rows":
        """`X` with its column names, so that a model's warnings can use them."""
        X = self.X
        if self.names and isinstance(X, np.ndarray) and X.dtype.kind != "c":
            return pa.table(list(X.T), self.names)
        return X

    def lengths(self) -> np.ndarray:
        """The length of each run of equal values in the sequence column."""
        assert self.sequence is not None
        starts = np.flatnonzero(self.sequence[1:] != self.sequence[:-1]) + 1
        return np.diff(starts, prepend=0, append=len(self))

    def place(self, row: int, column: str | None = None) -> str:
        """Name the file and line of a row, which counts from 0."""
        places, row = self._find(row)
        return places.name(row, column)

    def written(self, name: str, rows: np.ndarray) -> list[str | None]:
        """These cells of one of the model's columns, as the file has them."""
        columns = [each.chunk.column(each.inputs[name]) for each in self.origins]
        return as_text(end_to_end(columns).take(np.asarray(rows, np.int64))).to_pylist()

    @contextmanager
    def restating(self) -> Iterator[None]:
        """Turn a model's complaint about a row and column into one about a place in the file."""
        try:
            yield
        except CellError as error:
            column = error.column
            if error.table.lower() == "y" and self.target_names and not isinstance(column, str):
                column = self.target_names[column or 0]
            elif isinstance(column, int):
                column = self.names[column] if self.names else f"x{column}"
            raise InputError(f"{self.place(error.row, column)}: {error.problem}") from None

    def _find(self, row: int) -> tuple[Places, int]:
        for places in self.places:
            if row < len(places.marks):
                break
            row -= len(places.marks)
        return places, row


def join(batches: Sequence[Batch]) -> Batch:
    """Put batches end to end."""
    return replace(
        batches[0],
        X=_stacked([batch.X for batch in batches]),
        places=[places for batch in batches for places in batch.places],
        Y=_stacked([batch.Y for batch in batches]),
        sequence=_stacked([batch.sequence for batch in batches]),
        kept={name: end_to_end([each.kept[name] for each in batches]) for name in batches[0].kept},
        origins=[origin for batch in batches for origin in batch.origins],
        weights=_stacked([batch.weights for batch in batches]),
        groups=_stacked([batch.groups for batch in batches]),
    )


def _stacked(parts: list["Rows"]) -> "Rows":
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list):
        return [image for part in parts for image in part]
    return concatenate(parts) if isinstance(parts[0], Parsed) else np.concatenate(parts)
