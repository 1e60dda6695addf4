import pickle
from functools import reduce

import numpy as np
import pytest
from scipy.sparse import csgraph

from lattinet.errors import InputError
from lattinet.linalg import CycleError, _closure, closure
from tests.oracles import semirings as oracle

# No cycle of these gains. Many are level, which is where predecessors can go round in circles.
EDGES = {
    "max_plus": [0, 0, -1, -2.5],
    "min_plus": [0, 0, 1, 2.5],
    "max_min": [-1, 1, 2, np.inf],
    "min_max": [1, -1, -2, -np.inf],
    "max_times": [1, 1, 0.5, 0.25],
    "min_times": [1, 1, 2, 4],
    "max_lukasiewicz": [1, 1, 0.75, 0.5],
}


def graph(rng, weights, zero, degree):
    return np.where(rng.random(weights.shape) < degree / len(weights), weights, zero)


def assert_trees(a, paths, before, semiring, sources, tolerance=0.0):
    """Each chain of predecessors leads back to its source, along a path of the stated weight."""
    rules = oracle.SEMIRINGS[semiring]
    for source in sources:
        for target in range(len(a)):
            if source == target or paths[source, target] == rules.zero:
                assert before[source, target] == -9999
                continue
            node, edges = target, []
            while node != source:
                edges.append(a[before[source, node], node])
                node = before[source, node]
                assert len(edges) < len(a)
            weight = reduce(lambda x, y: oracle.step(x, y, semiring), edges)
            assert weight == pytest.approx(paths[source, target], rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("semiring", oracle.SEMIRINGS)
@pytest.mark.parametrize(("n", "degree"), [(1, 1), (2, 1), (8, 2), (25, 1.5), (33, 4)])
def test_equals_the_oracle(monkeypatch, semiring, n, degree):
    monkeypatch.setattr(_closure, "_BLOCK", 8)
    rng = np.random.default_rng(n)
    a = graph(rng, rng.choice(EDGES[semiring], (n, n)), oracle.SEMIRINGS[semiring].zero, degree)
    paths, before = closure(a, semiring, True)
    assert paths.tolist() == oracle.closure(a.tolist(), semiring)
    assert_trees(a, paths, before, semiring, range(n))


@pytest.mark.parametrize("degree", [1.5, 6, 300])
def test_equals_scipy_with_negative_edges_on_any_number_of_threads(degree):
    rng, n = np.random.default_rng(0), 300
    heights = rng.integers(0, 50, n)
    a = graph(rng, rng.integers(1, 99, (n, n)) + heights - heights[:, None], np.inf, degree)
    paths, before = closure(a, "min_plus", True, n_jobs=3)
    edges = csgraph.csgraph_from_dense(a, null_value=np.inf)
    assert np.array_equal(paths, csgraph.floyd_warshall(edges))
    assert np.array_equal((paths, before), closure(a, "min_plus", True, n_jobs=1))
    assert_trees(a, paths, before, "min_plus", [0, 150, 299])


def test_a_path_through_every_node():
    order = np.random.default_rng(0).permutation(300)
    for nodes in order, np.arange(300):
        a = np.full((300, 300), np.inf)
        a[nodes[:-1], nodes[1:]] = 1
        assert closure(a, "min_plus")[nodes[0], nodes].tolist() == list(range(300))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rounded_distances_with_repeated_points_are_symmetric_and_have_paths(dtype):
    rng = np.random.default_rng(1)
    points = rng.random((50, 2)).repeat(3, axis=0)[rng.permutation(150)]
    a = np.linalg.norm(points[:, None] - points, axis=2).astype(dtype)
    a[a > 0.3] = np.inf
    paths, before = closure(a, "min_plus", True)
    assert paths.dtype == dtype
    assert np.array_equal(paths, paths.T)
    assert_trees(a, paths, before, "min_plus", range(0, 150, 7), 20 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("semiring", ["min_plus", "max_plus", "max_times", "min_times"])
def test_cycles_that_gain_only_by_rounding_are_level(semiring):
    prices = np.random.default_rng(2).uniform(1, 9, 300)
    a = prices / prices[:, None] if "times" in semiring else prices - prices[:, None]
    paths, before = closure(a, semiring, True)
    np.testing.assert_allclose(paths, a, rtol=1e-13)
    assert_trees(a, paths, before, semiring, [0, 299], 1e-12)


@pytest.mark.parametrize("length", [1, 2, 5, 290])
@pytest.mark.parametrize(
    ("semiring", "level", "gain"),
    [
        ("min_plus", 0, -1e-9),
        ("max_plus", 0, np.inf),
        ("max_times", 1, 1.001),
        ("min_times", 1, 0.5),
    ],
)
def test_an_endless_cycle_is_named(semiring, level, gain, length):
    rng, n = np.random.default_rng(length), 300
    worse = EDGES[semiring][-1]
    a = graph(rng, np.full((n, n), worse), oracle.SEMIRINGS[semiring].zero, 3)
    nodes = rng.permutation(n)[:length]
    a[nodes, np.roll(nodes, -1)] = [gain] + [level] * (length - 1)
    with pytest.raises(CycleError) as refusal:
        closure(a, semiring)
    error = pickle.loads(pickle.dumps(refusal.value))
    edges = a[error.cycle, np.roll(error.cycle, -1)]
    assert error.weight == reduce(oracle.SEMIRINGS[semiring].combine, edges) == gain
    assert len(set(error.cycle)) == len(error.cycle)
    assert len(str(error)) < 300


def test_the_cycle_named_is_not_one_that_gains_only_by_rounding():
    a = np.full((9, 9), np.inf)
    a[[0, 1, 2], [1, 2, 0]] = -0.1, -0.2, 0.3
    a[[0, 3, 4, 5, 6, 7, 8], [3, 4, 5, 6, 7, 8, 0]] = -1
    with pytest.raises(CycleError, match="has weight -7,"):
        closure(a, "min_plus")


@pytest.mark.parametrize(
    ("a", "value"),
    [
        ([[1, 10.1], [10.3, 1]], 10.2),
        ([[-np.inf, 1000.1], [1000.7, -np.inf]], 1000.4),
        ([[0.1 + 0.2, 0], [0, 0]], 0.3),
    ],
)
def test_a_cycle_that_gains_by_a_subtractions_rounding_is_level(a, value):
    level = np.array(a) - value
    assert max(level[0, 0], level[0, 1] + level[1, 0]) > 0
    expected = [[0, level[0, 1]], [level[1, 0], 0]]
    np.testing.assert_allclose(closure(level, "max_plus"), expected, rtol=1e-10)


def test_a_huge_edge_does_not_hide_a_gain():
    with pytest.raises(CycleError, match="0 -> 1 -> 0"):
        closure([[1e30, 0.5], [-0.500001, 1e30]], "min_plus")


def test_a_small_gain_in_whole_numbers_is_never_taken_for_rounding():
    a = np.array([[0, 10**6, np.inf], [np.inf, 0, -(10**6)], [-1, np.inf, 0]], np.float32)
    with pytest.raises(CycleError, match="cycle 0 -> 1 -> 2 -> 0 has weight -1,"):
        closure(a, "min_plus")


def test_types():
    links = np.eye(3, k=1, dtype=bool)
    reached, before = closure(links, "max_min", True)
    assert reached.dtype == bool
    assert np.array_equal(reached, np.triu(np.ones((3, 3))))
    assert before[:, 2].tolist() == [1, 1, -9999]
    assert before[2, 0] == -9999
    assert closure(np.array([[9, 200], [250, 9]], np.uint8), "min_plus").tolist() == [
        [0, 200],
        [250, 0],
    ]
    assert [x.shape for x in closure(np.zeros((0, 0)), "min_plus", True)] == [(0, 0)] * 2


def test_the_input_is_left_as_it_was():
    a = np.array([[5.0, 1, 9], [9, 5, 1], [1, 9, 5]])
    kept = a.copy()
    closure(a, "min_plus", True)
    assert np.array_equal(a, kept)


@pytest.mark.parametrize(
    ("a", "semiring", "message"),
    [
        ([[1, 2]], "min_plus", "square"),
        ([[0, np.nan], [1, 0]], "min_plus", "row 0, column 1: NaN"),
        ([[0, 1], [-1, 0]], "max_times", "row 1, column 0: -1 is outside"),
        ([[0, 2**53], [1, 0]], "min_plus", "would be rounded"),
        (np.ma.masked_equal([[0, 1], [1, 0]], 1), "min_plus", "mask"),
    ],
)
def test_refusals(a, semiring, message):
    with pytest.raises(InputError, match=message):
        closure(a, semiring)
