"""Fitting on the past, and asking about later dates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import lattinet
from lattinet import InputError, LatticeClassifier, LatticeRegressor
from lattinet.tables.predict.dates._smoothing import Origins, smooth

DAYS = pd.DataFrame({"day": pd.date_range("2020", periods=1460)})
STEPS = np.arange(1460)
VERSION_2 = Path(__file__).parents[2] / "data/seasons-v2"


def fit(X, y, **options):
    return LatticeRegressor(random_state=0).fit(X, y, **options)


def rmse(model, X, y):
    return np.mean((model.predict(X) - y) ** 2) ** 0.5


@pytest.fixture(scope="module")
def shops():
    """Weekly sales of 4 items in 5 shops, each with a size and a growth of its own."""
    rng = np.random.default_rng(0)
    week, series = np.divmod(np.arange(150 * 20), 20)
    X = pd.DataFrame({"week": pd.Timestamp("2020") + pd.to_timedelta(7 * week, "D")})
    X = X.assign(shop=series // 4, item=list("abcd") * 750, price=rng.normal(size=len(X)))
    logs = rng.normal(5, 1, 20)[series] + rng.normal(0, 0.006, 20)[series] * week
    means = np.exp(logs + 0.3 * np.sin(week / 8.3) - 0.2 * X.price)
    return fit(X[week < 120], rng.poisson(means[week < 120])), X[week >= 120], means[week >= 120]


def test_a_year_end_lull_does_not_lower_the_next_year(rng):
    day = DAYS.day
    lull = (day.dt.month == 12) & (day.dt.day >= 21)
    y = 100 + 10 * np.sin(day.dt.day_of_year / 58) - 30 * lull + rng.normal(0, 3, len(day))
    past = day < "2023"
    assert rmse(fit(DAYS[past], y[past]), DAYS[~past], y[~past]) < 4


def test_a_lull_that_ends_the_only_year_does_not_lower_the_next(rng):
    usual = 100 + 10 * np.sin(STEPS[:700] / 58.1)
    model = fit(DAYS[:366], usual[:366] - 30 * (STEPS[:366] >= 355) + rng.normal(0, 3, 366))
    assert abs(np.mean(model.predict(DAYS[366:700]) - usual[366:])) < 3


def test_a_surge_that_died_away_does_not_come_back(rng):
    y = rng.poisson(5000 * np.exp(-STEPS / 9) + 60 * np.exp(-STEPS / 200) + 0.6)
    assert fit(DAYS[:1000], y[:1000]).predict(DAYS[1000:]).max() < 10


def test_a_steady_trend_goes_on_and_intervals_widen_past_the_last_date(rng):
    y = 100 + 0.2 * STEPS + rng.normal(0, 3, 1460)
    model = fit(DAYS[:1000], y[:1000])
    low, high = model.predict_interval(DAYS).T
    assert rmse(model, DAYS[1000:], y[1000:]) < 4
    assert np.mean(((low <= y) & (y <= high))[1000:]) > 0.85
    inside, near, far = ((high - low)[start : start + 100].mean() for start in (900, 1000, 1360))
    assert inside < near < far < 2 * inside


def test_intervals_and_the_score_allow_for_a_wandering_level(rng):
    coverages = []
    for y in rng.normal(size=(8, 400)).cumsum(axis=1):
        model = fit(DAYS[:300], y[:300])
        low, high = model.predict_interval(DAYS[300:400]).T
        coverages.append(np.mean((low <= y[300:]) & (y[300:] <= high)))
        assert high[-1] - low[-1] < 3 * 33  # The walk's own 90% interval, after 100 steps.
        assert model.held_out_score_ < model.score(DAYS[:300], y[:300]) - 0.1
    assert np.mean(coverages) > 0.85


@pytest.mark.parametrize(("step", "n_rows", "year"), [("D", 1096, 365), ("MS", 60, 12)])
def test_next_year_keeps_the_season(rng, step, n_rows, year):
    X = pd.DataFrame({"when": pd.date_range("2019", periods=n_rows + year, freq=step)})
    season = -10 * np.cos(2 * np.pi * X.when.dt.day_of_year / 365)
    model, later = fit(X[:n_rows], 50 + season[:n_rows] + rng.normal(size=n_rows)), X[n_rows:]
    assert rmse(model, later, 50 + season[n_rows:]) < 1
    assert model.explain(later[year // 2 :][:1])[0].reason.startswith("the month of when is July")
    assert model.predict(pd.DataFrame({"when": [pd.NaT]})) == pytest.approx(50, abs=4)


def test_the_level_does_not_absorb_a_slow_column(rng):
    heat = 10 * np.cos(STEPS[:280] / 58.1) + rng.normal(size=280)
    X, y = DAYS[:280].assign(heat=heat), 2 * heat + rng.normal(size=280)
    later = DAYS[280:380].assign(heat=rng.uniform(-8, 8, 100))
    assert rmse(fit(X, y), later, 2 * later.heat) < 1.5


def test_an_effect_that_changed_is_right_on_both_sides_and_afterwards(rng):
    X = DAYS.assign(dose=rng.normal(size=1460))
    truth = np.where(STEPS < 600, 3, -3) * X.dose
    kept = (STEPS < 1200) & (rng.random(1460) < 0.8)
    model = fit(X[kept], (truth + rng.normal(size=1460))[kept])
    for rows in ~kept & (STEPS < 1200), STEPS >= 1200:
        assert rmse(model, X[rows], truth[rows]) < 1.2


def test_columns_that_move_with_the_date_stay_in_their_range(rng):
    stay = rng.integers(1, 30, 1460)
    X = DAYS.assign(start=DAYS.day - pd.to_timedelta(stay, "D"), counter=STEPS + 0.5)
    model = fit(X[:700], 10 * stay[:700] + rng.normal(size=700))
    assert rmse(model, X[700:], 10 * stay[700:]) < 6


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(day=X.day.mask(X.index == 5, np.datetime64("2199-12-31"))),
        lambda X: X.assign(due=X.day + pd.to_timedelta(STEPS**2 % 3001, "D")),
        lambda X: X.assign(year=X.day.dt.year, month=X.day.dt.month),
    ],
    ids=["a placeholder", "a deadline", "the year"],
)
def test_other_dates_do_not_hide_the_trend(rng, change):
    X, y = change(DAYS), 0.05 * STEPS + rng.normal(size=1460)
    assert rmse(fit(X[:800], y[:800]), X[800:1000], y[800:1000]) < 1.3


def test_a_last_week_unlike_any_before_does_not_set_the_level(rng):
    y = rng.normal(50, 1, 800) - 30 * (STEPS[:800] >= 793)
    model = fit(DAYS[:800], y)
    assert model.predict(DAYS[797:798]) == pytest.approx(20, abs=4)
    assert model.predict(DAYS[820:1000]).mean() == pytest.approx(50, abs=4)


def test_each_series_of_a_panel_has_its_own_trend(shops):
    model, later, means = shops
    assert np.abs(np.log(model.predict(later) / means)).mean() < 0.06
    assert "each of 20 series by" in model.describe()[-2]
    assert means.min() < model.predict(later[:1].assign(shop=77))[0] < means.max()


@pytest.mark.filterwarnings("ignore:Most values of column")
@pytest.mark.parametrize("n_weeks_seen", [0, 1])
def test_a_new_series_is_judged_by_its_traits_with_a_wider_interval(rng, n_weeks_seen, tmp_path):
    week, series = np.divmod(np.arange(40 * 180), 180)
    shop, item, area = series // 3, series % 3, rng.uniform(0, 60, 60)[series // 3]
    X = pd.DataFrame({"week": DAYS.day[7 * week].to_numpy(), "area": area})
    X = X.assign(shop=np.char.add("shop ", shop.astype(str)), item=np.take(list("abc"), item))
    y = 100 * item + area + week + rng.normal(0, 5, 180)[series] + rng.normal(size=len(X))
    past, new = (week < 30) & (shop < 40), (week >= 30) & (shop >= 40)
    past |= (series == 179) & (week < n_weeks_seen)
    lattinet.save(fit(X[past], y[past]), tmp_path / "model.npz")
    model = lattinet.load(tmp_path / "model.npz")
    low, high = model.predict_interval(X).T
    assert rmse(model, X[new], y[new]) < 15
    assert np.mean(((low <= y) & (y <= high))[new]) > 0.8
    assert (high - low)[(week == 30) & (shop < 40)].mean() < (high - low)[new].mean() / 2


@pytest.mark.parametrize("link", [np.exp, np.negative])
def test_each_column_of_a_series_gets_its_own_contribution(rng, link):
    week, series = np.divmod(np.arange(40 * 20), 20)
    X = pd.DataFrame(
        {"week": DAYS.day[7 * week].to_numpy(), "shop": series // 2, "item": series % 2}
    )
    model = fit(X, link(2 * X.item + 0.02 * X.shop + week / 100 + rng.normal(0, 0.05, 800)))
    _, shop, item = np.abs(model.contributions(X[-20:])).mean(axis=0)
    assert "by shop and item" in model.describe()[-2]
    assert 0.01 < shop / item < 0.15


def test_one_row_has_no_held_out_score():
    assert np.isnan(fit(DAYS[:1], [3.0]).held_out_score_)


def test_a_row_without_its_date_has_an_interval_for_any_date(rng):
    y = 0.1 * STEPS[:500] + rng.normal(size=500) - 25
    [(low, high)] = fit(DAYS[:500], y).predict_interval(pd.DataFrame({"day": [pd.NaT]}))
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 1


@pytest.mark.parametrize("order", [["visit"], ["child", "visit"]])
def test_the_birthdays_of_one_cohort_are_not_the_rows_dates(rng, order):
    child, visit = rng.integers(300, size=1500), rng.integers(200, 1460, 1500)
    born = rng.integers(200, size=300)[child]
    table = pd.DataFrame({"child": child, "born": born, "visit": visit}).sort_values(order)
    X = table[["born", "visit"]].apply(lambda days: DAYS.day.to_numpy()[days])
    age, past = (table.visit - table.born) / 50, table.visit < 1100
    assert rmse(fit(X[past], (age + rng.normal(size=1500))[past]), X[~past], age[~past]) < 0.6


def test_contributions_add_up_and_survive_saving(shops, tmp_path):
    model, later, _ = shops
    rows = pd.concat([later[::20], later[:20].assign(week=pd.Timestamp("2021-03-03"))])
    answers, values = model.predict(rows), model._values(rows)
    np.testing.assert_allclose(model.baseline_ + model._effects(values).sum((1, 2)), answers, 1e-3)
    assert np.corrcoef(model.contributions(rows)[:30, 3], rows.price[:30])[0, 1] < -0.9
    lattinet.save(model, tmp_path / "model.npz")
    loaded = lattinet.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict_interval(rows), model.predict_interval(rows))
    assert loaded.explain(rows[:3]) == model.explain(rows[:3])


@pytest.mark.parametrize(
    ("parts", "most"), [(("cells",), 0.12), (("cells", "rules", "fuzzy"), 0.08)]
)
def test_a_classifier_follows_a_trend_and_a_season(rng, parts, most):
    day = np.sort(rng.integers(1460, size=4000))
    X = DAYS.iloc[day].assign(x=rng.normal(size=4000))
    chances = expit(X.x + (day - 900) / 400 + np.sin(day / 58.1))
    past, labels = day < 1100, rng.random(4000) < chances
    model = LatticeClassifier(parts=parts, random_state=0).fit(X[past], labels[past])
    found = model.predict_proba(X[~past])
    assert np.abs(found[:, 1] - chances[~past]).mean() < most
    total = model.baseline_ + model._effects(model._values(X[~past][:50])).sum(axis=1)
    np.testing.assert_allclose(softmax(total, axis=1), found[:50], atol=1e-3)


@pytest.mark.parametrize("model", [LatticeRegressor, LatticeClassifier])
@pytest.mark.parametrize("n_rows", [5, 6, 11, 60])
def test_few_dates_gaps_and_far_dates(rng, model, n_rows):
    X = DAYS[::23][: n_rows + 2].assign(x=rng.normal(size=n_rows + 2), none=np.nan)
    X.loc[X.index[-2:], "day"] = pd.NaT
    fitted = model(random_state=0).fit(X, np.arange(len(X)) % 3)
    odd = X[:3].assign(day=np.array(["1700-01-01", "2250-01-01", "NaT"], "M8[s]"))
    assert np.isfinite(fitted.contributions(odd)).all()
    assert len(fitted.explain(odd)) == 3


@pytest.mark.parametrize("scale", [1e-200, -1, 1e200])
def test_the_targets_units_do_not_matter(scale):
    y = 50 + STEPS[:500] / 10 + STEPS[:500] % 7
    model = fit(DAYS[:400], scale * y[:400])
    assert np.abs(model.predict(DAYS[400:500]) / scale - y[400:]).max() < 1
    assert np.isfinite(model.predict_interval(DAYS[400:500])).all()


def test_a_backtest_uses_nothing_after_its_origin(rng):
    times, means = np.linspace(0, 1, 40), rng.normal(size=(40, 1)).cumsum(axis=0)
    errors = smooth(times, means, np.ones(40), [], times).errors
    for known, operator in zip(Origins.of(40).known, errors, strict=True):
        np.testing.assert_allclose(operator[known:, known:], np.eye(40 - known), atol=1e-6)


@pytest.mark.parametrize(("record", "field"), [("calendar", "month"), ("trend", "date")])
def test_an_unsound_timeline_is_refused(shops, record, field):
    state = shops[0]._export_state()
    state["_timeline"][record][field] = 99
    with pytest.raises(InputError, match=record):
        LatticeRegressor()._import_state(state)


def test_a_version_2_file_keeps_its_seasons():
    model, X = lattinet.load(VERSION_2 / "model.npz"), DAYS[::30]
    with np.load(VERSION_2 / "answers.npz") as saved:
        np.testing.assert_allclose(model.predict(X), saved["answers"], rtol=1e-6)
        np.testing.assert_allclose(model.predict_interval(X), saved["intervals"], rtol=1e-6)
    assert model.explain(X[6:7])[0].reason.startswith("the month of day is June")
