import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lattinet
from lattinet import InputError, LatticeClassifier, LatticeRegressor

FAR = [-1e300, -1e9, 0, 1e-300, 1e9, 1e300]


def answers(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def assert_keeps_order(model, rows, name, ladder, sign):
    tried = rows.loc[rows.index.repeat(len(ladder))].assign(**{name: np.tile(ladder, len(rows))})
    assert (sign * np.diff(answers(model, tried).reshape(len(rows), -1)) >= 0).all()


@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32 - 1),
    loss=st.sampled_from(["labels", "squared_error", "poisson", "quantile"]),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 2),
    dated=st.booleans(),
)
def test_no_row_and_no_value_breaks_the_order(seed, loss, signs, dated):
    """The target follows a ratio and a wave, so a free model breaks either order."""
    rng, n_rows = np.random.default_rng(seed), 600
    X = pd.DataFrame(rng.lognormal(size=(n_rows, 3)), columns=["debt", "income", "other"])
    X["income"] *= X.debt
    X["shop"], X["town"] = np.arange(n_rows) % 5, rng.choice(list("abcdef"), n_rows)
    signal = np.log(X.debt / X.income) + np.sin(3 * X.debt) * np.log(X.other) + X.shop % 2
    if dated:
        X["day"] = pd.date_range("2020", periods=n_rows // 5, freq="W").repeat(5)
        signal += np.arange(n_rows) / n_rows
    X = X.mask((rng.random(X.shape) < 0.05) & X.columns.isin(["debt", "other", "town"]))
    constraints = dict(zip(["debt", "income", "shop"], [*signs, 1], strict=True))
    if loss == "labels":
        model, y = LatticeClassifier(), signal + rng.normal(size=n_rows) > 1
    else:
        model, y = LatticeRegressor(loss=loss), rng.poisson(np.exp(signal.clip(-3, 3) / 2))
    model.set_params(monotonic_cst=constraints, random_state=0).fit(X, y)
    rows = X.sample(30, random_state=rng)
    rows.iloc[:4, :3] = rng.choice([*FAR, np.nan], (4, 3))
    if dated:
        rows["day"] += pd.to_timedelta(rng.integers(300, size=30), "D")
    for name, sign in constraints.items():
        ladder = np.unique([*FAR, *X[name].dropna()[:60], *rng.normal(2, 3, 20)])
        assert_keeps_order(model, rows, name, ladder, sign)


@pytest.mark.parametrize("parts", [("rules",), ("fuzzy",), ("cells", "rules", "fuzzy")])
def test_a_true_constraint_costs_nothing(rng, parts):
    X = pd.DataFrame(rng.lognormal(size=(8000, 3)), columns=["debt", "income", "other"])
    y = 2 * np.log(X.debt / X.income) + rng.logistic(size=len(X)) > 0
    if parts == ("fuzzy",):  # It has only a slope for each.
        X = np.log(X)
    losses = []
    for constraints in None, [1, -1, 0]:
        model = LatticeClassifier(parts=parts, monotonic_cst=constraints, random_state=0)
        chances = answers(model.fit(X[:2000], y[:2000]), X[2000:])
        losses.append(-np.log(np.where(y[2000:], chances, 1 - chances)).mean())
    assert losses[1] < min(1.03 * losses[0], 0.42)


def test_the_cells_alone_ignore_a_constrained_column(rng):
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    model = LatticeClassifier(8, parts=("cells",), monotonic_cst={"a": 1}, random_state=0)
    model.fit(X, X.a**2 + X.b > 1)
    assert np.array_equal(answers(model, X), answers(model, X.assign(a=1e9)))


def test_a_constrained_date_has_no_calendar(rng, tmp_path):
    days = pd.date_range("2020", periods=1200)
    X = pd.DataFrame({"day": days, "x": rng.random(1200)})
    y = np.arange(1200) / 100 + 3 * (days.day_of_week > 4) + np.sin(days.month)
    lattinet.save(LatticeRegressor(monotonic_cst={"Day": 1}).fit(X, y), tmp_path / "m.npz")
    model = lattinet.load(tmp_path / "m.npz")
    assert_keeps_order(model, X[:5], "day", pd.date_range("2019", "2025"), 1)
    assert model.score(X, y) > 0.7
    assert "A higher day never lowers the answer." in model.describe()


@pytest.mark.parametrize(
    ("constraints", "n_classes", "message"),
    [
        ({"incme": 1}, 2, "'incme', which is not a column.*'income'"),
        ({"town": 1}, 2, "'town' is not read as numbers"),
        ([1], 2, "for each of the 2 columns"),
        (np.array([2, 0]), 2, "-1, 0 or 1"),
        ({"income": 2}, 2, "at least -1 and at most 1"),
        ({"income": 1}, 3, "needs two classes"),
    ],
)
def test_constraints_that_mean_nothing_are_refused(constraints, n_classes, message):
    X = pd.DataFrame({"income": range(12), "town": list("ab") * 6})
    with pytest.raises(InputError, match=message):
        LatticeClassifier(monotonic_cst=constraints).fit(X, np.arange(12) % n_classes)
