"""Attributing the change in a network's answer, from one row to another, to the terms.

Let L be the logarithmic mean of a rule's normalised strengths at the two rows, and c* the mean of
its system's consequents weighted by L. Then the system's answer changes by exactly the sum of
L (c - c*) times the change in each rule's log strength, and that change is a sum over the terms.
"""

from typing import NamedTuple, Self

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.lanes import WIDTH, if_less, load, magnitude, singles, store, total
from lattinet._kernels.systems import SYSTEM_SIZE
from lattinet._kernels.vector import aligned
from lattinet.fuzzy.takagi_sugeno.products import ROW_MULTIPLE, multiply, padded, product

_NEAR = 1e-2  # Logs this close would cancel in float32, and there the plain mean is as good.
_LEAST_LOG = -40  # Keeps the strengths clear of the slow subnormal numbers.


class Firing(NamedTuple):
    """Rows' `terms`, and their rules' normalised `strengths`. Each is lines by `padded` rows."""

    terms: np.ndarray
    logs: np.ndarray
    strengths: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, premises: np.ndarray, terms: np.ndarray) -> Self:
        n_rows, terms = (
            terms.shape[1],
            padded(terms),
        )  # NumPy would sum a lone row in another order.
        logs = multiply(premises.reshape(-1, len(terms)), terms)
        by_system = logs.reshape(len(premises), SYSTEM_SIZE, -1)
        by_system -= by_system.max(axis=1, keepdims=True)
        by_system -= np.log(np.exp(np.maximum(by_system, _LEAST_LOG)).sum(axis=1, keepdims=True))
        return cls(terms, logs, np.exp(np.maximum(logs, _LEAST_LOG)), n_rows)


def feature_contributions(
    weights: tuple[np.ndarray, ...],
    features: np.ndarray,
    ends: Firing,
    starts: Firing,
    out: np.ndarray,
) -> None:
    """Add to `out`, rows by features by outputs, the mean over the changes from each of `starts`.

    `weights` are the premises as terms by rules, the consequents and the trend. `features` has the
    feature behind each term after the first. There are at most `ROW_MULTIPLE` starts.
    """
    by_term, consequents, trend = weights
    spare = aligned((sum(by_term.shape) + 1, ROW_MULTIPLE), np.float32)
    spare[-1, : starts.n_rows] = 1 / starts.n_rows
    _add_changes(by_term, consequents, trend, features, ends[:3], starts[:3], spare, out)


@compiled(_nrt=False)
def _add_changes(
    by_term: np.ndarray,
    consequents: np.ndarray,
    trend: np.ndarray,
    features: np.ndarray,
    ends: tuple[np.ndarray, ...],
    starts: tuple[np.ndarray, ...],
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each start has a lane, and its weight in the last line of `spare`."""
    (terms, logs, strengths), (start_terms, start_logs, start_strengths) = ends, starts
    pulls, slopes, weights = spare, spare[len(logs) :], spare[len(spare) - 1]
    for row in range(len(out)):
        for k in range(len(trend)):
            for system in range(consequents.shape[1]):
                own, first = consequents[k, system], system * SYSTEM_SIZE
                for group in range(ROW_MULTIPLE // WIDTH):
                    size = moment = singles(0)
                    for rule in range(first, first + SYSTEM_SIZE):
                        after, before = strengths[rule, row], load(start_strengths[rule], group)
                        rise = logs[rule, row] - load(start_logs[rule], group)
                        far, near = (after - before) / rise, (after + before) * 0.5
                        mean = if_less(_NEAR, magnitude(rise), far, near)
                        size, moment = size + mean, moment + mean * own[rule - first]
                        store(pulls[rule], group, mean)
                    for rule in range(first, first + SYSTEM_SIZE):
                        mean = load(pulls[rule], group)
                        store(pulls[rule], group, mean * (own[rule - first] - moment / size))
            product(by_term, pulls, slopes)
            for term in range(1, len(terms)):
                change = singles(0)
                for group in range(ROW_MULTIPLE // WIDTH):
                    step = (terms[term, row] - load(start_terms[term], group)) * load(
                        weights, group
                    )
                    change += step * (load(slopes[term], group) + trend[k, term])
                out[row, features[term - 1], k] += total(change)
