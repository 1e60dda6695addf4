"""The rules as a part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, take
from lattinet._kernels import threads
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.lookups import LANES, PAGE
from lattinet._kernels.vector import aligned
from lattinet.columns import Feature
from lattinet.tables.learners.categories import count_slots
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees._boosting import FULL, Effort
from lattinet.tables.learners.trees._inputs import MOST_EDGES, Inputs
from lattinet.tables.learners.trees._shapley import mean_values, shapley_values
from lattinet.tables.learners.trees._sums import Sums
from lattinet.tables.learners.trees._tables import Batch, Tables, add_tables
from lattinet.tables.learners.trees._training import Training
from lattinet.tables.learners.trees._trees import MOST_DEPTH, Trees
from lattinet.tables.learners.units import Units, learned_width

_BLOCK_ROWS = 7936  # Enough to hide Python's overhead. A power of two would collide in the cache.
_SHAPLEY_ENTRIES = 2**19  # This many values of subsets stay in the second cache.


@dataclass(frozen=True)
class Rules:
    """The mean of one boosted model for each fold.

    Each leaf of a tree is a rule, "if a > 3 and b is x then add c". `values` is learned outputs by
    the leaves of every tree in turn, and `ends` is where each fold's trees end.
    """

    units: Units
    inputs: Inputs
    ends: Annotated[np.ndarray, Array("int64", ("models",))]
    trees: Trees
    values: Annotated[np.ndarray, Array("float32", ("learned", "leaves"))]
    covers: Annotated[np.ndarray, Array("float16", ("leaves",))]

    @classmethod
    def fit(
        cls, task: Task, effort: Effort = FULL, logits: np.ndarray | None = None
    ) -> tuple[Self, np.ndarray]:
        """Give the part, and each row's scores by the model that never saw its fold.

        Given the rows' `logits` by another classifier, the scores are what to add to those.
        """
        training = Training(task, logits)
        models, held_out = training.run(effort)
        rounds = [grown for model in models for grown in model]
        bounds = np.zeros((0, MOST_DEPTH), np.uint8)
        none = Trees(bounds[:, 0], bounds.astype(np.int32), bounds, bounds)
        trees = Trees(*map(np.concatenate, zip(none, *(g.trees for g in rounds), strict=True)))
        values = np.zeros((learned_width(task.n_outputs), 0), np.float32)
        values = np.concatenate([values, *(grown.values for grown in rounds)], axis=1)
        # Only a cover's fraction of its tree matters, and its root keeps rare leaves in a float16.
        relative = [grown.covers / (grown.covers.max() or 1) for grown in rounds]
        covers = np.sqrt(np.concatenate([np.zeros(0), *relative])).astype(np.float16)
        sizes = [sum(len(grown.trees.depths) for grown in model) for model in models]
        return cls(
            training.units, training.inputs, np.cumsum(sizes), trees, values, covers
        ), held_out

    @property
    def n_models(self) -> int:
        return len(self.ends)

    def first(self, n_models: int) -> Self:
        """The mean of only the first models. It cannot score by `folds`."""
        levels, n_trees = self.inputs.levels, self.ends[n_models - 1]
        sums = np.add.reduceat(levels.sums, np.arange(n_models), dtype=np.float64)
        return replace(
            self,
            inputs=replace(self.inputs, levels=replace(levels, sums=sums.astype(np.float32))),
            ends=self.ends[:n_models],
            trees=Trees(*(each[:n_trees].copy() for each in self.trees)),
            values=self.values[:, : self._starts[n_trees]].copy(),
            covers=self.covers[: self._starts[n_trees]].copy(),
        )

    def scores(
        self, values: np.ndarray, n_jobs: int | None = None, folds: np.ndarray | None = None
    ) -> np.ndarray:
        """Score encoded rows. With `folds`, each by the model that held it out, or -1 for all."""
        if folds is None:
            return self._scores(values, -1, n_jobs)
        scores = np.empty((len(values), len(self.units.offsets)))
        for fold in range(-1, len(self.ends)):
            if len(chosen := np.flatnonzero(folds == fold)):
                scores[chosen] = self._scores(values.take(chosen, axis=0), fold, n_jobs)
        return scores

    def _scores(self, values: np.ndarray, fold: int, n_jobs: int | None) -> np.ndarray:
        if fold not in self._score_tables:
            self._score_tables[fold] = Tables.of(self._leaf_values(fold), self._lines)
        shape = len(self.ends) if fold < 0 else 1, len(self.values)
        totals = self._add_up(self._score_tables[fold], shape, values, fold, n_jobs)
        return self.units.outputs(totals.T / shape[0])

    def _add_up(
        self,
        tables: Tables,
        shape: tuple[int, int],
        values: np.ndarray,
        fold: int,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Give slots by rows. The `tables` fill `shape`: copies of the slots, which are added."""
        found = np.empty((shape[1], len(values)))

        def fill(rows: slice) -> None:
            n_rows = rows.stop - rows.start
            room = -(-n_rows // LANES) * LANES
            bins = aligned((len(self._asked) + 1, room), np.uint8)
            totals = aligned((*shape, room), np.float32)
            self.inputs.fill(bins, self._asked, values[rows], fold)
            add_tables(tables, bins, totals.reshape(-1, room))
            np.add.reduce(totals[..., :n_rows], dtype=np.float64, out=found[:, rows])

        row_work = 4 * len(self._asked) + len(tables.slots) / 8
        threads.run_rows(fill, len(values), row_work, n_jobs, _BLOCK_ROWS)
        return found

    @cached_property
    def baseline(self) -> np.ndarray:
        """The scores of a row of which nothing is known."""
        total = np.zeros(len(self.values))
        for _, leaves in self._by_depth(-1):
            total += mean_values(*self._leaves(leaves)).sum(axis=1)
        return self.units.outputs(total / len(self.ends))

    def contributions(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Rows by features by outputs: Shapley values, which add up to `scores` less `baseline`."""
        width, n_features, sums = len(self.values), values.shape[1], self.inputs.sums
        n_owners = n_features + len(sums.weights)
        learned = self._add_up(self._shapley_tables, (1, n_owners * width), values, -1, n_jobs)
        learned = learned.reshape(n_owners, width, len(values)) / len(self.ends)
        shares = sums.fractions(values)[:, :, None] * learned[n_features:, None]
        for term in zip(*sums.spreads.nonzero(), strict=True):
            learned[sums.features[term]] += shares[term]
        return self.units.changes(learned[:n_features].transpose(2, 0, 1))

    @cached_property
    def _score_tables(self) -> dict[int, Tables]:
        return {}

    def _leaf_values(self, fold: int) -> Iterator[Batch]:
        """A table for each output. Each model has its own slots, since a short sum rounds less."""
        width = len(self.values)
        for copy, model in enumerate(range(len(self.ends)) if fold < 0 else [fold]):
            for trees, leaves in self._by_depth(model):
                slots = np.tile(copy * width + np.arange(width), (len(trees.depths), 1))
                yield Batch(trees, self.values[:, leaves].transpose(2, 0, 1), slots)

    @cached_property
    def _shapley_tables(self) -> Tables:
        """A table for each level and output."""
        width, depths, batches = len(self.values), self.trees.depths.astype(np.int64), []
        remedy = "Join some of the classes, or fit without the rules."
        ensure_room(
            "The rules' contributions", depths @ (1 << depths).clip(PAGE), width, remedy, 12
        )
        for trees, leaves in self._by_depth(-1):
            if depth := int(trees.depths[0]):
                shapley = shapley_values(*self._leaves(leaves)).transpose(3, 0, 2, 1)
                slots = self.inputs.owners[trees.inputs[:, :depth], None] * width + range(width)
                shape = len(slots), depth * width
                batches.append(Batch(trees, shapley.reshape(*shape, -1), slots.reshape(shape)))
        return Tables.of(batches, self._lines)

    def _by_depth(self, fold: int) -> Iterator[tuple[Trees, np.ndarray]]:
        """A fold's trees, or with -1 all, in batches of one depth, and their leaves by trees."""
        first, end = (0, None) if fold < 0 else np.append(0, self.ends)[fold : fold + 2]
        depths = self.trees.depths[first:end]
        for depth in np.unique(depths).tolist():
            alike = first + np.flatnonzero(depths == depth)
            step = max(1, _SHAPLEY_ENTRIES // (3**depth * len(self.values)))
            for batch in threads.spans(len(alike), step):
                trees = Trees(*(each[alike[batch]] for each in self.trees))
                yield trees, np.arange(1 << depth)[:, None] + self._starts[alike[batch]]

    def _leaves(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their values and covers, as `_shapley` takes them."""
        return self.values[:, leaves].swapaxes(0, 1), self.covers[leaves].astype(np.float32) ** 2

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(1 << self.trees.depths.astype(np.int64))])

    @cached_property
    def _asked(self) -> np.ndarray:
        """The inputs that some tree asks about. No others are binned."""
        used = np.arange(MOST_DEPTH) < self.trees.depths[:, None]
        return np.unique(self.trees.inputs[used]).astype(np.intp)

    @cached_property
    def _lines(self) -> np.ndarray:
        """Each input's place among those."""
        return np.searchsorted(self._asked, np.arange(len(self.inputs.owners)))

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        """Refuse any state that could send a loop out of bounds."""
        inputs, sums, ends, depths = self.inputs, self.inputs.sums, self.ends, self.trees.depths
        n_edges, asked = inputs.n_edges, self.trees.inputs
        inputs.levels.check(features)
        require(len(self.units.offsets) == n_outputs, "units.offsets")
        require(((sums.features >= 0) & (sums.features < len(features))).all(), "sums.features")
        require((sums.spreads >= 0).all() and sums.spreads.any(axis=1).all(), "sums.spreads")
        require(len(n_edges) == len(inputs.owners), "inputs.n_edges")
        require((n_edges <= MOST_EDGES).all() and n_edges.sum() == len(inputs.edges), "edges")
        require(len(ends) == len(inputs.levels.sums), "ends")
        require((np.diff(ends, prepend=0) >= 0).all() and ends[-1] == len(depths), "ends")
        require((depths <= MOST_DEPTH).all(), "trees.depths")
        require(((asked >= 0) & (asked < len(n_edges))).all(), "trees.inputs")
        require(self.values.shape == (learned_width(n_outputs), self._starts[-1]), "values")


def rules_from_2(state: dict, features: Sequence[Feature], prefix: str = "rules_") -> dict:
    """Move the rules out of a version 2 state, as `build` takes them."""
    old = take(state, prefix)
    levels = {"n_slots": count_slots(features), "sums": old["level_sums"]}
    sums = dict(zip(Sums._fields, [old["sum_features"], *old["sum_terms"]], strict=True))
    return old | {
        "class": "Rules",
        "units": {"offsets": old["offsets"], "scale": old["scale"].item()},
        "inputs": old | {"levels": levels, "sums": sums},
        "trees": old,
    }
