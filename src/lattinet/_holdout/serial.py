"""How far the likeness of neighbouring rows reaches, read from the table's variogram.

The variogram is the typical squared distance between rows, by how far apart they lie. In a slowly
varying series it climbs from the first lag. In a file that is only sorted by group it starts flat,
since a row is no more like the next one than like any other of its group.
"""

from collections.abc import Sequence

import numpy as np

from lattinet.columns import Feature

_PAIRS, _MOST_COLUMNS = 256, 32  # Enough to measure a lag to about 5%.
_FEWEST_VALUES = 16  # Columns of a few codes also change slowly when a table is merely sorted.
_LONGEST_PERIOD = 32  # Series that take turns, such as one row for each sensor every minute.
# The rise that counts as a climb, over the first four lags, and then over each doubling.
_CLIMB, _STILL_CLIMBING = 1.4, 1.2
_MEMORIES_A_BLOCK = 8  # Only rows near a block's ends then have neighbours outside it.
_FEWEST_BLOCKS = 16


def sorted_columns(values: np.ndarray, *, strictly: bool = False) -> list[int]:
    """The columns that only rise, or only fall."""

    def are_sorted(rows: np.ndarray) -> np.ndarray:
        before = np.less if strictly else np.less_equal
        return before(rows[:-1], rows[1:]).all(axis=0) | before(rows[1:], rows[:-1]).all(axis=0)

    likely = np.flatnonzero(are_sorted(values[:: len(values) // 16 + 1]))
    return [column for column in likely.tolist() if are_sorted(values[:, column])]


def block_length(values: np.ndarray, features: Sequence[Feature]) -> int:
    """How many consecutive rows must stay together. It is 1 if their order means nothing."""
    longest = len(values) // _FEWEST_BLOCKS
    if longest < 4:
        return 1
    room = len(values) - 4 * longest
    anchors = np.linspace(0, room - 1, min(_PAIRS, room), dtype=int)
    columns = _measurements(values, anchors, features)
    if not len(columns):
        return 1
    sample = values[np.ix_(anchors, columns)]
    scales = np.fmax.reduce(sample) - np.fmin.reduce(sample)
    scales *= np.nanstd((sample - np.fmin.reduce(sample)) / scales, axis=0)

    def squares(lags: np.ndarray, stride: int = 1) -> np.ndarray:
        """Lags by anchors: the mean squared difference over the columns that both rows have."""
        rows = anchors[::stride] + lags[:, None]
        later = values.take(rows[..., None] * values.shape[1] + columns)
        with np.errstate(over="ignore", invalid="ignore"):
            apart = (later - sample[::stride]) / scales
            gaps = np.isnan(apart)
            apart[gaps] = 0
            present = len(columns) - (gaps.sum(axis=2) if gaps.any() else 0)
            return np.einsum("ijk,ijk->ij", apart, apart) / present

    near = squares(np.arange(1, min(_LONGEST_PERIOD, longest) + 1), stride=4)
    closest = int(_heights(near).argmin())
    period = closest + 1 if _climbs(near[closest], near[0]) else 1
    lags = period * 2 ** np.arange(int(np.log2(4 * longest / period)) + 1)
    far = squares(lags)
    heights = _heights(far)
    times = [index for index, feature in enumerate(features) if feature.kind == "time"]
    if _climbs(far[0], far[2]):
        climbing = np.append(heights[3:] > _STILL_CLIMBING * heights[2:-1], False)
        memory = lags[2 + climbing.argmin()]
    elif _climbs(far[0], far[heights.argmax()]) and sorted_columns(values[:, times]):
        # The rows are known to be in time order, so a late climb is drift under noise.
        memory = lags[(heights > (heights[0] + heights.max()) / 2).argmax()]
    else:
        return 1
    return int(min(_MEMORIES_A_BLOCK * memory, longest))


def _heights(squares: np.ndarray) -> np.ndarray:
    """The variogram. Its lower quartile passes over the pairs that straddle two groups."""
    return np.sort(squares)[..., squares.shape[-1] // 4]


def _climbs(lower: np.ndarray, upper: np.ndarray) -> bool:
    """Whether one lag's pairs lie clearly farther apart, by a sign test at 4 standard errors."""
    farther, nearer = (upper > lower).sum(), (upper < lower).sum()
    beyond_chance = farther - nearer > 4 * np.sqrt(farther + nearer)
    return bool(beyond_chance and _heights(upper) > _CLIMB * _heights(lower))


def _measurements(values: np.ndarray, rows: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """The columns of numbers that take many values, less any that the table is sorted by."""
    numbers = np.flatnonzero([feature.kind == "number" for feature in features])
    numbers = numbers[:: len(numbers) // _MOST_COLUMNS + 1]
    sample = values[np.ix_(rows, numbers)]
    n_values = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0)
    steps = np.diff(sample, axis=0)
    return numbers[(n_values >= _FEWEST_VALUES) & (steps > 0).any(axis=0) & (steps < 0).any(axis=0)]
