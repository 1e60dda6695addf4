"""Excel, Parquet and .npy."""

import datetime
import decimal
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from lattinet import read_table
from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import Roles

ROWS = [["a", "b"], [1.234, 2], [3, 4.5]]


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Title"], [], *ROWS],
        [[], *([None, *row] for row in ROWS)],
        [ROWS[0], ROWS[1], [], ROWS[2]],
        [["a", "b"], ["1.234", " 2"], ["3", "4.5"]],
        [["a", "b"], [1.234, 2], [3, "4,5"]],
        [["a", "b", "when"], *([*row, datetime.date(2024, 1, 2)] for row in ROWS[1:])],
        [ROWS[0], [*ROWS[1], None, "checked twice"], ROWS[2]],
    ],
)
def test_sheet_layouts(read, rows):
    batch, _ = read(rows)
    assert (batch.names, batch.X.tolist()) == (ROWS[0], ROWS[1:])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", "row 4, column 'b'.*spreadsheet error"),
        ("=A2*2", "cell B4 holds a formula with no saved result"),
        (datetime.date(2024, 5, 1), "row 4, column 'b': '2024-05-01' is not a number"),
        ("1,234", "row 4.*ambiguous"),
    ],
)
def test_faulty_cells(read, cell, message):
    with pytest.raises(InputError, match=message):
        read([*ROWS, [5, cell]])


def test_choice_of_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title, scale in (("Hidden", 0), ("Spring", 1), ("Autumn", 2)):
        sheet = book.create_sheet(title)
        sheet.append(["a"])
        sheet.append([scale])
    book["Hidden"].sheet_state = "hidden"
    book.save(path := tmp_path / "book.xlsx")
    batch, summary = read(path)
    assert batch.X.tolist() == [[1]]
    assert "sheet 'Spring'" in summary
    assert read(path, sheet="autumn")[0].X.tolist() == read(path, sheet="4")[0].X.tolist() == [[2]]
    with pytest.raises(InputError, match=r"no such sheet.*'Spring'"):
        read(path, sheet="Winter")


def test_a_code_keeps_the_zeros_that_it_is_shown_with(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "kind"], [1, 7]):
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.save(path := tmp_path / "book.xlsx")
    assert read(path, Roles(target=("kind",)), Needs(targets="labels"))[0].Y.tolist() == ["007"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'ref="A1:B3"', b'ref="A1:A1"', None),
        (b"<worksheet", b'<!DOCTYPE x [<!ENTITY a "b">]><worksheet', "damaged"),
        (b"</sheetData>", b"", "damaged"),
    ],
)
def test_rewritten_sheets(read, tmp_path, old, new, message):
    read(ROWS)
    changed = io.BytesIO()
    with zipfile.ZipFile(tmp_path / "data") as source, zipfile.ZipFile(changed, "w") as copy:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    if message is None:
        assert read(changed.getvalue())[0].X.tolist() == ROWS[1:]
    else:
        with pytest.raises(InputError, match=message):
            read(changed.getvalue())


def test_parquet_types(read, tmp_path):
    table = {
        "whole": [1, None],
        "bit": [True, False],
        "money": [decimal.Decimal("0.10"), decimal.Decimal("2.30")],
        "town": pa.array(["x", "y"]).dictionary_encode(),
        "when": [datetime.date(2024, 1, 1)] * 2,
        "tags": [[1], [2]],
    }
    pq.write_table(pa.table(table), path := tmp_path / "t.parquet")
    batch, summary = read(path)
    assert_array_equal(batch.X, [[1, 1, 0.1], [np.nan, 0, 2.3]])
    assert "left out town (text), when (dates), tags (nested)" in summary
    with pytest.raises(InputError, match="Parquet"):
        read(path.read_bytes()[:-20])


def test_int96_before_1970_as_older_pyarrow_wrote_it(tmp_path):
    """It gave the hour before 1970 as a negative time of the next day."""
    table, path = pa.table({"born": [datetime.datetime(1970, 1, 1, 1)]}), tmp_path / "t.parquet"
    pq.write_table(table, path, flavor="spark", compression="none")
    hour = np.int64(3600 * 10**9)
    path.write_bytes(path.read_bytes().replace(hour.tobytes(), (-hour).tobytes()))
    assert read_table(path)["born"].to_pylist() == [datetime.datetime(1969, 12, 31, 23)]


def test_a_damaged_page_fails_its_checksum(read, tmp_path):
    table, path = pa.table({"a": [0.5, 1.25, 2.5]}), tmp_path / "t.parquet"
    pq.write_table(table, path, compression="none", write_page_checksum=True)
    with pytest.raises(InputError, match="checksum"):
        read(path.read_bytes().replace(np.float64(1.25).tobytes(), np.float64(1.5).tobytes()))


def test_a_folder_of_parquet_has_the_files_that_pyarrow_reads(read, tmp_path):
    data = ["000000_0", "a.parquet", "march/b.parquet"]
    others = ["_metadata", "_old.parquet", ".a.parquet", "_temporary/0/c.parquet"]
    for number, name in enumerate(data + others):
        (path := tmp_path / "_set" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"a": [number + 0.5]}), path)
    (tmp_path / "_set/_SUCCESS").touch()
    wanted = pq.read_table(tmp_path / "_set")["a"].to_pylist()
    for given in "_set", "_set/**":
        assert read(tmp_path / given)[0].X.ravel().tolist() == wanted == [0.5, 1.5, 2.5]
    assert read(tmp_path / "_set/_*.parquet")[0].X.tolist() == [[4.5]]


def test_a_pandas_index_is_not_a_column(read, tmp_path):
    pd.DataFrame({"a": [1.5, 2, 3]}, index=[7, 3, 4]).to_parquet(path := tmp_path / "t.parquet")
    assert read(path)[0].names == ["a"]


@pytest.mark.parametrize("dtype", ["uint8", ">f4", "bool", "complex128"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_keep_their_type(read, tmp_path, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(path := tmp_path / "a.npy", array)
    batch, _ = read(path)
    assert batch.names is None
    assert batch.X.dtype == array.dtype.newbyteorder("=")
    assert_array_equal(batch.X, array.reshape(2, 12))


def test_unfit_arrays_are_refused(read, tmp_path):
    np.save(path := tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="not plain numbers"):
        read(path)
    np.save(path, np.ones((9, 9)))
    with pytest.raises(InputError, match="does not match its shape"):
        read(path.read_bytes()[:-8])
    np.savez(tmp_path / "a.npz", np.ones(3), np.ones(2))
    with pytest.raises(InputError, match="not of one table"):
        read(tmp_path / "a.npz")


def test_formats_that_are_not_read_are_refused_by_name(read, tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": [3, 4]})
    frame.to_feather(tmp_path / "t.feather")
    frame.to_csv(tmp_path / "t.tar.gz")
    frame.to_html(tmp_path / "t.html")
    for name, what in ("t.feather", "Feather"), ("t.tar.gz", "a tar archive"), ("t.html", "HTML"):
        with pytest.raises(InputError, match=f"{name} is .*{what}"):
            read(tmp_path / name)
    assert read("<5,table\n1,2\n3,4\n")[0].names == ["<5", "table"]
