"""Saving a record of arrays as a model's state, by the names of its fields.

A record is a `NamedTuple`. Each field is another record, or is annotated with how it is saved.
Field `b` of field `a` is saved as `{prefix}a_b_`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from lattinet._base.state import Array, Field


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


def _declared(kind: type, prefix: str) -> Iterator[tuple[str, Field]]:
    for name, hint in kind.__annotations__.items():
        if hasattr(hint, "__metadata__"):
            yield f"{prefix}{name}_", hint.__metadata__[0]
        else:
            yield from _declared(hint, f"{prefix}{name}_")
