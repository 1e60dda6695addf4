"""`lattinet repair`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.tables.guard.trips import trips

TRIPS = trips(1500).dropna().reset_index(drop=True)


@pytest.fixture
def detector(run):
    TRIPS[:1000].to_csv("history.csv", index=False)
    run("fit detector history.csv --seed 0 -o m.npz")


@pytest.mark.usefixtures("detector")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("repair history.csv -m m.npz", "Use lattinet check"),
        ("repair history.csv -o history.csv", "also an input"),
        ("repair history.csv --log history.csv", "also an input"),
        ("repair history.csv --log a.csv -o a.csv", "Name two files"),
        ("repair history.csv --false-repair-rate 2", "--false-repair-rate is 2"),
    ],
)
def test_refusals(run, command, words):
    assert words in run(command, 2).stderr


@pytest.mark.usefixtures("detector")
def test_predict_sends_an_imputer_to_repair(run):
    run("fit imputer history.csv -o imputer.npz")
    assert "Use lattinet repair" in run("predict imputer.npz history.csv", 2).stderr


def dirty():
    """Give a file's lines, in a European style, before and after five cells are spoiled."""
    X = TRIPS[:600].eval("total = fare + tip + tolls").round(2)
    X.insert(0, "id", [f"{row:05}" for row in range(len(X))])
    bad = X.astype(object)
    bad.loc[3, "heat"] = round(X.heat[3] * 10)
    bad.loc[5, "borough"] = X.borough[5][:-1]
    bad.loc[7, "total"] = None
    bad.loc[9, "distance"] = -X.distance[9]
    bad.loc[11, "total"] = "oops"
    return [each.to_csv(index=False, sep=";").replace(".", ",").splitlines() for each in (X, bad)]


@pytest.mark.parametrize("model", ["", "-m m.npz"])
def test_accept_changes_the_bad_cells_and_logs_them(run, table, model):
    clean, bad = dirty()
    Path("dirty.csv").write_text("\n".join(bad) + "\n")
    Path("history.csv").write_text("\n".join(clean) + "\n")
    if model:
        run("fit imputer history.csv --seed 0 -o m.npz")
    done = run(f"repair dirty.csv {model} --accept -o clean.csv --log log.csv")
    assert "Filled 1 gap and corrected 4 values" in done.stderr
    lines = Path("clean.csv").read_text().splitlines()
    assert [n for n, line in enumerate(lines, 1) if line != bad[n - 1]] == [5, 7, 9, 11, 13]
    read = {"sep": ";", "decimal": ","}
    pd.testing.assert_frame_equal(
        pd.read_csv("clean.csv", **read), pd.read_csv("history.csv", **read)
    )
    log = table("log.csv").sort_values("line", ignore_index=True)
    assert log.line.tolist() == [5, 7, 9, 11, 13]
    assert log.column.tolist() == ["heat", "borough", "total", "distance", "total"]
    assert log.kind.tolist() == ["slip", "spelling", "gap", "slip", "word"]
    assert (log.old[4], log.new[1]) == ("oops", TRIPS.borough[5])
    assert "10 times too large" in log.reason[0]


def test_gaps_only_from_standard_input(run):
    bad = dirty()[1]
    done = run("repair - --gaps-only", stdin="\n".join(bad) + "\n")
    assert [n for n, line in enumerate(done.stdout.splitlines()) if line != bad[n]] == [8]
    assert "line 9, column 'total': a gap becomes" in done.stderr


def test_repair_keeps_a_parquet_file_s_types(run):
    X = TRIPS[:400].astype({"passengers": "Int8", "heat": "float32", "borough": "category"})
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index // 20, "D")
    X["nothing"] = np.nan
    holed = X.mask(np.arange(400)[:, None] == np.arange(X.shape[1]))
    holed.to_parquet("dirty.parquet")
    run("repair dirty.parquet --gaps-only -o clean.parquet")
    clean = pd.read_parquet("clean.parquet")
    assert clean.isna().sum().to_dict() == dict.fromkeys(X, 0) | {"nothing": 400}
    assert (clean.day.dtype.kind, clean.heat.dtype, clean.passengers.dtype.itemsize) == (
        "M",
        "f4",
        1,
    )


def test_repair_takes_partitions_with_no_header(run, table):
    Path("parts").mkdir()
    X = TRIPS[["distance", "fare"]].assign(fare=TRIPS.fare.mask(TRIPS.index == 402))
    X[:400].to_csv("parts/1.csv", index=False, header=False)
    X[400:800].to_csv("parts/2.csv", index=False, header=False)
    run("repair parts --gaps-only -o clean.csv --log log.csv")
    assert table("log.csv")[["file", "line", "column"]].to_numpy().tolist() == [
        ["parts/2.csv", 3, "x1"]
    ]
