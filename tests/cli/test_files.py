"""Files as people publish them give the clean file's model, and come back as they were."""

import bz2
import datetime
import decimal
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile

import lattinet

ROWS = [[1, 19.5], [2, 7], [4, 4000]]
CLEAN = "a,b\n1,19.5\n2,7\n4,4000\n"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", text)
    return buffer.getvalue()


SAME = {
    "percent.csv": "a,b\n1,1950%\n2,700 %\n4,400000%\n",  # A share, as the workbook holds it.
    "dollars.csv": 'a,b\n1,$19.50\n2,$7\n4,"$4,000.00"\n',
    "currency.csv": "a,b\n1,USD 19.50\n2,USD 7\n4,USD 4000\n",
    "euros.csv": "a;b\n1;19,50 €\n2;7 €\n4;4.000,00 €\n",
    "unit.csv": "a,b\n1,19.5 m2\n2,7 m2\n4,4000 m2\n",
    "notes.csv": CLEAN + "Note: counts may overlap,\nand do not add up.,\n",
    "table.csv.bz2": bz2.compress(CLEAN.encode()),
    "table.zip": zipped(CLEAN),
    "table.jsonl": '{"a":1,"b":19.5}\n{"a":2,"b":7}\n{"a":4,"b":4000}\n',
    "table.json": '[{"a":1,"b":19.5},\n {"a":2,"b":7},\n {"a":4,"b":4000}]\n',
    "table.arff": "% One, two, three\n@relation t\n@attribute a numeric\n@attribute b real\n@data\n"
    + CLEAN[4:],
}


def assert_learns(run, source, rows=ROWS):
    run(f"fit memory {source} --side W -o m.npz")
    memory = lattinet.load("m.npz")
    assert list(memory.feature_names_in_) == ["a", "b"]
    np.testing.assert_array_equal(
        memory.weights_, lattinet.AutoassociativeMemory().fit(rows).weights_
    )


@pytest.mark.parametrize("name", SAME)
def test_the_clean_files_result(run, name):
    Path(name).write_bytes(SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode())
    assert_learns(run, name)


def test_mixed_units_are_named(run):
    Path("a.csv").write_text("a,b\n1,2.5 kg\n2,700 g\n3,1.5 kg\n4,9 kg\n")
    assert "700 g" in run("fit memory a.csv --side W -o m.npz", 2).stderr


def test_a_marker_can_be_declared_missing(run):
    Path("a.csv").write_text(CLEAN + "3,**\n")
    assert "--missing" in run("fit memory a.csv --side W -o m.npz", 2).stderr
    assert_learns(run, "a.csv --missing **", [*ROWS, [3, np.nan]])


@pytest.mark.parametrize("encoding", ["latin-1", "latin1", "windows-1252"])
def test_every_byte_is_western_text(run, encoding):
    Path("a.csv").write_bytes(b"a,b,note\n1,19.5,x\x81\n2,7,y\x9d\n4,4000,z\n")
    assert_learns(run, f"a.csv --encoding {encoding}")


@pytest.mark.parametrize("index", ["__null_dask_index__", "customer"])
def test_a_stored_index_is_no_feature(run, index):
    pd.DataFrame(ROWS, pd.Index([5, 9, 6], name=index), ["a", "b"]).to_parquet("a.parquet")
    assert_learns(run, "a.parquet")


def test_partition_folders_are_a_column(run):
    pd.DataFrame(ROWS, columns=["a", "b"])[["b", "a"]].to_parquet("table", partition_cols=["a"])
    run("fit memory table --side W -o m.npz")
    assert sorted(lattinet.load("m.npz").feature_names_in_) == ["a", "b"]


def test_a_table_of_words_keeps_its_first_row(rng, run):
    words = {i: rng.choice(pair, 200) for i, pair in enumerate([("red", "blue"), ("yes", "no")])}
    pd.DataFrame(words).to_csv("a.csv", index=False, header=False)
    assert "200 rows" in run("fit detector a.csv -o m.npz").stderr


def test_one_odd_spelling_does_not_stop_a_fit(rng, run):
    towns = ["Westlake"] * 150 + ["Oakton"] * 149 + ["WestLake"]
    pd.DataFrame({"town": towns, "a": rng.random(300)}).to_csv("a.csv", index=False)
    assert "'WestLake' as 'Westlake'" in run("fit detector a.csv -o m.npz").stderr
    assert lattinet.load("m.npz").categories_[0] == ["Oakton", "Westlake"]


def test_merged_cells_fill_their_rows(rng, run):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["site", "u"])
    for row in range(200):
        sheet.append([None if row % 20 else f"S{row // 20}", rng.normal(row // 20, 0.1)])
    for top in range(2, 202, 20):
        sheet.merge_cells(f"A{top}:A{top + 19}")
    book.save("a.xlsx")
    run("fit classifier a.xlsx --target site -o m.npz")
    assert len(lattinet.load("m.npz").classes_) == 10


@pytest.mark.parametrize("separator", [",", ";"])
def test_untouched_text_cells_stay_as_typed(run, separator):
    text = "name|flag|price|count\nAnn|true|1.50|3\nBo|false|2.00|NA\nCy|true|3.10|4\n"
    text = text.replace("|", separator).replace(".", "." if separator == "," else ",")
    Path("a.csv").write_text(text)
    run("fit memory a.csv --side W -o m.npz")
    run("recall m.npz a.csv -o out.csv")
    assert Path("out.csv").read_text() == text


def test_untouched_typed_cells_keep_their_types(run):
    money = [decimal.Decimal(x) for x in ("12345678901234.5678", "2.5000")]
    days, notes = [datetime.date(2020, 1, 2)] * 2, ["two\r\nlines", "x\ufffey"]
    table = pa.table({"n": [3, 9], "ok": [True, False], "money": money, "day": days, "note": notes})
    pq.write_table(table, "a.parquet")
    run("fit memory a.parquet --side W -o m.npz")
    run("recall m.npz a.parquet -o out.parquet")
    assert pq.read_table("out.parquet").equals(table)
    run("recall m.npz a.parquet -o out.xlsx")
    row = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert row[1] is True
    assert row[3] == datetime.datetime(2020, 1, 2)
    assert "\\" not in row[4]


GREY = np.arange(48).reshape(6, 8)
TIFFS = {
    "turned": (GREY.astype("u1"), {"extratags": [(274, "H", 1, 6)]}, np.rot90(GREY, -1)),
    "big-endian": (GREY.astype("f4"), {"byteorder": ">", "compression": "zlib"}, GREY),
    "signed": ((GREY - 9).astype("i1"), {}, GREY - 9),
    "double": (GREY / 7, {}, GREY / 7),
    "planar": (
        np.stack([GREY * 1000] * 3).astype("u2"),
        {"photometric": "rgb", "planarconfig": "separate"},
        np.dstack([GREY * 1000] * 3),
    ),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiff_pixels(run, name):
    pixels, options, wanted = TIFFS[name]
    tifffile.imwrite("a.tif", pixels, **options)
    run("fit robust a.tif -o m.npz")
    np.testing.assert_array_equal(
        lattinet.load("m.npz").recall([wanted.ravel()])[0], wanted.ravel()
    )


def test_categories_match_however_they_were_saved(rng, run, table):
    X = pd.DataFrame({"store": rng.integers(1, 5, 400), "u": rng.normal(size=400)})
    y = np.where(X.store % 2, "odd", "even")
    X.assign(y=y).to_csv("a.csv", index=False)
    X.assign(store=X.store.where(X.index > 0)).to_csv("b.csv", index=False)  # 1 becomes 1.0.
    run("fit classifier a.csv --target y --category store -o m.npz")
    assert (table(run("predict m.npz b.csv")).y == y).mean() > 0.99


def test_long_whole_numbers_are_exact_as_labels_and_refused_as_inputs(run):
    accounts = ["9007199254740993", "1234567890123456789"]
    Path("a.csv").write_text("a,b,account\n1,5,{}\n7,2,{}\n".format(*accounts))
    run("fit pairwise a.csv --target account -o m.npz")
    assert run("predict m.npz a.csv").stdout.split()[1:] == accounts
    message = run("fit memory a.csv --side W -o m.npz", 2).stderr
    assert "line 2, column 'account': '9007199254740993' is above 2^53" in message


def test_a_notebook_gets_what_the_command_line_gets(rng, run, table):
    frame = pd.DataFrame(
        {
            "id": range(300),
            "month": pd.period_range("2020-01", periods=30, freq="M").astype(str).repeat(10),
            "town": rng.choice(["Oslo", "Rome", "ROME "], 300, p=[0.5, 0.48, 0.02]),
            "price": [f"${price:,.2f}" for price in rng.uniform(500, 3000, 300)],
        }
    )
    frame.to_csv("a.csv", index=False)
    run("fit detector a.csv --drop id --seed 0 -o m.npz")
    printed = table(run("predict m.npz a.csv")).p_value
    rows = lattinet.read_table("a.csv", drop="id")
    with pytest.warns(UserWarning, match="'ROME' as 'Rome'"):
        fitted = lattinet.LatticeDetector(random_state=0).fit(rows)
    assert fitted.encoding_ == lattinet.load("m.npz").encoding_
    np.testing.assert_allclose(fitted.p_values(rows), printed, rtol=1e-12)
    whole = lattinet.read_table("a.csv")
    np.testing.assert_allclose(lattinet.load("m.npz").p_values(whole), printed, rtol=1e-12)


def test_repair_keeps_the_type_of_every_time(run, rng):
    ticks = rng.integers(40_000, 60_000, 100)
    kinds = [pa.duration(unit) for unit in ("s", "ms", "us", "ns")]
    kinds += [pa.timestamp("ms"), pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("ns", "UTC")]
    kinds += [pa.time32("ms"), pa.time64("ns"), pa.date32()]
    columns = {
        f"c{row}": pa.array(ticks, f"int{kind.bit_width}", mask=np.arange(100) == row).view(kind)
        for row, kind in enumerate(kinds)
    }
    pq.write_table(pa.table(columns), "in.parquet")
    assert "(times: c0, " in run("repair in.parquet --gaps-only -o out.parquet").stderr
    before, after = pq.read_table("in.parquet"), pq.read_table("out.parquet")
    assert after.schema == before.schema
    for old, new in zip(before.columns, after.columns, strict=True):
        assert new.filter(old.is_valid()).equals(old.drop_null())
        (filled,) = new.filter(old.is_null()).cast(f"int{new.type.bit_width}").to_pylist()
        assert 39_000 < filled < 61_000


def test_durations_are_written_as_a_clock(run):
    waits = pa.array([None, *[1500] * 30, *[2500] * 9], pa.duration("ms"))
    pq.write_table(pa.table({"wait": waits, "size": [1.5] * 31 + [2.5] * 9}), "in.parquet")
    run("repair in.parquet -o out.csv")
    run("repair in.parquet -o out.json")
    for found in (pd.read_csv("out.csv"), pd.read_json("out.json", dtype=False)):
        assert found.wait.tolist() == ["0:00:01.5"] * 31 + ["0:00:02.5"] * 9


def test_the_reader_and_the_encoder_agree_on_serial_numbers(run, rng):
    frame = pd.DataFrame({"orderId": np.arange(60), "grid": np.arange(60), "a": rng.random(60)})
    frame.to_csv("in.csv", index=False)
    said = run("fit regressor in.csv --target a -o m.npz").stderr
    assert "left out orderId (serial number);" in said
    with pytest.warns(UserWarning, match="differs in nearly every row") as caught:
        lattinet.LatticeRegressor().fit(frame, frame.a)
    assert [str(each.message).split()[1] for each in caught] == ["'orderId'"]
