"""A source's first chunks, held back while its columns are judged."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from lattinet._kernels.budget import ensure_room
from lattinet.columns import cells
from lattinet.columns.kinds import Column, ColumnKind, column_kinds
from lattinet.io.needs import Needs
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.layout import NoRowsError

# How far to look for the first value of a column that starts empty.
_MOST_CHUNKS = 32
_CELL_BYTES = 24  # A short cell as text, with its offset and its share of the file's own lines.


class LookAhead:
    """`later` gives the first chunk of each later partition."""

    def __init__(self, source: Source, later: Iterator[Chunk], needs: Needs) -> None:
        self.source, self.later, self.needs = source, later, needs
        self.held: list[Chunk] = []
        self._samples: list[Chunk] = []  # With gaps in the place of the user's markers.
        if not self._hold(1):
            raise NoRowsError(f"{source.file} has no rows of data.")

    def hold_all(self) -> None:
        """Read the whole file, so that its columns are judged as those of a data frame are."""
        n_rows, remedy = len(self.held[0]), "Give fewer rows or columns."
        while self._hold(1):
            n_rows += len(self.held[-1])
            ensure_room("The rows read so far", n_rows, len(self.source.names), remedy, _CELL_BYTES)

    def column(self, index: int) -> Column:
        """All that has been seen of one column."""
        return cells.chained([chunk.column(index) for chunk in self._samples])

    def judge(self, indices: Sequence[int]) -> dict[int, ColumnKind]:
        """What these columns hold."""
        if isinstance(self.held[0].cells, np.ndarray):
            return dict.fromkeys(indices, ColumnKind.NUMBER)
        kinds = self._kinds(indices)
        # A column that has only one symbol so far may be numbers with a marker for gaps.
        undecided = [i for i in indices if kinds[i] in (ColumnKind.EMPTY, ColumnKind.SYMBOL)]
        if not undecided:
            return kinds
        n_found = self._hold(_MOST_CHUNKS)
        for chunk in islice(self.later, _MOST_CHUNKS - n_found):
            n_found += 1
            self._samples += [chunk] if chunk.names == self.source.names else []
        kinds |= self._kinds(undecided)
        if n_found == _MOST_CHUNKS:  # Values may yet come, and must not be passed over.
            kinds |= {i: ColumnKind.NUMBER for i in undecided if kinds[i] is ColumnKind.EMPTY}
        return kinds

    def chunks(self) -> Iterator[Chunk]:
        """All the source's chunks. Those that were held are let go one by one."""
        self._samples.clear()
        while self.held:
            yield self.held.pop(0)
        yield from self.source.chunks

    def _hold(self, n_chunks: int) -> int:
        chunks = list(islice(self.source.chunks, n_chunks))
        self.held += chunks
        self._samples += [chunk.without(self.source.missing) for chunk in chunks]
        return len(chunks)

    def _kinds(self, indices: Sequence[int]) -> dict[int, ColumnKind]:
        names = [self.source.names[index] for index in indices]
        columns = list(map(self.column, indices))
        kinds = column_kinds(names, columns, self.needs.words, self.needs.takes_free_text)
        return dict(zip(indices, kinds, strict=True))
