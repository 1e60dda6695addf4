"""A table comes back in its own library, with its index and types."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lattinet import LatticeImputer

N = 200
_rng = np.random.default_rng(0)
_size, _odd = _rng.integers(10, 90, N), _rng.random(N) < 0.5
_days = pd.Timestamp("2021-03-01") + pd.to_timedelta(_size, "D")
WHOLE = pd.DataFrame(
    {
        "single": (_size / 10).astype(np.float32),
        "count": pd.array(_size, "Int16"),
        "flag": pd.array(_odd, "boolean"),
        "text": np.where(_odd, " odd", " even"),
        "kind": pd.Categorical(np.where(_odd, "b", "a"), ["b", "a", "unused"], ordered=True),
        "code": pd.Categorical(_odd + 7),
        "when": _days,
        "zoned": _days.tz_localize("Europe/Lisbon"),
        "day": _days.date,
        "written": _days.strftime("%d.%m.%Y"),
        "zone": _days.strftime("%Y-%m-%d 10:00:00+01:00"),
        "money": [Decimal(int(size)) / 100 for size in _size],
        "wait": pd.to_timedelta(_size, "s"),
    },
    index=[f"row {n // 2}" for n in range(N)],
)
GAPS = np.arange(N)[:, None] == np.arange(WHOLE.shape[1])
HOLED = WHOLE.mask(GAPS)
LIBRARIES = {
    "pandas": lambda X: X,
    "arrow in pandas": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda X: pl.from_pandas(X.drop(columns="code")),
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_types_are_kept(library):
    X, whole = LIBRARIES[library](HOLED), LIBRARIES[library](WHOLE)
    filled = LatticeImputer(random_state=0).fit(X).transform(X)
    assert type(filled) is type(X)
    if isinstance(X, pd.DataFrame):
        assert filled.dtypes.equals(X.dtypes)
        assert filled.index.equals(X.index)
        assert X.isna().to_numpy().sum() == GAPS.sum()
    else:
        assert filled.schema == X.schema
        filled, whole = filled.to_pandas(), whole.to_pandas()
    for name in filled:
        assert filled[name].notna().all()
        if name in ("single", "count", "flag", "text", "kind", "code", "money"):
            assert filled[name].tolist() == whole[name].tolist()
    assert filled.zone.str.contains("+", regex=False).all()
    assert filled.written.str.fullmatch(r"\d\d\.\d\d\.2021").all()


def test_columns_go_by_name_and_others_are_carried():
    imputer = LatticeImputer(random_state=0).fit(WHOLE[["count", "text", "single"]])
    X = pd.DataFrame({"note": [None], "single": [4.5], "text": [np.nan], "count": [450]})
    repaired = imputer.repair(X, imputer.explain(X))
    assert list(repaired) == list(X)
    assert repaired["count"].dtype == np.int64
    assert repaired.loc[0, ["note", "single", "count"]].tolist() == [None, 4.5, 45]
    assert list(imputer.transform(X)) == list(imputer.get_feature_names_out())
    assert repaired.text[0] in ("odd", "even")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, object])
def test_an_array_gives_a_new_array(dtype):
    X = np.column_stack([_size, 2 * _size + 1]).astype(dtype)
    X[3, 1] = np.nan
    filled = LatticeImputer(random_state=0).fit_transform(X)
    assert filled[3, 1] == 2 * _size[3] + 1
    assert filled.dtype == (float if dtype is object else dtype)
    assert np.isnan(X[3, 1])
