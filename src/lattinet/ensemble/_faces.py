"""Drawing faces. Each is `terms`, the coordinates that it sums, and their `weights`.

Arrays are members by faces by terms. The first weight is never zero, and unused terms weigh zero.
"""

import numpy as np

from lattinet.ensemble._lanes import FACES
from lattinet.ensemble._relations import scatter

_SINGLES, _PAIRS = 10, 6
_BLEND_TERMS = 16
_BLEND_POOL = 256
_RIDGE = 0.005
_MIX = 0.5
_PLAIN = 0.35
_ALT = 2


def even_draws(rng: np.random.Generator, chances: np.ndarray, size: int) -> np.ndarray:
    """Draw indices in random order, each as near as can be to its expected number of times."""
    edges = np.cumsum(chances)
    points = (np.arange(size) + rng.random()) * (edges[-1] / size)
    return rng.permutation(np.searchsorted(edges, points).clip(max=len(edges) - 1)).astype(np.int32)


def signed_faces(
    rng: np.random.Generator, chances: np.ndarray, n_members: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw single coordinates, and sums and differences of two or three, of unit length."""
    size = n_members * FACES
    terms = np.stack([even_draws(rng, chances, size) for _ in range(3)], axis=1)
    weights = rng.choice([-1.0, 1.0], terms.shape)
    weights[:, 0] = 1
    weights[np.arange(size) % FACES < min(len(chances), _PLAIN * FACES), 1:] = 0
    weights[(terms[:, 2] == terms[:, 1]) | (np.arange(size) % _ALT == 0), 2] = 0
    weights[:, 1:][terms[:, 1:] == terms[:, :1]] = 0
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return terms.reshape(n_members, FACES, 3), weights.reshape(n_members, FACES, 3)


def separating_faces(
    rng: np.random.Generator,
    coordinates: np.ndarray,
    labels: np.ndarray,
    chances: np.ndarray,
    n_members: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw single coordinates, pairs, and blends that run from one class toward another."""
    width = min(_BLEND_TERMS, len(chances))
    terms = np.zeros((n_members, FACES, width), np.int32)
    weights = np.zeros(terms.shape)
    singles = min(_SINGLES, len(chances))
    plain = singles + _PAIRS
    terms[:, :singles, 0] = _distinct(rng, chances, n_members, singles)
    pairs = _distinct(rng, chances, n_members * _PAIRS, min(2, width))
    terms[:, singles:plain, :2] = pairs.reshape(n_members, _PAIRS, -1)
    weights[:, singles:plain, :2] = rng.choice([-1, 1], pairs.shape).reshape(n_members, _PAIRS, -1)
    weights[:, :plain, 0] = 1

    pool = np.argsort(-chances, kind="stable")[:_BLEND_POOL]
    chosen = _distinct(rng, chances[pool], n_members * (FACES - plain), width)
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
    shrunk toward the pooled one, so that a face is thin where that class is thin.
    """
    n_faces, width = chosen.shape
    rows = coordinates.T[np.argsort(labels, kind="stable")]
    sizes = np.unique(labels, return_counts=True)[1]
    starts, classes = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    means = np.add.reduceat(rows, starts, dtype=np.float64) / sizes[:, None]
    deviations = rows - means[classes]
    first = rng.integers(len(rows), size=n_faces)
    own = classes[first]
    second = (starts[own] + sizes[own] + rng.integers((len(rows) - sizes[own]).clip(1))) % len(rows)
    ends = [
        means[classes[end, None], chosen] + _MIX * deviations[end[:, None], chosen]
        for end in (first, second)
    ]

    pooled = scatter(deviations.T) / len(rows)
    covariances = np.empty((n_faces, width, width))
    for label in np.unique(own):
        inside = scatter(deviations[starts[label] :][: sizes[label]].T)
        shrunk = (inside + width * pooled) / (sizes[label] + width) + _RIDGE * np.eye(len(pooled))
        sets = chosen[own == label]
        covariances[own == label] = shrunk.take(sets[:, :, None] * len(pooled) + sets[:, None])
    return np.linalg.solve(covariances, (ends[0] - ends[1])[..., None])[..., 0]
