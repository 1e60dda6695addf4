"""Tables with free text, beside a tuned logistic regression on TF-IDF."""

import inspect
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import lattinet
from benchmarks.harness import duration, print_table, race

LATIN, CHINESE = "abcdefghijklmnopqrstuvwxyz", [chr(0x4E00 + at) for at in range(800)]
PACKAGES = "special", "stats", "signal", "linalg", "optimize", "ndimage", "interpolate", "spatial"


def generated(n_rows, n_words, letters=LATIN, seed=1):
    """Words by Zipf's law, of which 30 move the odds, beside a number that does too."""
    rng, (gap, lengths) = (
        np.random.default_rng(seed),
        (" ", (3, 9)) if letters == LATIN else ("", (1, 4)),
    )
    words = np.array(
        ["".join(rng.choice(list(letters), n)) for n in rng.integers(*lengths, 20_000)], object
    )
    chances, effects = 1 / (np.arange(len(words)) + 3), np.zeros(len(words))
    effects[rng.choice(np.arange(10, 300), 30, replace=False)] = rng.normal(0, 2.5, 30)
    drawn = rng.choice(len(words), (n_rows, n_words), p=chances / chances.sum())
    odds, x = effects[drawn].sum(axis=1), rng.normal(size=n_rows)
    target = odds - odds.mean() + x + rng.logistic(size=n_rows) > 0
    return pd.DataFrame({"text": [gap.join(words[row]) for row in drawn], "x": x, "target": target})


def docstrings():
    """The opening of each docstring in some of SciPy's packages, with the package as the label."""
    rows = [
        (inspect.cleandoc(member.__doc__).partition("Parameters")[0][:400], package)
        for package in PACKAGES
        for name, member in inspect.getmembers(import_module(f"scipy.{package}"), callable)
        if member.__doc__ and not name.startswith("_")
    ]
    return pd.DataFrame(rows, columns=["text", "target"]).drop_duplicates("text")


def load_tables(data):
    paths = sorted(Path(data, "texts").glob("*.parquet")) if data else []
    return {path.stem: pd.read_parquet(path) for path in paths} | {
        "SciPy's docstrings †": docstrings(),
        "generated": generated(2000, 25),
        "generated, no spaces": generated(2000, 25, CHINESE),
    }


def tuned_peer(X):
    """Words, word pairs and runs of 2 to 4 letters. Each penalty starts from the last's fit."""
    numbers = list(X.select_dtypes("number"))
    readers = [
        (TfidfVectorizer(analyzer=analyzer, ngram_range=runs, sublinear_tf=True, min_df=2), name)
        for name in X.columns.difference(numbers)
        for analyzer, runs in (("word", (1, 2)), ("char_wb", (2, 4)))
        if analyzer != "word" or X[name].str.contains(" ").any()
    ]
    search = LogisticRegressionCV(
        Cs=[1, 3, 10, 30, 100, 300, 1000], cv=3, scoring="neg_log_loss", max_iter=300
    )
    return make_pipeline(make_column_transformer(*readers, (StandardScaler(), numbers)), search)


def measure(model, X, y, train, test):
    start = time.perf_counter()
    chances = model.fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
    seconds = time.perf_counter() - start
    return log_loss(y.iloc[test], chances), seconds


def compare(name, table):
    X, y, found = table.drop(columns="target"), table.target, []
    for split in StratifiedKFold(3, shuffle=True, random_state=1).split(X, y):
        ours = measure(lattinet.LatticeClassifier(random_state=0), X, y, *split)
        # The peer is several times as fast with a thread for each fold as with BLAS's threads.
        with threadpool_limits(1), parallel_config("threading", n_jobs=-1):
            found.append([*ours, *measure(tuned_peer(X), X.fillna(""), y, *split)])
    loss, seconds, peer_loss, peer_seconds = np.mean(found, axis=0)
    losses = f"{loss:.3f}", f"{peer_loss:.3f}", f"{loss / peer_loss:.2f}"
    return name, f"{len(X):,}", *losses, duration(peer_seconds), f"{peer_seconds / seconds:.1f}x"


def growth(n_rows):
    table = generated(n_rows, 200)
    X, start = table.drop(columns="target"), time.perf_counter()
    model = lattinet.LatticeClassifier(random_state=0).fit(X, table.target)
    seconds, row = time.perf_counter() - start, X.iloc[0].to_dict()
    one = race({"one": lambda: model.predict(row)}, budget=1)["one"]
    return f"{n_rows:,}", duration(seconds), duration(one)


def main(data=None):
    warnings.simplefilter("ignore")
    small = generated(300, 10)
    lattinet.LatticeClassifier().fit(small[["text", "x"]], small.target)  # Load the compiled loops.
    header = ["Table", "Rows", "Log loss", "TF-IDF's", "Ratio", "TF-IDF's time", "Our speed"]
    print_table(
        "Free text, by 3 folds", header, (compare(*each) for each in load_tables(data).items())
    )
    print_table("Texts of 200 words", ["Rows", "Fit", "Predict one"], map(growth, (1000, 10_000)))


if __name__ == "__main__":
    main(*sys.argv[1:])
