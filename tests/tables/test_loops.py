"""The compiled loops against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom
from sklearn.datasets import make_classification

from lattinet import LatticeClassifier
from lattinet._kernels.boxes import PROJECTIONS
from lattinet.columns.scaling import LEVEL, RANKED, SQUASHED, Input, Scaling
from lattinet.tables.geometry.coordinates import Coordinates
from lattinet.tables.geometry.projections import (
    LOG_UNIT,
    MIDDLE,
    TOP,
    by_rows,
    project,
    projection_deviations,
)
from lattinet.tables.geometry.relations import relate, unrelated
from lattinet.tables.guard.rows._alarms import Alarm
from lattinet.tables.guard.rows._calibration import HeldOutScores, row_hashes
from lattinet.tables.guard.rows._clustering import _k_means
from lattinet.tables.guard.rows._envelope import _extremes
from lattinet.tables.learners.boxes._splitting import REGION, Sample, split
from tests.oracles import boxes as oracle

seeds = st.integers(0, 2**32 - 1)


def test_projection_rounds_and_saturates():
    rng = np.random.default_rng(0)
    coordinates = (rng.integers(-400, 400, (5, 1100)) / 4).astype(np.float32)
    terms = rng.integers(5, size=(PROJECTIONS, 3), dtype=np.int32)
    weights = rng.integers(-200, 200, (PROJECTIONS, 3)).astype(np.float32)
    projections = list(zip(terms, weights, strict=True))
    expected = [
        [oracle.level(row, *projection) for row in coordinates.T] for projection in projections
    ]
    assert project(coordinates, terms, weights).tolist() == expected
    assert np.ptp(expected) == TOP


def test_turning_and_measuring_projection_values():
    values = np.random.default_rng(0).integers(TOP + 1, size=(PROJECTIONS, 512), dtype=np.int16)
    assert np.array_equal(by_rows(values, np.array([5, 0, 511])), values.T[[5, 0, 511]])
    assert projection_deviations(values) == pytest.approx(values.std(axis=1))


@given(seeds, st.integers(1, 200), st.integers(1, 5), st.sampled_from([1, 2, 1000]))
def test_every_row_descends_to_its_own_box(seed, n_rows, n_classes, top):
    rng = np.random.default_rng(seed)
    values = rng.integers(top, size=(n_rows, PROJECTIONS), dtype=np.int16)
    labels = rng.integers(n_classes, size=n_rows, dtype=np.int32)
    sample, draws = (
        Sample(values.copy(), labels.copy(), np.arange(n_rows)),
        rng.random((50, PROJECTIONS + 2)),
    )
    tree = split(sample, np.ones(n_classes), 1, 16, draws)
    assert sorted(sample.rows) == list(range(n_rows))
    assert np.array_equal(tree.classes[tree.owners], labels[sample.rows])
    assert np.array_equal(np.bincount(tree.owners), tree.sizes)
    for row, owner in zip(sample.rows, tree.owners, strict=True):
        assert owner in oracle.region(values[row], tree.nodes, 0)
    if top == 1:
        assert (tree.majorities == np.bincount(labels).max()).all()
    if top == 1000:  # Every leaf is then pure.
        assert tree.gains.sum() == pytest.approx(oracle.gini(labels.tolist()))


@given(seeds)
def test_a_cut_is_the_best_of_those_drawn(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(TOP, size=(60, PROJECTIONS), dtype=np.int16)
    labels = np.append([0, 1], rng.integers(3, size=58)).astype(np.int32)
    draws = np.append(rng.random(PROJECTIONS), [0, 0])[
        None
    ]  # The cuts lie between the first two rows.
    low, high = np.sort(values[:2], axis=0).astype(int)
    cuts = low + (draws[0, :PROJECTIONS] * (high - low)).astype(int)
    gains = [
        oracle.gini_gain(values[:, f].tolist(), labels.tolist(), cuts[f])
        for f in range(PROJECTIONS)
    ]
    tree = split(Sample(values, labels, np.arange(60)), np.full(3, 2.0), 59, 1, draws)
    projection = tree.nodes.projections[0]
    assert gains[projection] == pytest.approx(max(gains))
    assert tree.gains[projection] == pytest.approx(2 * max(gains))
    assert tree.nodes.cuts[0] == cuts[projection]
    assert tree.reaches[projection] == abs(cuts[projection] - MIDDLE)


@pytest.mark.parametrize("n_rows", [200, 6000])
def test_votes(n_rows):
    X, y = make_classification(n_rows, 8, n_informative=6, n_classes=4, random_state=0)
    part = LatticeClassifier(2, parts=("cells",), random_state=0).fit(X, y)._cells
    members, forest, coordinates = part.members, part.forest, part.coordinates.of(X[:70] * 1.5)
    assert (forest.nodes.projections != REGION).any() == (n_rows > 200)
    boxes = members.bounds.tolist(), members.penalties.tolist(), forest.classes.tolist()
    for index, member in enumerate(oracle.each_member(members)):
        values = project(coordinates, member.terms, member.weights)
        root = forest.roots[index]
        if n_rows > 200:  # On the cut itself, and one step past it.
            values[forest.nodes.projections[root], :20] = (
                forest.nodes.cuts[root] + np.arange(20) % 2
            )
        expected = [
            oracle.vote(levels, oracle.region(levels, forest.nodes, root), *boxes, 4)
            for levels in values.T.tolist()
        ]
        # With one coordinate for each projection, the member meets just these values.
        terms = np.arange(PROJECTIONS, dtype=np.int32).reshape(1, -1, 1)
        voter = part.voters(np.array([index]))._replace(
            terms=terms, weights=np.ones_like(terms, "f4")
        )
        found = part.regions.vote(voter, (values - MIDDLE).astype(np.float32), 4)[0] / LOG_UNIT
        assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_a_missing_number_is_what_its_predictors_suggest_within_five_deviations():
    inputs = [Input(0), Input(0, SQUASHED), Input(0, RANKED), Input(1, LEVEL, 2, scale=2)]
    coordinates = Coordinates(Scaling.from_inputs(inputs, [np.arange(64)]), unrelated(4))
    coordinates.relations.predictors[:3, 1], coordinates.relations.slopes[:3, 1] = 3, [2, 4, 16]
    found = coordinates.of(np.array([[np.nan, 2], [0, 2], [np.inf, np.nan]]))
    assert found.T.tolist() == [[1, 2, 5, 0.5], [0, 0, 0, 0.5], [0, 0, 0, 0]]


@pytest.mark.parametrize("width", [12, 140])
def test_relations_are_ridge_regressions_on_the_true_predictors(width):
    rng = np.random.default_rng(0)
    coordinates = rng.normal(size=(width, 2000)).astype(np.float32)
    coordinates[-5:-1] += 0.7 * coordinates[-6]
    coordinates[-1] = [0.5, -0.4, 0.3, 0.6] @ coordinates[-5:-1] + 0.1 * coordinates[-1]
    relations = relate(coordinates, np.arange(width, dtype=np.int32))
    used = relations.predictors[-1, relations.slopes[-1] != 0]
    assert set(range(width - 5, width - 1)) <= set(used)
    assert np.count_nonzero(relations.slopes[:6]) <= 1  # Luck seldom passes.
    x, y = coordinates[used].astype(float), coordinates[-1]
    slopes = np.linalg.solve(x @ x.T / 2000 + 0.005 * np.eye(len(used)), x @ y / 2000)
    assert relations.slopes[-1, : len(used)] == pytest.approx(slopes, abs=1e-4)
    errors = y - slopes @ x
    assert relations.spreads[-1] == pytest.approx(np.sqrt(np.mean(errors**2)) + 0.02, abs=1e-4)
    residuals = relations.residuals(coordinates)[1][-1]
    assert residuals == pytest.approx(abs(errors) / relations.spreads[-1], abs=0.01)
    assert not relate(coordinates, np.zeros(width, np.int32)).slopes.any()


@pytest.mark.parametrize("seed", range(3))
def test_clusters_follow_lloyds_rule(seed):
    points = np.random.default_rng(seed).normal(size=(PROJECTIONS, 70)).astype(np.float32)
    assert _k_means(points, 6).tolist() == oracle.k_means(points.T.tolist(), 6, 3)


@given(seeds, st.integers(1, 12))
def test_extremes_without_the_extreme_group(seed, n_rows):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((n_rows, 3)) < 0.2, np.nan, rng.normal(size=(n_rows, 3)))
    groups = rng.integers(4, size=n_rows)
    for sign in (-1, 1):
        outer, inner = _extremes(values.T, groups, sign)
        assert np.array_equal(sign * outer, np.fmax.reduce(sign * values, initial=-np.inf))
        assert (-sign * inner).tolist() == [oracle.inner_low(-sign * x, groups) for x in values.T]


@pytest.mark.parametrize("n_known", [0, 1, 2, 7, 64, 100])
def test_every_training_row_is_found_by_its_hash(n_known):
    coordinates = np.random.default_rng(0).normal(size=(3, 120)).astype(np.float32)
    hashes = row_hashes(coordinates.view(np.uint32))[:n_known]
    known = HeldOutScores(np.sort(hashes), np.argsort(hashes).astype(float))
    expected = np.maximum(np.arange(120) * (np.arange(120) < n_known), 0.5)
    assert np.array_equal(known.restore(coordinates, np.full(120, 0.5)), expected)


@given(st.integers(1, 3000), st.integers(1, 9000), st.sampled_from([0.001, 0.01, 0.07, 0.5]))
def test_alarm_limit_is_the_beta_binomial_quantile(n_rows, size, rate):
    alarm = Alarm(np.zeros(size), size, rate)
    assert alarm.rank / (size + 1) <= rate < (alarm.rank + 1) / (size + 1)
    rank = max(alarm.rank, 1)
    chances = betabinom(n_rows, rank, size + 1 - rank).pmf(np.arange(alarm.limit(n_rows) + 1))
    assert chances[:-1].sum() - 1e-9 < 0.999 <= chances.sum() + 1e-9
