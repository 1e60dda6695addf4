"""What a detector inherits in order to judge whole batches."""

import math
from collections import Counter
from dataclasses import replace
from numbers import Real
from typing import ClassVar

import numpy as np

from lattinet._base import Value
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._text import count, listing
from lattinet.columns import Encoded, TableModel
from lattinet.errors import InputError
from lattinet.tables._explanations import Finding
from lattinet.tables.guard.batches._checks import find_faults
from lattinet.tables.guard.batches._comparisons import compare
from lattinet.tables.guard.batches._profile import Profile, block_rows
from lattinet.tables.guard.batches._report import BatchFinding, BatchReport
from lattinet.tables.guard.batches._summary import Summary

_BLAMED_ROWS = 100  # Enough flagged rows to see whether one column is behind most of them.


class Guard(TableModel):
    """Keeps a profile of the fitted rows. A subclass flags and explains single rows."""

    _state: ClassVar[dict[str, Field]] = {"_profile": Value(Profile, optional=True)}

    false_alarm_rate: float
    _profile: Profile | None  # None for a detector that was saved before there were profiles.

    def check(self, X: Rows, max_rate: float | None = None) -> BatchReport:
        """Judge a batch as a whole, against what the fitted rows showed.

        It fails if too many rows are flagged, or if a column is absent, has words among its
        numbers, or has changed by more than it did between stretches of the history.

        Parameters
        ----------
        X : data frame or array
            The batch, in the order in which it came.
        max_rate : float or None
            The share of rows that may be flagged, or touched by any one fault. None allows the
            flagged rows that the false-alarm rate explains, and no fault.
        """
        batch = BatchCheck(self, max_rate)
        batch.add(X)
        return batch.report()

    def alarm_limit(self, n_rows: int) -> int:
        raise NotImplementedError

    def _flag(self, encoded: Encoded) -> np.ndarray:
        raise NotImplementedError

    def _explain_rows(self, encoded: Encoded, rows: np.ndarray) -> list[Finding]:
        raise NotImplementedError

    def _learn_profile(self, encoded: Encoded, advancing: np.ndarray) -> None:
        self._profile = Profile.fit(encoded.values, self._encoder.columns, advancing)

    def _describe_profile(self) -> list[str]:
        if (profile := self._profile) is None:
            return ["It has no profile of its history, so it checks only rows. Fit it again."]
        names = np.array(self._input_names(), object)
        kinds = {"move on": names[profile.advancing], "drift": names[profile.levels.any(axis=1)]}
        return [
            f"Columns that {verb}: {listing(each)}." for verb, each in kinds.items() if len(each)
        ]

    def _check_state(self) -> None:
        super()._check_state()
        if self._profile:
            self._profile.check(self._encoder.columns)


class BatchCheck:
    """One batch under judgement, which may come a chunk at a time."""

    def __init__(self, detector: Guard, max_rate: float | None = None) -> None:
        if max_rate is not None and not (isinstance(max_rate, Real) and 0 <= max_rate <= 1):
            raise InputError(f"max_rate is {max_rate!r}. It must be from 0 to 1, or None.")
        detector._check_fitted()
        self._detector, self._max_rate = detector, max_rate
        self._summary = Summary(detector._profile, detector._encoder.columns)
        self._n_flagged = self._n_drifted = 0
        self._suspects = Encoded(np.empty((0, 0))), np.empty(0, np.intp)
        self._blamed: Counter[str | None] = Counter()

    def add(self, X: Rows, *, explain: bool = False) -> list[Finding]:
        """Take the next rows. With `explain`, give the finding for each that is flagged."""
        detector = self._detector
        encoded = detector._encode(X, lenient=True)
        flagged = np.flatnonzero(detector._flag(encoded))
        self._summary.add(encoded)
        self._n_flagged += len(flagged)
        if self._max_rate is None:
            self._n_drifted += self._count_drifted(encoded.values, flagged)
        if not explain:  # Reasons are slow, and a batch that passes needs none.
            if len(flagged) >= len(self._suspects[1]):
                self._suspects = encoded, flagged[:_BLAMED_ROWS]
            return []
        findings = detector._explain_rows(encoded, flagged)
        self._blamed.update(finding.column for finding in findings)
        return findings

    def report(self) -> BatchReport:
        """Judge all the rows so far."""
        summary, max_rate = self._summary, self._max_rate
        n_rows, n_alarms = summary.n_rows, self._n_flagged - self._n_drifted
        if max_rate is None:
            limit = self._detector.alarm_limit(n_rows)
            rule = f"a false-alarm rate of {self._detector.false_alarm_rate:g} explains"
        else:
            limit, rule = math.floor(round(max_rate * n_rows, 6)), f"a rate of {max_rate:g} allows"
        findings = [each for each in find_faults(summary) if each.share > (max_rate or 0)]
        findings.sort(key=lambda finding: -finding.share)
        column = self._most_blamed() if n_alarms > limit else None
        # This comes last, since any other fault is its likely cause.
        if n_alarms > limit and not any(column and each.column == column for each in findings):
            expected, found = f"up to {limit:,}", count(n_alarms, "flagged row")
            findings.append(
                BatchFinding(column, "flagged rows", expected, found, n_alarms / n_rows)
            )
        profile, indices = summary.profile, range(len(summary.columns))
        return BatchReport(
            findings=tuple(replace(each, share=float(each.share)) for each in findings),
            n_rows=n_rows,
            n_flagged=self._n_flagged,
            n_drifted=self._n_drifted,
            limit=limit,
            limit_rule=rule,
            comparisons=tuple(compare(profile, summary, at) for at in indices if profile),
        )

    def _most_blamed(self) -> str | None:
        """The column behind most of the flagged rows, if there is one."""
        blamed = self._blamed or Counter(
            finding.column for finding in self._detector._explain_rows(*self._suspects)
        )
        return next((name for name, n in blamed.items() if 2 * n > blamed.total()), None)

    def _count_drifted(self, values: np.ndarray, flagged: np.ndarray) -> int:
        """Count the flagged rows that are normal once their neighbours' drift is taken off them.

        A feed at the top of its season raises more alarms than one drawn from the whole history.
        """
        profile = self._summary.profile
        if profile is None or not profile.levels.any() or not len(flagged):
            return 0
        length = min(block_rows(profile.sizes[0]), len(values))
        if 2 * length < block_rows(profile.sizes[0]):  # Too few rows to have a level.
            return 0
        starts = np.clip(flagged - length // 2, 0, len(values) - length)
        steadied = values[flagged]
        for index in np.flatnonzero(profile.levels.any(axis=1)):
            near = np.sort(values[starts[:, None] + np.arange(length), index])
            medians = near[np.arange(len(near)), (near == near).sum(axis=1) // 2]
            offsets = np.nan_to_num(medians - profile.percentiles[index, 50])
            steadied[:, index] -= np.clip(offsets, *profile.levels[index])
        return int(np.count_nonzero(~self._detector._flag(Encoded(steadied))))
