"""What only a real process shows: imports, pipes and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from lattinet.cli.console import COMPILING

LATTINET = [sys.executable, "-m", "lattinet"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")


def remarks(process):
    """The lines on standard error, but for the one that depends on the compile cache."""
    return [line for line in process.stderr.read().decode().splitlines() if line != COMPILING]


@pytest.fixture
def many_rows(run):
    run("fit memory iris.csv -o model --side W")
    header, rows = Path("iris.csv").read_bytes().split(b"\n", 1)
    return header + b"\n" + rows * 1000


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["recall", "-h"]])
def test_help_loads_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *LATTINET[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "sklearn", "pyarrow", "matplotlib"}


def test_the_first_run_compiles_only_what_it_uses_and_says_so():
    command = [*LATTINET, "fit", "memory", "iris.csv", "-o", "model", "--side", "W"]
    settings = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    for times in 1, 0:
        said = subprocess.run(command, env=settings, stderr=PIPE, text=True, check=True).stderr
        assert said.splitlines().count(COMPILING) == times
    [compiled] = Path("cache").rglob("*.nbc")
    assert "min_plus_float64" in compiled.name


@posix
def test_standard_input_to_a_closed_pipe(many_rows):
    Path("many.csv").write_bytes(many_rows)
    with Path("many.csv").open("rb") as source:
        command = [*LATTINET, "recall", "model", "-"]
        process = subprocess.Popen(command, stdin=source, stdout=PIPE, stderr=PIPE)
    assert process.stdout.readline().startswith(b"tag,sepal")
    process.stdout.close()
    assert (remarks(process), process.wait()) == ([], 141)


def test_a_workbook_through_a_pipe(run, iris):
    run("fit memory iris.csv -o model --side W")
    iris.to_excel("iris.xlsx", index=False)
    command = [*LATTINET, "recall", "model", "-"]
    done = subprocess.run(command, input=Path("iris.xlsx").read_bytes(), capture_output=True)
    assert b"Read standard input: 150 rows" in done.stderr
    assert done.stdout.splitlines()[1] == b"000,5.1,3.5,1.4,0.2,setosa"


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_quiet_and_leaves_no_partial_file(many_rows, number):
    Path("out.csv").write_text("earlier work")
    command = [*LATTINET, "recall", "model", "-", "-o", "out.csv"]
    with subprocess.Popen(
        command,
        stdin=PIPE,
        stderr=PIPE,
        # A test runner in the background passes on an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(many_rows)
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while process.poll() is None and not any(p.stat().st_size for p in Path().glob(".*.part")):
            assert time.monotonic() < deadline, "No rows came out while the input was open."
            time.sleep(0.01)
        process.send_signal(number)
        process.stdin.close()
        assert (remarks(process), process.wait()) == ([], 128 + number)
    assert sorted(path.name for path in Path().iterdir()) == ["iris.csv", "model", "out.csv"]
    assert Path("out.csv").read_text() == "earlier work"
