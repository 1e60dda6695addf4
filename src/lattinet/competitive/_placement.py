"""Where the units of a Kohonen layer start, and how those that win no row are brought back."""

import math

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.lanes import WIDTH
from lattinet._kernels.product import Packed, product
from lattinet.competitive._distances import Points
from lattinet.competitive._grid import Grid

# The start only has to be untwisted, so rough axes from a few rows are enough.
_ROWS_FOR_AXES, _POWER_ITERATIONS = 256, 6
# k-means++ costs a pass over its rows for each unit, and tries this many rows as each.
_ROWS_TO_SCATTER, _TRIALS = 2048, 6
# Each round searches all the rows again. A vacancy moves one unit a round, so its hops fit in.
_REVIVAL_ROUNDS, _MOST_HOPS = 16, 6
# A revived unit stops once it is this much nearer to a row than the row's winner is.
_UNDERCUT = 0.95


def generator(
    random_state: int | np.random.RandomState | None, step: int = 0
) -> np.random.Generator:
    """A stream that depends on the seed and the step alone, so a saved model need not hold it."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**32, dtype=np.uint32))
    return np.random.default_rng(None if random_state is None else step << 32 | int(random_state))


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Scale rows to a length of 1. A row of zeros gives NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def start(points: Points, grid: Grid, rng: np.random.Generator, *, ordered: bool) -> np.ndarray:
    """Give the first weights, which are rows with any gaps at their column's mean."""
    rows = points.values
    if points.has_gaps:
        rows = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
    return (_ordered_start if ordered else _scattered_start)(rows, grid, rng)


def _ordered_start(rows: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Deal rows to the grid by their ranks along the data's two main axes.

    The map then starts untwisted and, outliers notwithstanding, with each unit among the data.
    """
    sample = rows[rng.permutation(len(rows))[: max(_ROWS_FOR_AXES, 2 * grid.size)]]
    scores = _principal_scores(sample - sample.mean(axis=0), rng)
    n_strips, depth = max(grid.height, grid.width), min(grid.height, grid.width)
    per_strip = -(-len(sample) // n_strips)
    strips = scores[0].argsort(kind="stable")[_spaced(len(sample), n_strips * per_strip)]
    strips = strips.reshape(n_strips, per_strip)
    ranks = scores[1][strips].argsort(axis=1, kind="stable")[:, _spaced(per_strip, depth)]
    chosen = strips[np.arange(n_strips)[:, None], ranks]
    return sample[(chosen if grid.height >= grid.width else chosen.T).ravel()]


def _principal_scores(centred: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Score rows on two principal axes, by power iteration.

    LAPACK would do it in a line, but its last digits depend on the number of threads.
    """
    centred, scores = centred / (np.abs(centred).max() or 1), []
    for axis in rng.standard_normal((2, centred.shape[1])):
        some = centred[:_ROWS_FOR_AXES]
        for _ in range(_POWER_ITERATIONS):
            axis = np.einsum("i,ij->j", np.einsum("ij,j->i", some, axis), some)
        axis /= math.hypot(*axis.tolist()) or 1
        scores.append(np.einsum("ij,j->i", centred, axis))
        centred = centred - scores[-1][:, None] * axis
    return scores


def _scattered_start(rows: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Pick rows that lie far apart, by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
    sample = rows[rng.permutation(len(rows))[: max(_ROWS_TO_SCATTER, 3 * grid.size)]]
    columns, chosen = Packed.of(sample.T), np.zeros(grid.size, np.intp)
    squares = product(sample[:1], columns, "sqeuclidean", 1)[0]
    for unit, draws in enumerate(rng.random((grid.size - 1, _TRIALS)), start=1):
        totals = squares.cumsum()
        trials = np.minimum(totals.searchsorted(draws * totals[-1], "right"), len(sample) - 1)
        options = np.minimum(product(sample[trials], columns, "sqeuclidean", 1), squares)
        best = options.sum(axis=1).argmin()
        chosen[unit], squares = trials[best], options[best]
    return _gathered(sample[chosen])[grid.order.argsort()]


def revive(
    points: Points, weights: np.ndarray, grid: Grid | None, spherical: bool, n_jobs: int | None
) -> np.ndarray:
    """Move units that win no row until they do, in place, and give each row's winner.

    On a `grid`, a unit may only take a row from a neighbour, which keeps the map in order. Without
    one, it goes to the row that is served worst. No row ends further from its winner.
    """
    rows, (labels, squares) = points.values, points.winners(weights, n_jobs)
    # With few rows to spare, so many vacancies would travel that they would disorder the map.
    most_hops = _MOST_HOPS if len(rows) >= 1.5 * len(weights) else 1
    for _ in range(_REVIVAL_ROUNDS if len(rows) >= len(weights) else 0):
        hits = np.bincount(labels, minlength=len(weights))
        if hits.all():
            break
        if grid is None:
            units = np.flatnonzero(hits == 0)[: np.count_nonzero(squares)]
            worst = rows[(-squares).argsort(kind="stable")[: len(units)]]
            weights[units] = np.where(np.isnan(worst), weights[units], worst)
        else:
            targets = _approach(rows, weights, grid.neighbours, labels, squares, hits, most_hops)
            [units] = (targets >= 0).nonzero()
        if not len(units):
            break
        if spherical:
            weights[units] = unit_length(weights[units])
        rivals, rival_squares = points.winners(weights[units], n_jobs)
        rivals = units[rivals]
        won = np.where(rivals < labels, rival_squares <= squares, rival_squares < squares)
        labels, squares = np.where(won, rivals, labels), np.minimum(squares, rival_squares)
    return labels


def _gathered(units: np.ndarray) -> np.ndarray:
    """Order units as the leaves of a k-d tree, so that the search can skip whole tiles."""
    if len(units) <= WIDTH:
        return units
    ranked = units[units[:, units.var(axis=0).argmax()].argsort(kind="stable")]
    middle = -(-len(units) // (2 * WIDTH)) * WIDTH
    return np.vstack([_gathered(ranked[:middle]), _gathered(ranked[middle:])])


def _spaced(length: int, number: int) -> np.ndarray:
    return np.arange(length, 2 * length * number, 2 * length) // (2 * number)


@compiled
def _approach(
    rows: np.ndarray,
    weights: np.ndarray,
    neighbours: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
    hits: np.ndarray,
    most_hops: int,
) -> np.ndarray:
    """Move each idle unit towards the row that it can win soonest. Give those rows, or -1.

    It takes only from a neighbour that is fewer `hops` than itself from a unit with rows to spare.
    So a vacancy among units that have one row each is passed along until it can be filled.
    """
    hops, targets = np.where(hits > 1, 0, most_hops), np.full(len(weights), -1)
    journeys = np.empty(len(weights))
    for _ in range(most_hops - 1):
        for unit in range(len(weights)):
            for other in neighbours[unit]:
                if hits[other]:
                    hops[unit] = min(hops[unit], hops[other] + 1)
    for row in range(len(rows)):
        if squares[row] == 0:
            continue
        for unit in neighbours[labels[row]]:
            if hits[unit] == 0 and hops[labels[row]] < hops[unit]:
                square, n_present = 0.0, 0
                for column in range(rows.shape[1]):
                    difference = rows[row, column] - weights[unit, column]
                    if not np.isnan(difference):
                        square, n_present = square + difference * difference, n_present + 1
                square *= rows.shape[1] / n_present
                journey = np.sqrt(square) - _UNDERCUT * np.sqrt(squares[row])
                if targets[unit] < 0 or journey < journeys[unit]:
                    targets[unit], journeys[unit] = row, journey
    for unit in range(len(weights)):
        row = targets[unit]
        if row < 0:
            continue
        for other in neighbours[labels[row]]:
            if other != unit and targets[other] == row:
                targets[other] = -1  # It must wait for the next round.
        fraction = journeys[unit] / (journeys[unit] + _UNDERCUT * np.sqrt(squares[row]))
        for column in range(rows.shape[1]):
            if not np.isnan(rows[row, column]):
                weights[unit, column] += fraction * (rows[row, column] - weights[unit, column])
    return targets
