"""The checks, each of which sets a batch's counts against the history's."""

from collections.abc import Iterator

import numpy as np

from lattinet._text import count, listing, number
from lattinet.tables.guard.batches._profile import Profile, block_rows
from lattinet.tables.guard.batches._proportions import breaks_rule, has_changed
from lattinet.tables.guard.batches._report import BatchFinding, Kind, percent, quoted
from lattinet.tables.guard.batches._summary import Summary
from lattinet.tables.guard.batches._tally import (
    FRACTIONS,
    GAPS,
    NEGATIVES,
    OUTLIERS,
    POINTS,
    POSITIVES,
    REPEATS,
)
from lattinet.tables.guard.batches._trends import PERCENTILES

_OUTSIDE = 0.25  # The share of a batch that may set records, as in a heat wave.
_ADJECTIVES = {
    NEGATIVES: "negative",
    POSITIVES: "positive",
    FRACTIONS: "fractional",
    OUTLIERS: "far-off",
}
_SHOWN = np.array([5, 25, 50, 75, 95])


def run_checks(summary: Summary) -> Iterator[BatchFinding]:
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
    if profile is None:
        return
    yield from _repeats(profile, summary)
    if timeline := profile.timeline:
        times = timeline.clock.times(summary.sample, summary.columns)
        name = summary.columns[timeline.clock.date].name
        yield from timeline.findings(name, times, n_rows, summary.repeats[None].hashes)
    horizon = profile.horizon(summary.sample, n_rows, summary.columns)
    for index in np.flatnonzero(summary.absent == 0):
        yield from _Column(profile, summary, int(index), horizon).findings()


def _repeats(profile: Profile, summary: Summary) -> Iterator[BatchFinding]:
    """Repeated rows, or else repeated identifiers."""
    n_known, n_tallied = profile.sizes.tolist()
    for repeats in profile.repeats:
        counter, is_key = summary.repeats[repeats.column], repeats.column is not None
        n_repeats, total = counter.n_repeats(), max(counter.n_added, 1)
        usual, share = repeats.allowed(total, n_known), n_repeats / total
        if share <= usual:
            continue
        is_unique = is_key and not repeats.shares.any()
        if has_changed(n_repeats, total, usual, n_tallied, 0) or (
            is_unique and breaks_rule(n_repeats, total, min(n_known, repeats.MOST_ROWS))
        ):
            name = None if repeats.column is None else summary.columns[repeats.column].name
            noun = "repeated value" if is_key else "repeated row"
            expected = f"{percent(usual) if usual else 'no'} {noun}s"
            found = f"{count(n_repeats, noun)} ({percent(share)})"
            yield BatchFinding(name, "repeated", expected, found, share - usual)
            if not is_key:
                return


class _Column:
    """One column's counts in the history (`usual`, of `known` values) and in the batch."""

    def __init__(self, profile: Profile, summary: Summary, index: int, horizon: float) -> None:
        self.profile, self.summary, self.index = profile, summary, index
        self.column, self.points = summary.columns[index], profile.points[index]
        self.counts = summary.counts[index]
        self.allowed = profile.allowed_drift(summary.n_rows)[index]
        self.lowest, self.highest = summary.lows[index], summary.highs[index]
        self.total = int(summary.n_rows - self.counts[GAPS])
        self.known = int(profile.sizes[1] - profile.counts[index, GAPS])
        self.usual = profile.counts[index] / max(self.known, 1)
        self.sample = summary.sample[:, index][~np.isnan(summary.sample[:, index])]
        # For a drifting number: the range of its percentiles, and how far beyond they may go.
        self.seen, self.bounds, self.reach = None, *np.zeros((2, len(PERCENTILES), 2))
        for at in np.flatnonzero(profile.trends.columns == index).tolist():
            self.seen, self.reach = profile.trends.seen[at], profile.trends.reach_at(horizon, at)
            self.bounds = profile.trends.bounds(horizon, at)

    def findings(self) -> Iterator[BatchFinding]:
        """One fault upsets several counts, so give the first that explains the gaps or values."""
        gaps = self._gaps() or self._misplaced_gaps()
        if not (self.total and self.known):
            values = None
        elif self.profile.advancing[self.index]:
            values = self._stopped_clock() or self._far_off()
        elif self.column.kind == "category":
            values = self._new() or self._stuck() or self._shift()
        else:
            stuck, shift = self._stuck(), self._strayed() or self._shift()
            outside = self._range() or self._far_off()
            values = stuck if stuck and stuck.share > 0.5 else self._sign()
            values = values or ((shift or outside) and self._unit()) or self._whole() or stuck
            values = values or outside or shift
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
                point, index = excess.argmax(), self.profile.gap_pairs[pair, 1]
                decider = self.summary.columns[index]
                value = decider.show(self.profile.points[index, point])
                return BatchFinding(
                    self.column.name,
                    "misplaced gaps",
                    f"{_missing(usual[point])} where {decider.name} is {quoted(value)}",
                    f"{percent(gaps[point] / rows[point])} missing there",
                    float(excess[point] / self.summary.n_rows),
                )
        return None

    def _new(self) -> BatchFinding | None:
        new, usual = self.summary.new[self.index], self.profile.new_shares[self.index]
        share = new.count / self.total
        if share > usual and has_changed(new.count, self.total, usual, self.known / 4, 0):
            expected = f"{percent(usual)} new categories" if usual else "known categories"
            found = f"{percent(share)} new, such as {listing(map(quoted, new.examples))}"
            return self._finding("new categories", expected, found, share - usual)
        return None

    def _stuck(self) -> BatchFinding | None:
        # A new category's code stands for many values, so it cannot be a stuck one.
        named = self.sample[self.sample >= 0] if self.column.kind == "category" else self.sample
        if not len(named):
            return None
        values, counts = np.unique(named, return_counts=True)
        value, n_rows, size = values[counts.argmax()], counts.max(), len(self.sample)
        top, share = self.profile.top_shares[self.index], n_rows / size
        if self.column.kind == "category" and share < 1:
            return None  # A category that has only grown is a shift.
        # A value that changes slowly can rightly fill a batch.
        usual, allowed = max(top, self.usual[REPEATS]), self.allowed[REPEATS]
        if share > usual and has_changed(n_rows, size, usual, self.known, allowed):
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
        # A level that drifts toward zero may cross it like any other value.
        if low >= 0 < high and not self.bounds[0, 0] < 0 < low and self._breaks(NEGATIVES):
            return self._exceptions("sign", "no negative values", NEGATIVES, self.lowest)
        if high <= 0 > low and not self.bounds[-1, 1] > 0 > high and self._breaks(POSITIVES):
            return self._exceptions("sign", "no positive values", POSITIVES, self.highest)
        return None

    def _whole(self) -> BatchFinding | None:
        if self.profile.whole[self.index] and self._breaks(FRACTIONS):
            example = next(iter(self.sample[self.sample % 1 > 0]), None)
            return self._exceptions("whole numbers", "whole numbers", FRACTIONS, example)
        usual, share = self.usual[FRACTIONS], self.counts[FRACTIONS] / self.total
        if share < usual / 2 and self._changed(FRACTIONS):
            expected, found = (f"fractions in {percent(each)}" for each in (usual, share))
            return self._finding("whole numbers", expected, found, usual - share)
        return None

    def _range(self) -> BatchFinding | None:
        """Many values lie outside the history's range, where no trend leads."""
        low, high, size = self.column.low, self.column.high, len(self.sample)
        # A few values may set a record by chance, so they must lie farther out.
        down, up = self.reach[1] + (high - low) / (size + 1) ** 2
        outside = self.sample[(self.sample < low - down) | (self.sample > high + up)]
        share = len(outside) / max(size, 1)
        if share <= (_OUTSIDE if breaks_rule(len(outside), size, self.known) else 0.5):
            return None
        found = f"{percent(share)} out of range, such as {self._show(outside[0])}"
        return self._finding("range", self._extremes(), found, share)

    def _far_off(self) -> BatchFinding | None:
        """Several values lie past a fence that no trend leads to. One or two are only odd rows."""
        n_outliers = self.counts[OUTLIERS]
        low, high = self.profile.fences[self.index] + self.reach.max(axis=0) * [-1, 1]
        if self.column.kind == "category" or low <= self.lowest <= self.highest <= high:
            return None
        example = self.lowest if self.lowest < low else self.highest
        # Even a heavy tail puts few of its records so far out.
        if 2 * n_outliers > self.total or (n_outliers > 2 and self._breaks(OUTLIERS, rarity=0.25)):
            return self._exceptions("range", self._extremes(), OUTLIERS, example)
        return None

    def _strayed(self) -> BatchFinding | None:
        """A percentile of a drifting number lies where the history's trend does not lead."""
        if self.seen is None or not len(self.sample):
            return None
        bounds = self.bounds
        below, above = self.sample[:, None] < bounds[:, 0], self.sample[:, None] > bounds[:, 1]
        counts = np.column_stack([below.sum(axis=0), above.sum(axis=0)])
        usual, shares = np.c_[PERCENTILES, 100 - PERCENTILES] / 100, counts / len(self.sample)
        excess = (shares - usual) * has_changed(counts, len(self.sample), usual, 1e9, 0)
        at = np.unravel_index(excess.argmax(), excess.shape)
        if excess[at] <= 0:
            return None
        side = f"{('below', 'above')[at[1]]} {self.column.show(float(bounds[at]), 4)}"
        expected, found = f"at most {percent(usual[at])} {side}", f"{percent(shares[at])} {side}"
        return self._finding("shift", expected, found, excess[at])

    def _shift(self) -> BatchFinding | None:
        """The share of a category, or of the numbers up to a point, has moved beyond its drift."""
        usuals, shares = self.usual[POINTS:], self.counts[POINTS:] / self.total
        distances = abs(shares - usuals) * self._changed(slice(POINTS, None))
        if not distances.any():
            return None
        if self.seen is not None and len(self.sample):
            low, high = self.seen[1]
            if not low <= np.median(self.sample) <= high:
                return None  # Shares cannot tell how far past its records a trend has gone.
        slot = distances.argmax()
        point, pair = self._show(self.points[slot]), (usuals[slot], shares[slot])
        if self.column.kind == "category":
            expected, found = (f"{point} in {percent(each)}" for each in pair)
        elif shares[slot] < usuals[slot]:  # Name the side of the point that has gained.
            expected, found = (f"{percent(1 - each)} above {point}" for each in pair)
        else:
            side = "up to" if slot else "below"
            expected, found = (f"{percent(each)} {side} {point}" for each in pair)
        return self._finding("shift", expected, found, distances[slot])

    def _unit(self) -> BatchFinding | None:
        """Whether values that have moved are the usual ones times a constant."""
        if self.column.kind != "number" or not len(self.sample):
            return None
        before = self.profile.percentiles[self.index, _SHOWN]
        after = np.percentile(self.sample, _SHOWN)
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

    def _changed(self, slots: int | slice) -> np.ndarray:
        """A run of one value, such as a day's temperature in a panel, is one piece of evidence."""
        length = block_rows(self.profile.sizes[0])  # A block's first row cannot be a repeat.
        runs = max(1 - self.usual[REPEATS] * length / (length - 1), 1 / self.known)
        worth = runs / max(1 - self.profile.top_shares[self.index], runs)  # Chance makes runs too.
        counts, total, known = worth * self.counts[slots], worth * self.total, worth * self.known
        return has_changed(counts, total, self.usual[slots], known, self.allowed[slots])

    def _breaks(self, slot: int, rarity: float = 1) -> bool:
        n_rows, n_tallied = self.profile.sizes.tolist()
        known = self.known * n_rows // n_tallied
        return breaks_rule(int(self.counts[slot]), self.total, known, rarity)

    def _extremes(self) -> str:
        return f"{self._show(self.column.low)} to {self._show(self.column.high)}"

    def _exceptions(
        self, kind: Kind, expected: str, slot: int, example: float | None
    ) -> BatchFinding:
        found = count(self.counts[slot], f"{_ADJECTIVES[slot]} value")
        found += "" if example is None else f", such as {self._show(example)}"
        return self._finding(kind, expected, found, self.counts[slot] / self.total)

    def _show(self, value: float) -> str:
        shown = self.column.show(value)
        return quoted(shown) if self.column.kind == "category" else shown


def _missing(share: float) -> str:
    return f"{percent(share)} missing" if share else "no gaps"
