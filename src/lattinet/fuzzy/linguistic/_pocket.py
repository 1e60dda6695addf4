"""The second-order perceptron's epochs over rows and rules, with its pocket."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.units import count_ones, empty_tiles, to_tiles
from lattinet._progress import progress
from lattinet.fuzzy.linguistic._boxes import Search, find_breach
from lattinet.fuzzy.linguistic._quadratics import learn_tile, mistakes

# Work is counted in multiplications, with a fixed charge for each step, so that the limits do not
# depend on the machine. A billion takes under a second.
_STEP = 40
_MOST_WORK, _WORK_A_CALL = 5e9, 2e8
_ENFORCING_AN_EPOCH, _ENFORCING_AT_LAST = 2e6, 2e9
# On a large noisy table the pocket needs this many candidates, however hopeless separation is.
_FEWEST_EPOCHS = 30
# After the paper's step, of a box's level, come steps a little longer than would just make it hold.
# Full steps would have to grow the weights for ever so long to fit between rules that nearly meet.
_JUDGING, _STEPPING, _ENFORCING = np.arange(3)  # Numba would compile a loop for each plain int.
_OVERSHOOT, _LEAST_RATE = 1.5, 1e-4
# `pushed` is the sum of the updates' rates. `broken` and `wrong` are the pocket's faults.
_TALLY = np.dtype([(name, float) for name in ("epochs", "pushed", "work", "broken", "wrong")])


class Boxes(NamedTuple):
    """The rules' cuts, with the constant 1 as their first column."""

    lows: np.ndarray
    highs: np.ndarray
    levels: np.ndarray
    codes: np.ndarray


class PocketRun(NamedTuple):
    """`broken` is by box. `is_final` is False if more epochs might have separated the set."""

    weights: np.ndarray
    broken: np.ndarray
    n_epochs: int
    is_final: bool


class _Learner(NamedTuple):
    """`tiles` has the rows and then their classes. `mean` is the weights' mean over time."""

    tiles: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    pocket: np.ndarray
    scores: np.ndarray
    row: np.ndarray
    boxes: Boxes
    broken: np.ndarray
    search: Search
    tally: np.record


def train(
    rows: np.ndarray,
    codes: np.ndarray,
    boxes: Boxes,
    n_classes: int,
    *,
    margin: float,
    max_epochs: int | None,
) -> PocketRun:
    """Run epochs until all is right, or no quadratic can have the `margin`, or time is up."""
    width = rows.shape[1]
    weights, mean, pocket = np.zeros((3, n_classes, width, width))
    tally = np.zeros(1, _TALLY).view(np.recarray)[0]
    tally.broken = tally.wrong = np.inf
    learner = _Learner(
        tiles=to_tiles(np.column_stack([rows, codes]), np.nan),
        weights=weights,
        mean=mean,
        pocket=pocket,
        scores=empty_tiles(1, n_classes),
        row=np.empty(width),
        boxes=boxes,
        broken=np.zeros(len(boxes.codes), np.bool_),
        search=Search.for_width(width),
        tally=tally,
    )
    is_final = False
    last_epoch, most_work = (max_epochs, np.inf) if max_epochs else (np.inf, _MOST_WORK)
    with progress("Training", None) as advance:
        while not is_final and tally.epochs < last_epoch:
            if tally.work > most_work and tally.epochs >= _FEWEST_EPOCHS:
                break
            before = tally.epochs
            is_final = _run_epochs(learner, margin, float(last_epoch))
            advance(tally.epochs - before)
    if tally.broken or tally.wrong:
        _enforce_rules(mean, learner, _ENFORCING_AT_LAST)
        _offer(mean, learner)
    _present_boxes(pocket, learner, _JUDGING)
    return PocketRun(pocket.copy(), learner.broken, int(tally.epochs), is_final)


@compiled(_nrt=False)
def _run_epochs(learner: _Learner, margin: float, last_epoch: float) -> bool:
    weights, tally = learner.weights, learner.tally
    pause = tally.work + _WORK_A_CALL
    while tally.epochs < last_epoch and tally.work < pause:
        _present_rows(learner)
        if _present_boxes(weights, learner, _STEPPING):
            _enforce_rules(weights, learner, _ENFORCING_AN_EPOCH)
        tally.epochs += 1
        _offer(weights, learner)
        # On noisy rows the mean is far steadier than the last weights.
        _offer(learner.mean, learner)
        squares = 0.0
        for weight in weights.flat:
            squares += weight * weight
        # Each update adds its rate times the margin, or more, along a separator of length 1.
        # So weights that are shorter than that prove that there is none.
        hopeless = np.sqrt(squares) < margin * tally.pushed
        if (hopeless and tally.epochs >= _FEWEST_EPOCHS) or tally.broken + tally.wrong == 0:
            return True
    return False


@inner
def _present_rows(learner: _Learner) -> None:
    tiles, weights, mean, tally = learner.tiles, learner.weights, learner.mean, learner.tally
    for tile in range(len(tiles)):
        n_updates = learn_tile(weights, tiles, tile, learner.scores, learner.row)
        tally.pushed += n_updates
        tally.work += (1 + n_updates) * _work_a_tile(learner)
        fraction = 1 / (tally.epochs * len(tiles) + tile + 1)
        for i in range(np.uintp(weights[0].size * (len(weights) == 2)), np.uintp(weights.size)):
            mean.flat[i] += (weights.flat[i] - mean.flat[i]) * fraction


@inner(forceinline=True)
def _work_a_tile(learner: _Learner) -> int:
    return len(learner.weights) * (learner.tiles.shape[1] - 1) ** 2 // 2 + _STEP


@compiled(_nrt=False)
def _present_boxes(weights: np.ndarray, learner: _Learner, mode: np.integer) -> float:
    """Flag the boxes in which a rival class may draw level, and give the sum of their levels."""
    boxes, broken, search, tally = learner.boxes, learner.broken, learner.search, learner.tally
    n_classes, width, levels = len(weights), len(search.hessian), 0.0
    for box in range(len(broken)):
        own, level, broken[box] = boxes.codes[box], boxes.levels[box], False
        for rival in range(n_classes):
            if rival == own:
                continue
            for i in range(width):
                for j in range(i, width):
                    lead = (weights[own, i, j] - weights[rival, i, j]) * (1 + (i == j))
                    search.hessian[i, j] = search.hessian[j, i] = lead
            found, n_pieces = find_breach(search, boxes.lows[box], boxes.highs[box])
            tally.work += (n_pieces + 1) * (2 * width * width + _STEP)
            broken[box] |= found
            if found and mode != _JUDGING:
                tally.pushed += _step_along(search.products, weights, own, rival, level, mode)
        levels += level * broken[box]
    return levels


@inner
def _step_along(
    products: np.ndarray, weights: np.ndarray, own: int, rival: int, rate: float, mode: np.integer
) -> float:
    """Learn the point of a box that the search found, and give the rate used."""
    n_classes, width = len(weights), len(products)
    length = square = lead = 0.0
    for i in range(width):
        length += products[i, i]
        for j in range(i, width):
            square += products[i, j] ** 2
            lead += (weights[own, i, j] - weights[rival, i, j]) * products[i, j]
    if mode == _ENFORCING:
        rate = _OVERSHOOT * -lead * length / square / (1 + (n_classes > 2)) + _LEAST_RATE
    for code, step in ((own, rate / length), (rival, -rate / length)):
        for i in range(width if code or n_classes > 2 else 0):
            for j in range(i, width):
                weights[code, i, j] += step * products[i, j]
    return rate


@compiled(_nrt=False)
def _enforce_rules(weights: np.ndarray, learner: _Learner, most_work: float) -> None:
    """Rules outrank rows, so present them alone until they hold."""
    enough = learner.tally.work + most_work
    while learner.tally.work < enough:
        if not _present_boxes(weights, learner, _ENFORCING):
            return


@compiled(_nrt=False)
def _offer(weights: np.ndarray, learner: _Learner) -> None:
    """Pocket weights that break less of the rules, or as much and get fewer rows wrong."""
    n_wrong, tally = 0, learner.tally
    for tile in range(len(learner.tiles)):
        n_wrong += count_ones(mistakes(weights, learner.tiles, tile, learner.scores))
        tally.work += _work_a_tile(learner)
        if n_wrong >= tally.wrong and not tally.broken:
            return
    broken = _present_boxes(weights, learner, _JUDGING)
    if broken < tally.broken or (broken == tally.broken and n_wrong < tally.wrong):
        tally.broken, tally.wrong = broken, n_wrong
        for i in range(weights.size):
            learner.pocket.flat[i] = weights.flat[i]
