"""Choosing a regressor's loss, and checking that the targets suit it."""

from typing import Literal

import numpy as np

from lattinet._text import number
from lattinet.errors import CellError, InputError
from lattinet.tables.learners.losses import LossName

_OFTEN = 0.02  # Of the rows' weight.
_LEAST_SKEW = 0.5  # A Poisson count that is 0 that often has about this skew. A rating has less.
_FEW_PAIRS = 3  # Where so many are expected, none turn up one time in twenty.
_WHOLE = 0.05  # A rate is often rounded, so it gives back its count only this nearly.


def choose_loss(
    given: LossName | Literal["auto"], targets: np.ndarray, weights: np.ndarray
) -> LossName:
    """Give the loss for "auto", or else the `given` one if it can learn these targets."""
    if given == "auto":
        return _suited_loss(targets[weights > 0], weights[weights > 0] / weights.max())
    if given in ("squared_error", "quantile"):
        return given
    least, other = ("above 0", "tweedie") if given == "gamma" else ("0 or more", "squared_error")
    if (faulty := (targets <= 0 if given == "gamma" else targets < 0) & (weights > 0)).any():
        row = int(faulty.argmax())
        other = "squared_error" if targets.min() < 0 else other
        problem = f"the target is {number(targets[row])}, and the {given} loss needs it {least}."
        raise CellError(row, None, f"{problem} Correct it, or use the {other} loss.", "y")
    if not targets[weights > 0].any():
        raise InputError(f"Every target is 0, so the {given} loss has no rate to learn.")
    return given


def _suited_loss(targets: np.ndarray, weights: np.ndarray) -> LossName:
    """Squared errors would answer 0 or less for the lowest rows of a skewed target with zeros."""
    if targets.min() < 0 or not targets.any() or np.average(targets == 0, weights=weights) < _OFTEN:
        return "squared_error"
    sizes = targets / targets.max()
    departures = sizes - np.average(sizes, weights=weights)
    second, third = (np.average(departures**power, weights=weights) for power in (2, 3))
    if third <= _LEAST_SKEW * second**1.5 or _are_flags(sizes):
        return "squared_error"
    return "poisson" if _are_counts(sizes) or _are_counts(sizes * weights) else "tweedie"


def _are_flags(sizes: np.ndarray) -> bool:
    """Whether all are 0 or 1, though counts with that many 1s would have shown a few 2s."""
    return bool(np.isin(sizes, (0, 1)).all() and len(sizes) * sizes.mean() ** 2 / 2 > _FEW_PAIRS)


def _are_counts(sizes: np.ndarray) -> bool:
    """Whether each is a whole multiple of the least that is not 0."""
    multiples = sizes[sizes > 0] / sizes[sizes > 0].min().clip(1e-9)
    return bool(np.mean(np.abs(multiples - multiples.round()) < _WHOLE) > 0.95)
