import numpy as np
import pytest

from lattinet.errors import InputError
from lattinet.linalg import matmul, solve
from tests.oracles import semirings as oracle

every_semiring = pytest.mark.parametrize("semiring", oracle.SEMIRINGS)


def values_and_candidates(semiring):
    """Values to draw from, and every solution that they can lead to."""
    if semiring == "max_lukasiewicz":
        return [np.arange(5) / 4] * 2
    if "times" in semiring:
        return [0, -0.0, 0.5, 1, 2, np.inf], [0, *2.0 ** np.arange(-2, 3), np.inf]
    return [-np.inf, -1, 0, 2, np.inf], [-np.inf, *range(-3, 4), np.inf]


@every_semiring
def test_is_the_best_solution_with_zeros_and_infinities(semiring):
    rng, (values, candidates) = np.random.default_rng(0), values_and_candidates(semiring)
    for m in [1] * 9 + [2, 3] * 9:
        a, b = rng.choice(values, (m, 20)), rng.choice(values, m)
        expected = oracle.solve(a.tolist(), b.tolist(), semiring, np.array(candidates).tolist())
        assert solve(a, b, semiring).tolist() == expected


@pytest.mark.parametrize(
    ("semiring", "dtype"),
    [*[(name, "float64") for name in oracle.SEMIRINGS], ("max_plus", "float32")],
)
def test_rounding_never_breaks_the_bound(semiring, dtype):
    rng = np.random.default_rng(1)
    a, x = (rng.random(shape, dtype) for shape in ((40, 70), (70, 30)))
    if semiring.endswith("plus"):
        a, x = a - 0.5, (x - 0.5) * 10
    b = np.nextafter(matmul(a, x, semiring), 0.5)
    found = solve(a, b, semiring)
    reached = matmul(a, found, semiring)
    assert found.dtype == dtype
    assert (reached <= b if semiring.startswith("max") else reached >= b).all()
    if not semiring.endswith(("min", "max")):
        np.testing.assert_allclose(reached, b, atol=50 * np.finfo(dtype).eps)


def test_layouts_and_stacks():
    rng = np.random.default_rng(2)
    a, b = rng.integers(-9, 9, (3, 40, 50)) / 4, rng.integers(-9, 9, (2, 1, 40, 2)) / 4
    expected = (b[..., None, :] - a[..., None]).min(axis=-3)
    assert np.array_equal(solve(a, b), expected)
    assert np.array_equal(solve(a, b[0, 0, :, 0]), expected[0, :, :, 0])
    assert np.array_equal(solve(np.asfortranarray(a[0]), b[0, 0]), expected[0, 0])
    assert np.array_equal(solve(a[0, :, :1], b[0, 0].copy("F")), expected[0, 0, :1])


def test_whole_numbers_are_exact_and_unsigned_ones_do_not_wrap():
    for dtype in np.uint8, np.uint64:
        a, b = np.array([[200, 0]], dtype), np.array([3], dtype)
        assert solve(a, b).tolist() == solve(a, b, "min_plus").tolist() == [-197, 3]
        assert solve(a, b, "max_times").tolist() == [3 / 200, np.inf]
        assert solve(a, b, "max_min").tolist() == [3, np.inf]
    assert solve([[1]], [2**60]).tolist() == [2**60 - 1]
    assert solve([[True, False]], [False], "max_min").tolist() == [False, True]


@pytest.mark.parametrize("semiring", ["max_min", "min_max", "max_times", "max_lukasiewicz"])
def test_a_fuzzy_relation_equation_gets_its_best_solution_from_0_to_1(semiring):
    rng, grades = np.random.default_rng(3), np.array([0, 0.25, 0.5, 1])
    for _ in range(50):
        a, x = rng.choice(grades, (2, 4)), rng.choice(grades, 4)
        b = matmul(a, x, semiring)
        expected = oracle.solve(a.tolist(), b.tolist(), semiring, (np.arange(65) / 64).tolist())
        assert solve(a, b, semiring).tolist() == expected


def test_a_solution_that_needs_values_above_1_keeps_them():
    assert solve([[0.25]], [0.5], "max_times") == 2


def test_no_equations_bound_nothing():
    assert solve(np.zeros((0, 2)), []).tolist() == [np.inf] * 2
    assert solve(np.zeros((0, 1)), [], "min_times").tolist() == [0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [1, 2]), "Cannot solve with shapes"),
        (([1], [1]), "Cannot solve with shapes"),
        (([[1]], 1), "Cannot solve with shapes"),
        (([[1]], [np.nan]), "b, row 0, column 0: NaN"),
        (([[-1]], [1], "max_times"), "outside max_times"),
        (([[-(2**62)]], [2**62]), "overflow"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        solve(*arguments)
