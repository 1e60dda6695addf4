"""Each coordinate as a sum of a few others, to fill gaps and expose cells that do not fit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_HELPERS = 8
_NEIGHBOURHOOD = 128  # Helpers are sought among this many adjacent coordinates.
MOST_ROWS = 2048
_RIDGE = 0.005
_LEVERAGE = 16.0
_LOOSEST, _SLACK = 0.7, 0.02


class Relations(NamedTuple):
    """Coordinate i is `slopes[i]` times the coordinates `helpers[i]`, give or take `spreads[i]`."""

    helpers: np.ndarray
    slopes: np.ndarray
    spreads: np.ndarray

    def expected(self, coordinates: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Give `places` by rows: what the rest of each row suggests."""
        total = np.zeros((len(places), coordinates.shape[1]), np.float32)
        for helpers, slopes in zip(self.helpers[places].T, self.slopes[places].T, strict=True):
            if slopes.any():
                total += coordinates[helpers] * slopes[:, None]
        return total

    def strains(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the closely related coordinates, and how many spreads each row is off on each."""
        places = np.flatnonzero(self.slopes.any(axis=1) & (self.spreads < _LOOSEST))
        errors = np.abs(coordinates[places] - self.expected(coordinates, places))
        return places, errors / self.spreads[places, None]

    def faults(self, coordinates: np.ndarray) -> np.ndarray:
        """Give the root of how much squared strain would go if each coordinate alone were mended.

        One bad cell strains every relation that it is in, and only mending it eases them all.
        """
        size, places = len(coordinates), np.indices(self.helpers.shape)[0]
        slopes = sparse.csr_array(
            (self.slopes.ravel(), (places.ravel(), self.helpers.ravel())), (size, size)
        )
        errors = sparse.diags_array(1 / self.spreads) @ (sparse.eye_array(size) - slopes)
        lengths = np.sqrt(errors.power(2).sum(axis=0))
        return np.abs(errors.T @ (errors @ coordinates)) / lengths[:, None]

    def worst(self, coordinates: np.ndarray) -> np.ndarray:
        return self.strains(coordinates)[1].max(axis=0, initial=0).astype(np.float64)


def relate(coordinates: np.ndarray, columns: np.ndarray) -> Relations:
    """Regress each coordinate on others from different `columns`, chosen greedily."""
    blocks = []
    for start in range(0, len(coordinates), _NEIGHBOURHOOD):
        places = slice(start, start + _NEIGHBOURHOOD)
        block = coordinates[places, :MOST_ROWS]
        # Shrinking a wild row as a whole tames it, and keeps it true to any exact relation.
        block = block * (_LEVERAGE / np.abs(block).max(axis=0).clip(_LEVERAGE))
        helpers, *rest = _pursue(scatter(block) / block.shape[1], columns[places], block.shape[1])
        blocks.append((start + helpers, *rest))
    return Relations(*map(np.concatenate, zip(*blocks, strict=True)))


def held_out_strains(coordinates: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Give each row's worst strain, under the relations of the other half of the rows."""
    halves = np.array_split(coordinates, 2, axis=1)
    if not halves[1].size:
        return np.zeros(1)
    return np.concatenate(
        [relate(halves[1 - half], columns).worst(halves[half]) for half in (0, 1)]
    )


def scatter(deviations: np.ndarray) -> np.ndarray:
    """Give `deviations @ deviations.T`. Rounding first makes it exact, on any number of threads."""
    rounded = np.rint(deviations * 1024).astype(np.float64)
    return rounded @ rounded.T / 1024**2


def _pursue(covariance: np.ndarray, columns: np.ndarray, n_rows: int) -> Relations:
    """Orthogonal matching pursuit. A helper must gain more than the best would by luck."""
    size = len(covariance)
    helpers, slopes = np.zeros((size, _HELPERS), np.int32), np.zeros((size, _HELPERS))
    ridged = covariance + _RIDGE * np.eye(size)
    variances, barred = covariance.diagonal().copy(), columns[:, None] == columns
    growing, unexplained = np.arange(size), covariance
    luck = np.exp(-(2 * np.log(size) + 4) / n_rows)
    for step in range(1, _HELPERS + 1):
        best = np.where(barred[growing], -1, unexplained**2 / ridged.diagonal()).argmax(axis=1)
        free = ~barred[growing, best]
        growing, best = growing[free], best[free]
        trial = np.column_stack([helpers[growing, : step - 1], best])
        toward = covariance[growing[:, None], trial]
        fitted = np.linalg.solve(ridged[trial[:, :, None], trial[:, None]], toward[..., None])[
            ..., 0
        ]
        left = covariance[growing, growing] - (fitted * (toward + _RIDGE * fitted)).sum(axis=1)
        gained = left < luck * variances[growing]
        growing, trial, fitted = growing[gained], trial[gained], fitted[gained]
        if not len(growing):
            break
        helpers[growing, :step], slopes[growing, :step], variances[growing] = (
            trial,
            fitted,
            left[gained],
        )
        barred[growing, trial[:, -1]] = True
        unexplained = covariance[growing] - np.einsum("ik,ikj->ij", fitted, covariance[trial])
    spreads = np.sqrt(variances.clip(0)) + _SLACK
    return Relations(helpers, slopes.astype(np.float32), spreads.astype(np.float32))
