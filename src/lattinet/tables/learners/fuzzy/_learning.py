"""Training each fold's fuzzy systems by Adam. The model is an average of the recent weights."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from lattinet._base.stopping import train_in_step
from lattinet._kernels import threads
from lattinet._kernels.lanes import WIDTH
from lattinet._kernels.systems import SYSTEM_SIZE
from lattinet.fuzzy.takagi_sugeno.passes import new_batch
from lattinet.fuzzy.takagi_sugeno.products import ROW_MULTIPLE, correlate, multiply, padded
from lattinet.tables.learners.categories import Levels
from lattinet.tables.learners.fuzzy._adam import NOISE_PLACES, Adam, Descent, Systems, descend
from lattinet.tables.learners.fuzzy._scoring import evaluate
from lattinet.tables.learners.fuzzy._terms import Terms
from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units

# Many small systems beat one large one, in which a single rule must explain each row.
N_RULES = 12 * SYSTEM_SIZE
_RATE = 0.025
_SPEEDS = Systems(premises=1.0, consequents=4.0, trend=0.3, log_scales=1.5)  # type: ignore[arg-type]
_SQUARES_SPEED = 0.5
_FIRST_SPREAD = 0.7  # Of the log firing strengths, so that the rules start soft.
_AVERAGED = 0.1  # The fraction of the steps so far over which the weights are averaged.
_FRESH = 0.02  # One step's weight in Adam's mean of squares.
# Each is times the square root of the batch's fraction of the rows. Adam divides a gradient by its
# noise in a batch, so the lasso then zeroes a weight whose gradient is not significant on all rows.
_LASSO, _DECAY, _LABEL_NOISE = 0.4, 0.1, 0.3
_ROUND_STEPS = 12, 100  # A round is two epochs, within these bounds.
_PATIENCE, _TOLERANCE = 3, 2e-3
# The rows that a model meets, with repeats: so many, or eight epochs if that is more. Wide tables
# get fewer, to keep rows times terms within the last figure.
_BUDGET_ROWS, _EPOCHS, _BUDGET_ENTRIES = 160_000, 8, 2**26
_MOST_ENTRIES = 2**23  # Of a fold's training table, which bounds the memory.
_MOST_HELD_ROWS = 4096  # Of each fold, for deciding when to stop.
_WHITENING_FLOOR = 0.07  # Directions with less variance are mostly rounding, and are raised less.
_WHITENED_ROWS, _MOST_WHITENED = 4096, 256


class AdamSchedule(NamedTuple):
    """How a table of one size is trained."""

    batch_rows: int
    round_steps: int
    most_rounds: int
    penalty: float  # The factor on the lasso, the decay and the noise.

    @classmethod
    def of(cls, n_rows: int, n_terms: int) -> "AdamSchedule":
        # About thirty steps an epoch, or a small table would overfit within a few.
        size = min(max(round(n_rows / (32 * ROW_MULTIPLE)), 1), 4) * ROW_MULTIPLE
        steps = min(max(2 * n_rows // size, _ROUND_STEPS[0]), _ROUND_STEPS[1])
        budget = min(max(_BUDGET_ROWS, _EPOCHS * n_rows), _BUDGET_ENTRIES // n_terms)
        return cls(size, steps, budget // (size * steps) + 1, (size / max(n_rows, size)) ** 0.5)


class FuzzyTraining(NamedTuple):
    """What the folds have in common."""

    schedule: AdamSchedule
    signs: np.ndarray  # For each number, the way in which the scores must go as it rises, or 0.
    prior: np.ndarray
    loss: Loss


def learn_networks(
    task: Task, units: Units, terms: Terms, levels: Levels, averaged: np.ndarray
) -> list[Systems]:
    """Give each fold's network. `levels` has the sums of `averaged` for each fold."""
    given = np.array([units.targets(task), task.unit_weights()], np.float32)
    n_terms, rngs = 1 + len(terms.features), task.rng.spawn(task.n_folds)
    most_rows = max(_MOST_ENTRIES // n_terms, 1024)
    schedule = AdamSchedule.of(min(len(task.split(0)[0]), most_rows), n_terms)
    signs = np.array([task.monotone.get(feature, 0) for feature in levels.numeric])
    shared = FuzzyTraining(schedule, signs, units.prior(task.n_classes), task.loss)

    def start(fold: int) -> FuzzyLearner:
        rng, (trained, held) = rngs[fold], task.split(fold)
        means = levels.fold_means(task, averaged, fold, rng)

        def lines(rows: np.ndarray) -> np.ndarray:
            own = terms.of(task.values[rows], means.take(rows, axis=1))
            return np.ascontiguousarray(np.concatenate([own, given.take(rows, axis=1)]))

        trained = rng.permutation(trained)[:most_rows]
        trained = np.resize(trained, -(-len(trained) // WIDTH) * WIDTH)
        return FuzzyLearner(
            lines(trained), lines(rng.permutation(held)[:_MOST_HELD_ROWS]), shared, rng
        )

    learners = threads.run(start, range(task.n_folds), task.n_jobs)
    train_in_step(
        learners,
        label="Training fuzzy rules",
        most_rounds=schedule.most_rounds if any(each.has_inputs for each in learners) else 0,
        patience=_PATIENCE,
        tolerance=_TOLERANCE,
        n_jobs=task.n_jobs,
    )
    return [learner.kept for learner in learners]


class FuzzyLearner:
    """One fold's network while it learns. It is a `stopping.FoldLearner`.

    `trained` and `held` are lines by rows: the terms, and then the target and the weight.
    """

    def __init__(
        self, trained: np.ndarray, held: np.ndarray, shared: FuzzyTraining, rng: np.random.Generator
    ) -> None:
        self.held, self.schedule, self.rng, self.n_steps = held, shared.schedule, rng, 0
        n_terms, width, self.loss = len(trained) - 2, len(shared.prior), shared.loss
        self.has_inputs = bool(np.ptp(trained[:-2], axis=1).any())
        free = 1 + np.flatnonzero(shared.signs == 0)  # Whitening would mix the others into them.
        self.whitened = free[: None if len(free) <= _MOST_WHITENED else 0]
        self.whitening = whitening(trained[self.whitened, :_WHITENED_ROWS])
        trained[self.whitened] = multiply(self.whitening, trained[self.whitened])
        self.shapes = (N_RULES, n_terms), (width, N_RULES), (width, n_terms), (1, n_terms)
        self.adam = self._start(trained[:-2, :512], shared.signs)
        # Noise on the terms widens the margins between classes. It only blurs a number.
        noise = _LABEL_NOISE * self.schedule.penalty * bool(shared.loss.n_classes)
        self.descent = Descent(
            network=self._view(self.adam.weights),
            gradient=self._view(self.adam.gradient),
            system_size=SYSTEM_SIZE,
            table=trained.reshape(len(trained), -1, WIDTH).transpose(1, 0, 2).copy(),
            noise=rng.standard_normal(NOISE_PLACES, np.float32) * np.float32(noise),
            prior=shared.prior,
            loss=shared.loss.code,
        )
        self.batch = new_batch(*self.descent.network[:2], self.schedule.batch_rows)

    def _start(self, terms: np.ndarray, signs: np.ndarray) -> Adam:
        """The rules start as random soft half-spaces, with no consequents.

        A Gaussian set rises and falls, so a number with a sign gets only a slope in the trend.
        """
        squares, ordered = slice(1 + len(signs), 1 + 2 * len(signs)), 1 + np.flatnonzero(signs)
        unused = np.concatenate([ordered, ordered + len(signs)])
        size, penalty = sum(a * b for a, b in self.shapes), self.schedule.penalty
        adam = Adam(*np.zeros((len(Adam._fields), size), np.float32))
        premises, powers = self._view(adam.weights).premises, (terms**2).mean(axis=1)
        premises[:] = self.rng.standard_normal(premises.shape) * _FIRST_SPREAD
        premises[:, squares] = powers[squares] = premises[:, unused] = powers[unused] = 0
        premises /= np.sqrt(powers.sum())
        adam.average[:] = adam.weights
        speeds, decays, below, above = map(self._view, adam[-4:])
        for block, speed in zip(speeds, _SPEEDS, strict=True):
            block[:] = speed
        speeds.premises[:, squares], speeds.trend[:, squares] = _SQUARES_SPEED, 0
        decays.premises[:, 1:] = decays.consequents[:] = decays.trend[:] = _DECAY * penalty
        for lassos, forbidden in (below, signs > 0), (above, signs < 0):
            lassos.premises[:, 1:] = lassos.trend[:, 1:] = _LASSO * penalty
            lassos.trend[:, 1 + np.flatnonzero(forbidden)] = np.inf
        speeds.premises[:, unused] = 0
        return adam

    def _view(self, flat: np.ndarray) -> Systems:
        ends = zip(accumulate(a * b for a, b in self.shapes), self.shapes, strict=True)
        return Systems(*(flat[end - a * b : end].reshape(a, b) for end, (a, b) in ends))

    def advance(self) -> None:
        n_steps, n_groups = self.schedule.round_steps, len(self.descent.table)
        wanted = n_steps * self.schedule.batch_rows // WIDTH
        epochs = np.tile(np.arange(n_groups), (-(-wanted // n_groups), 1))
        groups = self.rng.permuted(epochs, axis=1).ravel()[:wanted].reshape(n_steps, -1)
        weights = 1 / (self.n_steps + 1 + np.arange(n_steps))
        paces = np.full((n_steps, 3), _RATE, np.float32)
        paces[:, 1], paces[:, 2] = np.maximum(weights, _FRESH), np.minimum(weights / _AVERAGED, 1)
        descend(self.descent, self.batch, self.adam, groups, paces, int(self.rng.integers(2**31)))
        self.n_steps += n_steps

    def held_loss(self) -> float:
        self.latest = network = self._view(self.adam.average.copy())
        for weights in network.premises, network.trend:  # Back to the terms as they come.
            weights *= np.exp(network.log_scales)
            weights[:, self.whitened] = multiply(weights[:, self.whitened], self.whitening)
        premises = network.premises.reshape(-1, SYSTEM_SIZE, len(self.held) - 2)
        consequents = network.consequents.reshape(len(network.trend), -1, SYSTEM_SIZE)
        scores = evaluate(premises, consequents, network.trend, self.held[:-2])
        scores += self.descent.prior[:, None]
        return float((self.loss.of(scores, self.held[-2]) * self.held[-1]).sum(dtype=np.float64))

    def keep(self) -> None:
        self.kept = self.latest


def whitening(lines: np.ndarray) -> np.ndarray:
    """(covariance + floor)^(-1/2), by the Newton-Schulz iteration, which needs only products.

    Without it, descent is slow to find a small difference between columns that move together.
    """
    identity, sample = np.eye(len(lines), dtype=np.float32), padded(lines)
    root = np.empty_like(identity)
    correlate(sample, sample, root)
    root = (root / lines.shape[1] + _WHITENING_FLOOR * identity) / (1 + _WHITENING_FLOOR)
    norm = np.abs(root).sum(axis=1).max(initial=1)
    root, inverse = root / norm, identity
    # A step multiplies the least eigenvalue by 9/4, and a few more then converge.
    for _ in range(4 + int(np.log(norm / _WHITENING_FLOOR) / np.log(9 / 4))):
        step = 1.5 * identity - 0.5 * multiply(inverse, root)
        root, inverse = multiply(root, step), multiply(step, inverse)
    return inverse / np.sqrt(norm)
