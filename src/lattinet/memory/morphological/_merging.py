"""The memory of several memories' rows."""

import operator
from collections.abc import Sequence
from copy import copy
from functools import reduce
from typing import TypeVar

import numpy as np

from lattinet._spelling import Notation
from lattinet.errors import InputError
from lattinet.memory.morphological._base import MorphologicalMemory
from lattinet.memory.morphological._store import Store

Memory = TypeVar("Memory", bound=MorphologicalMemory)


def merge(*memories: Memory) -> Memory:
    """Give the memory of all their rows, identical to one fitted on them together.

    They must agree in class, algebra, side, offset, columns and units. Named columns may come in
    any order. The result takes the first memory's order and other parameters.

    Examples
    --------
    >>> from lattinet import AutoassociativeMemory, merge
    >>> first, second = AutoassociativeMemory().fit([[1, 5]]), AutoassociativeMemory().fit([[3, 4]])
    >>> merge(first, second).weights_
    array([[ 0., -4.],
           [ 1.,  0.]])
    """
    if not memories:
        raise InputError("Give at least one memory to merge.")
    for memory in memories:
        if not isinstance(memory, MorphologicalMemory):
            raise InputError(
                f"A {type(memory).__name__} cannot be merged; only the morphological memories can. "
                "Fit it on all the rows instead."
            )
    first = memories[0]
    stores = (_aligned(first, memory, place) for place, memory in enumerate(memories, 1))
    merged = copy(first)
    merged._hold(reduce(operator.or_, stores))
    markers = dict.fromkeys(marker for memory in memories for marker in memory._notation.missing)
    merged._keep_notation(Notation(missing=list(markers), units=_shared_units(memories)))
    merged._mark_fitted()
    return merged


def _shared_units(memories: Sequence[MorphologicalMemory]) -> dict[str, str]:
    """Each column's unit, from whichever memories were read from cells that spelled one."""
    units: dict[str, str] = {}
    for place, memory in enumerate(memories, 1):
        for column, unit in memory._notation.units.items():
            if units.setdefault(column, unit) != unit:
                raise InputError(
                    f"Memory {place} has {column!r} in {unit!r}, where an earlier one has it in "
                    f"{units[column]!r}. Convert that column, and fit again."
                )
    return units


def _same_algebra(first: MorphologicalMemory, other: MorphologicalMemory) -> bool:
    """Scales are compared by their results, since a function sent to a worker comes back a copy."""
    if first._coding.name != "scale" or other._coding.name != "scale":
        return first._coding.name == other._coding.name
    values = np.r_[first._sample, other._sample]
    ours, theirs = (each._coding.algebra.inputs.encode(values) for each in (first, other))
    return np.array_equal(ours, theirs)


def _aligned(first: MorphologicalMemory, other: MorphologicalMemory, place: int) -> Store:
    """The other memory's store, with its columns in the first one's order."""

    def require(what: str, expected: object, found: object) -> None:
        if expected != found:
            raise InputError(
                f"Memory {place} has {what} {found!r}, where the first has {expected!r}. "
                "Fit them alike to merge them."
            )

    def order(what: str, expected: list[str], found: list[str]) -> np.ndarray:
        if expected == found:
            return np.arange(len(found))
        extra, absent = set(found) - set(expected), set(expected) - set(found)
        require(what, sorted(absent)[:5], sorted(extra)[:5])
        places = {name: place for place, name in enumerate(found)}
        return np.array([places[name] for name in expected])

    require("the class", type(first).__name__, type(other).__name__)
    store = other._store
    if not _same_algebra(first, other):
        require("algebra", first.algebra, other.algebra)
    require("offset", first.offset, other.offset)
    if first._coding.sign != other._coding.sign:  # Each side has three names.
        require("side", first.side, other.side)
    require("inputs and outputs", first._store.shape, store.shape)
    require("images of", getattr(first, "image_shape_", None), getattr(other, "image_shape_", None))
    if (first._input_names(), first._outputs()) == (other._input_names(), other._outputs()):
        return store
    return store.reordered(
        order("the columns", first._input_names(), other._input_names()),
        order("the targets", first._outputs(), other._outputs()),
    )
