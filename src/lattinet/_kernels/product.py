"""One product for every operation, of vectors, matrices or stacks, on any number of threads."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lattinet._kernels.layout import Layout
from lattinet._kernels.loops import TILE_ROWS, scratch
from lattinet._kernels.plans import Plan, panel_width, plan
from lattinet._kernels.threads import run, spans, thread_count, threads_for
from lattinet._kernels.vector import aligned

SMALL_WORK = 400_000  # A product with less work stays on one thread.
_MOST_ENTRIES_TO_SPLIT = 65_536  # Threads that split the steps each keep a whole result in cache.
_BAND = 128  # Columns packed at once: a multiple of every panel's width.


class Packed:
    """A right operand laid out once in the order that tiles read it, for use in many products.

    `band` gives any run of its columns, so that it need never be held whole. `visit` is shown each
    band's first column index and its values, the last band padded with copies of the last column.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype,
        band: Callable[[slice], np.ndarray],
        visit: Callable[[int, np.ndarray], None] | None = None,
    ) -> None:
        self.shape, self.dtype, (k, n) = shape, dtype, shape
        width = panel_width(n, dtype.itemsize)
        multiple = max(width, _BAND // 2) if visit else width
        self.panels = aligned((-(-n // multiple) * multiple // width, k, width), dtype)
        for columns in spans(n, _BAND):
            values = band(columns).astype(dtype, copy=False)
            if spare := -values.shape[1] % multiple:
                values = np.hstack([values, values[:, -1:].repeat(spare, axis=1)])
            panels = values.reshape(k, -1, width).swapaxes(0, 1)
            self.panels[columns.start // width :][: len(panels)] = panels
            if visit:
                visit(columns.start, values)

    @classmethod
    def of(cls, b: np.ndarray) -> "Packed":
        return cls(b.shape, b.dtype, lambda columns: b[:, columns])


def product(
    a: np.ndarray,
    b: np.ndarray | Packed,
    name: str,
    n_jobs: int | None = None,
    *,
    into: np.ndarray | None = None,
) -> np.ndarray:
    """Multiply non-empty matrices of one dtype and any strides, without checking their values.

    A step that gives NaN drops out of a max or a min. With `into`, whose rows must be contiguous,
    the product is folded into what that already holds. No bit depends on the number of threads.
    """
    dtype, shape = a.dtype, (len(a), b.shape[1])
    if into is not None and (into.dtype, into.shape, into.flags.writeable) != (dtype, shape, True):
        raise ValueError(f"into must be a writable {dtype} array of shape {shape}.")
    right, strides = (b.panels, None) if isinstance(b, Packed) else (b, b.strides)
    into_row = None if into is None else into.strides[0] // dtype.itemsize
    how = plan(name, dtype, a.shape, a.strides, b.dtype, b.shape, strides, False, 0, into_row)
    return multiply(how, a, right, n_jobs, into)[0]


def checked_product(
    a: np.ndarray,
    b: np.ndarray,
    name: str,
    n_jobs: int | None = None,
    indexed: bool = False,
    unset: int = 0,
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Like `product`, with vectors and leading axes as in `numpy.matmul`.

    Gives the values; if `indexed`, the first step that attains each, or `unset` where no step
    beats the start of the reduction; and whether an operand holds one of the `SpecialValues`.
    """
    how = plan(name, a.dtype, a.shape, a.strides, b.dtype, b.shape, b.strides, indexed, unset)
    return multiply(how, a, b, n_jobs)


def multiply(
    how: Plan, a: np.ndarray, b: np.ndarray, n_jobs: int | None, into: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """`checked_product`, by a plan that was made for these operands' types, shapes and strides."""
    out = np.empty(how.shape, a.dtype) if into is None else into
    indices = np.empty(how.shape, np.intp) if how.indexed else out
    if how.swapped:
        a, b = b, a
    if how.work < SMALL_WORK or thread_count(n_jobs) == 1:
        special = how.loop(a, b, out, indices, how.numbers, scratch.space)
    else:
        special = _on_threads(how, a, b, [out, indices][: 1 + how.indexed], n_jobs)
    if how.transposed:
        written = -1, how.layout.last_row, how.layout.last_column
        out = out.reshape(written).mT.copy().reshape(how.shape)
        if how.indexed:
            indices = indices.reshape(written).mT.copy().reshape(how.shape)
    return out, indices if how.indexed else None, special


@lru_cache(256)  # Dividing takes as long as waking a thread.
def _divided(
    whole: Layout, order_free: bool, itemsize: int, work: float, threads: int
) -> list[tuple[int, np.ndarray]]:
    """Each thread's first step, and its layout as the loop takes it."""
    m, k, n = whole.last_row, whole.last_step, whole.last_column
    width = panel_width(_BAND, itemsize)
    # A thread that takes some of the steps reads whole rows of `b`, and only its part of `a`.
    deep = k > (64 * m if n > m else 4 * m) and m * n <= _MOST_ENTRIES_TO_SPLIT
    if whole.last_matrix >= 2 * threads:
        axis, grain = "matrix", 1
    elif deep and order_free and whole.fresh and not whole.packed:
        axis, grain = "step", width
    else:
        axis, grain = ("row", TILE_ROWS) if 2 * m >= n else ("column", width)
    return [(part.first_step, part.array()) for part in whole.parts(axis, work, threads, grain)]


def _on_threads(
    how: Plan, a: np.ndarray, b: np.ndarray, outs: list[np.ndarray], n_jobs: int | None
) -> bool:
    def task(part: tuple[int, np.ndarray]) -> tuple[list[np.ndarray], bool]:
        first_step, numbers = part
        own = [np.empty_like(out) for out in outs] if first_step else outs
        return own, how.loop(a, b, own[0], own[-1], numbers, scratch.space)

    operation, threads = how.operation, threads_for(how.work, n_jobs)
    parts = _divided(how.layout, operation.order_free, a.itemsize, how.work, threads)
    results = run(task, parts, threads)
    for own, _ in results:
        if own is not outs:
            wins = operation.beats(own[0], outs[0])
            for out, partial in zip(outs, own, strict=True):
                np.copyto(out, partial, where=wins)
    return any(special for _, special in results)
