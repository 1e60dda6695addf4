"""The base classes of every format's writer."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Generic, TypeVar

import numpy as np
import pyarrow as pa

from lattinet.columns.cells import as_arrow
from lattinet.errors import InputError
from lattinet.io.batch import Batch, Change
from lattinet.io.tables.writer.edits import Edits

# A name, and the values.
Column = tuple[str, np.ndarray | pa.Array]
_Chunk = TypeVar("_Chunk")


class TableWriter:
    """Writes a table a chunk at a time. A format supplies `_add`, and may supply `_give_back`."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.cleanup = file, ExitStack()
        self.names: list[str] | None = None

    def write(self, columns: Sequence[Column]) -> None:
        """Add rows. The first call sets the columns and their order."""
        self._write([(name, self._prepared(values)) for name, values in columns])

    def write_changed(self, batch: Batch, changes: Mapping[str, Change]) -> None:
        """Add a batch's own rows, with these changes to the model's columns, and no others."""
        first_row = 0
        for origin in batch.origins:
            self._give_back(Edits.of_changes(origin, changes, first_row))
            first_row += len(origin.chunk)

    def write_recalled(self, batch: Batch, recalled: np.ndarray) -> None:
        """Add a batch's own rows, with `recalled` in the cells where it differs from them."""
        (origin,) = batch.origins
        self._give_back(Edits.of_matrix(origin, recalled))

    def finish(self) -> None:
        """Complete the file."""

    def _write(self, columns: Sequence[Column]) -> None:
        names = [name for name, _ in columns]
        is_first, self.names = self.names is None, self.names or names
        if sorted(names) != sorted(self.names):
            raise InputError("The files differ in their columns. Give them one at a time.")
        if names != self.names:
            by_name = dict(columns)
            columns = [(name, by_name[name]) for name in self.names]
        self._add(self.names, [values for _, values in columns], is_first)

    def _give_back(self, edits: Edits) -> None:
        self.write(list(zip(edits.origin.chunk.names, edits.typed_columns(), strict=True)))

    def _prepared(self, values: np.ndarray | pa.Array) -> pa.Array:
        return as_arrow(values)

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        raise NotImplementedError


class SpoolingWriter(TableWriter, Generic[_Chunk]):
    """For a format that states its types first. Chunks wait on disk until all types are known."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._spool = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._n_spooled = 0

    def _put(self, chunk: _Chunk) -> None:
        pickle.dump(chunk, self._spool, pickle.HIGHEST_PROTOCOL)
        self._n_spooled += 1

    def _spooled(self) -> Iterator[_Chunk]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._n_spooled))
