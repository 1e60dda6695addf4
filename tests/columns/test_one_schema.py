"""A table is read in one way, whether it is a file or a data frame of the same text."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import lattinet
from lattinet.cli.app import app
from lattinet.columns import Encoder
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def _dated(form):
    return lambda n: (pd.Timestamp("2021") + pd.Timedelta(hours=17 * n)).strftime(form)


SPELLINGS = [
    *("{}".format, "{}.25".format, "-{},5".format, "{},125.50".format, "0{}".format),
    *("${}.50".format, "{}.5%".format, "{}.5 kg".format, "{}:30".format, "user{}@x.org".format),
    *map(_dated, ["%Y-%m-%d", "%d.%m.%y", "%b %d %Y", "%m/%d/%Y, %I:%M %p", "%H:%M"]),
    _dated("%Y-%m-%dT%H:%M+09:00"),
    lambda n: ["True", "False"][n % 2],
    lambda n: ["0", "1", "2", "3+"][n % 4],
    lambda n: ["EU", "NA", " APAC", "apac"][n % 4],
]


@st.composite
def tables(draw):
    rng, n_rows = np.random.default_rng(draw(st.integers(0, 99))), draw(st.sampled_from([40, 1500]))
    columns = {"first": [f"{n}.5" for n in range(n_rows)]}
    for at, spell in enumerate(draw(st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=4))):
        cells = np.array([spell(n) for n in rng.integers(1, 999, n_rows).tolist()], object)
        cells[rng.random(n_rows) < 0.1] = draw(st.sampled_from(["", "NA", "n/a", cells[0]]))
        columns[f"c{at}"] = cells
    return pd.DataFrame(columns)


@settings(max_examples=60)
@given(tables(), st.sampled_from(",;\t"))
def test_a_file_and_a_frame_of_its_text_are_encoded_alike(tmp_path, table, separator):
    table.to_csv(path := tmp_path / "t.csv", sep=separator, index=False)
    needs = Needs(takes_text=True, takes_identifiers=True)
    reader = TableReader([str(path)], ReadOptions(), Roles(), needs)
    of_file, rows_of_file = Encoder.fit(reader.whole().X, "Model")
    of_frame, rows_of_frame = Encoder.fit(table, "Model")
    assert of_file.features == of_frame.features
    assert reader.notation.units == of_frame.notation.units
    assert_array_equal(rows_of_file.values, rows_of_frame.values)
    assert_array_equal(of_file.encode(table).values, rows_of_file.values)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(50, 10, 300).round(1), "b": rng.normal(size=300).round(2)})


def test_the_shell_and_python_give_the_same_answers(run, table):
    when = pd.Timestamp("2022") + pd.to_timedelta(np.arange(300) * 7 % 730, "D")
    table["when"], table["price"] = when.strftime("%d.%m.%y"), table.pop("a").map("${:.2f}".format)
    kinds = pd.Series(np.where(np.arange(300) * 7 % 730 % 7 < 2, "weekend", "weekday"))
    table.assign(kind=kinds).to_csv("t.csv", index=False)
    run("fit classifier t.csv --target kind --seed 0 -o m.npz")
    answers = pd.read_csv(io.StringIO(run("predict m.npz t.csv --probabilities").stdout))
    model = lattinet.LatticeClassifier(random_state=0).fit(table, kinds)
    assert model.encoding_ == lattinet.load("m.npz").encoding_
    assert "the weekday of when" in [feature.name for feature in model.encoding_]
    np.testing.assert_allclose(answers.iloc[:, 1:], model.predict_proba(table), rtol=1e-12)
    assert np.mean(answers.kind == kinds) > 0.97


@pytest.mark.parametrize("kind", ["regressor --target b", "kohonen"])
def test_a_model_remembers_its_marker_for_gaps(run, table, kind):
    table.loc[:59, "a"] = -999
    table.to_csv("t.csv", index=False)
    run(f"fit {kind} t.csv --missing=-999 --seed 0 -o m.npz")
    plain = run("predict m.npz t.csv")
    assert "60 missing cells" in plain.stderr
    assert plain.stdout == run("predict m.npz t.csv --missing=-999").stdout
    if kind != "kohonen":
        model = lattinet.load("m.npz")
        assert_array_equal(model.predict(table), model.predict(table.replace(-999, np.nan)))


def test_repair_gives_back_a_table_of_identifiers(run):
    table = pd.DataFrame({"id": range(40), "name": [None, *map("n{}".format, range(39))]})
    table.to_csv("t.csv", index=False)
    assert run("repair t.csv").stdout == table.to_csv(index=False)


def test_a_model_without_names_repairs_a_file_that_has_them(run, table):
    lattinet.save(lattinet.LatticeImputer(random_state=0).fit(table.to_numpy()), "m.npz")
    table.loc[3, "b"] = np.nan
    table.to_csv("t.csv", index=False)
    run("repair t.csv -m m.npz -o out.csv --log log.csv")
    run("repair t.csv -m m.npz -o again.csv --apply log.csv")
    filled = pd.read_csv("out.csv")
    assert filled.notna().all(axis=None)
    assert filled.drop(3).equals(table.drop(3))
    assert pd.read_csv("again.csv").loc[3].equals(filled.loc[3])


def test_a_duration_that_lost_its_unit_is_refused(run, table):
    table["took"] = pd.to_timedelta(table.a.round(), "h")
    table.to_parquet("t.parquet")
    table.to_csv("t.csv", index=False)
    table.to_excel("t.xlsx", index=False)  # pandas writes days, with no format.
    run("fit regressor t.parquet --target a --seed 0 -o m.npz")
    assert run("predict m.npz t.csv").stdout == run("predict m.npz t.parquet").stdout
    assert "column 'took'" in run("predict m.npz t.xlsx", 2).stderr


def test_true_and_false_labels_agree_with_pandas_and_print_as_written(run, table):
    table.assign(y=np.where(table.a > 50, "TRUE", "FALSE")).to_csv("t.csv", index=False)
    run("fit classifier t.csv --target y --seed 0 -o m.npz")
    frame = pd.read_csv("t.csv")
    assert np.mean(lattinet.load("m.npz").predict(frame) == frame.y) > 0.9
    assert set(run("predict m.npz t.csv").stdout.split()) == {"y", "TRUE", "FALSE"}


def test_directions_are_given_by_column(run, table):
    table.assign(y=table.a - table.b).to_csv("t.csv", index=False)
    run("fit regressor t.csv --target y --parts rules --increasing a --decreasing b -o m.npz")
    assert lattinet.load("m.npz").monotonic_cst == {"a": 1, "b": -1}
    both = run("fit regressor t.csv --target y --increasing a --decreasing A -o m.npz", 2)
    assert "not both" in both.stderr
