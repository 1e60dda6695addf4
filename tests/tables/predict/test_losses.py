import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import lattinet
from lattinet import InputError, LatticeRegressor


def fit(X, y, weights=None, **parameters):
    return LatticeRegressor(random_state=0, **parameters).fit(X, y, sample_weight=weights)


def portfolio(n_rows, seed=0):
    """Give policies, their years of exposure, their true yearly claims, and claims and costs."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "zone": rng.integers(7, size=n_rows)})
    years = rng.exponential(1, n_rows) + 0.003
    rates = 0.1 * np.exp(2 * np.exp((18 - X.age) / 8) - 0.2 * X.zone).to_numpy()
    claims = rng.poisson(rates * years)
    return X, years, rates, claims, claims * rng.lognormal(7, 1, n_rows)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5)])
def test_a_portfolio_is_priced_above_zero_in_balance_and_better_than_by_a_glm(
    loss, power, tmp_path
):
    X, years, _, claims, costs = portfolio(20_000)
    fresh, _, rates, *_ = portfolio(2000, seed=1)
    y, truth = (claims / years, rates) if power == 1 else (costs / years, rates * np.exp(7.5))
    model = fit(X, y, years)
    answers = model.predict(fresh)
    assert model.loss_ == loss
    assert answers.min() > truth.min() / 3
    assert model.predict(X) @ years == pytest.approx(y @ years)
    glm = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky").fit(X, y, years)
    ours, theirs = (
        mean_tweedie_deviance(truth, each, power=power) for each in (answers, glm.predict(fresh))
    )
    assert ours < 0.5 * theirs

    logs = model.baseline_ + model.contributions(fresh[:50]).sum(axis=1)
    np.testing.assert_allclose(np.exp(logs), answers[:50])
    why = model.explain({"age": 18, "zone": 0})[0]
    assert why.baseline == pytest.approx(np.average(y, weights=years))
    assert why.reason.startswith("age is 18 (under ")
    assert "which multiplies it by" in why.reason
    described = " ".join(model.describe())
    assert f"by the {loss} loss. Contributions add on the log scale" in described
    assert f"{loss.title()} deviance" in described
    lattinet.save(model, tmp_path / "m.npz")
    assert np.array_equal(lattinet.load(tmp_path / "m.npz").predict(fresh), answers)


@pytest.mark.parametrize(
    ("draw", "loss"),
    [
        (lambda rng: rng.poisson(1.5, 400), "poisson"),
        (lambda rng: rng.poisson(0.02, 400), "poisson"),
        (lambda rng: rng.exponential(size=400) * (rng.random(400) < 0.7), "tweedie"),
        (lambda rng: rng.poisson(40, 400), "squared_error"),
        (lambda rng: rng.poisson(1.5, 400) - 1, "squared_error"),
        (lambda rng: rng.integers(6, size=400), "squared_error"),
        (lambda rng: rng.random(400) < 0.25, "squared_error"),
        (lambda rng: np.zeros(400), "squared_error"),
    ],
    ids=["counts", "rare", "amounts", "never 0", "signed", "ratings", "yes or no", "all 0"],
)
def test_the_default_loss_suits_the_target(rng, draw, loss):
    assert fit(rng.random((400, 2)), draw(rng), parts=("rules",)).loss_ == loss


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_gamma_errors_are_in_proportion_in_any_unit(rng, unit):
    X = rng.random((3000, 2))
    means = unit * np.exp(8 * X[:, 0])
    y = means * rng.gamma(10, 0.1, 3000)
    model = fit(X[:2000], y[:2000], loss="gamma")
    assert np.abs(np.log(model.predict(X[2000:]) / means[2000:])).mean() < 0.06
    low, high = model.predict_interval(X[2000:]).T
    inside, is_small = (low <= y[2000:]) & (y[2000:] <= high), X[2000:, 0] < 0.5
    assert 0.85 < inside[is_small].mean() < 0.95
    assert 0.85 < inside[~is_small].mean() < 0.95


def test_the_printed_deviance_is_that_of_fresh_rows(rng):
    X = rng.random((8000, 2))
    y = rng.poisson(np.exp(4 * X[:, 0] - 1))
    model = fit(X[:4000], y[:4000])
    fresh = mean_tweedie_deviance(y[4000:], model.predict(X[4000:]), power=1)
    assert model._validations[0].error == pytest.approx(fresh, rel=0.08)
    assert model.held_out_score_ == pytest.approx(model.score(X[4000:], y[4000:]), abs=0.02)


@pytest.mark.parametrize("quantile", [0.1, 0.8])
def test_a_quantile_has_its_fraction_of_fresh_rows_under_it(rng, quantile):
    X = rng.random((14_000, 3))
    centres, widths = 5 * np.sin(4 * X[:, 0]), np.where(X[:, 1] > 0.5, 3, 0.5)
    y = centres + widths * rng.exponential(size=len(X))
    answers = fit(X[:4000], y[:4000], loss="quantile", quantile=quantile).predict(X)
    under, is_wide = (y <= answers)[4000:], X[4000:, 1] > 0.5
    assert under.mean() == pytest.approx(quantile, abs=0.02)
    assert under[is_wide].mean() == pytest.approx(under[~is_wide].mean(), abs=0.06)
    best = centres - widths * np.log(1 - quantile)
    ours, least = (mean_pinball_loss(y[4000:], a[4000:], alpha=quantile) for a in (answers, best))
    assert ours < 1.1 * least


def test_a_quantile_moves_outward_past_the_last_date(rng):
    days = pd.DataFrame({"day": pd.date_range("2024", periods=500)})
    y = 100 + rng.normal(size=400).cumsum() + rng.normal(size=400)
    low, high = (
        fit(days[:400], y, loss="quantile", quantile=each).predict(days) for each in (0.1, 0.9)
    )
    assert (high - low)[-20:].mean() > 2 * (high - low)[:400].mean()


def test_a_growing_panel_of_counts_is_forecast(rng):
    days, sizes = pd.date_range("2022", periods=600), np.exp(rng.normal(-1, 1, 12))
    means = (np.exp(np.arange(600) / 400)[:, None] * sizes).ravel()
    X = pd.DataFrame({"day": days.repeat(12), "shop": np.tile(list("abcdefghijkl"), 600)})
    y, past = rng.poisson(means), 12 * 520
    model = fit(X[:past], y[:past])
    assert model.loss_ == "poisson"
    assert np.abs(np.log(model.predict(X[past:]) / means[past:])).mean() < 0.2
    low, high = model.predict_interval(X[past:]).T
    assert ((low <= y[past:]) & (y[past:] <= high)).mean() > 0.85
    logs = model.baseline_ + model.contributions(X[-24:]).sum(axis=1)
    np.testing.assert_allclose(np.exp(logs), model.predict(X[-24:]))


@pytest.mark.parametrize("kind", ["counts", "costs", "labels"])
def test_rare_claims_are_forecast_at_their_rate(kind):
    levels = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"day": pd.date_range("2020", periods=4400, freq="8h")})
        y = rng.poisson(0.01, 4000) * (rng.gamma(4, 300, 4000) if kind == "costs" else 1)
        if kind == "labels":
            model = lattinet.LatticeClassifier(parts=("rules",), random_state=0)
            answers = model.fit(X[:4000], y > 0).predict_proba(X[4000:])[:, 1]
        else:
            answers = fit(X[:4000], y).predict(X[4000:])
        levels.append(answers.mean() / y.mean())
    assert 0.85 < np.mean(levels) < 1.3


def test_a_large_claim_is_no_slip_unless_it_is_far_beyond_the_rest(rng):
    X, costs = rng.random((200, 1)), np.append([410.0, 930, 1270, 88_000], np.zeros(196))
    assert fit(X, costs).predict(X).sum() == pytest.approx(costs.sum())
    with pytest.warns(UserWarning, match="took 9999999 as"):
        fit(X, np.append(costs[:-1], 9_999_999))


def test_a_claim_in_a_short_exposure_is_no_slip(rng):
    X, years = rng.random((300, 1)), np.append(1e-4, np.ones(299))
    claims = np.append(1, rng.poisson(0.5, 299))
    assert fit(X, claims / years, years).predict(X) @ years == pytest.approx(claims.sum())


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, 2, -3], "-3.*needs it 0 or more.*squared_error"),
        ("gamma", [1, 0, 3], "needs it above 0.*tweedie"),
        ("tweedie", [0, 0, 0], "Every target is 0"),
        ("huber", [1, 2, 3], "one of 'auto'"),
    ],
)
def test_targets_that_a_loss_cannot_learn_are_refused(loss, y, message):
    with pytest.raises(InputError, match=message):
        fit([[1], [2], [3]], y, loss=loss)


def test_a_quantile_is_not_passed_over_in_silence():
    with pytest.raises(InputError, match="needs the quantile loss"):
        fit([[1], [2], [3]], [1, 2, 3], quantile=0.9)
