"""Best paths of any length, by Floyd and Warshall's method in blocks."""

import math
from collections.abc import Iterator
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.product import checked_product, product
from lattinet._kernels.threads import spans
from lattinet._text import count, number
from lattinet.algebra import SEMIRINGS, Semiring, semiring_named
from lattinet.errors import InputError
from lattinet.linalg._labels import has_labels, join, named, square
from lattinet.linalg._operands import are_logical, as_floats, read_square, require_within
from lattinet.linalg._predecessors import NO_NODE, cycle_reached, predecessors

# Nodes in a block. With more, the block's own closure is slow. With fewer, there are more passes
# over the whole matrix.
_BLOCK = 128
_NODES_SHOWN = 20


class CycleError(InputError):
    """A cycle improves any path that goes round it, so no path is best.

    Parameters
    ----------
    cycle : list
        Its nodes in order, as positions or as a frame's labels.
    weight : float
        The sum or product of its edges.
    """

    def __init__(self, cycle: list[Any], weight: float) -> None:
        super().__init__(cycle, weight)
        self.cycle, self.weight = cycle, weight

    def __str__(self) -> str:
        rest = self.cycle[_NODES_SHOWN:]
        stops = [*self.cycle[:_NODES_SHOWN], *[count(len(rest), "more node")] * bool(rest)]
        return (
            f"The cycle {' -> '.join(map(str, [*stops, self.cycle[0]]))} has weight "
            f"{number(self.weight, 12)}, so each turn round it gives a better path, without end. "
            "Change or remove one of its edges."
        )


@overload
def closure(
    a: ArrayLike,
    semiring: str,
    return_predecessors: Literal[False] = ...,
    *,
    n_jobs: int | None = ...,
) -> np.ndarray: ...
@overload
def closure(
    a: ArrayLike, semiring: str, return_predecessors: Literal[True], *, n_jobs: int | None = ...
) -> tuple[np.ndarray, np.ndarray]: ...
def closure(
    a: ArrayLike, semiring: str, return_predecessors: bool = False, *, n_jobs: int | None = None
) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """Give the best path of any length between every two nodes: the Kleene star of `a`.

    Parameters
    ----------
    a : array-like or DataFrame of shape (n, n)
        ``a[i, j]`` is the edge from i to j, or the semiring's zero if there is none. For shortest
        paths that is inf, and 0 is an edge of no length. A pandas frame need not be square: its
        nodes are all the labels of its rows and columns, and the results are frames.
    semiring : str
        As for `matmul`: "min_plus" for shortest paths, "max_min" for widest, and so on.
    return_predecessors : bool
        Also give, at [i, j], the node before j on a best path from i.
    n_jobs : int or None
        Threads to use. None means all cores.

    Returns
    -------
    paths : ndarray of shape (n, n)
        The diagonal is the empty path, which weighs the semiring's one.
    predecessors : ndarray of shape (n, n), only with `return_predecessors`
        As in SciPy, -9999 on the diagonal and where there is no path. A frame has labels, and
        missing values there.

    Raises
    ------
    CycleError
        If some cycle is better than the empty path, such as a negative one in "min_plus".

    Examples
    --------
    >>> from numpy import inf
    >>> from lattinet.linalg import closure
    >>> closure([[0, 4, 9], [inf, 0, 1], [inf, inf, 0]], "min_plus")
    array([[ 0.,  4.,  5.],
           [inf,  0.,  1.],
           [inf, inf,  0.]])
    """
    rules = semiring_named(semiring)
    if has_labels(a):
        return _labelled_closure(a, semiring, return_predecessors, n_jobs)
    a = read_square(a, semiring)
    ensure_room("The closure", len(a), len(a), "Use scipy.sparse.csgraph from a few sources.")
    if rules.combine == "plus":
        require_within(2**53 // max(len(a), 1), a)
    [given] = as_floats(rules, a)
    # A shifted sum, like Lukasiewicz's, is a plain sum of what each edge falls short of `one`.
    shifted = given - rules.shift if rules.shift else given
    for tolerance in _tolerances(shifted, rules):
        edges = _worsened(shifted, rules, tolerance)
        paths, looped = _star(edges, semiring, n_jobs)
        if looped is None:
            break
    if looped is not None:
        # Half as much, so that this cycle still gains when it is summed in another order.
        cycle = _cycle_from(looped, _worsened(given, rules, tolerance / 2), semiring, n_jobs)
        weights = given[cycle, np.roll(cycle, -1)].tolist()
        raise CycleError(cycle, sum(weights) if rules.combine == "plus" else math.prod(weights))
    before = predecessors(edges, paths, semiring, n_jobs) if return_predecessors else None
    if rules.shift:
        paths += rules.shift
        paths = np.where(rules.beats(given, paths), given, paths)
        if before is not None:
            before[paths == rules.zero] = NO_NODE
    paths = paths > 0 if are_logical(rules, a) else paths
    return paths if before is None else (paths, before)


def _labelled_closure(a: ArrayLike, semiring: str, traced: bool, n_jobs: int | None) -> Any:
    values, nodes = square(a, semiring)
    try:
        found = closure(values, semiring, traced, n_jobs=n_jobs)  # type: ignore[call-overload]
    except CycleError as error:
        raise CycleError(nodes[error.cycle].tolist(), error.weight) from None
    axes = [nodes, nodes]
    return (
        (join(found[0], axes), join(named(found[1], nodes), axes)) if traced else join(found, axes)
    )


def _star(edges: np.ndarray, name: str, n_jobs: int | None) -> tuple[np.ndarray, int | None]:
    """Give the best paths, or stop at a node that has a way back better than staying put."""
    semiring, paths = SEMIRINGS[name], np.array(edges, order="C")
    empty_path, loops = semiring.one - semiring.shift, paths.reshape(-1)[:: len(paths) + 1]
    loops[semiring.beats(empty_path, loops)] = empty_path
    name = semiring.unshifted
    for block in spans(len(paths), _BLOCK):
        within = paths[block, block]
        for _ in range(len(within).bit_length()):  # Each squaring doubles the longest path.
            within, shorter = product(within, within, name, 1), within
            if np.array_equal(within, shorter):
                break
        onward = product(within, paths[block], name, n_jobs)
        product(paths[:, block].copy(), onward, name, n_jobs, into=paths)
        if (gains := semiring.beats(loops, empty_path)).any():
            return paths, int(gains.argmax())
    # The two ways along a path round differently. One row rules out most directed graphs.
    if np.array_equal(edges[:1], edges.T[:1]) and np.array_equal(edges, edges.T):
        paths = (np.maximum if semiring.reduce == "max" else np.minimum)(paths, paths.T, order="C")
    return paths, None


def _tolerances(edges: np.ndarray, semiring: Semiring) -> Iterator[float]:
    """The relative errors to allow in the edges, in turn, until no cycle gains."""
    yield 0
    finite, epsilon = edges[np.isfinite(edges)], float(np.finfo(edges.dtype).eps)
    small = np.abs(finite).max(initial=0) <= 2 / epsilon / len(edges)
    if not (semiring.combine == "plus" and small and (finite == np.rint(finite)).all()):
        yield 32 * epsilon  # As in 0.1 + 0.2 - 0.3.
        yield epsilon ** (2 / 3)  # For edges that lost digits in a subtraction, as 100.3 - 100.2.


def _worsened(edges: np.ndarray, semiring: Semiring, tolerance: float) -> np.ndarray:
    """Make each edge a little worse, so that a cycle which gains only by rounding loses."""
    if not tolerance:
        return edges
    sign, sizes = 1 if semiring.reduce == "min" else -1, np.where(np.isinf(edges), 0, abs(edges))
    # A subtraction may leave nothing but its error. The cap keeps one huge edge from hiding gains.
    least = 32 * np.finfo(edges.dtype).eps * min(sizes.max(), 1) * (semiring.combine == "plus")
    with np.errstate(over="ignore"):
        return edges + sign * np.maximum(tolerance * sizes, least)


def _cycle_from(source: int, edges: np.ndarray, name: str, n_jobs: int | None) -> list[int]:
    """Improve paths from `source`, by Bellman and Ford's method, until one runs into itself."""
    semiring, n = SEMIRINGS[name], len(edges)
    best, before = np.full(n, semiring.zero, edges.dtype), np.full(n, NO_NODE)
    best[source], cycle = semiring.one, [source]
    for _ in range(n):
        offers, via, _ = checked_product(best[None], edges, name, n_jobs, indexed=True)
        assert via is not None
        improved = semiring.beats(offers[0], best)
        best[improved], before[improved] = offers[0, improved], via[0, improved]
        if found := cycle_reached(int(improved.argmax()), before):
            cycle = found[::-1]
            break
    return np.roll(cycle, -np.argmin(cycle)).tolist()
