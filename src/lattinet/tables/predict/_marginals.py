"""Each feature's distribution: all that explanations need to know of the training rows."""

import numpy as np

from lattinet.tables.learners.part import Task

N_QUANTILES = 128
_SAMPLE_ROWS = 4096
_LEAST_CLASS_FRACTION = 0.03  # About four quantiles, so that the values of a rare class are there.


def measure_quantiles(task: Task) -> np.ndarray:
    """Give features by `N_QUANTILES`, in order. Gaps come last, in proportion."""
    weights = task.unit_weights()
    if task.n_classes:
        fractions = np.bincount(task.targets, weights)[task.targets] / weights.sum()
        weights = weights * np.maximum(
            1, min(_LEAST_CLASS_FRACTION, 1 / task.n_classes) / fractions
        )
    size = min(max(len(weights), N_QUANTILES), _SAMPLE_ROWS)
    edges = np.cumsum(weights)
    sample = task.values[np.searchsorted(edges, midpoints(size) * edges[-1])].T.copy()
    sample.sort(axis=1)
    return sample.take((midpoints(N_QUANTILES) * size).astype(int), axis=1)


def reference_rows(quantiles: np.ndarray, n_rows: int) -> np.ndarray:
    """Make up rows in which each feature runs through its quantiles, in an order of its own."""
    spaced = quantiles[:, (midpoints(n_rows) * N_QUANTILES).astype(int)]
    # Unlike a Generator's, this stream never changes, so a saved model keeps its explanations.
    order = np.random.RandomState(0).random_sample(spaced.shape).argsort(axis=1)
    return np.take_along_axis(spaced, order, axis=1).T.copy()


def midpoints(n: int) -> np.ndarray:
    """The middles of `n` equal parts of 0 to 1."""
    return (np.arange(n) + 0.5) / n
