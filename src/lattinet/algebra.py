"""The table of semirings and other operations, which drives every product and gradient."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, Literal

import numpy as np

from lattinet.errors import InputError

Reduce = Literal["max", "min", "plus"]
Combine = Literal["plus", "times", "absorbing_times", "min", "max", "gap", "squared_gap"]


@dataclass(frozen=True)
class Operation:
    """`out[i, j]` is `reduce`, over k, of `combine(a[i, k], b[k, j])`.

    With `residual`, each step undoes `combine` instead: it is the greatest x for which
    `combine(b[k, j], x) <= a[i, k]` under a min, and the least with `>=` under a max.
    """

    reduce: Reduce
    combine: Combine
    residual: bool = field(default=False, kw_only=True)

    @cached_property
    def order_free(self) -> bool:
        """Whether steps may be regrouped without changing a bit. Sums round, so theirs may not."""
        return self.reduce != "plus"

    @property
    def opposite(self) -> Reduce:
        return "min" if self.reduce == "max" else "max"

    def identity(self, dtype: np.dtype) -> float:
        """What a reduction starts from."""
        if self.reduce == "plus":
            return 0
        if dtype.kind == "f":
            return -inf if self.reduce == "max" else inf
        return np.iinfo(dtype).min if self.reduce == "max" else np.iinfo(dtype).max

    def beats(self, new: Any, old: Any) -> Any:
        """Where a max or a min prefers `new`, for arrays, tensors and emitted vectors alike."""
        return new > old if self.reduce == "max" else new < old


@dataclass(frozen=True)
class Semiring(Operation):
    """An operation with a `zero`, which means "no entry", and a `one`, which changes nothing.

    Its laws hold on `domain`. `any_sign` lets the product take negative numbers all the same.
    """

    zero: float
    one: float
    domain: tuple[float, float] = (-inf, inf)
    any_sign: bool = False

    @property
    def selects(self) -> bool:
        """Whether each step is one of its two operands, so that nothing rounds or overflows."""
        return self.combine in ("min", "max")

    @cached_property
    def shift(self) -> float:
        """What each sum loses so that `one` changes nothing. Such a sum also stops at `zero`."""
        return self.one if self.combine == "plus" else 0

    @property
    def unshifted(self) -> str:
        """The name of the semiring that is this one without its `shift`."""
        return f"{self.reduce}_{self.combine}"


SEMIRINGS = {
    "max_plus": Semiring("max", "plus", zero=-inf, one=0),
    "min_plus": Semiring("min", "plus", zero=inf, one=0),
    "max_min": Semiring("max", "min", zero=-inf, one=inf),
    "min_max": Semiring("min", "max", zero=inf, one=-inf),
    "max_times": Semiring("max", "times", zero=0, one=1, domain=(0, inf), any_sign=True),
    "min_times": Semiring("min", "times", zero=inf, one=1, domain=(0, inf)),
    "max_lukasiewicz": Semiring("max", "plus", zero=0, one=1, domain=(0, 1)),
}


def semiring_named(name: str) -> Semiring:
    if not isinstance(name, str) or name not in SEMIRINGS:
        raise InputError(f"semiring is {name!r}. It must be one of {', '.join(SEMIRINGS)}.")
    return SEMIRINGS[name]


def absorbing(name: str) -> str:
    """The operation for a semiring whose zero may meet an infinity."""
    return "max_times_absorbing" if name == "max_times" else name


OPERATIONS: dict[str, Operation] = {
    **SEMIRINGS,
    **{
        f"{name}_residual": Operation(semiring.opposite, semiring.combine, residual=True)
        for name, semiring in SEMIRINGS.items()
    },
    # A step of 0 * inf drops out of max_times. Here it is 0, which is slower.
    "max_times_absorbing": Operation("max", "absorbing_times"),
    "plus_times": Operation("plus", "times"),  # For gradients. Its last bits vary by processor.
    "manhattan": Operation("plus", "gap"),
    "chebyshev": Operation("max", "gap"),
    "sqeuclidean": Operation("plus", "squared_gap"),
}
