"""A training set, checked and reduced to what the solvers and the diagnosis share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Table, read_labels
from lattinet._base.validation import Rows
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.fuzzy._bits import from_bits, outputs, to_bits

Label: TypeAlias = str | float


@dataclass(frozen=True)
class Problem:
    """Rows in [0, 1] with two labels, of which `classes[positive]` is an output of 1.

    `starts` holds each sequence's first row, then the number of rows. Where the user gave no
    sequences, `ordered` is False and each row is one.
    """

    table: Table
    bits: np.ndarray
    starts: np.ndarray
    ordered: bool
    classes: np.ndarray
    positive: int
    targets: np.ndarray

    @cached_property
    def safe(self) -> np.ndarray:
        """Flag the columns that are under 0.5 in every negative row."""
        negatives = self.bits.compress(~self.targets, axis=0)
        return ~from_bits(np.bitwise_or.reduce(negatives), self.table.values.shape[1])

    def mistakes(self, weights: np.ndarray, latch: bool) -> np.ndarray:
        """Flag the rows that these weights get wrong."""
        return outputs(self.bits, self.starts, weights, latch) != self.targets

    def count_errors(self, weights: np.ndarray) -> int:
        """The last of these `weights` is the feedback."""
        return int(np.count_nonzero(self.mistakes(weights[:-1], weights[-1] >= 0.5)))

    def swapped(self) -> Self:
        """The same rows, with the other label as the positive one."""
        return replace(self, positive=1 - self.positive, targets=~self.targets)

    def label(self, positive: bool) -> Label:
        return self.classes.tolist()[self.positive if positive else 1 - self.positive]


def read_problem(
    table: Table, y: Rows, lengths: ArrayLike | None, positive_label: Label | None
) -> list[Problem]:
    """Give the readings of the labels that are allowed, the usual one first."""
    bits = read_bits(table)
    classes, codes = _read_two_labels(y, len(bits))
    starts = read_starts(lengths, len(bits))
    problem = Problem(table, bits, starts, lengths is not None, classes, 1, codes == 1)
    labels = classes.tolist()
    if positive_label is None:
        try:
            first, second = map(float, labels)
        except (TypeError, ValueError):
            return [problem, problem.swapped()]  # The alphabet says nothing of which label is "on".
        return [problem.swapped() if first > second else problem]
    for index, label in enumerate(labels):
        if label == positive_label or str(label) == str(positive_label):
            return [problem if index else problem.swapped()]
    raise InputError(
        f"positive_label is {positive_label!r}. It must be {labels[0]!r} or {labels[1]!r}."
    )


def read_bits(table: Table) -> np.ndarray:
    table.require_within(
        0,
        1,
        "Rescale each column to a degree of truth, with 0.5 where it starts to count. "
        "MinMaxScaler(clip=True) puts that point halfway.",
    )
    return to_bits(table.values)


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
