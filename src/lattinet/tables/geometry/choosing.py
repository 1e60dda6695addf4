"""Choosing a table's coordinates.

Which ones exist is decided on all the rows, since a sample misses rare values. Only their centres
and scales come from a sample.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.scaling import (
    LEVEL,
    LINEAR,
    MISSING,
    N_KNOTS,
    RANKED,
    SQUASHED,
    Input,
    Moments,
    Scaling,
    common_levels,
)
from lattinet.tables.geometry.coordinates import LIMIT, Coordinates
from lattinet.tables.geometry.relations import MOST_ROWS, relate

_MOST_LEVELS = 128  # Of one column. Further indicators would seldom be drawn for a projection.
# Rows that earn a category an indicator. Without labels it takes more, because a detector that
# had indicators for very rare categories would find them odder than new ones.
_FEWEST_LABELLED, _FEWEST_UNLABELLED = 2, 5
_LONG_TAIL = 5.0  # Robust standard deviations from the median, which normal data hardly reach.
_WINSOR = 0.002  # The share at each end that has no say in a scale, so that a wild value has none.
_DECILES_APART = 2.56  # Standard deviations from a normal distribution's 10% to its 90%.
# Two neighbouring values are crowded if they lie this much closer than evenly spread ones would.
# A twentieth of normal values are. Past a quarter, as beside a code of -999999 or over many orders
# of magnitude, 16 bits could not tell them apart, and a classifier also takes the column's ranks.
_CROWDED, _CROWDED_SHARE = 1 / 16, 0.25
_FEW_LONE = 2  # A table is sparse if more columns than this are constant but for one row.


class _Summary(NamedTuple):
    """For each column. `spreads` are robust deviations, and a `lone` column varies in one row."""

    medians: np.ndarray
    spreads: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    lone: np.ndarray


def choose_coordinates(
    values: np.ndarray,
    features: Sequence[Feature],
    sample: np.ndarray,
    *,
    supervised: bool,
    skipped: np.ndarray | None = None,
) -> Coordinates:
    """Fit coordinates to `values`, of which `sample` is some rows in random order.

    Constant and `skipped` columns get none. Only a classifier squashes long tails and indicates
    gaps among numbers: a detector must keep the tails, since the anomalies lie there.
    """
    lows, highs = np.array([(feature.low, feature.high) for feature in features]).T
    ordered = sample.T.copy()
    ordered.sort(axis=1)
    summary = _summarise(ordered, lows, highs)
    knees = np.where(summary.spreads > 0, summary.spreads, summary.deviations)
    ranked = _crowded(ordered, knees) if supervised else np.zeros(len(features), bool)
    reach = np.maximum(highs - summary.medians, summary.medians - lows)
    squashed = supervised & (reach > _LONG_TAIL * summary.spreads)
    wanted = np.ones(len(features), bool) if skipped is None else ~skipped
    varies = wanted & (lows < highs)
    if not supervised and (varies & summary.lone).sum() > _FEW_LONE:
        varies &= ~summary.lone  # One value gives no scale that would suit the next.

    indicates_gaps = supervised | np.array([feature.kind == "category" for feature in features])
    if indicates_gaps.any():
        n_gaps = np.count_nonzero(np.isnan(values), axis=0)
        indicates_gaps &= (n_gaps >= 2) & (n_gaps <= len(values) - 2)

    fewest = _FEWEST_LABELLED if supervised else _FEWEST_UNLABELLED
    inputs = []
    for column, feature in compress(enumerate(features), wanted):
        if feature.kind == "category":
            codes = np.sort(common_levels(values[:, column], _MOST_LEVELS, fewest))
            inputs += [Input(column, LEVEL, code) for code in codes]
        elif varies[column]:
            centre, knee = summary.medians[column], knees[column] or 1
            inputs.append(Input(column, SQUASHED if squashed[column] else LINEAR, 0, centre, knee))
            inputs += [Input(column, RANKED)] if ranked[column] else []
        if indicates_gaps[column]:
            inputs.append(Input(column, MISSING))
    knots = [_knots(ordered[at], features[at]) for at, kind, *_ in inputs if kind == RANKED]
    scaling = Scaling.from_inputs(inputs or [Input(0, MISSING)], knots)
    linear = scaling.kinds == LINEAR
    if not linear.all():
        scaling = scaling.standardized(sample)
    scaling.offsets[linear] = summary.means[scaling.columns[linear]]
    scaling.scales[linear] = summary.deviations[scaling.columns[linear]]
    scaling.scales[~(scaling.scales > 0)] = 1
    points = scaling.of(sample[:MOST_ROWS], LIMIT)
    return Coordinates(scaling, relate(points, scaling.columns))


def _summarise(ordered: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> _Summary:
    """Summarise each column's sorted sample. The extremes are over all the rows."""
    n_rows = ordered.shape[1]
    last = ((~np.isnan(ordered)).sum(axis=1) - 1).clip(0)

    def ranked(ranks: np.ndarray) -> np.ndarray:
        return ordered[np.arange(len(ordered)), np.rint(ranks).astype(int)]

    medians = np.nan_to_num(np.where(np.isnan(ordered[:, 0]), lows, ranked(0.5 * last)))
    spreads = np.nan_to_num(ranked(0.9 * last) - ranked(0.1 * last)) / _DECILES_APART
    lone = (n_rows > 3) & (ranked(last.clip(max=1)) == ranked((last - 1).clip(0)))
    cut = np.where(ranked(_WINSOR * last) < ranked((1 - _WINSOR) * last), _WINSOR, 0)
    floor, ceiling = ranked(cut * last), ranked((1 - cut) * last)
    _, means, deviations = Moments.of(ordered.T.clip(floor, ceiling))
    # Where the sample missed all of a column's rare values, count as if it had caught one.
    missed = np.nan_to_num(highs - lows) / np.sqrt(n_rows)
    deviations = np.where(floor < ceiling, deviations, missed)
    return _Summary(medians, spreads, np.where(floor <= ceiling, means, medians), deviations, lone)


def _crowded(ordered: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Mark the columns in whose sorted sample many different values lie very close together."""
    steps = np.diff(ordered, axis=1)
    apart = steps > 0
    n_steps = np.count_nonzero(apart, axis=1)
    even = _DECILES_APART * spreads / np.maximum(n_steps, N_KNOTS)
    apart &= steps < _CROWDED * even[:, None]
    return np.count_nonzero(apart, axis=1) > _CROWDED_SHARE * n_steps


def _knots(ordered: np.ndarray, feature: Feature) -> np.ndarray:
    """Quantiles of the different values, so that a common one cannot take all the knots."""
    distinct = np.unique(np.append(ordered[~np.isnan(ordered)], (feature.low, feature.high)))
    return distinct[np.linspace(0, len(distinct) - 1, N_KNOTS).round().astype(int)]
