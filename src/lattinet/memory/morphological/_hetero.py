"""The memory that maps inputs to other outputs."""

from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from lattinet._base import Jobs, Table, Value
from lattinet._base.state import Field
from lattinet._base.validation import Rows, check_same_length
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.memory.morphological._algebras import HeteroAlgebra
from lattinet.memory.morphological._base import MorphologicalMemory
from lattinet.memory.morphological._coding import Device, Side

# Without a tolerance, a recall of 2.9999999999999996 would be truncated to the label 2. It is
# relative, so for large labels it needs a cap.
_LABEL_TOLERANCE, _MOST_LABEL_SLACK = 1e-9, 1e-3


class HeteroassociativeMemory(RegressorMixin, MorphologicalMemory):
    """Store pairs (x, y) in one pass, and recall y from x.

    For the difference algebra, side W learns ``W[i, j] = min over rows of y[i] - x[j]`` and recalls
    ``max over j of W[i, j] + z[j]``, which never exceeds a stored y. Side M swaps min and max.
    Even a clean input can miss its target: `diagnose` says why, and `PairwiseMemory` never does.
    NaN marks a missing cell, and an output that no given input bears on is NaN.

    Parameters
    ----------
    algebra : str or Scale
        What pairs two values: difference (RMAM), ratio (FMAM, for values above 0), log (LEMAM, for
        values above 1) or complex (CMAM), by either name and in any case. With a target, also sum,
        product or power.
    side : {"W", "M", "V", "T", "A", "B"}
        W tolerates lowered inputs, and M raised ones. Sum, product and power reverse that.
        LEMAM calls the sides V and T, and FMAM calls them A and B.
    offset : float
        Added to every value on the way in and taken off on the way out, to bring data into the
        algebra's domain.
    decode : {"fix", "round"} or None
        Make predictions whole labels, by truncating (fix) or by rounding with halves going up.
    n_jobs : int or None
        Threads to use. By default, all cores.
    device : {"cpu", "cuda"}
        Where to train and recall. "cuda" is an NVIDIA GPU, and needs the extra `torch`. The results
        are the same, and a memory loaded from a file starts on the CPU.

    Attributes
    ----------
    weights_ : ndarray of shape (n_outputs, n_features)
    n_samples_seen_ : int

    References
    ----------
    Feng et al., "Logarithmic and exponential morphological associative memories", 2015.

    Examples
    --------
    >>> from lattinet import HeteroassociativeMemory
    >>> X, y = [[2, 4, 16], [4, 8, 32], [8, 16, 64]], [2, 4, 8]
    >>> HeteroassociativeMemory("LEMAM", decode="round").fit(X, y).predict([[4, 3, 20]])
    array([4.])
    """

    _state: ClassVar[dict[str, Field]] = MorphologicalMemory._state | {"flat_target_": Value(bool)}
    _auto = False

    def __init__(
        self,
        algebra: HeteroAlgebra = "difference",
        side: Side = "W",
        offset: float = 0,
        decode: Literal["fix", "round"] | None = None,
        n_jobs: Jobs = None,
        device: Device = "cpu",
    ) -> None:
        self.algebra = algebra
        self.side = side
        self.offset = offset
        self.decode = decode
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, *, Y: ArrayLike | None = None) -> Self:
        """Store the pairs of rows of `X` and `y`, or `Y`, forgetting any stored before."""
        return self._learn(X, _either(y, Y), reset=True, final=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, *, Y: ArrayLike | None = None
    ) -> Self:
        """Store more pairs. If they are refused, the memory stays as it was."""
        return super().partial_fit(X, _either(y, Y))

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Recall the outputs of each probe, without `decode`. A 1-D `Y` gives a 1-D result."""
        outputs = super().recall(Z)
        return outputs[:, 0] if self.flat_target_ else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Recall, and then apply `decode`."""
        outputs = self.recall(X)
        if self.decode is None:
            return outputs
        self._require_real("decode")
        slack = np.clip(_LABEL_TOLERANCE * np.abs(outputs), _LABEL_TOLERANCE, _MOST_LABEL_SLACK)
        if self.decode == "fix":
            return np.trunc(outputs + np.copysign(slack, outputs)) + 0.0
        return np.floor(outputs + slack + 0.5)

    def recalls(self, Z: ArrayLike, Y: ArrayLike) -> np.ndarray:
        """For each probe, whether `predict` gives its target, rounding errors aside."""
        probes, targets = self._read_checked(Z, "probe"), self._read_wanted(Y)
        if self.decode is None and not self._coding.complex:
            return np.count_nonzero(np.hstack(self._faults(probes, targets)), axis=1) == 0
        check_same_length(len(probes.values), len(targets.values))
        outputs = self.predict(probes.values).reshape(targets.values.shape)
        tolerance = _LABEL_TOLERANCE if self._coding.complex else 0
        right = np.isclose(outputs, targets.values, tolerance, tolerance) | np.isnan(targets.values)
        return right.all(axis=1)

    def _remarks(self, X: Rows, y: Rows, *, is_all: bool) -> list[str]:
        recalled, which = int(self.recalls(X, y).sum()), "" if is_all else "the first "
        line = f"It recalls {recalled:,} of {which}{count(len(X), 'stored pair')}."
        if recalled < len(X):
            line += " To recall them all, use lattinet fit pairwise (PairwiseMemory)."
        return [line]

    def _fit(self, X: Rows, y: Rows, *, reset: bool, final: bool = False) -> None:
        inputs = self._read_checked(X, "input", reset=reset)
        targets = self._read_wanted(y, reset=reset)
        check_same_length(len(inputs.values), len(targets.values))
        if final and targets.low != targets.low:
            raise InputError("Every target is missing (NaN), so there is nothing to store.")
        if reset:
            self.flat_target_ = targets.flat
        self._absorb(inputs, targets, reset=reset)

    def _settle(
        self, out: np.ndarray, probes: np.ndarray, coded: np.ndarray, raised: np.ndarray
    ) -> None:
        out[:] = self._coding.to_outputs(raised)
        if raised.dtype.kind != "i" and (unreached := raised.real == -np.inf).any():
            rows = unreached.any(axis=1)
            out[rows] = np.where(self._has_bearing(coded[rows]), out[rows], np.nan)

    def _has_bearing(self, coded: np.ndarray) -> np.ndarray:
        """For each probe and output, whether some given input was ever seen with that output."""
        given, store = ~np.isnan(coded), self._store
        return np.hstack([given @ (store.matrix(band).real < np.inf) for band in store.bands()])

    def _outputs(self) -> list[str]:
        return self._output_names(self._store.shape[1])

    def _read_wanted(self, Y: Rows, *, reset: bool = False) -> Table:
        dtype = np.complex128 if self._coding.complex else None
        targets = self._read_targets(Y, None, reset=reset, missing=True, dtype=dtype)
        if not reset and (width := targets.values.shape[1]) != self._store.shape[1]:
            raise InputError(
                f"Y has {count(width, 'column')}, but the memory has {self._store.shape[1]}. "
                "Give a row of targets for each probe."
            )
        self._coding.check(targets, "target")
        return targets

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True
        return tags


def _either(y: ArrayLike | None, Y: ArrayLike | None) -> ArrayLike | None:
    """scikit-learn calls the targets y, and the papers Y."""
    if y is not None and Y is not None:
        raise InputError("y and Y are two names for the targets. Give only one of them.")
    return Y if y is None else y
