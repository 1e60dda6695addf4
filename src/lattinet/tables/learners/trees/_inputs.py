"""What the trees ask about: every feature and every target mean, each as a byte for a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels import threads
from lattinet.tables.learners.categories import Levels, slots_of
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees._sums import Sums
from lattinet.tables.learners.trees._trees import GAP, N_BINS, find_bins

MOST_EDGES = N_BINS - 2
# Rarer levels of a category share one bin. Their target means still tell them apart.
_MOST_LEVELS = 48
_MOST_BOUNDED_CLASSES = 16
_LONG = 30_000  # Shorter columns spend their time in Python, where threads only contend.


@dataclass(frozen=True)
class Inputs:
    """The inputs are the features, then the means of `levels`, and then the `sums`.

    `edges` holds each input's edges in turn, and `n_edges` their number. A category has none: its
    bin is its rank by frequency. A gap goes to `gap_bins`, the median's if training had no gaps.
    """

    levels: Levels
    sums: Sums
    edges: Annotated[np.ndarray, Array("float64", ("edges",))]
    n_edges: Annotated[np.ndarray, Array("uint8", ("binned",))]
    gap_bins: Annotated[np.ndarray, Array("uint8", ("binned",))]

    @classmethod
    def fit(cls, task: Task, levels: Levels, means: np.ndarray) -> Self:
        """Start without sums. `means` are those of any one fold."""
        empty = cls(levels, Sums.empty(), np.empty(0), *np.empty((2, 0), np.uint8))
        columns = [None if i in levels.spans else each for i, each in enumerate(task.values.T)]
        return empty._with_columns(task, [*columns, *means])

    def with_sums(self, task: Task, sums: Sums) -> Self:
        return replace(self._with_columns(task, list(sums.of(task.values))), sums=sums)

    def _with_columns(self, task: Task, columns: Sequence[np.ndarray | None]) -> Self:
        classes = _rarest_classes(task)

        def measure(column: np.ndarray | None) -> tuple[np.ndarray, int]:
            if column is None:
                return np.empty(0), GAP
            return _choose_edges(np.ascontiguousarray(column, np.float64), classes)

        found = threads.run(measure, columns, task.n_jobs if len(task.values) > _LONG else 1)
        return replace(
            self,
            edges=np.concatenate([self.edges, *(edges for edges, _ in found)]),
            n_edges=np.array([*self.n_edges, *(len(edges) for edges, _ in found)], np.uint8),
            gap_bins=np.array([*self.gap_bins, *(gap_bin for _, gap_bin in found)], np.uint8),
        )

    @cached_property
    def owners(self) -> np.ndarray:
        """The feature behind each input. The sums are numbered on from the features."""
        n_features = len(self.levels.n_slots)
        means = np.repeat(np.array(self.levels.averaged, np.intp), self.levels.n_means)
        sums = n_features + np.arange(len(self.sums.weights))
        return np.concatenate([np.arange(n_features), means, sums])

    @cached_property
    def n_bins(self) -> np.ndarray:
        n_bins = self.n_edges.astype(np.int64) + 2
        for feature, ranks in self._level_bins.items():
            n_bins[feature] = ranks.max() + 1
        return n_bins

    def bins(self, values: np.ndarray, without: int = -1) -> np.ndarray:
        """Inputs by rows. The means leave one fold out, or with -1 none."""
        means = self.mean_bins(self.levels.row_means(values, without))
        return np.concatenate([self.feature_bins(values), means, self.sum_bins(values)])

    def feature_bins(self, values: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """A block of rows stays in the cache while each of its columns is read."""
        blocks = [values[rows] for rows in threads.spans(len(values), _LONG)]
        return np.hstack(threads.run(lambda rows: self._bin(rows.T, 0), blocks, n_jobs))

    def mean_bins(self, means: np.ndarray) -> np.ndarray:
        return self._bin(means, len(self.levels.n_slots))

    def sum_bins(self, values: np.ndarray) -> np.ndarray:
        first = len(self.n_edges) - len(self.sums.weights)
        return self._bin(self.sums.of(values), first)

    def _bin(self, columns: np.ndarray, first: int) -> np.ndarray:
        bins = np.empty(columns.shape, np.uint8)
        for index, (column, out) in enumerate(zip(columns, bins, strict=True), first):
            if index in self._level_bins:
                out[:] = self._level_bins[index][slots_of(column)]
            else:
                column = np.array(column, np.float64)
                find_bins(column, self._padded[index], int(self.gap_bins[index]), out)
        return bins

    @cached_property
    def _padded(self) -> np.ndarray:
        padded = np.full((len(self.n_edges), N_BINS), np.inf)
        padded[np.arange(N_BINS) < self.n_edges[:, None]] = self.edges
        return padded

    @cached_property
    def _level_bins(self) -> dict[int, np.ndarray]:
        counts = {at: int(np.count_nonzero(each)) for at, each in self.levels.totals.items()}
        ranked = self.levels.ranks.items()
        return {at: 1 + ranks.clip(max=min(counts[at], _MOST_LEVELS)) for at, ranks in ranked}


def _rarest_classes(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the rarest classes, class after class, and where each class starts."""
    counts = np.bincount(task.targets) if task.n_classes else np.zeros(0, int)
    rarest = [k for k in np.argsort(counts, kind="stable") if counts[k]][:_MOST_BOUNDED_CLASSES]
    rows = [np.flatnonzero(task.targets == k) for k in rarest]
    return np.concatenate([np.zeros(0, int), *rows]), np.cumsum(counts[rarest]) - counts[rarest]


def _choose_edges(
    column: np.ndarray, classes: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, int]:
    """Give the edges, each midway between two neighbouring values, and the bin for a gap."""
    ordered = np.sort(column)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return np.empty(0), 1
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    after = np.arange(len(distinct) - 1)
    if len(after) > MOST_EDGES:
        # Quantiles of the rows follow the bulk, and those of the distinct values see past a spike.
        # Ranks that grow fourfold reach the tails. Each class's own bounds let one cut find a
        # label that this column decides, however rare it is.
        tails = 4 ** np.arange(1, 7).clip(max=np.log2(len(after)) // 2).astype(int) - 1
        places = [tails, len(after) - 1 - tails]
        rows, starts = classes
        if len(starts):
            places.append(np.searchsorted(distinct, np.fmin.reduceat(column[rows], starts)) - 1)
            places.append(np.searchsorted(distinct, np.fmax.reduceat(column[rows], starts)))
        each = (MOST_EDGES - sum(map(len, places))) // 2
        fractions = (np.arange(each) + 0.5) / each
        places.append(np.searchsorted(distinct, ordered[(fractions * len(ordered)).astype(int)]))
        places.append(((fractions + 0.5 / each) * len(after)).astype(int))
        after = np.unique(np.concatenate(places).clip(0, len(after) - 1))
    below, above = distinct[after], distinct[after + 1]
    middles = below / 2 + above / 2
    edges = np.where(middles < above, middles, below)
    if len(ordered) < len(column):
        return edges, GAP
    return edges, 1 + int(np.searchsorted(edges, ordered[len(ordered) // 2]))
