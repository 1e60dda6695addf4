"""The changes to a table: one by one for the user, by column for writing, and as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from lattinet._records import Record
from lattinet._text import number
from lattinet.columns import Encoded, Feature, times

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
    """The changed `rows` of one `column`, and their `new` values.

    Those are floats, with NaN for a gap, or the text of categories and times, with None.
    """

    column: Feature
    rows: np.ndarray
    new: np.ndarray

    @classmethod
    def decoded(cls, column: Feature, rows: np.ndarray, values: np.ndarray) -> "Changes":
        if column.kind == "category":
            values = np.array(column.levels, object)[values.astype(int)]
        elif column.kind == "time":
            form = str(column.form)
            values = np.array([times.show(v, form, 6) if v == v else None for v in values], object)
        return cls(column, rows, values)


class Proposals:
    """What is proposed for each cell of `encoded`, in arrays of rows by columns.

    `values` are the encoded rows with every proposal applied. `kinds` index `KINDS`, and `evidence`
    is a log likelihood ratio, or `SURE`. The `changed` columns no longer match the model, and have
    no proposals.
    """

    def __init__(self, encoded: Encoded, columns: Sequence[Feature]) -> None:
        self.encoded, self.columns, self.values = encoded, columns, encoded.values.copy()
        shape = len(self.values), len(columns)
        self.kinds = np.full(shape, UNCHANGED, np.int8)
        self.evidence = np.zeros(shape, np.float32)
        self.changed: list[int] = []

    def add(self, cells: tuple, kinds: np.ndarray | int, evidence: np.ndarray | float) -> None:
        self.kinds[cells], self.evidence[cells] = kinds, evidence

    def chosen(self, accept: bool) -> np.ndarray:
        """Mark the cells to change: all with a proposal, or those with a sure one."""
        return (self.kinds != UNCHANGED) & (accept | (self.evidence == SURE))

    def changes(self, chosen: np.ndarray) -> Iterator[Changes]:
        """The proposals for the `chosen` cells, by column."""
        for index in np.flatnonzero(chosen.any(axis=0)).tolist():
            rows = np.flatnonzero(chosen[:, index])
            yield Changes.decoded(self.columns[index], rows, self.values[rows, index])
