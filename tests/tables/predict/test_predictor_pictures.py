from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from lattinet import InputError, LatticeClassifier, LatticeRegressor, plot

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(600, 12))).add_prefix("x")
X = X.assign(
    shop=_rng.choice([f"$\\shop{index}$" for index in range(20)], 600),
    day=pd.Timestamp("2024") + pd.to_timedelta(_rng.integers(400, size=600), "D"),
    x1=X.x1.where(X.x1 < 1),
    x2=X.x2 * 2e5,
)
Y = 3 * X.x0 + X.shop.str.len()


@pytest.fixture(scope="module")
def regressor():
    return LatticeRegressor(random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return LatticeClassifier(random_state=0).fit(X, pd.qcut(Y, 3, ["_low", "$mid$", "high"]))


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


def test_the_bars_lead_from_the_baseline_to_the_answer(regressor, ax):
    bars = plot.contributions(regressor, X, 5, ax=ax).patches
    assert len(bars) == 12
    assert ax.get_yticklabels()[-2].get_text() == "3 other columns"
    assert bars[0].get_x() == pytest.approx(regressor.baseline_)
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(regressor.predict(X)[5])


def test_no_label_of_the_waterfall_lies_where_its_lines_are(regressor, ax):
    plot.contributions(regressor, X, 5, ax=ax).figure.draw_without_rendering()
    amounts = ax.child_axes[0].get_yticklabels()
    assert float(amounts[-1].get_text()) == pytest.approx(regressor.predict(X)[5], rel=1e-3)
    assert not ax.texts
    assert all(each.get_window_extent().x0 > ax.bbox.x1 for each in amounts)


@pytest.mark.parametrize("column", ["x2", "day", "the weekday of day"])
@pytest.mark.parametrize("inches", [3, 5, 8])
def test_the_labels_of_ticks_keep_apart(regressor, column, inches):
    ax = plot.effect(regressor, X[:50], column, ax=Figure((inches, 3)).subplots())
    ax.figure.draw_without_rendering()
    upright = [each.get_window_extent() for each in ax.get_xticklabels() if not each.get_rotation()]
    assert len(ax.get_xticks()) > 1
    assert all(left.x1 < right.x0 for left, right in pairwise(upright))


def test_a_classifiers_bars_end_at_the_log_odds(classifier, ax):
    last = plot.contributions(classifier, X, 5, ax=ax).patches[-1]
    rival, own = np.sort(classifier.predict_proba(X)[5])[-2:]
    assert last.get_x() + last.get_width() == pytest.approx(np.log(own / rival))


def test_an_effect_has_a_dot_for_each_row(regressor, ax):
    (dots,) = plot.effect(regressor, X, "x0", ax=ax).collections
    np.testing.assert_allclose(dots.get_offsets(), np.c_[X.x0, regressor.contributions(X)[:, 0]])


@pytest.mark.parametrize("column", ["shop", "day", "the month of day", "x1", 0])
def test_each_kind_of_column_is_drawn_for_each_class(classifier, ax, column):
    plot.effect(classifier, X[:100], column, ax=ax)
    names = {text.get_text() for text in ax.get_legend().get_texts()}
    assert len(ax.collections) == 3
    assert {"_low", r"\$mid\$", "high"} <= names


def test_a_wrong_row_column_or_label_is_refused(classifier):
    with pytest.raises(InputError, match="from 0 to 599"):
        plot.contributions(classifier, X, 600)
    with pytest.raises(InputError, match="one of 'x0'"):
        plot.effect(classifier, X, "x99")
    with pytest.raises(InputError, match="'high'"):
        plot.effect(classifier, X[:5], "x0", label="top")
