"""Sums, differences, products and ratios of columns, for the trees to cut on.

A bound on one of these, such as "length - width > 0.1", would take a staircase of bounds on the
columns. They are found in the residuals of a few first trees.
"""

from itertools import combinations
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import compiled
from lattinet.columns.scaling import Moments, contiguous
from lattinet.tables.learners.trees._screening import N_SLICES, screen

MOST_TERMS = 4
_MOST_SUMS, _MOST_COLUMNS = 10, 12  # Searching further found nothing that helped.
_SHORTLIST = 24  # Pairs that are scored again as others explain some of the residuals.
# By chance a score averages under 30, and passes 62 in about one pair of a few thousand.
_SIGNIFICANT = 62
_CLEARLY_BETTER = 14, 0.1  # What one more term must add: in score, and as a fraction.
_PRIOR_ROWS = 3  # Shrinks the mean of a slice with few rows.
_COMPARABLE = 10  # Columns whose spreads differ by more are taken to be in different units.

Terms = dict[int, float]  # A factor for each of some candidate columns.
ByTerm = Annotated[np.ndarray, Array("float64", ("sums", MOST_TERMS))]


class Sums(NamedTuple):
    """Sums by terms. A term is `weights * (x - centres)`, with a weight of 0 if it is unused.

    x is a feature's value or, where `floors` is positive, the log of that value or the floor.
    `spreads` are the terms' standard deviations.
    """

    features: Annotated[np.ndarray, Array("int32", ("sums", MOST_TERMS))]
    floors: ByTerm
    centres: ByTerm
    weights: ByTerm
    spreads: ByTerm

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, MOST_TERMS), np.int32), *np.zeros((4, 0, MOST_TERMS)))

    def terms(self, values: np.ndarray) -> np.ndarray:
        """Sums by terms by rows."""
        alone = Sums(*(field.reshape(-1, 1) for field in self))
        return alone.of(values).reshape(*self.weights.shape, len(values))

    def of(self, values: np.ndarray) -> np.ndarray:
        """Sums by rows."""
        sums = np.empty((len(self.weights), len(values)))
        add_terms(self, 0, contiguous(values), sums)
        return sums

    def fractions(self, values: np.ndarray) -> np.ndarray:
        """How a sum's contribution is divided among its terms: more to the larger and rarer."""
        sizes = np.abs(np.nan_to_num(self.terms(values))) + self.spreads[..., None]
        return sizes / sizes.sum(axis=1, keepdims=True)


@compiled(_nrt=False)
def add_terms(sums: Sums, first: int, values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, which is sums by rows, from the sum `first` on."""
    for at in range(first, first + len(out)):
        total = out[at - first]
        for row in range(len(values)):
            total[row] = 0
        for term in range(sums.weights.shape[1]):
            feature, floor = sums.features[at, term], sums.floors[at, term]
            centre, weight = sums.centres[at, term], sums.weights[at, term]
            for row in range(len(values) if weight else 0):
                x = values[row, feature]
                x = np.log(floor if x < floor else x) if floor > 0 else x
                x = (x - centre) * weight
                total[row] += 1e30 if x > 1e30 else -1e30 if x < -1e30 else x


def find_sums(values: np.ndarray, features: list[int], residuals: np.ndarray) -> Sums:
    """`features` are the numeric ones, the most useful first. `residuals` is outputs by rows."""
    candidates = _candidates(values, features)
    if len(set(candidates.features[:, 0].tolist())) < 2:
        return Sums.empty()
    search = _Search(candidates, candidates.terms(values)[:, 0], residuals)
    found: list[Terms] = []
    pairs = [
        (a, b, factor)
        for a, b in combinations(range(len(candidates.features)), 2)
        for factor in search.factors(a, b)
    ]
    for term in np.flatnonzero(candidates.floors[:, 0] == 0).tolist():
        search.explain({term: 1.0})  # The trees can learn a single column's effect.
    pairs = [pairs[i] for i in np.argsort(-search.score(pairs), kind="stable")[:_SHORTLIST]]
    while len(found) < _MOST_SUMS:
        # A pair's sum and its product look much alike, so the best of each is extended.
        scores = search.score(pairs)
        rising = [i for i in np.argsort(scores, kind="stable") if scores[i] >= _SIGNIFICANT]
        leaders = {search.is_log[pairs[i][0]]: i for i in rising}.values()
        if not leaders:
            break
        extended = {i: search.extend(pairs[i], scores[i]) for i in leaders}
        best = max(extended, key=lambda i: extended[i][1])
        found.append(extended[best][0])
        search.explain(found[-1])
        del pairs[best]
    chosen, factors = np.zeros((len(found), MOST_TERMS), int), np.zeros((len(found), MOST_TERMS))
    for index, terms in enumerate(found):
        chosen[index, : len(terms)], factors[index, : len(terms)] = list(terms), [*terms.values()]
    picked = Sums(*(field[chosen, 0] for field in candidates))
    return picked._replace(weights=picked.weights * factors, spreads=np.abs(factors))


def _candidates(values: np.ndarray, features: list[int]) -> Sums:
    """Each candidate column and its log, standardised, as sums of one term."""
    found: list[tuple[int, float, float, float]] = []
    for feature in features:
        column = values[:, feature]
        column = np.sort(column[column == column])
        if not len(column) or column[0] == column[-1]:
            continue
        if len({each[0] for each in found}) == _MOST_COLUMNS:
            break
        _, (mean,), (deviation,) = Moments.of(column[:, None])
        found.append((feature, 0.0, mean, 1 / max(deviation, 1e-300)))
        if column[0] >= 0:
            floor = column[column > 0][0] / 2
            logs = np.log(np.maximum(column, floor))
            if logs[0] < logs[-1]:
                found.append((feature, floor, logs.mean(), 1 / logs.std()))
    sources, floors, centres, weights = np.array(found).reshape(-1, 4).T.copy()[..., None]
    return Sums(sources.astype(np.int32), floors, centres, weights, np.ones_like(weights))


class _Search:
    """Scores sums of candidates. An extra last column holds the sum that is being extended."""

    def __init__(self, candidates: Sums, columns: np.ndarray, residuals: np.ndarray) -> None:
        self.features = candidates.features[:, 0].tolist()
        self.weights = candidates.weights[:, 0].tolist()
        self.is_log = (candidates.floors[:, 0] > 0).tolist()
        self.columns = np.vstack([columns, columns[:1]]).astype(np.float32)
        self.residuals = np.array(residuals, np.float32, order="C")
        self.slices = np.empty(columns.shape[1], np.uint8)

    def factors(self, a: int, b: int) -> list[float]:
        """The ways to add b to a: in the columns' own units, and in their deviations."""
        if self.features[a] == self.features[b] or self.is_log[a] != self.is_log[b]:
            return []
        natural = self.weights[a] / self.weights[b]
        sizes = [natural] if 1 / _COMPARABLE < natural < _COMPARABLE else []
        if not self.is_log[a] and not 0.8 < natural < 1.25:
            sizes.append(1.0)
        return [sign * size for size in sizes for sign in (1, -1)]

    def score(self, sums: list[tuple[int, int, float]]) -> np.ndarray:
        table, scores = np.array(sums).reshape(-1, 3), np.empty(len(sums))
        pairs, factors = table[:, :2].astype(np.int64), table[:, 2].astype(np.float32)
        totals = np.empty((N_SLICES, 2), np.float32)
        screen(self.columns, pairs, factors, self.residuals, self.slices, totals, scores)
        return scores

    def explain(self, terms: Terms) -> None:
        """Take from the residuals their mean in each of a sum's slices."""
        last = len(self.features)
        self.columns[last] = sum(factor * self.columns[term] for term, factor in terms.items())
        self.score([(last, last, 0.0)])
        slices = self.slices.astype(np.intp)
        counts = np.bincount(slices) + _PRIOR_ROWS
        for output in self.residuals:
            output -= (np.bincount(slices, output) / counts)[slices]

    def extend(self, pair: tuple[int, int, float], score: float) -> tuple[Terms, float]:
        """Add terms to a pair while that clearly helps. Give them and their score."""
        a, b, factor = pair
        last, terms = len(self.features), {a: 1.0, b: factor}
        self.columns[last] = self.columns[a] + factor * self.columns[b]
        while len(terms) < MOST_TERMS:
            others = [term for term in range(last) if term not in terms]
            moves = [(last, term, each) for term in others for each in self.factors(a, term)]
            moves += [(last, term, each / 2) for _, term, each in moves if abs(each) == 1]
            scores, (margin, fraction) = self.score(moves), _CLEARLY_BETTER
            if scores.max(initial=0) < score + max(margin, fraction * score):
                break
            score, (_, term, terms[term]) = scores.max(), moves[scores.argmax()]
            self.columns[last] += terms[term] * self.columns[term]
        return terms, score
