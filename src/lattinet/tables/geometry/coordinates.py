"""Rows as points: scaled numbers and indicators, with each missing number estimated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._base.state import require, within
from lattinet._kernels.compile import compiled
from lattinet.columns import Feature
from lattinet.columns.scaling import RANKED, Scaling, contiguous
from lattinet.tables.geometry.relations import Relations

LIMIT = 1e4  # Far past where projections saturate, and far short of float32's overflow.
_SWEEPS = 3  # A row's gaps are estimated from each other, and have settled by then.
_WILDEST_GUESS = 5.0  # In standard deviations. One wild value must not spread to a row's gaps.


class Coordinates(NamedTuple):
    """The inputs that `scaling` makes. A missing number is estimated from the `relations`."""

    scaling: Scaling
    relations: Relations

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give coordinates by rows. An infinite value counts as missing."""
        values = contiguous(values)
        out = self.scaling.of(values, LIMIT)
        if not np.isfinite(values).all():
            numbers = np.flatnonzero(self.scaling.kinds <= RANKED)
            _estimate_gaps(values, numbers, self.scaling.columns, self.relations, out)
        return out

    def check(self, features: Sequence[Feature]) -> None:
        """Refuse coordinates that would send a compiled loop out of bounds."""
        self.scaling.check([len(feature.levels) for feature in features])
        size, relations = len(self.scaling.kinds), self.relations
        require(len(relations.spreads) == size, "relations")
        require(within(relations.predictors, 0, size) and relations.spreads.min() > 0, "relations")


@compiled
def _estimate_gaps(
    values: np.ndarray,
    numbers: np.ndarray,
    columns: np.ndarray,
    relations: Relations,
    out: np.ndarray,
) -> None:
    """Replace each of the coordinates `numbers` by its regression, where its value is missing."""
    predictors, slopes = relations.predictors, relations.slopes
    missing = np.empty(len(numbers), np.int64)
    for row in range(len(values)):
        n_missing = 0
        for place in numbers:
            missing[n_missing] = place
            n_missing += not abs(values[row, columns[place]]) < np.inf
        for _ in range(_SWEEPS):
            for index in range(n_missing):
                place, guess = missing[index], 0.0
                for term in range(predictors.shape[1]):
                    guess += slopes[place, term] * out[predictors[place, term], row]
                out[place, row] = min(max(guess, -_WILDEST_GUESS), _WILDEST_GUESS)
