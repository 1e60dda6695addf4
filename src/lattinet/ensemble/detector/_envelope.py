"""A detector's widest cell: all the training rows, bounded on each column alone.

A member sees only some columns, and an average dilutes what few members see. The envelope makes
sure that one wild cell counts, however many columns there are.
"""

from typing import NamedTuple

import numpy as np

from lattinet._base.validation import LARGEST
from lattinet._kernels.compile import compiled
from lattinet.ensemble._columns import UNSEEN, Categories
from lattinet.ensemble._coordinates import LINEAR, Coordinates

# On the scale of the score, which is the logarithm of a residual.
BREACH = 10.0
_FAR, _MARGIN = 0.5, 1.0


class Envelope(NamedTuple):
    """For each column: its extremes, its scale (0 unless it is a number that varies), and whether
    a missing cell, or a new category or a change to a constant, is unheard of."""

    lows: np.ndarray
    highs: np.ndarray
    scales: np.ndarray
    complete: np.ndarray
    closed: np.ndarray

    def surprises(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the rows and the columns of the cells outside the envelope, and each one's score."""
        lows, highs, scales = self[:3]
        slack = np.where(scales > 0, _MARGIN * scales, np.where(self.closed, 0, np.inf))
        inside = (values >= lows - slack) & (values <= highs + slack)
        rows, columns = np.divmod(np.flatnonzero(~inside), values.shape[1])
        cells, scales = values[rows, columns], scales[columns]
        beyond = np.maximum(lows[columns] - cells, cells - highs[columns])
        with np.errstate(all="ignore"):
            far = _FAR * (np.log(beyond) - np.log(_MARGIN * scales))
        scores = np.where(
            np.isnan(cells), BREACH * self.complete[columns], np.where(scales > 0, far, BREACH)
        )
        return rows, columns, scores

    def worst(self, values: np.ndarray) -> np.ndarray:
        """Give each row's largest surprise."""
        rows, _, scores = self.surprises(values)
        worst = np.zeros(len(values))
        np.maximum.at(worst, rows, scores)
        return worst


def enclose_columns(
    values: np.ndarray, categories: Categories, coordinates: Coordinates, rate: float
) -> tuple[Envelope, Envelope]:
    """Give the envelope, and the one that a training row would have met had it been left out."""
    n_rows, width = values.shape
    scales = np.zeros(width)
    linear = coordinates.kinds == LINEAR
    scales[coordinates.columns[linear]] = coordinates.scales[linear]
    lows, highs, next_lows, next_highs, gaps = _extremes(values)
    text = np.array([levels is not None for levels in categories])
    singles = np.zeros(width, int)
    for column in np.flatnonzero(text):
        counts = np.unique(values[:, column], return_counts=True, equal_nan=True)[1]
        singles[column] = (counts == 1).sum() - (gaps[column] == 1)

    def unheard_of(cases: np.ndarray, among: np.ndarray) -> np.ndarray:
        # Columns with one case show how often a normal row is the first in its column (the
        # Good-Turing estimate). If that would spend much of the alarm rate, it is no surprise.
        allowance = rate * n_rows / 4
        return (
            among & (cases <= allowance / width) & ((cases[among] == 1).sum() <= max(1, allowance))
        )

    empty = gaps == n_rows
    changes = np.where(next_lows < next_highs, n_rows, lows < highs)
    closed = unheard_of(singles, text) | (unheard_of(changes, ~text) & (scales == 0)) | empty
    complete = unheard_of(gaps, ~empty)
    lows[empty], highs[empty] = LARGEST, -LARGEST
    lows[text], highs[text] = UNSEEN + 1, LARGEST
    envelope = Envelope(lows, highs, scales, complete, closed)
    varies = (scales > 0) & (next_lows <= next_highs)
    return envelope, envelope._replace(
        lows=np.where(varies, next_lows, lows), highs=np.where(varies, next_highs, highs)
    )


@compiled
def _extremes(values: np.ndarray) -> np.ndarray:
    """Give each column's least, greatest, second least and second greatest value, and its gaps."""
    out = np.empty((5, values.shape[1]))
    for column in range(values.shape[1]):
        out[0, column] = out[2, column] = np.inf
        out[1, column] = out[3, column] = -np.inf
        out[4, column] = 0
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if value != value:
                out[4, column] += 1
            if value < out[2, column]:
                out[0, column], out[2, column] = (
                    min(value, out[0, column]),
                    max(value, out[0, column]),
                )
            if value > out[3, column]:
                out[1, column], out[3, column] = (
                    max(value, out[1, column]),
                    min(value, out[1, column]),
                )
    return out
