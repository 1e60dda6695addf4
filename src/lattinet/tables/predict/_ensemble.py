"""Parts and the weights that blend them, as one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.learners.blend import Blend
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.thinning import thinned
from lattinet.tables.learners.trees import Rules

AnyPart = BoxEnsemble | Rules | Fuzzy
PART_NAMES = {BoxEnsemble: "cells", Rules: "rules", Fuzzy: "fuzzy"}


@dataclass(frozen=True)
class Ensemble:
    """Scores a row by `offsets` plus its `parts`' scores times their `weights`."""

    parts: list[AnyPart]
    weights: Annotated[np.ndarray, Array("float64", ("parts",))]
    offsets: Annotated[np.ndarray, Array("float64", ("outputs",))]

    @classmethod
    def alone(cls, part: AnyPart, n_outputs: int) -> Self:
        return cls([part], np.ones(1), np.zeros(n_outputs))

    @classmethod
    def blended(
        cls, task: Task, fitted: Sequence[tuple[AnyPart, np.ndarray]]
    ) -> tuple[Self, np.ndarray]:
        """Take parts with their held-out scores, and give the same of their blend."""
        held_out = [scores for _, scores in fitted]
        blend = Blend.fit(task, held_out)
        return cls([part for part, _ in fitted], *blend), blend.scores(held_out)

    def thinned(self, task: Task, held_out: np.ndarray) -> Self:
        """Keep only the models that the blend needs, on rows like the fitted ones."""
        if len(self.parts) < 2:
            return self
        return replace(self, parts=thinned(task, self.parts, self.weights, held_out))

    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Give rows by outputs."""
        total = self.offsets[None].repeat(len(values), axis=0)
        for part, weight in zip(self.parts, self.weights.tolist(), strict=True):
            if weight and len(values):
                total += weight * part.scores(values, n_jobs)
        return total

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        require(len(self.parts) == len(self.weights), "the blend's weights")
        require(len(self.offsets) == n_outputs, "the blend's offsets")
        for part in self.parts:
            part.check(features, n_outputs)
