"""The regressor."""

from numbers import Real
from typing import ClassVar, Literal

import numpy as np
from sklearn.base import RegressorMixin

from lattinet._base import Jobs, Seed, Value, derived
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet.columns import Encoded
from lattinet.columns.targets import read_numbers, tame
from lattinet.errors import InputError
from lattinet.tables._explanations import Estimate
from lattinet.tables.predict._base import Predictor
from lattinet.tables.predict._intervals import MOST_RATIOS, Intervals
from lattinet.tables.predict._reasons import account_for, notable, strongest, word_number
from lattinet.tables.predict._upgrades import regressor_from_2
from lattinet.tables.predict._validation import validate

_NAMED = 4  # The most columns that a reason names.


class LatticeRegressor(RegressorMixin, Predictor):
    """Predicts a number from a table as it comes, with an interval, and says which columns count.

    The answer is a blend of two parts. The "rules" are boosted conditions such as `a > 3 and b in
    {x, y}`, and the "fuzzy" rules have Gaussian sets, which suit smooth targets. The blend and the
    intervals are fitted to each part's answers for rows that it never saw.

    Columns need no scaling. Text is taken as categories, values may be missing, and a date
    gives a level, a season and a calendar, which are forecast past the last one.

    Parameters
    ----------
    parts : tuple of str
        Which of rules and fuzzy to blend.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    baseline_ : float
        The mean target, which is the answer before any column is known. See `contributions`.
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
    }

    _intervals: Intervals
    baseline_: float

    def __init__(
        self,
        parts: tuple[Literal["rules", "fuzzy"], ...] = ("rules", "fuzzy"),
        *,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.parts = parts
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Rows) -> np.ndarray:
        """Give each row's expected target, which is negative only if a fitted target was."""
        return self._answers(self._scores(self._values(X)))[:, 0]

    def predict_interval(self, X: Rows, coverage: float = 0.9) -> np.ndarray:
        """Give rows by 2: a low and a high end, between which that fraction of true targets lie.

        Intervals are wider for the kinds of row on which the model errs more, and they widen
        with the distance past the last fitted date, and for a new series of a panel.
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(
                f"coverage is {coverage!r}. Give a fraction between 0 and 1, such as 0.9."
            )
        values = self._values(X)
        answers = self._answers(self._scores(values))[:, 0]
        if timeline := self._timeline:
            seen, horizons = timeline.view(values), timeline.horizons(values)
            reaches = self._intervals.reaches(seen, answers, horizons, coverage, self.n_jobs)
            return self._answers(timeline.trend.interval(values, answers, reaches, coverage))
        reaches = self._intervals.reaches(values, answers, 0 * answers, coverage, self.n_jobs)
        return self._answers(answers[:, None] + reaches)

    def contributions(self, X: Rows) -> np.ndarray:
        """Give rows by columns: what each value adds. `baseline_` plus their sum is `predict`."""
        return self._contributions(self._values(X))[..., 0]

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
            scores=scores,
            directions=np.ones(scores.shape),
            effects=effects * strongest(np.abs(effects), _NAMED),
        )
        return [
            Estimate(
                row=rows.start + place,
                value=float(answers[place, 0]),
                baseline=self.baseline_,
                reason=word_number(account),
                bounds=tuple(cause.bound for cause in account.causes),
            )
            for place, account in enumerate(accounts)
        ]

    def _fit_values(self, values: np.ndarray, y: Rows, weights: np.ndarray, groups: Rows) -> None:
        task = self._task(values, tame(read_numbers(y, len(values)), weights), weights, groups)
        self.baseline_ = float(np.average(task.targets, weights=task.weights))
        held_out, backtest = self._learn_task(task)
        least = -np.inf if task.targets.min() < 0 else 0
        held_out = held_out.clip(least)
        backtest = backtest and backtest._replace(scores=backtest.scores.clip(least))
        self._validations = validate(task, held_out, backtest)
        # With no other rows to learn from, the mean is the answer.
        answers = np.nan_to_num(held_out[:, 0], nan=self.baseline_)
        fitted = self._scores(task.values[:MOST_RATIOS])[:, 0].clip(least)
        if backtest and (timeline := self._timeline) and timeline.calendar:
            scales = timeline.trend.scales(timeline.trend.offsets(task.values))
            intervals = Intervals.fit(timeline.calendar.task(task), answers, fitted, scales)
            errors = (task.targets - answers) / scales
            self._intervals = intervals.with_drift(task, errors, backtest)
        else:
            self._intervals = Intervals.fit(task, answers, fitted, np.ones(len(answers)))

    def _answers(self, scores: np.ndarray) -> np.ndarray:
        return scores if self._intervals.signed else scores.clip(0)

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
