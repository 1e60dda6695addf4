"""The direct solution: a weight of 1 on every column that no negative row sets off."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.compile import compiled
from lattinet._progress import progress
from lattinet.fuzzy._bits import outputs
from lattinet.fuzzy._problem import Problem


class Solution(NamedTuple):
    weights: np.ndarray
    feedback: float
    n_errors: int


def solve(problem: Problem) -> Solution:
    """Give a perfect solution if there is one, and otherwise the best of a greedy search."""
    weights = problem.safe.astype(np.float64)
    latches = (False, True) if problem.ordered else (False,)
    for latch in latches:
        if not problem.mistakes(weights, latch).any():
            return Solution(weights, float(latch), 0)
    return min((_widen(problem, latch) for latch in latches), key=lambda found: found.n_errors)


def orient(readings: list[Problem]) -> Problem:
    """Pick the reading of the labels that a perceptron fits best."""
    if len(readings) == 1:
        return readings[0]
    return min(readings, key=lambda problem: solve(problem).n_errors)


def _widen(problem: Problem, latch: bool) -> Solution:
    """Add to the safe columns, one at a time, whichever lowers the errors most."""
    weights = problem.safe.astype(np.float64)
    starts = problem.starts if latch else np.arange(len(problem.bits) + 1)
    seen = np.empty(problem.bits.shape[1], np.uint64)
    with progress("Choosing columns", None) as advance:
        while True:
            on = outputs(problem.bits, starts, weights, latch)
            gains = np.zeros(len(weights), np.int64)
            _count_gains(problem.bits, starts, problem.targets, on, seen, gains)
            if gains.max() <= 0:
                return Solution(weights, float(latch), int((on != problem.targets).sum()))
            weights[gains.argmax()] = 1
            advance(1)


@compiled(_nrt=False)
def _count_gains(
    bits: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    on: np.ndarray,
    seen: np.ndarray,
    gains: np.ndarray,
) -> None:
    """A new column turns a sequence on from the first row in which it is high."""
    for sequence in range(len(starts) - 1):
        onset, gain = starts[sequence], 0
        while onset < starts[sequence + 1] and not on[onset]:
            gain += 2 * targets[onset] - 1
            onset += 1
        for word in range(len(seen)):
            seen[word] = 0
        for row in range(starts[sequence], onset):
            for word in range(len(seen)):
                fresh = bits[row, word] & ~seen[word]
                seen[word] |= fresh
                while fresh:
                    gains[64 * word + np.int64(trailing_zeros(fresh))] += gain
                    fresh &= fresh - np.uint64(1)
            gain -= 2 * targets[row] - 1
