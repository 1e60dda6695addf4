"""What the trees ask about: every feature and every target mean, each as a byte for a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels import threads
from lattinet.columns.scaling import contiguous
from lattinet.tables.learners.categories import Levels
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees._binning import CHUNK, Binner, bin_rows, find_bins, searchable
from lattinet.tables.learners.trees._sums import Sums
from lattinet.tables.learners.trees._trees import GAP, N_BINS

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
        n_features = self._n_features
        means = np.repeat(np.array(self.levels.averaged, np.intp), self.levels.n_means)
        sums = n_features + np.arange(len(self.sums.weights))
        return np.concatenate([np.arange(n_features), means, sums])

    @cached_property
    def n_bins(self) -> np.ndarray:
        n_bins = self.n_edges.astype(np.int64) + 2
        for feature, ranks in self._level_bins.items():
            n_bins[feature] = ranks.max() + 1
        return n_bins

    def fill(self, bins: np.ndarray, which: np.ndarray, values: np.ndarray, without: int) -> None:
        """Fill a line of `bins` for each input in `which`. The means leave out a fold, or -1."""
        if without not in self._binners:
            self._binners[without] = self._binner(without)
        spare = np.empty((1, CHUNK))
        bin_rows(self._binners[without], self.sums, which, contiguous(values), spare, bins)

    def feature_bins(self, values: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        blocks, which = threads.spans(len(values), _LONG), np.arange(values.shape[1])
        return np.hstack(threads.run(lambda rows: self._bins(which, values[rows]), blocks, n_jobs))

    def sum_bins(self, values: np.ndarray) -> np.ndarray:
        return self._bins(np.flatnonzero(self.owners >= values.shape[1]), values)

    def mean_bins(self, means: np.ndarray, first: int = 0) -> np.ndarray:
        """Take lines of means, from the mean `first` on."""
        bins = np.empty(means.shape, np.uint8)
        for at, (line, out) in enumerate(zip(means, bins, strict=True), first + self._n_features):
            find_bins(line.astype(np.float64), self._edge_lines[at], self.gap_bins[at], out)
        return bins

    def _bins(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        bins = np.empty((len(which), len(values)), np.uint8)
        self.fill(bins, which, values, -1)
        return bins

    @property
    def _n_features(self) -> int:
        return len(self.levels.n_slots)

    @cached_property
    def _binners(self) -> dict[int, Binner]:
        return {}

    def _binner(self, without: int) -> Binner:
        tables, n_means = dict(self._level_bins), self.levels.n_means
        for place, feature in enumerate(self.levels.averaged):
            means = self.levels.means(feature, without).astype(np.float32)
            bins = self.mean_bins(means, place * n_means)
            tables.update(enumerate(bins, self._n_features + place * n_means))
        starts, sizes = np.full(len(self.owners), -1), [len(each) for each in tables.values()]
        starts[list(tables)] = np.cumsum(sizes) - sizes
        table = np.concatenate([[], *tables.values()]).astype(np.uint8)
        return Binner(self.owners, self._edge_lines, self.gap_bins, starts, table)

    @cached_property
    def _edge_lines(self) -> np.ndarray:
        return searchable(self.edges, self.n_edges)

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
