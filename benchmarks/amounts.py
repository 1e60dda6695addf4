"""Counts, amounts, quantiles and monotone effects, beside a GLM and LightGBM with the same loss."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import KFold

from benchmarks.harness import duration, print_table
from benchmarks.tables import as_categories, load_tables
from lattinet import LatticeClassifier, LatticeRegressor

# Directions that a lender, or anyone, would insist on. The second class is "good", and ">50K".
CONSTRAINTS = {
    "credit": {"Income": 1, "Assets": 1, "Seniority": 1, "Debt": -1, "Amount": -1, "Expenses": -1},
    "adult": {"years": 1, "hours": 1},
}


def portfolio(seed, n_rows, has_costs):
    """Give a motor portfolio, and each policy's true rate. Every seed has effects of its own."""
    rng = np.random.default_rng(seed)
    age, car_age = rng.integers(18, 85, n_rows), rng.exponential(7, n_rows).round()
    power, bonus = rng.lognormal(4.3, 0.35, n_rows).round(), rng.integers(1, 8, n_rows)
    zone, make, sex = (rng.choice(n, n_rows, p=rng.dirichlet(np.full(n, 3))) for n in (7, 30, 2))
    young, ratio = np.exp((18 - age) / 9), np.log(power / 75)
    terms = [1.3 * young, ratio, -0.04 * car_age.clip(0, 20), -0.08 * bonus, young * sex, age > 72]
    logs = rng.uniform(0.3, 1.2, len(terms)) @ np.array(terms)
    logs += rng.normal(0, 0.3, 7)[zone] + rng.normal(0, 0.2, 30)[make]
    rates, years = 0.12 * np.exp(logs - logs.mean()), rng.uniform(0.05, 1, n_rows)
    totals, severity = rng.poisson(rates * years), 1000 * np.exp(ratio / 2)
    if has_costs:
        totals, rates = rng.gamma(totals, severity), rates * severity
    numbers = {"age": age, "car_age": car_age, "power": power, "bonus": bonus}
    codes = {"zone": zone, "make": make, "sex": sex}
    columns = numbers | {name: np.char.add(name, each.astype(str)) for name, each in codes.items()}
    return pd.DataFrame(columns | {"target": totals / years, "weight": years}), rates


def contenders(X, power):
    indicators = pd.get_dummies(X, dtype=float)
    glm = TweedieRegressor(power=power, link="log", alpha=1e-3, solver="newton-cholesky")
    boosting = {"objective": "poisson" if power == 1 else "tweedie", "verbose": -1}
    # LightGBM's defaults overfit rare claims, so it also gets the small trees of an actuary.
    small = {"num_leaves": 6, "learning_rate": 0.04, "n_estimators": 150, "min_child_samples": 100}
    return {
        "lattinet": (LatticeRegressor(random_state=0), X),
        "GLM": (glm, (indicators - indicators.mean()) / indicators.std()),
        "LightGBM": (LGBMRegressor(**boosting), as_categories(X)),
        "LightGBM, small trees": (LGBMRegressor(**boosting, **small), as_categories(X)),
    }


def deviances(name, frame, truth):
    power = 1.5 if "cost" in name else 1
    y, weights, found = frame.target.to_numpy(), frame.weight.to_numpy(), {}
    for model_name, (model, X) in contenders(
        frame.drop(columns=["target", "weight"]), power
    ).items():
        answers, start = np.empty(len(y)), time.perf_counter()
        for fitted, held in KFold(3, shuffle=True, random_state=1).split(y):
            model.fit(X.iloc[fitted], y[fitted], sample_weight=weights[fitted])
            answers[held] = model.predict(X.iloc[held])
        found[model_name] = answers, time.perf_counter() - start

    def deviance(answers):
        return mean_tweedie_deviance(y, answers, sample_weight=weights, power=power)

    answers, seconds = found.pop("lattinet")
    ratios = [f"{deviance(answers) / deviance(each):.3f}" for each, _ in found.values()]
    floor = "" if truth is None else f"{deviance(answers) / deviance(truth):.3f}"
    return [name, *ratios, floor, f"{answers @ weights / (y @ weights):.3f}", duration(seconds / 3)]


def amounts(data):
    paths = sorted(Path(data, "amounts").glob("*.parquet")) if data else []
    tables = [(path.stem, pd.read_parquet(path), None) for path in paths]
    for seed, (n_rows, kind) in enumerate(
        (n, k) for n in (8000, 40_000) for k in ("claims", "cost")
    ):
        tables.append(
            (f"{n_rows:,} generated, {kind}", *portfolio(seed + 10, n_rows, kind == "cost"))
        )
    header = ["Table", "GLM", "LightGBM", "LightGBM, small trees", "The true rates", "Total", "Fit"]
    title = "The default's deviance as a ratio to each peer's, and its total to the observed"
    print_table(title, header, (deviances(*table) for table in tables))


def quantiles(table):
    X_train, X_test, y_train, y_test = table._replace(X=as_categories(table.X)).split(seed=7)
    ours = LatticeRegressor(loss="quantile", quantile=0.8, random_state=0)
    peer = LGBMRegressor(objective="quantile", alpha=0.8, verbose=-1)
    answers = [model.fit(X_train, y_train).predict(X_test) for model in (ours, peer)]
    losses = [mean_pinball_loss(y_test, each, alpha=0.8) for each in answers]
    return [
        table.name,
        *(f"{(y_test <= a).mean():.1%}" for a in answers),
        f"{np.divide(*losses):.3f}",
    ]


def monotone(table):
    signs, losses = CONSTRAINTS[table.name], []
    for seed in range(7, 11):
        X_train, X_test, y_train, y_test = table._replace(X=as_categories(table.X)).split(seed)
        models = [LatticeClassifier(monotonic_cst=each, random_state=0) for each in (signs, None)]
        in_order = [signs.get(name, 0) for name in X_train]
        models.append(LGBMClassifier(monotone_constraints=in_order, verbose=-1))
        chances = (model.fit(X_train, y_train).predict_proba(X_test) for model in models)
        losses.append([log_loss(y_test, each) for each in chances])
    ours, *others = np.mean(losses, axis=0)
    return [table.name, ", ".join(signs), *(f"{ours / each:.3f}" for each in others)]


def main(data=None):
    warnings.simplefilter("ignore", UserWarning)
    amounts(data)
    header = ["Table", "Under ours", "Under LightGBM's", "Pinball loss, as a ratio"]
    print_table("The 80% quantile", header, map(quantiles, load_tables(data, ["numbers"])))
    tables = [table for table in load_tables(data, ["classes"]) if table.name in CONSTRAINTS]
    header = ["Table", "Constrained", "Our free model's", "LightGBM's, with the same constraints"]
    print_table("Log loss under constraints, as a ratio", header, map(monotone, tables))


if __name__ == "__main__":
    main(*sys.argv[1:])
