"""Pruning, and weights built tile by tile, give the dense answers."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

import lattinet
from lattinet import AutoassociativeMemory, HeteroassociativeMemory, merge
from lattinet._kernels.pruning import Pruned
from lattinet.errors import InputError
from lattinet.memory.morphological import _recall, _store


def patches(side, count):
    image = load_sample_image("china.jpg")[..., 1]
    return extract_patches_2d(image, (side, side), max_patches=count, random_state=0).reshape(
        count, -1
    )


@pytest.mark.parametrize("diagonal", [True, False])
@pytest.mark.parametrize("width", [400, 447, 513])
@pytest.mark.parametrize("kind", ["short", "ties", "far", "endless"])
def test_pruning_gives_the_dense_bits(kind, width, diagonal):
    rng = np.random.default_rng(width)
    rows = rng.integers(-3, 4, (60, width)).cumsum(axis=1).astype(np.int16)
    if kind == "short":
        rows[:, ::50] = rng.choice([-4095, 4095], rows[:, ::50].shape)
    else:
        rows = rows / 10 + (1e13 * rng.normal(size=width) if kind == "far" else 0)
    stored, probes = rows[:40], np.vstack([rows[30:], np.minimum(rows[:20], rows[40:])])
    weights = (stored[:, None] - stored[:, :, None]).min(axis=0)
    if kind == "endless":
        for array in (weights, probes):
            array[rng.random(array.shape) < 0.02] = -np.inf
        probes[rng.random(probes.shape) < 0.05] = np.nan
        probes[0], probes[1, 5], probes[2], probes[3, -1] = np.nan, np.inf, -np.inf, 1e300
        np.fill_diagonal(weights, 0)
    weights = weights if diagonal else weights[:, 5:75]
    pruned = Pruned(weights.shape, weights.dtype, lambda columns: weights[:, columns], diagonal)
    with np.errstate(invalid="ignore"):
        expected = np.fmax([np.fmax.reduce(z[:, None] + weights) for z in probes], -np.inf)
    assert np.array_equal(pruned.multiply(probes, True, 2), expected)
    assert np.array_equal(pruned.multiply(probes, False, 2), expected)


def test_pruning_is_chosen_only_where_it_skips_most_steps():
    walks = np.random.default_rng(0).normal(size=(200, 1500)).cumsum(axis=1)
    for stored, pays in ((walks, True), (walks[:1], False)):
        weights = AutoassociativeMemory().fit(stored).weights_.T
        pruned = Pruned(weights.shape, weights.dtype, lambda c, w=weights: w[:, c], True)
        assert pruned.pays(np.resize(stored, walks.shape).__getitem__, len(walks)) == pays


@pytest.mark.parametrize("held_bytes", [0, 2**30])
@pytest.mark.parametrize(
    ("algebra", "side", "scale"),
    [("difference", "W", 1), ("difference", "M", 0.1), ("log", "M", 1), ("complex", "W", 1 + 1j)],
)
@pytest.mark.parametrize("auto", [True, False])
def test_kept_rows_give_the_same_answers(
    monkeypatch, tmp_path, auto, algebra, side, scale, held_bytes
):
    X = patches(23, 12) * scale
    if scale == 0.1:
        X[::3, ::7] = np.nan
    Y, probes = X if auto else X[::-1, :300], np.minimum(X, X[::-1])

    def fit(rows):
        model = AutoassociativeMemory if auto else HeteroassociativeMemory
        return model(algebra, side, offset=2).fit(X[rows], Y[rows])

    dense, dense_part = fit(slice(None)), fit(slice(5))
    expected = dense.recall(probes)
    monkeypatch.setattr(_store, "DENSE_BYTES", 0)
    monkeypatch.setattr(_recall, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(_recall, "FEW_ROWS", 0)
    kept = merge(fit(slice(5)), fit(slice(5, 9))).partial_fit(X[9:], Y[9:])
    lattinet.save(kept, tmp_path / "kept.npz")
    assert kept.minima_ is None
    for memory in (
        kept,
        lattinet.load(tmp_path / "kept.npz"),
        merge(dense_part, fit(slice(5, None))),
    ):
        assert memory.recall(probes).tobytes() == expected.tobytes()
        assert np.array_equal(memory.weights_, dense.weights_)
    if algebra != "complex":
        assert np.array_equal(kept.noise_limit(Y), dense.noise_limit(Y))


def test_rows_give_way_to_a_matrix_once_they_outgrow_it(monkeypatch):
    monkeypatch.setattr(_store, "DENSE_BYTES", 0)
    X = patches(3, 20)
    memory = AutoassociativeMemory().fit(X[:4])
    assert memory.minima_ is None
    assert memory.partial_fit(X[4:]).kept_inputs_ is None
    assert np.array_equal(memory.recall(X), X)


def peak_of(call):
    call()
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_full_size_photographs_fit_in_little_memory():
    X = patches(256, 3)
    recalled, peak = peak_of(lambda: AutoassociativeMemory().fit(X).recall(X))
    assert np.array_equal(recalled, X)
    assert peak < 50e6
    with pytest.raises(InputError, match="would be 262,144 x 262,144"):
        _ = AutoassociativeMemory().fit(np.tile(X, 4)).weights_


def test_recall_takes_little_more_memory_than_its_result():
    X = np.random.default_rng(0).uniform(2, 50, (20_000, 200))
    memory = AutoassociativeMemory("log", n_jobs=2).fit(X[:100])
    assert peak_of(lambda: memory.recall(X))[1] < 1.5 * X.nbytes
