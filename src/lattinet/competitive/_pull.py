"""The stars' training loop, which reads the rows once however many epochs are asked for.

An update `w += step * (pattern - w)` is affine in w, and so is an epoch: `w = kept * w + gained`.
One pass finds `kept` and `gained`, and further epochs are a geometric series.
"""

from functools import partial

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.threads import run, shares, spans
from lattinet._progress import progress

_ENTRIES_A_CALL = 2**30  # Under a second, so that Ctrl-C and the progress bar get their turn.
_BLOCK = 8  # Rows added for each load and store of a star. `_sweep` spells all eight out.
# Factors under this are taken as zero, before they become subnormal and slow.
_VANISHING = 1e-150


def pull(
    stars: np.ndarray,
    gates: np.ndarray,
    patterns: np.ndarray,
    rate: float,
    n_epochs: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Give `stars` after `stars[i] += rate * gates[k, i] * (patterns[k] - stars[i])` for each k.

    The result is not finite if the rule diverges.
    """
    kept, gained = np.ones(len(stars)), np.zeros(stars.shape)
    parts = shares(len(stars), len(gates) * stars.size / _BLOCK, n_jobs, _BLOCK)

    def work(rows: slice, part: slice) -> None:
        factors = np.empty((_BLOCK, part.stop - part.start))
        _sweep(gates[rows], patterns[rows], rate, part.start, factors, kept[part], gained[part])

    with progress("Training", len(gates)) as advance:
        for rows in reversed(spans(len(gates), max(_BLOCK, _ENTRIES_A_CALL // stars.size))):
            run(partial(work, rows), parts, n_jobs)
            advance(rows.stop - rows.start)
    with np.errstate(all="ignore"):
        power, series = np.ones(len(stars)), np.zeros(len(stars))
        for digit in f"{n_epochs:b}":
            power, series = power * power, series + series * power
            if digit == "1":
                power, series = power * kept, series * kept + 1
        gained *= series[:, None]
        gained += power[:, None] * stars
    return gained


@compiled(_nrt=False)
def _sweep(
    gates: np.ndarray,
    patterns: np.ndarray,
    rate: float,
    first_star: int,
    factors: np.ndarray,
    kept: np.ndarray,
    gained: np.ndarray,
) -> None:
    """Go from the last row back. A row's factor is its step, times what later rows keep of it."""
    for last in range(len(gates) - 1, -1, -_BLOCK):
        for back in range(_BLOCK):
            row_gates = gates[max(last - back, 0), first_star:]
            row_rate = rate if back <= last else 0.0
            for star in range(len(kept)):
                step = row_rate * row_gates[star]
                factors[back, star] = step * kept[star]
                left = kept[star] * (1 - step)
                kept[star] = 0.0 if abs(left) < _VANISHING else left
        p0, p1 = patterns[last], patterns[max(last - 1, 0)]
        p2, p3 = patterns[max(last - 2, 0)], patterns[max(last - 3, 0)]
        p4, p5 = patterns[max(last - 4, 0)], patterns[max(last - 5, 0)]
        p6, p7 = patterns[max(last - 6, 0)], patterns[max(last - 7, 0)]
        for star in range(len(kept)):
            f0, f1, f2, f3, f4, f5, f6, f7 = factors[:, star]
            if f0 == f1 == f2 == f3 == f4 == f5 == f6 == f7 == 0:
                continue
            for j in range(gained.shape[1]):
                recent = (f0 * p0[j] + f1 * p1[j]) + (f2 * p2[j] + f3 * p3[j])
                older = (f4 * p4[j] + f5 * p5[j]) + (f6 * p6[j] + f7 * p7[j])
                gained[star, j] += recent + older
