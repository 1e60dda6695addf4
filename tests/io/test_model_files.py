"""The format's own promises. That every estimator survives it is tested with the estimators."""

import io
import json
import pickle
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from lattinet import InputError, KohonenMap, Outstar, RecurrentFuzzyPerceptron, load, save

X = np.array([[0.1, 0.2], [0.9, 0.8]])


@pytest.fixture
def path(tmp_path):
    save(Outstar().fit(X, [1, 2]), tmp_path / "model")
    return tmp_path / "model"


def repack(path, header=lambda header: None, **members):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    header(parsed := json.loads(parts["header.json"]))
    parts |= {"header.json": json.dumps(parsed)} | {f"{k}.npy": v for k, v in members.items()}
    with zipfile.ZipFile(changed := path.with_name("changed"), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return changed


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_the_file_is_an_npz_at_exactly_the_path_given(path):
    assert [entry.name for entry in path.parent.iterdir()] == ["model"]
    with np.load(path, allow_pickle=False) as archive:
        assert_array_equal(archive["weights_"], load(path).weights_)
    save(load(path), again := path.with_name("again"))
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["01", "é\ud800"]),
        np.array(["NA", "yes"], object),
        np.array([False, True]),
        np.array([3, 2**63], np.uint64),
        np.array([1, 2], np.float32),
    ],
)
def test_labels_keep_their_type(path, labels):
    save(RecurrentFuzzyPerceptron().fit(X, labels), path)
    assert_array_equal(load(path).predict(X), labels, strict=True)


def test_parameters_keep_their_type(path):
    generator = np.random.RandomState(3)
    save(KohonenMap((1, np.int64(2)), random_state=generator).fit(X), path)
    loaded = load(path)
    assert loaded.shape == (1, 2)
    assert loaded.random_state.rand() == generator.rand()
    for weights in (np.array([1, 0.5], np.float32), [1, 0.5]):
        save(RecurrentFuzzyPerceptron("delta", initial_weights=weights).fit(X, [0, 1]), path)
        assert repr(load(path).initial_weights) == repr(weights)


def test_only_a_fitted_model_of_ours_is_saved(path):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        save(Outstar(), path)
    with pytest.raises(InputError, match="joblib"):
        save(make_pipeline(Outstar()), path)
    with pytest.raises(InputError, match="n_epochs"):
        save(load(path).set_params(n_epochs=-1), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "newer lattinet"),
        ({"format": "other"}, "not a lattinet model"),
        ({"class": "os.system"}, "does not have"),
        ({"parameters": {"n_epochs": "many"}}, "damaged.*n_epochs"),
        ({"parameters": {"unheard_of": 1}}, "damaged.*unheard_of"),
        ({"arrays": []}, "damaged.*weights_"),
        ({"values": {"n_features_in_": 2, "fit": 1}}, "damaged.*has no fit"),
    ],
)
def test_a_faulty_header_is_refused(path, changes, message):
    with pytest.raises(InputError, match=message):
        load(repack(path, lambda header: header.update(changes)))


@pytest.mark.parametrize(
    "weights",
    [
        npy(np.ones((1, 3))),
        npy(np.ones((1, 2), np.int8)),
        npy(np.ones((1, 2))).replace(b"(1, 2), }" + b" " * 12, b"(1, 2000000000000), }"),
    ],
    ids=["shape", "type", "claimed size"],
)
def test_a_faulty_array_is_refused(path, weights):
    with pytest.raises(InputError, match="damaged"):
        load(repack(path, weights_=weights))


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_code(path):
    trap = _Trap(path.with_name("sprung"))
    with pytest.raises(InputError, match="not plain numbers"):
        load(repack(path, weights_=npy(np.array([trap]))))
    for foreign in (pickle.dumps(trap), b"", b"a,b\n1,2\n"):
        path.write_bytes(foreign)
        with pytest.raises(InputError, match="not a lattinet model"):
            load(path)
    assert not trap.path.exists()


def test_any_cut_or_changed_byte_is_refused_or_harmless(path):
    whole, weights = path.read_bytes(), load(path).weights_
    for index in range(len(whole)):
        path.write_bytes(whole[:index])
        with pytest.raises(InputError):
            load(path)
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x55]) + whole[index + 1 :])
        with suppress(InputError):
            assert_array_equal(load(path).weights_, weights)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["str", "O", "U9"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(
                ["tuple", "complex", "array", "random_state", "dtype", "items", "shape"]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.data(), JSON)
def test_any_header_ends_in_a_model_or_our_error(tmp_path, data, value):
    def change(node):
        key = data.draw(st.sampled_from(sorted(node)))
        if isinstance(node[key], dict) and node[key] and data.draw(st.integers(0, 5)):
            change(node[key])
        else:
            node[key] = value

    save(RecurrentFuzzyPerceptron().fit(X, ["a", "b"]), tmp_path / "model")
    with suppress(InputError):
        assert len(load(repack(tmp_path / "model", change)).predict(X)) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_failed_or_killed_save_leaves_the_old_model_whole(path):
    script = """
import os, resource, signal, sys
import numpy as np, lattinet
model = lattinet.load(sys.argv[1]).set_params(n_epochs=3)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 10**6))
try:
    lattinet.save(model, sys.argv[1])
except OSError as error:
    print(error.filename, os.listdir(os.path.dirname(sys.argv[1])), flush=True)
resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
np.lib.format.write_array = lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL)
lattinet.save(model, sys.argv[1])
"""
    before = path.read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, path], capture_output=True, text=True
    )
    assert done.stdout == f"{path} ['model']\n"
    assert done.returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_saving_again_keeps_a_link_and_private_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    save(Outstar(n_epochs=3).fit(X, [1, 2]), link)
    assert link.is_symlink()
    assert (load(path).n_epochs, path.stat().st_mode & 0o777) == (3, 0o600)
