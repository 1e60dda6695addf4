"""Contributions, and the reasons that are built on them."""

import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_iris

import lattinet
from lattinet import LatticeClassifier, LatticeRegressor
from lattinet.tables.predict._marginals import N_QUANTILES, reference_rows
from tests.every_model.samples import DATA, probes

ALL = ("cells", "rules", "fuzzy")


def passengers(n_rows, seed):
    """Women and children mostly survive, and more so in a better class."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "sex": rng.choice(["female", "male"], n_rows),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(1, 70, n_rows)),
            "cabin": rng.integers(1, 4, n_rows),
            "noise": rng.normal(size=n_rows),
            "letter": rng.choice(list("abcdef"), n_rows),
        }
    )
    odds = 4 * (X.sex == "female") + 3 * (X.age < 16) - 1.2 * X.cabin
    return X, odds + rng.logistic(size=n_rows)


X, LUCK = passengers(3000, 0)
FRESH = passengers(400, 1)[0]


@pytest.fixture(scope="module", params=[ALL, *zip(ALL)], ids="+".join)
def classifier(request):
    y = np.where(LUCK > 0, "saved", "lost")
    return LatticeClassifier(parts=request.param, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def regressor():
    return LatticeRegressor(random_state=0).fit(X, LUCK)


def test_contributions_add_up_to_the_probabilities(classifier):
    shares = classifier.contributions(FRESH)
    assert shares.shape == (400, 5, 2)
    found = softmax(classifier.baseline_ + shares.sum(axis=1), axis=1)
    np.testing.assert_allclose(found, classifier.predict_proba(FRESH), rtol=1e-10)
    # What is shared out at the end is rounding and no more.
    np.testing.assert_allclose(classifier._effects(classifier._values(FRESH)), shares, atol=1e-3)


def test_contributions_are_the_terms_of_a_sum(regressor):
    shares = regressor.contributions(FRESH)
    total = regressor.baseline_ + shares.sum(axis=1)
    np.testing.assert_allclose(total, regressor.predict(FRESH), atol=1e-12)
    np.testing.assert_allclose(
        regressor._effects(regressor._values(FRESH))[..., 0], shares, atol=1e-3
    )
    terms = np.c_[4 * (FRESH.sex == "female"), 3 * (FRESH.age < 16), -1.2 * FRESH.cabin]
    assert (shares[:, :3] - terms).std(axis=0).max() < 0.3
    assert regressor.baseline_ == pytest.approx(LUCK.mean())


def test_noise_gets_next_to_nothing(classifier, regressor):
    """A part on its own leans on noise a little, and its contributions rightly say so."""
    for model in (classifier, regressor):
        sizes = np.abs(model.contributions(FRESH)).reshape(400, 5, -1).sum(axis=(0, 2))
        for shares in (sizes / sizes.sum(), model.feature_importances_):
            assert shares.sum() == pytest.approx(1)
            assert shares.argmax() == 0
            assert shares[3:].max() < (0.04 if len(model.parts) > 1 else 0.1)


def test_the_cells_shares_are_near_the_true_shapley_values(rng):
    rows = rng.normal(size=(600, 3))
    model = LatticeClassifier(parts=("cells",), random_state=0).fit(
        rows, rows[:, 0] * rows[:, 1] > 0
    )
    exact, rows = np.zeros((30, 3)), rows[:30]
    for order in permutations(range(3)):
        mixed = np.repeat(reference_rows(model.quantiles_, N_QUANTILES)[None], len(rows), axis=0)
        before = np.diff(model._scores(mixed.reshape(-1, 3))).mean()
        for column in order:
            mixed[..., column] = rows[:, [column]]
            after = np.diff(model._scores(mixed.reshape(-1, 3))).reshape(len(rows), -1).mean(axis=1)
            exact[:, column] += (after - before) / 6
            before = after
    assert np.abs(np.diff(model.contributions(rows))[..., 0] - exact).mean() < 0.2 * exact.std()


def test_a_row_is_explained_alike_in_any_batch_and_on_any_threads(classifier, regressor):
    for model in (classifier, regressor):
        shares, reasons = model.contributions(FRESH), model.explain(FRESH)
        model.set_params(n_jobs=1)
        for row in (0, 399):
            np.testing.assert_allclose(
                model.contributions(FRESH[row : row + 1])[0], shares[row], atol=1e-13
            )
            assert model.explain(FRESH[row : row + 1])[0].reason == reasons[row].reason
        model.set_params(n_jobs=3)


def test_rows_keep_their_numbers_past_a_block(regressor):
    reasons = regressor.explain(pd.concat([FRESH.assign(sex="other")[:1]] + [FRESH] * 33))
    assert [why.row for why in reasons] == list(range(13_201))
    assert [why.reason for why in reasons[-400:]] == [why.reason for why in reasons[1:401]]


@pytest.mark.parametrize("column", ["sex", "age", "cabin"])
def test_a_column_that_flips_the_answer_is_named(rng, classifier, column):
    changed = FRESH.assign(**{column: rng.permutation(FRESH[column])})
    flipped = classifier.predict(changed) != classifier.predict(FRESH)
    assert flipped.sum() > 10
    named = [
        bool(re.search(rf"\b{column}\b", why.reason)) for why in classifier.explain(FRESH[flipped])
    ]
    assert np.mean(named) >= 0.9


def test_a_pivot_does_change_the_answer(classifier):
    reasons = [why for why in classifier.explain(FRESH) if why.pivots]
    assert len(reasons) > 10
    for why in reasons[:10]:
        for column in why.pivots:
            changed = FRESH.iloc[[why.row] * len(X)].assign(**{column: X[column].to_numpy()})
            assert (classifier.predict(changed) != why.label).any()


def test_a_prediction_agrees_with_the_model(classifier):
    reasons, shares = classifier.explain(FRESH), classifier.contributions(FRESH)
    assert [why.label for why in reasons] == classifier.predict(FRESH).tolist()
    assert [why.probability for why in reasons] == classifier.predict_proba(FRESH).max(
        axis=1
    ).tolist()
    for why in reasons:
        effects = np.diff(shares[why.row])[:, 0] * (1 if why.label == "saved" else -1)
        found = [bound.contribution for bound in why.bounds]
        assert found == pytest.approx(np.sort(effects)[::-1][: len(found)], abs=1e-3)
        for own, rival in zip(why.bounds, why.rival_bounds, strict=True):
            assert own.low <= own.value <= own.high
            assert rival is None or (
                rival.face == own.face and not rival.low <= own.value <= rival.high
            )


def test_a_reason_gives_the_true_bound_and_categories(regressor):
    (why,) = regressor.explain(FRESH[:1].assign(sex="male", age=7.0, cabin=2))
    age, sex = why.bounds
    assert (age.face, age.value, age.low, age.high) == ("age", 7, 1, 15)
    assert (sex.columns, sex.categories) == (("sex",), ("male",))
    assert re.fullmatch(
        r"Row 0 is [\d.]+, from a baseline of -?[\d.]+: age is 7 \(under 16\), which adds 2\.\d+; "
        r"sex is 'male' \(not 'female'\), which takes off [12]\.?\d*\.",
        str(why),
    )


@pytest.mark.parametrize("parts", [ALL, ("cells",)])
def test_a_bound_with_two_sides(rng, parts):
    rows = pd.DataFrame({"dose": rng.uniform(0, 1e-3, 2000), "constant": 1.0})
    y = np.where(rows.dose.between(3e-4, 6e-4), "safe", "unsafe")
    model = LatticeClassifier(parts=parts, random_state=0).fit(rows, y)
    (why,) = model.explain(rows[:1].assign(dose=4.5e-4))
    (bound,) = why.bounds
    assert (bound.low, bound.high) == pytest.approx((3e-4, 6e-4), abs=5e-5)
    assert re.fullmatch(
        r"dose is 0.00045 \(over 0.000\d\d?\d? and under 0.000\d\d?\d?\)", why.reason
    )


def test_a_gap_or_a_new_category_can_be_the_reason(rng):
    y = np.arange(600) % 3
    rows = pd.DataFrame({"depth": np.where(y == 1, np.nan, rng.normal(size=600))})
    rows["site"] = np.where(
        y == 2, np.arange(600).astype(str) + "\x1b", rng.choice(["a", "b"], 600)
    )
    gap, new = LatticeClassifier(random_state=0).fit(rows, y).explain(rows[1:3])
    assert str(gap).startswith("Row 0 is class 1 (")
    assert gap.reason.startswith("depth is missing")
    assert new.reason.startswith(r"site is '2\x1b' (a rare or new value)")


def test_records_make_a_table():
    rows, y = load_iris(return_X_y=True)
    table = pd.DataFrame(LatticeClassifier(random_state=0).fit(rows, y).explain(rows))
    assert {"row", "label", "probability", "rival", "reason", "bounds", "rival_bounds"} < set(table)
    assert table.reason.str.contains("x2|x3").all()


def test_a_version_1_model_explains_itself():
    model = lattinet.load(DATA / "models-v1/LatticeClassifier.npz")
    rows = probes("LatticeClassifier")
    assert model.parts == ("cells",)
    with np.load(DATA / "models-v1/LatticeClassifier.npz") as saved:
        np.testing.assert_array_equal(model.feature_importances_, saved["feature_importances_"])
    total = model.baseline_ + model.contributions(rows).sum(axis=1)
    np.testing.assert_allclose(softmax(total, axis=1), model.predict_proba(rows))
    assert model.explain(rows)[0].reason.startswith("site is '01' (not ")
