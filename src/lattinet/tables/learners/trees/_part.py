"""The rules as a part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, take
from lattinet._kernels import threads
from lattinet._kernels.budget import ensure_room
from lattinet.columns import Feature
from lattinet.tables.learners.categories import count_slots
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees._boosting import FULL, Effort
from lattinet.tables.learners.trees._inputs import MOST_EDGES, Inputs
from lattinet.tables.learners.trees._shapley import mean_values, shapley_values
from lattinet.tables.learners.trees._sums import Sums
from lattinet.tables.learners.trees._training import Training
from lattinet.tables.learners.trees._trees import MOST_DEPTH, Trees, add_tables
from lattinet.tables.learners.units import Units, learned_width

_BLOCK_ROWS = 4032  # A block's leaves and totals stay in the first cache.
_SHAPLEY_ENTRIES = 2**19  # And this many values of subsets in the second.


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

    def scores(
        self, values: np.ndarray, n_jobs: int | None = None, folds: np.ndarray | None = None
    ) -> np.ndarray:
        """Score encoded rows. With `folds`, each by the model that held it out, or -1 for all."""
        if folds is None:
            return self._scores(values, -1, n_jobs)
        scores = np.empty((len(values), len(self.units.offsets)))
        for fold in np.unique(folds).tolist():
            chosen = folds == fold
            scores[chosen] = self._scores(values[chosen], fold, n_jobs)
        return scores

    def _scores(self, values: np.ndarray, fold: int, n_jobs: int | None) -> np.ndarray:
        learned = np.zeros((len(self.values), len(values)))
        models = self._models if fold < 0 else [self._models[fold]]

        def add(rows: slice) -> None:
            bins = self.inputs.bins(values[rows], fold)
            for trees, tables in models:
                slots = np.tile(np.arange(len(tables)), (len(trees.depths), 1))
                learned[:, rows] += _totals(trees, tables, slots, bins, len(tables))

        threads.run(add, self._blocks(len(values), n_jobs), n_jobs)
        return self.units.outputs(learned.T / len(models))

    @cached_property
    def baseline(self) -> np.ndarray:
        """The scores of a row of which nothing is known."""
        total = np.zeros(len(self.values))
        for _, values, covers in self._by_depth():
            total += mean_values(values, covers).sum(axis=1)
        return self.units.outputs(total / len(self.ends))

    def contributions(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Rows by features by outputs: Shapley values, which add up to `scores` less `baseline`."""
        width, n_features = len(self.values), values.shape[1]
        sums = self.inputs.sums
        learned = np.zeros(((n_features + len(sums.weights)) * width, len(values)))
        tables = self._shapley_tables

        def add(rows: slice) -> None:
            bins = self.inputs.bins(values[rows])
            for trees, shapley, slots in tables:
                learned[:, rows] += _totals(trees, shapley, slots, bins, len(learned))

        threads.run(add, self._blocks(len(values), n_jobs), n_jobs)
        learned = learned.reshape(n_features + len(sums.weights), width, len(values))
        for features, fractions, total in zip(
            sums.features, sums.fractions(values), learned[n_features:], strict=True
        ):
            for feature, fraction in zip(features, fractions, strict=True):
                learned[feature] += fraction * total
        return self.units.changes(learned[:n_features].transpose(2, 0, 1) / len(self.ends))

    @cached_property
    def _shapley_tables(self) -> list[tuple[Trees, np.ndarray, np.ndarray]]:
        """Batches of trees, with a table and a slot for each level and output."""
        width, tables = len(self.values), []
        remedy = "Join some of the classes, or fit without the rules."
        depth = int(self.trees.depths.max(initial=0))
        ensure_room("The rules' contributions", len(self.covers), depth * width, remedy, 4)
        for trees, values, covers in self._by_depth():
            if depth := int(trees.depths[0]):
                shapley = shapley_values(values, covers).transpose(0, 2, 3, 1)
                slots = self.inputs.owners[trees.inputs[:, :depth], None] * width + range(width)
                shapley = np.ascontiguousarray(shapley.reshape(depth * width, -1))
                tables.append((trees, shapley, slots.reshape(len(slots), -1)))
        return tables

    def _by_depth(self) -> Iterator[tuple[Trees, np.ndarray, np.ndarray]]:
        """Batches of trees of one depth, with their values and covers as `_shapley` takes them."""
        for depth in np.unique(self.trees.depths).tolist():
            alike = np.flatnonzero(self.trees.depths == depth)
            step = max(1, _SHAPLEY_ENTRIES // (3**depth * len(self.values)))
            for batch in threads.spans(len(alike), step):
                leaves = np.arange(1 << depth)[:, None] + self._starts[alike[batch]]
                yield (
                    Trees(*(each[alike[batch]] for each in self.trees)),
                    self.values[:, leaves].transpose(1, 0, 2),
                    self.covers[leaves].astype(np.float32) ** 2,
                )

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(1 << self.trees.depths.astype(np.int64))])

    @cached_property
    def _models(self) -> list[tuple[Trees, np.ndarray]]:
        """Each fold's trees and values."""
        return [
            (
                Trees(*(each[first:end].copy() for each in self.trees)),
                self.values[:, self._starts[first] : self._starts[end]].copy(),
            )
            for first, end in zip([0, *self.ends], self.ends, strict=False)
        ]

    def _blocks(self, n_rows: int, n_jobs: int | None) -> list[slice]:
        work = n_rows * len(self.trees.depths) * len(self.values)
        return threads.batches(n_rows, work, n_jobs, _BLOCK_ROWS) if n_rows else []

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


def _totals(
    trees: Trees, tables: np.ndarray, slots: np.ndarray, bins: np.ndarray, n_slots: int
) -> np.ndarray:
    totals = np.zeros((n_slots, bins.shape[1]), np.float32)
    add_tables(trees, tables, slots, bins, np.empty(bins.shape[1], np.uint8), totals)
    return totals
