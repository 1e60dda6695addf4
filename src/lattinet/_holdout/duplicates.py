"""Finding rows that are copies of one another, exactly or but for a little noise.

Rows can also be equal by chance, as in a table of a few categories. Fresh rows will then have
their equals in training too, so those are not duplicates.
"""

import numpy as np

from lattinet._holdout.hashing import hash_rows
from lattinet.columns.scaling import Input, Scaling

_MOST_COPIES = 100  # A commoner row is a state that will come again, such as a machine at rest.
_BEYOND_CHANCE = 20  # Duplicates are this many times as common as in independent columns.
_ROWS_A_CATEGORY = 5  # From here, a category that fixes its whole row is a product, not a copy.

_PROBES = 32  # Rows whose neighbours show whether the table has near duplicates at all.
_GAP = 3.0  # A near duplicate is this many times nearer than the next row.
# A group's size, times its part of any column's variance, is at most this: ten rows may differ
# by 14% of a standard deviation. A larger or looser group is a cluster, which fresh rows will join.
_LOOSEST = 0.2
_MOST_AXES = 16  # A k-d tree is slow in more.
_ROWS_AT_ONCE = 2**13  # Their distances to the probes stay in the cache.


def first_duplicates(values: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Give each row's earliest duplicate, which may be the row itself."""
    rows, hashes = np.arange(len(values)), hash_rows(values)
    if np.diff(np.sort(hashes)).all():
        return _first_near_duplicates(values, is_category)
    _, firsts, kinds, copies = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    distinct = values[firsts]
    copied = _are_copies(distinct, copies, is_category)
    order = firsts.argsort()
    leaders = np.empty_like(firsts)
    leaders[order] = firsts[order][_first_near_duplicates(distinct[order], is_category)]
    return np.where(copied[kinds], leaders[kinds], rows)


def _are_copies(distinct: np.ndarray, copies: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Find the distinct rows whose copies, if any, chance does not explain."""
    n_rows, repeated = copies.sum(), np.flatnonzero(copies > 1)
    expected = np.full(len(repeated), float(n_rows))
    # Rows that recur of themselves have counts at least as uneven as Poisson's.
    tiled = copies.min() > 1 and 4 * copies.var() < copies.mean()
    for column, category in zip(distinct.T, is_category, strict=True):
        levels, codes = np.unique(column, return_inverse=True)
        if (
            category
            and not tiled
            and 0.9 * len(distinct) <= len(levels) <= n_rows / _ROWS_A_CATEGORY
        ):
            return copies == 1
        expected *= np.bincount(codes, copies)[codes[repeated]] / n_rows
        if not is_category.any() and _BEYOND_CHANCE * expected.max() < 1:
            break
    copied = (copies <= _MOST_COPIES) | tiled
    copied[repeated] &= copies[repeated] > _BEYOND_CHANCE * expected
    return copied


def _first_near_duplicates(values: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    rows = np.arange(len(values))
    if (~is_category).sum() < 3 or len(values) < 2 * _PROBES:
        return rows  # In so few numbers or rows, close pairs are usual.
    points = _standardised(values, is_category)
    radius = _duplicate_radius(points)
    if not radius:
        return rows
    groups = _components(points, radius)
    sizes = np.bincount(groups)
    grouped = sizes[groups] > 1
    loosest = 0.0
    for column in points.T:
        deviations = (column - (np.bincount(groups, column) / sizes)[groups])[grouped]
        within = (deviations**2).sum() / max(len(rows) - len(sizes), 1)
        loosest = max(loosest, within / (column.var() or 1))
    tight = (sizes * loosest <= _LOOSEST) & (sizes <= _MOST_COPIES)
    return np.where(tight[groups], np.unique(groups, return_index=True)[1][groups], rows)


def _standardised(values: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Columns in standard deviations, with gaps at the mean, and categories scattered."""
    scaling = Scaling.from_inputs(map(Input, range(values.shape[1])))
    points = scaling.standardized(values[:: len(values) // 1024 + 1]).of(values, 10).T
    points[:, is_category] = np.nan_to_num(2 * np.sin(values[:, is_category] ** 2))
    return points


def _duplicate_radius(points: np.ndarray) -> float:
    """A distance that parts near duplicates from other rows, or 0 if few rows have any."""
    probes = points[np.random.default_rng(0).choice(len(points), _PROBES, replace=False)]
    nearest, reach = [], min(_MOST_COPIES, len(points) // 8) + 1
    for block in np.array_split(points, len(points) // _ROWS_AT_ONCE + 1):
        squares = -2 * probes @ block.T
        squares += np.einsum("ij,ij->i", block, block)
        squares.partition(reach, axis=1)
        nearest.append(squares[:, :reach].copy())
    squares = np.sort(np.hstack(nearest))[:, 1:reach] + (probes**2).sum(axis=1, keepdims=True)
    distances = np.sqrt(squares.clip(1e-5 * points.shape[1]))  # Below this, float32 rounds.
    ratios = distances[:, 1:] / distances[:, :-1]
    beyond = distances[np.arange(_PROBES), ratios.argmax(axis=1) + 1][ratios.max(axis=1) > _GAP]
    return float(np.median(beyond)) / _GAP if 4 * len(beyond) >= _PROBES else 0.0


def _components(points: np.ndarray, radius: float) -> np.ndarray:
    """Number the sets of rows that are linked by steps shorter than `radius`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    n_rows, width = points.shape
    shadow = points
    if width > _MOST_AXES:  # A projection only shortens distances, so the tree loses no duplicate.
        shadow = points @ np.linalg.qr(np.random.default_rng(0).normal(size=(width, _MOST_AXES)))[0]
    found = KDTree(shadow).query(shadow, 5, eps=3, distance_upper_bound=4 * radius)[1]
    found = np.where(found < n_rows, found, np.arange(n_rows)[:, None])
    near = np.stack([np.linalg.norm(points - points[to], axis=1) <= radius for to in found.T], 1)
    links = coo_array((np.ones(near.sum()), (near.nonzero()[0], found[near])), (n_rows, n_rows))
    return connected_components(links, directed=False)[1]
