"""Where rows lie in their file, for messages."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Places:
    """Where consecutive rows lie: a file, and for each row its line, sheet row or image's path."""

    file: str
    unit: str
    marks: np.ndarray

    def name(self, row: int, column: str | None = None) -> str:
        """Give "data.csv, line 12, column 'price'"."""
        place = f"{self.file}, {self.unit} {self.marks[row]}"
        return place if column is None else f"{place}, column {column!r:.80}"
