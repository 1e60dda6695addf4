"""The fuzzy perceptron, against a NumPy loop over the rows.

Run as `python -m benchmarks.perceptron`.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import duration, print_table, race
from lattinet import RecurrentFuzzyPerceptron

RATE = 0.01
SHAPES = [(100, 4), (10_000, 8), (10_000, 64), (2000, 1000)]


def labelled_rows(n_rows, width, noise):
    """Rows labelled by the OR of their first two columns, with a share of the labels flipped."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, width))
    X[:, :2] **= 2
    return X, ((X[:, :2] >= 0.5).any(axis=1) ^ (rng.random(n_rows) < noise)).astype(int)


def numpy_gradient(X, y, n_epochs):
    weights, feedback, state = np.ones(X.shape[1]), 1.0, 0
    for _ in range(n_epochs):
        for row, target in zip(X, y.tolist(), strict=True):
            output = int(max(np.minimum(weights, row).max(), min(feedback, state)) >= 0.5)
            if output != target:
                weights = (weights + RATE * (target - output) * (row - 0.5)).clip(0, 1)
                feedback = max(feedback + RATE * min(target - output, 0) * state, 0)
            state = output
    return weights


def numpy_predict(X, weights, feedback):
    outputs, state = [], 0
    for row in X:
        state = int(max(np.minimum(weights, row).max(), min(feedback, state)) >= 0.5)
        outputs.append(state)
    return outputs


def compare(ours, peer):
    seconds = race({"ours": ours, "peer": peer}, rounds=3, budget=1)
    return [duration(seconds["ours"]), f"{seconds['peer'] / seconds['ours']:.0f}x"]


def measure(n_rows, width):
    X, y = labelled_rows(n_rows, width, noise=0.05)
    model = RecurrentFuzzyPerceptron("gradient", learning_rate=RATE, max_epochs=20).fit(X, y)
    np.testing.assert_allclose(model.history_[-1, :-1], numpy_gradient(X, y, model.n_epochs_))
    training = compare(lambda: model.fit(X, y), lambda: numpy_gradient(X, y, model.n_epochs_))
    prediction = compare(
        lambda: model.predict(X, [n_rows]),
        lambda: numpy_predict(X, model.weights_[0], model.feedback_),
    )
    clean = labelled_rows(n_rows, width, noise=0)
    exact = race({"exact": lambda: RecurrentFuzzyPerceptron().fit(*clean)})["exact"]
    return [f"{n_rows:,} x {width:,}", model.n_epochs_, *training, *prediction, duration(exact)]


def main(data=None):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        print_table(
            "The fuzzy perceptron, against a NumPy loop over the rows",
            ["Data", "Epochs", "Gradient rule", "vs NumPy", "Predict", "vs NumPy", "Exact solver"],
            (measure(*shape) for shape in SHAPES),
        )


if __name__ == "__main__":
    main()
