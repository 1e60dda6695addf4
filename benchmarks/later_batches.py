"""`check` on dated feeds: the first 70% is the history, and the rest is twelve batches."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.harness import print_table
from lattinet import LatticeDetector

HISTORY_SHARE, N_BATCHES = 0.7, 12
UNITS = {
    "Fahrenheit": lambda values: 1.8 * values + 32,
    "kilometres": lambda values: 1.609 * values,
    "kilograms": lambda values: 0.4536 * values,
    "cents": lambda values: 100 * values,
    "thousands": lambda values: values / 1000,
}
TRIALS = ("clean", "unit", "unit, in part", "stale", "rows lost")


def _walk(rng, n, memory):
    return lfilter([1], [1, -memory], rng.normal(size=2 * n))[n:] * np.sqrt(1 - memory**2)


# Each gives a column's level on `t`, which runs from 0 to 1. The noise has a deviation of 1.
LEVELS = {
    "steady": lambda t, rng: 0 * t,
    "trend": lambda t, rng: rng.choice([-1, 1]) * rng.uniform(1, 20) * t,
    "growth": lambda t, rng: 40 * np.expm1(rng.uniform(0.3, 2) * t),
    "season": lambda t, rng: rng.uniform(1, 8) * np.sin(2 * np.pi * rng.uniform(1.6, 9) * (t + 1)),
    "season and trend": lambda t, rng: LEVELS["season"](t, rng) + LEVELS["trend"](t, rng),
    "wander": lambda t, rng: rng.uniform(1, 5) * _walk(rng, len(t), 1 - 30 / len(t)),
    "random walk": lambda t, rng: (
        rng.uniform(2, 8) * rng.normal(size=len(t)).cumsum() / len(t) ** 0.5
    ),
}


def generated(name, seed):
    """A dated feed: one series, a panel of sites, or events at an uneven rate."""
    rng = np.random.default_rng([seed, list(LEVELS).index(name)])
    n_times = int(np.exp(rng.uniform(np.log(150), np.log(1500))))
    times = pd.date_range("2015", periods=n_times, freq=rng.choice(["h", "D", "B", "W"]))
    busy = 6 * np.exp(0.3 * _walk(rng, n_times, 0.9))
    counts = [np.ones(n_times, int), np.full(n_times, 6), rng.poisson(busy)][seed % 3]
    at, t = np.repeat(np.arange(n_times), counts), np.linspace(0, 1, n_times)
    X = pd.DataFrame({"when": times[at], "site": np.resize(list("abcdef"), len(at))})
    sites = np.resize(rng.normal(0, 2, 6) * (seed % 3 == 1), len(at))
    X["heat"] = 40 + LEVELS[name](t, rng)[at] + sites + rng.normal(size=len(at))
    X["sales"] = (40 + LEVELS[name](t, rng)[at]) * rng.lognormal(0, 0.15, len(at))
    return X.assign(weight=rng.gamma(9, size=len(at))).round({"heat": 1, "sales": 2, "weight": 2})


def trials(X, rng):
    """Yield the history, and then each trial's name and batch.

    A change of unit is one that a plain range check sees: it puts over half of the batch's values
    outside the history's range, or "in part" from a tenth to half, where the clean ones lay inside.
    """
    split = int(HISTORY_SHARE * len(X))
    history, numbers = X[:split], X[:split].select_dtypes("number")
    yield history
    measured = numbers.loc[:, numbers.nunique() > 20]
    for rows in np.array_split(np.arange(split, len(X)), N_BATCHES):
        batch = X.iloc[rows]
        yield "clean", batch
        for convert in UNITS.values():
            name = rng.choice(measured.columns)
            low, high, values = measured[name].min(), measured[name].max(), batch[name].dropna()
            before, after = (
                1 - each.between(low, high).mean() for each in (values, convert(values))
            )
            if before < 0.1 < after:
                changed = batch.assign(**{name: convert(batch[name])})
                yield "unit" if after > 0.5 else "unit, in part", changed
        # The history's last stretch half of the time, and otherwise any.
        start = split - len(rows) - rng.choice([0, rng.integers(split - len(rows))])
        yield "stale", history[start : start + len(rows)]
        n_kept = max(2, round(rng.uniform(0.1, 0.4) * len(batch)))
        if 2 * n_kept < len(batch):
            yield "rows lost", batch.sample(n_kept, random_state=rng).sort_index()


def failures(feeds):
    """For each kind of trial, whether each of its batches failed."""
    failed = defaultdict(list)
    for X in feeds:
        each = trials(X, np.random.default_rng(0))
        detector = LatticeDetector(random_state=0).fit(next(each))
        for name, batch in each:
            failed[name].append(not detector.check(batch).passed)
    return failed


def table(title, feeds):
    def counts(failed):
        return [f"{sum(failed[name])} of {len(failed[name])}" for name in TRIALS]

    def rows():
        total = defaultdict(list)
        for name, each in feeds.items():
            failed = failures(each)
            for trial in TRIALS:
                total[trial] += failed[trial]
            yield [name, *counts(failed)]
        yield ["**All**", *(f"{np.mean(total[name]):.1%}" for name in TRIALS)]

    print_table(f"Batches that fail: {title}", ["Feed", *TRIALS], rows())


def main(data=None, seeds=range(100, 106)):
    warnings.simplefilter("ignore")
    paths = sorted(Path(data, "feeds").glob("*.parquet")) if data else []
    if paths:
        table("real feeds", {path.stem: [pd.read_parquet(path)] for path in paths})
    table("generated", {name: [generated(name, seed) for seed in seeds] for name in LEVELS})
