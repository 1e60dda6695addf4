"""Numbers come back exactly, and text stays text."""

import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lattinet.errors import InputError
from lattinet.io.batch import Change
from lattinet.io.data import find_data
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import open_writer

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)"]


def write(path, *chunks):
    with open_writer(path) as writer:
        for columns in chunks:
            writer.write(list(columns.items()))
    return path


def rewrite(tmp_path, text, change, name="out.csv"):
    if text is not None:
        (tmp_path / "data").write_bytes(text.encode())
    needs = Needs(width=2, names=["b", "a"])
    reader = find_data(str(tmp_path / "data")).reader(ReadOptions(), Roles(), needs)
    with open_writer(tmp_path / name) as writer:
        for batch in reader.batches():
            writer.write_recalled(batch, batch.X + change)
    return tmp_path / name


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".npy", ".xlsx"])
@settings(max_examples=20)
@given(values=st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20))
def test_numbers_round_trip(read, tmp_path, suffix, values):
    first = {"a": np.array([0.1 + 0.2, 2.0**62]), "b": np.ones(2)}
    second = {"b": np.ones(len(values)), "a": np.array(values)}
    batch, _ = read(write(tmp_path / f"out{suffix}", first, second))
    assert_array_equal(batch.X[:, 0], [*first["a"], *values])


def test_a_lone_missing_value_keeps_its_row(read, tmp_path):
    assert len(read(write(tmp_path / "out.csv", {"a": np.array([1, np.nan, 2])}))[0]) == 3


def test_text_is_disarmed_in_csv_and_reads_back(read, tmp_path):
    labels = [*FORMULAS, "-5", "+", 'a "b", c', "two\nlines", "01"]
    path = write(tmp_path / "out.csv", {"=a": np.arange(9.0), "kind": np.array(labels)})
    header, *rows = csv.reader(path.open(newline=""))
    assert header == ["'=a", "kind"]
    assert [row[1] for row in rows] == [f"'{text}" for text in FORMULAS] + labels[4:]
    batch, _ = read(path, Roles(target=("kind",)), Needs(targets="labels"))
    assert (batch.names, batch.Y.tolist()) == (["=a"], labels)


def test_a_workbook_gets_no_formulas(tmp_path):
    texts = [*FORMULAS, "007", "12345678901234567", "#REF!"]
    sheet = openpyxl.load_workbook(write(tmp_path / "out.xlsx", {"=a": pa.array(texts)})).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=a", *texts]
    ]


def test_standard_output_gets_no_escape_codes(capsys):
    write(None, {"\x1b[1m": pa.array(["\x1b[31mred\u202e", "a\rb", "é\x9b"])})
    assert capsys.readouterr().out == '\\x1b[1m\n\\x1b[31mred\\u202e\n"a\\rb"\né\\x9b\n'


def test_recall_changes_only_what_the_model_changed(tmp_path):
    text = 'id,a,note,b\n007,1.50,"x, y",1.0e0\n008,,NA,2\n'
    path = rewrite(tmp_path, text, [[0, 0], [0.5, 0]])
    assert path.read_text() == text.replace("NA,2", "NA,2.5")


@pytest.mark.parametrize(
    ("name", "message"), [("a.npy", "not plain numbers"), ("a.xls", "cannot be")]
)
def test_a_refused_output_leaves_nothing(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / name, {"kind": np.array(["x"])})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a;b\r\n1,50;2\r\n", "a;b\r\n1,50;2,5\r\n"),
        ("a;b\n1.125;2.250\n", "a;b\n1.125;2.75\n"),
        ("a;b\n1;2\n", "a;b\n1;2,5\n"),
        ("a,b\rTRUE,10%\r", "a,b\rTRUE,60%\r"),
        ('a,b\n1,"-$1,200.00"', "a,b\n1,-$1199.5"),
        ("a,b\n1,False\n", "a,b\n1,0.5\n"),
        ("1,2\n", "1.5,2\n"),
        ("town      a    b\nNew York  1.0  2\n", "town      a    b\nNew York  1.0  2.5\n"),
        ('| n | a | b |\n| "x|y" | 1 |2|\n', '| n | a | b |\n| "x|y" | 1 |2.5|\n'),
        ('=T\n\n@n,a,b\n"=1,2",-1,2\n', "'=T\n\n'@n,a,b\n\"'=1,2\",-1,2.5\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*apostrophe")
def test_a_changed_cell_is_spelled_as_its_column_is(tmp_path, text, wanted):
    assert rewrite(tmp_path, text, [[0.5, 0]], "out.txt").read_bytes().decode() == wanted


def test_partitions_come_back_under_one_decimal_mark(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/1.csv").write_text("a;b\n1,50;2\n")
    (tmp_path / "data/2.csv").write_text("b,a\n3,4.25\n")
    assert rewrite(tmp_path, None, [[0.5, 0]]).read_text() == "a;b\n1,50;2,5\n4,25;3,5\n"


def test_parquet_keeps_its_index_and_widens_only_what_it_must(tmp_path):
    columns = {"a": pd.array([1, None], "Int8"), "b": pd.array([3, 4], "Int64")}
    frame = pd.DataFrame(columns, [7, 3]).assign(kind=pd.Categorical(["y", "x"], ["y", "z", "x"]))
    frame.to_parquet(tmp_path / "data")
    path = rewrite(tmp_path, None, [[0, 5], [0.5, 0]], "out.parquet")
    wanted = frame.assign(a=pd.array([6, None], "Int8"), b=[3, 4.5])
    pd.testing.assert_frame_equal(pd.read_parquet(path), wanted)


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime.datetime(9999, 12, 31, 1, 2, 3, 4), None], pa.timestamp("us")),
        pa.array([1_700_000_000_123_456_789, -1001], pa.timestamp("ns")),
        pa.array([datetime.datetime(2500, 1, 1, 1), None]),
        pa.array([[datetime.datetime(9999, 12, 31)], None]),
    ],
    ids=["far", "nanoseconds", "wrapped once", "nested"],
)
def test_sparks_times_and_codec_are_kept(tmp_path, times):
    table = pa.table({"a": [1, 2], "b": [3, 4], "until": times})
    pq.write_table(table, tmp_path / "data", flavor="spark", compression="zstd")
    path = rewrite(tmp_path, None, 1, "out.parquet")
    found = pq.ParquetFile(path, coerce_int96_timestamp_unit=getattr(times.type, "unit", "us"))
    assert found.read()["until"].to_pylist() == times.to_pylist()
    column = found.metadata.row_group(0).column(2)
    assert (column.physical_type, column.compression) == ("INT96", "ZSTD")


@pytest.mark.parametrize(("change", "dtype"), [(1, np.uint8), (0.5, np.float64), (-9, np.float64)])
def test_an_array_keeps_a_type_that_holds_its_values(tmp_path, change, dtype):
    with (tmp_path / "data").open("wb") as file:
        np.save(file, np.uint8([[1, 2]]))
    written = np.load(rewrite(tmp_path, None, np.array([[change, 0.0]]), "out.npy"))
    assert (written.dtype, written.tolist()) == (dtype, [[1 + change, 2]])


def test_a_changed_workbook_keeps_the_rest(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    day = datetime.datetime(2024, 1, 2, 3, 4)
    for row in (["a", "b", "day", "note"], [1, 0.25, day, "=1+1"], [2, None, day, "007"]):
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    sheet["B2"].number_format, sheet["D2"].data_type = "0%", "s"
    sheet["A2"].value, sheet["A2"].data_type = repr(0.1 + 0.2), "n"
    book.create_sheet("Other")["A1"] = "kept"
    book.save(tmp_path / "data")
    book = openpyxl.load_workbook(rewrite(tmp_path, None, [[0, 0], [0.5, 0]], "out.xlsx"))
    assert list(book.active.values)[1:] == [(0.1 + 0.2, 0.25, day, "=1+1"), (2, 0.75, day, "007")]
    assert (book.active["B3"].number_format, book.active["D2"].data_type) == ("0%", "s")
    assert book["Other"]["A1"].value == "kept"


def test_a_workbook_holds_any_character(read, tmp_path):
    texts = ["a\x00b", "a\x1bb", "a\uffffb", "a\tb", "a\u202eb"]
    path = write(tmp_path / "out.xlsx", {"a": np.arange(5), "kind": pa.array(texts)})
    assert read(path, Roles(target=("kind",)), Needs(targets="labels"))[0].Y.tolist() == texts


def test_apostrophes_in_unchanged_cells_are_counted(tmp_path):
    with pytest.warns(UserWarning, match="2 cells that a spreadsheet would run"):
        rewrite(tmp_path, "a,b,who\n1,2,@ann\n3,4,+A1\n5,6,-\n", 0)


def test_phone_numbers_need_no_apostrophe(tmp_path):
    cells = ["+44 20 7946 0000", "+1 (555) 010-9999", "+49\xa030/1; +49 30/2", "-1.5 \u2013 2"]
    text = "a,b,phone\n" + "".join(f'1,2,"{cell}"\n' for cell in cells)
    assert rewrite(tmp_path, text, 0).read_text() == text


def test_a_repaired_number_gets_its_columns_decimals(tmp_path):
    (path := tmp_path / "data").write_text("a;b;c\n1.200,50 €;13,0;1,5\n3,00 €;;2\n")
    batch = find_data(str(path)).reader(ReadOptions(), Roles(), Needs()).whole(keep_cells=True)
    with open_writer(path := tmp_path / "out.csv") as writer:
        writer.write_changed(batch, dict.fromkeys("abc", Change(np.array([1]), [6.0])))
    assert path.read_text().splitlines()[-1] == "6,00 €;6,0;6"
