import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from lattinet.errors import InputError
from lattinet.linalg import CycleError, closure, eig, matmul, solve

EDGES = pd.DataFrame({"from": list("abbd"), "to": list("bcdb"), "km": [5, 7, 1, 2]})
PIVOTED = EDGES.pivot(index="from", columns="to", values="km")
ROADS = PIVOTED.fillna(np.inf)


def test_a_pivoted_edge_list_keeps_its_edges():
    paths, before = closure(ROADS, "min_plus", return_predecessors=True)
    assert list(paths.index) == list(paths.columns) == list("abcd")
    assert paths.loc["a"].tolist() == [0, 5, 12, 6]
    assert before.loc["a"].dropna().to_dict() == {"b": "a", "c": "b", "d": "b"}
    assert before.loc["c"].isna().all()
    reached = closure(PIVOTED.notna(), "max_min")
    assert_frame_equal(reached, paths < np.inf)


@pytest.mark.parametrize("first", [0, 1])
def test_nodes_that_are_numbers_are_labels_too(first):
    roads = pd.DataFrame(
        [[5, 99], [99, 7]], pd.RangeIndex(first, first + 2), [first + 1, first + 2]
    )
    assert closure(roads, "min_plus").loc[first, first + 2] == 12


def test_categories_and_tuples_are_labels_too():
    edges = pd.DataFrame({"from": [0, 1], "to": [1, 2]}, dtype="category").assign(km=[5, 7])
    roads = edges.pivot(index="from", columns="to", values="km").fillna(np.inf)
    assert closure(roads, "min_plus").loc[0, 2] == 12
    roads.index, roads.columns = (pd.MultiIndex.from_product([["x"], list(x)]) for x in roads.axes)
    assert closure(roads, "min_plus", True)[1].loc[("x", 0), ("x", 2)] == ("x", 1)


def test_cycles_are_named_by_label():
    value, vector, cycle = eig(ROADS, "min_plus")
    assert (value, cycle) == (1.5, ["b", "d"])
    assert vector.to_dict() == {"a": 3.5, "b": 0, "c": np.inf, "d": 0.5}
    with pytest.raises(CycleError, match="b -> d -> b has weight -1"):
        closure(ROADS - 2, "min_plus")


def test_the_order_of_rows_and_columns_changes_nothing():
    rng, nodes = np.random.default_rng(0), list("pqrst")
    a, b = (pd.DataFrame(rng.integers(1, 999, (5, 5)), nodes, nodes) for _ in range(2))
    mixed_a, mixed_b = (x.iloc[rng.permutation(5), rng.permutation(5)] for x in (a, b))
    for function in matmul, solve, lambda x, _: closure(x, "min_plus"):
        expected = pd.DataFrame(function(a.to_numpy(), b.to_numpy()), nodes, nodes)
        assert_frame_equal(function(mixed_a, mixed_b).loc[nodes, nodes], expected)
    assert_series_equal(solve(a, mixed_b["q"]), solve(a, b)["q"], check_names=False)


def test_a_product_joins_on_the_labels_in_common():
    lengths, via = matmul(ROADS, ROADS, "min_plus", return_indices=True)
    assert (lengths.loc["a", "c"], via.loc["a", "c"], lengths.loc["b", "b"]) == (12, "b", 3)
    costs = pd.Series({"d": 10, "c": 0})
    assert matmul(ROADS, costs, "min_plus").to_dict() == {"a": np.inf, "b": 7, "d": np.inf}
    assert matmul(costs, ROADS, "min_plus")["b"] == 12
    assert matmul(costs, costs[::-1], return_indices=True) == (20, "d")


def test_an_axis_without_labels_is_paired_in_order():
    named = pd.DataFrame([[0, 4], [1, 0]], columns=["x", "y"])
    assert closure(named, "min_plus").loc["x", "y"] == 4
    assert matmul(named, named).loc[0, "y"] == 4
    assert matmul(ROADS, [0, 0, 0], "min_plus").to_dict() == {"a": 5, "b": 1, "d": 2}
    assert matmul(np.zeros((2, 3)), ROADS, "min_plus")["c"].tolist() == [7, 7]
    assert matmul(np.zeros((4, 2, 3)), ROADS).shape == (4, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: closure(PIVOTED, "min_plus"), "a, row 'a', column 'c': NaN.* takes inf"),
        (lambda: matmul(ROADS, pd.Series({"b": np.nan})), "b, row 'b': NaN"),
        (lambda: matmul(ROADS, ROADS.rename(str.upper)), "no label in common"),
        (lambda: solve(ROADS, pd.Series({"a": 1, "b": 2})), "Only one .* has 'd'"),
        (lambda: eig(ROADS.rename({"a": "b"})), "'b' appears twice"),
        (lambda: eig(ROADS["b"]), "square"),
        (lambda: eig(pd.read_csv(io.StringIO(",7,8\n7,0,1\n8,1,0"), index_col=0)), "one type"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
