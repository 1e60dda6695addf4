import io

import numpy as np

from lattinet import AutoassociativeMemory
from lattinet.experiments import curves, demo


def _columns(section):
    rows = {row[0]: row for row in section.rows}
    return {
        name: {key: row[i] for key, row in rows.items()} for i, name in enumerate(section.header)
    }


def _assert_draws(report, stem):
    assert list(report.pictures) == [stem]
    report.pictures[stem]().savefig(io.BytesIO())


def test_hopfield_collapses_while_w_and_m_keep_every_pattern():
    report = curves.capacity()
    clean, noisy = map(_columns, report.sections)
    for rates in clean["Hopfield"], noisy["Hopfield"]:
        assert rates["0.05"] >= 99
        assert 35 < rates["0.14"] < 70
        assert rates["0.3"] <= 1
    assert {*clean["W"].values(), *clean["M"].values(), *noisy["Robust"].values()} == {100}
    _assert_draws(report, "capacity")


def test_each_side_repairs_its_own_noise():
    report = curves.noise()
    eroded, dilated, mixed = map(_columns, report.sections)
    assert min(eroded["W"]["0.3"], dilated["M"]["0.3"], mixed["Robust"]["0.3"]) > 90
    assert max(eroded["M"]["0.3"], dilated["W"]["0.3"], mixed["W"]["0.3"]) == 0
    _assert_draws(report, "noise")


def test_the_algebras_agree_on_bits_as_the_curves_say():
    X, Z = np.random.default_rng(0).integers(2, size=(2, 5, 60))
    for side in "WM":
        first, *others = (
            AutoassociativeMemory(algebra, side, offset=2).fit(X).recall(np.vstack([X * Z, X | Z]))
            for algebra in ("difference", "ratio", "log")
        )
        assert np.allclose(others, first)


def test_the_demo_shows_what_each_memory_recovers():
    report = demo.demo()
    table = _columns(report.sections[0])
    assert table["Eroded"]["W, difference"].startswith("5 of 5")
    assert table["Dilated"]["M, difference"].startswith("5 of 5")
    assert table["Mixed"]["W, difference"].startswith("0 of 5")
    assert set(report.sections[0].rows[-1]) == {"RobustMemory", "5 of 5 (0.0)"}
    _assert_draws(report, "lattinet-demo")
