import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lattinet import RecurrentFuzzyPerceptron
from lattinet.experiments.convergence import theorem_2_set
from lattinet.fuzzy import diagnose
from tests.oracles import fuzzy as oracle

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def problem(seed):
    """Small sets, with ties at 0.5. Half are labelled by a perceptron, and so are separable."""
    rng = np.random.default_rng(seed)
    width, lengths = rng.integers(1, 5), rng.integers(1, 5, rng.integers(1, 4)).tolist()
    X = rng.choice([0, 0.2, 0.4, 0.5, 0.7, 1], (sum(lengths), width)).tolist()
    lengths = lengths if rng.random() < 0.5 else None
    if rng.random() < 0.5:
        return X, rng.integers(2, size=len(X)).tolist(), lengths
    *weights, feedback = rng.integers(2, size=width + 1).tolist()
    return X, oracle.predict(weights, feedback, X, lengths), lengths


def test_the_gradient_rule_converges_on_1000_sets_that_meet_theorem_2():
    rng = np.random.default_rng(1)
    for trial in range(1000):
        X, y = theorem_2_set(rng)
        assert oracle.meets_theorem_2(X, y)
        model = RecurrentFuzzyPerceptron(
            "gradient",
            learning_rate=rng.uniform(0.05, 1),
            initial_weights=rng.random(X.shape[1]),
            initial_feedback=rng.random(),
            shuffle=trial % 2 == 1,
            random_state=trial,
        ).fit(X, y)
        assert model.converged_
        assert oracle.predict(model.weights_[0], model.feedback_, X, [len(X)]) == list(y)
        assert (np.diff(model.history_[:, -1]) <= 0).all()


@settings(max_examples=1000)
@given(st.integers(0, 2**32).map(problem))
def test_diagnosis_and_solvers_agree_with_brute_force(problem):
    X, y, lengths = problem
    found, separable = diagnose(X, y, lengths), oracle.separable(X, y, lengths)
    assert found.separable == separable
    assert found.guaranteed == oracle.meets_theorem_2(X, y)
    assert (found.condition is None) == found.guaranteed
    assert separable or y[found.row] == 1
    for solver in ["exact", "delta"] + ["gradient"] * found.guaranteed:
        model = RecurrentFuzzyPerceptron(solver, learning_rate=0.2).fit(X, y, lengths)
        assert model.converged_ == separable
        assert (model.predict(X, lengths) != y).sum() == model.n_errors_
        assert (model.n_errors_ == 0) == separable
        if solver == "delta":
            assert model.n_updates_ <= (len(X[0]) + 1) * (2 + 1)


@given(st.integers(0, 2**32))
def test_theorem_1(seed):
    """With two columns and no ties, it is enough that every negative row has a high one."""
    rng = np.random.default_rng(seed)
    X = rng.random((12, 2))
    X = np.vstack([X[X.max(axis=1) > 0.5], [[0.9, 0.1], [0.1, 0.9]]])
    assert diagnose(X, X[:, seed % 2] > 0.5).guaranteed


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("converges", (None, None, None)),
        ("fails_a", ("a", 1, 0)),
        ("fails_b", ("b", 2, 1)),
        ("fails_I", ("I", 2, None)),
        ("stalls_on_tie", ("II", 1, 1)),
    ],
)
def test_the_fault_in_each_golden_set(golden, name, fault):
    case = golden["fuzzy_perceptron"][name]
    found = diagnose(case["X"], case["y"])
    assert found.separable
    assert (found.condition, found.row, found.feature) == fault


def test_sentences_use_the_users_names():
    X = pd.DataFrame({"smoke": [0.9, 0.1, 0.1], "heat": [0.0, 0.7, 0.8]})
    assert str(diagnose(X, ["fire", "fire", "none"], positive_label="fire")) == (
        "Not separable. Row 1: it is labelled 'fire', but each column that reaches 0.5 also does "
        "so in a row labelled 'none', as column 'heat' does in row 2."
    )
    assert "row 2 goes back to 0" in str(diagnose(X, [1, 1, 0], lengths=[3]))
    assert diagnose([[0], [1], [0]], [0, 1, 1], lengths=[3]).condition == "rows alone"
