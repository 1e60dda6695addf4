"""An image's local detail on grids of rising fineness, in a form that damage changes little.

The detail is a band-pass filter over the local contrast. Changes of tone and light cancel, and a
covered or noisy area weighs no more than any other of its size.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH

# The largest shift that is searched, as a fraction of a side.
REACH = 0.05
# Pixels in each grid. On the first a shift of 3% is one pixel, and the last shows a page's letters.
_PIXELS = (32**2, 64**2, 128**2, 256**2)
# Added to the local contrast, as a fraction of the mean, so that blank areas stay blank.
_LEAST_CONTRAST = 0.2
# How far past a pixel the filters read.
_FILTER_REACH = 3

# The least and greatest of a range of values, and the weight of the pixels that lie in it.
Band = tuple[float, float, float]
# A grid is held flat, with blank pixels after each row, so that a shift is an offset.
LEVEL = np.dtype(
    [
        ("height", np.intp),
        ("width", np.intp),
        ("limit", np.intp),  # The largest shift in pixels, and one more to see past its peak.
        ("stride", np.intp),
        ("length", np.intp),
        ("margin", np.intp),  # The blank pixels that a buffer needs before and after the grid.
        ("start", np.intp),  # Its place among all the levels, end to end.
    ]
)


def plan(height: int, width: int) -> np.ndarray:
    """The levels for images of this size, coarsest first. None is finer than the image."""
    zooms = sorted({min(1.0, math.sqrt(pixels / (height * width))) for pixels in _PIXELS})
    levels = np.zeros(len(zooms), LEVEL)
    levels["height"], levels["width"] = np.maximum(np.outer((height, width), zooms).round(), 1)
    levels["limit"] = np.ceil(REACH * np.maximum(levels["height"], levels["width"])) + 1
    levels["stride"] = levels["width"] + levels["limit"] + _FILTER_REACH
    levels["length"] = -(-levels["height"] * levels["stride"] // WIDTH) * WIDTH
    levels["margin"] = (levels["limit"] + 2 * _FILTER_REACH) * (levels["stride"] + 1)
    levels["start"] = levels["length"].cumsum() - levels["length"]
    return levels


def detail_of(image: np.ndarray, bands: Sequence[Band], levels: np.ndarray) -> np.ndarray:
    """Give the detail of a (height, width, channels) image at every level, end to end.

    A value takes the least weight of the `bands` that it lies in, or else 1. NaN takes none. The
    other values must not be negative.
    """
    weights = (image == image).astype(np.float32)
    for low, high, weight in bands:
        weights[(image >= low) & (image <= high) & (weights > weight)] = weight
    sums = reduce(np.add, (np.fmax(image, 0) * weights).transpose(2, 0, 1))
    weights = reduce(np.add, weights.transpose(2, 0, 1))
    detail = np.zeros(levels["length"].sum(), np.float32)
    for level in levels[::-1]:
        size = level["height"], level["width"]
        sums, weights = resample(sums, *size), resample(weights, *size)
        _fill_detail(sums, weights, level, detail[level["start"] :])
    return detail


@compiled
def resample(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize with a triangular filter, which is as wide as the larger of the two pixels."""
    if plane.shape == (height, width):
        return plane
    for size in height, width:
        length, step = len(plane), len(plane) / size
        radius, rows = max(step, 1.0), np.zeros((size, plane.shape[1]), np.float32)
        for row in range(size):
            centre, out = (row + 0.5) * step - 0.5, rows[row]
            taps = range(max(math.ceil(centre - radius), 0), min(int(centre + radius) + 1, length))
            total = 0.0
            for near in taps:
                total += radius - abs(near - centre)
            for near in taps:
                weight, source = np.float32((radius - abs(near - centre)) / total), plane[near]
                for i in range(len(out)):
                    out[i] += weight * source[i]
        plane = np.empty((rows.shape[1], size), np.float32)
        for i in range(len(plane)):
            for row in range(size):
                plane[i, row] = rows[row, i]
    return plane


@compiled
def _fill_detail(sums: np.ndarray, weights: np.ndarray, level: np.record, out: np.ndarray) -> None:
    """Take the weighted step from the local mean, smooth it, and divide by the contrast."""
    work = np.zeros((5, level.length + 2 * level.margin), np.float32)
    steps, counts, means, totals, spare = work[0], work[1], work[2], work[3], work[4]
    for y in range(level.height):
        first = level.margin + y * level.stride
        for x in range(level.width):
            steps[first + x], counts[first + x] = sums[y, x], weights[y, x]
    _surround(steps, level.stride, spare, means)
    _surround(counts, level.stride, spare, totals)
    for i in range(len(steps)):
        steps[i] -= counts[i] * means[i] / (totals[i] + np.float32(1e-20))
    _smooth(steps, 1, spare)
    _smooth(spare, level.stride, steps)

    energy = 0.0
    for i in range(len(steps)):
        means[i] = steps[i] * steps[i]
    _surround(means, level.stride, spare, totals)
    for i in range(0, len(totals), _FILTER_REACH):  # The contrast is smooth, so a third will do.
        energy += totals[i]
    # The last term is a contrast below any 16-bit image's, and above float32's rounding.
    floor = np.float32(_LEAST_CONTRAST * _FILTER_REACH * energy / weights.size + 1e-11)
    for y in range(level.height):
        first = level.margin + y * level.stride
        row, step, contrast = out[y * level.stride :], steps[first:], totals[first:]
        for x in range(level.width):
            row[x] = step[x] / np.sqrt(contrast[x] + floor)


@inner
def _surround(values: np.ndarray, stride: int, spare: np.ndarray, out: np.ndarray) -> None:
    """Blur over seven pixels by seven."""
    for gap in range(1, 3):
        _smooth(values if gap == 1 else out, gap, spare)
        _smooth(spare, gap * stride, out)


@inner
def _smooth(values: np.ndarray, gap: int, out: np.ndarray) -> None:
    """Weigh each value and those `gap` to either side as 1, 2, 1."""
    before, here, after, target = values, values[gap:], values[2 * gap :], out[gap:]
    for i in range(len(after)):
        target[i] = np.float32(0.25) * (before[i] + after[i]) + np.float32(0.5) * here[i]
