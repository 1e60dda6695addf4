"""The matrix product."""

import math
from functools import lru_cache
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.layout import Shape, product_shape
from lattinet._kernels.plans import Plan, plan
from lattinet._kernels.product import checked_product, multiply
from lattinet.algebra import Semiring, absorbing, semiring_named
from lattinet.errors import InputError
from lattinet.linalg._labels import align, has_labels, join, named, split
from lattinet.linalg._operands import FLOATS, check_values, product_types, read


@overload
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    semiring: str = ...,
    *,
    return_indices: Literal[False] = ...,
    n_jobs: int | None = ...,
) -> np.ndarray: ...
@overload
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    semiring: str = ...,
    *,
    return_indices: Literal[True],
    n_jobs: int | None = ...,
) -> tuple[np.ndarray, np.ndarray]: ...
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    semiring: str = "max_plus",
    *,
    return_indices: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """Multiply matrices, vectors or stacks of matrices over a semiring.

    For ``"max_plus"``, ``out[i, j] = max over k of a[i, k] + b[k, j]``. The others are named in
    the same way: first what replaces the sum, then what replaces the product.

    Parameters
    ----------
    a, b : array-like
        In any memory layout. Vectors and leading axes act as they do in `numpy.matmul`.
        NaN is refused. The semiring's zero (-inf for ``"max_plus"``, inf for ``"min_plus"``,
        0 for ``"max_times"``) wins against an infinity. Of pandas objects, a's columns are
        matched to b's rows by label, and a label that one lacks is no entry.
    semiring : str
        "max_plus", "min_plus", "max_min", "min_max", "max_times", "min_times" or
        "max_lukasiewicz".
    return_indices : bool
        Also give the first k that attains each result.
    n_jobs : int or None
        Threads to use. None means all cores.

    Returns
    -------
    values : ndarray or scalar
        float32 and float64 are kept. Whole numbers come back in a type that cannot overflow.
    indices : ndarray or scalar, only with `return_indices`
        If an operand is a pandas object, both results have its labels, and indices are labels.

    Examples
    --------
    >>> from lattinet.linalg import matmul
    >>> values, indices = matmul([[0, 3], [1, 0]], [[2, 0], [1, 5]], return_indices=True)
    >>> values.tolist(), indices.tolist()
    ([[4, 8], [3, 5]], [[1, 1], [0, 1]])
    """
    rules, indexed, result = semiring_named(semiring), bool(return_indices), None
    if not (type(a) is type(b) is np.ndarray and a.dtype is b.dtype and a.dtype in FLOATS):
        if has_labels(a, b):
            return _labelled_product(a, b, semiring, indexed, n_jobs)
        a, b = read(a, "a", semiring), read(b, "b", semiring)
        working, result = product_types(a, b, rules)
        a, b = a.astype(working, copy=False), b.astype(working, copy=False)
    if how := _plan(semiring, a.dtype, a.shape, a.strides, b.shape, b.strides, indexed):
        values, indices, special = multiply(how, a, b, n_jobs)
        if special:
            check_values(np.atleast_2d(a), "a", semiring, not rules.any_sign)
            check_values(b[:, None] if b.ndim == 1 else b, "b", semiring, not rules.any_sign)
            values, indices, _ = checked_product(a, b, absorbing(semiring), n_jobs, indexed)
    else:
        values, indices = _empty_product(a, b, rules, indexed)
    if result is not None:
        values = values.astype(result, copy=False)
    if not values.ndim:
        values, indices = values[()], None if indices is None else indices[()]
    return values if indices is None else (values, indices)


def _labelled_product(
    a: ArrayLike, b: ArrayLike, semiring: str, indexed: bool, n_jobs: int | None
) -> Any:
    domain = not semiring_named(semiring).any_sign
    left, right = split(a, "a", semiring, domain), split(b, "b", semiring, domain)
    a, b, steps = align(left, -1, right, complete=False)
    axes = left.axes[:-1] + right.axes[1:]
    if not indexed:
        return join(matmul(a, b, semiring, n_jobs=n_jobs), axes)
    values, indices = matmul(a, b, semiring, return_indices=True, n_jobs=n_jobs)
    return join(values, axes), join(named(indices, steps), axes)


@lru_cache(256)  # Checking takes longer than a tiny product.
def _plan(
    semiring: str,
    dtype: np.dtype,
    a: Shape,
    a_strides: Shape,
    b: Shape,
    b_strides: Shape,
    indexed: bool,
) -> Plan | None:
    """Check that the shapes fit and the result has room. An empty operand needs no plan."""
    if (shape := product_shape(a, b)) is None:
        raise InputError(
            f"Cannot multiply shapes {a} and {b}. Give as many columns in a as there are rows in "
            "b, and leading axes that broadcast."
        )
    rows, columns = math.prod(shape[:-1]), math.prod(shape[-1:])
    ensure_room("The product", rows, columns, "Work in blocks.", dtype.itemsize + 8 * indexed)
    return None if 0 in a + b else plan(semiring, dtype, a, a_strides, dtype, b, b_strides, indexed)


def _empty_product(
    a: np.ndarray, b: np.ndarray, semiring: Semiring, indexed: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    shape, dtype = product_shape(a.shape, b.shape) or (), a.dtype
    if 0 in shape:
        return np.zeros(shape, dtype), np.zeros(shape, np.intp) if indexed else None
    if indexed:
        raise InputError("A product over no columns has no indices. Leave out return_indices.")
    if dtype.kind != "f" and math.isinf(semiring.zero):
        raise InputError("A product over no columns is infinite. Convert a and b to floats.")
    return np.full(shape, semiring.zero, dtype), None
