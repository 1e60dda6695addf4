"""Pictures of the imputer."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lattinet.plot._style import label, new_figure
from lattinet.tables.repair import LatticeImputer

_MOST_COLUMNS = 30


def overview(imputer: LatticeImputer) -> Figure:
    """Draw how well each column is told by the others, the best first."""
    skills, names = imputer.skills_, imputer._input_names()
    order = np.argsort(-skills, kind="stable")[:_MOST_COLUMNS]
    figure = new_figure(height=1.4 + 0.25 * len(order))
    ax = figure.subplots()
    bars = ax.barh(range(len(order)), skills[order], tick_label=[label(names[at]) for at in order])
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.set(xlim=(0, 1.1), ylim=(len(order) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Fraction of the mean's or the mode's error that is removed")
    shown = f" ({len(order)} of {len(names):,})" if len(order) < len(names) else ""
    ax.set_title(f"How well each column is told by the others{shown}")
    return figure
