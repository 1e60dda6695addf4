"""What an experiment gives back, for the command line to print."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """A titled table, and what a reader should know about it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True)
class Report:
    """Tables, and pictures by file stem. A picture is drawn only when it is called for."""

    sections: Sequence[Section]
    pictures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)


def new_figure(width: float, height: float) -> "Figure":
    """Matplotlib is optional, so it is imported only once a picture is called for."""
    from lattinet.plot._style import new_figure

    return new_figure(width, height)
