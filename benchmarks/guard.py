"""Whether `check` tells faulty batches from clean ones, beside a schema and significance tests."""

import tempfile
import warnings
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pandera
from scipy import stats

from benchmarks.commands import lattinet
from benchmarks.faults import FEEDS, faulty, feed
from benchmarks.harness import duration, print_table, race
from benchmarks.tables import load_tables, text_columns
from lattinet import LatticeDetector

HISTORY, BATCH = 5000, 500


# Each of these learns from a history, and gives a function from a batch to the columns at fault.
def ours(history):
    detector = LatticeDetector(random_state=0).fit(history)
    return lambda batch: {finding.column for finding in detector.check(batch).findings}


def inferred_schema(history):
    schema = pandera.infer_schema(history)
    schema.index = None

    def faults(batch):
        try:
            schema.validate(batch, lazy=True)
        except pandera.errors.SchemaErrors as errors:
            cases = errors.failure_cases
            return set(cases.column.dropna()) | (set(cases.failure_case.astype(str)) & set(history))
        return set()

    return faults


def significance_tests(history):
    """Kolmogorov-Smirnov for numbers and chi-squared for categories, at 1% over all the columns."""
    texts = text_columns(history)

    def p_value(before, after):
        if before.name in texts:
            counts = pd.concat([before.value_counts(), after.value_counts()], axis=1).fillna(0)
            return stats.chi2_contingency(counts).pvalue if len(after.dropna()) else 0
        after = pd.to_numeric(after, errors="coerce").dropna()
        return stats.ks_2samp(before.dropna(), after, method="asymp").pvalue if len(after) else 0

    least = 0.01 / history.shape[1]
    return lambda batch: {
        c for c in history if c not in batch or p_value(history[c], batch[c]) < least
    }


JUDGES = {"lattinet": ours, "pandera": inferred_schema, "KS and χ²": significance_tests}


def verdicts(tables, seeds, judges):
    """For each kind of batch, rows of whether each judge named the fault, or failed a clean one."""
    found = defaultdict(list)
    for table in tables:
        for seed in seeds:
            rng = np.random.default_rng(seed)
            X = table.X.assign(target=table.y).sample(frac=1, random_state=seed, ignore_index=True)
            split = min(HISTORY, len(X) - BATCH)
            history, rest = X[:split], X[split:]
            fitted = [judge(history) for judge in judges]
            for start in range(0, min(len(rest) - BATCH + 1, 6 * BATCH), BATCH):
                found["clean"].append([bool(each(rest[start : start + BATCH])) for each in fitted])
            for name, batch, culprits in faulty(history, rest[:BATCH], rng):
                faults = [each(batch) for each in fitted]
                # A fault of the whole batch has no column to name, so any failure counts.
                found[name].append([bool(f if None in culprits else f & culprits) for f in faults])
    return found


def shares(rows):
    return [len(rows), *(f"{share:.1%}" for share in np.mean(rows, axis=0))]


def drifting(name, n_feeds, judges):
    for seed in range(n_feeds):
        X = feed(name, np.random.default_rng([1, seed]), HISTORY + BATCH)
        # The others cannot know that the clock is meant to move on, so they are spared it.
        given = [X if judge is ours else X.drop(columns="time") for judge in judges]
        yield [
            bool(judge(x[:HISTORY])(x[HISTORY:])) for judge, x in zip(judges, given, strict=True)
        ]


def speed(table):
    X = table.X.assign(target=table.y)
    history, batch = X[: -min(BATCH, len(X) // 2)][:HISTORY], X[-BATCH:]
    fitted = {name: judge(history) for name, judge in JUDGES.items()}
    times = race({name: lambda each=each: each(batch) for name, each in fitted.items()}, budget=1)
    return [table.name, X.shape[1], *map(duration, times.values())]


def write_large(path, n_bytes, gaps=0.0):
    """Write a feed of 12 columns, and give its rows. Its first 20,000 also go to history.csv."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, (100_000, 10)) * rng.lognormal(3, 0.5, (100_000, 1))
    X = pd.DataFrame(sizes.round(3)).add_prefix("m")
    X["site"] = rng.choice(["north", "south", "east", "west"], len(X))
    X["grade"] = np.where(X.m0 > 20, "large", "small")
    X[:20_000].to_csv("history.csv", index=False)
    head, body = X.mask(rng.random(X.shape) < gaps).to_csv(index=False).encode().split(b"\n", 1)
    copies = -(-n_bytes // len(body))
    with Path(path).open("wb") as file:
        file.writelines([head + b"\n", *[body] * copies])
    return copies * len(X)


def streamed(fit, command, n_bytes=10**9, gaps=0.0):
    """Give a row of the table: the command on a large file, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        n_rows = write_large("large.csv", n_bytes, gaps)
        lattinet(f"fit {fit} history.csv --seed 0 -o model.npz")
        lattinet(command.replace("large", "history"))  # It fills the compile cache.
        seconds, peak = lattinet(command)
    return [f"`{command}`", f"{n_rows:,}", duration(seconds), f"{peak / 1e6:.0f} MB"]


def main(data):
    warnings.simplefilter("ignore")
    tables = [each for each in load_tables(data) if len(each.X) > BATCH + 50]
    judges, header = list(JUDGES.values()), ["Batch", "Trials", *JUDGES]
    found = verdicts(tables, (10, 11), judges)
    clean = found.pop("clean")
    found["**all**"] = [row for rows in found.values() for row in rows]
    rows = [[name, *shares(rows)] for name, rows in found.items()]
    print_table("Faulty batches that fail, with the right column named", header, rows)
    rows = [[name, *shares(list(drifting(name, 25, judges)))] for name in FEEDS]
    print_table("Clean batches that fail", header, [["real tables", *shares(clean)], *rows])
    print_table("Checking 500 rows", ["Table", "Columns", *JUDGES], map(speed, tables[::4]))
    # Its rows repeat, which --max-rate lets pass.
    row = streamed("detector", "check model.npz large.csv --max-rate 1 -o flagged.csv")
    print_table("A CSV file of 1 GB", ["Command", "Rows", "Time", "Peak memory"], [row])
