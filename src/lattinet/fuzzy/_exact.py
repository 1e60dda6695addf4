"""The direct solution: a weight of 1 on every column that no negative row sets off."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.compile import compiled
from lattinet._progress import progress
from lattinet.fuzzy._bits import carry, fires, to_bits
from lattinet.fuzzy._problem import Problem


def solve(problem: Problem) -> np.ndarray:
    """Give the weights and then the feedback: perfect if any are, else by a greedy search."""
    starts = [np.append(problem.safe, float(latch)) for latch in range(1 + problem.ordered)]
    for weights in starts:
        if not problem.count_errors(weights):
            return weights
    return min((_widen(problem, weights) for weights in starts), key=problem.count_errors)


def orient(readings: list[Problem]) -> Problem:
    """Pick the reading of the labels that a perceptron fits best."""
    if len(readings) == 1:
        return readings[0]
    return min(readings, key=lambda problem: problem.count_errors(solve(problem)))


def _widen(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """Add to the safe columns, one at a time, whichever lowers the errors most."""
    # Under a latch, a column that has been high in a sequence counts as high to its end.
    bits = problem.bits.copy()
    if weights[-1]:
        carry(bits, problem.starts)
    with progress("Choosing columns", None) as advance:
        while True:
            gains = np.zeros(len(weights) - 1, np.int64)
            _count_gains(bits, problem.targets, to_bits(weights[:-1]), gains)
            if gains.max() <= 0:
                return weights
            weights[gains.argmax()] = 1
            advance(1)


@compiled(_nrt=False)
def _count_gains(
    bits: np.ndarray, targets: np.ndarray, mask: np.ndarray, gains: np.ndarray
) -> None:
    """A new column turns on the rows that are off, and in which it is high."""
    for row in range(len(bits)):
        for word in range(0 if fires(bits, row, mask) else len(mask)):
            high = bits[row, word]
            while high:
                gains[64 * word + np.int64(trailing_zeros(high))] += 2 * targets[row] - 1
                high &= high - np.uint64(1)
