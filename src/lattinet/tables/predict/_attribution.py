"""Dividing each part's scores among the features."""

import numpy as np
from scipy import sparse

from lattinet._kernels.threads import run_rows
from lattinet.tables.geometry.projections import LOG_UNIT
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.trees import Rules
from lattinet.tables.predict._ensemble import AnyPart, Ensemble
from lattinet.tables.predict._marginals import reference_rows

# The sampling error of a contribution falls as the root of these, and the time grows with them.
_LEAST_PATHS, _REFERENCES = 48, 32
_REFERENCE_OUTPUTS = 192  # Many classes get fewer references. Saved explanations depend on this.
_BLOCK_ENTRIES = 2**19  # Of the paths' mixed rows, which then stay in cache.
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
        rows = reference_rows(quantiles, n_references)
        self.fuzzy, self.references = fuzzy, fuzzy.firing(rows)
        self.baseline = fuzzy.scores(rows).mean(axis=0)

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.fuzzy.contributions(values, self.references, n_jobs)


class _BoxAttribution:
    """Sampled Shapley values (Strumbelj and Kononenko, 2014), with one path for each member.

    The scores are a mean over members, so each member can take its own sample, and all the paths
    together cost what one path through the whole would. The steps of a path add up exactly.
    """

    def __init__(self, boxes: BoxEnsemble, quantiles: np.ndarray) -> None:
        n_members, owners = boxes.n_models, boxes.coordinates.scaling.columns
        n_paths = n_members * -(-_LEAST_PATHS // n_members)
        voters = boxes.voters(np.arange(n_paths) % n_members)._replace(lines=np.arange(n_paths))
        turns = np.random.RandomState(1).random_sample((n_paths, len(quantiles)))
        turns[1::2] = -turns[:-1:2]  # An order and its reverse split a joint effect evenly.
        # A path has a line for each coordinate that it reads, and a step for each feature.
        lines: list[tuple[int, int, int]] = []
        steps = []
        for path, (terms, weights) in enumerate(zip(voters.terms, voters.weights, strict=True)):
            used = np.unique(terms[weights != 0])
            terms[:] = np.where(weights != 0, len(lines) + np.searchsorted(used, terms), 0)
            features = sorted(set(owners[used].tolist()), key=turns[path].__getitem__)
            lines += [(path, at, features.index(owners[at])) for at in used.tolist()]
            steps += [(path, step, feature) for step, feature in enumerate(features)]
        paths, used, turn = np.array(lines).T
        self.boxes, self.voters, n_places = boxes, voters, turn.max() + 2
        starts = boxes.coordinates.of(reference_rows(quantiles, n_paths))
        self.starts = starts[used, paths].reshape(-1, 1)
        # Each line's value at each place on its path, among the rows' coordinates and the starts.
        own = len(owners) + np.arange(len(paths))[:, None]
        self.sources = np.where(np.arange(n_places) > turn[:, None], used[:, None], own)
        paths, step, features = np.array(steps).T
        shape, places = (len(quantiles), n_paths * n_places), paths * n_places + step
        before, after = (
            sparse.csr_array((np.ones_like(step), (features, places + each)), shape)
            for each in (0, 1)
        )
        self.differences, self.unit = after - before, boxes.sharpness / LOG_UNIT / n_paths
        first = boxes.regions.vote(voters, self.starts, len(boxes.offsets))
        self.baseline = self.unit * first.sum(axis=(0, 1)) + boxes.offsets

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        total = np.empty((*values.shape, len(self.baseline)))

        def fill(rows: slice) -> None:
            total[rows] = self._walk(self.boxes.coordinates.of(values[rows]))

        run_rows(fill, len(values), _ROW_WORK, n_jobs, _BLOCK_ENTRIES // self.sources.size + 1)
        return total

    def _walk(self, coordinates: np.ndarray) -> np.ndarray:
        n_rows, n_classes = coordinates.shape[1], len(self.baseline)
        known = np.concatenate([coordinates, self.starts.repeat(n_rows, axis=1)])
        mixed = known.take(self.sources, axis=0).reshape(len(self.sources), -1)
        votes = self.boxes.regions.vote(self.voters, mixed, n_classes)
        changes = self.differences @ votes.reshape(-1, n_rows * n_classes)
        return self.unit * changes.reshape(-1, n_rows, n_classes).swapaxes(0, 1)


def _attribution(
    part: AnyPart, quantiles: np.ndarray
) -> _BoxAttribution | _FuzzyAttribution | Rules:
    """The rules know their own training rows. The others are measured against made-up ones."""
    if isinstance(part, BoxEnsemble):
        return _BoxAttribution(part, quantiles)
    return _FuzzyAttribution(part, quantiles) if isinstance(part, Fuzzy) else part
