"""When the history's rows came, and so whether a batch is old or has too few rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base import Array
from lattinet._holdout import hash_rows
from lattinet._text import count
from lattinet.columns import Feature
from lattinet.columns.clocks import counts_periods, holds_years, seconds_of
from lattinet.columns.times import DAY, ISO, TIME_OF_DAY, show
from lattinet.tables.guard.batches._report import BatchFinding

_FEWEST_TIMES = 4
_MOST_TIMES = 2**14  # More than the hours of a year.
_SEASONS = 370 * DAY  # The rate of rows is learned from the later half, or from at least this long.
# Too few rows are under both these shares: of the emptiest windows' rows, and of the usual one's.
_OF_FEWEST, _OF_USUAL = 0.9, 0.6
_EMPTIEST = 0.01  # As a quantile: a year's few holidays count, and its one worst spell does not.
_FILLED = 0.75  # A window whose rows span less of it than this met an outage.
_ALIKE = 0.25  # Weekdays are pooled if their usual numbers of rows differ by less than this share.
_TRIMMED = 0.05  # Of a batch's times at each end, so that a few late rows do not widen its span.
_OLD = 0.9  # The share of a stale batch's rows that are no later than the history.
_WHOLE = 0.75  # A batch whose dates span this share of the history is a sample of it, or all of it.
_CHANCE = 0.01
_LAST_ROWS = 64


class Clock(NamedTuple):
    """The column of each row's `date`, and any `finer` one: a time of day, or a year's month."""

    date: int
    finer: int | None

    @classmethod
    def find(
        cls,
        values: np.ndarray,
        columns: Sequence[Feature],
        advancing: np.ndarray,
        ordered: np.ndarray,
    ) -> Self | None:
        """Prefer dates to years, then those in order, then the latest, which are no birthdays."""
        ranks = {}
        for index in np.flatnonzero(advancing).tolist():
            times = seconds_of(columns[index], values[:, index])
            times = np.empty(0) if times is None else times[times == times]
            if 2 * len(times) > len(values) and len(np.unique(times)) >= _FEWEST_TIMES:
                is_date, is_daily = not holds_years(columns[index]), not (times % DAY).any()
                ranks[index] = is_date, ordered[index], np.median(times), is_daily
        if not ranks:
            return None
        date = max(ranks, key=ranks.__getitem__)
        if not holds_years(columns[date]):
            hours = (at for at, each in enumerate(columns) if each.form == TIME_OF_DAY)
            return cls(date, next(hours, None) if ranks[date][-1] else None)
        finer = [at for at, each in enumerate(columns) if at != date and counts_periods(each)]
        if [(columns[at].low, columns[at].high) for at in finer] not in ([], [(1, 4)], [(1, 12)]):
            return None
        # Only a series or a panel, with as many rows in each period, gets a period's rows at once.
        clock = cls(date, finer[0] if finer else None)
        counts = np.unique(clock.times(values, columns), return_counts=True)[1]
        return None if len(set(counts[1:-1])) != 1 else clock

    def times(self, values: np.ndarray, columns: Sequence[Feature]) -> np.ndarray:
        """Give each row's seconds since 1970."""
        column, dates, hours = columns[self.date], values[:, self.date], 0
        if self.finer is not None and holds_years(column):
            dates = dates + (values[:, self.finer] - 1) / columns[self.finer].high
        elif self.finer is not None:
            hours = np.nan_to_num(values[:, self.finer])
        return np.asarray(seconds_of(column, dates)) + hours


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """Every `stride`-th of the history's different `times`, and the `counts` of rows at them."""

    clock: Clock
    times: Annotated[np.ndarray, Array("float64", ("times",))]
    counts: Annotated[np.ndarray, Array("int64", ("times",))]
    stride: int
    step: float  # The usual time from one to the next.
    last_hashes: Annotated[np.ndarray, Array("uint64", ("last rows",))]  # At the last time.

    @classmethod
    def fit(cls, clock: Clock, values: np.ndarray, columns: Sequence[Feature]) -> Self:
        each = clock.times(values, columns)
        times, counts = np.unique(each[each == each], return_counts=True)
        stride = math.ceil(len(times) / _MOST_TIMES)
        kept = slice((len(times) - 1) % stride, None, stride)
        return cls(
            clock=clock,
            times=times[kept].copy(),
            counts=counts[kept].copy(),
            stride=stride,
            step=float(np.median(np.diff(times))),
            last_hashes=np.unique(hash_rows(values[each == times[-1]]))[:_LAST_ROWS],
        )

    def horizons(self, times: np.ndarray) -> np.ndarray:
        """How far past the history each time lies, in lengths of the history at its later rate."""
        last = self.times[-1]
        length = 2 * (last - self._middle()) or last - self.times[0]
        return np.nan_to_num((times - last) / length).clip(0)

    def findings(
        self, name: str, times: np.ndarray, n_rows: int, hashes: np.ndarray
    ) -> Iterator[BatchFinding]:
        """Judge a batch of `n_rows` by an even sample of its `times`, and its rows' `hashes`."""
        times, last = np.sort(times[times == times]), self.times[-1]
        if not len(times):
            return
        # Rows at the history's last time may be the rest of that day, or that day again.
        is_resent = np.isin(self.last_hashes, hashes).mean() > 0.5
        old = np.mean(times <= last if is_resent else times < last)
        if old >= _OLD and self._is_a_stretch(times, is_resent):
            found = f"old rows, of {_dates(times[0], times[-1])}"
            yield BatchFinding(name, "stale", f"rows after {show(last, ISO)}", found, old)
        elif lost := self._lost_rows(times, n_rows):
            found = f"{count(n_rows, 'row')} for {_dates(times[0], times[-1])}"
            expected = f"about {round(n_rows / (1 - lost)):,}"
            yield BatchFinding(None, "too few rows", expected, found, lost)

    def _middle(self) -> float:
        return self.times[np.searchsorted(self.counts.cumsum(), self.counts.sum() / 2)]

    def _is_a_stretch(self, times: np.ndarray, is_resent: bool) -> bool:
        """Whether old times lie closer together than those of a random sample of the history."""
        n, inside = len(times), (self.times >= times[0]) & (self.times <= times[-1])
        covered = np.average(inside, weights=self.counts) + 0.01
        chance = n * covered ** (n - 1) - (n - 1) * covered**n if covered < _WHOLE else 1
        return covered < _WHOLE and (is_resent or chance < _CHANCE)

    def _lost_rows(self, times: np.ndarray, n_rows: int) -> float:
        """The share of its rows that a later batch lacks, or 0 if the history has had as few."""
        cut = int(_TRIMMED * len(times))
        first, final = times[cut], times[-1 - cut]
        if first < self.times[-1] or final == self.times[-1]:
            return 0
        whole, inner = self._windows(first, final)
        if not len(whole):
            return 0
        lost = 1 - n_rows * np.mean((times >= first) & (times <= final)) / np.median(whole)
        # A batch may start and end in the middle of a day, so the days between tell the most.
        between = (times > first) & (times < final)
        if not np.median(inner):
            between, inner = (times >= first) & (times <= final), whole
        usual = np.median(inner)
        by_chance = usual - 3 * min(inner.std(), usual**0.5)  # For when there are few windows.
        fewest = min(_OF_FEWEST * np.quantile(inner, _EMPTIEST), _OF_USUAL * usual, by_chance)
        return lost if lost > 1 - _OF_USUAL and n_rows * between.mean() < fewest else 0

    def _windows(self, first: float, final: float) -> np.ndarray:
        """Count the history's rows in spans like `first` to `final`: with their ends, and without.

        They start at the batch's time of day, on weekdays like the batch's, so that nights and
        weekends fall alike. A history of under two weeks, or of longer steps, has no such cycles.
        """
        times, margin = self.times, self.step / 2
        end = times[-1] - self.step  # The history may have been cut in the middle of its last day.
        start = max(min(self._middle(), end - _SEASONS), times[0])
        span = min(final - first, (end - start) / 2)
        starts = times[(times >= start) & (times <= end - span)]
        weekdays = np.zeros(len(starts))
        if self.step <= DAY <= (end - span - start) / 14:
            days = np.ceil((first + span - end) / DAY) + np.arange(_MOST_TIMES)
            days = days[first - DAY * days >= start]
            starts, weekdays = first - DAY * days, days % 7

        margins = np.array([[margin], [-min(margin, span / 2)]])
        lows = np.searchsorted(times, starts - margins)
        highs = np.searchsorted(times, starts + span + margins)
        totals = np.append(0, self.counts.cumsum())
        # Each kept time stands for `stride` times, but the first may stand for itself alone.
        rows = self.stride * (totals[highs] - totals[lows]) - (self.stride - 1) * self.counts[lows]
        reach = times[highs[0] - 1] - times[lows[0]] + 2 * self.stride * self.step
        filled = (highs[0] > lows[0]) & (reach >= _FILLED * span)
        usual = {day: np.median(rows[0, filled & (weekdays == day)]) for day in {*weekdays[filled]}}
        alike = [day for day in usual if abs(usual[day] / usual.get(0, np.inf) - 1) < _ALIKE]
        rows = rows[:, filled & np.isin(weekdays, alike)].clip(0)
        return rows * (final - first + self.step) / (span + self.step)


def _dates(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys(show(each, ISO) for each in (first, last)))
