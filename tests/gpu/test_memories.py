import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import lattinet
from lattinet import AutoassociativeMemory, HeteroassociativeMemory, InputError, _extras
from lattinet.cli.app import app
from lattinet.errors import MissingExtraError
from lattinet.memory.morphological import _recall, _store

_cuda = pytest.importorskip(
    "lattinet.memory.morphological._cuda", reason="Triton is for Linux only"
)


@pytest.fixture
def uploads(card, monkeypatch):
    """The shape of each array that is sent to the card."""
    shapes, upload = [], _cuda._upload

    def spy(matrix, card):
        shapes.append(matrix.shape)
        return upload(matrix, card)

    monkeypatch.setattr(_cuda, "_upload", spy)
    return shapes


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The interpreter's NumPy warns of inf - inf.
@pytest.mark.parametrize("holds", ["minima", "weights", "rows"])
@pytest.mark.parametrize(
    ("model", "algebra", "side", "data"),
    [
        (AutoassociativeMemory, "difference", "W", "bytes"),
        (AutoassociativeMemory, "difference", "M", "gaps"),
        (AutoassociativeMemory, "log", "V", "bytes"),
        (HeteroassociativeMemory, "difference", "M", "bytes"),
        (HeteroassociativeMemory, "product", "W", "gaps"),
        (HeteroassociativeMemory, "log", "W", "ones"),
        (HeteroassociativeMemory, "log", "T", "ones"),
    ],
)
def test_the_bits_are_the_cpus(uploads, monkeypatch, model, algebra, side, data, holds):
    monkeypatch.setattr(_cuda, "CHUNK_CELLS", 200)
    monkeypatch.setattr(_cuda, "BAND_CELLS", 0)
    if holds != "minima":
        monkeypatch.setattr(_store, "DENSE_BYTES", 0)
        monkeypatch.setattr(_recall, "FEW_ROWS", 0 if holds == "weights" else 99)
    rng = np.random.default_rng(0)
    X, Y, Z = rng.integers(2, 256, (3, 8, 35), np.uint8)
    if data == "gaps":
        X, Y, Z = (np.where(rng.random(X.shape) < 0.5, np.nan, x / 7) for x in (X, Y, Z))
    elif data == "ones":
        Y[0, :3], Y[:, 3], Z[0, 0] = 1, 1, 1
    Z = np.vstack([X[:3], Z[:5]])[::-1]
    cpu, cuda = (model(algebra, side, device=name).fit(X, Y) for name in ("cpu", "cuda"))
    assert (cuda.minima_ is not None) == (holds == "minima") == bool(uploads)
    np.testing.assert_equal(cuda._export_state(), cpu._export_state())
    uploads.clear()
    assert cuda.recall(Z).tobytes() == cpu.recall(Z).tobytes()
    assert uploads


def test_weights_stay_on_the_card_and_probes_go_in_chunks(uploads, monkeypatch):
    X = np.random.default_rng(0).random((25, 4))
    memory = AutoassociativeMemory(device="cuda").fit(X)
    monkeypatch.setattr(_cuda, "CHUNK_CELLS", 40)
    memory.recall(X[:1])
    uploads.clear()
    assert np.array_equal(memory.recall(X), X)
    assert sorted(uploads) == [(5, 4), (10, 4), (10, 4)]
    assert np.array_equal(memory.partial_fit(-X).recall(-X), -X)


def test_a_file_opens_and_recalls_without_a_card(card, monkeypatch, tmp_path):
    memory = AutoassociativeMemory(device="cuda").fit([[1, 5], [2, 4]])
    expected = memory.recall([[0, 5]])
    lattinet.save(memory, tmp_path / "memory.npz")
    pickled = pickle.dumps(memory)
    assert memory.device == "cuda"
    assert b"torch" not in pickled
    script = """
import sys, lattinet
print(lattinet.load(sys.argv[1]).recall([[0, 5]]), "torch" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "memory.npz"])
    assert printed.decode().strip() == f"{expected} False"


@pytest.mark.parametrize(("target", "verb"), [("", "recall"), ("--target b", "predict")])
def test_the_commands_take_a_device(uploads, monkeypatch, tmp_path, target, verb):
    def run(line):
        uploads.clear()
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        assert bool(uploads) == ("cuda" in line)
        return result.stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("a,b\n2,5\n3,4\n")
    run(f"fit memory rows.csv {target} --side V --device cuda -o memory.npz")
    assert run(f"{verb} memory.npz rows.csv --device cuda") == run(f"{verb} memory.npz rows.csv")


def test_what_is_missing_is_named(monkeypatch):
    fitted = AutoassociativeMemory().fit([[1, 2]])
    with pytest.raises(InputError, match="one of 'cpu', 'cuda'"):
        fitted.set_params(device="gpu").recall([[1, 2]])
    with pytest.raises(InputError, match="real algebras only"):
        AutoassociativeMemory("complex", device="cuda").fit([[1j, 2]])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="Choose 'cpu'"):
        fitted.set_params(device="cuda").recall([[1, 2]])
    monkeypatch.setattr(_extras, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"\[torch\]"):
        fitted.fit([[1, 2]])
