"""The changes to a table: by column for writing them, and by cell for explaining them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from lattinet._records import Record
from lattinet._text import listing, number
from lattinet.columns import Encoded, Feature
from lattinet.columns.times import DAY, ISO, TIME_OF_DAY
from lattinet.tables.repair._table import Table

Kind = Literal["gap", "word", "spelling", "slip", "sum", "unlikely"]
KINDS: tuple[Kind, ...] = ("gap", "word", "spelling", "slip", "sum", "unlikely")
# A cell's cause is an index into `KINDS`.
UNCHANGED, GAP, WORD, SPELLING, SLIP, SUM, UNLIKELY = range(-1, len(KINDS))


@dataclass(frozen=True)
class Correction(Record):
    """One changed cell. `old` is None for a gap, and a time is given as text."""

    row: int
    column: str
    old: float | str | None
    new: float | str
    kind: Kind
    reason: str

    def sentence(self) -> str:
        return f"Row {self.row}, {self.column}: {self.change()}."

    def change(self) -> str:
        """The old and the new value, and the reason."""
        old, new = (
            repr(v) if isinstance(v, str) else number(v or 0, 15) for v in (self.old, self.new)
        )
        return f"{'a gap' if self.old is None else old} becomes {new}, since {self.reason}"


class Changes(NamedTuple):
    """The changed `rows` of one `column`, with their encoded values and an index into `KINDS`."""

    column: Feature
    rows: np.ndarray
    old: np.ndarray
    new: np.ndarray
    causes: np.ndarray
    zoned: bool  # The column holds times as text that names its zone.

    def cells(self) -> np.ndarray | list[str]:
        """The new values: numbers, or the text of categories and times."""
        if self.column.kind == "category":
            return [self.column.levels[code] for code in self.new.astype(int)]
        if self.column.kind == "time":
            return [_time_text(seconds, str(self.column.form), self.zoned) for seconds in self.new]
        return self.new


def explain_changes(
    changes: Changes, encoded: Encoded, repaired: np.ndarray, table: Table, names: Sequence[str]
) -> list[Correction]:
    """`repaired` holds the encoded rows after all the changes."""
    index, rows = changes.column.source, changes.rows
    by_sum = np.full(len(rows), "", object)
    for relation in table.sums:
        if index in relation.columns:
            holds = abs(relation.excess(repaired[rows])) <= relation.tolerance
            alone = np.isnan(encoded.values[np.ix_(rows, relation.columns)]).sum(axis=1) <= 1
            by_sum[holds & alone] = relation.formula(names)
    guides = [names[each] for each in table.guides[index]]
    expected = "this is the column's typical value"
    if guides:
        expected = f"rows with a similar {listing(guides, last=' and ')} suggest this"
    texts, cells, found = encoded.texts.get(index), changes.cells(), []
    for at, (row, cause) in enumerate(zip(rows.tolist(), changes.causes.tolist(), strict=True)):
        old: float | str | None = None if cause == GAP else float(changes.old[at])
        if texts and cause != GAP and (cause == WORD or changes.column.kind == "category"):
            old = texts[row]
        new = cells[at] if isinstance(cells, list) else float(cells[at])
        source = by_sum[at] or expected
        if cause == SLIP:
            reason = _slip(changes.old[at] / changes.new[at]) + (
                f", and {source}" if by_sum[at] else ""
            )
        else:
            reason = {
                GAP: source,
                WORD: f"it is not a {changes.column.kind}, and {source}",
                SPELLING: "it is a rare spelling of a common category",
                SUM: source,
                UNLIKELY: f"it was very unlikely, and {source}",
            }[cause]
        found.append(Correction(row, changes.column.name, old, new, KINDS[cause], reason))
    return found


def _slip(ratio: float) -> str:
    if ratio < 0:
        return "it had the wrong sign"
    factor = 10 ** round(abs(np.log10(ratio)))
    return f"it was {factor:,} times too {'large' if ratio > 1 else 'small'}"


def _time_text(seconds: float, form: str, zoned: bool) -> str:
    time = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    if form == TIME_OF_DAY:
        return time.time().isoformat()
    date = time.date().isoformat() if form == ISO else time.strftime(form)
    clock = time.time().isoformat() + "+00:00" * zoned
    return f"{date} {clock}" if seconds % DAY or zoned else date
