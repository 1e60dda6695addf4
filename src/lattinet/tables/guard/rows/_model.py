"""The anomaly detector."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import check_random_state

from lattinet._base import Array, Command, Jobs, Range, Seed, Value, derived, require
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._holdout import read_groups
from lattinet._kernels.boxes import PROJECTIONS
from lattinet._text import count, number
from lattinet.columns import Encoded, TableModel
from lattinet.errors import InputError
from lattinet.tables._explanations import Finding
from lattinet.tables.geometry.members import by_blocks
from lattinet.tables.guard.batches import BatchCheck, BatchReport, History, Profile
from lattinet.tables.guard.rows._alarms import Alarm
from lattinet.tables.guard.rows._envelope import WORD
from lattinet.tables.guard.rows._reasons import reasons
from lattinet.tables.guard.rows._scoring import Block, Scorer
from lattinet.tables.guard.rows._training import BLOCK_ROWS, train
from lattinet.tables.guard.rows._wording import JudgedRow, Wording
from lattinet.tables.guard.rows.upgrade import detector_from_1, detector_from_2

_BLOCK_CELLS = 2**18  # Few and long steps let threads run side by side.
_NO_PROFILE = "It has no profile of its history, so it checks only rows. Fit it again."


class LatticeDetector(OutlierMixin, TableModel):
    """Flags unusual rows at a known false-alarm rate, and says which bound each one breaks.

    Each member clusters a few hundred rows into boxes, and remembers each box's least and greatest
    value on 32 projections: columns, and sums and differences of two or three. A row's residual
    is ::

        min over boxes of (penalty + sum over projections of max(low - value, value - high, 0))

    and its score is minus the mean of the residuals' logarithms. A box's penalty grows with its
    width and with how odd its own rows are, so the training rows need not all be normal. The
    score falls further if a value lies far outside its column's range, or far from what closely
    related columns suggest.

    The alarm is calibrated on training rows, each scored only by the members that saw neither it
    nor its duplicates or neighbours in time. They keep those scores, so `fit_predict` flags the
    oddest.

    A data frame's text columns are categories. A missing value is estimated from the rest of its
    row, but a gap or a new category is itself an alarm in a column that has never had one, and so
    is a word among numbers. Dates, epoch seconds and counters may move on. `check` judges a
    whole batch.

    Parameters
    ----------
    false_alarm_rate : float
        The share of normal rows to flag. With under 1 / rate training rows, only rows far
        odder than all of them are flagged.
    n_members : int
        The number of small memories, at least 10. More give steadier scores, and take longer.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    calibration_ : ndarray
        The held-out scores of the training rows, in increasing order.
    offset_ : float
        Rows that score below this are anomalies.
    categories_ : list
        For each column, its categories, or None if it holds numbers.

    References
    ----------
    A box is the memory W of Ritter, Sussner and Díaz de León, "Morphological associative
    memories" (1998), kept on a few projections. The ensemble is our own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> detector = LatticeDetector(random_state=0).fit(load_iris().data)
    >>> detector.predict([[5.0, 3.4, 1.5, 0.2], [5.0, 3.4, 6.5, 0.2]])
    array([ 1, -1])
    >>> detector.explain([[5.0, 3.4, 6.5, 0.2]])[0].column
    'x2'
    """

    _takes_groups = True
    _takes_identifiers = True
    _upgrades: ClassVar = {1: detector_from_1, 2: detector_from_2}
    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "_profile": Value(Profile, optional=True),
        "_scorer": Value(Scorer),
        "n_rows_": Value(int),
        "n_independent_": Value(int),
        "calibration_": Array("float64", ("calibration",), finite=True),
    }
    _fixed_by_fit = ("false_alarm_rate",)
    _scorer: Scorer
    _profile: Profile | None  # None for a detector that was saved before there were profiles.

    def __init__(
        self,
        false_alarm_rate: Annotated[float, Range(0, 0.5, strict=True)] = 0.01,
        *,
        n_members: Annotated[int, Range(10)] = 40,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_members = n_members
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: object = None, groups: ArrayLike | None = None) -> Self:
        """Learn what the rows of `X` are like. `y` is ignored.

        Parameters
        ----------
        X : data frame or array
            The history. With a column of dates it may be in any order, and otherwise it should be
            in the order in which it came.
        groups : array or None
            Each row's group, such as its customer. The false-alarm rate then holds for the rows of
            new groups, and a column that repeats the groups is checked only for gaps.
        """
        return self._learn(X, y, reset=True, groups=groups)

    def score_samples(self, X: Rows) -> np.ndarray:
        """Score each row. Higher is more normal, and a typical row scores about 0."""
        return self._scores(self._encode_rows(X))

    def decision_function(self, X: Rows) -> np.ndarray:
        """Give `score_samples(X) - offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Rows) -> np.ndarray:
        """Give -1 for each anomaly, and 1 for each normal row."""
        return np.where(self._flag(self._encode_rows(X)), -1, 1)

    def p_values(self, X: Rows) -> np.ndarray:
        """Give the chance that a normal row would score as low as each row does.

        A row is an anomaly when this is at most `false_alarm_rate`.
        """
        return self._alarm.p_values(self.score_samples(X))

    def blame(self, X: Rows) -> np.ndarray:
        """Give rows by columns: each value's part in making its row unusual. None is negative."""
        return self._blame(self._values(self._encode_rows(X)))

    def explain(self, X: Rows) -> list[Finding]:
        """Give a `Finding` for each row: its p-value, the column to blame, and a broken bound."""
        encoded = self._encode_rows(X)
        return self._explain_rows(encoded, np.arange(len(encoded.values)))

    def check(
        self, X: Rows, max_rate: float | None = None, *, ignore: str | Iterable[str] = ()
    ) -> BatchReport:
        """Judge a batch as a whole, against what the fitted rows showed.

        It fails if a column has changed by more than the history's own drift explains, if it is
        old or has too few rows for its dates, or if too many of its rows are flagged.

        Parameters
        ----------
        X : data frame or array
            The batch.
        max_rate : float or None
            The share of rows that may be flagged, or touched by any one fault. None allows the
            flagged rows that the false-alarm rate explains, and no fault.
        ignore : str or list of str
            Kinds of finding that do not fail the batch, such as "stale" for a backfill.

        Returns
        -------
        BatchReport
            It is true if the batch passed, and prints as a table of the findings.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X = load_iris(as_frame=True).data.sample(frac=1, random_state=0)
        >>> detector = LatticeDetector(random_state=0).fit(X[:110])
        >>> detector.check(X[110:]).passed
        True
        >>> detector.check(X[110:] * [10, 1, 1, 1]).findings[0].kind
        'unit'
        """
        batch = BatchCheck(self, max_rate, ignore)
        batch.add(batch.judge(X))
        return batch.report()

    def alarm_limit(self, n_rows: int) -> int:
        """Give the most alarms that a clean batch of `n_rows` raises, 999 times in 1,000.

        The threshold was set on a sample, so the true rate is itself uncertain. The count of alarms
        is therefore beta-binomial, and for large batches its limit is above the binomial one.
        """
        if not isinstance(n_rows, Integral) or n_rows < 0:
            raise InputError(f"n_rows is {n_rows!r}. It must be a whole number, at least 0.")
        return self._alarm.limit(int(n_rows))

    @property
    def offset_(self) -> float:
        return self._alarm.offset

    @property
    def _command(self) -> Command:
        return "check"

    def _describe(self) -> list[str]:
        stops = self._scorer.members.stops
        boxes = count(int(np.diff(stops, prepend=0).max()), "box", "boxes")
        return [
            f"{count(len(stops), 'member')} of up to {boxes} on {PROJECTIONS} projections, "
            f"from {count(self.n_rows_, 'row')}.",
            f"Flags {number(100 * self.false_alarm_rate)}% of normal rows. A clean batch of 1,000 "
            f"raises up to {count(self.alarm_limit(1000), 'alarm')}."
            if self._alarm.rank
            else self._too_few_rows(),
            *self._describe_columns(),
            *(self._profile.describe(self._encoder.columns) if self._profile else [_NO_PROFILE]),
        ]

    def _fit(self, X: Rows, y: object, *, reset: bool, groups: ArrayLike | None = None) -> None:
        encoded, codes = self._encode(X, reset=True), None
        if groups is not None:
            values, features, codes = read_groups(groups, encoded.values, self._encoder.features)
            self._keep_features(features)
            encoded = replace(encoded, values=values)
        history = History.of(self._values(encoded), self._encoder.columns, encoded.texts, codes)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        self._scorer, self.calibration_, self.n_independent_ = train(
            history, self.false_alarm_rate, self.n_members, rng, self.n_jobs
        )
        self.n_rows_ = len(history.values)
        self._profile = Profile.fit(history)
        if not self._alarm.rank:
            warnings.warn(self._too_few_rows(), stacklevel=4)

    def _too_few_rows(self) -> str:
        size, rate = len(self.calibration_), self.false_alarm_rate
        return (
            f"With {count(size, 'different row')}, no alarm can be set to a false-alarm rate of "
            f"{rate:g}, so only rows far odder than all of them will be flagged. Fit on at least "
            f"{np.ceil(1 / rate) - 1:,.0f} rows, or raise the rate to "
            f"{math.ceil(1000 / (size + 1)) / 1000:g}."
        )

    @property
    def _alarm(self) -> Alarm:
        self._check_fitted()
        return Alarm(self.calibration_, self.n_independent_, self.false_alarm_rate)

    @derived
    def _wording(self) -> Wording:
        return Wording(self._encoder.columns, self._scorer)

    def _encode_rows(self, X: Rows) -> Encoded:
        """A word among numbers is its row's fault, but an absent column is the caller's."""
        self._check_fitted()
        self._encoder.places(X)
        encoded, used = self._encode(X, lenient=True), self._scorer.coordinates.scaling.columns
        # The labels of periods have no coordinates, and are rightly new.
        texts = {column: each for column, each in encoded.texts.items() if column in used}
        self._encoder.warn_of_new_categories(Encoded(encoded.values, texts))
        return encoded

    def _values(self, encoded: Encoded) -> np.ndarray:
        """Give the user's columns. Calendar features would make some months odder than others."""
        values = encoded.values[:, : self.n_features_in_]
        # A read-only array would cost the loops a second compilation.
        values = values.copy() if encoded.words else np.require(values, requirements=["C", "W"])
        for column, rows in encoded.words.items():
            values[rows, column] = WORD
        return values

    def _by_blocks(
        self, label: str, task: Callable[[Block], np.ndarray], values: np.ndarray
    ) -> np.ndarray:
        def on(rows: slice) -> np.ndarray:
            return task(self._scorer.block(values[rows]))

        most = max(_BLOCK_CELLS // len(self._scorer.coordinates.scaling.kinds), BLOCK_ROWS)
        return np.concatenate(by_blocks(label, on, len(values), most, self.n_jobs))

    def _scores(self, encoded: Encoded) -> np.ndarray:
        return -self._by_blocks("Scoring", self._scorer.anomaly_scores, self._values(encoded))

    def _flag(self, encoded: Encoded) -> np.ndarray:
        scores = partial(self._scorer.anomaly_scores, least=-self.offset_)
        return -self._by_blocks("Scoring", scores, self._values(encoded)) < self.offset_

    def _blame(self, values: np.ndarray) -> np.ndarray:
        return self._by_blocks("Blaming", lambda block: self._scorer.blame(block).total(), values)

    def _explain_rows(self, encoded: Encoded, rows: np.ndarray) -> list[Finding]:
        values, scorer, alarm = self._values(encoded), self._scorer, self._alarm

        def find(at: slice) -> list[Finding]:
            block = scorer.block(values[rows[at]])
            scores = -scorer.anomaly_scores(block)
            each = [
                JudgedRow(row, values[row].tolist(), encoded.texts) for row in rows[at].tolist()
            ]
            flags, chances = (scores < alarm.offset).tolist(), alarm.p_values(scores).tolist()
            found = reasons(scorer, self._wording, block, each, flags)
            return [
                Finding(row.number, anomaly, p_value, *reason)
                for row, anomaly, p_value, reason in zip(each, flags, chances, found, strict=True)
            ]

        if not len(rows):
            return []
        blocks = by_blocks("Explaining", find, len(rows), BLOCK_ROWS, self.n_jobs)
        return list(chain.from_iterable(blocks))

    def _check_state(self) -> None:
        super()._check_state()
        self._scorer.check(self._encoder.columns)
        if self._profile:
            self._profile.check(self._encoder.columns)
        calibration = self.calibration_
        require((np.diff(calibration) >= 0).all(), "calibration_")
        require(1 <= self.n_independent_ <= len(calibration), "n_independent_")
