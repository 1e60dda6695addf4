"""The matrix product."""

import math
from functools import lru_cache
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.stacks import stacked_product
from lattinet.algebra import Semiring, absorbing, semiring_named
from lattinet.errors import InputError
from lattinet.linalg._labels import align, has_labels, join, named, split
from lattinet.linalg._operands import FLOATS, check_values, product_shape, product_types, read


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
    rules = semiring_named(semiring)
    if not (type(a) is type(b) is np.ndarray) and has_labels(a, b):
        return _labelled_product(a, b, semiring, return_indices, n_jobs)
    a, b = read(a, "a", semiring), read(b, "b", semiring)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    shape, rows = _plan(a.shape, b.shape)
    working = result = a.dtype
    if working != b.dtype or working not in FLOATS:
        working, result = product_types(left, right, rules)
        left, right = left.astype(working, copy=False), right.astype(working, copy=False)
    indexed = bool(return_indices)
    ensure_room("The product", rows, shape[-1], "Work in blocks.", working.itemsize + 8 * indexed)
    if rules.domain[0] > -math.inf and not rules.any_sign:
        check_values(left, "a", semiring)
        check_values(right, "b", semiring)
    if left.size and right.size:
        values, indices, special = stacked_product(left, right, semiring, n_jobs, indexed)
        if special:
            check_values(left, "a", semiring, domain=False)
            check_values(right, "b", semiring, domain=False)
            values, indices, _ = stacked_product(left, right, absorbing(semiring), n_jobs, indexed)
        rules.finish(values, indices)
    else:
        values, indices = _empty_product(shape, working, rules, indexed)
    if working is not result:
        values = values.astype(result, copy=False)
    if a.ndim == 1 or b.ndim == 1:
        kept = shape[:-2] + shape[-2:-1] * (a.ndim > 1) + shape[-1:] * (b.ndim > 1)
        values = values.reshape(kept)[()]
        indices = None if indices is None else indices.reshape(kept)[()]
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


@lru_cache(256)  # Planning takes longer than a tiny product.
def _plan(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The product's shape, with vectors taken as matrices, and its rows over all the matrices."""
    shape = product_shape((1, *a) if len(a) == 1 else a, (*b, 1) if len(b) == 1 else b)
    if shape is None:
        raise InputError(
            f"Cannot multiply shapes {a} and {b}. Give as many columns in a as there are rows in "
            "b, and leading axes that broadcast."
        )
    return shape, math.prod(shape[:-1])


def _empty_product(
    shape: tuple[int, ...], dtype: np.dtype, semiring: Semiring, indexed: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    if 0 in shape:
        return np.zeros(shape, dtype), np.zeros(shape, np.intp) if indexed else None
    if indexed:
        raise InputError("A product over no columns has no indices. Leave out return_indices.")
    if dtype.kind != "f" and math.isinf(semiring.zero):
        raise InputError("A product over no columns is infinite. Convert a and b to floats.")
    return np.full(shape, semiring.zero, dtype), None
