"""The loops that boost: each tree's cuts come from a sample, and its leaves from all the rows."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet.tables.learners.gradients import differentiate
from lattinet.tables.learners.trees._splitting import Plan, Scratch, choose_cuts, sample_rows
from lattinet.tables.learners.trees._trees import GAP, Trees, find_leaves, look_up

COPIES = 4  # Of each leaf's sums, so that neighbouring rows in one leaf do not wait on each other.
_POOLINGS = 4


class Rows(NamedTuple):
    """One fold's view of the table, with its training rows first."""

    by_input: np.ndarray  # The bins, both ways round.
    by_row: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  # Outputs by rows.
    n_trained: int
    loss: tuple[int, float]  # Its code.
    signs: np.ndarray  # By input: 1 or -1 where the scores must rise or fall with it, or 0.


class Newton(NamedTuple):
    """How leaves are fitted, and the room to do it in."""

    rate: float
    ridge: float
    longest_step: float
    residuals: np.ndarray  # Outputs by training rows.
    curvatures: np.ndarray
    leaves: np.ndarray
    sums: np.ndarray


class Grown(NamedTuple):
    """A round of trees."""

    trees: Trees
    values: np.ndarray  # Outputs by leaves, tree after tree.
    covers: np.ndarray  # Each leaf's curvature.


@compiled(_nrt=False)
def grow(
    rows: Rows, plan: Plan, newton: Newton, scratch: Scratch, grown: Grown, gains: np.ndarray
) -> int:
    """Add a round of trees to `rows.scores`, and their cuts' gains to those of the inputs.

    `grown.trees.depths` starts as the most for each tree. Give the number of leaves.
    """
    start, residuals, curvatures = 0, newton.residuals, newton.curvatures
    for tree in range(len(plan.inputs)):
        differentiate(rows.scores, rows.targets, rows.weights, rows.loss, residuals, curvatures)
        sample = sample_rows(plan, tree, residuals, curvatures, newton.ridge, scratch)
        choose_cuts(rows.by_row, rows.signs, plan, tree, sample, scratch, grown.trees, gains)
        _add_tree(rows, newton, grown, tree, np.int64(start))
        start += 1 << grown.trees.depths[tree]
    return start


@compiled(_nrt=False)
def refit(rows: Rows, newton: Newton, grown: Grown) -> None:
    """Boost through a round of trees whose cuts are fixed."""
    start, residuals, curvatures = 0, newton.residuals, newton.curvatures
    for tree in range(len(grown.trees.depths)):
        differentiate(rows.scores, rows.targets, rows.weights, rows.loss, residuals, curvatures)
        _add_tree(rows, newton, grown, tree, np.int64(start))
        start += 1 << grown.trees.depths[tree]


@inner
def _add_tree(rows: Rows, newton: Newton, grown: Grown, tree: int, start: np.int64) -> None:
    """Take a Newton step in each leaf, with a ridge. The tree's leaves are from `start` on."""
    sums, leaves, n_leaves = newton.sums, newton.leaves, 1 << grown.trees.depths[tree]
    find_leaves(grown.trees, tree, rows.by_input, leaves)
    for output in range(len(rows.scores)):
        residuals, curvatures = newton.residuals[output], newton.curvatures[output]
        values, covers = grown.values[output, start:], grown.covers[start:]
        for place in range(2 * COPIES * n_leaves):
            sums[place] = 0
        for row in range(len(residuals)):
            pair = np.uint64(2 * (COPIES * leaves[row] + (row & (COPIES - 1))))
            # Both are read before either is written, which lets them share one instruction.
            gradient = sums[pair] + residuals[row]
            curvature = sums[pair + np.uint64(1)] + curvatures[row]
            sums[pair], sums[pair + np.uint64(1)] = gradient, curvature
        for leaf in range(n_leaves):
            gradient = curvature = np.float32(0)
            for copy in range(COPIES):
                gradient += sums[2 * (COPIES * leaf + copy)]
                curvature += sums[2 * (COPIES * leaf + copy) + 1]
            step = newton.rate * gradient / (curvature + newton.ridge)
            values[leaf] = min(max(step, -newton.longest_step), newton.longest_step)
            covers[leaf] = curvature + (covers[leaf] if output else 0)
        _keep_order(grown.trees, tree, rows.signs, values, covers, newton.ridge)
        look_up(values, leaves, rows.scores[output])


@inner
def _keep_order(
    trees: Trees, tree: int, signs: np.ndarray, values: np.ndarray, covers: np.ndarray, ridge: float
) -> None:
    """Make a tree monotone: order each pair of leaves that only a constrained cut parts.

    Pooling the pairs that are out of order comes near the closest monotone values. The last pass
    is a dilation, which takes the greater of each pair, and leaves none out of order.
    """
    depth = np.int64(trees.depths[tree])
    for turn in range((_POOLINGS + 1) * depth):
        level = turn % depth
        sign, bit = signs[trees.inputs[tree, level]], 1 << level
        if sign == 0 or trees.highs[tree, level] == GAP:
            continue
        for leaf in range(1 << depth):  # A row sets the bit if it is under the cut.
            low, high = (leaf | bit, leaf & ~bit) if sign > 0 else (leaf & ~bit, leaf | bit)
            if values[low] > values[high]:
                if turn < _POOLINGS * depth:
                    share = (covers[high] + ridge) / (covers[low] + covers[high] + 2 * ridge)
                    values[low] += share * (values[high] - values[low])
                values[high] = values[low]
