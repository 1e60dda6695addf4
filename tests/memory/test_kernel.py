import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from lattinet import InputError, KernelMemory
from tests.contract import InDomain, assert_passes_checks
from tests.oracles import related as oracle


class OneHotKernel(InDomain, KernelMemory):
    def into_domain(self, values):
        return values if values.ndim < 2 or not values.size else _one_hot(values)


def _one_hot(values):
    return np.eye(values.shape[1])[np.nan_to_num(values).argmax(axis=1)]


def _with_private_bits(rng, n_patterns, extra):
    bits = np.hstack([np.eye(n_patterns, dtype=int), rng.integers(2, size=(n_patterns, extra))])
    return bits[:, rng.permutation(bits.shape[1])]


def test_estimator_checks():
    assert_passes_checks(OneHotKernel())


def test_the_worked_example(golden):
    example = golden["kernel_method"]
    for memory in KernelMemory(), KernelMemory(heteroassociative=True):
        memory.fit(example["X"], example["Y"])
        assert memory.kernel_.tolist() == example["Z"]
        assert memory.recall(example["probes"]).tolist() == example["recall"]


@given(st.integers(2, 6), st.integers(0, 8), st.integers(0, 999))
def test_bits_match_the_oracle_and_survive_noise_that_spares_the_keys(n_patterns, extra, seed):
    rng = np.random.default_rng(seed)
    X, Y = _with_private_bits(rng, n_patterns, extra), rng.integers(2, size=(n_patterns, 4))
    memory = KernelMemory(heteroassociative=True).fit(X, Y)
    kernel, Z = memory.kernel_.tolist(), rng.integers(-1, 3, size=X.shape)
    expected = [oracle.kernel_recall(kernel, kernel, Y.tolist(), z) for z in Z.tolist()]
    assert memory.predict(Z).tolist() == expected
    Z = rng.integers(2, size=X.shape)
    Z[:, memory.keys_] = X[:, memory.keys_]
    assert np.array_equal(memory.predict(Z), Y)


def test_real_patterns_match_the_oracle_or_name_the_first_without_a_kernel():
    rng, outcomes = np.random.default_rng(0), []
    for trial in range(400):
        X = np.unique(rng.integers(2, 9, (rng.integers(1, 5), rng.integers(1, 9))), axis=0).tolist()
        Y = rng.integers(2, 9, (len(X), 2)).tolist() if trial % 2 else X
        memory = KernelMemory(heteroassociative=bool(trial % 2))
        cells = [oracle.supporting_cells(X, Y, pattern) for pattern in range(len(X))]
        outcomes.append(all(cells))
        if not all(cells):
            with pytest.raises(InputError, match=f"row {cells.index([])}: .* no kernel"):
                memory.fit(X, Y)
            continue
        kernel, Z = memory.fit(X, Y).kernel_.tolist(), rng.integers(12, size=(5, len(X[0])))
        assert all(key in own for key, own in zip(memory.keys_, cells, strict=True))
        assert memory.recall(X).tolist() == Y
        assert memory.recall(Z).tolist() == [oracle.kernel_recall(kernel, X, Y, z) for z in Z]
    assert 0.2 < np.mean(outcomes) < 0.9


def test_decimal_patterns_return_bit_for_bit():
    X = np.random.default_rng(0).random((8, 30)).round(2) + 2.7 * np.eye(8, 30)
    assert np.array_equal(KernelMemory().fit(X).recall(X), X)


def test_a_pattern_without_a_private_bit_is_named_by_its_own_row():
    with pytest.raises(InputError, match=r"row 2: .* no bit is set in it alone"):
        KernelMemory().fit([[1, 1, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]])


def test_labels_from_a_pipeline_are_ignored():
    X = np.eye(3)
    assert np.array_equal(make_pipeline(KernelMemory()).fit_transform(X, ["a", "b", "c"]), X)
    assert not hasattr(KernelMemory(), "predict")


def test_a_flat_target_gives_flat_predictions():
    memory = KernelMemory(heteroassociative=True).fit(np.eye(3), [1, 0, 1])
    assert memory.predict(np.eye(3)).tolist() == [1, 0, 1]
    assert memory.get_feature_names_out().tolist() == ["y"]
