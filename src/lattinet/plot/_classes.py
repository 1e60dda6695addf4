"""Colours and a legend for classes, and the columns that a picture is asked for."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from lattinet._base import Model
from lattinet._text import listing
from lattinet.errors import InputError
from lattinet.plot._style import label

# Ten strong colours, and then a pale shade of each.
COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def legend(ax: Axes, names: Iterable[object], alpha: float = 1) -> None:
    """Name the first `COLOURS`, beside the axes."""
    captions = list(map(label, islice(names, len(COLOURS))))
    patches = [Patch(color=colour, alpha=alpha) for colour in COLOURS[: len(captions)]]
    ax.legend(
        patches, captions, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8
    )


def column_indices(model: Model, columns: Iterable[str | int]) -> list[int]:
    """Find columns that are given by name or by index."""
    names, wanted = model._input_names(), [columns] if isinstance(columns, str) else list(columns)
    places = {key: index for index, name in enumerate(names) for key in (name, index)}
    if not wanted or any(column not in places for column in wanted):
        raise InputError(f"{wanted!r:.80} does not name columns. Choose from {listing(names)}.")
    return [places[column] for column in wanted]
