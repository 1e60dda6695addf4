"""Projecting rows onto projections, and bounding them there with boxes.

A projection is `terms`, the coordinates that it sums, and their `weights`. The first weight is
never zero, and unused terms weigh zero.

A row's value on a projection is held as a whole number from 0 to `TOP`, with the centre of the data
at `MIDDLE`, so that the difference of any two fits in 16 bits. Values past either end saturate.
"""

import numpy as np

from lattinet._kernels.boxes import MIDDLE as MIDDLE
from lattinet._kernels.boxes import PROJECTIONS, TILE, TOP, project_tile, widen
from lattinet._kernels.compile import compiled

# Members are averaged on a log scale. Whole numbers make the sum the same in any order.
LOG_UNIT = 2**16
LOGS = np.rint(LOG_UNIT * np.log(np.arange(TOP + 1).clip(1))).astype(np.int32)


def even_draws(rng: np.random.Generator, chances: np.ndarray, size: int) -> np.ndarray:
    """Draw indices in random order, each as near as can be to its expected number of times."""
    edges = np.cumsum(chances)
    points = (np.arange(size) + rng.random()) * (edges[-1] / size)
    return rng.permutation(np.searchsorted(edges, points).clip(max=len(edges) - 1)).astype(np.int32)


@compiled
def project(coordinates: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give one member's values, projections by rows, from contiguous `coordinates` by rows."""
    values = np.empty((PROJECTIONS, coordinates.shape[1]), np.int16)
    for start in range(0, coordinates.shape[1], TILE):
        project_tile(coordinates, start, terms, weights, values, start)
    return values


def project_rows(
    coordinates: np.ndarray, rows: np.ndarray, terms: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Project only some rows. Of a wide table, only the coordinates in use are copied."""
    if len(coordinates) > terms.size:
        coordinates = coordinates[terms.ravel()]
        terms = np.arange(terms.size, dtype=np.int32).reshape(terms.shape)
    return project(coordinates.take(rows, axis=1), terms, weights)


@compiled
def by_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give `values.T[rows]`, several times as fast as NumPy does."""
    turned = np.empty((len(rows), PROJECTIONS), np.int16)
    for index in range(len(rows)):
        row = np.uint64(rows[index])  # Unsigned, which spares a test for a negative index.
        for projection in range(PROJECTIONS):
            turned[index, projection] = values[projection, row]
    return turned


@compiled
def projection_deviations(values: np.ndarray) -> np.ndarray:
    """Give each projection's standard deviation."""
    n_rows, deviations = values.shape[1], np.empty(PROJECTIONS)
    for projection in range(PROJECTIONS):
        total = squares = 0
        for row in range(n_rows):
            total += values[projection, row]
            squares += values[projection, row] * values[projection, row]
        deviations[projection] = np.sqrt(float(n_rows * squares - total * total)) / n_rows
    return deviations


@compiled
def enclose(values: np.ndarray, owners: np.ndarray, n_boxes: int) -> np.ndarray:
    """Give each box's low and high bounds on `values`, rows by projections. Owner -1 is no box."""
    bounds = np.empty((n_boxes, 2, PROJECTIONS), np.int16)
    for box in range(n_boxes):
        for projection in range(PROJECTIONS):
            bounds[box, 0, projection], bounds[box, 1, projection] = TOP, 0
    for row in range(len(owners)):
        if owners[row] >= 0:
            widen(bounds, owners[row], values, row)
    return bounds


def widths(bounds: np.ndarray) -> np.ndarray:
    """Each box's total width over its projections."""
    return (bounds[..., 1, :] - bounds[..., 0, :]).sum(axis=-1, dtype=np.int32)
