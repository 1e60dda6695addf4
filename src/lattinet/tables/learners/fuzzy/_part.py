"""The fuzzy rules as a part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lattinet._base.state import Array, Field
from lattinet._kernels import threads
from lattinet._kernels.lanes import WIDTH
from lattinet.columns import Feature
from lattinet.fuzzy.takagi_sugeno.passes import new_batch
from lattinet.tables.learners.categories import Levels, mean_terms
from lattinet.tables.learners.fuzzy._adam import Systems, evaluate
from lattinet.tables.learners.fuzzy._contributions import term_contributions
from lattinet.tables.learners.fuzzy._learning import SYSTEM_SIZE, learn_networks
from lattinet.tables.learners.fuzzy._terms import Terms
from lattinet.tables.learners.losses import Units, learned_width
from lattinet.tables.learners.part import Task, read_arrays, require

_BLOCK_ENTRIES = 2**19  # Rows by terms at once, which stay in the cache.
_BATCH_ROWS, _EXPLAINED_ROWS = 64, 256


@dataclass(frozen=True)
class Fuzzy:
    """A sum of small zero-order Takagi-Sugeno systems, which every fold's model adds to.

    Each has `system_size` rules with Gaussian sets, and answers with the mean of their consequents
    weighted by their firing strengths. One linear trend is added to them all.
    """

    FIELDS: ClassVar[dict[str, Field]] = {
        "fuzzy_offsets_": Array("float64", ("fuzzy outputs",)),
        "fuzzy_scale_": Array("float64", (1,)),
        "fuzzy_level_sums_": Array("float32", (1, "fuzzy slots", "fuzzy sums")),
        "fuzzy_scaling_": Array("float64", (4, "fuzzy numbers")),
        "fuzzy_marks_": Array("int32", ("fuzzy marks", 2)),
        "fuzzy_centres_": Array("float32", ("fuzzy centres",)),
        "fuzzy_premises_": Array("float32", ("systems", "system rules", "fuzzy terms")),
        "fuzzy_consequents_": Array("float32", ("fuzzy width", "systems", "system rules")),
        "fuzzy_trend_": Array("float32", ("fuzzy width", "fuzzy terms")),
    }

    units: Units
    terms: Terms
    network: Systems
    system_size: int

    @classmethod
    def fit(cls, task: Task) -> tuple[Self, np.ndarray]:
        """Give the part, and each row's scores by the model that never saw its fold."""
        units = Units.of(task)
        averaged = mean_terms(task, units.targets(task))
        levels = Levels.fit(task, averaged)
        terms = Terms.fit(task, Levels(task.features, levels.sums.sum(axis=0, keepdims=True)))
        networks = learn_networks(task, units, terms, levels, averaged)
        held_out = np.full((len(task.targets), task.n_outputs), np.nan)

        def score(fold: int) -> None:
            model, held = cls(units, terms, networks[fold], SYSTEM_SIZE), task.split(fold)[1]
            for rows in model._blocks(len(held), 1):
                values = task.values[held[rows]]
                lines = terms.join(terms.plain(values), levels.row_means(values, fold))
                held_out[held[rows]] = model._evaluate(lines)

        threads.run(score, range(task.n_folds), task.n_jobs)
        premises, consequents, trends, _ = zip(*networks, strict=True)
        shared = np.hstack(consequents) / len(networks)
        network = _network(np.vstack(premises), shared, np.mean(trends, axis=0))
        return cls(units, terms, network, SYSTEM_SIZE), held_out

    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Score encoded rows."""
        scores = np.empty((len(values), len(self.units.offsets)))

        def fill(rows: slice) -> None:
            scores[rows] = self._evaluate(self.terms.of(values[rows]))

        threads.run(fill, self._blocks(len(values), n_jobs), n_jobs)
        return scores

    def _evaluate(self, terms: np.ndarray) -> np.ndarray:
        learned = np.empty((len(self.network.trend), terms.shape[1]), np.float32)
        batch = new_batch(*self.network[:2], _BATCH_ROWS)
        evaluate(self.network, self.system_size, np.ascontiguousarray(terms), batch, learned)
        return self.units.outputs(learned.T)

    def contributions(
        self, values: np.ndarray, references: np.ndarray, n_jobs: int | None = None
    ) -> np.ndarray:
        """Rows by features by outputs, which add up to `scores` less their mean on `references`."""
        learned = np.zeros((values.shape[1], len(self.network.trend), len(values)))
        starts = self.terms.of(references)

        def fill(rows: slice) -> None:
            terms = self.terms.of(values[rows])
            parts = term_contributions(self.network, self.system_size, terms, starts)
            for feature, part in zip(self.terms.features, parts[1:], strict=True):
                learned[feature, :, rows] += part

        work = len(values) * len(references) * self.network.premises.size / WIDTH
        threads.run(fill, threads.batches(len(values), work, n_jobs, _EXPLAINED_ROWS), n_jobs)
        return self.units.changes(learned.transpose(2, 0, 1))

    def _blocks(self, n_rows: int, n_jobs: int | None) -> list[slice]:
        most = max(_BLOCK_ENTRIES // max(self.network.premises.shape), _BATCH_ROWS)
        work = n_rows * self.network.premises.size / WIDTH
        return threads.batches(n_rows, work, n_jobs, most) if n_rows else []

    def state(self) -> dict[str, object]:
        """The value of each of `FIELDS`. All are arrays."""
        units, terms, (premises, consequents, trend, _) = self.units, self.terms, self.network
        arrays = (
            *(units.offsets, np.array([units.scale])),
            *(terms.levels.sums, terms.scaling, terms.marks, terms.centres),
            premises.reshape(-1, self.system_size, premises.shape[1]),
            consequents.reshape(len(trend), -1, self.system_size),
            trend,
        )
        return dict(zip(self.FIELDS, arrays, strict=True))

    @classmethod
    def load(cls, state: Mapping[str, object], features: Sequence[Feature], n_outputs: int) -> Self:
        """Rebuild the part, refusing any state that could send a loop out of bounds."""
        offsets, scale, sums, scaling, marks, centres, *weights = read_arrays(cls.FIELDS, state)
        terms = Terms(Levels.load(features, sums, "fuzzy_level_sums_"), scaling, marks, centres)
        premises, consequents, trend = weights
        n_numbers = len(terms.numeric)
        require(len(offsets) == n_outputs, "fuzzy_offsets_")
        require(scaling.shape[1] == n_numbers and (scaling[1::2] > 0).all(), "fuzzy_scaling_")
        require(((marks[:, 0] >= 0) & (marks[:, 0] < len(features))).all(), "fuzzy_marks_")
        require(len(centres) == 2 * n_numbers + len(marks), "fuzzy_centres_")
        require(premises.size and premises.shape[2] == 1 + len(terms.features), "fuzzy_premises_")
        require(len(trend) == learned_width(n_outputs), "fuzzy_trend_")
        flat = premises.reshape(-1, premises.shape[2]), consequents.reshape(len(trend), -1)
        return cls(
            Units(offsets, float(scale[0])), terms, _network(*flat, trend), premises.shape[1]
        )


def _network(premises: np.ndarray, consequents: np.ndarray, trend: np.ndarray) -> Systems:
    """Copies, since the loops are compiled for writable arrays, and a loaded one may not be."""
    return Systems(premises.copy(), consequents.copy(), trend.copy(), np.zeros_like(trend[:1]))
