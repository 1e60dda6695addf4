"""What a memory holds: its matrix of minima or, where that is too large, its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from lattinet._base.validation import LARGEST
from lattinet._kernels.budget import allowance, ensure_room
from lattinet._kernels.product import product
from lattinet._kernels.threads import run, shares, spans
from lattinet.memory.morphological import _lexicographic
from lattinet.memory.morphological._coding import LARGEST_SHORT, Coding

# Past this size, about 5,800 inputs by as many outputs, rows are kept while they take less room.
DENSE_BYTES = 256 * 2**20
# A block of coded rows stays in the second-level cache, yet repays a pass over the minima.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 1 << 16, 256

# Gives the coded inputs and outputs of some rows.
Code = Callable[[slice], tuple[np.ndarray, np.ndarray | None]]


@dataclass(frozen=True, kw_only=True)
class Store:
    """Either `minima`, or the coded rows `inputs` and `outputs`, which are None if Y is X.

    `minima[j, i]` is the least of `output i - input j` on the coded scale, and infinite if the two
    were never seen together. No bit of it depends on row order, chunks or threads.
    `whole` says that every value stored was a whole number, so that nothing was rounded.
    """

    minima: np.ndarray | None = None
    inputs: np.ndarray | None = None
    outputs: np.ndarray | None = None
    n_rows: int
    whole: bool

    @classmethod
    def of(
        cls,
        coding: Coding,
        X: np.ndarray,
        Y: np.ndarray | None,
        *,
        whole: bool,
        short: bool,
        n_jobs: int | None,
        on_card: Callable[[Code, int, int], np.ndarray] | None,
    ) -> "Store":
        """Store checked rows, coding a block at a time. `on_card` finds the minima on a GPU."""

        def code(rows: slice, short: bool) -> tuple[np.ndarray, np.ndarray | None]:
            outputs = None if Y is None else coding.outputs(Y[rows], short)
            if outputs is not None and not coding.linear:
                # A target of 1 is infinitely low, and infinity stands for "never seen".
                outputs = outputs.clip(-LARGEST, LARGEST)
            return coding.inputs(X[rows], short), outputs

        shape = X.shape[1], (X if Y is None else Y).shape[1]
        if _keeps_rows(shape, len(X)):
            _ensure_room_for_rows(len(X), max(shape))
            inputs, outputs = code(slice(None), False)
            outputs = None if outputs is None else outputs.copy()
            return cls(inputs=inputs.copy(), outputs=outputs, n_rows=len(X), whole=whole)

        def learn(part: slice) -> np.ndarray:
            minima, step = None, max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // max(shape))
            for start in range(part.start, part.stop, step):
                rows = slice(start, min(start + step, part.stop))
                minima = differences(*code(rows, short), n_jobs, minima)
            assert minima is not None
            return minima

        if on_card:
            minima = on_card(lambda rows: code(rows, short), len(X), max(shape))
        else:
            # Threads take parts of the rows if each can afford its own matrix of minima.
            # Otherwise there is one part, and the product spreads the matrix over the threads.
            cells = shape[0] * shape[1]
            work = len(X) * (cells / 16 + 4 * max(shape)) if cells <= 256 * len(X) else 0
            minima = reduce(_minimum, run(learn, shares(len(X), work, n_jobs), n_jobs))
        # Adding zero makes int16 float64, and -0.0 into 0.0.
        return cls(minima=minima + 0.0, n_rows=len(X), whole=whole)

    @property
    def shape(self) -> tuple[int, int]:
        """Inputs by outputs."""
        if self.minima is not None:
            return self.minima.shape[0], self.minima.shape[1]
        inputs, outputs = self.rows
        return inputs.shape[1], outputs.shape[1]

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.inputs is not None
        return self.inputs, self.inputs if self.outputs is None else self.outputs

    def __or__(self, other: "Store") -> "Store":
        """The store of both sets of rows."""
        n_rows, whole = self.n_rows + other.n_rows, self.whole and other.whole
        if self.minima is None and other.minima is None and _keeps_rows(self.shape, n_rows):
            _ensure_room_for_rows(n_rows, max(self.shape))
            inputs = np.vstack([self.rows[0], other.rows[0]])
            outputs = None if self.outputs is None else np.vstack([self.outputs, other.rows[1]])
            return Store(inputs=inputs, outputs=outputs, n_rows=n_rows, whole=whole)
        return Store(minima=_minimum(self.matrix(), other.matrix()), n_rows=n_rows, whole=whole)

    def reordered(self, inputs: np.ndarray, outputs: np.ndarray) -> "Store":
        return replace(
            self,
            minima=None if self.minima is None else self.minima[np.ix_(inputs, outputs)],
            inputs=None if self.inputs is None else self.inputs.take(inputs, axis=1),
            outputs=None if self.outputs is None else self.outputs.take(outputs, axis=1),
        )

    def matrix(self, outputs: slice = slice(None)) -> np.ndarray:
        """The minima of some outputs, built now if need be. Never write to the result."""
        if self.minima is not None:
            return self.minima[:, outputs]
        return differences(self.rows[0], self.rows[1][:, outputs], None) + 0.0

    def bands(self, cells: int = 1 << 21) -> list[slice]:
        """Runs of outputs whose weights are few enough to hold at once."""
        return spans(self.shape[1], max(32, cells // self.shape[0]))

    def fits_short(self) -> bool:
        """Whether int16 holds every weight, with room to add a probe."""
        if self.minima is not None:
            arrays, limit = [self.minima], 2 * LARGEST_SHORT
        else:
            arrays, limit = list(self.rows), LARGEST_SHORT
        return self.whole and all(-limit <= x.min() and x.max() <= limit for x in arrays)


def differences(
    inputs: np.ndarray,
    outputs: np.ndarray | None,
    n_jobs: int | None,
    into: np.ndarray | None = None,
) -> np.ndarray:
    """The least `outputs[row, i] - inputs[row, j]` at [j, i]. A missing cell drops out."""
    outputs = inputs if outputs is None else outputs
    if inputs.dtype.kind != "c":
        return product((-inputs).T, outputs, "min_plus", n_jobs, into=into)
    if into is None:
        into = np.full((inputs.shape[1], outputs.shape[1]), np.inf, complex)
    _lexicographic.lower_to_differences(into, inputs, np.ascontiguousarray(outputs))
    return into


def _minimum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _lexicographic.minimum(a, b) if a.dtype.kind == "c" else np.minimum(a, b)


def _keeps_rows(shape: tuple[int, int], n_rows: int) -> bool:
    cells = shape[0] * shape[1]
    smaller = n_rows * sum(shape) < 2 * cells
    return 8 * cells > DENSE_BYTES and (smaller or 8 * cells > allowance() // 2)


def _ensure_room_for_rows(n_rows: int, width: int) -> None:
    ensure_room("The stored rows", n_rows, width, "Store fewer rows, or cut them into patches.")
