"""Fitting the terms' weights by conjugate gradients, until the held-out rows stop gaining.

Stopping early shrinks the weights as a ridge penalty would, so one run does the work of a search
for the penalty. The weights are always a sum over the rows' terms, so the run keeps a coefficient
for each row, and not for each term. Arrays are scores by models by rows. There is a model for each
fold, and a last one that learns from every row.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from lattinet.columns.categories import Texts
from lattinet.tables.learners.losses import Loss, Pinball
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.text._terms import Bag
from lattinet.tables.learners.units import Units, learned_width

# A term that only one row or group has cannot help another, and its hash would tell of that one.
_FEWEST_GROUPS = 2
_MOST_WEIGHTS = 2**19  # Of one column. Past this, the rarest terms are dropped.
_RARITY_POWER, _AGREEMENT_POWER = 2.2, 0.4
_PRIOR_ROWS, _LEAST_AGREEMENT = 2, 0.002
_INTERCEPT_VARIANCE = 0.05  # A text's terms have about 1 in all.
_MOST_STEPS, _PATIENCE, _LEAST_GAIN = 100, 3, 1e-3  # The last is a fraction of the loss.
_MOST_TRIALS, _FARTHEST = 8, 3.0  # For the length of one step.
_NO_CHANGE = np.zeros((1, 1, 1), np.float32)


class Design(NamedTuple):
    """A column's `terms`, its rows' `bag` of them, and the `variances` of the terms' weights.

    `variances` is terms by models by 1. Each model's come from its own rows alone.
    """

    terms: np.ndarray
    bag: Bag
    variances: np.ndarray

    @classmethod
    def of(cls, task: Task, texts: Texts, start: np.ndarray) -> Self | None:
        """Give None if no term recurs."""
        terms, bag = Bag.recurring(texts)
        counts = _count_groups(task, bag)
        most = _MOST_WEIGHTS // learned_width(task.n_outputs)
        common = np.argsort(-counts[:, -1], kind="stable")[:most]
        kept = np.sort(common[counts[common, -1] >= _FEWEST_GROUPS])
        if not len(kept):
            return None
        bag, counts = Bag(bag.phrases[:, kept], bag.words, bag.letters[:, kept]), counts[kept]
        # A weight may be larger if its term is rare, and if the term's rows err the same way.
        rarities = 1 + np.log((counts.max(axis=0) + 1) / (counts + 1))
        variances = rarities**_RARITY_POWER * (counts >= _FEWEST_GROUPS)
        variances *= _agreement(_smoothed(task), bag, start) ** _AGREEMENT_POWER
        # Every column starts with an equal say, however long its texts are.
        variances /= (bag.phrases.power(2).sum(axis=0) @ variances).clip(1e-9) / len(start)
        return cls(terms[kept], bag, variances[..., None].astype(np.float32))

    def weights(self, coefficients: np.ndarray) -> np.ndarray:
        """Give terms by models by scores."""
        totals = self.bag.totals(coefficients.T.reshape(coefficients.shape[-1], -1))
        weights = totals.reshape(len(totals), *coefficients.shape[1::-1])
        weights *= self.variances
        return weights

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        scores = self.bag.scores(self.weights(coefficients).reshape(len(self.terms), -1))
        return scores.reshape(coefficients.shape[::-1]).T


class Fit(NamedTuple):
    """The rows' `coefficients`, and the `changes` to their outputs when they were held out.

    `intercept` is the last model's mean change to the outputs.
    """

    coefficients: np.ndarray
    changes: np.ndarray
    intercept: np.ndarray


def fit_jointly(task: Task, designs: Sequence[Design], start: np.ndarray) -> Fit:
    """Learn from these columns what the outputs `start` leave."""
    first = _descend(_smoothed(task), designs, start)
    if _smoothed(task) is task:
        return first
    # The quantile's distance from the mean comes first, so that the terms learn only how it varies.
    units, start = Units.of(task), start + first.changes
    scores, targets = units.for_loss(start, 0), units.targets(task)
    shift = units.scale * task.loss.best_shift(scores, targets, task.unit_weights())
    second = _descend(task, designs, start + shift)
    coefficients, changes, intercept = map(np.add, first, second)
    return Fit(coefficients, changes + shift, intercept + shift)


def _smoothed(task: Task) -> Task:
    """A quantile's gradient is only a sign, which teaches little. So its mean is learned first."""
    return replace(task, loss=Loss()) if isinstance(task.loss, Pinball) else task


def _descend(task: Task, designs: Sequence[Design], start: np.ndarray) -> Fit:
    """Each step moves the coefficients along a `direction`, and so the scores along a `motion`."""
    units, rows, residuals_of = Units.of(task), np.arange(len(start)), _residuals(task, start)
    weights, targets = _weights(task), units.targets(task)
    shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-30)

    def mean(scores: np.ndarray) -> np.ndarray:
        return (shares * scores).sum(axis=2, keepdims=True)

    def loss(changes: np.ndarray) -> float:
        return shares[-1] @ task.loss.of(units.for_loss(start + changes, task.n_classes), targets)

    residuals = weights * residuals_of(_NO_CHANGE)
    first, size, step, factor = residuals[:, -1:], _NO_CHANGE + np.inf, _NO_CHANGE, _NO_CHANGE + 1
    scores, coefficients, direction, motion, before = np.zeros((5, *residuals.shape), np.float32)
    best, losses = Fit(coefficients, 0 * start, 0 * start[0]), [loss(0 * start)]
    for _ in range(_MOST_STEPS):
        # The terms are centred, since what all texts share would swamp every step.
        totals = residuals.sum(axis=2, keepdims=True)
        centred = residuals - shares * totals
        steepest = np.ascontiguousarray(sum(design.scores(centred) for design in designs))
        steepest += _INTERCEPT_VARIANCE * totals - mean(steepest)
        kept = (_dot(residuals - before, steepest) / size).clip(0)  # By Polak and Ribière.
        direction, motion = centred + kept * direction, steepest + kept * motion
        size, before = _dot(residuals, steepest).clip(1e-30), residuals
        # The last step is a good guess, unless it would move some score far.
        longest = _FARTHEST / np.abs(motion).max(axis=(0, 2), keepdims=True).clip(1e-9)
        step = np.where(step > 0, np.minimum(step, longest), longest)
        step, residuals = _search(residuals_of, weights, scores, motion, before, step)
        scores, coefficients = scores + step * motion, coefficients + step * direction
        # Held-out rows may want the scores bolder or softer than the training rows do.
        held = scores[:, task.folds, rows][:, None]
        factor = _search(residuals_of, weights[-1], 0 * held, held, first, factor.clip(0.1))[0]
        changes = units.changes((factor * held)[:, 0].T)
        losses.append(loss(changes))
        if losses[-1] <= min(losses):
            intercept = units.changes((factor * mean(scores))[:, -1, 0])
            best = Fit(factor * coefficients, changes, intercept)
        if min(losses[:-_PATIENCE], default=np.inf) - min(losses) <= _LEAST_GAIN * losses[-1]:
            break
    return best


def _search(
    residuals_of: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    scores: np.ndarray,
    motion: np.ndarray,
    first: np.ndarray,
    step: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Refine each model's `step` along `motion` by secants. Give the steps and their residuals.

    `first` are the residuals at `scores`. A model that cannot gain takes no step.
    """
    slope = _dot(first, motion)
    step = step * (slope > 0)
    for trial in range(_MOST_TRIALS + 1):
        residuals = weights * residuals_of(scores + step * motion)
        with np.errstate(all="ignore"):
            left = np.where(slope > 0, _dot(residuals, motion) / slope, 0)
        if trial == _MOST_TRIALS or (np.abs(left) < 0.1).all():
            break
        step = step / np.fmin(1 - left, 4).clip(0.25)
    return step, residuals


def _residuals(task: Task, start: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Give the loss's negative gradient as a function of what is added to the outputs `start`."""
    units = Units.of(task)
    targets = units.targets(task)
    base = np.ascontiguousarray(units.for_loss(start, task.n_classes)[:, None], np.float32)

    def residuals_of(changes: np.ndarray) -> np.ndarray:
        scores = base + changes
        with np.errstate(over="ignore", invalid="ignore"):  # A trial step may be far too long.
            flat = task.loss.residuals(
                scores.reshape(len(scores), -1), np.tile(targets, scores.shape[1])
            )
        return flat.reshape(scores.shape)

    return residuals_of


def _agreement(task: Task, bag: Bag, start: np.ndarray) -> np.ndarray:
    """Give terms by models: the squared mean residual of each term's rows, over that of one row."""
    weights, residuals = _weights(task), _residuals(task, start)(_NO_CHANGE)
    residuals -= np.average(residuals, axis=2, weights=weights[-1], keepdims=True)
    residuals /= np.sqrt((weights[-1] * residuals**2).sum(axis=0).mean()) or 1
    present = Bag(*map(_present, bag))
    squares = sum(present.totals((weights * each).T) ** 2 for each in residuals)
    return squares / (present.totals(weights.T) + _PRIOR_ROWS) ** 2 + _LEAST_AGREEMENT


def _count_groups(task: Task, bag: Bag) -> np.ndarray:
    """Give terms by models: how many of the groups that each model learns from have each term.

    To save time, a group counts a run of letters again for each of its words that others have too.
    A term that only one group has still counts 1.
    """
    rows, firsts = np.arange(len(task.groups), dtype=np.int32), np.unique(task.groups, True)[1]
    places = task.groups.astype(np.int32), rows
    members = sparse.csr_array((np.ones(len(rows), np.float32), places))
    words, trained = _present(members @ bag.words), np.sign(_weights(task).T[firsts])
    by_word = words.T @ trained
    is_shared = by_word[:, -1] > 1
    own_letters = words[:, ~is_shared] @ bag.letters[~is_shared]
    counts = _present(members @ bag.phrases).T @ trained + _present(own_letters).T @ trained
    counts += _present(bag.letters).T @ (by_word * is_shared[:, None])
    return np.minimum(counts, trained.sum(axis=0))


def _present(counts: sparse.csr_array) -> sparse.csr_array:
    """Put 1 for each entry. The places are shared, and not copied."""
    entries = np.ones_like(counts.data), counts.indices, counts.indptr
    return sparse.csr_array(entries, counts.shape)


def _weights(task: Task) -> np.ndarray:
    """Give models by rows: the row's weight, or 0 where the model holds it out."""
    is_trained = task.folds != np.arange(task.n_folds + 1)[:, None]
    return is_trained * task.unit_weights().astype(np.float32)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("kmr,kmr->m", a, b)[None, :, None]
