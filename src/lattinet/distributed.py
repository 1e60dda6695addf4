"""Fit and apply models on Dask collections, with whichever scheduler is current."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from typing import TypeAlias, TypeVar

import numpy as np
from sklearn.base import clone

from lattinet._base import Model
from lattinet._base.parameters import check_parameters
from lattinet._base.validation import Rows
from lattinet._extras import require
from lattinet._kernels.threads import single_threaded
from lattinet._records import Record
from lattinet.errors import CellError, InputError
from lattinet.memory.morphological import merge
from lattinet.memory.morphological._base import MorphologicalMemory

require("dask")

import dask  # noqa: E402
import dask.array  # noqa: E402
from dask.delayed import Delayed  # noqa: E402
from dask.typing import DaskCollection  # noqa: E402

__all__ = ["fit", "map_rows"]

Memory = TypeVar("Memory", bound=MorphologicalMemory)
Method: TypeAlias = Callable[[Rows], Rows]
Collection: TypeAlias = DaskCollection | Sequence[Delayed]

_FAN_IN = 4  # Merges are cheap, so a wider tree would only hold more memories at once.


def fit(memory: Memory, X: Collection, Y: Collection | None = None) -> Memory:
    """Fit a morphological memory on each partition, and join the results by a tree of merges.

    The result equals `memory.fit(X, Y)` on one machine, bit for bit.

    Parameters
    ----------
    memory : AutoassociativeMemory or HeteroassociativeMemory
        Fitted in place, forgetting what it held, and returned. A failure leaves it as it was.
    X, Y : Dask array, Dask data frame, or list of Delayed tables
        Partitions may be uneven or empty. Arrays of known size are aligned; otherwise each
        partition of `Y` must hold the targets of the same partition of `X`.

    Examples
    --------
    >>> import dask.array as da
    >>> from lattinet import AutoassociativeMemory
    >>> fit(AutoassociativeMemory(), da.from_array([[1, 5], [2, 4]], chunks=1)).recall([[0, 5]])
    array([[1., 5.]])
    """
    require_mergeable(memory)
    check_parameters(memory)
    if memory._auto:
        Y = None
    elif (
        isinstance(X, dask.array.Array)
        and isinstance(Y, dask.array.Array)
        and len({X.shape[0], Y.shape[0]}) == 1
    ):
        Y = Y if np.isnan(X.shape[0]) else Y.rechunk({0: X.chunks[0]})
    inputs = _partitions(X, "X")
    targets = [None] * len(inputs) if Y is None else _partitions(Y, "Y")
    if len(inputs) != len(targets):
        raise InputError(
            f"X has {len(inputs)} partitions and Y has {len(targets)}. Partition them alike."
        )
    blank = clone(memory)
    level = [
        dask.delayed(_fit_partition)(blank, rows, wanted, place)
        for place, (rows, wanted) in enumerate(zip(inputs, targets, strict=True))
    ]
    while len(level) > 1:
        level = [
            dask.delayed(_merge)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)
        ]
    fitted = level[0].compute() if level else None
    if fitted is None:
        raise InputError("Every partition is empty, so there is nothing to store.")
    memory.__dict__ = vars(fitted)
    return memory


def map_rows(method: Method, X: DaskCollection) -> DaskCollection:
    """Apply a fitted model's method, such as `memory.recall`, lazily to each partition of `X`.

    A Dask array gives a Dask array. A data frame gives a data frame or a series with the same
    index. The method runs once now, on the first row, to learn the result's shape and type. The
    result belongs to the model as it is now, even if that is fitted again before it is computed.

    Examples
    --------
    >>> import dask.array as da
    >>> from lattinet import AutoassociativeMemory
    >>> memory = AutoassociativeMemory().fit([[1, 5], [2, 4]])
    >>> map_rows(memory.recall, da.from_array([[0, 5], [2, 4]], chunks=1)).compute()
    array([[1., 5.],
           [2., 4.]])
    """
    method = deepcopy(method)
    model = getattr(method, "__self__", None)
    if isinstance(model, Model):
        model._check_fitted()
    first = _first_row(_partitions(X, "X"))
    answer = method(first)
    example = np.asarray(answer)
    if example.shape[:1] != (1,) or example.ndim > 2 or _holds_records(example):
        raise InputError(
            "map_rows needs a method that gives a value, or a row of them, for each row."
        )
    shared = dask.delayed(method)  # Sent to each worker once, rather than with every task.
    if isinstance(X, dask.array.Array):
        X = X.rechunk({1: -1})
        return dask.array.map_blocks(
            _apply,
            X,
            shared,
            example,
            chunks=(X.chunks[0], *example.shape[1:]),
            drop_axis=[1] if example.ndim == 1 else [],
            meta=example[:0],
        )
    if hasattr(answer, "columns"):  # It keeps the index and the types itself.
        meta = answer.iloc[:0]
        return X.map_partitions(_apply, shared, meta, meta=meta)
    columns = _result_columns(method, first, example)
    meta = _apply_to_frame(first.iloc[:0], method, example, columns)
    return X.map_partitions(_apply_to_frame, shared, example, columns, meta=meta)


def require_mergeable(memory: object) -> None:
    """Refuse, with the reason, a model that `fit` cannot take."""
    if not isinstance(memory, MorphologicalMemory):
        raise InputError(
            f"A {type(memory).__name__} cannot be fitted in parts: what it learns depends on the "
            "order of the rows, or on all of them at once. Only the morphological memories merge "
            "exactly. Fit it on one machine, on a sample if need be."
        )


def _partitions(collection: Collection, name: str) -> list[Delayed]:
    """A Delayed for each run of whole rows."""
    if isinstance(collection, dask.array.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    if hasattr(collection, "to_delayed"):
        return collection.to_delayed()
    if isinstance(collection, Sequence) and all(map(dask.is_dask_collection, collection)):
        return list(collection)
    raise InputError(
        f"{name} is not a Dask array or data frame. For data in memory, call the model itself."
    )


def _fit_partition(blank: Memory, X: Rows, Y: Rows, place: int) -> Memory | None:
    if len(X) == 0 and (Y is None or len(Y) == 0):
        return None
    try:
        with single_threaded():  # Dask runs a task on each core already.
            fitted = clone(blank).partial_fit(X, Y)
    except CellError as error:
        table = f"{error.table}, partition {place}"
        raise CellError(error.row, error.column, error.problem, table) from None
    return fitted


def _merge(*memories: Memory | None) -> Memory | None:
    present = [memory for memory in memories if memory is not None]
    with single_threaded():
        return merge(*present) if present else None


def _first_row(partitions: list[Delayed]) -> Rows:
    for partition in partitions:
        row = dask.delayed(_head)(partition).compute()
        if len(row):
            return row
    raise InputError("Every partition is empty, so there are no rows to apply the model to.")


def _head(table: Rows) -> Rows:
    return (table.iloc if hasattr(table, "iloc") else table)[:1]


def _holds_records(example: np.ndarray) -> bool:
    return example.dtype == object and isinstance(example.flat[0], Record)


def _result_columns(method: Method, first: Rows, example: np.ndarray) -> list[Hashable] | None:
    """Names for a result's columns: classes, targets or the inputs' own, as the method implies."""
    model, verb = getattr(method, "__self__", None), getattr(method, "__name__", "")
    if example.ndim == 1:
        return None
    if verb == "predict_proba":
        names = getattr(model, "classes_", [])
    elif verb in ("recall", "predict", "transform", "blame"):
        names = getattr(model, "target_names_in_", first.columns)
    else:
        names = []
    return list(names) if len(names) == example.shape[1] else list(range(example.shape[1]))


def _apply(rows: Rows, method: Method, example: Rows) -> Rows:
    if len(rows) == 0:
        return example[:0]
    with single_threaded():
        answer = method(rows)
    return np.asarray(answer) if isinstance(example, np.ndarray) else answer


def _apply_to_frame(
    rows: Rows, method: Method, example: np.ndarray, columns: list[Hashable] | None
) -> Rows:
    import pandas

    values = _apply(rows, method, example)
    if columns is None:
        return pandas.Series(values, rows.index)
    return pandas.DataFrame(values, rows.index, columns)
