import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from lattinet import InputError, LatticeDetector
from tests.contract import assert_passes_checks
from tests.oracles import ensemble as oracle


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


def test_too_few_rows():
    X = np.random.default_rng(0).normal(size=(99, 2))
    with pytest.warns(UserWarning, match="at least 99 rows, or raise the rate to 0.011"):
        quiet = LatticeDetector().fit(X[:98])
    assert alarms(quiet, X * 100) == quiet.alarm_limit(1000) == 0
    assert np.isfinite(quiet.decision_function(X)).all()
    assert alarms(LatticeDetector().fit(X), [[100, 100]]) == 1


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


def test_finds_the_odd_rows_among_those_it_was_fitted_on():
    X = related(np.random.default_rng(0), 600)
    X[[5, 50, 500], [0, 3, 6]] += 2 * X.std(axis=0)[[0, 3, 6]]
    detector = LatticeDetector(random_state=0)
    flagged = np.flatnonzero(detector.fit_predict(X) == -1)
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


def test_a_column_of_identifiers_raises_no_alarms():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"n{i}" for i in range(2000)], "x": rng.normal(size=2000)})
    detector = LatticeDetector(random_state=0).fit(X[:1000])
    assert alarms(detector, X[1000:]) <= detector.alarm_limit(1000)
    assert alarms(detector, pd.DataFrame({"id": ["new"], "x": [9.0]})) == 1
