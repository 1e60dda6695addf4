"""The one reader behind every command: table files in, batches for a model out."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from lattinet._kernels.budget import ensure_room
from lattinet._progress import progress
from lattinet._spelling import Notation
from lattinet._text import count
from lattinet.columns import cells
from lattinet.columns.kinds import ColumnKind
from lattinet.columns.numbers import NumberReader
from lattinet.columns.parsing import Parsed
from lattinet.columns.schema import Feature
from lattinet.columns.units import Unit
from lattinet.io.batch import Batch, join
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.converting import Converter
from lattinet.io.tables.formats import open_source
from lattinet.io.tables.labels import as_classes, refuse_slips, true_and_false
from lattinet.io.tables.layout import NoRowsError
from lattinet.io.tables.lookahead import LookAhead
from lattinet.io.tables.origin import Origin
from lattinet.io.tables.selection import IDENTIFIERS, Selection, choose, find, follow, listed, match


class TableReader:
    """Reads one table, or its partitions in turn. The first decides which columns are used."""

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, roles: Roles, needs: Needs
    ) -> None:
        self.paths, self.roles, self.needs = paths, roles, needs
        missing = tuple(dict.fromkeys([*options.missing, *needs.notation.missing]))
        self.options = replace(options, names=tuple(needs.names or ()), missing=missing)
        self.n_rows = self.n_missing = 0
        self.image_shape: Sequence[int] | None = None
        self.first: tuple[Source, Selection] | None = None
        self._units: dict[str, Unit | None] = {}
        self.notation = Notation(missing)  # How the cells so far were written.

    def batches(self, held: bool = False) -> Generator[Batch, None, None]:
        """Give the rows a chunk at a time.

        Each keeps the units and decimal marks shown up to its end, however far the reader then
        gets ahead of a writer. Batches that are `held` until the last share all that was shown.
        """
        sizes = [0 if path == "-" else Path(path).stat().st_size for path in self.paths]
        with progress("Reading", sum(sizes) or None) as advance:
            for path in self.paths:
                try:
                    yield from self._read(path, advance, held)
                except NoRowsError:
                    if len(self.paths) == 1:
                        raise
        if not self.n_rows:
            raise NoRowsError(f"{listed(self.paths)}: there are no rows of data.")

    def whole(self, keep_cells: bool = False) -> Batch:
        """Give all the rows at once. Only with `keep_cells` can a writer give them back."""
        batches = []
        for batch in self.batches(held=True):
            itemsize = batch.X.itemsize if isinstance(batch.X, np.ndarray) else 8
            remedy = "Give fewer rows or columns."
            ensure_room("The rows read so far", self.n_rows, batch.X.shape[1], remedy, itemsize)
            batches.append(batch if keep_cells else replace(batch, origins=()))
        batch = join(batches)
        assert self.first is not None
        source, selection = self.first
        if not selection.labelled:
            return batch
        (target,), labels = selection.targets, pa.array(batch.Y)
        if target not in find(source, self.roles.use, "--use"):
            refuse_slips(labels, partial(batch.place, column=source.names[target]))
        classes = as_classes(labels)
        self.notation = replace(self.notation, booleans=true_and_false(labels))
        if target in selection.declared:  # A classifier then takes even prices as classes.
            classes = pa.array(classes).dictionary_encode()
        return replace(batch, Y=classes)

    def for_partition(self, path: str) -> "TableReader":
        """A reader of one more file, which takes the same columns as this one has."""
        assert self.first is not None
        reader = TableReader([path], self.options, self.roles, self.needs)
        source, selection = self.first
        reader.first = Source(source.file, source.names, source.has_header, iter([])), selection
        reader._units = dict(self._units)
        return reader

    def summary(self, counted: bool = True) -> str:
        """Say in one line what was read."""
        assert self.first is not None
        source, selection = self.first
        names = source.names
        headings = ("categories", "text", "times", "identifiers")
        groups: dict[str | None, list[str]] = {heading: [] for heading in headings}
        for at, index in selection.inputs.items():
            if what := _what(selection.schema[at], selection.kinds.get(index)):
                groups[what].append(names[index])
        groups["units"] = [f"{name} in {unit}" for name, unit in self.notation.units.items()]
        details = "; ".join(f"{what}: {listed(group)}" for what, group in groups.items() if group)
        parts = [count(self.n_rows, "row")] if counted else []
        parts.append(f"{count(len(selection.inputs), 'column')} used{details and f' ({details})'}")
        if selection.targets:
            parts.append(f"target {listed(selection.target_names)}")
        for role, place in ("weight", selection.weight), ("group", selection.group):
            parts += [] if place is None else [f"{role} {names[place]}"]
        if left_out := sorted(selection.left_out.items()):
            reasons = [
                f"{names[index]} ({why})" if why else names[index] for index, why in left_out
            ]
            parts.append(f"left out {listed(reasons)}")
        if counted:
            parts.append(count(self.n_missing, "missing cell"))
        files = source.file if len(self.paths) == 1 else count(len(self.paths), "file")
        return f"Read {files}: {'; '.join([*parts, ', '.join(source.notes)])}."

    def _read(self, path: str, advance: Callable[[float], None], held: bool) -> Iterator[Batch]:
        with open_source(path, self.options) as (source, position):
            ahead = LookAhead(source, self._later_chunks(path), self.needs)
            selection = self._select(source, ahead)
            keep = find(source, self.roles.keep, "--keep")
            numbers = NumberReader(
                self.needs.notation,
                decimal=self.options.decimal,
                expects_commas=source.dialect is not None and source.dialect.separator == ";",
                is_complex=self.needs.is_complex,
                units=self._units,
            )
            converter = Converter(source, selection, self.needs, numbers)
            alone = len(self.paths) == 1 and not self.options.partition_keys
            chunks, done = ahead.chunks(), 0
            for chunk in chunks:
                later = (each.without(source.missing) for each in chunks)
                batch, parsed = converter.convert(chunk.without(source.missing), later)
                shown = numbers if held else deepcopy(numbers)
                origin = Origin(
                    source, chunk, selection.inputs, selection.names, parsed, shown, alone
                )
                self.n_rows += len(batch)
                self.n_missing += _count_gaps(batch.X)
                kept = {source.names[index]: _as_kept(chunk.column(index)) for index in keep}
                yield replace(batch, origins=[origin], kept=kept)
                advance(position() - done)
                done = position()
            self.notation = replace(numbers.notation(), missing=self.options.missing)
            if numbers.mark == ",":
                source.notes.append("decimal comma")

    def _select(self, source: Source, ahead: LookAhead) -> Selection:
        if self.needs.width is not None:
            selection = match(source, ahead, self.roles, self.needs)
        elif self.first is None:
            if self.needs.takes_text:  # A table model holds all its rows anyway.
                ahead.hold_all()
            selection = choose(source, ahead, self.roles, self.needs)
            shape = source.row_shape or ()
            is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))
            whole = len(selection.inputs) == len(source.names)
            self.image_shape = shape if is_image and whole else None
        else:
            selection = follow(source, *self.first)
        self.first = self.first or (source, selection)
        return selection

    def _later_chunks(self, path: str) -> Iterator[Chunk]:
        """The first chunk of each partition after this one."""
        for later in self.paths[self.paths.index(path) + 1 :]:
            first = []
            with suppress(NoRowsError), open_source(later, self.options) as (source, _):
                first = [chunk.without(source.missing) for chunk in islice(source.chunks, 1)]
            yield from first


def _as_kept(column: pa.Array) -> pa.Array:
    return cells.trimmed(column) if column.type == pa.string() else column


def _count_gaps(X: np.ndarray | Parsed) -> int:
    if isinstance(X, Parsed):
        return X.count_gaps()
    return int(np.count_nonzero(np.isnan(X))) if X.dtype.kind in "fc" else 0


def _what(feature: Feature, kind: ColumnKind | None) -> str | None:
    """The heading under which the summary names a column."""
    if kind in IDENTIFIERS or feature.rare_share == 1:
        return "identifiers"
    if feature.form is not None or kind in (ColumnKind.DATE, ColumnKind.DURATION):
        return "times"
    return {"category": "categories", "text": "text"}.get(feature.kind)
