"""What the rules and the fuzzy part both promise."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from lattinet._base.state import build, export
from lattinet.errors import InputError
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.trees import Rules
from tests.oracles import parts as oracle
from tests.tables.learners.tasks import SIZES, mixed, odd_rows, task_of

both = pytest.mark.parametrize("kind", [Rules, Fuzzy])
targets = pytest.mark.parametrize("n_classes", [0, 2, 3, 14])


@cache
def fitted(kind, n_classes):
    task = mixed(n_classes)
    return task, *kind.fit(task)


def reloaded(part, task, state=None):
    loaded = build(type(part), state or export(part))
    loaded.check(task.features, task.n_outputs)
    return loaded


@both
@targets
def test_scores_are_those_of_the_saved_arrays(kind, n_classes):
    task, part, _ = fitted(kind, n_classes)
    rows = odd_rows(task)
    plain = oracle.rule_scores if kind is Rules else oracle.fuzzy_scores
    expected = [plain(part, SIZES, row) for row in rows]
    np.testing.assert_allclose(part.scores(rows), expected, atol=2e-3)
    assert (reloaded(part, task).scores(rows) == part.scores(rows)).all()


@both
@targets
def test_contributions_add_up(kind, n_classes):
    task, part, _ = fitted(kind, n_classes)
    rows, references = odd_rows(task), task.values[-5:]
    if kind is Rules:
        total = part.baseline + part.contributions(rows).sum(axis=1)
    else:
        total = part.scores(references).mean(axis=0) + part.contributions(
            rows, part.firing(references)
        ).sum(axis=1)
    np.testing.assert_allclose(total, part.scores(rows), atol=2e-3)


@both
@pytest.mark.parametrize("n_classes", [0, 3])
def test_nothing_depends_on_the_threads_or_the_batch(kind, n_classes):
    task, part, held_out = fitted(kind, n_classes)
    with threadpool_limits(1):
        alone, held_alone = kind.fit(mixed(n_classes, n_jobs=1))
    assert (held_alone == held_out).all()
    np.testing.assert_equal(export(alone), export(part))
    many = np.tile(task.values, (4, 1))
    assert (part.scores(many, 3) == np.tile(part.scores(task.values, 1), (4, 1))).all()
    assert (part.scores(task.values[7:8]) == part.scores(task.values)[7]).all()


@both
def test_the_first_models_are_a_sound_part_and_scatter_about_the_mean_of_all(kind):
    task, part, _ = fitted(kind, 0)
    scores = [reloaded(part.first(n), task).scores(task.values) for n in (1, 2, 3, 4)]
    scatters = [np.std(each - part.scores(task.values)) / task.targets.std() for each in scores]
    assert 0.3 > scatters[0] > scatters[1] > scatters[2] > 1e-3
    assert scatters[3] < 1e-6


@both
def test_held_out_errors_are_no_smaller_than_the_noise(kind):
    rng = np.random.default_rng(0)
    values, noise = (
        np.c_[rng.integers(300, size=2000), rng.normal(size=2000)],
        rng.normal(size=2000),
    )
    _, held_out = kind.fit(task_of(values, noise + values[:, 1], {0: 300}))
    assert np.mean((held_out[:, 0] - noise - values[:, 1]) ** 2) > 0.97 * noise.var()


@both
def test_duplicates_do_not_leak_through_target_means(kind):
    """An identifier that only duplicates have in common must not hide the real cause."""
    rng = np.random.default_rng(0)
    groups, cause = np.repeat(np.arange(400), 5), rng.normal(size=400)
    y = cause + rng.normal(size=400)
    values = np.c_[groups, cause[groups]]
    part, held_out = kind.fit(task_of(values, y[groups], {0: 400}, groups=groups))
    assert 0.9 < np.mean((held_out[:, 0] - y[groups]) ** 2) < 1.35
    unseen = np.c_[np.full(400, -1), cause]
    assert np.mean((part.scores(unseen)[:, 0] - cause) ** 2) < 0.2


@both
@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_units_do_not_matter(kind, scale):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 3))
    y = np.sin(values[:, 0]) + values[:, 1]
    part, _ = kind.fit(task_of(values * scale, y / scale))
    assert np.std(part.scores(values * scale)[:, 0] * scale - y) < 0.15


@both
def test_weights_decide_between_rows_that_disagree(kind):
    rng = np.random.default_rng(0)
    values, heavy = rng.normal(size=(2000, 2)), rng.random(2000) < 0.5
    y = np.where(heavy, 1, -1) * values[:, 0]
    part, _ = kind.fit(task_of(values, y, weights=np.where(heavy, 9e200, 1e200)))
    assert np.polyfit(values[:, 0], part.scores(values)[:, 0], 1)[0] == pytest.approx(0.8, abs=0.1)


@both
@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
@pytest.mark.parametrize("cell", [None, 1.0, np.nan])
@pytest.mark.parametrize("n_columns", [0, 2])
def test_tiny_and_empty_tables(kind, n_rows, cell, n_columns):
    values = np.random.default_rng(0).integers(3, size=(n_rows, n_columns)).astype(float)
    values[:] = values if cell is None else cell
    for y in np.arange(n_rows) * 1.5, np.arange(n_rows) % 2 + 1:
        task = task_of(values, y, {1: 3} if n_columns else {})
        part, held_out = kind.fit(task)
        scores = reloaded(part, task).scores(values)
        assert np.isfinite(scores).all()
        assert np.isnan(held_out).all() if n_rows == 1 else np.isfinite(held_out).all()
        if not task.n_classes and (cell is not None or not n_columns):
            np.testing.assert_allclose(scores, y.mean())


@both
def test_an_empty_fold(kind):
    task = mixed(2, 300)
    _, held_out = kind.fit(replace(task, folds=np.where(task.folds == 0, 1, task.folds)))
    assert (held_out.argmax(axis=1) == task.targets).mean() > 0.6


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("rules.trees.inputs", lambda a: a + 100),
        ("rules.trees.inputs", lambda a: a - 100),
        ("rules.trees.depths", lambda a: a + 1),
        ("rules.trees.depths", lambda a: a + 100),
        ("rules.ends", lambda a: a + 1),
        ("rules.ends", lambda a: a[::-1]),
        ("rules.inputs.n_edges", lambda a: a | 255),
        ("rules.inputs.edges", lambda a: a[1:]),
        ("rules.values", lambda a: a * np.nan),
        ("rules.values", lambda a: a[1:]),
        ("rules.covers", lambda a: None),
        ("rules.inputs.sums.features", lambda a: a + 5),
        ("rules.inputs.sums.spreads", lambda a: a * 0),
        ("rules.inputs.levels.sums", lambda a: a[:, 1:]),
        ("rules.inputs.levels.sums", lambda a: -a),
        ("rules.units.offsets", lambda a: a[1:]),
        ("fuzzy.terms.scaling.columns", lambda a: a + 5),
        ("fuzzy.terms.centres", lambda a: a[1:]),
        ("fuzzy.terms.scaling.scales", lambda a: a * 0),
        ("fuzzy.premises", lambda a: a[..., 1:]),
        ("fuzzy.consequents", lambda a: a[:, 1:]),
        ("fuzzy.terms.levels.sums", lambda a: a[..., 1:]),
    ],
)
def test_an_unsound_state_is_refused(name, damage):
    kind, *path, field = name.split(".")
    task, part, _ = fitted(Rules if kind == "rules" else Fuzzy, 3)
    state = record = export(part)
    for step in path:
        record = record[step]
    record[field] = damage(record[field])
    with pytest.raises(InputError, match=r"impossible value|wrong type or shape"):
        reloaded(part, task, state)
