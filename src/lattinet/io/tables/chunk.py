"""What every format's reader gives: a `Source`, whose rows come a `Chunk` at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from lattinet.io.batch import Places


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as the file holds them: Arrow columns, or a matrix from a `.npy` file.

    `typed` marks, rows by columns, the text that a workbook held as true numbers, whose decimal
    mark is therefore not in doubt.
    """

    names: list[str]
    cells: list[pa.Array] | np.ndarray
    places: Places
    typed: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.places.marks)

    def column(self, index: int) -> pa.Array:
        """One column, as an Arrow array."""
        if isinstance(self.cells, list):
            return self.cells[index]
        values = self.cells[:, index]
        return pa.array(values.astype(str) if values.dtype.kind == "c" else values)

    def take(self, rows: np.ndarray) -> "Chunk":
        """The rows at these indices."""
        cells = self.cells
        return Chunk(
            self.names,
            [column.take(rows) for column in cells] if isinstance(cells, list) else cells[rows],
            replace(self.places, marks=self.places.marks[rows]),
            None if self.typed is None else self.typed[rows],
        )


@dataclass
class Source:
    """An open table. `notes` say how it was read, and may grow until the last chunk."""

    file: str
    names: list[str]
    has_header: bool
    chunks: Iterator[Chunk]
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    # The shape of one row, where that is not flat.
    row_shape: tuple[int, ...] | None = None


def default_names(width: int) -> list[str]:
    """What the columns of a table with no header are called. The models use the same names."""
    return [f"x{index}" for index in range(width)]
