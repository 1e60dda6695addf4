"""The loop that scores rows by a sum of Takagi-Sugeno systems and a trend."""

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.systems import SYSTEM_SIZE, add_system
from lattinet._kernels.vector import aligned
from lattinet.fuzzy.takagi_sugeno.products import ROW_MULTIPLE, product


def evaluate(
    premises: np.ndarray, consequents: np.ndarray, trend: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """Give outputs by rows, from `terms` by rows. The other arrays are as `Fuzzy` keeps them."""
    scores = np.empty((len(trend), terms.shape[1]), np.float32)
    spare = aligned((len(terms) + SYSTEM_SIZE + len(trend), ROW_MULTIPLE), np.float32)
    _evaluate(premises, consequents, trend, terms, spare, scores)
    return scores


@compiled(_nrt=False)
def _evaluate(
    premises: np.ndarray,
    consequents: np.ndarray,
    trend: np.ndarray,
    terms: np.ndarray,
    spare: np.ndarray,
    scores: np.ndarray,
) -> None:
    """One system at a time meets a strip of rows, so that all stays in the first cache."""
    n_terms = len(terms)
    strip, logs, totals = spare[:n_terms], spare[n_terms:], spare[n_terms + SYSTEM_SIZE :]
    for start in range(0, terms.shape[1], ROW_MULTIPLE):
        n_rows = min(ROW_MULTIPLE, terms.shape[1] - start)
        for line in range(n_terms):
            source, target = terms[line, start:], strip[line]
            for row in range(n_rows):
                target[row] = source[row]
        product(trend, strip, totals)
        for system in range(len(premises)):
            product(premises[system], strip, logs)
            add_system(logs, consequents, system, totals)
        for line in range(len(scores)):
            source, target = totals[line], scores[line, start:]
            for row in range(n_rows):
                target[row] = source[row]
