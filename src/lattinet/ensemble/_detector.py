"""The anomaly detector."""

import math
import warnings
from bisect import bisect_left
from numbers import Integral
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom
from sklearn.base import OutlierMixin

from lattinet._base import Array, Jobs, Range, Seed, Value
from lattinet._base.state import Field
from lattinet._text import count, number
from lattinet.ensemble._blame import broken_bounds, reliefs
from lattinet.ensemble._cells import LOG_UNIT
from lattinet.ensemble._clustering import Members, cluster_members
from lattinet.ensemble._columns import Texts
from lattinet.ensemble._coordinates import choose_coordinates
from lattinet.ensemble._ensemble import ENSEMBLE_STATE, Ensemble, require
from lattinet.ensemble._envelope import Envelope, enclose_columns
from lattinet.ensemble._explanations import Bound, Finding
from lattinet.ensemble._lanes import FACES
from lattinet.ensemble._relations import held_out_strains
from lattinet.ensemble._wording import cell_text, span_text
from lattinet.errors import InputError

_SAMPLE_ROWS, _SAMPLE_ALARMS = 8192, 80
_STRAINED, _STRAIN_WEIGHT, _STRAIN_BLAME, _LEAST_STRAIN = 0.0125, 3.0, 0.15, 3.0
_CONFIDENCE = 0.999
_BELOW_EVERY_SCORE = -1e4
_EXPLAINED_AT_ONCE = 512

_ENVELOPE_STATE: dict[str, Field] = {
    "column_lows_": Array("float64", ("inputs",)),
    "column_highs_": Array("float64", ("inputs",)),
    "column_scales_": Array("float64", ("inputs",)),
    "column_complete_": Array("bool", ("inputs",)),
    "column_closed_": Array("bool", ("inputs",)),
}


class LatticeDetector(OutlierMixin, Ensemble):
    """Flags unusual rows at a known false-alarm rate, and says which bound each one breaks.

    Each member clusters a few hundred rows into cells, and remembers each cell's least and greatest
    value on 32 faces: columns, and sums and differences of two or three. A row's residual is ::

        min over cells of (penalty + sum over faces of max(low - value, value - high, 0))

    and its score is minus the mean of the residuals' logarithms. A cell's penalty grows with its
    width and with the oddness of its own rows, so the training rows need not all be normal.

    The alarm is calibrated on training rows, each scored only by the members that never saw it.
    A data frame's text columns are categories. A missing cell is estimated from the rest of its
    row, but a gap or a new category is itself an alarm in a column that has never had one.

    Parameters
    ----------
    false_alarm_rate : float
        The share of normal rows to flag. It takes about 1 / rate training rows to flag any.
    n_members : int
        The number of small memories. More give steadier scores, and take longer.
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
    A cell is the memory W of Ritter, Sussner and Diaz-de-Leon, "Morphological associative
    memories" (1998), kept on a few faces. The ensemble is our own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> detector = LatticeDetector(random_state=0).fit(load_iris().data)
    >>> detector.predict([[5.0, 3.4, 1.5, 0.2], [5.0, 3.4, 6.5, 0.2]])
    array([ 1, -1])
    >>> detector.explain([[5.0, 3.4, 6.5, 0.2]])[0].column
    'x2'
    """

    _state: ClassVar[dict[str, Field]] = (
        ENSEMBLE_STATE
        | _ENVELOPE_STATE
        | {
            "member_centres_": Array("int32", ("members",)),
            "strain_limit_": Value(float),
            "calibration_": Array("float64", ("calibration",)),
        }
    )
    _fixed_by_fit = ("false_alarm_rate",)
    _block_rows = 4032  # Whole tiles. A power of two would make rows collide in the cache.

    def __init__(
        self,
        false_alarm_rate: Annotated[float, Range(0, 0.5, strict=True)] = 0.01,
        *,
        n_members: Annotated[int, Range(2)] = 40,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_members = n_members
        self.random_state = random_state
        self.n_jobs = n_jobs

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Score each row. Higher is more normal, and a typical row scores about 0."""
        return self._scores(self._read_rows(X)[0])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give `score_samples(X) - offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give -1 for each anomaly, and 1 for each normal row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: ArrayLike) -> np.ndarray:
        """Give the chance that a normal row would score as low as each row does.

        A row is an anomaly when this is at most `false_alarm_rate`.
        """
        return self._p_values(self.score_samples(X))

    def blame(self, X: ArrayLike) -> np.ndarray:
        """Give rows by columns: how much of each row's oddness goes if a column is overlooked."""
        values = self._read_rows(X)[0]
        return np.concatenate(
            self._by_blocks("Blaming", len(values), lambda rows: self._blame(values[rows])[0])
        )

    def explain(self, X: ArrayLike) -> list[Finding]:
        """Give a `Finding` for each row: its p-value, the column to blame, and a broken bound."""
        values, texts = self._read_rows(X)
        scores = self._scores(values)
        verdicts = list(
            zip((scores < self.offset_).tolist(), self._p_values(scores).tolist(), strict=True)
        )

        def findings(rows: slice) -> list[Finding]:
            reasons = self._reasons(values, texts, rows)
            return [
                Finding(row, *verdicts[row], *reason)
                for row, reason in enumerate(reasons, rows.start)
            ]

        blocks = self._by_blocks("Explaining", len(values), findings, _EXPLAINED_AT_ONCE)
        return [finding for block in blocks for finding in block]

    def alarm_limit(self, n_rows: int) -> int:
        """Give the most alarms that a clean batch of `n_rows` raises, 999 times in 1,000.

        The threshold was set on a sample, so the true rate is itself uncertain. The count of alarms
        is therefore beta-binomial, and for large batches its limit is above the binomial one.
        """
        if not isinstance(n_rows, Integral) or n_rows < 0:
            raise InputError(f"n_rows is {n_rows!r}. It must be a whole number, at least 0.")
        rank = self._rank
        if not rank:
            return 0
        return alarm_quantile(int(n_rows), rank, len(self.calibration_) + 1 - rank)

    @property
    def offset_(self) -> float:
        rank = self._rank
        return float(self.calibration_[rank - 1]) if rank else _BELOW_EVERY_SCORE

    def describe(self) -> list[str]:
        """Say what the model has learned, a line at a time."""
        self._check_fitted()
        n_members = len(self.face_terms_)
        cells = count(len(self.cell_bounds_) // n_members, "cell")
        lines = [
            f"{count(n_members, 'member')} of up to {cells} on {FACES} faces, from {count(self.n_rows_, 'row')}.",
            f"Flags {number(100 * self.false_alarm_rate)}% of normal rows. A clean batch of 1,000 "
            f"raises up to {count(self.alarm_limit(1000), 'alarm')}."
            if self._rank
            else self._too_few_rows(),
        ]
        return lines + self._describe_categories()

    def _fit(self, X: Any, y: Any, *, reset: bool) -> None:
        values, rng = self._read_rows(X, reset=True)[0], self._generator()
        rate = self.false_alarm_rate
        sample = values[
            rng.permutation(len(values))[
                : int(min(max(_SAMPLE_ROWS, _SAMPLE_ALARMS / rate), len(values)))
            ]
        ]
        self._keep_coordinates(
            choose_coordinates(sample[:_SAMPLE_ROWS], self.categories_, supervised=False)
        )
        columns, coordinates = self._coordinates.columns, self._coordinates.of(sample)
        # Every column gets the same share of faces, however many categories it has.
        chances = 1 / np.bincount(columns)[columns]
        members, seen = cluster_members(rng, coordinates, chances, self.n_members, self.n_jobs)
        self.face_terms_, self.face_weights_, self.cell_bounds_, self.cell_penalties_ = members
        envelope, left_out = enclose_columns(values, self.categories_, self._coordinates, rate)
        self.__dict__.update(zip(_ENVELOPE_STATE, envelope, strict=True))

        logs = np.hstack(
            self._by_blocks(
                "Calibrating",
                len(sample),
                lambda rows: members.log_residuals(coordinates[:, rows].copy()),
            )
        )
        unseen = np.ones(logs.shape, bool)
        np.put_along_axis(unseen, seen, len(sample) == 1, axis=1)
        # Centred members can stand in for one another, so a mean over some is like one over all.
        self.member_centres_ = ((logs * unseen).sum(axis=1) // unseen.sum(axis=1)).astype(np.int32)
        totals = ((logs - self.member_centres_[:, None]) * unseen).sum(axis=0)
        judges = unseen.sum(axis=0)
        oddness = totals / (LOG_UNIT * judges.clip(1)) + left_out.worst(sample)
        strains = held_out_strains(coordinates, columns)
        self.strain_limit_ = max(float(np.quantile(strains, 1 - _STRAINED)), _LEAST_STRAIN)
        oddness += self._overstrain(strains)
        self.calibration_ = np.sort(-oddness[judges > 0])
        if not self._rank:
            warnings.warn(self._too_few_rows(), stacklevel=4)

    def _too_few_rows(self) -> str:
        return (
            f"With {count(self.n_rows_, 'row')}, no alarm can keep to a false-alarm rate of "
            f"{self.false_alarm_rate:g}, so no row will be flagged. Fit on at least "
            f"{np.ceil(1 / self.false_alarm_rate) - 1:,.0f} rows, or raise the rate to "
            f"{math.ceil(1000 / (len(self.calibration_) + 1)) / 1000:g}."
        )

    @property
    def _rank(self) -> int:
        """How many of the possible p-values are at most the rate."""
        self._check_fitted()
        slots = len(self.calibration_) + 1
        rank = round(self.false_alarm_rate * slots)
        return int(rank - (rank / slots > self.false_alarm_rate))

    @property
    def _members(self) -> Members:
        return Members(
            self.face_terms_, self.face_weights_, self.cell_bounds_, self.cell_penalties_
        )

    @property
    def _envelope(self) -> Envelope:
        return Envelope(*(getattr(self, name) for name in _ENVELOPE_STATE))

    def _scores(self, values: np.ndarray) -> np.ndarray:
        def score(rows: slice) -> np.ndarray:
            known = self._coordinates
            coordinates = known.of(values[rows])
            logs = self._members.log_residuals(coordinates)
            oddness = (logs.sum(axis=0) - self.member_centres_.sum()) / (LOG_UNIT * len(logs))
            oddness += self._envelope.worst(values[rows])
            return -(oddness + self._overstrain(known.relations.worst(coordinates)))

        return np.concatenate(self._by_blocks("Scoring", len(values), score))

    def _overstrain(self, strains: np.ndarray) -> np.ndarray:
        return _STRAIN_WEIGHT * np.log((strains / self.strain_limit_).clip(1))

    def _p_values(self, scores: np.ndarray) -> np.ndarray:
        return (1 + np.searchsorted(self.calibration_, scores, "right")) / (
            len(self.calibration_) + 1
        )

    def _blame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the blame, and the part of it that comes from the envelope."""
        known = self._coordinates
        coordinates = known.of(values)
        blame = reliefs(self._members, coordinates, known.columns, values.shape[1])
        places, strains = known.relations.strains(coordinates)
        strained = np.zeros(values.shape[::-1])
        np.maximum.at(strained, known.columns[places], strains / self.strain_limit_)
        blame += _STRAIN_BLAME * strained.T
        blame[np.isnan(values) & (self._envelope.scales > 0)] = 0
        rows, columns, scores = self._envelope.surprises(values)
        surprises = np.zeros(values.shape)
        surprises[rows, columns] = scores
        return blame + surprises, surprises

    def _reasons(
        self, values: np.ndarray, texts: Texts, rows: slice
    ) -> list[tuple[str | None, str, Bound | None]]:
        known, block = self._coordinates, values[rows]
        blame, surprises = self._blame(block)
        blamed = np.where(blame.max(axis=1) > 0, blame.argmax(axis=1), -1)
        gaps = np.isnan(block) & (self._envelope.scales > 0)
        found = broken_bounds(self._members, known.of(block), known.columns, gaps, blamed)
        reasons: list[tuple[str | None, str, Bound | None]] = []
        for place, (column, (member, face, cell)) in enumerate(
            zip(blamed.tolist(), found.tolist(), strict=True)
        ):
            row, name = rows.start + place, self._wording.names[column]
            if surprises[place, column] > 0:
                reasons.append((name, *self._outside_envelope(column, values[row], texts, row)))
            elif member >= 0:
                worded = self._wording.face(
                    self.face_terms_[member, face], self.face_weights_[member, face]
                )
                bound = self._wording.bound(worded, values[row], self.cell_bounds_[cell, :, face])
                said = self._wording.fact(worded, bound, values[row], texts, row)
                reasons.append(
                    (
                        name,
                        f"{said}; similar rows have {self._wording.extent(worded, bound)}",
                        bound,
                    )
                )
            else:
                reasons.append((None, "it lies within the bounds of similar rows", None))
        return reasons

    def _outside_envelope(
        self, column: int, cells: np.ndarray, texts: Texts, row: int
    ) -> tuple[str, Bound | None]:
        name, low, high = (
            self._wording.names[column],
            *(float(ends[column]) for ends in self._envelope[:2]),
        )
        said = f"{name} is {cell_text(column, cells, texts, row)}"
        if np.isnan(cells[column]):
            return f"{said}; normal rows have a value there", None
        if column in texts:
            return f"{said}, which no training row has", None
        if low > high:
            return f"{said}; it is missing in every training row", None
        bound = Bound(name, (name,), float(cells[column]), low, high)
        return f"{said}; the training rows have {span_text(low, high)}", bound

    def _check_state(self) -> None:
        super()._check_state()
        require(len(self.cell_bounds_) % len(self.face_terms_) == 0, "cell_bounds_")
        for name in (*_ENVELOPE_STATE, "calibration_"):
            require(np.isfinite(getattr(self, name)).all(), name)
        require((self._envelope.scales >= 0).all(), "column_scales_")
        require(len(self.calibration_) and (np.diff(self.calibration_) >= 0).all(), "calibration_")


def alarm_quantile(n_rows: int, below: int, above: int) -> int:
    """The `_CONFIDENCE` quantile of alarms, where `below` calibration scores are up to the threshold.

    More than m of the rows fall under the threshold exactly when, among the lowest m + below scores
    of rows and calibration together, fewer than `below` are the calibration's. That is a
    hypergeometric tail, whose cost does not grow with the batch.
    """
    n_calibration = below + above - 1

    def enough(alarms: int) -> bool:
        tail = hypergeom.cdf(below - 1, n_rows + n_calibration, n_calibration, alarms + below)
        return bool(tail <= 1 - _CONFIDENCE)

    return bisect_left(range(n_rows), True, key=enough)
