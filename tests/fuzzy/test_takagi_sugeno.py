from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_validate
from sklearn.utils.estimator_checks import check_estimator

import lattinet
from benchmarks.takagi_sugeno import mackey_glass, waves
from lattinet import TakagiSugenoRegressor, plot
from lattinet._base.state import export
from lattinet.errors import InputError
from lattinet.fuzzy.takagi_sugeno import GaussianSet, _solvers
from lattinet.fuzzy.takagi_sugeno._system import Examples, SquaredError, System, Terms
from lattinet.plot.takagi_sugeno import fuzzy_sets
from tests.oracles.parts import takagi_sugeno

SOLVERS = ["lbfgs", "gradient"]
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


@pytest.fixture(scope="module", params=[("lbfgs", 0), ("lbfgs", 1), ("gradient", 0)], ids=str)
def model(request):
    solver, order = request.param
    model = TakagiSugenoRegressor(6, solver, order=order, max_iter=600, random_state=0)
    return model.fit(ROOMS, COST)


def test_estimator_checks():
    check_estimator(TakagiSugenoRegressor(2, max_iter=24), on_skip=None)


def assert_is_gradient(function, system, value, gradient, tolerance):
    flat = system.flat()
    ups, downs = (
        np.array([function(system.from_flat(flat + step)) for step in size * np.eye(len(flat))])
        for size in (1e-6, -1e-6)
    )
    assert value == pytest.approx(function(system), rel=tolerance)
    np.testing.assert_allclose(gradient, (ups - downs) / 2e-6, atol=tolerance)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("normalized", "n_rows"), [(False, 20), (True, 20), (True, 260)])
def test_the_gradient_is_the_losss(normalized, n_rows, order):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(n_rows, 2)), rng.normal(size=n_rows), rng.uniform(1, 3, n_rows)
    X[3, 1] = np.nan
    system = System(*rng.normal(0, 0.7, (2, 3, 2)), rng.normal(size=(3, 1 + 2 * order)), normalized)

    def loss(system):
        a, b, c, _ = system
        conclusions = np.c_[np.ones(n_rows), np.nan_to_num(X)][:, : c.shape[1]] @ c.T
        answers = [
            takagi_sugeno(a, b, f, x, normalized) for f, x in zip(conclusions, X, strict=True)
        ]
        return np.average((answers - y) ** 2, weights=weights) / 2

    if normalized:
        assert_is_gradient(
            loss, system, *SquaredError(Examples(X.T, y, weights), system)(system), 1e-4
        )
    else:
        found = system.sum_gradient(Terms.of(X.T), y, weights / weights.sum())
        assert_is_gradient(loss, system, *found, 1e-7)


def test_the_gradient_of_the_penalty():
    system = System(*np.random.default_rng(0).uniform(0.1, 1, (3, 2, 3)), True)
    penalty = partial(_solvers._penalty, kurtoses=np.array([1.0, 3, 40]))
    assert_is_gradient(lambda each: penalty(each)[0], system, *penalty(system), 1e-6)


def test_diabetes_gets_a_few_rules_that_do_as_well_as_a_line():
    X, y = load_diabetes(return_X_y=True)
    ours, line = (
        cross_validate(each, X, y, cv=KFold(3), return_estimator=True)
        for each in (TakagiSugenoRegressor(random_state=0), LinearRegression())
    )
    assert np.median([each.n_rules_ for each in ours["estimator"]]) == 2
    assert ours["test_score"].mean() > line["test_score"].mean() - 0.02


def test_clean_data_get_many_rules_and_are_fitted_closely():
    X, y, fresh, truth = waves()
    model = TakagiSugenoRegressor(max_iter=600, random_state=0).fit(X[:400], y[:400])
    assert model.n_rules_ == 16
    assert model.score(fresh, truth) > 0.998
    assert len(model.loss_curve_) == model.n_iter_ + 1 <= 601
    assert model.loss_curve_[-1] == pytest.approx(
        np.mean((model.predict(X) - y)[:400] ** 2) / 2, 0.01
    )


def test_first_order_rules_halve_the_error_on_mackey_glass():
    X, y, later, truth = mackey_glass()
    zero, first = (
        np.std(TakagiSugenoRegressor(16, order=k, random_state=0).fit(X, y).predict(later) - truth)
        for k in (0, 1)
    )
    assert 2 * first < zero < 0.01 * truth.std()


def test_a_line_needs_one_first_order_rule_and_noise_one_constant():
    rng = np.random.default_rng(0)
    X, noise = (
        pd.DataFrame({"a": rng.normal(10, 2, 300), "b": rng.normal(-5, 1, 300)}),
        rng.normal(size=300),
    )
    (rule,) = (
        TakagiSugenoRegressor(order=1, random_state=0)
        .fit(X, 3 * X.a - 2 * X.b + noise / 100)
        .rules()
    )
    assert str(rule).startswith("In general, y is ")
    assert str(rule).endswith(f" + 3 (a - {X.a.mean():.3g}) - 2 (b + {-X.b.mean():.3g}).")
    assert TakagiSugenoRegressor(random_state=0).fit(X, noise).n_rules_ == 1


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

    def term(each, row):
        value = row.day.timestamp() if each.column == "day" else row[each.column]
        value = value if each.level is None else value == each.level
        return 0 if value != value else each.slope * (value - each.origin)

    rows, rules = ROOMS[["heat", "site", "day", "noise"]][:30].copy(), model.rules()
    rows["the weekday of day"], rows.loc[0, "site"] = rows.day.dt.day_of_week, "new"
    firing = np.array(
        [
            [np.prod([degree(each, row) for each in rule.sets]) for rule in rules]
            for _, row in rows.iterrows()
        ]
    )
    conclusions = [
        [rule.consequent + sum(term(each, row) for each in rule.terms) for rule in rules]
        for _, row in rows.iterrows()
    ]
    total = (firing * conclusions).sum(axis=1)
    assert all(bool(rule.terms) == model.order and str(rule) for rule in rules)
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
    elif model.order:
        assert np.isfinite(answers).all()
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
    assert str(model.rules()[0]).startswith("In general")
    plot.overview(model).savefig(tmp_path / "model.png", dpi=30)


@pytest.mark.parametrize(
    ("record", "field", "spoil"),
    [
        ("_scaling", "columns", lambda array: array + 9),
        ("_scaling", "columns", lambda array: array * 0),
        ("_scaling", "scales", lambda array: array + np.inf),
        ("_system", "centres", lambda array: array + np.inf),
        ("_system", "consequents", lambda array: np.tile(array, 2)),
    ],
)
def test_an_unsound_state_is_refused(model, record, field, spoil):
    state = model._export_state()
    fields = export(getattr(model, record))
    state[record] = fields | {field: spoil(fields[field])}
    with pytest.raises(InputError, match=record.strip("_")):
        TakagiSugenoRegressor(**model.get_params())._import_state(state)


def test_one_wild_target_does_not_move_every_answer():
    with pytest.warns(UserWarning, match="target"):
        model = TakagiSugenoRegressor(6, random_state=0).fit(ROOMS, COST.mask(COST.index == 5, 1e7))
    assert np.median(np.abs(model.predict(ROOMS) - COST)) < 5
