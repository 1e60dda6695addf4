"""How the parts' scores, the trend and the local parts make one answer, and its contributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import exprel, logsumexp

from lattinet._base.state import require
from lattinet._kernels.threads import run_rows
from lattinet._text import count, listing
from lattinet.columns import Feature
from lattinet.tables.predict._attribution import Attribution
from lattinet.tables.predict._ensemble import Ensemble
from lattinet.tables.predict._marginals import N_QUANTILES, reference_rows
from lattinet.tables.predict.dates._calendar import MONTH_DAYS, Calendar
from lattinet.tables.predict.dates._series import Series
from lattinet.tables.predict.dates._trend import Season, Trend

_OTHER_SERIES = 32
# On shorter blocks, threads wait on each other between NumPy's calls.
_BLOCK_ROWS, _ROW_WORK = 50_000, 500


@dataclass(frozen=True)
class Timeline:
    """A row's scores are the `trend` applied to the sum of two ensembles' scores.

    The lasting one sees rows through the `calendar`, and learns what holds at any date. The `local`
    one sees the date, and learns what held for a while. Past the last date, it soon fades to the
    fraction `carry` of what it gave shortly before.
    """

    calendar: Calendar | None  # None from a version 2 file, whose parts saw the date.
    trend: Trend
    local: Ensemble | None = None
    carry: float = 0.0

    @classmethod
    def of_months(cls, effects: np.ndarray, features: Sequence[Feature]) -> Self | None:
        """Version 2 had no level, and an effect for each month: `effects` is features by months."""
        seasons = [
            Season(features[at].source, at, np.repeat(effects[at], MONTH_DAYS)[:, None])
            for at in np.flatnonzero(effects.any(axis=1)).tolist()
        ]
        flat = np.zeros(1), np.zeros((1, 1)), Series.none(), np.zeros((0, 1, 1))
        return cls(None, Trend(seasons[0].date, *flat, seasons)) if seasons else None

    def view(self, values: np.ndarray, *, dated: bool = False) -> np.ndarray:
        return self.calendar.view(values, dated=dated) if self.calendar else values

    def horizons(self, values: np.ndarray) -> np.ndarray:
        return self.calendar.horizons(values) if self.calendar else np.zeros(len(values))

    def scores(self, values: np.ndarray, lasting: Ensemble, n_jobs: int | None) -> np.ndarray:
        """Threads take blocks of rows, so that they share the calendar and the trend too."""
        blocks = run_rows(
            lambda rows: self._scores(values[rows], lasting),
            len(values),
            _ROW_WORK,
            n_jobs,
            _BLOCK_ROWS,
        )
        return np.concatenate(blocks) if blocks else lasting.scores(values)

    def _scores(self, values: np.ndarray, lasting: Ensemble) -> np.ndarray:
        scores = lasting.scores(self.view(values), 1)
        rows, factors = self.fading(values)
        if self.local and len(rows):
            dated = self.view(values.take(rows, axis=0), dated=True)
            scores[rows] += factors * self.local.scores(dated, 1)
        return self.trend.applied(self.trend.offsets(values), scores)

    def fading(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that the local ensemble reaches, and a column of its factors on them."""
        handover = self.calendar.handover(values) if self.calendar else np.ones(len(values))
        factors = 1 - handover * (1 - self.carry)
        (rows,) = factors.nonzero()
        return rows, factors[rows, None]

    def describe(self, features: Sequence[Feature]) -> str:
        trend, date = self.trend, features[self.trend.date]
        parts = ["a level"] * bool(self.calendar) + ["a season"] * bool(trend.seasons)
        if names := [features[at].name for at in trend.series.columns]:
            n_series = count(len(trend.departures), "series", "series")
            parts.append(f"a level for each of {n_series} by {listing(names, last=' and ')}")
        verb = "add to" if trend.shift is None else "multiply"
        found = listing(parts, last=" and ")
        return f"Column {date.name} gives {found}, which the other effects {verb}."

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        self.trend.check(features, n_outputs)
        require(0 <= self.carry <= 1, "the carry")
        if self.calendar:
            self.calendar.check(features)
        if self.local:
            self.local.check(features, n_outputs)


class DatedAttribution:
    """The contributions to a timeline's scores, measured against made-up rows."""

    def __init__(self, timeline: Timeline, lasting: Ensemble, quantiles: np.ndarray) -> None:
        self.timeline, references = timeline, reference_rows(quantiles, N_QUANTILES)
        seen = timeline.view(references).T if timeline.calendar else quantiles
        self.lasting, trend, local = Attribution(lasting, seen), timeline.trend, timeline.local
        self.local = local and Attribution(local, timeline.view(references, dated=True).T)
        self.usual = [self._mean(term) for _, term in trend.terms(references)]
        self.others = reference_rows(quantiles, _OTHER_SERIES)
        self.start = self.lasting.baseline
        self.baseline = trend.applied(np.sum(self.usual, axis=0), self.start)

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        timeline, trend = self.timeline, self.timeline.trend
        effects = self.lasting.contributions(timeline.view(values), n_jobs)
        rows, factors = timeline.fading(values)
        if self.local and len(rows):
            local = self.local.contributions(timeline.view(values[rows], dated=True), n_jobs)
            local[:, trend.date] += self.local.baseline
            effects[rows] += factors[..., None] * local
        changes = np.zeros(effects.shape)
        for (features, term), usual in zip(trend.terms(values), self.usual, strict=True):
            # Where several columns name a series, each first gets its own part of the level.
            for at in features if len(features) > 1 else ():
                changes[:, at] = term - self._with_others(values, at)
            left = term - usual - (len(features) > 1) * changes[:, features].sum(axis=1)
            changes[:, features] += left[:, None] / len(features)
        if trend.shift is None:
            return effects + changes
        # In a product, each factor's change counts at the mean of the other's start and end.
        change = changes.sum(axis=1, keepdims=True)
        middle = self.start + effects.sum(axis=1, keepdims=True) / 2
        effects = effects * (1 + np.exp(change)) / 2 + changes * exprel(change) * middle
        return np.exp(np.sum(self.usual, axis=0)) * effects

    def _with_others(self, values: np.ndarray, at: int) -> np.ndarray:
        """The rows' mean departures, had they other values in one of the series' columns."""
        is_changed = np.arange(values.shape[1]) == at
        changed = (np.where(is_changed, other, values) for other in self.others)
        return self._mean(np.array([self.timeline.trend.terms(rows)[1][1] for rows in changed]))

    def _mean(self, terms: np.ndarray) -> np.ndarray:
        """A factor is averaged before its logarithm is taken."""
        is_added = self.timeline.trend.shift is None
        return terms.mean(axis=0) if is_added else logsumexp(terms, 0) - np.log(len(terms))
