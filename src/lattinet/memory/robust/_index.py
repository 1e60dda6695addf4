"""Everything that is worked out from the stored patterns, and the route of a probe through it."""

from functools import cached_property

import numpy as np

from lattinet._kernels.threads import batches, run
from lattinet._progress import progress
from lattinet.memory.robust import _codebook
from lattinet.memory.robust._cells import DECISIVE
from lattinet.memory.robust._search import damage_names, search
from lattinet.memory.robust._storage import ExactMatches

# Places in the list of the kinds of damage. The search knows nothing of the last three.
LATTICE, REWRITTEN, SHIFTED, IDENTICAL = 0, -3, -2, -1
# The evidence for an undamaged pattern, which no other probe reaches.
CERTAIN = 1000.0
# Wider patterns are searched on this many columns, which keeps a shortlist in the processor's cache
# and leaves 200 cells after 90% damage. Close calls then get a second look at more.
SAMPLE = 2048
_SECOND_SAMPLE = 16384
# Scores closer than this, in nats, are equal but for rounding.
_TIE = 1e-3
# Limits on one compiled call, for memory and for Ctrl-C.
_CELLS_AT_ONCE = 2**16
_STEPS_AT_ONCE = 2**29

ANSWER = np.dtype(
    [
        ("pattern", np.intp),
        ("evidence", np.float64),
        ("kind", np.intp),
        ("lead", np.float64),
        ("down", np.float64),  # An image's shift, as fractions of its sides.
        ("across", np.float64),
    ]
)
# The fields that an answer takes from a result.
FOUND = ["pattern", "evidence", "kind", "lead"]


def damage_name(kind: int, pixels: bool = True) -> str:
    return [*damage_names(pixels), "other writing", "a shift or another size", "none"][kind]


class Index:
    """Finds the pattern behind each probe. An answer depends on its own probe alone."""

    def __init__(self, patterns: np.ndarray) -> None:
        self.patterns, self.lookup = patterns, ExactMatches(patterns)

    @cached_property
    def book(self) -> _codebook.Codebook:
        patterns, columns = self.patterns, shuffled(self.patterns.shape[1])
        if len(columns) > SAMPLE:
            varies = np.fmin.reduce(patterns) < np.fmax.reduce(patterns)
            columns = columns[np.argsort(~varies[columns], kind="stable")[:SAMPLE]]
        return _codebook.build(patterns, self.lookup.distinct, columns)

    def identify(self, probes: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Give an `ANSWER` for each probe."""
        # Weighing the shortlist costs about as much as screening a thousand patterns.
        steps = len(self.book.columns) * (len(self.book.rows) + 1000)
        most = min(_CELLS_AT_ONCE // probes.shape[1], _STEPS_AT_ONCE // steps)
        parts = batches(len(probes), len(probes) * steps / 4, n_jobs, most)
        answers = np.zeros(len(probes), ANSWER)
        with progress("Recalling", len(probes)) as advance:

            def answer(part: slice) -> None:
                self._answer(probes[part], answers[part])
                advance(part.stop - part.start)

            run(answer, parts, n_jobs)
        return answers

    def _answer(self, probes: np.ndarray, answers: np.ndarray) -> None:
        answers["evidence"], answers["kind"] = CERTAIN, IDENTICAL
        answers["pattern"] = self.lookup.find(probes)
        damaged = np.flatnonzero(answers["pattern"] < 0)
        if not damaged.size:
            return
        probes = probes[damaged]
        results = search(self.book, probes)
        if probes.shape[1] > SAMPLE:
            for row, probe in enumerate(probes):
                self._look_again(probe, results[row : row + 1])
        self._break_ties(probes, results)
        results["evidence"] = np.minimum(results["evidence"], CERTAIN - 1)
        answers[FOUND][damaged] = results[FOUND]

    def _look_again(self, probe: np.ndarray, result: np.ndarray) -> None:
        """Settle a close call on the probe's cells in which the leaders differ most."""
        scores, seen = result["scores"][0], np.flatnonzero(probe == probe)
        close = np.unique(result["shortlist"][0, scores > scores.max() - DECISIVE])
        if len(close) > 1:
            leaders, seen = self.patterns[close], seen[shuffled(len(seen))]
            spread = np.subtract(np.fmax.reduce(leaders), np.fmin.reduce(leaders), dtype=float)
            chosen = np.sort(np.argsort(-spread[seen], kind="stable")[:_SECOND_SAMPLE])
            book = _codebook.build(self.patterns, close, seen[chosen], self.book.pixels)
            fields = ["pattern", "shortlist", "scores"]
            result[fields] = search(book, probe[None])[fields]

    def _break_ties(self, probes: np.ndarray, results: np.ndarray) -> None:
        """Among equal scores take the nearest pattern, in full precision, and then the first."""
        scores = results["scores"]
        tied = scores >= scores.max(axis=1, keepdims=True) - _TIE
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        if not rows.size:
            return
        which, places = np.nonzero(tied[rows])
        rivals = results["shortlist"][rows[which], places]
        gaps = np.abs(np.subtract(self.patterns[rivals], probes[rows[which]], dtype=np.float64))
        order = np.lexsort((rivals, np.nansum(gaps, axis=1), which))
        results["pattern"][rows] = rivals[order[which.searchsorted(np.arange(len(rows)))]]


def shuffled(length: int) -> np.ndarray:
    # RandomState's stream is frozen, so a saved model gives the same answers under any NumPy.
    return np.random.RandomState(0).permutation(length)
