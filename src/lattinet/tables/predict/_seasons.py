"""Each month's effect on a number, taken out before the parts learn.

Within its span a date tells the season as well as its month does, so the parts would credit the
season to both. Later dates all look like the last one, and a July would get half of December.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtrc

from lattinet.tables.learners.part import Task

N_MONTHS = 12
# A weak or doubtful season is left to the parts: its means would add more noise than they remove.
_LEAST_SHARE, _MOST_CHANCE = 0.05, 1e-4
# A column whose deciles give this share of the season's variance serves the parts better than the
# month does. With a temperature beside the date, taking the season out raised errors by 2% to 18%.
_MOST_TOLD, _MOST_BINS = 0.3, 10
_FEWEST_ROWS = 2 * N_MONTHS


@dataclass(frozen=True)
class Seasons:
    """`effects` is features by months. It is 0 for every feature but a month with a season."""

    effects: np.ndarray

    @classmethod
    def fit(cls, task: Task) -> tuple[Self, np.ndarray]:
        """Also give how far each row drew its own month's effect, which a held-out row cannot."""
        seasons = cls(np.zeros((len(task.features), N_MONTHS)))
        pulls, weights = np.zeros(len(task.targets)), task.unit_weights()
        for index, feature in enumerate(task.features):
            if feature.kind == "month":
                rows = ~np.isnan(task.values[:, index])
                effects, pull = _fit_months(
                    months := task.values[rows, index].astype(np.intp),
                    task.values[rows, feature.source],
                    (task.targets - seasons.scores(task.values))[rows],
                    weights[rows],
                )
                if effects.any() and not _is_measured(effects[months], task, rows):
                    seasons.effects[index] = effects
                    pulls[rows] += pull
        return seasons, pulls

    def scores(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros(len(values))
        for shares in self.shares(values).values():
            total += shares
        return total

    def shares(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """Give what each seasonal feature adds to each row. A missing date adds nothing."""
        return {
            index: np.nan_to_num(np.interp(values[:, index], range(N_MONTHS), self.effects[index]))
            for index in np.flatnonzero(self.effects.any(axis=1)).tolist()
        }


def _is_measured(season: np.ndarray, task: Task, rows: np.ndarray) -> bool:
    """Whether some column of numbers, such as a temperature, follows the season."""
    season = (season - season.mean()) / np.ptp(season)
    n_bins = min(_MOST_BINS, len(season) // _MOST_BINS)
    for cells, feature in zip(task.values.T, task.features, strict=True):
        if feature.kind == "number":
            edges = np.sort(cells[rows])[np.arange(1, n_bins) * len(season) // n_bins]
            bins = np.searchsorted(edges, cells[rows])
            told = np.bincount(bins, season) ** 2 / np.bincount(bins).clip(1)
            if told.sum() > _MOST_TOLD * (season @ season):
                return True
    return False


def _fit_months(
    months: np.ndarray, times: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares on the months and a straight trend. Give the effects and the rows' pulls."""
    nothing = np.zeros(N_MONTHS), np.zeros(len(months))
    sizes = np.bincount(months, weights, N_MONTHS)
    if len(months) < _FEWEST_ROWS or not sizes.all() or not np.ptp(targets):
        return nothing
    unit = np.ptp(targets)  # Keeps the squares finite.
    times, targets = (times - times.mean()) / np.ptp(times), (targets - targets[0]) / unit

    def detrended(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's level and each row's error, with one slope for all the groups."""
        totals = np.bincount(groups, weights)
        when, level = (np.bincount(groups, weights * each) / totals for each in (times, targets))
        steps, changes = times - when[groups], targets - level[groups]
        slope = (weights * steps) @ changes / ((weights * steps) @ steps or 1)
        return level - slope * when, changes - slope * steps

    levels, errors = detrended(months)
    left, whole = weights @ errors**2, weights @ detrended(np.zeros_like(months))[1] ** 2
    if left >= (1 - _LEAST_SHARE) * whole:
        return nothing
    freedom = N_MONTHS - 1, len(months) - N_MONTHS - 1
    if left and fdtrc(*freedom, (whole / left - 1) * freedom[1] / freedom[0]) > _MOST_CHANCE:
        return nothing
    pulls = errors * weights / np.maximum(sizes[months] - weights, weights)
    return unit * (levels - np.average(levels, weights=sizes)), unit * pulls
