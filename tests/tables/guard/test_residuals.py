"""The detector's loops against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lattinet._kernels.boxes import PROJECTIONS
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, TOP, enclose, project
from lattinet.tables.geometry.relations import relate
from lattinet.tables.guard.rows._residuals import broken_bounds, gains, log_residuals
from tests.oracles import boxes as oracle

seeds = st.integers(0, 2**32 - 1)
OWNERS = np.array([0, 1, 1, 2, 4], np.int32)


def random_members(rng, sizes, spread):
    """Each box is around three rows of five coordinates."""
    terms = rng.integers(5, size=(len(sizes), PROJECTIONS, 3), dtype=np.int32)
    weights = (spread * rng.integers([1, -1, -1], 2, terms.shape)).astype(np.float32)
    bounds = []
    for size, *member in zip(sizes, terms, weights, strict=True):
        stored = project(random_rows(rng, 3 * size), *member).T.copy()
        bounds.append(enclose(stored, np.arange(3 * size, dtype=np.int32) // 3, size))
        groups = stored.reshape(size, 3, PROJECTIONS)
        assert np.array_equal(bounds[-1], np.stack([groups.min(axis=1), groups.max(axis=1)], 1))
    penalties = rng.integers(1, spread + 1, size=sum(sizes), dtype=np.int16)
    return Members(terms, weights, np.cumsum(sizes, dtype=np.int32), np.vstack(bounds), penalties)


def random_rows(rng, n_rows):
    return rng.normal(size=(5, n_rows)).astype(np.float32)


def columns(members):
    return np.where(members.weights != 0, OWNERS[members.terms], -1)


def logs(member, coordinates, boxes):
    values = project(coordinates, member.terms, member.weights).T.tolist()
    penalties = member.penalties[: len(boxes)].tolist()
    return np.log([oracle.summed_residual(row, boxes.tolist(), penalties) for row in values])


@given(seeds, st.sampled_from([1, 63, 64, 65]), st.sampled_from([2, 300, TOP]), st.integers(1, 4))
def test_summed_residuals(seed, n_rows, spread, n_boxes):
    rng = np.random.default_rng(seed)
    members, rows = random_members(rng, [3, 2], spread), random_rows(rng, n_rows)
    expected = np.array(
        [logs(each, rows, each.bounds[:n_boxes]) for each in oracle.each_member(members)]
    )
    assert log_residuals(members, rows, n_boxes) / LOG_UNIT == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("spread", [2, 300, 2500])
def test_a_gain_is_what_lifting_a_columns_bounds_takes_off_the_score(spread):
    rng = np.random.default_rng(spread)
    members, rows = random_members(rng, [17, 1, 33], spread), random_rows(rng, 4)
    expected = np.zeros((4, 5))
    for member in oracle.each_member(members):
        for column in range(5):
            touching = ((OWNERS[member.terms] == column) & (member.weights != 0)).any(axis=1)
            lifted = np.where(touching, [[0], [TOP]], member.bounds)
            expected[:, column] += logs(member, rows, member.bounds) - logs(member, rows, lifted)
    assert gains(members, columns(members), rows, 5) == pytest.approx(expected / 3, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_an_offer_is_the_most_broken_bound_of_the_box_nearest_to_the_rest_of_the_row(seed):
    rng = np.random.default_rng(seed)
    members, rows = random_members(rng, [20], 100), random_rows(rng, 30)
    blamed, gaps = rng.integers(5, size=30), rng.random((30, 5)) < 0.2
    offers, (member,) = (
        broken_bounds(members, columns(members), rows, blamed, gaps),
        oracle.each_member(members),
    )
    used, n_terms = member.weights != 0, np.count_nonzero(member.weights, axis=1)
    for row, values in enumerate(project(rows, member.terms, member.weights).T.tolist()):
        touching = (used & (OWNERS[member.terms] == blamed[row])).any(axis=1)
        outside = np.array([oracle.excesses(values, box) for box in member.bounds.tolist()]).clip(0)
        box = np.argmin(outside @ np.where(touching, 1 / 16, 1) + member.penalties)
        broken = outside[box] * touching * ~(used & gaps[row, OWNERS[member.terms]]).any(axis=1)
        if broken[at := np.argmax(broken / n_terms)] > 1:
            assert offers[row].tolist() == [n_terms[at], broken[at], 0, box, at]
        else:
            assert offers[row, 0] == 0


def test_a_fault_is_the_residual_that_moving_one_coordinate_can_remove():
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 500) + 2 * random_rows(rng, 500)[0]
    relations, slopes = relate(rows, np.arange(5, dtype=np.int32)), np.zeros((5, 5))
    np.add.at(slopes, (np.arange(5)[:, None], relations.predictors), relations.slopes)
    errors = (np.eye(5) - slopes) / relations.spreads[:, None]
    before = ((errors @ rows) ** 2).sum(axis=0)
    after = [np.linalg.lstsq(errors[:, [at]], errors @ rows)[1] for at in range(5)]
    assert relations.faults(rows) ** 2 == pytest.approx(before - np.array(after), abs=1e-3)
