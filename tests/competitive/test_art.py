from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine

from lattinet import ART1, FuzzyART, InputError
from tests.contract import InDomain, assert_passes_checks
from tests.oracles import competitive as oracle


def random_bits(seed, n_rows, width):
    bits = np.random.default_rng(seed).random((n_rows, width)) < 0.3
    bits[np.arange(n_rows), np.arange(n_rows) % width] = True
    return bits.astype(int)


def coded(rows):
    return np.hstack([rows, 1 - rows]).tolist()


@pytest.mark.parametrize("vigilance", [0, 0.3, 0.7, 1])
@pytest.mark.parametrize("width", [1, 9, 64, 70])
def test_art1_follows_the_oracle(vigilance, width):
    X, probes = random_bits(0, 70, width), random_bits(1, 20, width)
    templates, labels = oracle.train_art(X.tolist(), vigilance, Fraction(1))
    model = ART1(vigilance).fit(X)
    assert_array_equal(model.weights_, templates)
    assert_array_equal(model.labels_, labels)
    expected = [oracle.resonating(templates, row, vigilance, 1) for row in probes.tolist()]
    assert_array_equal(model.predict(probes), expected)


@pytest.mark.parametrize("vigilance", [0, 0.6, 0.8, 1])
@pytest.mark.parametrize(("width", "beta"), [(1, 1), (3, 0.5), (8, 1), (19, 1), (19, 0.5)])
def test_fuzzy_art_follows_the_oracle(vigilance, width, beta):
    # Sixteenths add up exactly, so that ties are ties on both sides.
    X, probes = np.random.default_rng(0).integers(0, 17, (2, 70, width)) / 16
    templates, labels = oracle.train_art(coded(X), vigilance, 1 / 64, beta, max_epochs=3)
    model = FuzzyART(vigilance, alpha=1 / 64, beta=beta, max_epochs=3).fit(X)
    assert_allclose(model.weights_, templates, atol=1e-15)
    assert_array_equal(model.labels_, labels)
    expected = [oracle.resonating(templates, row, vigilance, 1 / 64) for row in coded(probes)]
    assert_array_equal(model.predict(probes), expected)


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_once_stable_each_row_fits_its_template(seed, vigilance):
    bits = random_bits(seed, 40, 12)
    model = ART1(vigilance).fit(bits)
    templates = model.weights_[model.labels_]
    assert model.converged_
    assert (templates <= bits).all()
    assert (templates.sum(axis=1) >= vigilance * bits.sum(axis=1) - 1e-9).all()
    assert_array_equal(model.predict(bits), model.labels_)

    X = np.random.default_rng(seed).random((40, 5))
    model = FuzzyART(vigilance).fit(X)
    lows, highs = model.boxes_[model.labels_].transpose(2, 0, 1)
    assert ((lows <= X) & (highs >= X)).all()
    assert ((highs - lows).mean(axis=1) <= 1 - vigilance + 1e-9).all()
    assert_array_equal(model.predict(X), model.labels_)


def test_rounding_does_not_fail_the_vigilance_test():
    assert ART1(0.55).fit([np.arange(100) < 55, np.ones(100)]).n_categories_ == 1
    X = np.random.default_rng(0).random((30, 50))
    assert FuzzyART(1).fit(np.vstack([X, X])).n_categories_ == 30


def test_slow_learning_settles():
    X = load_wine().data
    model = FuzzyART(beta=0.3).fit(X)
    assert model.converged_
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("model", [ART1(0.6, threshold=8), FuzzyART(0.7, bounds=(0, 16))])
def test_partial_fit_is_one_pass_and_predict_never_learns(model):
    X = load_digits().data
    whole = model.set_params(max_epochs=1).fit(X)
    expected, hits, labels = whole.weights_, whole.hits_, whole.labels_
    assert not whole.converged_
    model.fit(X[:700])
    assert (model.predict(X) == -1).any()
    model.partial_fit(X[700:])
    assert_array_equal(model.weights_, expected)
    assert_array_equal(model.hits_, hits)
    assert_array_equal(model.labels_, labels[700:])
    one, several = (model.set_params(n_jobs=n_jobs).predict(X) for n_jobs in (1, 3))
    assert_array_equal(one, several)
    assert (model.set_params(vigilance=1).predict(X) == -1).sum() > (one == -1).sum()


def test_fuzzy_art_scales_other_data_and_takes_rows_beyond_it():
    X = np.column_stack([load_wine().data, np.full(178, 7)])
    model = FuzzyART().fit(X)
    scaled = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-9)
    assert_array_equal(model.labels_, FuzzyART().fit(scaled).labels_)
    model = FuzzyART(0.8).fit([[0.4], [0.5], [0.95]])
    assert model.predict([[0.35], [1.02], [0], [1e300]]).tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, object])
def test_art1_takes_bits_of_any_type(dtype):
    bits = random_bits(0, 20, 5)
    assert_array_equal(ART1().fit(bits.astype(dtype)).weights_, ART1().fit(bits).weights_)


def test_refusals():
    for value in (2, -1, 0.5):
        with pytest.raises(InputError, match=f"row 1, column 0: {value} is neither.*threshold"):
            ART1().fit([[1, 0], [value, 1]])
    with pytest.raises(InputError, match="row 1: it has no 1s"):
        ART1().fit([[1, 0], [0, 0]])
    assert ART1().fit([[1, 0]]).predict([[0, 0]]) == -1
    with pytest.raises(InputError, match=r"3 is outside \[0, 2\]"):
        FuzzyART(bounds=(0, 2)).fit([[3]])
    with pytest.raises(InputError, match="higher high"):
        FuzzyART(bounds=(2, 2)).fit([[2]])


def test_describe_uses_names_and_units():
    X = pd.DataFrame({"age": [20, 22, 60], "pets": [1, 1, 0]})
    assert FuzzyART().fit(X).describe()[1] == "Category 0 (2 rows): age 20 to 22, pets 1."
    assert ART1(threshold=0).fit(X).describe()[1] == "Category 0 (3 rows): age."


@pytest.mark.parametrize("damage", [{"scale_": np.zeros(1)}, {"origin_": np.full(1, np.nan)}])
def test_a_damaged_state_is_refused(damage):
    state = FuzzyART().fit([[0], [1]])._export_state()
    with pytest.raises(InputError):
        FuzzyART()._import_state(state | damage)


class OnBits(InDomain, ART1):
    def into_domain(self, values):
        return (values > 0.5) | (values == values.max(axis=-1, keepdims=True, initial=-np.inf))


def test_estimator_checks():
    assert_passes_checks(OnBits())
    assert_passes_checks(FuzzyART())
