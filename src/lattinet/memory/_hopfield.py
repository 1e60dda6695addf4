"""The classical baseline for associative memory."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Array, Jobs, Model, Table, derived
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled
from lattinet._kernels.threads import batches, run
from lattinet._progress import progress
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.memory._restorer import Restorer

# The ways to write a unit's two states.
_CODINGS = ((-1, 1), (0, 1), (0, 255))
_CAPACITY = 0.14
_STEPS_A_SWEEP = 2**26


class HopfieldNetwork(Restorer, Model):
    """Hopfield's network of two-state units.

    With the patterns as the rows of X, in -1 and 1, the weights are W = X'X with a zero diagonal.
    Recall visits the units in order and sets each to the sign of its input, keeping its state on
    zero, until a sweep changes nothing. It holds about 0.14 random patterns a unit. Data may be
    written in -1 and 1, in 0 and 1, or in 0 and 255, and comes back the same way.

    Parameters
    ----------
    n_jobs : int or None
        Threads to use. By default, all cores.

    Attributes
    ----------
    patterns_ : ndarray of shape (n_patterns, n_features)
        The stored rows, in -1 and 1.
    levels_ : ndarray of shape (2,)
        The values that stand for -1 and 1 in the data.
    weights_ : ndarray of shape (n_features, n_features)
        W, built when first asked for. Recall does not need it.

    References
    ----------
    Hopfield, "Neural networks and physical systems with emergent collective computational
    abilities", 1982.

    Examples
    --------
    >>> network = HopfieldNetwork().fit([[1, 1, 1, -1, -1, -1], [1, -1, 1, 1, -1, 1]])
    >>> network.recall([[-1, 1, 1, -1, -1, -1]])
    array([[ 1.,  1.,  1., -1., -1., -1.]])
    """

    _state: ClassVar = {
        "patterns_": Array("int8", ("patterns", "inputs")),
        "levels_": Array("float64", (2,)),
    }

    def __init__(self, *, n_jobs: Jobs = None) -> None:
        self.n_jobs = n_jobs

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Give the stable state that each row of `Z` settles into."""
        states, (reads, units) = self._signs(self._read(Z, dtype=None)), self._factors
        most = _STEPS_A_SWEEP // units.size + 1
        parts = batches(len(states), len(states) * units.size, self.n_jobs, most)
        with progress("Recalling", len(states)) as advance:

            def settle(part: slice) -> None:
                overlaps = states[part].astype(units.dtype) @ units
                _settle(states[part], reads, units, overlaps, len(self.patterns_))
                advance(part.stop - part.start)

            run(settle, parts, self.n_jobs)
        return self.levels_.take(states > 0)

    def energy(self, Z: ArrayLike) -> np.ndarray:
        """Give -s'Ws / 2 for each row s of `Z`. Every step of recall lowers it."""
        overlaps = self._signs(self._read(Z, dtype=None)) @ self._units
        return (self.patterns_.size - np.square(overlaps, dtype=np.float64).sum(axis=1)) / 2

    def _describe(self) -> list[str]:
        n_patterns, n_units = self.patterns_.shape
        stored = self.levels_.take(self.patterns_ > 0)
        stable = int((self.recall(stored) == stored).all(axis=1).sum())
        return [
            f"Stores {count(n_patterns, 'pattern')} in {count(n_units, 'unit')}: "
            f"{n_patterns / n_units:.2g} a unit, where recall collapses near {_CAPACITY}.",
            f"Recalls {stable:,} of them exactly from an undamaged probe.",
        ]

    @derived
    def weights_(self) -> np.ndarray:
        """X'X with a zero diagonal."""
        size = self.n_features_in_
        ensure_room("The weight matrix", size, size, "Recall and energy work without it.")
        units = self._units.astype(np.float64)
        weights = units @ units.T
        np.fill_diagonal(weights, 0)
        return weights

    @derived
    def _units(self) -> np.ndarray:
        """Units by patterns, in the narrowest float that holds every sum exactly."""
        kind = np.float32 if self.patterns_.size < 2**24 else np.float64
        return np.ascontiguousarray(self.patterns_.T, kind)

    @derived
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """A and B with AB' = X'X, and as few columns as there are patterns or units."""
        units = self._units
        if units.shape[1] <= len(units):
            return units, units
        return units @ units.T, np.eye(len(units), dtype=units.dtype)

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        table = self._read(X, reset=True, dtype=None)
        fitting = (pair for pair in _CODINGS if table.low in pair and table.high in pair)
        self.levels_ = np.array(next(fitting, _CODINGS[table.low >= 0]), np.float64)
        self.patterns_ = self._signs(table)

    def _signs(self, table: Table) -> np.ndarray:
        low, high = self.levels_
        on = table.values == high
        table.refuse(
            ~on & (table.values != low),
            f"is neither {low:g} nor {high:g}, and a Hopfield unit has only two states. "
            "Threshold the data, or use RobustMemory.",
        )
        return 2 * on.view(np.int8) - 1

    def _check_state(self) -> None:
        signs = self.patterns_.size and (np.abs(self.patterns_) == 1).all()
        if not signs or tuple(self.levels_) not in _CODINGS:
            raise InputError("the stored patterns are not rows of two states")


# The sums are of whole numbers, so their order changes nothing.
@compiled(fastmath={"reassoc", "contract"})
def _settle(
    states: np.ndarray, reads: np.ndarray, units: np.ndarray, overlaps: np.ndarray, n_patterns: int
) -> None:
    """Update in place. The units' inputs are `reads` times the state's overlaps with `units`."""
    n_units, rank = units.shape
    for row in range(len(states)):
        unit = unchanged = 0
        while unchanged < n_units:
            field = units.dtype.type(0)
            for term in range(rank):
                field += reads[unit, term] * overlaps[row, term]
            unchanged += 1
            # The unit's own term, which the zero diagonal leaves out, is n_patterns.
            if field * states[row, unit] < n_patterns:
                states[row, unit] *= -1
                step = units.dtype.type(2 * states[row, unit])
                for term in range(rank):
                    overlaps[row, term] += step * units[unit, term]
                unchanged = 1
            unit = unit + 1 if unit + 1 < n_units else 0
