"""The morphological memories on real data, on bad data, and as estimators."""

import copy
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import lattinet
from lattinet import AutoassociativeMemory, HeteroassociativeMemory, merge
from lattinet._base.model import Provenance
from lattinet._spelling import Notation
from lattinet.errors import InputError
from tests.contract import InDomain, assert_passes_checks

every_memory = pytest.mark.parametrize(
    ("algebra", "side"), [(a, s) for a in ("difference", "ratio", "log") for s in "WM"]
)


@pytest.fixture(scope="module", params=["iris", "wine", "breast_cancer", "patches"])
def real(request):
    if request.param != "patches":
        return getattr(datasets, f"load_{request.param}")().data
    image = datasets.load_sample_image("china.jpg")[..., 1]
    return extract_patches_2d(image, (12, 12), max_patches=1500, random_state=0).reshape(1500, -1)


@every_memory
def test_real_rows_come_back_bit_for_bit_however_they_were_stored(real, algebra, side):
    def new(n_jobs=1):
        return AutoassociativeMemory(algebra, side, offset=2, n_jobs=n_jobs)

    memory, probes = new().fit(real), np.minimum(real, real[::-1])
    assert memory.recall(real).tobytes() == real.astype(float).tobytes()
    chunks = np.array_split(np.random.default_rng(0).permutation(real), [1, 40, 47])
    chunked = new()
    for chunk in chunks:
        chunked.partial_fit(chunk)
    merged = merge(*(new().fit(chunk) for chunk in chunks))
    for other in (chunked, merged, new(3).fit(real), new().fit(np.asfortranarray(real, float))):
        assert other.weights_.tobytes() == memory.weights_.tobytes()
        assert other.recall(probes).tobytes() == memory.recall(probes).tobytes()
    singly = np.vstack([memory.recall(probe[None]) for probe in probes[:30]])
    assert singly.tobytes() == memory.recall(probes)[:30].tobytes()


@pytest.mark.parametrize("side", "WM")
@pytest.mark.parametrize("reach", [255, 4095, 4096, 40_000, 2**51])
def test_whole_numbers_are_repaired_exactly(side, reach):
    rng = np.random.default_rng(0)
    X, Z = rng.choice([-reach, -1, 0, 7, reach], (2, 4, 9))
    learn, reduce = (np.min, np.max) if side == "W" else (np.max, np.min)
    expected = reduce(learn(X[:, :, None] - X[:, None], axis=0) + Z[:, None], axis=2)
    assert np.array_equal(AutoassociativeMemory(side=side).fit(X).recall(Z), expected)


def test_a_rule_that_holds_on_paper_moves_nothing():
    memory = AutoassociativeMemory().fit([[5.1, 3.5], [5.2, 3.6]])
    probes = np.array([[step + 16, step] for step in range(30, 90)]) / 10
    assert memory.explain(probes) == []


def test_missing_cells():
    X = [[1, 5, np.nan], [2, np.nan, 9], [np.nan, np.nan, np.nan]]
    memory = AutoassociativeMemory().fit(X)
    assert memory.weights_[1, 2] == memory.weights_[2, 1] == -np.inf
    assert np.array_equal(memory.recall([[np.nan, 0, 100]]), [[np.nan, 0, 100]], equal_nan=True)
    memory.set_params(fill_missing=True)
    assert np.array_equal(
        memory.recall([[1, np.nan, np.nan], X[2]]), [[1, 5, 8], X[2]], equal_nan=True
    )
    masked = np.ma.masked_equal([[1, -9, -9]], -9)
    assert memory.recall(masked).tolist() == [[1, 5, 8]]


class AutoInDomain(InDomain, AutoassociativeMemory):
    def into_domain(self, values):
        return 2 + np.abs(values)


class HeteroInDomain(InDomain, HeteroassociativeMemory):
    into_domain = AutoInDomain.into_domain

    def _read_targets(self, Y, *arguments, **options):
        return super()._read_targets(Y if Y is None else self._mapped(Y), *arguments, **options)


@pytest.mark.parametrize(
    "memory",
    [
        AutoassociativeMemory(),
        AutoassociativeMemory(side="M", fill_missing=True),
        HeteroassociativeMemory(),
        HeteroassociativeMemory("sum", "M", decode="round"),
        *(
            model(algebra)
            for model in (AutoInDomain, HeteroInDomain)
            for algebra in ("ratio", "log")
        ),
    ],
    ids=repr,
)
def test_estimator_checks(memory):
    assert_passes_checks(memory)


def test_in_a_pipeline_with_frames():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    steps = MinMaxScaler((2, 9)), AutoassociativeMemory("log"), LogisticRegression(max_iter=500)
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(X, y)
    assert pipeline.score(X, y) > 0.9
    pd.testing.assert_frame_equal(pipeline[:2].transform(X), pipeline[0].transform(X))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            {"a": [3, 4], "b": [5, 1]},
            "row 1, column 'b': 1 is outside the log algebra.*offset of 1",
        ),
        ({"a": [3.0, np.inf], "b": [5, 6]}, "row 1, column 'a': inf is not a finite"),
        ({"a": [3, 4], "b": [2e300, 6]}, "row 0, column 'b': 2e.300 is past the limit"),
        ({"a": [3, 4], "b": ["5", "six"]}, "row 1, column 'b': 'six' is not a number"),
        ({"a": [3, 2**60 + 1], "b": [5, 6]}, "row 1, column 'a'.*would be rounded"),
        ({"a": [3], "b": [datetime(2020, 1, 1)]}, "'b' holds times"),
        ({"a": [3]}, "yet now missing:\n- b"),
        ({"b": [3], "a": [3]}, "same order"),
        ({"a": [], "b": []}, "0 sample"),
    ],
)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_refused_rows_leave_the_memory_as_it_was(frame, rows, message):
    memory = AutoassociativeMemory("log").fit(frame({"a": [2, 3], "b": [4, 9]}))
    before = copy.deepcopy(memory)
    with pytest.raises(InputError, match=message):
        memory.partial_fit(frame(rows))
    with pytest.raises(InputError, match="has 3 features"):
        memory.partial_fit(np.full((1, 3), 5))
    with pytest.raises(InputError, match="row 0, column 2: 0 is outside"):
        memory.fit([[5, 5, 0]])
    np.testing.assert_equal(memory._export_state(), before._export_state())


def test_complex_values_point_to_their_algebra():
    with pytest.raises(InputError, match=r"row 0, column 1: 2j is complex.*algebra='complex'"):
        AutoassociativeMemory().fit([[1, 2j]])


def test_overflow_is_never_silent():
    memory = AutoassociativeMemory("log").fit([[1.0001, 1e9]])
    with pytest.raises(InputError, match="row 1: the recall of 'x1' overflows"):
        memory.recall([[1.0001, 2], [50, 2]])
    with pytest.warns(UserWarning, match="overflow"):
        assert np.isinf(HeteroassociativeMemory("power").fit([[100]], [900]).weights_).all()


def test_changing_the_side_calls_for_a_new_fit():
    memory = AutoassociativeMemory().fit([[1, 2]]).set_params(side="M")
    for method in (memory.recall, memory.partial_fit):
        with pytest.raises(InputError, match="fitted with side='W'"):
            method([[1, 2]])


@pytest.mark.parametrize(("decode", "expected"), [("fix", [2, 3, -2, 0]), ("round", [3, 3, -2, 0])])
def test_decoding(decode, expected):
    memory = HeteroassociativeMemory(decode=decode).fit([[0]], [0])
    assert memory.predict([[2.5], [3 - 1e-12], [-2.5], [-0.2]]).tolist() == expected


def test_merge_matches_columns_by_name():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((20, 4)), columns=list("abcd"))
    inputs, targets = ["a", "b"], ["c", "d"]
    merged = merge(
        AutoassociativeMemory().fit(X[:9]), AutoassociativeMemory().fit(X[9:][list("cadb")])
    )
    assert np.array_equal(merged.weights_, AutoassociativeMemory().fit(X).weights_)
    first = HeteroassociativeMemory().fit(X[inputs][:9], X[targets][:9])
    second = HeteroassociativeMemory().fit(X[inputs[::-1]][9:], X[targets[::-1]][9:])
    whole = HeteroassociativeMemory().fit(X[inputs], X[targets])
    assert np.array_equal(merge(first, second).weights_, whole.weights_)
    assert first.n_samples_seen_ == 9


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (AutoassociativeMemory(side="M").fit([[1, 2]]), "side 'M', where the first has 'W'"),
        (AutoassociativeMemory().fit([[1, 2, 3]]), r"inputs and outputs \(3, 3\)"),
        (AutoassociativeMemory().fit(pd.DataFrame({"a": [1], "b": [2]})), "the columns"),
        (HeteroassociativeMemory().fit([[1, 2]], [[1, 2]]), "the class"),
        ("model.npz", "A str cannot be merged"),
    ],
)
def test_merge_refuses_unlike_memories(other, message):
    with pytest.raises(InputError, match=message):
        merge(AutoassociativeMemory().fit([[1, 2]]), other)


@pytest.mark.parametrize(
    ("algebra", "offset", "rules"),
    [
        ("difference", 0, ["price - cost >= 2", "price - cost <= 12"]),
        ("ratio", 0, ["price / cost >= 2", "price / cost <= 4"]),
        ("ratio", 2, ["(price + 2) / (cost + 2) >= 1.5", "(price + 2) / (cost + 2) <= 3"]),
        ("log", 0, ["price >= cost ** 1.63093", "price <= cost ** 2"]),
    ],
)
@pytest.mark.parametrize("side", "WM")
def test_constraints_come_tightest_first(algebra, offset, rules, side):
    X = pd.DataFrame({"cost": [2, 4, 3], "noise": [900, 1.5, 70], "price": [4, 16, 6]})
    records = AutoassociativeMemory(algebra, side, offset).fit(X).constraints()
    assert [str(record) for record in records[:2]] == rules
    assert len(records) == 6
    assert pd.DataFrame(records).width.is_monotonic_increasing


@every_memory
def test_each_repair_names_a_rule_that_gives_the_new_value(algebra, side):
    X = datasets.load_wine(as_frame=True).data
    probes = X * np.random.default_rng(0).choice([0.5, 1, 1, 1, 2], X.shape)
    memory = AutoassociativeMemory(algebra, side, offset=1).fit(X)
    records = memory.explain(probes)
    assert len(records) == (memory.recall(probes) != probes.to_numpy()).sum() > 100
    names, weights = list(X), memory.weights_
    for record in records:
        w, z = weights[names.index(record.column), names.index(record.source)], record.source_value
        expected = {"difference": w + z, "ratio": w * (z + 1) - 1, "log": 0}[algebra]
        assert record.after == pytest.approx((z + 1) ** w - 1 if algebra == "log" else expected)
        assert record.before == probes[record.column][record.row]


def test_diagnoses_read_as_sentences():
    X = pd.DataFrame({"start": [1, 4], "end\x1b": [3, 9]})
    records = AutoassociativeMemory().fit(X).diagnose([[1, 0], [2, 3], [0, 0]], [[1, 3]] * 3)
    assert list(map(str, records)) == [
        "Row 0 recalls its target.",
        "Row 1 misses its target: start is 2, above its limit of 1.",
        r"Row 2 misses its target: no input supports start, end\x1b.",
    ]


@pytest.mark.parametrize(("papers", "ours", "other"), ["VWM", "TMW", "AWM", "bMW"])
def test_the_papers_sides_are_other_names_for_ours(papers, ours, other):
    X, probes = [[2, 4, 16], [4, 16, 8]], [[2, 3, 30]]
    memories = [AutoassociativeMemory("log", side).fit(X) for side in (papers, ours, other)]
    assert np.array_equal(memories[0].recall(probes), memories[1].recall(probes))
    assert np.array_equal(merge(*memories[:2]).weights_, memories[1].weights_)
    assert (
        memories[0].describe()[0].replace(f"side {papers.upper()}", f"side {ours}")
        == memories[1].describe()[0]
    )
    with pytest.raises(InputError, match="side"):
        merge(memories[0], memories[2])


def test_targets_are_y_or_Y():
    X, y = [[1, 2], [4, 3]], [5, 6]
    expected = HeteroassociativeMemory().fit(X, y).weights_
    for verb in "fit", "partial_fit":
        for name in "yY":
            memory = getattr(HeteroassociativeMemory(), verb)(X, **{name: y})
            assert np.array_equal(memory.weights_, expected)
    with pytest.raises(InputError, match="only one"):
        HeteroassociativeMemory().fit(X, y, Y=y)


def test_merging_keeps_units_and_refuses_a_clash():
    bare, kilos, pounds = (
        AutoassociativeMemory()._fit_from(
            Provenance(names=["load", "n"], notation=Notation(units=units or {})), [[1, 2]], None
        )
        for units in (None, {"load": "kg"}, {"load": "lb"})
    )
    assert merge(bare, kilos).units_in_ == {"load": "kg"}
    assert not hasattr(bare, "units_in_")
    with pytest.raises(InputError, match="Memory 3 has 'load' in 'lb', where an earlier one has"):
        merge(bare, kilos, pounds)


@pytest.mark.parametrize(
    ("papers", "ours"),
    [("RMAM", "difference"), ("fmam", "ratio"), ("Lemam", "LOG"), ("cmam", "complex")],
)
def test_the_papers_algebras_are_other_names_for_ours(papers, ours, tmp_path):
    X, probes = np.array([[2, 4, 16], [4, 16, 8]]), [[2, 3, 30]]
    X = X + 1j * X[::-1] if ours == "complex" else X
    for model in AutoassociativeMemory, HeteroassociativeMemory:
        named, plain = (model(algebra).fit(X, X) for algebra in (papers, ours.lower()))
        lattinet.save(merge(named, model(ours).fit(X, X)), tmp_path / "memory")
        assert np.array_equal(
            lattinet.load(tmp_path / "memory").recall(probes), plain.recall(probes)
        )


@pytest.mark.parametrize("shape", [(6, 5), (6, 5, 3)])
def test_a_stack_of_images_gives_a_stack(shape, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    eroded = images * (np.random.default_rng(1).random(images.shape) > 0.1)
    memory = AutoassociativeMemory("LEMAM", offset=2).fit(images[:2]).partial_fit([images[2]])
    flat = AutoassociativeMemory("LEMAM", offset=2).fit(images.reshape(3, -1))
    expected = flat.recall(eroded.reshape(3, -1))
    lattinet.save(memory, tmp_path / "memory")
    memory = lattinet.load(tmp_path / "memory")
    assert memory.image_shape_ == list(shape)
    assert np.array_equal(memory.recall(eroded.reshape(3, -1)), expected)
    for each, probes in (memory, eroded), (memory, list(eroded)), (flat, eroded):
        assert np.array_equal(each.recall(probes), expected.reshape(images.shape))
    assert len(memory.explain(eroded)) == np.sum(memory.recall(eroded) != eroded) > 0
    assert all(record.recalled for record in memory.diagnose(images, images))
    assert np.allclose(memory.noise_limit(images), images, rtol=0, atol=1e-6)
    for probes, words in (
        (images[0], r"one image. Put it in a list"),
        (images.swapaxes(1, 2), r"Image 0 has the shape \(5, 6"),
        ([images[0], images[1, 1:]], "Image 1 has the shape.*RobustMemory"),
    ):
        with pytest.raises(InputError, match=words):
            memory.recall(probes)
    assert not hasattr(memory.fit([[2, 3]]), "image_shape_")
