"""Text files as people save them give the clean file's rows, or a message that names the cause."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import Roles

CLEAN = "size,weight,kind\n1.5,1200.25,pé\n2,30,b\n3.25,-4,pé\n4,5,b\n"
VALUES = [[1.5, 1200.25], [2, 30], [3.25, -4], [4, 5]]
SEMICOLONS = CLEAN.replace(",", ";")
LABELLED = {"roles": Roles(target=("kind",)), "needs": Needs(targets="labels")}


def quote_all(text, gap=","):
    return "".join(f'"{line.replace(",", chr(34) + gap + chr(34))}"\n' for line in text.split())


SAME = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join("".join(f"{c:>10}" for c in row.split(",")) + "\n" for row in CLEAN.split()),
    "aligned with tabs": CLEAN.replace(",", "\t").replace("\t30", "\t\t30"),
    "quoted and spaced": quote_all(CLEAN, "  "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes": quote_all(CLEAN),
    "spaces before quotes": quote_all(CLEAN, ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "title": "Weights, spring\n\n" + CLEAN,
    "padded title": "Weights,,\n,,\n" + CLEAN,
    "details": "Site,North\nRows,4\n" + CLEAN,
    "remarks": "# made today\n" + CLEAN + "# end\n",
    "header as a remark": "# " + CLEAN.replace(",", " "),
    "sep line": "sep=;\n" + SEMICOLONS,
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(f"| {r.replace(',', ' | ')} |\n" for r in CLEAN.split()).replace(
        "kind |\n", "kind |\n|---|---|---|\n"
    ),
    "group names": "Measures,,Class\n" + CLEAN,
    "no units": CLEAN.replace("kind\n", "kind\n-,-,\n"),
    "units": CLEAN.replace("kind\n", "kind\ncm,kg,\n"),
    "totals": CLEAN + "10.75,1231.25,Total\n",
    "note below": CLEAN + ",,\nSource: our own scales,,\n",
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": quote_all(CLEAN).replace(".", ","),
    "aligned decimal commas": CLEAN.replace(",", "  ").replace(".", ","),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\xa0200"),
    "full-width digits": CLEAN.replace("3.25", "\uff13\uff0e\uff12\uff15"),
    "minus sign": CLEAN.replace("-4", "\u22124"),
    "exponent": CLEAN.replace("30", "3.0E+01"),
    "loose accent": CLEAN.replace("é", "e\u0301", 1),
    "pandas index": "".join(f"{i - 1 if i else ''},{r}\n" for i, r in enumerate(CLEAN.split())),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_same_as_the_clean_file(read, content):
    batch, _ = read(content, **LABELLED)
    assert batch.names == ["size", "weight"]
    assert batch.X.tolist() == VALUES
    assert batch.Y.tolist() == ["pé", "b", "pé", "b"]


REFUSED = {
    "dirty cell": (CLEAN.replace("30", "about 30"), r"line 3, column 'weight': 'about 30' is not"),
    "dirty cell after gaps": (
        "Title\n\n" + CLEAN.replace(",b\n3.25", ',"b\nc"\n\n3.25x'),
        r"line 8, column 'size'",
    ),
    "sheet error": (CLEAN.replace("30", "#DIV/0!"), "line 3.*spreadsheet error"),
    "superscript": (CLEAN.replace("30", "10³"), "line 3, column 'weight'"),
    "stray boolean": (CLEAN.replace("30", "TRUE"), "line 3, column 'weight'"),
    "one unit among plain numbers": (CLEAN.replace("30", "30 kg"), "line 3.*'30 kg' is not a"),
    "a unit under one name": (CLEAN.replace("kind\n", "kind\ncm,,\n"), "line 2.*--header-rows 2"),
    "short row": (CLEAN.replace("2,30,b", "2,30"), "line 3 has 2 cells, and the header has 3"),
    "long row": (CLEAN.replace("2,30", "2,1,030"), "line 3 has 4 cells"),
    "short header": ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 cells"),
    "short first row": ("1\n1,2,3\n4,5,6\n7,8,9\n", "line 1 has 1 cell"),
    "years under group names": ("a,a\n2020,2021\n1,2\n3,4\n", "line 2 could be more column names"),
    "dirty second row": ("a,b,c,d\nx,y,z,1\n" + "1,2,3,4\n" * 9, "line 2, column 'a': 'x' is not"),
    "open quote": (CLEAN.replace(",b\n", ',"b\n', 1), "line 3 opens a quote"),
    "open quote at the end": (CLEAN[:-2] + '"b\n', "line 5 opens a quote"),
    "stray quotes that add up": ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "line 2 opens a quote"),
    "ambiguous": ('a,b\n"1,234",2\n5,6\n', "line 2, column 'a': '1,234' is ambiguous.*--decimal"),
    "ambiguous among decimals": ('a,b\n1.5,2\n"1,234",6\n', "line 3.*ambiguous"),
    "ambiguous point": ("a;b\n1.234;2\n950;6\n", "line 2.*'1.234' is ambiguous"),
    "mixed marks": ("a;b\n1,5;2,5\n2,5;6.5\n", "line 3, column 'b': '6.5' has a decimal point"),
    "one column of decimal commas": ("a\n1,5\n2,5\n", "--decimal comma"),
    "windows-1252": (CLEAN.encode("cp1252"), "line 2 is not UTF-8.*--encoding"),
    "gbk": ("长,宽\n1,2\n".encode("gbk"), "line 1 is not UTF-8.*--encoding"),
    "utf-16 with no mark": ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16"),
    "wavelengths": ("400,410,420\n" + "0.1,0.3,0.2\n" * 6, "--header or --no-header"),
    "counted columns": ("who,1,2,3\nA,2,0,5\nB,1,4,4\n", "--header or --no-header"),
    "numbered columns": ("1,2,3\n" + "1.5,2.5,2.75\n" * 6, "--header or --no-header"),
    "dirty first row": ("oops,2.5,1.5\n1,2,3\n4,5,6\n", "--header or --no-header"),
    "dirty first pair": ("oops,2.5\n1,2\n4,5\n", "--header or --no-header"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged"),
    "old workbook": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"\.xls"),
    "empty": ("", "is empty"),
    "header only": ("a,b\n", "no rows"),
    "only words": ("a,b\nx,y\n", r"no column.*a \(text\)"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "names", "values"),
    [
        ("é,b\n1,2\n".encode("cp1252"), {"encoding": "windows-1252"}, ["é", "b"], [[1, 2]]),
        ("长,宽\n1,2\n".encode("gbk"), {"encoding": "gbk"}, ["长", "宽"], [[1, 2]]),
        ('a,b\n"1,234",2\n', {"decimal": "."}, ["a", "b"], [[1234, 2]]),
        ('a,b\n"1,234",2\n', {"decimal": ","}, ["a", "b"], [[1.234, 2]]),
        ("a;b\n1.234;2\n", {"decimal": ","}, ["a", "b"], [[1234, 2]]),
        ("a\n1,5\n2,5\n", {"decimal": ","}, ["a"], [[1.5], [2.5]]),
        ("x,y\n9,9\na,b\n1,2\n", {"skip_rows": 2}, ["a", "b"], [[1, 2]]),
        ("400,410\n1,2\n", {"header": True}, ["400", "410"], [[1, 2]]),
        ("0,1\n1.5,2.5\n", {"header": False}, None, [[0, 1], [1.5, 2.5]]),
        ("a:b\n1:2\n", {"separator": ":"}, ["a", "b"], [[1, 2]]),
        ("a,a\n2020,2021\n1,2\n", {"header_rows": 2}, ["a: 2020", "a: 2021"], [[1, 2]]),
        ("G,\na,b\n1,2\n", {"header_rows": 2}, ["G", "G: b"], [[1, 2]]),
        ("**,**\n1,2\n3,4\n", {"missing": ("**",)}, None, [[np.nan] * 2, [1, 2], [3, 4]]),
        # From here on no option is needed.
        ("a b\n1,5 2,5\n3,5 4,5\n", {}, ["a", "b"], [[1.5, 2.5], [3.5, 4.5]]),
        ("a,b,7\n1,2,3\n4,5,6\n", {}, ["a", "b", "7"], [[1, 2, 3], [4, 5, 6]]),
        ("A,1,2,3\nA,2,0,5\n", {}, ["x1", "x2", "x3"], [[1, 2, 3], [2, 0, 5]]),
        ("90,70,80\n" + "1,3,2\n" * 6, {}, None, [[90, 70, 80], *[[1, 3, 2]] * 6]),
        ("Run 4\n\n1,2\n3,4\n", {}, None, [[1, 2], [3, 4]]),
        ("a,b\n1,2\n3,4\n\nGenerated automatically\n", {}, ["a", "b"], [[1, 2], [3, 4]]),
        ("a,b\n1,2\n1,2\n2,4\n", {}, ["a", "b"], [[1, 2], [1, 2], [2, 4]]),
        ("a,a.1,a,a\n1,2,3,4\n", {}, ["a", "a.1", "a.2", "a.3"], [[1, 2, 3, 4]]),
        ("a,a\nmin,max\n1,2\n3,4\n", {}, ["a: min", "a: max"], [[1, 2], [3, 4]]),
        ("1,x;y\n2,z;w\n3,x;y\n", {}, ["x0"], [[1], [2], [3]]),
        ("1,2\n3,4\n", {}, None, [[1, 2], [3, 4]]),
        ("1,2,3\n", {}, None, [[1, 2, 3]]),
        ("1,5;2,5\n3,5;4,5\n", {}, None, [[1.5, 2.5], [3.5, 4.5]]),
        ("1.5e+00 2e+00\n3e+00 4e+00\n", {}, None, [[1.5, 2], [3, 4]]),
        (",,3\n1,2,3\n4,5,6\n", {}, None, [[np.nan, np.nan, 3], [1, 2, 3], [4, 5, 6]]),
        ("5.1,3.5,a\n4.9,3.0,a\n7,3.2,b\n", {}, ["x0", "x1"], [[5.1, 3.5], [4.9, 3], [7, 3.2]]),
        ("0,1,2\n1.5,2.5,0.5\n", {}, ["0", "1", "2"], [[1.5, 2.5, 0.5]]),
        (",0\n0,7\n1,9\n", {}, ["0"], [[7], [9]]),
        ("0,1\n0.5,0.5\n", {}, None, [[0, 1], [0.5, 0.5]]),
        ("0,1,2,3,4\n5,6,7,8,9\n", {}, None, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {}, ["2019", "2020"], [[1, 2], [3, 4]]),
        ("a;b\n1.234;2.500\n3.125;4.000\n", {}, ["a", "b"], [[1.234, 2.5], [3.125, 4]]),
        ("a;b\n1,234;2,5\n", {}, ["a", "b"], [[1.234, 2.5]]),
        ("a,tags\n1,x;y\n2,z;w\n", {}, ["a"], [[1], [2]]),
        ("a;who\n1;Ruiz, J\n2;Li, A\n", {}, ["a"], [[1], [2]]),
        ("a,b\nTRUE,2\nfalse,3\n", {}, ["a", "b"], [[1, 2], [0, 3]]),
        ("Report\n\nsize\n1\n2\n", {}, ["size"], [[1], [2]]),
        ('1   2   3\t"x y"\n4   5   6\t"x y"\n', {}, ["x0", "x1", "x2"], [[1, 2, 3], [4, 5, 6]]),
        ("1\t2\n3\t\t4\n5\t6\n7\t8\n", {}, None, [[1, 2], [3, 4], [5, 6], [7, 8]]),
        ('"a" "b"\n' + "".join(f'"{i}" 7 8\n' for i in "12345"), {}, ["a", "b"], [[7, 8]] * 5),
        ("town      mean age\nNew York  40\nRome      45\n", {}, ["mean age"], [[40], [45]]),
        ("1\t\t3\n4\t5\t\n", {}, None, [[1, np.nan, 3], [4, 5, np.nan]]),
        ("5.1,3.5,setosa\n", {}, ["x0", "x1"], [[5.1, 3.5]]),
        ("a,b\n1,2\n\n3,4\n", {}, ["a", "b"], [[1, 2], [3, 4]]),
    ],
)
def test_options_and_unusual_layouts(read, content, options, names, values):
    batch, _ = read(content, **options)
    assert batch.names == names
    assert_array_equal(batch.X, values)


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", "None", "#N/A", "?", "-"])
def test_missing_values(read, spelling):
    batch, summary = read(f"a,b\n1,2\n{spelling},4\n")
    assert_array_equal(batch.X, [[1, 2], [np.nan, 4]])
    assert "1 missing cell" in summary


def test_summary(read):
    _, summary = read(("Title\n" + SEMICOLONS.replace(".", ",")).encode("utf-16"))
    assert summary.endswith(
        ": 4 rows; 2 columns used; left out kind (text); 0 missing cells; "
        "semicolon-separated, UTF-16LE, 1 line above the table skipped, decimal comma."
    )


def test_two_columns_of_one_name(read):
    text = "sum,sum,tax\n" + "".join(f"{i}.5,{i},{i}.25\n" for i in range(25))
    assert "repeated names read as sum.1" in read(text)[1]
    assert read(text, needs=Needs(width=2, names=["sum.1", "sum"]))[0].X[1].tolist() == [1, 1.5]
    with pytest.raises(InputError, match="line 1 has two columns called 'sum'"):
        read(text, needs=Needs(width=2, names=["sum", "tax"]))


def test_unlabelled_sums_are_left_out(read):
    batch, summary = read("a,b\n" + "1,2.5\n" * 6 + "6,15\n")
    assert len(batch) == 6
    assert "totals in line 8" in summary


@pytest.mark.usefixtures("tiny_blocks")
class TestLateInALongFile:
    START = "a,b,c\n" + "1,2,x\n" * 50

    def test_decimals_and_quotes(self, read):
        batch, _ = read(self.START + '1.5,2,"y, z"\n')
        assert batch.X[-1].tolist() == [1.5, 2]

    def test_a_cell_that_spans_blocks(self, read):
        batch, _ = read(self.START + '3,4,"' + "long\n" * 40 + '"\n5,6,x\n')
        assert batch.X[-2:].tolist() == [[3, 4], [5, 6]]
        assert batch.place(51).endswith("line 93")

    def test_first_values_of_a_column(self, read):
        batch, summary = read("a,b,c\n" + "1,,\n" * 50 + "1,2,late\n")
        assert batch.names == ["a", "b"]
        assert "left out c" in summary

    def test_decimal_commas(self, read):
        batch, _ = read(self.START.replace(",", ";") + "1,5;2;x\n")
        assert batch.X[-1, 0] == 1.5

    @pytest.mark.parametrize("last", [b"oops,2,x", b"1,2", b"1,2,\xe9", b'1,2,"x'])
    def test_faults_name_their_line(self, read, last):
        with pytest.raises(InputError, match="line 52"):
            read(self.START.encode() + last + b"\n1,2,x\n")

    def test_a_change_of_decimal_mark(self, read):
        with pytest.raises(InputError, match=r"line 52.*decimal comma"):
            read("a;b\n" + "1.5;2\n" * 50 + "1,5;2\n")
