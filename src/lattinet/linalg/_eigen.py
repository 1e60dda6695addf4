"""The eigenvalue of a matrix over a semiring: its best cycle mean, by Howard's policy iteration."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lattinet._kernels.compile import compiled
from lattinet.algebra import semiring_named
from lattinet.errors import CellError, InputError
from lattinet.linalg._labels import has_labels, join, square
from lattinet.linalg._operands import as_floats, costs, read_square
from lattinet.linalg._predecessors import cycle_reached

_SEMIRINGS = ("max_plus", "min_plus", "max_times", "min_times")
_ROUNDING = 2.0**-52
_FEW_EDGES = 8


class EigResult(NamedTuple):
    """What `eig` gives.

    Attributes
    ----------
    value : float
        The best mean weight of any cycle.
    vector : ndarray or Series of shape (n,)
        An eigenvector. It is the semiring's one at ``cycle[0]``.
    cycle : list
        The nodes of a cycle that attains `value`, in order: ``a[cycle[0], cycle[1]]`` is an edge.
    """

    value: float
    vector: Any
    cycle: list[Any]


def eig(a: ArrayLike, semiring: str = "max_plus") -> EigResult:
    """Give the principal eigenvalue, an eigenvector and a critical cycle of a square matrix.

    In "max_plus", ``matmul(a, vector) == value + vector``, and `value` is the greatest mean weight
    of any cycle. It is the time that a system ``x = matmul(a, x)`` takes for each round. In
    "max_times", ``matmul(a, vector, "max_times") == value * vector`` and the mean is geometric.

    A reducible matrix, in which some node cannot reach another, may have several eigenvalues. This
    is the best of them, and `vector` has the semiring's zero at nodes that lead to no such cycle.
    With no cycle at all, `value` is the zero, `cycle` is empty, and `vector` is the one at the
    nodes that no edge enters.

    Parameters
    ----------
    a : array-like or DataFrame of shape (n, n)
        As for `closure`. For no edge give the semiring's zero, since a huge number costs accuracy.
    semiring : {"max_plus", "min_plus", "max_times", "min_times"}

    Returns
    -------
    EigResult
        `value` is rounded so that ``closure(a - value, "max_plus")`` exists.

    Examples
    --------
    >>> from lattinet.linalg import eig
    >>> eig([[2, 5], [3, 3]])
    EigResult(value=4.0, vector=array([ 0., -1.]), cycle=[0, 1])
    """
    rules = semiring_named(semiring)
    if semiring not in _SEMIRINGS:
        raise InputError(f"semiring is {semiring!r}. eig takes {', '.join(_SEMIRINGS)}.")
    if has_labels(a):
        values, nodes = square(a, semiring)
        value, vector, cycle = eig(values, semiring)
        return EigResult(value, join(vector, [nodes]), nodes[cycle].tolist())
    [a] = as_floats(rules, read_square(a, semiring))
    edges = costs(a.astype(np.float64, copy=False), rules)
    if edges.min(initial=0) == -np.inf:
        row, column = map(int, np.unravel_index(edges.argmin(), a.shape))
        problem = f"{a[row, column]} has no mean. For no edge, {semiring} takes {rules.zero}."
        raise CellError(row, column, problem, "a")
    cycle, potentials, error = _least_mean_cycle(edges)
    if not cycle:
        sources = (edges == np.inf).all(axis=0)
        return EigResult(rules.zero, np.where(sources, rules.one, rules.zero).astype(a.dtype), [])
    sign, weights = 1 if rules.reduce == "min" else -1, a[cycle, np.roll(cycle, -1)].astype(float)
    if rules.combine == "times":
        rough = np.exp(np.log(weights).mean())
        value, vector = rough * np.exp(np.log(weights / rough).mean()), np.exp(sign * potentials)
    else:
        value = sign * _mean_from_below(sign * weights, a.dtype)
        # An edge that beats the mean only by rounding would be a gain in closure(a - value).
        value = sign * edges.min(initial=sign * value, where=edges >= sign * value - error)
        vector = sign * potentials + 0.0
    return EigResult(float(value) + 0.0, vector.astype(a.dtype), cycle)


def _mean_from_below(weights: np.ndarray, dtype: np.dtype) -> float:
    """The mean, rounded down to a float of this type."""
    mean = dtype.type(math.fsum(weights) / len(weights))
    while math.fsum([*weights, *[-mean] * len(weights)]) < 0:
        mean = np.nextafter(mean, -np.inf)
    return float(mean)


def _least_mean_cycle(edges: np.ndarray) -> tuple[list[int], np.ndarray, float]:
    """Give the cycle, each node's potential, and a bound on the rounding error along the cycle.

    A policy picks one edge out of each node, which leads it to some cycle. A node's potential is
    the cost of getting there, less that cycle's mean for each edge.
    """
    n, nodes = len(edges), np.arange(len(edges))
    usable = _edges_toward_cycles(edges)
    if not usable.any():
        return [], np.empty(0), 0
    # Most of the work is done on each node's few cheapest edges, where a pass costs little.
    ranked = np.where(usable, edges, np.inf).argpartition(range(min(_FEW_EDGES, n)), axis=1)
    cheapest = np.zeros_like(usable)
    cheapest[nodes[:, None], ranked[:, :_FEW_EDGES]] = True
    # A node with no usable edge stays where it is, at an infinite cost.
    improved = np.where(usable.any(axis=1), ranked[:, 0], nodes)
    for chosen in usable & cheapest, usable:
        starts, tried = np.append(0, chosen.sum(axis=1).cumsum()), set()
        targets, weights = np.broadcast_to(nodes, edges.shape)[chosen], edges[chosen]
        while (key := hash(improved.tobytes())) not in tried:
            tried.add(key)
            policy, improved = improved, improved.copy()
            means, potentials, errors = np.empty((3, n))
            _evaluate(policy, edges[nodes, policy], means, potentials, errors)
            _improve(starts, targets, weights, means, potentials, errors, improved)
    cycle = cycle_reached(int(means.argmin()), policy)
    cycle = np.roll(cycle, -np.argmin(cycle)).tolist()
    potentials[means != means[cycle[0]]] = np.inf
    return cycle, potentials, 4 * errors[cycle].max()


def _edges_toward_cycles(edges: np.ndarray) -> np.ndarray:
    """Flag the edges from whose far end some path goes on without end."""
    usable = edges < np.inf
    exits = usable.sum(axis=1)
    while len(dead_ends := np.flatnonzero(exits == 0)):
        exits -= usable[:, dead_ends].sum(axis=1)
        exits[dead_ends], usable[:, dead_ends] = -1, False
    return usable


@compiled
def _evaluate(
    policy: np.ndarray,
    cost: np.ndarray,
    means: np.ndarray,
    potentials: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Find each node's cycle mean, its potential, and a bound on the latter's rounding error."""
    visitor, path = np.full(len(policy), -1), np.empty(len(policy), np.intp)

    def settle(node: int) -> None:
        after = policy[node]
        means[node] = means[after]
        potentials[node] = cost[node] - means[after] + potentials[after]
        size = abs(cost[node]) + abs(means[node]) + abs(potentials[node])
        errors[node] = errors[after] + _ROUNDING * size

    for start in range(len(policy)):
        node, length = start, 0
        while visitor[node] < 0:
            visitor[node], path[length] = start, node
            node, length = policy[node], length + 1
        if visitor[node] == start:  # The path ran into itself, so it ends with a new cycle.
            first = length - 1
            while path[first] != node:
                first -= 1
            # Starting from its lowest node gives a cycle the same bits whenever it is found.
            size, root = length - first, path[first:length].min()
            for place in range(first, length):
                path[place] = root if place == first else policy[path[place - 1]]
            mean = 0.0
            for _ in range(2):  # The second pass corrects the first one's rounding.
                excess = 0.0
                for place in range(first, length):
                    excess += cost[path[place]] - mean
                mean += excess / size if mean < np.inf else 0
            means[root], potentials[root], errors[root] = mean, 0, 0
            for place in range(length - 1, first - 1, -1):
                settle(path[place])
            potentials[root], length = 0, first
        for place in range(length - 1, -1, -1):
            settle(path[place])


@compiled
def _improve(
    starts: np.ndarray,
    targets: np.ndarray,
    cost: np.ndarray,
    means: np.ndarray,
    potentials: np.ndarray,
    errors: np.ndarray,
    policy: np.ndarray,
) -> None:
    """Move each node to an edge that leads to a lower mean, or else to a surely lower potential."""
    for node in range(len(policy)):
        mean, best = means[node], potentials[node] + means[node] - 2 * errors[node]
        for edge in range(starts[node], starts[node + 1]):
            target = targets[edge]
            offer = cost[edge] + potentials[target] + 2 * errors[target]
            if means[target] < mean or (means[target] == mean and offer < best):
                mean, best, policy[node] = means[target], offer, target
