"""The verdict on a batch: its checks' findings, and its number of flagged rows."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from lattinet._base.validation import Rows
from lattinet._text import count
from lattinet.columns import Encoded
from lattinet.errors import InputError
from lattinet.tables._explanations import Finding
from lattinet.tables.guard.batches._checks import run_checks
from lattinet.tables.guard.batches._comparisons import compare
from lattinet.tables.guard.batches._profile import block_rows
from lattinet.tables.guard.batches._report import BatchFinding, BatchReport, Kind
from lattinet.tables.guard.batches._summary import Summary

if TYPE_CHECKING:
    from lattinet.tables.guard.rows._model import LatticeDetector

_BLAMED_ROWS = 100  # Enough flagged rows to see whether one column is behind most of them.


class Judged(NamedTuple):
    """Some rows, those of them that are `flagged`, and a finding on each of those if asked for."""

    encoded: Encoded
    flagged: np.ndarray
    findings: list[Finding]


class BatchCheck:
    """One batch under judgement, which may come a chunk at a time."""

    def __init__(
        self,
        detector: "LatticeDetector",
        max_rate: float | None = None,
        ignore: str | Iterable[str] = (),
    ) -> None:
        if max_rate is not None and not (isinstance(max_rate, Real) and 0 <= max_rate <= 1):
            raise InputError(f"max_rate is {max_rate!r}. It must be from 0 to 1, or None.")
        detector._check_fitted()
        self._detector, self._max_rate = detector, max_rate
        self._ignored = _kinds(ignore)
        self._summary = Summary(detector._profile, detector._encoder.columns)
        self._n_flagged = self._n_drifted = 0
        self._suspects = Encoded(np.empty((0, 0))), np.empty(0, np.intp)
        self._blamed: Counter[str | None] = Counter()

    def judge(self, X: Rows, *, explain: bool = False) -> Judged:
        """Flag some rows. This changes nothing, so chunks may be judged side by side."""
        encoded = self._detector._encode(X, lenient=True)
        flagged = np.flatnonzero(self._detector._flag(encoded))
        findings = self._detector._explain_rows(encoded, flagged) if explain else []
        return Judged(encoded, flagged, findings)

    def add(self, judged: Judged) -> None:
        """Take the next rows."""
        encoded, flagged, findings = judged
        self._summary.add(encoded)
        self._n_flagged += len(flagged)
        if self._max_rate is None:
            self._n_drifted += self._count_drifted(encoded.values, flagged)
        self._blamed.update(finding.column for finding in findings)
        # Reasons are slow, so without findings they wait until the batch proves to need them.
        if len(flagged) >= len(self._suspects[1]):
            self._suspects = encoded, flagged[:_BLAMED_ROWS]

    def report(self) -> BatchReport:
        """Judge all the rows so far."""
        summary, max_rate = self._summary, self._max_rate
        n_rows, n_alarms = summary.n_rows, self._n_flagged - self._n_drifted
        if max_rate is None:
            limit = self._detector.alarm_limit(n_rows)
            rule = f"a false-alarm rate of {self._detector.false_alarm_rate:g} explains"
        else:
            limit, rule = math.floor(round(max_rate * n_rows, 6)), f"a rate of {max_rate:g} allows"
        findings = [each for each in run_checks(summary) if each.share > (max_rate or 0)]
        findings.sort(key=lambda finding: -finding.share)
        # This comes last, since any other fault is its likely cause.
        if n_alarms > limit and (flagged := self._too_many_flagged(n_alarms, limit, findings)):
            findings.append(flagged)
        findings = [replace(each, share=float(each.share)) for each in findings]
        profile, indices = summary.profile, range(len(summary.columns))
        return BatchReport(
            findings=tuple(each for each in findings if each.kind not in self._ignored),
            ignored=tuple(each for each in findings if each.kind in self._ignored),
            n_rows=n_rows,
            n_flagged=self._n_flagged,
            n_drifted=self._n_drifted,
            limit=limit,
            limit_rule=rule,
            comparisons=tuple(compare(profile, summary, at) for at in indices if profile),
        )

    def _too_many_flagged(
        self, n_alarms: int, limit: int, findings: list[BatchFinding]
    ) -> BatchFinding | None:
        """Give the finding, unless the columns that have findings already are to blame."""
        blamed = self._blamed or Counter(
            finding.column for finding in self._detector._explain_rows(*self._suspects)
        )
        total, faulty = blamed.total(), {each.column for each in findings} - {None}
        rest = Counter({name: n for name, n in blamed.items() if name not in faulty})
        if n_alarms * rest.total() <= limit * total:
            return None
        column = next((name for name, n in rest.items() if 2 * n > rest.total()), None)
        expected, found = f"up to {limit:,}", count(n_alarms, "flagged row")
        share = n_alarms / self._summary.n_rows
        return BatchFinding(column, "flagged rows", expected, found, share)

    def _count_drifted(self, values: np.ndarray, flagged: np.ndarray) -> int:
        """Count the flagged rows that are normal once their neighbours' drift is taken off them.

        A feed at the top of its season raises more alarms than one drawn from the whole history.
        """
        profile = self._summary.profile
        if profile is None or not len(profile.trends.columns) or not len(flagged):
            return 0
        length = min(block_rows(profile.sizes[0]), len(values))
        if 2 * length < block_rows(profile.sizes[0]):  # Too few rows to have a level.
            return 0
        starts = np.clip(flagged - length // 2, 0, len(values) - length)
        steadied = values[flagged]
        trends = profile.trends
        horizon = profile.horizon(values[flagged], self._summary.n_rows, self._summary.columns)
        for at, index in enumerate(trends.columns):
            near = np.sort(values[starts[:, None] + np.arange(length), index])
            medians = near[np.arange(len(near)), (near == near).sum(axis=1) // 2]
            low, high = trends.bounds(horizon, at)[1]
            usual, record = profile.percentiles[index, 50], trends.seen[at, 1, 1]
            levels = np.where(medians == medians, medians.clip(low, high), usual)
            # An amount that grows past its record varies more, in proportion.
            growth = np.maximum(levels / record, 1) if trends.seen[at, 0, 0] > 0 else 1
            steadied[:, index] = usual + (steadied[:, index] - levels) / growth
        return int(np.count_nonzero(~self._detector._flag(Encoded(steadied))))


def _kinds(given: str | Iterable[str]) -> set[str]:
    """Read kinds of finding, whose words may be joined by hyphens as on a command line."""
    names = [given] if isinstance(given, str) else list(given or ())
    kinds = {str(name).replace("-", " ").replace("_", " ") for name in names}
    if unknown := kinds - set(get_args(Kind)):
        known = ", ".join(kind.replace(" ", "-") for kind in get_args(Kind))
        raise InputError(f"There is no kind of finding {min(unknown)!r} to ignore. Use: {known}.")
    return kinds
