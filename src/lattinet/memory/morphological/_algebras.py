"""The papers' algebras, each of which is a plain difference on the right scales."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Annotated, Literal

import numpy as np

from lattinet._base.parameters import ANY_CASE
from lattinet.memory.morphological._scale import CheckedScale, Scale

_Auto = Literal["difference", "ratio", "log", "complex", "RMAM", "FMAM", "LEMAM", "CMAM"]
AutoAlgebra = Annotated[_Auto, ANY_CASE] | Scale
HeteroAlgebra = Annotated[Literal[_Auto, "sum", "product", "power"], ANY_CASE] | Scale


@dataclass(frozen=True)
class Logarithms:
    """The scale that takes the logarithm `count` times."""

    count: int

    @property
    def floor(self) -> float:
        """The value that maps to minus infinity. The domain lies above it."""
        return (-inf, 0.0, 1.0)[self.count]

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._repeat(np.log, values)

    def decode(self, values: np.ndarray) -> np.ndarray:
        return self._repeat(np.exp, values)

    def _repeat(self, function: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
        if not self.count:
            return values
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            result = function(np.ascontiguousarray(values))
            return function(result, out=result) if self.count == 2 else result


AnyScale = Logarithms | CheckedScale
LINEAR, LOG, LOG_LOG = Logarithms(0), Logarithms(1), Logarithms(2)


@dataclass(frozen=True)
class Algebra:
    """A way to pair an output y with an input x, which is a plain sum on the right scales:

        weights.encode(pair(y, x)) = outputs.encode(y) - direction * inputs.encode(x)

    Recall rises with its inputs where `direction` is 1, and falls where it is -1.
    """

    name: str
    literature: str
    pair: str
    inputs: AnyScale
    outputs: AnyScale
    weights: Logarithms
    direction: int = 1
    dtype: type = np.float64


_ALGEBRAS = (
    Algebra("difference", "RMAM", "y - x", LINEAR, LINEAR, LINEAR),
    Algebra("ratio", "FMAM", "y / x", LOG, LOG, LOG),
    Algebra("log", "LEMAM", "ln y / ln x", LOG_LOG, LOG_LOG, LOG),
    Algebra("complex", "CMAM", "y - x", LINEAR, LINEAR, LINEAR, dtype=np.complex128),
    Algebra("sum", "UFMAM", "y + x", LINEAR, LINEAR, LINEAR, direction=-1),
    Algebra("product", "UFMAM", "y * x", LOG, LOG, LOG, direction=-1),
    Algebra("power", "UFMAM", "x ** y", LOG_LOG, LOG, LOG_LOG, direction=-1),
)


def algebra_of(given: str | Scale, stored: np.ndarray) -> Algebra:
    """The algebra with this name, ours or a paper's, or that on a scale. See `CheckedScale`."""
    if isinstance(given, str):
        return next(a for a in _ALGEBRAS if given.lower() in (a.name, a.literature.lower()))
    scale = CheckedScale(given, stored)
    pair = f"{scale.name}(y) - {scale.name}(x)"
    return Algebra("scale", f"The scale {scale.name}", pair, scale, scale, LINEAR)
