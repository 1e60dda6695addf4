"""The two matrix products of a pass over a batch, with sixteen rows of the table in each vector.

Unlike BLAS's, their sums have one order, whatever the processor, the threads or the batch.
"""

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.lanes import WIDTH, load, singles, store, total

ROW_MULTIPLE = 2 * WIDTH


@compiled
def product(weights: np.ndarray, batch: np.ndarray, out: np.ndarray) -> None:
    """out = weights @ batch, on as many of the batch's lines as `weights` has columns.

    Blocks of 4 by 2 vectors stay in registers. At an edge, a block repeats the last line.
    """
    last, n_groups = len(weights) - 1, batch.shape[1] // WIDTH
    for i in range(0, last + 1, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for group in range(0, n_groups, 2):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = singles(0)
            for line in range(weights.shape[1]):
                x0, x1 = load(batch[line], group), load(batch[line], group + 1)
                a, b, c, d = weights[i, line], weights[j, line], weights[k, line], weights[m, line]
                a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
                c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
            for line, first, second in ((i, a0, a1), (j, b0, b1), (k, c0, c1), (m, d0, d1)):
                store(out[line], group, first)
                store(out[line], group + 1, second)


@compiled
def correlate(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right.T, on as many lines of each as `out` has room for."""
    last, end = out.shape[0] - 1, out.shape[1] - 1
    for i in range(0, last + 1, 2):
        j = min(i + 1, last)
        for p in range(0, end + 1, 4):
            q, r, s = min(p + 1, end), min(p + 2, end), min(p + 3, end)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = singles(0)
            for group in range(left.shape[1] // WIDTH):
                x0, x1 = load(left[i], group), load(left[j], group)
                a, b = load(right[p], group), load(right[q], group)
                c, d = load(right[r], group), load(right[s], group)
                a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
                c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
            for line, first, second in ((p, a0, a1), (q, b0, b1), (r, c0, c1), (s, d0, d1)):
                out[i, line], out[j, line] = total(first), total(second)


def padded(lines: np.ndarray) -> np.ndarray:
    """The lines as the products take them: contiguous float32, with zeros to fill a block."""
    if not lines.shape[1] % ROW_MULTIPLE:
        return np.require(lines, np.float32, ["C", "W"])
    out = np.zeros((len(lines), -(-lines.shape[1] // ROW_MULTIPLE) * ROW_MULTIPLE), np.float32)
    out[:, : lines.shape[1]] = lines
    return out


def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right in float32, for any shapes and layouts."""
    lines = padded(right)
    out = np.empty((len(left), lines.shape[1]), np.float32)
    product(np.require(left, np.float32, ["C", "W"]), lines, out)
    return out[:, : right.shape[1]]
