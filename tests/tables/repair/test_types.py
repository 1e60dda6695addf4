"""Whatever `fit` takes, `transform` gives back in its own types, or refuses plainly."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lattinet import InputError, LatticeImputer

SIZES = np.random.default_rng(0).integers(10, 28, 120).tolist()


def holed(make):
    return [None if row == 5 else make(size) for row, size in enumerate(SIZES)]


def filled(X):
    return LatticeImputer(random_state=0).fit(X).transform(X)


@pytest.mark.parametrize(
    "make",
    [
        int,
        lambda n: n > 20,
        lambda n: Decimal(n) / 4,
        lambda n: datetime.timedelta(minutes=n),
        lambda n: datetime.date(2021, 3, n),
        lambda n: datetime.time(8, n),
        lambda n: pd.Timestamp(2021, 3, n, tz="Asia/Tokyo"),
        lambda n: pd.Period(f"20{n}-03"),
        lambda n: (n % 2, "x"),
    ],
)
def test_a_filled_object_has_its_neighbours_type(make):
    X = pd.DataFrame({"size": SIZES, "v": pd.Series(holed(make), dtype=object)})
    found = filled(X).v
    assert found.dtype == object
    assert isinstance(found[5], type(X.v[0]))
    assert found.drop(5).tolist() == X.v.drop(5).tolist()


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        ("${}.50".format, r"\$\d\d\.\d\d"),
        ("{},5 kg".format, r"\d\d,\d kg"),
        ("{}.5%".format, r"\d\d\.\d%"),
        ("March {}, 2021".format, r"March \d\d, 2021"),
        ("{}:15:00".format, r"\d\d:\d\d:\d\d"),
        (lambda n: str(n > 20).upper(), "TRUE|FALSE"),
    ],
)
def test_filled_text_is_spelled_like_its_neighbours(make, pattern):
    assert filled(pd.DataFrame({"size": SIZES, "v": holed(make)})).v.str.fullmatch(pattern).all()


def test_a_sparse_column_stays_sparse():
    X = pd.DataFrame({"size": SIZES, "v": pd.arrays.SparseArray(np.array(holed(float), float))})
    assert filled(X).dtypes.equals(X.dtypes)
    assert filled(X).v[5] == SIZES[5]


@pytest.mark.parametrize("through_arrow", [False, True])
def test_the_types_of_polars(through_arrow):
    parity = holed(lambda n: ["even", "odd"][n % 2])
    columns = [
        pl.Series("size", SIZES),
        pl.Series("list", holed(lambda n: [n % 2, 1])),
        pl.Series("category", parity, pl.Categorical),
        pl.Series("enum", parity, pl.Enum(["odd", "even"])),
        pl.Series("money", holed(Decimal), pl.Decimal(10, 2)),
        *([] if through_arrow else [pl.Series("long", holed(int), pl.Int128)]),
    ]
    X = pl.DataFrame(columns)
    X = X.to_arrow(compat_level=pl.CompatLevel.newest()) if through_arrow else X
    found = filled(X)
    assert found.schema == X.schema
    assert not any(found[name][5] is None for name in ("list", "category", "enum", "money"))
    assert sum(pl.DataFrame(found).null_count().row(0)) == 0


def test_a_value_that_a_type_cannot_take_is_refused_plainly():
    X = pl.DataFrame({"size": SIZES, "v": holed(lambda n: [n % 2])})
    with pytest.raises(InputError, match=r"Column 'v' is of type List.*Convert"):
        LatticeImputer(random_state=0).fit(X).transform(X[5:6])


def test_records_come_back_as_records():
    rows = [{"size": size, "twice": 2 * size} for size in SIZES]
    imputer = LatticeImputer(random_state=0).fit(rows)
    assert imputer.transform([rows[0], {"size": 20}]) == [rows[0], {"size": 20, "twice": 40}]
    assert imputer.transform({"twice": None, "size": 20}) == {"size": 20, "twice": 40}


def test_an_arrow_table_takes_set_output():
    imputer = LatticeImputer(random_state=0).set_output(transform="pandas")
    found = imputer.fit_transform(pa.table({"size": SIZES, "v": holed(float)}))
    assert (list(found), found.v[5]) == (["size", "v"], SIZES[5])
