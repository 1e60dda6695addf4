"""Adam's steps on a sum of Takagi-Sugeno systems and a trend."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, load, store
from lattinet.fuzzy.takagi_sugeno.passes import Minibatch, backward, forward
from lattinet.fuzzy.takagi_sugeno.products import correlate, product
from lattinet.tables.learners.gradients import differentiate

NOISE_PLACES = 4096


class Systems(NamedTuple):
    """A rule's log firing strength is linear in the terms. Each system normalises its own rules."""

    premises: np.ndarray  # Rules by terms, system after system.
    consequents: np.ndarray  # Outputs by rules.
    trend: np.ndarray  # Outputs by terms: the slopes that all the rules' consequents share.
    log_scales: np.ndarray  # 1 by terms. Learning a factor on each term soon quiets useless ones.


class Adam(NamedTuple):
    """Flat arrays. A `Descent`'s two networks are views of the first two."""

    weights: np.ndarray
    gradient: np.ndarray
    momentum: np.ndarray
    squares: np.ndarray
    average: np.ndarray
    speeds: np.ndarray
    decays: np.ndarray
    lassos_below: np.ndarray  # The pull toward 0 on a negative weight,
    lassos_above: np.ndarray  # and on a positive one. An infinite pull forbids that sign.


class Descent(NamedTuple):
    """`table` is groups by lines by sixteen rows: the terms, and then the target and the weight."""

    network: Systems
    gradient: Systems
    system_size: int
    table: np.ndarray
    noise: np.ndarray
    prior: np.ndarray
    loss: tuple[int, float]  # Its code.


@inner
def _forward(network: Systems, system_size: int, batch: Minibatch) -> None:
    forward(network.premises, network.consequents, system_size, batch)
    product(network.trend, batch.terms, batch.spare)
    for line in range(len(batch.scores)):
        for row in range(batch.scores.shape[1]):
            batch.scores[line, row] += batch.spare[line, row]


@inner
def _backward(network: Systems, system_size: int, batch: Minibatch, gradient: Systems) -> None:
    backward(network.consequents, system_size, batch, gradient.premises, gradient.consequents)
    correlate(batch.residuals, batch.terms, gradient.trend)
    scales = gradient.log_scales[0]
    for term in range(len(scales)):
        scales[term] = 0
    for weights, slopes in (network.premises, gradient.premises), (network.trend, gradient.trend):
        for line in range(len(weights)):
            for term in range(len(scales)):
                scales[term] += weights[line, term] * slopes[line, term]


@compiled(_nrt=False)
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
        differentiate(batch.scores, targets, weights, descent.loss, batch.residuals, batch.spare)
        _backward(network, descent.system_size, batch, descent.gradient)
        _update(adam, paces[step, 0], paces[step, 1], paces[step, 2])


@inner
def _update(adam: Adam, rate: np.float32, fresh: np.float32, recent: np.float32) -> None:
    """`fresh` is this step's weight in the squares' mean, and `recent` in the weights' average."""
    weights, gradient, momentum, squares, average, speeds, decays, below, above = adam
    for i in range(len(weights)):
        slope = gradient[i] + np.float32(1e-12)  # Idle moments would decay to slow subnormals.
        momentum[i] += np.float32(0.1) * (slope - momentum[i])
        squares[i] += fresh * (slope * slope - squares[i])
    for i in range(len(weights)):
        step, pace = momentum[i] / (np.sqrt(squares[i]) + np.float32(1e-6)), rate * speeds[i]
        moved = weights[i] + pace * (step - decays[i] * weights[i])
        weights[i] = moved - min(max(moved, -pace * below[i]), pace * above[i])
    for i in range(len(weights)):
        average[i] += recent * (weights[i] - average[i])
