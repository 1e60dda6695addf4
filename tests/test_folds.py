"""Which rows are held out together."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lattinet._holdout import deal_folds, group_rows, hash_rows
from lattinet.columns import Encoder


def groups_of(X):
    encoder, encoded = Encoder.fit(X, "Model")
    return group_rows(encoded.values, encoder.features)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def series(memory):
    return lfilter([1], [1, -memory], normal(5000, 10), axis=0)


@pytest.mark.parametrize("width", [4, 20, 100])
@pytest.mark.parametrize(("copies", "noise"), [(2, 0), (10, 0), (2, 0.01), (40, 0.005)])
def test_duplicates_form_one_group_in_any_order(copies, noise, width):
    originals = np.random.default_rng(0).permutation(np.arange(500 * copies) % 500)
    groups = groups_of(normal(500, width)[originals] + noise * normal(len(originals), width))
    assert len(set(zip(originals, groups, strict=True))) <= 505
    assert groups.max() + 1 >= 490


def test_a_table_that_was_appended_to_itself():
    X = pd.DataFrame(normal(100, 5)).add_prefix("x").assign(name=np.arange(100).astype(str))
    assert np.array_equal(groups_of(pd.concat([X] * 150)), np.arange(15_000) % 100)


def test_a_serial_number_does_not_hide_duplicates():
    groups = groups_of(np.c_[np.arange(900), np.tile(normal(300, 5), (3, 1))])
    assert np.array_equal(groups, np.arange(900) % 300)


@pytest.mark.parametrize(("memory", "least"), [(0.5, 16), (0.9, 64), (0.99, 256)])
def test_a_slow_series_is_cut_into_stretches(memory, least):
    groups = groups_of(series(memory))
    assert (np.diff(groups) >= 0).all()
    assert least <= np.bincount(groups)[0] <= 5000 // 16


def test_series_that_take_turns():
    turns = series(0.99).reshape(5, 1000, 10).transpose(1, 0, 2).reshape(-1, 10)
    assert groups_of(turns).max() < 30


def test_drift_under_noise_counts_when_the_rows_are_dated():
    X = pd.DataFrame(series(0.99) + 5 * normal(10, 5000).T).add_prefix("sensor")
    assert groups_of(X.assign(at=pd.date_range("2020", periods=5000, freq="min"))).max() < 30


def products():
    codes = np.random.default_rng(0).integers(300, size=6000)
    return (
        pd.DataFrame(normal(300, 3)[codes]).add_prefix("x").assign(product=[f"p{n}" for n in codes])
    )


@pytest.mark.parametrize(
    "X",
    [
        normal(20_000, 3),
        np.sort(normal(2000, 1), axis=0),
        np.repeat(5 * normal(3, 8), 500, axis=0) + normal(1500, 8),
        np.repeat(5 * normal(200, 8), 25, axis=0) + normal(5000, 8),
        np.repeat(5 * normal(100, 40), 25, axis=0) + normal(2500, 40),
        np.r_[np.zeros((500, 4)), normal(1000, 4)][normal(1500).argsort()],
        normal(5000, 6) > 0,
        products(),
        products()[["product"]],
    ],
    ids=[
        "plain",
        "sorted",
        "3 groups",
        "200 groups",
        "far groups",
        "at rest",
        "bits",
        "products",
        "one category",
    ],
)
def test_rows_that_fresh_ones_will_resemble_stand_alone(X):
    assert groups_of(X).max() + 1 == len(X)


def test_folds_keep_groups_whole_and_spread_every_class():
    groups = np.arange(1000) // 5
    labels = np.select([groups == 0, groups % 10 == 1], [2, 1], 0)
    folds = deal_folds(groups, 4, np.random.default_rng(0), labels)
    assert (np.ptp(folds.reshape(-1, 5), axis=1)[1:] == 0).all()
    assert np.bincount(folds[labels == 1]).tolist() == [25] * 4
    assert set(folds[labels == 2]) == {0, 1, 2, 3}


def test_row_hashes_are_those_that_model_files_hold():
    rows = np.array([[1.5, 0.0, np.nan], [1.5, -0.0, -np.nan]])
    assert hash_rows(rows).tolist() == [2039071641112150016] * 2
    assert len(set(hash_rows(np.indices((2,) * 16).reshape(16, -1).T))) == 2**16
