"""The forms of JSON and ARFF, read and given back."""

import numpy as np
import pandas as pd
import pytest

from lattinet import InputError, read_table
from lattinet.io.batch import Change
from lattinet.io.data import find_data
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import open_writer

FRAME = pd.DataFrame({"a": np.arange(9) + 0.5, "b": np.arange(9) + 20.5}).rename("r{}".format)
ARFF = "@relation r\n@attribute a numeric\n@attribute c {'x y',z,12%}\n@data\n"


@pytest.fixture
def change(tmp_path):
    """Give a file's text after a change to one cell."""

    def change(text, suffix, column, row, value):
        (source := tmp_path / f"in{suffix}").write_text(text)
        reader = find_data(str(source)).reader(ReadOptions(), Roles(), Needs(takes_text=True))
        with open_writer(target := tmp_path / f"out{suffix}") as writer:
            writer.write_changed(reader.whole(True), {column: Change(np.array([row]), [value])})
        return target.read_text()

    return change


@pytest.mark.parametrize("orient", ["index", "columns"])
def test_json_by_row_label_is_not_transposed(read, orient):
    assert read(FRAME.to_json(orient=orient))[0].X.tolist() == FRAME.to_numpy().tolist()
    with pytest.raises(InputError, match="could name rows or columns"):
        read(short := FRAME[:3].to_json(orient=orient))
    assert read(short, needs=Needs(width=2, names=["a", "b"]))[0].X[0].tolist() == [0.5, 20.5]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_keeps_its_form_and_labels(change, orient):
    text = FRAME.to_json(orient=orient, indent=2)
    assert change(text, ".json", "b", 3, 7.25) == text.replace("23.5", "7.25")


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ('{"a":1}\n{"a" :null,"n":0.12345678901234567890,"s":"\\u00e9}"}', "null", "7.25"),
        ('[{"a": 1, "n": 2}, {"n": 1.50 }]', "1.50", '1.50, "a": 7.25'),
        ('{"page": 1e0, "rows": [{"a": 1}, {}]}', "{}", '{"a": 7.25}'),
        ('{"a": [1, null], "n": [1.50, 2.50]}', "null", "7.25"),
    ],
)
def test_json_keeps_all_but_the_changed_value(change, text, old, new):
    assert change(text, ".json", "a", 1, 7.25) == text.replace(old, new)


@pytest.mark.parametrize("separator", [",", " , ", "\t", "  "])
def test_arff_has_comments_and_both_quotes(change, tmp_path, separator):
    rows = ["1|'x y'", '2|"x y"', "3|z % it's é, a note", "4|z%", "5|12%", "6|'é %\\''"]
    text = ARFF + "\n".join(rows).replace("|", separator)
    assert change(text, ".arff", "c", 2, "x y") == text.replace("z %", "'x y' %")
    found = read_table(tmp_path / "in.arff")["c"].to_pylist()
    assert found == ["x y", "x y", "z", "z", "12%", "é %'"]
