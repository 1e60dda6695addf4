"""What every part is given.

A part's `fit(task)` gives the part, and each row's scores by the models that never saw its fold, or
NaN. Its `scores(values, n_jobs)` are rows by outputs: logits, or the number itself. No row's depend
on the other rows, or on `n_jobs`. Its `check(features, n_outputs)` refuses an unsound saved state.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lattinet.columns import Feature

# With fewer folds each model sees too few of the rows, and more cost time for little gain.
N_FOLDS = 4


@dataclass(frozen=True, kw_only=True)
class Task:
    """One target to learn from encoded rows.

    `values` is rows by `features`, as the column encoder gives it. `targets` holds class codes
    below `n_classes`, or finite numbers if `n_classes` is 0. `weights` are positive, at any scale.
    `groups` come from `group_rows`, and `folds` from `deal_folds` on them. A fold may be empty, and
    a class may be missing from any fold. `has_groups` says that the groups are the user's own, and
    `positions` are the rows' places in the user's table.
    """

    values: np.ndarray
    features: Sequence[Feature]
    targets: np.ndarray
    n_classes: int
    groups: np.ndarray
    folds: np.ndarray
    rng: np.random.Generator
    weights: np.ndarray | None = None
    n_jobs: int | None = None
    has_groups: bool = False
    positions: np.ndarray | None = None

    @property
    def n_outputs(self) -> int:
        """The width of the scores: a logit for each class, or the one number."""
        return self.n_classes or 1

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a fold's model learns from, which are never none, and those held out."""
        held = self.folds == fold
        held &= not held.all()
        return np.flatnonzero(~held), np.flatnonzero(held)

    def unit_weights(self) -> np.ndarray:
        """The rows' weights, scaled to a mean of 1."""
        if self.weights is None:
            return np.ones(len(self.targets))
        weights = self.weights / self.weights.max()
        return weights / weights.mean()
