"""Whatever the bytes, the reader ends in a result or in its own error."""

import csv
import io
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import Roles

PIECES = [
    *',,,;;\t| \n\n\n\r"#=-.\x00\ufeff\uff11\u0663é',
    *("1", "2", "0", "007", "1.5", "1,234", "1e999", "2020", "a", "b", "NA", "true", "Total"),
    *("1+2j", "sep=", "# ", "$", "2024-01-02"),
]
NEEDS = [Needs(), Needs(takes_text=True), Needs(is_complex=True), Needs(width=2, names=["a", "b"])]
cell = st.lists(st.sampled_from(PIECES), max_size=2).map("".join)
soup = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
grid = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(cell, min_size=width, max_size=width), max_size=12)
)


@settings(max_examples=500)
@given(
    soup | st.binary(max_size=40) | grid.map(lambda rows: "\n".join(map(",".join, rows))),
    st.sampled_from(NEEDS),
    st.sampled_from([None, None, True, False]),
    st.sampled_from([None, None, ".", ","]),
)
def test_any_text(read, content, needs, header, decimal):
    with suppress(InputError):
        batch, _ = read(content, needs=needs, header=header, decimal=decimal)
        assert len(batch) == sum(len(places.marks) for places in batch.places) > 0


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "npy"])
def test_damaged_files(read, tmp_path, kind):
    path = tmp_path / "data"
    if kind == "xlsx":
        read([["a", "b"], [1, 2]])
    elif kind == "parquet":
        pq.write_table(pa.table({"a": [1.5, 2], "b": ["x", "y"]}), path)
    else:
        with path.open("wb") as file:
            np.save(file, np.ones((3, 2)))
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        try:
            read(bytes(damaged))
        except InputError:
            refused += 1
    assert refused > 10


@pytest.mark.usefixtures("tiny_blocks")
@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.text('ab,;"\n |', max_size=6).map("x{}y".format),
            st.integers(-(10**6), 10**6),
        ),
        min_size=1,
        max_size=30,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(read, rows, separator, line_end, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("a", "kind", "b"), *rows])
    roles = Roles(target=("kind",), use=("kind",))
    batch, _ = read(text.getvalue(), roles, Needs(targets="labels"))
    assert_array_equal(batch.X, [(a, b) for a, _, b in rows])
    assert batch.Y.tolist() == [kind for _, kind, _ in rows]
