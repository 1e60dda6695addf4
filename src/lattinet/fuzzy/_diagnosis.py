"""Whether a perceptron can fit a set, and whether the gradient rule is sure to find it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import check_table
from lattinet._records import Record
from lattinet.fuzzy._problem import Problem, read_problem

Condition = Literal["separability", "rows alone", "both classes", "I", "II", "a", "b"]


@dataclass(frozen=True)
class Diagnosis(Record):
    """What `diagnose` found.

    Attributes
    ----------
    separable : bool
        Some perceptron gets every row right. The exact and delta solvers then find one.
    guaranteed : bool
        The gradient rule converges from any start, given enough epochs.
    condition : str or None
        The first condition to fail: "separability", "rows alone" (only a latch fits), "both
        classes", or the paper's "I", "II", "a" or "b".
    row : int or None
        The row at fault, from 0.
    feature : str, int or None
        The column at fault, by name if it has one.
    reason : str
        The finding in words.
    """

    separable: bool
    guaranteed: bool
    condition: Condition | None
    row: int | None
    feature: str | int | None
    reason: str

    def sentence(self) -> str:
        if self.guaranteed:
            return f"Separable, and the gradient rule must converge: {self.reason}"
        verdict = (
            "Separable, but the gradient rule may not converge"
            if self.separable
            else "Not separable"
        )
        if self.row is None:
            return f"{verdict}: {self.reason}"
        return f"{verdict}. Row {self.row}: {self.reason}"


def diagnose(
    X: ArrayLike,
    y: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    positive_label: str | float | None = None,
) -> Diagnosis:
    """Say whether a `RecurrentFuzzyPerceptron` can fit the data and, if not, what is at fault.

    A column is *safe* if it is under 0.5 in every negative row. Rows are separable just when every
    positive one has a safe column at 0.5 or more. Sequences are also separable if no target falls
    back from 1 to 0 and each first 1 has such a column. The gradient rule is guaranteed when the
    rows are separable alone, both classes occur, and:

    - (II) every unsafe column is above 0.5 in some negative row;
    - (a) one safe column is above 0.5 in every positive row;
    - (b) every unsafe column is 0.5 or more in every negative row.

    These conditions are our reconstruction of Liu, Yang and Li's (2011). The arguments are those
    of `RecurrentFuzzyPerceptron`.

    Examples
    --------
    >>> found = diagnose([[0.9, 0.8], [0.9, 0.1], [0.2, 0.8]], [1, 0, 0])  # AND
    >>> found.separable, found.row, found.feature
    (False, 0, 0)
    """
    return examine(read_problem(check_table(X), y, lengths, positive_label))


def examine(problem: Problem) -> Diagnosis:
    missed = problem.mistakes(problem.safe_weights(latch=False))
    if not missed.any():
        return _check_theorems(problem)
    on, off = problem.label(True), problem.label(False)
    if not problem.ordered:
        return _blame(problem, int(missed.argmax()), "")
    wrong = problem.mistakes(problem.safe_weights(latch=True))
    if not wrong.any():
        reason = (
            f"only a latch can make it {on!r}, and the rule never raises the feedback weight once "
            "a false alarm has lowered it."
        )
        return Diagnosis(True, False, "rows alone", int(missed.argmax()), None, reason)
    if (unreached := wrong & problem.targets).any():
        return _blame(problem, int(unreached.argmax()), "")
    reset = f" A latch is no help, because row {wrong.argmax()} goes back to {off!r}."
    return _blame(problem, int(missed.argmax()), reset)


def _blame(problem: Problem, row: int, addition: str) -> Diagnosis:
    """Say why no safe column can turn on a positive row."""
    values, on, off = problem.table.values, problem.label(True), problem.label(False)
    column = int(values[row].argmax())
    if values[row, column] < 0.5:
        feature, cause = None, "no column reaches 0.5, and only a high value turns the output on"
    else:
        feature = _name(problem, column)
        rival = ((values[:, column] >= 0.5) & ~problem.targets).argmax()
        cause = (
            f"each column that reaches 0.5 also does so in a row labelled {off!r}, "
            f"as column {feature!r} does in row {rival}"
        )
    reason = f"it is labelled {on!r}, but {cause}.{addition}"
    return Diagnosis(False, False, "separability", row, feature, reason)


def _check_theorems(problem: Problem) -> Diagnosis:
    """Test rows that are separable alone against Theorem 2, which implies Theorem 1."""
    values, targets, safe = problem.table.values, problem.targets, problem.safe
    on, off = problem.label(True), problem.label(False)

    def unsure(
        condition: Condition, rows: np.ndarray | None, column: int | None, reason: str
    ) -> Diagnosis:
        row = None if rows is None else int(rows.argmax())
        feature = None if column is None else _name(problem, column)
        return Diagnosis(True, False, condition, row, feature, reason)

    if targets.all() or not targets.any():
        return unsure("both classes", None, None, "the theorems need rows of both classes.")
    negatives = values[~targets]
    if (tied := negatives.max(axis=0) == 0.5).any():
        column = int(tied.argmax())
        reason = (
            f"column {_name(problem, column)!r} is exactly 0.5, and no higher in any row labelled "
            f"{off!r}. That fires, but never lowers the weight (assumption II)."
        )
        return unsure("II", ~targets & (values[:, column] == 0.5), column, reason)

    leader = int(np.where(safe, (values[targets] > 0.5).sum(axis=0), -1).argmax())
    unled = targets & (values[:, leader] <= 0.5)
    patchy = ~safe & (negatives.min(axis=0) < 0.5)
    if not unled.any() and not patchy.any():
        reason = (
            f"column {_name(problem, leader)!r} is above 0.5 in just the rows labelled {on!r}, "
            "and Theorem 2 applies."
        )
        return Diagnosis(True, True, None, None, None, reason)
    if len(safe) == 2 and (silent := ~targets & (values.max(axis=1) < 0.5)).any():
        reason = f"it is labelled {off!r} and neither column reaches 0.5 (assumption I)."
        return unsure("I", silent, None, reason)
    if unled.any():
        reason = (
            f"no safe column is above 0.5 in every row labelled {on!r}. The nearest to it is "
            f"column {_name(problem, leader)!r}, which is not so here (condition a)."
        )
        return unsure("a", unled, leader, reason)
    column = int(patchy.argmax())
    reason = (
        f"column {_name(problem, column)!r} is under 0.5 here but not in every row labelled "
        f"{off!r}, so false alarms push its weight both ways (condition b)."
    )
    return unsure("b", ~targets & (values[:, column] < 0.5), column, reason)


def _name(problem: Problem, column: int) -> str | int:
    return problem.table.columns[column] if problem.table.columns else column
