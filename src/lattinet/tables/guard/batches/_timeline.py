"""When the history's rows came, and so whether a batch is old or has too few rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base import Array
from lattinet._holdout import hash_rows
from lattinet._text import count
from lattinet.columns import Feature
from lattinet.columns.clocks import seconds_of
from lattinet.columns.times import DAY, ISO, TIME_OF_DAY, show
from lattinet.tables.guard.batches._report import BatchFinding

_FEWEST_TIMES = 4
_SPANS, _WINDOWS = 64, 512  # Lengths of time, and windows of each length in which rows are counted.
_SEASONS = 370 * DAY  # The rate of rows is learned from the later half, or from at least this long.
# Too few rows are under both these shares: of the emptiest window, and of the usual one.
_OF_FEWEST, _OF_USUAL = 0.85, 0.6
_PAUSE = 8  # In usual steps from one time to the next. A weekend among days is no pause.
_TRIMMED = 0.05  # Of a batch's times at each end, so that a few late rows do not widen its span.
_OLD = 0.9  # The share of a stale batch's rows that are no later than the history.
_WHOLE = 0.75  # A batch whose dates span this share of the history is a sample of it, or all of it.
_CHANCE = 0.01
_LAST_ROWS = 64


class Clock(NamedTuple):
    """The column of each row's `date`, and that of its time of day if the date has none."""

    date: int
    time_of_day: int | None

    @classmethod
    def find(
        cls,
        values: np.ndarray,
        columns: Sequence[Feature],
        advancing: np.ndarray,
        ordered: np.ndarray,
    ) -> Self | None:
        """Prefer dates that the rows follow, and then the latest, which are no dates of birth."""
        ranks = {}
        for index in np.flatnonzero(advancing).tolist():
            times = seconds_of(columns[index], values[:, index])
            times = np.empty(0) if times is None else times[times == times]
            if 2 * len(times) > len(values) and len(np.unique(times)) >= _FEWEST_TIMES:
                ranks[index] = ordered[index], np.median(times), not (times % DAY).any()
        if not ranks:
            return None
        date = max(ranks, key=ranks.__getitem__)
        hours = (at for at, each in enumerate(columns) if each.form == TIME_OF_DAY)
        return cls(date, next(hours, None) if ranks[date][2] else None)

    def times(self, values: np.ndarray, columns: Sequence[Feature]) -> np.ndarray:
        """Give each row's seconds since 1970."""
        dates = np.asarray(seconds_of(columns[self.date], values[:, self.date]))
        if self.time_of_day is None:
            return dates
        return dates + np.nan_to_num(values[:, self.time_of_day])


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """A window of `spans[i]` seconds had `usual[i]` rows, and under `fewest[i]` are too few."""

    clock: Clock
    percentiles: Annotated[np.ndarray, Array("float64", (101,))]  # Of the times.
    step: float  # The usual time from one to the next.
    longest_pause: float  # Twice the longest such time.
    spans: Annotated[np.ndarray, Array("float64", ("spans",))]
    usual: Annotated[np.ndarray, Array("float64", ("spans",))]
    fewest: Annotated[np.ndarray, Array("float64", ("spans",))]
    last_hashes: Annotated[np.ndarray, Array("uint64", ("last rows",))]  # At the last time.

    @classmethod
    def fit(cls, clock: Clock, values: np.ndarray, columns: Sequence[Feature]) -> Self:
        """Learn from rows in the order of their times."""
        times = clock.times(values, columns)
        last_hashes = np.unique(hash_rows(values[times == np.nanmax(times)]))[:_LAST_ROWS]
        times = times[times == times]
        percentiles = np.percentile(times, np.arange(101), method="nearest")
        # The history may have been cut in the middle of its last day.
        times = times[times < times[-1]]
        steps = np.diff(np.unique(times))
        step, longest = float(np.median(steps)), 2 * float(steps.max())
        start = min(np.median(times), times[-1] - _SEASONS)
        spans, counts = _count_windows(_elapsed(times[times >= start], step, longest), step)
        usual = np.median(counts, axis=1)
        return cls(
            clock=clock,
            percentiles=percentiles,
            step=step,
            longest_pause=longest,
            spans=spans,
            usual=usual,
            fewest=np.minimum(_OF_FEWEST * counts.min(axis=1), _OF_USUAL * usual),
            last_hashes=last_hashes,
        )

    def horizons(self, times: np.ndarray) -> np.ndarray:
        """How far past the history each time lies, in lengths of the history at its later rate."""
        middle, last = self.percentiles[[50, 100]]
        length = 2 * (last - middle) or last - self.percentiles[0] or self.step
        return np.nan_to_num((times - last) / length).clip(0)

    def findings(
        self, name: str, times: np.ndarray, n_rows: int, hashes: np.ndarray
    ) -> Iterator[BatchFinding]:
        """Judge a batch of `n_rows` by an even sample of its `times`, and its rows' `hashes`."""
        times, last = np.sort(times[times == times]), self.percentiles[-1]
        if not len(times):
            return
        # Rows at the history's last time may be the rest of that day, or that day again.
        is_resent = np.isin(self.last_hashes, hashes).mean() > 0.5
        old = np.mean(times <= last if is_resent else times < last)
        cut = int(_TRIMMED * len(times))
        first, final = times[cut], times[-1 - cut]
        if old >= _OLD and self._is_a_stretch(times, is_resent):
            found = f"old rows, of {_dates(times[0], times[-1])}"
            yield BatchFinding(name, "stale", f"rows after {show(last, ISO)}", found, old)
        elif first >= last and final > last:
            inside = round(n_rows * np.mean((times >= first) & (times <= final)))
            step = self.step * n_rows / len(times)  # The sample's times lie farther apart.
            span = _elapsed(times[cut : len(times) - cut], step, self.longest_pause)[-1]
            fewest, usual = (
                np.interp(span, self.spans, each) * max(span / self.spans[-1], 1)
                for each in (self.fewest, self.usual)
            )
            if inside < fewest:
                found = f"{count(n_rows, 'row')} for {_dates(times[0], times[-1])}"
                expected = f"about {round(n_rows * usual / inside):,}"
                yield BatchFinding(None, "too few rows", expected, found, 1 - inside / usual)

    def _is_a_stretch(self, times: np.ndarray, is_resent: bool) -> bool:
        """Whether old times lie closer together than those of a random sample of the history."""
        n, first, final = len(times), times[0], times[-1]
        covered = np.mean((self.percentiles >= first) & (self.percentiles <= final)) + 0.01
        chance = n * covered ** (n - 1) - (n - 1) * covered**n if covered < _WHOLE else 1
        return covered < _WHOLE and (is_resent or chance < _CHANCE)


def _count_windows(elapsed: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Give lengths of time, and for each the rows in windows that long which start at a row."""
    steps = np.geomspace(1, max(elapsed[-1] / (2 * step), 1), _SPANS)
    spans = step * np.append(0, np.unique(steps.round()))
    starts = np.linspace(0, (elapsed[-1] - spans).clip(0), _WINDOWS, axis=1)
    firsts = np.searchsorted(elapsed, elapsed[np.searchsorted(elapsed, starts, "right") - 1])
    return spans, np.searchsorted(elapsed, elapsed[firsts] + spans[:, None], "right") - firsts


def _elapsed(times: np.ndarray, step: float, longest: float) -> np.ndarray:
    """The time since the first of some sorted times, where a pause counts as an ordinary step.

    A pause, such as a night or an outage, is many times the usual `step`, and at most `longest`.
    """
    steps = np.diff(times, prepend=times[0])
    if (pauses := (steps > _PAUSE * step) & (steps <= longest)).any():
        steps[pauses] = min(np.median(steps[steps > 0]), _PAUSE * step)
    return steps.cumsum()


def _dates(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys(show(each, ISO) for each in (first, last)))
