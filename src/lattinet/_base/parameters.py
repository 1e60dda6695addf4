"""A model's parameters are declared once, in its `__init__` signature and its docstring.

Validation and the command line's options are both read from there.
"""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

from lattinet.errors import InputError


@dataclass(frozen=True)
class Range:
    """Bounds for an annotated number. `strict` leaves out `low` itself."""

    low: float
    high: float = math.inf
    strict: bool = False

    def __contains__(self, value: float) -> bool:
        return (value > self.low if self.strict else value >= self.low) and value <= self.high

    def __str__(self) -> str:
        low = f"above {self.low:g}" if self.strict else f"at least {self.low:g}"
        return low if self.high == math.inf else f"{low} and at most {self.high:g}"


Hint: TypeAlias = Any  # An annotation, as a value.
Count = Annotated[int, Range(1)]
Jobs = int | None
Seed = Annotated[int, Range(0, 2**32 - 1)] | np.random.RandomState | None
ANY_CASE = "in any case"  # Annotates a Literal whose words may be in capitals or not.

_KINDS: dict[type, tuple[type | UnionType, str]] = {
    bool: (bool | np.bool_, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a finite number"),
    NoneType: (NoneType, "None"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: Hint
    default: object
    help: str


def _parameters(model_class: type) -> tuple[Parameter, ...]:
    """List a model's parameters, each with its entry in the NumPy-style docstring."""
    hints = get_type_hints(inspect.getattr_static(model_class, "__init__"), include_extras=True)
    docstring = inspect.getdoc(model_class) or ""
    entries = dict(re.findall(r"^(\w+) : .*\n((?: +.+\n?)+)", docstring, re.MULTILINE))
    return tuple(
        Parameter(name, hints[name], declared.default, " ".join(entries.get(name, "").split()))
        for name, declared in inspect.signature(model_class).parameters.items()
    )


parameters: Callable[[type], tuple[Parameter, ...]] = cache(_parameters)


def check_parameters(model: object) -> None:
    """Refuse any parameter that does not match its annotation."""
    for parameter in parameters(model.__class__):
        value = getattr(model, parameter.name)
        if value is not parameter.default and not _matches(value, parameter.hint):
            raise InputError(
                f"{parameter.name} is {value!r}. It must be {_wording(parameter.hint)}."
            )


@cache
def _parts(hint: Hint) -> tuple[Hint, tuple[Hint, ...]]:
    return get_origin(hint), get_args(hint)


def _is_open(hint: Hint) -> bool:
    """Whether a list or a tuple may have any length."""
    return get_origin(hint) is list or ... in get_args(hint)


def _matches(value: object, hint: Hint) -> bool:
    origin, arguments = _parts(hint)
    if origin in (Union, UnionType):
        return any(_matches(value, choice) for choice in arguments)
    if origin is Annotated and arguments[1] == ANY_CASE:
        return isinstance(value, str) and value.lower() in map(str.lower, get_args(arguments[0]))
    if origin is Annotated:
        return _matches(value, arguments[0]) and value in arguments[1]
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(_matches(x, arguments[1]) for x in value.values())
    if origin in (tuple, list):
        if not isinstance(value, tuple | list):
            return False
        hints = arguments[:1] * len(value) if _is_open(hint) else arguments
        return len(value) == len(hints) and all(map(_matches, value, hints))
    accepted = _KINDS[hint][0] if hint in _KINDS else hint
    return isinstance(value, accepted) and (hint is not float or _is_finite(value))


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _wording(hint: Hint) -> str:
    origin, arguments = _parts(hint)
    if origin in (Union, UnionType):
        return ", or ".join(map(_wording, arguments))
    if origin is Annotated:
        return f"{_wording(arguments[0])}, {arguments[1]}"
    if origin is Literal:
        return "one of " + ", ".join(map(repr, arguments))
    if origin is dict:
        return f"a dict in which each value is {_wording(arguments[1])}"
    if origin in (tuple, list):
        length = "" if _is_open(hint) else f" of {len(arguments)}"
        return f"a {origin.__name__}{length} in which each is {_wording(arguments[0])}"
    library = "NumPy " if hint.__module__.startswith("numpy") else ""
    return _KINDS[hint][1] if hint in _KINDS else f"a {library}{hint.__name__}"
