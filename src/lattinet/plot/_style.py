"""What all the pictures share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import XAxis
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from lattinet._text import printable

_LONGEST_LABEL = 40
_CHARACTER_WIDTH = 0.64  # Of the font's size: that of a digit, which is more than most letters'.


class _RoomyLocator(AutoLocator):
    """Takes fewer ticks until their labels fit. Matplotlib allows each about four digits."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        assert isinstance(self.axis, XAxis)
        for n_bins in range(min(max(self.axis.get_tick_space(), 1), 9), 0, -1):
            self.set_params(nbins=n_bins)
            ticks = super().tick_values(vmin, vmax)
            texts = self.axis.get_major_formatter().format_ticks(list(ticks))
            if labels_fit(self.axis, texts, abs((vmax - vmin) / (ticks[1] - ticks[0]))):
                break
        return ticks


def labels_fit(axis: XAxis, texts: Sequence[str], n_places: float) -> bool:
    """Whether each text fits, with a space, in one of so many equal stretches of the axis."""
    points = axis.axes.bbox.width * 72 / axis.axes.figure.dpi
    size = float(axis.majorTicks[0].label1.get_fontsize())
    return (max(map(len, texts)) + 1) * _CHARACTER_WIDTH * size * n_places <= points


def new_figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """A figure that needs no screen, and leaves pyplot's global state alone."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones in pyplot, so that `plt.show()` and notebooks find them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    if type(ax.xaxis.get_major_locator()) is AutoLocator:
        ax.xaxis.set_major_locator(_RoomyLocator())
    return ax


def label(text: object) -> str:
    """Users' text, kept from being read as mathematics or from crowding out the picture."""
    shown = printable(text)
    if len(shown) > _LONGEST_LABEL:
        shown = shown[: _LONGEST_LABEL - 1] + "…"
    return shown.replace("$", r"\$")
