"""The one reader behind every command: table files in, batches for a model out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from lattinet._progress import progress
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.io.batch import Batch, join
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables import columns
from lattinet.io.tables.cells import as_kept
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.columns import Selection, listed
from lattinet.io.tables.formats import open_source
from lattinet.io.tables.kinds import Kind, column_kinds
from lattinet.io.tables.labels import as_classes, read_labels, refuse_measurements, refuse_slips
from lattinet.io.tables.layout import NoRowsError
from lattinet.io.tables.numbers import NumberReader

# How far to look for the first value of a column that starts empty.
_LOOK_AHEAD_CHUNKS = 32


@dataclass(frozen=True)
class Origin:
    """The chunk behind a batch. `plain` says that its numbers' text can be written as it is."""

    chunk: Chunk
    inputs: list[int]
    plain: bool
    row_shape: tuple[int, ...] | None


class TableReader:
    """Reads one table, or its partitions in turn. The first decides which columns are used."""

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, roles: Roles, needs: Needs
    ) -> None:
        self.paths, self.roles, self.needs = paths, roles, needs
        self.options = replace(options, names=tuple(needs.names or ()))
        self.n_rows = self.n_missing = 0
        self.image_shape: Sequence[int] | None = None
        self._first: tuple[Source, Selection] | None = None

    def batches(self) -> Iterator[Batch]:
        """Give the rows a chunk at a time."""
        sizes = [0 if path == "-" else Path(path).stat().st_size for path in self.paths]
        with progress("Reading", sum(sizes) or None) as advance:
            for path in self.paths:
                try:
                    yield from self._read(path, advance)
                except NoRowsError:
                    if len(self.paths) == 1:
                        raise
        if not self.n_rows:
            raise NoRowsError(f"{listed(self.paths)}: there are no rows of data.")

    def whole(self) -> Batch:
        """Give all the rows at once."""
        batch = join([replace(batch, source=None) for batch in self.batches()])
        assert self._first is not None
        source, selection = self._first
        as_is = columns.find(source, self.roles.use, "--use")
        text = {i: batch.X[source.names[i]] for i in sorted(selection.categories)}
        text |= {selection.targets[0]: pa.array(batch.Y)} if selection.labelled else {}
        for index, labels in text.items():
            if self.needs.width is None and index not in as_is:
                refuse_slips(labels, partial(batch.place, column=source.names[index]))
                if index in selection.targets:
                    refuse_measurements(labels, source.names[index])
        return replace(batch, Y=as_classes(pa.array(batch.Y))) if selection.labelled else batch

    def for_partition(self, path: str) -> "TableReader":
        """A reader of one more file, which takes the same columns as this one has."""
        assert self._first is not None
        reader = TableReader([path], self.options, self.roles, self.needs)
        source, selection = self._first
        reader._first = replace(source, chunks=iter([])), selection
        return reader

    def summary(self, counted: bool = True) -> str:
        """Say in one line what was read."""
        assert self._first is not None
        source, selection = self._first
        names = source.names
        used = count(len(selection.inputs), "column") + " used"
        if selection.categories:
            used += f" (categories: {listed([names[i] for i in sorted(selection.categories)])})"
        parts = [count(self.n_rows, "row")] if counted else []
        parts.append(used)
        if selection.targets:
            parts.append(f"target {listed([names[index] for index in selection.targets])}")
        if left_out := sorted(selection.left_out.items()):
            reasons = [
                f"{names[index]} ({why})" if why else names[index] for index, why in left_out
            ]
            parts.append(f"left out {listed(reasons)}")
        if counted:
            parts.append(count(self.n_missing, "missing cell"))
        files = source.file if len(self.paths) == 1 else count(len(self.paths), "file")
        return f"Read {files}: {'; '.join([*parts, ', '.join(source.notes)])}."

    def _read(self, path: str, advance: Callable[[float], None]) -> Iterator[Batch]:
        with open_source(path, self.options) as (source, position):
            ahead = _LookAhead(source)
            selection = self._select(source, ahead)
            keep = columns.find(source, self.roles.keep, "--keep")
            numbers = NumberReader(self.options.decimal, source.separator, self.needs.is_complex)
            done = 0
            for chunk in ahead.chunks():
                batch = self._convert(chunk, source, selection, numbers)
                origin = Origin(chunk, selection.inputs, numbers.was_plain, source.row_shape)
                self.n_rows += len(batch)
                kept = {source.names[index]: as_kept(chunk.column(index)) for index in keep}
                yield replace(batch, source=origin, kept=kept)
                advance(position() - done)
                done = position()
            if numbers.mark == ",":
                source.notes.append("decimal comma")

    def _select(self, source: Source, ahead: "_LookAhead") -> Selection:
        if self.needs.width is not None:
            selection = columns.match(source, ahead.judge, self.roles, self.needs)
        elif self._first is None:
            selection = columns.choose(source, ahead.judge, self.roles, self.needs)
            shape = source.row_shape or ()
            is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))
            whole = len(selection.inputs) == len(source.names)
            self.image_shape = shape if is_image and whole else None
        else:
            selection = columns.follow(source, *self._first)
        self._first = self._first or (source, selection)
        return selection

    def _convert(
        self, chunk: Chunk, source: Source, selection: Selection, numbers: NumberReader
    ) -> Batch:
        numeric = [index for index in selection.inputs if index not in selection.categories]
        targets = [] if selection.labelled else selection.targets
        values = np.empty((len(chunk), 0))
        if numeric or targets:
            values = numbers.read(chunk, numeric + targets)
        if values.dtype.kind in "fc":
            self.n_missing += int(np.count_nonzero(np.isnan(values)))
        X, Y = values[:, : len(numeric)], None
        names, target_names = self._names(source)
        if selection.categories:
            X = self._with_categories(X, chunk, selection, names)
        if selection.labelled:
            Y = _required(chunk, selection.targets[0], "label")
        elif targets:
            Y = values[:, len(numeric) :] if len(targets) > 1 else values[:, -1]
        sequence = selection.sequence
        runs = None if sequence is None else _required(chunk, sequence, "sequence")
        return Batch(X, [chunk.places], names, Y, target_names, runs)

    def _names(self, source: Source) -> tuple[list[str] | None, list[str]]:
        """The first partition's names. A bare matrix, taken whole, has none."""
        assert self._first is not None
        first, selection = self._first
        names = [first.names[index] for index in selection.inputs]
        bare = not source.has_header and len(names) == len(source.names)
        targets = [first.names[index] for index in selection.targets]
        return None if bare and not selection.categories else names, targets

    def _with_categories(
        self, numbers: np.ndarray, chunk: Chunk, selection: Selection, names: list[str] | None
    ) -> pa.Table:
        numeric, arrays = iter(numbers.T), []
        for position, index in enumerate(selection.inputs):
            if index in selection.categories:
                known = self.needs.categories.get(position, ())
                arrays.append(read_labels(chunk.column(index), known))
                self.n_missing += arrays[-1].null_count
            else:
                arrays.append(pa.array(next(numeric), pa.float64()))
        return pa.table(arrays, list(self.needs.names or names or ()))


def _required(chunk: Chunk, index: int, what: str) -> np.ndarray:
    labels = read_labels(chunk.column(index))
    if labels.null_count:
        place = chunk.places.name(labels.to_pylist().index(None), chunk.names[index])
        raise InputError(f"{place}: the {what} is missing. Fill it in, or delete the row.")
    return labels.to_numpy(zero_copy_only=False)


class _LookAhead:
    """A source's first chunks, held back while its columns are judged."""

    def __init__(self, source: Source) -> None:
        self.rest = source.chunks
        self.held = list(islice(self.rest, 1))
        if not self.held:
            raise NoRowsError(f"{source.file} has no rows of data.")

    def judge(self, indices: Sequence[int]) -> dict[int, Kind]:
        kinds = dict.fromkeys(indices, Kind.EMPTY)
        for position in range(_LOOK_AHEAD_CHUNKS):
            undecided = [index for index in indices if kinds[index] is Kind.EMPTY]
            if undecided and position == len(self.held):
                self.held.extend(islice(self.rest, 1))
            if not undecided or position == len(self.held):
                return kinds
            kinds |= column_kinds(self.held[position], undecided)
        # Values may yet come, and must not be passed over.
        return {i: Kind.NUMBER if kind is Kind.EMPTY else kind for i, kind in kinds.items()}

    def chunks(self) -> Iterator[Chunk]:
        held, self.held = self.held, []
        return chain(held, self.rest)
