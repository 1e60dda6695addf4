import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from lattinet import InputError, RecurrentFuzzyPerceptron
from tests.contract import InDomain, assert_passes_checks
from tests.oracles import fuzzy as oracle

SOLVERS = ["exact", "gradient", "delta"]
STALLS = {
    "fails_a": r"condition a",
    "fails_b": r"condition b",
    "fails_I": r"assumption I\)",
    "stalls_on_tie": r"assumption II",
}


def from_case(case, **options):
    return RecurrentFuzzyPerceptron(
        "gradient",
        learning_rate=case["eta"],
        initial_weights=case["w0"],
        initial_feedback=case["lambda0"],
        **options,
    )


def fit_quietly(model, *data):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(*data)


def after_each_step(model, n_steps):
    return model.history_[model.history_steps_.searchsorted(np.arange(n_steps) + 1, "right") - 1]


@pytest.mark.parametrize("name", ["converges", *STALLS])
def test_golden_traces(golden, name):
    case = golden["fuzzy_perceptron"][name]
    trace = case["trace_output_w_lambda"]
    model = fit_quietly(from_case(case), case["X"], case["y"])
    assert model.converged_ == case["solved"]
    assert model.n_epochs_ * len(case["X"]) == len(trace)
    expected = [[*weights, feedback] for _, weights, feedback in trace]
    assert_allclose(after_each_step(model, len(trace)), expected, atol=1e-12)
    # It updates at just the steps whose output is wrong.
    targets = case["y"] * model.n_epochs_
    wrong = [step + 1 for step, entry in enumerate(trace) if entry[0] != targets[step]]
    assert list(model.history_steps_[1:]) == wrong


@pytest.mark.parametrize(("name", "cause"), STALLS.items())
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_gradient_rule_stops_and_says_why(golden, name, cause, shuffle):
    case = golden["fuzzy_perceptron"][name]
    with pytest.warns(ConvergenceWarning, match=cause):
        model = from_case(case, shuffle=shuffle, random_state=0).fit(case["X"], case["y"])
    assert not model.converged_
    assert model.n_errors_ == (model.predict(case["X"]) != case["y"]).sum() > 0


@pytest.mark.parametrize("name", ["converges", *STALLS])
def test_the_other_solvers_solve_the_golden_sets(golden, name):
    case = golden["fuzzy_perceptron"][name]
    exact = RecurrentFuzzyPerceptron().fit(case["X"], case["y"])
    assert_array_equal(exact.weights_, [case["direct_solution"]])
    assert exact.feedback_ == 0
    delta = RecurrentFuzzyPerceptron("delta").fit(case["X"], case["y"])
    assert_array_equal(delta.predict(case["X"]), case["y"])


@pytest.mark.parametrize("rule", ["gradient", "delta"])
@pytest.mark.parametrize("lengths", [None, [5, 1, 14]])
@pytest.mark.parametrize("width", [1, 3, 64, 131])
def test_training_follows_the_oracle(rule, lengths, width):
    rng = np.random.default_rng(width)
    X = np.where(rng.random((20, width)) < 1 / width, 1, 0.49) * rng.random((20, width))
    y, start = rng.integers(0, 2, 20), rng.random(width)
    model = RecurrentFuzzyPerceptron(
        rule, learning_rate=0.07, max_epochs=6, initial_weights=start, initial_feedback=0.8
    )
    fit_quietly(model, X, y, lengths)
    expected = oracle.train(rule, X, y, start, 0.8, 0.07, model.n_epochs_, lengths)
    assert_allclose(after_each_step(model, len(expected)), expected, atol=1e-12)
    found = oracle.predict(model.weights_[0], model.feedback_, X, lengths)
    assert_array_equal(model.predict(X, lengths), found)
    ends = [[*start, 0.8], *expected[19::20]]
    errors = [(oracle.predict(end[:-1], end[-1], X, lengths) != y).sum() for end in ends]
    assert model.n_errors_ == min(errors)


def test_a_long_history_is_thinned_evenly():
    rng = np.random.default_rng(0)
    X, y = rng.random((500, 2)), rng.integers(0, 2, 500)
    model = RecurrentFuzzyPerceptron("gradient", learning_rate=1e-5, max_epochs=60)
    fit_quietly(model, X, y)
    trace = np.array(oracle.train("gradient", X, y, [1, 1], 1, 1e-5, 60))
    updates = np.flatnonzero(np.diff(trace, axis=0, prepend=1).any(axis=1)) + 1
    assert model.n_updates_ == len(updates) > 3 * 4096
    assert_array_equal(model.history_steps_, np.union1d([0, updates[-1]], updates[3::4]))
    assert_allclose(model.history_[1:], trace[model.history_steps_[1:] - 1])


def test_shuffling_moves_whole_sequences_and_follows_the_seed():
    X, y, lengths = [[0.9, 0], [0, 0], [0, 0.8], [0, 0.6]] * 5, [1, 1, 0, 0] * 5, [2] * 10
    one, same, other = (
        RecurrentFuzzyPerceptron("delta", shuffle=True, random_state=seed).fit(X, y, lengths)
        for seed in (0, 0, 1)
    )
    assert one.converged_
    assert one.feedback_ == 1
    assert_array_equal(one.history_steps_, same.history_steps_)
    assert not np.array_equal(one.history_steps_, other.history_steps_)


def test_an_epoch_without_error_is_not_enough():
    X, y = [[0.1], [0.9]], [0, 1]
    model = RecurrentFuzzyPerceptron("gradient").fit(X, y)
    assert model.feedback_ < 0.5
    assert_array_equal(model.predict(X[::-1], lengths=[2]), [1, 0])


@pytest.mark.parametrize("latch", [False, True])
def test_one_wrong_label_costs_one_row(latch):
    X = np.random.default_rng(0).random((400, 70)) * 0.52
    X[:, [3, 68]] *= 1.1
    lengths = [8] * 50 if latch else None
    y = np.array(oracle.predict(np.isin(range(70), [3, 68]), latch, X, lengths))
    y[(X[:, 68] >= 0.5).argmax()] = 0
    with pytest.warns(ConvergenceWarning, match="Not separable.*1 row wrong"):
        model = RecurrentFuzzyPerceptron().fit(X, y, lengths)
    assert model.weights_[0, [3, 68]].all()
    assert model.feedback_ == latch


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "labels",
    [("ok", "alarm"), ("calm", "storm"), (False, True), (-1, 1), (0.0, 1.0), ("9", "10")],
)
def test_any_two_labels(solver, labels):
    X, y = [[0.2, 0.7], [0.8, 0.3]], list(labels)
    model = RecurrentFuzzyPerceptron(solver).fit(X, y)
    assert model.predict(X).tolist() == y
    model.fit([[0.2], [0.8]], y)
    assert model.positive_label_ == labels[1]


def test_numbers_are_not_swapped_unless_asked():
    with pytest.warns(ConvergenceWarning, match="positive_label=0 there is a solution"):
        RecurrentFuzzyPerceptron().fit([[0], [1]], [1, 0])
    for label in (0, "0"):
        model = RecurrentFuzzyPerceptron(positive_label=label).fit([[0], [1]], [1, 0])
        assert model.score([[0], [1]], [1, 0]) == 1


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"solver": "gradient", "max_epochs": 1}, "Raise max_epochs"),
        ({"solver": "delta", "max_epochs": 1}, "Raise max_epochs"),
        ({"solver": "delta", "initial_weights": [0, 1]}, "only lowers"),
    ],
)
def test_a_solvable_set_that_is_not_solved_gets_a_remedy(options, remedy):
    with pytest.warns(ConvergenceWarning, match=remedy):
        RecurrentFuzzyPerceptron(**options).fit([[0.9, 0], [0, 0.9]], [1, 0])


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, ([[0.5], [7]], [0, 1]), r"row 1, column 0: 7 is outside \[0, 1\].*MinMaxScaler"),
        ({}, ([[0], [1], [1]], [0, 1, 2]), "3 classes"),
        ({}, ([[0], [1]], ["a", "a"]), "1 class"),
        ({}, ([[0], [1]], [0, 1], [3]), "adds up to 3"),
        ({}, ([[0], [1]], [0, 1], [3, -1]), "whole numbers"),
        ({}, ([[0], [1]], [0, 1], [0.5, 1.5]), "whole numbers"),
        ({}, ([[0], [1]], [0, 1], [np.inf]), "whole numbers"),
        ({"positive_label": "c"}, ([[0], [1]], ["a", "b"]), "'a' or 'b'"),
        ({"solver": "delta", "initial_weights": [1, 1]}, ([[0], [1]], [0, 1]), "1 number"),
    ],
)
def test_refusals(options, data, message):
    with pytest.raises(InputError, match=message):
        RecurrentFuzzyPerceptron(**options).fit(*data)


def test_the_rule_in_words():
    X = pd.DataFrame({"smoke": [0, 0.9, 0, 0], "heat": [0, 0, 0, 0.8], "noise": [1, 0, 0, 0]})
    y = pd.Series(["off", "on", "on", "on"], name="alarm")
    assert RecurrentFuzzyPerceptron().fit(X, y, lengths=[3, 1]).describe() == [
        "alarm is 'on' when smoke or heat is at least 0.5, and otherwise 'off'.",
        "Once 'on', it stays so to the end of the sequence.",
        "This gets every training row right.",
    ]


@pytest.mark.parametrize(
    "damage", [{"positive_index_": 2}, {"feedback_": np.nan}, {"history_": np.zeros((1, 1))}]
)
def test_a_damaged_state_is_refused(damage):
    state = RecurrentFuzzyPerceptron().fit([[0], [1]], [0, 1])._export_state()
    with pytest.raises(InputError):
        RecurrentFuzzyPerceptron()._import_state(state | damage)


class InUnitRange(InDomain, RecurrentFuzzyPerceptron):
    def into_domain(self, values):
        return 0.5 + values / (2 + 2 * np.abs(values))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS)
def test_estimator_checks(solver):
    assert_passes_checks(InUnitRange(solver, max_epochs=20))
