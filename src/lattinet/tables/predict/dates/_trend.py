"""The level and the season, as tables in which a row's date is looked up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import stdtrit

from lattinet._base.state import Array, require
from lattinet.columns import UNSEEN, Feature
from lattinet.columns.scaling import Moments
from lattinet.tables.learners.trees import Rules
from lattinet.tables.predict.dates._calendar import MONTH_DAYS, place_in_year
from lattinet.tables.predict.dates._series import Series

YEAR_PLACES = 12 * MONTH_DAYS
AHEAD = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.5, 2])  # In fitted spans.


class Season(NamedTuple):
    """An effect for each place in the year, by the features `date` and `month`."""

    date: int
    month: int | None
    effects: Annotated[np.ndarray, Array("float64", (YEAR_PLACES, "outputs"))]

    def of(self, values: np.ndarray) -> np.ndarray:
        """A missing date has none."""
        places = place_in_year(values, self.date, self.month)
        found = self.effects.take(np.fmax(places, 0).astype(np.intp), axis=0, mode="clip")
        found[np.isnan(places)] = 0
        return found


@dataclass(frozen=True)
class Trend:
    """Gives each row an offset: the level at its date, its series' departure, and its season.

    Levels are linear between the `times`, which go on past the last fitted date, and flat beyond
    them. The offset is added to the parts' scores. Where there is a `shift`, it is a logarithm, and
    the answer is `scores * exp(offset) - shift`. A new series' departure is guessed from its
    columns by the rules `newcomers`, whose RMSE is `newcomer_error`.
    """

    date: int
    times: Annotated[np.ndarray, Array("float64", ("times",))]
    levels: Annotated[np.ndarray, Array("float64", ("times", "outputs"))]
    series: Series
    departures: Annotated[np.ndarray, Array("float64", ("series", "times", "outputs"))]
    seasons: list[Season]
    shift: float | None = None
    newcomers: Rules | None = None
    newcomer_error: float = 0.0

    def terms(self, values: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
        """Give each term of the offsets, as rows by outputs, after the features behind it."""
        # A missing date gets the level in the middle of the times.
        dates = values[:, self.date]
        dates = np.where(np.isnan(dates), self.times[len(self.times) // 2], dates)
        places = np.interp(dates, self.times, np.arange(len(self.times), dtype=float))
        before, after = places.astype(np.intp), np.ceil(places).astype(np.intp)
        onward = (places - before)[:, None]

        def between(lines: np.ndarray, first: np.ndarray | int) -> np.ndarray:
            low, high = lines.take(first + before, axis=0), lines.take(first + after, axis=0)
            return (1 - onward) * low + onward * high

        terms = [([self.date], between(self.levels, 0))]
        if self.series.columns:
            own = self._series_of(values)
            found = between(
                self.departures.reshape(-1, self.levels.shape[1]), own * len(self.times)
            )
            if len(new := (own < 0).nonzero()[0]):
                found[new] = self.newcomers.scores(values[new], 1) if self.newcomers else 0
            terms.append((self.series.columns, found))
        return terms + [([each.month or each.date], each.of(values)) for each in self.seasons]

    def _series_of(self, values: np.ndarray) -> np.ndarray:
        """Series too short to keep their names were fitted as one, which is not every new one."""
        is_nameless = (values[:, self.series.columns] == UNSEEN).any(axis=1)
        return np.where(is_nameless & bool(self.newcomers), -1, self.series.of(values))

    def offsets(self, values: np.ndarray) -> np.ndarray:
        return reduce(np.add, [term for _, term in self.terms(values)])

    def applied(self, offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores + offsets if self.shift is None else scores * np.exp(offsets) - self.shift

    def scales(self, offsets: np.ndarray) -> np.ndarray:
        """The factor that each row's offsets put on its scores."""
        return np.ones(len(offsets)) if self.shift is None else np.exp(offsets[:, 0])

    def removed(self, offsets: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The inverse of `applied`."""
        return targets - offsets if self.shift is None else (targets + self.shift) / np.exp(offsets)

    def doubts(self, values: np.ndarray, scores: np.ndarray, coverage: float) -> np.ndarray:
        """Give 2 by rows: the range of the scores of a row whose date or series is unknown."""
        _, _, (deviation,) = Moments.of(self.levels[: -len(AHEAD)])
        undated = np.isnan(values[:, self.date]) * deviation
        errors = np.hypot(undated, (self._series_of(values) < 0) * self.newcomer_error)
        size = stdtrit(len(self.departures) or np.inf, (1 + coverage) / 2) * errors
        before = self.removed(0 * size, scores)
        return np.array([self.applied(-size, before), self.applied(size, before)])

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        named = [self.date, *self.series.columns, *(at for each in self.seasons for at in each[:2])]
        require(all(at is None or 0 <= at < len(features) for at in named), "the trend's features")
        require(len(self.times) and (np.diff(self.times) >= 0).all(), "the trend's times")
        require(self.levels.shape[1] == n_outputs, "the trend's levels")
        require(bool(self.series.columns) == bool(len(self.departures)), "the trend's series")
        require(self.newcomer_error >= 0, "the trend's series")
        if self.newcomers:
            self.newcomers.check(features, n_outputs)
