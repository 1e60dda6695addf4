"""What the cells and the detector must make of a table."""

import subprocess
import sys
from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lattinet
from lattinet import InputError, LatticeClassifier, LatticeDetector, plot
from tests.tables.spoiling import spoiled

cells = partial(LatticeClassifier, 12, parts=("cells",))
pytestmark = [
    pytest.mark.parametrize("kind", [cells, LatticeDetector], ids=["cells", "detector"]),
    pytest.mark.filterwarnings("ignore:With .* no alarm"),
]

rng = np.random.default_rng(0)
COLUMNS = {
    "size": [None if i % 17 == 0 else x for i, x in enumerate(rng.lognormal(size=300).tolist())],
    "colour": [["red", "green", "blue", None][i] for i in rng.integers(4, size=300)],
    "count": rng.integers(9, size=300).tolist(),
    "open": (rng.random(300) < 0.5).tolist(),
    "unused": [None] * 300,
}
LABELS = ["yes" if colour == "red" else "no" for colour in COLUMNS["colour"]]
FRAME = pd.DataFrame(COLUMNS)
NUMBERS = rng.normal(size=(300, 3))


def fitted(kind, X, **options):
    return kind(random_state=0, **options).fit(X, LABELS[: len(X)])


def scores(model, X):
    return (getattr(model, "predict_proba", None) or model.score_samples)(X)


def test_every_kind_of_frame_gives_the_same_model(kind):
    model = fitted(kind, FRAME)
    expected = scores(model, FRAME)
    assert model.categories_ == [None, ["blue", "green", "red"], None, None, None]
    for frame in (
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
        pa.table(COLUMNS),
        pa.table(COLUMNS | {"colour": pa.array(COLUMNS["colour"]).dictionary_encode()}),
        FRAME.astype({"colour": "category"}),
        FRAME.astype({"colour": object}),
        FRAME.convert_dtypes(),
    ):
        assert np.array_equal(scores(fitted(kind, frame), frame), expected)
    assert np.array_equal(scores(model, FRAME.to_numpy()), expected)


def test_a_row_does_not_depend_on_its_batch(kind):
    model, table = fitted(kind, FRAME), pa.table(COLUMNS)
    together, reasons = scores(model, table), [record.reason for record in model.explain(table)]
    for row in range(0, 300, 17):
        assert np.array_equal(scores(model, table.slice(row, 1))[0], together[row])
        assert model.explain(table.slice(row, 1))[0].reason == reasons[row]


def test_threads_change_nothing(kind):
    X = np.random.default_rng(0).normal(size=(5000, 6))
    one, many = (kind(random_state=0, n_jobs=n).fit(X, X[:, 0] > X[:, 1]) for n in (1, 3))
    assert np.array_equal(scores(one, X), scores(many, X))


def test_a_saved_model_explains_the_same(kind, tmp_path):
    model = fitted(kind, FRAME)
    lattinet.save(model, tmp_path / "model.npz")
    loaded = lattinet.load(tmp_path / "model.npz")
    assert list(map(str, loaded.explain(FRAME))) == list(map(str, model.explain(FRAME)))
    assert loaded.describe() == model.describe()


def test_codes_stay_categories_when_a_batch_reads_them_as_numbers(kind):
    X = FRAME.astype({"count": "category"})
    model = fitted(kind, X)
    assert np.array_equal(scores(model, FRAME.astype({"count": float})), scores(model, X))


def test_a_new_category_is_taken(kind):
    model = fitted(kind, FRAME)
    with pytest.warns(UserWarning, match="Most values of column 'colour' are new"):
        answers = model.predict(FRAME.assign(colour="mauve"))
    assert set(answers) == ({"no"} if kind is cells else {-1})


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_units_do_not_matter(kind, scale):
    model = fitted(kind, NUMBERS * scale)
    if kind is LatticeDetector:  # A classifier shuffles its rows by their hashes.
        expected = scores(fitted(kind, NUMBERS), NUMBERS)
        assert scores(model, NUMBERS * scale) == pytest.approx(expected)
    wild = [[1e300, -1e300, 0]]
    assert np.isfinite(scores(model, wild)).all()
    assert len(model.explain(wild)) == 1


@pytest.mark.parametrize(
    "X",
    [NUMBERS[:1], NUMBERS[:2], NUMBERS[:, :1], NUMBERS * 0, NUMBERS * np.nan, FRAME[["colour"]]],
    ids=["one row", "two rows", "one column", "constant", "all missing", "only text"],
)
def test_degenerate_tables(kind, X):
    model = fitted(kind, X)
    assert np.isfinite(scores(model, X)).all()
    assert [record.row for record in model.explain(X)] == list(range(len(X)))
    kind()._import_state(model._export_state())
    assert plot.overview(model).axes


def test_bad_cells_are_named(kind):
    model = fitted(kind, FRAME)
    if kind is cells:
        with pytest.raises(InputError, match="row 2, column 'count': 'many' is not a number"):
            model.predict(FRAME[:3].assign(count=["1", "2", "many"]))
        with pytest.raises(InputError, match="row 1, column 'count': inf"):
            model.predict(FRAME[:2].assign(count=[1, np.inf]))
    else:
        finding = model.explain(FRAME[:2].assign(count=[1, np.inf]))[1]
        assert "count is 'inf', which is not a number" in str(finding)
    with pytest.raises(InputError, match="feature names should match"):
        model.predict(FRAME.drop(columns="colour"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("members_terms_", 99),
        ("members_weights_", np.nan),
        ("members_stops_", 1),
        ("members_bounds_", -1),
        ("members_penalties_", -1),
        ("columns_", 5),
        ("kinds_", 6),
        ("kinds_", 2),
        ("kinds_", 5),
        ("codes_", 3),
        ("coordinates_relations_predictors_", -1),
    ],
)
def test_an_unsafe_state_is_refused(kind, name, value):
    state = spoiled(fitted(kind, FRAME)._export_state(), name, value)
    with pytest.raises(InputError, match="holds an impossible value"):
        kind()._import_state(state)


INTERRUPTED = """
import signal, sys, numpy as np, lattinet
X = np.random.default_rng(0).normal(size=(300, 4))
cells = lattinet.LatticeClassifier(parts=("cells",), n_jobs=1)
model = (cells if sys.argv[1] == "True" else lattinet.LatticeDetector(n_jobs=1)).fit(X, X[:, 0] > 0)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for seconds in np.linspace(0.001, 0.01, 100):
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        for _ in range(20):
            model.fit(X, X[:, 0] > 0)
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no interval timer.")
def test_an_interrupt_never_crashes_a_fit(kind):
    command = [sys.executable, "-c", INTERRUPTED, str(kind is cells)]
    assert subprocess.run(command, check=False).returncode == 0


def test_pictures(kind):
    X = pd.DataFrame(NUMBERS * 10 + 500, columns=["$a^$", "b", "c"])
    model = fitted(kind, X)
    plot.overview(model).savefig(BytesIO())
    ax = plot.member_cells(model, X, columns=("c", "b"))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "b")
    corners = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    assert 460 < corners.min() < 490 < 510 < corners.max() < 540
    with pytest.raises(InputError, match="two of the model's columns"):
        plot.member_cells(model, columns=("b", "d"))
    if kind is LatticeDetector:
        X.loc[7, "b"] = 900
        ax = plot.blame_map(model, X)
        row = [tick.get_text() for tick in ax.get_yticklabels()].index("row 7")
        assert ax.images[0].get_array()[row].argmax() == 1
