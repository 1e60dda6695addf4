"""`lattinet recall`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa

from lattinet._text import count, printable
from lattinet.cli import traits
from lattinet.cli.applying import open_data, outputs, with_kept
from lattinet.cli.console import say
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.data import Data
from lattinet.io.models import load
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader
from lattinet.io.tables.writer import Column, TableWriter, names_a_table, open_writer

if TYPE_CHECKING:
    from lattinet import Repair
    from lattinet.io.images import ImageReader, ImageWriter
    from lattinet.memory import AutoassociativeMemory, Recognition, RobustMemory


@dataclass
class _Unrecognised:
    """The probes that match nothing stored."""

    count: int = 0
    first: str = ""

    def add(self, batch: Batch, evidence: np.ndarray) -> None:
        unknown = np.flatnonzero(evidence <= 0)
        if len(unknown):
            self.first = self.first or batch.place(int(unknown[0]))
        self.count += len(unknown)

    def report(self, noun: str, outcome: str = "") -> None:
        if self.count:
            total = count(self.count, noun)
            say(f"Warning: nothing stored matches {total} (first: {self.first}).{outcome}")


def recall(
    path: Path,
    name: str,
    output: Path | None,
    reading: ReadOptions,
    roles: Roles,
    explain: bool,
    strangers: str | None = None,
    device: str = "cpu",
) -> None:
    """Write what a memory recalls for each row: the row itself repaired, or its targets."""
    model = load(path)
    if not model._recalls:
        raise traits.wrong_command(model, path, "recall")
    if explain:
        traits.require(model, "explain", "--explain")
    if strangers:
        traits.require(model, "strangers", "--strangers")
        model.set_params(strangers=strangers)
    traits.use_device(model, device)
    data, reader = open_data(model, path, name, output, reading, roles)
    memory = cast("AutoassociativeMemory", model)  # Every memory recalls as this one does.
    if model._command != "recall":
        with open_writer(output) as writer:
            for batch in reader.batches():
                with batch.restating():
                    writer.write(with_kept(batch, outputs(model, memory.recall(batch.X))))
        say(reader.summary())
    elif model._identifies and data.are_images and names_a_table(output):
        _list_matches(cast("RobustMemory", model), reader, output, explain)
    else:
        _repair(memory, data, reader, output, explain)


def _repair(
    model: "AutoassociativeMemory",
    data: Data,
    reader: "TableReader | ImageReader",
    output: Path | None,
    explain: bool,
) -> None:
    """Write the data back, with the recall in the place of the columns that the memory knows."""
    n_cells = n_rows = 0
    unknown = _Unrecognised()
    records: Sequence[Recognition | Repair]
    with _open_output(data, output) as writer:
        for batch in reader.batches():
            with batch.restating():
                if model._identifies:
                    matches = cast("RobustMemory", model)._match(batch.X)
                    recalled, records = matches.recalled(), matches.records() if explain else []
                    unknown.add(batch, matches.answers["evidence"])
                    if data.are_images:
                        recalled = [_in_own_depth(image) for image in recalled]
                else:
                    recalled = model.recall(batch.X)
                    records = model.explain(batch.X) if explain else []
            writer.write_recalled(batch, cast(np.ndarray, recalled))  # Only images come as a list.
            for record in records:
                say(f"{batch.place(record.row)}: {record.reason}")
            changes = _changes(batch.X, recalled)
            n_cells, n_rows = n_cells + int(changes.sum()), n_rows + int(np.count_nonzero(changes))
    say(reader.summary())
    cell, row = ("value", "image") if data.are_images else ("cell", "row")
    say(f"Changed {count(n_cells, cell)}, in {n_rows:,} of {count(reader.n_rows, row)}.")
    keeps = getattr(model, "strangers", "keep") == "keep"
    outcome = "Left {:,} unchanged." if keeps else "Gave {:,} the likeliest pattern."
    unknown.report(row, f" {outcome.format(unknown.count)} --explain lists them.")


def _in_own_depth(image: np.ndarray) -> np.ndarray:
    """Give a 16-bit original its type back, or it would be clipped to an 8-bit scan's."""
    if image.dtype == np.uint8 or not (image.min() >= 0 and 255 < image.max() < 2**16):
        return image
    return whole if np.array_equal(whole := image.astype(np.uint16), image) else image


def _changes(
    probes: Sequence[np.ndarray], recalled: Sequence[np.ndarray] | np.ndarray
) -> np.ndarray:
    """Count each probe's changed cells. An image that comes back at another size is all new."""
    if isinstance(recalled, np.ndarray):
        return np.count_nonzero((recalled != probes) & (recalled == recalled), axis=1)
    return np.array(
        [
            np.count_nonzero((new != old) & (new == new)) if new.shape == old.shape else new.size
            for old, new in zip(probes, recalled, strict=True)
        ]
    )


def _list_matches(
    model: "RobustMemory", reader: "TableReader | ImageReader", output: Path | None, explain: bool
) -> None:
    unknown = _Unrecognised()
    with open_writer(output) as writer:
        for batch in reader.batches():
            with batch.restating():
                matches = model._match(batch.X)
            unknown.add(batch, matches.answers["evidence"])
            writer.write(with_kept(batch, _columns(matches.records(), explain)))
    say(reader.summary())
    say(f"Recognised {reader.n_rows - unknown.count:,} of {count(reader.n_rows, 'image')}.")
    unknown.report("image")


def _columns(records: "list[Recognition]", explain: bool) -> list[Column]:
    """`match` is empty unless the probe is recognised, so that no guess passes for an answer."""
    names = [printable(record.name or record.pattern) for record in records]
    known = np.array([record.recognised for record in records])
    columns: list[Column] = [
        ("match", pa.array(names, mask=~known)),
        ("recognised", known),
        ("evidence", np.round([record.evidence for record in records], 2)),
        ("down", pa.array([record.down for record in records], mask=~known)),
        ("across", pa.array([record.across for record in records], mask=~known)),
        ("likeliest", pa.array(names)),
    ]
    if explain:
        columns.append(("reason", pa.array([printable(record.reason) for record in records])))
    return columns


def _open_output(
    data: Data, output: Path | None
) -> "AbstractContextManager[TableWriter | ImageWriter]":
    if not data.are_images:
        return open_writer(output)
    if output is None or names_a_table(output):
        raise InputError(
            "Recalled images need a folder. Pass -o FOLDER. "
            "For a table of matches, use lattinet fit robust."
        )
    from lattinet.io.images import open_image_writer

    return open_image_writer(output, data.paths)
