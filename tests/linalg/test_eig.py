from statistics import fmean, geometric_mean

import numpy as np
import pytest

from lattinet.errors import InputError
from lattinet.linalg import closure, eig, matmul
from tests.oracles import semirings as oracle


def assert_solves(a, found, semiring, tolerance=1e-12):
    """The vector is an eigenvector, the cycle attains the value, and no cycle beats it."""
    (value, vector, cycle), rules = found, oracle.SEMIRINGS[semiring]
    assert vector.dtype == a.dtype
    assert (vector != rules.zero).any()
    expected = [oracle.step(value, x, semiring) for x in vector.tolist()]
    np.testing.assert_allclose(matmul(a, vector, semiring), expected, tolerance, tolerance)
    if cycle:
        mean = geometric_mean if "times" in semiring else fmean
        assert mean(a[cycle, np.roll(cycle, -1)]) == pytest.approx(value, tolerance, tolerance)
        assert len(set(cycle)) == len(cycle)
        assert vector[cycle[0]] == rules.one
        closure(a / value if "times" in semiring else a - value, semiring)


@pytest.mark.parametrize("semiring", ["max_plus", "min_plus", "max_times", "min_times"])
def test_equals_a_search_of_all_cycles(semiring):
    rng, rules = np.random.default_rng(0), oracle.SEMIRINGS[semiring]
    mean = geometric_mean if "times" in semiring else fmean
    for _ in range(300):
        n = rng.integers(1, 7)
        a = rng.integers(1, rng.choice([3, 9, 99]), (n, n)) / 10
        a += 0 if "times" in semiring else rng.choice([0, -0.3, 100])
        a[rng.random((n, n)) < rng.choice([0, 0.5, 0.8])] = rules.zero
        found, cycles = eig(a, semiring), list(oracle.cycles(a.tolist(), rules.zero))
        best = rules.reduce(map(mean, cycles), default=rules.zero)
        assert found.value == pytest.approx(best, rel=1e-13, abs=1e-13)
        assert bool(found.cycle) == bool(cycles)
        assert_solves(a, found, semiring)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("degree", [1.2, 4, 200])
def test_the_closure_exists_after_the_value_is_taken_off(degree, offset, dtype):
    rng = np.random.default_rng(1)
    for levels in 4, 10**6:
        a = (rng.integers(0, levels, (200, 200)) / levels * 0.7 + offset).astype(dtype)
        a[rng.random(a.shape) > degree / 200] = -np.inf
        assert_solves(a, eig(a), "max_plus", 300 * float(np.finfo(dtype).eps))


def test_cycles_that_tie_but_for_rounding():
    prices = np.random.default_rng(2).uniform(0, 1000, 150)
    a = prices - prices[:, None] + 10.2
    assert_solves(a, eig(a), "max_plus", 1e-11)


def test_a_reducible_matrix_gives_its_best_cycle_and_the_nodes_that_lead_there():
    a = np.full((4, 4), -np.inf)
    a[[0, 0, 1, 1, 2], [0, 1, 1, 2, 2]] = 1, 9, 5, 9, 2
    value, vector, cycle = eig(a)
    assert (value, vector.tolist(), cycle) == (5, [4, 0, -np.inf, -np.inf], [1])
    assert eig(np.zeros((0, 0))).value == -np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]],), "square"),
        (([[1]], "max_min"), "eig takes max_plus"),
        (([[1, np.nan], [1, 1]],), "row 0, column 1: NaN"),
        (([[1, np.inf], [1, 1]],), "row 0, column 1: inf .* max_plus takes -inf"),
        (([[-1]], "max_times"), "outside max_times"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        eig(*arguments)
