"""The gradient of a product, given its winning steps."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lattinet._kernels.compile import array, compiled
from lattinet._kernels.stacks import pairing
from lattinet._kernels.threads import run, shares

_SCATTER_WORK = 2  # A scattered addition takes about as long as two plain operations.
_LINE_ENTRIES = 16  # A cache line of float32, which two threads should not both write to.


def gradients(
    upstream: np.ndarray,
    indices: np.ndarray,
    operands: tuple[np.ndarray, np.ndarray],
    combine: str,
    wanted: list[int],
    n_jobs: int,
) -> list[np.ndarray]:
    """Add each result's gradient to its winning step's entry in the `wanted` operands, 0 or 1.

    A negative index passes nothing on. Threads take whole matrices of an operand that is not
    broadcast, or else rows of the left and columns of the right. So no two add to the same entry,
    and the order of each sum is fixed.
    """
    pairs = pairing(operands[0].shape[:-2], operands[1].shape[:-2])
    upstream, indices, a, b = (x.reshape(-1, *x.shape[-2:]) for x in (upstream, indices, *operands))
    totals = {side: np.zeros(operands[side].shape, a.dtype) for side in wanted}

    work, threads = _SCATTER_WORK * indices.size, max(1, n_jobs // len(wanted))

    def cuts(side: int) -> list[tuple[int, int, slice]]:
        axis = 0 if len((a, b)[side]) == len(pairs) >= threads else 1 + side
        parts = shares(indices.shape[axis], work, threads, _LINE_ENTRIES if axis == 2 else 1)
        return [(side, axis, part) for part in parts]

    def add(task: tuple[int, int, slice]) -> None:
        side, axis, part = task
        loop, total = _loop(combine, a.dtype, side), totals[side].reshape((a, b)[side].shape)
        if axis == 0:
            loop(upstream[part], indices[part], a, b, pairs[part], total)
        elif axis == 1:
            loop(upstream[:, part], indices[:, part], a[:, part], b, pairs, total[:, part])
        else:
            loop(upstream[..., part], indices[..., part], a, b[..., part], pairs, total[..., part])

    tasks = [task for side in wanted for task in cuts(side)]
    run(add, tasks, len(shares(len(tasks), work * len(wanted), n_jobs)))
    return list(totals.values())


@cache
def _loop(combine: str, dtype: np.dtype, side: int) -> Callable[..., None]:
    plus, times, least = combine == "plus", combine == "times", combine == "min"
    stack = array(dtype, 3)
    signature = (
        stack,
        array(np.intp, 3),
        stack,
        stack,
        array(np.intp),
        array(dtype, 3, writable=True),
    )

    @compiled(variant=f"{combine}_{dtype}_{side}", signature=signature, _nrt=False)
    def scatter(
        upstream: np.ndarray,
        indices: np.ndarray,
        a: np.ndarray,
        b: np.ndarray,
        pairs: np.ndarray,
        total: np.ndarray,
    ) -> None:
        for z in range(len(pairs)):
            left, right, target = a[pairs[z, 0]], b[pairs[z, 1]], total[pairs[z, side]]
            for i in range(indices.shape[1]):
                for j in range(indices.shape[2]):
                    k, amount = indices[z, i, j], upstream[z, i, j]
                    if k < 0:
                        continue
                    if not plus:
                        x, y = left[i, k], right[k, j]
                        own, other = (x, y) if side == 0 else (y, x)
                        if times:
                            amount *= 0 if abs(other) == np.inf else other
                        else:
                            amount *= (own < other if least else own > other) + (own == other) / 2
                    if side == 0:
                        target[i, k] += amount
                    else:
                        target[k, j] += amount

    return scatter
