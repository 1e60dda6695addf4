"""The helper process that compiles beside a first fit."""

import subprocess
import sys
from pathlib import Path

import numba
import pytest

from lattinet.cli import rehearsal

FIT = ["fit", "classifier", "iris.csv", "--target", "species", "-o", "model"]


@pytest.fixture
def helpers(monkeypatch):
    """The helpers started so far, on two cores and with an empty cache."""
    started = []

    def start(command, **streams):
        started.append(subprocess.Popen(command, **streams))
        return started[-1]

    monkeypatch.setattr(rehearsal, "Popen", start)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    return started


def command(arguments, end):
    with pytest.raises(type(end)), rehearsal.compiling_ahead(arguments):
        raise end


def test_a_helper_runs_until_a_fit_succeeds_and_never_outlives_its_command(helpers):
    for end in SystemExit(2), KeyboardInterrupt(), SystemExit(0), SystemExit(0):
        command(FIT, end)
    assert len(helpers) == 3
    assert all(helper.returncode for helper in helpers)


@pytest.mark.parametrize(
    "arguments", [[], FIT[:2], [*FIT, "-h"], [*FIT, "--jobs=1"], ["fit", "memory", *FIT[2:]]]
)
def test_other_commands_have_no_helper(helpers, arguments):
    command(arguments, SystemExit(0))
    assert not helpers


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [(numba.config, "NUMBA_NUM_THREADS", 1), (sys, "frozen", True), (sys, "executable", "absent")],
)
def test_a_fit_goes_on_where_no_helper_can_run(helpers, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    command(FIT, SystemExit(0))
    assert not helpers


@pytest.mark.parametrize("kind", rehearsal._LATER_PARTS)
def test_the_toy_table_can_be_fitted(kind):
    """Nobody sees the helper's errors."""
    rehearsal._rehearse(kind)


def test_the_helper_imports_nothing_from_the_users_folder(helpers):
    Path("numpy.py").write_text("raise SystemExit(1)")
    with rehearsal.compiling_ahead(["fit", "regressor", *FIT[2:]]):
        assert helpers[0].wait() == 0
