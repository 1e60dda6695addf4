"""Forward and backward passes through a sum of Takagi-Sugeno systems, and Adam's steps."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, load, store
from lattinet._kernels.vector import aligned
from lattinet.tables.learners.fuzzy._products import correlate, product
from lattinet.tables.learners.gradients import differentiate, softmax

NOISE_PLACES = 4096


class Systems(NamedTuple):
    """A rule's log firing strength is linear in the terms. Each system normalises its own rules."""

    premises: np.ndarray  # Rules by terms, system after system.
    consequents: np.ndarray  # Outputs by rules.
    trend: np.ndarray  # Outputs by terms: the slopes that all the rules' consequents share.
    log_scales: np.ndarray  # 1 by terms. Learning a factor on each term soon quiets useless ones.


class Minibatch(NamedTuple):
    """Each is lines by rows."""

    terms: np.ndarray
    logs: np.ndarray  # The log firing strengths, and on the way back their gradient.
    firing: np.ndarray
    scores: np.ndarray
    residuals: np.ndarray
    spare: np.ndarray
    given: np.ndarray  # The targets and the weights.


class Adam(NamedTuple):
    """Flat arrays. A `Descent`'s two networks are views of the first two."""

    weights: np.ndarray
    gradient: np.ndarray
    momentum: np.ndarray
    squares: np.ndarray
    average: np.ndarray
    speeds: np.ndarray
    decays: np.ndarray
    lassos: np.ndarray


class Descent(NamedTuple):
    """`table` is groups by lines by sixteen rows: the terms, and then the target and the weight."""

    network: Systems
    gradient: Systems
    system_size: int
    table: np.ndarray
    noise: np.ndarray
    prior: np.ndarray
    n_classes: int


def new_batch(network: Systems, n_rows: int) -> Minibatch:
    """`n_rows` must be a multiple of the products' `ROW_MULTIPLE`."""
    (n_rules, n_terms), width = network.premises.shape, len(network.consequents)
    heights = n_terms, n_rules, n_rules, width, width, width, 2
    lines, ends = aligned((sum(heights), n_rows), np.float32), accumulate(heights)
    return Minibatch(
        *(lines[end - height : end] for end, height in zip(ends, heights, strict=True))
    )


@inner
def _forward(network: Systems, system_size: int, batch: Minibatch) -> None:
    product(network.premises, batch.terms, batch.logs)
    for first in range(0, len(batch.logs), system_size):
        softmax(batch.logs[first:], batch.firing[first : first + system_size], batch.spare[0])
    product(network.consequents, batch.firing, batch.scores)
    product(network.trend, batch.terms, batch.spare)
    for line in range(len(batch.scores)):
        for row in range(batch.scores.shape[1]):
            batch.scores[line, row] += batch.spare[line, row]


@inner
def _backward(network: Systems, system_size: int, batch: Minibatch, gradient: Systems) -> None:
    firing, blame, mean = batch.firing, batch.logs, batch.spare[0]
    correlate(batch.residuals, firing, gradient.consequents)
    correlate(batch.residuals, batch.terms, gradient.trend)
    product(network.consequents.T, batch.residuals, blame)
    for first in range(0, len(firing), system_size):
        for row in range(len(mean)):
            mean[row] = 0
        for rule in range(first, first + system_size):
            for row in range(len(mean)):
                mean[row] += blame[rule, row] * firing[rule, row]
        for rule in range(first, first + system_size):
            for row in range(len(mean)):
                blame[rule, row] = (blame[rule, row] - mean[row]) * firing[rule, row]
    correlate(blame, batch.terms, gradient.premises)
    scales = gradient.log_scales[0]
    for term in range(len(scales)):
        scales[term] = 0
    for weights, slopes in (network.premises, gradient.premises), (network.trend, gradient.trend):
        for line in range(len(weights)):
            for term in range(len(scales)):
                scales[term] += weights[line, term] * slopes[line, term]


@compiled
def evaluate(
    network: Systems, system_size: int, terms: np.ndarray, batch: Minibatch, scores: np.ndarray
) -> None:
    """`terms` and `scores` are lines by rows. The scales must be folded into the network."""
    size = batch.terms.shape[1]
    for start in range(0, terms.shape[1], size):
        n_rows = min(size, terms.shape[1] - start)
        for line in range(len(terms)):
            source, target = terms[line, start:], batch.terms[line]
            for row in range(n_rows):
                target[row] = source[row]
        _forward(network, system_size, batch)
        for line in range(len(scores)):
            source, target = batch.scores[line], scores[line, start:]
            for row in range(n_rows):
                target[row] = source[row]


@compiled
def descend(
    descent: Descent, batch: Minibatch, adam: Adam, groups: np.ndarray, paces: np.ndarray, seed: int
) -> None:
    """Take a step for each line of `groups` and of `paces`, which `_update` describes."""
    network, table, n_terms = descent.network, descent.table, len(batch.terms)
    for step in range(len(groups)):
        for line in range(n_terms):
            scale = np.exp(network.log_scales[0, line])
            for place, group in enumerate(groups[step]):
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                noise = load(descent.noise, (seed >> 16) % (NOISE_PLACES // WIDTH))
                store(batch.terms[line], place, (load(table[group], line) + noise) * scale)
        for place, group in enumerate(groups[step]):
            for line in range(2):
                store(batch.given[line], place, load(table[group], n_terms + line))
        _forward(network, descent.system_size, batch)
        for line, logit in enumerate(descent.prior):
            for row in range(batch.scores.shape[1]):
                batch.scores[line, row] += logit
        targets, weights = batch.given[0], batch.given[1]
        differentiate(
            batch.scores, targets, weights, descent.n_classes, batch.residuals, batch.spare
        )
        _backward(network, descent.system_size, batch, descent.gradient)
        _update(adam, paces[step, 0], paces[step, 1], paces[step, 2])


@inner
def _update(adam: Adam, rate: np.float32, fresh: np.float32, recent: np.float32) -> None:
    """`fresh` is this step's share in the squares' mean, and `recent` in the weights' average."""
    weights, gradient, momentum, squares, average, speeds, decays, lassos = adam
    for i in range(len(weights)):
        slope = gradient[i] + np.float32(1e-12)  # Idle moments would decay to slow subnormals.
        momentum[i] += np.float32(0.1) * (slope - momentum[i])
        squares[i] += fresh * (slope * slope - squares[i])
    for i in range(len(weights)):
        step, pace = momentum[i] / (np.sqrt(squares[i]) + np.float32(1e-6)), rate * speeds[i]
        moved = weights[i] + pace * (step - decays[i] * weights[i])
        weights[i] = moved - min(max(moved, -pace * lassos[i]), pace * lassos[i])
    for i in range(len(weights)):
        average[i] += recent * (weights[i] - average[i])
