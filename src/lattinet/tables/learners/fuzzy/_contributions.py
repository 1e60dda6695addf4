"""Attributing the change in a network's answer, from one row to another, to the terms.

Let L be the logarithmic mean of a rule's normalised strengths at the two rows, and c* the mean of
its system's consequents weighted by L. Then the system's answer changes by exactly the sum of
L (c - c*) times the change in each rule's log strength, and that change is a sum over the terms.
"""

import numpy as np
from scipy.special import log_softmax

from lattinet.fuzzy.takagi_sugeno.products import multiply, padded
from lattinet.tables.learners.fuzzy._adam import Systems

_NEAR = 1e-2  # Logs this close would cancel in float32, and there the plain mean is as good.
_LEAST_LOG = -40  # Keeps the strengths clear of the slow subnormal numbers.


def term_contributions(
    network: Systems, system_size: int, terms: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Give terms by outputs by rows, as a mean over the changes from each column of `starts`."""
    premises, consequents, trend, _ = network
    n_rows, terms = terms.shape[1], padded(terms)  # NumPy would sum a lone row in another order.
    logs, strengths = _firing(premises, system_size, terms)
    start_logs, start_strengths = _firing(premises, system_size, starts)
    parts = np.zeros((len(trend), *terms.shape), np.float32)
    by_term = np.ascontiguousarray(premises.T)
    for index in range(starts.shape[1]):
        rise, before = logs - start_logs[..., [index]], start_strengths[..., [index]]
        means = (strengths + before) / 2
        np.divide(strengths - before, rise, out=means, where=np.abs(rise) > _NEAR)
        totals, changes = means.sum(axis=1, keepdims=True), terms - starts[:, [index]]
        for output, own in enumerate(consequents.reshape(len(trend), -1, system_size, 1)):
            pulls = means * own
            pulls -= means * (pulls.sum(axis=1, keepdims=True) / totals)
            slopes = multiply(by_term, pulls.reshape(len(premises), -1)) + trend[output, :, None]
            parts[output] += slopes * changes
    return parts[..., :n_rows].swapaxes(0, 1) / starts.shape[1]


def _firing(
    premises: np.ndarray, system_size: int, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The normalised strengths' logs, and those strengths, as systems by rules by rows."""
    logs = log_softmax(multiply(premises, terms).reshape(-1, system_size, terms.shape[1]), axis=1)
    return logs, np.exp(np.maximum(logs, _LEAST_LOG))
