"""`lattinet fit`."""

from pathlib import Path
from typing import Any

import numpy as np

from lattinet._text import count
from lattinet.cli import traits
from lattinet.cli.console import say
from lattinet.io.batch import Batch
from lattinet.io.data import find_data
from lattinet.io.files import check_output
from lattinet.io.models import save
from lattinet.io.options import ReadOptions, Roles

# Their result is the same, however the rows are cut into chunks, and they keep no rows.
_STREAMING = ("AutoassociativeMemory", "HeteroassociativeMemory")


def fit(
    model: Any, name: str, output: Path, reading: ReadOptions, roles: Roles, scheduler: str | None
) -> None:
    """Fit `model` to the data called `name`, and save it."""
    data = find_data(name)
    check_output(output, data.paths)
    reader: Any = data.reader(reading, roles, traits.needs(model))
    if scheduler is not None:
        from lattinet.cli.cluster import fit_on_cluster

        model, first = fit_on_cluster(model, data, reader, scheduler)
        say(reader.summary(counted=False))
    elif type(model).__name__ in _STREAMING:
        first = _fit_in_chunks(model, reader)
        say(reader.summary())
    else:
        first = reader.whole()
        say(reader.summary())
        extras = {} if roles.sequence is None else {"lengths": first.lengths()}
        with first.restating():
            model.fit(first.named(), first.Y, **extras)
    _name_columns(model, first, reader.image_shape)
    if hasattr(model, "recalls"):
        _report_pairs(model, first, scheduler is None and len(first) == reader.n_rows)
    save(model, output)
    say(f"Saved {type(model).__name__} to {output}.")


def _fit_in_chunks(model: Any, reader: Any) -> Batch:
    first = None
    for batch in reader.batches():
        first = first or batch
        with batch.restating():
            model.partial_fit(batch.X, batch.Y)
    assert first is not None
    return first


def _name_columns(model: Any, batch: Batch, image_shape: Any) -> None:
    """Record what a bare array could not carry to the model."""
    if batch.names:
        model.feature_names_in_ = np.array(batch.names, object)
    if batch.target_names:
        model.target_names_in_ = np.array(batch.target_names, object)
    if image_shape:
        model.image_shape_ = list(image_shape)


def _report_pairs(model: Any, batch: Batch, is_all: bool) -> None:
    recalled = int(model.recalls(batch.X, batch.Y).sum())
    which = "" if is_all else "the first "
    line = f"It recalls {recalled:,} of {which}{count(len(batch), 'stored pair')}."
    if recalled < len(batch):
        line += " To recall them all, use lattinet fit pairwise (PairwiseMemory)."
    say(line)
