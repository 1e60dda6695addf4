"""What `recall`, `predict` and `check` share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lattinet._base import Model
from lattinet.cli import traits
from lattinet.io.batch import Batch
from lattinet.io.data import Data, find_data
from lattinet.io.files import check_output
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader
from lattinet.io.tables.writer import Column

if TYPE_CHECKING:
    from lattinet.io.images import ImageReader


def open_data(
    model: Model,
    path: Path,
    name: str,
    output: Path | None,
    reading: ReadOptions,
    roles: Roles,
    lenient: bool = False,
) -> tuple[Data, "TableReader | ImageReader"]:
    """Find the data, see that the output would replace no input, and give a reader for `model`."""
    data = find_data(name)
    check_output(output, [path, name, *data.paths])
    return data, data.reader(reading, roles, replace(traits.needs(model), lenient=lenient))


def with_kept(batch: Batch, columns: list[Column], rows: np.ndarray | None = None) -> list[Column]:
    """Put the kept columns, or these `rows` of them, before a result's own."""
    taken = {name for name, _ in columns}
    return [
        (f"{name} (given)" if name in taken else name, cells if rows is None else cells.take(rows))
        for name, cells in batch.kept.items()
    ] + columns


def outputs(model: Model, values: np.ndarray) -> list[Column]:
    """A model's outputs, under the names of the targets that it was fitted to."""
    if values.dtype == bool and (booleans := model._notation.booleans):
        values = np.array(booleans)[values.astype(int)]
    columns = values.reshape(len(values), -1).T
    return list(zip(model._output_names(len(columns)), columns, strict=True))
