"""The gradient of a smooth max-plus product on the CPU. `nn._smooth.sum_gradients` defines it."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from operator import add

import numpy as np
from numba import types

from lattinet._kernels.compile import compiled
from lattinet._kernels.emitter import ADDRESS, Address, Array, Emitter, Index, Variable, emitted
from lattinet._kernels.product import checked_product
from lattinet._kernels.values import Value

LARGEST_EXPONENT = 20.0  # Keeps sums of products within float32, whatever the outliers.


def smooth_gradients(
    upstream: np.ndarray, a: np.ndarray, b: np.ndarray, wanted: list[int], n_jobs: int, sign: int
) -> list[np.ndarray]:
    """For non-empty operands, of which `b` is a matrix. `sign` is -1 for a minimum."""
    (k, n), m = b.shape, a.size // len(b)
    powers = np.empty((m + n + 1, k), a.dtype)  # The last row is for the inputs' means.
    _loop(a.dtype)(np.ascontiguousarray(a), np.ascontiguousarray(b.T), powers, m, k, n, sign)
    x, w = powers[:m], powers[m:-1]
    ratios = checked_product(x, w.T, "plus_times", n_jobs)[0]
    ratios[ratios == 0] = np.inf
    np.divide(upstream.reshape(m, n), ratios, out=ratios)
    totals = []
    for side in wanted:
        own, factors = (w, (ratios.T, x)) if side else (x, (ratios, w))
        total = checked_product(*factors, "plus_times", n_jobs)[0]
        total *= own
        totals.append(total.T if side else total.reshape(a.shape))
    return totals


@cache
def _loop(dtype: np.dtype) -> Callable[..., None]:
    name, signature = dtype.name, (*[ADDRESS] * 3, *[types.intp] * 4)

    @compiled(variant=name, signature=signature, _nrt=False)
    def exponentiate(
        inputs: int, weights: int, out: int, m: int, k: int, n: int, sign: int
    ) -> None:
        _exponentiate(name, inputs, weights, out, m, k, n, sign)

    return exponentiate.get_overload(signature)  # type: ignore[attr-defined]


@emitted()
def _exponentiate(
    emit: Emitter,
    name: str,
    inputs: Address,
    weights: Address,
    result: Address,
    m: Index,
    k: Index,
    n: Index,
    sign: Index,
) -> None:
    """Centre the rows of both matrices, divide them by the temperature, and raise e to them.

    Infinite and NaN entries take no part, and give 0.
    """
    dtype = np.dtype(name)
    strides = k * dtype.itemsize, dtype.itemsize
    x, w, out = (emit.memory(address, dtype, *strides) for address in (inputs, weights, result))
    means = out.at(m + n)
    for column, mask in emit.vectors(k, out.lanes):
        mean = _Mean(emit, out)
        with emit.loop(0, m) as row:
            mean.add(x.vector(row, column, mask=mask), None)
        means.store(mean.total.value / mean.count.value, 0, column, mask=mask)
    variance = _centre(emit, x, means, -1, out, m, k) + _centre(emit, w, means, 1, out.at(m), n, k)
    scale = sign.to(dtype) / variance.max(float(np.finfo(dtype).tiny)).call("sqrt")
    for place, mask in emit.vectors((m + n) * k, out.lanes):
        power = out.vector(0, place, mask=mask) * scale
        clamped = power.min(LARGEST_EXPONENT).max(-LARGEST_EXPONENT)
        out.store(power.is_nan().where(0, _exp(clamped, dtype)), 0, place, mask=mask)


def _exp(x: Value, dtype: np.dtype) -> Value:
    """(e^(x/64))^64 by Taylor's series, to about 64 ulps for |x| up to `LARGEST_EXPONENT`."""
    degree = 6 if dtype == np.float32 else 12
    small, power = x * (1 / 64), x.like(1 / math.factorial(degree))
    for term in reversed(range(degree)):
        power = power.call("fmuladd", small, 1 / math.factorial(term))
    for _ in range(6):
        power = power * power
    return power


class _Mean:
    """The sum and the number of the finite values in each lane."""

    def __init__(self, emit: Emitter, array: Array) -> None:
        zero = emit.constant(0, array.dtype, array.lanes)
        self.total, self.count = Variable(zero), Variable(zero)

    def add(self, values: Value, mask: Value | None) -> None:
        counted = abs(values) < math.inf if mask is None else (abs(values) < math.inf) & mask
        self.total.value += counted.where(values, 0)
        self.count.value += counted.where(values.like(1), 0)

    def overall(self) -> Value:
        return self.total.value.across(add) / self.count.value.across(add)


def _centre(
    emit: Emitter, matrix: Array, means: Array, sign: int, out: Array, height: Value, width: Value
) -> Value:
    """Add `sign * means` to each row, and take away its mean. Gives the results' mean square."""
    squares = _Mean(emit, out)
    with emit.loop(0, height) as row:

        def shifted() -> Iterator[tuple[Value, Value, Value | None]]:
            for column, mask in emit.vectors(width, out.lanes):
                shift = means.vector(0, column, mask=mask) * sign
                yield matrix.vector(row, column, mask=mask) + shift, column, mask

        mean, in_row = _Mean(emit, out), Variable(squares.total.value.like(0))
        for values, _, mask in shifted():
            mean.add(values, mask)
        centre = mean.overall()
        for values, column, mask in shifted():
            centred = (abs(values) < math.inf).where(values - centre, math.nan)
            out.store(centred, row, column, mask=mask)
            own = centred if mask is None else mask.where(centred, 0)
            in_row.value += (own * own).max(0)  # NaN drops out, but an overflow counts.
        squares.total.value += in_row.value
        squares.count.value += mean.count.value
    return squares.overall()
