"""Proposing changes to encoded rows: spellings, proved slips, suspects, and then gaps."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lattinet._kernels import threads
from lattinet._spelling import trim
from lattinet.columns import Encoded, Feature
from lattinet.columns.categories import UNSEEN
from lattinet.tables.repair._corrections import (
    GAP,
    SLIP,
    SPELLING,
    SURE,
    UNCHANGED,
    WORD,
    Proposals,
)
from lattinet.tables.repair._gaps import Gaps
from lattinet.tables.repair._spellings import Speller
from lattinet.tables.repair._sums import prove_slips
from lattinet.tables.repair._suspects import add_suspects, assess
from lattinet.tables.repair._table import Table

# A block's work takes about 200 bytes a cell. Each column costs a block about a millisecond.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 200_000, 1000
_FEW_NEW = 0.25  # Where more of the fitted values occurred once, a batch of new ones is no change.
_SAMPLE_ROWS = 1000
_MARGIN = 2  # A majority must be more than half by this many rows, so that a few prove nothing.


def empty_cells(encoded: Encoded, columns: Sequence[Feature]) -> np.ndarray:
    """Mark the gaps. A word among numbers is a value, and so is text such as NA in a category."""
    empty = np.isnan(encoded.values[:, : len(columns)])
    for index, rows in encoded.words.items():
        empty[rows, index] = False
    for index, texts in encoded.texts.items():
        if columns[index].kind == "category":
            rows = np.flatnonzero(empty[:, index] & (texts.indices >= 0))
            spelled, at = np.unique(texts.indices[rows], return_inverse=True)
            empty[rows, index] = np.array([not trim(texts.spellings[i]) for i in spelled], bool)[at]
    return empty


@dataclass(frozen=True)
class Proposer:
    """`least` is the evidence that makes a row suspect. Without `gaps`, a batch shows its own."""

    table: Table
    features: Sequence[Feature]
    gaps: Gaps | None
    spellers: dict[int, Speller]
    least: float
    n_jobs: int | None

    @cached_property
    def columns(self) -> Sequence[Feature]:
        return self.features[: len(self.table.models)]

    def fill_all(self, encoded: Encoded) -> Proposals:
        """Fill every gap and judge nothing, with 0 in a column that had no values to learn from."""
        found = Proposals(encoded, self.columns)
        own = found.values[:, : len(self.columns)]
        gaps = np.isnan(own)
        self._fill(found.values, found.values)
        unlearned = [column.source for column in self.columns if column.low != column.low]
        own[:, unlearned] = np.nan_to_num(own[:, unlearned])
        found.add(gaps & ~np.isnan(own), GAP, SURE)
        return found

    def propose(
        self,
        encoded: Encoded,
        *,
        accept: bool = False,
        gaps_only: bool = False,
        changed: Collection[int] = (),
    ) -> Proposals:
        """With `accept`, a sum fills a gap from the corrected row, and not from the given one.

        `changed` are the columns that an earlier part of the same file showed to have changed.
        """
        empty = empty_cells(encoded, self.columns)
        # Even for gaps only, a suspect would spoil its row's fill. A sample shows a changed column.
        step = len(empty) // _SAMPLE_ROWS + 1 if gaps_only else 1
        judged = empty.any(axis=1) | (np.arange(len(empty)) % step == 0)
        found, more = self._judge(encoded, empty, judged, changed)
        while more:  # A changed column makes others look wrong, so judge those again without it.
            found, more = self._judge(encoded, empty, judged, [*found.changed, *more])
        self._add_gaps(found, empty, accept and not gaps_only)
        found.kinds[gaps_only & (found.kinds != GAP)] = UNCHANGED
        return found

    def _judge(
        self, encoded: Encoded, empty: np.ndarray, judged: np.ndarray, hidden: Collection[int]
    ) -> tuple[Proposals, list[int]]:
        """Propose for the values in the `judged` rows. Give too the columns that seem changed."""
        found = Proposals(encoded, self.columns)
        found.changed = sorted(hidden)
        found.values[:, [each.source in hidden for each in self.features]] = np.nan
        self._add_spellings(found)
        proved = prove_slips(self.table.sums, found.values, self.table.marginal)
        found.add(proved.nonzero(), SLIP, SURE)
        sides = np.zeros_like(found.kinds)

        def judge(block: slice) -> None:
            if len(rows := block.start + np.flatnonzero(judged[block])):
                sides[rows] = add_suspects(found, self.table, rows, self.least)

        _by_blocks("Judging", judge, found.values, self.n_jobs)
        misfits = found.kinds > SPELLING
        for index, rows in encoded.words.items():
            misfits[rows, index] = True
        for index in np.flatnonzero(self.table.judged).tolist():
            cells, marginal = encoded.values[:, index], self.table.design.marginals[index]
            if marginal:
                misfits[:, index] |= (cells < marginal.low) | (cells > marginal.high)
            elif self.columns[index].rare_share < _FEW_NEW:
                misfits[:, index] |= cells == UNSEEN
        misfits[:, found.changed] = False
        misfits, sides, empty = misfits[judged], sides[judged], empty[judged]
        # A column that is only shifted from its prediction may be the neighbour of a misfit.
        shifted = _mostly(sides > 0, empty) | _mostly(sides < 0, empty)
        more = np.flatnonzero(_mostly(misfits, empty)).tolist()
        return found, more or np.flatnonzero(shifted).tolist()

    def _add_spellings(self, found: Proposals) -> None:
        for index, texts in found.encoded.texts.items():
            if index in self.spellers and index not in found.changed and not texts.were_numbers:
                meant, evidence = self.spellers[index].propose(texts, found.values[:, index])
                rows = np.flatnonzero(meant == meant)
                found.values[rows, index] = meant[rows]
                found.add((rows, index), SPELLING, evidence[rows])

    def _add_gaps(self, found: Proposals, empty: np.ndarray, accept: bool) -> None:
        """Predict the empty cells and the words among numbers."""
        encoded, width = found.encoded, len(self.columns)
        filled = found.values.copy()
        suspects = (found.chosen(True) & ~found.chosen(accept)).nonzero()
        filled[suspects] = encoded.values[suspects]
        unknown = np.isnan(filled)
        self._fill(filled, found.values)
        found.values[unknown] = filled[unknown]
        predicted = unknown[:, :width] & ~np.isnan(filled[:, :width])
        predicted[:, found.changed] = False
        gaps = self.gaps or Gaps.fit(encoded.values, empty, self.columns)
        # A later batch's times and serial numbers lie past all that the model can predict.
        lows, highs = np.array([(each.low, each.high) for each in self.columns]).T
        beyond = (encoded.values[:, :width] < lows) | (encoded.values[:, :width] > highs)
        doubtful = gaps.doubtful | (_mostly(beyond, empty) & ~self.table.judged)
        cells = (predicted & empty & ~gaps.meaningful(encoded.values, empty)).nonzero()
        found.add(cells, GAP, np.where(doubtful[cells[1]], 0, SURE))
        for index, rows in encoded.words.items():
            if self.columns[index].kind == "number":  # Even an odd date says more than a guess.
                rows, texts = rows[predicted[rows, index]], encoded.texts[index]
                rarity = len(empty) / texts.counts()[texts.indices[rows]]
                found.add((rows, index), WORD, np.log(rarity))

    def _fill(self, values: np.ndarray, likeliest: np.ndarray) -> None:
        def fill(rows: slice) -> None:
            self.table.fill(values[rows], likeliest[rows])

        _by_blocks("Filling", fill, values, self.n_jobs)


def warn_of_changes(found: Proposals) -> None:
    """Name the columns that no longer match the model."""
    for index in found.changed:
        warnings.warn(
            f"Column {found.columns[index].name!r} is left alone, since most of its values do not "
            "fit the model. If they are right, fit again. If not, restore their form or unit.",
            stacklevel=4,
        )


def row_evidence(table: Table, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The log likelihood ratio that each row has a damaged cell."""
    evidence = np.empty(len(values))

    def judge(rows: slice) -> None:
        evidence[rows] = assess(table, values[rows], table.folds_of(values[rows])).row_evidence()

    _by_blocks("Calibrating", judge, values, n_jobs)
    return evidence


def _mostly(marked: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Whether most of each column's values are marked."""
    return marked.sum(axis=0) > (len(empty) - empty.sum(axis=0)) / 2 + _MARGIN


def _by_blocks(
    label: str, task: Callable[[slice], None], values: np.ndarray, n_jobs: int | None
) -> None:
    most = max(_BLOCK_CELLS // values.shape[1], _FEWEST_BLOCK_ROWS)
    # A second thread repays its part of the fixed costs from about 2,000 rows.
    blocks = threads.batches(len(values), 200 * len(values), n_jobs, most)
    threads.run_with_progress(label, task, blocks, n_jobs)
