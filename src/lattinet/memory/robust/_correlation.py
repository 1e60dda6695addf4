"""The pattern and the shift whose detail correlates best with a probe's, from coarse to fine."""

import math

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, load, singles, total

# A pattern, where it lies in the probe, in pixels, and its correlation there.
MATCH = np.dtype(
    [("pattern", np.intp), ("down", np.float64), ("across", np.float64), ("score", np.float64)]
)


@compiled
def climb(
    probe: np.ndarray, stored: np.ndarray, norms: np.ndarray, level: np.record, matches: np.ndarray
) -> None:
    """Move each match to the nearest peak of its correlation, and score it by the peak's height."""
    padded, pattern = _padded(probe, level), np.empty(level.length, np.float32)
    near, limit = np.empty((3, 3)), level.limit - 1
    for match in matches:
        codes = stored[match.pattern, level.start :]
        for i in range(level.length):
            pattern[i] = codes[i]
        y, x = round(match.down), round(match.across)
        # A second look centres the peak, so that its height can be interpolated.
        for _ in range(2):
            y, x = min(max(y, -limit), limit), min(max(x, -limit), limit)
            for row in range(3):
                start = level.margin + (y + row - 1) * level.stride + x - 1
                near[row, 0], near[row, 1], near[row, 2] = _three_products(pattern, padded[start:])
            row, column = divmod(int(near.argmax()), 3)
            y, x = y + row - 1, x + column - 1
            if row == 1 and column == 1:
                break
        down, rise = _vertex(near[:, column]) if row == 1 else (0.0, 0.0)
        across, more = _vertex(near[row]) if column == 1 else (0.0, 0.0)
        match.down, match.across = y + down, x + across
        match.score = (near[row, column] + rise + more) / norms[match.pattern]


def overlay(
    probe: np.ndarray, stored: np.ndarray, level: np.record, matches: np.ndarray
) -> np.ndarray:
    """Give each match's correlation with the probe, and in a second row with the first match.

    Each pattern is moved to its place, fractions of a pixel included, and cut to the probe's frame.
    """
    seen = probe[None, level["start"] :][:, : level["length"]]
    planes = np.vstack([seen, _placed(stored, level, matches)])
    norms = np.sqrt(np.einsum("ij,ij->i", planes, planes), dtype=float)
    return np.einsum("ij,kj->ik", planes[:2], planes[1:]) / (np.outer(norms[:2], norms[1:]) + 1e-30)


@compiled
def _placed(stored: np.ndarray, level: np.record, matches: np.ndarray) -> np.ndarray:
    moved = np.zeros((len(matches), level.length), np.float32)
    spare = np.zeros(level.length + 2 * level.margin, np.float32)
    for place, match in enumerate(matches):
        source = _padded(stored[match.pattern], level)
        _move(source, match.down, level.stride, spare)
        _move(spare, match.across, 1, source)
        for y in range(level.height):
            out, row = moved[place, y * level.stride :], source[level.margin + y * level.stride :]
            for x in range(level.width):
                out[x] = row[x]
    return moved


@compiled
def _padded(detail: np.ndarray, level: np.record) -> np.ndarray:
    padded = np.zeros(level.length + 2 * level.margin, np.float32)
    source, target = detail[level.start :], padded[level.margin :]
    for i in range(level.length):
        target[i] = source[i]
    return padded


@inner
def _move(values: np.ndarray, pixels: float, gap: int, out: np.ndarray) -> None:
    """Shift along one axis, by Catmull-Rom interpolation. `gap` is the offset of one pixel."""
    whole = math.floor(-pixels)
    t, edge = -pixels - whole, (abs(whole) + 2) * gap
    wa, wb = np.float32(-t * (1 - t) ** 2 / 2), np.float32(1 + t * t * (3 * t - 5) / 2)
    wc, wd = np.float32(t * (1 + t * (4 - 3 * t)) / 2), np.float32(-t * t * (1 - t) / 2)
    first, target = edge + whole * gap, out[edge : len(out) - edge]
    a, b = values[first - gap :], values[first:]
    c, d = b[gap:], b[2 * gap :]
    for i in range(len(target)):
        target[i] = wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@inner
def _three_products(pattern: np.ndarray, probe: np.ndarray) -> tuple[float, float, float]:
    """The pattern's product with the probe, from its first, second and third pixel on."""
    a = b = c = singles(0)
    for group in range(len(pattern) // WIDTH):
        a += load(pattern, group) * load(probe, group)
        b += load(pattern, group) * load(probe[1:], group)
        c += load(pattern, group) * load(probe[2:], group)
    return total(a), total(b), total(c)


@inner
def _vertex(heights: np.ndarray) -> tuple[float, float]:
    """Where a parabola through three heights peaks, and how far it rises above the middle one."""
    slope, bend = (heights[2] - heights[0]) / 2, 2 * heights[1] - heights[0] - heights[2]
    offset = slope / bend if bend > 0 else 0.0
    return offset, slope * offset / 2
