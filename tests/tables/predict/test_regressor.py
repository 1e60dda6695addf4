import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1

import lattinet
from lattinet import InputError, LatticeRegressor
from tests.contract import assert_passes_checks


def fit(X, y, **options):
    return LatticeRegressor(random_state=0).fit(X, y, **options)


def covered(ends, truth):
    return (ends[:, 0] <= truth) & (truth <= ends[:, 1])


@pytest.fixture(scope="module")
def uneven():
    """Noise that is ten times as strong where x1 is high. Gives the model and fresh rows."""
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 4))
    y = 5 * np.sin(4 * X[:, 0]) + np.where(X[:, 1] > 0.5, 2, 0.2) * rng.normal(size=len(X))
    return fit(X[:4000], y[:4000]), X[4000:], y[4000:]


def test_estimator_checks():
    assert_passes_checks(LatticeRegressor())


def test_real_and_smooth_targets():
    X, y = load_diabetes(return_X_y=True)
    assert fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.38
    X, y = make_friedman1(3000, noise=0.1, random_state=0)
    assert fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.98


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (-1, 1e9)])
def test_the_targets_units_do_not_matter(rng, scale, offset):
    X = rng.random((1000, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=1000)
    model = fit(X[:500], scale * y[:500] + offset)
    assert np.std((model.predict(X[500:]) - offset) / scale - y[500:]) < 0.115
    assert 0.85 < covered(model.predict_interval(X[500:]), scale * y[500:] + offset).mean() < 0.96


def test_a_date_gives_its_trend_month_weekday_and_hour(rng):
    when = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(3 * 365 * 24, size=4000), "h")
    y = (
        (when.year - 2021)
        + 3 * (when.month == 12)
        + 5 * (when.day_of_week >= 5)
        + 2 * (when.hour > 17)
    )
    X = pd.DataFrame({"when": when, "noise": rng.normal(size=len(y))})
    model = fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.98
    assert model.contributions(X[:5]).shape == (5, 2)
    (why,) = model.explain(pd.DataFrame({"when": ["2023-12-09 20:30"], "noise": 0.0}))
    assert {bound.columns for bound in why.bounds} == {("when",)}
    assert why.reason.startswith("the weekday of when is Saturday (not ")
    for words in ("month of when is December", "hour of when is 20 (after 17)", "20:30 (after 202"):
        assert words in why.reason


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_what_they_promise(uneven, coverage):
    model, X, y = uneven
    ends = model.predict_interval(X, coverage)
    assert covered(ends, y).mean() == pytest.approx(coverage, abs=min(0.03, (1 - coverage) / 2))
    assert covered(ends, model.predict(X)).all()


def test_intervals_are_wider_where_the_noise_is(uneven):
    model, X, y = uneven
    ends, noisy = model.predict_interval(X), X[:, 1] > 0.5
    assert np.diff(ends[noisy]).mean() > 5 * np.diff(ends[~noisy]).mean()
    for rows in (noisy, ~noisy):
        assert 0.87 < covered(ends, y)[rows].mean() < 0.94


def test_intervals_lean_as_the_errors_do_and_stay_above_zero(rng):
    X = rng.random((4000, 2))
    y = (0.1 + X[:, 0]) * rng.exponential(size=len(X))
    model = fit(X[:2000], y[:2000])
    (low, high), answers = model.predict_interval(X[2000:]).T, model.predict(X[2000:])
    assert np.mean(high - answers) > 1.5 * np.mean(answers - low)
    assert np.mean(y[2000:] > high) == pytest.approx(0.05, abs=0.02)
    assert model.predict_interval(X, 0.9999).min() >= 0


def test_repeated_rows_do_not_narrow_the_intervals(rng):
    X = rng.normal(size=(3600, 5))
    y = X[:, 0] + rng.normal(size=len(X))
    order = rng.permutation(np.tile(np.arange(600), 6))
    model = fit(X[order] + 1e-3 * rng.normal(size=(len(order), 5)), y[order])
    assert 0.86 < covered(model.predict_interval(X[600:]), y[600:]).mean() < 0.94


def test_intervals_hold_from_fifteen_rows(rng):
    X = rng.normal(size=(100, 515, 2))
    y = X[..., 0] + rng.normal(size=X.shape[:2])
    coverages = [
        covered(fit(rows[:15], targets[:15]).predict_interval(rows[15:]), targets[15:]).mean()
        for rows, targets in zip(X, y, strict=True)
    ]
    assert 0.88 < np.mean(coverages) < 0.95


def test_one_large_weight_does_not_collapse_the_intervals(rng):
    X = rng.normal(size=(900, 4))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 900)
    model = fit(X[:600], y[:600], sample_weight=np.r_[1e4, np.ones(599)])
    assert 0.85 < covered(model.predict_interval(X[600:]), y[600:]).mean() < 0.96


def test_the_held_out_score_is_that_of_fresh_rows(uneven):
    model, X, y = uneven
    assert model.held_out_score_ == pytest.approx(model.score(X, y), abs=0.02)
    assert model.describe()[1].startswith("On rows held out at random: R² 0.7")


def test_intervals_and_reasons_survive_saving(uneven, tmp_path):
    model, X, _ = uneven
    lattinet.save(model, tmp_path / "model.npz")
    loaded = lattinet.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.explain(X[:20]) == model.explain(X[:20])


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_a_coverage_is_a_share(uneven, coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        uneven[0].predict_interval(uneven[1], coverage)


@pytest.mark.parametrize("n_rows", [1, 30])
def test_a_constant_target(rng, n_rows, tmp_path):
    lattinet.save(fit(rng.random((n_rows, 2)), np.full(n_rows, 0.1)), tmp_path / "model.npz")
    model = lattinet.load(tmp_path / "model.npz")
    assert model.predict_interval([[9, 9]]).tolist() == [[0.1, 0.1]]
    assert model.explain([[9, 9]])[0].reason == "no column moves it from the baseline"


def test_an_amount_that_was_never_negative_is_never_predicted_so(rng):
    X = rng.normal(size=(3000, 3))
    y = np.maximum(X[:, 0] + X[:, 1], 0) ** 2 * rng.exponential(size=len(X))
    model = LatticeRegressor(loss="squared_error", random_state=0).fit(X[:1500], y[:1500])
    fresh = X[1500:]
    answers, ends = model.predict(fresh), model.predict_interval(fresh)
    assert answers.min() == ends.min() == 0
    assert covered(ends, answers).all()
    assert covered(ends, y[1500:]).mean() > 0.88
    assert np.allclose(model.baseline_ + model.contributions(fresh).sum(axis=1), answers)
    assert {why.value for why in model.explain(fresh[answers == 0][:5])} == {0}
