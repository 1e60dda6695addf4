import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from lattinet import InputError, LatticeDetector
from tests.contract import assert_passes_checks
from tests.oracles import boxes as oracle


def related(rng, n_rows):
    """Eight columns that three causes drive."""
    loadings = np.random.default_rng(0).normal(size=(3, 8))
    return rng.normal(size=(n_rows, 3)) @ loadings + 0.1 * rng.normal(size=(n_rows, 8))


SOURCES = {
    "related": related,
    "heavy tails": lambda rng, n: rng.standard_t(2, (n, 5)),
    "wide": lambda rng, n: rng.normal(size=(n, 150)),
    "gaps": lambda rng, n: np.where(rng.random((n, 8)) < 0.1, np.nan, related(rng, n)),
    "sparse": lambda rng, n: (rng.random((n, 60)) < 0.02) * rng.lognormal(size=(n, 60)),
    "one column": lambda rng, n: rng.lognormal(size=(n, 1)),
    "categories": lambda rng, n: pd.DataFrame(
        {"x": rng.normal(size=n), "word": rng.zipf(2, n).astype(str)}
    ),
}


def alarms(detector, X):
    return int((detector.predict(X) == -1).sum())


@pytest.fixture(scope="module")
def detector():
    return LatticeDetector(random_state=0).fit(related(np.random.default_rng(1), 3000))


@pytest.mark.filterwarnings("ignore:With .* no alarm")
def test_estimator_checks():
    assert_passes_checks(LatticeDetector())


@pytest.mark.parametrize("source", SOURCES)
def test_the_alarm_rate_is_kept(source):
    rng, draw = np.random.default_rng(0), SOURCES[source]
    raised = [
        alarms(LatticeDetector(0.05, random_state=seed).fit(draw(rng, 399)), draw(rng, 1000))
        for seed in range(12)
    ]
    assert np.mean(raised) == pytest.approx(50, abs=12)


def test_very_sparse_rows_err_on_the_quiet_side():
    rng = np.random.default_rng(0)
    X = (rng.random((12, 1199, 60)) < 0.004) * rng.lognormal(size=(12, 1199, 60))
    raised = [alarms(LatticeDetector(random_state=0).fit(x[:199]), x[199:]) for x in X]
    assert np.mean(raised) < 12


def test_repeated_rows_err_on_the_quiet_side():
    rng = np.random.default_rng(0)
    detector = LatticeDetector(0.05, random_state=0).fit(rng.integers(2, size=(500, 2)))
    assert alarms(detector, rng.integers(2, size=(500, 2))) == 0
    constant = LatticeDetector(random_state=0).fit(np.ones((200, 2)))
    assert constant.predict([[1, 1], [1, 1.001]]).tolist() == [1, -1]


@pytest.mark.parametrize("n_rows", [5, 20, 50, 98])
def test_few_rows_flag_nonsense_and_little_else(n_rows):
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="at least 99 rows, or raise the rate to 0"):
        detectors = [
            LatticeDetector(random_state=0).fit(X) for X in rng.normal(size=(8, n_rows, 3))
        ]
    fresh = rng.normal(size=(500, 3))
    assert np.mean([alarms(detector, fresh) for detector in detectors]) < 10
    for detector in detectors:
        assert alarms(detector, fresh + np.array([1e4, 0, 0])) == 500 > detector.alarm_limit(500)
        assert detector.p_values([[1e9, 0, 0]]) <= 0.01


def test_copies_of_few_rows_are_few_rows():
    X = np.tile(np.random.default_rng(0).normal(size=(50, 5)), (10, 1))
    with pytest.warns(UserWarning, match="With 50 different rows"):
        LatticeDetector().fit(X)


def test_wild_training_rows_cannot_switch_the_alarm_off():
    X = np.random.default_rng(0).normal(size=(900, 3))
    X[0, 0] = 1e9  # The rate allows one alarm, so this row alone would set the threshold.
    detector = LatticeDetector(0.002, random_state=0).fit(X)
    assert detector.calibration_[0] < -12
    assert alarms(detector, [[0, np.nan, 0], [0, 1e6, 0]]) == 2


@pytest.mark.parametrize(("copies", "jitter"), [(2, 0), (10, 0), (40, 0), (10, 0.05)])
@pytest.mark.parametrize("shape", [np.positive, np.exp])
def test_duplicates_keep_the_alarm_rate(copies, jitter, shape):
    rng = np.random.default_rng(0)
    X = np.tile(shape(rng.normal(size=(800, 20))), (copies, 1))
    detector = LatticeDetector(random_state=0).fit(X + jitter * rng.normal(size=X.shape))
    assert 10 < alarms(detector, shape(rng.normal(size=(5000, 20)))) < 110
    assert 0.6 < detector.n_independent_ / 800 < 1.6


@pytest.mark.parametrize("copies", [2, 10])
@pytest.mark.filterwarnings("ignore:Most values of column .name.")
def test_a_repeated_identifier_is_no_closed_set_of_categories(copies):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2500, 4))).add_prefix("x")
    X["name"] = [f"n{row}" for row in X.index]
    detector = LatticeDetector(random_state=0).fit(pd.concat([X[:500]] * copies))
    assert alarms(detector, X[500:]) < 50


@pytest.mark.parametrize(("memory", "most"), [(0.9, 0.02), (0.99, 0.03)])
def test_slow_sensors_keep_the_alarm_rate(memory, most):
    noise = np.random.default_rng(0).normal(size=(5, 16_000, 10))
    series = lfilter([1], [1, -memory], noise, axis=1)[:, 1000:]
    raised = [alarms(LatticeDetector(random_state=0).fit(X[:5000]), X[5000:]) for X in series]
    assert 0.002 < np.mean(raised) / 10_000 < most


def test_sorted_rows_still_show_a_misplaced_value():
    X = load_iris().data
    assert alarms(LatticeDetector(random_state=0).fit(X), X[:50] + np.array([0, 0, 4.5, 0])) > 45


# The sizes lie past those of a member's rows, of the sample, and of grouping only the sample.
@pytest.mark.parametrize("n_rows", [120, 1500, 9000, 40_000])
@pytest.mark.parametrize("seed", range(3))
def test_a_value_far_outside_any_columns_range_is_flagged(n_rows, seed):
    rng = np.random.default_rng([n_rows, seed])
    X = rng.normal(size=(n_rows, 16))
    for column, n_cases in enumerate([0, 0, 1, 1, 1, 1, 2, 5, 20]):  # Seldom anything but 0.
        X[rng.permutation(n_rows)[n_cases:], column] = 0
    X[rng.permutation(n_rows)[3:], 9] = np.nan
    X[:, 10], X[:, 11], X[:, 12], X[:, 13] = 7, X[:, 11] > 0, np.exp(2 * X[:, 12]), range(n_rows)
    X *= rng.choice([-1, 1], 16) * 10.0 ** rng.integers(-2, 3, 16)
    detector, sizes = LatticeDetector(random_state=seed).fit(X), np.nanmax(np.abs(X), axis=0)
    for sign in (1, -1):
        wrong = X[rng.integers(n_rows, size=16)]
        np.fill_diagonal(wrong, sign * 1e7 * np.where(sizes > 0, sizes, 100))
        findings = detector.explain(wrong)
        assert [(f.anomaly, f.column) for f in findings] == [(True, f"x{i}") for i in range(16)]


def test_a_constant_in_a_sparse_table_may_not_change():
    X = np.c_[np.random.default_rng(0).normal(size=(1000, 5)), np.eye(1000, 3), np.full(1000, 7)]
    detector = LatticeDetector(random_state=0).fit(X)
    assert alarms(detector, X[100:300] + 0.5 * np.eye(9)[8]) == 200
    assert alarms(detector, X[100:300] + 100 * np.eye(9)[5]) == 200


TIMES = {
    "dates": pd.date_range("2020-01-01", periods=4000),
    "months": pd.period_range("2020-01", periods=80, freq="M").astype(str).repeat(50),
    "weeks": [f"{2020 + row // 520}-W{row // 10 % 52 + 1:02}" for row in range(4000)],
    "seconds": 1_700_000_000 + 60 * np.arange(4000),
    "one day": np.repeat(["2024-03-01", "2024-03-02"], [1000, 3000]),
    "serial": np.arange(4000),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TIMES)
def test_time_may_move_on(name):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["a", "b"])
    X["moment"] = TIMES[name]
    detector = LatticeDetector(random_state=0).fit(X[:1000])
    assert alarms(detector, X[1000:]) <= detector.alarm_limit(3000)
    assert alarms(detector, X[-10:].assign(a=9)) == 10


def test_times_that_are_faults():
    rng = np.random.default_rng(0)
    hours = [f"{hour:02}:30" for hour in rng.integers(9, 17, 500)]
    X = pd.DataFrame({"day": TIMES["dates"][:500], "at": hours, "x": rng.normal(size=500)})
    odd = pd.DataFrame(
        {"day": ["1970-01-01", "9999-12-31", "soon", "2060-01-01"], "at": "12:30", "x": 0}
    )
    odd.loc[3, "at"] = "02:00"
    findings = LatticeDetector(random_state=0).fit(X).explain(odd)
    assert [finding.reason for finding in findings if finding.anomaly] == [
        "day is 1970-01-01; the training rows have 2020-01-01 to 2021-05-14",
        "day is 9999-12-31; the training rows have 2020-01-01 to 2021-05-14",
        "day is 'soon', which is not a time",
        "at is 02:00; the training rows have 09:30 to 16:30",
    ]


def test_a_word_among_numbers_flags_its_row():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    X.loc[::10, "a"] = np.nan
    detector = LatticeDetector(random_state=0).fit(X)
    batch = pd.DataFrame({"a": ["0.5", "err", None, "500"], "b": 0.0})
    assert detector.predict(batch).tolist() == [1, -1, 1, -1]
    findings = detector.explain(batch)
    assert (findings[1].column, findings[1].reason) == ("a", "a is 'err', which is not a number")
    assert findings[3].reason.startswith("a is 500; the training rows have")
    assert detector.blame(batch)[1].argmax() == 0


def test_p_values_agree_with_alarms(detector):
    X = related(np.random.default_rng(2), 300) * 1.3
    held = detector.calibration_.tolist()
    expected = [oracle.p_value(held, score) for score in detector.score_samples(X)]
    assert detector.p_values(X).tolist() == expected
    assert np.array_equal(detector.predict(X) == -1, np.array(expected) <= 0.01)
    assert 0 < alarms(detector, X) < 300


@pytest.mark.parametrize("n_rows", [200, 50_000])
def test_guards_a_pipeline(detector, n_rows):
    clean = related(np.random.default_rng(3), n_rows)
    drifted, shuffled, emptied = clean.copy(), clean.copy(), clean.copy()
    drifted[:, 2] += clean[:, 2].std()
    shuffled[:, 4] = clean[::-1, 4]
    emptied[::5, 0] = np.nan
    limit = detector.alarm_limit(n_rows)
    assert alarms(detector, clean) <= limit
    assert min(alarms(detector, X) for X in (drifted, shuffled, emptied)) > limit


def test_alarm_limit_takes_any_count(detector):
    assert detector.alarm_limit(0) == 0
    assert 0.01 < detector.alarm_limit(10**9) / 10**9 < 0.02
    with pytest.raises(InputError, match="whole number"):
        detector.alarm_limit(-1)


@pytest.mark.parametrize("share", [0, 0.1, 0.35])
def test_anomalies_among_the_training_rows(share):
    X, y = load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    benign, malignant = rng.permutation(X[y == 1]), rng.permutation(X[y == 0])
    training = np.vstack([benign[:200], malignant[: round(200 * share / (1 - share))]])
    fresh, normal = np.vstack([benign[200:], malignant[-100:]]), np.arange(257) < 157
    ours, forest = (
        roc_auc_score(normal, kind(random_state=0).fit(training).score_samples(fresh))
        for kind in (LatticeDetector, IsolationForest)
    )
    assert ours > forest - 0.03


@pytest.mark.parametrize("copies", [1, 3])
def test_finds_the_odd_rows_among_those_it_was_fitted_on(copies):
    X = related(np.random.default_rng(0), 600)
    X[[5, 50, 500], [0, 3, 6]] += 2 * X.std(axis=0)[[0, 3, 6]]
    detector = LatticeDetector(random_state=0)
    flagged = np.flatnonzero(detector.fit_predict(np.tile(X, (copies, 1)))[:600] == -1)
    assert {5, 50, 500} <= set(flagged)
    assert len(flagged) <= 6
    assert [finding.column for finding in detector.explain(X[[5, 50, 500]])] == ["x0", "x3", "x6"]


def test_blames_a_swapped_cell():
    rng, X = np.random.default_rng(0), load_iris().data
    detector = LatticeDetector(random_state=0).fit(X)
    rows, donors, columns = rng.integers([[150], [150], [4]], size=(3, 2000))
    swapped = X[rows]
    swapped[np.arange(2000), columns] = X[donors, columns]
    counted = (np.abs(swapped - X[rows]) >= X.std(axis=0)).any(axis=1)
    counted &= detector.predict(swapped) == -1
    blame = detector.blame(swapped[counted])
    assert counted.sum() > 400
    assert blame.min() >= 0
    assert (blame.argmax(axis=1) == columns[counted]).mean() > 0.85


def test_one_wild_cell_in_a_thousand_columns():
    rng = np.random.default_rng(0)
    detector = LatticeDetector(random_state=0).fit(rng.normal(size=(300, 1000)))
    X = rng.normal(size=(20, 1000))
    X[np.arange(20), np.arange(20) * 50] = 12
    findings = detector.explain(X)
    assert [(f.anomaly, f.column) for f in findings] == [(True, f"x{50 * i}") for i in range(20)]


def test_one_wild_training_cell_does_not_hide_its_column():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    X[0, 1] = 1e9
    assert alarms(LatticeDetector(random_state=0).fit(X), [[0, 8, 0]]) == 1


def test_one_wild_training_value_does_not_undo_a_relation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    X[:, 1] = rng.normal(X[:, 0], 0.05)
    X[3, 0], X[2000:, 1] = 999_999, rng.permutation(X[2000:, 1])
    assert alarms(LatticeDetector(random_state=0).fit(X[:2000]), X[2000:]) > 150


def test_reasons_give_broken_bounds_in_the_users_units():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(related(rng, 1500) * 50 + 2000, columns=list("abcdefgh"))
    detector, odd = LatticeDetector(random_state=0).fit(X[:1000]), X[1000:].to_numpy().copy()
    odd[:250, 2] += 60
    odd[250:] = 2000 + 2.5 * (odd[250:] - 2000)
    odd = pd.DataFrame(odd, columns=X.columns)
    findings = [finding for finding in detector.explain(odd) if finding.anomaly and finding.bound]
    assert len(findings) > 300
    for finding in findings:
        bound = finding.bound
        assert finding.column in bound.columns
        assert bound.value == pytest.approx(
            odd.iloc[[finding.row]].eval(bound.face).item(), abs=0.3
        )
        assert not bound.low <= bound.value <= bound.high
    repaired = [f.bound.low <= f.bound.value - 60 <= f.bound.high for f in findings[:200]]
    assert np.mean(repaired) > 0.9


def test_reasons_for_categories_gaps_and_constants():
    rng = np.random.default_rng(0)
    city = rng.choice(["Lyon", "Paris", "Rome", "Pisa"], 500)
    country = np.where(np.isin(city, ["Lyon", "Paris"]), "FR", "IT")
    X = pd.DataFrame({"city": city, "country": country, "size": rng.normal(size=500), "unit": 1})
    odd = pd.DataFrame(
        [
            ("Oslo", "FR", 0, 1),
            ("Rome", "IT", None, 1),
            ("Rome", "IT", 0, 2),
            ("Rome", "FR", 0, 1),
            ("Rome", "IT", 0, 1),
        ],
        columns=X.columns,
    )
    findings = LatticeDetector(random_state=0).fit(X).explain(odd)
    assert [finding.anomaly for finding in findings] == [True, True, True, True, False]
    assert [finding.reason for finding in findings[:3]] == [
        "city is 'Oslo', which no training row has",
        "size is missing; normal rows have a value there",
        "unit is 2; the training rows have 1",
    ]
    assert findings[3].column in ("city", "country")


@pytest.mark.filterwarnings("ignore:Column .id. has no value")
def test_a_column_of_identifiers_raises_no_alarms():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"n{i}" for i in range(2000)], "x": rng.normal(size=2000)})
    detector = LatticeDetector(random_state=0).fit(X[:1000])
    assert alarms(detector, X[1000:]) <= detector.alarm_limit(1000)
    assert alarms(detector, pd.DataFrame({"id": ["new"], "x": [9.0]})) == 1


def test_a_column_of_many_categories_does_not_hide_a_broken_relation():
    rng = np.random.default_rng(0)
    town = rng.integers(60, size=5000)
    frame = pd.DataFrame(rng.normal(size=(5000, 8))).add_prefix("x")
    frame["town"] = [f"town {each}" for each in town]
    frame["distance"] = rng.normal(size=60)[town] + 0.1 * frame.x0
    frame["hours"] = rng.normal(frame.distance, 0.1)
    detector, fresh = LatticeDetector(random_state=0).fit(frame[:4000]), frame[4000:]
    assert (detector.predict(fresh) < 0).mean() < 0.025
    assert (detector.predict(fresh.assign(hours=rng.permutation(fresh.hours))) < 0).mean() > 0.5


@pytest.mark.parametrize("source", ["related", "gaps", "categories"])
def test_the_quick_bound_clears_no_anomaly(source):
    X = SOURCES[source](np.random.default_rng(0), 4000)
    detector = LatticeDetector(0.2, random_state=0).fit(X[:2000])
    assert np.array_equal(detector.predict(X) < 0, detector.decision_function(X) < 0)
