"""The two iterative solvers: the paper's gradient rule, and the fuzzy delta rule."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._progress import progress
from lattinet.fuzzy._problem import Problem, fires, outputs

_ENTRIES_A_CALL = 2**27  # Under a second, so that Ctrl-C and the progress bar get their turn.
_HISTORY_ENTRIES = 2**17  # The history then adds about a megabyte to a model file.
# What the compiled loop keeps between calls. One in `stride` updates is recorded.
_COUNTS = "epochs", "updates", "last_update", "state", "least_cost", "stuck", "records", "stride"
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


class _Task(NamedTuple):
    """A `Problem`'s arrays, and the rule to learn them by."""

    rows: np.ndarray
    high: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    ordered: bool
    delta: bool
    rate: float
    shuffled: bool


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
    arrays = rows, problem.high, problem.targets, problem.starts
    task = _Task(*arrays, problem.ordered, delta, float(rate), shuffler is not None)
    weights, best = start.copy(), start.copy()
    # A record is the weights, and then the step at which they were reached.
    capacity = 2 * max(32, min(2048, _HISTORY_ENTRIES // len(start) // 2))
    history = np.empty((capacity, len(start) + 1))
    history[0] = np.append(start, 0)
    tally = np.zeros(1, _TALLY)[0]
    tally["least_cost"], tally["records"], tally["stride"] = _cost(task, start), 1, 1
    # Shuffled orders are drawn ahead, so few at a time: the run may end before it needs them.
    batch = max(1, 2**12 // len(order) if shuffler else _ENTRIES_A_CALL // (rows.size + 64))
    with progress("Training", max_epochs) as advance:
        while tally["least_cost"] and not tally["stuck"] and tally["epochs"] < max_epochs:
            n_epochs, orders = min(batch, max_epochs - int(tally["epochs"])), order[None]
            if shuffler:
                orders = shuffler.permuted(orders.repeat(n_epochs, axis=0), axis=1)
            _run_epochs(task, orders, n_epochs, weights, best, tally, history)
            advance(n_epochs)
    n_epochs, n_updates, last_update, _, cost, stuck, n_records, _ = tally.item()
    history = history[:n_records]
    if history[-1, -1] != last_update:
        history = np.vstack([history, np.append(weights, last_update)])
    steps = history[:, -1].astype(np.int64)
    return Run(best, not cost, history[:, :-1].copy(), steps, bool(stuck), n_epochs, n_updates)


@compiled
def _cost(task: _Task, weights: np.ndarray) -> int:
    """Two for each wrong row, and one if the feedback could carry a row into an unrelated one."""
    answers, n_errors, n_positives = outputs(task.high, task.starts, weights), 0, 0
    for row, target in enumerate(task.targets):
        n_errors, n_positives = n_errors + (answers[row] != target), n_positives + target
    carries = weights[-1] >= 0.5 and not task.ordered and 0 < n_positives < len(answers)
    return 2 * n_errors + carries


@compiled
def _run_epochs(
    task: _Task,
    orders: np.ndarray,
    n_epochs: int,
    weights: np.ndarray,
    best: np.ndarray,
    tally: np.record,
    history: np.ndarray,
) -> None:
    """Keep the `best` weights at which an epoch ends."""
    before, counted = weights.copy(), weights >= 0.5
    for epoch in range(n_epochs):
        state = tally.state
        _run_epoch(task, orders[epoch % len(orders)], weights, counted, tally, history)
        moved, cost = _copy(weights, before) or state != tally.state, _cost(task, weights)
        if cost <= tally.least_cost:
            tally.least_cost = cost
            _copy(weights, best)
        # In another order the gradient rule may move again, and the delta rule may lose its latch.
        any_order = task.delta and (task.ordered or weights[-1] < 0.5 or cost > 1)
        tally.stuck = cost and not moved and (any_order or not task.shuffled)
        if tally.stuck or not cost:
            return


@inner
def _run_epoch(
    task: _Task,
    order: np.ndarray,
    weights: np.ndarray,
    counted: np.ndarray,
    tally: np.record,
    history: np.ndarray,
) -> None:
    """`counted` is kept equal to `weights >= 0.5`."""
    rows, high, targets, starts, ordered, delta, rate, _ = task
    width, step, state = rows.shape[1], tally.epochs * len(rows), tally.state != 0
    for sequence in order:
        state = state and not ordered
        for row in range(starts[sequence], starts[sequence + 1]):
            step, latched = step + 1, state & counted[width]
            output, target = fires(high, row, counted) | latched, targets[row]
            if output != target and (output or not delta):
                signed_rate = rate if target else -rate
                for j in range(width):
                    pull = high[row, j] & counted[j] if delta else rows[row, j] - 0.5
                    weights[j] = min(max(weights[j] + signed_rate * pull, 0.0), 1.0)
                if output and (latched if delta else state):
                    weights[width] = max(weights[width] - rate, 0.0)
                for j in range(width + 1):
                    counted[j] = weights[j] >= 0.5
                tally.updates, tally.last_update = tally.updates + 1, step
                if tally.updates & (tally.stride - 1) == 0:
                    _record(weights, tally, history)
            # Fed its own false alarms, the delta rule would undo a latch that the targets need.
            state = target if delta and ordered else output
    tally.epochs, tally.state = tally.epochs + 1, state and not ordered


@inner
def _record(weights: np.ndarray, tally: np.record, history: np.ndarray) -> None:
    """Add to the history. When it is full, drop every other record and record half as often."""
    if tally.records == len(history):
        tally.records, tally.stride = tally.records // 2, tally.stride * 2
        for record in range(tally.records):
            _copy(history[2 * record], history[record])
    _copy(weights, history[tally.records])
    history[tally.records, -1] = tally.last_update
    tally.records += 1


@inner
def _copy(source: np.ndarray, destination: np.ndarray) -> bool:
    """Copy, and say whether that changed anything."""
    changed = False
    for index in range(len(source)):
        changed |= destination[index] != source[index]
        destination[index] = source[index]
    return changed
