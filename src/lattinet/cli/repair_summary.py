"""What `lattinet repair` prints: a few of the proposals, and the counts and totals by column."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from lattinet._text import count, number, printable
from lattinet.columns import Encoded, Feature
from lattinet.io.batch import Batch
from lattinet.tables.repair._corrections import GAP, Changes, Proposals
from lattinet.tables.repair._proposals import empty_cells
from lattinet.tables.repair._reasons import explain
from lattinet.tables.repair._table import Table

_SHOWN = 10  # Of the changes, and of the suspects.
_COUNTS = "filled", "corrected", "emptied", "suspects", "gaps left", "not dates"


class Examples:
    """The first changes, corrections before gaps, and the strongest suspects."""

    def __init__(self) -> None:
        self.changes: list[tuple[float, str]] = []
        self.suspects: list[tuple[float, str]] = []

    def add(
        self, batch: Batch, found: Proposals, table: Table, applied: np.ndarray, left: np.ndarray
    ) -> None:
        for kept, cells, ranks in (
            (self.changes, applied, found.kinds == GAP),
            (self.suspects, left, -found.evidence),
        ):
            first = np.zeros(cells.shape, bool)
            first.flat[np.flatnonzero(cells)[np.argsort(ranks[cells], kind="stable")[:_SHOWN]]] = 1
            for each in explain(found, table, first):
                is_applied = kept is self.changes
                line = f"{batch.place(each.row, each.column)}: {each.change(is_applied)}."
                kept.append((each.kind == "gap" if is_applied else -each.evidence, line))
            kept[:] = sorted(kept, key=lambda pair: pair[0])[:_SHOWN]

    def lines(self) -> list[str]:
        return [line for _, line in self.changes + self.suspects]


class Summary:
    """Adds up, a batch at a time, what was changed and left in each column."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))  # Before, and move.
        self.n_changed_rows = 0
        self.left_alone: list[str] = []

    def add(self, encoded: Encoded, columns: Sequence[Feature], changes: list[Changes]) -> None:
        empty = empty_cells(encoded, columns)
        for index, column in enumerate(columns):
            self.counts[column.name]["gaps left"] += int(empty[:, index].sum())
            if column.kind == "number":
                self.totals[column.name][0] += np.nansum(encoded.values[:, index])
            elif column.kind == "time":
                self.counts[column.name]["not dates"] += len(encoded.words.get(index, ()))
        for column, rows, new in changes:
            was_empty, is_empty = empty[rows, column.source], (new != new) | (new == np.array(None))
            counts, filled = self.counts[column.name], int((was_empty & ~is_empty).sum())
            counts.update({"filled": filled, "gaps left": -filled})
            counts["corrected"] += int((~was_empty & ~is_empty).sum())
            counts["emptied"] += int((~was_empty & is_empty).sum())
            if column.kind == "number":
                old = encoded.values[rows, column.source]
                self.totals[column.name][1] += np.nansum(new) - np.nansum(old)
        self.n_changed_rows += len(np.unique(np.concatenate([[], *(c.rows for c in changes)])))

    def add_left(self, found: Proposals, suspects: np.ndarray) -> None:
        """Count the proposals that were not applied."""
        for column, n_suspects in zip(found.columns, suspects.sum(axis=0).tolist(), strict=True):
            self.counts[column.name]["suspects"] += n_suspects
        self.left_alone = [found.columns[index].name for index in found.changed]

    def total(self, *titles: str) -> int:
        return sum(counts[title] for counts in self.counts.values() for title in titles)

    def lines(self, n_rows: int) -> list[str]:
        done = f"Filled {count(self.total('filled'), 'gap')} and corrected "
        done += count(self.total("corrected", "emptied"), "value")
        done += f", in {self.n_changed_rows:,} of {count(n_rows, 'row')}."
        if n_suspects := self.total("suspects"):
            done += f" Left {count(n_suspects, 'suspect')} unchanged."
        return [*self._table(), done]

    def _table(self) -> list[str]:
        titles = [title for title in _COUNTS if self.total(title)]
        rows = [
            [printable(name), *(f"{counts[title]:,}" for title in titles), self._move(name)]
            for name, counts in self.counts.items()
            if counts.total() or name in self.left_alone
        ]
        rows = [["column", *titles, "total"], *rows] if rows else []
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), move]).rstrip()
            for name, *cells, move in rows
        ]

    def _move(self, name: str) -> str:
        if name in self.left_alone:
            return "does not match the model"
        if name not in self.totals:
            return ""
        before, move = self.totals[name].tolist()
        if not move:
            return f"{number(before, 10)} (unchanged)"
        relative = f" ({100 * move / abs(before):+.3g}%)" if before else ""
        return f"{number(before, 10)} -> {number(before + move, 10)}{relative}"
