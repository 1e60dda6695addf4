import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

import lattinet
from benchmarks import damages
from lattinet import InputError, RobustMemory
from lattinet._kernels.approximations import exp, log
from lattinet._kernels.lanes import load, store
from lattinet.memory.robust import _grid
from tests.contract import assert_passes_checks


@pytest.fixture(scope="module")
def patches():
    return damages.sample_patches(1000, 24, np.random.default_rng(7))


@pytest.fixture(scope="module")
def memory(patches):
    return RobustMemory().fit(patches)


def _share_right(memory, X, damage, tolerance=1e-12):
    errors = memory.recall(damage(X, np.random.default_rng(0))) - X
    return np.mean(np.sqrt(np.mean(errors**2, axis=1)) < tolerance)


def test_estimator_checks():
    assert_passes_checks(RobustMemory())


@pytest.mark.parametrize("kind", damages.STANDARD)
def test_restores_patches(memory, patches, kind):
    assert _share_right(memory, patches[:100], damages.STANDARD[kind], 0.02) >= 0.95


@pytest.mark.parametrize("kind", sorted(set(damages.FURTHER) - {"half covered, Gaussian 0.1"}))
def test_restores_patches_after_further_damage(memory, patches, kind):
    nearest = copy.copy(memory).set_params(strangers="nearest")
    assert _share_right(nearest, patches[:100], damages.FURTHER[kind], 0.02) >= 0.85


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("kind", damages.TABULAR)
def test_restores_tables_whose_columns_differ_in_scale(load, kind):
    X = load().data
    assert _share_right(RobustMemory(strangers="nearest").fit(X), X, damages.TABULAR[kind]) >= 0.9


@pytest.mark.parametrize("kind", damages.BINARY)
def test_restores_bits(kind):
    X = np.random.default_rng(1).integers(2, size=(100, 400))
    for strangers, least in ("nearest", 0.98), ("keep", 0.95):
        memory = RobustMemory(strangers=strangers).fit(X)
        assert _share_right(memory, X, damages.BINARY[kind]) >= least


@pytest.mark.parametrize(("scale", "shift"), [(255, 0), (1e-200, 0), (1e290, 0), (1, -1e6)])
def test_the_scale_of_the_values_does_not_matter(patches, scale, shift):
    X, rng = patches[:200], np.random.default_rng(0)
    Z = damages.STANDARD["Gaussian 0.1, salt and pepper 30%"](X, rng)
    found, _ = RobustMemory().fit(scale * X + shift).identify(scale * Z + shift)
    assert np.array_equal(found, RobustMemory().fit(X).identify(Z)[0])


_CELLS = st.sampled_from([0, -0.0, 1, 255, 0.1, np.nan, 5e-324]) | st.floats(-1e300, 1e300)


@given(st.data(), st.integers(1, 20), st.sampled_from([1, 3, 20]))
def test_stored_patterns_return_themselves_and_any_probe_gets_an_answer(data, size, width):
    X, Z = data.draw(arrays(float, (2, size, width), elements=_CELLS))
    memory = RobustMemory().fit(X)
    assert np.array_equal(memory.recall(X), X, equal_nan=True)
    assert (memory.identify(X)[1] == 1000).all()
    found, evidence = memory.identify(Z)
    assert np.isfinite(evidence).all()
    assert ((found >= 0) & (found < size)).all()


@pytest.mark.parametrize("width", [10, 600, 20_000])
@pytest.mark.parametrize("step", [0.3, 1e-12])
def test_one_intact_cell_tells_near_duplicates_apart(width, step):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.random((5, width)), 2, axis=0)
    X[1::2, 3] += step
    Z = X.copy()
    Z[:, width // 2 :] = np.nan
    Z[:, 0] = 0
    assert RobustMemory().fit(X).identify(Z)[0].tolist() == list(range(10))


def test_a_repeated_pattern_gives_its_first_index():
    X = load_wine().data[[0, 1, 0, 1]]
    memory = RobustMemory().fit(X)
    assert memory.identify(np.vstack([X, X * 1.01]))[0].tolist() == [0, 1] * 4
    assert "2 of them distinct" in memory.describe()[0]


def test_full_size_images_survive_heavy_damage():
    rng = np.random.default_rng(0)
    X = damages.sample_patches(20, 256, rng)
    memory = RobustMemory().fit(X)
    for damage in (damages.salt_and_pepper(0.95), damages.replace(0.99, np.nan)):
        assert _share_right(memory, X, damage) == 1


@pytest.mark.parametrize("load", [load_digits, load_breast_cancer])
def test_evidence_above_zero_marks_stored_patterns(load):
    rng = np.random.default_rng(0)
    X = rng.permutation(load().data)[:500]
    _, evidence = RobustMemory().fit(X[:300]).identify(X + rng.normal(0, 0.1, X.shape) * X.std(0))
    assert np.mean(evidence[:300] > 0) > 0.85
    assert np.mean(evidence[300:] > 0) < 0.02


def test_noise_and_empty_rows_are_not_recognised(memory):
    Z = np.random.default_rng(0).random((50, 576))
    Z[0] = np.nan
    assert not any(record.recognised for record in memory.explain(Z))


def test_explain_names_the_pattern_and_the_damage(memory, patches):
    holed = np.r_[np.nan, 2, patches[5, 2:]]
    records = memory.explain([patches[3], holed, 0.5 * patches[8] + 0.1])
    assert str(records[0]) == "Row 0: stored pattern 3, undamaged."
    assert records[1].reason.startswith("stored pattern 5 with 1 cell changed and 1 cell missing")
    table = pd.DataFrame(records)
    assert table["pattern"].tolist() == [3, 5, 8]
    assert table["recognised"].all()
    assert table["damage"][2] == "a change of tone"


def test_an_answer_depends_on_its_own_row_alone(memory, patches):
    rng = np.random.default_rng(0)
    Z = np.vstack([damage(patches[:4], rng) for damage in damages.STANDARD.values()])
    together = np.column_stack(memory.identify(Z))
    alone = np.vstack([np.column_stack(memory.identify(z[None])) for z in Z])
    assert np.array_equal(together, alone)
    for n_jobs in 1, 3:
        other = RobustMemory(n_jobs=n_jobs).fit(patches)
        assert np.array_equal(np.column_stack(other.identify(Z[::-1]))[::-1], together)


def test_partial_fit_equals_fit():
    X = load_digits().data[:300]
    X[100, 0], X[200, 0], X[250, 0] = 300, 0.5, 0.1
    whole, pieces = RobustMemory().fit(X), RobustMemory()
    for start in range(0, 300, 7):
        pieces.partial_fit(X[start : start + 7])
        assert len(pieces._chunks) < 8
        if start == 140:
            assert pieces.identify(X[146:147])[0] == 146
    assert np.array_equal(pieces.patterns_, X)
    assert np.array_equal(pieces.identify(X + 0.5), whole.identify(X + 0.5))


def test_the_memory_owns_its_patterns():
    X = np.array([[1, 2], [3, 4]], np.uint8)
    memory = RobustMemory().fit(X)
    X[:] = 0
    copy.copy(memory).partial_fit([[5, 6]])
    with pytest.raises(InputError, match="row 0, column 1"):
        memory.partial_fit([[1, np.inf]])
    assert memory.patterns_.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("scale", [1.0, 1 / 255, np.float32(1 / 255), 257.0])
def test_eight_bit_images_are_saved_at_their_own_size(scale, tmp_path):
    X = np.random.default_rng(0).integers(256, size=(100, 1024), dtype=np.uint8) * scale
    lattinet.save(RobustMemory().fit(X), tmp_path / "memory.npz")
    assert (tmp_path / "memory.npz").stat().st_size < 1.1 * X.size
    assert np.array_equal(lattinet.load(tmp_path / "memory.npz").recall(X), X)


@pytest.mark.parametrize(
    "state",
    [
        {"stored": np.empty((0, 2))},
        {"stored": np.array([[np.inf, 0]])},
        {"stored": np.array([[0, 2]], np.uint8), "levels": np.zeros(2)},
        {"stored": np.ones((1, 2)), "other_shapes": np.array([[0, 2, 2, 0]])},
        {
            "stored": np.ones((1, 2)),
            "other_shapes": np.array([[1, 1, 1, 0]]),
            "other_values": np.ones(1),
        },
        {"stored": np.ones((1, 2)), "pattern_names_": np.array([3])},
    ],
)
def test_an_unsafe_state_is_refused(state):
    with pytest.raises(InputError):
        RobustMemory()._import_state(state | {"n_features_in_": 2})


@pytest.mark.parametrize("shape", [(24, 24, 1), (12, 30, 1), (16, 20, 3)])
def test_the_shape_of_images_is_inferred(shape):
    photograph = damages.load_sample_images().images[1].astype(float)
    height, width, channels = shape
    images = [
        photograph[top : top + height, top : top + width, :channels] for top in range(99, 300)
    ]
    assert _grid.infer_shape(np.reshape(images, (len(images), -1))) == shape


def test_vector_exp_and_log_are_as_close_as_they_claim():
    @njit
    def apply(values, out):
        for row in range(len(values)):
            store(out[0], row, exp(load(values, row)))
            store(out[1], row, log(load(out[0], row)))

    values = np.linspace(-79, 79, 16_000, dtype=np.float32).reshape(-1, 16)
    out = np.empty((2, *values.shape), np.float32)
    apply(values, out)
    assert np.allclose(out[0], np.exp(values), rtol=2e-4, atol=0)
    assert np.allclose(out[1], np.log(out[0], dtype=float), rtol=0, atol=1e-5)


def test_a_gap_in_a_stored_pattern_keeps_the_probes_value():
    whole = np.random.default_rng(0).random((30, 40))
    stored = whole.copy()
    stored[3, 5] = np.nan
    np.testing.assert_array_equal(RobustMemory().fit(stored).recall(whole[3:4]), whole[3:4])
