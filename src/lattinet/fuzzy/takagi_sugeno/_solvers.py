"""The two ways to train a system: the paper's batch descent, and Adam."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._base.stopping import train_in_step
from lattinet._progress import progress
from lattinet.errors import InputError
from lattinet.fuzzy.takagi_sugeno._system import Examples, System

_FIRST_PULL = 0.7  # Centres start at rows, drawn this far from the middle so that all have company.
_FIRST_RATE = 8.0  # Of batch descent, which halves it until the loss never rises.
_ROUNDING = 1e-12  # A rise in the loss that is not real. The loss starts near 1/2.
_ADAM_RATE, _BATCH_ROWS, _ROUND_STEPS = 0.04, 128, 20
_PATIENCE, _TOLERANCE = 12, 2e-3
_RECENT_SHARE = 0.08  # Of the steps so far, over which the weights are averaged.
# The pull of a set toward "any value", times the root of the batch's share of the rows. It removes
# the columns that a rule has no use for, which guards against noise and keeps the rule short.
_LASSO = 0.12
N_STARTS, _TRIAL_STEPS = 4, 100  # A few rules often settle badly, which shows early.
_JUDGED_ROWS = 1024  # Enough held-out rows to tell when to stop.
_SAMPLE_ROWS = 4096


class TrainedSystem(NamedTuple):
    system: System
    losses: list[float]
    rate: float
    n_steps: int


def first_system(
    examples: Examples, n_rules: int, rng: np.random.Generator, *, normalized: bool
) -> System:
    """Spread the centres as k-means++ does, and give each rule the mean target around it."""
    sample = examples.take(rng.permutation(len(examples.targets))[:_SAMPLE_ROWS])
    points, centres = sample.powers[:, 1].clip(-3, 3), []
    distances = np.full(len(points), np.inf)
    for _ in range(n_rules):
        lottery = np.minimum(distances + 1e-9, 1e9) / rng.standard_exponential(len(points))
        centres.append(points[lottery.argmax()])
        distances = np.minimum(distances, ((points - centres[-1]) ** 2).sum(axis=1))
    n_inputs = points.shape[1]
    # With few inputs the rules can tile the space. With many, each must be wide to fire at all.
    sharpness = (n_rules ** (1 / n_inputs) / (2 * n_inputs**0.5)) if n_inputs else 0.0
    pull = _FIRST_PULL + (1 - _FIRST_PULL) / max(n_inputs, 1)
    columns = pull * np.array(centres), np.full((n_rules, n_inputs), sharpness), np.zeros(n_rules)
    system = System(np.column_stack(columns), normalized)
    firing = system.firing(sample.powers)
    shares = firing * sample.weights[:, None]
    reach = np.einsum("nr,n->r", shares, firing.sum(axis=1))
    system.consequents[:] = np.einsum("nr,n->r", shares, sample.targets) / (reach + 1e-9)
    return system


def descend(start: System, examples: Examples, rate: float | None, n_steps: int) -> TrainedSystem:
    """Batch descent at one constant rate. Without one, halve it and start again on any rise."""
    trial = _FIRST_RATE if rate is None else rate
    system, losses = start, [np.inf]
    with progress("Descending", None) as advance, np.errstate(over="ignore", invalid="ignore"):
        while True:
            loss, gradient = system.gradient(examples)
            if rate is None and not loss <= losses[-1] + _ROUNDING:
                system, losses, trial = start, [np.inf], trial / 2
                continue
            if not np.isfinite(loss):
                raise InputError(
                    f"Training diverged at learning_rate={rate}. Lower it, or give None."
                )
            losses.append(loss)
            if len(losses) > n_steps + 1:
                return TrainedSystem(system, losses[1:], trial, n_steps)
            system = system._replace(parameters=system.parameters - trial * gradient)
            advance(1)


def adam(
    starts: Sequence[System],
    examples: Examples,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    rate: float | None,
    n_steps: int,
    rng: np.random.Generator,
) -> TrainedSystem:
    """Take the most promising start, find on held-out rows how long to train it, and then train
    it on all the rows for that long."""
    rate = _ADAM_RATE if rate is None else rate
    examples = examples._replace(powers=examples.powers.astype(np.float32))
    rows = rng.permutation(len(examples.targets))
    trials = [_Adam(start, examples, rows, rows[:_SAMPLE_ROWS], rate, rng) for start in starts]
    for trial in trials:
        trial.advance(min(_TRIAL_STEPS, n_steps))
    start = starts[int(np.argmin([trial.held_loss() for trial in trials]))]
    n_rounds, judges, n_judged = -(-n_steps // _ROUND_STEPS), [], 0
    for trained, held in splits:
        if len(held) and n_judged < _JUDGED_ROWS:
            held = rng.permutation(held)[:_SAMPLE_ROWS]
            judges.append(_Adam(start, examples, trained, held, rate, rng))
            n_judged += len(held)
    if judges:
        losses = train_in_step(
            judges,
            label="Training",
            most_rounds=n_rounds,
            patience=_PATIENCE,
            tolerance=_TOLERANCE,
            n_jobs=1,
        )
        n_rounds = max(int(np.argmin(losses)), 1)
    final = _Adam(start, examples, rows, rows[:_SAMPLE_ROWS], rate, rng)
    losses = [final.average.loss(final.held)]
    for _ in range(n_rounds):
        final.advance(min(_ROUND_STEPS, n_steps - final.n_steps))
        losses.append(final.average.loss(final.held))
    # The average only nears zero where the lasso has ended a set.
    final.average.sharpness[final.system.sharpness == 0] = 0
    return TrainedSystem(final.average, losses, rate, final.n_steps)


class _Adam:
    """A `stopping.Learner`."""

    def __init__(
        self,
        start: System,
        examples: Examples,
        trained: np.ndarray,
        held: np.ndarray,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        self.examples, self.trained, self.held = examples, trained, examples.take(held)
        self.system, self.average = (System(start.parameters.copy(), True) for _ in range(2))
        self.momentum, self.squares = np.zeros((2, *start.parameters.shape))
        self.rate, self.rng, self.n_steps = rate, rng, 0
        # A consequent outside the target's range would make its rule untrue wherever it fires.
        self.bounds = examples.targets.min(), examples.targets.max()
        self.lasso = rate * _LASSO * min(_BATCH_ROWS / len(trained), 1) ** 0.5

    def advance(self, n_steps: int = _ROUND_STEPS) -> None:
        parameters, sharpness, average = (
            self.system.parameters,
            self.system.sharpness,
            self.average.parameters,
        )
        for rows in self.trained[self.rng.integers(len(self.trained), size=(n_steps, _BATCH_ROWS))]:
            gradient = self.system.gradient(self.examples.take(rows))[1]
            self.n_steps += 1
            self.momentum += 0.1 * (gradient - self.momentum)
            self.squares += max(0.02, 1 / self.n_steps) * (gradient**2 - self.squares)
            parameters -= self.rate * self.momentum / (np.sqrt(self.squares) + 1e-12)
            sharpness -= sharpness.clip(-self.lasso, self.lasso)
            self.system.consequents.clip(*self.bounds, out=self.system.consequents)
            average += min(1 / (_RECENT_SHARE * self.n_steps), 1) * (parameters - average)

    def held_loss(self) -> float:
        return self.average.loss(self.held) * self.held.weights.sum()

    def keep(self) -> None:
        """Only the number of rounds is wanted."""
