"""Pictures of a batch beside its history."""

import numpy as np
from matplotlib.axes import Axes

from lattinet.errors import InputError
from lattinet.plot._style import axes, label
from lattinet.tables.guard.batches import BatchReport

_RANGE_LABELS = 5


def batch_comparison(
    report: BatchReport, column: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one column's values in the history and in the batch. By default, the worst column's."""
    comparisons = {each.column: each for each in report.comparisons}
    if not comparisons:
        raise InputError("The detector has no profile of its history to draw. Fit it again.")
    if column is None:
        column = next((f.column for f in report.findings if f.column), next(iter(comparisons)))
    if column not in comparisons:
        raise InputError(
            f"There is no column {column!r}. Name one that the detector was fitted on."
        )
    ax, each = axes(ax), comparisons[column]
    places = np.arange(len(each.labels)) + (np.arange(len(each.labels)) >= each.n_ranges)
    ax.bar(places - 0.2, 100 * np.array(each.history), 0.4, color="#9aa5b1", label="history")
    ax.bar(places + 0.2, 100 * np.array(each.batch), 0.4, color="#e07b00", label="batch")
    ranges = np.arange(0, each.n_ranges, each.n_ranges // _RANGE_LABELS + 1)
    named = np.arange(each.n_ranges, len(places))
    ticks = np.concatenate([ranges - 0.5, places[named]])
    texts = [label(each.labels[at]) for at in (*ranges, *named)]
    ax.set_xticks(ticks, texts, rotation=30, ha="right", rotation_mode="anchor")
    ax.set(title=label(column), ylabel="% of rows")
    ax.legend()
    return ax
