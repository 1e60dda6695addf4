"""`read_table` on files as they are published: units, markers, notes, JSON, ARFF and archives."""

import datetime
import gzip
import io
import json
import lzma
import os
import sys
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from lattinet import InputError, read_table

ANSWERS = "".join(f"{['yes', 'no'][i % 2]},{'ABC'[i % 3]},{'xy'[i % 5 > 1]}\n" for i in range(90))
TOWNS = "town,size\n" + "".join(f"{town},{i}\n" for i, town in enumerate(["Oslo", "La Paz"] * 3))


@pytest.fixture
def table(tmp_path):
    def table(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "data", **options).to_pydict()

    return table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1.1%|-7 %|0|n/a", [0.011, -0.07, 0, None]),
        ("$1,200|-$5|$-6|($7.50)|$(8)|9", [1200, -5, -6, -7.5, -8, 9]),
        ("12,50 €|1.200,00€|\u22123\xa0€", [12.5, 1200, -3]),
        ("R$ 1.200,50|R$ 3,10", [1200.5, 3.1]),
        ("12.50 USD|USD 3|usd 4", [12.5, 3, 4]),
        ("₹1,23,456.50|₹12", [123456.5, 12]),
        ("CHF 1'200.50|CHF 3", [1200.5, 3]),
        ("1.5 m²|20 m²|3 m²", [1.5, 20, 3]),
        ("-3.5°C|20°C|4 °C", [-3.5, 20, 4]),
        ("1 year|2 years|7 years", [1, 2, 7]),
        ("1e-3 mol/L|2.5 mol/L|3 mol/L", [0.001, 2.5, 3]),
    ],
)
def test_units_are_taken_off(table, cells, values):
    assert table("a\tb\n" + "".join(f"1\t{cell}\n" for cell in cells.split("|")))["b"] == values


@pytest.mark.parametrize(
    "cells",
    ["12A|3C|14F|7B", "1st|2nd|3rd|4th", "12 Elm St|3 Oak Rd", "SKU 12|SKU 7|SKU 9", "2D|3D"],
)
def test_codes_have_no_unit(table, cells):
    cells = cells.split("|")
    assert table("a,b\n" + "".join(f"1,{cell}\n" for cell in cells))["b"] == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("2.5 kg|700 g|1.5 kg", "line 3.*'700 g' is in g, and '2.5 kg' is in kg"),
        ("$5|€6|$7", r"'€6' is in €, and '\$5' is in \$"),
        ("5.5 MW|7 MW|6 mW", "'6 mW' is in mW"),
        ("5%|6%|50", "'50' is in no unit, and '5%' is in %"),
    ],
)
def test_mixed_units_are_both_named(table, cells, message):
    with pytest.raises(InputError, match=message):
        table("a,b\n" + "".join(f"1,{cell}\n" for cell in cells.split("|")))


def test_partitions_share_their_units(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2.5 kg\n")
    (tmp_path / "2.csv").write_text("a,b\n1,700 g\n")
    with pytest.raises(InputError, match="'700 g' is in g, and earlier cells are in kg"):
        read_table(tmp_path)


@pytest.mark.usefixtures("tiny_blocks")
def test_all_faulty_columns_are_in_one_message(table):
    rows = [["**", 1.5, 7] for _ in range(100)]
    rows[60][0], rows[61][0], rows[80][1], rows[99][2] = 1, 2, "(X)", "7b"
    text = "a,b,c\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    places = "line 2, column 'a'.*line 82, column 'b'.*line 101, column 'c'"
    with pytest.raises(InputError, match=rf"{places}.*--missing '\*\*' --missing '\(X\)'.*y c\."):
        table(text)
    read = table(text, missing=["**", "(x)"], category="c")
    assert (read["a"][59:62], read["b"][79:81], read["c"][-1]) == ([None, 1, 2], [1.5, None], "7b")


def test_a_number_can_mark_a_gap(table):
    wanted = {"a": [1, None], "b": [None, -9990.5]}
    assert table("a,b\n1,-999.0\n-999,-9990.5\n", missing=-999) == wanted
    frame = pd.DataFrame({"a": [1, -999], "b": [-999, -9990.5]})
    assert table(frame.to_parquet(), missing=-999) == wanted


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        (ANSWERS, {}, ["x0", "x1", "x2"]),
        ("q1,q2,q3\n" + ANSWERS, {}, ["q1", "q2", "q3"]),
        ("0,1,2\n" + ANSWERS, {}, ["0", "1", "2"]),
        ("q1,q2,q3\nDo you?,Which?,Response\n" + ANSWERS, {}, ["q1", "q2", "q3"]),
        ("q1,q2,q3\nDo you?,Which?,Why?\n{a},{b},{c}\n" + ANSWERS, {}, ["q1", "q2", "q3"]),
        ("q1,q2,q3\nDo you?,Which?,\n" + ANSWERS, {"header_rows": 2}, ["q1", "q2", "q3"]),
        (
            "Do?,Seen?,\nResponse,Response,x\n" + ANSWERS,
            {"header_rows": 2},
            ["Do?", "Seen?", "Seen?: x"],
        ),
    ],
)
def test_the_header_of_a_table_of_words(table, content, options, names):
    read = table(content, **options)
    assert list(read) == names
    assert read[names[0]] == ["yes", "no"] * 45


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("yes,kind,x\n" + ANSWERS, "--no-header"),
        ("Aruba,Aruba\nAngola,Angola\nCongo,Congo Rep.\n", "--no-header"),
        ("q1,q2,q3\nDo you?,Which?,\n" + ANSWERS, "--header-rows 2"),
        (TOWNS + "Santa Cruz island,\n", "--skip-footer 1"),
    ],
)
def test_what_could_be_data_is_asked_about(table, content, option):
    with pytest.raises(InputError, match=f"could be.*{option}"):
        table(content)


@pytest.mark.parametrize(
    ("notes", "options"),
    [
        ("Source: our own count\n", {}),
        ("Source: WHO, 2020, page 4\nand others,\n", {}),
        ("Source:,WHO\n", {}),
        ("* Figures are rounded,\n", {}),
        ("Counts may overlap and do not add up,\n", {}),
        ("Total,15\nNote: rounded\n", {}),
        ("a,b,c\nd\n", {"skip_footer": 2}),
    ],
)
def test_notes_directly_under_a_table(table, notes, options):
    assert table(TOWNS + notes, **options) == table(TOWNS)


def test_a_note_above_a_short_table(table):
    assert table("Table 3\nCounts\nSource: WHO\n\na,b\n1,2\n") == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    "text",
    [
        "place\nOslo\nRome\nSanta Cruz de la Sierra\n",
        "firm,sales\nTotal,10\nBP,20\nTotal,30\n",
        "count\n" + "1\n" * 6 + "6\n",
        "a,b\n" + "0,0\n" * 5 + "1,1\n1,1\n",
    ],
)
def test_a_last_row_that_resembles_a_note_or_totals_is_data(table, text):
    assert {len(column) for column in table(text).values()} == {text.count("\n") - 1}


def test_more_notes_than_rows(table):
    notes = "Source: the census\n" + "Rounded, so sums may differ\n" * 5
    assert table("a;b\n1;2\n3;4\n5;6\n" + notes) == {"a": [1, 3, 5], "b": [2, 4, 6]}


def test_a_last_row_with_gaps_is_data(table):
    assert table(TOWNS + "New York,\n")["town"][-1] == "New York"
    with pytest.raises(InputError, match="line 8 has 1 cell"):
        table(TOWNS + "New York\n")


@pytest.mark.parametrize(
    ("raw", "encoding", "name"),
    [
        (b"\x80\x81\x8d\xe9", "latin_1", "€\x81\x8dé"),
        (b"\x80\xb3\xa4", "cp936", "€长"),
        ("é".encode("cp850"), "cp850", "é"),
        ("é".encode("mac_roman"), "mac_roman", "é"),
        ("é".encode(), "utf-8-sig", "é"),
    ],
)
def test_encodings(table, raw, encoding, name):
    assert table(b"a," + raw + b"\n1,2\n", encoding=encoding) == {"a": [1], name: [2]}


@pytest.mark.parametrize(
    "options", [{"encoding": "base64"}, {"encoding": "?"}, {"decimal": ";"}, {"skip_rows": -1}]
)
def test_an_unfit_option_is_named(table, options):
    with pytest.raises(InputError, match=next(iter(options))):
        table("a\n1\n", **options)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(table, orient):
    wanted = {"a": [1.5, 2.0], "b": ["x", "y"]}
    index = orient in ("columns", "index")
    assert table(pd.DataFrame(wanted).to_json(orient=orient, index=index, indent=1)) == wanted


def test_other_forms_of_json(table):
    assert table('{"a": [1, 2], "b": [3, 4]}') == {"a": [1, 2], "b": [3, 4]}
    assert table('{"Ann": {"a": 1, "b": "x"}, "Bo": {"a": 2, "b": "y"}}')["a"] == [1, 2]
    assert table('```json\n{"a": 1}\n# A remark\n{"a": NaN}\n```\n') == {"a": [1, None]}
    assert table("[[1, 2], [3, 4]]") == table("[1, 2]\n[3, 4]\n") == {"x0": [1, 3], "x1": [2, 4]}
    assert table('{"a": 1}\n{"b": "2.5", "a": 9007199254740993}') == {
        "a": [1, 2**53 + 1],
        "b": [None, 2.5],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 3 is not valid JSON"),
        ('[{"a": 1},\n{"a": 2}', "line 2 is not valid JSON"),
        ('{"a": 1}\n[1]\n', "line 2 is unlike the first record"),
        ('{"a": 1}\n{"a": 2}\n{"a": "two"}\n{"a": 3}', "line 3, column 'a': 'two' is not a number"),
        ('{"a":' + "[" * 100_000, "not valid JSON"),
        ("[]", "is empty"),
        ("@relation t\n@attribute a real\n@data\n{0 1}\n", "line 4 is a row of sparse ARFF"),
        (lzma.compress(b"a\n1\n")[:-9], "damaged"),
        (pa.compress(b"a\n" + b"1\n" * 99, "zstd", asbytes=True)[:-4], "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faulty_files(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content)


def test_a_key_that_starts_late_is_not_passed_over(table, monkeypatch, tiny_blocks):
    monkeypatch.setattr("lattinet.io.tables.formats.records._CHUNK_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 51 has the key 'b'"):
        table('{"a": 1}\n' * 50 + json.dumps({"a": 1, "b": 2}))


def test_arff_declares_its_categories(tmp_path):
    text = "@RELATION t\n@ATTRIBUTE 'a b' REAL\n@ATTRIBUTE c {1, 2}\n@DATA\n1, 2\n?,?\n%\n"
    (path := tmp_path / "t.arff").write_text(text)
    read = read_table(path)
    assert read.to_pydict() == {"a b": [1, None], "c": ["2", None]}
    assert pa.types.is_dictionary(read["c"].type)


def test_a_slow_pipe(monkeypatch):
    """It gives its first bytes one at a time, and claims to be seekable, as it does on Windows."""

    class Pipe(io.BufferedReader):
        def seekable(self):
            return True

    def feed():
        with os.fdopen(writing, "wb", 0) as pipe:
            for byte in gzip.compress(pd.DataFrame({"a": [1.5]}).to_parquet()):
                pipe.write(bytes([byte]))

    reading, writing = os.pipe()
    threading.Thread(target=feed).start()
    with io.TextIOWrapper(Pipe(io.FileIO(reading))) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert read_table("-").to_pydict() == {"a": [1.5]}


def test_an_archive_of_two_tables_names_them(table):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("train.csv", "a\n1\n")
        archive.writestr("test.csv", "a\n1\n")
    with pytest.raises(InputError, match=r"train\.csv, test\.csv"):
        table(buffer.getvalue())


def test_partition_folders(tmp_path):
    wanted = {"v": [None, 2.5, 3.5], "year": [2019, 2020, 2020], "town": ["a b", "a b", "c/d"]}
    pd.DataFrame(wanted).to_parquet(folder := tmp_path / "run=1", partition_cols=["year", "town"])
    (folder / "_SUCCESS").touch()
    assert read_table(folder).to_pydict() == read_table(folder / "*/*/*").to_pydict() == wanted


def test_identifiers_are_kept_as_categories_and_an_index_is_not(tmp_path, capsys):
    frame = pd.DataFrame(
        {"id": [4, 5, 6], "v": np.float32([1, 2, 3])}, pd.Index([7, 9, 8], name="key")
    )
    frame.to_parquet(path := tmp_path / "t.parquet")
    read = read_table(path)
    assert read.to_pydict() == {"id": [4, 5, 6], "v": [1, 2, 3]}
    assert read.schema.types == [pa.dictionary(pa.int32(), pa.int64()), pa.float32()]
    assert "(identifiers: id); left out key (index)" in capsys.readouterr().err
    assert read_table(path, use=["id", "key"]).schema.types[::2] == [pa.int64()] * 2


def test_merged_cells_and_other_sheets(tmp_path, capsys):
    sheet = (book := openpyxl.Workbook()).active
    day = datetime.date(2024, 1, 2)
    rows = [
        ["Title"],
        ["site", "a", "b", "day"],
        ["N", 1, None, day],
        [None, 2, 3, day],
        ["Note: x"],
    ]
    for row in rows:
        sheet.append(row)
    for area in ("A1:D1", "A3:A4", "B3:C3", "A5:C5"):
        sheet.merge_cells(area)
    book.create_sheet("Autumn")
    book.save(path := tmp_path / "book.xlsx")
    wanted = {"site": ["N", "N"], "a": [1, 2], "b": [1, 3], "day": [day, day]}
    assert read_table(path).to_pydict() == wanted
    assert "not read: 'Autumn'" in capsys.readouterr().err


def test_na_in_text_is_a_value_unless_it_is_named_as_a_gap(table):
    text = "mass,region\n1,EU\n2,NA\nNA,APAC\n4,EU\n"
    assert table(text) == {"mass": [1, 2, None, 4], "region": ["EU", "NA", "APAC", "EU"]}
    assert table(text, missing="NA")["region"] == ["EU", None, "APAC", "EU"]


def test_wells_are_not_powers_of_ten(table):
    wells = [f"{1 + i % 4}E{1 + i % 12}" for i in range(48)]
    assert table("well,v\n" + "".join(f"{well},0.5\n" for well in wells))["well"] == wells
    assert table("dose,v\n1E3,0.5\n1E4,0.5\n")["dose"] == [1e3, 1e4]


def test_thousands_among_counts_in_a_comma_file(table):
    counts = [3, 48, 1204, 77, 910, 2650, 15, 333] * 5
    rows = "".join(f'T{i},"{count:,}"\n' for i, count in enumerate(counts))
    assert table("trust,admissions\n" + rows)["admissions"] == counts


def test_each_column_has_its_own_decimal_mark(table):
    rows = "".join(f'"-{12 + i},45","{"40021177.5012" * (i == 7)}"\n' for i in range(25))
    read = table('"amount","reference"\n' + rows)
    assert (read["amount"][0], read["reference"][7]) == (-12.45, 40021177.5012)


def test_what_only_looks_like_something_else(table):
    text = "# of rooms,at,phone,note\n1,5 pm,+4915112345,'=a\n2,11 am,+4915112346,b\n3,1 pm,,b\n"
    assert {name: cells[0] for name, cells in table(text).items()} == {
        "# of rooms": 1,
        "at": "5 pm",
        "phone": "+4915112345",
        "note": "=a",
    }
    with pytest.raises(InputError, match="line 5 could be totals or data"):
        table("firm,sales\nShell,10\nBP,20\nEni,5\nTotal,17\n")


def test_nested_values_are_left_out(table):
    assert table('{"meta": {}, "data": [{"a": 1, "b": {"c": 2}}]}') == {"a": [1]}


def test_a_workbooks_durations_stay_durations(tmp_path):
    book, took = openpyxl.Workbook(), datetime.timedelta(hours=30)
    for row in (["a", "took"], [1, took]):
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read_table(path)["took"].to_pylist() == [took]
