"""Training and recall on a GPU. Coding stays on the host, so the bits are the same."""

import math
import threading
from collections.abc import Callable, Iterator

import numpy as np
import torch

from lattinet._kernels.gpu.product import product
from lattinet._kernels.threads import spans
from lattinet.memory.morphological._recall import Recaller
from lattinet.memory.morphological._store import Code, Store

# Cells of rows or probes sent at once: enough to fill a card, and little for each host thread.
CHUNK_CELLS = 1 << 22
BAND_CELLS = 1 << 25  # Weights built at once. They take 256 MiB, and three times that meanwhile.
# Threads code their own chunks on the host, and take turns on the card.
_turn = threading.Lock()


def least_differences(code: Code, n_rows: int, width: int, *, card: str) -> np.ndarray:
    """`_store.differences`, a chunk of rows at a time. Only the result comes back."""
    minima = None
    for inputs, outputs in map(code, spans(n_rows, max(1, CHUNK_CELLS // width))):
        with _turn:
            x = _upload(inputs, card)
            least = _differences(x, x if outputs is None else _upload(outputs, card))
            minima = least if minima is None else torch.minimum(minima, least, out=minima)
    assert minima is not None
    return minima[0].cpu().numpy().astype(np.float64, copy=False)


class CudaRecaller(Recaller):
    """Keeps the weights on the card or, where they are too many, the rows that they come from."""

    def __init__(self, store: Store, card: str, *, auto: bool, linear: bool) -> None:
        super().__init__(store, auto=auto, linear=linear)
        self.card = card
        self._bands: dict[np.dtype, list[torch.Tensor]] = {}
        self._rows: dict[np.dtype, tuple[torch.Tensor, torch.Tensor]] = {}

    def batches(self, n_rows: int, itemsize: int, n_jobs: int | None) -> list[slice]:
        if not self.is_held(itemsize):
            return super().batches(n_rows, itemsize, n_jobs)
        return spans(n_rows, max(1, CHUNK_CELLS // max(self.store.shape)))

    def bind(
        self, dtype: np.dtype, coded: Callable[[slice], np.ndarray], n_rows: int, n_jobs: int | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        return self._multiply

    def _multiply(self, probes: np.ndarray) -> np.ndarray:
        dtype = probes.dtype
        with _turn:
            if dtype not in self._bands and self.is_held(dtype.itemsize):
                self._bands[dtype] = list(self._build(dtype))
            z, bands = _upload(probes, self.card), self._bands.get(dtype) or self._build(dtype)
            raised = torch.cat([product(z, weights, "max_plus")[0] for weights in bands], dim=2)
            return raised[0].cpu().numpy().astype(dtype, copy=False)

    def _build(self, dtype: np.dtype) -> Iterator[torch.Tensor]:
        """The weights that `Recaller.weights` gives, a band of outputs at a time."""
        for band in self.store.bands(BAND_CELLS):
            if self.store.minima is not None:
                minima = _upload(self.store.minima[:, band].astype(dtype, copy=False), self.card)
            else:
                inputs, outputs = self._kept_rows(dtype)
                minima = _differences(inputs, outputs[..., band])
            yield minima if dtype.kind == "i" else self._to_weights(minima)

    def _kept_rows(self, dtype: np.dtype) -> tuple[torch.Tensor, torch.Tensor]:
        if dtype not in self._rows:
            inputs, outputs = (rows.astype(dtype, copy=False) for rows in self.store.rows)
            x = _upload(inputs, self.card)
            self._rows[dtype] = x, x if self.auto else _upload(outputs, self.card)
        return self._rows[dtype]

    def _to_weights(self, minima: torch.Tensor) -> torch.Tensor:
        weights = minima
        if self.lowers:
            weights = minima.nextafter(minima.new_tensor(-math.inf)).masked_fill_(minima == 0, 0)
        weights = weights.masked_fill(minima >= self.endless, math.inf)
        return weights.masked_fill_((minima <= -self.endless) | (minima == math.inf), -math.inf)


def _upload(matrix: np.ndarray, card: str) -> torch.Tensor:
    """As a stack of one. int16 becomes float32, which holds it exactly and is a card's fastest."""
    if min(matrix.strides) < 0 or not matrix.flags.writeable:  # PyTorch takes neither.
        matrix = matrix.copy()
    tensor = torch.from_numpy(matrix).to(card)
    return (tensor.float() if matrix.dtype == np.int16 else tensor)[None]


def _differences(inputs: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
    return product(-inputs.mT, outputs, "min_plus")[0]
