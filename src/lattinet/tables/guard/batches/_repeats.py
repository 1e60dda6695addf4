"""How often rows, or identifiers, repeat an earlier one."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np

from lattinet._base import Array
from lattinet.tables.guard.batches._proportions import drift, widened

_WINDOWS = 2 ** np.arange(1, 14)
# Up to this many different hashes are counted exactly, and more are estimated to 0.2%.
_KEPT_HASHES = 2**18


@dataclass(frozen=True)
class Repeats:
    """The history's repeats of an identifier's `column`, or of whole rows if that is None.

    `shares` has, for each of `_WINDOWS`, the share that repeats an earlier one in such a window.
    """

    MOST_ROWS: ClassVar[int] = int(_WINDOWS[-1])

    column: int | None
    shares: Annotated[np.ndarray, Array("float64", (len(_WINDOWS),))]

    @classmethod
    def fit(cls, column: int | None, hashes: np.ndarray) -> Self:
        hashes = hashes[-cls.MOST_ROWS :]
        order = np.argsort(hashes, kind="stable")
        repeated = np.diff(hashes[order]) == 0
        earlier, later = order[:-1][repeated], order[1:][repeated]
        shares = np.zeros(len(_WINDOWS))
        for at, window in enumerate(_WINDOWS if repeated.any() else ()):
            sizes = np.bincount(np.arange(len(hashes)) // window)
            within = later[earlier // window == later // window] // window
            counts = np.bincount(within, minlength=len(sizes))
            shares[at] = widened(counts.sum() / len(hashes), drift(counts, sizes))
        return cls(column, np.maximum.accumulate(shares))

    def allowed(self, n_rows: int, n_known: int) -> float:
        """The share of repeats that a batch may have, after a history of `n_known` rows."""
        known = min(n_known, self.MOST_ROWS)
        share = float(np.interp(n_rows, _WINDOWS, self.shares))
        # Repeats by chance grow with the rows, and the history may have just missed one.
        return share if n_rows <= known else min((share + 1 / known) * n_rows / known, 1)


class RepeatCounter:
    """Counts a batch's repeated hashes, a chunk at a time, in bounded memory."""

    def __init__(self) -> None:
        self.n_added, self.hashes = 0, np.empty(0, np.uint64)  # The least of them, sorted.

    def add(self, hashes: np.ndarray) -> None:
        self.n_added += len(hashes)
        if len(self.hashes) == _KEPT_HASHES:
            hashes = hashes[hashes < self.hashes[-1]]
        merged = np.sort(np.concatenate([self.hashes, hashes]))
        self.hashes = np.delete(merged, np.flatnonzero(merged[1:] == merged[:-1]))[:_KEPT_HASHES]

    def n_repeats(self) -> int:
        if len(self.hashes) < _KEPT_HASHES:
            return self.n_added - len(self.hashes)
        # The more hashes there are, the smaller the least of them. Err toward no repeats.
        return max(0, self.n_added - round(1.01 * _KEPT_HASHES * 2.0**64 / float(self.hashes[-1])))
