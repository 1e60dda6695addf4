"""The classifier's cells, alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_classification
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from lattinet import InputError, LatticeClassifier
from lattinet._holdout import deal_folds, group_rows
from lattinet.columns import Encoder
from lattinet.tables.geometry.projections import LOG_UNIT
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.losses import LogLoss
from lattinet.tables.learners.part import Task
from tests.tables.spoiling import spoiled


def cells(n_members=12, seed=0):
    return LatticeClassifier(n_members, parts=("cells",), random_state=seed)


def halves(X, y):
    return train_test_split(X, y, test_size=0.5, random_state=0)


def accuracy(X, y, n_members=12):
    X, fresh, y, truth = halves(X, y)
    return cells(n_members).fit(X, y).score(fresh, truth)


def task_of(X, y):
    (encoder, encoded), rng = Encoder.fit(X, "a test"), np.random.default_rng(0)
    groups, labels = group_rows(encoded.values, encoder.features), np.asarray(y, int)
    return Task(
        values=encoded.values,
        features=encoder.features,
        targets=labels,
        loss=LogLoss(int(labels.max()) + 1),
        groups=groups,
        folds=deal_folds(groups, 4, rng, labels),
        rng=rng,
    )


def noisy(rng, n_rows):
    X = rng.normal(size=(n_rows, 8))
    return X, X[:, 0] + rng.normal(size=n_rows) > 0


@pytest.mark.parametrize(("load", "least"), [(load_digits, 0.96), (load_breast_cancer, 0.95)])
def test_real_data(load, least):
    assert accuracy(*load(return_X_y=True), 60) > least


def test_finds_two_columns_in_a_thousand():
    X = np.random.default_rng(0).normal(size=(600, 1000))
    assert accuracy(X, X[:, 3] + X[:, 700] > 0, 60) > 0.85


def test_a_fine_pattern_in_many_rows():
    X = np.random.default_rng(0).random((24_000, 2))
    assert accuracy(X, (X * 8).astype(int).sum(axis=1) % 2) > 0.96


# Each gives the deciding column, from the label and a standard normal number.
SHAPES = {
    "apart": lambda y, z: z + 10 * y,
    "far apart": lambda y, z: z + 1e9 * y,
    "unused": lambda y, z: y * (1 + abs(z)),
    "many magnitudes": lambda y, z: np.exp(np.where(y, -10 - abs(z), 5 * abs(z) - 9)),
    "beside a code": lambda y, z: np.where(y, 5 + abs(z), np.where(z > 1, -999_999, z)),
    "a gap": lambda y, z: np.where(y, np.nan, z),
}


# The sizes lie past those of a region, of the sample, and of leaves of several rows.
@pytest.mark.parametrize("n_rows", [1_500, 5_000, 12_000, 24_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_label_that_one_column_decides_is_learned_as_by_a_tree(shape, n_rows):
    rng = np.random.default_rng([n_rows, len(shape)])
    share, width = np.exp(rng.uniform(np.log(20 / n_rows), -0.7)), rng.choice([1, 4, 30])
    X, y = rng.normal(size=(2 * n_rows, width)), rng.random(2 * n_rows) < share
    X[:, -1] = SHAPES[shape](y, X[:, -1])
    tree = DecisionTreeClassifier().fit(np.arcsinh(X[:n_rows, -1:] * 1e6), y[:n_rows])
    expected = tree.predict(np.arcsinh(X[n_rows:, -1:] * 1e6))
    X[:, -1] *= rng.choice([-1, 1]) * 10.0 ** rng.integers(-12, 12)
    found = cells().fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])
    assert recall_score(expected, found, average=None).min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_the_sample_misses_still_decides(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60_000, 4)), np.arange(60_000) % 10_000 == 0
    X[:, 3] = -rng.uniform(1e-5, 5e-5, len(y)) * y
    fresh = np.c_[rng.normal(size=(50, 3)), np.full(50, -3e-5)]
    assert cells(seed=seed).fit(X, y).predict(fresh).all()


def test_a_rare_class_beside_common_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 40))
    y = np.where(rng.random(len(X)) < 0.0015, 2, X[:, 0] > 0)
    X[:, 1] += 10 * (y == 2)
    X, fresh, y, truth = halves(X, y)
    assert (cells().fit(X, y).predict(fresh[truth == 2]) == 2).mean() > 0.9


def test_a_class_that_the_sample_misses_is_still_learned():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(80_000, 40))
    y = np.where(np.arange(len(X)) < 12, 2, X[:, 1] > 0)
    X[:12, 0] += 7
    fresh = rng.normal(size=(100, 40)) + 7 * np.eye(40)[0]
    assert (cells().fit(X, y).predict(fresh) == 2).mean() > 0.3


def test_counts_that_are_seldom_above_zero_are_told_apart():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 4))
    X[:, 0] = np.where(np.arange(len(X)) < 80, rng.choice([1, 2, 3, 4], len(X)), 0)
    fresh = rng.normal(size=(200, 4))
    fresh[:, 0] = rng.choice([1, 2, 3, 4], len(fresh))
    assert cells().fit(X, X[:, 0] % 2).score(fresh, fresh[:, 0] % 2) == 1


def test_rare_values_of_one_column_are_told_apart():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 3)), rng.choice(4, 30_000, p=[0.997, 0.001, 0.001, 0.001])
    X[:, 2] = np.array([0, -10, -50, -1e4])[y]
    assert accuracy(X, y) == 1


@pytest.mark.parametrize("n_levels", [10, 300])
def test_a_rare_category_decides(n_levels):
    rng = np.random.default_rng(0)
    y = np.arange(30_000) % 3000 == 0
    codes = np.where(y, n_levels, rng.integers(n_levels, size=len(y)))
    X = pd.DataFrame({"kind": pd.Categorical(codes), "x": rng.normal(size=len(y))})
    assert cells().fit(X, y).predict(X[y].assign(x=rng.normal(size=10))).all()


@pytest.mark.parametrize("n_classes", [2, 8, 9, 50, 200])
def test_many_categories_decide_many_classes(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=12_000)
    X = pd.DataFrame({"product": pd.Categorical(codes), "noise": rng.normal(size=len(codes))})
    assert accuracy(X, codes % n_classes) > 0.99


def test_hundreds_of_categories_beside_a_number():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(300, size=8000), rng.normal(size=8000)
    X = pd.DataFrame({"zone": [f"z{code}" for code in codes], "x": x})
    y = np.where(2 * rng.normal(size=300)[codes] + x > 0, "yes", "no")
    assert accuracy(X, y) > 0.88
    fresh = X[:2].assign(zone=["new", None], x=[4, -4])
    assert cells().fit(X, y).predict(fresh).tolist() == ["yes", "no"]


def test_a_date_gives_its_trend_and_its_weekday():
    days = pd.date_range("2020-01-01", periods=1500).to_series().sample(frac=1, random_state=0)
    assert accuracy(pd.DataFrame({"day": days}), (days.dt.day_of_week > 4) ^ (days > "2022")) > 0.97


def test_missing_cells_are_estimated():
    X, fresh, y, truth = halves(*load_breast_cancer(return_X_y=True))
    fresh[np.random.default_rng(0).random(fresh.shape) < 0.3] = np.nan
    assert cells(60).fit(X, y).score(fresh, truth) > 0.92


def test_probabilities_are_calibrated():
    X, y = make_classification(4000, 10, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
    X, fresh, y, truth = halves(X, y)
    chances = cells(60).fit(X, y).predict_proba(fresh)
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == truth
    for group in np.array_split(np.argsort(confidence), 3):
        assert confidence[group].mean() == pytest.approx(right[group].mean(), abs=0.08)


def test_labels_of_noise_give_even_odds():
    rng = np.random.default_rng(0)
    model = cells().fit(rng.normal(size=(3000, 4)), rng.random(3000) < 0.5)
    assert np.abs(model.predict_proba(rng.normal(size=(500, 4))) - 0.5).mean() < 0.04


@pytest.mark.parametrize("jitter", [0, 0.02])
def test_duplicates_do_not_make_it_overconfident(jitter):
    rng = np.random.default_rng(0)
    (X, y), (fresh, truth) = noisy(rng, 500), noisy(rng, 2000)
    duplicates = np.tile(X, (8, 1)) + jitter * rng.normal(size=(4000, 8)), np.tile(y, 8)
    once, repeated = (
        log_loss(truth, cells(24).fit(*rows).predict_proba(fresh)) for rows in ((X, y), duplicates)
    )
    assert repeated < once + 0.03


def test_light_rows_count_for_little():
    rng = np.random.default_rng(0)
    (X, y), (fresh, truth), wrong = noisy(rng, 3000), noisy(rng, 2000), rng.random(3000) < 0.5
    model = cells(24).fit(X, y ^ wrong, sample_weight=np.where(wrong, 0.01, 1))
    assert log_loss(truth, model.predict_proba(fresh)) < 0.56


def test_one_heavy_row_does_not_crowd_out_the_rest():
    rng = np.random.default_rng(0)
    (X, y), (fresh, truth) = noisy(rng, 1000), noisy(rng, 2000)
    task = replace(task_of(X, y), weights=np.r_[1e4, np.ones(999)])
    assert (BoxEnsemble.fit(task, 24)[0].scores(fresh).argmax(axis=1) == truth).mean() > 0.7


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_units_do_not_matter(scale):
    X, y = noisy(np.random.default_rng(0), 300)
    X[:, 1] = np.exp(5 * X[:, 1])
    expected = BoxEnsemble.fit(task_of(X, y), 3)[0].scores(X)
    assert BoxEnsemble.fit(task_of(X * scale, y), 3)[0].scores(X * scale) == pytest.approx(expected)


def test_weighting_a_class_shifts_its_odds():
    task = task_of(*noisy(np.random.default_rng(0), 500))
    part = BoxEnsemble.fit(replace(task, weights=1.0 + 8 * task.targets), 12)[0]
    assert np.diff(part.offsets) == pytest.approx(np.log(9))


def test_held_out_scores_are_as_good_as_fresh_ones():
    """Each category has few rows, so a share that kept the row's own label would flatter it."""
    rng = np.random.default_rng(0)
    codes = rng.integers(500, size=6000)
    y = rng.normal(size=500)[codes] + rng.normal(size=6000) > 0
    task = task_of(pd.DataFrame({"zone": pd.Categorical(codes), "x": rng.random(6000)}), y)
    fitted = {name: getattr(task, name)[:3000] for name in ("values", "targets", "folds")}
    part, held_out = BoxEnsemble.fit(replace(task, groups=np.arange(3000), **fitted), 12)
    fresh = part.scores(task.values[3000:])
    assert len(part.coordinates.scaling.lookups) == 1
    right = (held_out.argmax(axis=1) == y[:3000]).mean()
    assert 0.58 < right < (fresh.argmax(axis=1) == y[3000:]).mean() + 0.01


def test_only_a_sample_need_be_scored():
    task = task_of(*noisy(np.random.default_rng(0), 5000))
    assert np.isfinite(BoxEnsemble.fit(task, 12)[1]).all()
    assert np.isfinite(BoxEnsemble.fit(task, 12, score_all=False)[1]).all(axis=1).sum() == 12 * 256


def test_scores_are_the_mean_of_the_members():
    task = task_of(*noisy(np.random.default_rng(0), 300))
    part = BoxEnsemble.fit(replace(task, weights=1.0 + task.targets), 3)[0]
    placed = part.coordinates.of(task.values)
    each = [part.regions.vote(part.voters(np.array([at])), placed, 2)[0] for at in range(3)]
    for some, n_members in (part, 3), (part.first(2), 2), (part.first(1), 1):
        some.check(task.features, 2)
        votes = np.mean(each[:n_members], axis=0) / LOG_UNIT
        assert some.scores(task.values) == pytest.approx(part.sharpness * votes + part.offsets)


def test_a_row_meets_few_boxes_if_asked():
    task = task_of(*noisy(np.random.default_rng(0), 1500))
    for most, n_regions in (np.inf, [1]), (96, range(4, 16)):
        part = BoxEnsemble.fit(task, 1, region_boxes=most)[0]
        part.check(task.features, 2)
        sizes = part.forest.nodes.stops - part.forest.nodes.starts
        assert sizes.max() <= most
        assert sizes.sum() == len(part.members.bounds)
        assert np.count_nonzero(sizes) in n_regions


def test_tiny_classes_and_repeated_rows():
    X = np.array([[0.0]] * 40 + [[5], [9], [9.5]])
    model = cells(60).fit(X, ["a"] * 30 + ["b"] * 10 + ["lone", "pair", "pair"])
    assert model.predict([[0], [5], [9.2]]).tolist() == ["a", "lone", "pair"]
    chances = model.predict_proba([[0]])[0]
    assert 0.9 > chances[0] > 0.6 > chances[1] > chances[2]


@pytest.mark.parametrize(
    ("name", "value"),
    [("nodes_projections_", 0), ("nodes_stops_", 10**6), ("classes_", 3), ("roots_", -1)],
)
def test_an_unsafe_state_is_refused(name, value):
    state = cells(2).fit(*load_iris(return_X_y=True))._export_state()
    with pytest.raises(InputError, match="cells_forest"):
        cells(2)._import_state(spoiled(state, f"forest_{name}", value))
