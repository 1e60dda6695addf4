"""What `repair` changes unasked, what it leaves, and what it does with the user's corrections."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lattinet import InputError, LatticeImputer


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X):
    return LatticeImputer(random_state=0).fit(X)


def related(rng, n_rows=400):
    a = rng.normal(50, 10, n_rows).round(1)
    b, c = (2 * a + rng.normal(0, 5, n_rows)).round(1), rng.normal(10, 2, n_rows).round(2)
    return pd.DataFrame({"a": a, "b": b, "c": c})


def claims(rng):
    claimed = rng.random(20_000) < 0.01
    cost = (claimed * rng.lognormal(9, 1.5, 20_000)).round()
    return {"age": rng.integers(18, 80, 20_000), "claims": claimed.astype(int), "cost": cost}


def refunds(rng):
    sign = np.where(rng.random(2000) < 0.02, -1, 1)
    return {"x": rng.normal(size=2000), "amount": (sign * rng.lognormal(3, 0.5, 2000)).round(2)}


def island(rng):
    state = rng.integers(30, size=1500)
    latitude = rng.uniform(30, 48, 30)[state] + rng.normal(0, 1, 1500)
    longitude = rng.uniform(-120, -70, 30)[state] + rng.normal(0, 1, 1500)
    return {
        "state": [*(f"S{s}" for s in state), "ISL", "ISL", "ISL"],
        "latitude": [*latitude.round(4), -17.52, -17.49, -16.72],
        "longitude": [*longitude.round(4), -149.61, -149.76, -151.47],
    }


def towns(rng):
    common = rng.choice(["Alder", "Birchwood", "Cedarville", "Dunmore"], 200)
    return {"town": [*common, "Oak Dale", "Oak Dale", "Oakdale"], "x": rng.normal(size=203)}


def names(rng):
    common = rng.choice(["Maria", "Jonas", "Keiko"], 300)
    return {"name": [*common, "Mara"], "age": rng.integers(20, 70, 301)}


def counts_with_exceptions(rng):
    """Among small numbers, a true exception to a sum often differs just as a slip would."""
    men, women = rng.poisson(2, (2, 1500))
    others = (rng.random(1500) < 0.06) * rng.choice([-4, -2, 2, 9], 1500)
    return {"men": men, "women": women, "all": men + women + others}


@pytest.mark.filterwarnings("ignore:Column 'town'")
@pytest.mark.parametrize("make", [claims, refunds, island, towns, names, counts_with_exceptions])
def test_a_true_table_comes_back_as_it_was(rng, make):
    true = pd.DataFrame(make(rng))
    pd.testing.assert_frame_equal(fitted(true).repair(true), true)


def ledger(rng, n_rows=400):
    X = pd.DataFrame({"net": rng.lognormal(4, 0.6, n_rows), "tax": rng.uniform(1, 9, n_rows)})
    X = X.assign(post=rng.choice([0, 5, 10.0], n_rows)).round(1)
    return X.assign(total=X.sum(axis=1).round(1))


@pytest.mark.filterwarnings("ignore:Column 'returned'")
@pytest.mark.parametrize(
    ("change", "marks"),
    [
        (lambda X: -X.total[::40], {}),  # Refunds.
        (lambda X: (X.total - 2 * X.tax)[::40], {}),  # Tax that is given back.
        (lambda X: X.total[::40] * np.resize([0.1, 0.5, 0.3], 10), {}),  # Discounts.
        (lambda X: (X.total + 9 * X.post)[X.post > 0][:2], {}),  # Express delivery.
        (lambda X: -X.total[[360]], {"type": ["sale", "refund"]}),
        (lambda X: -X.total[[360]], {"returned": [None, "x"]}),
        (lambda X: X.total[[360, 390]] * 10, {"quantity": [1, 10]}),
    ],
)
def test_true_exceptions_to_a_sum_are_not_slips(rng, change, marks):
    true = ledger(rng)
    totals = change(true)
    true.loc[totals.index, "total"] = totals
    for name, (usual, rare) in marks.items():
        true[name] = [rare if row in totals else usual for row in true.index]
    X = true.copy()
    X.loc[385, "net"] *= 100
    imputer = fitted(X[:380])
    pd.testing.assert_frame_equal(imputer.repair(X), true)
    pd.testing.assert_frame_equal(imputer.repair(X[360:361]), true[360:361])


def test_refunds_that_start_after_the_fit_are_not_slips(rng):
    X = ledger(rng)
    X.loc[[310, 350], "total"] *= -1
    pd.testing.assert_frame_equal(fitted(X[:300]).repair(X[300:]), X[300:])


def test_a_blank_that_a_sum_shows_to_be_zero_gets_no_other_value(rng):
    X = ledger(rng).assign(coupon=rng.choice([np.nan, 20, 25], 400))
    X["total"] -= X.coupon.fillna(0)
    assert fitted(X).repair(X).coupon.equals(X.coupon.fillna(0))


def test_a_debit_gets_no_credit(rng):
    amounts, is_debit = pd.Series(rng.lognormal(4, 1, 400).round(2)), rng.random(400) < 0.5
    X = pd.DataFrame({"debit": amounts.where(is_debit), "credit": amounts.mask(is_debit)})
    X["payer"] = np.where(is_debit, None, rng.choice([f"p{n}" for n in range(40)], 400))
    for table in (X[["debit", "credit"]], X[["debit", "payer"]]):
        pd.testing.assert_frame_equal(fitted(table).repair(table), table)


@pytest.mark.filterwarnings("ignore:Column 'v'")
@pytest.mark.parametrize(
    ("common", "rare", "sure"),
    [
        *(("MW", "mW", False), ("AAA", "Aaa", False), ("Mbps", "MBps", False)),
        *(("peak MW", "peak mW", False), ("11/2 inch", "1 1/2 inch", False)),
        *(("New York", "NEW YORK", True), ("yes", "Yes", True), ("MW", "MW ", True)),
    ],
)
def test_case_and_spacing_prove_nothing_in_a_symbol(common, rare, sure):
    X = pd.DataFrame({"v": [common, "other"] * 30 + [rare]})
    assert [(each.new, each.sure) for each in fitted(X).explain(X)] == [(common, sure)]


def test_fit_transform_reads_the_table_once(bills, monkeypatch):
    X = damaged(bills[1])
    expected = fitted(X).transform(X)
    with pytest.raises(InputError, match="'much' is not a number"):
        LatticeImputer().fit_transform(X.assign(tip=X.tip.astype(str).mask(X.index == 4, "much")))
    monkeypatch.delattr("lattinet.columns.Encoder.encode")
    pd.testing.assert_frame_equal(LatticeImputer(random_state=0).fit_transform(X), expected)


@pytest.mark.filterwarnings("ignore:Column 'shop'")
@pytest.mark.parametrize("seed", range(12))
def test_proved_slips_are_corrected_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_parts, decimals = rng.integers(150, 500), rng.integers(2, 5), rng.integers(3)
    parts = rng.lognormal(rng.uniform(4, 7, n_parts), 0.6, (n_rows, n_parts)).round(decimals)
    true = pd.DataFrame(parts).add_prefix("part")
    true["total"] = (parts @ [1, *rng.choice([1, 1, -1], n_parts - 1)]).round(decimals)
    true["other"] = rng.standard_cauchy(n_rows).round(2)
    true["shop"] = rng.choice(["North End", "Old Town"], n_rows)
    true = true[rng.permutation(true.columns)]
    X, rows = true.copy(), rng.permutation(n_rows)
    for row in rows[: n_rows // 25]:
        column = rng.choice(X.columns.drop(["other", "shop"]))
        X.loc[row, column] *= rng.choice([-1, 10, 100, 1000, 0.1, 0.01, 0.001])
    for row, respell in zip(rows[-4:], ["upper", "lower", "swapcase", "split"], strict=True):
        X.loc[row, "shop"] = "".join(getattr(X.shop[row], respell)())
    pd.testing.assert_frame_equal(fitted(X).repair(X), true, check_exact=True)


@pytest.fixture(scope="module")
def bills():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"net": rng.uniform(5, 90, 400), "tip": rng.uniform(0, 9, 400)}).round(2)
    X["total"] = (X.net + X.tip).round(2)
    X["shop"] = rng.choice(["north", "south"], 400)
    X["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(300, size=400), "D")
    return fitted(X), X


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([203.0, 1.5, 21.8], [20.3, 1.5, 21.8]),
        ([20.3, 1.5, 31.8], [20.3, 1.5, 31.8]),  # The sum is broken, but not by a slip.
        ([8.25, 0, 82.5], [8.25, 0, 82.5]),  # Either could have slipped.
        ([80.0, 15.0, np.nan], [80, 15, 95]),  # The tip is a suspect, and stands.
    ],
)
def test_a_sum_proves_only_a_slip_that_has_no_rival(bills, row, expected):
    imputer, X = bills
    rows = X[:1].assign(**dict(zip(X, row, strict=False)))
    assert imputer.repair(rows).iloc[0, :3].tolist() == expected
    assert imputer.explain(rows)


def test_a_gap_is_filled_unless_it_means_something(rng):
    X = related(rng).assign(status=rng.choice(["sent", "cancelled", "lost"], 400))
    X["island"] = np.where(rng.random(400) < 0.2, "x", None)
    X["days"] = rng.integers(1, 9, 400) / np.where(X.status == "sent", 1, np.nan)
    X["ferry"] = np.where(X.island == "x", X.c, np.nan)
    X["pension"] = X.b.where(X.a >= 60)
    lost = X[(X.status == "sent") & (X.a > 60)].index[0]
    X.loc[lost, ["days", "pension"]] = np.nan
    imputer = fitted(X)
    assert [(each.row, each.column) for each in imputer.explain(X) if each.kind == "gap"] == [
        (lost, "days"),
        (lost, "pension"),
    ]
    assert imputer.repair(X).notna().sum().sum() == X.notna().sum().sum() + 2
    young = X[X.status == "lost"][:1].assign(a=3.0, b=6.0, pension=np.nan)
    assert imputer.repair(young)[["days", "pension"]].isna().all(axis=None)
    assert imputer.transform(X).notna().all(axis=None)
    assert "island (no tick), " in " ".join(imputer.describe())
    assert "days (by status)" in " ".join(imputer.describe())


@pytest.mark.parametrize("fraction", [0.01, 0.1, 0.4])
def test_gaps_that_fall_at_random_are_all_filled(rng, fraction):
    X = related(rng).assign(zone=rng.choice([f"z{n}" for n in range(60)], 400))
    X = X.mask(rng.random(X.shape) < fraction)
    assert fitted(X).repair(X).notna().all(axis=None)


def test_a_fill_that_would_be_an_invention_is_only_proposed(rng):
    X = related(rng).assign(code=rng.permutation(900)[:400], country="Peru")
    X["discount"] = X.c.where(rng.random(400) < 0.1)
    X["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(X.index // 4, "D")
    imputer, later = fitted(X[:300]), X[300:].copy()
    later.loc[310, ["code", "country", "day"]] = None
    pd.testing.assert_frame_equal(imputer.repair(later), later)
    assert imputer.repair(later, imputer.explain(later)).notna().all(axis=None)


def test_na_in_a_category_is_a_value(bills):
    imputer, X = bills
    rows = X[:3].assign(shop=["NA", "none", " "])
    assert imputer.repair(rows).shop.tolist()[:2] == ["NA", "none"]
    assert [each.row for each in imputer.explain(rows)] == [2]


@pytest.fixture(scope="module")
def history():
    X = related(np.random.default_rng(0), 800)
    X["size"] = np.where(X.a > 50, "large", "small")
    return fitted(X[:500]), X[500:].reset_index(drop=True)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("c", lambda cells: cells + 100),
        ("c", lambda cells: cells + 7),
        ("c", lambda cells: -cells),
        ("c", lambda cells: "below " + cells.astype(str)),
        ("a", lambda cells: cells * 10),
        ("b", lambda cells: cells + 25),
        ("size", lambda cells: cells.str[0]),
        ("size", lambda cells: cells.map({"large": "small", "small": "large"})),
    ],
)
def test_a_column_that_has_changed_gets_no_proposals(history, column, change):
    imputer, fresh = history
    X = fresh.assign(**{column: change(fresh[column]).mask(fresh.index == 3)})
    with pytest.warns(UserWarning, match="left alone") as caught:
        corrections = imputer.explain(X)
    assert any(repr(column) in str(each.message) for each in caught)
    assert column not in {each.column for each in corrections}
    assert len(corrections) <= 2


def test_the_other_columns_are_still_repaired_beside_one_that_has_changed(history):
    imputer, fresh = history
    X = fresh.assign(b=fresh.b * 1000, a=fresh.a.mask(fresh.index == 3))
    X.loc[4, "c"] *= 100
    with pytest.warns(UserWarning, match="'b' is left alone"):
        gap, slip = imputer.explain(X)
    assert (gap.row, slip.row, slip.new) == (3, 4, fresh.c[4])
    assert 35 < gap.new < 65


def test_a_category_that_is_now_always_in_capitals_stays_so(history):
    imputer, fresh = history
    assert not imputer.explain(fresh[:20].assign(size=fresh["size"].str.upper()))


@pytest.mark.parametrize("shops", [["NORTH"], ["NORTH", None], ["NORTH", "NORTH", "south"]])
def test_a_small_batch_gets_the_very_spelling_that_is_proposed(bills, shops):
    imputer, X = bills[0], bills[1][: len(shops)].assign(shop=shops)
    proposed = {each.row: each.new for each in imputer.explain(X)}
    assert proposed[0] == "north"
    assert imputer.repair(X).shop.tolist() == [proposed.get(*each) for each in enumerate(shops)]


def damaged(X):
    X = X[:50].copy()
    X.loc[0, "total"] += 30
    X.loc[1, "shop"], X.loc[2, "day"], X.loc[3, "net"] = "nroth", None, None
    return X


@pytest.mark.parametrize("collect", [list, iter, pd.DataFrame, pl.DataFrame])
def test_only_the_given_corrections_are_applied_as_edited(bills, collect):
    imputer, X = bills[0], damaged(bills[1])
    found = {each.row: each for each in imputer.explain(X)}
    edits = {0: "12.5", 1: "east", 2: "2024-02-03"}
    chosen = [replace(found[row], new=new) for row, new in edits.items()]
    if collect is pl.DataFrame:  # Its columns hold one type each.
        chosen = [vars(each) | {"old": each.old and str(each.old)} for each in chosen]
    expected = X.copy()
    expected.loc[0, "total"], expected.loc[1, "shop"] = 12.5, "east"
    expected.loc[2, "day"] = pd.Timestamp("2024-02-03")
    pd.testing.assert_frame_equal(imputer.repair(X, collect(chosen)), expected)
    pd.testing.assert_frame_equal(imputer.repair(X, collect([])), X)


def test_a_correction_can_empty_a_cell(bills):
    imputer, X = bills[0], damaged(bills[1])
    suspects = [replace(each, new=None) for each in imputer.explain(X) if not each.sure]
    assert imputer.repair(X, suspects).isna().sum(axis=1).tolist()[:5] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"old": 1.0}, "the correction is for 1"),
        ({"old": None}, "is for a gap"),
        ({"row": 5}, "Give the table that was explained"),
        ({"row": 50}, "has 50 rows"),
        ({"row": -1}, "has 50 rows"),
        ({"column": "sum"}, "not a fitted column"),
        ({"new": "much"}, "'much' is not a number"),
        ({"new": np.inf}, "is not a number"),
    ],
)
def test_a_correction_that_does_not_fit_is_refused(bills, edit, words):
    imputer, X = bills[0], damaged(bills[1])
    (correction,) = (each for each in imputer.explain(X) if each.row == 0)
    with pytest.raises(InputError, match=words):
        imputer.repair(X, [replace(correction, **edit)])


def test_corrections_that_disagree_or_are_something_else_are_refused(bills):
    imputer, X = bills[0], damaged(bills[1])
    first = imputer.explain(X)[-1]
    with pytest.raises(InputError, match="two corrections differ"):
        imputer.repair(X, [first, replace(first, new=1)])
    for other in ("all", True, X):
        with pytest.raises(InputError, match="corrections must be"):
            imputer.repair(X, other)
