"""How far the classifier's and the regressor's reasons, intervals and refusals can be trusted."""

import sys
import time

import numpy as np
from scipy.special import softmax

from benchmarks.harness import duration, print_table
from benchmarks.tables import as_categories, load_tables
from lattinet import InputError, LatticeClassifier, LatticeRegressor

ROWS = 1000
COVERAGE = 0.9
SEEDS = range(3)


def with_noise(table):
    """Add a column of random numbers, and one of random letters."""
    rng, n_rows = np.random.default_rng(0), len(table.X)
    noise = {"noise": rng.normal(size=n_rows), "letter": rng.choice(list("abcdefgh"), n_rows)}
    return table._replace(X=table.X.assign(**noise))


def flips_named(model, X, reasons):
    """Give each cell another row's value in turn. Count the flips, and those that were named."""
    rng, answers, counts = np.random.default_rng(0), model.predict(X), np.zeros(3, int)
    for column in X:
        changed = X.assign(**{column: X[column].array[rng.permutation(len(X))]})
        for row in np.flatnonzero(model.predict(changed) != answers):
            why = reasons[row]
            is_cause = any(column in bound.columns for bound in why.bounds + why.against)
            counts += 1, is_cause, is_cause or column in why.pivots
    return counts


def explain_table(table):
    X, fresh, y, _ = with_noise(table).split()
    model = (LatticeClassifier if table.has_labels else LatticeRegressor)(random_state=0).fit(X, y)
    fresh = fresh[:ROWS]
    shares = model.contributions(fresh)
    total = model.baseline_ + shares.sum(axis=1)
    if table.has_labels:
        error = np.abs(softmax(total, axis=1) - model.predict_proba(fresh)).max()
    else:
        answers = np.exp(total) if model.loss_ in ("poisson", "tweedie", "gamma") else total
        error = np.abs(answers - model.predict(fresh)).max() / y.std()
    sizes = np.abs(shares).reshape(len(fresh), fresh.shape[1], -1).sum(axis=(0, 2))
    thousand = fresh.iloc[np.arange(ROWS) % len(fresh)]
    start = time.perf_counter()
    reasons = model.explain(thousand)
    seconds = time.perf_counter() - start
    named = ["", "", ""]
    if table.has_labels:
        flips, causes, either = flips_named(model, fresh, reasons)
        named = [f"{flips:,}", f"{causes / flips:.0%}", f"{either / flips:.0%}"]
    noise = [f"{size / sizes.sum():.1%}" for size in sizes[-2:]]
    return [table.name, X.shape[1], f"{error:.0e}", *noise, *named, duration(seconds)]


def explanations(tables):
    header = ["Table", "Columns", "Error of the sum", "Share of noise", "Of random letters"]
    header += ["Flips", "Named with a bound", "Named at all", f"Explain {ROWS:,} rows"]
    print_table("Contributions and reasons", header, map(explain_table, tables))


def quantile_peer(X, y, fresh):
    from lightgbm import LGBMRegressor

    tails = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
    models = [LGBMRegressor(objective="quantile", alpha=tail, verbose=-1) for tail in tails]
    return np.column_stack([model.fit(X, y).predict(fresh) for model in models])


def interval_score(ends, truth):
    """The width, plus a charge for each miss. The true quantiles give the least (Winkler, 1972)."""
    missed = np.maximum(ends[:, 0] - truth, 0) + np.maximum(truth - ends[:, 1], 0)
    return np.mean(ends[:, 1] - ends[:, 0] + 2 / (1 - COVERAGE) * missed)


def interval_figures(table, seed):
    X, fresh, y, truth = table._replace(X=as_categories(table.X)).split(seed)
    model, truth = LatticeRegressor(random_state=seed).fit(X, y), truth.to_numpy()
    ends, peer = model.predict_interval(fresh, COVERAGE), quantile_peer(X, y, fresh)
    inside, inside_peer = ((each[:, 0] <= truth) & (truth <= each[:, 1]) for each in (ends, peer))
    widths, errors = np.diff(ends)[:, 0], np.abs(truth - model.predict(fresh))
    narrow, _, wide = np.array_split(np.argsort(widths), 3)
    coverages = [each.mean() for each in (inside, inside[narrow], inside[wide], inside_peer)]
    ratios = [each[wide].mean() / each[narrow].mean() for each in (widths, errors)]
    return *coverages, *ratios, interval_score(ends, truth) / interval_score(peer, truth)


def intervals(tables):
    def row(table):
        figures = np.mean([interval_figures(table, seed) for seed in SEEDS], axis=0)
        coverages, ratios, (score,) = np.split(figures, [4, 6])
        shown = [f"{each:.1%}" for each in coverages] + [f"{each:.1f}x" for each in ratios]
        return [table.name, *shown, f"{score:.2f}"]

    header = ["Table", "Covered", "In the narrowest third", "In the widest", "By LightGBM"]
    header += ["Width, widest / narrowest", "Error, the same", "Interval score / LightGBM's"]
    print_table(f"{COVERAGE:.0%} intervals, {len(SEEDS)} splits", header, map(row, tables))


def refusals():
    def message(model, fault, at):
        arguments = {"y": np.arange(9.0) % 2, "sample_weight": np.ones(9)}
        arguments[at] = [*arguments[at][:7].tolist(), fault, 1.0]
        try:
            model().fit(np.arange(9.0)[:, None], **arguments)
        except InputError as error:
            return [model.__name__, f"`{fault!r}` in `{at}`", error]
        return [model.__name__, f"`{fault!r}` in `{at}`", "**Accepted**"]

    faults = [(np.inf, "y"), (np.nan, "y"), (-1.0, "sample_weight")]
    cases = [(model, *fault) for model in (LatticeClassifier, LatticeRegressor) for fault in faults]
    rows = [message(*case) for case in [*cases, (LatticeRegressor, "high", "y")]]
    print_table("Refusals", ["Model", "Fault in row 7", "Message"], rows)


def main(data=None):
    tables = load_tables(data)
    explanations(tables)
    intervals([table for table in tables if not table.has_labels])
    refusals()


if __name__ == "__main__":
    main(*sys.argv[1:2])
