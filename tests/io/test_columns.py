"""Which columns reach a model, and how labels are kept."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lattinet._spelling import Notation
from lattinet.columns import Feature
from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import Roles

PEOPLE = "PersonId,name,born,zip,town,height\n" + "".join(
    f"{i},n{i},2001-02-{i + 10},0{i % 2}15,{'AB'[i % 2]},{170 + i}\n" for i in range(8)
)
FITTED = Needs(width=2, names=["Sepal length", "width"])


def labels(read, *cells, **roles):
    text = "a,kind\n" + "".join(f"1,{cell}\n" for cell in cells)
    return read(text, Roles(target=("kind",), **roles), Needs(targets="labels"))[0].Y.tolist()


def test_identifiers_are_no_features_and_dates_are_for_table_models(read):
    batch, summary = read(PEOPLE, needs=Needs(takes_text=True))
    assert batch.names == ["born", "zip", "town", "height"]
    assert batch.X.texts[1].to_pylist()[:2] == ["0015", "0115"]
    assert "left out PersonId (serial number), name (identifier);" in summary
    assert "(categories: zip, town; times: born)" in summary
    assert "born (dates)" in read(PEOPLE)[1]


def test_roles_override_the_choice(read):
    roles = Roles(drop=("TOWN", "born"), use=("PersonId",), category=("height",))
    batch, _ = read(PEOPLE, roles, Needs(takes_text=True))
    assert batch.names == ["PersonId", "zip", "height"]
    assert [each.kind for each in batch.X.schema] == ["number", "category", "category"]
    assert (batch.X.values[1, 0], batch.X.texts[2][0].as_py()) == (1, "170")


def test_dates_that_lost_their_format_stay_out(read):
    assert read("date,price\n45292,45292\n45293,45000\n")[0].names == ["price"]


@pytest.mark.parametrize(
    "cells", [["01", "1", "02"], ["NA", "EU", "None"], ["yes", "no"], ["1.10", "1.1"], ["a", "A"]]
)
def test_labels_stay_text(read, cells):
    assert labels(read, *cells) == cells


def test_plain_whole_labels_are_numbers(read):
    assert labels(read, "-1", "10", "9") == [-1, 10, 9]


def test_a_missing_label_is_named(read):
    with pytest.raises(InputError, match="line 3, column 'kind': the label is missing"):
        labels(read, "a", "", "b")


@pytest.mark.parametrize("slip", ["Red", "red.", "\uff52ed"])
def test_a_slip_in_a_label_is_refused_unless_meant(read, slip):
    cells = ["red"] * 4 + [slip]
    with pytest.raises(InputError, match=r"line 6.*looks like 'red'"):
        labels(read, *cells)
    assert labels(read, *cells, use=("kind",)) == cells


@pytest.mark.parametrize(
    "content",
    [
        "Sepal length,width\n1,2\n",
        "extra,WIDTH , sepal_length\n9,2,1\n",
        "width,Width,SepalLength\n2,9,1\n",
        "1,2\n",
    ],
)
def test_a_fitted_model_finds_its_columns(read, content):
    assert read(content, needs=FITTED)[0].X.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Sepal length,widht\n1,2\n", "needs 'width'.*Is it 'widht'"),
        ("Sepal length,Width,WIDTH\n1,2,3\n", "needs 'width'"),
        ("1,2,3\n", "has 3 columns of numbers, and the model takes 2"),
        ("Sepal length,width\nlong,2\n", "line 2, column 'Sepal length'"),
    ],
)
def test_a_fitted_model_takes_no_other_columns(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, needs=FITTED)


def test_a_fitted_model_knows_its_header_even_if_it_is_numbers(read):
    needs = Needs(width=2, names=["7", "3"])
    assert read("Run,1\n3,7\n5,6\n", needs=needs)[0].X.tolist() == [[6, 5]]


def test_names_such_as_x1_are_names_too(read):
    needs = Needs(width=2, names=["x1", "x2"], target_names=["y"])
    for content in ("x1,y\n1,2\n", "1,2,3\n"):
        with pytest.raises(InputError, match="x2"):
            read(content, needs=needs)
    needs = Needs(width=2, names=["x1", "x2"], target_names=["x0"])
    assert read("9,1,2\n", needs=needs)[0].X.tolist() == [[1, 2]]
    assert read("1,2\n", needs=needs)[0].X.tolist() == [[1, 2]]


def test_a_model_without_names_takes_the_number_columns(read):
    assert read("who,a,b\nx,1,2\n", needs=Needs(width=2))[0].X.tolist() == [[1, 2]]


def test_partitions_are_matched_by_name_and_read_in_order(read, tmp_path):
    parts = {"p2.csv": "a,b\n1,2\n", "p3.csv": "a,b\n", "p10.csv": "B;A\n4;3\n"}
    for name, text in parts.items():
        (tmp_path / name).write_text(text)
    batch, _ = read(tmp_path / "p*.csv")
    assert batch.X.tolist() == [[1, 2], [3, 4]]
    assert batch.place(1).endswith("p10.csv, line 2")


def test_complex_cells(read):
    batch, _ = read("a,b\n1+2j,3\n(0.5-1j),2 - 1i\n", needs=Needs(is_complex=True))
    assert batch.X.tolist() == [[1 + 2j, 3], [0.5 - 1j, 2 - 1j]]


@pytest.mark.usefixtures("tiny_blocks")
def test_a_lenient_reading_hands_words_over(read):
    schema = [Feature(name, at, "number") for at, name in enumerate("abc")]
    needs = Needs(takes_text=True, lenient=True, width=3, names=[*"abc"], schema=schema)
    batch, _ = read("B;a\n" + "1,5%;1\n" * 40 + "err;inf\n;2\n", needs=needs)
    assert batch.names == ["a", "b"]
    assert_array_equal(batch.X.values[39:, :2], [[1, 0.015], [np.inf, np.nan], [2, np.nan]])
    assert (batch.X.texts[1][39:].to_pylist(), batch.X.absent) == ([None, "err", None], (2,))


def test_words_that_a_model_takes_count_as_numbers(read):
    needs = Needs(takes_text=True, words=("low", "high"))
    rows = read("a,b\nLow,1\nhigh,2\n0.5,3\n", needs=needs)[0].X
    assert (rows.texts[0].to_pylist(), rows.values[2].tolist()) == (["Low", "high", None], [0.5, 3])


@pytest.mark.usefixtures("tiny_blocks")
def test_weights(read):
    text, roles = "a,w\n" + "".join(f"1,{i}\n" for i in range(50)), Roles(weight="w")
    batch, _ = read(text, roles)
    assert (batch.names, batch.weights.tolist()) == (["a"], list(range(50)))
    with pytest.raises(InputError, match="line 52, column 'w': the weight is missing or negative"):
        read(text + "1,-1\n", roles)


def test_months_and_epoch_seconds_are_times(read):
    rows = (f"{1_700_000_000 + 60 * i},2020-0{1 + i // 3},{i % 2}\n" for i in range(9))
    text = "index,month,v\n" + "".join(rows)
    batch, summary = read(text, needs=Needs(takes_text=True))
    assert batch.names == ["index", "month", "v"]
    assert "times: month" in summary
    assert read(text)[0].names == ["v"]


@pytest.mark.parametrize("cell", [str(2**53 + 1), f"-{2**60 + 1}.0", f'"{2**60 + 1:,}"', "9" * 30])
def test_a_whole_number_is_never_rounded(read, cell):
    with pytest.raises(InputError, match=r"line 4, column 'b'.*above 2\^53"):
        read(f"a,b\n1,{2**60}\n2,1.5e300\n3,{cell}\n")


def test_a_table_model_judges_long_whole_numbers_itself(read):
    batch, _ = read(f"a,b\n1,{2**60 + 1}\n2,\n", needs=Needs(takes_text=True))
    assert batch.X.values[0, 1] == 2**60
    with pytest.raises(InputError, match=r"line 2, column 'b'.*above 2\^53"):
        read(f"a,b\n1,{2**60 + 1}\n2,{2**60}\n3,7\n", needs=Needs(takes_text=True))


def test_a_fitted_model_takes_its_own_unit_or_none(read):
    needs = Needs(width=1, names=["mass"], notation=Notation(units={"mass": "kg"}))
    assert read("Mass\n2 KG\n", needs=needs)[0].X == read("mass\n2\n", needs=needs)[0].X == 2
    with pytest.raises(InputError, match="'700 g' is in g, and the model was fitted in kg"):
        read("Mass\n700 g\n", needs=needs)


def test_long_columns_are_judged_by_all_of_their_sample(read):
    lines = ["plain,gappy,words,zip", "0.5,0.5,0.5,0150"]
    lines += [f"{i}.25,{i if i % 9 else 'NA'},{'abcde'[i % 5]},0{i % 3}50" for i in range(600)]
    batch, summary = read("\n".join(lines))
    assert batch.names == ["plain", "gappy"]
    assert batch.X[:3, 0].tolist() == [0.5, 0.25, 1.25]
    assert "left out words (text), zip (codes); 67 missing cells" in summary
