"""The two iterative solvers: the paper's gradient rule, and the fuzzy delta rule."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._progress import progress
from lattinet.fuzzy._bits import fires, pack, respond, to_bits
from lattinet.fuzzy._problem import Problem

_ENTRIES_A_CALL = 2**27  # Under a second, so that Ctrl-C and the progress bar get their turn.
_HISTORY_ENTRIES = 2**17  # The history then adds about a megabyte to a model file.
_RUNNING, _SOLVED, _STUCK = range(3)

# The places in the array of counts that the compiled loop keeps between calls.
_EPOCHS, _UPDATES, _LAST_UPDATE, _STATE, _BEST_SCORE, _RECORDS, _STRIDE = range(7)


class Run(NamedTuple):
    """Weights have the feedback weight as their last entry."""

    best: np.ndarray
    solved: bool
    history: np.ndarray
    history_steps: np.ndarray
    stuck: bool = False
    n_epochs: int = 0
    n_updates: int = 0


class _Setup(NamedTuple):
    """A `Problem`'s arrays, and the rule to learn them by."""

    rows: np.ndarray
    bits: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    ordered: bool
    delta: bool
    rate: float
    shuffled: bool


class _Learner(NamedTuple):
    """What the loop writes. `mask` is the weights as bits, and `before` is them an epoch ago."""

    weights: np.ndarray
    mask: np.ndarray
    best: np.ndarray
    before: np.ndarray
    answers: np.ndarray
    counts: np.ndarray
    history: np.ndarray
    steps: np.ndarray


def train(
    problem: Problem,
    start: np.ndarray,
    *,
    delta: bool,
    rate: float,
    max_epochs: int,
    shuffler: np.random.Generator | None,
) -> Run:
    """Run epochs until the problem is solved, training repeats itself, or they are used up."""
    rows, order = problem.table.values, np.arange(len(problem.starts) - 1)
    capacity = 2 * max(32, min(2048, _HISTORY_ENTRIES // len(start) // 2))
    history, steps = np.empty((capacity, len(start))), np.zeros(capacity, np.int64)
    history[0] = start
    counts = np.zeros(7, np.int64)
    counts[_BEST_SCORE], counts[_RECORDS], counts[_STRIDE] = np.iinfo(np.int64).max, 1, 1
    setup = _Setup(
        rows=rows,
        bits=problem.bits,
        targets=problem.targets,
        starts=problem.starts,
        ordered=problem.ordered,
        delta=delta,
        rate=float(rate),
        shuffled=shuffler is not None,
    )
    learner = _Learner(
        weights=start.copy(),
        mask=to_bits(start[:-1]),
        best=start.copy(),
        before=start.copy(),
        answers=np.empty(len(rows), np.bool_),
        counts=counts,
        history=history,
        steps=steps,
    )
    # Shuffled orders are drawn ahead, so few at a time: the run may end before it needs them.
    batch = max(1, 2**12 // len(order) if shuffler else _ENTRIES_A_CALL // (rows.size + 64))
    status = _RUNNING
    with progress("Training", max_epochs) as advance:
        while status == _RUNNING and (n_epochs := min(batch, max_epochs - counts[_EPOCHS])):
            orders = order[None]
            if shuffler:
                orders = shuffler.permuted(orders.repeat(n_epochs, axis=0), axis=1)
            status = _run_epochs(setup, learner, orders, n_epochs)
            advance(n_epochs)
    history, steps = history[: counts[_RECORDS]], steps[: counts[_RECORDS]]
    if steps[-1] != counts[_LAST_UPDATE]:
        history = np.vstack([history, learner.weights])
        steps = np.append(steps, counts[_LAST_UPDATE])
    return Run(
        best=learner.best,
        solved=status == _SOLVED,
        history=history.copy(),
        history_steps=steps.copy(),
        stuck=status == _STUCK,
        n_epochs=int(counts[_EPOCHS]),
        n_updates=int(counts[_UPDATES]),
    )


@compiled(_nrt=False)
def _run_epochs(setup: _Setup, learner: _Learner, orders: np.ndarray, n_epochs: int) -> int:
    targets, ordered, delta = setup.targets, setup.ordered, setup.delta
    weights, counts, answers = learner.weights, learner.counts, learner.answers
    for epoch in range(n_epochs + 1):
        # Judge the starting weights once, and then those at the end of each epoch.
        moved = True
        if epoch:
            state = counts[_STATE]
            _run_epoch(setup, learner, orders[(epoch - 1) % len(orders)])
            moved = _copy(weights, learner.before) or state != counts[_STATE]
        elif counts[_EPOCHS]:
            continue
        latch = weights[-1] >= 0.5
        respond(setup.bits, setup.starts, learner.mask, latch, answers)
        n_errors, n_negatives = 0, 0
        for row in range(len(answers)):
            n_errors += answers[row] != targets[row]
            n_negatives += not targets[row]
        # Independent rows are solved only once the feedback cannot carry one into the next.
        score = 2 * n_errors + (latch and not ordered and 0 < n_negatives < len(answers))
        if score <= counts[_BEST_SCORE]:
            counts[_BEST_SCORE] = score
            _copy(weights, learner.best)
        if score == 0:
            return _SOLVED
        if not moved and (not setup.shuffled or (delta and (ordered or not latch or score > 1))):
            return _STUCK
    return _RUNNING


@compiled(_nrt=False)
def _run_epoch(setup: _Setup, learner: _Learner, order: np.ndarray) -> None:
    rows, bits, targets, starts = setup.rows, setup.bits, setup.targets, setup.starts
    ordered, delta, rate = setup.ordered, setup.delta, setup.rate
    weights, mask, counts = learner.weights, learner.mask, learner.counts
    width, step, state = rows.shape[1], counts[_EPOCHS] * len(rows), counts[_STATE] != 0
    for sequence in order:
        state = state and not ordered
        for row in range(starts[sequence], starts[sequence + 1]):
            step += 1
            latched = state & (weights[width] >= 0.5)
            output, target = fires(bits, row, mask) | latched, targets[row]
            if output != target and (output or not delta):
                if delta:
                    for j in range(width):
                        drop = rate if min(weights[j], rows[row, j]) >= 0.5 else 0.0
                        weights[j] = max(weights[j] - drop, 0.0)
                else:
                    signed_rate = rate if target else -rate
                    for j in range(width):
                        moved = weights[j] + signed_rate * (rows[row, j] - 0.5)
                        weights[j] = min(max(moved, 0.0), 1.0)
                if output and (latched if delta else state):
                    weights[width] = max(weights[width] - rate, 0.0)
                pack(weights[:width], mask)
                counts[_UPDATES] += 1
                counts[_LAST_UPDATE] = step
                if counts[_UPDATES] & (counts[_STRIDE] - 1) == 0:
                    _record(weights, counts, learner.history, learner.steps)
            # Fed its own false alarms, the delta rule would undo a latch that the targets need.
            state = target if delta and ordered else output
    counts[_EPOCHS] += 1
    counts[_STATE] = state and not ordered


@compiled(_nrt=False)
def _record(
    weights: np.ndarray, counts: np.ndarray, history: np.ndarray, steps: np.ndarray
) -> None:
    """Add to the history. When it is full, drop every other record and record half as often."""
    if counts[_RECORDS] == len(history):
        counts[_RECORDS] //= 2
        counts[_STRIDE] *= 2
        for record in range(counts[_RECORDS]):
            _copy(history[2 * record], history[record])
            steps[record] = steps[2 * record]
    _copy(weights, history[counts[_RECORDS]])
    steps[counts[_RECORDS]] = counts[_LAST_UPDATE]
    counts[_RECORDS] += 1


@compiled(_nrt=False)
def _copy(source: np.ndarray, destination: np.ndarray) -> bool:
    """Copy, and say whether that changed anything."""
    changed = False
    for index in range(len(source)):
        changed |= destination[index] != source[index]
        destination[index] = source[index]
    return changed
