import io
import shlex
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from typer.testing import CliRunner

from lattinet.cli.app import app


@pytest.fixture(autouse=True)
def iris(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which holds this frame as iris.csv."""
    monkeypatch.chdir(tmp_path)
    data = load_iris()
    frame = pd.DataFrame(data.data, columns=["sepal", "sepal_width", "petal", "petal_width"])
    frame.insert(0, "tag", [f"{index:03}" for index in range(len(frame))])
    frame["species"] = data.target_names[data.target]
    frame.to_csv("iris.csv", index=False)
    return frame


@pytest.fixture
def run():
    """Run a command in this process, and check its exit status."""

    def run(command, status=0, stdin=None):
        result = CliRunner().invoke(app, shlex.split(command), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        assert "TRACEBACK" not in result.stderr
        return result

    return run


@pytest.fixture
def table():
    """Read what a command wrote, to standard output or to a file."""

    def table(result):
        source = Path(result) if isinstance(result, str) else io.StringIO(result.stdout)
        return pd.read_csv(source, dtype={"tag": str})

    return table
