"""The command line as a user meets it: start-up, and every KIND on two sizes of file.

Each time is that of a whole process, with Numba's cache warm unless it is a first run.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv
from typer.testing import CliRunner

from benchmarks.harness import duration, print_table, race
from lattinet.cli.app import app

WIDTH = 16
# The most patterns stored in a memory that weighs every one of them for each probe.
FEW = 500
# The options of each fit, the file that it learns from, and the command that applies it.
KINDS = [
    ("robust --drop y", "few", "recall"),
    ("classifier --target y", "graded", "predict"),
    ("regressor --target y", "graded", "predict"),
    ("imputer --drop y", "graded", "repair -m"),
    ("detector --drop y", "graded", "check --max-rate 1"),
    ("memory --side W --drop y", "graded", "recall"),
    ("memory --side W --target y", "graded", "predict"),
    ("kernel --drop y", "keys", "recall"),
    ("empirical-kernel --drop y", "few", "recall"),
    ("pairwise --target y", "graded", "predict"),
    ("hopfield --drop y", "bits", "recall"),
    ("perceptron --target y", "graded", "predict"),
    ("takagi-sugeno --target y", "graded", "predict"),
    ("multilayer --target y", "graded", "predict"),
    ("linguistic --target y", "graded", "predict"),
    ("instar --target y", "graded", "predict"),
    ("outstar --target y", "graded", "predict"),
    ("kohonen --drop y", "graded", "predict"),
    ("counterpropagation --target y", "graded", "predict"),
    ("art1 --drop y", "bits", "predict"),
    ("fuzzy-art --drop y", "graded", "predict"),
    ("artmap --target y", "graded", "predict"),
]
# A first run is mostly compiling, so it is timed only for the table jobs and one of each family.
FIRST_RUNS = "classifier", "regressor", "imputer", "detector", "robust", "perceptron", "kohonen"
# A process starts with its parent's peak memory, so a small one must stand between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*arguments):
    """Run Python, and give the seconds that it took and its peak memory in bytes."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def lattinet(command):
    return python("-m", "lattinet", *command.split())


def write(path, X):
    """Write the columns of `X`, and a label that the first of them decides."""
    columns = {f"c{index}": column for index, column in enumerate(X.T)}
    pyarrow.csv.write_csv(pa.table(columns | {"y": (X[:, 0] > 0.5).astype(int)}), path)


def graded(n_rows, seed=0):
    """Rows in [0, 1] around twenty centres."""
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).uniform(0.1, 0.9, (20, WIDTH))
    noise = random.normal(0, 0.03, (n_rows, WIDTH))
    return (centres[random.integers(20, size=n_rows)] + noise).clip(0, 1).round(5)


def start_up():
    write("small.csv", graded(150))
    bare, heavy = "import typer, rich.console", "import numba, sklearn"
    pairs = [
        ("--help", bare),
        ("fit memory small.csv -o model --side W", heavy),
        ("recall model small.csv", heavy),
    ]

    def rows():
        for command, imports in pairs:
            ours, floor = partial(lattinet, command), partial(python, "-c", imports)
            best = race({"ours": ours, "floor": floor}, rounds=5, budget=3)
            times = (duration(best["ours"]), f"`{imports}`", duration(best["floor"]))
            yield f"`lattinet {command}`", *times, f"{best['ours'] / best['floor']:.2f}"

    print_table("Start-up", ["Command", "Time", "Beside", "Time", "Ratio"], rows())


def kinds(chosen=KINDS, first_runs=FIRST_RUNS, sizes=(200, 50_000)):
    for size in sizes:
        for role, seed in (("fit", 1), ("new", 2)):
            X = graded(size, seed)
            write(f"graded-{role}-{size}.csv", X)
            write(f"bits-{role}-{size}.csv", X.round())
            write(f"few-{role}-{size}.csv", X[:FEW] if role == "fit" else X)
            # A kernel exists for no more patterns than there are columns.
            write(f"keys-{role}-{size}.csv", np.eye(WIDTH) if role == "fit" else X.round())

    def commands(options, data, verb, size):
        return (
            f"fit {options} {data}-fit-{size}.csv -o model",
            f"{verb} model {data}-new-{size}.csv",
        )

    def times(kind, size):
        return " + ".join(duration(lattinet(each)[0]) for each in commands(*kind, size))

    def rows():
        for kind in chosen:
            with tempfile.TemporaryDirectory() as empty:
                is_timed = kind[0].split()[0] in first_runs
                with patch.dict(os.environ, {"NUMBA_CACHE_DIR": empty} if is_timed else {}):
                    first = times(kind, sizes[0]) if is_timed else ""
                    if not is_timed:  # This fills the usual cache, with no process to start.
                        for each in commands(*kind, sizes[0]):
                            CliRunner().invoke(app, each.split())
                    yield f"`{kind[0]}`", first, times(kind, sizes[1])

    header = [f"First run, {sizes[0]} rows", f"{sizes[1]:,} rows"]
    stored = f"robust and empirical-kernel store at most {FEW} rows, and kernel {WIDTH}"
    print_table(
        f"Fit + apply for every KIND, on {WIDTH} columns ({stored})",
        ["`lattinet fit`", *header],
        rows(),
    )


def main(data=None):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        start_up()
        kinds()


if __name__ == "__main__":
    main()
