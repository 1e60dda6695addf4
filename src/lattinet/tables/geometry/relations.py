"""Each coordinate regressed on a few others, to fill gaps and expose values that do not fit."""

from typing import Annotated, NamedTuple

import numpy as np
from scipy import sparse

from lattinet._base.state import Array

MOST_ROWS = 2048  # Plenty for eight slopes.
_MOST_PREDICTORS = 8  # Each costs a pass over the rows, and later ones add little.
_NEIGHBOURHOOD = 128  # Predictors come from so many adjacent coordinates, to keep the cost linear.
_RIDGE = 0.005  # Keeps the slopes on copies of one column finite.
_LEVERAGE = 16.0  # In standard deviations. A row past this would set the slopes by itself.
_LOOSEST = 0.7  # A relation that leaves more spread explains under half of the variance.
_SLACK = 0.02  # Added to every spread, so that rounding does not break an exact relation.
_GRID = 1024  # Steps to a standard deviation in `scatter`.


class Relations(NamedTuple):
    """Coordinate i is `slopes[i]` times coordinates `predictors[i]`, give or take `spreads[i]`."""

    predictors: Annotated[np.ndarray, Array("int32", ("coordinates", "predictors"))]
    slopes: Annotated[np.ndarray, Array("float32", ("coordinates", "predictors"))]
    spreads: Annotated[np.ndarray, Array("float32", ("coordinates",))]

    def residuals(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the closely related coordinates, and how many spreads each row is off on each."""
        places = np.flatnonzero(self.slopes.any(axis=1) & (self.spreads < _LOOSEST))
        return places, abs(self._errors(places) @ coordinates)

    def worst(self, coordinates: np.ndarray) -> np.ndarray:
        """Give each row's largest residual."""
        return self.residuals(coordinates)[1].max(axis=0, initial=0).astype(np.float64)

    def faults(self, coordinates: np.ndarray) -> np.ndarray:
        """Give the root of the squared residual that correcting each coordinate would remove.

        One bad value breaks every relation that it is in, and only correcting it restores them all.
        """
        errors = self._errors(np.arange(len(coordinates)))
        lengths = np.sqrt(np.bincount(errors.indices, errors.data**2))
        return abs(errors.T @ (errors @ coordinates)) / lengths[:, None]

    def _errors(self, places: np.ndarray) -> sparse.csr_array:
        """The matrix that turns coordinates into these relations' errors, in spreads."""
        terms = np.column_stack([places, self.predictors[places]])
        weights = np.column_stack([np.ones(len(places), np.float32), -self.slopes[places]])
        weights /= self.spreads[places, None]
        starts = np.arange(0, terms.size + 1, terms.shape[1])
        shape = len(places), len(self.spreads)
        return sparse.csr_array((weights.ravel(), terms.ravel(), starts), shape)


def unrelated(size: int) -> Relations:
    shape = size, _MOST_PREDICTORS
    return Relations(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.ones(size, "f4"))


def relate(coordinates: np.ndarray, columns: np.ndarray) -> Relations:
    """Regress each coordinate on others from different `columns`, chosen greedily."""
    parts = []
    for start in range(0, len(coordinates), _NEIGHBOURHOOD):
        block = coordinates[start : start + _NEIGHBOURHOOD, :MOST_ROWS]
        size, n_rows = block.shape
        # Scale an extreme row down as a whole, which limits its leverage and keeps any relation.
        block = block * (_LEVERAGE / np.abs(block).max(axis=0).clip(_LEVERAGE))
        # The best of `size` useless predictors would leave about this share of the variance.
        luck = np.exp(-(2 * np.log(size) + 4) / n_rows)
        found = _matching_pursuit(scatter(block) / n_rows, columns[start : start + size], luck)
        parts.append(found._replace(predictors=found.predictors + start))
    return Relations(*map(np.concatenate, zip(*parts, strict=True)))


def scatter(deviations: np.ndarray) -> np.ndarray:
    """Give `deviations @ deviations.T`. Rounding first makes it exact, on any number of threads."""
    rounded = np.rint(deviations * _GRID).astype(np.float64)
    return rounded @ rounded.T / _GRID**2


def _matching_pursuit(covariance: np.ndarray, columns: np.ndarray, luck: float) -> Relations:
    """Fit every coordinate at once, by orthogonal matching pursuit with a ridge.

    Each step adds the predictor that covaries most with what is unexplained, and refits. It is kept
    if it leaves under `luck` of the variance.
    """
    found, totals = unrelated(len(covariance)), np.diag(covariance)
    variances, allowed = totals.copy(), columns[:, None] != columns
    # The coordinates that are still gaining predictors, with those so far.
    targets, chosen = np.arange(len(totals)), np.empty((len(totals), 0), int)
    unexplained = covariance
    while len(targets) and (size := chosen.shape[1] + 1) <= _MOST_PREDICTORS:
        merits = unexplained**2 / (totals + _RIDGE) * allowed[targets]
        chosen = np.column_stack([chosen, merits.argmax(axis=1)])
        allowed[targets, chosen[:, -1]] = False
        toward = covariance[targets[:, None], chosen]
        among = covariance[chosen[..., None], chosen[:, None]] + _RIDGE * np.eye(size)
        slopes = np.linalg.solve(among, toward[..., None])[..., 0]
        left = totals[targets] - np.vecdot(slopes, toward + _RIDGE * slopes)
        kept = merits.any(axis=1) & (left < luck * variances[targets])
        targets, chosen, slopes = targets[kept], chosen[kept], slopes[kept]
        found.predictors[targets, :size], found.slopes[targets, :size] = chosen, slopes
        variances[targets] = left[kept]
        unexplained = covariance[targets] - np.einsum("tk,tko->to", slopes, covariance[chosen])
    # A rare category's indicator has little spread even if little of it is explained. Taken for a
    # close relation, its huge residuals would set the limit for all the true ones.
    is_loose = (_LOOSEST**2 * totals < variances) & (variances < totals)
    found.spreads[:] = np.maximum(np.sqrt(variances.clip(0)), _LOOSEST * is_loose) + _SLACK
    return found
