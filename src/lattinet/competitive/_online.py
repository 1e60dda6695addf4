"""Kohonen's online rule, compiled: for each row, find the winner and move the units around it.

The search is exact, but it skips most of a large map. Each tile of units lies in a ball, and a
tile whose ball is further from the row than the best unit so far cannot hold the winner. That holds
with gaps too, since leaving out columns can only shrink a ball.

`gaps` is True or None. Numba compiles a loop apart for None, with no test for gaps left in it.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, Lanes, at_most, doubles, if_less, least, maximum, sqrt
from lattinet._kernels.threads import spans
from lattinet._kernels.units import empty_tiles, from_tiles, load, prefetch, store, to_tiles
from lattinet._progress import progress
from lattinet.competitive._distances import Points
from lattinet.competitive._grid import Grid, GridLayout

_ENTRIES_A_CALL = 2**30  # Under a second, so that Ctrl-C and the progress bar get their turn.
_STEPS_A_SHUFFLE = 2**16  # A small table's epochs are shuffled together, to save calls.
# On fewer tiles than this, the balls cost more than they save.
_LEAST_TILES_FOR_BALLS = 10
# A ball is always wide enough. It is centred again only to make it tighter.
_STEPS_BETWEEN_CENTRINGS = 256
_ROUNDING = 1 + 1e-9  # Slack, so that rounding never skips a tile that matters.
# Units chase this in place of zero. Weights that decayed further would be subnormal, and slow.
_NEARLY_ZERO = 1e-130


class Schedule(NamedTuple):
    """Over `length` steps the rate falls in a line and the radius as a square. Then both hold."""

    length: float
    first_rate: float
    last_rate: float
    first_radius: float
    last_radius: float


def train(
    points: Points,
    weights: np.ndarray,
    grid: Grid,
    schedule: Schedule,
    steps: range,
    shuffler: np.random.Generator | None,
    *,
    spherical: bool,
) -> np.ndarray:
    """Give the weights after these steps of the schedule, which cycle through the rows."""
    rows, gaps = points.values, points.has_gaps or None
    tiles = to_tiles(weights[grid.order], np.nan)
    balls = empty_tiles(len(tiles), rows.shape[1] + 2)
    balls.fill(np.nan)
    done = steps.start
    plan = Schedule._make(map(float, schedule))  # Whole numbers would compile another loop.
    with progress("Training the map", len(steps)) as advance:
        while left := steps.stop - done:
            n_epochs = -(-min(left, _STEPS_A_SHUFFLE) // len(rows))
            orders = np.arange(len(rows))[None].repeat(n_epochs, axis=0)
            order = (shuffler.permuted(orders, axis=1) if shuffler else orders).ravel()[:left]
            for part in spans(len(order), max(1, _ENTRIES_A_CALL // tiles.size)):
                _learn(rows, gaps, order[part], tiles, balls, spherical, grid.layout, plan, done)
                done += part.stop - part.start
                advance(part.stop - part.start)
    trained = np.empty_like(weights)
    trained[grid.order] = from_tiles(tiles, len(weights))
    trained[np.abs(trained) < _NEARLY_ZERO * 1e10] = 0
    return trained


@compiled(_nrt=False)
def _learn(
    rows: np.ndarray,
    gaps: bool | None,
    order: np.ndarray,
    tiles: np.ndarray,
    balls: np.ndarray,
    spherical: bool,
    layout: GridLayout,
    schedule: Schedule,
    done: int,
) -> None:
    """`tiles` has the weights. `balls` has each tile's centre, radius and distance from the row."""
    places, boxes, squash = layout.places, layout.boxes, layout.squash
    last_rate, last_radius = schedule.last_rate, schedule.last_radius
    use_balls = len(tiles) >= _LEAST_TILES_FOR_BALLS
    for step in range(len(order)):
        if use_balls and step % _STEPS_BETWEEN_CENTRINGS == 0:
            _centre_balls(tiles, balls)
        for column in range(0, min(rows.shape[1], 128), 8):
            prefetch(rows, order[min(step + 2, len(order) - 1)], column)
        row = rows[order[step]]
        winner = _winner(row, gaps, tiles, balls, use_balls)
        home, lane = winner // WIDTH, winner % WIDTH

        left = max(1 - (done + step) / schedule.length, 0.0)
        rate = last_rate + (schedule.first_rate - last_rate) * left
        reach = 1 + last_radius + (schedule.first_radius - last_radius) * left * left
        reach *= reach
        x, y = places[home, 0, lane], places[home, 1, lane]
        for group in range(len(boxes)):
            across = maximum(maximum(load(boxes, group, 0) - x, x - load(boxes, group, 2)), 0.0)
            down = maximum(maximum(load(boxes, group, 1) - y, y - load(boxes, group, 3)), 0.0)
            near = at_most(across * across + down * down * squash, reach / _ROUNDING)
            while near:
                tile = group * WIDTH + trailing_zeros(near)
                near &= near - 1
                across, down = load(places, tile, 0) - x, load(places, tile, 1) - y
                closeness = maximum(reach - (across * across + down * down * squash), 0.0)
                rates = closeness * closeness * (rate / (reach * reach))
                for column in range(len(row)):
                    if gaps is None or not np.isnan(row[column]):
                        weights = load(tiles, tile, column)
                        pull = (row[column] + _NEARLY_ZERO) - weights
                        store(tiles, tile, column, weights + rates * pull)
                if spherical:
                    _normalise(tiles, tile, rates, row)
                if use_balls:
                    _measure_ball(tiles, tile, balls)


@inner(forceinline=True)
def _winner(
    row: np.ndarray, gaps: bool | None, tiles: np.ndarray, balls: np.ndarray, use_balls: bool
) -> int:
    """Give the nearest unit's place among the tiles, starting from the likeliest tile."""
    width, first, nearest = len(row), 0, np.inf
    for group in range(len(balls) if use_balls else 0):
        distances = sqrt(_squared_distances(row, gaps, balls, group))
        store(balls, group, width + 1, distances)
        nearest, first = _keep_least(nearest, first, distances, group)
    lowest, winner = _keep_least(np.inf, first, _squared_distances(row, gaps, tiles, first), first)
    for group in range(len(balls)):
        if use_balls:
            limit = (load(balls, group, width) + np.sqrt(lowest)) * _ROUNDING
            rivals = at_most(load(balls, group, width + 1), limit)
        else:
            rivals = (1 << len(tiles)) - 1
        while rivals:
            tile = group * WIDTH + trailing_zeros(rivals)
            rivals &= rivals - 1
            if tile != first:
                squares = _squared_distances(row, gaps, tiles, tile)
                lowest, winner = _keep_least(lowest, winner, squares, tile)
    return winner


@inner(forceinline=True)
def _keep_least(lowest: float, place: int, values: Lanes, tile: int) -> tuple[float, int]:
    """Update a running minimum and its place, with no branch: one would be unpredictable."""
    low = least(values)
    here = tile * WIDTH + trailing_zeros(at_most(values, low))
    return min(low, lowest), place + ((here - place) & -np.int64(low < lowest))


@inner(forceinline=True)
def _squared_distances(row: np.ndarray, gaps: bool | None, tiles: np.ndarray, tile: int) -> Lanes:
    squares = doubles(0.0)
    for column in range(len(row)):
        if gaps is None or not np.isnan(row[column]):
            difference = load(tiles, tile, column) - row[column]
            squares = squares + difference * difference
    return squares


@inner(forceinline=True)
def _normalise(tiles: np.ndarray, tile: int, rates: Lanes, row: np.ndarray) -> None:
    """Put the units that moved back on the sphere. One that landed at its centre takes the row."""
    squares = doubles(0.0)
    for column in range(len(row)):
        squares = squares + load(tiles, tile, column) * load(tiles, tile, column)
    scales = if_less(0.0, rates, 1.0 / sqrt(squares), 1.0)
    for column in range(len(row)):
        scaled = load(tiles, tile, column) * scales
        store(tiles, tile, column, if_less(squares, 1e-30, row[column], scaled))


@inner
def _centre_balls(tiles: np.ndarray, balls: np.ndarray) -> None:
    for tile in range(len(tiles)):
        size = 0
        while size < WIDTH and not np.isnan(tiles[tile, 0, size]):
            size += 1
        for column in range(tiles.shape[1]):
            total = 0.0
            for lane in range(size):
                total += tiles[tile, column, lane]
            balls[tile // WIDTH, column, tile % WIDTH] = total / size
        _measure_ball(tiles, tile, balls)


@inner(forceinline=True)
def _measure_ball(tiles: np.ndarray, tile: int, balls: np.ndarray) -> None:
    ball = balls[tile // WIDTH, :, tile % WIDTH]
    squares = _squared_distances(ball[: tiles.shape[1]], None, tiles, tile)
    ball[tiles.shape[1]] = np.sqrt(-least(0.0 - squares))
