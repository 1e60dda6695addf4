"""What the commands need to know about a model, read off the model itself."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lattinet._base import Model
from lattinet.columns import TableModel
from lattinet.errors import InputError
from lattinet.io.needs import Needs


def needs(model: Model) -> Needs:
    """What a reader must give this model, fitted or not."""
    unfitted = Needs(
        takes_text=model._takes_text,
        takes_free_text=model._takes_free_text,
        takes_identifiers=model._takes_identifiers,
        is_complex=model._takes_complex,
        targets=model._targets,
        words=model._words,
        any_size=model._takes_any_size,
    )
    if not model.__sklearn_is_fitted__():
        return unfitted
    names = getattr(model, "feature_names_in_", None)
    columns = model._encoder.columns if isinstance(model, TableModel) else ()
    return replace(
        unfitted,
        width=model.n_features_in_,
        names=None if names is None else list(names),
        target_names=list(getattr(model, "target_names_in_", ())),
        schema=columns,
        notation=model._notation,
        image_shape=getattr(model, "image_shape_", None),
    )


def wrong_command(model: Model, path: Path, command: str) -> InputError:
    """The error for a command that this model does not answer."""
    return InputError(
        f"{path} holds a model of class {type(model).__name__}, which cannot {command}. "
        f"Use lattinet {model._command}."
    )


def require(model: Model, method: str, option: str) -> None:
    """Refuse an option that calls for a method which the model lacks."""
    if not hasattr(model, method):
        raise InputError(f"{type(model).__name__} has nothing to give for {option}. Leave it out.")


def use_device(model: Model, device: str) -> None:
    """Move a loaded model, which starts on the CPU, to where `--device` says."""
    if device != "cpu":
        require(model, "device", "--device")
        model.set_params(device=device)


def flag(parameter: str) -> str:
    """The option that sets a parameter."""
    return "--" + parameter.replace("_", "-")


@contextmanager
def in_options(parameters: Iterable[str]) -> Iterator[None]:
    """Reword a model's refusal, so that `offset=2` reads `--offset 2`."""
    try:
        yield
    except InputError as error:
        names = "|".join(parameters) or "(?!)"
        text = re.sub(rf"^({names})(?= is )", lambda found: flag(found[1]), str(error))
        text = re.sub(
            rf"""(?<![\w'-])({names})=["']?([\w+-]+(?:\.\d+)?)["']?""",
            lambda found: f"{flag(found[1])} {found[2]}".removesuffix(" True"),
            text,
        )
        raise InputError(text) from error
