"""The recurrent perceptron's training set, its output, and the direct solution.

`min(w, x) >= 0.5` just when both are, so the output needs only `high`, which flags the inputs at
0.5 or more. Weights have the feedback weight as their last entry.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Table, read_labels
from lattinet._base.validation import Rows
from lattinet._kernels.compile import compiled, inner
from lattinet._progress import progress
from lattinet._text import count
from lattinet.errors import InputError

Label: TypeAlias = str | float


@dataclass(frozen=True)
class Problem:
    """Rows in [0, 1] with two labels, of which `classes[positive]` is an output of 1.

    `starts` holds each sequence's first row, then the number of rows. Where the user gave no
    sequences, `ordered` is False and each row is one.
    """

    table: Table
    high: np.ndarray
    starts: np.ndarray
    ordered: bool
    classes: np.ndarray
    positive: int
    targets: np.ndarray

    @cached_property
    def safe(self) -> np.ndarray:
        """Flag the columns that are under 0.5 in every negative row."""
        return ~(~self.targets @ self.high)

    def safe_weights(self, latch: bool) -> np.ndarray:
        """A weight of 1 on each safe column. These are perfect if any are, given the latch."""
        return np.append(self.safe, float(latch))

    def mistakes(self, weights: np.ndarray) -> np.ndarray:
        """Flag the rows that these weights get wrong."""
        return outputs(self.high, self.starts, weights) != self.targets

    def count_errors(self, weights: np.ndarray) -> int:
        return int(np.count_nonzero(self.mistakes(weights)))

    @cached_property
    def solution(self) -> np.ndarray:
        """Weights that are perfect if any are, and otherwise the best of a greedy search."""
        starts = [self.safe_weights(latch) for latch in (False, True)[: 1 + self.ordered]]
        for weights in starts:
            if not self.count_errors(weights):
                return weights
        return min(map(self._widened, starts), key=self.count_errors)

    def _widened(self, weights: np.ndarray) -> np.ndarray:
        """Add columns one at a time, whichever lowers the errors most."""
        with progress("Choosing columns", None) as advance:
            while (gains := _gains(self.high, self.starts, self.targets, weights)).max() > 0:
                weights[gains.argmax()] = 1
                advance(1)
        return weights

    def swapped(self) -> Self:
        """The same rows, with the other label as the positive one."""
        return replace(self, positive=1 - self.positive, targets=~self.targets)

    def label(self, positive: bool) -> Label:
        return self.classes.tolist()[self.positive if positive else 1 - self.positive]


@inner(forceinline=True)
def fires(high: np.ndarray, row: int, counted: np.ndarray) -> bool:
    """Whether any of the `counted` columns is high in a row."""
    found = False
    for column in range(high.shape[1]):
        found |= high[row, column] & counted[column]
    return found


@compiled
def outputs(high: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the output at each row, from a state of 0 at the start of each sequence."""
    on, counted = np.empty(len(high), np.bool_), weights >= 0.5
    for row in range(len(high)):
        on[row] = fires(high, row, counted)
    for sequence in range(len(starts) - 1 if counted[-1] else 0):
        for row in range(starts[sequence] + 1, starts[sequence + 1]):
            on[row] |= on[row - 1]
    return on


@compiled
def _gains(
    high: np.ndarray, starts: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each column, the positive rows that it would turn on, less the negative ones."""
    on, latch = outputs(high, starts, weights), weights[-1] >= 0.5
    gains, reached = np.zeros(high.shape[1], np.int64), np.zeros(high.shape[1], np.bool_)
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence], starts[sequence + 1]):
            carries, sign = latch and row > starts[sequence], 2 * targets[row] - 1
            for column in range(0 if on[row] else len(gains)):
                reached[column] = high[row, column] | (reached[column] & carries)
                gains[column] += sign * reached[column]
    return gains


def read_problem(
    table: Table, y: Rows, lengths: ArrayLike | None, positive_label: Label | None
) -> Problem:
    """Check a training set, and decide which of its labels is the positive one."""
    high = read_high(table)
    classes, codes = _read_two_labels(y, len(high))
    starts = read_starts(lengths, len(high))
    problem = Problem(table, high, starts, lengths is not None, classes, 1, codes == 1)
    labels = classes.tolist()
    if positive_label is None:
        try:
            first, second = map(float, labels)
        except (TypeError, ValueError):  # The alphabet says nothing of which word is "on".
            return min(problem, problem.swapped(), key=lambda p: p.count_errors(p.solution))
        return problem.swapped() if first > second else problem
    for index, label in enumerate(labels):
        if label == positive_label or str(label) == str(positive_label):
            return problem if index else problem.swapped()
    raise InputError(
        f"positive_label is {positive_label!r}. It must be {labels[0]!r} or {labels[1]!r}."
    )


def read_high(table: Table) -> np.ndarray:
    table.require_within(
        0,
        1,
        "Rescale each column to a degree of truth, with 0.5 where it starts to count. "
        "MinMaxScaler(clip=True) puts that point halfway.",
    )
    return table.values >= 0.5


def read_starts(lengths: ArrayLike | None, n_rows: int) -> np.ndarray:
    if lengths is None:
        return np.arange(n_rows + 1)
    sizes = np.atleast_1d(lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or not _are_counts(sizes):
        raise InputError("lengths must list the rows in each sequence, as whole numbers from 1 up.")
    if (total := sizes.sum(dtype=np.float64)) != n_rows:
        raise InputError(
            f"lengths adds up to {total:,.0f}, but X has {count(n_rows, 'row')}. "
            "Give the length of every sequence, in order."
        )
    return np.concatenate([[0], sizes.astype(np.int64).cumsum()])


def _read_two_labels(y: Rows, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    # Targets of 0 and 1 need no sorting, and still say what they mean if only one of them occurs.
    if isinstance(y, np.ndarray | list):
        plain = np.asarray(y)
        numeric = plain.shape == (n_rows,) and plain.dtype.kind in "biuf"
        if numeric and ((plain == 0) | (plain == 1)).all():
            return np.array([0, 1], plain.dtype), plain
    classes, codes = read_labels(y, n_rows)
    if len(classes) == 1 and classes.dtype.kind in "biuf" and classes[0] in (0, 1):
        return _read_two_labels(classes[codes], n_rows)
    if len(classes) != 2:
        raise InputError(
            f"y has {count(len(classes), 'class', 'classes')}. Only binary classification is "
            "supported. Give rows of exactly two, or fit one perceptron for each class."
        )
    return classes, codes


def _are_counts(sizes: np.ndarray) -> bool:
    return bool((np.isfinite(sizes) & (sizes >= 1) & (sizes == sizes.round())).all())
