import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from lattinet import InputError, Instar, Outstar
from lattinet.competitive import _pull
from tests.contract import assert_passes_checks
from tests.oracles import competitive as oracle

STARS = [Instar, Outstar]


def test_the_textbook_outstar(golden):
    case = golden["outstar"]
    model = Outstar(case["lr"], case["epochs"]).fit(case["P"], case["A"])
    assert_allclose(model.weights_, case["weights"])
    assert model.predict([[1]]).round(4).tolist() == [case["recall_of_1_to_4_places"]]


@pytest.mark.parametrize("star", STARS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 3, 2), (8, 2, 19), (21, 18, 5)])
@pytest.mark.parametrize(("rate", "n_epochs"), [(0.01, 7), (0.4, 1), (1, 2)])
def test_training_follows_the_oracle(star, shape, rate, n_epochs):
    rng = np.random.default_rng(0)
    X, Y = (rng.choice([-0.1, 0, 0, 0.3, 1, 1.5], (shape[0], width)) for width in shape[1:])
    expected = oracle.train_layer(star.__name__.lower(), X, Y, rate, n_epochs)
    model = star(rate, n_epochs).fit(X, Y)
    assert_allclose(model.weights_, expected, atol=1e-13)
    assert_allclose(model.predict(X), X @ expected.T, atol=1e-12)


@pytest.mark.parametrize("rate", [None, 0.2])
def test_instar_and_outstar_are_transposes_on_any_number_of_threads(rate):
    rng = np.random.default_rng(0)
    X, Y = rng.random((900, 70)), rng.random((900, 90))
    instar = Instar(rate, n_jobs=1).fit(Y, X)
    assert_array_equal(Outstar(rate, n_jobs=3).fit(X, Y).weights_, instar.weights_.T)


@pytest.mark.parametrize("star", STARS)
def test_partial_fit_is_one_pass(star, monkeypatch):
    X, Y = np.random.default_rng(0).random((2, 50, 3))
    model = star(0.02)
    for part in [slice(0, 13), slice(13, 50)] * 2:
        model.partial_fit(X[part], Y[part])
    monkeypatch.setattr(_pull, "_ENTRIES_A_CALL", 100)
    assert_allclose(model.weights_, star(0.02, 2).fit(X, Y).weights_)
    with pytest.raises(InputError, match="same targets"):
        model.partial_fit(X, Y[:, :2])


def test_the_default_rate_learns_class_means_of_unscaled_data():
    X, y = load_wine(return_X_y=True)
    means = [X[y == label].mean(axis=0) for label in range(3)]
    for strength in (1e-4, 1, 255):
        assert_allclose(Instar().fit(X, strength * np.eye(3)[y]).weights_, means, rtol=0.1)


def test_the_default_rate_never_overshoots():
    X, y = load_wine(return_X_y=True)
    model = Outstar().fit(X, y).partial_fit(1000 * X, y)
    assert ((model.weights_ >= 0) & (model.weights_ <= 2)).all()
    assert np.abs(Outstar().fit(X - X.mean(), y).weights_).max() < 2 * np.e


def test_divergence_is_never_silent():
    X, y = pd.DataFrame({"small": [0.1, 0.2], "large": [1, 900]}), [1, 2]
    with pytest.warns(ConvergenceWarning, match="row 1, column 'large'.*Lower learning_rate"):
        model = Outstar(0.1, 2).fit(X, y)
    before = model.weights_
    with pytest.raises(InputError, match="900 makes the weights diverge"):
        model.set_params(n_epochs=1000).fit(X, y)
    assert model.weights_ is before
    with pytest.raises(InputError, match=r"Y, row 1: -2 .*Negative activity"):
        Instar(1, 1000).fit(X, [-1, -2])
    with pytest.raises(InputError, match=r"row 0.*overflows"):
        Instar().fit([[1e300]], [1]).predict([[1e300]])


def test_describe_names_each_star():
    X, Y = pd.DataFrame({"bell": [1]}), pd.DataFrame({"food": [2], "water": [4]})
    assert Outstar(1).fit(X, Y).describe()[1] == "bell recalls food = 2, water = 4."
    assert Instar(1).fit(Y, X).describe()[1] == "bell responds to food = 2, water = 4."


@pytest.mark.parametrize("star", STARS)
def test_estimator_checks(star):
    assert_passes_checks(star())
