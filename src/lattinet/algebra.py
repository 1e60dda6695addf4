"""The tables that drive everything else: the products' operations, and the memories' algebras."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Semiring = Literal["max_plus", "min_plus", "max_min", "min_max", "max_times"]
AutoAlgebra = Literal["difference", "ratio", "log", "complex"]
HeteroAlgebra = Literal["difference", "ratio", "log", "complex", "sum", "product", "power"]


@dataclass(frozen=True)
class Operation:
    """`out[i, j]` is `reduce`, over k, of `combine(a[i, k], b[k, j])`. Each combine commutes."""

    reduce: Literal["max", "min", "plus"]
    combine: str

    @property
    def order_free(self) -> bool:
        """Whether steps may be regrouped without changing a bit. Sums round, so theirs may not."""
        return self.reduce != "plus"

    def identity(self, dtype: np.dtype) -> float:
        """What a reduction starts from."""
        if self.reduce == "plus":
            return 0
        if dtype.kind == "f":
            return -math.inf if self.reduce == "max" else math.inf
        return np.iinfo(dtype).min if self.reduce == "max" else np.iinfo(dtype).max


OPERATIONS = {
    "max_plus": Operation("max", "plus"),
    "min_plus": Operation("min", "plus"),
    "max_min": Operation("max", "min"),
    "min_max": Operation("min", "max"),
    "max_times": Operation("max", "times"),
    # Slower, but right where zero meets infinity.
    "max_times_absorbing": Operation("max", "absorbing_times"),
    "manhattan": Operation("plus", "gap"),
    "chebyshev": Operation("max", "gap"),
    "sqeuclidean": Operation("plus", "squared_gap"),
}


@dataclass(frozen=True)
class Scale:
    """An increasing map onto the real line: the logarithm, taken `logs` times."""

    logs: int

    @property
    def floor(self) -> float:
        """The value that maps to minus infinity. The domain lies above it."""
        return (-math.inf, 0.0, 1.0)[self.logs]

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._repeat(np.log, values)

    def decode(self, values: np.ndarray) -> np.ndarray:
        return self._repeat(np.exp, values)

    def _repeat(self, function: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
        if not self.logs:
            return values
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            result = function(np.ascontiguousarray(values))
            return function(result, out=result) if self.logs == 2 else result


LINEAR, LOG, LOG_LOG = Scale(0), Scale(1), Scale(2)


@dataclass(frozen=True)
class Algebra:
    """A way to pair an output y with an input x, which is a plain sum on the right scales:

        weights.encode(pair(y, x)) = outputs.encode(y) - direction * inputs.encode(x)

    Recall rises with its inputs where `direction` is 1, and falls where it is -1.
    """

    literature: str
    pair: str
    inputs: Scale
    outputs: Scale
    weights: Scale
    direction: int = 1
    dtype: type = np.float64


ALGEBRAS = {
    "difference": Algebra("RMAM", "y - x", LINEAR, LINEAR, LINEAR),
    "ratio": Algebra("FMAM", "y / x", LOG, LOG, LOG),
    "log": Algebra("LEMAM", "ln y / ln x", LOG_LOG, LOG_LOG, LOG),
    "complex": Algebra("CMAM", "y - x", LINEAR, LINEAR, LINEAR, dtype=np.complex128),
    "sum": Algebra("UFMAM", "y + x", LINEAR, LINEAR, LINEAR, direction=-1),
    "product": Algebra("UFMAM", "y * x", LOG, LOG, LOG, direction=-1),
    "power": Algebra("UFMAM", "x ** y", LOG_LOG, LOG, LOG_LOG, direction=-1),
}
