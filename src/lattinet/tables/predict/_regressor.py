"""The regressor."""

from dataclasses import replace
from numbers import Real
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from lattinet._base import Array, Jobs, Seed, Value
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet._text import number
from lattinet.columns import Encoded
from lattinet.columns.targets import read_numbers, read_weights, tame
from lattinet.errors import InputError
from lattinet.tables._explanations import Estimate
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.trees import Rules
from lattinet.tables.predict._base import Predictor
from lattinet.tables.predict._intervals import Intervals
from lattinet.tables.predict._reasons import notable, strongest, word_number
from lattinet.tables.predict._seasons import N_MONTHS, Seasons
from lattinet.tables.predict._upgrades import regressor_from_2

_NAMED = 4  # The most columns that a reason names.


class LatticeRegressor(RegressorMixin, Predictor):
    """Predicts a number from a table as it comes, with an interval, and says which columns count.

    The answer is a blend of two parts. The "rules" are boosted conditions such as `a > 3 and b in
    {x, y}`, and the "fuzzy" rules have Gaussian sets, which suit smooth targets. The blend and the
    intervals are fitted to each part's answers for rows that it never saw.

    Columns need no scaling. Text is taken as categories, a date gives its trend, month, weekday and
    hour, and cells may be missing.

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
    feature_importances_ : ndarray
        How much each column's contribution varies from row to row, as a share of the total.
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

    _part_types: ClassVar = {"rules": Rules, "fuzzy": Fuzzy}
    _upgrades: ClassVar = {2: regressor_from_2}
    _state: ClassVar[dict[str, Field]] = Predictor._state | {
        "_intervals": Value(Intervals),
        "baseline_": Value(float),
        "seasons_": Array("float64", ("features", N_MONTHS)),
    }

    _intervals: Intervals
    baseline_: float
    seasons_: np.ndarray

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
        """Give rows by 2: a low and a high end, between which that share of true targets lie.

        Intervals are wider for the kinds of row on which the model errs more. They hold for rows
        that are like the training rows, and do not foresee a drift.
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(
                f"coverage is {coverage!r}. Give a share between 0 and 1, such as 0.9."
            )
        values = self._values(X)
        answers = self._answers(self._scores(values))[:, 0]
        return self._intervals.around(values, answers, coverage, self.n_jobs)

    def contributions(self, X: Rows) -> np.ndarray:
        """Give rows by columns: what each cell adds. `baseline_` plus their sum is `predict`."""
        return self._contributions(self._values(X))[..., 0]

    def explain(self, X: Rows) -> list[Estimate]:
        """Give an `Estimate` for each row: its answer, and the columns that moved it most."""
        encoded = self._encode(X)
        blocks = self._by_blocks(
            "Explaining", len(encoded.values), lambda rows: self._explain(encoded, rows)
        )
        return [estimate for block in blocks for estimate in block]

    def _explain(self, encoded: Encoded, rows: slice) -> list[Estimate]:
        values = encoded.values[rows].copy()
        answers = self._answers(scores := self._scores(values))
        effects = notable(self._shares_of(answers, values)[..., 0], 0)
        accounts = self._explainer.accounts(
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

    def _fit(
        self,
        X: Rows,
        y: ArrayLike,
        *,
        reset: bool,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        values = self._encode(X, reset=True).values
        targets, weights = read_numbers(y, len(values)), read_weights(sample_weight, len(values))
        self._name_targets(y)
        task = self._task(values, tame(targets, weights), weights, groups)
        self.baseline_ = float(np.average(task.targets, weights=task.weights))
        seasons, pulls = Seasons.fit(task)
        self.seasons_, seasonal = seasons.effects, seasons.scores(task.values)
        held_out = self._learn_parts(replace(task, targets=task.targets - seasonal))[:, 0]
        held_out += seasonal - pulls
        self._intervals = Intervals.fit(task, held_out, self._scores)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return super()._scores(values) + Seasons(self.seasons_).scores(values)[:, None]

    def _blended_shares(self, values: np.ndarray) -> np.ndarray:
        total = super()._blended_shares(values)
        for index, shares in Seasons(self.seasons_).shares(values).items():
            total[:, index, 0] += shares
        return total

    def _answers(self, scores: np.ndarray) -> np.ndarray:
        return scores if self._intervals.signed else scores.clip(0)

    @property
    def _baseline(self) -> np.ndarray:
        return np.array([self.baseline_])

    def _shares(self, values: np.ndarray) -> np.ndarray:
        # Where columns are related, the mean over made-up rows is not quite the mean target. The
        # columns share the difference by their importance.
        spreads = np.abs(self._usual_contributions).mean(axis=0)
        difference = self._blended_baseline - self.baseline_
        return self._blended_shares(values) + difference * (spreads / (spreads.sum() or 1))

    def _describe(self) -> list[str]:
        blend, *rest = super()._describe()
        error = (
            f"On held-out rows, its root mean squared error is {number(self._intervals.rmse, 3)}."
        )
        return [blend, error, *rest]

    def _check_state(self) -> None:
        require(len(self.blend_offsets_) == 1, "blend_offsets_")
        require(np.isfinite(self.baseline_), "baseline_")
        require(np.isfinite(self.seasons_).all(), "seasons_")
        super()._check_state()
        self._intervals.check(self._encoder.features)
