"""The changes to a table: one by one for the user, and by column for writing them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from lattinet._records import Record
from lattinet._text import number
from lattinet.columns import Feature, times

Kind = Literal["gap", "word", "spelling", "slip", "sum", "unlikely"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# In an array, a kind is an index into `KINDS`.
UNCHANGED, GAP, WORD, SPELLING, SLIP, SUM, UNLIKELY = range(-1, len(KINDS))
SURE = np.inf  # The evidence for a change that is made unasked.


@dataclass(frozen=True)
class Correction(Record):
    """A proposal to change one cell, from `LatticeImputer.explain`.

    Attributes
    ----------
    row : int
        The row's position, from 0.
    column : str
        The column's name.
    old, new : float, str or None
        The value now, and the proposed one. A gap is None, and a time is text.
    kind : {"gap", "word", "spelling", "slip", "sum", "unlikely"}
        What seems to be wrong.
    reason : str
        The same in words, with the source of the new value.
    sure : bool
        Whether `repair` applies it unasked. Any other proposal is a suspect.
    evidence : float
        How strong the case is, in powers of ten: at 3, the old value is 1,000 times likelier to be
        an error's result than a true value. It is infinite if `sure`.

    Examples
    --------
    >>> print(Correction(3, "sepal", 46, 4.6, "slip", "it seems 10 times too large", False, 5.2))
    Row 3, sepal: 46 may be 4.6, since it seems 10 times too large (evidence 5.2).
    """

    row: int
    column: str
    old: float | str | None
    new: float | str | None
    kind: Kind
    reason: str
    sure: bool = False
    evidence: float = 0.0

    def sentence(self) -> str:
        """The cell, and its `change`."""
        return f"Row {self.row}, {self.column}: {self.change()}."

    def change(self, applied: bool = False) -> str:
        """The old and the new value, and the reason. A suspect may have been `applied`."""
        old, new = shown(self.old), shown(self.new)
        if self.sure or applied:
            return f"{old} becomes {new}, since {self.reason}"
        return f"{old} may be {new}, since {self.reason} (evidence {self.evidence:.1f})"


def shown(value: float | str | None) -> str:
    """A cell's value, for a sentence."""
    return (
        "a gap" if value is None else repr(value) if isinstance(value, str) else number(value, 15)
    )


class Changes(NamedTuple):
    """The changed `rows` of one `column`, with their encoded values."""

    column: Feature
    rows: np.ndarray
    old: np.ndarray
    new: np.ndarray

    def cells(self) -> np.ndarray | list:
        """The new values: numbers, or the text of categories and times, with None for a gap."""
        if self.column.kind == "number":
            return self.new
        return [self._text(value) if value == value else None for value in self.new.tolist()]

    def _text(self, value: float) -> str:
        if self.column.kind == "time":
            return times.show(value, str(self.column.form), decimals=6)
        return self.column.levels[int(value)]
