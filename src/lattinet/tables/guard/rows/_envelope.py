"""A detector's widest box: all the training rows, bounded on each column alone.

A member sees only some columns, and an average dilutes what few members see. The envelope makes
sure that one extreme value counts, however many columns there are and however seldom one is used.
"""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._base.validation import LARGEST
from lattinet.columns import UNSEEN
from lattinet.columns.scaling import LINEAR, Scaling
from lattinet.tables.guard.batches import History

WORD = np.inf  # Stands for a word among numbers. The encoder lets no real infinity through.
# The score of a value that never occurred. A member's log residual can rise by about 4 at most.
BREACH = 10.0
# The score for each factor of e beyond the range. It is twice this where no member adds its own.
FAR = 0.5
_UNHEARD_SHARE = 0.25  # Of the false alarms, the most that first gaps or new categories may take.

# An advancing column may run ahead by a century, or by this many times its range if it is a number.
_CENTURY, _RANGES_AHEAD = 100 * 365.25 * 86_400, 1e4
# It may lie behind by this share of its value: five years for a date, so that 1970 is still odd.
_SHARE_BEHIND = 0.1


class Envelope(NamedTuple):
    """For each column: its extremes, and what it costs to lie outside them.

    A number scores `slopes` times the logarithm of how many `scales` it lies beyond the range,
    which has `leeway` added at the top. A column is `complete` if a gap is unheard of, and `closed`
    if a new category is, or a change to a constant. A number that is not closed has a scale.
    """

    lows: Annotated[np.ndarray, Array("float64", ("inputs",))]
    highs: Annotated[np.ndarray, Array("float64", ("inputs",))]
    scales: Annotated[np.ndarray, Array("float64", ("inputs",))]
    leeway: Annotated[np.ndarray, Array("float64", ("inputs",))]
    slopes: Annotated[np.ndarray, Array("float64", ("inputs",))]
    complete: Annotated[np.ndarray, Array("bool", ("inputs",))]
    closed: Annotated[np.ndarray, Array("bool", ("inputs",))]

    def surprises(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the rows, the columns and the scores of the values outside the envelope."""
        lows, highs = self.lows, self.highs + self.leeway
        slack = np.where(self.scales > 0, self.scales, np.where(self.closed, 0, np.inf))
        outside = ~((values >= lows - slack) & (values <= highs + slack))  # A gap is too.
        rows, columns = np.divmod(np.flatnonzero(outside), values.shape[1])
        found, scales = values[rows, columns], self.scales[columns]
        beyond = np.maximum(lows[columns] - found, found - highs[columns])
        with np.errstate(all="ignore"):
            far = self.slopes[columns] * (np.log(beyond) - np.log(scales))
        scores = np.where((scales > 0) & (found != WORD), far, BREACH)
        return rows, columns, np.where(np.isnan(found), BREACH * self.complete[columns], scores)

    def worst(self, values: np.ndarray) -> np.ndarray:
        """Give each row's largest surprise."""
        rows, _, scores = self.surprises(values)
        worst = np.zeros(len(values))
        np.maximum.at(worst, rows, scores)
        return worst


def enclose_columns(
    history: History, groups: np.ndarray, scaling: Scaling, rate: float
) -> tuple[Envelope, Envelope]:
    """Give the envelope, and the one that a training row would have met without its group."""
    columns = history.values.T.copy()
    (width, n_rows), n_gaps = columns.shape, np.count_nonzero(np.isnan(columns), axis=1)
    (lows, inner_lows), (highs, inner_highs) = (_extremes(columns, groups, at) for at in (-1, 1))
    copies, allowance = n_rows / (groups.max() + 1), _UNHEARD_SHARE * rate * n_rows

    def unheard_of(cases: np.ndarray, among: np.ndarray) -> np.ndarray:
        # Columns with one such row show how often a normal row is the first in its column (the
        # Good-Turing estimate). If that would spend much of the alarm rate, it is no surprise.
        n_lone = ((cases > 0) & (cases <= copies))[among].sum()
        return among & (cases <= allowance / width) & (n_lone <= max(1, allowance / copies))

    kinds = np.array([feature.kind for feature in history.columns])
    text, empty = kinds == "category", n_gaps == n_rows
    numeric = ~text & ~empty
    lows, highs = np.where(numeric, lows, 0), np.where(numeric, highs, 0)
    ranges, advancing = highs - lows, history.advancing & numeric
    lone = (ranges > 0) & ~(inner_lows < inner_highs)
    # A sparse table's columns of zeros may well change, and that says nothing of its constants.
    changes, zeros = np.where(lone, 1, n_rows * (ranges > 0)), (lows == 0) | (highs == 0)
    fixed = unheard_of(changes, numeric & zeros) | unheard_of(changes, numeric & ~zeros)
    fixed &= (ranges == 0) & ~advancing

    usual = usual_range(ranges[lone])
    scales = np.where(ranges > 0, ranges, usual * (numeric & ~fixed))
    scales[advancing] = np.maximum(scales, _SHARE_BEHIND * abs(highs))[advancing]
    linear = scaling.kinds == LINEAR
    scales[scaling.columns[linear]] = scaling.scales[linear]
    bounded = np.isin(np.arange(width), scaling.columns[linear])
    ahead = np.where(kinds == "time", _CENTURY, np.maximum(_RANGES_AHEAD * ranges, 2 * abs(highs)))

    lows[empty], highs[empty] = LARGEST, -LARGEST
    lows[text], highs[text] = UNSEEN + 1, LARGEST
    envelope = Envelope(
        lows=lows,
        highs=highs,
        scales=scales,
        leeway=ahead * advancing,
        slopes=np.where(bounded, FAR, 2 * FAR),
        complete=unheard_of(n_gaps, ~empty),
        closed=unheard_of(_novel_rows(history, groups, text), text & ~history.advancing)
        | fixed
        | empty,
    )
    shrinks = (scales > 0) & (inner_lows <= inner_highs)
    return envelope, envelope._replace(
        lows=np.where(shrinks, inner_lows, lows),
        highs=np.where(shrinks, inner_highs, highs),
    )


def usual_range(ranges: np.ndarray) -> float:
    """A scale for a constant that may change, from the `ranges` of columns that changed once."""
    return float(np.median(ranges)) if len(ranges) else 1.0


def _novel_rows(history: History, every_group: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Count each column's rows whose category would be new if their group were left out."""
    counts = np.zeros(len(text), int)
    for column in np.flatnonzero(text).tolist():
        codes = history.values[:, column]
        groups, levels = every_group[codes >= 0], codes[codes >= 0].astype(int)
        some_group = np.empty(len(history.columns[column].levels), groups.dtype)
        some_group[levels] = groups
        confined = np.bincount(levels, groups != some_group[levels]) == 0
        counts[column] = (codes == UNSEEN).sum() + confined[levels].sum()
    return counts


def _extremes(columns: np.ndarray, groups: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each column's least or greatest value, and the same without the group that holds it."""
    extreme = partial((np.fmax if sign > 0 else np.fmin).reduce, columns, 1, initial=-sign * np.inf)
    outer = extreme()
    holders = groups[(columns == outer[:, None]).argmax(axis=1)]
    return outer, extreme(where=groups != holders[:, None])
