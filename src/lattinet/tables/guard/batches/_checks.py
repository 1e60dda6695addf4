"""The checks, each of which sets a batch's counts against the history's."""

from collections.abc import Iterator

import numpy as np

from lattinet._text import count, listing, number
from lattinet.tables.guard.batches._advancing import names_a_period
from lattinet.tables.guard.batches._profile import Profile
from lattinet.tables.guard.batches._report import BatchFinding, Kind, percent, quoted
from lattinet.tables.guard.batches._shares import breaks_rule, has_changed
from lattinet.tables.guard.batches._summary import Summary
from lattinet.tables.guard.batches._tally import (
    FRACTIONS,
    GAPS,
    MARKS,
    NEGATIVES,
    OUTLIERS,
    POSITIVES,
    REPEATS,
)

_SHOWN = np.array([5, 25, 50, 75, 95])


def find_faults(summary: Summary) -> Iterator[BatchFinding]:
    """Give every finding, apart from that of too many flagged rows."""
    profile, n_rows = summary.profile, summary.n_rows
    for column, absent, words in zip(summary.columns, summary.absent, summary.words, strict=True):
        if absent:
            found = "no such column" + (
                f" in {count(int(absent), 'row')}" if absent < n_rows else ""
            )
            yield BatchFinding(column.name, "absent", "the column", found, absent / n_rows)
        if words.count:
            found = f"{count(words.count, 'word')}, such as {listing(map(quoted, words.examples))}"
            yield BatchFinding(column.name, "word", f"{column.kind}s", found, words.count / n_rows)
    if profile is not None:
        yield from _repeated_rows(profile, summary)
        for index in np.flatnonzero(summary.absent == 0):
            yield from _Column(profile, summary, int(index)).findings()


def _repeated_rows(profile: Profile, summary: Summary) -> Iterator[BatchFinding]:
    n_rows, n_twins = summary.n_rows, summary.n_twins()
    usual, share = profile.twin_share(n_rows), n_twins / n_rows
    # Some rows also come to look alike when a column that told them apart is lost.
    lost = (summary.counts[:, GAPS] == n_rows) & (profile.counts[:, GAPS] < profile.sizes[1])
    floor = max(usual, 0.9 * lost.any())
    if share > floor and has_changed(n_twins, n_rows, usual, profile.sizes[1], 0):
        expected = f"{percent(usual)} repeated rows" if usual else "no repeated rows"
        found = f"{count(n_twins, 'repeated row')} ({percent(share)})"
        yield BatchFinding(None, "repeated", expected, found, share - usual)


class _Column:
    """One column's counts in the history (`usual`, of `known` values) and in the batch."""

    def __init__(self, profile: Profile, summary: Summary, index: int) -> None:
        self.profile, self.summary, self.index = profile, summary, index
        self.column, self.marks = summary.columns[index], profile.marks[index]
        self.counts, self.allowed = (
            summary.counts[index],
            profile.allowed_drift(summary.n_rows)[index],
        )
        self.total = int(summary.n_rows - self.counts[GAPS])
        self.known = int(profile.sizes[1] - profile.counts[index, GAPS])
        self.usual = profile.counts[index] / max(self.known, 1)

    def findings(self) -> Iterator[BatchFinding]:
        """One fault upsets several counts, so give the first that explains the gaps or values."""
        gaps = self._gaps() or self._misplaced_gaps()
        if not (self.total and self.known):
            values = None
        elif self.profile.advancing[self.index]:
            values = self._stopped_clock() or self._range()
        elif names_a_period(self.column) and self.counts[REPEATS] > 0.99 * (self.total - 1):
            values = self._range()
        elif self.column.kind == "category":
            values = self._new() or self._stuck() or self._mix()
        else:
            stuck, shift = self._stuck(), self._shift()
            values = stuck if stuck and stuck.share > 0.5 else self._sign()
            values = values or self._unit(shift) or self._whole() or stuck or self._range() or shift
        return filter(None, (gaps, values))

    def _finding(self, kind: Kind, expected: str, found: str, share: float) -> BatchFinding:
        """`share` is of the column's values."""
        share = float(share) * self.total / self.summary.n_rows
        return BatchFinding(self.column.name, kind, expected, found, share)

    def _gaps(self) -> BatchFinding | None:
        n_rows, n_known = self.summary.n_rows, self.profile.sizes[1]
        n_gaps = self.counts[GAPS] - self.summary.words[self.index].count
        usual, share = 1 - self.known / n_known, n_gaps / n_rows
        if not has_changed(n_gaps, n_rows, usual, n_known, self.allowed[GAPS]):
            return None
        found = f"{percent(share)} missing"
        return BatchFinding(self.column.name, "gaps", _missing(usual), found, abs(share - usual))

    def _misplaced_gaps(self) -> BatchFinding | None:
        for pair in np.flatnonzero(self.profile.gap_pairs[:, 0] == self.index):
            (gaps, rows), (usual, known) = (
                self.summary.gap_counts[pair],
                self.profile.gap_counts[pair],
            )
            usual = usual / np.maximum(known, 1)
            # Where a category always or never had a value, the column's drift came from the mix.
            allowed = np.where(usual % 1 == 0, 0, self.allowed[GAPS])
            excess = abs(gaps - usual * rows) * has_changed(gaps, rows, usual, known, allowed)
            if excess.any():
                mark, index = excess.argmax(), self.profile.gap_pairs[pair, 1]
                decider = self.summary.columns[index]
                value = decider.show(self.profile.marks[index, mark])
                return BatchFinding(
                    self.column.name,
                    "misplaced gaps",
                    f"{_missing(usual[mark])} where {decider.name} is {quoted(value)}",
                    f"{percent(gaps[mark] / rows[mark])} missing there",
                    float(excess[mark] / self.summary.n_rows),
                )
        return None

    def _new(self) -> BatchFinding | None:
        new, usual = self.summary.new[self.index], self.profile.new_shares[self.index]
        share = new.count / self.total
        known = self.known / 4 if usual or self.column.rare_share else self.known
        if share > usual and has_changed(new.count, self.total, usual, known, 0):
            expected = f"{percent(usual)} new categories" if usual else "known categories"
            found = f"{percent(share)} new, such as {listing(map(quoted, new.examples))}"
            return self._finding("new categories", expected, found, share - usual)
        return None

    def _stuck(self) -> BatchFinding | None:
        ((value, n_rows),) = self.summary.leaders[self.index].most_common(1)
        top, share = self.profile.top_shares[self.index], n_rows / self.total
        # A value that changes slowly can rightly fill a batch, and so can a drifting category.
        # A category that has only grown is a shift.
        usual, allowed = max(top, self.usual[REPEATS]), self.allowed[REPEATS]
        if self.column.kind == "category":
            allowed = max(allowed, self.allowed[MARKS:].max()) if share == 1 else np.pi
        if share > usual and has_changed(n_rows, self.total, usual, self.known, allowed):
            expected = f"no value in over {percent(top)} of rows"
            found = f"the value {self._show(value)} in {percent(share)}"
            return self._finding("stuck", expected, found, share)
        return None

    def _stopped_clock(self) -> BatchFinding | None:
        """A batch may well hold one day of a history of many, but not one tick of a fine clock."""
        ticked = self.profile.top_shares[self.index] * self.known < 10
        return self._stuck() if ticked and self.column.kind != "category" else None

    def _sign(self) -> BatchFinding | None:
        low, high = self.column.low, self.column.high
        rules = (NEGATIVES, low >= 0 < high, "negative"), (POSITIVES, high <= 0 > low, "positive")
        for slot, held, word in rules:
            # A level that drifts may cross zero like any other value.
            nearest = min(abs(low), abs(high))
            if held and self._breaks(slot) and not 0 < nearest < self._reach():
                return self._exceptions("sign", f"no {word} values", slot, word)
        return None

    def _whole(self) -> BatchFinding | None:
        if self.profile.whole[self.index] and self._breaks(FRACTIONS):
            return self._exceptions("whole numbers", "whole numbers", FRACTIONS, "fractional")
        usual, share = self.usual[FRACTIONS], self.counts[FRACTIONS] / self.total
        if share < usual / 2 and self._changed(FRACTIONS):
            expected = f"fractions in {percent(usual)}"
            return self._finding(
                "whole numbers", expected, f"fractions in {percent(share)}", usual - share
            )
        return None

    def _range(self) -> BatchFinding | None:
        is_most = 2 * self.counts[OUTLIERS] > self.total  # Even in a batch too small to test.
        # Even a heavy tail puts few of its records past a fence. One or two are only odd rows.
        are_many = self.counts[OUTLIERS] > 2 and self._breaks(OUTLIERS, rarity=0.25)
        if self.column.kind == "category" or not (is_most or are_many):
            return None
        expected = f"{self._show(self.column.low)} to {self._show(self.column.high)}"
        return self._exceptions("range", expected, OUTLIERS, "far-off")

    def _mix(self) -> BatchFinding | None:
        if (moved := self._most_moved()) is None:
            return None
        slot, usual, share = moved
        name = self._show(self.marks[slot])
        expected, found = (f"{name} in {percent(each)}" for each in (usual, share))
        return self._finding("shift", expected, found, abs(share - usual))

    def _shift(self) -> BatchFinding | None:
        if (moved := self._most_moved()) is None:
            return None
        slot, usual, share = moved
        # Name the side of the mark that has gained.
        side = f"{'up to' if slot else 'below'} {self._show(self.marks[slot])}"
        if share < usual:
            side, usual, share = f"above {self._show(self.marks[slot])}", 1 - usual, 1 - share
        expected = f"{percent(usual)} {side}"
        return self._finding("shift", expected, f"{percent(share)} {side}", share - usual)

    def _unit(self, shift: BatchFinding | None) -> BatchFinding | None:
        """Whether values that have moved are the usual ones times a constant."""
        cells = self.summary.sample[:, self.index]
        if not (shift or self._range()) or self.column.kind != "number" or np.isnan(cells).all():
            return None
        before = self.profile.percentiles[self.index, _SHOWN]
        after = np.nanpercentile(cells, _SHOWN)
        if not before[2] or not np.ptp(before[1:4]):
            return None
        factor = after[2] / before[2]
        scaled, moved = abs(after - factor * before), abs(after - after[2] - before + before[2])
        # Unless it explains them better than a plain shift does, or is too large for one.
        is_better = scaled.sum() < moved.sum() / 2 or not 1 / 3 < factor < 3
        fits = scaled[1:4].sum() < 0.3 * np.ptp(after[1:4])
        if not (fits and is_better) or 1 / 1.2 < factor < 1.2:
            return None
        found = f"a median of {self.column.show(after[2], 4)}, about {number(factor, 2)} times that"
        return self._finding("unit", f"a median of {self.column.show(before[2], 4)}", found, 1)

    def _most_moved(self) -> tuple[int, float, float] | None:
        usual, shares = self.usual[MARKS:], self.counts[MARKS:] / self.total
        distances = abs(shares - usual) * self._changed(slice(MARKS, None))
        slot = int(distances.argmax())
        return (slot, usual[slot], shares[slot]) if distances.any() else None

    def _changed(self, slots: int | slice) -> np.ndarray:
        return has_changed(
            self.counts[slots], self.total, self.usual[slots], self.known, self.allowed[slots]
        )

    def _breaks(self, slot: int, rarity: float = 1) -> bool:
        n_rows, n_tallied = self.profile.sizes.tolist()
        known = self.known * n_rows // n_tallied
        return breaks_rule(int(self.counts[slot]), self.total, known, rarity)

    def _reach(self) -> float:
        return float(np.ptp(self.profile.levels[self.index])) / 4

    def _exceptions(self, kind: Kind, expected: str, slot: int, adjective: str) -> BatchFinding:
        found = count(self.counts[slot], f"{adjective} value")
        if not np.isnan(example := self.summary.examples[self.index, slot]):
            found += f", such as {self._show(example)}"
        return self._finding(kind, expected, found, self.counts[slot] / self.total)

    def _show(self, value: float) -> str:
        shown = self.column.show(value)
        return quoted(shown) if self.column.kind == "category" else shown


def _missing(share: float) -> str:
    return f"{percent(share)} missing" if share else "no gaps"
