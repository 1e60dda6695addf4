"""New values for some of a chunk's cells, spelled or typed as their columns are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns import cells
from lattinet.columns.writing import NewCells, Style
from lattinet.io.batch import Change
from lattinet.io.tables.origin import Origin


@dataclass(frozen=True)
class Edits:
    """One entry for each cell, in order of column and then of row.

    `words` is null where the value is a number or a gap, and `numbers` NaN where it is no number.
    With `pads`, a number gets at least as many decimals as its column has: 6.00 among 13.50.
    """

    origin: Origin
    rows: np.ndarray
    columns: np.ndarray
    numbers: np.ndarray
    words: pa.Array
    pads: bool = False

    @classmethod
    def of_matrix(cls, origin: Origin, values: np.ndarray) -> Self:
        """Where `values` differs from the numbers that were read."""
        old, places = origin.parsed.values, list(origin.places.values())
        order = np.argsort(places)
        changed = values != old
        if changed.any():  # A gap that stays a gap is no change.
            changed &= (values == values) | (old == old)
        at, rows = np.divmod(np.flatnonzero(changed.T[order]), len(values))
        columns = np.sort(places)[at]
        numbers = values[rows, order[at]].astype(np.result_type(values, np.float64), copy=False)
        return cls(origin, rows, columns, numbers, pa.nulls(len(rows), pa.string()))

    @classmethod
    def of_changes(cls, origin: Origin, changes: Mapping[str, Change], first_row: int) -> Self:
        """Those of a batch's changes that fall in this chunk, which starts at its `first_row`.

        Each column's rows are in order.
        """
        rows, columns, parts = [np.empty(0, np.int64)], [], [NewCells.of([])]
        for index, (given, new) in sorted((origin.inputs[name], c) for name, c in changes.items()):
            kept = slice(*np.searchsorted(given, [first_row, first_row + len(origin.chunk)]))
            rows.append(given[kept] - first_row)
            columns += [index] * len(rows[-1])
            parts.append(NewCells.of(new[kept]))
        numbers, words = zip(*parts, strict=True)
        cells = np.concatenate(rows), np.array(columns, np.int64)
        return cls(origin, *cells, np.concatenate(numbers), pa.concat_arrays(words), pads=True)

    def by_column(self) -> Iterator[tuple[int, slice]]:
        """Give each edited column, and where its entries lie."""
        edges = [*np.flatnonzero(np.diff(self.columns, prepend=-1)).tolist(), len(self.columns)]
        return zip(self.columns[edges[:-1]].tolist(), map(slice, edges, edges[1:]), strict=True)

    def spelled(self, mark: str) -> pa.Array:
        """The values as text. A number gets this decimal mark, and its column's unit or words."""
        text = NewCells(self.numbers, self.words).plainly(mark)
        special, spellings = np.zeros(len(text), bool), []
        for index, span in self.by_column():
            if (spelled := self._style(index, mark).spell(self._cells(span))) is not None:
                special[span] = True
                spellings.append(spelled)
        return (
            pc.replace_with_mask(text, special, pa.concat_arrays(spellings)) if spellings else text
        )

    def typed_columns(self) -> list[pa.Array]:
        """All of the chunk's columns with the new values in place, each in its own type."""
        origin, stored = self.origin, self.origin.chunk.stored
        if stored is None:
            columns = list(map(origin.typed, range(len(origin.chunk.names))))
        else:
            columns = [stored.column(name) for name in origin.source.fields]
        for index, span in self.by_column():
            column, rows, new = columns[index], self.rows[span], self._cells(span)
            faults = origin.faults.get(index)
            lost_its_words = faults is not None and not np.delete(faults, rows).any()
            if stored is None and lost_its_words and new.are_numbers:
                column = cells.as_arrow(origin.numbers[index])
            style = self._style(index, origin.notation.mark or ".")
            columns[index] = style.replace(column, rows, new)
        return columns

    def _cells(self, span: slice) -> NewCells:
        return NewCells(self.numbers[span], self.words[span])

    def _style(self, index: int, mark: str) -> Style:
        """A column whose decimal mark is not its table's keeps its own."""
        feature, notation = self.origin.features[index], self.origin.notation
        own = notation.marks.get(feature.name)
        mark = own if own and mark == notation.mark else mark
        unit = notation.units.get(feature.name)
        return Style(feature, self.origin.chunk.column(index), unit, mark, self.pads)
