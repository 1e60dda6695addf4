"""From a chunk of cells to a batch for a model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from lattinet.columns.cells import as_integers
from lattinet.columns.faults import fatal
from lattinet.columns.numbers import NumberReader
from lattinet.columns.parsing import Parsed, find_rounded, parse
from lattinet.columns.schema import Feature, Schema
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.needs import Needs
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.labels import read_labels
from lattinet.io.tables.refusals import FaultyColumn, refusal
from lattinet.io.tables.selection import Selection

# After a fault, how far to read on for other faulty columns: a few seconds' worth.
_SEARCH_CHUNKS = 200


class Converter:
    """Converts the chunks of one file.

    Numeric targets and weights are read as further columns of the schema, so that they share in
    settling the file's decimal mark. `places` gives each such column's index in the file.
    """

    def __init__(
        self, source: Source, selection: Selection, needs: Needs, numbers: NumberReader
    ) -> None:
        self.selection, self.needs, self.numbers = selection, needs, numbers
        self.width = len(selection.schema)
        self.targets = [] if selection.labelled else selection.targets
        further = self.targets + ([] if selection.weight is None else [selection.weight])
        self.places = selection.inputs | dict(enumerate(further, self.width))
        added = (Feature(source.names[i], at, "number") for at, i in enumerate(further, self.width))
        self.schema = Schema([*selection.schema, *added])

    def convert(self, chunk: Chunk, later: Iterator[Chunk]) -> tuple[Batch, Parsed]:
        """Give the batch, and its inputs as they were parsed.

        A fault ends the reading, and the `later` chunks are then searched for others like it.
        """
        selection = self.selection
        parsed, faults = self._parse(chunk, self.places)
        if faults:
            raise self._refusal(chunk, faults, later)
        X, Y, weights = np.split(
            parsed.values, [self.width, self.width + len(self.targets)], axis=1
        )
        parsed = replace(parsed, schema=selection.schema, numbers=X.T)
        runs, groups = selection.sequence, selection.group
        batch = Batch(
            X=parsed if self.needs.takes_text else X,
            places=[chunk.places],
            names=selection.names,
            Y=self._targets(chunk, Y),
            target_names=selection.target_names,
            sequence=None if runs is None else read_labels(chunk, runs, "sequence"),
            groups=None if groups is None else read_labels(chunk, groups, "group"),
            weights=self._weights(chunk, weights[:, 0]) if weights.size else None,
        )
        return batch, parsed

    def _parse(self, chunk: Chunk, places: dict[int, int]) -> tuple[Parsed, dict[int, np.ndarray]]:
        """Give the rows, and the faults that the model cannot be left to deal with."""
        needs, named = self.needs, self.selection.names is not None
        if isinstance(chunk.cells, np.ndarray) and not needs.takes_text:
            indices = list(places.values())
            whole = indices == list(range(len(chunk.names)))
            values = chunk.cells if whole else chunk.cells[:, indices]
            return Parsed(self.schema, named, values.T), {}
        columns = {at: chunk.column(index) for at, index in places.items()}
        typed = None if chunk.typed is None else {at: chunk.typed[:, i] for at, i in places.items()}
        parsed = parse(self.schema, named, columns, self.numbers, typed)
        further = {at: found for at, found in parsed.faults.items() if at >= self.width}
        faults = fatal(parsed.faults, needs.lenient or bool(needs.words))
        if needs.width is None or not needs.takes_text:
            faults = find_rounded(parsed, columns, only_joined=needs.takes_text) | faults
        if needs.takes_all:  # `read_table` gives whole numbers as integers, where they fit.
            faults = {at: found for at, found in faults.items() if as_integers(columns[at]) is None}
        return parsed, faults | further

    def _targets(self, chunk: Chunk, numbers: np.ndarray) -> np.ndarray | None:
        if self.selection.labelled:
            return read_labels(chunk, self.selection.targets[0], "label")
        return None if not self.targets else numbers if len(self.targets) > 1 else numbers[:, 0]

    def _weights(self, chunk: Chunk, weights: np.ndarray) -> np.ndarray:
        if (unfit := ~np.isfinite(weights) | (weights < 0)).any():
            place = chunk.places.name(int(unfit.argmax()), self.schema[-1].name)
            raise InputError(f"{place}: the weight is missing or negative. Give one of 0 or more.")
        return weights

    def _refusal(
        self, chunk: Chunk, faults: dict[int, np.ndarray], later: Iterator[Chunk]
    ) -> InputError:
        faulty = {}

        def add(chunk: Chunk, faults: dict[int, np.ndarray]) -> None:
            for at, found in faults.items():
                feature = self.schema[at]
                faulty[at] = FaultyColumn.of(chunk, self.places[at], feature, found, self.numbers)

        add(chunk, faults)
        with suppress(InputError):  # A later fault of another kind can wait.
            for chunk in islice(later, _SEARCH_CHUNKS):
                if not (places := {at: i for at, i in self.places.items() if at not in faulty}):
                    break
                add(chunk, self._parse(chunk, places)[1])
        return refusal(list(faulty.values()), self.needs, self.selection.target_names)
