import gc
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
# Triton reads this on import. With TRITON_INTERPRET=0, the tests in tests/gpu run on a real card.
os.environ.setdefault("TRITON_INTERPRET", "1")
# Idle threads sleep at once, since spinning would take a core from the other test process.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
gc.set_threshold(100_000)

# No deadline, because the first example pays for compiling.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the garbage collector from searching the imported libraries again and again."""
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # Or Triton reports the frozen objects as leaks.


@pytest.fixture(scope="session")
def golden():
    """Worked values from exact arithmetic."""
    return json.loads((Path(__file__).parent / "data" / "golden.json").read_text())
