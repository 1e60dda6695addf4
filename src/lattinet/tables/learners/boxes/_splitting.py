"""How a member groups its rows: cut on projections until each leaf holds one class."""

from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.boxes import PROJECTIONS, swap, tally
from lattinet._kernels.compile import compiled
from lattinet.tables.geometry.projections import MIDDLE

REGION = -1
_ATTEMPTS = 4  # Rows of two classes that no cut parts in this many tries are taken to be the same.
_NO_NODE = -1


class Nodes(NamedTuple):
    """The upper cuts of trees, which send a row to the few boxes that it need meet.

    At a fork, a row whose value on `projections` is at most `cuts` goes to node `lefts`, and any
    other row to the node after that. Where `projections` is `REGION`, it meets the boxes `starts`
    to `stops`.
    """

    projections: Annotated[np.ndarray, Array("int32", ("nodes",))]
    cuts: Annotated[np.ndarray, Array("int32", ("nodes",))]
    lefts: Annotated[np.ndarray, Array("int32", ("nodes",))]
    starts: Annotated[np.ndarray, Array("int32", ("nodes",))]
    stops: Annotated[np.ndarray, Array("int32", ("nodes",))]


class Sample(NamedTuple):
    """Rows' `values` on each projection, their `labels`, and their indices in the table."""

    values: np.ndarray
    labels: np.ndarray
    rows: np.ndarray


class Tree(NamedTuple):
    nodes: Nodes
    owners: np.ndarray  # The box of each row of the reordered sample.
    classes: np.ndarray  # Of each box.
    sizes: np.ndarray  # Of each box, in rows.
    majorities: np.ndarray  # For each box, the size of the largest box in its leaf.
    gains: np.ndarray  # Each projection's total Gini gain.
    reaches: np.ndarray  # How far from `MIDDLE` each projection's farthest cut lies.


class _Counts(NamedTuple):
    """Room to count one node's rows. The first entries of `present` are its classes."""

    present: np.ndarray
    sizes: np.ndarray  # By class.
    lefts: np.ndarray  # By class and projection: the rows that the projection's cut sends left.
    n_left: np.ndarray  # By projection, as are the sums of squared class sizes on each side.
    left_squares: np.ndarray
    right_squares: np.ndarray


def split(
    sample: Sample, worth: np.ndarray, leaf_rows: int, region_rows: int, draws: np.ndarray
) -> Tree:
    """Grow a tree on a sample, which is reordered in place.

    Each cut is the best by Gini gain of one random cut on each projection, placed between two rows
    of different classes. A node that has at most `leaf_rows`, or that no cut parts, is a leaf, with
    a box for each of its classes. Cuts are kept down to regions of `region_rows`. `draws` holds
    uniform numbers, a row for each attempt in turn. A class's gain is recorded times its `worth`.
    """
    n_rows = len(sample.rows)
    owners, classes, sizes, majorities = np.empty((4, n_rows), np.int32)
    nodes, reaches = Nodes._make(np.empty((5, 2 * n_rows), np.int32)), np.zeros(PROJECTIONS, "i4")
    room = Tree(nodes, owners, classes, sizes, majorities, np.zeros(PROJECTIONS), reaches)
    # The loop fills a record, and returns none: Numba crashes if Ctrl-C comes while it builds one.
    n_nodes, n_boxes = _grow(sample, worth, leaf_rows, region_rows, draws, room)
    return room._replace(
        nodes=Nodes._make([field[:n_nodes].copy() for field in room.nodes]),
        classes=classes[:n_boxes].copy(),
        sizes=sizes[:n_boxes].copy(),
        majorities=majorities[:n_boxes],
    )


@compiled
def _grow(
    sample: Sample,
    worth: np.ndarray,
    leaf_rows: int,
    region_rows: int,
    draws: np.ndarray,
    tree: Tree,
) -> tuple[int, int]:
    """Fill in the tree, and give its numbers of nodes and of boxes."""
    values, labels, nodes = sample.values, sample.labels, tree.nodes
    n_rows, n_classes = len(labels), len(worth)
    starts, stops, pending = np.empty((3, n_rows + 1), np.int32)  # A stack of nodes.
    present, sizes, box_of = np.zeros((3, n_classes), np.int32)
    n_left, left_squares, right_squares = np.zeros((3, PROJECTIONS))
    by_class, cuts = np.empty((n_classes, PROJECTIONS), np.int32), np.empty(PROJECTIONS, np.int16)
    counts = _Counts(present, sizes, by_class, n_left, left_squares, right_squares)
    starts[0], stops[0], pending[0] = 0, n_rows, 0
    depth, n_boxes, n_nodes, region, turn = 1, 0, 1, 0, 0
    while depth:
        depth -= 1
        start, stop, node = starts[depth], stops[depth], pending[depth]
        size, n_present = stop - start, 0
        for row in range(start, stop):
            if sizes[labels[row]] == 0:
                present[n_present] = labels[row]
                n_present += 1
            sizes[labels[row]] += 1

        best = -1
        for _ in range(_ATTEMPTS if n_present > 1 and size > leaf_rows else 0):
            turn = turn + 1 if turn + 1 < len(draws) else 0
            one = start + int(draws[turn, PROJECTIONS] * size)
            other = start + int(draws[turn, PROJECTIONS + 1] * size)
            while labels[other] == labels[one]:
                other = other + 1 if other + 1 < stop else start
            for projection in range(PROJECTIONS):
                a, b = values[one, projection], values[other, projection]
                cuts[projection] = min(a, b) + np.int32(draws[turn, projection] * abs(a - b))
            best = _best_cut(sample, start, stop, cuts, counts, n_present)
            if best >= 0:
                break

        if node != _NO_NODE and (best < 0 or size <= region_rows):
            region, node = node, _NO_NODE
            nodes.projections[region], nodes.cuts[region], nodes.lefts[region] = REGION, 0, 0
            nodes.starts[region] = n_boxes
        if best < 0:
            majority = 0
            for place in range(n_present):
                majority = max(majority, sizes[present[place]])
            for place in range(n_present):
                label = present[place]
                tree.classes[n_boxes], tree.sizes[n_boxes] = label, sizes[label]
                tree.majorities[n_boxes], box_of[label] = majority, n_boxes
                n_boxes += 1
            for row in range(start, stop):
                tree.owners[row] = box_of[labels[row]]
            nodes.stops[region] = n_boxes
        else:
            for place in range(n_present):
                label = present[place]
                surplus = by_class[label, best] - n_left[best] * sizes[label] / size
                gain = surplus * surplus * size / (n_left[best] * (size - n_left[best]))
                tree.gains[best] += worth[label] * gain
            tree.reaches[best] = max(tree.reaches[best], abs(cuts[best] - MIDDLE))
            middle = _partition(sample, start, stop, best, cuts[best])
            left, right = _NO_NODE, _NO_NODE
            if node != _NO_NODE:
                left, right, n_nodes = n_nodes, n_nodes + 1, n_nodes + 2
                nodes.projections[node], nodes.cuts[node] = best, cuts[best]
                nodes.lefts[node], nodes.starts[node], nodes.stops[node] = left, 0, 0
            starts[depth], stops[depth], pending[depth] = middle, stop, right
            starts[depth + 1], stops[depth + 1], pending[depth + 1] = start, middle, left
            depth += 2
        for place in range(n_present):
            sizes[present[place]] = 0
    return n_nodes, n_boxes


@compiled(inline="always")
def _best_cut(
    sample: Sample, start: int, stop: int, cuts: np.ndarray, counts: _Counts, n_present: int
) -> int:
    """Give the projection whose cut gains most, or -1 if each leaves a side empty."""
    values, labels, present, lefts = sample.values, sample.labels, counts.present, counts.lefts
    n_left, left_squares, right_squares = counts.n_left, counts.left_squares, counts.right_squares
    for place in range(n_present):
        for projection in range(PROJECTIONS):
            lefts[present[place], projection] = 0
    for row in range(start, stop):
        tally(lefts, labels[row], values, row, cuts)
    for projection in range(PROJECTIONS):
        n_left[projection] = left_squares[projection] = right_squares[projection] = 0
    size = stop - start
    for place in range(n_present):
        label = present[place]
        total = float(counts.sizes[label])
        for projection in range(PROJECTIONS):
            left = float(lefts[label, projection])
            n_left[projection] += left
            left_squares[projection] += left * left
            right_squares[projection] += (total - left) * (total - left)
    # This is apart from the search, so that the divisions are vectorised.
    for projection in range(PROJECTIONS):
        left_squares[projection] /= n_left[projection]
        right_squares[projection] /= size - n_left[projection]
    best, purest = -1, 0.0
    for projection in range(PROJECTIONS):
        purity = left_squares[projection] + right_squares[projection]
        if purity > purest:  # An empty side gives NaN, which fails this.
            best, purest = projection, purity
    return best


@compiled(inline="always")
def _partition(sample: Sample, start: int, stop: int, projection: int, cut: int) -> int:
    """Move the rows that go left to the front, and give where the others start."""
    values, labels, rows, middle = sample.values, sample.labels, sample.rows, start
    for row in range(start, stop):
        # Swapping every time spares a branch that cannot be predicted.
        goes_left = values[row, projection] <= cut
        swap(values, row, middle)
        labels[row], labels[middle] = labels[middle], labels[row]
        rows[row], rows[middle] = rows[middle], rows[row]
        middle += goes_left
    return middle
