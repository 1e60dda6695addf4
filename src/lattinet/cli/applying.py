"""What `recall`, `predict` and `check` share."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lattinet.cli import traits
from lattinet.io.batch import Batch
from lattinet.io.data import Data, find_data
from lattinet.io.files import check_output
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import Column


def open_data(
    model: Any, path: Path, name: str, output: Path | None, reading: ReadOptions, roles: Roles
) -> tuple[Data, Any]:
    """Find the data, see that the output would replace no input, and give a reader for `model`."""
    data = find_data(name)
    check_output(output, [path, name, *data.paths])
    return data, data.reader(reading, roles, traits.needs(model))


def with_kept(batch: Batch, columns: list[Column], rows: Any = None) -> list[Column]:
    """Put the kept columns, or these `rows` of them, before a result's own."""
    taken = {name for name, _ in columns}
    return [
        (f"{name} (given)" if name in taken else name, cells if rows is None else cells.take(rows))
        for name, cells in batch.kept.items()
    ] + columns


def outputs(model: Any, values: np.ndarray) -> list[Column]:
    """A model's outputs, under the names of the targets that it was fitted to."""
    columns = values.reshape(len(values), -1).T
    return list(zip(model._output_names(len(columns)), columns, strict=True))


def reasons(model: Any, rows: Any) -> pa.Array:
    """The model's reason for each row."""
    return pa.array([record.reason for record in model.explain(rows)], pa.string())
