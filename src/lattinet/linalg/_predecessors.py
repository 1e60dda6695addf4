"""The last edge of each best path, worked out from the paths' weights."""

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.product import checked_product
from lattinet._kernels.threads import batches, run
from lattinet.algebra import SEMIRINGS
from lattinet.linalg._operands import costs

NO_NODE = -9999  # SciPy's value, so that its functions can read the result.
_BATCH_ROWS = 256  # Keeps temporary arrays small. Each batch costs a pass over the edges.


def predecessors(edges: np.ndarray, paths: np.ndarray, name: str, n_jobs: int | None) -> np.ndarray:
    """Give a tree of best paths from each node.

    The last edge is the winning index of `paths` times `edges`. Where paths tie, as they do round
    a cycle of no weight, two nodes may each name the other, and those are then attached anew.
    """
    semiring, n = SEMIRINGS[name], len(edges)
    edges, before = np.array(edges, order="C"), np.empty((n, n), np.int32)
    np.fill_diagonal(edges, semiring.identity(edges.dtype) if semiring.shift else semiring.zero)
    edge_costs = costs(edges, semiring)

    def attach(rows: slice) -> None:
        found = checked_product(paths[rows], edges, semiring.unshifted, 1, indexed=True)[1]
        assert found is not None
        before[rows], totals = found, costs(paths[rows], semiring)
        before[rows][totals == np.inf] = NO_NODE
        _attach_to_sources(edge_costs, totals, before[rows], rows.start, semiring.selects)

    if n:
        run(attach, batches(n, n**3 / 16, n_jobs, _BATCH_ROWS), n_jobs)
    return before


def cycle_reached(node: int, links: np.ndarray) -> list[int]:
    """The cycle that following `links` from `node` runs into. It is empty if they end first."""
    trail: dict[int, int] = {}
    while node != NO_NODE and node not in trail:
        trail[node], node = len(trail), int(links[node])
    return [] if node == NO_NODE else list(trail)[trail[node] :]


@compiled
def _attach_to_sources(
    edges: np.ndarray, totals: np.ndarray, before: np.ndarray, first_source: int, selects: bool
) -> None:
    """Correct each row of `before`, so that it leads from every node back to that row's source."""
    n = len(edges)
    attached, detached, slack = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n)
    for row in range(len(totals)):
        cost, parents = totals[row], before[row]
        n_attached, n_detached = _sort_nodes(parents, first_source + row, attached, detached)
        for place in range(n_detached):
            parents[detached[place]], slack[place] = NO_NODE, np.inf
        # A breadth-first search from the attached nodes, along edges that lie on a best path.
        turn = 0
        while n_detached:
            parent, turn = attached[turn], turn + 1
            for place in range(n_detached - 1, -1, -1):
                node, edge = detached[place], edges[parent, detached[place]]
                offer = max(cost[parent], edge) if selects else cost[parent] + edge
                excess = 0.0 if offer <= cost[node] else offer - cost[node]
                if excess < slack[place]:
                    parents[node], slack[place] = parent, excess
                if excess == 0:
                    attached[n_attached], n_attached = node, n_attached + 1
                    n_detached -= 1
                    detached[place], slack[place] = detached[n_detached], slack[n_detached]
            if n_detached and turn == n_attached:  # Rounding hid every tie, so take the nearest.
                place = int(slack[:n_detached].argmin())
                attached[n_attached], n_attached = detached[place], n_attached + 1
                n_detached -= 1
                detached[place], slack[place] = detached[n_detached], slack[n_detached]


@compiled
def _sort_nodes(
    parents: np.ndarray, source: int, attached: np.ndarray, detached: np.ndarray
) -> tuple[int, int]:
    """List the nodes whose parents lead to `source`, and the other nodes that have a parent."""
    seen, to_source = np.zeros(len(parents), np.bool_), np.zeros(len(parents), np.bool_)
    parents[source], seen[source], to_source[source], attached[0] = NO_NODE, True, True, source
    n_attached, n_detached = 1, 0
    for start in range(len(parents)):
        node, trail_start = start, n_detached
        while not seen[node] and parents[node] != NO_NODE:
            seen[node], detached[n_detached], n_detached = True, node, n_detached + 1
            node = parents[node]
        while to_source[node] and n_detached > trail_start:
            n_detached -= 1
            to_source[detached[n_detached]], attached[n_attached] = True, detached[n_detached]
            n_attached += 1
    return n_attached, n_detached
