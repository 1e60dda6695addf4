import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import check_estimator

import lattinet
from lattinet import TakagiSugenoRegressor, plot
from lattinet.errors import InputError
from lattinet.fuzzy.takagi_sugeno import GaussianSet
from lattinet.fuzzy.takagi_sugeno._system import Examples, System, powers_of
from lattinet.plot.takagi_sugeno import fuzzy_sets
from tests.oracles.parts import takagi_sugeno

SOLVERS = ["adam", "gradient"]
_rng = np.random.default_rng(0)
ROOMS = pd.DataFrame(
    {
        "heat": _rng.uniform(1000, 1040, 600),
        "site": _rng.choice(["north", "south", "$east$"], 600),
        "day": pd.Timestamp("2024") + pd.to_timedelta(_rng.integers(20, size=600), "D"),
        "noise": np.where(_rng.random(600) < 0.1, np.nan, _rng.normal(size=600)),
    }
)
COST = (50 * np.exp(-(((ROOMS.heat - 1025) / 5) ** 2)) + 30 * (ROOMS.site == "north")).rename(
    "cost"
)


@pytest.fixture(scope="module", params=SOLVERS)
def model(request):
    return TakagiSugenoRegressor(6, request.param, random_state=0).fit(ROOMS, COST)


def test_estimator_checks():
    check_estimator(TakagiSugenoRegressor(4, max_iter=100), on_skip=None)


@pytest.mark.parametrize("normalized", [False, True])
def test_the_gradient_is_the_losss(normalized):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(20, 2)), rng.normal(size=20), rng.uniform(1, 3, 20)
    X[3, 1], parameters = np.nan, rng.normal(0, 0.7, (3, 5))

    def loss(p):
        answers = [takagi_sugeno(p[:, :2], p[:, 2:4], p[:, 4], x, normalized) for x in X]
        return np.average((answers - y) ** 2, weights=weights) / 2

    value, gradient = System(parameters, normalized).gradient(Examples(powers_of(X), y, weights))
    nudges = 1e-6 * np.eye(15).reshape(15, 3, 5)
    slopes = [(loss(parameters + each) - loss(parameters - each)) / 2e-6 for each in nudges]
    assert value == pytest.approx(loss(parameters))
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_under_the_papers_rule_the_loss_never_rises(seed):
    X, y = make_friedman1(80, 5, noise=seed, random_state=seed)
    found = TakagiSugenoRegressor(5, "gradient", max_iter=300, random_state=seed).fit(X, y)
    assert len(found.loss_curve_) == 301
    assert np.diff(found.loss_curve_).max() < 1e-9
    assert found.loss_curve_[-1] == pytest.approx(np.mean((found.predict(X) - y) ** 2) / 2)
    assert found.loss_curve_[-1] < 0.5 * found.loss_curve_[0]
    curve = found.loss_curve_
    assert (
        found.set_params(learning_rate=found.learning_rate_).fit(X, y).loss_curve_ == curve
    ).all()


def test_a_rate_that_is_too_high_is_never_hidden():
    X = np.linspace(0, 1, 50)[:, None]
    wild = TakagiSugenoRegressor(5, "gradient", learning_rate=20, max_iter=5, random_state=0)
    assert np.diff(wild.fit(X, X[:, 0] ** 2).loss_curve_).max() > 0


def test_the_rules_give_the_predictions_in_the_users_units(model):
    def degree(each, row):
        if not isinstance(each, GaussianSet):
            return each.grades.get(row[each.column], each.otherwise)
        value = row.day.timestamp() if each.column == "day" else row[each.column]
        return 1 if value != value else np.exp(-(((value - each.centre) / each.width) ** 2))

    rows, rules = ROOMS[["heat", "site", "day", "noise"]][:30].copy(), model.rules()
    rows["the weekday of day"], rows.loc[0, "site"] = rows.day.dt.day_of_week, "new"
    firing = np.array(
        [
            [np.prod([degree(each, row) for each in rule.sets]) for rule in rules]
            for _, row in rows.iterrows()
        ]
    )
    total = firing @ [rule.consequent for rule in rules]
    expected = model.intercept_ + total if rules[0].adds else total / firing.sum(axis=1)
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-6, atol=1e-6)
    assert sum(rule.share for rule in rules) == pytest.approx(1)
    assert model.score(ROOMS, COST) > 0.95


def test_the_strongest_rule_names_the_cause():
    rules = TakagiSugenoRegressor(4, random_state=0).fit(ROOMS, COST).rules()
    sentence = str(max(rules, key=lambda rule: rule.consequent))
    assert "heat is about 102" in sentence
    assert any(" north" in str(rule) for rule in rules)
    assert "then cost is" in sentence
    assert "noise" not in sentence


def test_far_from_the_data_answers_stay_among_the_consequents(model):
    answers = model.predict(ROOMS[:2].assign(heat=[1e300, -1e9]))
    consequents = [rule.consequent for rule in model.rules()]
    if model.solver == "gradient":
        np.testing.assert_allclose(answers, COST.mean())
    else:
        assert (min(consequents) - 1e-9 <= answers).all()
        assert (answers <= max(consequents) + 1e-9).all()


def test_saving_and_pictures(model, tmp_path):
    lattinet.save(model, tmp_path / "model.npz")
    loaded = lattinet.load(tmp_path / "model.npz")
    assert loaded.describe() == model.describe()
    assert (loaded.predict(ROOMS) == model.predict(ROOMS)).all()
    plot.overview(loaded).savefig(tmp_path / "model.png", dpi=30)
    ax = fuzzy_sets(loaded, "heat", ax=Figure().subplots())
    assert len(ax.lines) == sum("heat" in [s.column for s in rule.sets] for rule in model.rules())
    with pytest.raises(InputError, match="no column 'cold'"):
        fuzzy_sets(loaded, "cold")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_rows", [1, 2, 30])
def test_tables_that_teach_nothing_give_the_mean(solver, n_rows, tmp_path):
    X, y = np.ones((n_rows, 2)), np.arange(n_rows) + 3.0
    model = TakagiSugenoRegressor(3, solver, max_iter=400, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean(), rtol=0.05)
    assert str(model.rules()[0]).startswith("Otherwise")
    plot.overview(model).savefig(tmp_path / "model.png", dpi=30)


@pytest.mark.parametrize("name", ["inputs_", "input_scaling_", "parameters_"])
def test_an_unsound_state_is_refused(model, name):
    state = model._export_state()
    state[name] = state[name] + (9 if name == "inputs_" else np.inf)
    with pytest.raises(InputError, match=name):
        TakagiSugenoRegressor(6, model.solver)._import_state(state)


def test_one_wild_target_does_not_move_every_answer():
    with pytest.warns(UserWarning, match="target"):
        model = TakagiSugenoRegressor(6, random_state=0).fit(ROOMS, COST.mask(COST.index == 5, 1e7))
    assert np.median(np.abs(model.predict(ROOMS) - COST)) < 5
