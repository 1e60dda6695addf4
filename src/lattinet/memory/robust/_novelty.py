"""How much evidence a match needs, so that a pattern which was never stored is not overwritten.

The search takes cells to be independent. They are not, so a new pattern that shares a background or
a cluster with a stored one gets some evidence. A match must pass a threshold that new ones miss.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lattinet._kernels.threads import run, spans
from lattinet.memory.robust import _codebook, _grid
from lattinet.memory.robust._index import CERTAIN, IDENTICAL, LATTICE, Index, shuffled
from lattinet.memory.robust._residuals import image_whiteness, precision, table_whiteness, thinned
from lattinet.memory.robust._search import search
from lattinet.memory.robust._storage import row_blocks

# Up to this many columns a covariance is cheap, and `_MOST_ROWS` are enough to estimate it.
_NARROW, _MOST_ROWS = 256, 2000
# Enough held-out patterns to place a threshold within about a nat, in folds that leave most stored.
_HELD_OUT, _FOLDS = 400, 5
# The fraction of clean new patterns that may pass each measured threshold.
_FALSE_RATE = 0.002
# With fewer patterns, holding some out says nothing. The thresholds for one pattern and for a few
# were measured on real tables.
_FEWEST, _IF_ONE, _IF_FEW = 8, 16.0, 11.0
# Among n pictures, the closest lookalike's support stays below this times ln(n + 50).
_LOOKALIKE = 10.0
# The support needed if the residual is white, which shows that the probe is no clean pattern.
_IF_WHITE = 4.0
# White noise has a whiteness of 1, and differences between photographs or pages rarely reach this.
_WHITE = 0.8
_CELLS_AT_ONCE = 2**15  # Temporary arrays of this size stay in the processor's cache.


class Thresholds(NamedTuple):
    """The support that a probe needs, and the whiteness above which it needs less."""

    support: float
    white: float


class NoveltyTest:
    """Decides which of an index's answers to believe. `shape` is the images', if it is known."""

    def __init__(self, index: Index, shape: tuple[int, ...] | None, n_jobs: int | None) -> None:
        self.index, self.shape, self.n_jobs = index, shape, n_jobs
        self.narrow = index.patterns.shape[1] <= _NARROW
        self.rows = index.lookup.distinct[shuffled(len(index.lookup.distinct))]

    def apply(self, probes: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Replace each answer's evidence by its support, less any threshold that it fails."""
        damaged = np.flatnonzero(answers["kind"] != IDENTICAL)
        if not len(damaged):
            return answers
        answers["evidence"][damaged] = _support(answers[damaged]).clip(max=CERTAIN - 1)
        needed = self.thresholds.support
        doubtful = damaged[answers["evidence"][damaged] <= needed]
        few = 1 < len(self.rows) < _FEWEST and not self.pictures

        def decide(part: slice) -> None:
            rows = doubtful[part]
            support, white = (
                answers["evidence"][rows],
                self.is_white(probes[rows], answers["pattern"][rows]),
            )
            # A few rows give poor scales for noise, but exact agreement does not depend on them.
            usual = np.where(few & (answers["kind"][rows] == LATTICE), needed / 2, needed)
            threshold = np.where(white, min(needed, _IF_WHITE), usual)
            answers["evidence"][rows] = np.where(support > threshold, support, support - threshold)

        run(decide, spans(len(doubtful), _CELLS_AT_ONCE // probes.shape[1] + 1), self.n_jobs)
        return answers

    def is_white(self, probes: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Whether each probe differs from the pattern `found` for it as noise would."""
        return self._whiteness(probes, found, self._whole_precision) > self.thresholds.white

    @cached_property
    def grid_shape(self) -> tuple[int, ...]:
        """The height, width and channels of a row of pixels."""
        if self.shape:
            return (*self.shape[:2], math.prod(self.shape[2:]))
        some = self.index.patterns[self.rows[: 2**15 // self.index.patterns.shape[1] + 2]]
        return _grid.infer_shape(np.nan_to_num(self.index.book.as_pixels(some)))

    @cached_property
    def pictures(self) -> bool:
        """Whether the patterns are images of some size, whose true matches are far ahead."""
        return not self.narrow and self.index.book.pixels and min(self.grid_shape[:2]) > 1

    @cached_property
    def thresholds(self) -> Thresholds:
        """Measure them on held-out patterns. Pictures, for which that is slow, go by a rule."""
        size = len(self.rows)
        if self.pictures:
            return Thresholds(_LOOKALIKE * math.log(size + 50), _WHITE)
        if size < _FEWEST:
            return Thresholds(
                _IF_ONE if size == 1 else _IF_FEW, math.inf if self.narrow else _WHITE
            )
        folds = spans(min(size, _HELD_OUT), min(-(-size // _FOLDS), _HELD_OUT // 2))
        support, whiteness = np.concatenate(run(self._hold_out, folds, self.n_jobs), axis=1)
        # A tail fitted to a dozen values is often too short, so the rule for a few fades slowly.
        return Thresholds(max(_tail(support), _IF_FEW * _FEWEST / size), _tail(whiteness))

    def _hold_out(self, fold: slice) -> np.ndarray:
        """The support and the whiteness that some patterns get from a memory of the others."""
        patterns, book = self.index.patterns, self.index.book
        held, rest = patterns[self.rows[fold]], np.delete(self.rows, fold)
        fewer = _codebook.build(patterns, rest, book.columns, book.pixels)
        inverse, figures = self._precision(rest), []
        for part in row_blocks(held):
            found = search(fewer, part)
            whiteness = self._whiteness(part, found["pattern"], inverse)
            figures.append([_support(found), np.nan_to_num(whiteness, posinf=1)])
        return np.concatenate(figures, axis=1)

    def _whiteness(
        self, probes: np.ndarray, found: np.ndarray, inverse: np.ndarray | None
    ) -> np.ndarray:
        book, pair = self.index.book, (probes, self.index.patterns[found])
        if inverse is not None:
            return table_whiteness(book.standardised(pair[0]), book.standardised(pair[1]), inverse)
        if not book.pixels:
            return np.zeros(len(probes))
        z, x = (book.as_pixels(thinned(rows.reshape(-1, *self.grid_shape))) for rows in pair)
        whiteness = image_whiteness(z, x - book.cells["zero"][0])
        # A perfect fit on a part says nothing of the rest.
        return np.where(np.isinf(whiteness) & (z.size < probes.size), 0, whiteness)

    def _precision(self, rows: np.ndarray) -> np.ndarray | None:
        if not self.narrow:
            return None
        return precision(self.index.book.standardised(self.index.patterns[rows[:_MOST_ROWS]]))

    @cached_property
    def _whole_precision(self) -> np.ndarray | None:
        return self._precision(self.rows)


def _support(answers: np.ndarray) -> np.ndarray:
    """The evidence, and some credit for a lead over the runner-up."""
    return answers["evidence"] + 3 * np.log1p(answers["lead"])


def _tail(values: np.ndarray) -> float:
    """What `_FALSE_RATE` of new values would pass, by an exponential tail through the top tenth."""
    # One pair of near duplicates among hundreds of patterns must not set the threshold for all.
    values = np.sort(values)
    values = values.clip(max=values[-1 - len(values) // 200])
    size, expected = max(4, len(values) // 10), _FALSE_RATE * len(values)
    scale = max(values[-size:].mean() - values[-size - 1], 1e-3)
    # Many such pairs make the tail longer than the law's, and then the values themselves decide.
    fitted = values[-size - 1] + scale * math.log(size / expected)
    return float(max(fitted, values[-1 - int(expected)]))
