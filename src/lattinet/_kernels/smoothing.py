"""The gradient of a smooth max-plus product on the CPU. `nn._smooth.sum_gradients` defines it."""

import math
from collections.abc import Callable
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
    powers = np.empty((m + n + 2, k), a.dtype)  # The last two rows are working space.
    _loop(a.dtype)(np.ascontiguousarray(a), np.ascontiguousarray(b.T), powers, m, k, n, sign)
    x, w = powers[:m], powers[m:-2]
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
    means, counts, zero = out.at(m + n), out.at(m + n + 1), emit.constant(0, dtype, out.lanes)
    for column, mask in emit.vectors(2 * k, out.lanes):
        means.store(zero, 0, column, mask=mask)
    with emit.loop(0, m) as row:
        for column, mask in emit.vectors(k, out.lanes):
            values = x.vector(row, column, mask=mask)
            for totals, part in (means, values), (counts, zero.like(1)):
                added = totals.vector(0, column, mask=mask) + (abs(values) < math.inf).where(
                    part, 0
                )
                totals.store(added, 0, column, mask=mask)
    for column, mask in emit.vectors(k, out.lanes):
        total, count = (z.vector(0, column, mask=mask) for z in (means, counts))
        means.store(total / count, 0, column, mask=mask)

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


def _centre(
    emit: Emitter, matrix: Array, means: Array, sign: int, out: Array, height: Value, width: Value
) -> Value:
    """Add `sign * means` to each row, and take away its mean. Gives the results' mean square."""
    zero = emit.constant(0, out.dtype, out.lanes)
    squares, entries = Variable(zero), Variable(zero)
    with emit.loop(0, height) as row:

        def shifted(column: Value, mask: Value | None) -> tuple[Value, Value]:
            values = (
                matrix.vector(row, column, mask=mask) + means.vector(0, column, mask=mask) * sign
            )
            finite = abs(values) < math.inf
            return values, finite if mask is None else finite & mask

        total, count, row_squares = Variable(zero), Variable(zero), Variable(zero)
        for column, mask in emit.vectors(width, out.lanes):
            values, finite = shifted(column, mask)
            total.value += finite.where(values, 0)
            count.value += finite.where(zero.like(1), 0)
        mean = total.value.across(add) / count.value.across(add)
        for column, mask in emit.vectors(width, out.lanes):
            values, finite = shifted(column, mask)
            centred = values - mean
            row_squares.value += finite.where(centred * centred, 0)
            out.store(finite.where(centred, math.nan), row, column, mask=mask)
        squares.value += row_squares.value
        entries.value += count.value
    return squares.value.across(add) / entries.value.across(add)
