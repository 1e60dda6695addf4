"""Records as a model's state: what survives a file or a pickle, and what is refused."""

import pickle
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_equal

from lattinet import InputError, load, save
from lattinet._base import Array, Model, Value
from lattinet._base.state import Saved, build, export, take
from lattinet.io import models
from tests.io.test_model_files import repack


class Leaves(NamedTuple):
    values: Annotated[np.ndarray, Array("float32", ("splits", "width"))]
    gaps: Annotated[np.ndarray, Array("float64", ("width",), finite=False)] | None = None


@dataclass(frozen=True, kw_only=True)
class Tree:
    inputs: Annotated[np.ndarray, Array("int32", ("splits",), indexes="inputs")]
    leaves: Leaves
    loss: Literal["squared", "log"] = "log"
    span: tuple[int, float] = (0, 1.0)


@dataclass(frozen=True)
class Constant:
    value: float


class Forest(Model):
    _state: ClassVar = {
        "trees_": Value(list[Tree | Constant | None]),
        "spare_": Value(Constant, optional=True),
    }

    def _fit(self, X, y, *, reset):
        self.n_features_in_, self.spare_ = 3, None
        self.trees_ = [
            tree(2),
            None,
            Constant(np.float64(0.5)),
            tree(0),
            tree(3, np.full(2, np.nan)),
        ]


def tree(size, gaps=None):
    values = np.arange(2 * size, dtype=np.float32).reshape(2, size).T
    return Tree(inputs=np.arange(size, dtype=np.int32), leaves=Leaves(values, gaps))


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "MODELS", ["Forest"])
    monkeypatch.setattr(models, "model_class", lambda name: Forest)
    save(Forest().fit(None), tmp_path / "model")
    return tmp_path / "model"


def test_records_survive_a_file_and_a_pickle(path):
    fitted = Forest().fit(None)
    for copy in (load(path), pickle.loads(pickle.dumps(fitted))):
        assert_equal(copy._export_state(), fitted._export_state())
        assert [type(each) for each in copy.trees_] == [type(each) for each in fitted.trees_]
        assert (copy.trees_[0].span, copy.spare_) == ((0, 1.0), None)
        assert copy.trees_[0].leaves.values.flags.carray


def test_arrays_of_one_type_share_a_member(path):
    with np.load(path) as archive:
        assert archive["records.int32"].tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": np.array([0, 3], np.int32)}, r"\[0\].inputs holds an impossible"),
        ({"inputs": np.array([-1, 0], np.int32)}, "inputs holds an impossible"),
        ({"inputs": np.array([0, 1], np.int64)}, "inputs is missing, or has the wrong type"),
        ({"inputs": np.array([0], np.int32)}, "leaves.values is missing, or has the wrong"),
        ({"inputs": None}, "inputs is missing"),
        ({"leaves": {"values": np.full((2, 1), np.inf, np.float32)}}, "values holds an impossible"),
        ({"leaves": 1}, "leaves is missing"),
        ({"loss": "other"}, "loss holds an impossible"),
        ({"span": [1]}, "span is missing"),
        ({"span": [True, 1.0]}, r"span\[0\] is missing"),
        ({"span": [1, np.nan]}, r"span\[1\] holds an impossible"),
        ({"class": "Leaves"}, r"trees_\[0\] is missing"),
    ],
)
def test_a_record_that_differs_from_its_annotations_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Forest()._import_state({"n_features_in_": 3, "trees_": [export(tree(2)) | change]})


@pytest.mark.parametrize("shape", [[-1], [6], [2.0], [2**40, 2**40]])
def test_a_file_cannot_claim_entries_that_it_lacks(path, shape):
    def change(header):
        header["records"]["trees_"][0]["inputs"]["shape"] = shape

    with pytest.raises(InputError, match="damaged"):
        load(repack(path, change))


def test_an_older_flat_state_becomes_a_record():
    state = {"tree_inputs_": np.zeros(1, np.int32), "tree_retired_": 1, "other_": 2}
    built = build(Tree, take(state, "tree_") | {"leaves": tree(1).leaves}, inputs=1)
    assert (built.loss, state) == ("log", {"other_": 2})


def test_a_base_s_upgrade_runs_once_and_after_its_subclass_s():
    def step(name):
        return lambda saved: Saved({}, {"steps": [*saved.state["steps"], name]})

    base = type("Base", (Model,), {"_upgrades": {2: step("base")}})
    middle = type("Middle", (base,), {"_upgrades": base._upgrades | {1: step("first")}})
    kind = type("Kind", (middle,), {"_upgrades": {2: step("own")}})
    assert models.upgrade(kind, 1, Saved({}, {"steps": []})).state == {
        "steps": ["first", "own", "base"]
    }
