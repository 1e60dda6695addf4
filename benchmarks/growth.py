"""How each model's time and memory grow with ten times the rows."""

import timeit
import tracemalloc
import warnings

import numpy as np

import lattinet
from benchmarks.harness import duration, print_table

ROWS, COLUMNS = 20_000, 32
# These hold every pattern, so the store stays the same and only the probes grow.
STORED = {
    "RobustMemory": 500,
    "PairwiseMemory": 500,
    "EmpiricalKernelMemory": 200,
    "HopfieldNetwork": 4,
    "KernelMemory": 16,
}
CELLS = 'LatticeClassifier(parts=("cells",))'
SUGENO = "TakagiSugenoRegressor(n_rules=8)"  # Choosing the size would repeat this fit five times.
PARAMETERS = {CELLS: {"parts": ("cells",)}, SUGENO: {"n_rules": 8}}
# The slower models start from fewer rows. ARTMAP compares each row with every category, and on
# these noisy rows its categories multiply.
FEWER_ROWS = {
    CELLS: 5_000,
    SUGENO: 2_000,
    "Counterpropagation": 5_000,
    "FuzzyARTMAP": 3_000,
    "FuzzyMultilayerPerceptron": 2_000,
    "LatticeClassifier": 2_000,
    "LatticeImputer": 500,
    "LatticeRegressor": 2_000,
    "LinguisticPerceptron": 2_000,
    "RobustMemory": 4_000,
}
MODELS = [name for name in lattinet.__all__ if hasattr(getattr(lattinet, name), "fit")]
MODELS.insert(MODELS.index("LatticeClassifier") + 1, CELLS)
MODELS[MODELS.index("TakagiSugenoRegressor")] = SUGENO


def job(name, n_rows):
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 8, n_rows)
    X = 0.7 * rng.random((8, COLUMNS))[classes] + 0.3 * rng.random((n_rows, COLUMNS))
    y = X[:, :3] if name in ("HeteroassociativeMemory", "Instar", "Outstar") else classes
    if name == "RecurrentFuzzyPerceptron":
        y = X[:, 0] >= 0.5
    if "Regressor" in name:
        y = X[:, 0] * X[:, 1] + X[:, 2]
    if name == "LatticeImputer":
        X[rng.random(X.shape) < 0.05] = np.nan
    if name in ("ART1", "HopfieldNetwork", "KernelMemory"):
        X = (X > 0.5).astype(float)
    if name == "KernelMemory":
        X[:16, :16] = np.eye(16)
    if name == "HopfieldNetwork":
        X = 2 * X - 1
    model = getattr(lattinet, name.partition("(")[0])(**PARAMETERS.get(name, {}))
    stored = slice(STORED.get(name))
    apply = next(each for each in ("recall", "predict", "transform") if hasattr(model, each))
    return lambda: getattr(model.fit(X[stored], y[stored]), apply)(X)


def seconds(call):
    """The best of three runs, or one run of a slow job."""
    first = timeit.timeit(call, number=1)
    return first if first > 0.2 else min(timeit.repeat(call, number=1, repeat=3))


def peak(call):
    tracemalloc.start()
    call()
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return used


def row(name):
    fewest = FEWER_ROWS.get(name, ROWS)
    jobs = [job(name, n_rows) for n_rows in (fewest, 10 * fewest)]
    jobs[0]()  # Load or compile its loops.
    little, much = map(peak, jobs)
    small, large = map(seconds, jobs)
    return (
        name,
        f"{fewest:,}",
        duration(small),
        duration(large),
        f"{large / small:.1f}x",
        f"{much / 1e6:.0f} MB",
        f"{much / little:.1f}x",
    )


def main(data=None):
    warnings.simplefilter("ignore")
    header = [
        "Model",
        "Rows",
        "Time",
        "At ten times the rows",
        "Time grows",
        "Peak memory",
        "Memory grows",
    ]
    print_table(f"Fit and apply, {COLUMNS} columns", header, map(row, MODELS))


if __name__ == "__main__":
    main()
