"""`lattinet repair`: what it leaves alone, what it says, and a log that the user has edited."""

import sqlite3
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lattinet.cli import respelled


def text(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    a = rng.normal(50, 10, 600).round(1)
    b, c = (2 * a + rng.normal(0, 5, 600)).round(1), rng.normal(10, 2, 600).round(2)
    return pd.DataFrame({"a": a, "b": b, "c": c})


@pytest.mark.parametrize("kind", ["limit", "chromosome", "floor", "grams"])
def test_words_among_numbers_are_kept(run, rng, X, kind):
    sizes = rng.uniform(1, 9, 600).round(2)
    X["v"] = {
        "limit": ["<1.5" if x < 1.5 else str(x) for x in sizes],
        "chromosome": rng.choice([*map(str, range(1, 23)), "X", "Y"], 600),
        "floor": ["G" if x < 3 else str(int(4 * x)) for x in sizes],
        "grams": [f"{1000 * x:.0f} g" if i == 207 else f"{x} kg" for i, x in enumerate(sizes)],
    }[kind]
    X.to_csv("t.csv", index=False)
    run("repair t.csv -o out.csv")
    assert (text("out.csv").v == X.v).all()


def test_the_region_na_is_kept_unless_it_is_declared_missing(run, rng, X):
    X["region"] = rng.choice(["NA", "EU", "APAC"], 600)
    X.loc[3, "a"] = np.nan
    X.to_csv("t.csv", index=False, na_rep="NA")
    run("repair t.csv -o out.csv --accept")
    assert (text("out.csv").region == X.region).all()
    assert text("out.csv").a[3] != "NA"
    run("repair t.csv -o out.csv --missing NA")
    assert set(text("out.csv").region) == {"EU", "APAC"}


def test_gaps_that_mean_no_or_does_not_apply_are_kept(run, rng, X):
    X["island"] = np.where(rng.random(600) < 0.2, "x", "")
    X["status"] = rng.choice(["sent", "cancelled"], 600)
    X["days to deliver"] = np.where(X.status == "sent", rng.integers(1, 9, 600), np.nan)
    X.to_csv("t.csv", index=False)
    assert "gaps left" in run("repair t.csv -o out.csv --accept").stderr
    assert text("out.csv").equals(text("t.csv"))


@pytest.mark.parametrize("column", ["day", "c"])
def test_a_column_that_changed_since_the_fit_is_left_alone(run, rng, X, column):
    X["day"] = pd.Timestamp("2023") + pd.to_timedelta(rng.integers(700, size=600), "D")
    X.to_csv("old.csv", index=False)
    X["c"] += 100 * (column == "c")
    X.loc[7, column] = None
    X.to_csv("new.csv", index=False, date_format="week %W of %y" if column == "day" else None)
    run("fit imputer old.csv --seed 0 -o m.npz")
    for option in ("--accept", "--gaps-only"):
        done = run(f"repair new.csv -m m.npz -o out.csv {option}")
        assert f"Column '{column}' is left alone" in done.stderr
        assert text("out.csv").equals(text("new.csv"))


def test_a_stream_is_logged_strongest_first_and_a_changed_column_stays_alone(run, X, monkeypatch):
    X.to_csv("old.csv", index=False)
    run("fit imputer old.csv --seed 0 -o m.npz")
    X.loc[:499, "c"] += 100
    X.loc[[5, 300, 590], "b"] *= [10, 1000, 100]
    X.loc[[580, 595], ["a", "c"]] = np.nan
    X.to_csv("new.csv", index=False)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._READ_BYTES", 300)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._LEAST_LINES", 50)
    monkeypatch.setattr("lattinet.cli.repair_log._SUSPECTS_AT_ONCE", 2)
    run("repair new.csv -m m.npz -o out.csv --log log.csv")
    log = pd.read_csv("log.csv")
    assert log.line.tolist() == [582, 597, 302, 592, 7]
    assert "c" not in set(log.column)
    run("repair new.csv -m m.npz -o out.csv --apply log.csv")
    assert pd.read_csv("out.csv").b.max() < 200


@pytest.mark.parametrize("n_threads", [1, 4])
def test_a_chunk_that_was_begun_early_heeds_a_column_that_changed(run, X, monkeypatch, n_threads):
    X.to_csv("old.csv", index=False)
    run("fit imputer old.csv --seed 0 -o m.npz")
    X.loc[300:449, "c"] += 100
    X.loc[[5, *range(450, 600, 20)], "c"] = np.nan
    X.to_csv("new.csv", index=False)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._READ_BYTES", 300)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._LEAST_LINES", 50)
    monkeypatch.setattr("lattinet.cli.overlap.thread_count", lambda n_jobs: n_threads)
    run("repair new.csv -m m.npz -o out.csv")
    assert np.flatnonzero(pd.read_csv("out.csv").c.isna()).tolist() == [*range(450, 600, 20)]


def test_a_fill_is_spelled_alike_however_far_the_reader_is_ahead(run, X, monkeypatch):
    X.to_csv("old.csv", index=False)
    run("fit imputer old.csv --seed 0 -o m.npz")
    X[:400] = X[:400].round()  # Nothing shows a decimal comma before row 400.
    X.loc[::10, "b"] = np.nan
    X.to_csv("new.tsv", index=False, sep="\t", decimal=",", float_format="%g")
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._READ_BYTES", 300)
    monkeypatch.setattr("lattinet.io.tables.formats.decoding._LEAST_LINES", 50)
    written = set()
    for n_threads in 1, 4:
        monkeypatch.setattr("lattinet.cli.overlap.thread_count", lambda n_jobs, n=n_threads: n)
        written.add(run("repair new.tsv -m m.npz").stdout)
    assert len(written) == 1
    # Without a model the whole file is read first, so even the first fill has the comma.
    assert "." not in run("repair new.tsv").stdout


def test_a_full_temporary_folder_is_named_and_replaces_nothing(run, X, monkeypatch):
    X.to_csv("t.csv", index=False)
    Path("out.csv").write_text("mine")
    full = sqlite3.connect("")
    full.execute("PRAGMA max_page_count = 2")
    monkeypatch.setattr(sqlite3, "connect", lambda name: full)
    done = run("repair t.csv -o out.csv --log log.csv --false-repair-rate 0.4", status=2)
    assert "Set TMPDIR" in done.stderr
    assert Path("out.csv").read_text() == "mine"
    assert sorted(each.name for each in Path().iterdir()) == ["iris.csv", "out.csv", "t.csv"]


@cache
def invoices():
    """A table as text, and the same with cells spoiled that a spreadsheet would write anew."""
    rng = np.random.default_rng(0)
    net, tax = rng.uniform(1000, 9000, 300).round(2), rng.uniform(10, 90, 300).round(2)
    kinds = rng.integers(3, size=300)
    days = pd.Timestamp("2023-03-04") + pd.to_timedelta(kinds, "D")
    true = pd.DataFrame(
        {
            "net": [f"{each:.2f}" for each in net],
            "tax": [f"{each:.2f}" for each in tax],
            "total": [f"{each:.2f}" for each in net + tax],
            "ratio": [f"{each:.13f}" for each in rng.uniform(1, 2, 300)],
            "rate": [f"{each}%" for each in rng.integers(20, 40, 300)],
            "code": np.array(["007", "012", "A30"])[kinds],
            "ages": np.array(["10-19", "5-9", "adult"])[kinds],
            "day": days.strftime("%d/%m/%Y").where(np.arange(300) < 290, "25/03/2023"),
            "town": np.array(["Zürich", "Genève", "Basel"])[kinds],
        }
    )
    dirty = true.copy()
    row = np.flatnonzero(kinds == 0)
    dirty.loc[row[0], "net"] = f"{10 * net[row[0]]:.2f}"
    dirty.loc[row[1], "ratio"] = f"-{true.ratio[row[1]]}"
    dirty.loc[row[2], "rate"] = true.rate[row[2]].replace("%", "00%")
    dirty.loc[row[3], "town"] = "Zürcih"
    for at, column in zip(row[4:], ["code", "ages", "day", "total"], strict=False):
        dirty.loc[at, column] = ""
    return true, dirty


_LOGS = {}


@pytest.fixture
def log(run):
    """The log of dirty.csv, by column."""
    invoices()[1].to_csv("dirty.csv", index=False)
    if not _LOGS:
        run("repair dirty.csv -o out.csv --log log.csv")
        _LOGS["log"] = text("log.csv").set_index("column", drop=False)
    return _LOGS["log"].copy()


def as_cell(cell):
    """What a spreadsheet in the United States makes of a text."""
    if cell in ("true", "false"):
        return cell == "true"
    for form in ("%m/%d/%Y", "%m-%d"):
        if not pd.isna(time := pd.to_datetime(cell, format=form, errors="coerce")):
            return time.to_pydatetime().replace(
                year=time.year if "Y" in form else datetime.now().year
            )
    number = pd.to_numeric(cell.removesuffix("%"), errors="coerce")
    return cell if pd.isna(number) else float(number) / (100 if "%" in cell else 1)


def resaved(log, way):
    """Save a log as a spreadsheet would, with its lines in another order, and give its name."""
    rows = [list(log), *([as_cell(cell) for cell in row] for row in log.to_numpy()[::-1])]
    rows.insert(2, [""] * len(rows[0]))
    if way == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save("edited.xlsx")
        return "edited.xlsx"
    separator, mark, date, encoding = {
        "german": (";", ",", "{0:%d.%m.%Y}", "cp1252"),
        "american": (",", ".", "{0.month}/{0.day}/{0:%y}", "utf-8-sig"),
        "unicode": ("\t", ".", "{0:%Y-%m-%d}", "utf-16"),
    }[way]

    def spell(cell):
        if isinstance(cell, float):
            return f"{cell:.10g}".replace(".", mark)
        return date.format(cell) if isinstance(cell, datetime) else cell

    edited = pd.DataFrame([list(map(spell, row)) for row in rows[1:]], columns=rows[0])
    edited.to_csv("edited.csv", sep=separator, index=False, encoding=encoding)
    return "edited.csv"


WAYS = ["xlsx", "german", "american", "unicode"]


@pytest.mark.parametrize("way", WAYS)
def test_a_log_that_was_only_saved_again_is_applied_exactly(run, log, way):
    run(f"repair dirty.csv --apply {resaved(log, way)} -o out.csv")
    expected = invoices()[0].copy()
    expected.loc[int(log.line["day"]) - 2, "day"] = f"{pd.Timestamp(log.new['day']):%d/%m/%Y}"
    pd.testing.assert_frame_equal(text("out.csv"), expected)


@pytest.mark.parametrize("way", WAYS)
def test_deleted_lines_are_not_applied_and_edited_ones_are(run, log, way):
    log, expected = log.drop(["ratio", "code"]), invoices()[1].copy()
    log.loc["net", "new"] = log.old["net"]
    typed = {"total": "1.234", "day": "12/31/2022", "town": "Bern", "ages": "adult", "rate": ""}
    for column, new in typed.items():
        log.loc[column, "new"] = new
        expected.loc[int(log.line[column]) - 2, column] = new
    done = run(f"repair dirty.csv --apply {resaved(log, way)} -o out.csv")
    pd.testing.assert_frame_equal(text("out.csv"), expected.replace("12/31/2022", "31/12/2022"))
    assert "Filled 3 gaps and corrected 2 values, in 5 of 300 rows." in done.stderr


def test_a_percentage_is_typed_as_one(run, log):
    log.loc["rate", "new"] = "12.5%"
    run(f"repair dirty.csv --apply {resaved(log, 'xlsx')} -o out.csv")
    log.to_csv("typed.csv", index=False)
    assert run("repair dirty.csv --apply typed.csv").stdout == Path("out.csv").read_text("utf-8")
    assert text("out.csv").rate[int(log.line["rate"]) - 2] == "12.5%"


def test_letters_that_a_spreadsheet_has_garbled_are_refused(run, log):
    log.loc["town", ["new", "proposed"]] = ["ZÃ¼rich", "[ZÃ¼rich]"]
    assert "lost its letters" in run(f"repair dirty.csv --apply {resaved(log, 'xlsx')}", 2).stderr


def test_a_log_can_be_written_by_hand_or_have_no_lines(run, log):
    old = invoices()[1].day[0]
    Path("own.csv").write_text(
        f"line,column,old,new\n2,day,{old},2023-06-01\n2,code,{invoices()[1].code[0]},7\n"
    )
    run("repair dirty.csv --apply own.csv -o out.csv")
    assert text("out.csv").loc[0, ["day", "code"]].tolist() == ["01/06/2023", "007"]
    log[:0].to_csv("none.csv", index=False)
    run("repair dirty.csv --apply none.csv -o out.csv")
    assert Path("out.csv").read_bytes() == Path("dirty.csv").read_bytes()


@pytest.mark.parametrize(
    ("column", "field", "value", "words"),
    [
        ("net", "old", "12.5", "is to change '12.5', but dirty.csv, line"),
        ("net", "old", "", "is to change a gap"),
        ("total", "line", "299", "is to change a gap, but"),
        ("town", "old", "ZÜRCIH", "holds 'Zürcih'"),
        ("net", "line", "900", "has no row at line 900"),
        ("net", "line", "first", "not a line's number"),
        ("net", "column", "gross", "'gross' is not among"),
        ("net", "new", "04. Jun", "is not a number"),
        ("day", "new", "soon", "is not a time"),
        ("day", "new", "1/2/2023", "could be 2023-01-02"),
        ("ages", "new", "2019-10-01", "seems to have made '10-19' into the date"),
    ],
)
def test_a_line_that_does_not_fit_is_refused(run, log, column, field, value, words):
    log.loc[column, field] = value
    log.to_csv("edited.csv", index=False)
    done = run("repair dirty.csv --apply edited.csv -o result.csv", 2)
    assert f"edited.csv, line {list(log.index).index(column) + 2}" in done.stderr
    assert words in done.stderr
    assert not Path("result.csv").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--apply edited.csv --accept", "the log decides"),
        ("--apply edited.csv -o edited.csv", "also an input"),
        ("--apply iris.csv", "has no column 'line'"),
        ("--apply absent.csv", "absent.csv"),
    ],
)
def test_apply_is_refused(run, log, options, words):
    log.to_csv("edited.csv", index=False)
    assert words in run(f"repair dirty.csv {options}", 2).stderr


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "json", "jsonl"])
@pytest.mark.parametrize("log_ending", ["csv", "xlsx"])
def test_a_log_applied_whole_does_what_accept_does(run, X, ending, log_ending):
    X = X[:150].assign(day=pd.Timestamp("2023-01-01") + pd.to_timedelta(X.a[:150].round(), "D"))
    X.loc[3, "c"] *= -1
    X["shop"] = np.where(X.a > 50, "north", "south")
    X["tiny"] = np.exp(X.a / 10 - 20)
    X.loc[4, "shop"] += " "
    X.loc[[5, 6], ["b", "day", "tiny"]] = None
    write = {"xlsx": X.to_excel, "parquet": X.to_parquet}.get(ending)
    if write:
        write(f"in.{ending}", index=False)
    else:
        X.to_json(f"in.{ending}", orient="records", lines=ending == "jsonl", date_format="iso")
    run(f"repair in.{ending} --accept -o accepted.csv --log log.{log_ending}")
    run(f"repair in.{ending} --apply log.{log_ending} -o applied.csv")
    assert Path("accepted.csv").read_text() == Path("applied.csv").read_text()
    assert pd.read_csv("applied.csv").c.min() > 0
    assert pd.read_csv("applied.csv").shop.nunique() == 2


@pytest.mark.usefixtures("log")
def test_the_summary_counts_by_column_and_shows_how_totals_moved(run):
    lines = run("repair dirty.csv -o out.csv").stderr.splitlines()
    table = {line.split()[0]: line.split()[1:] for line in lines}
    before, after = (pd.read_csv(name).net.sum() for name in ("dirty.csv", "out.csv"))
    assert table["column"] == ["filled", "corrected", "suspects", "total"]
    assert table["net"][:6] == ["0", "1", "0", f"{before:.10g}", "->", f"{after:.10g}"]
    assert (table["ratio"][:3], table["ratio"][-1]) == (["0", "0", "1"], "(unchanged)")
    assert "tax" not in table
    assert lines[-2].endswith("corrected 1 value, in 5 of 300 rows. Left 3 suspects unchanged.")
    assert "becomes" in lines[0]
    assert sum("may be" in line and "(evidence" in line for line in lines) == 3


@pytest.mark.parametrize(
    ("original", "same", "other"),
    [
        ("123456789012", "1.23457E+11", "1.23458E+11"),
        ("$1,234.50", "1234,5", "1234"),
        ("1234.5", "1 234,50", "12345"),
        ("($12.00)", "-12", "12"),
        ("100.1", "100,10", "100"),
        ("true", "TRUE", "FALSE"),
        ("=1+1", "'=1+1", "2"),
        ("2023-01-05 14:30:25", "1/5/2023 2:30 PM", "1/5/2023 2:31 PM"),
        ("2023-01-05", "05.01.23", "01.05.23"),
        ("2023-01-05", "5-Jan-23", "2023-05-01"),
        ("09:05", "9:05:00", "9:50:00"),
        ("1-2", "2-Jan", "3-Jan"),
        ("5 mg", "5 mg", "5 g"),
    ],
)
def test_a_value_is_known_in_a_spreadsheet_s_spelling(original, same, other):
    assert respelled.is_same(same, original)
    assert not respelled.is_same(other, original)
