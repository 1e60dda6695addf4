"""The fuzzy rules as a part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, take
from lattinet._kernels import threads
from lattinet._kernels.lanes import WIDTH
from lattinet.columns import Feature
from lattinet.columns.scaling import SQUASHED, Input, Scaling
from lattinet.fuzzy.takagi_sugeno.passes import new_batch
from lattinet.tables.learners.categories import Levels, count_slots, mean_terms
from lattinet.tables.learners.fuzzy._adam import Systems, evaluate
from lattinet.tables.learners.fuzzy._contributions import term_contributions
from lattinet.tables.learners.fuzzy._learning import SYSTEM_SIZE, learn_networks
from lattinet.tables.learners.fuzzy._terms import Terms, indicator
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units, learned_width

_BLOCK_ENTRIES = 2**19  # Rows by terms at once, which stay in the cache.
_BATCH_ROWS, _EXPLAINED_ROWS = 64, 256


@dataclass(frozen=True)
class Fuzzy:
    """A sum of small zero-order Takagi-Sugeno systems, which every fold's model adds to.

    Each has `system_size` rules with Gaussian sets, and answers with the mean of their consequents
    weighted by their firing strengths. One linear trend is added to them all.
    """

    units: Units
    terms: Terms
    premises: Annotated[np.ndarray, Array("float32", ("systems", "rules", "terms"))]
    consequents: Annotated[np.ndarray, Array("float32", ("learned", "systems", "rules"))]
    trend: Annotated[np.ndarray, Array("float32", ("learned", "terms"))]

    @classmethod
    def of(cls, units: Units, terms: Terms, network: Systems) -> Self:
        premises, consequents, trend, _ = network
        return cls(
            units,
            terms,
            premises.reshape(-1, SYSTEM_SIZE, premises.shape[1]),
            consequents.reshape(len(trend), -1, SYSTEM_SIZE),
            trend,
        )

    @cached_property
    def network(self) -> Systems:
        premises = self.premises.reshape(-1, self.premises.shape[2])
        consequents = self.consequents.reshape(len(self.trend), -1)
        return Systems(premises, consequents, self.trend, np.zeros_like(self.trend[:1]))

    @property
    def system_size(self) -> int:
        return self.premises.shape[1]

    @classmethod
    def fit(cls, task: Task) -> tuple[Self, np.ndarray]:
        """Give the part, and each row's scores by the model that never saw its fold."""
        units = Units.of(task)
        averaged = mean_terms(task, units.targets(task))
        levels = Levels.fit(task, averaged)
        terms = Terms.fit(task, Levels(levels.n_slots, levels.sums.sum(axis=0, keepdims=True)))
        networks = learn_networks(task, units, terms, levels, averaged)
        held_out = np.full((len(task.targets), task.n_outputs), np.nan)

        def score(fold: int) -> None:
            model, held = cls.of(units, terms, networks[fold]), task.split(fold)[1]
            for rows in model._blocks(len(held), 1):
                values = task.values[held[rows]]
                lines = terms.join(terms.plain(values), levels.row_means(values, fold))
                held_out[held[rows]] = model._evaluate(lines)

        threads.run(score, range(task.n_folds), task.n_jobs)
        premises, consequents, trends, scales = zip(*networks, strict=True)
        joined = np.vstack(premises), np.hstack(consequents) / len(networks)
        network = Systems(*joined, np.mean(trends, axis=0), scales[0])
        return cls.of(units, terms, network), held_out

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

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        """Refuse any state that could send a loop out of bounds."""
        terms, premises = self.terms, self.premises
        terms.levels.check(features)
        terms.scaling.check([len(feature.levels) for feature in features])
        n_inputs = len(terms.scaling.kinds)
        require(len(self.units.offsets) == n_outputs, "units.offsets")
        require(terms.n_numbers == len(terms.centres) - n_inputs <= n_inputs, "terms.centres")
        require(premises.size and premises.shape[2] == 1 + len(self.terms.features), "premises")
        require(len(self.trend) == learned_width(n_outputs), "trend")


def fuzzy_from_2(state: dict, features: Sequence[Feature]) -> dict:
    """Move the fuzzy part out of a version 2 state, as `build` takes it."""
    old = take(state, "fuzzy_")
    units = {"offsets": old["offsets"], "scale": old["scale"].item()}
    levels = {"n_slots": count_slots(features), "sums": old["level_sums"]}
    numbers = zip(np.flatnonzero(levels["n_slots"] == 0).tolist(), old["scaling"].T, strict=True)
    inputs = [Input(feature, SQUASHED, 0, *scaling) for feature, scaling in numbers]
    scaling = Scaling.from_inputs([*inputs, *(indicator(*each) for each in old["marks"])])
    terms = {"levels": levels, "scaling": scaling, "centres": old["centres"]}
    return old | {"class": "Fuzzy", "units": units, "terms": terms}
