"""What the history showed. It holds numbers and category codes, and no text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, within
from lattinet._holdout import hash_rows
from lattinet._text import listing
from lattinet.columns import Feature
from lattinet.columns.clocks import counts_periods, seconds_of, ticks_per_second
from lattinet.columns.times import ISO, show
from lattinet.tables.guard.batches._history import History
from lattinet.tables.guard.batches._proportions import drift
from lattinet.tables.guard.batches._repeats import Repeats
from lattinet.tables.guard.batches._tally import (
    FRACTIONS,
    GAPS,
    N_POINTS,
    N_SLOTS,
    POINTS,
    REPEATS,
    longest_runs,
    tally,
)
from lattinet.tables.guard.batches._timeline import Timeline
from lattinet.tables.guard.batches._trends import Trends, has_trend

# The shares come from this many blocks of consecutive rows, spread along the history. They measure
# a share to 1%, which is far finer than any change that matters.
_BLOCKS, _BLOCK_ROWS = 256, 32
# Drift is measured over stretches of this many blocks: a small batch varies more than a large one.
_STRETCHES = np.array([1, 4, 16, 64])
# The percentiles at which numbers are compared. One more point lies just below the least value.
_PERCENTILES = np.array([0, 1, 2, 4, 7, 10, 15, 20, 27, 35, 42, 50, 58, 65, 73, 80, 85, 90])
_PERCENTILES = np.append(_PERCENTILES, [93, 96, 98, 99, 100])
_FEWEST_GAPS = 20  # Fewer cannot show which category they belong to.
_MATCHED_ROWS = 2048  # Enough to choose that category.
_SHORT = 128  # Fewer rows make blocks too small to show a drift in their shares.
_CENTURY = 3.2e9
_PERIODS_AHEAD = 3  # In lengths of the history.
_UNDATED_HORIZON = 0.5  # How long ago a history with no dates may have ended, in its own lengths.


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Unless a comment says otherwise, an array has an entry for each column."""

    sizes: Annotated[np.ndarray, Array("int64", (2,))]  # The history's rows, and those tallied.
    advancing: Annotated[np.ndarray, Array("bool", ("inputs",))]
    whole: Annotated[np.ndarray, Array("bool", ("inputs",))]  # No row had a fraction.
    percentiles: Annotated[np.ndarray, Array("float64", ("inputs", 101), finite=False)]
    # Where shares are compared: percentiles, or the commonest categories' codes and then NaN.
    points: Annotated[np.ndarray, Array("float64", ("inputs", N_POINTS), finite=False)]
    # A value beyond these is nothing like the history's.
    fences: Annotated[np.ndarray, Array("float64", ("inputs", 2), finite=False)]
    counts: Annotated[np.ndarray, Array("int32", ("inputs", N_SLOTS))]  # By slot of the tally.
    # By length of stretch, column and slot: the angle that a share may move.
    drifts: Annotated[np.ndarray, Array("float32", (len(_STRETCHES), "inputs", N_SLOTS))]
    top_shares: Annotated[np.ndarray, Array("float64", ("inputs",))]  # Of the commonest value.
    # Of the last quarter's categories, which the rest had not taught.
    new_shares: Annotated[np.ndarray, Array("float64", ("inputs",))]
    # Rows of a column, and the column whose category decides its gaps.
    gap_pairs: Annotated[np.ndarray, Array("int64", ("gap pairs", 2), indexes="inputs")]
    # By pair and by point of that category: the gaps, and the rows.
    gap_counts: Annotated[np.ndarray, Array("int64", ("gap pairs", 2, N_POINTS))]
    repeats: list[Repeats]  # Of whole rows, and then of each identifier.
    trends: Trends
    timeline: Timeline | None = None

    @classmethod
    def fit(cls, history: History) -> Self:
        values, columns, advancing = history.values, history.columns, history.advancing
        sample, bounds = _blocks(values)
        are_categories = np.array([column.kind == "category" for column in columns])
        ordered = np.sort(sample)
        present = np.count_nonzero(sample == sample, axis=1)
        ranks = np.maximum(present - 1, 0)[:, None] * np.arange(101) // 100
        percentiles = np.take_along_axis(ordered, ranks, axis=1)
        below = np.nextafter(percentiles[:, 0], -np.inf)
        points = np.column_stack([below, percentiles[:, _PERCENTILES]])
        new_shares = np.zeros(len(columns))
        for index in np.flatnonzero(are_categories).tolist():
            points[index], new_shares[index] = _categories(values[:, index], columns[index])
        fences = _fences(columns, advancing)
        blocks = tally(sample, bounds, points, fences, are_categories)
        counts = blocks.sum(axis=2, dtype=np.int32)
        drifts = _drifts(blocks, np.diff(bounds))
        for index in np.flatnonzero(are_categories & ~advancing.any()).tolist():
            if _is_sorted(sample[index], columns[index]):  # Its runs say nothing of a batch.
                drifts[:, index, GAPS + 1 :] = counts[index, REPEATS] = 0
        whole = ~are_categories & (counts[:, FRACTIONS] == 0)
        if sample.shape[1] < len(values):
            whole[whole] = [not (values[:, at] % 1 > 0).any() for at in np.flatnonzero(whole)]
        drifting = drifts[..., POINTS].any(axis=0)
        if len(values) < _SHORT:
            drifting |= has_trend(sample)
        drifting &= ~are_categories & ~advancing
        least = np.where(are_categories, 0, -np.inf)  # A new category's code is no one value.
        top_shares = longest_runs(ordered, least) / np.maximum(present, 1)
        are_codes = top_shares * N_POINTS > 0.25  # Or the points could not cover half of the rows.
        pairs = _gap_pairs(sample, points, counts[:, GAPS], are_codes & ~advancing)
        keys = {None: hash_rows(values[-Repeats.MOST_ROWS :])} | history.identifiers
        return cls(
            sizes=np.array([len(values), sample.shape[1]]),
            advancing=advancing,
            whole=whole,
            percentiles=percentiles,
            points=points,
            fences=fences,
            counts=counts,
            drifts=drifts,
            top_shares=top_shares,
            new_shares=new_shares,
            gap_pairs=pairs,
            gap_counts=count_gaps(sample, points, pairs),
            repeats=[Repeats.fit(column, hashes) for column, hashes in keys.items()],
            trends=Trends.fit(sample, np.flatnonzero(drifting), block_rows(len(values))),
            timeline=history.clock and Timeline.fit(history.clock, values, columns),
        )

    def check(self, columns: Sequence[Feature]) -> None:
        """Refuse a loaded profile that makes no sense."""
        (n_rows, n_tallied), indices = self.sizes, range(len(columns))
        require(n_rows >= n_tallied > 0, "profile.sizes")
        require(((self.counts >= 0) & (self.counts <= n_tallied)).all(), "profile.counts")
        for column, points in zip(columns, self.points, strict=True):
            if column.kind == "category":
                known = np.isin(points, range(len(column.levels))) | np.isnan(points)
                require(known.all(), "profile.points")
        keys = [each.column for each in self.repeats]
        require(keys[:1] == [None] and all(at in indices for at in keys[1:]), "profile.repeats")
        if timeline := self.timeline:
            date, finer = timeline.clock
            require(date in indices and (finer or 0) in indices, "profile.timeline")
            require(seconds_of(columns[date], np.empty(0)) is not None, "profile.timeline")
            steps = np.diff(timeline.times)
            for positive in steps, timeline.counts, np.array([timeline.step, timeline.stride]):
                require(within(positive, 1e-9, np.inf), "profile.timeline")

    def describe(self, columns: Sequence[Feature]) -> list[str]:
        """Say which columns may change, and where the history ends."""
        names = np.array([column.name for column in columns], object)
        kinds = {
            "move on": names[self.advancing],
            "drift": names[self.trends.columns],
            "identify rows": [names[each.column] for each in self.repeats[1:]],
        }
        lines = [f"Columns that {k}: {listing(each)}." for k, each in kinds.items() if len(each)]
        if timeline := self.timeline:
            end = show(timeline.times[-1], ISO)
            lines.append(f"By {names[timeline.clock.date]}, the history ends at {end}.")
        return lines

    def allowed_drift(self, n_rows: int) -> np.ndarray:
        """Columns by slots: the drift between the stretches that are about as long as a batch."""
        spans = _STRETCHES * max(block_rows(self.sizes[0]), self.sizes[0] / _BLOCKS)
        return self.drifts[np.searchsorted(spans[1:], 1.5 * n_rows)]

    def horizon(self, rows: np.ndarray, n_rows: int, columns: Sequence[Feature]) -> float:
        """How far past the history a batch of `n_rows` ends, from a sample of its `rows`."""
        if self.timeline is None:
            return _UNDATED_HORIZON + n_rows / self.sizes[0]
        horizons = self.timeline.horizons(self.timeline.clock.times(rows, columns))
        return float(np.quantile(horizons, 0.9))


def block_rows(n_rows: int) -> int:
    """A short history is cut into shorter blocks, so that there are enough to show a drift."""
    return int(np.clip(n_rows // 16, 4, _BLOCK_ROWS))


def count_gaps(columns: np.ndarray, points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, and each point of its second column: the first's gaps, and all the rows."""
    counts = np.zeros((len(pairs), 2, N_POINTS), np.int64)
    for pair, (column, decider) in enumerate(pairs):
        members = columns[decider] == points[decider, :, None]
        counts[pair] = members[:, np.isnan(columns[column])].sum(axis=1), members.sum(axis=1)
    return counts


def _blocks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows to tally, transposed, and the bounds of the blocks among them."""
    if len(values) > _BLOCKS * _BLOCK_ROWS:
        starts = np.linspace(0, len(values) - _BLOCK_ROWS, _BLOCKS).astype(int)
        values = values[(starts[:, None] + np.arange(_BLOCK_ROWS)).ravel()]
    n_blocks = max(1, len(values) // block_rows(len(values)))
    return values.T.copy(), np.linspace(0, len(values), n_blocks + 1).astype(np.int64)


def _categories(codes: np.ndarray, column: Feature) -> tuple[np.ndarray, float]:
    """Give the points, and the share of new values to expect."""
    codes = codes[codes == codes].astype(np.intp) + 1
    split = len(codes) * 3 // 4
    early, late = (
        np.bincount(part, minlength=len(column.levels) + 1) for part in np.split(codes, [split])
    )
    points = np.full(N_POINTS, np.nan)
    points[: len(column.levels)] = np.argsort(-(early + late)[1:], kind="stable")[:N_POINTS]
    early[0] = 0
    # The encoder needed two rows to learn a category, or else three.
    fewest = (early + late)[1:].min(initial=3)
    return points, late[early < fewest].sum() / max(late.sum(), 1)


def _is_sorted(codes: np.ndarray, column: Feature) -> bool:
    """Whether names come in alphabetical order. Labels such as v1 and v2 do so as time passes."""
    are_names = len(column.levels) > 2 and not any(map(str.isdigit, "".join(column.levels[:9])))
    return are_names and bool((np.diff(codes[codes >= 0]) >= 0).all())


def _fences(columns: Sequence[Feature], advancing: np.ndarray) -> np.ndarray:
    """Set them a whole range beyond each extreme, and for a clock far enough for any backlog."""
    lows, highs = np.array([(column.low, column.high) for column in columns]).T
    fences = np.column_stack([2 * lows - highs, 2 * highs - lows])
    for index in np.flatnonzero(advancing).tolist():
        column = columns[index]
        if counts_periods(column):  # Months, weeks and days may also start again.
            length = column.high - column.low + 1
            start = min(column.low, 0) if column.high <= 366 else column.low - length
            fences[index] = start, column.high + _PERIODS_AHEAD * length
        else:
            reach = _CENTURY * ticks_per_second(column) or np.inf
            fences[index] += [-reach / 5, reach]
    return fences


def _drifts(blocks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    drifts = np.zeros((len(_STRETCHES), *blocks.shape[:2]), np.float32)
    blocks, sizes = blocks.astype(np.float32), sizes.astype(np.float32)
    for scale, length in enumerate(_STRETCHES):
        n_stretches = max(1, round(len(sizes) / length))
        stretches = np.arange(len(sizes)) * n_stretches // len(sizes)
        joining = np.equal.outer(stretches, np.arange(n_stretches)).astype(np.float32)
        counts, totals = (blocks, sizes) if length == 1 else (blocks @ joining, sizes @ joining)
        drifts[scale, :, :1] = drift(counts[:, :1], totals)
        drifts[scale, :, 1:] = drift(counts[:, 1:], (totals - counts[:, GAPS])[:, None])
    # A column that drifts will reach its tails or its rare categories, which have not yet shown it.
    drifts[..., POINTS:] = drifts[..., POINTS:].max(axis=2, keepdims=True)
    return drifts


def _gap_pairs(
    sample: np.ndarray, points: np.ndarray, n_gaps: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """Pair each column that has gaps with the category that explains the most of them."""
    gappy = np.flatnonzero(np.minimum(n_gaps, sample.shape[1] - n_gaps) >= _FEWEST_GAPS)
    if not len(gappy):
        return np.zeros((0, 2), np.int64)
    sample = sample[:, :: -(-sample.shape[1] // _MATCHED_ROWS)]
    gaps = np.isnan(sample[gappy]).astype(np.float32)
    gaps -= gaps.mean(axis=1, keepdims=True)
    explained = np.zeros((len(gappy), len(sample)))
    for index in np.flatnonzero(usable).tolist():
        members = sample[index] == np.unique(points[index])[:, None]
        sizes = members.sum(axis=1)
        if 2 * sizes.sum() > sample.shape[1]:  # Numbers that are codes, too, mostly equal a point.
            sums = gaps @ members.T.astype(np.float32)
            explained[:, index] = (sums**2 / np.maximum(sizes, 1)).sum(axis=1)
    explained[np.arange(len(gappy)), gappy] = 0
    # A category must explain a tenth of the gaps' variance, and more than its points do by chance.
    variance = (gaps**2).mean(axis=1)
    decided = explained.max(axis=1) > variance * max(0.1 * sample.shape[1], 3 * N_POINTS)
    return np.column_stack([gappy, explained.argmax(axis=1)])[decided]
