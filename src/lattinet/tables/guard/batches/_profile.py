"""What the history showed. It holds numbers and category codes, and no text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from lattinet._base import Array, require
from lattinet._holdout import hash_rows
from lattinet.columns import Feature
from lattinet.tables.guard.batches._advancing import ticks_per_second
from lattinet.tables.guard.batches._shares import drift, widened
from lattinet.tables.guard.batches._tally import (
    FRACTIONS,
    GAPS,
    MARKS,
    N_MARKS,
    N_SLOTS,
    REPEATS,
    commonest,
    tally,
)

# The shares come from this many blocks of consecutive rows, spread along the history. They measure
# a share to 1%, which is far finer than any change that matters.
_BLOCKS, BLOCK_ROWS = 256, 32
# Drift is measured over stretches of this many blocks: a small batch varies more than a large one.
_STRETCHES = np.array([1, 4, 16, 64])
# The percentiles at which numbers are compared. One more mark lies just below the least value.
_PERCENTILES = np.array([0, 1, 2, 4, 7, 10, 15, 20, 27, 35, 42, 50, 58, 65, 73, 80, 85, 90])
_PERCENTILES = np.append(_PERCENTILES, [93, 96, 98, 99, 100])
TWIN_WINDOWS = 2 ** np.arange(1, 14)
_FEWEST_GAPS = 20  # Fewer cannot show which category they belong to.
_MATCHED_ROWS = 2048  # Enough to choose that category.
_CENTURY = 3.2e9


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Unless a comment says otherwise, an array has an entry for each column."""

    # The rows of the history, and those of them that were tallied.
    sizes: Annotated[np.ndarray, Array("int64", (2,), finite=False)]
    advancing: Annotated[np.ndarray, Array("bool", ("inputs",), finite=False)]
    # No row had a fraction.
    whole: Annotated[np.ndarray, Array("bool", ("inputs",), finite=False)]
    # From the 0th to the 100th.
    percentiles: Annotated[np.ndarray, Array("float64", ("inputs", 101), finite=False)]
    # Percentiles, or the codes of the commonest categories and then NaN.
    marks: Annotated[np.ndarray, Array("float64", ("inputs", N_MARKS), finite=False)]
    # A value beyond them is nothing like the history's.
    fences: Annotated[np.ndarray, Array("float64", ("inputs", 2), finite=False)]
    # By slot of the tally.
    counts: Annotated[np.ndarray, Array("int32", ("inputs", N_SLOTS), finite=False)]
    # By length of stretch, column and slot: the angle that a share may move.
    drifts: Annotated[
        np.ndarray, Array("float32", (len(_STRETCHES), "inputs", N_SLOTS), finite=False)
    ]
    # How far a drifting number's local level may fall and rise from its median.
    levels: Annotated[np.ndarray, Array("float64", ("inputs", 2), finite=False)]
    # Of the commonest value.
    top_shares: Annotated[np.ndarray, Array("float64", ("inputs",), finite=False)]
    # Of the last quarter's categories, which the rest had not taught.
    new_shares: Annotated[np.ndarray, Array("float64", ("inputs",), finite=False)]
    # For each of `TWIN_WINDOWS`: rows that repeat an earlier one in it.
    twin_shares: Annotated[np.ndarray, Array("float64", (len(TWIN_WINDOWS),), finite=False)]
    # Rows of a column, and the column whose category decides its gaps.
    gap_pairs: Annotated[np.ndarray, Array("int64", ("gap pairs", 2), finite=False)]
    # By pair and by mark of that category: the gaps, and the rows.
    gap_counts: Annotated[np.ndarray, Array("int64", ("gap pairs", 2, N_MARKS), finite=False)]

    @classmethod
    def fit(cls, values: np.ndarray, columns: Sequence[Feature], advancing: np.ndarray) -> Self:
        """Learn from all the encoded rows, in the order in which they came."""
        values = values[:, : len(columns)]
        sample, bounds = _blocks(values)
        are_categories = np.array([column.kind == "category" for column in columns])
        ordered = np.sort(sample)
        present = np.count_nonzero(sample == sample, axis=1)
        ranks = np.maximum(present - 1, 0)[:, None] * np.arange(101) // 100
        percentiles = np.take_along_axis(ordered, ranks, axis=1)
        below = np.nextafter(percentiles[:, 0], -np.inf)
        marks = np.column_stack([below, percentiles[:, _PERCENTILES]])
        new_shares = np.zeros(len(columns))
        for index in np.flatnonzero(are_categories).tolist():
            marks[index], new_shares[index] = _categories(values[:, index], columns[index])
        fences = _fences(columns, advancing)
        blocks = tally(sample, bounds, marks, fences, are_categories)
        counts = blocks.sum(axis=2, dtype=np.int32)
        drifts = _drifts(blocks, np.diff(bounds), are_categories)
        for index in np.flatnonzero(are_categories & ~advancing.any()).tolist():
            if _is_sorted(sample[index], columns[index]):  # Its runs say nothing of a batch.
                drifts[:, index, GAPS + 1 :] = counts[index, REPEATS] = 0
        whole = ~are_categories & (counts[:, FRACTIONS] == 0)
        if sample.shape[1] < len(values):
            whole[whole] = [not (values[:, at] % 1 > 0).any() for at in np.flatnonzero(whole)]
        levels = np.zeros((len(columns), 2))
        for index in np.flatnonzero(
            ~are_categories & ~advancing & (drifts[0, :, MARKS] > 0)
        ).tolist():
            levels[index] = _levels(sample[index]) - percentiles[index, 50]
        top_shares = commonest(ordered, least_values(columns))[1] / np.maximum(present, 1)
        are_codes = top_shares * N_MARKS > 0.25  # Or the marks could not cover half of the rows.
        pairs = _gap_pairs(sample, marks, counts[:, GAPS], are_codes & ~advancing)
        return cls(
            sizes=np.array([len(values), sample.shape[1]]),
            advancing=advancing,
            whole=whole,
            percentiles=percentiles,
            marks=marks,
            fences=fences,
            counts=counts,
            drifts=drifts,
            levels=levels,
            top_shares=top_shares,
            new_shares=new_shares,
            twin_shares=_twin_shares(hash_rows(values[-TWIN_WINDOWS[-1] :])),
            gap_pairs=pairs,
            gap_counts=count_gaps(sample, marks, pairs),
        )

    def check(self, columns: Sequence[Feature]) -> None:
        """Refuse a loaded profile that makes no sense."""
        n_rows, n_tallied = self.sizes
        require(n_rows >= n_tallied > 0, "profile.sizes")
        require(((self.counts >= 0) & (self.counts <= n_tallied)).all(), "profile.counts")
        require(np.isin(self.gap_pairs, range(len(columns))).all(), "profile.gap_pairs")
        for column, marks in zip(columns, self.marks, strict=True):
            if column.kind == "category":
                known = np.isin(marks, range(len(column.levels))) | np.isnan(marks)
                require(known.all(), "profile.marks")

    def allowed_drift(self, n_rows: int) -> np.ndarray:
        """Columns by slots: the drift between the stretches that are about as long as a batch."""
        spans = _STRETCHES * max(block_rows(self.sizes[0]), self.sizes[0] / _BLOCKS)
        return self.drifts[np.searchsorted(spans[1:], 1.5 * n_rows)]

    def twin_share(self, n_rows: int) -> float:
        """The share of repeated rows that a batch of this size may have."""
        known = min(self.sizes[0], TWIN_WINDOWS[-1])
        share = float(np.interp(n_rows, TWIN_WINDOWS, self.twin_shares))
        # Twins by coincidence grow with the rows, and one may have escaped the history.
        return share if n_rows <= known else min((share + 1 / known) * n_rows / known, 1)


def block_rows(n_rows: int) -> int:
    """A short history is cut into shorter blocks, so that there are enough to show a drift."""
    return int(np.clip(n_rows // 16, 4, BLOCK_ROWS))


def least_values(columns: Sequence[Feature]) -> np.ndarray:
    """Below these a code stands for many values, so it cannot be a stuck one."""
    return np.array([0 if column.kind == "category" else -np.inf for column in columns], float)


def count_gaps(columns: np.ndarray, marks: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, and each mark of its second column: the first's gaps, and all the rows."""
    counts = np.zeros((len(pairs), 2, N_MARKS), np.int64)
    for pair, (column, decider) in enumerate(pairs):
        members = columns[decider] == marks[decider, :, None]
        counts[pair] = members[:, np.isnan(columns[column])].sum(axis=1), members.sum(axis=1)
    return counts


def _blocks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows to tally, transposed, and the bounds of the blocks among them."""
    if len(values) > _BLOCKS * BLOCK_ROWS:
        starts = np.linspace(0, len(values) - BLOCK_ROWS, _BLOCKS).astype(int)
        values = values[(starts[:, None] + np.arange(BLOCK_ROWS)).ravel()]
    bounds = np.linspace(0, len(values), max(1, len(values) // block_rows(len(values))) + 1).astype(
        np.int64
    )
    return values.T.copy(), bounds


def _categories(codes: np.ndarray, column: Feature) -> tuple[np.ndarray, float]:
    """Give the marks, and the share of new values to expect."""
    codes = codes[codes == codes].astype(np.intp) + 1
    split = len(codes) * 3 // 4
    early, late = (
        np.bincount(part, minlength=len(column.levels) + 1) for part in np.split(codes, [split])
    )
    marks = np.full(N_MARKS, np.nan)
    marks[: len(column.levels)] = np.argsort(-(early + late)[1:], kind="stable")[:N_MARKS]
    early[0] = 0
    # The encoder needs two rows to learn a category.
    return marks, late[early < 2].sum() / max(late.sum(), 1)


def _is_sorted(codes: np.ndarray, column: Feature) -> bool:
    """Whether names come in alphabetical order. Labels such as v1 and v2 do so as time passes."""
    are_names = len(column.levels) > 2 and not any(map(str.isdigit, "".join(column.levels[:9])))
    return are_names and bool((np.diff(codes[codes >= 0]) >= 0).all())


def _fences(columns: Sequence[Feature], advancing: np.ndarray) -> np.ndarray:
    """Set them a whole range beyond each extreme, and for a clock far enough for any backlog."""
    lows, highs = np.array([(column.low, column.high) for column in columns]).T
    fences = np.column_stack([2 * lows - highs, 2 * highs - lows])
    for index in np.flatnonzero(advancing).tolist():
        reach = _CENTURY * ticks_per_second(columns[index]) or np.inf
        fences[index] = fences[index] + [-reach / 5, reach]
    return fences


def _drifts(blocks: np.ndarray, sizes: np.ndarray, are_categories: np.ndarray) -> np.ndarray:
    drifts = np.zeros((len(_STRETCHES), *blocks.shape[:2]), np.float32)
    blocks, sizes = blocks.astype(np.float32), sizes.astype(np.float32)
    for scale, length in enumerate(_STRETCHES):
        n_stretches = max(1, round(len(sizes) / length))
        stretches = np.arange(len(sizes)) * n_stretches // len(sizes)
        joining = np.equal.outer(stretches, np.arange(n_stretches)).astype(np.float32)
        counts, totals = (blocks, sizes) if length == 1 else (blocks @ joining, sizes @ joining)
        drifts[scale, :, :1] = drift(counts[:, :1], totals)
        drifts[scale, :, 1:] = drift(counts[:, 1:], (totals - counts[:, GAPS])[:, None])
    # A number that drifts will reach into its tails, which the history has had no chance to show.
    drifts[:, ~are_categories, MARKS:] = drifts[:, ~are_categories, MARKS:].max(2, keepdims=True)
    # Long stretches can show a slow drift that is lost in the noise of short ones.
    return np.maximum.accumulate(drifts[::-1])[::-1].copy()


def _levels(cells: np.ndarray) -> np.ndarray:
    """The least and the greatest level of a block, each moved out by half their distance."""
    cells = cells[cells == cells]
    length = min(block_rows(len(cells)), len(cells))
    medians = np.median(cells[len(cells) % length :].reshape(-1, length), axis=1)
    return np.array([medians.min(), medians.max()]) + np.ptp(medians) * np.array([-0.5, 0.5])


def _twin_shares(hashes: np.ndarray) -> np.ndarray:
    order = np.argsort(hashes)
    repeated = np.diff(hashes[order]) == 0
    if not repeated.any():
        return np.zeros(len(TWIN_WINDOWS))
    # Within each set of twins, put the rows back in order, so that each follows its last twin.
    order = np.sort(np.append(0, np.cumsum(~repeated)) * len(hashes) + order) % len(hashes)
    earlier, later = order[:-1][repeated], order[1:][repeated]
    shares = []
    for window in TWIN_WINDOWS:
        sizes = np.bincount(np.arange(len(hashes)) // window)
        within = later[earlier // window == later // window] // window
        counts = np.bincount(within, minlength=len(sizes))
        shares.append(widened(counts.sum() / len(hashes), drift(counts, sizes)))
    return np.maximum.accumulate(shares)


def _gap_pairs(
    sample: np.ndarray, marks: np.ndarray, n_gaps: np.ndarray, usable: np.ndarray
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
        members = sample[index] == np.unique(marks[index])[:, None]
        sizes = members.sum(axis=1)
        if 2 * sizes.sum() > sample.shape[1]:  # Numbers that are codes, too, mostly equal a mark.
            sums = gaps @ members.T.astype(np.float32)
            explained[:, index] = (sums**2 / np.maximum(sizes, 1)).sum(axis=1)
    explained[np.arange(len(gappy)), gappy] = 0
    # A category must explain a tenth of the gaps' variance, and more than its marks do by chance.
    variance = (gaps**2).mean(axis=1)
    decided = explained.max(axis=1) > variance * max(0.1 * sample.shape[1], 3 * N_MARKS)
    return np.column_stack([gappy, explained.argmax(axis=1)])[decided]
