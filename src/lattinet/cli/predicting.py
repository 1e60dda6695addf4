"""`lattinet predict`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.base import is_clusterer

from lattinet._base import Model
from lattinet._spelling import fold, locate
from lattinet._text import listing
from lattinet.cli import traits
from lattinet.cli.applying import open_data, outputs, with_kept
from lattinet.cli.console import say
from lattinet.columns import cells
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
    label: str | None = None,
    threshold: float | None = None,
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
    if threshold is not None:
        _check_threshold(model, label, threshold)
    place = None
    if label is not None:
        explain = explain or threshold is None
        if explain:
            traits.require(model, "_explains_any_label", "--label")
        place = _find_class(model, label)
    if roles.sequence and not model._takes_sequences:
        raise InputError(f"{type(model).__name__} takes each row alone. Leave out --sequence.")
    _, reader = open_data(model, path, name, output, reading, roles)
    with open_writer(output) as writer:
        # A sequence must not be cut at the end of a chunk.
        for batch in [reader.whole()] if roles.sequence else reader.batches():
            with batch.restating():
                if probabilities or threshold:
                    columns, chances = _by_chances(model, batch, place, threshold)
                    columns += chances if probabilities else []
                elif interval:
                    columns = _with_interval(model, batch, interval)
                else:
                    columns = _answers(model, batch)
                columns += [("reason", _reasons(model, batch, place, threshold))] if explain else []
            writer.write(with_kept(batch, columns))
    say(reader.summary())


def _answers(model: Model, batch: Batch) -> list[Column]:
    extras = {} if batch.sequence is None else {"lengths": batch.lengths()}
    predicted = model.predict(batch.X, **extras)
    if model._command == "check":
        return [("flagged", predicted == -1), ("p_value", model.p_values(batch.X))]
    return [("cluster", predicted)] if is_clusterer(model) else outputs(model, predicted)


def _by_chances(
    model: Model, batch: Batch, place: int | None, threshold: float | None
) -> tuple[list[Column], list[Column]]:
    """Give the answers, and each class's probability. `place` is the class of any `threshold`."""
    chances = model.predict_proba(batch.X)
    ranked = chances.copy()
    if threshold:
        ranked[:, place] = np.where(chances[:, place] >= threshold, np.inf, -np.inf)
    names = [f"p({name})" for name in _class_names(model)]
    answers = outputs(model, model.classes_[ranked.argmax(axis=1)])
    return answers, list(zip(names, chances.T, strict=True))


def _reasons(model: Model, batch: Batch, place: int | None, threshold: float | None) -> pa.Array:
    """A reason for the class at `place` names it, wherever the row's answer is another."""
    if place is None:
        return pa.array([each.reason for each in model.explain(batch.X)], pa.string())
    name = _class_names(model)[place]
    worded = [
        each.reason
        if each.is_answer
        else f"{each.probability:.0%} likely to be {name}: {each.reason}"
        for each in model.explain(batch.X, model.classes_[place], threshold=threshold)
    ]
    return pa.array(worded, pa.string())


def _with_interval(model: Model, batch: Batch, coverage: float) -> list[Column]:
    (target,), (answers, ends) = model._output_names(1), model._with_interval(batch.X, coverage)
    return [(target, answers), (f"{target} (low)", ends[:, 0]), (f"{target} (high)", ends[:, 1])]


def _class_names(model: Model) -> list[str]:
    """The classes, as the output spells them."""
    return list(map(str, outputs(model, model.classes_)[0][1]))


def _find_class(model: Model, typed: str) -> int:
    """Match text to a class: by its name, or by the number or truth value that it spells."""
    names = _class_names(model)
    (place,) = locate(names, [typed])
    if place is None and model.classes_.dtype.kind in "biuf":
        with suppress(ValueError):
            word = fold(typed)
            value = cells.BOOLEANS.index(word) if word in cells.BOOLEANS else float(typed)
            place = model.classes_.tolist().index(value)
    if place is None:
        raise InputError(f"--label is {typed!r}. Give one of {listing(map(repr, names))}.")
    return place


def _check_threshold(model: Model, label: str | None, threshold: float) -> None:
    traits.require(model, "predict_proba", "--threshold")
    if not 0 < threshold < 1:
        raise InputError(
            f"--threshold is {threshold:g}. Give a probability between 0 and 1, such as 0.3."
        )
    if label is None:
        names = listing(map(repr, _class_names(model)))
        raise InputError(f"--threshold is for one class. Add --label with one of {names}.")
