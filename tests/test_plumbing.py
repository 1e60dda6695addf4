"""The compile cache, the memory guard and interruptions."""

import gc
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import lattinet
from lattinet._base import Model
from lattinet._kernels import cache
from lattinet._kernels.budget import _container_limits
from lattinet._kernels.pipeline import Pipeline

PACKAGE = Path(lattinet.__file__).parent
LOOP = """
from lattinet._kernels.compile import compiled
from lattinet._kernels.middle import step

@compiled
def loop(x):
    return step(x)
"""
INTRINSIC = """
from numba.extending import intrinsic

@intrinsic
def step(_, x):
    return x(x), lambda context, builder, signature, values: builder.add(values[0], values[0])
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with one more loop, whose intrinsic is two imports away."""
    kernels = tmp_path / "lattinet" / "_kernels"
    shutil.copytree(PACKAGE, kernels.parent, ignore=shutil.ignore_patterns("__pycache__"))
    (kernels / "loop.py").write_text(LOOP)
    (kernels / "middle.py").write_text("from lattinet._kernels.far import step\n")
    (kernels / "far.py").write_text(INTRINSIC)
    return kernels


def answer_and_hits(kernels, **settings):
    code = "from lattinet._kernels.loop import loop; print(loop(3), len(loop.stats.cache_hits))"
    root = kernels.parents[1]
    places = {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": str(root / "cache")}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.check_output(command, env=os.environ | places | settings, text=True)
    return tuple(map(int, done.split()))


def test_the_cache_follows_the_sources_and_the_processor(installed):
    assert answer_and_hits(installed) == (6, 0)
    assert answer_and_hits(installed) == (6, 1)
    assert answer_and_hits(installed, NUMBA_CPU_NAME="generic") == (6, 0)
    (installed / "far.py").write_text(INTRINSIC.replace("add", "mul"))
    assert answer_and_hits(installed) == (9, 0)
    assert len(list(installed.parents[1].rglob("*.nbc"))) == 1


def test_a_damaged_or_unwritable_cache_only_costs_a_compilation(installed):
    answer_and_hits(installed)
    [file] = installed.parents[1].rglob("*.nbc")
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    file.write_bytes(damaged)
    assert answer_and_hits(installed) == (6, 0)
    assert answer_and_hits(installed) == (6, 1)
    file.unlink()
    file.mkdir()
    assert answer_and_hits(installed) == (6, 0)


def test_a_process_waits_for_a_loop_that_another_is_compiling(tmp_path, monkeypatch):
    first, second, third = (cache._Files(tmp_path, "loop", Path(cache.__file__)) for _ in range(3))
    pauses = []
    monkeypatch.setattr(cache, "_CLAIM_SECONDS", 600)
    monkeypatch.setattr(cache.time, "sleep", lambda _: pauses.append(first.save("key", "code")))
    for _ in range(2):  # Its own claim does not hold a process up.
        with pytest.raises(FileNotFoundError):
            first.load("key")
    assert (second.load("key"), len(pauses)) == ("code", 1)
    assert len(list(tmp_path.iterdir())) == 1

    with pytest.raises(FileNotFoundError):
        first.load("abandoned")
    [claim] = tmp_path.glob("*.claim")
    os.utime(claim, (0, 0))
    with pytest.raises(FileNotFoundError):
        third.load("abandoned")
    assert len(pauses) == 1


def test_our_compiler_leaves_other_users_of_numba_as_they_were():
    theirs = numba.njit(lambda size: np.ones(size).size)
    ours = numba.njit(lambda size: theirs(size) + max(size, 2), pipeline_class=Pipeline)
    codegen = ours.targetctx.codegen()
    library = codegen._library_class
    with pytest.raises(numba.TypingError):
        ours("three")
    assert (ours(3), theirs(4)) == (6, 4)
    assert numba.njit(lambda size: theirs(size) + max(size, 2))(1) == 3
    assert codegen._library_class is library
    assert gc.isenabled()


def test_the_package_imports_itself_in_the_form_that_the_cache_follows():
    other_forms = re.compile(r"^ *(import lattinet\.|from \.)", re.MULTILINE)
    assert not [path for path in PACKAGE.rglob("*.py") if other_forms.search(path.read_text())]


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "512"}),
        ("0::/jobs/7", {"jobs/memory.max": "512", "jobs/7/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/7", {"memory/memory.limit_in_bytes": "512"}),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, membership, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(_container_limits(tmp_path)) == [512]


def test_an_interruption_that_a_loop_wraps_stays_an_interruption():
    class Interrupted(Model):
        def __init__(self):
            pass

        def _fit(self, X, y, *, reset):
            raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        Interrupted().fit([[1]])
