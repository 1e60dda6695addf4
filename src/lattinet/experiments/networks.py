"""The three fuzzy systems that the recurrent perceptron's paper builds on."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_iris

import lattinet
from lattinet.errors import InputError
from lattinet.experiments.report import Report, Section, new_figure
from lattinet.fuzzy import FuzzyMultilayerPerceptron, LinguisticPerceptron
from lattinet.fuzzy.takagi_sugeno import TakagiSugenoRegressor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OURS = "The model is our reconstruction, and the data and figures are ours."
_TRIALS, _TEST_ROWS = 50, 2000
_RADIUS = 0.8  # The disc then covers half of the square.
_TRUE_RULES = [
    {"x0": "-0.5 to 0.5", "x1": "-0.5 to 0.5", "then": "inside"},
    {"x0": "> 0.85", "then": "outside"},
]
_RATES, _STEPS = (16, 8, 4, 2, 1, 0.5, 0.25, 0.125), 500


def multilayer() -> Report:
    """Pal and Mitra's network on Iris, given numbers, gaps and words."""
    iris, words = load_iris(), np.array(["low", "medium", "high"])
    names = [name.removesuffix(" (cm)") for name in iris.feature_names]
    X, y = iris.data, iris.target_names[iris.target]
    gaps = np.random.default_rng(0).random(X.shape) < 0.25
    thirds = (3 * (X - X.min(axis=0)) / np.ptp(X, axis=0)).astype(int).clip(0, 2)
    forms = {"Numbers": X, "A quarter missing": np.where(gaps, np.nan, X), "Words": words[thirds]}
    tests = [pa.table(list(rows[1::2].T), names) for rows in forms.values()]
    crisp, graded = (
        FuzzyMultilayerPerceptron(targets=targets, random_state=0).fit(
            pa.table(list(X[::2].T), names), y[::2]
        )
        for targets in ("crisp", "graded")
    )
    scores = Section(
        "The fuzzy multilayer perceptron: Iris rows right, of 75 held out",
        ["Targets", *forms],
        [
            [model.targets, *(int((model.predict(rows) == y[1::2]).sum()) for rows in tests)]
            for model in (crisp, graded)
        ],
        f"It learns from numbers. A word names a third of the column's range. {_OURS}",
    )
    rules = Counter((each.reason, each.label) for each in crisp.explain(tests[0]))
    commonest = Section(
        "Its commonest rules",
        ["If", "Then", "Rows"],
        [[*key, n] for key, n in rules.most_common(5)],
    )
    return Report([scores, commonest], {"multilayer": lambda: lattinet.plot.overview(crisp)})


def linguistic() -> Report:
    """Chen and Chang's perceptron learning a disc, from rows with and without two rules."""
    rng, rows = np.random.default_rng(0), []
    tests, answers = _disc(rng, _TEST_ROWS)
    for n_rows in (4, 10, 30, 100):
        scores, n_honoured = np.empty((_TRIALS, 2)), 0
        for trial in range(_TRIALS):
            X, y = _disc(rng, n_rows)
            alone, helped = (
                LinguisticPerceptron(random_state=0).fit(X, y, given) for given in ([], _TRUE_RULES)
            )
            scores[trial] = alone.score(tests, answers), helped.score(tests, answers)
            n_honoured += helped.converged_
        rows.append([n_rows, *(f"{score:.1%}" for score in scores.mean(axis=0)), n_honoured])
    section = Section(
        f"The linguistic perceptron: accuracy on new rows, over {_TRIALS} trials",
        ["Training rows", "Rows alone", "With two rules", "Trials with all rows and rules right"],
        rows,
        f"A point of a square is inside if it is within {_RADIUS} of the middle. The rules: "
        f"{'; '.join(helped.rules_)}. {_OURS}",
    )
    return Report([section], {"linguistic": _draw_disc})


def sugeno() -> Report:
    """Wu, Li, Yang and Liu's rule for a zero-order Takagi-Sugeno system, at several rates."""
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y, rows = np.sin(np.pi * X[:, 0]) * X[:, 1], []
    for rate in _RATES:
        model = TakagiSugenoRegressor(
            8, "gradient", learning_rate=rate, max_iter=_STEPS, random_state=0
        )
        try:
            errors = model.fit(X, y).loss_curve_
        except InputError:
            rows.append([f"{rate:g}", "", "", "diverges"])
        else:
            rises = int((np.diff(errors) > 0).sum())
            rows.append([f"{rate:g}", f"{errors[0]:.4f}", f"{errors[-1]:.4f}", str(rises)])
    section = Section(
        f"Eight Takagi-Sugeno rules learn sin(pi x0) x1, in {_STEPS} steps at a constant rate",
        ["Rate", "First error", "Last error", "Steps at which it rose"],
        rows,
        "The error is half the mean square. The paper proves convergence at a small enough "
        f"constant rate, at which the error never rises. {_OURS}",
    )
    return Report([section], {"sugeno": lambda: lattinet.plot.overview(model)})


def _disc(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Points of a square, some inside a disc and some outside."""
    while True:
        X = rng.uniform(-1, 1, (n_rows, 2))
        if 0 < (inside := np.hypot(*X.T) < _RADIUS).sum() < n_rows:
            return X, np.where(inside, "inside", "outside")


def _draw_disc() -> "Figure":
    (X, y), figure = _disc(np.random.default_rng(0), 10), new_figure(10, 4)
    cases = {"Ten rows": [], "Ten rows and two rules": _TRUE_RULES}
    for ax, (title, rules) in zip(figure.subplots(1, 2), cases.items(), strict=True):
        model = LinguisticPerceptron(random_state=0).fit(X, y, rules)
        lattinet.plot.decision_regions(model, X, y, ax=ax).set_title(title)
    return figure
