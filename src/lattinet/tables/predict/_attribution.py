"""Dividing each part's scores among the features."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.threads import batches, run
from lattinet.tables.geometry.projections import project
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.trees import Rules
from lattinet.tables.predict._ensemble import AnyPart, Ensemble
from lattinet.tables.predict._marginals import reference_rows

# The sampling error of a contribution falls as the root of these, and the time grows with them.
_LEAST_PATHS, _REFERENCES = 48, 32
_REFERENCE_OUTPUTS = 192  # Each reference costs a pass for each class, so many classes get fewer.
_BLOCK_ENTRIES = 2**19  # Of one path's mixed rows, which then stay in cache.
_ROW_WORK = 100_000


class Attribution:
    """Gives the features' contributions. `baseline` plus their sum is an ensemble's scores."""

    def __init__(self, ensemble: Ensemble, quantiles: np.ndarray) -> None:
        weighted = zip(ensemble.weights.tolist(), ensemble.parts, strict=True)
        self.parts = [(w, _attribution(part, quantiles)) for w, part in weighted if w]
        self.baseline = ensemble.offsets + sum(w * part.baseline for w, part in self.parts)

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Give rows by features by outputs."""
        total = np.zeros((*values.shape, len(self.baseline)))
        for weight, part in self.parts:
            total += weight * part.contributions(values, n_jobs)
        return total


class _FuzzyAttribution:
    """The mean of the exact contributions to the change from each of some made-up rows."""

    def __init__(self, fuzzy: Fuzzy, quantiles: np.ndarray) -> None:
        n_references = min(max(_REFERENCE_OUTPUTS // len(fuzzy.units.offsets), 8), _REFERENCES)
        self.fuzzy, self.references = fuzzy, reference_rows(quantiles, n_references)
        self.baseline = fuzzy.scores(self.references).mean(axis=0)

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.fuzzy.contributions(values, self.references, n_jobs)


class _Path(NamedTuple):
    """One `member`'s way from a `start` to any row, taking the row's `features` one at a time.

    The member reads the coordinates `used`, which its `terms` index. `taken` is those by steps.
    """

    member: int
    used: np.ndarray
    terms: np.ndarray
    features: np.ndarray
    taken: np.ndarray
    start: np.ndarray


class _BoxAttribution:
    """Sampled Shapley values (Strumbelj and Kononenko, 2014), with one path for each member.

    The scores are a mean over members, so each member can take its own sample, and all the paths
    together cost what one path through the whole would. The steps of a path add up exactly.
    """

    def __init__(self, boxes: BoxEnsemble, quantiles: np.ndarray) -> None:
        n_members = len(boxes.members.terms)
        n_paths = n_members * -(-_LEAST_PATHS // n_members)
        starts = boxes.coordinates.of(reference_rows(quantiles, n_paths))
        turns = np.random.RandomState(1).random_sample((n_paths, len(quantiles)))
        turns[1::2] = -turns[:-1:2]  # An order and its reverse split a joint effect evenly.
        paths = []
        for index, turn in enumerate(turns):
            member = index % n_members
            terms, weights = boxes.members.terms[member], boxes.members.weights[member]
            used = np.unique(terms[weights != 0])
            owners = boxes.coordinates.scaling.columns[used]
            features = np.unique(owners)
            features = features[np.argsort(turn[features], kind="stable")]
            taken = turn[owners, None] <= np.append(-np.inf, turn[features])
            terms = np.where(weights != 0, np.searchsorted(used, terms), 0).astype(terms.dtype)
            paths.append(_Path(member, used, terms, features, taken, starts[used, index]))
        self.boxes, self.paths = boxes, paths
        self.baseline = np.mean([self._scores(each, each.start[:, None])[0] for each in paths], 0)

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        most = _BLOCK_ENTRIES // max(path.taken.size for path in self.paths) + 1
        blocks = batches(len(values), _ROW_WORK * len(values), n_jobs, most)
        return np.concatenate(run(lambda rows: self._walk(values[rows]), blocks, n_jobs))

    def _walk(self, values: np.ndarray) -> np.ndarray:
        coordinates = self.boxes.coordinates.of(values)
        total = np.zeros((values.shape[1], len(values), len(self.boxes.offsets)))
        for path in self.paths:
            mixed = np.where(
                path.taken[..., None], coordinates[path.used, None], path.start[:, None, None]
            )
            scores = self._scores(path, mixed.reshape(len(mixed), -1))
            total[path.features] += np.diff(scores.reshape(-1, *total.shape[1:]), axis=0)
        return total.transpose(1, 0, 2) / len(self.paths)

    def _scores(self, path: _Path, coordinates: np.ndarray) -> np.ndarray:
        weights = self.boxes.members.weights[path.member]
        projected = project(np.ascontiguousarray(coordinates), path.terms, weights)
        return self.boxes.member_scores(path.member, projected)


def _attribution(
    part: AnyPart, quantiles: np.ndarray
) -> _BoxAttribution | _FuzzyAttribution | Rules:
    """The rules know their own training rows. The others are measured against made-up ones."""
    if isinstance(part, BoxEnsemble):
        return _BoxAttribution(part, quantiles)
    return _FuzzyAttribution(part, quantiles) if isinstance(part, Fuzzy) else part
