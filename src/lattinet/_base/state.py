"""How a model declares what it has learned, which is all that a model file holds.

A model's `_state` maps each attribute's name to an `Array`, `Labels` or a `Value`. A `Value` may be
a record: a dataclass or `NamedTuple` whose annotations say what each field holds ::

    class Tree(NamedTuple):
        inputs: Annotated[np.ndarray, Array("int32", ("splits",), indexes="inputs")]
        edges: Annotated[np.ndarray, Array("float64", ("splits",))]
        rate: float = 0.1

    _state = {"trees_": Value(list[Tree])}

`export` turns records into dicts and lists. `build` turns those back, and checks them against the
annotations. Whatever else a compiled loop relies on is for the model's `_check_state` to `require`.

A shape's entries are sizes or names. A name has one size in the model or record that first uses it,
and in every record inside that one. "inputs" is `n_features_in_`.
"""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from lattinet.errors import InputError

Sizes = dict[str, int]

_PLAIN = bool, int, float, str, list, dict


@dataclass(frozen=True)
class Array:
    """A numeric array. `dtype` is a name, or several parted by "|".

    With `finite`, which is the default inside a record, NaN and infinity are refused. With
    `indexes`, every entry must be a position along the axis of that name.
    """

    dtype: str
    shape: tuple[str | int, ...]
    optional: bool = False
    finite: bool | None = None
    indexes: str | None = None


@dataclass(frozen=True)
class Labels:
    """A 1-D array of names or labels: text, numbers or booleans."""

    length: str
    optional: bool = False


@dataclass(frozen=True)
class Value:
    """A value whose type is the annotation `kind`.

    That is a bool, int, float, str, `Literal` or record, a `list` or `tuple` of such, or a union of
    one with None, or of several records. A bare `list` or `dict` is any JSON, and is not checked
    further. `finite` is as for an `Array`.
    """

    kind: Any
    optional: bool = False
    finite: bool | None = None

    @property
    def is_plain(self) -> bool:
        """Whether JSON can hold it as it is."""
        return self.kind in _PLAIN


Field = Array | Labels | Value


class Saved(NamedTuple):
    """What a model file holds: the constructor's arguments, and the learned state."""

    parameters: dict[str, Any]
    state: dict[str, Any]


def export(value: object) -> Any:
    """Turn each record into a dict of its fields, with its name under "class"."""
    if isinstance(value, np.generic):
        return value.item()
    kind: type = type(value)
    if declared := _record_fields(kind):
        items = {name: export(getattr(value, name)) for name in declared}
        return {"class": kind.__name__} | items
    return [export(item) for item in value] if isinstance(value, list | tuple) else value


def build(kind: Any, value: object, name: str = "the state", **sizes: int) -> Any:
    """Make a `kind` from what `export` gave, or raise `InputError`. `sizes` are of known axes."""
    return _build(Value(kind), value, name, sizes, finite=True)


def build_state(declared: Mapping[str, Field], state: Mapping[str, Any]) -> dict[str, Any]:
    """Check a model's exported state, and give it with its records built."""
    sizes = {"inputs": state["n_features_in_"]} if "n_features_in_" in state else {}
    return _build_fields(declared, state, "", sizes)


def require(holds: object, name: str) -> None:
    """Refuse a saved field unless the condition `holds`."""
    if not holds:
        raise InputError(f"{name} holds an impossible value")


def within(array: np.ndarray, start: float, stop: float) -> bool:
    """Whether the array has values, all from `start` up to but not including `stop`."""
    return bool(array.size and array.min() >= start and array.max() < stop)


def take(state: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Move every `{prefix}name_` out of an older file's flat state, as `name` in a new dict."""
    keys = [key for key in state if key.startswith(prefix)]
    return {key.removeprefix(prefix).removesuffix("_"): state.pop(key) for key in keys}


@cache
def _record_fields(kind: type) -> dict[str, Field]:
    """Declare a record's fields. Any other type has none."""
    if is_dataclass(kind):
        names = [field.name for field in fields(kind) if field.init]
    else:
        names = list(getattr(kind, "_fields", ()))
    hints = get_type_hints(kind, include_extras=True) if names else {}
    return {name: _declare(hints[name]) for name in names}


@cache
def _defaulted(kind: type) -> frozenset[str]:
    if not is_dataclass(kind):
        return frozenset(kind._field_defaults)  # type: ignore[attr-defined]
    unset = MISSING, MISSING
    return frozenset(f.name for f in fields(kind) if (f.default, f.default_factory) != unset)


@cache
def _declare(hint: Any) -> Field:
    """Read an annotation. `X | None` is an optional X."""
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if get_origin(hint) in (Union, UnionType) and NoneType in get_args(hint):
        field = _declare(Union[tuple(each for each in get_args(hint) if each is not NoneType)])  # noqa: UP007
        return replace(field, optional=True)
    return Value(hint)


def _build_fields(
    declared: Mapping[str, Field], given: Mapping[str, Any], prefix: str, sizes: Sizes
) -> dict[str, Any]:
    """Arrays come first, so that the records beside them know their axes."""
    sizes = dict(sizes)
    for name, field in declared.items():
        if not isinstance(field, Value) and isinstance(array := given.get(name), np.ndarray):
            _bind_axes(field, array, sizes)
    return {
        name: _build(field, given.get(name), prefix + name, sizes, finite=bool(prefix))
        for name, field in declared.items()
    }


def _bind_axes(field: Array | Labels, array: np.ndarray, sizes: Sizes) -> bool:
    """Note the size of each new axis, and say whether the array has the declared shape."""
    shape = field.shape if isinstance(field, Array) else (field.length,)
    return array.ndim == len(shape) and array.shape == tuple(
        sizes.setdefault(axis, found) if isinstance(axis, str) else axis
        for axis, found in zip(shape, array.shape, strict=True)
    )


def _build(field: Field, value: Any, name: str, sizes: Sizes, *, finite: bool) -> Any:
    if value is None and field.optional:
        return None
    if isinstance(field, Value):
        return _build_value(field, value, name, sizes, finite=finite)
    _expect(isinstance(value, np.ndarray) and _bind_axes(field, value, dict(sizes)), name)
    if isinstance(field, Labels):
        return value
    _expect(value.dtype in _dtypes(field.dtype), name)
    if value.dtype.kind in "fc" and (finite if field.finite is None else field.finite):
        require(np.isfinite(value).all(), name)
    if field.indexes and value.size:
        require(within(value, 0, sizes[field.indexes]), name)
    # The loops are compiled for writable arrays in C order, and any other would compile them again.
    return value.copy() if finite and not value.flags.carray else value


def _build_value(field: Value, value: Any, name: str, sizes: Sizes, *, finite: bool) -> Any:
    kind = field.kind
    if field.is_plain:
        value = float(value) if kind is float and type(value) is int else value
        _expect(type(value) is kind, name)
        if kind is float and (finite if field.finite is None else field.finite):
            require(math.isfinite(value), name)
        return value
    origin, options = get_origin(kind), get_args(kind)
    if origin is Literal:
        require(any(type(value) is type(each) and value == each for each in options), name)
        return value
    if origin in (list, tuple):
        _expect(isinstance(value, list | tuple), name)
        hints = options[:1] * len(value) if origin is list or ... in options else options
        _expect(len(hints) == len(value), name)
        return origin(
            _build(_declare(hint), item, f"{name}[{index}]", sizes, finite=True)
            for index, (hint, item) in enumerate(zip(hints, value, strict=True))
        )
    if NoneType in options:
        return _build(_declare(kind), value, name, sizes, finite=finite)
    return _build_record(options or (kind,), value, name, sizes)


def _build_record(kinds: tuple[type, ...], value: Any, name: str, sizes: Sizes) -> Any:
    """A field that is absent takes its default, and one that the record lacks is dropped."""
    if not all(map(_record_fields, kinds)):
        raise TypeError(f"{name} is annotated as {kinds[0]}, which cannot be saved.")
    value = value if isinstance(value, dict) else export(value)
    _expect(isinstance(value, dict), name)
    named = [each for each in kinds if len(kinds) == 1 or each.__name__ == value.get("class")]
    _expect(named, name)
    kind = named[0]
    absent = _defaulted(kind) - value.keys()
    declared = {key: field for key, field in _record_fields(kind).items() if key not in absent}
    return kind(**_build_fields(declared, value, f"{name}.", sizes))


@cache
def _dtypes(names: str) -> tuple[np.dtype, ...]:
    return tuple(map(np.dtype, names.split("|")))


def _expect(holds: object, name: str) -> None:
    if not holds:
        raise InputError(f"{name} is missing, or has the wrong type or shape")
