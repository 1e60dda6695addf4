import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

import lattinet
from lattinet import InputError, LinguisticPerceptron
from lattinet.fuzzy.linguistic import _pocket, _quadratics
from lattinet.fuzzy.linguistic._boxes import Search, find_breach
from tests.contract import assert_passes_checks
from tests.oracles import fuzzy as oracle

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

PEOPLE = pd.DataFrame({"age": [20, 30, 50, 80], "blood pressure": [110, 120, 150, 170]})
RISK = pd.Series(["safe", "safe", "risk", "risk"], name="outcome")


def fit(X, y, rules=None, **options):
    return LinguisticPerceptron(random_state=0, **options).fit(X, y, rules)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("width", [4, 5, 16, 17, 34])
def test_the_loop_is_the_perceptron_rule_row_by_row(n_classes, width):
    X = np.random.default_rng(0).normal(size=(150, width - 1))
    bands = np.linalg.norm(X[:, -3:], axis=1) * n_classes / 3
    kept = (bands % 1 < 0.8) & (bands < n_classes)
    rows, codes = np.insert(X[kept], 0, 1, axis=1), bands[kept].astype(int)
    none = _pocket.Boxes(rows[:0], rows[:0], np.zeros(0), np.zeros(0, int))
    run = _pocket.train(rows, codes, none, n_classes, margin=1e-9, max_epochs=None)
    weights, n_epochs = oracle.second_order_perceptron(rows, codes, n_classes)
    assert run.n_epochs == n_epochs > 1
    assert_allclose(run.weights, weights, atol=1e-9)
    assert_allclose(
        _quadratics.score(weights, rows), np.einsum("kij,ni,nj->nk", weights, rows, rows)
    )


def test_the_search_of_a_box_agrees_with_trying_every_face():
    rng, search_box = np.random.default_rng(0), njit(lambda *given: find_breach(*given))
    for width in [2, 3, 4, 5] * 40:
        search = Search.for_width(width)
        low, high = np.sort(rng.normal(size=(2, width)), axis=0)
        low[0] = high[0] = 1
        root = rng.normal(size=(width, width))
        hessian = root @ root.T if rng.random() < 0.5 else root + root.T
        least = oracle.least_in_box(hessian, low, high)
        for offset in -0.02, 0.02:
            search.hessian[:] = hessian
            search.hessian[0, 0] += 2 * (offset - least)
            found, n_pieces = search_box(search, low, high)
            ran_out = n_pieces >= len(search.centres)
            assert found == (offset < 0) or (found and ran_out and width > 3)
            if found:
                upper = np.triu(search.hessian) - np.diag(search.hessian.diagonal()) / 2
                assert (upper * search.products).sum() <= 1e-9


@pytest.mark.parametrize("width", [1, 2, 5, 9])
@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy"])
def test_it_separates_what_a_quadratic_separates_with_a_margin(width, draw):
    rng = np.random.default_rng(width)
    X = getattr(rng, draw)(size=(1000, width))
    values = ((X @ rng.normal(size=(width, width))) * X).sum(axis=1) + X @ rng.normal(size=width)
    values -= np.quantile(values, rng.choice([0.01, 0.5]))
    order = values.argsort()
    kept = order[np.abs(values[order]) > 0.02 * (1 + (X[order] ** 2).sum(axis=1))]
    X, y = (X[kept] + 1e4) * 10.0 ** rng.integers(-9, 9, width), values[kept] > 0
    model = fit(X, y)
    assert model.converged_
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_it_separates_real_tables(load):
    X, y = load(return_X_y=True)
    assert fit(X, y).score(X, y) == 1


def test_on_noisy_rows_the_pocket_is_near_the_best():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    y = (X**2).sum(axis=1) > 2.4
    model = fit(X, y ^ (rng.random(5000) < 0.1))
    assert not model.converged_
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(("width", "n_classes"), [(2, 2), (3, 3), (5, 2), (14, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rule_holds_over_its_whole_box_whatever_the_rows_say(width, n_classes, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(100, width)), rng.integers(n_classes, size=100)
    rules = [{"x0": (-1, -0.2), "x1": (-1, 1), "then": 0}, {"x0": "> 0.5", "then": 1}]
    model = fit(X, y, rules)
    assert model.honoured_.all()
    probes = rng.normal(size=(20_000, width)) * rng.choice([1, 1e6], (20_000, 1))
    inside = np.column_stack([probes[:, 0].clip(-1, -0.2), probes[:, 1].clip(-1, 1), probes[:, 2:]])
    assert (model.predict(inside) == 0).all()
    probes[:, 0] = probes[:, 0].clip(0.5)
    assert (model.predict(probes) == 1).all()


def test_the_corners_of_a_box_are_not_enough():
    X, y = [[-2], [0], [2], [0.1]], ["out", "in", "out", "in"]
    model = fit(X, y, [{"x0": "-1 to 1", "then": "out"}])
    assert set(model.predict(np.linspace(-1, 1, 101)[:, None])) == {"out"}
    assert model.n_errors_ == 2


@pytest.mark.parametrize("width", [1, 12])
def test_rules_may_meet_at_a_threshold(width):
    X = np.random.default_rng(0).uniform(0, 100, (40, width))
    model = fit(X, X[:, 0] > 60, [{"x0": "< 60", "then": False}, {"x0": ">= 60", "then": True}])
    X[:, 0] = [59, 61] * 20
    assert_array_equal(model.predict(X), [False, True] * 20)


@pytest.mark.parametrize(("condition", "sign"), [("> 3", 1), ("< -3", -1)])
def test_a_strict_end_leaves_its_value_to_the_rows(condition, sign):
    counts = np.array([0, 1, 2, 3, 3, 4, 5, 6])
    model = fit(sign * counts[:, None], counts > 3, [{"x0": condition, "then": True}])
    assert model.converged_


@pytest.mark.parametrize(("young", "old", "at_18"), [("< 18", ">= 18", 1), ("<= 18", "> 18", 0)])
def test_a_strict_end_leaves_its_value_to_the_rule_that_has_it(young, old, at_18):
    model = fit([[2], [9], [40], [80]], [0, 0, 1, 1], [{0: young, "then": 0}, {0: old, "then": 1}])
    assert model.predict([[17], [18], [19]]).tolist() == [0, at_18, 1]


def test_it_warns_of_a_rule_in_the_wrong_units():
    grams = np.arange(3000, 6000, 100)
    with pytest.warns(UserWarning, match="'if x0 is over 5 then True' overrules 21 of the 21 rows"):
        fit(grams[:, None], grams > 5000, [{"x0": "> 5", "then": True}])


def test_ten_rows_and_two_true_rules_beat_ten_rows():
    rules = [{0: (-0.5, 0.5), 1: (-0.5, 0.5), "then": True}, {0: (0.8, None), "then": False}]
    gains = []
    for seed in range(20):
        X = np.random.default_rng(seed).uniform(-1, 1, (2000, 2))
        y = (X**2).sum(axis=1) < 0.6
        gains.append(fit(X[:10], y[:10], rules).score(X, y) - fit(X[:10], y[:10]).score(X, y))
    assert np.mean(gains) > 0.05


@pytest.mark.parametrize(
    ("condition", "corners", "wording"),
    [
        ("60 to 70", [60, 60, 70, 70], "60 to 70"),
        (" 6e1-70", [60, 60, 70, 70], "60 to 70"),
        ([60, 70], [60, 60, 70, 70], "60 to 70"),
        ("≥ 60", [60, 60, 86, 86], "60 or more"),
        ((None, 60), [14, 14, 60, 60], "60 or less"),
        (np.array([60, 70]), [60, 60, 70, 70], "60 to 70"),
        ("> 60", [60, 60, 86, 86], "over 60"),
        ("<60", [14, 14, 60, 60], "under 60"),
        ("-5 to -1", [-5, -5, -1, -1], "-5 to -1"),
        (60, [60] * 4, "60"),
        ("About 60", [54, 60, 60, 66], "about 60"),
        ((50, 60, 75), [50, 60, 60, 75], "about 60"),
        ((50, 60, 70, 75), [50, 60, 70, 75], "about 60 to 70"),
        ("LARGE", [50, 70, 86, 86], "large"),
        ("medium", [30, 50, 50, 70], "medium"),
    ],
)
def test_conditions_are_read_in_the_users_units(condition, corners, wording):
    model = fit(PEOPLE, RISK, [{"Age": condition, "blood_pressure": None, "then": "Risk"}])
    assert_allclose(model.rule_corners_[0, 0], corners)
    assert model.rules_ == [f"if age is {wording} then risk"]


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
def test_rules_come_as_a_table_too_and_are_saved(table, tmp_path):
    rules = {"age": ["low", "medium"], "blood pressure": ["", "high"], "outcome": ["safe", "risk"]}
    lattinet.save(fit(PEOPLE, RISK, table(rules)), tmp_path / "model")
    assert lattinet.load(tmp_path / "model").describe()[2:] == [
        "Holds: if age is low then safe.",
        "Holds: if age is medium and blood pressure is high then risk.",
    ]


@pytest.mark.parametrize(
    ("label", "other", "classes"),
    [
        ("b", "a", ["a", "b"]),
        (1, "0", [0, 1]),
        (True, "false", [False, True]),
        ("b", 1, ["1", "b"]),
    ],
)
def test_rules_bring_a_class_that_the_rows_lack(label, other, classes):
    model = fit([[1], [2]], [label] * 2, [{"x0": "> 5", "then": other}])
    assert model.classes_.tolist() == model.predict([[9], [1]]).tolist() == classes


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            [{"agee": 1, "then": "risk"}],
            "rules, row 0, column 'agee': .*It has age, blood pressure",
        ),
        ([{"age": "70 to 60", "then": "risk"}], "column 'age': '70 to 60' is an empty range"),
        ([{"age": (70, 60), "then": "risk"}], "empty range"),
        ([{"age": (np.inf, None), "then": "risk"}], "empty range"),
        ([{"age": "old", "then": "risk"}], "'old' is not a condition. Write it like"),
        ([{"age": (1, np.nan), "then": "risk"}], "not a condition"),
        ([{"age": 1, "AGE": 2, "then": "risk"}], "on this column already"),
        ([{"age": 1}], "its class under 'then'"),
        ([{"then": "risk"}], "needs a condition"),
        ([{"age": (None, None), "then": "risk"}], "needs a condition"),
        ([{"age": 1, "then": "risk", "outcome": "safe"}], "column 'outcome': .*a class already"),
        (
            [{"age": "> 60", "then": "risk"}, {"blood pressure": "< 115", "then": "safe"}],
            "row 1: it overlaps 'if age is over 60 then risk': a row could meet both",
        ),
        ([{"age": 1, "then": "rsik"}], "no row has the class 'rsik'"),
        ([{"age": "> 5", "then": "risk"}, {"age": 7, "then": "safe"}], "row 1: it overlaps"),
        ([{"age": 7, "then": "risk"}, {"age": 7, "then": "safe"}], "row 1: it overlaps"),
        ("if age > 5 then risk", "list of dicts such as"),
        ([{"age": 1, "then": "risk"}] * 201, "limit is 200"),
    ],
)
def test_a_faulty_rule_is_refused(rules, message):
    with pytest.raises(InputError, match=message):
        fit(PEOPLE, RISK, rules)


def test_it_says_when_no_quadratic_honours_the_rules(monkeypatch):
    monkeypatch.setattr(_pocket, "_ENFORCING_AT_LAST", 1e6)
    rules = [{"x0": (start, start + 0.5), "then": start % 2} for start in range(4)]
    with pytest.warns(ConvergenceWarning, match="It breaks: if x0 is"):
        model = fit([[0], [1]], [0, 1], rules)
    assert not model.converged_
    assert any(line.startswith("Does not hold") for line in model.describe())


def test_it_says_when_it_ran_out_of_epochs():
    with pytest.warns(ConvergenceWarning, match="After 2 epochs .* wrong. Raise max_epochs"):
        fit(*load_iris(return_X_y=True), max_epochs=2)


def test_a_wide_table_is_refused():
    with pytest.raises(InputError, match="limit is 200"):
        fit(np.eye(201), np.arange(201) % 2)


@pytest.mark.parametrize(
    "damage",
    [{"weights_": np.zeros((2, 4, 4))}, {"scale_": np.zeros(2)}, {"rule_classes_": np.array([2])}],
)
def test_a_damaged_state_is_refused(damage):
    state = fit(PEOPLE, RISK, [{"age": "high", "then": "risk"}])._export_state()
    with pytest.raises(InputError):
        LinguisticPerceptron()._import_state(state | damage)


def test_estimator_checks():
    assert_passes_checks(LinguisticPerceptron(margin=0.01))
