"""A max-plus product that skips the steps which cannot win, and gives the dense result bit for bit.

For one row z and one block of outputs, step j can raise output i only if z[j] + b[j, i] > out[i].
With any centres c, that needs z[j] + max(b[j] - c) > min(out - c). The first maximum is stored for
each step and block, so a vector of steps is ruled out at once. Centres bring a block's columns to
one level. Centred values are rounded, so they are used only to choose what to skip.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types

from lattinet._kernels.compile import array, compiled
from lattinet._kernels.product import Packed, product
from lattinet._kernels.shortlists import BIT_PLACES, GROUP, bound_steps, fold_steps, shortlist
from lattinet._kernels.threads import run, shares
from lattinet._kernels.vector import VECTOR_BYTES, aligned
from lattinet.algebra import OPERATIONS

# Outputs in a block, by item size. Wider blocks have looser bounds, and narrower ones more of them.
_BLOCK = {2: 64, 8: 32}
# Pruning is faster if it takes under this fraction of the steps. A pruned step loads its weights
# for one row, and a dense step for six rows, or for all if there are fewer.
_BREAK_EVEN = {2: 0.07, 8: 0.1} if VECTOR_BYTES == 64 else {2: 0.24, 8: 0.42}
_FEW_ROWS, _FEW_ROWS_BREAK_EVEN = 3, 0.4
# With fewer steps, bounds cost more than they save. With more, int16 cannot count the vectors.
_DEPTHS = range(400, 2**18)
_LEAST_WORK = 150_000  # Vector steps. For a smaller product, the trial costs too much.
_CENTRE_SAMPLE = 48  # Steps averaged for a centre. Any centre is safe, so a rough one will do.


class Pruned:
    """A float64 or int16 right operand, with the bounds that let a product skip steps.

    `band` gives any run of its columns. `diagonal` says that it is square with zeros there, so that
    a row is a floor under its own product. int16 weights must lie within 2**13, and rows 2**12.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype,
        band: Callable[[slice], np.ndarray],
        diagonal: bool,
    ) -> None:
        self.block, self.diagonal = _BLOCK[dtype.itemsize], diagonal
        self.blocks = (
            -(-shape[1] // self.block) if shape[0] in _DEPTHS and shape[1] >= self.block else 0
        )
        self.centres = np.empty((self.blocks, self.block), dtype)
        self.tops = np.empty((self.blocks, shape[0]), dtype)
        self.packed = Packed(shape, dtype, band, self._bound if self.blocks else None)

    def pays(self, sample: Callable[[slice], np.ndarray], n_rows: int) -> bool:
        """Whether pruning is faster, by a trial of a few rows from `sample` on a few blocks."""
        work = max(n_rows, _FEW_ROWS) * self.packed.panels.nbytes // VECTOR_BYTES
        if not self.blocks or work < _LEAST_WORK:
            return False
        a = np.ascontiguousarray(sample(slice(None, None, max(16, n_rows // 8))))
        trial = range(self.blocks // 8, self.blocks, max(self.blocks // 4, 32 // n_rows, 1))
        break_even = _BREAK_EVEN[a.itemsize] if n_rows > _FEW_ROWS else _FEW_ROWS_BREAK_EVEN
        return self._sweep(a, self._start(a), trial) < break_even

    def multiply(self, a: np.ndarray, prune: bool, n_jobs: int | None) -> np.ndarray:
        if not prune:
            return product(a, self.packed, "max_plus", n_jobs)
        a = np.ascontiguousarray(a)
        out, blocks = self._start(a), range(self.blocks)
        parts = shares(self.blocks, len(a) * self.packed.panels.nbytes / VECTOR_BYTES / 2, n_jobs)
        run(lambda part: self._sweep(a, out, blocks[part]), parts, n_jobs)
        return np.ascontiguousarray(out[:, : self.packed.shape[1]])

    def _start(self, a: np.ndarray) -> np.ndarray:
        lowest = OPERATIONS["max_plus"].identity(a.dtype)
        out = np.empty((len(a), self.centres.size), a.dtype)
        if self.diagonal:
            out[:, : a.shape[1]] = np.fmax(a, lowest) if a.dtype.kind == "f" else a
            out[:, a.shape[1] :] = out[:, a.shape[1] - 1, None]
        else:
            out[:] = lowest
        return out

    def _sweep(self, a: np.ndarray, out: np.ndarray, blocks: range) -> float:
        """Finish some blocks of `out`, and give the fraction of their steps that was taken."""
        bounds = aligned((-(-a.shape[1] // GROUP) * GROUP,), a.dtype)
        bounds[a.shape[1] :] = OPERATIONS["max_plus"].identity(a.dtype)
        picks = np.empty(len(bounds) + 8, np.int32)
        loop = _loop(a.dtype, self.packed.panels.shape[2] * a.itemsize // VECTOR_BYTES)
        panels = self.packed.panels.ctypes.data
        taken = loop(a, panels, self.tops, self.centres, np.array(blocks), out, bounds, picks)
        return taken / (a.size * len(blocks))

    def _bound(self, first: int, columns: np.ndarray) -> None:
        for left in range(0, columns.shape[1], self.block):
            if (block := (first + left) // self.block) < self.blocks:
                weights = columns[:, left : left + self.block]
                sample = weights[:: len(weights) // _CENTRE_SAMPLE]
                self.centres[block] = np.where(np.isfinite(sample), sample, 0).mean(axis=0)
                tops = product(weights, -self.centres[block, :, None], "max_plus", 1)[:, 0]
                self.tops[block] = np.nextafter(tops, np.inf) if tops.dtype.kind == "f" else tops


@cache
def _loop(dtype: np.dtype, panel_vectors: int) -> Callable[..., int]:
    lanes, rounds = VECTOR_BYTES // dtype.itemsize, dtype.kind == "f"
    vectors = _BLOCK[dtype.itemsize] // lanes
    reads = array(dtype), types.intp, array(dtype), array(dtype), array(np.intp, 1)
    writes = (array(*kind, writable=True) for kind in ((dtype, 2), (dtype, 1), (np.int32, 1)))

    @compiled(variant=f"{dtype}_{panel_vectors}", signature=(*reads, *writes))
    def prune(
        a: np.ndarray,
        panels: int,
        tops: np.ndarray,
        centres: np.ndarray,
        blocks: np.ndarray,
        out: np.ndarray,
        bounds: np.ndarray,
        picks: np.ndarray,
    ) -> int:
        taken = 0
        for block in blocks:
            for row in range(len(a)):
                # The best steps go first, because a high floor rules out the most: each lane's
                # best, then those in the upper half of what is left, then the rest.
                count, high = lanes, bound_steps(a, row, tops, block, bounds, picks)
                for stage in range(3):
                    low = fold_steps(
                        a, row, panels, panel_vectors, centres, out, block, vectors, picks, count
                    )
                    taken += count
                    if rounds:  # A few ulps lower, since the bounds and `low` were rounded.
                        low -= abs(low) * 2.0**-50 + 1e-300
                    if stage == 2 or not high > low:
                        break
                    if stage == 0 and (not rounds or high - low < np.inf):
                        low += (high - low) / 2 if rounds else (high - low) // 2
                    count, high = shortlist(bounds, low, high, BIT_PLACES, picks), low
        return taken

    return prune
