"""Whole batches, judged against a history."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lattinet
from lattinet import LatticeDetector
from lattinet.columns import Encoder
from lattinet.columns.clocks import advancing_columns
from lattinet.tables.guard.batches import BatchCheck, _repeats, _tally
from tests.tables.guard.trips import trips

TRIPS = trips(9000)
HISTORY, BATCH = TRIPS[:5000], TRIPS[5000:5500]
EVERY = BATCH.index % 20 == 0
FAULTS = {
    "negative": ("tip", "sign", {"tip": BATCH.tip.mask(EVERY, -1)}),
    "empty": ("zone", "gaps", {"zone": None}),
    "unknown": ("zone", "new categories", {"zone": "???x"}),
    "stuck": ("distance", "stuck", {"distance": 1.6}),
    "one category": ("payment", "stuck", {"payment": "card"}),
    "kilometres": ("distance", "unit", {"distance": BATCH.distance * 1.609}),
    "cents": ("fare", "unit", {"fare": BATCH.fare * 100}),
    "swapped": ("tolls", "shift", {"tip": BATCH.tolls, "tolls": BATCH.tip}),
    "fractions": ("passengers", "whole numbers", {"passengers": BATCH.passengers + 0.25}),
    "rounded": ("fare", "whole numbers", {"fare": BATCH.fare.round()}),
    "marker": ("fare", "range", {"fare": BATCH.fare.mask(BATCH.index % 100 == 0, 9999)}),
    "warmer": ("heat", "shift", {"heat": BATCH.heat + 1}),
    "mix": ("payment", "shift", {"payment": BATCH.payment.mask(BATCH.index % 2 == 0, "cash")}),
    "word": ("fare", "word", {"fare": BATCH.fare.astype(object).mask(BATCH.index == 5003, "err")}),
    "infinite": ("heat", "word", {"heat": BATCH.heat.mask(EVERY, np.inf)}),
    "unrelated": ("fare", "flagged rows", {"fare": BATCH.fare.to_numpy()[::-1]}),
}


@pytest.fixture(scope="module")
def detector():
    return LatticeDetector(random_state=0).fit(HISTORY)


def check(history, batch):
    return LatticeDetector(random_state=0).fit(history).check(batch)


def faults(report):
    return [(finding.column, finding.kind) for finding in report.findings]


@pytest.mark.parametrize("size", [1, 7, 100, 500, 4000])
def test_clean_batches_pass(detector, size):
    for start in range(5000, min(5000 + 8 * size, 9000), size):
        report = detector.check(TRIPS[start : start + size])
        assert report.passed, report
        assert report


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_batch_fails_and_names_the_fault(detector, name):
    column, kind, values = FAULTS[name]
    report = detector.check(BATCH.assign(**values))
    assert not report.passed
    if name == "unrelated":  # Either column of a broken relation may take the blame.
        assert faults(report)[0][1] == kind
    else:
        assert (column, kind) in faults(report)
        assert column in str(report)
        assert column in report.findings[0].sentence() or name == "swapped"


def test_repeated_rows_and_absent_columns(detector):
    assert faults(detector.check(pd.concat([BATCH, BATCH[:100]]))) == [(None, "repeated")]
    assert (None, "repeated") in faults(detector.check(BATCH.iloc[[3] * 1000]))
    report = detector.check(BATCH.drop(columns="tolls"))
    assert list(map(str, report.findings)) == ["Column 'tolls' is absent."]


def test_rows_may_repeat_as_often_as_chance_made_them():
    X = pd.DataFrame(np.random.default_rng(0).integers(6, size=(9000, 4)), columns=list("abcd"))
    assert check(X[:1000], X[1000:1300]).passed
    assert check(X[:1000], X[1000:]).passed


def test_the_worst_comes_first_and_max_rate_spares_the_small(detector):
    batch = BATCH.assign(tip=BATCH.tip.mask(EVERY, -1), zone=None)
    assert faults(detector.check(batch))[:2] == [("zone", "gaps"), ("tip", "sign")]
    assert ("tip", "sign") not in faults(detector.check(batch, max_rate=0.1))
    assert detector.check(batch, max_rate=1).passed
    with pytest.raises(lattinet.InputError, match="max_rate is 5"):
        detector.check(batch, max_rate=5)


def test_an_ignored_fault_does_not_hide_the_rows_that_another_flags(detector):
    renamed = BATCH.assign(payment=BATCH.payment.mask(BATCH.index % 12 == 0, "phone"))
    assert faults(detector.check(renamed)) == [("payment", "new categories")]
    assert detector.check(renamed, ignore="new categories").passed
    broken = renamed.assign(fare=BATCH.fare.to_numpy()[::-1])
    (finding,) = detector.check(broken, ignore="new categories").findings
    assert finding.kind == "flagged rows"


def test_a_change_must_matter_however_sure_it_is():
    X = np.random.default_rng(0).normal(size=(80_000, 2))
    detector = LatticeDetector(random_state=0).fit(X[:20_000])
    assert detector.check(X[20_000:] + np.array([0.1, 0])).passed
    assert faults(detector.check(X[20_000:] + np.array([0.4, 0])))[0] == ("x0", "shift")


def test_one_wild_row_is_a_failed_batch(detector):
    assert ("fare", "range") in faults(detector.check(BATCH[:1].assign(fare=1e9)))


@pytest.mark.parametrize("name", ["trend", "steep", "season", "quick season"])
def test_the_drift_of_the_history_passes_and_a_jump_does_not(name):
    steps, rng = np.arange(5500), np.random.default_rng(1)
    level = {
        "trend": steps / 4000,
        "steep": steps / 1000,
        "season": 2 * np.sin(steps / 270),
        "quick season": 2 * np.sin(steps / 40),
    }[name]
    X = pd.DataFrame(rng.normal(20, 1, (5500, 3)), columns=["a", "b", "c"]).round(2)
    X["a"] += level.round(2)
    detector = LatticeDetector(random_state=0).fit(X[:5000])
    assert detector.check(X[5000:]).passed
    assert detector.check(X[5000:5060]).passed
    assert faults(detector.check(X[5000:].assign(a=X.a * 1.8 + 32)))[0][0] == "a"
    assert faults(detector.check(X[5000:].assign(a=21.5)))[0] == ("a", "stuck")
    assert faults(detector.check(X[5000:].assign(b=X.b + 1)))[0] == ("b", "shift")


STEPS = np.arange(1500)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS // 5, "D")
CLOCKS = {
    "when": DAYS,
    "date": DAYS.strftime("%d.%m.%Y"),
    "month": pd.period_range("2020-01", periods=30, freq="M").astype(str).repeat(50),
    "period": DAYS.strftime("%G-W%V"),
    "seconds": 1_700_000_000 + 60 * STEPS,
    "shuffled_ms": 1_700_000_000_000 + 1000 * (STEPS + 500 * (STEPS % 3)),
    "stamp": DAYS.strftime("%Y%m%d").astype(int),
    "year": 2000 + STEPS // 100,
    "n": STEPS,
    "season": [f"FY{2000 + step // 100}" for step in STEPS],
    "week": [f"week {step // 50}" for step in STEPS],
}


@pytest.mark.parametrize("name", CLOCKS)
def test_time_may_move_on(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: CLOCKS[name], "heat": rng.normal(20, 1, 1500)})
    assert check(X[:1000], X[1000:]).passed


def test_a_falling_level_may_cross_zero():
    heat = 21 - np.arange(1200) / 50 + np.random.default_rng(0).uniform(-0.5, 0.5, 1200)
    assert check(heat[:1000, None], heat[1000:, None]).passed


def test_a_category_may_go_on_gaining():
    rng = np.random.default_rng(0)
    is_new = rng.random(5500) < 0.1 + np.arange(5500) / 7000
    X = pd.DataFrame({"app": np.where(is_new, "new", "old"), "paid": rng.normal(size=5500)})
    X["rating"] = np.where(is_new, rng.normal(size=5500), np.nan)
    detector = LatticeDetector(random_state=0).fit(X[:5000])
    assert detector.check(X[5000:]).passed
    # The gaps drift with the mix, but the new app has never had one.
    lost = X[5000:].assign(rating=X.rating.mask(X.index % 4 == 0))
    assert faults(detector.check(lost))[0] == ("rating", "misplaced gaps")


def test_a_drift_too_slow_for_short_stretches_to_show():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 8)) + np.arange(12_000)[:, None] / 16_000
    detector = LatticeDetector(random_state=0).fit(X[:8000])
    assert all(detector.check(X[at : at + 180]) for at in range(10_000, 12_000, 200))


def test_a_short_series_may_go_on_rising():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(1, 0.5, (106, 3)).cumsum(axis=0) + 100, columns=["a", "b", "c"])
    assert check(X[:100], X[100:]).passed


def test_a_batch_may_hold_the_next_period_of_a_panel():
    X = pd.DataFrame({"year": np.tile(np.arange(1960, 2011, 5), 150)})
    X["size"] = np.random.default_rng(0).normal(size=len(X))
    assert check(X[X.year < 2010], X[X.year == 2010]).passed


def test_a_history_sorted_by_a_category_still_checks_it():
    detector = LatticeDetector(random_state=0).fit(HISTORY.sort_values("borough"))
    assert detector.check(BATCH).passed
    assert ("borough", "stuck") in faults(detector.check(BATCH[BATCH.borough == "Bronx"]))


def test_a_clock_may_not_stop_or_change_its_unit():
    X = pd.DataFrame({"t": CLOCKS["seconds"], "heat": np.random.default_rng(0).normal(size=1500)})
    assert ("t", "stuck") in faults(check(X[:1000], X[1000:].assign(t=1_700_070_000)))
    assert ("t", "range") in faults(check(X[:1000], X[1000:].assign(t=X.t * 1000)))


def test_a_file_sorted_by_a_measurement_is_not_a_clock():
    for column in ("fare", "passengers", "zone"):
        encoder, encoded = Encoder.fit(HISTORY.sort_values(column), "")
        assert not advancing_columns(encoded.values, encoder.features).any()


@pytest.mark.parametrize("statuses", [["sent", "open"], [1, 2]])
def test_a_gap_that_belongs_to_another_status(statuses):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(5, 1, (2400, 3)).round(1), columns=["days", "kg", "amount"])
    X["status"] = rng.choice(statuses, 2400)
    X["days"] = X.days.where(X.status == statuses[0])
    assert check(X[:2000], X[2000:]).passed
    # The column has just as many gaps as before.
    moved = check(X[:2000], X[2000:].assign(days=X.days[2000:].to_numpy()[::-1]))
    assert faults(moved)[0] == ("days", "misplaced gaps")
    assert f"where status is '{statuses[0]}'" in moved.findings[0].expected or (
        f"where status is '{statuses[1]}'" in moved.findings[0].expected
    )


@pytest.mark.parametrize("name", FAULTS)
def test_chunks_give_the_verdict_of_the_whole(detector, name):
    batch, judged = BATCH.assign(**FAULTS[name][2]), BatchCheck(detector)
    for start in range(0, len(batch), 130):
        judged.add(judged.judge(batch[start : start + 130]))
    assert judged.report() == detector.check(batch)


def test_repeats_are_estimated_past_the_kept_hashes(detector, monkeypatch):
    monkeypatch.setattr(_repeats, "_KEPT_HASHES", 2048)
    assert detector.check(TRIPS[5000:]).passed
    (finding,) = detector.check(pd.concat([TRIPS[5000:]] * 2)).findings
    assert finding.kind == "repeated"
    assert finding.share == pytest.approx(0.5, abs=0.04)


def test_the_tally_matches_plain_counts():
    rng = np.random.default_rng(0)
    columns = rng.choice([-2.5, -1, 0, 0, 1, 2, 3.5, np.nan], (2, 90))
    points = rng.choice([-1, 0, 1, 2, np.nan], (2, _tally.N_POINTS))
    fences, bounds = np.array([[-2, 3.0]] * 2), np.array([0, 1, 40, 90])
    counts = _tally.tally(columns, bounds, points, fences, np.array([False, True]))
    for index, compare in enumerate([np.less_equal, np.equal]):
        for block, values in enumerate(np.split(columns[index], bounds[1:-1])):
            plain = [
                np.isnan(values),
                values[1:] == values[:-1],
                values % 1 > 0,
                values < 0,
                values > 0,
            ]
            plain += [
                (values < -2) | (values > 3),
                *(compare(values, point) for point in points[index]),
            ]
            assert counts[index, :, block].tolist() == [each.sum() for each in plain]


def test_the_profile_is_saved_and_holds_no_text(tmp_path):
    X = HISTORY[:400].assign(
        note=[f"secret{row}" if row % 2 else "none given" for row in range(400)]
    )
    detector = LatticeDetector(random_state=0).fit(X)
    lattinet.save(detector, tmp_path / "model")
    batch = X.assign(tip=-1.0)
    assert lattinet.load(tmp_path / "model").check(batch) == detector.check(batch)
    assert b"secret" not in (tmp_path / "model").read_bytes()
    detector._profile.points[:] = 99
    with pytest.raises(lattinet.InputError, match=r"profile\.points"):
        lattinet.save(detector, tmp_path / "model")


def test_a_version_1_detector_still_checks_rows():
    from tests.every_model.samples import MIXED

    old = lattinet.load(Path(__file__).parents[2] / "data/models-v1/LatticeDetector.npz")
    assert old.check(MIXED).passed
    number = MIXED.select_dtypes("number").columns[0]
    report = old.check(MIXED.assign(**{number: 1e9}))
    assert faults(report) == [(number, "flagged rows")]
    assert "<table>" in report.to_html()
    assert "Fit it again" in " ".join(old.describe())


@pytest.mark.filterwarnings("ignore:With ")
@pytest.mark.parametrize(
    "X",
    [
        np.zeros((1, 1)),
        np.full((40, 2), [np.nan, 3]),
        np.random.default_rng(0).normal(size=(200, 2)) * [1e300 / 9, 1e-300],
        pd.DataFrame({"a": ["x", "y", None] * 30, "b": list(map(str, range(100, 190))), "c": None}),
    ],
)
def test_any_history_passes_itself(X):
    report = check(X, X)
    assert report.passed
    assert json.loads(report.to_json())["passed"]
    assert "Passed" in report.to_html()


def test_the_page_stands_alone_and_keeps_text_as_text():
    name, value = "<script>a</script>", '"><img src=x>\x1b[2J'
    X = HISTORY[:600].rename(columns={"zone": name})
    report = check(X[:400], X[400:].assign(**{name: value}))
    page = report.to_html("<h9>")
    assert "&lt;script&gt;a" in page
    assert not any(text in page for text in ("<script", "<img", "<h9", "\x1b", "http:", "https:"))
    assert "\x1b" not in str(report)
    assert json.loads(report.to_json())["findings"][0]["column"] == name


def test_the_pictures_show_both_distributions(detector):
    report = detector.check(BATCH.assign(heat=BATCH.heat + 10, zone=None))
    for each in report.comparisons:
        assert sum(each.history) == pytest.approx(1, abs=0.01)
        assert sum(each.batch) == pytest.approx(1, abs=0.01)
    heat, zone = (next(c for c in report.comparisons if c.column == n) for n in ("heat", "zone"))
    peaks = [float(heat.labels[np.argmax(shares)]) for shares in (heat.history, heat.batch)]
    assert peaks == pytest.approx([20, 30], abs=1)
    assert dict(zip(zone.labels, zone.batch, strict=True))["(missing)"] == 1
    from lattinet.plot._style import new_figure
    from lattinet.plot.guard import batch_comparison

    ax = batch_comparison(report, "heat", new_figure().subplots())
    assert len(ax.patches) == 2 * len(heat.labels)
