"""Drawing a classifier's projections, as members by projections by terms."""

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS
from lattinet.tables.geometry.relations import scatter

# Of a member's projections. Singles and pairs suit rules of thumb, and the rest are blends.
_SINGLES, _PAIRS = 10, 6
_BLEND_TERMS = 16  # Each costs a pass over the rows, and their solve grows with the cube.
_BLEND_POOL = 256  # Blends use only the most relevant coordinates, which bounds their covariance.
_RIDGE = 0.005  # Keeps a direction finite where a class is constant.


def separating_projections(
    rng: np.random.Generator,
    coordinates: np.ndarray,
    labels: np.ndarray,
    chances: np.ndarray,
    n_members: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw single coordinates, pairs, and blends that run from one class toward another."""
    width = min(_BLEND_TERMS, len(chances))
    terms = np.zeros((n_members, PROJECTIONS, width), np.int32)
    weights = np.zeros(terms.shape)
    singles = min(_SINGLES, len(chances))
    plain = singles + _PAIRS
    terms[:, :singles, 0] = _distinct(rng, chances, n_members, singles)
    pairs = _distinct(rng, chances, n_members * _PAIRS, min(2, width))
    terms[:, singles:plain, :2] = pairs.reshape(n_members, _PAIRS, -1)
    weights[:, singles:plain, :2] = rng.choice([-1, 1], pairs.shape).reshape(n_members, _PAIRS, -1)
    weights[:, :plain, 0] = 1

    pool = np.argsort(-chances, kind="stable")[:_BLEND_POOL]
    chosen = _distinct(rng, chances[pool], n_members * (PROJECTIONS - plain), width)
    blends = _discriminants(rng, coordinates[pool], labels, chosen)
    order = np.argsort(-np.abs(blends), axis=1, kind="stable")
    blends, chosen = (np.take_along_axis(part, order, axis=1) for part in (blends, chosen))
    blends[blends[:, 0] == 0, 0] = 1
    terms[:, plain:] = pool[chosen].reshape(n_members, -1, width)
    weights[:, plain:] = (blends / blends[:, :1]).reshape(n_members, -1, width)
    return terms, weights


def _distinct(rng: np.random.Generator, chances: np.ndarray, n_sets: int, size: int) -> np.ndarray:
    """Draw sets without replacement, as the first to arrive in a race of exponential clocks."""
    clocks = rng.standard_exponential((n_sets, len(chances))) / chances
    return np.sort(np.argpartition(clocks, size - 1, axis=1)[:, :size], axis=1)


def _discriminants(
    rng: np.random.Generator, coordinates: np.ndarray, labels: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Give Fisher's direction on each set of coordinates, between two rows of different classes.

    Each row is moved halfway to its class's mean. The covariance is that of the first row's class,
    shrunk toward the pooled one, so that a projection is thin where that class is thin.
    """
    n_projections, width = chosen.shape
    rows = coordinates.T[np.argsort(labels, kind="stable")]
    sizes = np.unique(labels, return_counts=True)[1]
    starts = np.cumsum(sizes) - sizes
    classes: np.ndarray = np.repeat(np.arange(len(sizes)), sizes)
    means = np.add.reduceat(rows, starts, dtype=np.float64) / sizes[:, None]
    deviations = rows - means[classes]
    first = np.asarray(rng.integers(len(rows), size=n_projections))
    own = classes[first]
    second = (starts[own] + sizes[own] + rng.integers((len(rows) - sizes[own]).clip(1))) % len(rows)
    ends = [
        means[classes[end, None], chosen] + deviations[end[:, None], chosen] / 2
        for end in (first, second)
    ]

    pooled = scatter(deviations.T) / len(rows)
    covariances = np.empty((n_projections, width, width))
    for label in np.unique(own):
        inside = scatter(deviations[starts[label] :][: sizes[label]].T)
        shrunk = (inside + width * pooled) / (sizes[label] + width) + _RIDGE * np.eye(len(pooled))
        sets = chosen[own == label]
        covariances[own == label] = shrunk.take(sets[:, :, None] * len(pooled) + sets[:, None])
    return np.linalg.solve(covariances, (ends[0] - ends[1])[..., None])[..., 0]
