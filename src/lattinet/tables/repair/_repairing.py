"""The steps of a repair, in order: spellings, bad cells, and then gaps."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lattinet._kernels import threads
from lattinet.columns import Encoded, Feature
from lattinet.tables.repair import _corrections as causes
from lattinet.tables.repair._categories import CategoryModel
from lattinet.tables.repair._corrections import Changes, Correction, explain_changes
from lattinet.tables.repair._mending import assess, mend
from lattinet.tables.repair._spellings import Speller
from lattinet.tables.repair._table import Table

# A block's work takes about 200 bytes a cell. Each column costs a block about a millisecond.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 200_000, 1000
_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)\s*$")
_TOO_MANY = 0.2  # Damage is seldom this common.
_MOST_MENDS = 3  # A row with more bad cells is not one of the table's.
# The first mend may be inexact, and leave its neighbours looking odd. A second needs odds of 3,000.
_FURTHER_EVIDENCE = 8.0


@dataclass(frozen=True)
class Repairs:
    """`values` are the encoded rows afterwards, and `causes` says why each cell changed."""

    repairer: "Repairer"
    encoded: Encoded
    values: np.ndarray
    causes: np.ndarray

    def by_column(self) -> Iterator[Changes]:
        for index in np.flatnonzero((self.causes != causes.UNCHANGED).any(axis=0)).tolist():
            rows = np.flatnonzero(self.causes[:, index] != causes.UNCHANGED)
            old, new = self.encoded.values[rows, index], self.values[rows, index]
            texts = self.encoded.texts.get(index)
            zoned = texts is not None and any(map(_ZONE.search, texts.spellings[:10]))
            column = self.repairer.columns[index]
            yield Changes(column, rows, old, new, self.causes[rows, index], zoned)

    def explain(self) -> list[Correction]:
        table, names = self.repairer.table, [column.name for column in self.repairer.columns]
        found = [
            correction
            for changes in self.by_column()
            for correction in explain_changes(changes, self.encoded, self.values, table, names)
        ]
        return sorted(found, key=lambda correction: correction.row)


@dataclass(frozen=True)
class Repairer:
    """`least` is the evidence that a bad cell needs, or None if only gaps are to be filled."""

    table: Table
    columns: Sequence[Feature]
    least: float | None
    fills_empty: bool
    n_jobs: int | None

    def repair(self, encoded: Encoded) -> Repairs:
        values = encoded.values.copy()
        own = values[:, : len(self.columns)]
        why = np.where(np.isnan(own), causes.GAP, causes.UNCHANGED).astype(np.int8)
        for index, rows in encoded.words.items():
            why[rows, index] = causes.UNCHANGED if self.least is None else causes.WORD
        if self.least is not None:
            self._respell(encoded, values, why)

        def repair_block(rows: slice) -> None:
            if self.least is not None:
                self._mend(
                    values[rows], self.table.folds_of(encoded.values[rows]), why[rows], self.least
                )
            self.table.fill(values[rows])

        _by_blocks("Repairing", repair_block, values, self.n_jobs)
        if (why == causes.UNLIKELY).any(axis=1).sum() > _TOO_MANY * len(why) + 10:
            warnings.warn(
                "Over a fifth of the rows had a cell replaced as unlikely. If the data has changed "
                "since the fit, and is not wrong, fit again.",
                stacklevel=4,
            )
        if self.fills_empty:
            empty = [column.source for column in self.columns if column.low != column.low]
            own[:, empty] = np.nan_to_num(own[:, empty])
        why[np.isnan(own)] = causes.UNCHANGED  # Text in which nothing repeats cannot be filled.
        return Repairs(self, encoded, values, why)

    def _respell(self, encoded: Encoded, values: np.ndarray, why: np.ndarray) -> None:
        for index, texts in encoded.texts.items():
            if (
                isinstance(model := self.table.models[index], CategoryModel)
                and self.table.judged[index]
            ):
                meant = Speller(self.columns[index], model.counts).mend(texts, values[:, index])
                rows = np.flatnonzero(meant == meant)
                values[rows, index], why[rows, index] = meant[rows], causes.SPELLING

    def _mend(self, values: np.ndarray, folds: np.ndarray, why: np.ndarray, least: float) -> None:
        rows = np.arange(len(values))
        for _ in range(_MOST_MENDS):
            found = assess(self.table, values[rows], folds[rows])
            found.spare(why[rows] != causes.UNCHANGED)
            mends = mend(
                self.table, values[rows], found, np.flatnonzero(found.row_evidence() > least)
            )
            rows, least = rows[mends.rows], max(least, _FURTHER_EVIDENCE)
            values[rows, mends.columns] = mends.values
            why[rows, mends.columns] = np.select(
                [mends.factors != 0, mends.by_sum != 0], [causes.SLIP, causes.SUM], causes.UNLIKELY
            )
            if not len(rows):
                return


def row_evidence(table: Table, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The log likelihood ratio that each row has a damaged cell."""
    evidence = np.empty(len(values))

    def judge(rows: slice) -> None:
        evidence[rows] = assess(table, values[rows], table.folds_of(values[rows])).row_evidence()

    _by_blocks("Calibrating", judge, values, n_jobs)
    return evidence


def _by_blocks(
    label: str, task: Callable[[slice], None], values: np.ndarray, n_jobs: int | None
) -> None:
    most = max(_BLOCK_CELLS // values.shape[1], _FEWEST_BLOCK_ROWS)
    # A second thread repays its share of the fixed costs from about 2,000 rows.
    blocks = threads.batches(len(values), 200 * len(values), n_jobs, most)
    threads.run_with_progress(label, task, blocks, n_jobs)
