"""`lattinet predict`."""

from pathlib import Path

from sklearn.base import is_clusterer

from lattinet._base import Model
from lattinet.cli import traits
from lattinet.cli.applying import open_data, outputs, reasons, with_kept
from lattinet.cli.console import say
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.models import load
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import Column, open_writer


def predict(
    path: Path,
    name: str,
    output: Path | None,
    reading: ReadOptions,
    roles: Roles,
    probabilities: bool = False,
    explain: bool = False,
    interval: float | None = None,
    device: str = "cpu",
) -> None:
    """Write the model's answer for each row."""
    model = load(path)
    traits.use_device(model, device)
    if model._command not in ("predict", "check"):
        raise traits.wrong_command(model, path, "predict")
    if probabilities:
        traits.require(model, "predict_proba", "--probabilities")
    if explain:
        traits.require(model, "explain", "--explain")
    if interval is not None:
        traits.require(model, "predict_interval", "--interval")
        if not 0 < interval < 1:
            raise InputError(f"--interval is {interval:g}. Give a fraction below 1, such as 0.9.")
    if roles.sequence and not model._takes_sequences:
        raise InputError(f"{type(model).__name__} takes each row alone. Leave out --sequence.")
    _, reader = open_data(model, path, name, output, reading, roles)
    with open_writer(output) as writer:
        # A sequence must not be cut at the end of a chunk.
        for batch in [reader.whole()] if roles.sequence else reader.batches():
            with batch.restating():
                columns = _answers(model, batch, probabilities)
                if interval is not None:
                    columns += _interval(model, batch, interval)
                columns += [("reason", reasons(model, batch.X))] if explain else []
            writer.write(with_kept(batch, columns))
    say(reader.summary())


def _answers(model: Model, batch: Batch, probabilities: bool) -> list[Column]:
    extras = {} if batch.sequence is None else {"lengths": batch.lengths()}
    predicted = model.predict(batch.X, **extras)
    if model._command == "check":
        return [("flagged", predicted == -1), ("p_value", model.p_values(batch.X))]
    columns = [("cluster", predicted)] if is_clusterer(model) else outputs(model, predicted)
    if probabilities:
        names = [f"p({label})" for label in outputs(model, model.classes_)[0][1]]
        columns.extend(zip(names, model.predict_proba(batch.X).T, strict=True))
    return columns


def _interval(model: Model, batch: Batch, coverage: float) -> list[Column]:
    (target,), (low, high) = model._output_names(1), model.predict_interval(batch.X, coverage).T
    return [(f"{target} (low)", low), (f"{target} (high)", high)]
