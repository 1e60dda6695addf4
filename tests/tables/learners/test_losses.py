import numpy as np
import pytest
from sklearn import metrics

from lattinet._kernels.compile import compiled
from lattinet.tables.learners.gradients import differentiate
from lattinet.tables.learners.losses import LogLoss, Loss, Pinball, Tweedie

NUMBERS = [Loss(), Tweedie(1.0), Tweedie(1.5), Tweedie(2.0), Pinball(0.8)]


@compiled
def call_differentiate(scores, targets, weights, code, residuals, curvatures):
    differentiate(scores, targets, weights, code, residuals, curvatures)


def sample(loss):
    rng, n_classes = np.random.default_rng(0), loss.n_classes
    scores = rng.normal(0, 2, (n_classes if n_classes > 2 else 1, 200))
    targets = rng.integers(n_classes, size=200) if n_classes else rng.exponential(3, 200)
    return scores, targets.astype(float), rng.uniform(0.5, 2, 200)


@pytest.mark.parametrize("loss", [*NUMBERS, LogLoss(2), LogLoss(4)], ids=repr)
def test_residuals_are_the_slope_of_the_loss_in_numpy_and_compiled(loss):
    scores, targets, weights = sample(loss)
    steps = 1e-6 * np.eye(len(scores))[..., None]
    slopes = [(loss.of(scores - h, targets) - loss.of(scores + h, targets)) / 2e-6 for h in steps]
    np.testing.assert_allclose(loss.residuals(scores, targets), slopes, atol=1e-5)
    residuals, curvatures = np.empty((2, *scores.shape), np.float32)
    call_differentiate(
        *map(np.float32, (scores, targets, weights)), loss.code, residuals, curvatures
    )
    if isinstance(loss, Pinball):  # Its corner is rounded.
        away = np.abs(scores - targets) > 0.5
        np.testing.assert_allclose(residuals[away], (weights * slopes)[away], atol=0.02)
    else:
        np.testing.assert_allclose(residuals, weights * slopes, rtol=1e-3, atol=1e-3)
    assert (curvatures > 0).all()


@pytest.mark.parametrize("loss", NUMBERS, ids=repr)
def test_no_other_shift_is_better(loss):
    scores, targets, weights = sample(loss)
    best = loss.best_shift(scores, targets, weights)
    totals = [weights @ loss.of(scores + best + step, targets) for step in (0, -0.01, 0.01)]
    assert np.argmin(totals) == 0


@pytest.mark.parametrize("loss", NUMBERS, ids=repr)
def test_the_reported_figure_is_scikit_learns(loss):
    scores, targets, _ = sample(loss)
    offset, scale = (np.log(7), 1) if loss.is_logarithmic else (0, 7)
    pair = 7 * targets, 7 * loss.answers(scores[0])
    if isinstance(loss, Tweedie):
        expected = metrics.mean_tweedie_deviance(*pair, power=loss.power)
    elif isinstance(loss, Pinball):
        expected = metrics.mean_pinball_loss(*pair, alpha=loss.quantile)
    else:
        expected = metrics.root_mean_squared_error(*pair)
    assert loss.reported(loss.of(scores, targets).mean(), offset, scale) == pytest.approx(expected)
