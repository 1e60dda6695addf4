"""Holding rows out, so that the rows of one fold tell nothing about those of another.

A held-out row stands for a fresh one. If its duplicate, or the reading of a second before, stays
in training, it looks far more familiar than a fresh row will: alarms are then set too low, and
probabilities too high. So such rows form a group, and a group is held out whole.
"""

from collections.abc import Sequence

import numpy as np

from lattinet._holdout.duplicates import first_duplicates
from lattinet._holdout.serial import block_length, sorted_columns
from lattinet.columns import Feature

_FEWEST_GROUPS = 8  # Fewer could not fill the folds, so the rows then stand alone.


def group_rows(
    values: np.ndarray, features: Sequence[Feature], given: np.ndarray | None = None
) -> np.ndarray:
    """Number the groups of rows that must be held out together, from 0 without gaps.

    These are the user's, if any are `given`. Otherwise they are duplicates, near duplicates, and
    stretches of a slowly varying series.
    """
    if given is not None:
        return np.unique(given, return_inverse=True)[1]
    alone = np.arange(len(values))
    # A serial number or a clock differs in every row, and says nothing of what the row holds.
    varying = [index for index, feature in enumerate(features) if feature.low != feature.high]
    clocks = set(sorted_columns(values, strictly=True))
    kept = [index for index in varying if features[index].source not in clocks]
    if len(values) <= _FEWEST_GROUPS or not kept:
        return alone
    is_category = np.array([features[index].kind == "category" for index in kept])
    firsts = first_duplicates(
        values if len(kept) == len(features) else values[:, kept], is_category
    )
    blocks = firsts // block_length(values, features)
    used = np.bincount(blocks) > 0
    return (used.cumsum() - 1)[blocks] if used.sum() >= _FEWEST_GROUPS else alone


def deal_folds(
    groups: np.ndarray, n_folds: int, rng: np.random.Generator, labels: np.ndarray | None = None
) -> np.ndarray:
    """Give each row's fold. A group stays whole, and each class of `labels` is spread evenly.

    A class with fewer groups than there are folds is dealt row by row, so that every fold's
    model can learn it.
    """
    n_groups = int(groups.max()) + 1
    if labels is None:
        return (rng.permutation(n_groups) % n_folds).astype(np.int32)[groups]
    sizes = np.bincount(labels)
    if n_groups < len(groups):
        pairs = np.unique(groups.astype(np.int64) * len(sizes) + labels)
        scarce = (np.bincount(pairs % len(sizes), minlength=len(sizes)) < n_folds)[labels]
        groups = np.where(scarce, n_groups + scarce.cumsum() - 1, groups)
        n_groups += int(scarce.sum())
    # A group of several classes is dealt as its rarest, which most needs spreading.
    rarity = np.argsort(np.argsort(-sizes, kind="stable"))
    ranks = np.full(n_groups, -1)
    np.maximum.at(ranks, groups, rarity[labels])
    order = rng.permutation(n_groups)
    order = order[np.argsort(ranks.astype(np.min_scalar_type(-len(sizes)))[order], kind="stable")]
    folds = np.empty(n_groups, np.int32)
    folds[order] = np.arange(n_groups) % n_folds
    return folds[groups]
