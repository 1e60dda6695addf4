"""Maps of real tables: gaps, mixed units, and clusters of units."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import label
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.preprocessing import scale

import lattinet
from lattinet import InputError, KohonenMap
from lattinet._base.state import Saved
from lattinet.io.models import upgrade
from tests.contract import assert_passes_checks
from tests.oracles import competitive as oracle

WINE, CULTIVARS = load_wine(return_X_y=True)


def with_gaps(X, share=0.15, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize(("shape", "radius"), [((3, 4), 2), ((19, 17), 4), ((9, 20), 0)])
def test_a_row_finds_and_moves_units_on_the_columns_that_it_has(shape, radius):
    angles = np.random.default_rng(0).random((900, 2)) @ np.random.default_rng(1).normal(
        size=(2, 7)
    )
    X = with_gaps(np.sin(2 * angles))
    rates = {"learning_rate": 0.1, "final_learning_rate": 0.1}
    model = KohonenMap(shape, radius=radius, final_radius=radius, shuffle=False, **rates)
    start = model.set_params(random_state=0).partial_fit(X[:400]).weights_
    places = oracle.positions(shape, "square")
    expected = oracle.train_map(start, X[400:], places, [0.1] * 500, [radius] * 500, "euclidean")
    assert_allclose(model.partial_fit(X[400:]).weights_, expected, atol=1e-10)


@pytest.mark.parametrize("radius", [None, 0])
def test_every_method_measures_on_the_columns_present(radius):
    X = with_gaps(load_digits().data)  # More rows than one block holds.
    model = KohonenMap((13, 13), 1, radius=radius, random_state=0).fit(X)
    distances = nan_euclidean_distances(X, model.weights_)
    assert_allclose(model.transform(X), distances, atol=1e-5)
    assert_array_equal(model.predict(X), distances.argmin(axis=1))
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(model.quantization_error(X), distances.min(axis=1).mean())
    assert model.hits_.all()
    places = oracle.positions((13, 13), "square")
    expected = oracle.topographic_error(model.weights_, X[:200], places, "euclidean")
    assert model.topographic_error(X[:200]) == expected


@pytest.mark.parametrize("seed", range(5))
def test_wine_with_gaps_has_pure_units(seed):
    X = with_gaps(WINE, seed=seed)
    units = KohonenMap((8, 8), standardize=True, random_state=seed).fit_predict(X)
    assert sum(np.bincount(CULTIVARS[units == unit]).max() for unit in set(units)) >= 0.93 * len(X)


def test_an_empty_row_teaches_nothing_and_has_no_unit():
    X = with_gaps(scale(WINE))
    more = np.insert(X, 3, np.nan, axis=0)
    plain, model = (KohonenMap((3, 3), random_state=0).fit(rows) for rows in (X, more))
    assert_array_equal(model.weights_, plain.weights_)
    assert_array_equal([model.labels_, model.predict(more)], [np.insert(plain.labels_, 3, -1)] * 2)
    assert model.quantization_error(more) == plain.quantization_error(X)
    assert np.isnan(model.transform(more)[3]).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_standardize_gives_the_scaled_map_in_the_users_units(metric, tmp_path):
    X = np.column_stack([WINE, np.full(len(WINE), 1e9 + 0.1)])
    scaled = np.column_stack([scale(WINE), np.zeros(len(WINE))])
    plain = KohonenMap((4, 4), metric=metric, random_state=0).fit(scaled)
    lattinet.save(KohonenMap(**plain.get_params() | {"standardize": True}).fit(X), tmp_path / "map")
    model = lattinet.load(tmp_path / "map")
    assert_allclose(model.weights_[:, :-1], plain.weights_[:, :-1] * WINE.std(0) + WINE.mean(0))
    assert_allclose(model.transform(X), plain.transform(scaled), atol=1e-6)
    assert_allclose(model.u_matrix(), plain.u_matrix())
    assert_array_equal(model.cluster_units(3), plain.cluster_units(3))


def test_a_stream_is_standardised_by_all_its_rows():
    X, model = with_gaps(WINE), KohonenMap((3, 3), standardize=True, random_state=0)
    for rows in [WINE[:1], *np.array_split(X[1:], 60)]:
        model.partial_fit(rows)
    deviations = np.nanstd(np.vstack([WINE[:1], X[1:]]), axis=0)
    expected = nan_euclidean_distances(X / deviations, model.weights_ / deviations)
    assert_allclose(model.transform(X), expected)


@pytest.mark.parametrize("share", [0, 0.15])
def test_fit_names_a_column_that_decides_the_map(share):
    frame = load_wine(as_frame=True).data
    frame = frame.mask(np.isnan(with_gaps(WINE, share))) + 1e9
    with pytest.warns(UserWarning, match=r"'proline' holds 99% .*standardize=True"):
        KohonenMap((2, 2)).fit(frame)
    with warnings.catch_warnings(action="error"):
        KohonenMap((2, 2), standardize=True).fit(frame)
        for X in load_iris().data, WINE[:, :2], WINE[:, -1:], load_digits().data:
            KohonenMap((2, 2), 1).fit(X)


@pytest.mark.parametrize("options", [{}, {"grid": "hexagonal"}, {"radius": 0}])
def test_clusters_of_units_are_the_datas_clusters(options):
    X, y = make_blobs([300, 60, 100, 200], 6, cluster_std=0.5, random_state=1)
    model = KohonenMap(random_state=0, **options).fit(X * 1e-12)
    for clusters in model.cluster_units(4), model.cluster_units():
        assert adjusted_rand_score(y, clusters[model.labels_]) > 0.97


def test_wine_has_three_clusters():
    maps = [KohonenMap(standardize=True, random_state=seed).fit(WINE) for seed in range(10)]
    assert sum(each.cluster_units().max() == 2 for each in maps) >= 8


@pytest.mark.parametrize("n_distinct", [1, 2, 3])
def test_a_few_distinct_rows_are_each_a_cluster(n_distinct):
    model = KohonenMap((4, 4), random_state=0).fit(np.eye(3)[np.arange(30) % n_distinct])
    assert len(set(model.cluster_units()[model.labels_])) == n_distinct


def test_version_2_kept_sums_of_squares():
    model = KohonenMap((2, 2), standardize=True, random_state=0).fit(WINE)
    old = np.array([np.full(13, len(WINE)), WINE.mean(axis=0), len(WINE) * WINE.var(axis=0)])
    saved = upgrade(KohonenMap, 2, Saved({}, model._export_state() | {"moments_": old}))
    assert saved.state["moments_"] == pytest.approx(model.moments_)


def test_each_cluster_is_one_patch_and_they_are_numbered_in_order():
    model = KohonenMap((7, 9), 2, random_state=0).fit(load_digits().data)
    for n_clusters in 1, 12, 63:
        clusters = model.cluster_units(n_clusters)
        assert list(dict.fromkeys(clusters)) == list(range(n_clusters))
        for cluster in range(n_clusters):
            assert label((clusters == cluster).reshape(7, 9), np.ones((3, 3)))[1] == 1
    for n_clusters in 0, 64, 2.5:
        with pytest.raises(InputError, match="from 1 to 63"):
            model.cluster_units(n_clusters)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"metric": "cosine"}, [[1, 2], [np.nan, 1]], "row 1, column 0: NaN is a gap"),
        ({}, [[1, np.nan], [2, np.nan]], "'x1' has no values"),
    ],
)
def test_refusals(options, X, message):
    with pytest.raises(InputError, match=message):
        KohonenMap(**options).fit(X)


@pytest.mark.parametrize("moments", [None, np.zeros((3, 1)), np.full((3, 1), np.nan)])
def test_damaged_moments_are_refused(moments):
    model = KohonenMap((1, 2), standardize=True).fit([[0], [1]])
    with pytest.raises(InputError, match=r"deviations|moments_"):
        model._import_state(model._export_state() | {"moments_": moments})


def test_estimator_checks():
    assert_passes_checks(KohonenMap((1, 3), standardize=True))
