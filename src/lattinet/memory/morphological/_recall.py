"""The max-plus product of coded probes with a store's weights, by the quickest exact route."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from lattinet._base.validation import LARGEST
from lattinet._kernels.compile import compiled
from lattinet._kernels.loops import TILE_ROWS
from lattinet._kernels.product import product
from lattinet._kernels.pruning import Pruned
from lattinet._kernels.threads import batches, run, spans
from lattinet._progress import progress
from lattinet.memory.morphological import _lexicographic
from lattinet.memory.morphological._store import Store, differences

# From kept rows, weights are built tile by tile for every recall if they are larger than this, or
# if the rows are so few that building a weight is as quick as fetching it.
HELD_BYTES, FEW_ROWS = 2**30, 16
_TILE_INPUTS, _TILE_BYTES = 128, 4096  # A tile of weights that fits the second-level cache.
# A batch of probes fits there too. Where each batch builds the weights anew, it is as large as
# memory comfortably allows.
_BATCH_CELLS, _TILED_BATCH_CELLS = 1 << 16, 1 << 23
_LEAST_BATCH_ROWS = 192  # Fewer do not repay fetching the weights.
_LEAST_ROWS_TO_SHARE = 24  # With fewer, threads do better to share out the weights.


class Recaller:
    """A store's weights, ready for use."""

    def __init__(self, store: Store, *, auto: bool, linear: bool) -> None:
        self.store, self.auto = store, auto
        # One ulp down undoes any rounding up, so no weight can lift a cell of a stored row.
        self.lowers = auto and not store.whole
        # On the log scales, a minimum past this comes from a target of 1, which is infinitely low.
        self.endless = np.inf if linear else LARGEST / 2
        self._held: dict[np.dtype, Pruned] = {}

    @cached_property
    def takes_short(self) -> bool:
        return self.store.fits_short()

    def weights(self, outputs: slice, lowered: bool = False) -> np.ndarray:
        """Coded weights, inputs by some outputs. Those that bind nothing are minus infinity."""
        weights = self._prepare(self.store.matrix(outputs).copy(), lowered)
        if self.auto:
            np.fill_diagonal(weights[outputs], 0)
        return weights

    def batches(self, n_rows: int, itemsize: int, n_jobs: int | None) -> list[slice]:
        """Runs of probes that stay in the cache, yet repay a pass over the weights."""
        inputs, outputs = self.store.shape
        if not self.is_held(itemsize):
            return spans(n_rows, max(1, _TILED_BATCH_CELLS // max(inputs, outputs)))
        if n_rows < _LEAST_ROWS_TO_SHARE:
            return [slice(0, n_rows)]
        work = n_rows * (inputs * outputs * itemsize / 128 + 2 * (inputs + outputs))
        most = max(_LEAST_BATCH_ROWS, _BATCH_CELLS // max(inputs, outputs))
        return batches(n_rows, work, n_jobs, most, TILE_ROWS)

    def is_held(self, itemsize: int) -> bool:
        """Whether the weights are built once and kept, or else tile by tile in every recall."""
        inputs, outputs = self.store.shape
        worthwhile = self.store.n_rows > FEW_ROWS and inputs * outputs * itemsize <= HELD_BYTES
        return self.store.minima is not None or worthwhile

    def bind(
        self, dtype: np.dtype, coded: Callable[[slice], np.ndarray], n_rows: int, n_jobs: int | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The function that best recalls batches of these probes. Missing cells drop out."""
        if dtype.kind == "c":
            return self._complex
        if not self.is_held(dtype.itemsize):
            return lambda probes: self._tile_by_tile(probes, n_jobs)
        if dtype not in self._held:
            weights = partial(self.weights, lowered=self.lowers)
            self._held[dtype] = Pruned(self.store.shape, dtype, weights, self.auto)
        held = self._held[dtype]
        prune = held.pays(coded, n_rows)
        return lambda probes: held.multiply(probes, prune, n_jobs)

    def _prepare(self, minima: np.ndarray, lowered: bool) -> np.ndarray:
        if minima.dtype.kind == "c":
            minima[minima.real == np.inf] = -np.inf
        elif minima.dtype.kind == "f":
            _to_weights(minima.reshape(-1), lowered, self.endless)
        return minima

    def _tile_by_tile(self, probes: np.ndarray, n_jobs: int | None) -> np.ndarray:
        inputs, outputs = (rows.astype(probes.dtype, copy=False) for rows in self.store.rows)
        out = np.empty((len(probes), outputs.shape[1]), probes.dtype)
        bands = spans(outputs.shape[1], _TILE_BYTES // probes.itemsize)

        def recall_band(band: slice) -> None:
            targets, best = np.ascontiguousarray(outputs[:, band]), None
            for part in spans(inputs.shape[1], _TILE_INPUTS):
                weights = self._prepare(differences(inputs[:, part], targets, 1), self.lowers)
                best = product(probes[:, part], weights, "max_plus", 1, into=best)
            out[:, band] = best
            advance(1)

        with progress("Recalling", len(bands)) as advance:
            run(recall_band, bands, n_jobs)
        return out

    def _complex(self, probes: np.ndarray) -> np.ndarray:
        out = np.full((len(probes), self.store.shape[1]), -np.inf, complex)
        own = np.where(np.isnan(probes), out, probes) if self.auto else out
        for band in self.store.bands():
            best = out[:, band].copy()
            _lexicographic.raise_to_sums(best, probes, self.weights(band), own[:, band].copy())
            out[:, band] = best
        return out


@compiled
def _to_weights(minima: np.ndarray, lowered: bool, endless: float) -> None:
    """Turn minima into weights, in place. Those past `endless` stand for infinities."""
    for cell in range(len(minima)):
        least = weight = minima[cell]
        if lowered and least != 0:
            bits = np.float64(least).view(np.int64) + (1 if least < 0 else -1)
            weight = np.int64(bits).view(np.float64)
        if abs(least) >= endless:
            weight = np.inf if 0 < least < np.inf else -np.inf
        minima[cell] = weight
