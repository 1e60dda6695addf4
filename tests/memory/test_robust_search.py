"""The compiled search against its plain-loop oracle."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from benchmarks import damages
from lattinet.memory.robust._index import Index
from lattinet.memory.robust._search import search
from tests.oracles import robust as oracle

_PICTURES = damages.STANDARD | damages.FURTHER | {"a stranger": lambda X, rng: X[:, ::-1]}
# Float32's rounding would decide the first one's score, and ties the second one's shortlist.
del _PICTURES["times 255"], _PICTURES["gain 1.8, clipped"]
_NOISY = damages.TABULAR["Gaussian, 0.1 deviations"]
_TABLES = damages.TABULAR | {
    "gain 1.3": lambda X, rng: 1.3 * _NOISY(X, rng),
    "noise, and most cells wild": damages.chain(_NOISY, damages.replace(0.6, damages.uniform)),
    "gain and offset": lambda X, rng: 1.2 * _NOISY(X, rng) + 0.5,
    "a stranger": lambda X, rng: np.sqrt(X * X[::-1]),
}


def _compare(X, Z, shape):
    """Give the kinds of damage that won, after checking every result."""
    book = Index(X).book
    place, constants = book.columns.argsort(), book.cells.copy()
    constants["column"] = book.columns
    stored, probes = (book.standardised(rows)[:, place].astype(float) for rows in (X, Z))
    results, disagreements = search(book, Z), []
    for row, (found, probe) in enumerate(zip(results, probes, strict=True)):
        wanted = oracle.search(stored, probe, constants, shape)
        # The loops' exp is good to 2e-4, and a float32 rounds the narrowest intervals.
        size, slack = len(wanted.shortlist), 0.35 + 5e-4 * abs(wanted.scores.max())
        if not (
            found["shortlist"][:size].tolist() == wanted.shortlist
            and found["kind"] == wanted.kind
            and np.allclose(found["scores"][:size], wanted.scores, rtol=0, atol=slack)
            and np.isclose(found["evidence"], wanted.evidence, rtol=0, atol=slack)
        ):
            disagreements.append((row, found, wanted))
    assert not disagreements
    return set(results["kind"])


@pytest.mark.parametrize(("n_patterns", "side"), [(6, 16), (12, 10), (40, 14), (260, 20)])
def test_the_result_on_pixels(n_patterns, side):
    rng = np.random.default_rng(0)
    X = damages.sample_patches(n_patterns, side, rng)
    kinds = list(_PICTURES.values())[:: 1 + 3 * (n_patterns > 100)]
    Z = np.vstack([damage(rng.permutation(X)[:2], rng)[:1] for damage in kinds])
    assert len(_compare(X, Z, (side, side))) > (3 if n_patterns > 100 else 5)


@pytest.mark.parametrize("n_patterns", [6, 100])
def test_the_result_on_tables(n_patterns):
    rng = np.random.default_rng(0)
    X = load_breast_cancer().data[100 : 100 + n_patterns]
    Z = np.vstack([damage(X, rng)[:3] for damage in _TABLES.values()])
    assert _compare(X, Z, None) == set(range(5))
