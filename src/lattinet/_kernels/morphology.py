"""Grey dilation and erosion of images, and their gradients, with no unfolded copy.

A task is one band of rows of one image. The band is copied into a flat buffer with padding around
its rows, so that each entry of the element is a constant offset and no loop tests for an edge.
An erosion is the dilation of the negated image by the reflected element, so `sign` is -1 for it.
"""

import math
from collections.abc import Callable
from functools import cache, reduce
from operator import add

import numpy as np
from numba import from_dtype, types

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.emitter import Array, Emitter, Flag, Index, Variable, emitted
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
    out, loop = np.empty_like(images), _forward(images.dtype)

    def task(part: slice) -> bool:
        return loop(images, elements, out, *spacing, sign, part.start, part.stop)

    return None if any(_run_bands(task, images, elements[0].size + 8, n_jobs)) else out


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
    out, loop = np.empty_like(images), _backward(images.dtype, int(smooth))

    def task(part: slice) -> np.ndarray:
        totals = np.zeros(elements.shape)
        loop(upstream, totals, images, elements, out, *spacing, sign, part.start, part.stop)
        return totals

    totals = _run_bands(task, images, 8 * elements[0].size, n_jobs)
    return out, reduce(add, totals).astype(images.dtype)


def _run_bands(task: Callable, images: np.ndarray, vector_steps: int, n_jobs: int) -> list:
    bands = len(images) * -(-images.shape[1] // _BAND_ROWS)
    return run(task, shares(bands, images.nbytes // VECTOR_BYTES * vector_steps, n_jobs), n_jobs)


def _signature(dtype: np.dtype) -> tuple[types.Type, ...]:
    return *[types.Array(from_dtype(dtype), 3, "C")] * 3, *[types.intp] * 5


@cache
def _forward(dtype: np.dtype) -> Callable[..., bool]:
    block = _VECTORS * VECTOR_BYTES // dtype.itemsize

    @compiled(variant=str(dtype), signature=_signature(dtype))
    def forward(
        images: np.ndarray,
        elements: np.ndarray,
        out: np.ndarray,
        down: int,
        across: int,
        sign: int,
        first: int,
        last: int,
    ) -> bool:
        _, height, width = images.shape
        reach, pitch = elements.shape[1] // 2 * down, width + elements.shape[2] // 2 * across
        start = (reach + 1) * pitch
        size = 2 * start + min(height, _BAND_ROWS) * pitch + block
        pixels, best = np.full(size, -np.inf, images.dtype), np.empty(size, images.dtype)
        offsets, heights = np.empty(elements[0].size, np.intp), elements[0].flatten()
        bands, has_nan = -(-height // _BAND_ROWS), np.isnan(elements).any()
        for band in range(first, last):
            image, top = band // bands, band % bands * _BAND_ROWS
            rows, element = min(_BAND_ROWS, height - top), elements[image % len(elements)]
            count = _list_entries(element, sign * down * pitch, sign * across, offsets, heights)
            has_nan |= _load(images[image], top, rows, reach, sign, -np.inf, pixels, start, pitch)
            for place in range(start, start + rows * pitch, block):
                _maximise(pixels, offsets, heights, count, place, best)
            _copy(best, start, pitch, out[image], top * width, width, rows, width, sign)
        return has_nan

    return forward


@cache
def _backward(dtype: np.dtype, smooth: int) -> Callable[..., None]:
    lanes = VECTOR_BYTES // dtype.itemsize
    block, signature = _VECTORS * lanes, _signature(dtype)

    @compiled(
        variant=f"{dtype}_{smooth}", signature=(signature[0], types.f8[:, :, ::1], *signature)
    )
    def backward(
        upstream: np.ndarray,
        totals: np.ndarray,
        images: np.ndarray,
        elements: np.ndarray,
        out: np.ndarray,
        down: int,
        across: int,
        sign: int,
        first: int,
        last: int,
    ) -> None:
        # Each pixel gathers from the outputs within reach, which depend on pixels twice as far.
        # So no two bands write to the same place.
        _, height, width = images.shape
        reach, pitch = elements.shape[1] // 2 * down, width + elements.shape[2] // 2 * across
        start = (2 * reach + 1) * pitch
        size = 2 * start + min(height, _BAND_ROWS) * pitch + block
        pixels, windows = np.full(size, -np.inf, images.dtype), np.zeros((3, size), images.dtype)
        found = np.empty_like(pixels)
        offsets, heights = np.empty(elements[0].size, np.intp), elements[0].flatten()
        sums, bands = np.empty((len(offsets), lanes), images.dtype), -(-height // _BAND_ROWS)
        for band in range(first, last):
            image, top = band // bands, band % bands * _BAND_ROWS
            rows, channel = min(_BAND_ROWS, height - top), image % len(elements)
            element = elements[channel]
            count = _list_entries(element, sign * down * pitch, sign * across, offsets, heights)
            _load(images[image], top, rows, 2 * reach, sign, -np.inf, pixels, start, pitch)
            _load(upstream[image], top, rows, reach, 1, 0.0, windows[0], start, pitch)
            above, below = min(reach, top), min(rows + reach, height - top)
            for place in range(start - above * pitch, start + below * pitch, block):
                _normalise(smooth, pixels, offsets, heights, count, place, windows)
            sums[:], end = 0, start + rows * pitch
            for place in range(start, end, block):
                _gather(smooth, pixels, offsets, heights, count, place, end, windows, found, sums)
            _copy(found, start, pitch, out[image], top * width, width, rows, width, 1)
            entry = 0
            for i, j in np.ndindex(element.shape):
                if element[i, j] > -np.inf:
                    totals[channel, i, j] += sign * sums[entry].sum()
                    entry += 1

    return backward


@inner
def _list_entries(
    element: np.ndarray, down: int, across: int, offsets: np.ndarray, heights: np.ndarray
) -> int:
    """List each entry of the footprint: its offset from an output to its pixel, and its value."""
    (rows, columns), count = element.shape, 0
    for i in range(rows):
        for j in range(columns):
            if element[i, j] > -np.inf:
                offsets[count] = (rows // 2 - i) * down + (columns // 2 - j) * across
                heights[count], count = element[i, j], count + 1
    return count


@inner
def _load(
    image: np.ndarray,
    top: int,
    rows: int,
    reach: int,
    sign: int,
    outside: float,
    buffer: np.ndarray,
    start: int,
    pitch: int,
) -> bool:
    """Copy a band to `start`, with `reach` more rows on each side. Gives True if it holds NaN."""
    height, width = image.shape
    above, below = min(reach, top), min(rows + reach, height - top)
    buffer[start - reach * pitch : start - above * pitch] = outside
    buffer[start + below * pitch : start + (rows + reach) * pitch] = outside
    source, target = (top - above) * width, start - above * pitch
    return _copy(image, source, width, buffer, target, pitch, above + below, width, sign)


@emitted()
def _copy(
    emit: Emitter,
    source: Array,
    source_start: Index,
    source_pitch: Index,
    target: Array,
    target_start: Index,
    target_pitch: Index,
    rows: Index,
    width: Index,
    sign: Index,
) -> Flag:
    """Copy rows between two contiguous arrays, times `sign`. Gives True if they hold NaN."""
    lanes, has_nan = source.lanes, Variable(emit.constant(False, bool, source.lanes))
    whole = width - width % lanes

    def move(row: Value, column: Value, mask: Value | None = None) -> None:
        values = source.flat.vector(source_start + row * source_pitch + column, mask=mask)
        has_nan.value |= values.is_nan()
        place = target_start + row * target_pitch + column
        target.flat.store(values * sign.to(source.dtype), place, mask=mask)

    with emit.loop(0, rows) as row:
        with emit.loop(0, whole, lanes) as column:
            move(row, column)
        with emit.when(whole < width):
            move(row, whole, emit.leading(width - whole, lanes))
    return has_nan.value.any()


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
