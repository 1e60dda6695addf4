"""The regressor."""

from numbers import Real
from typing import Annotated, ClassVar, Literal

import numpy as np
from sklearn.base import RegressorMixin

from lattinet._base import Jobs, Seed, Value, derived
from lattinet._base.parameters import Range
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet.columns import Encoded
from lattinet.columns.targets import read_numbers, tame
from lattinet.errors import InputError
from lattinet.tables._explanations import Estimate
from lattinet.tables.learners.losses import Loss, LossName, Pinball, named_loss
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.units import Units
from lattinet.tables.predict._base import Predictor
from lattinet.tables.predict._choosing import choose_loss
from lattinet.tables.predict._intervals import MOST_RATIOS, Intervals, excess
from lattinet.tables.predict._monotone import Monotonic
from lattinet.tables.predict._reasons import account_for, notable, strongest, word_number
from lattinet.tables.predict._upgrades import regressor_from_2
from lattinet.tables.predict._validation import validate
from lattinet.tables.predict.dates import AHEAD, Backtest, raised

_NAMED = 4  # The most columns that a reason names.


class LatticeRegressor(RegressorMixin, Predictor):
    """Predicts a number from a table as it comes, with an interval, and says which columns count.

    The answer is a blend of two parts. The "rules" are boosted conditions such as `a > 3 and b in
    {x, y}`, and the "fuzzy" rules have Gaussian sets, which suit smooth targets. The blend and the
    intervals are fitted to each part's answers for rows that it never saw.

    Columns need no scaling. Labels are taken as categories, free text is learned from its words
    and letters, values may be missing, and a date gives a level, a season and a calendar, which
    are forecast past the last one.

    Parameters
    ----------
    parts : tuple of str
        Which of rules and fuzzy to blend.
    loss : str
        What to minimise. With squared_error, poisson, tweedie (of power 1.5) or gamma, the answer
        is a mean, and the last three learn its logarithm. With auto, they are chosen by the target:
        poisson for counts and tweedie for amounts that are often 0, and else squared_error.
    quantile : float
        With the quantile loss, the fraction of targets that should lie under the answer.
    monotonic_cst : dict, array-like or None
        For each column, by name or in order: 1 if a higher value must never lower the answer,
        -1 if it must never raise it, or 0. This holds for every row and any value.
    text_features : list or None
        The names or positions of columns to read as free text, besides those found to be so.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    baseline_ : float
        The answer before any column is known, or its logarithm. See `contributions`.
    loss_ : str
        The loss that was used.
    held_out_score_ : float
        R² on held-out rows. With a date column, they are later than the level's rows.
    feature_importances_ : ndarray
        How much each column's contribution varies from row to row. They sum to 1.
    parts_, blend_weights_ : list, ndarray
        The fitted parts, and the weight of each.
    categories_ : list
        For each column, its categories, or None if it holds numbers or times.

    References
    ----------
    Both parts are zero-order systems of Takagi and Sugeno, "Fuzzy identification of systems and its
    applications to modeling and control" (1985). The blend is our own.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((500, 2))
    >>> model = LatticeRegressor(random_state=0).fit(X, 10 * X[:, 0])
    >>> model.predict([[0.3, 0.9]]).round().tolist()
    [3.0]
    """

    _part_names: ClassVar = "rules", "fuzzy"
    _upgrades: ClassVar = {2: regressor_from_2}
    _state: ClassVar[dict[str, Field]] = Predictor._state | {
        "_intervals": Value(Intervals),
        "baseline_": Value(float),
        "loss_": Value(LossName),
    }
    _fixed_by_fit: ClassVar = ("quantile",)

    _intervals: Intervals
    baseline_: float
    loss_: LossName

    def __init__(
        self,
        parts: tuple[Literal["rules", "fuzzy"], ...] = ("rules", "fuzzy"),
        *,
        loss: Literal["auto", LossName] = "auto",
        quantile: Annotated[float, Range(0.001, 0.999)] = 0.5,
        monotonic_cst: Monotonic = None,
        text_features: list[str | int] | None = None,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.parts = parts
        self.loss = loss
        self.quantile = quantile
        self.monotonic_cst = monotonic_cst
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Rows) -> np.ndarray:
        """Give each row's mean or quantile, which is negative only if a fitted target was."""
        return self._loss.answers(self._answers(self._scores(self._values(X))))[:, 0]

    def predict_interval(self, X: Rows, coverage: float = 0.9) -> np.ndarray:
        """Give rows by 2: a low and a high end, between which that fraction of true targets lie.

        Intervals are wider for the kinds of row on which the model errs more, and they widen
        with the distance past the last fitted date, and for a new series of a panel.
        """
        return self._with_interval(X, coverage)[1]

    def _with_interval(self, X: Rows, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(
                f"coverage is {coverage!r}. Give a fraction between 0 and 1, such as 0.9."
            )
        values = self._values(X)
        scores, timeline = self._answers(self._scores(values))[:, 0], self._timeline
        answers, values = self._loss.answers(scores), self._without_text(values)
        seen = timeline.view(values) if timeline else values
        horizons = timeline.horizons(values) if timeline else np.zeros(len(values))
        reaches = self._intervals.reaches(seen, answers, horizons, coverage, self.n_jobs)
        ends = answers[:, None] + self._error_scales(values, answers)[:, None] * reaches
        if timeline:
            low, high = self._loss.answers(timeline.trend.doubts(values, scores, coverage))
            ends = np.column_stack([np.minimum(ends[:, 0], low), np.maximum(ends[:, 1], high)])
        return answers, ends if self._intervals.signed else ends.clip(0)

    def contributions(self, X: Rows, *, as_frame: bool = False) -> Rows:
        """Give rows by columns: what each value adds.

        `baseline_` plus their sum is `predict`, or its logarithm if `loss_` is poisson, tweedie or
        gamma. Their exponentials are then factors on the answer. With `as_frame`, they come as a
        data frame, with the columns' names and `X`'s index.
        """
        table = self._contributions(self._values(X))[..., 0]
        return self._as_frame(X, table) if as_frame else table

    def explain(self, X: Rows) -> list[Estimate]:
        """Give an `Estimate` for each row: its answer, and the columns that moved it most."""
        return self._explained(X, self._explain)

    def _explain(self, encoded: Encoded, rows: slice) -> list[Estimate]:
        values = encoded.values[rows].copy()
        answers = self._answers(scores := self._scores(values))
        effects = notable(self._exact_effects(answers, values)[..., 0], 0)
        accounts = account_for(
            self._scores,
            self._trials,
            encoded,
            rows,
            text=self._text,
            scores=scores,
            directions=np.ones(scores.shape),
            effects=effects * strongest(np.abs(effects), _NAMED),
        )
        loss = self._loss
        answers, baseline = loss.answers(answers), loss.answers(self._baseline).item()
        return [
            Estimate(
                row=rows.start + place,
                value=float(answers[place, 0]),
                baseline=baseline,
                reason=word_number(account, as_factors=loss.is_logarithmic),
                bounds=tuple(cause.bound for cause in account.causes),
                multiplies=loss.is_logarithmic,
            )
            for place, account in enumerate(accounts)
        ]

    def _fit_encoded(self, encoded: Encoded, y: Rows, weights: np.ndarray, groups: Rows) -> None:
        if self.loss == "auto" and self.quantile != 0.5:
            raise InputError("A quantile needs the quantile loss. Choose that loss too.")
        targets = read_numbers(y, len(weights))
        self.loss_ = choose_loss(self.loss, targets, weights)
        targets = tame(targets, weights, long_tailed=self.loss_ in ("tweedie", "gamma"))
        task = self._task(encoded, targets, weights, groups, self._loss)
        self.baseline_ = Units.of(task).offsets.item()
        held_out, backtest = self._learn_task(task)
        self._shift_scores(shift := self._calibration(task, held_out))
        least = -np.inf if task.loss.is_logarithmic or task.targets.min() < 0 else 0
        held_out = (held_out + shift).clip(least)
        backtest = backtest and backtest._replace(scores=(backtest.scores + shift).clip(least))
        self._validations = validate(task, held_out, backtest)
        # With no other rows to learn from, the baseline is the answer.
        answers = task.loss.answers(np.nan_to_num(held_out[:, 0], nan=self.baseline_))
        fitted = task.loss.answers(self._fitted_scores(task, MOST_RATIOS).clip(least))
        self._intervals = self._fit_intervals(task, answers, fitted, backtest)
        if self._timeline and self.loss_ == "quantile":
            allowances = self._intervals.allowance(AHEAD, self.quantile)
            self._timeline = raised(
                self._timeline, allowances, answers / self._error_scales(task.values, answers)
            )

    def _fitted_scores(self, task: Task, most: int | None = None) -> np.ndarray:
        return self._scores(self._with_text(task.values, task.texts, slice(most)))[:, 0]

    def _calibration(self, task: Task, held_out: np.ndarray) -> float:
        """What to add to the scores, so that a total or a quantile comes out true."""
        weights = task.unit_weights()
        if task.loss.is_logarithmic:  # A mean of logarithms falls short of the mean.
            ratios = np.exp(self._fitted_scores(task) - self.baseline_)
            return -float(np.log(np.average(ratios, weights=weights)))
        if self.loss_ != "quantile" or np.isnan(held_out).any():
            return 0.0
        fitted, scores = self._fitted_scores(task, MOST_RATIOS), held_out[:, 0]
        scales = self._error_scales(task.values, scores)
        errors, moves = (task.targets - scores) / scales, fitted - scores[: len(fitted)]
        # The whole model errs less than the folds' do, so its quantile lies nearer the median.
        median = Pinball(0.5).best_shift(np.zeros((1, 1)), errors, weights)
        over = excess((errors - median)[: len(fitted)], moves / scales[: len(fitted)])
        shift = task.loss.best_shift(np.zeros((1, 1)), errors, weights)
        return shift + over * (median - shift)

    def _fit_intervals(
        self, task: Task, held_out: np.ndarray, fitted: np.ndarray, backtest: Backtest | None
    ) -> Intervals:
        """Take each row's answer by parts that never saw it, and the first rows' by the model."""
        scales = self._error_scales(task.values, held_out)
        if not (backtest and self._timeline and self._timeline.calendar):
            return Intervals.fit(task, held_out, fitted, scales)
        intervals = Intervals.fit(self._timeline.calendar.task(task), held_out, fitted, scales)
        return intervals.with_drift(task, (task.targets - held_out) / scales, backtest)

    def _error_scales(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The unit of each row's error, which may grow with its answer or with its date's level."""
        scales, trend = self._loss.deviations(answers), self._timeline and self._timeline.trend
        return scales * trend.scales(trend.offsets(values)) if trend else scales

    @derived
    def _loss(self) -> Loss:
        return named_loss(self.loss_, self.quantile)

    def _answers(self, scores: np.ndarray) -> np.ndarray:
        return scores if self._intervals.signed or self._loss.is_logarithmic else scores.clip(0)

    def _describe(self) -> list[str]:
        answer = f"the {self.quantile:g} quantile" if self.loss_ == "quantile" else "the mean"
        scale = "the log scale" if self._loss.is_logarithmic else "the target's own scale"
        loss = f"It estimates {answer} by the {self.loss_} loss. Contributions add on {scale}."
        return [*super()._describe(), loss, *self._describe_signs("the answer")]

    @derived
    def _baseline(self) -> np.ndarray:
        return np.array([self.baseline_])

    def _effects(self, values: np.ndarray) -> np.ndarray:
        # Where columns are related, the mean over made-up rows is not quite the mean target. The
        # difference goes to the columns, by their importance.
        spreads = np.abs(self._usual_contributions).mean(axis=0)
        difference = self._attribution.baseline - self.baseline_
        return super()._effects(values) + difference * (spreads / (spreads.sum() or 1))

    def _check_state(self) -> None:
        require(np.isfinite(self.baseline_), "baseline_")
        super()._check_state()
        self._intervals.check(self._encoder.features)
