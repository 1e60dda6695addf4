"""Reasons for a chosen label, thresholds, and contributions by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit

from lattinet import InputError, LatticeClassifier, LatticeRegressor

_rng = np.random.default_rng(0)
X = pd.DataFrame({"debt": _rng.random(4000), "age": _rng.integers(20, 70, 4000)})
RISKS = 0.03 + 0.3 * (X.debt > 0.7)
ROWS = pd.DataFrame({"debt": [0.9, 0.2], "age": [40, 40]}, index=["risky", "safe"])


@pytest.fixture(scope="module")
def lender():
    labels = np.where(np.random.default_rng(1).random(len(X)) < RISKS, "bad", "good")
    return LatticeClassifier(random_state=0).fit(X, labels)


@pytest.fixture(scope="module")
def grader():
    grades = np.digitize(X.debt + np.random.default_rng(1).normal(0, 0.3, len(X)), [0.3, 0.7])
    return LatticeClassifier(parts=("rules",), random_state=0).fit(X, grades)


def test_the_riskiest_borrower_gets_reasons_for_bad(lender):
    risky, safe = lender.explain(ROWS, "bad")
    assert (risky.label, risky.rival, risky.is_answer) == ("bad", "good", False)
    assert risky.probability == lender.predict_proba(ROWS)[0, 0] == pytest.approx(0.33, abs=0.07)
    assert "% likely to be bad: debt is 0.9 (over 0." in str(risky)
    assert safe.reason.startswith("no column favours it much, and against it, debt is 0.2")


def test_a_label_that_lost_is_never_called_the_usual_answer():
    labels = np.where(X.debt > 0.8, "bad", "good")
    model = LatticeClassifier(parts=("rules",), random_state=0).fit(X, labels)
    reason = model.explain(ROWS, "good")[0].reason
    assert reason.startswith("no column favours it much, and against it, debt is 0.9")


def test_the_likeliest_label_gets_the_same_reasons_when_it_is_chosen(grader):
    pairs = zip(grader.explain(X[:60]), grader.explain(X[:60], 2), strict=True)
    assert {(plain == chosen, plain.label == 2) for plain, chosen in pairs} == {(0, 0), (1, 1)}


@pytest.mark.parametrize("threshold", [0.2, 0.6])
def test_a_threshold_sets_the_answers(grader, threshold):
    chances, found = grader.predict_proba(X[:200]), grader.explain(X[:200], 2, threshold=threshold)
    expected = np.where(chances[:, 2] >= threshold, 2, chances[:, :2].argmax(axis=1))
    assert [each.label for each in found] == expected.tolist() != grader.predict(X[:200]).tolist()
    assert [each.probability for each in found] == chances[np.arange(200), expected].tolist()


def test_a_probability_that_equals_the_threshold_reaches_it(lender):
    for row in range(10):
        chance = lender.predict_proba(X[row : row + 1])[0, 0]
        assert lender.explain(X[row : row + 1], "bad", threshold=chance)[0].label == "bad"


@pytest.mark.parametrize(
    ("label", "threshold", "message"),
    [
        ("poor", None, "label is 'poor'. Give one of 'bad', 'good'"),
        (None, 0.3, "label is None"),
        *(("bad", each, "between 0 and 1") for each in (0, 30, np.nan, "0.3")),
    ],
)
def test_a_wrong_label_or_threshold_is_refused(lender, label, threshold, message):
    with pytest.raises(InputError, match=message):
        lender.explain(ROWS, label, threshold=threshold)


def test_a_frame_of_contributions_has_the_names_and_adds_to_the_log_odds(lender):
    table = lender.contributions(ROWS[["age", "debt"]], "bad", as_frame=True)
    assert (list(table), list(table.index)) == (["debt", "age"], ["risky", "safe"])
    total = table.sum(axis=1) + lender.baseline_[0] - lender.baseline_[1]
    np.testing.assert_allclose(total, logit(lender.predict_proba(ROWS)[:, 0]))
    np.testing.assert_allclose(lender.contributions(ROWS, as_frame=True), -table)


def test_of_more_classes_a_frame_is_one_of_them(grader):
    table = grader.contributions(ROWS, 1, as_frame=True)
    np.testing.assert_array_equal(table, grader.contributions(ROWS)[..., 1])
    with pytest.raises(InputError, match="Give one of 0, 1, 2"):
        grader.contributions(ROWS, as_frame=True)


def test_a_frame_is_of_the_callers_library():
    model = LatticeRegressor(random_state=0).fit(X[:200], X.debt[:200])
    for rows, kind in (pl.from_pandas(ROWS), pl.DataFrame), (ROWS.to_numpy(), pd.DataFrame):
        table = model.contributions(rows, as_frame=True)
        assert (type(table), list(table.columns)) == (kind, ["debt", "age"])
        np.testing.assert_array_equal(table.to_numpy(), model.contributions(ROWS))
