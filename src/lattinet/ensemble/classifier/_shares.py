"""Coordinates for a column with too many categories for each to get faces of its own."""

import numpy as np

from lattinet.ensemble._columns import Categories
from lattinet.ensemble._coordinates import SHARE, Coordinates

_MANY_LEVELS = 16
_MOST_CLASSES = 8
_PRIOR_ROWS = 5
# A row's own label is in its category's share. That misleads unless the shares differ by this many
# times the variance that chance gives, which identifiers and noise never do.
_BEYOND_CHANCE = 2.0


def add_shares(
    known: Coordinates, values: np.ndarray, categories: Categories, labels: np.ndarray
) -> Coordinates:
    """Add, for such columns and the commonest classes, the class's share of the row's category."""
    priors = np.bincount(labels) / len(labels)
    classes = np.argsort(-priors, kind="stable")[
        : min(_MOST_CLASSES, len(priors) - (len(priors) <= 2))
    ]
    added, tables = [], []
    for column, levels in enumerate(categories):
        if levels is None or len(levels) <= _MANY_LEVELS:
            continue
        present = ~np.isnan(values[:, column])
        codes = values[present, column].astype(int)
        counts = np.bincount(codes)
        for label in classes:
            prior = priors[label]
            surplus = np.bincount(codes, labels[present] == label) - prior * counts
            if np.mean(surplus**2 / counts) > _BEYOND_CHANCE * prior * (1 - prior):
                lift = surplus / (counts + _PRIOR_ROWS)
                added.append((column, SHARE, label, 1, prior, np.sqrt(np.mean(lift[codes] ** 2))))
                tables.append(prior + lift)
    if not added:
        return known
    shares = np.empty((len(added), max(map(len, tables))), np.float32)
    for row, table in zip(shares, tables, strict=True):
        row[:] = np.pad(table, (0, len(row) - len(table)))
    unrelated = np.zeros((len(added), known.helpers.shape[1]))
    more = (*zip(*added, strict=True), unrelated, unrelated, np.ones(len(added)))
    joined = [
        np.concatenate([old, np.array(new, old.dtype)])
        for old, new in zip(known[:-1], more, strict=True)
    ]
    return Coordinates._make([*joined, shares])
