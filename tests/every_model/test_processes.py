"""The models work in threads, forked children and joblib's workers, and with nothing writable."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed

import lattinet
from lattinet._catalog import MODELS
from tests.every_model.samples import answers, fitted

ROWS = np.random.default_rng(0).uniform(2, 9, (3000, 200))


def everything(_=None):
    """Every model's answers, and a job large enough to use the thread pool."""
    recalled = lattinet.AutoassociativeMemory("log", n_jobs=2).fit(ROWS[:50]).recall(ROWS)
    return [answers(fitted(name)) for name in MODELS], recalled.tobytes()


@pytest.fixture(scope="module")
def expected():
    return everything()


def test_four_threads_at_once(expected):
    shared = [fitted(name) for name in MODELS]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, range(4))) == [expected] * 4
        assert list(pool.map(lambda _: list(map(answers, shared)), range(4))) == [expected[0]] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(everything).get(timeout=300) == expected


def test_joblib_workers(expected):
    assert Parallel(n_jobs=2)(delayed(everything)() for _ in range(2)) == [expected] * 2


def test_no_writable_folder_for_the_compile_cache(tmp_path):
    # Permissions do not bind root, so a file stands where each cache folder would go.
    install = shutil.copytree(
        Path(lattinet.__file__).parent,
        tmp_path / "lattinet",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for package in install.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = "import lattinet; print(lattinet.__file__, lattinet.linalg.matmul([1.0, 2], [5.0, 3]))"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [str(install / "__init__.py"), "6.0"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, lattinet; print({'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
