import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import minmax_scale

from lattinet import FuzzyARTMAP, InputError
from tests.contract import assert_passes_checks
from tests.oracles import competitive as oracle


def coded(rows):
    return np.hstack([rows, 1 - rows])


@pytest.mark.parametrize("vigilance", [0, 0.75, 1])
@pytest.mark.parametrize(("width", "beta"), [(1, 1), (3, 0.5), (19, 1)])
def test_it_follows_the_oracle(vigilance, width, beta):
    # Sixteenths add up exactly, so that ties are ties on both sides. One column has contradictions.
    rng = np.random.default_rng(0)
    (X, probes), y = rng.integers(0, 17, (2, 80, width)) / 16, rng.integers(3, size=80)
    templates, classes = oracle.train_artmap(coded(X).tolist(), y, vigilance, 1 / 64, beta, 2)
    model = FuzzyARTMAP(vigilance, alpha=1 / 64, beta=beta, max_epochs=2).fit(X, y)
    assert_allclose(model.weights_, templates, atol=1e-15)
    assert_array_equal(model.category_classes_, classes)
    chosen = [oracle.resonating(templates, row, 0, 1 / 64) for row in coded(probes).tolist()]
    assert_array_equal(model.predict(probes), np.take(classes, chosen))


@pytest.mark.parametrize("vigilance", [0.0, 0.75])
def test_it_agrees_with_artlib(vigilance):
    peer = pytest.importorskip("artlib.optimized.backends.cpp.FuzzyARTMAP")
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = minmax_scale(X).clip(0, 1)[order], y[order]
    theirs = peer.FuzzyARTMAP(vigilance, 1e-3, 1.0).fit(coded(X[:120]), y[:120])
    ours = FuzzyARTMAP(vigilance, max_epochs=1).fit(X[:120], y[:120])
    assert_allclose(ours.weights_, theirs.module_a.W, atol=1e-12)
    assert_array_equal(ours.predict(X[120:]), theirs.predict(coded(X[120:])))


@pytest.mark.parametrize("seed", range(5))
def test_once_stable_it_gives_every_row_its_label_or_that_of_its_first_copy(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((150, 2)), rng.integers(3, size=300)
    model = FuzzyARTMAP(0).fit(X, y[:150])
    assert_array_equal(model.predict(X), y[:150])
    repeated = FuzzyARTMAP(1).fit(np.vstack([X, X]), y)
    assert_array_equal(repeated.predict(X), y[:150])
    assert FuzzyARTMAP(0, max_epochs=50).fit(np.vstack([X, X]), y).converged_


def test_it_learns_digits():
    X, y = load_digits(return_X_y=True)
    assert FuzzyARTMAP().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.94


def test_a_stream_may_bring_new_labels():
    model = FuzzyARTMAP(bounds=(0, 10)).partial_fit([[9]], ["top"], classes=["top", "unseen"])
    model.partial_fit([[0], [5]], ["bottom", "middle"])
    assert model.classes_.tolist() == ["bottom", "middle", "top", "unseen"]
    assert model.predict([[-1e300], [5], [1e300]]).tolist() == ["bottom", "middle", "top"]
    assert "Category 0, top (1 row): x0 9." in model.describe()
    with pytest.raises(InputError, match="mix text and numbers"):
        model.partial_fit([[3]], [1])


def test_a_stream_may_leave_the_first_range():
    model = FuzzyARTMAP().partial_fit([[0], [1]], [0, 1]).partial_fit([[50], [90]], [2, 3])
    assert model.predict([[20], [40], [75]]).tolist() == [1, 2, 3]


def test_estimator_checks():
    assert_passes_checks(FuzzyARTMAP())
