"""Tasks for the parts, from generated tables."""

import numpy as np

from lattinet._holdout import deal_folds
from lattinet.columns import Feature
from lattinet.tables.learners.losses import LogLoss, Loss
from lattinet.tables.learners.part import N_FOLDS, Task


def task_of(values, targets, sizes=None, *, groups=None, weights=None, seed=0, n_jobs=None):
    """Whole or boolean targets are classes. `sizes` has each category column's number of levels."""
    rng, sizes, has_labels = np.random.default_rng(seed), sizes or {}, targets.dtype.kind in "bi"
    groups = np.arange(len(targets)) if groups is None else groups
    targets = targets.astype(np.intp if has_labels else float)
    return Task(
        values=np.asarray(values, float),
        features=[
            Feature(f"x{i}", i, "category", tuple(map(str, range(sizes[i]))))
            if i in sizes
            else Feature(f"x{i}", i, "number")
            for i in range(values.shape[1])
        ],
        targets=targets,
        loss=LogLoss(int(targets.max()) + 1) if has_labels else Loss(),
        groups=groups,
        folds=deal_folds(groups, N_FOLDS, rng, targets if has_labels else None),
        rng=rng,
        weights=weights,
        n_jobs=n_jobs,
    )


SIZES = {3: 2, 4: 70}


def mixed(n_classes, n_rows=1500, **options):
    """Numbers with gaps and a ratio that matters, and a small and a large category."""
    rng = np.random.default_rng(1)
    size = rng.lognormal(size=n_rows)
    numbers = size, size * rng.lognormal(0, 0.1, n_rows), rng.normal(size=n_rows)
    values = np.column_stack([*numbers, *(rng.integers(n, size=n_rows) for n in SIZES.values())])
    signal = 20 * np.log(values[:, 1] / size) + values[:, 2] + values[:, 3] + values[:, 4] % 3
    signal += rng.normal(0, 0.3, n_rows)
    values[rng.random(n_rows) < 0.1, 2] = values[rng.random(n_rows) < 0.05, 4] = np.nan
    values[rng.random(n_rows) < 0.05, 4] = -1
    ranks = signal.argsort().argsort() * n_classes // n_rows
    return task_of(values, ranks if n_classes else signal, SIZES, **options)


def odd_rows(task):
    """Some fitted rows, and then rows with a gap, a new level or a far value in each column."""
    rows = np.tile(task.values[:10], (4, 1))
    for column in range(rows.shape[1]):
        rows[10 + column, column] = np.nan
        rows[20 + column, column], rows[30 + column, column] = -1, -1 if column in SIZES else 1e200
    return rows
