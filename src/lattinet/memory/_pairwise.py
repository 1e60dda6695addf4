"""The memory that keeps every pair apart, and so recalls them all (FDSHMM)."""

import warnings
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.base import ClassifierMixin

from lattinet._base import Array, Jobs, Labels, Value, check_table, derived, read_labels
from lattinet._base.either import LabelsOrNumbers, Task
from lattinet._base.validation import Rows, check_same_length, require_target
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed, product
from lattinet._kernels.threads import spans, thread_count
from lattinet._progress import progress
from lattinet._text import count, number
from lattinet.errors import InputError
from lattinet.memory._stored import check_stored, row_codes

_TILE = 1024


class PairwiseMemory(LabelsOrNumbers):
    """Four-dimensional storage (FDSHMM): a heteroassociative memory that recalls every pair.

    Each pair keeps its own matrix y_i - x_j, and a probe z gets the target of the pair whose own
    max-recall and min-recall stray least from that target. They stray by ``max_j |z_j - x_j|``, so
    no matrix is stored: the answer is that of the nearest input in the Chebyshev distance, ties
    going to the first. This is our reconstruction. Targets are labels, or one or more numbers.

    Parameters
    ----------
    task : {"auto", "classification", "regression"}
        Whether the targets are labels or numbers. "auto" takes text and booleans as labels.
    n_jobs : int or None
        Threads to use. By default, all cores.

    Attributes
    ----------
    patterns_ : ndarray of shape (n_pairs, n_features)
        The stored inputs.
    classes_ : ndarray
        The distinct labels, if the targets were text or booleans.
    radius_ : float
        Half the least distance between inputs with different targets. Noise that moves no cell
        this far is always corrected.

    References
    ----------
    Feng et al., on four-dimensional storage for morphological memories, 2009.

    Examples
    --------
    >>> memory = PairwiseMemory().fit([[2, 0], [4, 0]], ["low", "high"])
    >>> memory.recall([[2.9, -0.9]]).tolist(), memory.radius_
    (['low'], 1.0)
    """

    _recalls = True
    # With `classes_`, `targets_` holds each label's place in it.
    _state: ClassVar = {
        "patterns_": Array("float64", ("pairs", "inputs")),
        "targets_": Array("float64|int64", ("pairs", "outputs")),
        "classes_": Labels("classes", optional=True),
        "flat_": Value(bool),
    }

    def __init__(self, *, task: Task = "auto", n_jobs: Jobs = None) -> None:
        self.task = task
        self.n_jobs = n_jobs

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Give the target of the stored input nearest to each row of `Z`."""
        found = self._nearest(self._read(Z).values)
        targets = self.targets_[found, 0] if self.flat_ else self.targets_[found]
        return self.classes_[targets] if hasattr(self, "classes_") else targets

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The same as `recall`."""
        return self.recall(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the accuracy for labels, which may be one column of integers, and else R squared."""
        self._check_fitted()
        if self.task == "auto" and self.targets_.shape[1] == 1 and self.targets_.dtype.kind == "i":
            return float(ClassifierMixin.score(self, X, y, sample_weight))
        return super().score(X, y, sample_weight)

    def _describe(self) -> list[str]:
        if self.radius_ == np.inf:
            promise = "All have the same target."
        elif self.radius_:
            promise = f"Noise under {number(self.radius_)} in every cell is always corrected."
        else:
            promise = "Some equal inputs have different targets; the first of each is recalled."
        pairs, inputs = count(len(self.patterns_), "pair"), count(self.n_features_in_, "input")
        return [f"Stores {pairs}, each of {inputs}.", promise]

    @derived
    def radius_(self) -> float:
        """Half the least Chebyshev distance between inputs with different targets."""
        codes = row_codes(self.targets_)[1]
        order = codes.argsort(kind="stable")
        codes, rows, least = codes[order], self.patterns_[order], np.inf
        tiles = spans(len(rows), _TILE)
        with progress("Measuring the radius", len(tiles) * (len(tiles) + 1) / 2) as advance:
            for index, right in enumerate(tiles):
                for left in tiles[: index + 1]:
                    if least and codes[left.start] != codes[right.stop - 1]:
                        distances = product(rows[left], rows[right].T, "chebyshev", self.n_jobs)
                        if codes[left.stop - 1] >= codes[right.start]:
                            distances[codes[left, None] == codes[right]] = np.inf
                        least = min(least, distances.min())
                advance(index + 1)
        return float(least / 2)

    def _nearest(self, probes: np.ndarray) -> np.ndarray:
        size, width = self.patterns_.shape
        # A tree pays when it can split every column several times, and has enough probes to serve.
        if width > 8 or size < 200 * 2**width or len(probes) < 1000:
            return nearest(probes, self._packed, "chebyshev", self.n_jobs)[0]
        distances, found = self._tree.query(probes, 2, p=np.inf, workers=thread_count(self.n_jobs))
        found, tied = found[:, 0], distances[:, 0] == distances[:, 1]
        if tied.any():
            found[tied] = nearest(probes[tied], self._packed, "chebyshev", self.n_jobs)[0]
        return found

    @derived
    def _packed(self) -> Packed:
        return Packed.of(self.patterns_.T)

    @derived
    def _tree(self) -> KDTree:
        return KDTree(self.patterns_, balanced_tree=False, compact_nodes=False)

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        self.patterns_ = self._read(X, reset=True).values.copy()
        given = np.asarray(require_target(y))
        if self._are_labels(given):
            self.flat_ = given.ndim == 1 or self.task == "classification"
            with warnings.catch_warnings():
                # A memory may well give each row its own label.
                warnings.filterwarnings("ignore", "The number of unique classes")
                labels = given if self.flat_ else given.ravel()
                self.classes_, codes = read_labels(labels, len(self.patterns_))
            self.targets_ = codes.astype(np.int64)[:, None]
        elif given.dtype.kind in "iu" and given.ndim and given.max(initial=0) <= 2**63 - 1:
            check_same_length(len(self.patterns_), len(given))
            self.flat_ = check_table(given, "Y", flat=True, exact=False).flat
            self.targets_ = given.reshape(len(given), -1).astype(np.int64)
        else:
            table = self._read_targets(y, len(self.patterns_), reset=True)
            self.targets_, self.flat_ = table.values.copy(), table.flat
        self._name_targets(y)

    def _check_state(self) -> None:
        check_stored(self.patterns_, self.targets_)
        codes = self.targets_
        if hasattr(self, "classes_") and not (
            codes.dtype.kind == "i" and codes.min() >= 0 and codes.max() < len(self.classes_)
        ):
            raise InputError("the stored targets do not match their labels")
