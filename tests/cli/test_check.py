"""`lattinet check`."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.tables.guard.trips import trips

TRIPS = trips(1500).dropna().reset_index(drop=True)


@pytest.fixture
def detector(run):
    TRIPS[:1000].to_csv("history.csv", index=False)
    run("fit detector history.csv --seed 0 -o m.npz")


@pytest.mark.usefixtures("detector")
def test_check_reports_on_the_batch(run, table):
    TRIPS[1000:].to_csv("clean.csv", index=False)
    assert "Passed" in run("check m.npz clean.csv --report clean.json").stderr
    assert json.loads(Path("clean.json").read_text())["findings"] == []

    batch = TRIPS[1000:].astype({"fare": object}).assign(distance=1.6)
    batch.iloc[5, 2], batch.iloc[9, 5] = "err", 500
    batch.to_csv("batch.csv", index=False)
    done = run("check m.npz batch.csv --report batch.json -o flagged.csv", 1)
    assert [line.split()[0] for line in done.stderr.splitlines()[1:3]] == ["column", "distance"]
    assert "'err'" in done.stderr
    reasons = table("flagged.csv").set_index("line").reason
    assert "err" in reasons[7]
    assert "500" in reasons[11]
    report = json.loads(Path("batch.json").read_text())
    assert not report["passed"]
    assert [each["kind"] for each in report["findings"][:2]] == ["stuck", "word"]

    TRIPS[1000:].drop(columns="tip").to_csv("short.csv", index=False)
    assert "absent" in run("check m.npz short.csv --report page.html", 1).stderr
    assert "Check of short.csv" in Path("page.html").read_text()


@pytest.mark.usefixtures("detector")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check m.npz history.csv --report r.txt", ".html or .json"),
        ("check m.npz history.csv --report r.json -o r.json", "Name two files"),
        ("check m.npz history.csv --report no/r.json", "no folder"),
    ],
)
def test_refusals(run, command, words):
    assert words in run(command, 2).stderr


def test_identifiers_and_dates_are_checked_and_a_kind_may_be_ignored(run):
    X = TRIPS[:600].assign(email=[f"u{row}@example.org" for row in range(600)])
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index // 20, "D")
    X[:400].to_csv("history.csv", index=False)
    run("fit detector history.csv --seed 0 -o m.npz")
    X[400:].to_csv("clean.csv", index=False)
    run("check m.npz clean.csv")
    X[300:400].to_csv("old.csv", index=False)
    assert "stale" in run("check m.npz old.csv", 1).stderr
    assert "1 finding ignored" in run("check m.npz old.csv --ignore stale").stderr
    assert "too-few-rows" in run("check m.npz old.csv --ignore old", 2).stderr
    for kind, emails in (("gaps", ""), ("repeated", X.email[:100].tolist() * 2)):
        X[400:].assign(email=emails).to_csv("batch.csv", index=False)
        assert (
            run("check m.npz batch.csv", 1).stderr.split("found\n")[1].startswith(f"email   {kind}")
        )
