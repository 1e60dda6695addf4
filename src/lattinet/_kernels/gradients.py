"""The gradient of a product, given its winning steps."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.emitter import ADDRESS, Address, Emitter, emitted
from lattinet._kernels.layout import (
    Layout,
    Shape,
    each_matrix,
    layout_of,
    read_layout,
    result_matrix,
)
from lattinet._kernels.product import SMALL_WORK
from lattinet._kernels.threads import run
from lattinet._kernels.values import Value

_SCATTER_WORK = 4  # A scattered addition takes about as long as four plain operations.
_LINE_ENTRIES = 16  # A cache line of float32, which two threads should not both write to.
_ROWS = 4  # A row's results often share a winner. Taking turns hides the wait for its last sum.


def gradients(
    upstream: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    wanted: list[int],
    n_jobs: int,
    indices: np.ndarray,
    combine: str,
    totals: list[np.ndarray] | None,
) -> list[np.ndarray]:
    """Add each result's gradient to its winning step's entry in the `wanted` operands, 0 or 1.

    An index out of range passes nothing on. For "plus", `totals` may give the arrays to add to.
    Threads take whole matrices where neither operand is broadcast, or else rows of the left and
    columns of the right. So no two add to the same entry, and the order of each sum is fixed.
    """
    upstream, indices = np.ascontiguousarray(upstream), np.ascontiguousarray(indices)
    if totals is None:  # Each gets its operand's strides, so that one layout serves both.
        a, b = a if a.flags.forc else a.copy(), b if b.flags.forc else b.copy()
        totals = [_zeros_like(b if side else a) for side in wanted]
    unwanted = upstream  # The loop writes nothing to a gradient at this address.
    by_a, a_strides = (totals[0], totals[0].strides) if 0 in wanted else (unwanted, a.strides)
    by_b, b_strides = (totals[-1], totals[-1].strides) if 1 in wanted else (unwanted, b.strides)
    layout, numbers = _layout(a.shape, a_strides, b.shape, b_strides, a.itemsize)
    loop, work = _loop(combine, a.dtype), _SCATTER_WORK * indices.size
    if work < SMALL_WORK or n_jobs == 1:
        loop(upstream, indices, a, b, by_a, by_b, numbers)
        return totals
    if a.shape[:-2] == b.shape[:-2] and layout.last_matrix >= n_jobs:
        tasks = [(by_a, by_b, part) for part in layout.parts("matrix", work, n_jobs)]
    else:
        each = max(1, n_jobs // len(wanted))
        rows = [(by_a, unwanted, x) for x in layout.parts("row", work, each)]
        columns = [(unwanted, by_b, x) for x in layout.parts("column", work, each, _LINE_ENTRIES)]
        tasks = [task for side in wanted for task in (rows, columns)[side]]
    run(lambda task: loop(upstream, indices, a, b, *task[:2], task[2].array()), tasks, n_jobs)
    return totals


def _zeros_like(array: np.ndarray) -> np.ndarray:
    """NumPy's function takes longer than a small gradient does."""
    return np.zeros(array.shape, array.dtype, "F" if array.flags.fnc else "C")


@lru_cache(256)
def _layout(*operands: Shape | int) -> tuple[Layout, np.ndarray]:
    layout = layout_of(*operands)  # type: ignore[arg-type]
    return layout, layout.array()


@cache
def _loop(combine: str, dtype: np.dtype) -> Callable[..., None]:
    variant, signature = f"{combine}_{dtype}", (ADDRESS,) * 7

    @compiled(variant=variant, signature=signature, _nrt=False)
    def scatter(upstream: int, indices: int, a: int, b: int, by_a: int, by_b: int, at: int) -> None:
        _scatter(variant, upstream, indices, a, b, by_a, by_b, at)

    return scatter.get_overload(signature)  # type: ignore[attr-defined]


@emitted()
def _scatter(
    emit: Emitter,
    variant: str,
    upstream: Address,
    indices: Address,
    a: Address,
    b: Address,
    by_a: Address,
    by_b: Address,
    numbers: Address,
) -> None:
    combine, dtype_name = variant.split("_")
    dtype, at = np.dtype(dtype_name), read_layout(emit, numbers)
    with each_matrix(emit, at) as (in_a, in_b, in_out):
        amounts = result_matrix(emit, upstream, dtype, in_out, at)
        winners = result_matrix(emit, indices, np.dtype(np.intp), in_out, at)
        left, by_left = (emit.memory(x + in_a, dtype, at.a_row, at.a_step) for x in (a, by_a))
        right, by_right = (emit.memory(x + in_b, dtype, at.b_step, at.b_column) for x in (b, by_b))

        def add(i: Value, j: Value, to_a: int, to_b: int) -> None:
            k, amount = winners.load(i, j), amounts.load(i, j)
            with emit.when((k >= 0) & (k < at.last_step)):
                x, y = (
                    (amount, amount) if combine == "plus" else (left.load(i, k), right.load(k, j))
                )
                if to_a:
                    by_left.store(by_left.load(i, k) + amount * _slope(combine, x, y), i, k)
                if to_b:
                    by_right.store(by_right.load(k, j) + amount * _slope(combine, y, x), k, j)

        whole = at.last_row - (at.last_row - at.first_row) % _ROWS
        wanted = [~total.equals(upstream) for total in (by_a, by_b)]
        for sides in emit.cases(wanted, [(1, 1), (1, 0), (0, 1)]):
            for first, last, rows in (at.first_row, whole, _ROWS), (whole, at.last_row, 1):
                with (
                    emit.loop(first, last, rows) as i,
                    emit.loop(at.first_column, at.last_column) as j,
                ):
                    for row in range(rows):
                        add(i + row, j, *sides)


def _slope(combine: str, own: Value, other: Value) -> Value:
    """The derivative of `combine(own, other)` by `own`. A tie splits it."""
    if combine == "plus":
        return own.like(1)
    if combine == "times":
        return abs(other).equals(math.inf).where(0, other)
    chosen = own < other if combine == "min" else own > other
    return chosen.where(1, own.equals(other).where(own.like(0.5), 0))
