"""The map from any algebra and side to side W of the difference algebra, and its domain."""

from typing import Annotated, Literal

import numpy as np

from lattinet._base import Table
from lattinet._base.parameters import ANY_CASE
from lattinet._kernels.threads import spans
from lattinet._text import number
from lattinet.memory.morphological._algebras import LINEAR, LOG_LOG, Algebra, AnyScale
from lattinet.memory.morphological._scale import CheckedScale

Role = Literal["input", "probe", "target"]
Side = Annotated[Literal["W", "M", "V", "T", "A", "B"], ANY_CASE]
Device = Literal["cpu", "cuda"]
# W and M are V and T in the LEMAM paper, and A and B in the FMAM paper.
_SIGNS = {"W": 1, "M": -1, "V": 1, "T": -1, "A": 1, "B": -1}

# Recall sums three values. Up to the first, whole ones do that exactly in float64. Up to the
# second they do in int16, with room for the centring that pruning adds.
LARGEST_WHOLE, LARGEST_SHORT = 2**51, 2**12 - 1


class Coding:
    """Values become `sign * scale(value + offset)`. Side M is side W negated."""

    def __init__(self, algebra: Algebra, side: str, offset: float) -> None:
        self.name, self.algebra = algebra.name, algebra
        self.sign = _SIGNS[side.upper()]
        self.input_sign = self.sign * self.algebra.direction
        self.linear = self.algebra.inputs == LINEAR
        # On the log scales a rounding error is a distance, and on others a fraction of the value.
        self.logarithmic = not self.linear and not isinstance(algebra.inputs, CheckedScale)
        self.complex = self.algebra.dtype is np.complex128
        # An offset cancels out of a difference, where adding it could only round.
        self.offset = 0.0 if self.linear and self.algebra.direction == 1 else float(offset)

    def inputs(self, values: np.ndarray, short: bool = False) -> np.ndarray:
        """Code inputs. With `short`, for values that `fits_short` passes, the result is int16."""
        return self._encode(values, self.algebra.inputs, self.input_sign, short)

    def outputs(self, values: np.ndarray, short: bool = False) -> np.ndarray:
        return self._encode(values, self.algebra.outputs, self.sign, short)

    def to_inputs(self, coded: np.ndarray) -> np.ndarray:
        return self._decode(coded, self.algebra.inputs, self.input_sign, self.offset)

    def to_outputs(self, coded: np.ndarray) -> np.ndarray:
        return self._decode(coded, self.algebra.outputs, self.sign, self.offset)

    def to_weights(self, coded: np.ndarray) -> np.ndarray:
        return self._decode(coded, self.algebra.weights, self.sign, 0)

    def is_whole(self, table: Table) -> bool:
        """Whether arithmetic on these values, once coded, is exact."""
        if not self.linear or self.complex or self.offset or _reach(table) > LARGEST_WHOLE:
            return False
        values = table.values
        if values.dtype.kind != "f":
            return True
        if values.item(0) % 1 > 0:  # Most data that is not whole shows it at once.
            return False
        blocks = (values[rows] for rows in spans(len(values), max(1, 32_768 // values.shape[1])))
        return not any((np.floor(block) < block).any() for block in blocks)

    def fits_short(self, table: Table) -> bool:
        return not table.has_missing and _reach(table) <= LARGEST_SHORT and self.is_whole(table)

    def check(self, table: Table, role: Role) -> None:
        """Refuse values outside the domain.

        The value 1 is outside it only where it would divide by zero: as a stored input, or as a
        probe of the power algebra.
        """
        scale = self.algebra.inputs
        if isinstance(scale, CheckedScale):
            scale.check(table, self.offset)
            return
        may_touch = scale == LOG_LOG and role != "input" and (role, self.name) != ("probe", "power")
        outside = np.less if may_touch else np.less_equal
        if not self.linear and outside(table.low + self.offset, scale.floor):
            shifted = f" once the offset of {number(self.offset)} is added" if self.offset else ""
            table.refuse(
                outside(table.values.astype(np.float64) + self.offset, scale.floor),
                f"is outside the {self.name} algebra, where {role}s must be "
                f"{'at least' if may_touch else 'above'} {scale.floor:g}{shifted}. Fit with an "
                f"offset of {number(np.floor(scale.floor - table.low) + 1)} or more, "
                "or use an algebra that takes any number, such as difference.",
            )

    def _encode(self, values: np.ndarray, scale: AnyScale, sign: int, short: bool) -> np.ndarray:
        # Cast first: uint8 would wrap, and its logarithm is float16.
        values = values.astype(np.int16 if short else self.algebra.dtype, copy=False)
        coded = scale.encode(values + self.offset if self.offset else values)
        return coded if sign == 1 else -coded

    def _decode(self, coded: np.ndarray, scale: AnyScale, sign: int, offset: float) -> np.ndarray:
        values = scale.decode(coded if sign == 1 else 0 - coded)  # Unlike -0.0, 0 - 0.0 is 0.0.
        return values - offset if offset else values


def _reach(table: Table) -> float:
    return max(-table.low, table.high)
