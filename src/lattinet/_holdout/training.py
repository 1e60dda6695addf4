"""The rows that a supervised model learns from, with their weights, groups and folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._holdout.folds import deal_folds, group_rows
from lattinet._holdout.hashing import hash_rows
from lattinet.columns import Feature

_MOST_COPIES = 20_000  # A table of counts is expanded into about this many rows at most.


class TrainingRows(NamedTuple):
    """`rows` are indices into the table. The other fields have an entry for each of those."""

    rows: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    folds: np.ndarray


def training_rows(
    values: np.ndarray,
    features: Sequence[Feature],
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    n_folds: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
    stratify: bool = False,
) -> TrainingRows:
    """Drop the rows of no weight, merge duplicates, and deal the rest into folds.

    Duplicates become one row with their summed weight, and rows are put in the order of their
    hashes. So a weight of 3 gives the same model as three copies, in whatever order they come.
    With `stratify`, the targets are class codes, and each class is spread over the folds.
    """
    rows = np.flatnonzero(weights)
    values, weights = (values if weights.all() else values[rows]), weights[rows]
    cases = hash_rows(values)
    # The factor keeps a row apart from one that has its target and first column swapped.
    hashes = cases + 3 * hash_rows(targets[rows, None])
    if _are_counts(cases, hashes, weights):
        copies = np.ceil(weights * min(_MOST_COPIES / weights.sum(), 1)).astype(np.intp)
        each = rng.permutation(np.repeat(np.arange(len(copies)), copies))
        rows, values, hashes = rows[each], values[each], hashes[each]
        weights = (weights / copies)[each]
    # A power of two scales exactly, and keeps the sums finite.
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    groups = group_rows(values, features, None if groups is None else groups[rows])
    order = np.argsort(hashes, kind="stable")
    groups, hashes = groups[order], hashes[order]
    # Rows that are equal by chance, as in a table of a few codes, are in different groups.
    is_copy = (hashes[1:] == hashes[:-1]) & (groups[1:] == groups[:-1])
    starts = np.flatnonzero(np.append(True, ~is_copy))
    _, firsts, groups = np.unique(groups[starts], return_index=True, return_inverse=True)
    rows, groups = rows[order[starts]], firsts.argsort().argsort()[groups]  # As they first appear.
    folds = deal_folds(groups, n_folds, rng, targets[rows] if stratify else None)
    return TrainingRows(rows, np.add.reduceat(weights[order], starts), groups, folds)


def _are_counts(cases: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the weights count each outcome of each case, as in a contingency table.

    Such a row stands for many. Held out whole, it would leave only its case's other outcomes.
    """
    if weights.max() <= 1 or (weights % 1).any() or len(np.unique(outcomes)) < len(outcomes):
        return False
    return 4 * len(np.unique(cases)) <= 3 * len(cases)  # At least half of the rows are in pairs.
