"""Coordinates for a column with too many categories for each to get faces of its own.

Such a coordinate is the share of a category's rows that belong to some set of classes.
"""

from typing import NamedTuple

import numpy as np

from lattinet.columns.scaling import LOOKUP, Input, Scaling
from lattinet.tables.geometry.coordinates import Coordinates
from lattinet.tables.geometry.members import concatenated
from lattinet.tables.geometry.relations import unrelated
from lattinet.tables.learners.part import Task

_MANY_LEVELS = 16  # A blend of coordinates has room for this many indicators.
# Up to this many classes each get a set. More get sets of about half of them, in which every class
# has its own pattern of ins and outs, as in an error-correcting output code.
_FEW_CLASSES, _HALVES = 8, 16
_PRIOR_ROWS = 5  # Shrinks the share of a small category toward that of all the rows.
# A row's own label is in its category's share. That misleads unless the shares differ by this many
# times the variance that chance gives, which identifiers and noise never do.
_BEYOND_CHANCE = 2.0


class Share(NamedTuple):
    """The `rows` that count in a share, their `codes`, and whether each is `inside` the set."""

    column: int
    n_levels: int
    rows: np.ndarray
    codes: np.ndarray
    inside: np.ndarray

    def surplus(self, counted: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """For each category: how many more rows are in the set than by chance, and its rows."""
        counts = np.bincount(self.codes, np.broadcast_to(counted, len(self.codes)), self.n_levels)
        inside = np.bincount(self.codes, self.inside & counted, self.n_levels)
        return inside - self.inside.mean() * counts, counts

    def table(self, width: int, counted: np.ndarray | bool = True) -> np.ndarray:
        surplus, counts = self.surplus(counted)
        shares = self.inside.mean() + surplus / (counts + _PRIOR_ROWS)
        return np.pad(shares, (0, width - len(shares))).astype(np.float32)


def telling_shares(task: Task) -> list[Share]:
    """Give the shares that differ between categories by more than chance."""
    columns = [at for at, each in enumerate(task.features) if len(each.levels) > _MANY_LEVELS]
    sets = _class_sets(task) if columns else ()
    shares = []
    for column in columns:
        rows = np.flatnonzero(task.values[:, column] >= 0)
        codes = task.values[rows, column].astype(int)
        # Twins count once, or a repeated identifier would seem to decide its rows.
        firsts = np.unique(codes * len(task.groups) + task.groups[rows], return_index=True)[1]
        rows, codes, n_levels = rows[firsts], codes[firsts], len(task.features[column].levels)
        for classes in sets if len(rows) else ():
            share = Share(column, n_levels, rows, codes, classes[task.targets[rows]])
            surplus, counts = share.surplus()
            if np.mean(surplus**2 / counts.clip(1)) > _BEYOND_CHANCE * share.inside.var():
                shares.append(share)
    return shares


def with_shares(plain: Coordinates, shares: list[Share]) -> Coordinates:
    if not shares:
        return plain
    width = max(share.n_levels for share in shares)
    tables = np.array([share.table(width) for share in shares])
    inputs = plain.scaling.inputs() + [
        Input(each.column, LOOKUP, offset=each.inside.mean(), scale=table[each.codes].std())
        for table, each in zip(tables, shares, strict=True)
    ]
    relations = concatenated([plain.relations, unrelated(len(shares))])
    return Coordinates(Scaling.from_inputs(inputs, plain.scaling.knots, tables), relations)


def without_rows(coordinates: Coordinates, shares: list[Share], held: np.ndarray) -> Coordinates:
    """Recount the shares without the rows marked `held`, to score those as if they were fresh."""
    if not shares:
        return coordinates
    scaling = coordinates.scaling
    tables = [share.table(scaling.lookups.shape[1], ~held[share.rows]) for share in shares]
    return coordinates._replace(scaling=scaling._replace(lookups=np.array(tables)))


def _class_sets(task: Task) -> np.ndarray:
    """Give sets by classes: whether the class is in the set."""
    if task.n_classes <= _FEW_CLASSES:
        return np.eye(task.n_classes, dtype=bool)[: 1 if task.n_classes == 2 else None]
    patterns = task.rng.choice(2**_HALVES, task.n_classes, replace=task.n_classes > 2**_HALVES)
    return (patterns >> np.arange(_HALVES)[:, None]) % 2 == 1
