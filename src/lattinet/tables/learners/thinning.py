"""Keeping as few of each part's models as leave a blend's loss as it is. A light part needs few.

A mean of k models out of n scatters about the mean of all, with a variance that goes as n / k - 1.
The loss that this adds is measured for half of the models, and scaled to other numbers.
"""

import math
from collections.abc import Sequence
from typing import Protocol, Self, TypeVar

import numpy as np

from lattinet.tables.learners.blend import negligible
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units

_SAMPLE_ROWS = 384
_HEAVY = 1 / 8  # A model with more weight is seldom needless, and measuring takes time.


class Averaged(Protocol):
    """A part that is the mean of some models. `first` gives the mean of fewer."""

    @property
    def n_models(self) -> int: ...
    def first(self, n_models: int) -> Self: ...
    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray: ...


Part = TypeVar("Part", bound=Averaged)


def thinned(
    task: Task, parts: Sequence[Part], weights: np.ndarray, blended: np.ndarray
) -> list[Part]:
    """Take the parts' weights in the blend, and its held-out scores."""
    units, rows = Units.of(task), np.flatnonzero(~np.isnan(blended).any(axis=1))
    targets = units.targets(task)

    def losses(rows: np.ndarray, moves: np.ndarray | float) -> np.ndarray:
        return task.loss.of(units.for_loss(blended[rows] + moves, task.n_classes), targets[rows])

    own, row_weights = losses(rows, 0), task.unit_weights()[rows]
    total = (row_weights * own).sum()
    allowed = negligible(total, (row_weights * losses(rows, units.offsets - blended[rows])).sum())
    if not allowed > 0:
        return list(parts)
    # Rows are drawn partly by their loss, or the few on which a rare class turns would be missed.
    appeals = own + total / row_weights.sum()
    edges = np.cumsum(row_weights * appeals)
    drawn = np.searchsorted(edges, (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS * edges[-1])
    rows, values = rows[drawn], task.values[rows[drawn]]

    def thin(part: Part, weight: float) -> Part:
        n_models, half = part.n_models, part.n_models // 2
        if not half or weight > _HEAVY * n_models:
            return part
        if not weight:
            return part.first(1)
        moves = weight * (part.first(half).scores(values, 1) - part.scores(values, 1))
        added = (losses(rows, moves) + losses(rows, -moves)) / 2 - own[drawn]
        excess = max(np.mean(added / appeals[drawn]) * edges[-1], 0) / (n_models / half - 1)
        kept = n_models * excess / (excess + allowed)
        return part.first(max(math.ceil(kept), 1)) if kept <= n_models - 1 else part

    return list(map(thin, parts, weights.tolist()))
