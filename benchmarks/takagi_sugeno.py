"""The Takagi-Sugeno regressor on clean functions, and on tables beside a line and a small tree.

Run as `python -m benchmarks takagi_sugeno --data FOLDER`.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import RepeatedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.harness import duration, print_table
from lattinet import TakagiSugenoRegressor

SEEDS = range(10, 13)


def waves():
    """sin(2x) cos(y) over [-2, 2]^2: 1,000 rows to fit, and 2,000 to test."""
    X = np.random.default_rng(1).uniform(-2, 2, (3000, 2))
    y = np.sin(2 * X[:, 0]) * np.cos(X[:, 1])
    return X[:1000], y[:1000], X[1000:], y[1000:]


def mackey_glass():
    """x(t + 6) from x(t - 18), x(t - 12), x(t - 6) and x(t): 500 rows to fit, and the next 500."""
    step, delay = 0.1, 170

    def slope(now, before):
        return 0.2 * before / (1 + before**10) - 0.1 * now

    x = [0.0] * delay + [1.2]
    for _ in range(11_300):  # Heun's method.
        first = slope(x[-1], x[-1 - delay])
        x.append(x[-1] + step / 2 * (first + slope(x[-1] + step * first, x[-delay])))
    series, t = np.array(x[delay::10]), np.arange(118, 1118)
    X, y = series[t[:, None] - [18, 12, 6, 0]], series[t + 6]
    return X[:500], y[:500], X[500:], y[500:]


def scored(model, X, y, fresh, truth):
    """Give the RMSE over the target's standard deviation, and the seconds of the fit."""
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return (1 - model.score(fresh, truth)) ** 0.5, seconds


def clean_rows():
    for name, data in (("sin(2x) cos(y)", waves()), ("Mackey-Glass", mackey_glass())):
        row = [name]
        for order in 0, 1:
            models = (TakagiSugenoRegressor(16, order=order, random_state=seed) for seed in SEEDS)
            error, seconds = np.mean([scored(model, *data) for model in models], axis=0)
            row += [f"{error:.4f}", duration(seconds)]
        yield row


def diabetes_rows():
    folds = RepeatedKFold(n_splits=5, n_repeats=6, random_state=100)
    for model in [LinearRegression(), *(TakagiSugenoRegressor(order=k) for k in (0, 1))]:
        ours = isinstance(model, TakagiSugenoRegressor)
        model.set_params(**{"random_state": SEEDS[0]} if ours else {})
        found = cross_validate(
            model, *load_diabetes(return_X_y=True), cv=folds, return_estimator=True
        )
        sizes = np.median([each.n_rules_ for each in found["estimator"]]) if ours else ""
        yield [
            f"Order {model.order}" if ours else "A line",
            f"{found['test_score'].mean():.3f}",
            sizes,
        ]


def table_rows(data):
    peers = [
        make_pipeline(StandardScaler(), RidgeCV(np.geomspace(0.1, 1e4, 11))),
        DecisionTreeRegressor(max_leaf_nodes=16, random_state=0),
    ]
    for file in sorted(Path(data, "tables", "numbers").glob("*.parquet")) if data else []:
        X = pd.read_parquet(file)
        y, n = X.pop("target").to_numpy(), min(3000, len(X) * 7 // 10)
        plain = pd.get_dummies(X, dtype=float)
        plain = plain.fillna(plain[:n].median())
        row = [file.stem]
        for order in 0, 1:
            model = TakagiSugenoRegressor(order=order, random_state=SEEDS[0])
            error, seconds = scored(model, X[:n], y[:n], X[n:], y[n:])
            row += [f"{error:.3f} ({model.n_rules_})", duration(seconds)]
        yield row + [f"{scored(p, plain[:n], y[:n], plain[n:], y[n:])[0]:.3f}" for p in peers]


def main(data=None):
    TakagiSugenoRegressor(2, max_iter=8).fit([[0], [1]], [0, 1])
    header = ["Data", "Order 0", "Fit", "Order 1", "Fit"]
    print_table("16 rules on clean data: RMSE over the target's deviation", header, clean_rows())
    print_table("Diabetes, over 30 folds", ["Model", "R squared", "Median rules"], diabetes_rows())
    print_table(
        "Up to 3,000 rows: RMSE over the target's deviation (rules chosen)",
        [*header, "Ridge", "Tree of 16 leaves"],
        table_rows(data),
    )
