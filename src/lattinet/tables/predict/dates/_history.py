"""Finding the level and the season of a target, apart from what the other columns explain.

The rows are cut into a few dozen periods. The columns' effects are estimated within the periods,
where the level cannot confound them, and the periods' means are then smoothed and forecast.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lattinet._kernels.threads import spans
from lattinet.columns.times import DAY
from lattinet.tables.learners.part import Task
from lattinet.tables.predict.dates._calendar import Calendar, place_in_year
from lattinet.tables.predict.dates._series import Series
from lattinet.tables.predict.dates._smoothing import Origins, smooth
from lattinet.tables.predict.dates._terms import Terms, waves
from lattinet.tables.predict.dates._trend import AHEAD, Season, Trend

_MOST_PERIODS = 56
# From the first span there is a season. From the second, periods are too long to show all of it,
# and it is also estimated within them. Sooner, that would take a wandering level for a season.
_SEASON_FROM, _SEASON_WITHIN_FROM = 0.6 * 365 * DAY, 4 * 365 * DAY
_SEASON_SEEN_FROM = 1.9 * 365 * DAY  # Until then, a jolt at the end may be a holiday of any size.
_SLOPE_VARIANCE = 0.1  # Expected of a term's slope, with the term and the target standardised.
_SAMPLE_ROWS, _BACKTEST_ROWS = 8192, 2048
_MOST_DEPARTURES = 2**22  # Series by times by outputs, which bounds the size of a model file.


class TrendFit(NamedTuple):
    """A `trend`, and its offsets for the task's rows, as rows by outputs.

    `held_out` is what the `offsets` would be without the row itself, and `forecasts` what the
    backtests gave their rows. `residuals` is what the trend and the linear terms leave.
    """

    trend: Trend
    offsets: np.ndarray
    held_out: np.ndarray
    forecasts: np.ndarray
    residuals: np.ndarray


class Partition:
    """Weighted sums and means over the rows that have each code."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray, size: int) -> None:
        self.codes, self.totals = codes, np.bincount(codes, weights, size)
        self._members = csr_array((weights, codes, np.arange(len(codes) + 1)), (len(codes), size)).T

    def sums(self, columns: np.ndarray) -> np.ndarray:
        return self._members @ columns

    def means(self, columns: np.ndarray) -> np.ndarray:
        return self.sums(columns) / self.totals.clip(1e-300)[:, None]


class History:
    """The `rows` of a task that have a date, by period and by series, and backtests on them.

    Backtest `origin[i]` forecasts row `later[i]` of the task, from `horizons[i]` spans before it.
    """

    def __init__(self, task: Task, calendar: Calendar) -> None:
        self.task, self.calendar, self.span = task, calendar, calendar.last - calendar.first
        self.rows = np.flatnonzero(np.isfinite(task.values[:, calendar.date]))
        values, self.weights = task.values[self.rows], task.unit_weights()[self.rows].clip(1e-9)
        dates = (values[:, calendar.date] - calendar.first) / self.span
        distinct, ranks = np.unique(dates, return_inverse=True)
        n_periods = min(len(distinct), _MOST_PERIODS)
        self.periods = Partition(ranks * n_periods // len(distinct), self.weights, n_periods)
        self.middles = self.periods.means(dates[:, None])[:, 0].clip(0, 1)
        self.times = np.concatenate([[0], self.middles, 1 + AHEAD])

        # A new group has no level of its own, so held-out groups must not have one either.
        self.series = Series.none() if task.has_groups else Series.find(task, calendar.date)
        if len(self.series.hashes) * len(self.times) * task.n_outputs > _MOST_DEPARTURES:
            self.series = Series.none()
        own = self.series.of(values).clip(0)
        self.members = Partition(own, self.weights, len(self.series.hashes) or 1)

        self.waves = waves()[:, : None if self.span > _SEASON_FROM else 0]
        self.places = place_in_year(values, calendar.date, calendar.month).astype(np.intp)
        self.seasonal = self.periods.means(self.waves[self.places])
        self.n_waves_within = self.waves.shape[1] * (self.span > _SEASON_WITHIN_FROM)
        # On a log scale, the parts have already taken the columns' effects out. A column that moves
        # with the date would give a spurious regression.
        unused = calendar.date, calendar.month, *self.series.columns, *dict(calendar.slopes)
        used = [at for at in range(values.shape[1]) if at not in unused]
        used = [] if task.loss.is_logarithmic else used
        self.terms = Terms(task, calendar, values[:_SAMPLE_ROWS], used)
        self.regression = _Regression(self._design(slice(_SAMPLE_ROWS)), self)

        self.origins = Origins.of(n_periods)
        self._tested, self.origin = self._draw_backtests()
        self.later = self.rows[self._tested]
        ends = distinct[-(-self.origins.known * len(distinct) // n_periods) - 1]
        self.horizons = dates[self._tested] - ends[self.origin]

    def fit(self, targets: np.ndarray, unit: float) -> TrendFit:
        """`targets` is rows by outputs, of order 1. What is found is multiplied by `unit`."""
        rest, periods, weights = targets[self.rows], self.periods, self.weights
        slopes, spread = self.regression.solve(rest[:_SAMPLE_ROWS])
        for rows in spans(len(rest), _SAMPLE_ROWS):
            rest[rows] -= (self._design(rows) if rows.start else self.regression.design) @ slopes
        by_period, by_series, residuals = _two_way(rest, periods, self.members)
        # Whatever the periods' insides leave unsure of the slopes, their means may tell.
        regressors = [self.seasonal, self.regression.by_period @ spread]
        wary = _SEASON_FROM < self.span < _SEASON_SEEN_FROM
        common = smooth(self.middles, by_period, periods.totals, regressors, self.times, wary)
        season, within = common.coefficients[0], slice(self.n_waves_within)
        season[within] += (slopes + spread @ common.coefficients[1])[within]
        outputs = np.tile(np.arange(targets.shape[1]), (len(self.origin), 1))
        misses = common.misses(self.origin, periods.codes[self._tested], outputs)
        leverages = (common.leverages / periods.totals)[periods.codes] * weights
        departures = np.zeros((0, *common.levels.shape))
        if self.series.columns:
            departures, residuals, more_leverages, more_misses = self._fit_series(
                by_series, residuals
            )
            leverages += (1 - leverages) * more_leverages
            misses += more_misses
        date, month = self.calendar.date, self.calendar.month
        trend = Trend(
            date=date,
            times=self.calendar.first + self.span * self.times,
            levels=unit * common.levels,
            series=self.series,
            departures=unit * departures,
            seasons=[Season(date, month, unit * (self.waves @ season))] if len(season) else [],
        )
        offsets, left = trend.offsets(self.task.values), np.zeros(targets.shape)
        left[self.rows] = unit * (residuals + common.residuals[periods.codes])
        held_out = offsets.copy()
        held_out[self.rows] -= left[self.rows] * (leverages / (1 - leverages).clip(1e-6))[:, None]
        return TrendFit(trend, offsets, held_out, offsets[self.later] - unit * misses, left)

    def pooled(self, losses: np.ndarray) -> float:
        """One figure from the losses of the `later` rows."""
        size, weights = len(self.origins.known), self.weights[self._tested]
        totals, counts = (np.bincount(self.origin, each, size) for each in (weights * losses, None))
        return float(self.origins.pooled(totals, counts))

    def _fit_series(self, means: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, ...]:
        """Smooth the series' departures from the common level, all with the same variances.

        Give the departures, and the rows' residuals, leverages and misses.
        """
        (n_series, width), n_periods = means.shape, len(self.middles)
        periods, own = self.periods.codes, self.members.codes
        pairs = Partition(periods * n_series + own, self.weights, n_periods * n_series)
        table = pairs.means(residuals).reshape(n_periods, n_series, width)
        known, steps = pairs.totals.reshape(n_periods, n_series) > 0, np.arange(n_periods)
        for series in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
            for column in table[:, series].T:  # Fill a series' holes, and hold its ends flat.
                column[:] = np.interp(steps, steps[known[:, series]], column[known[:, series]])
        flat, weights = table.reshape(n_periods, -1), np.ones(n_periods)
        each = smooth(self.middles, flat, weights, [self.seasonal], self.times)
        # The mean of a short series is shrunk, as James and Stein shrink.
        noise = residuals.var(axis=0) / self.members.totals[:, None]
        signal = (means.var(axis=0) - noise.mean(axis=0)).clip(0)
        means = means * signal / (signal + noise).clip(1e-300)
        columns = width * own[self._tested, None] + np.arange(width)
        return (
            each.levels.reshape(-1, n_series, width).swapaxes(0, 1) + means[:, None],
            residuals - (table - each.residuals.reshape(table.shape))[periods, own],
            each.leverages[periods] * self.weights / pairs.totals[pairs.codes],
            each.misses(self.origin, periods[self._tested], columns),
        )

    def _design(self, rows: slice) -> np.ndarray:
        season = self.waves[self.places[rows], : self.n_waves_within]
        return np.hstack([season, self.terms.of(self.task.values[self.rows[rows]])])

    def _draw_backtests(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows, and for each one of the origins that forecast its period."""
        (known, reach), rng = self.origins, self.task.rng
        eligible = rng.permutation(np.flatnonzero(self.periods.codes >= known[0]))
        tested = np.resize(eligible, _BACKTEST_ROWS)
        periods = self.periods.codes[tested]
        first, end = (np.searchsorted(known, each, "right") for each in (periods - reach, periods))
        return tested, rng.integers(np.minimum(first, end - 1), end)


class _Regression:
    """Ridge regression on what the periods and the series leave of the first rows' `design`."""

    def __init__(self, design: np.ndarray, history: History) -> None:
        self.design, self.weights = design, history.weights[: len(design)]
        self.partitions = [
            Partition(each.codes[: len(design)], self.weights, len(each.totals))
            for each in (history.periods, history.members)
        ]
        self.by_period, _, self.within = _two_way(design, *self.partitions)
        self.weighted = self.within.T * self.weights
        sizes, self.axes = np.linalg.eigh(self.weighted @ self.within)
        self.sizes = sizes.clip(0)[:, None]

    def solve(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the slopes, and a square root of their covariance."""
        targets = _two_way(targets, *self.partitions)[2]
        products, noise = self.axes.T @ (self.weighted @ targets), 1.0
        n_free = len(targets) - sum(len(each.totals) for each in self.partitions)
        for _ in range(3):  # The ridge and the noise depend on each other.
            ridge = noise / _SLOPE_VARIANCE
            slopes = self.axes @ (products / (self.sizes + ridge))
            squares = (self.weights @ (targets - self.within @ slopes) ** 2).mean()
            freedom = max(n_free - (self.sizes / (self.sizes + ridge)).sum(), 0)
            noise = (squares + noise) / (freedom + 1) + 1e-6
        return slopes, self.axes * np.sqrt(ridge / (self.sizes + ridge)).T


def _two_way(columns: np.ndarray, periods: Partition, series: Partition) -> tuple[np.ndarray, ...]:
    """Give each period's effect, each series' effect, and what they leave of the rows."""
    by_period, by_series, rest = periods.means(columns), np.zeros((1, columns.shape[1])), columns
    for _ in range(3 if len(series.totals) > 1 else 0):
        by_series = series.means(columns - by_period[periods.codes])
        rest = columns - by_series[series.codes]
        by_period = periods.means(rest)
    return by_period, by_series, rest - by_period[periods.codes]
