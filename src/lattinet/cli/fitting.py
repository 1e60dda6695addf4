"""`lattinet fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from lattinet._base import Incremental, Model, Provenance
from lattinet._spelling import Notation
from lattinet.cli import traits
from lattinet.cli.console import say
from lattinet.cli.rules import rules_from
from lattinet.io.batch import Batch
from lattinet.io.data import Data, find_data
from lattinet.io.files import check_output
from lattinet.io.models import save
from lattinet.io.options import ReadOptions, Roles

if TYPE_CHECKING:
    from lattinet.io.images import ImageReader
    from lattinet.io.tables.reader import TableReader


def fit(
    model: Model,
    name: str,
    output: Path,
    reading: ReadOptions,
    roles: Roles,
    *,
    scheduler: str | None = None,
    rules: Path | None = None,
) -> None:
    """Fit `model` to the data called `name`, and save it."""
    data = find_data(name)
    check_output(output, [*data.paths, rules] if rules else data.paths)
    reader = data.reader(reading, roles, traits.needs(model))
    if scheduler is not None:
        from lattinet.cli.cluster import fit_on_cluster

        model, first = fit_on_cluster(model, data, cast("TableReader", reader), scheduler)
        model._adopt(_origin(first, reader, data))
        say(reader.summary(counted=False))
    elif model._streams:
        first = _fit_in_chunks(cast(Incremental, model), reader)
        model._adopt(_origin(first, reader, data))
        say(reader.summary())
    else:
        first = reader.whole()
        say(reader.summary())
        extras: dict[str, object] = {} if roles.sequence is None else {"lengths": first.lengths()}
        if roles.weight is not None:
            extras["sample_weight"] = first.weights
        if roles.group is not None:
            extras["groups"] = first.groups
        with first.restating(), rules_from(rules, reading, first.target_names) as given:
            extras |= {} if given is None else {"rules": given}
            model._fit_from(_origin(first, reader, data), first.named(), first.Y, **extras)
    is_all = scheduler is None and len(first) == reader.n_rows
    for remark in model._remarks(first.X, first.Y, is_all=is_all):
        say(remark)
    save(model, output)
    say(f"Saved {type(model).__name__} to {output}.")


def _fit_in_chunks(model: Incremental, reader: "TableReader | ImageReader") -> Batch:
    first = None
    for batch in reader.batches():
        first = first or batch
        with batch.restating():
            model.partial_fit(batch.X, batch.Y)
    assert first is not None
    return first


def _origin(batch: Batch, reader: "TableReader | ImageReader", data: Data) -> Provenance:
    marks = (mark for places in batch.places for mark in places.marks)
    files = [mark.name for mark in marks] if data.are_images else None
    return Provenance(
        names=batch.names,
        target_names=batch.target_names,
        image_shape=reader.image_shape,
        row_names=files,
        notation=Notation() if data.are_images else cast("TableReader", reader).notation,
    )
