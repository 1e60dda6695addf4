"""Each command gives what the API gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.base import clone

import lattinet
from lattinet._catalog import KINDS
from lattinet.cli import reports
from lattinet.errors import MissingExtraError
from lattinet.experiments.report import Report, Section

INPUTS = ["sepal", "sepal_width", "petal", "petal_width"]
BITS = pd.DataFrame(np.eye(4, dtype=int), columns=list("abcd")).assign(y=[1, 0, 0, 0])

# The options of each fit, and the command that applies the model.
FITS = [
    ("robust --drop y", "recall"),
    ("classifier --target y --seed 0", "predict"),
    ("regressor --target y --seed 0", "predict"),
    ("imputer --drop y --seed 0", "repair"),
    ("takagi-sugeno --target y --n-rules 2 --seed 0", "predict"),
    ("multilayer --target y --seed 0", "predict"),
    ("linguistic --target y --seed 0", "predict"),
    ("detector --drop y --seed 0", "predict"),
    ("memory --side M --algebra ratio --offset 1 --drop y", "recall"),
    ("memory --side W --target y --decode round", "predict"),
    ("memory --side W --target y --decode round", "recall"),
    ("kernel --drop y", "recall"),
    ("kernel --target y", "predict"),
    ("empirical-kernel --drop y", "recall"),
    ("pairwise --target y", "predict"),
    ("hopfield --drop y", "recall"),
    ("perceptron --target y --solver delta --initial-weights 1,1,0.5,1", "predict"),
    ("instar --target y --learning-rate 0.3", "predict"),
    ("outstar --target y --n-epochs 2", "predict"),
    ("kohonen --drop y --shape 2 3 --seed 0", "predict"),
    ("counterpropagation --target y --no-standardize --seed 0", "predict"),
    ("art1 --drop y --vigilance 0.9", "predict"),
    ("fuzzy-art --drop y", "predict"),
    ("artmap --target y", "predict"),
]


def test_a_kind_may_go_by_its_papers_name(run):
    BITS.to_csv("bits.csv", index=False)
    run("fit ANFIS bits.csv --target y --n-rules 2 -o model")
    assert lattinet.load("model").order == 1


def test_every_kind_is_tried():
    assert {options.split()[0] for options, _ in FITS} == set(KINDS)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("options", "verb"), FITS)
def test_same_numbers_as_the_api(run, table, options, verb):
    X, probes = BITS[list("abcd")], BITS[list("abcd")].assign(b=[1, 1, 0, 0])
    BITS.to_csv("bits.csv", index=False)
    probes[list("dcba")].to_csv("probes.csv", index=False)
    run(f"fit {options} bits.csv -o model")
    model = lattinet.load("model")
    assert list(model.feature_names_in_) == list("abcd")
    expected = getattr(clone(model).fit(X, BITS.y if "--target" in options else None), verb)(probes)
    found = table(run(f"{verb} {'-m' * (verb == 'repair')} model probes.csv"))
    if "flagged" in found:
        assert_array_equal(found.flagged, expected == -1)
    else:
        assert_array_equal(found[list("abcd")] if "a" in found else found.iloc[:, 0], expected)
    assert run("show model").stdout.splitlines() == model.describe()


def test_options_reach_the_model(run):
    for shape in ("2x3", "2,3", "2 3"):
        run(f"fit kohonen iris.csv -o map --shape {shape} --metric cosine --seed 4 --jobs 1")
        wanted = lattinet.KohonenMap((2, 3), metric="cosine", random_state=4, n_jobs=1)
        assert lattinet.load("map").get_params() == wanted.get_params()


def test_recall_repairs_in_place_and_says_why(run, table, iris):
    run("fit memory iris.csv -o model --side W")
    damaged = iris[["species", *INPUTS[::-1], "tag"]].copy()
    damaged.loc[60, "petal"] = -3
    damaged.rename(columns={"petal": "PETAL"}).to_csv("damaged.csv", index=False)
    result = run("recall model damaged.csv --explain")
    damaged[INPUTS] = lattinet.load("model").recall(damaged[INPUTS])
    pd.testing.assert_frame_equal(table(result), damaged.rename(columns={"petal": "PETAL"}))
    assert "damaged.csv, line 62: petal went from -3" in result.stderr
    assert "Changed 1 cell, in 1 of 150 rows." in result.stderr


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_chunks_change_nothing(run, table, iris, monkeypatch):
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._READ_BYTES", 500)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._LEAST_LINES", 10)
    run("fit memory iris.csv -o model --side W --algebra ratio")
    whole = lattinet.AutoassociativeMemory("ratio").fit(iris[INPUTS])
    assert_array_equal(lattinet.load("model").weights_, whole.weights_)
    assert run("recall model iris.csv").stdout == Path("iris.csv").read_text()
    iris.loc[140, "petal"] = -1
    iris.to_csv("iris.csv", index=False)
    for output in ("out.csv", "out.parquet", "out.xlsx"):
        assert "line 142, column 'petal': -1" in run(f"recall model iris.csv -o {output}", 2).stderr
        assert not Path(output).exists()


def test_a_heteroassociative_fit_counts_its_pairs(run, table, iris):
    result = run("fit memory iris.csv -o model --side W --target petal --target PETAL_WIDTH")
    recalled = lattinet.load("model").recalls(iris[INPUTS[:2]], iris[INPUTS[2:]]).sum()
    assert f"recalls {recalled} of 150 stored pairs" in result.stderr
    assert "pairwise" in result.stderr
    found = table(run("predict model iris.csv --keep petal"))
    assert list(found) == ["petal (given)", *INPUTS[2:]]


def test_merge(run, iris):
    for name, part in (("a", iris[:70]), ("b", iris[70:]), ("all", iris)):
        part.to_csv("part.csv", index=False)
        run(f"fit memory part.csv -o {name} --side M")
    run("merge a b -o both")
    assert_array_equal(lattinet.load("both").weights_, lattinet.load("all").weights_)


def test_predict_with_probabilities_and_reasons(run, table, iris):
    frame = iris.assign(soil=["clay", "sand", "NA"] * 50)
    frame.to_excel("iris.xlsx", index=False)
    run("fit classifier iris.xlsx -o model --target species --seed 0")
    found = table(run("predict model iris.xlsx --probabilities --explain --keep tag"))
    X = frame[[*INPUTS, "soil"]]
    model = lattinet.LatticeClassifier(random_state=0).fit(X, frame.species)
    assert list(found)[:3] == ["tag", "species", "p(setosa)"]
    assert list(found.tag) == list(iris.tag)
    assert_array_equal(found.iloc[:, 2:5], model.predict_proba(X))
    assert list(found.reason) == [record.reason for record in model.explain(X)]


def test_check_guards_a_pipeline(run, table):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(1200, 3)), columns=list("abc"))
    rows[:1000].to_csv("normal.csv", index=False)
    rows[1000:].to_csv("clean.csv", index=False)
    rows.loc[1010:1039, "b"] = 50
    Path("drifted.csv").write_text("Batch 7\n\n" + rows[1000:].to_csv(index=False))
    run("fit detector normal.csv -o model --seed 0")
    assert "Passed" in run("check model clean.csv").stderr
    found = table(run("check model drifted.csv", 1)).set_index("row")
    assert set(range(11, 41)) <= set(found.index)
    assert found.line[11] == 14
    assert "50" in found.reason[11]
    run("check model drifted.csv --max-rate 0.5")
    rows[:1].mul(0).to_csv("one.csv", index=False)
    assert run("check model one.csv").stdout == "row,line,p_value,reason\n"


def test_sequences(run, table):
    Path("runs.csv").write_text("run,heat,alarm\na,0,off\na,1,on\na,0,on\nb,0,off\nb,0,off\n")
    run("fit perceptron runs.csv -o model --target alarm --sequence run")
    found = table(run("predict model runs.csv --sequence run --keep run"))
    assert found.to_dict("list") == table("runs.csv")[["run", "alarm"]].to_dict("list")


@pytest.mark.parametrize("dtype", [np.uint8, np.complex128])
def test_arrays_in_and_out(run, dtype):
    stack = np.random.default_rng(0).integers(0, 200, (5, 3, 4)).astype(dtype)
    options = "--algebra complex" if dtype is np.complex128 else ""
    np.save("stack.npy", stack + 1j * stack[::-1] if options else stack)
    run(f"fit memory stack.npy -o model --side W {options}")
    run("recall model stack.npy -o out.npy")
    assert_array_equal(np.load("out.npy"), np.load("stack.npy"))
    assert lattinet.load("model").image_shape_ == [3, 4]


@pytest.mark.parametrize("options", ["robust", "memory --side W --algebra log --offset 2"])
def test_a_folder_of_images_is_restored(run, options):
    images = np.random.default_rng(0).integers(0, 256, (3, 12, 10, 3), np.uint8)
    for folder in ("stored", "damaged"):
        Path(folder).mkdir()
        for index, pixels in enumerate(images.copy()):
            pixels[0, 0] *= folder == "stored"
            Image.fromarray(pixels).save(f"{folder}/{index}.png")
    run(f"fit {options} stored -o model")
    run("recall model damaged -o restored")
    run("recall model damaged/1.png -o one.bmp")
    assert_array_equal([Image.open(f"restored/{index}.png") for index in range(3)], images)
    assert_array_equal(Image.open("one.bmp"), images[1])
    assert "also an input" in run("recall model damaged -o damaged", 2).stderr
    assert "its own recall" in run("recall model 'damaged/*.png' -o damaged", 2).stderr


def test_recall_says_which_probes_were_never_stored(run):
    rows = np.random.default_rng(0).normal(size=(41, 60))
    np.savetxt("stored.txt", rows[:40])
    np.savetxt("probes.txt", rows[38:])
    run("fit robust stored.txt -o model")
    assert "matches 1 row (first: probes.txt, line 3)" in run("recall model probes.txt").stderr


def test_show_draws(run):
    run("fit kohonen iris.csv -o map --shape 3x3")
    run("show map --plot map.png")
    assert Image.open("map.png").width > 100


def test_reproduce(run):
    assert "0.1774" in run("reproduce outstar --plots pictures").stdout
    assert "Try examples" in run("reproduce nothing", 2).stderr


def test_demo(run):
    assert run("demo").stdout
    assert Image.open("lattinet-demo.png").width > 100


def test_a_picture_is_skipped_without_matplotlib(run, monkeypatch):
    def draw():
        raise MissingExtraError("pip install it")

    report = Report([Section("[b]Title", ["name", "n"], [["x", 0.5]], "A note.")], {"p": draw})
    monkeypatch.setattr(reports.registry, "run", lambda name: report)
    result = run("reproduce iris --plots pictures")
    assert result.stdout == "[b]Title\n\n  name    n\n  ----  ---\n  x     0.5\n\nA note.\n\n"
    assert "pip install it" in result.stderr
