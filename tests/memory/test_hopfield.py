import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lattinet import HopfieldNetwork, InputError
from tests.contract import InDomain, assert_passes_checks
from tests.oracles import related as oracle


class SignedHopfield(InDomain, HopfieldNetwork):
    def into_domain(self, values):
        return np.where(values > 0.5, 1, -1)


def test_estimator_checks():
    assert_passes_checks(SignedHopfield())


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 999))
def test_matches_the_oracle(n_patterns, n_units, seed):
    rng = np.random.default_rng(seed)
    X, Z = rng.choice([-1, 1], (n_patterns, n_units)), rng.choice([-1, 1], (4, n_units))
    network, weights = HopfieldNetwork().fit(X), np.array(oracle.hopfield_weights(X.tolist()))
    recalled = network.recall(Z)
    assert recalled.tolist() == [oracle.hopfield_recall(X.tolist(), z) for z in Z.tolist()]
    assert np.array_equal(network.weights_, weights)
    assert network.energy(Z).tolist() == [-z @ weights @ z / 2 for z in Z]
    moved = (recalled != Z).any(axis=1)
    assert (network.energy(recalled) < network.energy(Z))[moved].all()


@pytest.mark.parametrize("high", [1, 255])
def test_bits_and_pixels_come_back_as_they_were_written(high):
    X, Z = np.random.default_rng(0).integers(2, size=(2, 6, 40))
    signed = HopfieldNetwork().fit(2 * X - 1).recall(2 * Z - 1)
    network = HopfieldNetwork().fit((high * X).astype(np.uint8))
    assert np.array_equal(network.recall(high * Z), high * (signed > 0))


def test_a_third_value_is_refused_by_its_place():
    with pytest.raises(InputError, match=r"row 1, column 0: 0.5 is neither -1 nor 1"):
        HopfieldNetwork().fit([[1, -1], [0.5, 1]])
    with pytest.raises(InputError, match=r"row 0, column 1: -1 is neither 0 nor 1"):
        HopfieldNetwork().fit([[1, 0]]).recall([[1, -1]])


def test_a_full_size_image_needs_no_weight_matrix():
    X = np.random.default_rng(0).choice([-1, 1], (3, 512 * 512))
    network, Z = HopfieldNetwork().fit(X), X.copy()
    Z[:, :50_000] = 1
    assert np.array_equal(network.recall(Z), X)
    assert "Recalls 3 of them" in network.describe()[1]
    with pytest.raises(InputError, match="weight matrix"):
        _ = network.weights_
