"""Whether a share of rows has changed: beyond chance, beyond the usual drift, and enough to matter.

Shares are compared as angles, 2 asin(sqrt(share)), in which a sample of n rows has a variance of
1 / n whatever the share. A difference of angles is Cohen's effect size h.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, rel_entr

# The least change that matters: 50% to 62%, or a quarter to a third of a standard deviation.
_EFFECT = 0.25
# Drift this small can hide in the history's own sampling noise, so it is always allowed.
_SLACK = 0.06
# The log likelihood ratio that rules out chance. It is passed under once in 100,000 tests, and a
# batch of 50 columns takes some hundreds.
_EVIDENCE = 10.0
# The allowed drift, in standard deviations of the stretches. A steady trend ends 1.7 of them from
# its mean, and a season peaks at 1.4, so this leaves room for the trend to go on.
_DEVIATIONS = 3.0
_FEWEST_STRETCHES = 4
_CHANCE = 1e-3  # What is too rare to be luck. A column's many shares each get a fifth of it.


def drift(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The angle by which a share may move, from its counts in stretches along the last axis.

    It is 0 unless the stretches differ by more than chance.
    """
    if counts.shape[-1] < _FEWEST_STRETCHES:
        return np.zeros(counts.shape[:-1], np.float32)
    totals = totals.astype(np.float32)
    # Anscombe's offsets keep the variance from rising at small counts.
    halves = np.add(counts, 0.375, dtype=np.float32)
    halves /= totals + 0.75
    np.arcsin(np.sqrt(halves, out=halves), out=halves)  # Half of each angle.
    n_rows, freedom = np.maximum(totals.sum(axis=-1), 1), counts.shape[-1] - 1
    halves -= (np.vecdot(halves, totals) / n_rows)[..., None]
    scatter = 4 * np.vecdot(np.square(halves, out=halves), totals)
    excess = np.where(scatter > chdtri(freedom, _CHANCE / 5), scatter - freedom, 0)
    # Few stretches give a poor estimate, which is allowed for much as Student's t does.
    return (_DEVIATIONS * (1 + 2 / freedom) * np.sqrt(excess / n_rows)).astype(np.float32)


def widened(share: ArrayLike, angle: ArrayLike) -> np.ndarray:
    """Move a share by an angle."""
    return np.sin(np.clip(_angle(share) + angle, 0, np.pi) / 2) ** 2


def has_changed(
    count: ArrayLike, total: ArrayLike, usual: ArrayLike, known: ArrayLike, allowed: ArrayLike
) -> np.ndarray:
    """Compare `count` of `total` rows with a `usual` share of `known` rows, which may drift."""
    total, known = np.maximum(total, 1e-9), np.maximum(known, 1e-9)
    share = count / total
    change = _angle(share) - _angle(usual)
    matters = abs(change) > np.add(allowed, _EFFECT)
    if not matters.any():
        return matters
    limit = widened(usual, np.sign(change) * np.add(allowed, _SLACK))
    pooled = (count + limit * known) / (total + known)
    evidence = total * _divergence(share, pooled) + known * _divergence(limit, pooled)
    return matters & (evidence > _EVIDENCE)


def breaks_rule(count: int, total: int, known: int, rarity: float = 1) -> bool:
    """Whether `count` exceptions are too many to have all missed the `known` rows by chance.

    `rarity` is the most that they can make up of all the values beyond the known ones.
    """
    return (rarity * total / (total + known)) ** count < _CHANCE


def _angle(share: ArrayLike) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.minimum(np.maximum(share, 0), 1)))


def _divergence(share: np.ndarray, other: np.ndarray) -> np.ndarray:
    other = np.clip(other, 1e-15, 1 - 1e-15)
    return rel_entr(share, other) + rel_entr(1 - share, 1 - other)
