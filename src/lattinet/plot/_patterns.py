"""Patterns drawn as images or as the rows of a table, for the memories and the competitive nets."""

from math import ceil, isqrt, prod

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lattinet._text import count
from lattinet.errors import InputError
from lattinet.plot._style import label

MOST_TICKS = 30
# A larger matrix, or image in a mosaic, is drawn from evenly spaced rows and columns.
_MOST_DRAWN, _MOST_TILE_SIDE = 1024, 256
_MISSING = "#9ecae1"


def checked_shape(shape: tuple[int, ...] | None, width: int) -> tuple[int, ...]:
    """The shape of images of `width` values, which is square unless it is given."""
    shape = tuple(shape or (isqrt(width), isqrt(width)))
    if prod(shape) != width or len(shape) < 2 or shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise InputError(
            f"A row of {count(width, 'value')} is not an image of shape {shape}. "
            "Give image_shape as (height, width) or (height, width, channels)."
        )
    return shape


def extremes(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    return low, high if high > low else low + 1


def draw_image(ax: Axes, image: np.ndarray, black: float, white: float) -> None:
    image = np.atleast_3d((image - black) / (white - black)).clip(0, 1)
    colours = image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]]
    opaque = ~np.isnan(colours).any(axis=2)
    ax.imshow(np.dstack([np.nan_to_num(colours), opaque]))
    ax.set(xticks=[], yticks=[], facecolor=_MISSING)
    ax.spines[:].set_visible(False)


def draw_mosaic(
    ax: Axes, rows: np.ndarray, shape: tuple[int, ...], across: int = 0, staggered: bool = False
) -> None:
    """Tile flattened images, by default in a square. `staggered` shifts odd lines by a half."""
    shape, across = checked_shape(shape, rows.shape[1]), across or isqrt(len(rows) - 1) + 1
    step = ceil(max(shape[:2]) / _MOST_TILE_SIDE)
    images = rows.reshape(len(rows), *shape[:2], -1)[:, ::step, ::step].astype(float)
    gap = max(1, images.shape[1] // 24)
    padding = (0, -len(images) % across), (gap, 0), (gap, 0), (0, 0)
    tiles = np.pad(images, padding, constant_values=np.nan)
    sheet = np.array([np.hstack(line) for line in tiles.reshape(-1, across, *tiles.shape[1:])])
    shift = staggered * (tiles.shape[2] // 2)
    sheet = np.pad(sheet, [(0, 0), (0, 0), (0, shift), (0, 0)], constant_values=np.nan)
    sheet[1::2] = np.roll(sheet[1::2], shift, axis=2)
    draw_image(ax, np.vstack(list(sheet))[gap:, gap:], *extremes(images))


def draw_matrix(
    ax: Axes, matrix: np.ndarray, quantity: str, rows: list[str], columns: list[str], cmap: str
) -> None:
    """Name some evenly spaced `rows` and `columns`. Those with no names are numbered."""
    down, across = matrix.shape
    drawn = matrix[:: ceil(down / _MOST_DRAWN), :: ceil(across / _MOST_DRAWN)]
    extent = (-0.5, across - 0.5, down - 0.5, -0.5)
    cells = ax.imshow(np.ma.masked_invalid(drawn), cmap, aspect="auto", extent=extent)
    cells.set(clim=extremes(drawn), interpolation="nearest")
    ax.set_facecolor(_MISSING)
    ax.figure.colorbar(cells, ax=ax, label=quantity)
    for axis, names, slant in (ax.xaxis, columns, 45), (ax.yaxis, rows, 0):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if named := range(0, len(names), ceil(len(names) / MOST_TICKS) or 1):
            axis.set_ticks(named, [label(names[at]) for at in named], rotation=slant, ha="right")
    ax.tick_params(labelsize=8)


def places_in_range(patterns: np.ndarray) -> np.ndarray:
    """Scale each column from 0 to 1, since their units may differ. A constant is one half."""
    low, high = np.fmin.reduce(patterns), np.fmax.reduce(patterns)
    return (patterns - low + (high == low) / 2) / (high - low + (high == low))
