"""What every part is given.

A part's `fit(task)` gives the part, and each row's scores by the models that never saw its fold, or
NaN. Its `scores(values, n_jobs)` are rows by outputs: logits, or the number or its logarithm. No
row's depend on the other rows, or on `n_jobs`. Its `check(features, n_outputs)` refuses an unsound
saved state. It is a mean of `n_models` models, and `first(n)` keeps fewer.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.categories import Texts
from lattinet.tables.learners.losses import Loss

# With fewer folds each model sees too few of the rows, and more cost time for little gain.
N_FOLDS = 4


@dataclass(frozen=True, kw_only=True)
class Task:
    """One target to learn from encoded rows.

    `values` is rows by `features`, as the column encoder gives it. `targets` holds class codes
    or finite numbers, as the `loss` takes them. `weights` are positive, at any scale.
    `groups` come from `group_rows`, and `folds` from `deal_folds` on them. A fold may be empty, and
    a class may be missing from any fold. `has_groups` says that the groups are the user's own, and
    `positions` are the rows' places in the user's table. `monotone` has 1 for each feature whose
    rise must never lower the last output, and -1 for each whose rise must never raise it.
    `texts` has each column of free text.
    """

    values: np.ndarray
    features: Sequence[Feature]
    targets: np.ndarray
    loss: Loss = field(default_factory=Loss)
    groups: np.ndarray
    folds: np.ndarray
    rng: np.random.Generator
    weights: np.ndarray | None = None
    n_jobs: int | None = None
    has_groups: bool = False
    positions: np.ndarray | None = None
    texts: Mapping[int, Texts] = field(default_factory=dict)
    monotone: dict[int, int] = field(default_factory=dict)

    @property
    def n_classes(self) -> int:
        """0 if the targets are numbers."""
        return self.loss.n_classes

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

    def without(self, hidden: Collection[int]) -> "Task":
        """Make some features constant, so that what is learned ignores any later value of them."""
        if not hidden:
            return self
        values, features = self.values.copy(), list(self.features)
        for at in hidden:
            values[:, at], features[at] = 0, Feature(features[at].name, at, "number", low=0, high=0)
        return replace(self, values=values, features=features)

    def unit_weights(self) -> np.ndarray:
        """The rows' weights, scaled to a mean of 1."""
        if self.weights is None:
            return np.ones(len(self.targets))
        weights = self.weights / self.weights.max()
        return weights / weights.mean()
