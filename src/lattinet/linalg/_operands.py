"""Checking operands, and choosing the types to compute in."""

import math
from functools import cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from lattinet.algebra import SEMIRINGS, Semiring
from lattinet.errors import CellError, InputError

FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}
_REALS = "?efd" + np.typecodes["AllInteger"]
_WHOLE_TYPES = [np.dtype(name) for name in ("int16", "int32", "int64")]


def read(operand: ArrayLike, name: str, semiring: str) -> np.ndarray:
    """Give an array of real numbers. What has absent entries is refused, not read as if full."""
    if type(operand) is not np.ndarray:
        zero = str(SEMIRINGS[semiring].zero).replace("inf", "np.inf")
        if hasattr(operand, "tocoo"):
            raise InputError(
                f"{name} is sparse. Make it dense, with {zero} for no entry in {semiring}: "
                f"cells = {name}.tocoo(); dense = np.full({name}.shape, {zero}, float); "
                "dense[cells.coords] = cells.data"
            )
        rows = operand if isinstance(operand, list | tuple) else [operand]
        if any(np.ma.is_masked(row) for row in rows if hasattr(row, "filled")):
            raise InputError(
                f"{name} has a mask. For no entry, {semiring} takes {zero}: "
                f"give np.ma.array({name}, float).filled({zero})."
            )
        try:
            operand = np.asarray(operand)
        except ValueError:
            raise InputError(
                f"The rows of {name} differ in length. For no entry, {semiring} takes {zero}."
            ) from None
    if operand.dtype == object and all(isinstance(x, Real) for x in operand.flat):
        operand = np.array(operand.tolist())  # As from a frame of pandas' nullable columns.
    if operand.dtype == object:
        raise InputError(
            f"{name} holds gaps, or other objects that are not numbers of up to 64 bits. For no "
            f"entry, {semiring} takes {SEMIRINGS[semiring].zero}."
        )
    if operand.dtype.char not in _REALS:
        raise InputError(f"{name} holds {operand.dtype}. Give real numbers of up to 64 bits.")
    return operand


def read_square(operand: ArrayLike, semiring: str) -> np.ndarray:
    """Read and check `a`, the matrix of a graph."""
    a = read(operand, "a", semiring)
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise InputError(f"a has shape {a.shape}. Give a square matrix, with a row for each node.")
    check_values(a, "a", semiring)
    return a


def check_values(operand: np.ndarray, name: str, semiring: str, domain: bool = True) -> None:
    """Refuse NaN and, with `domain`, values outside the semiring's, naming the first of them."""
    low, high = SEMIRINGS[semiring].domain if domain else (-math.inf, math.inf)
    if not operand.size:
        return
    # A minimum passes NaN on, so it is enough where there is no upper bound.
    if operand.min() >= low and (high == math.inf or operand.max() <= high):
        return
    place = np.unravel_index(np.argmin((operand >= low) & (operand <= high)), operand.shape)
    *leading, row, column = map(int, place)
    if np.isnan(operand[place]):
        zero = SEMIRINGS[semiring].zero
        problem = f"NaN has no place in a semiring. For no entry, {semiring} takes {zero}."
    else:
        problem = (
            f"{operand[place]!s} is outside {semiring}, which takes values from {low:g} "
            f"to {high:g}. Rescale the values, or use another semiring."
        )
    raise CellError(row, column, problem, f"{name}{leading or ''}")


def product_types(a: np.ndarray, b: np.ndarray, semiring: Semiring) -> tuple[np.dtype, np.dtype]:
    """The type to multiply in, and the type to return."""
    common = np.result_type(a, b)
    if "f" in (a.dtype.kind, b.dtype.kind):
        common = np.promote_types(common, np.float32)
        return common, common
    # The types settle it where they can, so that the result's type does not vary with the data.
    for by_type, candidates in (True, _WHOLE_TYPES), (False, _WHOLE_TYPES[-1:]):
        reach = [
            end for x in (a, b) for end in (_type_range(x.dtype) if by_type else _value_range(x))
        ]
        if not semiring.selects:
            plus = semiring.combine == "plus"
            reach += [x + y if plus else x * y for x in reach[:2] for y in reach[2:]]
        for working in candidates:
            if _type_range(working)[0] <= min(reach) and max(reach) <= _type_range(working)[1]:
                return working, common if semiring.selects and common.kind != "f" else working
    raise InputError("These whole numbers could overflow 64 bits. Convert them to float64.")


def as_floats(semiring: Semiring, *operands: np.ndarray) -> list[np.ndarray]:
    """Convert for a result that may be infinite. Floats keep their type, and nothing rounds."""
    if are_logical(semiring, *operands):
        return [np.where(x, np.float32(np.inf), np.float32(-np.inf)) for x in operands]
    require_within(2**53, *operands)
    common = np.result_type(*operands)
    dtype = np.promote_types(common, np.float32) if common.kind == "f" else np.float64
    return [operand.astype(dtype, copy=False) for operand in operands]


def costs(weights: np.ndarray, semiring: Semiring) -> np.ndarray:
    """Restate weights so that less is better, and a path costs their sum or their maximum."""
    if semiring.combine == "times":
        with np.errstate(divide="ignore"):
            weights = np.log(weights)
    return weights if semiring.reduce == "min" else -weights


def are_logical(semiring: Semiring, *operands: np.ndarray) -> bool:
    """Whether max and min act as "or" and "and" here, so that the result is boolean too."""
    return semiring.selects and all(operand.dtype == bool for operand in operands)


def require_within(limit: int, *operands: np.ndarray) -> None:
    """Refuse whole numbers past the `limit` up to which the work on them is exact."""
    for operand in operands:
        if operand.dtype.kind in "iu" and max(map(abs, _value_range(operand))) > limit:
            raise InputError(
                f"Whole numbers past {limit:,} would be rounded or overflow here. Rescale them, "
                "or convert them to float64 to accept the rounding."
            )


@cache
def _type_range(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _value_range(matrix: np.ndarray) -> tuple[int, int]:
    return int(matrix.min(initial=0)), int(matrix.max(initial=0))
