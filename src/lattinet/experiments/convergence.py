"""When the recurrent fuzzy perceptron's training ends, and when it does not."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

import lattinet
from lattinet.experiments.report import Report, Section
from lattinet.fuzzy import RecurrentFuzzyPerceptron, diagnose

Dataset = tuple[np.ndarray, np.ndarray]

_TRIALS = 1000
# Separable sets on which the gradient rule goes round in circles: positives, negatives, the start.
_STALLS: list[tuple[list, list, int]] = [
    ([(0.6, 0, 0), (0, 0.6, 0)], [(0, 0, 1)], 0),
    ([(1, 0, 0)], [(0, 0.6, 0), (0, 0, 0.6)], 1),
    ([(0.6, 0), (0, 0.6)], [(0, 0)], 0),
    ([(1, 0)], [(0, 0.5)], 1),
]


def perceptron() -> Report:
    """Finite convergence of the fuzzy perceptron, and sets on which it fails."""
    example = RecurrentFuzzyPerceptron(
        "gradient", learning_rate=0.3, initial_weights=[0.25, 0.9], initial_feedback=0.9
    ).fit([[0.8, 0.3], [0.2, 0.7], [0.6, 0.9], [0.4, 0.8]], [1, 0, 1, 0])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        sections = [_trace(example), _random_sets(), _stalls()]
    return Report(sections, {"perceptron": lambda: lattinet.plot.overview(example)})


def theorem_2_set(rng: np.random.Generator, width: int | None = None) -> Dataset:
    """Rows that meet Theorem 2: the first column decides, and the last is high in all negatives."""
    width, n_rows = width or int(rng.integers(2, 9)), int(rng.integers(2, 31))
    y = rng.permutation(n_rows) < rng.integers(1, n_rows)
    high = rng.random((n_rows, width)) < 0.5
    high[~y] = np.arange(width) >= rng.integers(1, width)
    high[y, 0] = True
    return 0.5 + np.where(high, 1, -1) * rng.uniform(0.02, 0.5, high.shape), y.astype(int)


def _separable_set(rng: np.random.Generator) -> Dataset:
    """Rows labelled by the OR of some of their columns."""
    while True:
        X = rng.random((rng.integers(2, 31), rng.integers(2, 9))) ** 2
        y = X[:, : rng.integers(1, X.shape[1])].max(axis=1) >= 0.5
        if 0 < y.sum() < len(y):
            return X, y.astype(int)


def _trace(model: RecurrentFuzzyPerceptron) -> Section:
    return Section(
        "The gradient rule, update by update",
        ["Step", "Weight 1", "Weight 2", "Feedback"],
        [
            [int(step), *(f"{weight:.2f}" for weight in weights)]
            for step, weights in zip(model.history_steps_, model.history_, strict=True)
        ],
        "Positives (0.8, 0.3) and (0.6, 0.9) take turns with negatives (0.2, 0.7) and (0.4, 0.8), "
        "at a rate of 0.3. The rule and its conditions are our reconstruction of the paper's.",
    )


def _random_sets() -> Section:
    families: dict[str, Callable[[np.random.Generator], Dataset]] = {
        "Theorem 1 (two columns)": lambda rng: theorem_2_set(rng, width=2),
        "Theorem 2": theorem_2_set,
        "Merely separable": _separable_set,
    }
    rows = []
    for name, generate in families.items():
        rng, tally = np.random.default_rng(0), np.zeros(5, int)
        for _ in range(_TRIALS):
            X, y = generate(rng)
            models = _fit_each(X, y, rng.uniform(0.1, 1), rng.random(len(X.T)), rng.random())
            rose = (np.diff(models[0].history_[:, -1]) > 0).any()
            tally += [diagnose(X, y).guaranteed, *(model.converged_ for model in models), rose]
        rows.append([name, *tally.tolist()])
    return Section(
        f"Sets solved, of {_TRIALS:,} random ones of each kind",
        ["Sets", "Guaranteed", "Gradient", "Delta", "Exact", "Feedback rose"],
        rows,
        "The gradient rule starts from random weights and has 1,000 epochs. The theorems say that "
        "it solves every guaranteed set, and that its feedback weight never rises.",
    )


def _stalls() -> Section:
    rows = []
    for positives, negatives, start in _STALLS:
        X, y = np.array([*positives, *negatives]), [1] * len(positives) + [0] * len(negatives)
        models = _fit_each(X, y, 0.5, np.full(X.shape[1], start), 0)
        sets = (" ".join(map(str, part)) for part in (positives, negatives))
        outcomes = ("solved" if model.converged_ else "stalls" for model in models)
        rows.append([*sets, diagnose(X, y).condition, *outcomes])
    return Section(
        "Separable sets that break one condition",
        ["Positives", "Negatives", "Breaks", "Gradient", "Delta", "Exact"],
        rows,
        "A solution exists in each case, so separability alone does not make the rule converge.",
    )


def _fit_each(
    X: np.ndarray, y: ArrayLike, rate: float, weights: np.ndarray, feedback: float
) -> list[RecurrentFuzzyPerceptron]:
    """Fit the gradient rule from this start, then the delta rule and the exact solver."""
    gradient = RecurrentFuzzyPerceptron(
        "gradient", learning_rate=rate, initial_weights=weights, initial_feedback=feedback
    )
    delta = RecurrentFuzzyPerceptron("delta", learning_rate=rate)
    return [model.fit(X, y) for model in (gradient, delta, RecurrentFuzzyPerceptron())]
