"""What all the pictures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lattinet._text import printable

_LONGEST_LABEL = 40


def new_figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """A figure that needs no screen, and leaves pyplot's global state alone."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones in pyplot, so that `plt.show()` and notebooks find them."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def label(text: object) -> str:
    """Users' text, kept from being read as mathematics or from crowding out the picture."""
    shown = printable(text)
    if len(shown) > _LONGEST_LABEL:
        shown = shown[: _LONGEST_LABEL - 1] + "…"
    return shown.replace("$", r"\$")
