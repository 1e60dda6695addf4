"""What was never stored is neither claimed nor overwritten."""

import numpy as np
import pytest
from PIL import ImageFont
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

from benchmarks import damages
from lattinet import InputError, RobustMemory
from lattinet._base.state import Saved
from lattinet.io.models import upgrade
from lattinet.memory.robust._index import Index


def _pages(size, rng):
    words = ["".join(rng.choice(list("etaoinshrdlu"), 2 + word % 6)) for word in range(200)]
    return damages.pages(size, (96, 96), ImageFont.load_default(9), words, rng).reshape(size, -1)


def _sparse(size, rng, width=2500):
    return rng.integers(1, 5, (size, width)) * (rng.random((size, width)) < 15 / width)


def _categories(size, rng):
    levels = np.column_stack([rng.zipf(2, size).clip(max=6) for _ in range(10)])
    return np.column_stack([levels, rng.lognormal(3, 1, (size, 3)).round()])


def _with_gaps(X, rng):
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


# How many rows are stored, and a maker of those and of the strangers.
_SETS = {
    "digits": (800, lambda rng: load_digits().data),
    "breast cancer": (300, lambda rng: load_breast_cancer().data),
    "gaps": (300, lambda rng: _with_gaps(load_breast_cancer().data, rng)),
    "diabetes": (200, lambda rng: load_diabetes().data),
    "categories": (1000, lambda rng: _categories(2000, rng)),
    "a slow walk": (1000, lambda rng: rng.normal(size=(2000, 8)).cumsum(axis=0)),
    "bits": (100, lambda rng: rng.integers(2, size=(400, 400))),
    "sparse": (100, lambda rng: _sparse(200, rng)),
    "patches": (200, lambda rng: damages.sample_patches(600, 24, rng)),
    "pages": (20, lambda rng: _pages(120, rng)),
}


@pytest.mark.parametrize("name", _SETS)
def test_clean_strangers_come_back_as_they_were(name):
    rng, (size, make) = np.random.default_rng(0), _SETS[name]
    stored, strangers = np.split(rng.permutation(make(rng)), [size])
    memory = RobustMemory().fit(stored)
    evidence = memory.identify(strangers)[1]
    new = evidence < 1000
    same = np.isclose(memory.recall(strangers), strangers, 0, 0, equal_nan=True).all(axis=1)
    assert same[new].mean() >= 0.99
    assert np.array_equal(same[new], evidence[new] <= 0)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("digits", damages.STANDARD), ("breast cancer", damages.TABULAR)],
    ids=["digits", "breast cancer"],
)
def test_damaged_strangers_are_kept_too(name, kinds):
    rng, (size, make) = np.random.default_rng(0), _SETS[name]
    X = rng.permutation(make(rng))
    stored, strangers = np.split(X / X.max(), [size])
    Z = np.vstack([damage(strangers[:40], rng) for damage in kinds.values()])
    recalled = RobustMemory().fit(stored).recall(Z)
    assert np.isclose(recalled, Z, 0, 0, equal_nan=True).all(axis=1).mean() >= 0.93


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_wine])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_memory_of_a_few_rows_keeps_new_rows_and_restores_its_own(load, size):
    rng, kept = np.random.default_rng(0), []
    for _ in range(5):
        stored, strangers = np.split(rng.permutation(load().data)[:100], [size])
        memory = RobustMemory().fit(stored)
        kept.append((memory.recall(strangers) == strangers).all(axis=1))
        holed = np.where(np.arange(stored.shape[1]) == 3, np.nan, stored)
        assert size == 1 or np.array_equal(memory.recall(holed), stored)
    assert np.mean(kept) >= 0.94


def test_strangers_of_another_class_and_strangers_with_gaps_are_kept():
    X, y = load_digits(return_X_y=True)
    memory = RobustMemory().fit(X[y < 7])
    for strangers in X[y >= 7], _with_gaps(X[y >= 7], np.random.default_rng(0)):
        assert np.mean([record.kept for record in memory.explain(strangers)]) >= 0.95


def test_nearest_answers_every_probe_and_may_be_chosen_after_the_fit():
    stored, strangers = np.split(load_wine().data, [130])
    memory = RobustMemory().fit(stored)
    found, evidence = memory.identify(strangers)
    assert str(memory.explain(strangers[evidence.argmin()][None])[0]).endswith("left as it was.")
    memory.set_params(strangers="nearest")
    assert np.array_equal(memory.recall(strangers), stored[found])
    assert np.array_equal(memory.identify(strangers)[1], evidence)
    with pytest.raises(InputError, match="strangers"):
        memory.set_params(strangers="drop").recall(strangers)


@pytest.mark.parametrize("kind", damages.TABULAR)
def test_damaged_rows_are_still_restored(kind):
    X = load_breast_cancer().data
    Z = damages.TABULAR[kind](X, np.random.default_rng(0))
    # Noise this wide often leaves a row that could be a noisy new one.
    least = 0.7 if kind == "Gaussian, 0.4 deviations" else 0.9
    assert (RobustMemory().fit(X).recall(Z) == X).all(axis=1).mean() >= least


def test_repeated_rows_and_a_pair_of_near_duplicates_raise_no_threshold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(399, 12))
    memory = RobustMemory().fit(np.vstack([X, X, X[0] + 1e-4 * rng.normal(size=12)]))
    assert np.mean(memory.identify(rng.normal(X, 0.1))[1] > 0) > 0.95


def test_sparse_rows_are_known_by_cells_that_the_sample_lacks():
    rng = np.random.default_rng(0)
    X = _sparse(200, rng, width=20_000)
    Z = X[:30] * (rng.random(X[:30].shape) < 0.7)
    assert (RobustMemory().fit(X).recall(Z) == X[:30]).all(axis=1).mean() >= 0.9


def test_a_version_1_state_keeps_its_plain_answers():
    rng = np.random.default_rng(0)
    X = _pages(40, rng)
    probes = np.vstack([X[20:], np.roll(X[:5], 2, axis=1)])
    state = {"n_features_in_": 96**2, "image_shape_": [96, 96], "stored": X[:20]}
    parameters, state = upgrade(RobustMemory, 1, Saved({"n_jobs": None}, state))
    memory, plain = (
        RobustMemory(**parameters)._import_state(state),
        Index(X[:20]).identify(probes, 1),
    )
    assert np.array_equal(memory.identify(probes), [plain["pattern"], plain["evidence"]])
    assert np.array_equal(memory.recall(probes), X[plain["pattern"]])
    assert memory.fit(X[:20].reshape(-1, 96, 96)).explain(probes[-1:])[0].across == pytest.approx(
        2, abs=0.2
    )


def test_an_outlier_in_a_narrow_table_is_corrected():
    rng = np.random.default_rng(0)
    X = rng.normal([44, 17, 200, 84, 8], [5, 2, 14, 16, 1], (400, 5))
    stored, strangers = np.split(np.c_[X[:, :2].round(1), X[:, 2:].round()], 2)
    memory, slip = RobustMemory().fit(stored), [1, 1, 1, 10, 1]
    assert (memory.recall(stored * slip) == stored).all(axis=1).mean() >= 0.75
    assert (memory.recall(strangers * slip) == strangers * slip).all(axis=1).mean() >= 0.9


@pytest.mark.parametrize("name", ["digits", "breast cancer"])
def test_recall_keeps_just_the_probes_that_explain_says_it_does(name):
    rng, (size, make) = np.random.default_rng(0), _SETS[name]
    X = rng.permutation(make(rng))
    Z = rng.normal(X[size - 100 : size + 100], 0.5 * X.std(axis=0) + 0.01)
    memory = RobustMemory().fit(X[:size])
    kept = [record.kept for record in memory.explain(Z)]
    assert 0 < sum(kept) < len(Z)
    assert (memory.recall(Z) == Z).all(axis=1).tolist() == kept
