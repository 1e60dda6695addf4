"""The numbers that tell a compiled loop where a product's operands lie, and which part to do.

Loops take bare addresses and one array of these numbers. So one compiled loop serves vectors,
matrices and stacks in any strides, and a call costs a fraction of a microsecond.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lattinet._kernels.emitter import Array, Emitter, Variable
from lattinet._kernels.threads import WAKING_WORK, threads_for
from lattinet._kernels.values import Value

Shape = tuple[int, ...]
Number = Any  # An int in Python, and a `Value` in the code being emitted.
_INTP = np.dtype(np.intp)


class Layout(NamedTuple):
    """Strides of `a` and `b` are in bytes. Those of `out` are in entries, to suit indices too."""

    # The ranges to do.
    first_matrix: Number
    last_matrix: Number
    first_row: Number
    last_row: Number
    first_step: Number
    last_step: Number
    first_column: Number
    last_column: Number
    # The strides.
    a_row: Number
    a_step: Number
    b_step: Number
    b_column: Number
    out_matrix: Number
    out_row: Number
    # A block's rows, steps and columns, and the bytes in a row of a packed panel of `b`.
    height: Number = 0
    depth: Number = 0
    span: Number = 0
    pitch: Number = 0
    packed: Number = 0  # 1 if `b` is in panels already.
    fresh: Number = 1  # 0 to fold the product into what `out` holds.
    unset: Number = 0  # The index of a result that no step improved.
    # For each leading axis, from the last: its length, and its strides in `a` and in `b`.
    axes: Any = ()

    def array(self) -> np.ndarray:
        return np.array((*self[:-1], len(self.axes), *self.axes), _INTP)

    def parts(self, axis: str, work: float, n_jobs: int | None, grain: int = 1) -> list["Layout"]:
        """Divide the range of "matrix", "row", "step" or "column" among threads.

        Each part starts at a multiple of `grain`, and is at least that long. The first is the
        caller's, and longer, so that the others end before it and the caller need not sleep.
        """
        length, threads = getattr(self, f"last_{axis}"), threads_for(work, n_jobs)
        lead, grains = min(WAKING_WORK / work, 1 / 3), length // grain
        shares = (lead + (1 - lead) * thread / threads for thread in range(1, threads))
        starts = sorted({0, *(int(share * grains) * grain for share in shares)})
        return [
            self._replace(**{f"first_{axis}": first, f"last_{axis}": last})
            for first, last in pairwise([*starts, length])
        ]


@lru_cache(256)
def product_shape(a: Shape, b: Shape) -> Shape | None:
    """The shape of a product, by the rules of `numpy.matmul`, or None if the two do not fit."""
    if not (a and b) or a[-1] != b[-2:][0]:
        return None
    try:
        leading = np.broadcast_shapes(a[:-2], b[:-2]) if len(b) > 2 else a[:-2]
    except ValueError:
        return None
    return *leading, *a[-2:-1], *b[1:][-1:]


def layout_of(a: Shape, a_strides: Shape, b: Shape, b_strides: Shape, itemsize: int) -> Layout:
    """The whole product of two arrays, into a contiguous result."""
    if len(a) == 1:
        a, a_strides = (1, *a), (0, *a_strides)
    if len(b) == 1:
        b, b_strides = (*b, 1), (*b_strides, 0)
    (m, k), n, a_row = a[-2:], b[-1], a_strides[-2]
    axes: list[int] = []
    for axis in range(3, max(len(a), len(b)) + 1):
        lengths = [x[-axis] if axis <= len(x) else 1 for x in (a, b)]
        in_a = a_strides[-axis] if lengths[0] > 1 else 0
        if not axes and lengths[1] == 1 and (1 in (m, lengths[0]) or in_a == m * a_row):
            # These are more rows for the same matrix of `b`, which is then packed only once.
            m, a_row = m * lengths[0], a_row if m > 1 else in_a
        else:
            axes += max(lengths), in_a, b_strides[-axis] if lengths[1] > 1 else 0
    # An axis of one entry has no stride of its own, and counts as contiguous.
    given = zip((a_row, a_strides[-1], *b_strides[-2:]), (m, k, k, n), strict=True)
    ranges = 0, math.prod(axes[::3]), 0, m, 0, k, 0, n
    fields = *ranges, *(stride if length > 1 else itemsize for stride, length in given), m * n, n
    return Layout(*fields)._replace(axes=tuple(axes))


def read_layout(emit: Emitter, address: Value) -> Layout:
    """Emit the reading of `Layout.array()`. `axes` comes as a count of numbers, and their array."""
    numbers, count = emit.memory(address, _INTP, _INTP.itemsize), len(Layout._fields)
    layout = Layout(*(numbers.load(place) for place in range(count)))
    return layout._replace(axes=(layout.axes, numbers.at(count)))


@contextmanager
def each_matrix(emit: Emitter, layout: Layout) -> Iterator[tuple[Value, Value, Value]]:
    """Emit a loop over a stack. It gives each product's offsets in `a`, in `b` and in `out`."""
    n_numbers, axes = layout.axes
    with emit.loop(layout.first_matrix, layout.last_matrix) as matrix:
        rest, in_a, in_b = Variable(matrix), Variable(matrix.like(0)), Variable(matrix.like(0))
        with emit.loop(0, n_numbers, 3) as axis:
            length, a_stride, b_stride = (axes.load(axis + place) for place in range(3))
            place, rest.value = rest.value % length, rest.value // length
            in_a.value += place * a_stride
            in_b.value += place * b_stride
        yield in_a.value, in_b.value, matrix * layout.out_matrix


def result_matrix(
    emit: Emitter, address: Value, dtype: np.dtype, offset: Value, layout: Layout
) -> Array:
    """One matrix of an array that is laid out as `out` is."""
    size = dtype.itemsize
    return emit.memory(address + offset * size, dtype, layout.out_row * size, size)
