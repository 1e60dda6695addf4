"""Clusters of a map's units."""

import numpy as np
from scipy.cluster.hierarchy import fcluster
from scipy.sparse import csr_array
from sklearn.cluster import ward_tree

from lattinet.competitive._grid import Grid

# More clusters than this are hard to tell apart by colour, so they have to be asked for.
_MOST_CHOSEN = 8


def cluster(
    units: np.ndarray, hits: np.ndarray, grid: Grid | None, n_clusters: int | None
) -> np.ndarray:
    """Join units by Ward's method. On a `grid` only clusters that touch can join."""
    n_units, links = len(units), None
    if n_units == 1:
        return np.zeros(1, np.intp)
    if grid is not None:
        pairs = np.arange(n_units).repeat(grid.neighbours.shape[1]), grid.neighbours.ravel()
        links = csr_array((np.ones(grid.neighbours.size), pairs))
    # Ward's sums of squares lose their digits far from the origin.
    units = units - units.mean(axis=0)
    merges = ward_tree(units, connectivity=links)[0]
    # With links, a later merge can cost less than an earlier one. So its height is its turn.
    tree = np.column_stack([merges, np.arange(n_units - 1), np.zeros(n_units - 1)])
    if n_clusters is None:
        n_clusters = max(
            range(2, min(_MOST_CHOSEN + 1, n_units // 2 + 1)),
            key=lambda n: _variance_ratio(units, hits, fcluster(tree, n, "maxclust") - 1),
            default=1,
        )
    found = fcluster(tree, n_clusters, "maxclust")
    _, firsts, codes = np.unique(found, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[codes]


def _variance_ratio(units: np.ndarray, hits: np.ndarray, clusters: np.ndarray) -> float:
    """Calinski and Harabasz's index, with each unit weighted by its rows.

    A map strings idle units between its clusters, and unweighted they would look like more.
    """
    members = (clusters == np.arange(clusters.max() + 1)[:, None]) * hits
    means = members @ units / members.sum(axis=1, keepdims=True).clip(1)
    within = hits @ np.square(units - means[clusters]).sum(axis=1)
    total = hits @ np.square(units - hits @ units / max(hits.sum(), 1)).sum(axis=1)
    between = (total - within) * (len(units) - len(means)) / (len(means) - 1)
    return between / (within + 1e-12 * total) if total else 0.0
