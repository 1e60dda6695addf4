"""Target means as coordinates, for a column with too many categories to get one each."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from lattinet.columns.scaling import LOOKUP, Input, Scaling
from lattinet.tables.geometry.coordinates import Coordinates
from lattinet.tables.geometry.members import concatenated
from lattinet.tables.geometry.relations import unrelated
from lattinet.tables.learners.categories import Levels, mean_terms, slots_of
from lattinet.tables.learners.part import Task

_MANY_LEVELS = 16  # A projection has room for this many indicators.


class TargetMeans(NamedTuple):
    """`chosen` lists a feature and one of its means for each coordinate."""

    levels: Levels
    chosen: list[tuple[int, int]]

    @classmethod
    def fit(cls, task: Task, folds: np.ndarray) -> Self | None:
        """A training row's own label is in its mean, so keep those that predict held-out rows."""
        many = [at for at, each in enumerate(task.features) if len(each.levels) > _MANY_LEVELS]
        if not many:
            return None
        # Rows that are never held out get a last fold of their own.
        task = replace(task, folds=np.where(folds < 0, folds.max() + 1, folds))
        levels = Levels.fit(task, mean_terms(task, task.targets))
        chosen = [(at, int(k)) for at in many for k in np.flatnonzero(levels.gains(at) > 0)]
        return cls(levels, chosen) if chosen else None

    def added_to(self, plain: Coordinates, sample: np.ndarray) -> Coordinates:
        inputs = [Input(feature, LOOKUP) for feature, _ in self.chosen]
        added = Scaling.from_inputs(inputs, lookups=self._tables(-1)).standardized(sample)
        inputs = plain.scaling.inputs() + added.inputs()
        scaling = Scaling.from_inputs(inputs, plain.scaling.knots, added.lookups)
        return Coordinates(scaling, concatenated([plain.relations, unrelated(len(self.chosen))]))

    def without(self, fold: int, coordinates: Coordinates) -> Coordinates:
        """The coordinates with means from the other folds, to score this one's rows as new ones."""
        scaling = coordinates.scaling._replace(lookups=self._tables(fold))
        return coordinates._replace(scaling=scaling)

    def _tables(self, without: int) -> np.ndarray:
        first = slots_of(np.zeros(1))[0]
        means = [self.levels.means(feature, without)[k, first:] for feature, k in self.chosen]
        width = max(map(len, means))
        return np.array([np.pad(each, (0, width - len(each))) for each in means], np.float32)
