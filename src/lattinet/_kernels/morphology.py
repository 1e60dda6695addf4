"""Grey dilation and erosion of images, and their gradients, with no unfolded copy.

A task is one band of rows of one image. The band is copied into a flat buffer with padding around
its rows, so that each entry of the element is a constant offset and no loop tests for an edge.
An erosion is the dilation of the negated image by the reflected element, so `sign` is -1 for it.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.emitter import ADDRESS, Address, Array, Emitter, Flag, Variable, emitted
from lattinet._kernels.layout import Number, Shape
from lattinet._kernels.product import SMALL_WORK
from lattinet._kernels.threads import run, shares
from lattinet._kernels.values import Value
from lattinet._kernels.vector import VECTOR_BYTES

_BAND_ROWS = 64
_VECTORS = 4  # Handled together, so that they hide each other's latency.


class _Sizes(NamedTuple):
    first_band: Number
    last_band: Number
    height: Number  # Of an image.
    width: Number
    channels: Number  # The number of elements.
    rows: Number  # Of an element.
    columns: Number
    down: Number  # The distance between its entries.
    across: Number
    sign: Number
    reach: Number  # The rows that it reaches on each side.
    pitch: Number  # A buffer's entries in a row, before the band, and in all.
    start: Number
    size: Number


def filter_images(
    job: str,
    upstream: np.ndarray,
    images: np.ndarray,
    elements: np.ndarray,
    spacing: list[int],
    sign: int,
    n_jobs: int,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Dilate image i by element i modulo their number, or find the gradients of doing so.

    The arrays are contiguous and not empty. `spacing` is the distance between an element's entries,
    down and across. The job "values" ignores `upstream`, and "exact" and "smooth" are the gradients
    that `_weight` defines. Gives the values or the images' gradient, the elements' gradient in
    float64, and whether an operand holds NaN.
    """
    dtype, forward = images.dtype, job == "values"
    if (upstream.shape, upstream.dtype, elements.dtype) != (images.shape, dtype, dtype):
        raise ValueError("The operands of a dilation must have one type.")
    out, loop = np.empty(images.shape, dtype), _loop(job, dtype)
    sizes, numbers = _plan(images.shape, elements.shape, *spacing, sign, dtype.itemsize)
    entries = sizes.rows * sizes.columns

    def task(numbers: np.ndarray) -> tuple[np.ndarray, bool]:
        length = (2 if forward else 5) * sizes.size + 2 * entries * VECTOR_BYTES // dtype.itemsize
        totals, space = np.zeros(elements.shape), np.zeros(length, dtype)
        return totals, loop(upstream, images, elements, out, totals, space, numbers)

    work = images.nbytes // VECTOR_BYTES * (entries + 8 if forward else 8 * entries)
    if work < SMALL_WORK:
        return out, *task(numbers)
    parts = [np.array([x.start, x.stop, *sizes[2:]]) for x in shares(sizes.last_band, work, n_jobs)]
    totals, has_nan = zip(*run(task, parts, n_jobs), strict=True)
    return out, reduce(add, totals), any(has_nan)


@lru_cache(256)
def _plan(
    images: Shape, elements: Shape, down: int, across: int, sign: int, itemsize: int
) -> tuple[_Sizes, np.ndarray]:
    (height, width), (rows, columns) = images[-2:], elements[-2:]
    reach, pitch = rows // 2 * down, width + columns // 2 * across
    # Each pixel gathers its gradient from the outputs within reach, which depend on pixels twice
    # as far. So no two bands write to the same place.
    start = (2 * reach + 1) * pitch
    size = 2 * start + min(height, _BAND_ROWS) * pitch + _VECTORS * VECTOR_BYTES // itemsize
    bands, channels = math.prod(images[:-2]) * -(-height // _BAND_ROWS), math.prod(elements[:-2])
    element = channels, rows, columns, down, across, sign, reach
    sizes = _Sizes(0, bands, height, width, *element, pitch, start, size)
    return sizes, np.array(sizes, np.intp)


@cache
def _loop(job: str, dtype: np.dtype) -> Callable[..., bool]:
    variant, signature = f"{job}_{dtype}", (ADDRESS,) * 7

    @compiled(variant=variant, signature=signature, _nrt=False)
    def sweep(upstream: int, x: int, w: int, out: int, totals: int, space: int, sizes: int) -> bool:
        return _sweep(variant, upstream, x, w, out, totals, space, sizes)

    return sweep.get_overload(signature)  # type: ignore[attr-defined]


@emitted()
def _sweep(
    emit: Emitter,
    variant: str,
    upstream: Address,
    images: Address,
    elements: Address,
    out: Address,
    totals: Address,
    space: Address,
    numbers: Address,
) -> Flag:
    job, dtype = variant.split("_")[0], np.dtype(variant.split("_")[1])
    at = _Sizes(*map(emit.memory(numbers, np.dtype(np.intp)).flat.load, range(len(_Sizes._fields))))
    band, bands = _Band(emit, at, job, space, dtype), (at.height + (_BAND_ROWS - 1)) // _BAND_ROWS

    def matrix(address: Value, kind: np.dtype, place: Value, rows: Value, width: Value) -> Array:
        pitch = width * kind.itemsize
        return emit.memory(address + place * rows * pitch, kind, pitch, kind.itemsize)

    with emit.loop(at.first_band, at.last_band) as task:
        image, top = task // bands, task % bands * _BAND_ROWS
        rows, entries = (
            (at.height - top).min(_BAND_ROWS),
            (image % at.channels, at.rows, at.columns),
        )
        amounts, x, y = (
            matrix(z, dtype, image, at.height, at.width) for z in (upstream, images, out)
        )
        element = matrix(elements, dtype, *entries)
        band.list_entries(element)
        band.load(
            x, top, rows, at.reach * (1 if job == "values" else 2), at.sign, band.pixels, -math.inf
        )
        if job == "values":
            band.maximise(rows)
        else:
            band.load(amounts, top, rows, at.reach, rows.like(1), band.windows.flat, 0)
            band.normalise(at.reach.min(top), (rows + at.reach).min(at.height - top))
            band.gather(rows, element, matrix(totals, np.dtype(float), *entries))
        band.store(y.at(top), rows, at.sign if job == "values" else rows.like(1))
    return band.has_nan.value.any()


class _Band:
    """Emits the work on one band. Its buffers start at the band's first pixel."""

    def __init__(self, emit: Emitter, at: _Sizes, job: str, space: Value, dtype: np.dtype) -> None:
        self.emit, self.at, self.smooth, size = emit, at, job == "smooth", dtype.itemsize
        # For each entry of the footprint: the sums of its gradient, its offset and its value.
        self.sums = emit.memory(space, dtype, 2 * VECTOR_BYTES, size)
        self.offsets = emit.memory(space + VECTOR_BYTES, np.dtype(np.intp), 2 * VECTOR_BYTES)
        self.heights = emit.memory(space + VECTOR_BYTES + 8, dtype, 2 * VECTOR_BYTES)
        buffers = emit.memory(
            self.sums.at(at.rows * at.columns).address, dtype, at.size * size, size
        )
        for place, mask in emit.vectors(at.size, buffers.lanes):
            buffers.store(emit.constant(-math.inf, dtype, buffers.lanes), 0, place, mask=mask)
        self.pixels, self.found = buffers.at(0, at.start).flat, buffers.at(1, at.start).flat
        self.windows, self.lanes = buffers.at(2, at.start), buffers.lanes
        self.count = Variable(emit.constant(0))
        self.has_nan = Variable(emit.constant(False, bool, self.lanes))

    def _footprint(self, element: Array) -> Iterator[tuple[Value, Value, Value]]:
        """Emit a loop that gives the number, row and column of each entry that is not -inf."""
        emit, self.count.value = self.emit, self.emit.constant(0)
        with (
            emit.loop(0, self.at.rows) as i,
            emit.loop(0, self.at.columns) as j,
            emit.when(~element.load(i, j).equals(-math.inf)),
        ):
            yield self.count.value, i, j
            self.count.value += 1

    def list_entries(self, element: Array) -> None:
        """List each entry's offset, from an output to its pixel, and its value."""
        at = self.at
        for entry, i, j in self._footprint(element):
            offset = (at.rows // 2 - i) * at.down * at.pitch + (at.columns // 2 - j) * at.across
            self.offsets.store(offset * at.sign, entry)
            self.heights.store(element.load(i, j), entry)
            self.has_nan.value |= element.load(i, j).is_nan()

    def load(
        self,
        image: Array,
        top: Value,
        rows: Value,
        reach: Value,
        sign: Value,
        to: Array,
        outside: float,
    ) -> None:
        """Copy a band, times `sign`, with `reach` more rows on each side."""
        with self.emit.loop(top - reach, top + rows + reach) as row:
            inside, line = (row >= 0) & (row < self.at.height), to.at((row - top) * self.at.pitch)
            for column, mask in self.emit.vectors(self.at.width, self.lanes):
                values = image.vector(inside.where(row, 0), column, mask=mask) * sign.to(to.dtype)
                self.has_nan.value |= values.is_nan()
                line.store(inside.where(values, outside), column, mask=mask)

    def store(self, image: Array, rows: Value, sign: Value) -> None:
        with self.emit.loop(0, rows) as row:
            for column, mask in self.emit.vectors(self.at.width, self.lanes):
                values = self.found.vector(row * self.at.pitch + column, mask=mask)
                image.store(values * sign.to(image.dtype), row, column, mask=mask)

    def _blocks(self, first_row: Value | int, last_row: Value) -> Iterator[list[Value]]:
        """Emit a loop over some rows, which gives the places of a few vectors at a time."""
        pitch, block = self.at.pitch, _VECTORS * self.lanes
        with self.emit.loop(pitch * first_row, pitch * last_row, block) as place:
            yield [place + offset for offset in range(0, block, self.lanes)]

    def _fold(
        self, places: list[Value], initial: list[float], update: Callable[..., list[Value]]
    ) -> list[list[Value]]:
        """Reduce the windows of these outputs by `state = update(place, step, *state)`."""
        zero = self.emit.constant(0, self.pixels.dtype, self.lanes)
        states = [[Variable(zero.like(number)) for number in initial] for _ in places]
        with self.emit.loop(0, self.count.value) as entry:
            window, height = self.pixels.at(self.offsets.load(entry)), self.heights.load(entry)
            for place, state in zip(places, states, strict=True):
                updated = update(place, window.vector(place) + height, *(x.value for x in state))
                for variable, value in zip(state, updated, strict=True):
                    variable.value = value
        return [[variable.value for variable in state] for state in states]

    def maximise(self, rows: Value) -> None:
        for places in self._blocks(0, rows):
            found = self._fold(places, [-math.inf], lambda _, step, best: [step.max(best)])
            for place, [best] in zip(places, found, strict=True):
                self.found.store(best, place)

    def normalise(self, above: Value, below: Value) -> None:
        """Divide the upstream gradients, in `windows[0]`, by their windows' total weights.

        Each window's `best` and `slope`, for `_weight`, go in the other two rows.
        """

        def widen(_: Value, step: Value, best: Value, worst: Value) -> list[Value]:
            return [step.max(best), (step > -math.inf).where(step.min(worst), worst)]

        def add_weight(place: Value, step: Value, total: Value) -> list[Value]:
            return [total + _weight(self.smooth, step, *lines[place])]

        for places in self._blocks(above * -1, below):
            ranges = zip(places, self._fold(places, [-math.inf, math.inf], widen), strict=True)
            lines = {
                place: (best, best.like(1) / (best - worst)) for place, (best, worst) in ranges
            }
            for place, [total] in zip(places, self._fold(places, [0], add_weight), strict=True):
                best, slope = lines[place]
                scaled = (abs(best) < math.inf).where(self.windows.vector(0, place) / total, 0)
                for row, value in enumerate((scaled, best, slope)):
                    self.windows.store(value, row, place)

    def gather(self, rows: Value, element: Array, totals: Array) -> None:
        """Put the pixels' gradients in `found`, and add the entries' to `totals`."""
        emit, end = self.emit, rows * self.at.pitch
        for places in self._blocks(0, rows):
            # Pixels from `end` on belong to the next band, and add nothing.
            own = [
                emit.leading(end - x, self.lanes).where(self.pixels.vector(x), math.nan)
                for x in places
            ]
            gradients = [Variable(value.like(0)) for value in own]
            with emit.loop(0, self.count.value) as entry:
                offset, height, parts = self.offsets.load(entry), self.heights.load(entry), []
                for place, value, gradient in zip(places, own, gradients, strict=True):
                    scaled, *line = (self.windows.vector(row, place - offset) for row in range(3))
                    parts.append(scaled * _weight(self.smooth, value + height, *line))
                    gradient.value += parts[-1]
                self.sums.store(reduce(add, parts) + self.sums.vector(entry), entry)
            for place, gradient in zip(places, gradients, strict=True):
                self.found.store(gradient.value, place)
        for entry, i, j in self._footprint(element):
            sums = self.sums.vector(entry)
            totals.store(
                totals.load(i, j) + sums.across(add).to(float) * self.at.sign.to(float), i, j
            )
            self.sums.store(sums.like(0), entry)


def _weight(smooth: bool, step: Value, best: Value, slope: Value) -> Value:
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
