"""The paper's batch descent, and L-BFGS with its size and length chosen on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._base.stopping import train_in_step
from lattinet._kernels.compile import compiled
from lattinet._progress import progress
from lattinet.errors import InputError
from lattinet.fuzzy._blas import one_thread
from lattinet.fuzzy.takagi_sugeno._system import Examples, SquaredError, System, Terms

SAMPLE_ROWS = 4096

_FIRST_PULL = 0.7  # Centres start at rows, moved toward the mean so that each is near others.
_FIRST_RATE = 8.0  # Of batch descent, which halves it until the loss never rises.
_ROUNDING = 1e-12  # A rise in the loss that is not real. The loss starts near 1/2.

_MOST_ROWS = 20_000  # More tell little about a few hundred parameters.
_HELD_ROWS = 1024  # Enough to compare fits by. A small table uses every fold.
_FIRST_ROUND = 8  # Steps. Each later round adds half of the steps so far.
_LAST_ROUND = 100  # The fewest steps on all the rows.
_PATIENCE, _TOLERANCE = 3, 0.01
_MOST_EXCESS = 0.05  # Of held-out error, as a fraction, that fewer rules may ever cost.
# The strengths in `_penalty`, and the variance of a set's logarithm at which its ridge levels off.
_LASSO, _EFFECT_RIDGE, _CENTRE_RIDGE, _CONSTANT_RIDGE, _SLOPE_RIDGE = 0.3, 25.0, 0.1, 0.1, 1.0
_LARGE_EFFECT = 0.1
_FIRST_NOISE, _CLEAN_NOISE, _LEAST_NOISE = 0.3, 0.01, 1e-9  # Variances, where the target's is 1.
_MOST_SOLVED = 128  # Consequents. The cost of solving for them grows with their square.
_OVERSHOOT = 0.1  # Of the target's range. A mean of rules needs some to reach a peak.
_NUDGE = 0.1  # The least sharpness at the start of a round, for a unit deviation of the noise.


class TrainedSystem(NamedTuple):
    """`losses` has the loss at the start, and after each step."""

    system: System
    losses: list[float]
    rate: float | None = None


def first_system(
    examples: Examples, n_rules: int, order: int, rng: np.random.Generator, normalized: bool = True
) -> System:
    """Spread the centres as k-means++ does, and give each rule the mean target around it."""
    sample = examples.take(rng.permutation(len(examples.targets))[:SAMPLE_ROWS])
    points, centres = np.nan_to_num(sample.inputs.T).clip(-3, 3), []
    distances = np.full(len(points), np.inf)
    for _ in range(n_rules):
        lottery = np.minimum(distances + 1e-9, 1e9) / rng.standard_exponential(len(points))
        centres.append(points[lottery.argmax()])
        distances = np.minimum(distances, ((points - centres[-1]) ** 2).sum(axis=1))
    n_inputs = points.shape[1]
    # With few inputs the rules can tile the space. With many, each must be wide to fire at all.
    needs_sets = n_inputs and (n_rules > 1 or not normalized)
    sharpness = n_rules ** (1 / n_inputs) / (2 * n_inputs**0.5) if needs_sets else 0.0
    system = System(
        centres=(_FIRST_PULL + (1 - _FIRST_PULL) / max(n_inputs, 1)) * np.array(centres),
        sharpness=np.full((n_rules, n_inputs), sharpness),
        consequents=np.zeros((n_rules, 1 + order * n_inputs)),
        normalized=normalized,
    )
    firing = system.firing(Terms.of(sample.inputs))
    weighted = firing * sample.weights
    totals = np.einsum("rn,n->r", weighted, firing.sum(axis=0))
    system.consequents[:, 0] = np.einsum("rn,n->r", weighted, sample.targets) / (totals + 1e-9)
    return system


def descend(start: System, examples: Examples, rate: float | None, n_steps: int) -> TrainedSystem:
    """Batch descent at one constant rate. Without one, halve it and start again on any rise."""
    terms, weights = Terms.of(examples.inputs), examples.weights / examples.weights.sum()
    trial = _FIRST_RATE if rate is None else rate
    system, losses = start, [np.inf]
    with progress("Descending", None) as advance, np.errstate(over="ignore", invalid="ignore"):
        while True:
            loss, gradient = system.sum_gradient(terms, examples.targets, weights)
            if rate is None and not loss <= losses[-1] + _ROUNDING:
                system, losses, trial = start, [np.inf], trial / 2
                continue
            if not np.isfinite(loss):
                raise InputError(
                    f"Training diverged at learning_rate={rate}. Lower it, or give None."
                )
            losses.append(loss)
            if len(losses) > n_steps + 1:
                return TrainedSystem(system, losses[1:], float(trial))
            system = system.from_flat(system.flat() - trial * gradient)
            advance(1)


def lbfgs(
    examples: Examples,
    folds: np.ndarray,
    sizes: Sequence[int],
    order: int,
    max_iter: int,
    rng: np.random.Generator,
) -> TrainedSystem:
    """Cross-validate each of the rising `sizes`, and finish the chosen system on all the rows."""
    rows = rng.permutation(len(folds))[:_MOST_ROWS]
    examples, folds = examples.take(rows), folds[rows]
    splits, n_held = [], 0
    for held in (folds == fold for fold in np.unique(folds)):
        if n_held < _HELD_ROWS:  # A table of one fold can only be judged on its own rows.
            splits.append((examples.take(held if held.all() else ~held), examples.take(held)))
            n_held += int(held.sum())
    last_round = max_iter // 4  # Kept for the end, on all the rows.
    rounds = [min(_FIRST_ROUND, max_iter - last_round)]
    while (left := max_iter - last_round - sum(rounds)) > 0:
        rounds.append(min(sum(rounds) // 2, left))
    with one_thread(), progress("Training", len(sizes)) as advance:
        trials = []
        for size in sizes:
            learners = [
                _FoldLearner(first_system(trained, size, order, rng), trained, held, rounds)
                for trained, held in splits
            ]
            trials.append(_cross_validate(learners, examples))
            advance(1)
        best = min(trials, key=lambda trial: trial.errors.sum()).errors
        system, losses, errors = next(each for each in trials if _is_as_good(each.errors, best))
        noise = _noise(errors.sum() / sum(held.weights.sum() for _, held in splits))
        n_steps = min(max(len(losses) // 2, _LAST_ROUND), last_round)
        system, more = _minimize(system, SquaredError(examples, system), n_steps, noise)
    return TrainedSystem(system, losses + more)


class _Checkpoint(NamedTuple):
    """A system, its training losses so far, and the errors on held-out rows."""

    system: System
    losses: list[float]
    errors: np.ndarray


class _FoldLearner:
    """A `stopping.FoldLearner`, whose penalties follow its held-out error."""

    def __init__(self, start: System, trained: Examples, held: Examples, rounds: list[int]) -> None:
        self.error, self.held, self.rounds = SquaredError(trained, start), held, rounds
        start = _projected(start, self.error, _FIRST_NOISE)
        self.history = [_Checkpoint(start, [self.error(start)[0]], held.errors(start))]
        self.noise = min(_noise(self.held_loss() / held.weights.sum()), _FIRST_NOISE)

    def advance(self) -> None:
        system, losses, _ = self.history[-1]
        if len(system.centres) > 1:
            # A set of no sharpness has no gradient, so one removed too soon needs a nudge.
            system = system._replace(sharpness=system.sharpness.clip(_NUDGE * self.noise**0.5))
        system, more = _minimize(system, self.error, self.rounds[len(self.history) - 1], self.noise)
        self.history.append(_Checkpoint(system, losses + more, self.held.errors(system)))
        self.noise = _noise(self.held_loss() / self.held.weights.sum())

    def held_loss(self) -> float:
        return float(self.history[-1].errors.sum())

    def keep(self) -> None:
        """Every round is in the history."""


def _noise(held_error: float) -> float:
    """Estimate the variance of the noise, to which the penalties are in proportion.

    A small held-out error is mostly misfit, which the penalties would preserve, so it counts less.
    """
    return float(np.clip(held_error * min(held_error / _CLEAN_NOISE, 1), _LEAST_NOISE, 1))


def _cross_validate(learners: Sequence[_FoldLearner], examples: Examples) -> _Checkpoint:
    """Give the fold's system that best fits all the `examples`, with every fold's errors."""
    losses = train_in_step(
        learners,
        label="Training",
        most_rounds=len(learners[0].rounds),
        patience=_PATIENCE,
        tolerance=_TOLERANCE,
        n_jobs=1,
    )[1:]
    # Of rounds that are about as good, the last has had the most sets removed.
    last = 1 + np.flatnonzero(np.array(losses) <= min(losses) * (1 + _TOLERANCE))[-1]
    reached = [each.history[last] for each in learners]
    best = min(reached, key=lambda each: examples.errors(each.system).sum())
    return best._replace(errors=np.concatenate([each.errors for each in reached]))


def _is_as_good(errors: np.ndarray, best: np.ndarray) -> bool:
    """Whether the excess of one fit's errors over the best's is small, and could be chance."""
    excess = errors - best
    chance = 2 * excess.std() / len(excess) ** 0.5
    return bool(excess.mean() <= min(chance, _MOST_EXCESS * best.mean()))


def _minimize(
    start: System, error: SquaredError, n_steps: int, noise: float
) -> tuple[System, list[float]]:
    """Take steps of L-BFGS on the penalised error, and give the error after each."""
    from scipy.optimize import Bounds, minimize  # Only a fit waits for these.

    loss, losses, targets = 0.0, list[float](), error.examples.targets
    if not n_steps:
        return start, losses

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal loss
        system = _projected(start.from_flat(flat.copy()), error, noise)
        (loss, by_loss), (penalty, by_penalty) = error(system), _penalty(system, error.kurtoses)
        return loss / noise + penalty / len(targets), by_loss / noise + by_penalty / len(targets)

    first = start.flat()
    bounds = np.full((2, len(first)), [[-np.inf], [np.inf]])
    lower, upper = map(start.from_flat, bounds)
    lower.sharpness[:] = 0
    # A constant far outside the target's range would make its rule untrue wherever it fires. A
    # first-order rule's constant is its value at the mean row, which may lie far from its sets.
    if start.consequents.shape[1] == 1:
        lower.consequents[:] = targets.min() - _OVERSHOOT * np.ptp(targets)
        upper.consequents[:] = targets.max() + _OVERSHOOT * np.ptp(targets)
    found = minimize(
        objective,
        first,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*bounds),
        callback=lambda _: losses.append(loss),
        options={"maxiter": n_steps, "ftol": 1e-7, "gtol": 0},
    )
    return _projected(start.from_flat(found.x), error, noise), losses


def _projected(system: System, error: SquaredError, noise: float) -> System:
    """Solve for a small first-order system's consequents, so that L-BFGS moves only its sets.

    This is variable projection. Overlapping rules make the slopes too ill-conditioned to descend.
    """
    if system.consequents.shape[1] == 1 or system.consequents.size > _MOST_SOLVED:
        return system
    ridges = np.where(np.arange(system.consequents.shape[1]), _SLOPE_RIDGE, _CONSTANT_RIDGE)
    return error.solve(system, noise * ridges)


@compiled
def _penalty(system: System, kurtoses: np.ndarray) -> tuple[float, np.ndarray]:
    """Give the penalty and its flat gradient.

    A lasso on b removes the sets that a rule does not need. A ridge on each set's effect, the
    deviation of its logarithm, keeps the rest wide. It levels off, so that a narrow set which the
    data call for costs little more. A set has more effect on an input with long tails, where it
    would alone decide the far rows. The centres and consequents have weak ridges.
    """
    penalty, by_sets = 0.0, np.empty((2, *system.centres.shape))
    for (rule, i), a in np.ndenumerate(system.centres):
        b, spread = system.sharpness[rule, i], (max(kurtoses[i], 3) - 1) / 4 + a * a
        relative = b**4 * spread / _LARGE_EFFECT
        ridges = _EFFECT_RIDGE * _LARGE_EFFECT * np.log1p(relative) + _CENTRE_RIDGE * a * a
        penalty += _LASSO * b + ridges / 2
        by_effect = _EFFECT_RIDGE * b**3 / (1 + relative)
        by_sets[0, rule, i] = a * (_CENTRE_RIDGE + by_effect * b)
        by_sets[1, rule, i] = _LASSO + 2 * by_effect * spread
    by_consequents = np.empty(system.consequents.shape)
    for (rule, i), c in np.ndenumerate(system.consequents):
        by_consequents[rule, i] = c * (_SLOPE_RIDGE if i else _CONSTANT_RIDGE)
        penalty += by_consequents[rule, i] * c / 2
    return penalty, np.append(by_sets, by_consequents)
