"""Pictures of maps, prototypes and stars."""

from math import ceil, isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from lattinet.competitive import Counterpropagation, FuzzyART, KohonenMap, Outstar
from lattinet.errors import InputError
from lattinet.plot._style import axes, label, new_figure

_MOST_IMAGES = 100
_MOST_TICKS = 30
_MOST_COUNTS_WRITTEN = 144
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_HEXAGON = np.array([[0, -2], [1, -1], [1, 1], [0, 2], [-1, 1], [-1, -1]]) / [2, 2 * 3**0.5]


def u_matrix(model: KohonenMap, *, ax: Axes | None = None) -> Axes:
    """Shade each unit by its distance from its neighbours. Dark ridges part the clusters."""
    distances = model.u_matrix().ravel()
    ax = axes(ax)
    cells = _draw_grid(ax, model, distances, "bone_r")
    ax.figure.colorbar(cells, ax=ax, shrink=0.7, label="Mean distance to neighbours")
    ax.set_title("U-matrix")
    return ax


def hits(model: KohonenMap, X: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Shade each unit by how many rows it wins: of `X`, or by default in training."""
    model._check_fitted()
    counts = model.hits_ if X is None else np.bincount(model.predict(X), minlength=len(model.hits_))
    ax = axes(ax)
    cells = _draw_grid(ax, model, counts, "Blues")
    cells.set_clim(0, max(1, counts.max()))
    ax.figure.colorbar(cells, ax=ax, shrink=0.7, label="Rows", ticks=MaxNLocator(integer=True))
    if max(model.shape) ** 2 <= _MOST_COUNTS_WRITTEN and counts.max() < 1000:
        for (x, y), amount in zip(model.positions_, counts, strict=True):
            colour = "white" if amount > 0.6 * counts.max() else "black"
            ax.text(x, y, str(amount), ha="center", va="center", fontsize=7, color=colour)
    ax.set_title("Hits")
    return ax


def prototypes(
    model: Any, image_shape: tuple[int, ...] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the pattern that each unit, category or star has learned.

    Patterns are drawn as images if they have an `image_shape`, (height, width) or (height, width,
    channels), which a model fitted on a folder of images knows. Otherwise they are rows of a table.
    A map's images keep their places on its grid. Other models show their busiest 100.
    """
    model._check_fitted()
    patterns, names, kind = _patterns(model)
    if image_shape is None and not isinstance(model, Outstar):
        image_shape = getattr(model, "image_shape_", None)
    if image_shape is not None:
        _check_image_shape(tuple(image_shape), patterns.shape[1])
    shown = np.arange(len(patterns))
    if not isinstance(model, KohonenMap):
        busiest = np.argsort(-model.hits_, kind="stable") if hasattr(model, "hits_") else shown
        shown = np.sort(busiest[: _MOST_TICKS if image_shape is None else _MOST_IMAGES])
    ax = axes(ax)
    if image_shape is None:
        _draw_table(ax, patterns[shown], [_row_name(model, row) for row in shown.tolist()], names)
        ax.set_ylabel(kind)
    else:
        across = model.shape[1] if isinstance(model, KohonenMap) else isqrt(len(shown) - 1) + 1
        staggered = getattr(model, "grid", None) == "hexagonal"
        _draw_images(ax, patterns[shown].reshape(-1, *image_shape), across, staggered)
    cut = f" ({len(shown)} of {len(patterns):,})" if len(shown) < len(patterns) else ""
    ax.set_title(f"Prototypes{cut}")
    return ax


def _patterns(model: Any) -> tuple[np.ndarray, list[str], str]:
    """Give the patterns in the data's units, their columns' names, and what each belongs to."""
    if isinstance(model, Outstar):
        return model.weights_.T, model._output_names(len(model.weights_)), "Input"
    if isinstance(model, FuzzyART):
        return model.boxes_.mean(axis=2), model._input_names(), "Category (middle of its box)"
    if isinstance(model, KohonenMap | Counterpropagation):
        return model.weights_, model._input_names(), "Unit"
    return model.weights_, model._input_names(), "Category" if hasattr(model, "hits_") else "Output"


def _row_name(model: Any, row: int) -> str:
    if hasattr(model, "hits_"):
        return str(row)
    if isinstance(model, Outstar):
        return model._input_names()[row]
    return model._output_names(len(model.weights_))[row]


def _check_image_shape(shape: tuple[int, ...], width: int) -> None:
    if len(shape) < 2 or shape[2:] not in [(), (1,), (3,), (4,)] or np.prod(shape) != width:
        raise InputError(
            f"image_shape is {shape}, but a pattern has {width:,} values. Give (height, width), or "
            "(height, width, 3) for colour, with that product."
        )


def _draw_grid(ax: Axes, model: KohonenMap, values: np.ndarray, colours: str) -> PolyCollection:
    outlines = model.positions_[:, None] + (_HEXAGON if model.grid == "hexagonal" else _SQUARE)
    cells = PolyCollection(outlines, array=values, cmap=colours, edgecolors="face", linewidths=0.3)
    ax.add_collection(cells)
    (left, top), (right, bottom) = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", frame_on=False)
    height, width = model.shape
    rows, columns = (np.arange(0, side, ceil(side / 10)) for side in (height, width))
    ax.set_xticks(columns)
    ax.set_yticks(model.positions_[rows * width, 1], map(str, rows))
    ax.tick_params(length=0, labelsize=8)
    return cells


def _draw_table(ax: Axes, patterns: np.ndarray, rows: list[str], columns: list[str]) -> None:
    """Columns can be in different units, so each has its own scale of colour."""
    lows, ranges = patterns.min(axis=0), np.ptp(patterns, axis=0)
    if len(patterns) > 2 and not np.isin(patterns, (0, 1)).all():
        shades = np.where(ranges > 0, (patterns - lows) / np.where(ranges > 0, ranges, 1), 0.5)
        meaning = "Place in the column's range"
    else:
        shades, meaning = patterns, "Weight"
    image = ax.imshow(shades, cmap="Blues", aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label=meaning)
    across, down = (
        range(0, len(names), ceil(len(names) / _MOST_TICKS)) for names in (columns, rows)
    )
    ax.set_xticks(across, [label(columns[j]) for j in across], rotation=45, ha="right")
    ax.set_yticks(down, [label(rows[i]) for i in down])
    ax.tick_params(length=0, labelsize=8)


def _draw_images(ax: Axes, images: np.ndarray, across: int, staggered: bool) -> None:
    height, width = images.shape[1:3]
    images = images.reshape(len(images), height, width, -1)[..., :3].astype(np.float32)
    images = (images - images.min()) / (np.ptp(images) or 1)
    gap = max(1, height // 16)
    step_down, step_across = height + gap, width + gap
    shift = staggered * (step_across // 2)
    size = ceil(len(images) / across) * step_down - gap, across * step_across - gap + shift
    sheet = np.ones((*size, 3), np.float32)
    for index, image in enumerate(images):
        row, column = divmod(index, across)
        top, left = row * step_down, column * step_across + row % 2 * shift
        sheet[top : top + height, left : left + width] = image
    ax.imshow(sheet)
    ax.set_axis_off()


def overview(model: Any) -> Figure:
    if not isinstance(model, KohonenMap):
        figure = new_figure(7, 5.5)
        prototypes(model, ax=figure.subplots())
        return figure
    figure = new_figure(14, 4.4)
    for draw, ax in zip((u_matrix, hits, prototypes), figure.subplots(1, 3), strict=True):
        draw(model, ax=ax)
    return figure
