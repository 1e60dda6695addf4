"""Fitting a dated table: the trend, the parts that hold at any date, and the local parts."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from lattinet.columns.scaling import Moments
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.part import N_FOLDS, Task
from lattinet.tables.learners.trees import FULL, QUICK, Effort, Rules
from lattinet.tables.learners.units import Units, row_losses, rows_to_a_claim
from lattinet.tables.predict._ensemble import Ensemble
from lattinet.tables.predict.dates._calendar import STEP_BACK, Calendar
from lattinet.tables.predict.dates._history import History, TrendFit
from lattinet.tables.predict.dates._timeline import Timeline
from lattinet.tables.predict.dates._trend import AHEAD, Trend

# Fits an ensemble, and gives it with its held-out scores. The flag says whether to try fuzzy rules.
Learner = Callable[[Task, bool, Effort], tuple[Ensemble, np.ndarray]]

# A number's trend leaves the rules less to learn, and the local ones go on after them.
_LASTING = replace(FULL, rate=0.08, most_trees=352, patience=32)
_CALENDAR = replace(_LASTING, rate=0.13, most_trees=224, sums=False)
_LOCAL = Effort(rate=0.12, most_trees=320, patience=16, depth=6, refit=True)
_LITTLE_LEFT = 0.8  # Of the loss, after the local rules.
_CARRIES = np.linspace(0, 1, 5).tolist()


class Backtest(NamedTuple):
    """The `scores` of some `rows`, with the trend forecast from `horizons` spans before them.

    `scales` is the factor that the forecast level put on each.
    """

    rows: np.ndarray
    horizons: np.ndarray
    scores: np.ndarray
    scales: np.ndarray


# The trend, and the lasting and the local ensemble, each with its held-out scores before the trend.
_Stages = tuple[TrendFit, Ensemble, np.ndarray, Ensemble, np.ndarray]


def learn_timeline(
    task: Task, learn: Learner
) -> tuple[Ensemble, Timeline, np.ndarray, Backtest] | None:
    """Give the parts that hold at any date, their timeline, the held-out scores and a backtest."""
    if task.targets.min() == task.targets.max() or not (calendar := Calendar.of(task)):
        return None
    task = calendar.without_placeholders(task)
    history = History(task, calendar)
    learn_stages = _learn_logarithms if task.loss.is_logarithmic else _learn_numbers
    (fit, lasting, scores, local, changes), rows = learn_stages(history, learn), history.later
    then = calendar.view(task.values[rows], dated=True)
    then[:, calendar.date] -= (history.horizons + STEP_BACK) * history.span
    carried, trend = local.scores(then, task.n_jobs), _with_newcomers(fit.trend, history)
    forecasts = {c: trend.applied(fit.forecasts, scores[rows] + c * carried) for c in _CARRIES}
    carry = min(forecasts, key=lambda c: history.pooled(row_losses(task, rows, forecasts[c])))
    held_out = trend.applied(fit.held_out, scores + np.nan_to_num(changes))
    backtest = Backtest(rows, history.horizons, forecasts[carry], trend.scales(fit.forecasts))
    return lasting, Timeline(calendar, trend, local, carry), held_out, backtest


def raised(timeline: Timeline, amounts: np.ndarray, scores: np.ndarray) -> Timeline:
    """Add to the forecast level at each horizon `AHEAD`. A ratio is to the parts' mean `scores`."""
    trend, levels = timeline.trend, timeline.trend.levels.copy()
    if trend.shift is not None:
        amounts = np.arcsinh(amounts / (np.abs(scores).mean() + trend.shift))
    levels[-len(AHEAD) :, 0] += amounts
    return replace(timeline, trend=replace(trend, levels=levels))


def _learn_numbers(history: History, learn: Learner) -> _Stages:
    """The trend comes first, and the parts learn what it leaves."""
    task, calendar, fit = history.task, history.calendar, _number_trend(history)
    targets = fit.trend.removed(fit.offsets[:, 0], task.targets)
    # An error in a ratio costs more where the level is high.
    weights = task.unit_weights() * fit.trend.scales(fit.offsets - fit.offsets.max()).clip(1e-9)
    seen = replace(calendar.task(task), targets=targets, weights=weights)
    # Smooth rules, sums and slow boosting add nothing where the calendar has the only numbers.
    numbers = [each for each in task.features if each.kind in ("number", "time")]
    smooth = any(each.source != calendar.date for each in numbers)
    lasting, held_out = learn(seen, smooth, _LASTING if smooth else _CALENDAR)
    left = targets - lasting.scores(seen.values, task.n_jobs)[:, 0]
    rest = replace(calendar.task(task, dated=True), targets=left, weights=weights)
    rules, changes = Rules.fit(rest, _LOCAL)
    local = Ensemble.alone(rules, 1)
    loss = np.average(row_losses(rest, slice(None), changes), weights=weights)
    before = np.average(
        row_losses(rest, slice(None), Units.of(rest).offsets[None]), weights=weights
    )
    if loss < _LITTLE_LEFT * before and any(isinstance(part, Fuzzy) for part in lasting.parts):
        # The columns' effects change much with the date, and may do so smoothly.
        local, changes = Ensemble.blended(rest, [(rules, changes), Fuzzy.fit(rest)])
    return fit, lasting, _complete(held_out, lasting, seen), local, changes


def _learn_logarithms(history: History, learn: Learner) -> _Stages:
    """The parts come first, and the trend is fitted to what their log odds or log means leave."""
    task, seen = history.task, history.calendar.task(history.task)
    lasting, held_out = learn(seen, True, FULL)
    held_out = _complete(held_out, lasting, seen)
    working = _working_logits if task.n_classes else _working_log_means
    fit = history.fit(working(history, held_out), 1.0)
    # A level is a mean of logarithms, which falls short where events are rare.
    shifts = _shortfall(task, held_out + fit.offsets)
    lasting, held_out = replace(lasting, offsets=lasting.offsets + shifts), held_out + shifts
    rest = history.calendar.task(task, dated=True)
    rules, changes = Rules.fit(rest, _LOCAL, held_out + fit.held_out)
    return fit, lasting, held_out, Ensemble.alone(rules, task.n_outputs), changes


def _shortfall(task: Task, logs: np.ndarray) -> np.ndarray:
    """What to add to log odds or log means, so that the answers add up to the targets."""
    weights, constant = task.unit_weights(), Units.of(task).offsets
    shifts = np.zeros(len(constant))
    for _ in range(3):  # Iterative scaling.
        answers = softmax(logs + shifts, axis=1) if task.n_classes else np.exp(logs + shifts)
        shifts += constant - np.log(np.average(answers, axis=0, weights=weights))
    return shifts


def _with_newcomers(trend: Trend, history: History) -> Trend:
    """The series' levels hide their traits, such as a shop's size, from a regressor's parts.

    So rules learn the last levels from one row of each series, to guess those of new ones.
    """
    task, n_series = history.task, len(trend.departures)
    if task.loss.is_logarithmic or not n_series:
        return trend
    series, first = np.unique(history.members.codes, return_index=True)
    levels, each = trend.departures[series, -len(AHEAD), 0], np.arange(len(series))
    values, folds = task.values[history.rows[first]], (each % N_FOLDS).astype(np.int32)
    one_each = replace(
        task, values=values, targets=levels, groups=each, folds=folds, weights=None, loss=Loss()
    )
    rules, held_out = Rules.fit(one_each.without(task.monotone), QUICK)
    _, _, (error,) = Moments.of(held_out - levels[:, None])
    return replace(trend, newcomers=rules, newcomer_error=float(error))


def _complete(held_out: np.ndarray, ensemble: Ensemble, task: Task) -> np.ndarray:
    """A row that could not be held out, such as the only one of its class, gets its own score."""
    rows = np.isnan(held_out).any(axis=1)
    held_out[rows] = ensemble.scores(task.values[rows], task.n_jobs)
    return held_out


def _number_trend(history: History) -> TrendFit:
    """Effects add to the level or multiply it, whichever forecasts the earlier futures better."""
    targets, weights = history.task.targets[:, None], history.task.unit_weights()

    def fit(numbers: np.ndarray) -> TrendFit:
        _, (mean,), (deviation,) = Moments.of(numbers, weights)
        return history.fit((numbers - mean) / (deviation or 1), deviation)

    added, rows = fit(targets), history.later
    if targets.min() < 0:
        return added
    shift = 0.0 if targets.min() > 0 else float(np.quantile(targets[targets > 0], 0.1))
    ratio, largest = fit(np.log(targets + shift)), targets.max() + shift
    # Each is judged with the linear terms in place of the parts, in the targets' own units.
    sizes = (targets + shift) / largest
    fitted = sizes * np.exp(-ratio.residuals)
    fitted *= (weights @ sizes) / (weights @ fitted)  # A mean of logarithms falls short.
    ratio_errors = sizes[rows] - fitted[rows] * np.exp(ratio.forecasts - ratio.offsets[rows])
    added_errors = (added.residuals[rows] + added.offsets[rows] - added.forecasts) / largest
    if weights[rows] @ (added_errors**2 - ratio_errors**2) <= 0:
        return added
    return ratio._replace(trend=replace(ratio.trend, shift=shift))


def _working_logits(history: History, logits: np.ndarray) -> np.ndarray:
    """What each row would add to `logits`: its period's best offset, and then a Newton step."""
    task, periods, rows = history.task, history.periods, history.rows
    is_own, steps = task.targets[:, None] == np.arange(task.n_classes), np.zeros(logits.shape)
    for _ in range(3):  # Iterative scaling, with half a row of each class in each period.
        chances = softmax(logits + steps, axis=1)
        seen, expected = (periods.sums(each[rows]) + 0.5 for each in (is_own, chances))
        steps[rows] += np.log(seen / expected)[periods.codes]
    chances, series = softmax(logits + steps, axis=1)[rows], history.members
    # A series near even odds has more curvature than the mean, by which its step would overshoot.
    curvatures = series.means(chances * (1 - chances))
    curvatures = np.maximum(curvatures, curvatures.mean(axis=0))[series.codes] + 0.01
    steps[rows] += (is_own[rows] - chances) * (1 - 1 / task.n_classes) / curvatures
    return steps - steps.mean(axis=1, keepdims=True)


def _working_log_means(history: History, logs: np.ndarray) -> np.ndarray:
    """The same for the logarithms of means, with about one claim of the usual size in each period.

    With less, a period that had none by chance would drag the level far down.
    """
    task, periods, rows = history.task, history.periods, history.rows
    units, loss, steps = Units.of(task), task.loss, np.zeros(logs.shape)
    scores, targets = units.for_loss(logs[rows], 0), units.targets(task)[rows]
    expected, prior = loss.curvatures(scores), rows_to_a_claim(targets, history.weights)
    seen, expected = (
        periods.sums(e.T) + prior for e in (loss.residuals(scores, targets) + expected, expected)
    )
    steps[rows] = np.log(seen / expected)[periods.codes]
    scores = scores + steps[rows].T
    curvatures = history.members.means(loss.curvatures(scores).T)
    curvatures = np.maximum(curvatures, curvatures.mean(axis=0))[history.members.codes]
    steps[rows] += loss.residuals(scores, targets).T / curvatures
    return steps
