"""What every model promises, whatever its family."""

import json
import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import lattinet
from lattinet._base.parameters import parameters
from lattinet._catalog import MODELS
from tests.every_model.samples import DATA, FIXTURES, JOBS, VERBS, answers, fitted, probes

pytestmark = pytest.mark.parametrize("name", MODELS)


def assert_alike(found, expected, tolerance):
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        assert found == expected


def test_is_public_and_documents_its_parameters(name):
    assert name in lattinet.__all__
    assert all(parameter.help for parameter in parameters(getattr(lattinet, name)))


def test_is_whole_after_saving_and_pickling(name, tmp_path):
    model, (_, X, y) = fitted(name), JOBS[name]
    expected = answers(model)
    lattinet.save(model, tmp_path / "model")
    copies = lattinet.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for other in copies:
        assert answers(other) == expected
        assert other.describe() == model.describe()
        assert other.get_params() == model.get_params()
    if hasattr(model, "partial_fit"):
        first, *others = (
            each.partial_fit(X[::-1], None if y is None else y[::-1]) for each in (model, *copies)
        )
        for other in others:
            np.testing.assert_equal(other._export_state(), first._export_state())


def test_has_a_file_of_todays_version(name):
    assert (FIXTURES / f"{name}.npz").exists()


def test_a_file_of_any_version_still_gives_its_answers(name, tmp_path):
    for file in sorted(DATA.glob(f"models-v*/{name}.npz")):
        # In version 1 this memory's answers were at fault. Its patterns are those of version 2.
        source = DATA / "models-v2" / file.name if name == "EmpiricalKernelMemory" else file
        lattinet.save(lattinet.load(file), tmp_path / "again")
        for path in file, tmp_path / "again":
            found = answers(lattinet.load(path))
            for verb, expected in json.loads(source.with_suffix(".json").read_text()).items():
                assert_alike(found[verb], expected, 1e-6)


def test_threads_change_nothing(name):
    one, three = fitted(name, n_jobs=1), fitted(name, n_jobs=3)
    np.testing.assert_equal(one._export_state(), three._export_state())
    assert answers(one) == answers(three)


def test_an_answer_does_not_depend_on_the_rest_of_the_batch(name):
    model, X = fitted(name), probes(name)
    together = answers(model, X)
    for verb, alone in answers(model, X[1:2]).items():
        assert_alike(alone[0], together[verb][1], 1e-12)


def test_a_refused_fit_changes_nothing(name):
    model, (_, X, y) = fitted(name), JOBS[name]
    expected, faulty = answers(model), X.copy()
    faulty[X.columns[2]] = np.where(np.arange(len(X)) == 1, np.inf, X.iloc[:, 2])
    for verb in ("fit", "partial_fit") if hasattr(model, "partial_fit") else ("fit",):
        with pytest.raises(lattinet.InputError, match=f"row 1, column '{X.columns[2]}'"):
            getattr(model, verb)(faulty, y)
    assert answers(model) == expected


def test_every_verb_says_when_it_is_not_fitted(name):
    model = getattr(lattinet, name)()
    for verb in (verb for verb in VERBS if hasattr(model, verb)):
        with pytest.raises(NotFittedError):
            getattr(model, verb)(probes(name))
    with pytest.raises(NotFittedError):
        model.describe()


def test_showing_it_in_a_notebook_computes_nothing(name):
    model = fitted(name)
    assert name in model._repr_html_()
    assert not model._cache


def test_has_a_picture(name, tmp_path):
    figure = lattinet.plot.overview(fitted(name))
    figure.savefig(tmp_path / "overview.png")
    assert any(ax.has_data() for ax in figure.axes)
