"""Pictures of what units, categories and stars have learned."""

from functools import partial
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lattinet._base.validation import Rows
from lattinet.competitive import (
    ART1,
    Counterpropagation,
    FuzzyART,
    FuzzyARTMAP,
    Instar,
    KohonenMap,
    Outstar,
)
from lattinet.errors import InputError
from lattinet.plot._patterns import MOST_TICKS, draw_matrix, draw_mosaic, places_in_range
from lattinet.plot._style import axes, new_figure
from lattinet.plot.maps import draw_planes, hits, labels, u_matrix, unit_clusters

Layer = KohonenMap | Counterpropagation | ART1 | FuzzyART | FuzzyARTMAP | Instar | Outstar

# As many as stay legible in a figure of the usual size.
_MOST_IMAGES, _ROWS_OF_PLANES = 100, 4


def prototypes(
    model: Layer, image_shape: tuple[int, ...] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the pattern that each unit, category or star has learned.

    Patterns are drawn as images if they have an `image_shape`, (height, width) or (height, width,
    channels), which a model fitted on a folder of images knows. Otherwise they are rows of a table.
    A map's images keep their places on its grid. Other models show their busiest 100.
    """
    model._check_fitted()
    patterns, rows, columns, kind = _patterns(model)
    if image_shape is None and not isinstance(model, Outstar):
        image_shape = getattr(model, "image_shape_", None)
    shown = np.arange(len(patterns))
    if not isinstance(model, KohonenMap):
        is_star = isinstance(model, Instar | Outstar)
        busiest = shown if is_star else np.argsort(-model.hits_, kind="stable")
        shown = np.sort(busiest[: MOST_TICKS if image_shape is None else _MOST_IMAGES])
    ax, drawn = axes(ax), patterns[shown]
    if image_shape is None:
        is_scaled = len(drawn) > 2 and not np.isin(drawn, (0, 1)).all()
        quantity = "Place in the column's range" if is_scaled else "Weight"
        drawn = places_in_range(drawn) if is_scaled else drawn
        draw_matrix(ax, drawn, quantity, [rows[row] for row in shown], columns, "Blues")
        ax.set_ylabel(kind)
    else:
        grid = (model.shape[1], model.grid == "hexagonal") if isinstance(model, KohonenMap) else ()
        draw_mosaic(ax, drawn, image_shape, *grid)
        ax.set_axis_off()
    cut = f" ({len(shown)} of {len(patterns):,})" if len(shown) < len(patterns) else ""
    ax.set_title(f"Prototypes{cut}")
    return ax


def _patterns(model: Layer) -> tuple[np.ndarray, list[str], list[str], str]:
    """Give the patterns in the data's units, their names, their columns' names, and their kind."""
    weights, inputs = model.weights_, model._input_names()
    if isinstance(model, Outstar):
        return weights.T, inputs, model._output_names(len(weights)), "Input"
    if isinstance(model, Instar):
        return weights, model._output_names(len(weights)), inputs, "Output"
    if isinstance(model, KohonenMap | Counterpropagation):
        return weights, list(map(str, range(len(weights)))), inputs, "Unit"
    names = list(map(model._category_name, range(len(weights))))
    if isinstance(model, ART1):
        return weights, names, inputs, "Category"
    return model.boxes_.mean(axis=2), names, inputs, "Category (middle of its box)"


def map_overview(
    model: KohonenMap,
    X: Rows | None = None,
    y: ArrayLike | None = None,
    n_clusters: int | None = None,
) -> Figure:
    """Draw a map's U-matrix, hits and clusters, over its component planes or its images.

    The hits are those of `X`, if given. With labels `y` for its rows, they are drawn too.
    """
    panels = [partial(u_matrix, model), partial(hits, model, X)]
    panels.append(partial(unit_clusters, model, n_clusters))
    if y is not None:
        if X is None:
            raise InputError("y labels rows, and a map does not keep its own. Give them as X.")
        panels.append(partial(labels, model, X, y))
    of_images = hasattr(model, "image_shape_")
    if of_images:
        panels.append(partial(prototypes, model))
    across, height = 4 if y is None else 5, 3.8
    columns = range(model.n_features_in_)[: _ROWS_OF_PLANES * across]
    below = 0 if of_images else 2.7 * ceil(len(columns) / across)
    figure = new_figure(4.2 * len(panels), height + below)
    heights = [height] if of_images else [height, below]
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    top = figure.add_subfigure(grid[0]).subplots(1, len(panels))
    for draw, ax in zip(panels, top, strict=True):
        draw(ax=ax)
    if not of_images:
        draw_planes(figure.add_subfigure(grid[1]), model, columns, across)
    return figure


def overview(model: Layer) -> Figure:
    if isinstance(model, KohonenMap):
        return map_overview(model)
    figure = new_figure(7, 5.5)
    prototypes(model, ax=figure.subplots())
    return figure
