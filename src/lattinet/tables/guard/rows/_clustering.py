"""Training a detector: each member clusters a few hundred rows into boxes."""

import math
from typing import NamedTuple

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS
from lattinet._kernels.compile import compiled
from lattinet._kernels.threads import run
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import (
    LOG_UNIT,
    MIDDLE,
    TOP,
    enclose,
    even_draws,
    project_rows,
    widths,
)
from lattinet.tables.guard.rows._residuals import log_residuals

CLUSTER_STEPS = 128  # To a standard deviation. Coarse, since 32 excesses must add up in 16 bits.

# Of a member's projections. The rest have three terms, to see correlations.
_SINGLES, _PAIRS = 14, 6
_SEEN_SHARE = 0.7  # Of the folds, for each member. The other rows calibrate it.
_ROUNDS = 3  # Of k-means. Rough clusters do as well, since the members are averaged.
_PROJECTIONS_AT_ONCE = 4  # Unrolled, so that a row's distance is loaded and stored less often.
_LEAST_THREADED = 256  # On fewer rows, a member's time goes in Python, under the GIL.

_WIDTH_PENALTY = 1 / 30  # Of a box's total width, so that a row prefers a tight box.
# Further penalties, each as an excess in standard deviations on every projection. A floor keeps the
# logarithm from magnifying the differences between rows that are all well inside.
_FINE_FLOOR, _COARSE_FLOOR = 0.1, 0.33
_ANOMALY_PENALTY = 0.03  # For each interquartile range by which the box's own rows are odd.
_TYPICAL = -0.75  # Rows this far under the median rating, in interquartile ranges, are not odd.
_COARSE_MEMBERS = 16  # Their ratings are averaged again over a box's rows, so few will do.
_COARSE_FEWEST = 11  # Rows in a coarse box. Under about 4% of a member's, it may be all anomalies.


class _Grain(NamedTuple):
    """The most rows that a member sees, and how many make a box on average."""

    seen_rows: int
    box_rows: int


# The time to score a row grows with the boxes, and 64 of them already trace the data's shape.
_FINE, _COARSE, _MOST_BOXES = _Grain(768, 8), _Grain(256, 12), 64


class _Clusters(NamedTuple):
    """Members without penalties. `owners` gives the box of each row in `seen`."""

    terms: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    sizes: np.ndarray
    seen: np.ndarray
    owners: np.ndarray

    def penalised(self, penalties: np.ndarray | float, kept: np.ndarray) -> Members:
        """Give the members, with only the `kept` boxes."""
        penalties = CLUSTER_STEPS * PROJECTIONS * penalties + _WIDTH_PENALTY * widths(self.bounds)
        return Members(
            terms=self.terms,
            weights=self.weights,
            stops=kept.sum(axis=1).cumsum().astype(np.int32),
            bounds=self.bounds[kept],
            penalties=penalties[kept].clip(1, TOP).astype(np.int16),
        )


class ClusteringRows(NamedTuple):
    """The rows' `coordinates` and `folds`, and each coordinate's chance to be in a projection."""

    coordinates: np.ndarray
    chances: np.ndarray
    folds: np.ndarray
    rng: np.random.Generator
    n_jobs: int | None


def cluster_members(training: ClusteringRows, n_members: int) -> tuple[Members, np.ndarray]:
    """Give the members, and the rows that each has seen.

    Anomalies among the training rows get boxes too. So a box is penalised if its rows are odd.
    """
    ratings = _rough_anomaly_scores(training)
    fine = _cluster(training, n_members, _FINE)
    totals = np.zeros(fine.sizes.shape)
    np.add.at(totals, (np.arange(n_members)[:, None], fine.owners), ratings[fine.seen])
    penalties = _FINE_FLOOR + _ANOMALY_PENALTY * totals / fine.sizes.clip(1)
    return fine.penalised(penalties, fine.sizes > 0), fine.seen


def _rough_anomaly_scores(training: ClusteringRows) -> np.ndarray:
    """Rate the rows by large boxes only, which a clump of anomalies cannot fill."""
    coarse = _cluster(training, _COARSE_MEMBERS, _COARSE)
    largest = coarse.sizes.max(axis=1, keepdims=True)
    members = coarse.penalised(_COARSE_FLOOR, coarse.sizes >= largest.clip(max=_COARSE_FEWEST))
    ratings = np.exp(log_residuals(members, training.coordinates) / LOG_UNIT).mean(axis=0)
    low, median, high = np.quantile(ratings, [0.25, 0.5, 0.75])
    # Where most rows are alike, the quartiles meet, and any other row would rate infinity.
    return ((ratings - median) / max(high - low, CLUSTER_STEPS) - _TYPICAL).clip(0)


def _cluster(training: ClusteringRows, n_members: int, grain: _Grain) -> _Clusters:
    rng, folds = training.rng, training.folds
    terms, weights = _signed_projections(rng, training.chances, n_members)
    n_seen = min(grain.seen_rows, max(1, math.floor(len(folds) * _SEEN_SHARE)))
    n_boxes = min(_MOST_BOXES, max(1, round(n_seen / grain.box_rows)))
    n_folds = folds.max() + 1

    def draw(allowed: np.ndarray) -> np.ndarray:
        rows = allowed.take(folds).nonzero()[0]
        drawn = rows[rng.choice(len(rows), min(n_seen, len(rows)), replace=False)]
        return np.concatenate([drawn] * -(-n_seen // len(drawn)))[:n_seen]

    ranks = rng.random((n_members, n_folds)).argsort(axis=1)
    seen = np.array([draw(each) for each in ranks < max(1, round(n_folds * _SEEN_SHARE))])

    def cluster(member: int) -> tuple[np.ndarray, np.ndarray]:
        values = project_rows(training.coordinates, seen[member], terms[member], weights[member])
        owners = _k_means(values - np.float32(MIDDLE), n_boxes)
        return enclose(values.T.copy(), owners, n_boxes), owners

    found = run(cluster, range(n_members), training.n_jobs if n_seen >= _LEAST_THREADED else 1)
    bounds, owners = map(np.array, zip(*found, strict=True))
    sizes = np.array([np.bincount(each, minlength=n_boxes) for each in owners])
    return _Clusters(terms, weights, bounds, sizes, seen, owners)


def _signed_projections(
    rng: np.random.Generator, chances: np.ndarray, n_members: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw single coordinates, and sums and differences of two or three, all of one length."""
    draws = [even_draws(rng, chances, n_members * PROJECTIONS) for _ in range(3)]
    terms = np.stack(draws, axis=1).reshape(n_members, PROJECTIONS, 3)
    weights = rng.choice([-1.0, 1.0], terms.shape)
    singles = min(_SINGLES, len(chances))
    weights[..., 0] = 1
    weights[:, :singles, 1] = weights[:, : singles + _PAIRS, 2] = 0
    weights[..., 1:][terms[..., 1:] == terms[..., :1]] = 0
    weights[..., 2][terms[..., 2] == terms[..., 1]] = 0
    weights *= CLUSTER_STEPS / np.linalg.norm(weights, axis=2, keepdims=True)
    return terms, weights.astype(np.float32)


@compiled
def _k_means(points: np.ndarray, n_boxes: int) -> np.ndarray:
    """Cluster `points`, projections by rows, by Lloyd's rule, starting from the first rows."""
    n_rows = points.shape[1]
    sums, sizes = np.empty((n_boxes, PROJECTIONS), np.float32), np.empty(n_boxes, np.float32)
    least, distances = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    owners = np.empty(n_rows, np.int32)
    for row in range(n_rows):
        owners[row] = row if row < n_boxes else -1
    for _ in range(_ROUNDS):
        for box in range(n_boxes):
            sizes[box] = 0
            for projection in range(PROJECTIONS):
                sums[box, projection] = 0
        for row in range(n_rows):
            least[row] = np.inf
            if owners[row] >= 0:
                sizes[owners[row]] += 1
                for projection in range(PROJECTIONS):
                    sums[owners[row], projection] += points[projection, row]
        for box in range(n_boxes):
            if sizes[box] == 0:
                continue
            for row in range(n_rows):
                distances[row] = 0
            for projection in range(PROJECTIONS):
                sums[box, projection] /= sizes[box]
            for first in range(0, PROJECTIONS, _PROJECTIONS_AT_ONCE):
                for row in range(n_rows):
                    total = distances[row]
                    for projection in range(_PROJECTIONS_AT_ONCE):
                        apart = points[first + projection, row] - sums[box, first + projection]
                        total += apart * apart
                    distances[row] = total
            for row in range(n_rows):
                if distances[row] < least[row]:
                    owners[row], least[row] = box, distances[row]
    return owners
