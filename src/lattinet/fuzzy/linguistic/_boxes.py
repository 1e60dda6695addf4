"""Whether a quadratic is positive over a whole box, by branch and bound.

The least value may lie inside the box or on its boundary, and finding it is NP-hard. The perceptron
needs less: a proof that it is above zero, or any point at which it is not.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import inner

# A search looks at this many entries of the Hessian, which settles a box of a few columns. On a
# wide box no affordable search would. It is cheaper to move the weights until the bound suffices.
_MOST_ENTRIES = 2**12
_CLEAR = 1e-9  # A value must be above this, so that rounding cannot change its sign.


class Search(NamedTuple):
    """Room for one search of g(z) = z' hessian z / 2, in which z starts with a constant 1.

    `centres` and `halves` are a stack of the pieces of the box that are still to be settled.
    """

    hessian: np.ndarray
    centres: np.ndarray
    halves: np.ndarray
    shift: np.ndarray
    products: np.ndarray

    @classmethod
    def for_width(cls, width: int) -> "Search":
        hessian, products = np.zeros((2, width, width))
        centres, halves = np.zeros((2, _MOST_ENTRIES // width**2 + 2, width))
        return cls(hessian, centres, halves, np.zeros(width), products)


@inner
def find_breach(search: Search, low: np.ndarray, high: np.ndarray) -> tuple[bool, int]:
    """Say whether g may reach zero in the box, and how many pieces were looked at.

    If it may, `products` gets z z' for such a point. If the search runs out first, it gets those
    behind an unsettled piece's lower bound, so that a step along them raises the bound.
    """
    hessian, centres, halves, shift = search.hessian, search.centres, search.halves, search.shift
    width, top, n_pieces = len(low), 0, 0
    for i in range(width):
        centres[0, i], halves[0, i] = (low[i] + high[i]) / 2, (high[i] - low[i]) / 2
    while top >= 0:
        centre, half, n_pieces = centres[top], halves[top], n_pieces + 1
        # Minimise over each column alone, and take every cross term at its worst.
        alone = worst = widest = downhill = 0.0
        split = 0
        for i in range(width):
            slope = swing = 0.0
            for j in range(width):
                slope += hessian[i, j] * centre[j]
                swing += abs(hessian[i, j]) * half[j]
            curve = hessian[i, i]
            inside = abs(slope) < curve * half[i]
            shift[i] = -slope / curve if inside else -half[i] if slope > 0 else half[i]
            alone += slope * centre[i] / 2 + (slope + curve * shift[i] / 2) * shift[i]
            cross = (swing - abs(curve) * half[i]) * half[i]
            worst += cross / 2
            if cross > widest:
                widest, split, downhill = cross, i, shift[i] if abs(slope) >= swing else 0.0
        if alone - worst > _CLEAR:
            top -= 1
            continue
        value = alone
        for i in range(width):
            for j in range(i):
                value += hessian[i, j] * shift[i] * shift[j]
        if value <= _CLEAR or n_pieces >= len(centres):
            _fill_products(search, centre, half, value > _CLEAR)
            return True, n_pieces
        if downhill:  # g only falls this way, so its least value is at that end.
            centre[split], half[split] = centre[split] + downhill, 0.0
            continue
        # Along a concave column the least value is at one of its two ends. Others are halved.
        rest = half[split] / 2 if hessian[split, split] > 0 else 0.0
        step = half[split] - rest if shift[split] > 0 else rest - half[split]
        half[split], top = rest, top + 1
        for i in range(width):
            centres[top, i], halves[top, i] = centre[i], half[i]
        centres[top, split] += step
        centre[split] -= step
    return False, n_pieces


@inner
def _fill_products(search: Search, centre: np.ndarray, half: np.ndarray, of_bound: bool) -> None:
    shift = search.shift
    for i in range(len(centre)):
        for j in range(i, len(centre)):
            product = (centre[i] + shift[i]) * (centre[j] + shift[j])
            if of_bound and i != j:
                product -= shift[i] * shift[j] + np.sign(search.hessian[i, j]) * half[i] * half[j]
            search.products[i, j] = product
