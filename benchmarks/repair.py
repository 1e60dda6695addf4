"""Filling gaps and finding bad values in real tables, beside the usual imputers."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from benchmarks import fillers
from benchmarks.guard import streamed
from benchmarks.harness import duration, print_table
from benchmarks.tables import as_categories, load_tables, text_columns
from lattinet import LatticeDetector, LatticeImputer
from lattinet.cli.app import app

# missForest takes minutes on more, so it is raced on this many of the last rows and columns.
RACED_ROWS, RACED_COLUMNS = 1500, 20
JUDGED_ROWS = 6000
FILLERS = {
    # The others are told that text such as "1" is a category, so it is too.
    "lattinet": lambda X: LatticeImputer(random_state=0).fit_transform(as_categories(X)),
    "missForest": fillers.miss_forest,
    "KNNImputer": fillers.neighbours,
    "IterativeImputer": fillers.iterative,
}


def filling(X):
    """Hide a tenth of the cells. Give each filler's relative error, and its seconds."""
    truth = X.iloc[-RACED_ROWS:, -RACED_COLUMNS:]
    holed = truth.mask(np.random.default_rng(1).random(truth.shape) < 0.1)
    errors, seconds = [], []
    for fill in FILLERS.values():
        start = time.perf_counter()
        filled = fill(holed)
        seconds.append(time.perf_counter() - start)
        errors.append(fillers.relative_error(truth, holed, filled))
    return errors, seconds


def damage(X, rng, share=1.0):
    """Spoil one cell in this share of the rows. Give the table, and each row's column or -1.

    The cell gets another row's value or, for a number, is as likely to be multiplied by each of
    10, 0.1 and -1. A number must move by at least its column's standard deviation.
    """
    is_text = X.columns.isin(text_columns(X))
    given, known = X.to_numpy(object), X.notna().to_numpy()
    spreads = [0 if text else X[name].std() for name, text in zip(X, is_text, strict=True)]
    cells, spoiled = given.copy(), np.full(len(X), -1)
    for row in np.flatnonzero(rng.random(len(X)) < share):
        while spoiled[row] < 0:
            column, other = rng.integers(X.shape[1]), rng.integers(len(X))
            if known[row, column] and known[other, column]:
                old = given[row, column]
                factor = not is_text[column] and rng.choice([0, 10, 0.1, -1])
                new = old * factor if factor else given[other, column]
                if new != old and (is_text[column] or abs(new - old) >= spreads[column]):
                    cells[row, column], spoiled[row] = new, column
    kinds = {name: X[name].dtype if text else float for name, text in zip(X, is_text, strict=True)}
    return pd.DataFrame(cells, X.index, X.columns).astype(kinds), spoiled


def accepted(imputer, X):
    """Mark the values that change when every proposal is accepted."""
    return ((imputer.repair(X, imputer.explain(X)) != X) & X.notna()).to_numpy()


def found(changed, spoiled):
    """The share of spoiled rows in which that very cell, and no other, was changed."""
    alone = changed[np.arange(len(changed)), spoiled] & (changed.sum(axis=1) == 1)
    return alone[spoiled >= 0].mean()


def finding(X):
    """Give the shares of bad cells found and of clean rows touched, in three ways."""
    X, rng = X[-JUDGED_ROWS:], np.random.default_rng(1)
    history, fresh = X[: 2 * len(X) // 3], X[2 * len(X) // 3 :]
    bad, spoiled = damage(fresh, rng)
    imputer = LatticeImputer(0.01, random_state=0).fit(history)
    detector = LatticeDetector(0.01, random_state=0).fit(history)
    blamed = (detector.predict(bad) < 0) & (detector.blame(bad).argmax(axis=1) == spoiled)
    dirty, hidden = damage(history, rng, 0.05)
    changed = accepted(LatticeImputer(0.01, random_state=0).fit(dirty), dirty)
    return [
        *(found(accepted(imputer, bad), spoiled), accepted(imputer, fresh).any(axis=1).mean()),
        *(found(changed, hidden), changed[hidden < 0].any(axis=1).mean()),
        *(blamed.mean(), (detector.predict(fresh) < 0).mean()),
    ]


def wide(n_rows=5000, n_columns=500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20)) @ rng.normal(size=(20, n_columns))
    X = (X + rng.normal(size=X.shape)).round(2)
    X[rng.random(X.shape) < 0.02] = np.nan
    start = time.perf_counter()
    LatticeImputer(random_state=0).fit(X)
    return [f"{n_rows:,}", n_columns, duration(time.perf_counter() - start)]


def print_filling(tables):
    FILLERS["lattinet"](next(iter(tables.values()))[:300])  # Compile first.
    errors, seconds = map(np.array, zip(*map(filling, tables.values()), strict=True))
    rows = [
        [name, *(f"{error:.3f}" for error in row), *map(duration, times[:2])]
        for name, row, times in zip(tables, errors, seconds, strict=True)
    ]
    means = np.exp(np.log(errors).mean(axis=0)), np.exp(np.log(seconds).mean(axis=0))
    rows.append(
        ["**geometric mean**", *(f"{e:.3f}" for e in means[0]), *map(duration, means[1][:2])]
    )
    header = ["Table", *FILLERS, "Time", "missForest's time"]
    print_table("Error with 10% of cells hidden, as a share of the mean's or mode's", header, rows)
    others = [f"{name} {duration(each)}" for name, each in zip(FILLERS, means[1], strict=True)]
    print(f"\nGeometric mean times: {', '.join(others)}.")


def print_finding(tables):
    shares = {name: finding(X) for name, X in tables.items()}
    shares["**mean**"] = np.mean(list(shares.values()), axis=0)
    ways = "clean history", "from the dirty table", "detector's blame"
    header = ["Table", *(title for way in ways for title in (f"Found: {way}", "Touched"))]
    rows = [[name, *(f"{share:.1%}" for share in row)] for name, row in shares.items()]
    print_table(
        "Bad cells found, and clean rows touched, with all accepted at a rate of 1%", header, rows
    )


def repaired_by_default(path):
    """Give each value that the command changes, the number of gaps filled, and of suspects."""
    with tempfile.TemporaryDirectory() as folder:
        output, log = Path(folder, "out.csv"), Path(folder, "log.csv")
        done = CliRunner().invoke(app, ["repair", str(path), "-o", str(output), "--log", str(log)])
        if done.exit_code:
            print(f"\nRefused: {done.stderr.strip()}")
            return [], 0, 0, 0
        old, new, entries = (
            pd.read_csv(each, dtype=str, keep_default_na=False) for each in (path, output, log)
        )
    differs, is_gap = (old != new).to_numpy(), old.isin(["", "NA"]).to_numpy()
    changes = [
        f"{path.stem}, {old.columns[at]}: {old.iat[row, at]!r} became {new.iat[row, at]!r}"
        for row, at in np.argwhere(differs & ~is_gap)
    ]
    left = entries.kind[entries.sure == "false"]
    return changes, (differs & is_gap).sum(), (left != "gap").sum(), (left == "gap").sum()


def print_published(paths):
    changes, *counts = zip(*map(repaired_by_default, paths), strict=True)
    titles = "Values changed", "Gaps filled", "Values suspected", "Gaps only proposed"
    rows = [
        [title, f"{sum(each):,}", np.count_nonzero(each)]
        for title, each in zip(titles, [list(map(len, changes)), *counts], strict=True)
    ]
    print_table(f"{len(paths)} published tables, by default", ["", "Cells", "Tables"], rows)
    print("", *(line for lines in changes for line in lines), sep="\n")


def main(data):
    warnings.simplefilter("ignore")
    tables = {table.name: table.X.assign(target=table.y) for table in load_tables(data)}
    print_filling(tables)
    print_finding(tables)
    if data:
        print_published(sorted(Path(data, "published").glob("*.csv")))
    print_table("Fitting a wide table", ["Rows", "Columns", "Time"], [wide()])
    command = "repair large.csv -m model.npz -o clean.csv --log log.csv"
    header = ["Command", "Rows", "Time", "Peak memory"]
    print_table("A CSV file of 1 GB", header, [streamed("imputer", command, gaps=0.002)])
