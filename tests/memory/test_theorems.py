"""The LEMAM paper's theorems, and agreement with the formulas, on generated memories."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from lattinet import AutoassociativeMemory, HeteroassociativeMemory
from tests.oracles import morphological as oracle

sides = st.sampled_from("WM")
classic = st.sampled_from(["difference", "ratio", "log"])
any_algebra = st.sampled_from(list(oracle.ALGEBRAS))
# Few distinct values make ties, and so perfect recalls, common.
values = st.sampled_from([2.0, 3.0, 4.0, 8.0, 9.0, 16.0]) | st.integers(15, 200).map(
    lambda n: n / 10
)


@st.composite
def tables(draw, elements=values):
    """Inputs, targets, and probes shaped like the inputs."""
    rows, inputs, outputs = (draw(st.integers(1, 5)) for _ in range(3))
    return [
        draw(arrays(float, (rows, width), elements=elements)) for width in (inputs, outputs, inputs)
    ]


def at_most(a, b, side):
    """a <= b for side W, and a >= b for side M, up to rounding."""
    return np.all((a <= b if side == "W" else a >= b) | np.isclose(a, b, rtol=1e-9))


@given(tables(), any_algebra, sides)
def test_matches_the_formulas(data, algebra, side):
    X, Y, Z = data
    memory = HeteroassociativeMemory(algebra, side).fit(X, Y)
    weights = oracle.weights(X, Y, algebra, side)
    assert_allclose(memory.weights_, weights, rtol=1e-9, atol=1e-12)
    assert_allclose(
        memory.recall(Z), oracle.recall(weights, Z, algebra, side), rtol=1e-9, atol=1e-12
    )


@settings(max_examples=300)
@given(tables(values | st.just(np.nan)), any_algebra, sides)
def test_matches_the_formulas_with_missing_cells(data, algebra, side):
    X, Y, Z = data
    memory = HeteroassociativeMemory(algebra, side).partial_fit(X, Y)
    expected = oracle.recall(oracle.weights(X, Y, algebra, side), Z, algebra, side)
    assert_allclose(memory.recall(Z), expected, rtol=1e-9, atol=1e-12)


@given(tables(values | st.just(np.nan)), classic, sides, st.booleans())
def test_autoassociative_matches_the_formulas(data, algebra, side, fill):
    X, _, Z = data
    memory = AutoassociativeMemory(algebra, side, fill_missing=fill).fit(X)
    expected = oracle.recall(oracle.weights(X, X, algebra, side), Z, algebra, side)
    expected = (np.fmax if side == "W" else np.fmin)(expected, Z)
    if not fill:
        expected[np.isnan(Z)] = np.nan
    assert_allclose(memory.recall(Z), expected, rtol=1e-9, atol=1e-12)


@given(tables(st.sampled_from([1.0, 1.0, 2.0, 5.0])), sides)
def test_targets_and_probes_of_one(data, side):
    X, Y, Z = data
    memory = HeteroassociativeMemory("log", side).fit(X + 1, Y)
    weights = oracle.weights(X + 1, Y, "log", side)
    expected = oracle.recall(weights, Z, "log", side)
    assert_allclose(memory.weights_, weights, rtol=1e-9)
    assert_allclose(memory.recall(Z), expected, rtol=1e-9)
    assert np.array_equal(memory.recalls(Z, Y), np.isclose(expected, Y).all(axis=1))


@given(tables(), any_algebra, sides)
def test_bound(data, algebra, side):
    X, Y, _ = data
    assert at_most(HeteroassociativeMemory(algebra, side).fit(X, Y).recall(X), Y, side)


@given(tables(), classic, sides)
def test_theorem_1_optimality(data, algebra, side):
    X, seeds, _ = data
    rival = np.array(oracle.weights(X, seeds + 20, algebra, side))
    Y = np.array(oracle.recall(rival, X, algebra, side))
    if algebra == "difference" or Y.min() > 1:
        memory = HeteroassociativeMemory(algebra, side).fit(X, Y)
        assert at_most(rival, memory.weights_, side)
        assert_allclose(memory.recall(X), Y, rtol=1e-9)


@given(tables(), any_algebra, sides)
def test_theorem_2_perfect_recall(data, algebra, side):
    X, Y, _ = data
    memory = HeteroassociativeMemory(algebra, side).fit(X, Y)
    own = np.array([oracle.weights([x], [y], algebra, side) for x, y in zip(X, Y, strict=True)])
    touches = np.isclose(own, memory.weights_, rtol=1e-11, atol=1e-13).any(axis=2)
    assert np.array_equal(np.isclose(memory.recall(X), Y, rtol=1e-11, atol=0), touches)


@given(tables(st.floats(1, 1e300, exclude_min=True)), classic, sides)
def test_theorem_3_capacity_bit_for_bit(data, algebra, side):
    X = data[0]
    assert AutoassociativeMemory(algebra, side).fit(X).recall(X).tobytes() == X.tobytes()


@given(tables(st.floats(-1e300, 1e300) | st.just(np.nan)), sides)
def test_theorem_3_on_any_finite_values(data, side):
    X = data[0]
    assert AutoassociativeMemory(side=side).fit(X).recall(X).tobytes() == X.tobytes()


@given(tables(), classic, sides)
def test_theorem_4_one_step(data, algebra, side):
    X, _, Z = data
    memory = AutoassociativeMemory(algebra, side).fit(X)
    once = memory.recall(Z)
    assert np.all(once >= Z if side == "W" else once <= Z)
    assert_allclose(memory.recall(once), once, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("side", "WM")
@pytest.mark.parametrize("algebra", oracle.ALGEBRAS)
def test_theorem_5_diagnose_agrees_with_recall(algebra, side):
    rng, verdicts = np.random.default_rng(5), []
    for trial in range(400):
        rows, inputs, outputs = rng.integers(1, 5, 3)
        X, Y = (rng.integers(30, 90, (rows, width)) / 10 for width in (inputs, outputs))
        if trial % 2 and algebra in ("difference", "ratio", "log"):
            memory, Y = AutoassociativeMemory(algebra, side).fit(X), X
        else:
            memory = HeteroassociativeMemory(algebra, side).fit(X, Y)
        Y = np.tile(Y, (3, 1))
        Z = np.tile(X, (3, 1)) + rng.choice([-0.7, 0, 0, 0, 0, 0.7], (3 * rows, inputs))
        gaps = (memory.recall(Z) - Y) * (1 if side == "W" else -1)
        for record, gap in zip(memory.diagnose(Z, Y), gaps, strict=True):
            assert record.recalled == np.all(np.abs(gap) < 1e-9)
            assert bool(record.past_limit) == np.any(gap > 1e-9)
            assert len(record.unsupported) == np.sum(gap < -1e-9)
            verdicts.append(record.recalled)
    assert 0.15 < np.mean(verdicts) < 0.85


@pytest.mark.parametrize("side", "WM")
def test_complex_memory_with_tied_real_parts(side):
    rng = np.random.default_rng(3)
    for _ in range(600):
        X, Y, Z = (rng.integers(0, 8, (3, 4, 3)) + 1j * rng.integers(-30, 30, (3, 4, 3))) / 10
        auto = AutoassociativeMemory("complex", side).fit(X)
        assert np.array_equal(auto.recall(X), X)
        assert np.array_equal(
            auto.weights_, AutoassociativeMemory("complex", side).fit(X[::-1]).weights_
        )
        assert_allclose(auto.recall(Z), oracle.complex_recall(X, X, Z, side), atol=1e-12)
        hetero = (
            HeteroassociativeMemory("complex", side).fit(X[:2], Y[:2]).partial_fit(X[2:], Y[2:])
        )
        assert_allclose(hetero.recall(Z), oracle.complex_recall(X, Y, Z, side), atol=1e-12)


@pytest.mark.parametrize(
    ("algebra", "second"), [("sum", 1), ("product", 4 / 3), ("power", 1.26186)]
)
def test_theorem_3_fails_for_the_falling_algebras(algebra, second):
    X = [[2], [3]]
    assert_allclose(
        HeteroassociativeMemory(algebra).fit(X, X).recall(X), [[2], [second]], rtol=1e-5
    )
