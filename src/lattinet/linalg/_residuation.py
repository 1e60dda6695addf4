"""The best solution of a product's inequality."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.layout import product_shape
from lattinet._kernels.product import checked_product
from lattinet.algebra import semiring_named
from lattinet.errors import InputError
from lattinet.linalg._labels import align, has_labels, join, split
from lattinet.linalg._operands import (
    are_logical,
    as_floats,
    check_values,
    read,
    require_within,
)
from lattinet.linalg._product import matmul

_FUZZY = ("max_min", "min_max", "max_times")  # max_lukasiewicz has no values outside [0, 1].


def solve(
    a: ArrayLike, b: ArrayLike, semiring: str = "max_plus", *, n_jobs: int | None = None
) -> np.ndarray:
    """Give the greatest x for which ``matmul(a, x, semiring) <= b``.

    For a ``min_`` semiring, it is the least x with ``>= b``. If any x gives exactly `b`, this one
    does. For ``"max_plus"``, ``x[j] = min over i of b[i] - a[i, j]``. A step that would round past
    the bound is rounded the other way, so the inequality holds in floating point too.

    If `a` and `b` lie in [0, 1], and the semiring is "max_min", "min_max" or "max_times", they are
    taken as a fuzzy relation equation, and x is its best solution in [0, 1]. Only "max_times" can
    get closer to `b` with values above 1, and then those are kept.

    Parameters
    ----------
    a : array-like of shape (..., m, n)
    b : array-like of shape (m,) or (..., m, p)
        The rows of pandas objects are matched by label, and x is given with labels.
    semiring : str
        As for `matmul`.
    n_jobs : int or None
        Threads to use. None means all cores.

    Returns
    -------
    ndarray of shape (..., n) or (..., n, p)
        An unknown that nothing bounds is the end of the semiring's domain, which may be infinite.

    Examples
    --------
    >>> from lattinet.linalg import solve
    >>> solve([[2, 5], [3, 1]], [10, 7])
    array([4, 5])
    >>> solve([[0.9, 0.2], [0.4, 0.3]], [0.6, 0.4], "max_min")
    array([0.6, 1. ])
    """
    rules = semiring_named(semiring)
    if has_labels(a, b):
        left, right = split(a, "a", semiring), split(b, "b", semiring)
        a, b, _ = align(left, 0, right, complete=True)
        return join(solve(a, b, semiring, n_jobs=n_jobs), left.axes[1:] + right.axes[1:])
    a, b = read(a, "a", semiring), read(b, "b", semiring)
    bounds = b[:, None] if b.ndim == 1 else b
    # The unknowns are found as rows, so that `a` is read in its own order.
    if not (b.ndim and a.ndim > 1 and (shape := product_shape(bounds.mT.shape, a.shape))):
        raise InputError(
            f"Cannot solve with shapes {a.shape} and {b.shape}. Give a matrix a, as many rows in "
            "b as there are in a, and leading axes that broadcast."
        )
    ensure_room("The solution", math.prod(shape[:-1]), shape[-1], "Work in blocks.")
    check_values(a, "a", semiring)
    check_values(bounds, "b", semiring)
    logical, whole = are_logical(rules, a, b), "f" not in (a.dtype.kind, b.dtype.kind)
    fuzzy = semiring in _FUZZY and all(x.size and x.min() >= 0 and x.max() <= 1 for x in (a, b))
    if not (a.size and b.size):
        x = np.full(shape, math.inf if rules.reduce == "max" else -math.inf)
    elif whole and rules.combine == "plus" and not rules.shift:
        require_within(2**62 - 1, a, b)  # Any difference of two then fits in int64.
        operands = bounds.astype(np.int64).mT, -a.astype(np.int64)
        x = checked_product(*operands, f"{rules.opposite}_plus", n_jobs)[0]
    else:
        a, bounds = as_floats(rules, a, bounds)
        if rules.shift:
            sums = bounds + rules.shift
            bounds = np.where(
                rules.beats(sums - rules.shift, bounds), np.nextafter(sums, rules.zero), sums
            )
        x = checked_product(bounds.mT, a, f"{semiring}_residual", n_jobs)[0]
    if fuzzy and (rules.selects or _needs_nothing_above_one(a, x.mT, n_jobs)):
        x = x.clip(0, 1)
    if x.dtype.kind == "f":
        x = x > 0 if logical else x.clip(*rules.domain)
    return x[..., 0, :] if b.ndim == 1 else np.ascontiguousarray(x.mT)


def _needs_nothing_above_one(a: np.ndarray, x: np.ndarray, n_jobs: int | None) -> bool:
    """Whether the max-times product stays the same, but for rounding, if x is cut off at 1."""
    free, cut = (matmul(a, z, "max_times", n_jobs=n_jobs) for z in (x, x.clip(0, 1)))
    return np.allclose(cut, free, rtol=8 * np.finfo(x.dtype).eps, atol=0)
