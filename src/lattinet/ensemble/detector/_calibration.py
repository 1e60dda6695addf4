"""Scoring the training rows as if they were fresh.

Most members have seen a training row, so they would find it normal however odd it is. Its held-out
oddness comes from the other members. That sets the alarm, and is kept under a fingerprint of the
row, so that checking the very rows that were fitted finds the odd ones among them.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet.ensemble._cells import LOG_UNIT

_RECURRING = 0.25
_MULTIPLIER, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


class Roll(NamedTuple):
    """The sorted fingerprints of training rows, and each one's held-out oddness."""

    prints: np.ndarray
    oddness: np.ndarray

    def restore(self, coordinates: np.ndarray, oddness: np.ndarray) -> np.ndarray:
        """Raise the `oddness` of any training row to its held-out value."""
        if not len(self.prints):
            return oddness
        prints = fingerprints(coordinates.view(np.uint32))
        places = np.searchsorted(self.prints, prints).clip(max=len(self.prints) - 1)
        return np.maximum(
            oddness, np.where(self.prints[places] == prints, self.oddness[places], -np.inf)
        )


class HeldOut(NamedTuple):
    """`residuals` are for the `judged` rows, those that some member has not seen."""

    judged: np.ndarray
    residuals: np.ndarray
    centres: np.ndarray


def held_out_residuals(logs: np.ndarray, seen: np.ndarray, once: np.ndarray) -> HeldOut:
    """Average `logs`, members by rows, over the members that have not `seen` each row."""
    unseen = np.ones(logs.shape, bool)
    if logs.shape[1] > 1:
        np.put_along_axis(unseen, seen, False, axis=1)
    # Centred members can stand in for one another, so a mean over some is like one over all.
    centres = ((logs * unseen).sum(axis=1) // unseen.sum(axis=1)).astype(np.int32)
    centred, judges = (logs - centres[:, None]) * unseen, unseen.sum(axis=0)
    means = centred.sum(axis=0) / (LOG_UNIT * judges.clip(1))
    squares = np.einsum("ij,ij->j", centred, centred, dtype=np.float64) / LOG_UNIT**2
    variance = max((squares - judges * means**2).sum(), 0) / max((judges - 1).clip(0).sum(), 1)
    noise = np.sqrt(variance * np.mean(1 / judges.clip(1) - 1 / len(logs)))
    judged = np.flatnonzero(judges)
    return HeldOut(judged, (means - once * _inflation(means, noise))[judged], centres)


def _inflation(means: np.ndarray, noise: float) -> np.ndarray:
    """How far the noise of using fewer members has pushed out each quantile of the upper tail.

    Noise of variance v moves an exponential tail of scale b by v / 2b. Left in, that would make
    the alarm too quiet on wide tables, whose members differ most.
    """
    middle, shoulder = np.quantile(means, [0.5, 0.85])
    tail = means[means > shoulder] - shoulder
    if not len(tail) or middle == shoulder:
        return np.zeros(len(means))
    shift = min(noise**2 / (2 * tail.mean()), noise / 2)
    return np.interp(means, [middle, shoulder], [0, shift])


def count_copies(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's fingerprint, and how many rows share it."""
    prints = fingerprints(coordinates.view(np.uint32))
    _, groups, counts = np.unique(prints, return_inverse=True, return_counts=True)
    return prints, counts[groups]


def call_roll(prints: np.ndarray, copies: np.ndarray, oddness: np.ndarray) -> Roll:
    """List the rows that occur once, unless rows recur so often that fresh ones would match."""
    once = np.flatnonzero(copies == 1)
    if (copies == 2).sum() > _RECURRING * len(once):
        once = once[:0]
    once = once[np.argsort(prints[once])]
    return Roll(prints[once], oddness[once])


@compiled
def fingerprints(bits: np.ndarray) -> np.ndarray:
    """Hash each column of `bits` to 64 bits."""
    prints = np.zeros(bits.shape[1], np.uint64)
    for place in range(len(bits)):
        for row in range(len(prints)):
            mixed = (prints[row] + bits[place, row]) * _MULTIPLIER
            prints[row] = mixed ^ (mixed >> _FOLD)
    return prints
