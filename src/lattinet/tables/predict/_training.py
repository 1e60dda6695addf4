"""From the user's rows to the task that the parts learn."""

from collections.abc import Sequence

import numpy as np

from lattinet._holdout import deal_folds, group_rows, hash_rows
from lattinet.columns import Feature
from lattinet.tables.learners.part import N_FOLDS, Task

_MOST_COPIES = 20_000  # A tally is spelled out into about this many rows at most, to stay quick.


def make_task(
    values: np.ndarray,
    features: Sequence[Feature],
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    n_classes: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Task:
    """Drop the rows of no weight, merge copies, and deal the rest into folds.

    Copies become one row with their summed weight, and rows are put in the order of their hashes.
    So a weight of 3 gives the same model as three copies, in whatever order they come.
    """
    if not weights.all():
        values, targets, weights = (each[weights > 0] for each in (values, targets, weights))
    cases = hash_rows(values)
    # The factor keeps a row apart from one that has its target and first column swapped.
    hashes = cases + 3 * hash_rows(targets[:, None])
    if _is_tally(cases, hashes, weights):
        copies = np.ceil(weights * min(_MOST_COPIES / weights.sum(), 1)).astype(np.intp)
        rows = rng.permutation(np.repeat(np.arange(len(copies)), copies))
        values, targets, hashes = values[rows], targets[rows], hashes[rows]
        weights = (weights / copies)[rows]
    # A power of two scales exactly, and keeps the sums finite.
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    groups = group_rows(values, features)
    order = np.argsort(hashes, kind="stable")
    groups, hashes = groups[order], hashes[order]
    # Rows that are equal by chance, as in a table of a few codes, are in different groups.
    is_copy = (hashes[1:] == hashes[:-1]) & (groups[1:] == groups[:-1])
    starts = np.flatnonzero(np.append(True, ~is_copy))
    rows, groups = order[starts], _in_order_of_appearance(groups[starts])
    return Task(
        values=values.take(rows, axis=0),
        features=features,
        targets=targets[rows],
        n_classes=n_classes,
        groups=groups,
        folds=deal_folds(groups, N_FOLDS, rng, targets[rows] if n_classes else None),
        rng=rng,
        weights=np.add.reduceat(weights[order], starts),
        n_jobs=n_jobs,
    )


def _is_tally(cases: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the weights count each outcome of each case, as in a contingency table.

    Such a row stands for many. Held out whole, it would leave only its case's other outcomes.
    """
    if weights.max() <= 1 or (weights % 1).any() or len(np.unique(outcomes)) < len(outcomes):
        return False
    return 4 * len(np.unique(cases)) <= 3 * len(cases)  # At least half of the rows are in pairs.


def _in_order_of_appearance(groups: np.ndarray) -> np.ndarray:
    first = np.full(groups.max() + 1, len(groups))
    first[groups[::-1]] = np.arange(len(groups))[::-1]
    is_first = first[groups] == np.arange(len(groups))
    return (np.cumsum(is_first) - 1)[first[groups]]
