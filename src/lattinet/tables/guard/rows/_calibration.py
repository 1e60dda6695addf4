"""Scoring the training rows as if they were fresh.

Most members have seen a training row, or its duplicate, so they would find it normal however odd it
is. Its held-out score comes from the other members. That sets the alarm, and is kept under a hash
of the row, so that checking the very rows that were fitted finds the odd ones among them.
"""

from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import compiled
from lattinet.columns.scaling import LINEAR, Scaling
from lattinet.tables.geometry.projections import LOG_UNIT
from lattinet.tables.geometry.relations import MOST_ROWS, relate

_MOST_INFLUENCE = 0.6  # Of a row on a variance. A column's only case would scale without limit.
_SHOULDER = 0.85  # The quantile above which the scores' tail is about exponential.
_MULTIPLIER, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # Fibonacci hashing.


class HeldOutScores(NamedTuple):
    """The sorted hashes of training rows, and each one's held-out anomaly score."""

    hashes: Annotated[np.ndarray, Array("uint64", ("hashes",))]
    scores: Annotated[np.ndarray, Array("float64", ("hashes",))]

    def restore(self, coordinates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Raise the anomaly score of any training row to its held-out value."""
        return _raised(scores, row_hashes(coordinates.view(np.uint32)), self)


class Recurrence(NamedTuple):
    """Each row's hash, and the number of groups that have such a row.

    `distinct` lists the rows, with one for each set of exact duplicates.
    """

    hashes: np.ndarray
    counts: np.ndarray
    distinct: np.ndarray

    @classmethod
    def of(cls, coordinates: np.ndarray, groups: np.ndarray) -> "Recurrence":
        hashes = row_hashes(coordinates.view(np.uint32))
        kinds = np.unique(hashes, return_inverse=True)[1]
        distinct = np.arange(len(kinds))
        if kinds.max() + 1 < len(kinds):
            distinct = np.unique(groups * len(kinds) + kinds, return_index=True)[1]
        return cls(hashes, np.bincount(kinds[distinct])[kinds], distinct)

    def remember(self, scores: np.ndarray) -> HeldOutScores:
        """Keep the scores of the rows that occur in only one group."""
        once = np.flatnonzero(self.counts == 1)
        # The first of some duplicates stands for them all.
        hashes, firsts = np.unique(self.hashes[once], return_index=True)
        return HeldOutScores(hashes, scores[once[firsts]])


def left_out(
    scaling: Scaling, coordinates: np.ndarray, groups: np.ndarray, n_fitted: int
) -> np.ndarray:
    """Rescale rows as if their group had not been among the `n_fitted` that set the scales.

    That matters in sparse columns, where one row can be most of the variance.
    """
    influence = coordinates**2 / np.float32(n_fitted)
    if groups.max() + 1 < len(groups):
        by_group = np.array([np.bincount(groups, each) for each in influence], np.float32)
        influence = by_group.take(groups, axis=1)
    influence[scaling.kinds != LINEAR] = 0
    return coordinates / np.sqrt(1 - influence.clip(max=_MOST_INFLUENCE))


def held_out_logs(
    logs: np.ndarray, seen: np.ndarray, groups: np.ndarray, once: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's mean log residual over the members that saw none of its group, and the
    members' usual log residuals, which have been subtracted. `logs` is members by rows."""
    unseen = np.ones((len(logs), groups.max() + 1), bool)
    np.put_along_axis(unseen, groups[seen], False, axis=1)
    unseen = unseen.take(groups, axis=1)
    # A group so large that every member saw it will be met again, so all may judge it.
    unseen |= ~unseen.any(axis=0)
    unseen |= ~unseen.any(axis=1, keepdims=True)
    # Centred members can stand in for one another, so a mean over some is like one over all.
    centres = ((logs * unseen).sum(axis=1) // np.count_nonzero(unseen, axis=1)).astype(np.int32)
    centred, judges = (logs - centres[:, None]) * unseen, unseen.sum(axis=0)
    means = centred.sum(axis=0) / (LOG_UNIT * judges)
    squares = np.einsum("ij,ij->j", centred, centred, dtype=np.float64) / LOG_UNIT**2
    variance = max((squares - judges * means**2).sum(), 0) / max((judges - 1).sum(), 1)
    noise = np.sqrt(variance * np.mean(1 / judges - 1 / len(logs)))
    return means - once * _inflation(means, noise), centres


def held_out_residuals(
    coordinates: np.ndarray, columns: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Give each row's worst residual under the relations of the other half of the folds."""
    worst, halves = np.zeros(len(folds)), [np.flatnonzero(folds % 2 == half) for half in (0, 1)]
    for judged, fitted in (halves, halves[::-1]) if folds.any() else ():
        relations = relate(coordinates.take(fitted[:MOST_ROWS], axis=1), columns)
        worst[judged] = relations.worst(coordinates.take(judged, axis=1))
    return worst


def _inflation(means: np.ndarray, noise: float) -> np.ndarray:
    """How far the noise of using fewer members has pushed out each quantile of the upper tail.

    Noise of variance v moves an exponential tail of scale b by v / 2b. Left in, that would make
    the alarm too quiet on wide tables, whose members differ most.
    """
    middle, shoulder = np.quantile(means, [0.5, _SHOULDER])
    tail = means[means > shoulder] - shoulder
    if not len(tail) or middle == shoulder:
        return np.zeros(len(means))
    shift = min(noise**2 / (2 * tail.mean()), noise / 2)
    return np.interp(means, [middle, shoulder], [0, shift])


@compiled
def _raised(scores: np.ndarray, hashes: np.ndarray, known: HeldOutScores) -> np.ndarray:
    # A binary search, one halving for all the rows at a time, so that none waits on the last.
    raised, places, span = scores.copy(), np.zeros(len(scores), np.uint64), len(known.hashes)
    while span > 1:
        half = np.uint64(span // 2)
        for row in range(len(scores)):
            places[row] += half * np.uint64(known.hashes[places[row] + half] <= hashes[row])
        span -= span // 2
    for row in range(len(scores) if span else 0):
        if known.hashes[places[row]] == hashes[row]:
            raised[row] = max(scores[row], known.scores[places[row]])
    return raised


@compiled
def row_hashes(bits: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits, from the `bits` of its coordinates, coordinates by rows."""
    hashes = np.zeros(bits.shape[1], np.uint64)
    for place in range(len(bits)):
        for row in range(len(hashes)):
            mixed = (hashes[row] + bits[place, row]) * _MULTIPLIER
            hashes[row] = mixed ^ (mixed >> _FOLD)
    return hashes
