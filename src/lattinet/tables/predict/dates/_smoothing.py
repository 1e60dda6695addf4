"""Smoothing and forecasting a short series, by Gaussian processes that are weighted by backtests.

A process is a sum of components, whose variances are fitted by likelihood. That mostly judges the
next step, and cannot say whether a trend will last. So several processes are averaged, each
weighted by its errors on the futures of earlier dates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Processes by the level's components: a random walk, swings, a line and a wandering slope. Without
# the walk, real series were wrongly pulled back to their old mean.
_PROCESSES = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 0], [1, 0, 0, 1]])
_SWING_LENGTH, _SLOPE_LENGTH = 0.08, 0.3  # How long each lasts, as a fraction of the history.
_MEAN_VARIANCE, _FIRST_VARIANCE, _LEAST_NOISE = 100.0, 0.1, 1e-6  # The series has a variance of 1.
# The power lengthens each step. The damping holds still a variance of which the data says nothing.
_STEPS, _STEP_POWER, _DAMPING = 7, 1.5, 0.02
_MOST_COLUMNS = 48  # Enough series to fit a few variances.
_N_ORIGINS, _FIRST_ORIGIN, HORIZON = 12, 0.3, 0.25  # The last two are fractions of the history.
_UNSETTLED, _MOST_SURPRISE = 0.06, 3.5  # Of the history, and in standard deviations.
_SHARPNESS = 2.0  # Twice the squared error gives a process a quarter of the weight.


class Origins(NamedTuple):
    """The backtests. Each knows the first `known` means, and forecasts the next `reach`."""

    known: np.ndarray
    reach: float

    @classmethod
    def of(cls, n_means: int) -> "Origins":
        known = np.linspace(max(2, _FIRST_ORIGIN * n_means), n_means - 1, _N_ORIGINS)
        return cls(np.unique(known.astype(np.intp)), HORIZON * n_means)

    def pooled(self, losses: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Average the backtests' losses, along the last axis, as logarithms.

        One upheaval then cannot decide alone. Later backtests count more, and so do larger ones.
        """
        weights = sizes * self.known**2.0
        return np.log(losses + 1e-300) @ weights / weights.sum()


class Smoothed(NamedTuple):
    """What was found for each column of a series of `means`, which are here centred.

    `levels` are at the times that were asked for, and `coefficients` are of the regressors.
    `residuals` are what the fit leaves, and `leverages` are each mean's weight in its own fit.
    `errors` is origins by means by means, and turns the means into the backtests' errors.
    """

    means: np.ndarray
    levels: np.ndarray
    coefficients: list[np.ndarray]
    residuals: np.ndarray
    leverages: np.ndarray
    errors: np.ndarray

    def misses(self, origins: np.ndarray, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How far some forecasts fall short of the fit. `columns` has a row for each."""
        errors = np.einsum("nj,jnk->nk", self.errors[origins, places], self.means[:, columns])
        return errors - self.residuals[places[:, None], columns]


def smooth(
    times: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    regressors: list[np.ndarray],
    wanted: np.ndarray,
    wary: bool = False,
) -> Smoothed:
    """`times` lie between 0 and 1, and `means` is times by columns, with `weights` by time.

    Each of `regressors` is times by terms, whose coefficients have one variance. If `wary`, a
    jolt at the end is passed over whole.
    """
    noises, n_level = [np.diag(weights.mean() / weights), np.eye(len(times))], _PROCESSES.shape[1]
    linear = [each @ each.T for each in regressors]
    kernels = np.array([*_level_kernels(times, times), *linear, *noises])
    centres = np.average(means, axis=0, weights=weights)
    means = means - centres
    sizes = np.sqrt((means**2).mean(axis=0)).clip(1e-12)
    sample = (means / sizes)[:, :: (means.shape[1] - 1) // _MOST_COLUMNS + 1]
    # The last few means are judged by variances that they had no part in.
    early = len(times) - int(_UNSETTLED * len(times))
    variances = _fit_variances(kernels[:, :early, :early], sample[:early])

    # A Cholesky factor turns innovations into the series, so a forecast misses by the later ones.
    factors = np.linalg.cholesky(_covariances(kernels, variances))
    whiteners, origins = np.linalg.inv(factors), Origins.of(len(times))
    ahead = np.arange(len(times)) - origins.known[:, None]
    unknown, tested = (ahead >= 0)[..., None], (ahead >= 0) & (ahead < origins.reach)
    errors = factors[:, None] @ (unknown * (whiteners @ sample)[:, None])
    squares = ((errors**2).mean(axis=3) * tested) @ weights
    losses = origins.pooled(squares, tested.sum(axis=1))
    trust = np.exp(_SHARPNESS * (losses.min() - losses))
    trust /= trust.sum()

    # A jolt at the very end, such as a holiday, has not shown that it lasts. So the level follows
    # the last means only as far as chance could have taken them.
    late, excess = factors[:, early:, early:], np.zeros(means.shape)
    surprises = np.tensordot(trust, late @ whiteners[:, early:], 1) @ means
    limits = _MOST_SURPRISE * np.sqrt(trust @ (late**2).sum(axis=2))[:, None] * sizes
    followed = (
        surprises * (np.abs(surprises) <= limits) if wary else surprises.clip(-limits, limits)
    )
    excess[early:] = surprises - followed
    usual = means - excess

    # A component's posterior mean is its kernel times its variance times the precision and means.
    precisions = trust[:, None, None] * (whiteners.transpose(0, 2, 1) @ whiteners)
    duals = np.tensordot(variances.T, precisions, 1)
    constant = _MEAN_VARIANCE * precisions.sum(axis=(0, 1))
    to_levels = (_level_kernels(wanted, times) @ duals[:n_level]).sum(axis=0) + constant
    to_residuals = (kernels[-2:] @ duals[-2:]).sum(axis=0) + _LEAST_NOISE * precisions.sum(axis=0)
    return Smoothed(
        means=means,
        levels=centres + to_levels @ usual,
        coefficients=[each.T @ duals[at] @ usual for at, each in enumerate(regressors, n_level)],
        residuals=to_residuals @ usual + excess,
        leverages=1 - to_residuals.diagonal(),
        errors=np.tensordot(trust, factors[:, None] @ (unknown * whiteners[:, None]), 1),
    )


def _level_kernels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    s, t = first[:, None] - 0.5, second - 0.5

    def from_changes(variance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The kernel of a process whose change over a distance has this variance."""
        return (variance(np.abs(s)) + variance(np.abs(t)) - variance(np.abs(s - t))) / 2

    walk, swings = from_changes(lambda apart: apart), np.exp(-np.abs(s - t) / _SWING_LENGTH)
    slope = from_changes(lambda apart: apart / _SLOPE_LENGTH + np.expm1(-apart / _SLOPE_LENGTH))
    return np.array([walk, swings, s * t, slope])


def _covariances(kernels: np.ndarray, variances: np.ndarray) -> np.ndarray:
    fixed = _MEAN_VARIANCE + _LEAST_NOISE * np.eye(kernels.shape[1])
    return np.tensordot(variances, kernels, 1) + fixed


def _fit_variances(kernels: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Give processes by components, by MacKay's fixed-point iteration.

    A step multiplies a variance by what its component explains, over what it is expected to.
    """
    sizes = np.einsum("cii->c", kernels) / len(sample) - kernels.mean(axis=(1, 2))
    used = np.pad(_PROCESSES, [(0, 0), (0, len(kernels) - _PROCESSES.shape[1])], constant_values=1)
    variances = used * _FIRST_VARIANCE / np.where(sizes > 1e-6, sizes, np.inf)
    for _ in range(_STEPS):
        precisions = np.linalg.inv(_covariances(kernels, variances))
        duals = precisions @ sample
        explained, expected = (
            variances * np.tensordot(each, kernels, ((1, 2), (1, 2))).clip(0) + _DAMPING
            for each in (duals @ duals.transpose(0, 2, 1) / sample.shape[1], precisions)
        )
        variances = variances * (explained / expected) ** _STEP_POWER
    return variances
