import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.special import log_softmax

from lattinet.fuzzy.takagi_sugeno.products import multiply
from lattinet.tables.learners.fuzzy import Fuzzy, _learning
from lattinet.tables.learners.fuzzy._adam import descend
from lattinet.tables.learners.fuzzy._learning import (
    SYSTEM_SIZE,
    AdamSchedule,
    FuzzyLearner,
    FuzzyTraining,
)
from lattinet.tables.learners.losses import learned_width
from tests.oracles import parts as oracle
from tests.tables.learners.tasks import task_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 32), (8, 0, 7), (7, 40, 70)])
def test_the_product(rng, shape):
    left, right = rng.normal(size=shape[:2]), rng.normal(size=shape[:0:-1]).T
    np.testing.assert_allclose(multiply(left, right), left @ right, atol=1e-5)


@pytest.mark.parametrize("n_lines", [1, 5, 200])
def test_whitening_is_the_inverse_root(rng, n_lines):
    lines = (rng.normal(size=(n_lines, 2)) @ rng.normal(size=(2, 300))).astype(np.float32)
    floor = _learning._WHITENING_FLOOR
    covariance = (lines.astype(float) @ lines.T / 300 + floor * np.eye(n_lines)) / (1 + floor)
    expected = fractional_matrix_power(covariance, -0.5)
    np.testing.assert_allclose(_learning.whitening(lines), expected, atol=0.02)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_gradient_is_the_losss(rng, n_classes):
    targets = rng.integers(n_classes, size=32) if n_classes else rng.normal(size=32)
    terms, weights = rng.normal(size=(5, 32)), rng.uniform(0.5, 2, 32)
    table = np.vstack([terms, targets, weights]).astype(np.float32)
    prior = rng.normal(size=learned_width(n_classes or 1)).astype(np.float32)
    learner = FuzzyLearner(
        table, table, FuzzyTraining(AdamSchedule(32, 1, 1, 0.0), 0, prior, n_classes), rng
    )
    learner.adam.weights[:] = start = rng.normal(0, 0.5, len(learner.adam.weights))
    paces = np.array([[0, 1, 1]], np.float32)
    descend(learner.descent, learner.batch, learner.adam, np.array([[0, 1]]), paces, 0)

    def loss(flat):
        premises, consequents, trend, log_scales = learner._view(flat)
        premises = premises.reshape(-1, SYSTEM_SIZE, 5)
        consequents = consequents.reshape(len(prior), -1, SYSTEM_SIZE)
        rows = terms.T * np.exp(log_scales)
        scores = prior + [oracle.network(premises, consequents, trend, row) for row in rows]
        if not n_classes:
            return weights @ (scores[:, 0] - targets) ** 2 / 2
        logits = np.c_[np.zeros(32), scores] if n_classes == 2 else scores
        return -weights @ log_softmax(logits, axis=1)[np.arange(32), targets]

    for index in [*rng.integers(len(start), size=8), *range(-12, 0)]:
        nudge = 1e-5 * (np.arange(len(start)) == index % len(start))
        slope = (loss(start - nudge) - loss(start + nudge)) / 2e-5
        assert learner.adam.gradient[index] == pytest.approx(slope, rel=2e-3, abs=2e-3)


def test_a_smooth_target_is_learned_to_near_its_noise(rng):
    values = rng.uniform(-2, 2, (3000, 10))
    y = np.sin(values[:, 0] + values[:, 1]) * values[:, 2] + rng.normal(0, 0.2, 3000)
    assert np.std(Fuzzy.fit(task_of(values, y))[1][:, 0] - y) < 0.25


def test_a_trend_goes_on_past_the_data(rng):
    days = rng.uniform(0, 100, (1000, 1))
    part, _ = Fuzzy.fit(task_of(1.7e9 + days, days[:, 0] + rng.normal(size=1000)))
    assert part.scores(np.array([[1.7e9 + 120]]))[0, 0] == pytest.approx(120, abs=6)


def test_a_small_difference_between_columns_that_move_together(rng):
    values = rng.normal(size=(2000, 1)) + rng.normal(0, 0.03, (2000, 2))
    y = values[:, 0] > values[:, 1]
    assert (Fuzzy.fit(task_of(values, y))[1].argmax(axis=1) == y).mean() > 0.9
