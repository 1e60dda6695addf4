"""The fuzzy rules as a part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, take
from lattinet._kernels import threads
from lattinet._kernels.lanes import WIDTH
from lattinet._kernels.systems import SYSTEM_SIZE
from lattinet.columns import Feature
from lattinet.columns.scaling import SQUASHED, Input, Scaling
from lattinet.fuzzy.takagi_sugeno.products import ROW_MULTIPLE
from lattinet.tables.learners.categories import Levels, count_slots, mean_terms
from lattinet.tables.learners.fuzzy._adam import Systems
from lattinet.tables.learners.fuzzy._contributions import Firing, feature_contributions
from lattinet.tables.learners.fuzzy._learning import learn_networks
from lattinet.tables.learners.fuzzy._scoring import evaluate
from lattinet.tables.learners.fuzzy._terms import Terms, indicator
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units, learned_width

_BLOCK_ENTRIES = 2**17  # Rows by terms at once, which stay in the cache.
_EXPLAINED_ROWS = 160


@dataclass(frozen=True)
class Fuzzy:
    """A sum of small zero-order Takagi-Sugeno systems, which every fold's model adds to.

    Each has eight rules with Gaussian sets, and answers with the mean of their consequents
    weighted by their firing strengths. The mean of the models' linear `trends` is added to them.
    """

    units: Units
    terms: Terms
    premises: Annotated[np.ndarray, Array("float32", ("systems", "rules", "terms"))]
    consequents: Annotated[np.ndarray, Array("float32", ("learned", "systems", "rules"))]
    trends: Annotated[np.ndarray, Array("float32", ("fuzzy models", "learned", "terms"))]

    @classmethod
    def of(cls, units: Units, terms: Terms, networks: Sequence[Systems]) -> Self:
        """The mean of some models."""
        premises, consequents, trends, _ = zip(*networks, strict=True)
        return cls(
            units,
            terms,
            np.vstack(premises).reshape(-1, SYSTEM_SIZE, 1 + len(terms.features)),
            np.hstack(consequents).reshape(len(trends[0]), -1, SYSTEM_SIZE) / len(networks),
            np.array(trends),
        )

    @property
    def n_models(self) -> int:
        return len(self.trends)

    def first(self, n_models: int) -> Self:
        """The mean of only the first models."""
        kept = slice(len(self.premises) * n_models // self.n_models)
        return replace(
            self,
            premises=self.premises[kept].copy(),
            consequents=self.consequents[:, kept] * np.float32(self.n_models / n_models),
            trends=self.trends[:n_models].copy(),
        )

    @cached_property
    def trend(self) -> np.ndarray:
        return self.trends.mean(axis=0)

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
            model, held = cls.of(units, terms, [networks[fold]]), task.split(fold)[1]
            for rows in threads.spans(len(held), model._block_rows):
                values = task.values[held[rows]]
                lines = terms.of(values, levels.row_means(values, fold))
                held_out[held[rows]] = model._evaluate(lines)

        threads.run(score, range(task.n_folds), task.n_jobs)
        return cls.of(units, terms, networks), held_out

    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Score encoded rows."""
        scores = np.empty((len(values), len(self.units.offsets)))

        def fill(rows: slice) -> None:
            scores[rows] = self._evaluate(self.terms.of(values[rows]))

        threads.run_rows(fill, len(values), self.premises.size / WIDTH, n_jobs, self._block_rows)
        return scores

    def _evaluate(self, terms: np.ndarray) -> np.ndarray:
        return self.units.outputs(evaluate(self.premises, self.consequents, self.trend, terms).T)

    def firing(self, values: np.ndarray) -> Firing:
        return Firing.of(self.premises, self.terms.of(values))

    def contributions(
        self, values: np.ndarray, references: Firing, n_jobs: int | None = None
    ) -> np.ndarray:
        """Rows by features by outputs, which add up to `scores` less their mean on `references`."""
        learned = np.zeros((*values.shape, len(self.trend)))
        weights, features = (self._by_term, self.consequents, self.trend), self.terms.features

        def fill(rows: slice) -> None:
            ends = self.firing(values[rows])
            feature_contributions(weights, features, ends, references, learned[rows])

        row_work = ROW_MULTIPLE * self.premises.size / WIDTH
        threads.run_rows(fill, len(values), row_work, n_jobs, _EXPLAINED_ROWS)
        return self.units.changes(learned)

    @cached_property
    def _by_term(self) -> np.ndarray:
        return self.premises.reshape(-1, self.premises.shape[2]).T.copy()

    @cached_property
    def _block_rows(self) -> int:
        """An odd number of strips, since lines of a round length would collide in the cache."""
        return (_BLOCK_ENTRIES // self.premises.shape[2] // ROW_MULTIPLE | 1) * ROW_MULTIPLE

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        """Refuse any state that could send a loop out of bounds."""
        terms, premises = self.terms, self.premises
        terms.levels.check(features)
        terms.scaling.check([len(feature.levels) for feature in features])
        n_inputs = len(terms.scaling.kinds)
        require(len(self.units.offsets) == n_outputs, "units.offsets")
        require(terms.n_numbers == len(terms.centres) - n_inputs <= n_inputs, "terms.centres")
        require(
            len(premises) and premises.shape[1:] == (SYSTEM_SIZE, 1 + len(terms.features)),
            "premises",
        )
        require(len(self.trends) and len(self.trend) == learned_width(n_outputs), "trends")


def fuzzy_from_2(state: dict, features: Sequence[Feature]) -> dict:
    """Move the fuzzy part out of a version 2 state, as `build` takes it."""
    old = take(state, "fuzzy_")
    units = {"offsets": old["offsets"], "scale": old["scale"].item()}
    levels = {"n_slots": count_slots(features), "sums": old["level_sums"]}
    numbers = zip(np.flatnonzero(levels["n_slots"] == 0).tolist(), old["scaling"].T, strict=True)
    inputs = [Input(feature, SQUASHED, 0, *scaling) for feature, scaling in numbers]
    scaling = Scaling.from_inputs([*inputs, *(indicator(*each) for each in old["marks"])])
    terms = {"levels": levels, "scaling": scaling, "centres": old["centres"]}
    return old | {"class": "Fuzzy", "units": units, "terms": terms, "trends": old["trend"][None]}
