"""Algebras on a user's own scale."""

import copy
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_wine

import lattinet
from lattinet import AutoassociativeMemory, HeteroassociativeMemory, InputError, Scale, merge

ROOT = Scale(np.sqrt, np.square)
RECIPROCAL = Scale(lambda x: -1 / x, lambda y: -1 / y)
# Each maps the real line onto itself. The last two are far from 1, where a fixed tolerance fails.
WHOLE_LINE = {
    "arcsinh": Scale(np.arcsinh, np.sinh),
    "tiny": Scale(lambda x: 1e-20 * np.cbrt(x), lambda y: (1e20 * y) ** 3),
    "huge": Scale(lambda x: 1e20 * x**3, lambda y: np.cbrt(y / 1e20)),
}
sides = pytest.mark.parametrize("side", "WM")
scales = pytest.mark.parametrize("scale", WHOLE_LINE.values(), ids=WHOLE_LINE)


@sides
@scales
def test_recall_matches_the_formula(scale, side):
    X, Y, Z = np.random.default_rng(0).normal(0, 5, (3, 6, 4))
    learn, reduce = (np.min, np.max) if side == "W" else (np.max, np.min)
    for memory, targets in (HeteroassociativeMemory, Y), (AutoassociativeMemory, X):
        weights = learn(scale.encode(targets)[:, :, None] - scale.encode(X)[:, None], axis=0)
        fitted = memory(scale, side).fit(X, targets)
        assert_allclose(fitted.weights_, weights, rtol=1e-12)
        expected = scale.decode(reduce(weights + scale.encode(Z)[:, None], axis=2))
        assert_allclose(fitted.recall(Z), expected, rtol=1e-9)


@sides
@pytest.mark.parametrize("scale", [ROOT, RECIPROCAL, *WHOLE_LINE.values()])
def test_stored_rows_come_back_and_merge_bit_for_bit(scale, side):
    X = load_wine().data
    X[5, 2] = np.nan
    memory = AutoassociativeMemory(scale, side).fit(X)
    assert memory.recall(X).tobytes() == X.tobytes()
    merged = merge(clone(memory).fit(X[:50]), clone(memory).fit(X[50:99]).partial_fit(X[99:]))
    assert merged.weights_.tobytes() == memory.weights_.tobytes()


@sides
@scales
def test_diagnoses_and_noise_limits_agree_with_recall(scale, side):
    rng, sign, verdicts = np.random.default_rng(0), 1 if side == "W" else -1, []
    for _ in range(30):
        X = rng.integers(30, 90, (3, 4)) / 10
        memory = AutoassociativeMemory(scale, side).fit(X)
        Z = X + rng.choice([-0.7, 0, 0, 0, 0.7], X.shape)
        gaps = sign * (memory.recall(Z) - X)
        for record, gap in zip(memory.diagnose(Z, X), gaps, strict=True):
            assert record.recalled == np.all(np.abs(gap) < 1e-9)
            assert bool(record.past_limit) == np.any(gap > 1e-9)
            verdicts.append(record.recalled)
        assert all(record.recalled for record in memory.diagnose(memory.noise_limit(X), X))
    assert 0.1 < np.mean(verdicts) < 0.9


def test_the_logarithm_gives_fmam():
    X, Z = np.random.default_rng(0).random((2, 5, 6))
    ours, theirs = (
        AutoassociativeMemory(a, offset=1).fit(X) for a in (Scale(np.log, np.exp), "FMAM")
    )
    assert_allclose(ours.recall(Z), theirs.recall(Z), rtol=1e-12)
    assert "because log(x" in ours.explain(Z)[0].reason


@pytest.mark.parametrize(
    ("scale", "words"),
    [
        (Scale(np.negative, np.negative), "not increasing: encode takes -1 to 1, but 2 to -2"),
        (Scale(np.arcsinh, np.exp), "does not invert its encode: -1 comes back as 0.41"),
        (Scale(lambda x: x.clip(max=3), np.positive), "4 comes back as 3"),
        (ROOT, "row 1, column 0: -1 is outside the scale"),
        (Scale(math.atan, math.tan), "encode failed on an array.*np.vectorize"),
        (Scale(np.positive, np.sum), "decode failed on an array"),
        (np.sqrt, "It must be one of .*, or a Scale"),
    ],
)
def test_what_is_no_scale_on_the_data_is_refused(scale, words):
    with pytest.raises(InputError, match=words):
        AutoassociativeMemory(scale).fit([[2, 3], [-1, 4]])


def test_later_rows_are_checked_against_earlier_ones():
    memory = AutoassociativeMemory(RECIPROCAL).fit([[2, 3]])
    for verb in memory.partial_fit, memory.recall:
        with pytest.raises(InputError, match="not increasing"):
            verb([[-2, -3]])


def test_nothing_past_the_range_of_a_scale_is_decoded():
    # sqrt(y) would be -2, whose square is 4, and -1 / y would be 0.4, whose inverse is negative.
    for scale, x, z in (ROOT, 16, 1), (RECIPROCAL, 0.5, 2):
        with pytest.raises(InputError, match="row 0: the recall of 'y' is past the scale's range"):
            HeteroassociativeMemory(scale).fit([[x]], [1]).recall([[z]])
    assert HeteroassociativeMemory(RECIPROCAL).fit([[2]], [1]).noise_limit([9]) == np.inf


def test_only_the_same_scale_merges():
    X = [[1, 4], [9, 16]]
    memory = AutoassociativeMemory(ROOT).fit(X)
    assert merge(memory, AutoassociativeMemory(Scale(lambda x: np.sqrt(x), np.square)).fit(X))
    for other in RECIPROCAL, "difference":
        with pytest.raises(InputError, match="Memory 2 has algebra"):
            merge(memory, AutoassociativeMemory(other).fit(X))


def test_save_says_why_it_cannot_and_pickle_works(tmp_path):
    memory = AutoassociativeMemory(ROOT).fit([[4, 16], [9, 25]])
    with pytest.raises(InputError, match=r"a model file holds no code.*pickle"):
        lattinet.save(memory, tmp_path / "memory")
    assert not list(tmp_path.iterdir())
    for other in pickle.loads(pickle.dumps(memory)), copy.deepcopy(memory):
        assert other.recall([[36, 0]]).tolist() == [[36, 64]]
