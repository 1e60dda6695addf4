"""Fitting on the past and predicting the future, beside CatBoost. And new people, with `groups`."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GroupKFold

import lattinet
from benchmarks.harness import duration, print_table
from benchmarks.tables import text_columns

UNTUNED = ("electricity", "hotel", "page-views", "sea-ice")
COVERAGE = 0.9


def load_feeds(data):
    """Read `data`/feeds/*.parquet, with the time in `when`. Without a folder, generate one."""
    if data is not None:
        paths = sorted(Path(data, "feeds").glob("*.parquet"))
        return {path.stem: pd.read_parquet(path) for path in paths}
    day, noise = np.arange(1500), np.random.default_rng(0).normal(0, 3, 1500)
    target = 100 + 0.03 * day + 10 * np.sin(day / 58.1) + 8 * (day % 7 == 0) + noise
    when = pd.date_range("2020", periods=len(day))
    return {"generated": pd.DataFrame({"when": when, "target": target})}


def splits(feed):
    """Fit up to the 0.6, 0.7 and 0.8 quantiles of the time, and test on the next fifth."""
    X, y = feed.drop(columns="target"), feed.target
    for fraction in 0.6, 0.7, 0.8:
        last, end = X.when.quantile([fraction, fraction + 0.2])
        past, future = X.when <= last, (X.when > last) & (X.when <= end)
        yield X[past], X[future], y[past], y[future]


def with_calendar(X):
    """Give a peer the time and its parts as numbers."""
    parts = "year", "month", "day", "day_of_year", "day_of_week", "hour"
    calendar = {f"when {part}": getattr(X.when.dt, part) for part in parts}
    texts = {name: X[name].astype(object).fillna("?") for name in text_columns(X) if name != "when"}
    return X.assign(when=X.when.dt.as_unit("s").astype("int64"), **calendar, **texts)


def catboost(X_train, X_test, y_train):
    """Give the answers and the seconds. Preparing its table is free."""
    from catboost import CatBoostRegressor

    X_train, X_test = with_calendar(X_train), with_calendar(X_test)
    names, start = text_columns(X_train), time.perf_counter()
    model = CatBoostRegressor(500, cat_features=names, verbose=0, allow_writing_files=False)
    return model.fit(X_train, y_train).predict(X_test), time.perf_counter() - start


def judge_intervals(model, X, y):
    """Give the coverage, and the interval score: the width plus 20 times each miss."""
    low, high = model.predict_interval(X, COVERAGE).T
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return np.mean(misses == 0), np.mean(high - low + 2 / (1 - COVERAGE) * misses)


def measure(X_train, X_test, y_train, y_test):
    peer, peer_seconds = catboost(X_train, X_test, y_train)
    start = time.perf_counter()
    model = lattinet.LatticeRegressor(random_state=0).fit(X_train, y_train)
    answers, seconds = model.predict(X_test), time.perf_counter() - start
    error, peer_error = (root_mean_squared_error(y_test, each) for each in (answers, peer))
    return (
        error / peer_error,
        peer_seconds / seconds,
        peer_seconds,
        *judge_intervals(model, X_test, y_test),
    )


def later_dates(feeds):
    def geometric(ratios):
        return np.exp(np.log(ratios).mean())

    def line(name, results, alone):
        ratios, speeds, seconds, coverages, scores = np.array(results).T
        return [
            name,
            f"{geometric(ratios):.3f}",
            f"{coverages.mean():.1%}",
            f"{scores.mean():.4g}" if alone else "",
            duration(seconds.mean()) if alone else "",
            f"{geometric(speeds):.1f}x",
        ]

    def rows():
        measure(*next(splits(load_feeds(None)["generated"])))  # Load the compiled loops.
        found = {}
        for name, feed in feeds.items():
            found[name] = [measure(*split) for split in splits(feed)]
            yield line(name + " †" * (name in UNTUNED), found[name], alone=True)
        for title, names in ("Mean", feeds), ("Of those marked †", UNTUNED):
            if results := [result for name in names for result in found.get(name, [])]:
                yield line(f"**{title}**", results, alone=False)

    header = [
        "Feed",
        "RMSE / CatBoost's",
        "Covered",
        "Interval score",
        "CatBoost's time",
        "Our speed",
    ]
    print_table("The next fifth of each feed, with 90% intervals", header, rows())


def new_people(data):
    def coverage(table, with_groups):
        X, y, found = table.drop(columns=["group", "target"]), table.target, []
        for train, test in GroupKFold(3, shuffle=True, random_state=0).split(X, y, table.group):
            groups = table.group.iloc[train] if with_groups else None
            model = lattinet.LatticeRegressor(random_state=0)
            model.fit(X.iloc[train], y.iloc[train], groups=groups)
            found.append(judge_intervals(model, X.iloc[test], y.iloc[test])[0])
        return f"{np.mean(found):.1%}"

    rows = (
        [path.stem, *(coverage(pd.read_parquet(path), given) for given in (True, False))]
        for path in sorted(Path(data, "groups").glob("*.parquet"))
    )
    print_table("New people in 90% intervals", ["Table", "With `groups`", "Without"], rows)


def main(data=None):
    warnings.simplefilter("ignore", UserWarning)
    later_dates(load_feeds(data))
    if data is not None:
        new_people(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
