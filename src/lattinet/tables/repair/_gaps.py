"""Telling the gaps that mean something, such as "no" or "does not apply", from lost values."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import rel_entr

from lattinet._base.state import Array, Value
from lattinet.columns import Feature

_NEARLY_ALL = 0.9  # A condition explains the gaps if this fraction of its rows have one.
_BY_CHANCE = 1e-3  # How often a column whose gaps fall at random may seem to have a condition.
_UNTICKED = 0.2  # A column of one value with fewer gaps than this may just as well be a constant.
_NEIGHBOURS = 12  # Random numbers with this many pairs that are 1 apart have no tie once in 400.
_PRIOR_ROWS = 10  # Gaps are counted as if among this many more full rows, so a few prove nothing.


class Condition(NamedTuple):
    """Column `empty` does not apply where `column` lies from `low` to `high`.

    In a column of ticks the value is 1 for a tick and 0 for none.
    """

    empty: int
    column: int
    low: Annotated[float, Value(float, finite=False)]
    high: Annotated[float, Value(float, finite=False)]

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] >= self.low) & (values[:, self.column] <= self.high)


class Gaps(NamedTuple):
    """What each column's gaps mean.

    A column of `ticks` has one value, and is empty for "no". Filling a `doubtful` column would make
    up most of it, assume that it is constant, or invent a key.
    """

    ticks: Annotated[np.ndarray, Array("bool", ("inputs",))]
    doubtful: Annotated[np.ndarray, Array("bool", ("inputs",))]
    conditions: list[Condition]

    @classmethod
    def fit(cls, values: np.ndarray, empty: np.ndarray, columns: Sequence[Feature]) -> "Gaps":
        """`empty` marks the cells with nothing in them."""
        constant = np.array([each.low == each.high for each in columns])
        ticks = constant & (empty.sum(axis=0) > _UNTICKED * (len(values) + _PRIOR_ROWS))
        ticked = np.where(ticks, ~empty, values[:, : len(columns)])
        gaps = cls(ticks, constant, list(_find_conditions(ticked, empty & ~ticks, columns)))
        n_lost = (empty & ~gaps.meaningful(values, empty)).sum(axis=0)
        mostly_lost = n_lost > (~empty).sum(axis=0) + _PRIOR_ROWS
        keys = [each.kind == "number" and _is_key(values[:, each.source]) for each in columns]
        return gaps._replace(doubtful=constant | keys | mostly_lost)

    def meaningful(self, values: np.ndarray, empty: np.ndarray) -> np.ndarray:
        """Mark those of the `empty` cells that must stay so."""
        values = np.where(self.ticks, ~empty, values[:, : len(self.ticks)])
        found = empty & self.ticks
        for each in self.conditions:
            found[:, each.empty] |= empty[:, each.empty] & each.holds(values)
        return found

    def describe(self, columns: Sequence[Feature]) -> list[str]:
        """Name each column that has such gaps, with what explains them."""
        found = [
            f"{columns[index].name} (no tick)" for index in np.flatnonzero(self.ticks).tolist()
        ]
        pairs = dict.fromkeys((each.empty, each.column) for each in self.conditions)
        return found + [f"{columns[empty].name} (by {columns[by].name})" for empty, by in pairs]


def _is_key(cells: np.ndarray) -> bool:
    """Whether whole numbers never repeat, though they lie too close for that to be chance."""
    steps = np.diff(np.sort(cells[cells == cells]))
    return bool(steps.all() and not (steps % 1).any() and (steps == 1).sum() >= _NEIGHBOURS)


def _find_conditions(
    values: np.ndarray, empty: np.ndarray, columns: Sequence[Feature]
) -> Iterator[Condition]:
    """Take the most significant conditions first, and then any that explain further gaps."""
    targets = np.flatnonzero((empty.sum(axis=0) > 1) & ~empty.all(axis=0))
    gaps = empty[:, targets]
    rates, found, n_tested = gaps.mean(axis=0), list[tuple](), 1
    for index, column in enumerate(columns if len(targets) else ()):
        order = np.argsort(values[:, index])[: np.count_nonzero(~np.isnan(values[:, index]))]
        cells, before = values[order, index], np.zeros((len(order) + 1, len(targets)), np.int32)
        np.cumsum(gaps[order], axis=0, out=before[1:])
        for starts, stops, are_nested in _ranges(cells, column, gaps.sum(axis=0).max()):
            sizes, counts = stops - starts, before[stops] - before[starts]
            n_tested += len(sizes)
            ranges, at = np.nonzero(counts >= _NEARLY_ALL * sizes[:, None])
            scores = _surprise(counts[ranges, at], sizes[ranges], rates[at])
            best = np.argsort(-scores)[: np.count_nonzero(scores > -np.log(_BY_CHANCE))]
            best = best[np.unique(at[best], return_index=True)[1]] if are_nested else best
            # A range that reaches an end of the column takes in any later value beyond it.
            padded = np.r_[-np.inf, cells[1:-1], np.inf] if are_nested else cells
            lows, highs = padded[starts[ranges[best]]], padded[stops[ranges[best]] - 1]
            found += zip(scores[best], at[best], [index] * len(best), lows, highs, strict=True)
    unexplained = np.ones_like(gaps)
    for _, at, index, low, high in sorted(found, reverse=True):
        condition = Condition(int(targets[at]), index, float(low), float(high))
        rows = np.flatnonzero(condition.holds(values) & unexplained[:, at])
        count = int(gaps[rows, at].sum())
        is_significant = _surprise(count, len(rows), rates[at]) > np.log(n_tested / _BY_CHANCE)
        if is_significant and count >= _NEARLY_ALL * len(rows):
            unexplained[rows, at] = False
            yield condition


def _ranges(
    cells: np.ndarray, column: Feature, most_gaps: int
) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """The starts and stops, in sorted cells, of each value and of all below or above each value."""
    edges = np.flatnonzero(np.diff(cells, prepend=np.nan, append=np.nan))
    inner = edges[1:-1]
    # One time with nothing but gaps is an outage, and its values are lost.
    kinds = [] if column.kind == "time" else [(edges[:-1], edges[1:], False)]
    # Having any value at all may explain a gap, as a debit explains that there is no credit.
    stops = edges[-1:] if column.kind == "category" else edges[1:]
    kinds.append((0 * stops, stops, True))
    if column.kind != "category":
        kinds.append((inner, 0 * inner + len(cells), True))
    for starts, stops, are_nested in kinds:
        possible = (stops - starts > 1) & (_NEARLY_ALL * (stops - starts) <= most_gaps)
        yield starts[possible], stops[possible], are_nested


def _surprise(n_gaps: np.ndarray | int, n_rows: np.ndarray | int, rate: np.ndarray) -> np.ndarray:
    """Minus the log of Chernoff's bound on the chance of so many gaps, if they fell at random."""
    divergence = rel_entr(n_gaps, n_rows * rate) + rel_entr(n_rows - n_gaps, n_rows * (1 - rate))
    return divergence * (n_gaps > n_rows * rate)
