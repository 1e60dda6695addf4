"""Categories as numbers: each level's rank by frequency, and the mean target of its rows.

A training row gets the mean over earlier rows in a random order (Prokhorenkova et al., "CatBoost",
2018). Whole groups are ordered, so a row's mean holds no target from its own group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.learners._running import running_means
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import evidence

# A level's mean is shrunk as if it had this many more rows, at the overall mean.
_PRIOR_ROWS = 3.0
# Past this many classes, the means are of random codes of the classes, which still tell them apart.
_MOST_MEANS = 12
# Fewer levels than this are described in full by asking for each.
_FEWEST_LEVELS = 4
# Gaps and unseen values come before the levels.
_EXTRA_SLOTS = 2


def count_slots(features: Sequence[Feature]) -> np.ndarray:
    sizes = [(len(each.levels) + _EXTRA_SLOTS) * (each.kind == "category") for each in features]
    return np.array(sizes, np.int32)


def slots_of(codes: np.ndarray) -> np.ndarray:
    """Number a column's gaps 0, its unseen values 1, and its levels from 2."""
    return np.fmax(codes + _EXTRA_SLOTS, 0).astype(np.intp)


def mean_terms(task: Task, targets: np.ndarray) -> np.ndarray:
    """Rows by means, centred, scaled and weighted, and then a column of the weights."""
    weights = evidence(task, targets)
    if not task.n_classes:
        departures = targets - task.loss.answers(np.zeros(1))
        return np.column_stack([departures * weights, weights]).astype(np.float32)
    codes = np.eye(task.n_classes, _MOST_MEANS)[:, int(task.n_classes == 2) : task.n_classes]
    if task.n_classes > _MOST_MEANS:
        halves = np.tile(np.arange(task.n_classes)[:, None] % 2.0, _MOST_MEANS)
        codes = task.rng.permuted(halves, axis=0)
    frequencies = np.bincount(task.targets, weights, task.n_classes)[:, None] / weights.sum()
    codes = codes - (frequencies * codes).sum(axis=0)
    spreads = np.sqrt((frequencies * codes**2).sum(axis=0))
    codes = np.column_stack([codes / np.where(spreads > 0, spreads, 1), np.ones(len(codes))])
    return codes.astype(np.float32)[task.targets] * weights.astype(np.float32)[:, None]


@dataclass(frozen=True)
class Levels:
    """`sums` is folds by the slots of every category column by the columns of `mean_terms`."""

    n_slots: Annotated[np.ndarray, Array("int32", ("level features",))]  # 0 for a number.
    sums: Annotated[np.ndarray, Array("float32", ("level folds", "slots", "level sums"))]

    @classmethod
    def fit(cls, task: Task, terms: np.ndarray) -> Self:
        n_slots, n_folds = count_slots(task.features), task.n_folds
        levels = cls(n_slots, np.empty((n_folds, n_slots.sum(), terms.shape[1]), np.float32))
        for feature, span in levels.spans.items():
            size = span.stop - span.start
            places = slots_of(task.values[:, feature]) + size * task.folds.astype(np.intp)
            for k, column in enumerate(terms.T):
                totals = np.bincount(places, column, n_folds * size)
                levels.sums[:, span, k] = totals.reshape(-1, size)
        return levels

    def check(self, features: Sequence[Feature]) -> None:
        n_folds, n_slots, width = self.sums.shape
        require(np.array_equal(self.n_slots, count_slots(features)), "levels.n_slots")
        require(n_folds and n_slots == self.n_slots.sum() and width > 1, "levels.sums")
        require((self.sums[..., -1] >= 0).all(), "levels.sums")

    @property
    def n_means(self) -> int:
        return self.sums.shape[2] - 1

    @cached_property
    def spans(self) -> dict[int, slice]:
        """Where each category feature's slots lie in `sums`."""
        sizes = self.n_slots.tolist()
        ends = enumerate(accumulate(sizes))
        return {index: slice(end - sizes[index], end) for index, end in ends if sizes[index]}

    @cached_property
    def numeric(self) -> list[int]:
        """The features that are not categories."""
        return np.flatnonzero(self.n_slots == 0).tolist()

    @cached_property
    def totals(self) -> dict[int, np.ndarray]:
        """For each category feature, the weight of each slot's rows."""
        totals = self.sums[..., -1].sum(axis=0, dtype=np.float64)
        return {feature: totals[span] for feature, span in self.spans.items()}

    @cached_property
    def ranks(self) -> dict[int, np.ndarray]:
        """For each category feature, each slot's place from the commonest."""
        return {
            feature: np.argsort(np.argsort(-totals, kind="stable"))
            for feature, totals in self.totals.items()
        }

    @cached_property
    def averaged(self) -> list[int]:
        """The features that have means."""
        counts = {feature: np.count_nonzero(totals) for feature, totals in self.totals.items()}
        return [feature for feature, count in counts.items() if count >= _FEWEST_LEVELS]

    def means(self, feature: int, without: int = -1) -> np.ndarray:
        """Means by slots, over every fold but one. A fold of -1 leaves none out."""
        kept = np.arange(len(self.sums)) != without
        sums = self.sums[kept, self.spans[feature]].sum(axis=0, dtype=np.float64)
        return (sums[:, :-1] / (sums[:, -1:] + _PRIOR_ROWS)).T

    def gains(self, feature: int) -> np.ndarray:
        """How much each of a feature's means lowers the squared error of held-out rows."""
        sums = self.sums[:, self.spans[feature]].astype(np.float64)
        means = np.array([self.means(feature, fold).T for fold in range(len(sums))])
        return (means * (2 * sums[..., :-1] - means * sums[..., -1:])).sum(axis=(0, 1))

    def fold_means(
        self, task: Task, terms: np.ndarray, fold: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The means of `averaged` by all rows, as the model that holds out `fold` meets them."""
        shape = len(self.averaged), self.n_means, len(task.values)
        out = np.empty(shape, np.float32)
        if self.averaged:
            groups = rng.permutation(task.groups.max() + 1)[task.groups]
            trained = np.flatnonzero(task.folds != fold)
            order = trained[np.argsort(groups[trained] * len(groups) + trained)]
        for feature, means in zip(self.averaged, out, strict=True):
            slots = slots_of(task.values[:, feature])
            means[:] = self.means(feature, fold)[:, slots]
            sums = np.zeros((len(self.totals[feature]), self.n_means + 1))
            sums[:, -1] = _PRIOR_ROWS
            running_means(slots, terms, order, groups, sums, means)
        return out.reshape(-1, len(task.values))

    def row_means(self, values: np.ndarray, without: int = -1) -> np.ndarray:
        """All the means of `averaged` by new rows."""
        if not self.averaged:
            return np.empty((0, len(values)), np.float32)
        if without not in self._mean_tables:
            self._mean_tables[without] = self._mean_table(without)
        features, starts, table = self._mean_tables[without]
        slots = slots_of(values.T[features])
        return table.take(starts + slots[:, None]).reshape(-1, len(values))

    @cached_property
    def _mean_tables(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return {}

    def _mean_table(self, without: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features, where each of their means starts in a table, and the table."""
        lines = [line for feature in self.averaged for line in self.means(feature, without)]
        starts = np.cumsum([0, *map(len, lines[:-1])]).reshape(-1, self.n_means, 1)
        return np.array(self.averaged), starts, np.concatenate(lines, dtype=np.float32)
