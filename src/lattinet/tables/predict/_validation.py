"""How well a model did on rows that it had not seen, beside a constant answer."""

from typing import Annotated, Literal, NamedTuple

import numpy as np

from lattinet._base.state import Value
from lattinet._text import number
from lattinet.columns.scaling import Moments
from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units, row_losses
from lattinet.tables.predict.dates import Backtest

Split = Literal["random", "alike", "groups", "later"]
Measure = Annotated[float, Value(float, finite=False)]

_SPLITS = {
    "random": "On rows held out at random",
    "alike": "On held-out rows, with duplicates and neighbours kept together",
    "groups": "On groups held out whole",
    "later": "On later rows, with the level forecast from earlier dates",
}


class Validation(NamedTuple):
    """The `score` is the accuracy or R², and the `error` is the mean loss, or the RMSE."""

    split: Split
    score: Measure
    error: Measure
    constant_score: Measure
    constant_error: Measure

    @classmethod
    def of(cls, split: Split, task: Task, rows: np.ndarray, scores: np.ndarray) -> "Validation":
        """Judge the `scores` of some `rows`, but for those that are NaN."""
        scored = ~np.isnan(scores).any(axis=1)
        if not scored.any():
            return cls(split, np.nan, np.nan, np.nan, np.nan)
        units, rows, scores = Units.of(task), rows[scored], scores[scored]
        weights, targets, found = task.unit_weights()[rows], task.targets[rows], []
        for each in scores, np.broadcast_to(units.offsets, scores.shape):
            loss = np.average(row_losses(task, rows, each), weights=weights)
            if task.n_classes:
                found += [np.average(each.argmax(axis=1) == targets, weights=weights), loss]
            else:
                error = task.loss.reported(loss, units.offsets[0], units.scale)
                found += [_r_squared(task.loss.answers(each[:, 0]), targets, weights), error]
        return cls(split, *map(float, found))

    def sentence(self, loss: Loss) -> str:
        error, constant_error = number(self.error, 3), number(self.constant_error, 3)
        if loss.n_classes:
            own = f"accuracy {self.score:.1%} and log loss {error}"
            constant = f"{self.constant_score:.1%} and {constant_error}"
        else:
            own = f"R² {self.score:.3f} and {loss.measure} {error}"
            constant = f"{loss.measure} {constant_error}"
        return f"{_SPLITS[self.split]}: {own}, where a constant answer has {constant}."


def _r_squared(answers: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    if not (deviation := Moments.of(targets[:, None], weights).deviations[0]):
        return float((answers == targets).all())
    return float(1 - np.average(((answers - targets) / deviation) ** 2, weights=weights))


def validate(task: Task, held_out: np.ndarray, backtest: Backtest | None) -> list[Validation]:
    """Judge the held-out scores, and then any backtest's."""
    rows = np.arange(len(held_out))
    alone: Split = "random" if task.groups.max() == rows[-1] else "alike"
    first = Validation.of("groups" if task.has_groups else alone, task, rows, held_out)
    later = [Validation.of("later", task, backtest.rows, backtest.scores)] if backtest else []
    return [first, *later]
