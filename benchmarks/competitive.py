"""Kohonen maps, adaptive resonance and stars, against their peers.

Run as `python -m benchmarks.competitive [SECTION ...]`.
"""

import io
import sys
from contextlib import redirect_stdout
from functools import partial

import numba
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from benchmarks.harness import duration, print_table, race
from lattinet import ART1, FuzzyART, FuzzyARTMAP, Instar, KohonenMap, Outstar

EPOCHS = 10


def datasets():
    """All in [0, 1], which is where numbasom starts its weights."""
    rng = np.random.default_rng(0)
    sets = {
        "iris": minmax_scale(load_iris().data),
        "cancer": minmax_scale(load_breast_cancer().data),
        "digits": load_digits().data / 16,
        "colours": rng.random((2000, 3)),
        "noise": rng.random((1000, 30)),
        "blobs": minmax_scale(make_blobs(500, 500, centers=30, cluster_std=4, random_state=0)[0]),
    }
    return {name: np.ascontiguousarray(X.clip(0, 1)) for name, X in sets.items()}


def shape_of(name, X):
    return f"{name}, {len(X):,} x {X.shape[1]}"


def map_errors(X, weights, side):
    """Quantization and topographic error, measured in the same way for every library."""
    distances = cdist(X, weights.reshape(side * side, -1))
    places = np.array(np.divmod(np.argsort(distances, axis=1)[:, :2], side))
    apart = np.abs(places[..., 0] - places[..., 1]).max(axis=0) > 1
    return distances.min(axis=1).mean(), apart.mean()


def train_ours(X, side, seed):
    return KohonenMap((side, side), EPOCHS, random_state=seed).fit(X).weights_


@numba.njit
def seed_numbasom(seed):
    np.random.seed(seed)


def train_numbasom(X, side, seed):
    from numbasom import SOM

    seed_numbasom(seed)
    with redirect_stdout(io.StringIO()):
        return SOM((side, side)).train(X, EPOCHS * len(X))


def train_minisom(X, side, seed):
    from minisom import MiniSom

    som = MiniSom(side, side, X.shape[1], sigma=min(3, side / 2), random_seed=seed)
    som.train(X, EPOCHS * len(X), random_order=True)
    return som.get_weights()


def map_row(name, X, side):
    trained = {trainer: [] for trainer in (train_ours, train_numbasom, train_minisom)}

    def train(trainer):
        trained[trainer].append(trainer(X, side, seed=len(trained[trainer])))

    calls = {trainer: partial(train, trainer) for trainer in trained}
    ours, *peers = race(calls, rounds=3, budget=1).values()
    errors = [
        np.mean([map_errors(X, weights, side) for weights in runs[:3]], axis=0)
        for runs in trained.values()
    ]
    return [
        shape_of(name, X),
        f"{side} x {side}",
        duration(ours),
        *(f"{seconds / ours:.1f}x" for seconds in peers),
        *(f"{quantization:.3f} / {topographic:.3f}" for quantization, topographic in errors),
    ]


def maps(title, cases):
    data = datasets()
    print_table(
        f"{title}: {EPOCHS} steps a row. Errors are quantization / topographic, over 3 seeds",
        ["Data", "Map", "Fit", "vs numbasom", "vs MiniSom", "Our errors", "numbasom", "MiniSom"],
        (map_row(name, data[name], side) for name, side in cases),
    )


def small_maps():
    cases = [("iris", 5), ("iris", 10), ("cancer", 10), ("digits", 5), ("digits", 10)]
    maps("Small Kohonen maps", [*cases, ("colours", 8), ("noise", 10), ("blobs", 8)])


def large_maps():
    maps("Large Kohonen maps", [("digits", 20), ("digits", 40), ("colours", 60), ("blobs", 20)])


def maps_with_gaps():
    X, y = load_wine(return_X_y=True)

    def purity(side, share, seed):
        rows = np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)
        units = KohonenMap((side, side), standardize=True, random_state=seed).fit_predict(rows)
        return sum(np.bincount(y[units == unit]).max() for unit in set(units)) / len(y)

    def cell(side, share):
        found = [purity(side, share, seed) for seed in range(10)]
        return f"{np.mean(found):.1%} ({min(found):.1%})"

    shares = (0, 0.15, 0.3)
    print_table(
        "Wines that have their unit's commonest cultivar: the mean of 10 seeds, and the worst",
        ["Map", *(f"{share:.0%} missing" for share in shares)],
        ([f"{side} x {side}", *(cell(side, share) for share in shares)] for side in (4, 6, 10)),
    )


def map_prediction():
    from minisom import MiniSom

    def row(name, X, side):
        ours, peer = (
            KohonenMap((side, side), random_state=0).fit(X),
            MiniSom(side, side, X.shape[1]),
        )
        calls = {"ours": lambda: ours.quantization_error(X), "peer": lambda: peer.quantization(X)}
        seconds = race(calls)
        ratio = f"{seconds['peer'] / seconds['ours']:.1f}x"
        return [shape_of(name, X), f"{side} x {side}", duration(seconds["ours"]), ratio]

    data, cases = datasets(), [("iris", 5), ("digits", 20), ("colours", 60), ("blobs", 20)]
    print_table(
        "Finding each row's winner",
        ["Data", "Map", "Time", "vs MiniSom"],
        (row(name, data[name], side) for name, side in cases),
    )


def art_row(name, X, ours, make_peer):
    """artlib makes one pass. Its time leaves out the complement coding that it needs first."""
    coded = np.hstack([X, 1 - X]) if isinstance(ours, FuzzyART) else X
    peer = make_peer().fit(coded)
    one_pass = type(ours)(ours.vigilance, max_epochs=1).fit(X)
    seconds = race(
        {
            "pass": lambda: one_pass.fit(X),
            "stable": lambda: ours.fit(X),
            "peer": lambda: make_peer().fit(coded),
            "predict": lambda: one_pass.predict(X),
            "peer predict": lambda: peer.predict(coded),
        },
        rounds=3,
        budget=1,
    )
    return [
        type(ours).__name__,
        shape_of(name, X),
        f"{one_pass.n_categories_} / {len(peer.W)}",
        duration(seconds["pass"]),
        f"{seconds['peer'] / seconds['pass']:.1f}x",
        f"{seconds['peer'] / seconds['stable']:.1f}x ({ours.n_epochs_} passes)",
        f"{seconds['peer predict'] / seconds['predict']:.1f}x",
    ]


def resonance():
    from artlib.optimized.backends.cpp.ART1 import ART1 as PeerART1
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as PeerFuzzyART

    def rows():
        data = datasets()
        for name, rho in [("digits", 0.05), ("digits", 0.2), ("blobs", 0.1), ("noise", 0.1)]:
            # artlib's vigilance test differs from the paper's, so match the number of categories.
            bits = (data[name] > 0.5).astype(np.int16)
            wanted = len(PeerART1(rho, 2.0).fit(bits).W)
            models = [ART1(level, max_epochs=1).fit(bits) for level in np.linspace(0, 1, 101)]
            level = min(models, key=lambda model: abs(model.n_categories_ - wanted)).vigilance
            yield art_row(name, bits, ART1(level), lambda rho=rho: PeerART1(rho, 2.0))
        for name, rho in [
            ("iris", 0.8),
            ("digits", 0.5),
            ("digits", 0.8),
            ("colours", 0.9),
            ("blobs", 0.7),
        ]:
            yield art_row(
                name, data[name], FuzzyART(rho), lambda rho=rho: PeerFuzzyART(rho, 1e-3, 1.0)
            )

    print_table(
        "Adaptive resonance, against one pass of artlib's C++ back end",
        [
            "Model",
            "Data",
            "Categories, ours / artlib",
            "One pass",
            "vs artlib",
            "Until stable",
            "Predict",
        ],
        rows(),
    )


def labelled():
    return {
        "wine": load_wine(return_X_y=True),
        "cancer": load_breast_cancer(return_X_y=True),
        "digits": load_digits(return_X_y=True),
        "blobs": make_blobs(20_000, 10, centers=10, cluster_std=4, random_state=0),
    }


def artmap():
    from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP as Peer

    def row(name, X, y, vigilance):
        X, fresh, y, truth = train_test_split(minmax_scale(X).clip(0, 1), y, random_state=0)
        coded, coded_fresh = (np.hstack([rows, 1 - rows]) for rows in (X, fresh))
        ours = FuzzyARTMAP(vigilance, max_epochs=1, n_jobs=1).fit(X, y)
        peer, stable = Peer(vigilance, 1e-3, 1.0).fit(coded, y), FuzzyARTMAP(vigilance).fit(X, y)
        seconds = race(
            {
                "fit": lambda: ours.fit(X, y),
                "peer fit": lambda: Peer(vigilance, 1e-3, 1.0).fit(coded, y),
                "predict": lambda: ours.predict(fresh),
                "peer predict": lambda: peer.predict(coded_fresh),
            },
            rounds=3,
            budget=1,
        )
        return [
            *(shape_of(name, X), vigilance, f"{ours.n_categories_} / {len(peer.module_a.W)}"),
            f"{np.mean(ours.predict(fresh) == peer.predict(coded_fresh)):.1%}",
            *(f"{model.score(fresh, truth):.1%}" for model in (ours, stable)),
            duration(seconds["fit"]),
            *(f"{seconds[f'peer {verb}'] / seconds[verb]:.1f}x" for verb in ("fit", "predict")),
        ]

    header = ["Data", "Vigilance", "Categories, ours / artlib", "Same answers", "Accuracy"]
    print_table(
        "One pass of fuzzy ARTMAP, against artlib's C++ back end",
        [*header, "Accuracy once stable", "Fit", "vs artlib", "Predict"],
        (row(name, *data, level) for name, data in labelled().items() for level in (0.0, 0.75)),
    )


def clusters():
    def row(name, tables):
        found = []
        for seed, (X, y) in enumerate(tables, 100):
            som = KohonenMap(standardize=True, random_state=seed).fit(X)
            units = som.cluster_units()
            found.append([units.max() == y.max(), adjusted_rand_score(y, units[som.labels_])])
        right, agreement = np.mean(found, axis=0)
        return [name, f"{right:.0%}", f"{agreement:.2f}"]

    def blobs(width, spread):
        return [
            make_blobs(500, width, centers=2 + i % 7, cluster_std=spread, random_state=100 + i)
            for i in range(21)
        ]

    real = {"wine": load_wine, "cancer": load_breast_cancer, "iris": load_iris}
    tables = {name: [load(return_X_y=True)] * 20 for name, load in real.items()}
    tables |= {f"2 to 8 blobs, {n} columns": blobs(n, s) for n, s in [(2, 0.6), (6, 2), (20, 4)]}
    print_table(
        "The clusters of a standardised 10 x 10 map",
        ["Data", "As many as there are classes", "Adjusted Rand index"],
        (row(*pair) for pair in tables.items()),
    )


def numpy_star(X, Y, rate, n_epochs, outstar):
    weights = np.zeros((Y.shape[1], X.shape[1]))
    for _ in range(n_epochs):
        for inputs, activity in zip(X, Y[:, :, None], strict=True):
            if outstar:
                weights += (rate * inputs) * (activity - weights)
            else:
                weights += (rate * activity) * (inputs - weights)
    return weights


def stars():
    def row(star, n_rows, n_inputs, n_outputs):
        rng = np.random.default_rng(0)
        X, Y = rng.random((n_rows, n_inputs)), rng.random((n_rows, n_outputs))
        expected = numpy_star(X, Y, 0.001, 1, star is Outstar)
        np.testing.assert_allclose(star(0.001, 1).fit(X, Y).weights_, expected)
        cells = [star.__name__, f"{n_rows:,} x {n_inputs} to {n_outputs}"]
        for n_epochs in (1, EPOCHS):
            calls = {
                "ours": lambda n=n_epochs: star(0.001, n).fit(X, Y),
                "peer": lambda n=n_epochs: numpy_star(X, Y, 0.001, n, star is Outstar),
            }
            seconds = race(calls, rounds=3, budget=1)
            cells += [duration(seconds["ours"]), f"{seconds['peer'] / seconds['ours']:.0f}x"]
        return cells

    shapes = [(10_000, 4, 3), (5000, 64, 10), (500, 256, 256)]
    print_table(
        "Stars, against a NumPy loop over the rows",
        [
            "Model",
            "Rows x inputs to outputs",
            "1 epoch",
            "vs NumPy",
            f"{EPOCHS} epochs",
            "vs NumPy",
        ],
        (row(star, *shape) for shape in shapes for star in (Instar, Outstar)),
    )


SECTIONS = [
    small_maps,
    large_maps,
    maps_with_gaps,
    map_prediction,
    resonance,
    artmap,
    clusters,
    stars,
]


def main(data=None, only=()):
    for section in SECTIONS:
        if not only or section.__name__ in only:
            section()


if __name__ == "__main__":
    main(only=sys.argv[1:])
