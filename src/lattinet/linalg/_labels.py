"""pandas frames and series as operands: aligned by their labels, and given back with them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from lattinet.algebra import SEMIRINGS
from lattinet.errors import CellError, InputError
from lattinet.linalg._operands import are_logical, check_values, read

Labels = Any  # A pandas Index, or None for an axis that has only positions.


class Labelled(NamedTuple):
    values: np.ndarray
    axes: list[Labels]


def has_labels(*operands: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(
        isinstance(x, pandas.DataFrame | pandas.Series) for x in operands
    )


def split(operand: Any, name: str, semiring: str, domain: bool = True) -> Labelled:
    """Read any operand. A fault in one that has labels is reported by them."""
    if not has_labels(operand):
        values = read(operand, name, semiring)
        return Labelled(values, [None] * max(values.ndim, 1))
    values = read(operand.to_numpy(), name, semiring)
    try:
        check_values(values if values.ndim == 2 else values[:, None], name, semiring, domain)
    except CellError as error:
        places = zip(("row", "column"), operand.axes, (error.row, error.column), strict=False)
        place = ", ".join(f"{word} {axis.tolist()[at]!r}" for word, axis, at in places)
        raise InputError(f"{name}, {place}: {error.problem}") from None
    axes = (x.astype(x.categories.dtype) if x.dtype.name == "category" else x for x in operand.axes)
    return Labelled(values, list(axes))


def join(values: Any, axes: list[Labels]) -> Any:
    """Label a matrix or a vector. Stacks and single numbers are given back as they are."""
    pandas = sys.modules["pandas"]
    if np.ndim(values) not in (1, 2):
        return values
    return (pandas.Series if len(axes) == 1 else pandas.DataFrame)(values, *axes)


def named(positions: np.ndarray, labels: Labels) -> Any:
    """Replace positions by their labels, and negative ones by None."""
    if labels is None:
        return positions
    return np.append(labels.to_numpy(object), np.full(1, None))[np.maximum(positions, -1)]


def align(
    a: Labelled, a_axis: int, b: Labelled, complete: bool
) -> tuple[np.ndarray, np.ndarray, Labels]:
    """Keep the labels that an axis of `a` has in common with the rows of `b`, in a's order.

    With `complete`, each must have all the other's. Gives both operands, and those labels.
    """
    ours, theirs = a.axes[a_axis], b.axes[0]
    if _pair_by_position(ours, theirs):
        return a.values, b.values, theirs if _is_numbering(ours) else ours
    places = theirs.get_indexer(ours)
    common = places >= 0
    what = f"a's {'rows' if complete else 'columns'} and b's rows"
    if not common.any():
        raise InputError(f"{what} have no label in common. To pair them in order, use .to_numpy().")
    if complete and len(unmatched := ours.symmetric_difference(theirs, sort=False)):
        raise InputError(
            f"Only one of {what} has {unmatched.tolist()[0]!r}. Give both the same labels."
        )
    return a.values.compress(common, a_axis), b.values[places[common]], ours[common]


def square(frame: Any, semiring: str) -> tuple[np.ndarray, Labels]:
    """Give a graph a row and a column for each node that it names, and give those nodes."""
    values, axes = split(frame, "a", semiring)
    rows, columns = axes[0], axes[-1]
    if _pair_by_position(rows, columns):
        return values, columns if _is_numbering(rows) else rows
    if (rows.inferred_type == "string") != (columns.inferred_type == "string") and (
        not rows.isin(columns).any()
    ):
        raise InputError(
            f"a has rows labelled like {rows.tolist()[0]!r}, and columns like "
            f"{columns.tolist()[0]!r}. Give them one type: a.rename(index=str, columns=str)"
        )
    in_order = rows.is_monotonic_increasing and columns.is_monotonic_increasing
    nodes, rules = rows.union(columns, sort=None if in_order else False), SEMIRINGS[semiring]
    if values.shape == (len(nodes), len(nodes)):
        full = np.empty_like(values)
    elif are_logical(rules, values):
        full = np.full((len(nodes), len(nodes)), rules.zero > 0)
    else:
        full = np.full((len(nodes), len(nodes)), rules.zero, np.result_type(values, 0.0))
    full[np.ix_(nodes.get_indexer(rows), nodes.get_indexer(columns))] = values
    return full, nodes


def _pair_by_position(first: Labels, second: Labels) -> bool:
    """Whether two axes need no alignment. If they do need it, no label may repeat."""
    if first is None or second is None or first.equals(second):
        return True
    for one, other in (first, second), (second, first):
        if _is_numbering(one) and other.inferred_type not in ("integer", "floating"):
            return True
    for axis in first, second:
        if axis.has_duplicates:
            raise InputError(
                f"The label {axis[axis.duplicated()].tolist()[0]!r} appears twice on one axis. "
                "Merge the two, or pair the entries in order with .to_numpy()."
            )
    return False


def _is_numbering(labels: Labels) -> bool:
    """Whether an axis has no labels but the 0, 1, 2, ... that pandas gives by default."""
    if labels is None or labels.inferred_type == "string":  # Comparing text would be slow.
        return labels is None
    return labels.equals(sys.modules["pandas"].RangeIndex(len(labels)))
