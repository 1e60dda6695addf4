import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import lattinet
from lattinet import FuzzyMultilayerPerceptron, InputError
from lattinet.fuzzy.multilayer._sets import WORDS
from tests.contract import assert_passes_checks
from tests.oracles import fuzzy as oracle

NOISE = pd.DataFrame(np.random.default_rng(0).random((1200, 8)), columns=list("abcdefgh"))


def fit(X, y, **options):
    return FuzzyMultilayerPerceptron(random_state=0, **options).fit(X, y)


def inputs(model, X):
    return model._sets.memberships(model._read_rows(X))


def test_the_inputs_are_the_papers_memberships():
    model = fit(np.linspace(10, 50, 41)[:, None], np.arange(41) > 20)
    values = np.linspace(0, 60, 61)
    expected = [oracle.low_medium_high(value, 10, 50) for value in values]
    assert_allclose(inputs(model, values[:, None]), expected, atol=1e-12)
    assert_array_equal(
        inputs(model, [["low"], [" Medium"], ["HIGH"], [None], ["n/a"]]),
        [[0.95, 0.6, 0.02], [0.7, 0.95, 0.7], [0.02, 0.6, 0.95], [0.5] * 3, [0.5] * 3],
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_is_within_two_points_of_an_ordinary_network():
    gaps = []
    for load in load_iris, load_wine:
        X, y = load(return_X_y=True)
        peer = make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(X[::2], y[::2])
        gaps.append(peer.score(X[1::2], y[1::2]) - fit(X[::2], y[::2]).score(X[1::2], y[1::2]))
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize(
    ("condition", "rules"),
    [
        ("c > 0.7", [{"c is high"}]),
        ("0.4 < c < 0.6", [{"c is medium"}]),
        ("c > 0.7 and f < 0.3", [{"c is high", "f is low"}]),
        (
            "c > 0.7 and f < 0.3 or c < 0.3 and f > 0.7",
            [{"c is high", "f is low"}, {"c is low", "f is high"}],
        ),
    ],
)
def test_rules_name_the_columns_that_decide(condition, rules):
    y = NOISE.eval(condition)
    model = fit(NOISE[:800], y[:800])
    records = model.explain(NOISE[800:])
    assert [record.label for record in records] == model.predict(NOISE[800:]).tolist()
    assert (
        np.mean([set(each.reason.split(" and ")) in rules for each in records if each.label]) > 0.9
    )
    assert np.mean([each.clauses[0].column in "cf" for each in records]) > 0.95
    assert model.feature_importances_[[2, 5]].sum() > 0.8


def test_the_paths_add_up_to_the_gain_on_the_runner_up():
    X, y = load_wine(return_X_y=True)
    model = fit(X, y)
    _, pairs, support = model._trace(inputs(model, X))
    gains = model._logits(X) - model._network.logits(model.class_means_)[pairs[:, 1]]
    assert_allclose(support.sum(axis=1), -np.diff(np.take_along_axis(gains, pairs, 1))[:, 0])


@pytest.mark.parametrize("share", [0.05, 0.6, 1])
def test_words_stand_for_values_in_training_too(share):
    X = NOISE[["a", "b"]][:300].astype(object)
    words = pd.cut(NOISE["a"][:300], 3, labels=["low", "medium", "high"]).astype(str)
    X["a"] = X["a"].mask(NOISE["h"][:300] < share, words)
    model = fit(X, words == "high")
    probes = pd.DataFrame({"b": 0.5, "a": ["high", "low"]})
    assert [(each.reason, each.label) for each in model.explain(probes)] == [
        ("a is high", True),
        ("a is low", False),
    ]
    if share == 1:
        with pytest.warns(UserWarning, match="'a' had no numbers"):
            model.predict(NOISE)
    else:
        assert model.score(NOISE, NOISE["a"] > 2 / 3) > 0.95


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (np.where(NOISE["h"] > 0.8, "b", np.where(NOISE["g"] > 0.5, "a", "c")), "key is b"),
        (np.where(NOISE["h"] > 0.8, np.nan, 7), "key is missing"),
        (pd.Timestamp("2020") + pd.to_timedelta((NOISE["h"] > 0.8) * 1, "D"), "key is late"),
        (np.where(NOISE.index == 0, -1e12, NOISE["h"]), "key is high"),
    ],
    ids=["category", "gap", "date", "outlier"],
)
def test_any_kind_of_column_can_decide(column, reason, tmp_path):
    X, y = NOISE[["a", "b"]].assign(key=column), NOISE["h"] > 0.8
    lattinet.save(fit(X, y), tmp_path / "model")
    model = lattinet.load(tmp_path / "model")
    assert model.score(X, y) > 0.98
    assert model.explain(X.iloc[[NOISE["h"].argmax()]])[0].reason.startswith(reason)


@pytest.mark.parametrize(("n_rows", "n_rare"), [(20, 2), (200, 2), (3000, 5)])
@pytest.mark.parametrize("scale", [-1e-9, 1e9])
def test_a_rare_class_that_one_column_decides_is_learned(n_rows, n_rare, scale):
    X, y = np.random.default_rng(0).random((n_rows, 4)), np.arange(n_rows) < n_rare
    X[y, 1] = 1.5
    found = fit(X * scale, y).predict(X * scale)
    assert found[y].all()
    assert found[~y].sum() <= 1


def test_four_rows_teach_exclusive_or():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_graded_memberships_fall_with_distance_from_the_class():
    X, y = load_iris(return_X_y=True)
    model = fit(X, y, targets="graded")
    assert model.score(X, y) > 0.94
    for code in range(3):
        members = X[y == code]
        distances = np.linalg.norm((members - members.mean(axis=0)) / members.std(axis=0), axis=1)
        memberships = model.memberships(members)[:, code]
        assert np.corrcoef(distances, memberships)[0, 1] < -0.5
        assert memberships[distances.argmin()] > 0.9


def test_threads_change_nothing():
    X, y = load_digits(return_X_y=True)
    with threadpool_limits(1):
        expected = fit(X, y, max_iter=10).hidden_weights_
    with threadpool_limits(2):
        assert_array_equal(fit(X, y, max_iter=10).hidden_weights_, expected)


def test_it_says_when_most_categories_are_new():
    model = fit([["a"], ["b"]] * 5, [0, 1] * 5)
    with pytest.warns(UserWarning, match="new to the model"):
        model.predict([["z"]] * 9)


def test_refusals():
    model = fit(NOISE[:50], NOISE["a"][:50] > 0.5)
    with pytest.raises(InputError, match=r"row 1, column 'b': 'tall' is not a number, nor low"):
        model.predict(NOISE[:2].assign(b=["low", "tall"]))
    with pytest.raises(InputError, match="row 3, column 'b': 'hgih'"):
        fit(NOISE[:30].assign(b=[*WORDS, "hgih", *map(str, range(26))]), np.arange(30) % 2)
    with pytest.raises(InputError, match="- b"):
        model.predict(NOISE.drop(columns="b"))
    with pytest.raises(InputError, match="no category that occurs twice"):
        fit([["x"], ["y"]], [0, 1])
    for damage in {"ranges_": np.zeros((3, 2))}, {"output_biases_": np.full(2, np.nan)}:
        with pytest.raises(InputError):
            FuzzyMultilayerPerceptron()._import_state(model._export_state() | damage)


def test_estimator_checks():
    assert_passes_checks(FuzzyMultilayerPerceptron(8, max_iter=20))


def test_a_network_fitted_on_numbers_reads_words():
    model = fit(*load_iris(return_X_y=True))
    assert model.predict([[None, None, word, word] for word in WORDS]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("sign", "word"), [(1, "high"), (-1, "low")])
def test_a_column_that_spans_orders_of_magnitude_is_resolved(sign, word):
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(3, 2, 2000)
    X, y = np.column_stack([sign * amounts, rng.normal(size=2000)]), amounts > 20
    model = FuzzyMultilayerPerceptron(random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.97
    assert model.explain([[sign * 500, 0]])[0].reason == f"x0 is {word}"
