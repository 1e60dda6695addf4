"""Files that release 0.1.0 wrote. Their answers also pin the constants that scoring depends on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lattinet

FILES = Path(__file__).parents[1] / "data" / "faults-v1"


def test_a_mixed_table_gets_the_answers_that_it_got():
    """The models have squashed columns, indicators, shares, relations and forks."""
    saved = json.loads((FILES / "mixed.json").read_text())
    X = pd.DataFrame(saved["rows"])
    classifier, detector = (
        lattinet.load(FILES / f"mixed-{kind}.npz") for kind in ("classifier", "detector")
    )
    assert classifier.predict_proba(X)[:, 1] == pytest.approx(saved["chances"])
    assert detector.score_samples(X) == pytest.approx(saved["scores"])
    assert detector.blame(X) == pytest.approx(np.array(saved["blame"]), abs=1e-4, rel=1e-6)
    assert [finding.reason for finding in detector.explain(X)] == saved["reasons"]


@pytest.mark.parametrize(("name", "sign"), [("clipped-high", 1), ("clipped-low", -1)])
def test_clipped_cuts_are_mended(name, sign):
    """The first never predicted the minority. The second gave it a tenth of the other rows."""
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(5000, 4)), rng.random(5000) < 0.01
    X[:, 3] += 10 * y
    assert np.array_equal(lattinet.load(FILES / f"{name}.npz").predict(sign * X), y)


def test_ignored_columns_are_checked():
    """Columns 5 to 7 had one case each, and column 8 was always 7."""
    detector, usual = lattinet.load(FILES / "sparse.npz"), np.array([0] * 8 + [7])
    assert detector.predict([usual]) == 1
    assert (detector.predict(usual + 1e4 * np.eye(9)) == -1).all()
