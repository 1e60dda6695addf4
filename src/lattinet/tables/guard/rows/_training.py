"""Fitting a detector, and scoring a sample of its training rows as if they were fresh."""

import numpy as np

from lattinet._holdout import deal_folds, group_rows
from lattinet.tables.geometry.choosing import choose_coordinates
from lattinet.tables.geometry.members import by_blocks
from lattinet.tables.guard.batches import History
from lattinet.tables.guard.rows._alarms import independent_rows
from lattinet.tables.guard.rows._calibration import (
    Recurrence,
    held_out_logs,
    held_out_residuals,
    left_out,
)
from lattinet.tables.guard.rows._clustering import ClusteringRows, cluster_members
from lattinet.tables.guard.rows._envelope import enclose_columns
from lattinet.tables.guard.rows._residuals import log_residuals
from lattinet.tables.guard.rows._scoring import Scorer, relation_scores

BLOCK_ROWS = 4032  # Whole tiles. A power of two would make rows collide in the cache.

# A fit samples this many rows, or enough to expect this many alarms, whichever is more. The rate
# is then right to about a ninth.
_SAMPLE_ROWS, _SAMPLE_ALARMS = 8128, 80
_FOLDS = 200  # Each member picks its own among them, and with many, no two members are alike.
# Relations add to the scores of only this share of normal rows, so that they leave the members'
# ranking alone.
_RELATED_SHARE = 0.0125
_LEAST_LIMIT = 3.0  # In spreads. A residual up to this is always normal.


def train(
    history: History, rate: float, n_members: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Scorer, np.ndarray, int]:
    """Give the scorer, and an `Alarm`'s `calibration` and `n_independent`."""
    values, features, advancing = history.values, history.columns, history.advancing
    size = int(min(len(values), max(_SAMPLE_ROWS, _SAMPLE_ALARMS / rate)))
    rows = rng.choice(len(values), size, replace=False)
    every_group = _groups(history, rows)
    sample, groups = values[rows], np.unique(every_group[rows], return_inverse=True)[1]
    folds = deal_folds(groups, _FOLDS, rng).astype(np.intp)

    scaling = sample[:_SAMPLE_ROWS]
    fitted = choose_coordinates(values, features, scaling, supervised=False, skipped=advancing)
    coordinates = fitted.of(sample)
    # Every column gets the same share of projections, however many categories it has.
    chances = 1 / np.bincount(fitted.scaling.columns)[fitted.scaling.columns]
    members, seen = cluster_members(
        ClusteringRows(coordinates, chances, folds, rng, n_jobs), n_members
    )
    envelope, inner = enclose_columns(history, every_group, fitted.scaling, rate)

    fresh = left_out(fitted.scaling, coordinates, groups, len(scaling))
    logs = by_blocks(
        "Calibrating", lambda at: log_residuals(members, fresh[:, at]), size, BLOCK_ROWS, n_jobs
    )
    recurrence = Recurrence.of(coordinates, groups)
    means, centres = held_out_logs(np.hstack(logs), seen, groups, recurrence.counts == 1)
    residuals = held_out_residuals(coordinates, fitted.scaling.columns, folds)
    limit = float(max(np.quantile(residuals, 1 - _RELATED_SHARE), _LEAST_LIMIT))
    scores = means + inner.worst(sample) + relation_scores(residuals / limit)
    scorer = Scorer(
        coordinates=fitted,
        members=members,
        envelope=envelope,
        centres=centres,
        residual_limit=limit,
        held_out=recurrence.remember(scores),
    )
    scores, groups = -scores[recurrence.distinct], groups[recurrence.distinct]
    return scorer, np.sort(scores), independent_rows(scores, groups, rate)


def _groups(history: History, rows: np.ndarray) -> np.ndarray:
    """Group all the rows, unless the sampled `rows` show that it would change nothing.

    Duplicates too rare for the sample to show matter only where they make an identifier look like a
    category.
    """
    values, features = history.values, history.columns
    if history.groups is not None:
        return history.groups
    if 2 * len(rows) < len(values) and not any(feature.levels for feature in features):
        sampled = group_rows(values[np.sort(rows)], features)
        if sampled.max() + 1 == len(rows):
            return np.arange(len(values))
    return group_rows(values, features)
