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

# What the compiled loop keeps between calls. One in `stride` updates is recorded.
_COUNTS = "epochs", "updates", "last_update", "state", "best_score", "records", "stride"
_TALLY = np.dtype([(name, np.int64) for name in _COUNTS])


class Run(NamedTuple):
    """Weights have the feedback weight as their last entry."""

    best: np.ndarray
    solved: bool
    history: np.ndarray
    history_steps: np.ndarray
    stuck: bool = False
    n_epochs: int = 0
    n_updates: int = 0


class _Learner(NamedTuple):
    """A `Problem`'s arrays, the rule to learn them by, and then what the loop writes."""

    rows: np.ndarray
    bits: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    ordered: bool
    delta: bool
    rate: float
    shuffled: bool
    weights: np.ndarray
    mask: np.ndarray  # The weights as bits.
    best: np.ndarray
    before: np.ndarray  # The weights an epoch ago.
    answers: np.ndarray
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
    tally = np.array([(0, 0, 0, 0, 2**62, 1, 1)], _TALLY)[0]
    learner = _Learner(
        rows=rows,
        bits=problem.bits,
        targets=problem.targets,
        starts=problem.starts,
        ordered=problem.ordered,
        delta=delta,
        rate=float(rate),
        shuffled=shuffler is not None,
        weights=start.copy(),
        mask=to_bits(start[:-1]),
        best=start.copy(),
        before=start.copy(),
        answers=np.empty(len(rows), np.bool_),
        history=history,
        steps=steps,
    )
    # Shuffled orders are drawn ahead, so few at a time: the run may end before it needs them.
    batch = max(1, 2**12 // len(order) if shuffler else _ENTRIES_A_CALL // (rows.size + 64))
    status = _RUNNING
    with progress("Training", max_epochs) as advance:
        while status == _RUNNING and (n_epochs := min(batch, max_epochs - tally["epochs"])):
            orders = order[None]
            if shuffler:
                orders = shuffler.permuted(orders.repeat(n_epochs, axis=0), axis=1)
            status = _run_epochs(learner, tally, orders, n_epochs)
            advance(n_epochs)
    history, steps = history[: tally["records"]], steps[: tally["records"]]
    if steps[-1] != tally["last_update"]:
        history = np.vstack([history, learner.weights])
        steps = np.append(steps, tally["last_update"])
    return Run(
        best=learner.best,
        solved=status == _SOLVED,
        history=history.copy(),
        history_steps=steps.copy(),
        stuck=status == _STUCK,
        n_epochs=int(tally["epochs"]),
        n_updates=int(tally["updates"]),
    )


@compiled(_nrt=False)
def _run_epochs(learner: _Learner, tally: np.record, orders: np.ndarray, n_epochs: int) -> int:
    targets, ordered, delta = learner.targets, learner.ordered, learner.delta
    weights, answers = learner.weights, learner.answers
    for epoch in range(n_epochs + 1):
        # Judge the starting weights once, and then those at the end of each epoch.
        moved = True
        if epoch:
            state = tally["state"]
            _run_epoch(learner, tally, orders[(epoch - 1) % len(orders)])
            moved = _copy(weights, learner.before) or state != tally["state"]
        elif tally["epochs"]:
            continue
        latch = weights[-1] >= 0.5
        respond(learner.bits, learner.starts, learner.mask, latch, answers)
        n_errors, n_negatives = 0, 0
        for row in range(len(answers)):
            n_errors += answers[row] != targets[row]
            n_negatives += not targets[row]
        # Independent rows are solved only once the feedback cannot carry one into the next.
        score = 2 * n_errors + (latch and not ordered and 0 < n_negatives < len(answers))
        if score <= tally["best_score"]:
            tally["best_score"] = score
            _copy(weights, learner.best)
        if score == 0:
            return _SOLVED
        if not moved and (not learner.shuffled or (delta and (ordered or not latch or score > 1))):
            return _STUCK
    return _RUNNING


@compiled(_nrt=False)
def _run_epoch(learner: _Learner, tally: np.record, order: np.ndarray) -> None:
    rows, bits, targets, starts = learner.rows, learner.bits, learner.targets, learner.starts
    ordered, delta, rate = learner.ordered, learner.delta, learner.rate
    weights, mask = learner.weights, learner.mask
    width, step, state = rows.shape[1], tally["epochs"] * len(rows), tally["state"] != 0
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
                tally["updates"] += 1
                tally["last_update"] = step
                if tally["updates"] & (tally["stride"] - 1) == 0:
                    _record(weights, tally, learner.history, learner.steps)
            # Fed its own false alarms, the delta rule would undo a latch that the targets need.
            state = target if delta and ordered else output
    tally["epochs"] += 1
    tally["state"] = state and not ordered


@compiled(_nrt=False)
def _record(weights: np.ndarray, tally: np.record, history: np.ndarray, steps: np.ndarray) -> None:
    """Add to the history. When it is full, drop every other record and record half as often."""
    if tally["records"] == len(history):
        tally["records"] //= 2
        tally["stride"] *= 2
        for record in range(tally["records"]):
            _copy(history[2 * record], history[record])
            steps[record] = steps[2 * record]
    _copy(weights, history[tally["records"]])
    steps[tally["records"]] = tally["last_update"]
    tally["records"] += 1


@compiled(_nrt=False)
def _copy(source: np.ndarray, destination: np.ndarray) -> bool:
    """Copy, and say whether that changed anything."""
    changed = False
    for index in range(len(source)):
        changed |= destination[index] != source[index]
        destination[index] = source[index]
    return changed
