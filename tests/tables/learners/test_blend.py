from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import expit

from lattinet.tables.learners.blend import Blend
from lattinet.tables.learners.categories import Levels, mean_terms
from lattinet.tables.learners.thinning import thinned
from tests.tables.learners.tasks import task_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def blend_of(y, *held_out, **options):
    return Blend.fit(task_of(np.zeros((len(y), 0)), y, **options), held_out)


def logits(difference):
    return np.column_stack([-difference / 2, difference / 2])


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_weights_are_least_squares_and_never_negative(rng, scale):
    a, b, c = rng.normal(size=(3, 20_000, 1)) * scale
    y = (0.7 * a + 0.2 * b - 0.3 * c)[:, 0] + rng.normal(size=20_000) * scale / 4
    np.testing.assert_allclose(blend_of(y, a, b, c).weights, [0.7, 0.2, 0], atol=0.015)


@pytest.mark.parametrize(("n_rows", "shift"), [(20_000, 0), (400_000, -7)])
def test_overconfident_logits_are_softened(rng, n_rows, shift):
    truth = rng.normal(shift, 2, n_rows)
    y = rng.random(n_rows) < expit(truth)
    prior = np.log(y.mean() / (1 - y.mean()))
    blend = blend_of(y, sharp := logits(prior + 3 * (truth - prior)))
    assert np.abs(np.diff(blend.scores([sharp]))[:, 0] - truth).mean() < 0.15


def test_heavy_rows_choose_the_part(rng):
    a, b = rng.normal(size=(2, 4000, 1))
    first = np.arange(4000) < 2000
    blend = blend_of(np.where(first, a[:, 0], b[:, 0]), a, b, weights=np.where(first, 9.0, 1.0))
    np.testing.assert_allclose(blend.weights, [0.9, 0.1], atol=0.03)


def test_rows_without_scores_are_left_out(rng):
    y, wrong = rng.normal(size=(2, 1000))
    right = np.where(np.arange(1000) < 500, y + rng.normal(0, 0.1, 1000), np.nan)
    assert blend_of(y, right[:, None], wrong[:, None]).weights[0] > 0.95
    assert blend_of(y, right[:, None] * np.nan, wrong[:, None]).weights.tolist() == [0.5, 0.5]


def test_a_rows_target_mean_holds_nothing_of_its_own_group_or_the_held_out_fold(rng):
    groups, y = np.arange(300) // 3, rng.normal(size=300)
    task = task_of(rng.integers(5, size=(300, 1)), y, {0: 5}, groups=groups)

    def means(targets):
        terms = mean_terms(task, targets)
        return Levels.fit(task, terms).fold_means(task, terms, 0, np.random.default_rng(1))[0]

    held = task.folds == 0
    assert (means(y + 9 * held) == means(y)).all()
    own = groups == groups[~held][0]
    changed = means(y + 9 * own) != means(y)
    assert changed.any()
    assert not changed[own].any()
    for level in range(5):
        rows = task.values[:, 0] == level
        expected = y[rows & ~held].sum() / ((rows & ~held).sum() + 3)
        np.testing.assert_allclose(means(y)[rows & held], expected, atol=1e-6)


@pytest.mark.parametrize(("spread", "weight"), [(0.1, 0), (3, 0.05)])
def test_a_light_part_is_dropped_only_if_it_gains_nothing(rng, spread, weight):
    a, b, noise = rng.normal(size=(3, 100_000, 1))
    blend = blend_of((a + 0.05 * spread * b + noise)[:, 0], a, spread * b)
    assert blend.weights[1] == pytest.approx(weight, rel=0.1)


@dataclass
class Scattered:
    """Each model's error in each row is a column of the values."""

    n_models: int
    signs: tuple = (1,)

    def first(self, n_models):
        return replace(self, n_models=n_models)

    def scores(self, values, n_jobs=None):
        return values[:, : self.n_models].mean(axis=1, keepdims=True) * self.signs


@pytest.mark.parametrize("scatter", [0, 0.03, 0.1, 2])
@pytest.mark.parametrize(("signal", "allowed"), [(1, 4e-4), (0.2, 16e-4 * 0.2**2)])
def test_as_few_models_are_kept_as_leave_the_loss_alone(rng, scatter, signal, allowed):
    truth, noise = rng.normal(size=(2, 20_000, 1))
    task = task_of(rng.normal(0, scatter, (20_000, 40)), (signal * truth + noise)[:, 0])
    parts = thinned(task, [Scattered(40)] * 3, np.array([1, 0.3, 0]), signal * truth)
    for part, weight in zip(parts, [1, 0.3, 0], strict=True):
        needed = 1 / (1 / 40 + allowed / ((weight * scatter) ** 2 + 1e-12))
        assert part.n_models == pytest.approx(max(needed, 1), rel=0.2, abs=1)


def test_models_that_differ_only_on_a_rare_class_are_kept(rng):
    y = np.arange(50_000) % 2500 == 1000
    task = task_of(rng.normal(0, 3, (len(y), 40)) * y[:, None], y)
    (part,) = thinned(task, [Scattered(40, (-0.5, 0.5))], np.ones(1), logits(np.where(y, 0, -12.0)))
    assert part.n_models == 40
