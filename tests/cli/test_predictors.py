"""The classifier and the regressor, from the command line."""

import re

import numpy as np
import pandas as pd
import pytest

import lattinet


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=900), "D")
    frame = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "store": rng.integers(1, 5, 900)})
    frame["price"] = (3000 + 2000 * (days.day_of_week == 6) + rng.normal(0, 200, 900)).round()
    frame.astype({"price": int}).to_csv("sales.csv", index=False)
    return frame


def test_a_regressor_gives_intervals_and_reasons(run, table, sales):
    said = " ".join(run("fit regressor sales.csv --target price --seed 0 -o m.npz").stderr.split())
    assert re.search(r"held-out rows.*: R² 0.9\d+ and RMSE 2\d\d, .* has RMSE 7\d\d", said)
    assert "On later rows" in said
    found = table(run("predict m.npz sales.csv --interval 0.8 --explain"))
    assert list(found) == ["price", "price (low)", "price (high)", "reason"]
    assert 0.75 < sales.price.between(found["price (low)"], found["price (high)"]).mean() < 0.87
    assert found.reason[sales.price > 4200].str.startswith("the weekday of day is Sunday").all()
    model = lattinet.LatticeRegressor(random_state=0).fit(sales[["day", "store"]], sales.price)
    np.testing.assert_allclose(found.price, model.predict(sales))
    assert "such as 0.9" in run("predict m.npz sales.csv --interval 90", 2).stderr


def test_a_regressor_takes_one_target(run):
    assert (
        "one column" in run("fit regressor iris.csv --target petal --target sepal -o m", 2).stderr
    )


def test_a_classifier_has_no_interval(run):
    run("fit classifier iris.csv --target species --parts cells,rules --class-weight balanced -o m")
    assert lattinet.load("m").parts_ == ["cells", "rules"]
    assert "--interval" in run("predict m iris.csv --interval 0.9", 2).stderr


def test_prices_are_not_classes_unless_declared(run, sales):
    refusal = run("fit classifier sales.csv --target price -o m.npz", 2).stderr
    assert "lattinet fit regressor" in " ".join(refusal.split())
    sales[:60].astype({"price": int}).to_csv("few.csv", index=False)
    run("fit classifier few.csv --target price -o m.npz", 2)
    run("fit classifier few.csv --target price --category price --parts cells -o m.npz")


def test_a_column_of_groups_is_held_out_whole(run, sales):
    said = run("fit regressor sales.csv --target price --group store -o m.npz").stderr
    assert "On groups held out whole" in said
    assert lattinet.load("m.npz").feature_names_in_.tolist() == ["day"]


def test_weights_come_from_a_column(run, table, sales):
    halves = sales.assign(price=1, w=9), sales.assign(price=11, w=1)
    pd.concat(halves).to_csv("weighted.csv", index=False)
    run("fit regressor weighted.csv --target price --weight w -o m.npz")
    assert table(run("predict m.npz sales.csv")).price.mean() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("column", "cell"), [("price", "inf"), ("price", ""), ("price", "high"), ("w", "-2"), ("w", "")]
)
def test_a_bad_target_or_weight_is_refused_with_its_line(run, sales, column, cell):
    frame = sales.assign(w=1).astype(str)
    frame.loc[7, column] = cell
    frame.to_csv("bad.csv", index=False)
    refusal = run("fit regressor bad.csv --target price --weight w -o m.npz", 2).stderr
    assert f"line 9, column '{column}'" in refusal


def test_categories_match_however_they_were_saved(run, table, sales):
    X, y = sales[["store"]].assign(u=sales.price % 7), np.where(sales.store % 2, "odd", "even")
    X.assign(y=y).to_csv("a.csv", index=False)
    X.assign(store=X.store.where(X.index > 0)).to_csv("b.csv", index=False)  # 1 becomes 1.0.
    run("fit classifier a.csv --target y --category store -o m.npz")
    assert (table(run("predict m.npz b.csv")).y == y).mean() > 0.99


@pytest.mark.parametrize(
    ("classes", "typed"),
    [(["good", "bad"], "BAD"), ([0, 1], "1.0"), ([False, True], "1"), (["FALSE", "TRUE"], "true")],
)
def test_a_label_is_answered_from_its_threshold_with_reasons(run, table, classes, typed):
    debt, luck = np.random.default_rng(0).random((2, 1500))
    status = np.array(classes)[(luck < 0.03 + 0.3 * (debt > 0.7)).astype(int)]
    pd.DataFrame({"debt": debt, "status": status}).to_csv("loans.csv", index=False)
    run("fit classifier loans.csv --target status --parts rules --seed 0 -o m")
    usual, risky = pd.read_csv("loans.csv").status.value_counts().index
    found = table(run(f"predict m loans.csv --label {typed}"))
    assert (found.status == usual).mean() > 0.98
    named = rf"\d\d% likely to be {classes[1]}: debt is"
    assert found.reason[(debt > 0.75) & (found.status == usual)].str.match(named).all()
    assert found.reason[(debt > 0.75) & (found.status != usual)].str.startswith("debt is").all()
    assert found.reason.str.contains("% likely to be").equals(found.status == usual)
    found = table(
        run(f"predict m loans.csv --label {typed} --threshold 0.2 --probabilities --explain")
    )
    assert (found.status == risky).equals(found[f"p({classes[1]})"] >= 0.2)
    assert found.reason[found.status == risky].str.contains(r"\(over 0.[67]").mean() > 0.9


def test_a_wrong_label_or_threshold_is_refused(run):
    run("fit classifier iris.csv --target species --parts rules -o m")
    run("fit regressor iris.csv --target petal --parts rules -o r")
    for command, words in {
        "m iris.csv --label rose": "--label is 'rose'. Give one of 'setosa',",
        "m iris.csv --label setosa --threshold 30": "between 0 and 1",
        "m iris.csv --threshold 0.3": "Add --label",
        "r iris.csv --label 1": "nothing to give for --label",
        "r iris.csv --label 1 --threshold 0.3": "nothing to give for --threshold",
    }.items():
        assert words in " ".join(run(f"predict {command}", 2).stderr.split())


def test_free_text_is_learned_and_named(run, table):
    words = ["the", "my", "order", "box", "came", "was", "late", "today", "again", "broken"]
    notes = pd.Series(map(" ".join, np.random.default_rng(0).choice(words, (400, 6))))
    urgent = notes.str.contains("broken")
    pd.DataFrame({"note": notes, "urgent": urgent}).to_csv("notes.csv", index=False)
    run("fit classifier notes.csv --target urgent --seed 0 -o m")
    found = table(run("predict m notes.csv --explain"))
    assert found.urgent.equals(urgent)
    assert found.reason[urgent].str.startswith("note has 'broken").all()
