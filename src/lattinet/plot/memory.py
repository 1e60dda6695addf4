"""Pictures of what memories store, and of what they recall."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lattinet._base import Model
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.plot import _patterns
from lattinet.plot._style import axes, label, new_figure

if TYPE_CHECKING:
    from lattinet.memory import AutoassociativeMemory, KernelMemory, RobustMemory

_MOST_IMAGES, _MOST_ROWS = 36, 500


def gallery(
    rows: Mapping[str, ArrayLike], image_shape: tuple[int, ...] | None = None, *, limit: int = 8
) -> Figure:
    """Draw sets of images one above another, such as stored, damaged and recalled.

    Each value of `rows` is a stack, a list of images of any sizes, or flattened images. The
    first `limit` are drawn. The first set fixes the scale of brightness for all. For flattened
    images, `image_shape` is (height, width[, channels]), and square by default. Missing cells are
    pale blue.
    """
    sets = {name: _first_images(images, limit) for name, images in rows.items()}
    if not sets or not all(images and images[0].size for images in sets.values()):
        raise InputError('There is nothing to draw. Give, for example, {"stored": X}.')
    scale = _patterns.extremes(np.concatenate(next(iter(sets.values())), axis=None))
    across = max(map(len, sets.values()))
    figure = new_figure(0.5 + 1.05 * across, 1.1 * len(sets))
    grid = figure.subplots(len(sets), across, squeeze=False)
    for (name, images), line in zip(sets.items(), grid, strict=True):
        for ax, image in zip(line, images, strict=False):
            given = image.shape if image.ndim > 1 else image_shape
            shape = _patterns.checked_shape(given, image.size)
            _patterns.draw_image(ax, image.reshape(shape), *scale)
        for ax in line[len(images) :]:
            ax.set_visible(False)
        line[0].set_ylabel(label(name))
    return figure


def weight_matrix(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a morphological memory's or a Hopfield network's weights, outputs by inputs.

    Infinite weights, which constrain nothing, are pale blue. Complex ones show their real part.
    """
    weights = cast("AutoassociativeMemory", model).weights_
    ax, inputs = axes(ax), model._input_names()
    outputs = model._output_names(len(weights)) if hasattr(model, "predict") else inputs
    quantity = "Weight, real part" if np.iscomplexobj(weights) else "Weight"
    _patterns.draw_matrix(ax, weights.real, quantity, outputs, inputs, "magma")
    ax.set(xlabel="Input", ylabel="Output", title=f"Weights of the {type(model).__name__}")
    return ax


def stored_patterns(
    model: Model, image_shape: tuple[int, ...] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the first patterns that a robust, kernel, pairwise or Hopfield memory stores.

    They are images if they have an `image_shape`, which a model fitted on a folder knows, and
    otherwise the rows of a table, with each column on its own scale.
    """
    model._check_fitted()
    if hasattr(model, "kernel_"):
        kernel = cast("KernelMemory", model)
        patterns = kernel.kernel_ if kernel.heteroassociative else kernel.targets_
    else:
        patterns = cast("RobustMemory", model).patterns_
    image_shape = image_shape or getattr(model, "image_shape_", None)
    shown = patterns[: _MOST_IMAGES if image_shape else _MOST_ROWS].astype(float)
    ax = axes(ax)
    if image_shape:
        _patterns.draw_mosaic(ax, shown, image_shape)
    else:
        places, quantity = _patterns.places_in_range(shown), "Place in the column's range"
        _patterns.draw_matrix(ax, places, quantity, [], model._input_names(), "magma")
        ax.set_ylabel("Pattern")
    noun = "kernel row" if patterns is getattr(model, "kernel_", None) else "stored pattern"
    part = f"The first {len(shown)} of " if len(shown) < len(patterns) else ""
    ax.set_title(part + count(len(patterns), noun))
    return ax


def overview(model: Model) -> Figure:
    figure = new_figure(6.4, 5.2)
    keeps_patterns = hasattr(model, "patterns_") or hasattr(model, "kernel_")
    (stored_patterns if keeps_patterns else weight_matrix)(model, ax=figure.subplots())
    return figure


def _first_images(images: ArrayLike, limit: int) -> list[np.ndarray]:
    is_list = isinstance(images, list | tuple) and len(images) and np.ndim(images[0])
    listed = images if is_list else np.atleast_2d(images)
    return [np.asarray(image, float) for image in cast(Sequence[ArrayLike], listed)[:limit]]
