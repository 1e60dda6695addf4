"""Trying other values in one cell of a row, to find the bounds within which its effect holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.times import DAY

_STOPS = 12  # Enough for every month, and for each rise and fall of a number's effect.
_HALVINGS = 4  # Between two stops, which places a bound to about 1% of the rows.
_NAMED_KINDS = ("category", "month", "weekday")


def has_names(feature: Feature) -> bool:
    """Whether a feature's values are told by name, and not by range."""
    return feature.kind in _NAMED_KINDS


@dataclass(frozen=True)
class Stops:
    """The `values` to try, features by stops, and the `shares` of rows that each stands for.

    Numbers rise, and categories come commonest first. The last stop is the gap. A stop with no
    share is not tried. A bound on a feature is a multiple of its `grains`, unless that is 0.
    """

    values: np.ndarray
    shares: np.ndarray
    grains: np.ndarray
    ordered: np.ndarray

    @classmethod
    def of(cls, features: Sequence[Feature], quantiles: np.ndarray) -> Self:
        values = np.full((len(features), _STOPS + 1), np.nan)
        shares, grains = np.zeros(values.shape), np.zeros(len(features))
        for index, (feature, cells) in enumerate(zip(features, quantiles, strict=True)):
            shares[index, -1] = np.isnan(cells).mean()
            # The extremes, and the first few categories, are worth a try however rare they are.
            rare = range(min(len(feature.levels), _STOPS)) or (feature.low, feature.high)
            cells = np.append(cells, rare)
            found, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
            if not len(found):
                continue
            if has_names(feature):
                counts = counts[found >= 0]
                kept = np.argsort(-counts, kind="stable")[:_STOPS]
                found, counts = found[found >= 0][kept], counts[kept]
            else:
                grains[index] = _grain(feature, found)
                kept = np.linspace(0, len(found) - 1, min(len(found), _STOPS)).round().astype(int)
                found = _tidied(found[kept], grains[index])
                counts = np.add.reduceat(counts, np.append(0, (kept[:-1] + kept[1:]) // 2 + 1))
            values[index, : len(found)] = found
            # The categories that are tried also stand for those that are not.
            present = 1 - shares[index, -1] or 1 / len(cells)
            shares[index, : len(found)] = present * counts / counts.sum()
        return cls(values, shares, grains, np.array([not has_names(each) for each in features]))

    @property
    def typical(self) -> np.ndarray:
        """A row with each number's median, and each commonest category."""
        passed = 2 * np.cumsum(self.shares, axis=1) >= self.shares[:, :-1].sum(
            axis=1, keepdims=True
        )
        return self.values[np.arange(len(passed)), passed.argmax(axis=1) * self.ordered]


def _tidied(stops: np.ndarray, grain: float) -> np.ndarray:
    """Drop the digits that are far finer than the way to the next stop, as a bound may be shown."""
    if len(stops) < 2:
        return stops
    gaps = np.diff(stops)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return _rounded(stops, nearest / 20, grain)


def _grain(feature: Feature, values: np.ndarray) -> float:
    if feature.kind == "time":
        return DAY if not (values % DAY).any() or np.ptp(values) > 60 * DAY else 1
    return 0 if (values % 1).any() else 1


@dataclass(frozen=True, kw_only=True)
class Subjects:
    """The values to be varied: one of the `features` in each of the encoded `rows`.

    A subject has moved its row's `scores` along its entry in `directions`, by its entry in
    `effects`. That is 0 where no bound is wanted.
    """

    rows: np.ndarray
    features: np.ndarray
    scores: np.ndarray
    directions: np.ndarray
    effects: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.rows[np.arange(len(self.rows)), self.features]

    def changed(self, some: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Give some subjects' rows, each with a trial value in the subject's place."""
        rows = self.rows.take(some, axis=0)
        rows[np.arange(len(some)), self.features[some]] = trials
        return rows

    def losses(self, some: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """How much of their effects those subjects have lost, if their rows now have `scores`."""
        return ((self.scores[some] - scores) * self.directions[some]).sum(axis=1)


class Sweep(NamedTuple):
    """What was found for each subject.

    `holds` and `fails` mark the stops that keep its effect, and those that lose it. For a number,
    `spans` is the low and high end of the first kind around its value, `fences` the nearest of the
    second kind on each side, and `rivals` a range of those. They are NaN where no value fails.
    `flips` is the share of other rows' values that would make another output the greatest.
    """

    holds: np.ndarray
    fails: np.ndarray
    spans: np.ndarray
    fences: np.ndarray
    rivals: np.ndarray
    flips: np.ndarray


def sweep(score: Callable[[np.ndarray], np.ndarray], subjects: Subjects, stops: Stops) -> Sweep:
    """Try each subject's stops, with the rest of its row as it is."""
    trials, shares = stops.values[subjects.features], stops.shares[subjects.features]
    own, tried = subjects.values, shares > 0
    others = tried & (trials != own[:, None])
    which = np.nonzero(others)[0]
    scores = score(subjects.changed(which, trials[others]))
    losses, flipped = np.zeros(trials.shape), np.zeros(trials.shape, bool)
    losses[others] = subjects.losses(which, scores)
    flipped[others] = scores.argmax(axis=1) != subjects.scores.argmax(axis=1)[which]
    # The effect is lost where all of it has gone, or half of what any value can take, as at a step.
    usual = (shares * losses).sum(axis=1)
    limits = np.minimum(losses.max(axis=1) / 2, np.maximum(subjects.effects, usual))
    # Where other columns make up for it, other values lose little, and show only noise.
    shows = (subjects.effects > 0) & (usual > subjects.effects / 4)
    fails = (losses >= limits[:, None]) & shows[:, None]

    def fail(some: np.ndarray, values: np.ndarray) -> np.ndarray:
        return subjects.losses(some, score(subjects.changed(some, values))) >= limits[some]

    numbers = np.where(stops.ordered[subjects.features, None], trials, np.nan)
    (lows, below), (highs, above) = (
        _edge(sign, own, numbers, fails, stops.grains[subjects.features], fail) for sign in (-1, 1)
    )
    # Of two rival ranges, the one that more rows have is shown.
    lean = np.nansum(fails * shares * np.sign(numbers - own[:, None]), axis=1)
    return Sweep(
        holds=tried & ~fails & shows[:, None],
        fails=fails,
        spans=np.where(shows[:, None], np.column_stack([lows, highs]), own[:, None]),
        fences=np.column_stack([below[:, 0], above[:, 0]]),
        rivals=np.where((lean > 0)[:, None], above, below[:, ::-1]),
        flips=(shares * flipped).sum(axis=1),
    )


def _edge(
    sign: int,
    own: np.ndarray,
    trials: np.ndarray,
    fails: np.ndarray,
    grains: np.ndarray,
    fail: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Go up or down from `own`. Give the last value that holds, and the next range that fails."""
    # Mirrored, so that the way is always up.
    own, trials = sign * own, sign * trials
    ahead = trials > own[:, None]
    outside = np.where(ahead & fails, trials, np.inf).min(axis=1)
    inside = np.where(ahead & (trials < outside[:, None]), trials, own[:, None]).max(axis=1)
    again = np.where(~fails & (trials > outside[:, None]), trials, np.inf).min(axis=1)
    last = np.where(ahead & (trials < again[:, None]), trials, -np.inf).max(axis=1)
    some = np.flatnonzero(np.isfinite(outside))
    for _ in range(_HALVINGS):
        gaps = outside[some] - inside[some]
        middles = _rounded(inside[some] + gaps / 2, 0.7 * gaps, grains[some])
        between = (inside[some] < middles) & (middles < outside[some])
        some, middles = some[between], middles[between]
        if not len(some):
            break
        failed = fail(some, sign * middles)
        outside[some[failed]], inside[some[~failed]] = middles[failed], middles[~failed]
    rival = np.where(np.isfinite(outside)[:, None], np.column_stack([outside, last]), np.nan)
    return sign * inside + 0.0, sign * rival + 0.0


def _rounded(values: np.ndarray, most: np.ndarray, grains: np.ndarray | float) -> np.ndarray:
    """Round to the greatest power of ten under `most`, but no finer than `grains`."""
    digits = np.floor(np.log10(most.clip(1e-300)))
    steps = np.where(grains > 1, grains, np.maximum(10**digits, grains))
    counts = np.rint(values / steps)
    # Dividing by a power of ten gives the nearest float to the decimal, and multiplying does not.
    return np.where(steps < 1, counts / 10**-digits, counts * steps)
