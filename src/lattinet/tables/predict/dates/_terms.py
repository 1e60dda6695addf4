"""Linear terms for the other columns and the season, whose effects the level must not absorb."""

import numpy as np

from lattinet.columns.scaling import LEVEL, LINEAR, MISSING, SQUASHED, Input, Scaling, common_levels
from lattinet.tables.learners.part import Task
from lattinet.tables.predict.dates._calendar import MONTH_DAYS, Calendar
from lattinet.tables.predict.dates._trend import YEAR_PLACES

_HARMONICS, _MOST_INPUTS, _FARTHEST = 6, 96, 4.0
_MOST_LEVELS = {"category": 12, "weekday": 7, "hour": 24}


def waves() -> np.ndarray:
    """Places in the year by harmonics, scaled so that one prior suits every coefficient."""
    months, days = np.divmod(np.arange(YEAR_PLACES), MONTH_DAYS)
    starts = (np.datetime64("2001-01") + months).astype("M8[D]") - np.datetime64("2001-01-01")
    orders = np.arange(1, _HARMONICS + 1)
    angles = 2 * np.pi * (starts.astype(int) + days)[:, None] / 365 * orders
    return 3 * np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(orders, 2)


class Terms:
    """Each number, its distance from its mean and its logarithm; and indicators."""

    def __init__(self, task: Task, calendar: Calendar, sample: np.ndarray, used: list[int]) -> None:
        self.calendar, inputs = calendar, []
        seen = self._view(sample)
        for at in used:
            column, kind = seen[:, at], task.features[at].kind
            known = column[np.isfinite(column)]
            if not len(known) or known.min() == known.max():
                continue
            if kind in _MOST_LEVELS:
                inputs += [
                    Input(at, LEVEL, code) for code in common_levels(column, _MOST_LEVELS[kind], 3)
                ]
                continue
            inputs += [Input(at), *[Input(at, MISSING)] * (len(known) < len(column))]
            if known.min() >= 0:
                inputs.append(Input(at, SQUASHED, knee=np.quantile(known[known > 0], 0.02)))
        # A wide table keeps the weekday and the hour first, and then its plain numbers.
        inputs.sort(
            key=lambda each: (task.features[each.column].source != calendar.date, each.kind)
        )
        self.scaling = Scaling.from_inputs(inputs[:_MOST_INPUTS]).standardized(seen)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give rows by terms."""
        terms = self.scaling.of(self._view(values), _FARTHEST, np.float64).T
        # The mean distance in a normal distribution centres them.
        return np.hstack([terms, np.abs(terms[:, self.scaling.kinds == LINEAR]) - 0.8])

    def _view(self, values: np.ndarray) -> np.ndarray:
        seen, hour = self.calendar.view(values), self.calendar.hour
        if hour is not None:
            seen[:, hour] = values[:, hour]
        return seen
