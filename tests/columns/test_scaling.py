"""Scaled numbers, indicators and moments, against NumPy."""

import numpy as np
import pytest

from lattinet.columns.scaling import (
    LEVEL,
    LINEAR,
    LOOKUP,
    MISSING,
    N_KNOTS,
    RANKED,
    SQUASHED,
    Input,
    Moments,
    Scaling,
    common_levels,
)
from lattinet.errors import InputError


def every_kind():
    rng = np.random.default_rng(0)
    kinds = LINEAR, SQUASHED, RANKED, RANKED, MISSING, LEVEL, LOOKUP, LOOKUP
    inputs = [Input(int(kind >= MISSING), kind, 2, 0.5, 3.0, 0.25, 2.0) for kind in kinds]
    knots, lookups = np.sort(rng.normal(size=(2, N_KNOTS))), rng.random((2, 3))
    x, codes = 2 * rng.normal(size=150), rng.choice([np.nan, -1, 0, 1, 2], 150)
    x[::7] = np.nan
    return Scaling.from_inputs(inputs, knots, lookups), x, codes


@pytest.mark.parametrize("keep_gaps", [False, True])
def test_each_kind_of_input(keep_gaps):
    scaling, x, codes = every_kind()
    known = np.nan_to_num(codes).astype(int)
    raw = [
        x,
        np.arcsinh((x - 0.5) / 3),
        *(np.interp(x, knots, np.arange(N_KNOTS)) for knots in scaling.knots),
        np.isnan(codes),
        np.where(np.isnan(codes) & keep_gaps, np.nan, codes == 2),
        *(np.where(codes >= 0, lookup[known], np.nan) for lookup in scaling.lookups),
    ]
    expected = ((np.array(raw) - 0.25) / 2).clip(-20, 20)
    found = scaling.of(np.c_[np.where(x == x, x, np.inf), codes], 20, keep_gaps=keep_gaps)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected if keep_gaps else np.nan_to_num(expected), atol=1e-5)


def test_squashing_is_accurate_at_every_magnitude():
    x = np.geomspace(1e-20, 1e140, 5000)
    x = np.r_[-x, 0, x]
    found = Scaling.from_inputs([Input(0, SQUASHED)]).of(x[:, None], np.inf, np.float64)[0]
    assert found == pytest.approx(np.arcsinh(x), rel=1e-13, abs=1e-13)


@pytest.mark.parametrize("keep_gaps", [False, True])
def test_standardized_inputs_have_no_mean_and_a_unit_deviation(keep_gaps):
    scaling, x, codes = every_kind()
    values = np.c_[np.nan_to_num(x), codes]
    scaling = scaling.standardized(values, keep_gaps=keep_gaps)
    found = scaling.of(values, 99, keep_gaps=keep_gaps)[: None if keep_gaps else 6]
    assert np.nanmean(found, axis=1) == pytest.approx(0, abs=1e-5)
    assert np.nanstd(found, axis=1) == pytest.approx(1, abs=1e-5)
    assert Scaling.from_inputs(scaling.inputs()).inputs() == scaling.inputs()


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_moments_take_weights_as_copies_and_join(size):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(5, 2, (60, 3)), rng.integers(0, 4, 60)
    rows[::5, 1], rows[:, 2] = np.nan, 0.1
    copies = rows.repeat(weights, axis=0)
    halves = Moments.of(size * copies[:20]).joined(Moments.of(size * copies[20:]))
    for found in Moments.of(size * rows, weights), halves:
        assert found.counts.tolist() == (copies == copies).sum(axis=0).tolist()
        assert found.means / size == pytest.approx(np.nanmean(copies, axis=0))
        assert found.deviations / size == pytest.approx(np.nanstd(copies, axis=0))
        assert found.deviations[2] == 0
    assert not np.any(Moments.of(np.full((4, 2), np.nan)))


def test_common_levels():
    codes = np.array([3, 3, 3, 0, 0, 1, -1, -1, -1, -1, np.nan])
    assert common_levels(codes).tolist() == [3, 0, 1]
    assert common_levels(codes, 1).tolist() == [3]
    assert common_levels(codes, fewest=2).tolist() == [3, 0]
    assert common_levels(codes, weights=np.arange(11.0)).tolist() == [0, 1, 3]
    assert common_levels(codes[6:]).tolist() == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("columns", 2), ("columns", -1), ("kinds", 6), ("kinds", RANKED), ("codes", 3), ("scales", 0)],
)
def test_a_damaged_scaling_is_refused(name, value):
    scaling = every_kind()[0]
    scaling.check([0, 3])
    getattr(scaling, name)[5] = value
    with pytest.raises(InputError, match="impossible"):
        scaling.check([0, 3])
