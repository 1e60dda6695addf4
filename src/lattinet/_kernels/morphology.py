"""Grey dilation and erosion of images, and their gradients, with no unfolded copy.

A task is one band of rows of one image. The band is copied into a flat buffer with padding around
its rows, so that each entry of the element is a constant offset and no loop tests for an edge.
An erosion is the dilation of the negated image by the reflected element, so `sign` is -1 for it.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import add

import numpy as np
from numba import from_dtype, types

from lattinet._kernels.compile import compiled
from lattinet._kernels.emitter import Array, Emitter, Flag, Index, Variable, emitted
from lattinet._kernels.product import SMALL_WORK
from lattinet._kernels.threads import run, shares
from lattinet._kernels.values import Value
from lattinet._kernels.vector import VECTOR_BYTES

_BAND_ROWS = 64
_VECTORS = 4  # Handled together, so that they hide each other's latency.


def dilate(
    images: np.ndarray, elements: np.ndarray, spacing: list[int], sign: int, n_jobs: int
) -> np.ndarray | None:
    """Dilate image i by element i modulo their number, or give None if either holds NaN.

    Both are contiguous stacks of one float type. `spacing` is the distance between an element's
    entries, down and across.
    """
    out, has_nan, _ = _run_bands("values", images, images, elements, spacing, sign, n_jobs)
    return None if has_nan else out


def dilation_gradients(
    upstream: np.ndarray,
    images: np.ndarray,
    elements: np.ndarray,
    spacing: list[int],
    sign: int,
    smooth: bool,
    n_jobs: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of `dilate` by the images and the elements. `_weight` defines them."""
    job = "smooth" if smooth else "exact"
    out, _, totals = _run_bands(job, upstream, images, elements, spacing, sign, n_jobs)
    return out, totals.astype(images.dtype)


def _run_bands(
    job: str,
    upstream: np.ndarray,
    images: np.ndarray,
    elements: np.ndarray,
    spacing: list[int],
    sign: int,
    n_jobs: int,
) -> tuple[np.ndarray, bool, np.ndarray]:
    (count, height, width), (_, rows, columns), dtype = images.shape, elements.shape, images.dtype
    out, loop, forward = np.empty(images.shape, dtype), _loop(job, dtype), job == "values"
    reach, pitch = rows // 2 * spacing[0], width + columns // 2 * spacing[1]
    # Each pixel gathers its gradient from the outputs within reach, which depend on pixels twice
    # as far. So no two bands write to the same place.
    start = ((1 if forward else 2) * reach + 1) * pitch
    lanes, bands = VECTOR_BYTES // dtype.itemsize, count * -(-height // _BAND_ROWS)
    size, entries = 2 * start + min(height, _BAND_ROWS) * pitch + _VECTORS * lanes, rows * columns

    def task(part: slice) -> tuple[bool, np.ndarray]:
        buffers, totals = np.zeros((2 if forward else 5, size), dtype), np.zeros(elements.shape)
        buffers[0] = -np.inf
        lists = (
            np.empty(entries, np.intp),
            np.empty(entries, dtype),
            np.zeros((entries, lanes), dtype),
        )
        numbers = *spacing, sign, reach, pitch, start, part.start, part.stop
        return loop(upstream, images, elements, out, totals, buffers, *lists, numbers), totals

    work = images.nbytes // VECTOR_BYTES * (entries + 8 if forward else 8 * entries)
    if work < SMALL_WORK:
        return out, *task(slice(0, bands))
    has_nan, totals = zip(*run(task, shares(bands, work, n_jobs), n_jobs), strict=True)
    return out, any(has_nan), reduce(add, totals)


@cache
def _loop(job: str, dtype: np.dtype) -> Callable[..., bool]:
    forward, smooth, lanes = job == "values", int(job == "smooth"), VECTOR_BYTES // dtype.itemsize
    line, table, stack = (types.Array(from_dtype(dtype), ndim, "C") for ndim in (1, 2, 3))
    arrays = *[stack] * 4, types.f8[:, :, ::1], table, types.intp[::1], line, table

    @compiled(
        variant=f"{job}_{dtype}", signature=(*arrays, types.UniTuple(types.intp, 8)), _nrt=False
    )
    def filter_bands(
        upstream: np.ndarray,
        images: np.ndarray,
        elements: np.ndarray,
        out: np.ndarray,
        totals: np.ndarray,
        buffers: np.ndarray,
        offsets: np.ndarray,
        heights: np.ndarray,
        sums: np.ndarray,
        numbers: tuple[int, ...],
    ) -> bool:
        down, across, sign, reach, pitch, start, first, last = numbers
        height, pixels, found, windows = images.shape[1], buffers[0], buffers[1], buffers[2:]
        bands, has_nan = -(-height // _BAND_ROWS), False
        for band in range(first, last):
            image, top = band // bands, band % bands * _BAND_ROWS
            rows, channel = min(_BAND_ROWS, height - top), image % len(elements)
            element, end = elements[channel], start + rows * pitch
            count = _list_entries(element, sign * down * pitch, sign * across, offsets, heights)
            margin = reach if forward else 2 * reach
            has_nan |= _load(images[image], top, rows, margin, sign, -np.inf, pixels, start, pitch)
            if forward:
                for entry in range(count):
                    has_nan |= heights[entry] != heights[entry]
                for place in range(start, end, _VECTORS * lanes):
                    _maximise(pixels, offsets, heights, count, place, found)
            else:
                _load(upstream[image], top, rows, reach, 1, 0.0, windows[0], start, pitch)
                above, below = min(reach, top), min(rows + reach, height - top)
                for place in range(start - above * pitch, start + below * pitch, _VECTORS * lanes):
                    _normalise(smooth, pixels, offsets, heights, count, place, windows)
                for place in range(start, end, _VECTORS * lanes):
                    _gather(
                        smooth, pixels, offsets, heights, count, place, end, windows, found, sums
                    )
                _collect(sums, element, sign, totals[channel])
            _store(found, start, pitch, sign if forward else 1, out[image], top, rows)
        return has_nan

    return filter_bands


def _footprint(emit: Emitter, element: Array, count: Variable) -> Iterator[tuple[Value, Value]]:
    """Emit a loop that gives the row and column of each entry but -inf, and counts them."""
    with (
        emit.loop(0, element.shape[0]) as i,
        emit.loop(0, element.shape[1]) as j,
        emit.when(~element.load(i, j).equals(-math.inf)),
    ):
        yield i, j
        count.value += 1


@emitted()
def _list_entries(
    emit: Emitter, element: Array, down: Index, across: Index, offsets: Array, heights: Array
) -> Index:
    """List each entry of the footprint: its offset from an output to its pixel, and its value."""
    (rows, columns), count = element.shape, Variable(emit.constant(0))
    for i, j in _footprint(emit, element, count):
        offsets.store((rows // 2 - i) * down + (columns // 2 - j) * across, count.value)
        heights.store(element.load(i, j), count.value)
    return count.value


@emitted()
def _collect(emit: Emitter, sums: Array, element: Array, sign: Index, totals: Array) -> None:
    """Move each listed entry's gradient from `sums` to its place in `totals`."""
    count = Variable(emit.constant(0))
    for i, j in _footprint(emit, element, count):
        parts = sums.vector(count.value)
        total = parts.across(add).to(np.float64) * sign.to(np.float64)
        totals.store(totals.load(i, j) + total, i, j)
        sums.store(parts.like(0), count.value)


@emitted()
def _load(
    emit: Emitter,
    image: Array,
    top: Index,
    rows: Index,
    reach: Index,
    sign: Index,
    outside: Value,
    buffer: Array,
    start: Index,
    pitch: Index,
) -> Flag:
    """Copy a band to `start`, times `sign`, with `reach` more rows on each side.

    Gives True if it holds NaN.
    """
    (height, width), lanes = image.shape, image.lanes
    has_nan, padding = Variable(emit.constant(False, bool, lanes)), outside.to(image.dtype)
    with emit.loop(top - reach, top + rows + reach) as row:
        inside, line = (row >= 0) & (row < height), buffer.at(start + (row - top) * pitch)
        source = image.at(inside.where(row, 0))
        for column, mask in emit.vectors(width, lanes):
            values = source.vector(0, column, mask=mask) * sign.to(image.dtype)
            has_nan.value |= values.is_nan()
            line.store(inside.where(values, padding), column, mask=mask)
    return has_nan.value.any()


@emitted()
def _store(
    emit: Emitter,
    buffer: Array,
    start: Index,
    pitch: Index,
    sign: Index,
    image: Array,
    top: Index,
    rows: Index,
) -> None:
    """Copy a band back from `start`, times `sign`."""
    with emit.loop(0, rows) as row:
        for column, mask in emit.vectors(image.shape[1], image.lanes):
            values = buffer.vector(start + row * pitch + column, mask=mask) * sign.to(image.dtype)
            image.store(values, top + row, column, mask=mask)


def _fold_windows(
    emit: Emitter,
    operands: tuple[Array, Array, Array, Value, Value],
    initial: list[float],
    update: Callable[..., list[Value]],
) -> list[list[Value]]:
    """Reduce each window of a block of outputs by `state = update(vector, step, *state)`."""
    pixels, offsets, heights, count, place = operands
    states = [
        [Variable(emit.constant(number, pixels.dtype, pixels.lanes)) for number in initial]
        for _ in range(_VECTORS)
    ]
    with emit.loop(0, count) as entry:
        window, height = pixels.at(place + offsets.load(entry)), heights.load(entry)
        for vector, state in enumerate(states):
            step = window.vector(vector * pixels.lanes) + height
            updated = update(vector, step, *(variable.value for variable in state))
            for variable, value in zip(state, updated, strict=True):
                variable.value = value
    return [[variable.value for variable in state] for state in states]


@emitted()
def _maximise(
    emit: Emitter,
    pixels: Array,
    offsets: Array,
    heights: Array,
    count: Index,
    place: Index,
    out: Array,
) -> None:
    operands = pixels, offsets, heights, count, place
    found = _fold_windows(emit, operands, [-math.inf], lambda _, step, best: [step.max(best)])
    for vector, [best] in enumerate(found):
        out.store(best, place + vector * out.lanes)


def _weight(smooth: int, step: Value, best: Value, slope: Value) -> Value:
    """A step's part in its output's gradient, before the window's parts are scaled to sum to 1.

    A winner has 2. Any other step has 0 or, if `smooth`, the eighth power of a line that falls
    from 1 at the window's highest step to 0 at its lowest.
    """
    if not smooth:
        return step.equals(best).where(step.like(2), 0)
    line = (step - best).call("fma", slope, 1)
    # The lowest step's line is a rounding error, whose powers would underflow, which is slow.
    # The upper bound only matters outside the image, where `best` is left from an earlier band.
    line = (line > 2.0**-8).where(line.min(1), 0)
    for _ in range(3):
        line = line * line
    return step.equals(best).where(2, line)


@emitted()
def _normalise(
    emit: Emitter,
    smooth: int,
    pixels: Array,
    offsets: Array,
    heights: Array,
    count: Index,
    place: Index,
    windows: Array,
) -> None:
    """Divide a block of upstream gradients, in `windows[0]`, by their windows' total weights.

    Each window's `best` and `slope`, for `_weight`, go in the other two rows.
    """

    def widen(_: int, step: Value, best: Value, worst: Value) -> list[Value]:
        return [step.max(best), (step > -math.inf).where(step.min(worst), worst)]

    def add_weight(vector: int, step: Value, total: Value) -> list[Value]:
        return [total + _weight(smooth, step, *lines[vector])]

    operands = pixels, offsets, heights, count, place
    ranges = _fold_windows(emit, operands, [-math.inf, math.inf], widen)
    lines = [(best, best.like(1) / (best - worst)) for best, worst in ranges]
    for vector, [total] in enumerate(_fold_windows(emit, operands, [0], add_weight)):
        (best, slope), column = lines[vector], place + vector * pixels.lanes
        scaled = (abs(best) < math.inf).where(windows.vector(0, column) / total, 0)
        for row, value in enumerate((scaled, best, slope)):
            windows.store(value, row, column)


@emitted()
def _gather(
    emit: Emitter,
    smooth: int,
    pixels: Array,
    offsets: Array,
    heights: Array,
    count: Index,
    place: Index,
    end: Index,
    windows: Array,
    out: Array,
    sums: Array,
) -> None:
    """Put a block of pixels' gradients in `out`, and add to each entry's gradient in `sums`.

    Pixels from `end` on belong to the next band, and add nothing.
    """
    lanes = pixels.lanes
    columns = [place + vector * lanes for vector in range(_VECTORS)]
    values = [emit.leading(end - x, lanes).where(pixels.vector(x), math.nan) for x in columns]
    gradients = [Variable(value.like(0)) for value in values]
    with emit.loop(0, count) as entry:
        offset, height, parts = offsets.load(entry), heights.load(entry), []
        for column, value, gradient in zip(columns, values, gradients, strict=True):
            scaled, best, slope = (windows.vector(row, column - offset) for row in range(3))
            weight = _weight(smooth, value + height, best, slope)
            parts.append(scaled * weight)
            gradient.value += parts[-1]
        sums.store(reduce(add, parts) + sums.vector(entry), entry)
    for column, gradient in zip(columns, gradients, strict=True):
        out.store(gradient.value, column)
