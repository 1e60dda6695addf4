import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from lattinet import InputError, KohonenMap
from lattinet.competitive import _online
from tests.contract import assert_passes_checks
from tests.oracles import competitive as oracle

METRICS = ["euclidean", "cosine"]
GRIDS = ["square", "hexagonal"]


def sheet(n_rows, width):
    """A curved surface with a little noise, on which the search can skip most of a large map."""
    rng = np.random.default_rng(0)
    angles = rng.random((n_rows, 2)) @ rng.normal(size=(2, width))
    return 1 + np.sin(2 * angles) + rng.normal(0, 0.02, (n_rows, width))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    ("shape", "radius"),
    [((1, 1), 1), ((1, 7), 2), ((5, 3), 0), ((6, 9), 3), ((19, 17), 4), ((9, 20), 0)],
)
def test_partial_fit_carries_on_the_schedule_as_the_oracle_does(metric, grid, shape, radius):
    X = sheet(1100, 5)
    model = KohonenMap(
        shape, metric=metric, grid=grid, radius=radius, n_steps=1000, shuffle=False, random_state=0
    )
    start = model.partial_fit(X[:400]).weights_
    model.partial_fit(X[400:401]).partial_fit(X[401:])
    left = np.maximum(0, 1 - np.arange(400, 1100) / 1000)
    last_radius = min(radius, model.final_radius)
    rates = model.final_learning_rate * (1 - left) + model.learning_rate * left
    radii = last_radius + (radius - last_radius) * left**2
    places = oracle.positions(shape, grid)
    expected = oracle.train_map(start, X[400:], places, rates, radii, metric)
    assert_allclose(model.weights_, expected, atol=1e-10)
    assert model.n_steps_ == model.hits_.sum() == 1100


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("shape", [(5, 7), (6, 1), (3, 2)])
def test_one_metric_governs_every_method(metric, grid, shape):
    X = np.random.default_rng(0).normal(size=(120, 4)) * [1, 2, 3, 4]
    model = KohonenMap(shape, metric=metric, grid=grid, random_state=0).fit(X)
    weights, places = model.weights_, oracle.positions(shape, grid)
    distances = np.array([oracle.distances(row, weights, metric) for row in X])
    assert_allclose(model.positions_, places)
    assert_allclose(model.transform(X), distances, atol=1e-12)
    assert_array_equal(model.predict(X), distances.argmin(axis=1))
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(model.quantization_error(X), distances.min(axis=1).mean())
    assert model.topographic_error(X) == oracle.topographic_error(weights, X, places, metric)
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    around = [
        oracle.distances(unit, weights[(gaps > 0) & (gaps < 1.5)], metric).mean()
        for unit, gaps in zip(weights, apart, strict=True)
    ]
    assert_allclose(model.u_matrix(), np.reshape(around, shape))


def test_with_no_radius_only_the_winner_moves():
    X = load_digits().data
    model = KohonenMap((4, 5), grid="hexagonal", radius=0, random_state=0).fit(X)
    before, winner = model.weights_, model.predict(X[:1])
    moved = (model.partial_fit(X[:1]).weights_ != before).any(axis=1)
    assert_array_equal(np.flatnonzero(moved), winner)


@pytest.mark.parametrize("seed", range(5))
def test_winner_takes_all_finds_each_cluster(seed):
    X, y = make_blobs([300, 20, 100, 40, 200], 6, cluster_std=0.3, random_state=seed)
    model = KohonenMap((1, 5), radius=0, random_state=seed).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.99


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
@pytest.mark.parametrize("options", [{}, {"radius": 0}, {"metric": "cosine", "grid": "hexagonal"}])
@pytest.mark.filterwarnings("ignore:Column .* of the variance")
def test_no_dead_units_on_unscaled_data(load, options):
    X = load().data
    model = KohonenMap(random_state=0, **options).fit(X)
    assert_array_equal(model.hits_, np.bincount(model.predict(X), minlength=100))
    # With under two rows a unit, an idle unit's neighbours may have none to spare.
    assert np.count_nonzero(model.hits_) >= (100 if len(X) >= 200 else 98)


@pytest.mark.parametrize(
    ("side", "quantization", "topographic"), [(10, 1.262, 0.032), (20, 1.052, 0.032)]
)
def test_the_digits_map_is_as_good_as_numbasoms(side, quantization, topographic):
    X = load_digits().data / 16
    model = KohonenMap((side, side), random_state=0).fit(X)
    assert model.quantization_error(X) <= quantization
    assert model.topographic_error(X) <= topographic + 0.02


@pytest.mark.parametrize("batch", [1, 50])
def test_a_stream_of_small_batches_makes_a_good_map(batch):
    X = np.random.default_rng(0).random((3000, 2))
    model = KohonenMap((6, 6), random_state=0)
    for start in range(0, len(X), batch):
        model.partial_fit(X[start : start + batch])
    whole = KohonenMap((6, 6), random_state=0).fit(X)
    assert model.quantization_error(X) < 1.25 * whole.quantization_error(X)
    assert model.topographic_error(X) < 0.1


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-40, 0), (1e40, 0)])
def test_the_map_does_not_depend_on_origin_or_units(scale, shift):
    X = sheet(500, 4)
    plain = KohonenMap((13, 13), random_state=0).fit(X)
    moved = KohonenMap((13, 13), random_state=0).fit(X * scale + shift)
    error = moved.quantization_error(X * scale + shift) / scale
    assert_allclose(error, plain.quantization_error(X), rtol=1e-3)


def test_an_outlier_does_not_spoil_the_map():
    X = sheet(500, 4)
    plain = KohonenMap(random_state=0).fit(X)
    spoiled = KohonenMap(random_state=0).fit(np.vstack([X, np.full(4, 1e6)]))
    assert spoiled.quantization_error(X) < 1.25 * plain.quantization_error(X)


@pytest.mark.parametrize("radius", [None, 0])
@pytest.mark.parametrize("X", [[[3.0, 1.0]], [[0.0]] * 200, [[0.0], [1.0]] * 100])
def test_fewer_distinct_rows_than_units(X, radius):
    model = KohonenMap(radius=radius, random_state=0).fit(X)
    assert model.quantization_error(X) < 1e-6


def test_opposite_rows_cannot_cancel_a_cosine_unit():
    model = KohonenMap((1, 1), metric="cosine", learning_rate=0.5, final_learning_rate=0.5)
    assert abs(model.fit([[1.0], [-1.0]]).weights_) == 1


@pytest.mark.parametrize("radius", [None, 0])
def test_the_seed_alone_decides_the_model(radius, monkeypatch):
    X = load_digits().data

    def weights(seed, n_jobs):
        with threadpool_limits(n_jobs):
            model = KohonenMap((14, 14), 2, radius=radius, random_state=seed, n_jobs=n_jobs)
            return model.fit(X).partial_fit(X[:99]).weights_

    expected = weights(0, 1)
    monkeypatch.setattr(_online, "_ENTRIES_A_CALL", 10**7)
    assert_array_equal(weights(0, 3), expected)
    assert not np.array_equal(weights(1, 1), expected)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"metric": "cosine"}, [[1, 2], [0, 0]], "row 1: a row of zeros"),
        ({}, [[1], [1e200]], "row 1, column 0.*Rescale"),
        ({}, [[1e-200], [0]], "Rescale"),
        ({"shape": (10**5, 10**5)}, [[1]], "at most"),
    ],
)
def test_refusals(options, X, message):
    with pytest.raises(InputError, match=message):
        KohonenMap(**options).fit(X)


@pytest.mark.parametrize(
    "damage",
    [
        {"weights_": np.full((2, 1), np.nan)},
        {"weights_": np.zeros((3, 1)), "hits_": np.zeros(3, np.int64)},
        {"schedule_length_": 0},
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = KohonenMap((1, 2)).fit([[0], [1]])._export_state()
    with pytest.raises(InputError):
        KohonenMap((1, 2))._import_state(state | damage)


def test_estimator_checks():
    assert_passes_checks(KohonenMap((1, 3)))
