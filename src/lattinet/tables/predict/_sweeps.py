"""Trying other values in one column of a row, to find the bounds within which its effect holds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.times import DAY

_N_TRIALS = 12  # Enough for every month, and for each rise and fall of a number's effect.
_HALVINGS = 4  # Between two trials, which places a bound to about 1% of the rows.
_NAMED_KINDS = ("category", "month", "weekday")


def has_names(feature: Feature) -> bool:
    """Whether a feature's values are told by name, and not by range."""
    return feature.kind in _NAMED_KINDS


class Trials:
    """The `values` to try, features by trials, and the `frequencies` of rows that each stands for.

    Numbers rise, and categories come commonest first. The last trial is the gap. A trial with no
    frequency is skipped. A bound on a feature is a multiple of its `resolutions`, unless that is 0.
    """

    def __init__(self, features: Sequence[Feature], quantiles: np.ndarray) -> None:
        values = np.full((len(features), _N_TRIALS + 1), np.nan)
        frequencies, resolutions = np.zeros(values.shape), np.zeros(len(features))
        for index, (feature, column) in enumerate(zip(features, quantiles, strict=True)):
            frequencies[index, -1] = np.isnan(column).mean()
            # The extremes, and the first few categories, are worth a try however rare they are.
            rare = range(min(len(feature.levels), _N_TRIALS)) or (feature.low, feature.high)
            column = np.append(column, rare)
            found, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            if not len(found):
                continue
            if has_names(feature):
                counts = counts[found >= 0]
                kept = np.argsort(-counts, kind="stable")[:_N_TRIALS]
                found, counts = found[found >= 0][kept], counts[kept]
            else:
                resolutions[index] = _resolution(feature, found)
                kept = np.unique(np.linspace(0, len(found) - 1, _N_TRIALS).round().astype(int))
                found = _tidied(found[kept], resolutions[index])
                counts = np.add.reduceat(counts, np.append(0, (kept[:-1] + kept[1:]) // 2 + 1))
            values[index, : len(found)] = found
            # The categories that are tried also stand for those that are not.
            present = 1 - frequencies[index, -1] or 1 / len(column)
            frequencies[index, : len(found)] = present * counts / counts.sum()
        self.values, self.frequencies, self.resolutions = values, frequencies, resolutions
        self.features, self.ordered = features, ~np.array(list(map(has_names, features)))


def _tidied(trials: np.ndarray, resolution: float) -> np.ndarray:
    """Drop digits far finer than the step to the next trial, since a bound may be shown."""
    gaps = np.diff(trials, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[:-1], gaps[1:])
    return _rounded(trials, nearest / 20, resolution) if len(trials) > 1 else trials


def _resolution(feature: Feature, values: np.ndarray) -> float:
    if feature.kind == "time":
        return DAY if not (values % DAY).any() or np.ptp(values) > 60 * DAY else 1
    return 0 if (values % 1).any() else 1


class Queries(NamedTuple):
    """The values to be varied: one of the `features` in each of the encoded `rows`.

    A query has moved its row's `scores` along its entry in `directions`, by its entry in
    `effects`. That is 0 where no bound is wanted.
    """

    rows: np.ndarray
    features: np.ndarray
    scores: np.ndarray
    directions: np.ndarray
    effects: np.ndarray


class Sweep(NamedTuple):
    """What was found for each query.

    `holds` and `fails` flag the trials that keep its effect, and those that lose it. For a number,
    `spans` is the low and high end of the first kind around its value, `borders` the nearest of the
    second kind on each side, and `rivals` a range of those. They are NaN where no value fails.
    `flips` is the fraction of other rows' values that would make another output the greatest.
    """

    holds: np.ndarray
    fails: np.ndarray
    spans: np.ndarray
    borders: np.ndarray
    rivals: np.ndarray
    flips: np.ndarray


def sweep(score: Callable[[np.ndarray], np.ndarray], queries: Queries, trials: Trials) -> Sweep:
    """Try each query's trials, with the rest of its row as it is."""

    def tried_with(some: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much of their effects some queries lose at other values, and which answers flip."""
        rows, before = queries.rows.take(some, axis=0), queries.scores[some]
        rows[np.arange(len(some)), queries.features[some]] = values
        after = score(rows)
        losses = ((before - after) * queries.directions[some]).sum(axis=1)
        return losses, after.argmax(axis=1) != before.argmax(axis=1)

    values, frequencies = trials.values[queries.features], trials.frequencies[queries.features]
    own, tried = queries.rows[np.arange(len(values)), queries.features], frequencies > 0
    others = tried & (values != own[:, None])
    losses, flipped = np.zeros(values.shape), np.zeros(values.shape, bool)
    losses[others], flipped[others] = tried_with(np.nonzero(others)[0], values[others])
    # The effect is lost where all of it has gone, or half of what any value can take, as at a step.
    usual = (frequencies * losses).sum(axis=1)
    limits = np.minimum(losses.max(axis=1) / 2, np.maximum(queries.effects, usual))
    # Where other columns make up for it, other values lose little, and show only noise.
    shows = (queries.effects > 0) & (usual > queries.effects / 4)
    fails = (losses >= limits[:, None]) & shows[:, None]

    # Each query goes both down and up, and the two ways are scored together.
    numbers = np.where(trials.ordered[queries.features, None], values, np.nan)
    both, signs = np.arange(len(own)).repeat(2), np.resize([-1, 1], 2 * len(own))

    def fail(some: np.ndarray, values: np.ndarray) -> np.ndarray:
        return tried_with(both[some], signs[some] * values)[0] >= limits[both[some]]

    mirrored, resolutions = signs[:, None] * numbers[both], trials.resolutions[queries.features]
    edges = _edge(signs * own[both], mirrored, fails[both], resolutions[both], fail)
    spans, borders, lasts = (signs * edges + 0.0).reshape(3, -1, 2)
    below, above = (
        np.column_stack([lasts[:, 0], borders[:, 0]]),
        np.column_stack([borders[:, 1], lasts[:, 1]]),
    )
    # Of two rival ranges, the one that more rows have is shown.
    lean = np.nansum(fails * frequencies * np.sign(numbers - own[:, None]), axis=1)
    return Sweep(
        holds=tried & ~fails & shows[:, None],
        fails=fails,
        spans=np.where(shows[:, None], spans, own[:, None]),
        borders=borders,
        rivals=np.where((lean > 0)[:, None], above, below),
        flips=(frequencies * flipped).sum(axis=1),
    )


def _edge(
    own: np.ndarray,
    values: np.ndarray,
    fails: np.ndarray,
    resolutions: np.ndarray,
    fail: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Go up from `own`. Give the last value that holds, and the next failing range's ends."""
    ahead = values > own[:, None]
    outside = np.where(ahead & fails, values, np.inf).min(axis=1)
    inside = np.where(ahead & (values < outside[:, None]), values, own[:, None]).max(axis=1)
    again = np.where(~fails & (values > outside[:, None]), values, np.inf).min(axis=1)
    last = np.where(ahead & (values < again[:, None]), values, -np.inf).max(axis=1)
    some = np.flatnonzero(np.isfinite(outside))
    for _ in range(_HALVINGS):
        gaps = outside[some] - inside[some]
        middles = _rounded(inside[some] + gaps / 2, 0.7 * gaps, resolutions[some])
        between = (inside[some] < middles) & (middles < outside[some])
        some, middles = some[between], middles[between]
        if not len(some):
            break
        failed = fail(some, middles)
        outside[some[failed]], inside[some[~failed]] = middles[failed], middles[~failed]
    return np.vstack([inside, np.where(np.isfinite(outside), [outside, last], np.nan)])


def _rounded(values: np.ndarray, most: np.ndarray, resolutions: np.ndarray | float) -> np.ndarray:
    """Round to the greatest power of ten under `most`, but no finer than `resolutions`."""
    digits = np.floor(np.log10(most.clip(1e-300)))
    steps = np.where(resolutions > 1, resolutions, np.maximum(10**digits, resolutions))
    counts = np.rint(values / steps)
    # Dividing by a power of ten gives the nearest float to the decimal, and multiplying does not.
    return np.where(steps < 1, counts / 10**-digits, counts * steps)
