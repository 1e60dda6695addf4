"""RobustMemory beside nearest neighbours: what it restores, what it recognises, and how fast."""

import numpy as np
import skimage.data
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import damages
from benchmarks.harness import duration, print_table, race
from lattinet import RobustMemory

# A modern Hopfield network at a low temperature returns the nearest pattern by cosine.
PEERS = {"Manhattan": "cityblock", "Euclidean": "euclidean", "Modern Hopfield": "cosine"}
OTHER_PHOTOGRAPHS = "astronaut camera coffee chelsea coins rocket brick moon".split()  # noqa: SIM905


def other_patches(n_patches, side, rng):
    photographs = [getattr(skimage.data, name)() for name in OTHER_PHOTOGRAPHS]
    return damages.patches(photographs, n_patches, side, rng)


def peer_distances(X, Z, metric, scale):
    """Peers see the column's mean in a missing cell."""
    return cdist(np.where(np.isnan(Z), X.mean(axis=0), Z) / scale, X / scale, metric)


def accuracy(title, X, kinds, *, n_probes=100, tolerance=1e-9, standardise=False):
    rng, memory = np.random.default_rng(1), RobustMemory().fit(X)
    scale = X.std(axis=0) if standardise else 1

    def rows():
        scores = []
        for name, damage in kinds.items():
            clean = X[rng.integers(len(X), size=n_probes)]
            Z = damage(clean, rng)
            found = [memory.identify(Z)[0]]
            found += [
                peer_distances(X, Z, metric, scale).argmin(axis=1) for metric in PEERS.values()
            ]
            errors = np.sqrt(np.mean((X[np.array(found)] - clean) ** 2, axis=2))
            recalled = np.sqrt(np.mean((memory.recall(Z) - clean) ** 2, axis=1))
            scores.append(100 * np.mean(np.vstack([recalled, errors]) < tolerance, axis=1))
            yield [name, *(f"{score:.0f}" for score in scores[-1])]
        yield ["**Mean**", *(f"**{score:.1f}**" for score in np.mean(scores, axis=0))]

    print_table(f"{title}: right, %", ["Damage", "RobustMemory", '`"nearest"`', *PEERS], rows())


def images():
    rng = np.random.default_rng(0)
    for source, X in {
        "scikit-learn's": damages.sample_patches(1000, 24, rng),
        "scikit-image's": other_patches(1000, 24, rng),
    }.items():
        title = f"1,000 patches of 24 x 24 from {source} photographs"
        accuracy(f"{title}, 15 standard kinds", X, damages.STANDARD, n_probes=200, tolerance=0.02)
        accuracy(f"{title}, further kinds", X, damages.FURTHER, tolerance=0.02)


def other_data():
    rng = np.random.default_rng(0)
    accuracy("30 images of 256 x 256", other_patches(30, 256, rng), damages.STANDARD, n_probes=10)
    accuracy("Digits, 1,797 x 64", load_digits().data / 16, damages.STANDARD)
    for title, load in ("Wine", load_wine), ("Breast cancer", load_breast_cancer):
        title = f"{title}, with the peers' columns standardised"
        accuracy(title, load().data, damages.TABULAR, standardise=True)
    accuracy("500 random patterns of 200 bits", rng.integers(2, size=(500, 200)), damages.BINARY)


def recognition():
    rng = np.random.default_rng(0)
    sets = {
        "Patches": (other_patches(1200, 24, rng), damages.STANDARD),
        "Digits": (rng.permutation(load_digits().data / 16), damages.STANDARD),
        "Breast cancer": (rng.permutation(load_breast_cancer().data), damages.TABULAR),
    }

    def rows():
        for name, (X, kinds) in sets.items():
            stored, truth = X[:-100], np.arange(200) < 100
            scale = X.std(axis=0) if kinds is damages.TABULAR else 1
            memory, scores = RobustMemory().fit(stored), []
            for damage in kinds.values():
                Z = damage(X[-200:], rng)
                evidence = memory.identify(Z)[1]
                distance = peer_distances(stored, Z, "cityblock", scale).min(axis=1)
                claims = np.mean(evidence[truth] > 0), np.mean(evidence[~truth] > 0)
                scores.append([*claims, *(roc_auc_score(truth, s) for s in (evidence, -distance))])
            yield [name, *(f"{100 * score:.1f}" for score in np.mean(scores, axis=0))]

    header = ["Data", "Stored, replaced", "Never stored, replaced", "AUC", "Manhattan's AUC"]
    print_table("Damaged probes, stored or not: mean over the kinds of damage, %", header, rows())


def speed():
    rng = np.random.default_rng(0)
    cases = [
        (damages.sample_patches(1000, 24, rng), damages.STANDARD, 40),
        (damages.sample_patches(100, 24, rng), damages.STANDARD, 40),
        (damages.sample_patches(10_000, 24, rng), damages.STANDARD, 8),
        (damages.sample_patches(100, 256, rng), damages.STANDARD, 4),
        (load_digits().data / 16, damages.STANDARD, 100),
        (load_wine().data, damages.TABULAR, 100),
        (rng.normal(size=(50_000, 10)), damages.TABULAR, 100),
    ]

    def row(X, kinds, each):
        Z = np.vstack([damage(X[:each], rng) for damage in kinds.values()])
        filled = np.where(np.isnan(Z), X.mean(axis=0), Z)
        peer = NearestNeighbors(n_neighbors=1, metric="manhattan", algorithm="brute")
        ours, theirs = race(
            {
                "ours": lambda: RobustMemory().fit(X).identify(Z),
                "peer": lambda: peer.fit(X).kneighbors(filled),
            },
            budget=2,
        ).values()
        shape = f"{len(X):,} x {X.shape[1]:,}"
        return [shape, f"{len(Z):,}", duration(ours), duration(theirs), f"{ours / theirs:.2f}"]

    header = ["Stored", "Probes", "RobustMemory", "scikit-learn, Manhattan", "Ours over theirs"]
    print_table("Fit and recall, over a mix of damage", header, (row(*case) for case in cases))


def main(data=None):
    images()
    other_data()
    recognition()
    speed()


if __name__ == "__main__":
    main()
