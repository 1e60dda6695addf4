"""A job imports only what it runs."""

import subprocess
import sys

import pytest

_JOB = """
import sys, numpy, lattinet
X = numpy.random.default_rng(0).random((200, 5))
lattinet.{model}().fit(X).{method}(X + 0.01)
print(*sys.modules)
"""


@pytest.mark.parametrize(
    ("model", "method", "other"),
    [
        ("RobustMemory", "recall", "lattinet.memory.morphological"),
        ("LatticeDetector", "predict", "lattinet.tables.predict"),
    ],
)
def test_a_job_imports_no_other_model(model, method, other):
    command = [sys.executable, "-c", _JOB.format(model=model, method=method)]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "numba" in modules
    assert not modules & {other, "sklearn.metrics"}
