"""The loop behind ordered target means."""

import numpy as np

from lattinet._kernels.compile import compiled


@compiled
def running_means(
    slots: np.ndarray,
    terms: np.ndarray,
    order: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Give each row in `order` its slot's mean over the earlier groups, adding it to `sums`.

    The last column of `terms` and `sums` is the weight. `out` is means by rows.
    """
    width, added = len(out), 0
    for place, row in enumerate(order):
        while added < place and groups[order[added]] != groups[row]:
            earlier = order[added]
            for k in range(width + 1):
                sums[slots[earlier], k] += terms[earlier, k]
            added += 1
        for k in range(width):
            out[k, row] = sums[slots[row], k] / sums[slots[row], width]
