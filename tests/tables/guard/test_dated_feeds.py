"""Batches that come after their history: drift, old rows, lost rows, identifiers and groups."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lattinet
from lattinet import LatticeDetector
from lattinet.columns import Feature
from lattinet.columns.clocks import seconds_of
from lattinet.tables.guard.batches import BatchCheck, _timeline

pytestmark = pytest.mark.filterwarnings("ignore:With .* rows", "ignore:Column .* differs")


def fit(history, **options):
    return LatticeDetector(random_state=0).fit(history, **options)


def faults(report):
    return [(finding.column, finding.kind) for finding in report.findings]


def stores(n_days=75):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"date": np.repeat(pd.date_range("2023-01-02", periods=n_days), 40)})
    X["store"] = np.tile([f"S{each}" for each in range(40)], n_days)
    X["heat"] = np.repeat(rng.normal(15, 5, n_days).round(1), 40)
    sizes = np.tile(rng.lognormal(5, 0.2, 40), n_days)
    return X.assign(sales=(sizes * rng.normal(1, 0.1, len(X))).round(2))


STORES = stores()
HISTORY, NEXT_DAY, NEXT_WEEK = STORES[:2400], STORES[2400:2440], STORES[2400:2680]


@pytest.fixture(scope="module")
def detector():
    return fit(HISTORY)


def test_fahrenheit_is_no_drift():
    rng = np.random.default_rng(0)
    when = pd.Series(pd.date_range("2021", "2023-12-31 23:00", freq="h"))
    day, hour = when.dt.day_of_year, np.sin(2 * np.pi * when.dt.hour / 24)
    weather = np.convolve(rng.normal(size=len(when)), np.ones(24) / 24**0.5, "same")
    heat_wave = 16 * np.exp(-(((day - 15) / 1.5) ** 2))
    heat = 16 + 6 * np.cos(day / 58) + 1.5 * hour + 3 * weather + heat_wave
    demand = 4500 + 700 * hour + 200 * np.roll(weather, 999) + rng.normal(0, 50, len(when))
    feed = pd.DataFrame({"when": when, "heat": heat.round(1), "demand": demand.round()})
    detector = fit(feed[when < "2023"])
    weeks = [week for _, week in feed[when >= "2023-01-02"].groupby(when.dt.to_period("W"))]
    assert sum(not detector.check(week).passed for week in weeks) <= 2
    for week in weeks:
        report = detector.check(week.assign(heat=(week.heat * 1.8 + 32).round(1)))
        assert "heat" in dict(faults(report))


@pytest.mark.parametrize("month", [99, -5])
def test_an_impossible_month_fails(month):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["a", "b"])
    detector = fit(X[:480].assign(month=np.repeat(np.arange(1, 13), 40)))
    assert detector.check(X[480:520].assign(month=1)).passed
    assert faults(detector.check(X[480:].assign(month=month)))[0][0] == "month"


@pytest.mark.parametrize("seed", range(3))
def test_a_trend_excuses_only_where_it_leads(seed):
    sales = 100 * 1.02 ** np.arange(48) * np.random.default_rng(seed).normal(1, 0.01, 48)
    months = pd.date_range("2010", periods=48, freq="MS")
    feed = pd.DataFrame({"month": months, "sales": sales.round(1)})
    detector, year = fit(feed[:36]), feed[36:]
    assert detector.check(year).passed
    for factor in (0.001, 0.3, 2):
        assert faults(detector.check(year.assign(sales=year.sales * factor)))[0][0] == "sales"
    # The level of next December is too high for January.
    assert detector.check(year[-2:].assign(sales=[300.1, 306.2])).passed
    assert not detector.check(year[:2].assign(sales=[300.1, 306.2])).passed


def test_a_year_of_months_shows_a_trend():
    feed = pd.DataFrame({"month": pd.date_range("2020", periods=18, freq="MS")})
    feed["users"] = 500 + 40 * feed.index + np.random.default_rng(0).integers(30, size=18)
    assert fit(feed[:12]).check(feed[12:]).passed


def test_the_order_of_a_dated_history_does_not_matter(detector):
    assert detector.check(NEXT_DAY).passed
    for history in (
        HISTORY.sort_values(["store", "date"]),
        HISTORY.sort_values("sales"),
        HISTORY.sample(frac=1, random_state=0),
        HISTORY[::-1],
    ):
        assert fit(history).check(NEXT_WEEK) == detector.check(NEXT_WEEK)


@pytest.mark.parametrize("rows", [slice(-40, None), slice(-280, None), slice(400, 440)])
def test_an_old_batch_is_stale(detector, rows):
    assert faults(detector.check(HISTORY[rows])) == [("date", "stale")]


def test_the_history_or_a_sample_of_it_is_not_stale(detector):
    assert detector.check(HISTORY).passed
    assert detector.check(HISTORY.sample(300, random_state=0)).passed
    assert detector.check(HISTORY.sample(3, random_state=0)).passed


def test_the_rest_of_the_last_day_is_neither_stale_nor_short():
    assert fit(STORES[:2385]).check(STORES[2385:2400]).passed


def test_a_backfill_may_ignore_its_dates(detector):
    backfill = NEXT_WEEK.assign(date=NEXT_WEEK.date - pd.Timedelta(days=365))
    (finding,) = detector.check(backfill).findings
    assert str(finding) == (
        "Column 'date' has old rows, of 2022-03-03 to 2022-03-09; expected rows after 2023-03-02."
    )
    report = detector.check(backfill, ignore="stale")
    assert (report.passed, report.ignored) == (True, (finding,))
    assert "Passed (1 finding ignored)" in str(report)
    assert json.loads(report.to_json())["ignored"][0]["kind"] == "stale"
    assert not detector.check(backfill.assign(sales=-1.0), ignore=["stale", "too-few-rows"])
    with pytest.raises(lattinet.InputError, match=r"no kind of finding 'old'.*too-few-rows"):
        detector.check(backfill, ignore="old")


@pytest.mark.parametrize("batch", [NEXT_DAY[:12], NEXT_WEEK[::3], STORES[2400::10]])
def test_a_batch_that_lost_most_of_its_rows(detector, batch):
    assert (None, "too few rows") in faults(detector.check(batch))


def test_a_few_late_or_lost_rows_are_no_fault(detector):
    assert detector.check(pd.concat([HISTORY[:3], NEXT_WEEK])).passed
    assert detector.check(NEXT_WEEK.sample(frac=0.8, random_state=0)).passed


@pytest.mark.parametrize("form", ["stamp", "epoch", "date and time"])
def test_nights_and_weekends_are_not_lost_rows(form):
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", periods=50).repeat(200)
    when = (days + pd.to_timedelta(rng.integers(9 * 3600, 17 * 3600, len(days)), "s")).sort_values()
    clocks = {
        "stamp": {"when": when},
        "epoch": {"ts": when.as_unit("ms").astype(int)},
        "date and time": {"day": when.normalize(), "at": when.strftime("%H:%M:%S")},
    }
    X = pd.DataFrame(clocks[form] | {"amount": rng.lognormal(size=len(when))})
    detector = fit(X[:8000])
    for size in (25, 200, 700):
        assert all(detector.check(X[at : at + size]) for at in range(8000, 9300, 90))
    assert (None, "too few rows") in faults(detector.check(X[8200:8400:4]))


def test_an_outage_in_the_history_does_not_excuse_lost_rows():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=430).delete(slice(200, 240))})
    X["sold"] = np.random.default_rng(0).normal(size=len(X))
    assert faults(fit(X[:360]).check(X[360:380:3])) == [(None, "too few rows")]


def test_a_hole_in_a_batch_is_lost_rows():
    X = pd.DataFrame({"at": pd.date_range("2020", periods=3000, freq="min")})
    X["load"] = np.random.default_rng(0).normal(size=len(X))
    assert faults(fit(X[:2000]).check(X[2000:].drop(range(2150, 2850)))) == [(None, "too few rows")]


def test_dates_as_digits():
    feature = Feature("day", 0, "number", low=20231231.0, high=20240301.0)
    seconds = seconds_of(feature, np.array([20231231, 20240301, np.nan]))
    assert seconds[:2].tolist() == [
        pd.Timestamp(each).timestamp() for each in ("2023-12-31", "2024-03-01")
    ]
    assert np.isnan(seconds[2])


@pytest.mark.parametrize("slope", [0, 1.5])
def test_dates_of_birth_are_no_clock(slope):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"born": pd.Timestamp("1950") + pd.to_timedelta(rng.integers(18_000, size=3000), "D")}
    )
    X["paid"] = rng.normal(size=3000) + slope * np.arange(3000) / 2000
    detector = fit(X[:2000])
    assert all(
        detector.check(X[at : at + size]) for at in range(2000, 3000, 250) for size in (2, 250)
    )


def test_chunks_give_the_verdict_of_the_whole(detector):
    for batch in (HISTORY[-280:], STORES[2400::4]):
        judged = BatchCheck(detector)
        for start in range(0, len(batch), 50):
            judged.add(judged.judge(batch[start : start + 50]))
        assert judged.report().findings == detector.check(batch).findings != ()


@pytest.mark.parametrize("name", ["email", "order_id"])
def test_identifiers_may_not_be_missing_or_repeat(name, tmp_path):
    rng = np.random.default_rng(0)
    serials = np.r_[rng.permutation(2000), 2000:2200]
    X = pd.DataFrame({"paid": rng.normal(size=2200)})
    X[name] = serials if name == "order_id" else [f"u{each}@example.org" for each in serials]
    lattinet.save(fit(X[:2000]), tmp_path / "model")
    assert b"example.org" not in (tmp_path / "model").read_bytes()
    detector, batch = lattinet.load(tmp_path / "model"), X[2000:]
    assert detector.check(batch).passed
    blanked = batch.assign(**{name: batch[name].where(batch.index % 2 == 0)})
    assert faults(detector.check(blanked)) == [(name, "gaps")]
    reused = batch.assign(**{name: batch[name].mask(batch.index < 2005, batch[name][2100])})
    assert faults(detector.check(reused)) == [(name, "repeated")]
    assert faults(detector.check(pd.concat([batch, batch]))) == [(None, "repeated")]


def test_a_model_file_holds_no_addresses_that_occur_twice(tmp_path):
    X = HISTORY[:600].assign(email=[f"person{row // 2}@corp.example" for row in range(600)])
    lattinet.save(fit(X), tmp_path / "model")
    assert b"@corp.example" not in (tmp_path / "model").read_bytes()


def test_with_groups_the_rate_holds_for_new_customers():
    rng = np.random.default_rng(0)
    who = np.r_[rng.permutation(2000) % 100, np.repeat(np.arange(100, 300), 20)]
    X = pd.DataFrame(rng.normal(size=(300, 8))[who] + rng.normal(0, 0.3, (6000, 8)))
    X = X.add_prefix("x").assign(customer=[f"name {each}" for each in who])
    history, new = X[:2000], X[2000:]
    alone = LatticeDetector(0.05, random_state=0).fit(history.drop(columns="customer"))
    assert (alone.predict(new.drop(columns="customer")) < 0).mean() > 0.5
    detector = LatticeDetector(0.05, random_state=0).fit(history, groups=history.customer)
    assert 0.01 < (detector.predict(new) < 0).mean() < 0.11
    assert detector.categories_[-1] == []
    assert sum(not detector.check(new[at : at + 200]) for at in range(0, 4000, 200)) <= 1


def test_a_version_2_detector_keeps_the_drift_that_it_allowed():
    """It was fitted on the first 600 of these rows."""
    steps = np.arange(700)
    X = pd.DataFrame(
        {"level": (steps / 60 + np.sin(steps**2.0)).round(2), "other": np.cos(steps**3.0)}
    )
    old = lattinet.load(Path(__file__).parents[2] / "data/faults-v2/drifting-detector.npz")
    report = old.check(X[600:])
    assert (report.passed, report.n_flagged, report.n_drifted) == (True, 48, 48)
    assert faults(old.check(X[600:].assign(level=X.level * 1.8 + 32)))[0][0] == "level"


def orders(days, counts, rng):
    """Orders at any hour, though mostly in the afternoon."""
    when = days.repeat(counts)
    when += pd.to_timedelta(rng.normal(14, 3.5, len(when)) % 24, "h").round("s")
    return pd.DataFrame({"when": when.sort_values(), "amount": rng.lognormal(size=len(when))})


def test_quiet_weekends_do_not_excuse_lost_rows_on_weekdays():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=98)
    X = orders(days, rng.poisson(np.where(days.day_of_week > 4, 20, 100)), rng)
    detector = fit(X[X.when < days[84]])
    for day in days[84:]:
        batch = X[X.when.dt.normalize() == day]
        assert detector.check(batch).passed
        assert day.day_of_week > 4 or (None, "too few rows") in faults(detector.check(batch[::3]))


def test_a_holiday_may_fall_on_another_weekday():
    rng, days = np.random.default_rng(0), pd.date_range("2022", "2023-12-31")
    is_holiday = days.strftime("%m-%d").isin(["01-01", "05-01", "07-14", "12-25", "12-26"])
    X = pd.DataFrame({"day": days.repeat(np.where(is_holiday, 6, 20))})
    X["amount"] = rng.normal(size=len(X))
    detector = fit(X[X.day < "2023-07"])
    assert all(detector.check(X[X.day == day]) for day in ("2023-07-14", "2023-12-25"))


def test_a_history_with_too_many_times_to_keep(monkeypatch):
    monkeypatch.setattr(_timeline, "_MOST_TIMES", 256)
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=40)
    X = orders(days, 150, rng)
    detector = fit(X[:4500])
    assert len(detector._profile.timeline.times) <= 256
    for size in (3, 20, 150):
        assert all(detector.check(X[at : at + size]) for at in range(4500, 5800, 130))
    assert (None, "too few rows") in faults(detector.check(X[4500:4800:4]))


MONTHS = pd.date_range("1958", periods=72, freq="MS")
QUARTERS = pd.date_range("1958", periods=72, freq="QS")
PERIODS = {
    "digits": {"date": MONTHS.strftime("%Y%m%d").astype(int)},
    "years": {"year": np.arange(1900, 1972)},
    "months": {"year": MONTHS.year, "month": MONTHS.month},
    "quarters": {"year": QUARTERS.year, "quarter": QUARTERS.quarter},
}


@pytest.mark.parametrize("form", PERIODS)
def test_periods_written_as_numbers_date_a_panel(form):
    X = pd.DataFrame(PERIODS[form]).iloc[np.repeat(range(72), 8)]
    X["sales"] = np.random.default_rng(0).normal(size=len(X))
    detector = fit(X[:480])
    for batch in (X[480:488], X[480:], X[484:500]):  # The last starts and ends within a period.
        assert detector.check(batch).passed
    assert faults(detector.check(X[448:480]))[0][1] == "stale"
    assert (None, "too few rows") in faults(detector.check(X[480::4]))


def test_a_year_does_not_date_rows_that_come_all_through_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": np.repeat(range(2015, 2022), rng.integers(200, 300, 7))})
    X["paid"] = rng.normal(size=len(X))
    assert fit(X[X.year < 2021]).check(X[X.year == 2021][:20]).passed


def test_a_date_is_preferred_to_a_year():
    X = pd.DataFrame({"day": pd.date_range("2015", periods=1600)})
    X["fiscal_year"], X["paid"] = X.day.dt.year + 1, np.random.default_rng(0).normal(size=len(X))
    assert faults(fit(X).check(X[-30:])) == [("day", "stale")]


def test_a_value_that_a_panel_shares_counts_once():
    X = STORES.assign(heat=STORES.heat + 0.03)
    detector = fit(X[:2400])
    assert detector.check(NEXT_DAY.assign(heat=15.0)).passed
    assert faults(detector.check(X[2400:].round({"heat": 0}))) == [("heat", "whole numbers")]


def test_customers_who_seldom_return_are_not_new_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"customer": [f"c{each}" for each in rng.integers(9000, size=16_000)]})
    X["paid"] = rng.normal(size=len(X))
    assert fit(X[:12_000]).check(X[12_000:]).passed


def test_a_large_batch_is_sampled_from_every_series_of_a_panel():
    rng, steps = np.random.default_rng(0), np.arange(14_000)
    X = pd.DataFrame({"sensor": np.resize(list("abcd"), len(steps))})
    X["load"] = 10 * (steps % 4) + 3 * np.sin(steps / 400) + rng.normal(size=len(steps))
    assert fit(X[:8000]).check(X[8000:]).passed
