"""What the commands need to know about a model, read off the model itself."""

import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from sklearn.base import is_classifier

from lattinet._catalog import MODELS
from lattinet.errors import InputError
from lattinet.io.needs import Needs


def needs(model: Any) -> Needs:
    """What a reader must give this model, fitted or not."""
    is_complex = getattr(model, "algebra", None) == "complex"
    if not model.__sklearn_is_fitted__():
        return Needs(takes_text(type(model)), is_complex, target_kind(model))
    names = getattr(model, "feature_names_in_", None)
    levels = getattr(model, "categories_", ()) if takes_text(type(model)) else ()
    return Needs(
        is_complex=is_complex,
        width=model.n_features_in_,
        names=None if names is None else list(names),
        target_names=list(getattr(model, "target_names_in_", ())),
        categories={index: known for index, known in enumerate(levels) if known is not None},
        image_shape=getattr(model, "image_shape_", None),
    )


def takes_text(cls: type) -> bool:
    """Whether text columns are categories to this class."""
    return MODELS[cls.__name__] == "ensemble"


def takes_sequences(cls: Any) -> bool:
    """Whether this class takes `lengths`."""
    return "lengths" in inspect.signature(cls.fit).parameters


def target_kind(model: Any) -> Literal["numbers", "labels", "either"]:
    """What the model takes as a target."""
    if type(model).__name__ in ("PairwiseMemory", "Counterpropagation"):
        return "either"
    return "labels" if is_classifier(model) else "numbers"


def verb(model: Any) -> Literal["recall", "predict", "check"]:
    """The command that applies this model."""
    if hasattr(model, "alarm_limit"):
        return "check"
    gives_rows_back = hasattr(model, "recall") and not (
        getattr(model, "heteroassociative", hasattr(model, "predict"))
    )
    return "recall" if gives_rows_back else "predict"


def wrong_command(model: Any, path: Path, command: str) -> InputError:
    """The error for a command that this model does not answer."""
    return InputError(
        f"{path} holds a model of class {type(model).__name__}, which cannot {command}. "
        f"Use lattinet {verb(model)}."
    )


def require(model: Any, method: str, option: str) -> None:
    """Refuse an option that calls for a method which the model lacks."""
    if not hasattr(model, method):
        raise InputError(f"{type(model).__name__} has nothing to give for {option}. Leave it out.")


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
