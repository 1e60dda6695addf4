from dataclasses import replace

import numpy as np
import pytest
from numba import njit

from lattinet._kernels import lookups
from lattinet.tables.learners.trees import FULL, QUICK, Effort, Rules, _boosting
from lattinet.tables.learners.trees._binning import find_bins, searchable
from lattinet.tables.learners.trees._shapley import shapley_values
from lattinet.tables.learners.trees._tables import Batch, Tables, add_tables
from lattinet.tables.learners.trees._trees import Trees
from tests.oracles import parts as oracle
from tests.tables.learners.tasks import mixed, task_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_each_level_takes_the_best_cut_and_each_leaf_a_newton_step(rng, monkeypatch):
    monkeypatch.setattr(_boosting, "_SAMPLE_BOUNDS", (10**9, 10**9))
    values = rng.integers(12, size=(500, 4))
    task = task_of(values, np.sin(values).prod(axis=1) + values[:, 0] / 9 + rng.normal(0, 0.1, 500))
    part, _ = Rules.fit(task, Effort(rate=0.3, most_trees=1, patience=1, depth=5))
    trained, trees, ridge = task.folds != 0, part.trees, _boosting._RIDGE
    residuals = ((task.targets - task.targets.mean()) / task.targets.std())[trained]
    bins, leaves = values[trained].T + 1, np.zeros(trained.sum(), int)
    assert trees.depths[0] == 5
    for level in range(5):
        column = bins[trees.inputs[0, level]]
        inside = (trees.lows[0, level] <= column) & (column <= trees.highs[0, level])
        gains = [oracle.gain(x <= b, residuals, leaves, ridge) for x in bins for b in range(1, 12)]
        assert oracle.gain(inside, residuals, leaves, ridge) == pytest.approx(max(gains), rel=1e-4)
        leaves += inside << level
    steps = np.bincount(leaves, residuals, 32) / (np.bincount(leaves, minlength=32) + ridge)
    np.testing.assert_allclose(part.values[0, :32], 0.3 * steps, atol=1e-5)


@pytest.mark.parametrize(("lanes", "features"), [(0, ""), (32, "+avx2,+ssse3"), (16, "")])
def test_trees_of_every_depth_over_many_chunks_of_rows(rng, monkeypatch, lanes, features):
    """As this processor looks them up, and as lesser ones would."""
    if features and "+avx2" not in lookups.FEATURES:
        pytest.skip("The processor has no AVX2.")
    if lanes:
        monkeypatch.setattr(lookups, "LANES", lanes)
        monkeypatch.setattr(lookups, "FEATURES", features)
    add = njit(add_tables.py_func) if lanes else add_tables
    depths, n_rows = rng.permutation(np.arange(18) % 9).astype(np.uint8), 2112
    lows, highs = rng.integers([[[0]], [[100]]], [[[130]], [[256]]], (2, 18, 8)).astype(np.uint8)
    trees = Trees(depths, rng.integers(5, size=(18, 8), dtype=np.int32), lows, highs)
    bins, batches = rng.integers(256, size=(6, n_rows), dtype=np.uint8), []
    expected, found = np.zeros((2, 3, n_rows), np.float32)
    for at, depth in enumerate(depths.tolist()):
        values, slots = rng.standard_normal((2, 1 << depth), np.float32), rng.permutation(3)[:2]
        batches.append(Batch(Trees(*(each[[at]] for each in trees)), values[None], slots[None]))
        asked = bins[trees.inputs[at]].T
        leaves = ((lows[at] <= asked) & (asked <= highs[at]))[:, :depth] @ 2 ** np.arange(depth)
        expected[slots] += values[:, leaves]
    add(Tables.of(batches, np.arange(5)), bins, found)
    assert (found == expected).all()


@pytest.mark.parametrize("n_edges", [0, 1, 15, 16, 17, 254])
def test_a_bin_counts_the_edges_below_a_value(rng, n_edges):
    edges = np.sort(rng.normal(size=n_edges))
    values = np.concatenate([edges, np.nextafter(edges, np.inf), [-np.inf, np.inf, np.nan]])
    bins = np.empty(len(values), np.uint8)
    find_bins(values, searchable(edges, np.array([n_edges]))[0], np.uint8(7), bins)
    assert bins.tolist() == [*(1 + (edges < values[:-1, None]).sum(axis=1)), 7]


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_shapley_values(rng, depth):
    values, covers = rng.normal(size=(2**depth, 2, 3)), rng.uniform(0.1, 1, (2**depth, 3))
    expected = [oracle.shapley(values[:, 1, 2], covers[:, 2], leaf) for leaf in range(2**depth)]
    np.testing.assert_allclose(shapley_values(values, covers)[..., 1, 2].T, expected, atol=1e-4)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_fold_is_scored_by_the_model_that_held_it_out(n_classes):
    task = mixed(n_classes)
    part, held_out = Rules.fit(task, replace(QUICK, sums=True))
    np.testing.assert_allclose(part.scores(task.values, folds=task.folds), held_out, atol=1e-3)
    assert (part.scores(task.values, folds=task.folds * 0 - 1) == part.scores(task.values)).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_label_that_one_column_decides(seed):
    rng = np.random.default_rng(seed)
    n_rows, share = [400, 5000, 40_000][seed % 3], [0.3, 0.01, 0.0005][seed % 3]
    values = rng.standard_t(2, (n_rows, 4))
    low = rng.choice([0, rng.uniform(0.1, 0.6)])  # At one end of the column, or inside it.
    places = values[:, 2].argsort().argsort() / n_rows
    y = (low <= places) & (places < low + share)
    values[:, 2] *= rng.choice([-1, 1]) * 10.0 ** rng.integers(-200, 200)
    part, _ = Rules.fit(task_of(values, y, seed=seed), replace(FULL, most_trees=192))
    values[:, [0, 1, 3]] = rng.standard_t(2, (n_rows, 3))
    found = part.scores(values).argmax(axis=1) == 1
    assert found[y].mean() >= 0.9
    assert y[found].mean() >= 0.9


@pytest.mark.parametrize("sizes", [{}, {1: 100}])
def test_twenty_rows_in_200_000_move_a_number(rng, sizes):
    values, rare = np.c_[rng.normal(size=200_000), rng.integers(99, size=200_000)], slice(20)
    y = values[:, 0] + rng.normal(0, 0.5, 200_000)
    values[rare, 1], y[rare] = 99, y[rare] + 10
    part, _ = Rules.fit(task_of(values, y, sizes))
    assert (part.scores(values[rare])[:, 0] - values[rare, 0]).mean() > 8


def test_gaps_may_side_with_high_or_low_values_or_stand_alone(rng):
    values = rng.normal(size=(3000, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    y = 1.0 * ~(values[:, 0] > 1) + ~(values[:, 1] < 1) + np.isnan(values[:, 2])
    assert np.abs(Rules.fit(task_of(values, y))[1][:, 0] - y).mean() < 0.03


def test_a_gap_that_training_never_met_is_taken_as_the_median(rng):
    values = rng.lognormal(size=(1001, 1))
    part, _ = Rules.fit(task_of(values, np.log(values[:, 0])))
    gap, median = part.scores(np.array([[np.nan], [np.median(values)]]))
    assert gap == median


def test_one_column_is_found_among_thousands(rng):
    values = rng.normal(size=(200, 2000))
    y = values[:, 1234] > 0
    assert (Rules.fit(task_of(values, y), QUICK)[1].argmax(axis=1) == y).mean() > 0.97


@pytest.mark.parametrize("form", ["ratio", "sum of three"])
def test_sums_of_columns_are_found_and_their_columns_credited(rng, form):
    values = rng.lognormal(0, 0.4, (3000, 6))
    hidden = values[:, 0] / values[:, 1] if form == "ratio" else values[:, :3].sum(axis=1)
    y = hidden > np.median(hidden)
    part, held_out = Rules.fit(task_of(values, y))
    _, without = Rules.fit(task_of(values, y), replace(FULL, sums=False))
    assert (held_out.argmax(axis=1) != y).mean() < 0.3 * (without.argmax(axis=1) != y).mean()
    credit = np.abs(part.contributions(values[:300])).mean(axis=(0, 2))
    assert credit[:2].min() > 10 * credit[3:].max()


@pytest.mark.parametrize("copies", [1, 8])
def test_no_sum_is_found_in_noise(rng, copies):
    groups = np.tile(np.arange(600), copies)
    values, y = rng.lognormal(size=(600, 12))[groups], rng.normal(size=600)[groups]
    assert not len(Rules.fit(task_of(values, y, groups=groups))[0].inputs.sums.weights)


def test_fifty_classes_can_be_explained(rng):
    codes = rng.integers(200, size=2000)
    task = task_of(codes[:, None], codes % 50, {0: 200})
    part, held_out = Rules.fit(task, replace(QUICK, most_trees=32))
    assert (held_out.argmax(axis=1) == task.targets).mean() > 0.95
    total = part.baseline + part.contributions(task.values[:5])[:, 0]
    np.testing.assert_allclose(total, part.scores(task.values[:5]), atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_noise_gets_no_credit_by_riding_in_a_sum(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 0.5, (4000, 6)) * [1, 1, 1, 0.5, 0.2, 0.11]
    y = (values[:, 0] > 1.3) * (1 + np.sin(6 * values[:, 1])) + rng.normal(0, 0.1, 4000)
    part, _ = Rules.fit(task_of(values, y > 0.5 if seed % 2 else y))
    credit = np.abs(part.contributions(values[:500])).mean(axis=(0, 2))
    assert credit[2:].max() < 0.05 * credit[0]
