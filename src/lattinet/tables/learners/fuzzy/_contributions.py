"""Attributing the change in a network's answer, from one row to another, to the terms.

Let L be the logarithmic mean of a rule's normalised strengths at the two rows, and c* the mean of
its system's consequents weighted by L. Then the system's answer changes by exactly the sum of
L (c - c*) times the change in each rule's log strength, and that change is a sum over the terms.
"""

from typing import NamedTuple, Self

import numpy as np

from lattinet.fuzzy.takagi_sugeno.products import multiply

_NEAR = 1e-2  # Logs this close would cancel in float32, and there the plain mean is as good.
_LEAST_LOG = -40  # Keeps the strengths clear of the slow subnormal numbers.


class Firing(NamedTuple):
    """Rows' `terms`, and their rules' normalised `strengths`, as systems by rules by rows."""

    terms: np.ndarray
    logs: np.ndarray
    strengths: np.ndarray

    @classmethod
    def of(cls, premises: np.ndarray, terms: np.ndarray) -> Self:
        logs = multiply(premises.reshape(-1, len(terms)), terms).reshape(*premises.shape[:2], -1)
        logs = logs - logs.max(axis=1, keepdims=True)
        # A running sum has one order. NumPy's plain sum takes another for a lone row.
        logs -= np.log(np.exp(np.maximum(logs, _LEAST_LOG)).cumsum(axis=1)[:, -1:])
        return cls(terms, logs, np.exp(np.maximum(logs, _LEAST_LOG)))


def term_contributions(
    by_term: np.ndarray, consequents: np.ndarray, trend: np.ndarray, ends: Firing, starts: Firing
) -> np.ndarray:
    """Give terms by outputs by rows, as a mean over the changes from each of `starts` to a row.

    `by_term` is the premises, as terms by rules.
    """
    after, before = ends.strengths[..., None], starts.strengths[:, :, None]
    rise = ends.logs[..., None] - starts.logs[:, :, None]
    with np.errstate(all="ignore"):
        means = np.where(np.abs(rise) > _NEAR, (after - before) / rise, (after + before) * 0.5)
    means = means.reshape(*means.shape[:2], -1)
    totals, changes = (
        means.sum(axis=1, keepdims=True),
        ends.terms[..., None] - starts.terms[:, None],
    )
    parts = np.empty((len(changes), len(trend), changes.shape[1]), np.float32)
    for output, own in enumerate(consequents[..., None]):
        pulls = means * own
        pulls -= means * (pulls.sum(axis=1, keepdims=True) / totals)
        slopes = multiply(by_term, pulls.reshape(-1, pulls.shape[2])) + trend[output, :, None]
        parts[:, output] = (slopes.reshape(changes.shape) * changes).sum(axis=2)
    return parts / changes.shape[2]
