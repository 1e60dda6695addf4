"""The classifier with its default parts, on the kinds of data that are easy to get wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import lattinet
from lattinet import InputError, LatticeClassifier
from tests.contract import assert_passes_checks


def fit(X, y, random_state=0, **options):
    return LatticeClassifier(random_state=random_state, **options).fit(X, y)


def test_estimator_checks():
    assert_passes_checks(LatticeClassifier())


@pytest.mark.parametrize("share", [0.1, 0.01, 0.001])
def test_a_separable_minority_is_predicted(rng, share):
    y = rng.random(20_000) < share
    X = rng.normal(size=(len(y), 4))
    X[:, 3] += 10 * y
    assert fit(X, y).predict(X[y]).mean() > 0.95


def test_a_rare_decisive_column_is_seen_and_named(rng):
    X, y = rng.normal(size=(200_000, 4)), np.arange(200_000) % 10_000 == 0
    X[:, 3] = -rng.uniform(10, 50, len(y)) * y
    model = fit(X, y)
    assert model.predict(X[y]).mean() > 0.9
    assert model.feature_importances_.argmax() == 3
    assert {why.bounds[0].face for why in model.explain(X[y])} == {"x3"}


def test_many_categories_decide_many_classes(rng):
    codes = rng.integers(500, size=10_000)
    X, y = pd.DataFrame({"product": [f"p{code}" for code in codes]}), codes % 50
    model = fit(X[:8000], y[:8000])
    assert model.score(X[8000:], y[8000:]) > 0.98
    assert model.explain(X[:1])[0].reason.startswith(f"product is 'p{codes[0]}' (not ")


# The sizes lie past each sample, region and block that a part takes.
@pytest.mark.parametrize(
    ("seed", "n_rows"), list(enumerate([60, 300, 2100, 4200, 8300] * 2 + [33_000]))
)
def test_a_label_that_one_column_decides_is_learned_as_a_tree_learns_it(seed, n_rows):
    rng = np.random.default_rng(seed)
    share = np.exp(rng.uniform(np.log(12 / n_rows), np.log(0.5)))
    y = np.tile(np.arange(n_rows) < share * n_rows, 2)
    X = rng.normal(size=(len(y), 5))
    X[:, 2] = rng.choice([-1, 1]) * (rng.random(len(y)) + y * rng.choice([1.5, 10, 1e4]))
    X = X * 10.0 ** rng.integers(-6, 9, size=5)
    # The tree works in single precision, and joins values that are closer than 1e-7.
    tree = DecisionTreeClassifier(random_state=0).fit(X[:n_rows] / X.std(axis=0), y[:n_rows])
    expected, found = tree.predict(X / X.std(axis=0)), fit(X[:n_rows], y[:n_rows], seed).predict(X)
    for label in (False, True):
        assert (found == expected)[y == label].mean() > 0.95


def test_a_table_of_few_distinct_rows_gives_their_frequencies(rng):
    chances = pd.Series({"a": 0.1, "b": 0.5, "c": 0.8})
    X = pd.DataFrame({"grade": rng.choice(chances.index, 3000)})
    y = pd.Series(rng.random(len(X)) < chances[X.grade].to_numpy())
    found = fit(X, y).predict_proba(pd.DataFrame({"grade": chances.index}))[:, 1]
    assert found == pytest.approx(y.groupby(X.grade).mean().to_numpy(), abs=0.04)


@pytest.mark.parametrize("parts", [("cells",), ("cells", "rules", "fuzzy")])
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_repeated_rows_do_not_make_it_overconfident(rng, parts, jitter):
    X, y = make_classification(3500, 10, flip_y=0.4, random_state=0)
    order = rng.permutation(np.tile(np.arange(500), 8))
    copies = X[order] + jitter * rng.normal(size=(len(order), 10))
    once, often = fit(X[:500], y[:500], parts=parts), fit(copies, y[order], parts=parts)
    losses = [log_loss(y[500:], model.predict_proba(X[500:])) for model in (once, often)]
    assert losses[1] < 1.08 * losses[0]


# Labels that are flipped at random cap the true chances, which a sum of log odds follows less well.
@pytest.mark.parametrize(("flipped", "apart", "most"), [(0, 0.5, 0.03), (0.2, 1, 0.09)])
def test_probabilities_are_calibrated(flipped, apart, most):
    X, y = make_classification(
        4000, 10, n_informative=5, n_classes=3, flip_y=flipped, class_sep=apart, random_state=0
    )
    chances = fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == y[2000:]
    thirds = np.array_split(np.argsort(confidence), 3)
    assert np.mean([abs(np.mean(confidence[rows] - right[rows])) for rows in thirds]) < most


def test_categories_match_whatever_their_case_and_spaces(rng):
    X = pd.DataFrame({"colour": rng.choice(["red", "blue"], 400), "u": rng.normal(size=400)})
    model = fit(X, X.colour == "red")
    assert model.score(X.assign(colour=" " + X.colour.str.title()), X.colour == "red") == 1


def test_a_model_file_holds_no_text_that_it_does_not_use(rng, tmp_path):
    X = pd.DataFrame({"email": [f"p{i}@example.org" for i in range(500)], "a": rng.random(500)})
    with pytest.warns(UserWarning, match="email"):
        lattinet.save(fit(X, X.a > 0.5), tmp_path / "model.npz")
    assert b"@example.org" not in (tmp_path / "model.npz").read_bytes()


def test_tiny_classes_and_repeated_rows():
    X = np.array([[0.0]] * 40 + [[5], [9], [9.5]])
    model = fit(X, ["a"] * 30 + ["b"] * 10 + ["lone", "pair", "pair"])
    assert model.predict([[0], [5], [9.2]]).tolist() == ["a", "lone", "pair"]
    assert model.predict_proba([[0]])[0, :2] == pytest.approx([0.75, 0.25], abs=0.15)


def test_one_class():
    model = fit([[1], [2]], ["a", "a"])
    assert str(model.explain([[7]])[0]) == "Row 0 is a (100%): it is the only class."
    assert not model.contributions([[7]]).any()


@pytest.mark.parametrize("parts", [("cells",), ("rules",), ("fuzzy",), ("fuzzy", "cells")])
def test_any_parts_can_be_fitted_and_saved(parts, tmp_path):
    X, y = load_iris(return_X_y=True)
    model = fit(X[::2], y[::2], parts=parts)
    lattinet.save(model, tmp_path / "model.npz")
    loaded = lattinet.load(tmp_path / "model.npz")
    assert set(loaded.parts_) == set(parts)
    assert loaded.score(X, y) > 0.9
    assert loaded.explain(X[:9]) == model.explain(X[:9])


@pytest.mark.parametrize("parts", [(), ("rules", "rules"), ("trees",), "cells"])
def test_wrong_parts_are_refused(parts):
    with pytest.raises(InputError, match=r"parts is .*cells.*rules.*fuzzy"):
        fit([[0], [1]], [0, 1], parts=parts)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("_ensemble", {"parts": [], "weights": np.full(0, np.nan), "offsets": np.full(3, np.nan)}),
        ("quantiles_", np.zeros((1, 128))),
        ("_validations", None),
    ],
)
def test_an_unsound_state_is_refused(name, value):
    state = fit(*load_iris(return_X_y=True))._export_state()
    with pytest.raises(InputError, match=name):
        LatticeClassifier()._import_state(state | {name: value})
