"""Saving a record of arrays as a model's state, by the names of its fields.

A record is a `NamedTuple`. Each field is another record, or is annotated with how it is saved.
Field `b` of field `a` is saved as `{prefix}a_b_`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from lattinet._base.state import Array, Field
from lattinet.errors import InputError

Record = TypeVar("Record", bound=NamedTuple)


def fields_of(kind: type, prefix: str = "") -> dict[str, Field]:
    """Declare a record's state. Its axes take the prefix too, to keep them from another part's."""
    fields = dict(_declared(kind, prefix))
    for name, field in fields.items():
        if isinstance(field, Array):
            shape = (prefix + axis if isinstance(axis, str) else axis for axis in field.shape)
            fields[name] = replace(field, shape=tuple(shape))
    return fields


def state_of(record: NamedTuple, prefix: str = "") -> dict[str, object]:
    state: dict[str, object] = {}
    for name, value in record._asdict().items():
        key = f"{prefix}{name}_"
        state |= state_of(value, key) if hasattr(value, "_asdict") else {key: value}
    return state


def restore(kind: type[Record], state: Mapping[str, object], prefix: str = "") -> Record:
    """Rebuild a record from a state whose types and shapes have been checked."""
    values = {}
    for name, hint in kind.__annotations__.items():
        key = f"{prefix}{name}_"
        if not hasattr(hint, "__metadata__"):
            values[name] = restore(hint, state, key)
        elif (value := state.get(key)) is not None and np.isfinite(np.asarray(value)).all():
            values[name] = value
        else:
            raise InputError(f"{key} holds an impossible value")
    return kind(**values)  # type: ignore[call-overload]


def concatenated(records: Sequence[Record]) -> Record:
    """Join records of arrays, field by field."""
    return records[0]._make(map(np.concatenate, zip(*records, strict=True)))


def within(array: np.ndarray, start: float, stop: float) -> bool:
    """Whether the array has values, all from `start` up to but not including `stop`."""
    return bool(array.size and array.min() >= start and array.max() < stop)


def _declared(kind: type, prefix: str) -> Iterator[tuple[str, Field]]:
    for name, hint in kind.__annotations__.items():
        if hasattr(hint, "__metadata__"):
            yield f"{prefix}{name}_", hint.__metadata__[0]
        else:
            yield from _declared(hint, f"{prefix}{name}_")
