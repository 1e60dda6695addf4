"""Forward and backward passes through Takagi-Sugeno systems, for the regressor and the blend.

A rule's log firing strength is linear in some terms, by its row of `premises`. Each run of
`system_size` rules is one system, which normalises its own strengths. `consequents` is outputs by
rules, and the systems' answers add.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.exponentials import softmax
from lattinet._kernels.vector import aligned
from lattinet.fuzzy.takagi_sugeno.products import correlate, product


class Minibatch(NamedTuple):
    """Each is lines by rows."""

    terms: np.ndarray
    logs: np.ndarray  # The log firing strengths, and on the way back their gradient.
    firing: np.ndarray
    scores: np.ndarray
    residuals: np.ndarray
    spare: np.ndarray
    given: np.ndarray  # The targets and the weights.


def new_batch(premises: np.ndarray, consequents: np.ndarray, n_rows: int) -> Minibatch:
    """`n_rows` must be a multiple of the products' `ROW_MULTIPLE`."""
    (n_rules, n_terms), width = premises.shape, len(consequents)
    heights = n_terms, n_rules, n_rules, width, width, width, 2
    lines, ends = aligned((sum(heights), n_rows), np.float32), accumulate(heights)
    return Minibatch(
        *(lines[end - height : end] for end, height in zip(ends, heights, strict=True))
    )


@inner
def forward(
    premises: np.ndarray, consequents: np.ndarray, system_size: int, batch: Minibatch
) -> None:
    """From the batch's `terms`, write its `firing` and `scores`."""
    product(premises, batch.terms, batch.logs)
    for first in range(0, len(batch.logs), system_size):
        softmax(batch.logs[first:], batch.firing[first : first + system_size], batch.spare[0])
    product(consequents, batch.firing, batch.scores)


@inner
def backward(
    consequents: np.ndarray,
    system_size: int,
    batch: Minibatch,
    by_premises: np.ndarray,
    by_consequents: np.ndarray,
) -> None:
    """From a gradient by the scores, in the batch's `residuals`, write those by the weights."""
    firing, by_logs, mean = batch.firing, batch.logs, batch.spare[0]
    correlate(batch.residuals, firing, by_consequents)
    product(consequents.T, batch.residuals, by_logs)
    for first in range(0, len(firing), system_size):
        for row in range(len(mean)):
            mean[row] = 0
        for rule in range(first, first + system_size):
            for row in range(len(mean)):
                mean[row] += by_logs[rule, row] * firing[rule, row]
        for rule in range(first, first + system_size):
            for row in range(len(mean)):
                by_logs[rule, row] = (by_logs[rule, row] - mean[row]) * firing[rule, row]
    correlate(by_logs, batch.terms, by_premises)
