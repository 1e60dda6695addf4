"""Filling gaps, and finding bad values."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import lattinet
from lattinet import LatticeImputer
from lattinet.tables.repair import _model, _proposals
from lattinet.tables.repair._conditional import complete
from lattinet.tables.repair._densities import student_tail
from lattinet.tables.repair._marginal import Marginal
from lattinet.tables.repair._numbers import Residuals
from lattinet.tables.repair._threshold import Threshold
from tests.contract import assert_passes_checks
from tests.tables.guard.trips import trips
from tests.tables.spoiling import spoiled

TRIPS = trips(6000).eval("total = fare + tip + tolls").round(2)
HISTORY, FRESH = TRIPS[:2000], TRIPS[2000:].dropna().reset_index(drop=True)


@pytest.fixture(scope="module")
def imputer():
    return LatticeImputer(0.01, random_state=0).fit(HISTORY)


def differs(a, b):
    return (a != b) & ~(a.isna() & b.isna())


def accepted(imputer, X):
    return imputer.repair(X, imputer.explain(X))


def among_clean(rows):
    """Follow damaged rows with clean ones, or the column would seem to have changed."""
    return pd.concat([rows, FRESH[-2 * len(rows) :]], ignore_index=True)


def holed(X, share=0.1):
    return X.mask(np.random.default_rng(0).random(X.shape) < share)


def test_transform_fills_the_gaps_well_and_changes_nothing_else(imputer):
    X = holed(FRESH)
    X.loc[::50, "heat"] = 2000
    filled, gaps = imputer.transform(X), X.isna()
    assert not filled.isna().any(axis=None)
    assert differs(filled, X).equals(gaps)
    assert (filled.distance - FRESH.distance)[gaps.distance].std() < 0.2 * FRESH.distance.std()
    assert (filled.borough == FRESH.borough)[gaps.borough].mean() > 0.9
    assert (filled.payment == FRESH.payment)[gaps.payment].mean() > 0.95


def test_filled_values_keep_the_range_and_the_decimals(imputer):
    X = holed(FRESH, 0.3)
    filled = imputer.transform(X)
    assert set(filled.passengers) <= {1, 2, 3, 4}
    assert filled.distance.equals(filled.distance.round(2))
    assert filled.heat.equals(filled.heat.round(1))
    assert filled.distance[X.distance.isna()].between(*HISTORY.distance.agg(["min", "max"])).all()
    assert (filled.tip >= 0).all()


def test_the_gaps_of_one_row_agree(imputer):
    filled = imputer.transform(FRESH[:300].assign(zone=None, borough=None, tip=None, total=None))
    assert set(zip(filled.zone, filled.borough, strict=True)) <= set(
        zip(FRESH.zone, FRESH.borough, strict=True)
    )
    np.testing.assert_allclose(filled.total, filled.fare + filled.tip + filled.tolls)


@pytest.mark.filterwarnings("error:Column")
@pytest.mark.parametrize("column", ["total", "fare", "tip", "tolls"])
def test_a_sum_gives_a_gap_its_exact_value(imputer, column):
    X = FRESH[:200].assign(**{column: np.nan})
    assert imputer.transform(X)[column].equals(FRESH[column][:200])
    assert imputer.explain(X)[0].reason == "total = fare + tip + tolls"


def test_each_of_many_categories_is_told_by_a_code_beside_it():
    towns = np.random.default_rng(0).integers(150, size=3000)
    X = pd.DataFrame({"town": [f"t{n}" for n in towns], "code": [f"c{7 * n}" for n in towns]})
    imputer = LatticeImputer(random_state=0).fit(X[:2500])
    assert (imputer.transform(X[2500:].assign(town=None)).town == X.town[2500:]).mean() > 0.98


@pytest.mark.parametrize(
    ("column", "damage", "kind", "least"),
    [
        ("distance", lambda cells: cells * 10, "slip", 0.97),
        ("distance", lambda cells: cells / 10, "slip", 0.9),
        ("heat", lambda cells: cells * 1000, "slip", 0.97),
        ("heat", lambda cells: -cells, "slip", 0.97),
        ("fare", lambda cells: cells * 10, "slip", 0.97),
        ("total", lambda cells: cells + 3, "sum", 0.9),
        ("borough", lambda cells: cells.str[0] + cells.str[2:], "spelling", 0.97),
        ("payment", lambda cells: cells.str.upper(), "spelling", 0.97),
    ],
)
def test_a_slip_gives_back_the_exact_value(imputer, column, damage, kind, least):
    clean = FRESH[:200]
    X = among_clean(clean.assign(**{column: damage(clean[column])}))
    corrections = pd.DataFrame(imputer.explain(X))
    assert (~differs(imputer.repair(X, corrections)[:200], clean).any(axis=1)).mean() >= least
    assert ((corrections.column == column) & (corrections.kind == kind)).sum() >= least * 200


def test_another_row_s_value_is_replaced_by_a_likely_one(imputer):
    clean = FRESH[FRESH.distance < 2][:200].reset_index(drop=True)
    repaired = accepted(imputer, among_clean(clean.assign(distance=clean.distance + 4.01)))[:200]
    assert ((repaired.distance - clean.distance).abs() < 0.5).mean() > 0.95
    tipped = FRESH[FRESH.tip > 0][:200]
    repaired = accepted(imputer, among_clean(tipped.assign(payment="cash")))[:200]
    assert (repaired.payment == "card").mean() > 0.9


def test_clean_rows_are_suspected_at_the_rate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 1)) * 2 + rng.normal(size=(8000, 4))
    imputer = LatticeImputer(random_state=0).fit(X[:3000])
    for rate in (0.01, 0.05):
        repaired = accepted(imputer.set_params(false_repair_rate=rate), X[3000:])
        assert 0.5 * rate < (repaired != X[3000:]).any(axis=1).mean() < 1.3 * rate


def test_rows_are_compared_with_the_threshold_as_it_is_stored(imputer):
    """Else rounding could lift many equal rows over a threshold that lies at their evidence."""
    evidence = _proposals.row_evidence(imputer._table, imputer._encode(HISTORY).values, 1)
    np.testing.assert_array_equal(np.sort(evidence), imputer.calibration_)


def test_gaps_do_not_make_the_other_cells_look_wrong(imputer):
    for X in (FRESH, holed(FRESH), FRESH.assign(total=np.nan)):
        assert (differs(accepted(imputer, X), X) & X.notna()).any(axis=1).mean() <= 0.013


def test_a_dirty_table_repairs_itself():
    clean = HISTORY.dropna().reset_index(drop=True)
    X = clean.copy()
    X.loc[0::50, "distance"] *= 10
    X.loc[1::50, "heat"] *= -1
    X.loc[2::50, "total"] = X.total[2::50].to_numpy()[::-1]
    X.loc[3::400, "borough"] = X.borough.str[:2] + X.borough.str[1:]
    dirty = differs(X, clean).any(axis=1)
    wrong = differs(accepted(LatticeImputer(random_state=0).fit(X), X), clean).any(axis=1)
    assert wrong[dirty].mean() < 0.15
    assert wrong[~dirty].mean() < 0.004


def test_a_small_table_repairs_itself():
    clean = load_iris().data
    X = clean.copy()
    X[10, 0], X[60, 1], X[110, 2] = 10 * X[10, 0], -X[60, 1], X[110, 2] / 10
    np.testing.assert_array_equal(accepted(LatticeImputer(random_state=0).fit(X), X), clean)


def test_explain_gives_what_repair_applies_and_then_the_suspects_strongest_first(imputer):
    X = holed(FRESH[:400], 0.02).astype({"heat": object})
    X.loc[5, ["distance", "heat"]] = [-FRESH.distance[5], "hot"]
    X.loc[6, ["distance", "heat"]] = [100 * FRESH.distance[6], -FRESH.heat[6]]
    repaired, corrections = imputer.repair(X), imputer.explain(X)
    changed = differs(repaired, X).stack()
    sure, suspects = corrections[: changed.sum()], corrections[changed.sum() :]
    assert [(each.row, each.column) for each in sure] == list(changed[changed].index)
    assert all(each.sure and repaired.loc[each.row, each.column] == each.new for each in sure)
    strengths = [each.evidence for each in suspects if not each.sure]
    assert sorted((each.evidence for each in suspects), reverse=True) == strengths
    lines = {(each.row, each.column): str(each) for each in suspects}
    assert f"may be {FRESH.distance[5]}, since it seems to have the wrong" in lines[5, "distance"]
    assert "'hot' may be" in lines[5, "heat"]
    assert "100 times too large (evidence " in lines[6, "distance"]
    assert "wrong sign" in lines[6, "heat"]
    with pytest.raises(lattinet.InputError, match="'hot' is not a number"):
        imputer.transform(X)


def test_what_is_only_new_is_left_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "time": 1_700_000_000 + 60 * np.arange(1200),
            "grade": rng.choice(["A+", "A-", "B+"], 1200),
            "port": rng.choice(["PRT", "PRI", "PRK", "ESP"], 1200),
            "room": rng.choice(["room 11", "room 12"], 1200),
            "town": rng.choice(["Lisbon", "Madrid"], 1200),
        }
    )
    batch = X[1100:].assign(
        time=X.time + 10**7, grade="B-", port="PRY", room="room 13", town="Rome"
    )
    assert not LatticeImputer(random_state=0).fit(X[:1100]).explain(pd.concat([X[900:1100], batch]))


@pytest.mark.parametrize(
    ("common", "rare", "is_typo"),
    [
        *(
            (a, b, False)
            for a, b in [("Iran", "Iraq"), ("Ireland", "Iceland"), ("Gambia", "Zambia")]
        ),
        *(
            (a, b, False)
            for a, b in [("Daniel", "Daniela"), ("Plan A", "Plan B"), ("73-76N", "73-76Q")]
        ),
        *(("Lisbon", rare, True) for rare in ["Lisbno", "Lisbo", "Lissbon", "Lisvon", "Lisbonn"]),
        ("credit card", "credit crad", True),
        ("Manhattan", "Manhatten", True),
    ],
)
def test_a_typo_is_told_from_another_word(common, rare, is_typo):
    X = pd.DataFrame({"name": [common, "other thing"] * 30 + [rare]})
    found = LatticeImputer(random_state=0).fit(X).explain(X)
    assert [(each.new, each.sure) for each in found] == [(common, False)] * is_typo


@pytest.mark.parametrize("n_rows", [30, 300])
def test_extreme_values_are_found_in_a_small_dirty_table(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"length": rng.normal(200, 14, n_rows).round(), "year": rng.integers(2007, 2010, n_rows)}
    )
    X.loc[::20, "length"], X.loc[3, "year"] = -999, 27
    repaired = accepted(LatticeImputer(random_state=0).fit(X), X)
    assert differs(repaired, X).equals(X.isin([-999, 27]))
    assert repaired.length.between(150, 250).all()


def test_the_next_batch_of_a_feed_with_two_clocks_is_left_alone():
    rng, order = np.random.default_rng(0), np.arange(3600)
    X = pd.DataFrame(
        {
            "order_id": order,
            "qty": rng.integers(1, 6, 3600),
            "price": rng.lognormal(3, 0.5, 3600).round(2),
        }
    )
    X["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(order // 10, "D")
    X["total"] = (X.qty * X.price).round(2)
    imputer = LatticeImputer(random_state=0).fit(X[:3000])
    assert len(imputer.explain(X[3000:])) <= 3
    # A fraction in a count is the suspect, and never the price beside it.
    batch = X[3000:3150].assign(qty=X.qty.mask(order % 3 == 0, 2.5))
    assert {each.column for each in imputer.explain(batch)} == {"qty"}


def test_a_rare_group_is_not_an_error():
    X = HISTORY[["heat", "passengers", "borough"]].copy()
    X.loc[::100, ["heat", "borough"]] = [90.0, "Furnace"]
    assert not LatticeImputer(random_state=0).fit(X).explain(X[::100])


def test_a_total_with_an_unlisted_part_is_not_forced():
    X = HISTORY.assign(total=HISTORY.total + 1.5 * (HISTORY.index % 40 == 0))
    corrections = LatticeImputer(random_state=0).fit(X).explain(X)
    assert not [each for each in corrections if each.kind == "sum"]


def test_threads_blocks_and_files_change_nothing(imputer, monkeypatch, tmp_path):
    X = holed(FRESH[:2500]).assign(distance=lambda X: X.distance.mask(X.index % 9 == 0, 55.5))
    expected = accepted(imputer, X)
    lattinet.save(imputer, tmp_path / "model")
    monkeypatch.setattr(_proposals, "_BLOCK_CELLS", 1)
    loaded = lattinet.load(tmp_path / "model").set_params(n_jobs=3)
    assert accepted(loaded, X).equals(expected)
    assert accepted(loaded, X[9:10]).equals(expected[9:10])


@pytest.mark.parametrize(
    "name", ["trees_inputs_", "predictors_", "sums_columns_", "classes_", "indicated_"]
)
def test_a_damaged_state_is_refused(imputer, name):
    with pytest.raises(lattinet.InputError, match="impossible"):
        LatticeImputer()._import_state(spoiled(imputer._export_state(), name, 99))


def test_a_version_2_file_fills_as_it_did_and_overwrites_only_what_is_proved():
    folder = Path(__file__).parents[2] / "data" / "imputer-v2"
    imputer, X = lattinet.load(folder / "model.npz"), pd.read_csv(folder / "probes.csv")
    filled = pd.read_csv(folder / "filled.csv")
    pd.testing.assert_frame_equal(imputer.transform(X), filled)
    X.loc[0, "tax"] *= 100
    X.loc[X.wait.first_valid_index(), "wait"] = 4000
    repaired = imputer.repair(X)
    assert (repaired.tax[0], repaired.wait.max()) == (filled.tax[0], 4000)
    assert repaired.wait[X.state == "cancelled"].isna().all()
    assert repaired.drop(columns="wait").notna().all(axis=None)


def test_a_long_and_wide_table_is_sampled_and_finds_its_predictors(monkeypatch):
    monkeypatch.setattr(_model, "_MOST_ROWS", 300)
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(600, 15)), 2) + rng.normal(0, 0.05, (600, 30))
    imputer = LatticeImputer(random_state=0).fit(X)
    assert len(imputer.calibration_) == 300
    assert imputer.skills_.min() > 0.95


def test_it_drops_into_a_pipeline():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = holed(X).assign(nothing=np.nan)
    pipeline = make_pipeline(LatticeImputer(random_state=0), LogisticRegression(max_iter=500))
    with pytest.warns(UserWarning, match="no values to learn from in 'nothing'"):
        assert pipeline.fit(X, y).score(X, y) > 0.9
    assert list(pipeline[0].get_feature_names_out()) == list(X)


def test_passes_the_estimator_checks():
    assert_passes_checks(LatticeImputer(random_state=0))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "X",
    [
        [[1.0, np.nan], [np.nan, 2]],
        [[np.nan], [3], [3]],
        np.random.default_rng(0).choice([1e299, -3e298, 5e297, np.nan], (60, 2)),
        np.random.default_rng(0).choice([1e-299, 3e-298, 0, np.nan], (60, 2)),
        np.array([["a", 1], [None, 2], ["a", None]] * 9, object),
        pd.DataFrame({"town": [*(f"t{n % 30}" for n in range(90)), None]}),
    ],
)
def test_any_table_is_filled(X):
    imputer = LatticeImputer(random_state=0).fit(X)
    repaired = pd.DataFrame(accepted(imputer, X))
    assert not pd.DataFrame(imputer.transform(X)).isna().any(axis=None)
    assert not (differs(repaired, pd.DataFrame(X)) & pd.DataFrame(X).notna()).any(axis=None)


def test_map_rows_applies_it(imputer):
    dask_frame = pytest.importorskip("dask.dataframe")
    X = holed(FRESH[:300])
    for method in (imputer.transform, imputer.repair):
        found = lattinet.distributed.map_rows(method, dask_frame.from_pandas(X, 3)).compute()
        pd.testing.assert_frame_equal(found, method(X), check_dtype=False)


def test_the_conditional_mean_matches_the_textbook():
    rng = np.random.default_rng(0)
    covariance, rows = np.cov(rng.normal(size=(7, 12))), rng.normal(size=(30, 7))
    rows[rng.random(rows.shape) < 0.4] = np.nan
    found = rows.copy()
    complete(found, np.linalg.inv(covariance))
    for row, filled in zip(rows, found, strict=True):
        known = ~np.isnan(row)
        weights = np.linalg.solve(covariance[np.ix_(known, known)], row[known])
        np.testing.assert_allclose(filled, covariance[:, known] @ weights, atol=1e-9)


@pytest.mark.parametrize("column", ["passengers", "tip", "heat", "tolls"])
def test_a_marginal_is_a_distribution_near_the_frequencies(column):
    cells = HISTORY[column].to_numpy(float)
    marginal = Marginal.fit(cells)
    grid = marginal.rounded(np.arange(-20_000, 20_000) * marginal.step)
    masses = marginal.masses(grid)[0]
    assert masses.sum() == pytest.approx(1, abs=1e-3)
    below = np.searchsorted(np.sort(cells), grid, "right") / len(cells)
    assert abs(masses.cumsum() - below).max() < 0.02


@pytest.mark.parametrize("weight", [0, 1])
def test_likelihoods_given_a_row_add_up_and_a_slip_is_that_of_its_source(weight):
    rng = np.random.default_rng(0)
    cells = rng.lognormal(2, 0.5, 4000).round(1)
    marginal, folds = Marginal.fit(cells), np.arange(4000) % 4
    inside = (cells > marginal.knots[0]) & (cells < marginal.knots[-1])
    fractions = np.interp(cells, marginal.knots, marginal.cumulative)
    assert marginal.scores(cells)[inside] == pytest.approx(stats.norm.ppf(fractions[inside]))
    predicted = 0.8 * marginal.scores(cells) + rng.normal(0, 0.4, 4000)
    residuals = replace(Residuals.fit(marginal, cells, predicted, folds), weight=weight)
    grid = np.arange(4000) / 10
    found = residuals.judge(marginal, grid, np.full(4000, 0.1), np.full(4000, -1))
    given = np.exp(found.likelihood)
    assert given.sum() == pytest.approx(1, abs=0.03)
    assert found.sides[[8, 80, 800]].tolist() == [-1, 0, 1]
    assert found.factors[[8, 80, 800]].tolist() == [10, 0, 0.1]
    # 80 is nearly always a slip of 8, and a fifth of all damage is such a slip.
    assert np.exp(found.evidence[800]) == pytest.approx(0.2 * given[80] / given[800], rel=0.1)


def test_students_tail():
    t = np.array([-50, -1, 0, 0.3, 4, 1e9])
    np.testing.assert_allclose(list(map(student_tail, t)), stats.t.sf(t, 4))


@pytest.mark.parametrize("damaged", [0, 0.2])
def test_damaged_rows_do_not_use_up_the_rate(damaged):
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000) + 3 * (rng.random(50_000) < damaged)
    least = Threshold(3 * x - 4.5).at(0.01)  # The log likelihood ratio of a shift by 3.
    assert stats.norm.sf((least + 4.5) / 3) == pytest.approx(0.01, rel=0.15)
