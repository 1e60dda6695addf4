"""A morphological memory of each pattern's likeness to all the others (EFMAM)."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Array, Jobs, Model, derived
from lattinet._base.validation import Rows
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed, product
from lattinet._text import count, number
from lattinet.memory._restorer import Restorer
from lattinet.memory._stored import check_stored

_MOST_COMPARED = 4096  # Patterns whose distances give the width, which no answer depends on.
# Past this many times the patterns' range, a probe's squares would overflow.
_FARTHEST = 1e50


class EmpiricalKernelMemory(Restorer, Model):
    """The fuzzy morphological memory on an empirical kernel map (EFMAM), for mixed noise.

    A probe z becomes its likeness to each stored pattern, ``K(z)_l = exp(-|z - x_l|^2 / (2 s^2))``,
    where s^2 is the median squared distance between different patterns. An autoassociative FMAM W
    of the vectors K(x_l) repairs K(z), and the pattern at which the result is greatest is returned.
    W has ones on its diagonal and nothing greater, so that is the Euclidean nearest neighbour, and
    is computed as such. These details are our reconstruction.

    Parameters
    ----------
    n_jobs : int or None
        Threads to use. By default, all cores.

    Attributes
    ----------
    patterns_ : ndarray of shape (n_patterns, n_features)
        The stored rows.
    width_ : float
        The kernel's width s, from an even sample if there are over 4,096 patterns.

    References
    ----------
    Wang and Chen, "Enhanced FMAM based on empirical kernel map", 2005.

    Examples
    --------
    >>> memory = EmpiricalKernelMemory().fit([[1, 5, 9], [8, 3, 4], [2, 9, 1]])
    >>> memory.recall([[9, 1, 4]])
    array([[8., 3., 4.]])
    """

    _state: ClassVar = {"patterns_": Array("float64", ("patterns", "inputs"))}

    def __init__(self, *, n_jobs: Jobs = None) -> None:
        self.n_jobs = n_jobs

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Give the stored pattern that each row of `Z` leads to."""
        probes = self._rescaled(self._read(Z).values)
        found = nearest(probes, self._columns, "sqeuclidean", self.n_jobs)[0]
        return self.patterns_.take(found, axis=0)

    def _describe(self) -> list[str]:
        return [
            f"Stores {count(len(self.patterns_), 'pattern')} of "
            f"{count(self.n_features_in_, 'value')}.",
            f"The kernel's width, the median distance between them, is {number(self.width_)}.",
        ]

    @derived
    def width_(self) -> float:
        """The root of the median squared distance between different patterns, or 1 if none are."""
        rows = self._rescaled(self.patterns_[:: -(-len(self.patterns_) // _MOST_COMPARED)])
        distances = product(rows, rows.T, "sqeuclidean", self.n_jobs)
        apart = distances[distances > 0]
        return float(np.sqrt(np.median(apart)) * self._unit) if apart.size else 1.0

    @derived
    def _unit(self) -> float:
        """A power of two that brings the patterns to a size whose squares are safe."""
        return float(2.0 ** np.frexp(np.abs(self.patterns_).max())[1])

    @derived
    def _columns(self) -> Packed:
        return Packed.of(self._rescaled(self.patterns_).T)

    def _rescaled(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (rows / self._unit).clip(-_FARTHEST, _FARTHEST)

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        self.patterns_ = self._read(X, reset=True).values.copy()

    def _check_state(self) -> None:
        check_stored(self.patterns_)
