import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_classification
from sklearn.model_selection import train_test_split

from lattinet import InputError, LatticeClassifier
from tests.contract import assert_passes_checks


def halves(X, y):
    return train_test_split(X, y, test_size=0.5, random_state=0)


def accuracy(X, y):
    X, fresh, y, truth = halves(X, y)
    return LatticeClassifier(random_state=0).fit(X, y).score(fresh, truth)


def test_estimator_checks():
    assert_passes_checks(LatticeClassifier(12))


@pytest.mark.parametrize(("load", "least"), [(load_digits, 0.96), (load_breast_cancer, 0.95)])
def test_real_data(load, least):
    assert accuracy(*load(return_X_y=True)) > least


def test_finds_two_columns_in_a_thousand():
    X = np.random.default_rng(0).normal(size=(600, 1000))
    y = X[:, 3] + X[:, 700] > 0
    assert accuracy(X, y) > 0.85
    importances = LatticeClassifier(random_state=0).fit(X, y).feature_importances_
    assert set(np.argsort(-importances)[:2]) == {3, 700}
    assert importances.sum() == pytest.approx(1)


def test_a_fine_pattern_in_many_rows():
    X = np.random.default_rng(0).random((24_000, 2))
    assert accuracy(X, (X * 8).astype(int).sum(axis=1) % 2) > 0.96


def test_probabilities_are_calibrated():
    X, y = make_classification(4000, 10, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
    X, fresh, y, truth = halves(X, y)
    chances = LatticeClassifier(random_state=0).fit(X, y).predict_proba(fresh)
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == truth
    for group in np.array_split(np.argsort(confidence), 3):
        assert confidence[group].mean() == pytest.approx(right[group].mean(), abs=0.08)


def test_missing_cells_are_estimated():
    X, y = load_breast_cancer(return_X_y=True)
    X, fresh, y, truth = halves(X, y)
    fresh[np.random.default_rng(0).random(fresh.shape) < 0.3] = np.nan
    assert LatticeClassifier(random_state=0).fit(X, y).score(fresh, truth) > 0.92


def test_a_gap_can_be_the_signal():
    X, y = np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) % 2
    X[y == 1, 1] = np.nan
    model = LatticeClassifier(random_state=0).fit(X, y)
    assert model.predict([[0, np.nan, 0], [0, 0, 0]]).tolist() == [1, 0]
    assert model.explain([[0, np.nan, 0]])[0].reason.startswith("x1 is missing")


def test_hundreds_of_categories_beside_an_identifier():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(300, size=8000), rng.normal(size=8000)
    X = pd.DataFrame({"zone": codes.astype(str), "id": np.arange(8000).astype(str), "x": x})
    y = np.where(2 * rng.normal(size=300)[codes] + x > 0, "yes", "no")
    assert accuracy(X, y) > 0.88
    model = LatticeClassifier(random_state=0).fit(X, y)
    loaded = LatticeClassifier()._import_state(model._export_state())
    assert any("% to " in why.reason for why in loaded.explain(X[:50]))
    assert loaded.predict(X[:2].assign(zone=["new", None], x=[4, -4])).tolist() == ["yes", "no"]


def test_tiny_classes_and_repeated_rows():
    X = np.array([[0.0]] * 40 + [[5], [9], [9.5]])
    y = ["a"] * 30 + ["b"] * 10 + ["lone", "pair", "pair"]
    model = LatticeClassifier(random_state=0).fit(X, y)
    assert model.predict([[0], [5], [9.2]]).tolist() == ["a", "lone", "pair"]
    chances = model.predict_proba([[0]])[0]
    assert 0.9 > chances[0] > 0.6 > chances[1] > chances[2]


def test_one_class():
    model = LatticeClassifier().fit([[1], [2]], ["a", "a"])
    assert str(model.explain([[7]])[0]) == "Row 0 is a (100%): it is the only class."


def test_explains_in_the_users_units():
    width = np.repeat([100.0, 170, 200, 500, 600, 900], 20)
    X = pd.DataFrame({"width": width, "constant": 1.0})
    model = LatticeClassifier(random_state=0).fit(X, np.where(width < 300, "small", "large"))
    (why,) = model.explain(pd.DataFrame({"width": [150.0], "constant": 1.0}))
    assert (why.row, why.label, why.rival) == (0, "small", "large")
    assert why.reason == (
        "width is 150, where similar small rows have 100 to 200 "
        "and the nearest large rows have 500 to 900"
    )


def test_explanations_are_bounds_of_training_rows():
    iris = load_iris(as_frame=True)
    X = iris.data.set_axis(list("abcd"), axis=1)
    model = LatticeClassifier(random_state=0).fit(X, iris.target)
    predictions = model.explain(X)
    assert [why.label for why in predictions] == model.predict(X).tolist()
    assert [why.probability for why in predictions] == model.predict_proba(X).max(axis=1).tolist()
    for why in predictions:
        own, rival = why.bounds[0], why.rival_bounds[0]
        values = X.eval(own.face)
        assert own.value == pytest.approx(values[why.row], abs=1e-3)
        assert own.low <= own.value <= own.high
        assert not rival.low <= own.value <= rival.high
        for bound, label in ((own, why.label), (rival, why.rival)):
            for end in (bound.low, bound.high):
                assert (values[iris.target == label] - end).abs().min() < 0.06


@pytest.mark.parametrize(
    ("name", "value"),
    [("nodes_", 0), ("nodes_", 10**6), ("cell_classes_", 3), ("member_roots_", -1)],
)
def test_an_unsafe_state_is_refused(name, value):
    state = LatticeClassifier(2).fit(*load_iris(return_X_y=True))._export_state()
    with pytest.raises(InputError, match=name):
        LatticeClassifier(2)._import_state(state | {name: np.full_like(state[name], value)})
