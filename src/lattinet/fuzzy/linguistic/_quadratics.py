"""Scoring and learning rows, sixteen at a time.

Class k scores a row z by the sum of `weights[k, i, j] * z[i] * z[j]` over i <= j, where z starts
with a constant 1. Of two classes the first keeps weights of zero, which is the paper's one neuron.
A tile's last column holds its rows' classes.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import at_most, doubles, if_less, magnitude, maximum
from lattinet._kernels.units import add_product, empty_tiles, from_tiles, load, store, to_tiles


def score(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give each class's score for each row."""
    scores = empty_tiles(len(rows), len(weights))
    _score_all(np.ascontiguousarray(weights), to_tiles(rows), scores)
    return from_tiles(scores, len(rows))


@compiled(_nrt=False)
def _score_all(weights: np.ndarray, tiles: np.ndarray, scores: np.ndarray) -> None:
    for tile in range(len(tiles)):
        _score_tile(weights, tiles, tile, scores[tile:])


@inner(forceinline=True)
def _score_tile(weights: np.ndarray, tiles: np.ndarray, tile: int, scores: np.ndarray) -> None:
    n_classes, width, _ = weights.shape
    for code in range(n_classes):
        total = doubles(0.0)
        for i in range(np.uintp(width if code or n_classes > 2 else 0)):
            partial = doubles(0.0)
            for j in range(i, np.uintp(width)):  # Unsigned, so never counted from the end.
                partial = add_product(partial, load(tiles, tile, j), weights[code, i, j])
            total = total + partial * load(tiles, tile, i)
        store(scores, 0, code, total)


@inner(forceinline=True)
def mistakes(weights: np.ndarray, tiles: np.ndarray, tile: int, scores: np.ndarray) -> int:
    """Score a tile, and give a bit for each row whose own class is not ahead."""
    _score_tile(weights, tiles, tile, scores)
    return _behind(tiles, tile, scores)


@inner(forceinline=True)
def _behind(tiles: np.ndarray, tile: int, scores: np.ndarray) -> int:
    codes, own, rivals = load(tiles, tile, tiles.shape[1] - 1), doubles(np.nan), doubles(-np.inf)
    for code in range(scores.shape[1]):
        apart, scored = magnitude(codes - float(code)), load(scores, 0, code)
        own = if_less(apart, 0.5, scored, own)
        rivals = if_less(apart, 0.5, rivals, maximum(scored, rivals))
    return at_most(own, rivals)


@inner
def learn_tile(
    weights: np.ndarray, tiles: np.ndarray, tile: int, scores: np.ndarray, row: np.ndarray
) -> int:
    """Present a tile's rows one by one, and give the number of updates. `row` is spare room."""
    n_classes, width = len(weights), tiles.shape[1] - 1
    wrong, n_updates = mistakes(weights, tiles, tile, scores), 0
    while wrong:
        lane = trailing_zeros(wrong)
        own = int(tiles[tile, width, lane])
        rival = 0 if own else 1
        for other in range(n_classes):
            if other != own and scores[0, other, lane] > scores[0, rival, lane]:
                rival = other
        # A step along z moves x's score by the sum of z[i] x[i] z[j] x[j] over i <= j, which takes
        # one pass over the columns. So the tile need not be scored again.
        dots, moves, length = doubles(0.0), doubles(0.0), 0.0
        for i in range(width):
            row[i] = value = tiles[tile, i, lane]
            terms = load(tiles, tile, i) * value
            dots = dots + terms
            moves, length = moves + dots * terms, length + value * value
        for code, rate in ((own, 1 / length), (rival, -1 / length)):
            if code == 0 and n_classes == 2:
                continue
            store(scores, 0, code, load(scores, 0, code) + moves * rate)
            for i in range(width):
                step = rate * row[i]
                for j in range(np.uintp(i), np.uintp(width)):
                    weights[code, i, j] += step * row[j]
        wrong, n_updates = _behind(tiles, tile, scores) & (-2 << lane), n_updates + 1  # Later rows.
    return n_updates
