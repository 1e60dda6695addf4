"""The table as the parts see it: with the calendar, and without anything that only counts time.

Parts that see the date itself follow it into the last few weeks, and then carry whatever happened
there into every later date.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from lattinet._base.state import require
from lattinet.columns import Feature
from lattinet.columns.scaling import Moments
from lattinet.columns.times import CYCLES, DAY, HOUR
from lattinet.tables.learners.part import Task

MONTH_DAYS = 31  # A place in the year counts every month as this long.
# Fractions of the fitted span, on which saved answers depend. Past the first, later rows are taken
# to be like those that lie the second before the end, since the very last may be a holiday's.
_HANDOVER, STEP_BACK = 0.01, 0.04
_CYCLE_DAYS = 146_097  # The calendar repeats after 400 years.
_FEWEST_DATES = 5
_ONE_WAY = 0.25  # Of the steps, net. Two visits of each person give about half.
_FARTHEST = 3  # Times the range of most dates. A date further outside it is a placeholder.
# A column this correlated with the date would soon leave its fitted range. One that is nearer
# still differs from the date only by rounding.
_IN_STEP, _SAME = 0.9, 1 - 1e-13
_SAMPLE_ROWS = 4096


def place_in_year(values: np.ndarray, date: int, month: int | None) -> np.ndarray:
    """Count `MONTH_DAYS` a month. Use the feature `month` if any, since reasons vary it alone."""
    months = CYCLES["month"].of(values[:, date]) if month is None else values[:, month]
    return months * MONTH_DAYS + _day_of_month(values[:, date])


def _day_of_month(seconds: np.ndarray) -> np.ndarray:
    """A gap, or a time that no calendar holds, is the first."""
    days = np.floor(np.where(np.abs(seconds) < 1e15, seconds, 0) / DAY).astype(np.int64)
    return _days_of_months().take(days - days // _CYCLE_DAYS * _CYCLE_DAYS)


@cache
def _days_of_months() -> np.ndarray:
    """A table is many times faster than NumPy's calendar."""
    days = np.arange(_CYCLE_DAYS).astype("M8[D]")
    return (days - days.astype("M8[M]")).astype(np.uint8)


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """The feature `date` says when each row was made, from the time `first` to the time `last`.

    The parts get the day of the month in its place, and a finer `month` and `hour`. Each of
    `slopes` is a feature that moves with the date, such as a second date, and its change in a
    second: the parts get its departure from that line. The `hidden` features become 0.
    """

    date: int
    first: float
    last: float
    month: int | None
    hour: int | None
    slopes: list[tuple[int, float]]
    hidden: list[int]

    @classmethod
    def of(cls, task: Task) -> Self | None:
        """Choose among the date columns that most rows have, if there is any.

        The rows' own date is one that their order follows. Rows are made right up to the present,
        so it is also the one that ends most abruptly: birthdays and deadlines tail off.
        """
        features, found = task.features, {}
        for at in (at for at, each in enumerate(features) if each.is_date):
            if at in task.monotone:
                continue  # A season and a level rise and fall.
            dates = _usual_dates(task.values[:, at])
            if 2 * len(dates) > len(task.values) and len(np.unique(dates)) >= _FEWEST_DATES:
                found[at] = dates
        if not found:
            return None
        ordered = [at for at in found if len(found) > 1 and _follows_order(task, at)]
        date = min(ordered or found, key=lambda at: found[at].max() - np.quantile(found[at], 0.9))
        first, last = float(found[date].min()), float(found[date].max())
        cycles = {each.kind: at for at, each in enumerate(features) if each.source == date}
        month, sample = cycles.get("month"), task.values[:_SAMPLE_ROWS]
        sample = sample[(sample[:, date] >= first) & (sample[:, date] <= last)]
        slopes, hidden = _moving_with(date, sample, features)
        if month is None:
            hidden.append(date)  # In under a year, a day of the month has too few repeats.
        elif task.loss.is_logarithmic:
            hidden.append(month)  # The parts then learn before the trend, which it would mimic.
        return cls(
            date=date,
            first=first,
            last=last,
            month=month,
            hour=cycles.get("hour"),
            slopes=slopes,
            hidden=hidden,
        )

    def without_placeholders(self, task: Task) -> Task:
        """Turn the dates that lie far from all the others into gaps."""
        dates = task.values[:, self.date]
        rows = (dates < self.first) | (dates > self.last)
        columns = np.array([each.source == self.date for each in task.features])
        return replace(task, values=np.where(rows[:, None] & columns, np.nan, task.values))

    def view(self, values: np.ndarray, *, dated: bool = False) -> np.ndarray:
        """The rows as the parts see them. If `dated`, they keep a date, within the fitted ones."""
        dates, seen = values[:, self.date], values.copy()
        seen[:, self.date] = days = _day_of_month(dates)
        for at, slope in self.slopes:
            seen[:, at] -= slope * (dates - self.first)
        if self.hour is not None:
            seen[:, self.hour] += dates % HOUR / HOUR
        for at in self.hidden:
            seen[:, at] = 0
        if self.month is not None and (dated or self.month not in self.hidden):
            seen[:, self.month] = values[:, self.month] * MONTH_DAYS + days
        if dated:
            back = self.handover(values) * STEP_BACK * (self.last - self.first)
            seen[:, self.date] = np.minimum(np.maximum(dates, self.first), self.last) - back
        return seen

    def task(self, task: Task, *, dated: bool = False) -> Task:
        values, features = self.view(task.values, dated=dated), list(task.features)
        for at in self._changed():
            low, high = np.fmin.reduce(values[:, at]), np.fmax.reduce(values[:, at])
            features[at] = Feature(features[at].name, at, "number", low=low, high=high)
        return replace(task, values=values, features=features)

    def horizons(self, values: np.ndarray) -> np.ndarray:
        """How far each row lies past the last date, as a fraction of the fitted span, or 0."""
        return np.fmax(values[:, self.date] - self.last, 0) / (self.last - self.first)

    def handover(self, values: np.ndarray) -> np.ndarray:
        """0 within the fitted dates, rising to 1 soon after them."""
        return np.minimum(self.horizons(values) / _HANDOVER, 1)

    def check(self, features: Sequence[Feature]) -> None:
        numbers = {at for at, each in enumerate(features) if each.kind != "category"}
        require(self._changed() <= numbers and self.first < self.last, "the calendar")

    def _changed(self) -> set[int]:
        named = self.date, self.month, self.hour, *dict(self.slopes), *self.hidden
        return {at for at in named if at is not None}


def _follows_order(task: Task, date: int) -> bool:
    """Whether a date mostly moves one way down the user's table, if only within each person."""
    rows = slice(None) if task.positions is None else np.argsort(task.positions)
    steps = np.nan_to_num(np.sign(np.diff(task.values[rows, date])))
    return abs(steps.sum()) > _ONE_WAY * np.count_nonzero(steps)


def _usual_dates(column: np.ndarray) -> np.ndarray:
    """Leave out gaps, and placeholders such as 1900-01-01 and 9999-12-31."""
    distinct = np.unique(column[np.isfinite(column)])
    if len(distinct) < _FEWEST_DATES:
        return distinct
    inset = len(distinct) // 20 + 1
    low, high = distinct[inset], distinct[-1 - inset]
    return column[np.maximum(low - column, column - high) <= _FARTHEST * (high - low)]


def _moving_with(
    date: int, sample: np.ndarray, features: Sequence[Feature]
) -> tuple[list[tuple[int, float]], list[int]]:
    """Give the features that move with the date, with their slopes, and those that restate it."""
    slopes, repeats = [], []
    for at, feature in enumerate(features):
        if at == date or feature.kind not in ("number", "time"):
            continue
        pair = sample[:, [at, date]]
        pair = pair[np.isfinite(pair).all(axis=1)]
        _, means, deviations = Moments.of(pair)
        if 2 * len(pair) > len(sample) and deviations.all():
            correlation = ((pair - means) / deviations).prod(axis=1).mean()
            years = pair[:, 1].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
            if abs(correlation) > _SAME or np.array_equal(pair[:, 0], years):
                repeats.append(at)
            elif abs(correlation) > _IN_STEP:
                slopes.append((at, float(correlation * deviations[0] / deviations[1])))
    return slopes, repeats
