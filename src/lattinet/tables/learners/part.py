"""What every part is given, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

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
    a class may be missing from any fold.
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


class Part(Protocol):
    """A fitted part, which is saved as a record. Its scores are logits, or the number itself."""

    @classmethod
    def fit(cls, task: Task) -> tuple[Self, np.ndarray]:
        """Give the part, and each row's scores by the models that never saw its fold.

        A row that was not scored has NaN.
        """

    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Give rows by outputs. No row's scores depend on the other rows, or on `n_jobs`."""

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        """Raise `InputError` if a loaded part does not suit these, or is unsafe to run."""
