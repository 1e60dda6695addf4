"""How fast the classifier and the regressor answer, for one row and for many, beside CatBoost."""

import sys
import warnings

import numpy as np

from benchmarks import feeds
from benchmarks.harness import duration, print_table, race
from benchmarks.prediction import catboost, ours
from benchmarks.tables import Table, load_tables

MANY, EXPLAINED = 100_000, 1000
# Speed was not profiled on these. The other tables and feeds can be named on the command line.
UNTUNED = (
    *("chess", "contraception", "credit", "sick", "titanic"),
    *("abalone", "cpu", "hotel-rates", "taxi-tips"),
    *("electricity", "page-views", "sea-ice"),
)


def contenders(table):
    """Give each fitted model, with its own form of the later rows. Preparing a peer's is free."""
    dated = "when" in table.X
    cut = len(table.X) * 2 // 3
    order = np.random.default_rng(0).permutation(len(table.X))
    order = np.argsort(table.X.when.to_numpy(), kind="stable") if dated else order
    X, y = table.X.iloc[order], table.y.iloc[order]
    peers = feeds.with_calendar(X) if dated else X
    pairs = ours(X, table.has_labels), catboost(peers, table.has_labels)
    return [(model.fit(rows[:cut], y[:cut]), rows[cut:]) for model, rows in pairs]


def repeated(X, n_rows):
    return X.iloc[np.random.default_rng(0).integers(len(X), size=n_rows)].reset_index(drop=True)


def measure(table):
    """Give CatBoost's seconds and ours for three jobs, and then ours alone for four more."""
    (model, X), (peer, Z) = contenders(table)
    method = "predict_proba" if table.has_labels else "predict"
    answer, peer_answer = getattr(model, method), getattr(peer, method)
    one, peer_one, many, peer_many = X[:1], Z[:1], repeated(X, MANY), repeated(Z, MANY)
    record, line = one.to_dict("records")[0], peer_one.iloc[0].tolist()
    jobs = {
        "CatBoost, frame": lambda: peer_answer(peer_one),
        "frame": lambda: answer(one),
        "CatBoost, list": lambda: peer_answer(line),
        "dict": lambda: answer(record),
        "CatBoost, many": lambda: peer_answer(peer_many),
        "many": lambda: answer(many),
        "explain": lambda: model.explain(one),
        "contributions": lambda: model.contributions(many[:EXPLAINED]),
    }
    if not table.has_labels:
        jobs["interval"] = lambda: model.predict_interval(one)
        jobs["intervals"] = lambda: model.predict_interval(many)
    return race(jobs, rounds=3, budget=1)


def main(data=None, *names):
    warnings.simplefilter("ignore", UserWarning)
    dated = feeds.load_feeds(data).items()
    tables = load_tables(data)
    tables += [Table(name, each.drop(columns="target"), each.target, False) for name, each in dated]
    found = {t.name: measure(t) for t in tables if data is None or t.name in (names or UNTUNED)}
    pairs = ("CatBoost, frame", "frame"), ("CatBoost, list", "dict"), ("CatBoost, many", "many")
    speeds = np.array([[each[peer] / each[own] for peer, own in pairs] for each in found.values()])
    rows = [
        [name, *(f"{duration(each[own])}, {each[peer] / each[own]:.1f}x" for peer, own in pairs)]
        for name, each in found.items()
    ]
    rows.append(["**Geometric mean**", *(f"{x:.1f}x" for x in np.exp(np.log(speeds).mean(axis=0)))])
    header = ["Table", "One row of a frame", "A dict, beside its list", f"{MANY:,} rows"]
    print_table("Predicting: our time, and our speed as a multiple of CatBoost's", header, rows)
    jobs = "explain", "contributions", "interval", "intervals"
    rows = [
        [name, *(duration(each[job]) if job in each else "" for job in jobs)]
        for name, each in found.items()
    ]
    header = ["Table", "Explain one row", f"Contributions of {EXPLAINED:,}", "One interval"]
    print_table("Other answers", [*header, f"{MANY:,} intervals"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
