"""Scoring and learning rows, sixteen at a time.

Class k scores a row z by the sum of `weights[k, i, j] * z[i] * z[j]` over i <= j, where z starts
with a constant 1. Of two classes the first keeps weights of zero, which is the paper's one neuron.
A tile's last column holds its rows' classes.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, at_most, doubles, if_less, magnitude, maximum
from lattinet._kernels.units import add_product, empty_tiles, from_tiles, load, store, to_tiles
from lattinet._kernels.vector import aligned

# Each addition has to wait for the one before it, so this many sums are kept at a time.
_SUMS = 4


def zero_weights(n_classes: int, width: int) -> np.ndarray:
    """Make weights that are padded to whole blocks of sums and whole vectors."""
    weights = aligned((n_classes, width + -width % _SUMS, width + -width % WIDTH), np.float64)
    weights[:] = 0
    return weights


def score(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give each class's score for each row."""
    width, scores = rows.shape[1], empty_tiles(len(rows), len(weights))
    padded = zero_weights(len(weights), width)
    padded[:, :width, :width] = weights
    _score_all(padded, to_tiles(rows), width, scores)
    return from_tiles(scores, len(rows))


@compiled(_nrt=False)
def _score_all(weights: np.ndarray, tiles: np.ndarray, width: int, scores: np.ndarray) -> None:
    for tile in range(len(tiles)):
        _score_tile(weights, tiles, tile, width, scores, tile)


@inner(forceinline=True)
def _score_tile(
    weights: np.ndarray, tiles: np.ndarray, tile: int, width: int, scores: np.ndarray, place: int
) -> None:
    for code in range(len(weights)):
        total = doubles(0.0)
        for i in range(0, width if code or len(weights) > 2 else 0, _SUMS):
            a = b = c = d = doubles(0.0)
            block = weights[code, i:]
            for j in range(np.uintp(i), np.uintp(width)):  # Unsigned, so never from the end.
                column = load(tiles, tile, j)
                a, b = add_product(a, column, block[0, j]), add_product(b, column, block[1, j])
                c, d = add_product(c, column, block[2, j]), add_product(d, column, block[3, j])
            for offset, partial in enumerate((a, b, c, d)):
                total = total + partial * load(tiles, tile, min(i + offset, width - 1))
        store(scores, place, code, total)


@inner(forceinline=True)
def mistakes(weights: np.ndarray, tiles: np.ndarray, tile: int, scores: np.ndarray) -> int:
    """Score a tile, and give a bit for each row whose own class is not ahead."""
    _score_tile(weights, tiles, tile, tiles.shape[1] - 1, scores, 0)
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
