"""From the user's rows to the task that the parts learn."""

from collections.abc import Sequence

import numpy as np

from lattinet._holdout import training_rows
from lattinet.columns import Feature
from lattinet.tables.learners.part import N_FOLDS, Task


def make_task(
    values: np.ndarray,
    features: Sequence[Feature],
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    n_classes: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    groups: np.ndarray | None = None,
) -> Task:
    rows, weights, groups, folds = training_rows(
        values,
        features,
        targets,
        weights,
        n_folds=N_FOLDS,
        rng=rng,
        groups=groups,
        stratify=n_classes > 0,
    )
    return Task(
        values=values.take(rows, axis=0),
        features=features,
        targets=targets[rows],
        n_classes=n_classes,
        groups=groups,
        folds=folds,
        rng=rng,
        weights=weights,
        n_jobs=n_jobs,
    )
