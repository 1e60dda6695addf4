"""Free text in the classifier and the regressor."""

import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax
from sklearn.metrics import log_loss

import lattinet
from lattinet import InputError, LatticeClassifier, LatticeRegressor, plot
from lattinet.columns.categories import Texts
from lattinet.tables.learners.text import _terms
from lattinet.tables.learners.text._terms import Bag
from lattinet.tables.predict._reasons import _excerpt

SCRIPTS = {  # The first letter, the number of letters, the length of a word, and what parts words.
    "latin": (ord("a"), 26, 6, " "),
    "hindi": (0x0915, 55, 5, " "),
    "chinese": (0x4E00, 500, 2, ""),
    "japanese": (0x3041, 80, 3, ""),
    "thai": (0x0E01, 45, 5, ""),
}


def words_of(script):
    first, n_letters, length, _ = SCRIPTS[script]
    letters = np.random.default_rng(0).integers(first, first + n_letters, (200, length))
    return np.array(["".join(map(chr, row)) for row in letters])


def notes(n_rows, seed, script="latin"):
    """Give texts, and their effects: 1 if they have the first word, and -1 for the second."""
    rng = np.random.default_rng(seed)
    drawn, effects = rng.integers(2, 200, (n_rows, 8)), rng.integers(-1, 2, n_rows)
    rows = np.flatnonzero(effects)
    drawn[rows, rng.integers(8, size=len(rows))] = effects[rows] < 0
    return [SCRIPTS[script][3].join(row) for row in words_of(script)[drawn]], effects


def every_term(texts):
    return Bag.recurring(Texts(np.arange(2 * len(texts)) // 2, texts))[0]


def table(n_rows, seed):
    rng, (texts, effects) = np.random.default_rng(seed), notes(n_rows, seed + 100)
    X = pd.DataFrame({"note": texts, "x": rng.normal(size=n_rows)})
    X["noise"] = notes(n_rows, seed + 200)[0]
    return X, effects, 3 * effects + X.x.to_numpy()


UP, DOWN = words_of("latin")[:2].tolist()
(X, _, TRUTH), (FRESH, EFFECTS, FRESH_TRUTH) = table(900, 0), table(500, 1)
NOISE = np.random.default_rng(2).normal(size=len(X))


@pytest.fixture(scope="module")
def regressor():
    return LatticeRegressor(random_state=0).fit(X, TRUTH + 0.3 * NOISE)


@pytest.fixture(scope="module")
def classifier():
    labels = np.array(["low", "middle", "high"])[np.digitize(TRUTH + 0.3 * NOISE, [-1.5, 1.5])]
    return LatticeClassifier(random_state=0).fit(X, labels)


def test_words_and_numbers_are_both_learned(regressor, classifier):
    assert regressor.score(FRESH, FRESH_TRUTH) > 0.95
    labels = np.array(["low", "middle", "high"])[np.digitize(FRESH_TRUTH, [-1.5, 1.5])]
    assert classifier.score(FRESH, labels) > 0.88
    assert classifier.held_out_score_ == pytest.approx(classifier.score(FRESH, labels), abs=0.06)
    assert regressor.feature_importances_[0] > 2 * regressor.feature_importances_[1] > 0.4


def test_intervals_narrow_with_what_the_text_tells(regressor):
    low, high = regressor.predict_interval(FRESH, 0.9).T
    targets = FRESH_TRUTH + 0.3 * NOISE[: len(FRESH)]
    assert 0.85 < np.mean((low <= targets) & (targets <= high)) < 0.97
    assert np.mean(high - low) < 2


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_text_alone_is_learned_and_its_word_is_named_in_any_script(script):
    (texts, effects), (fresh, truth) = notes(600, 0, script), notes(200, 1, script)
    model = LatticeClassifier(random_state=0).fit({"note": texts}, effects)
    assert model.score({"note": fresh}, truth) > 0.97
    word = words_of(script)[0]
    first = [
        each.bounds[0].categories[0] for each in model.explain({"note": fresh}) if each.label == 1
    ]
    assert np.mean([named in word and 2 * len(named) >= len(word) for named in first]) > 0.85


def test_a_reason_names_the_word_that_counted_and_no_other(regressor):
    reasons = np.array([each.reason for each in regressor.explain(FRESH)])
    for word, effect, verb in (UP, 1, "adds"), (DOWN, -1, "takes off"):
        named = [f"note has '{word}', which {verb}" in each for each in reasons[effect == EFFECTS]]
        assert np.mean(named) > 0.95


def test_a_text_that_counts_by_what_it_lacks_is_quoted(classifier):
    found = [each for each in classifier.explain(FRESH[EFFECTS == 0]) if each.label == "middle"]
    assert np.mean(["note is '" in each.reason for each in found]) > 0.3


def test_a_quoted_text_keeps_its_joiners_and_spells_out_its_controls():
    assert _excerpt("a\u200cb\u200dc\x1b\n") == "'a\u200cb\u200dc\\x1b\\n'"
    assert _excerpt("it's") == '"it\'s"'


def test_contributions_add_up(regressor, classifier):
    rows = FRESH[:50].assign(note=FRESH.note.where(FRESH.x < 1))
    total = regressor.baseline_ + regressor.contributions(rows).sum(axis=1)
    np.testing.assert_allclose(total, regressor.predict(rows), atol=1e-9)
    logits = classifier.baseline_ + classifier.contributions(rows).sum(axis=1)
    np.testing.assert_allclose(softmax(logits, axis=1), classifier.predict_proba(rows), atol=1e-9)
    assert np.corrcoef(regressor.contributions(FRESH)[:, 0], EFFECTS)[0, 1] > 0.97


def test_a_column_of_noise_changes_nothing(regressor):
    assert regressor._text.columns == [0]
    other = FRESH.assign(noise=FRESH.note)
    np.testing.assert_array_equal(regressor.predict(other), regressor.predict(FRESH))


def test_a_rows_answer_depends_on_no_other_row(regressor, monkeypatch):
    answers = regressor.predict(FRESH)
    assert regressor.predict(FRESH.iloc[7].to_dict()) == answers[7]
    monkeypatch.setattr(_terms, "_BLOCK_CHARACTERS", 2000)
    np.testing.assert_array_equal(regressor.predict(FRESH), answers)


def test_a_fit_in_blocks_is_the_same(regressor, monkeypatch):
    monkeypatch.setattr(_terms, "_BLOCK_CHARACTERS", 9000)
    again = LatticeRegressor(random_state=0).fit(X, TRUTH + 0.3 * NOISE)
    np.testing.assert_allclose(again.predict(FRESH), regressor.predict(FRESH), atol=0.05)


@pytest.mark.parametrize("note", [None, "", "!!!", "\x00", "ǆ ß İ", "未知" * 5000])
def test_any_text_gets_an_answer_and_a_reason(classifier, note):
    (found,) = classifier.explain({"note": note, "x": 0.0, "noise": note})
    assert 0 < found.probability <= 1


def test_the_file_holds_no_word_and_no_term_of_a_single_row(tmp_path):
    secret = "qzxwvk jqxzwy"
    rows = X.assign(note=X.note.where(X.index != 5, f"{secret} {secret}"))
    model = LatticeRegressor(random_state=0).fit(rows, TRUTH)
    lattinet.save(model, path := tmp_path / "model.npz")
    with zipfile.ZipFile(path) as archive:
        held = b"".join(map(archive.read, archive.namelist()))
    assert not [
        w for w in words_of("latin") for code in ("utf-8", "utf-32-le") if w.encode(code) in held
    ]
    own, others = (every_term(texts) for texts in ([rows.note[5]], list(rows.note.drop(5))))
    private = np.setdiff1d(own, others)
    assert len(private) > 20
    assert not np.isin(private, model._text.vocabularies[0].terms).any()
    np.testing.assert_array_equal(lattinet.load(path).predict(FRESH), model.predict(FRESH))


def test_an_unsound_saved_text_is_refused(regressor):
    text, features = regressor._text, regressor.encoding_
    (own,) = text.vocabularies
    for spoiled in replace(own, column=1), replace(own, terms=own.terms[::-1]):
        with pytest.raises(InputError, match="text"):
            replace(text, vocabularies=[spoiled]).check(features, 1)


@pytest.mark.parametrize("by_groups", [False, True])
def test_copies_and_groups_do_not_vouch_for_each_other(by_groups):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    texts = np.array(notes(200, 0)[0], object)[people]
    texts += [f" {word}" for word in rng.choice(words_of("latin"), 600)] if by_groups else ""
    labels, groups = rng.integers(2, size=200)[people], people if by_groups else None
    model = LatticeClassifier(random_state=0).fit({"note": texts}, labels, groups=groups)
    assert model.held_out_score_ < 0.6
    assert np.ptp(model.predict_proba({"note": texts})[:, 0]) == 0


def test_weights_decide_between_rows_that_disagree():
    texts, effects = notes(800, 0)
    trusted = np.arange(800) % 2 == 0
    model = LatticeRegressor(random_state=0)
    model.fit({"note": texts}, np.where(trusted, 3, -3) * effects, np.where(trusted, 20, 1))
    assert model.score(FRESH[["note"]], 3 * EFFECTS) > 0.8


def test_a_class_weight_multiplies_the_odds():
    plain, weighted = (
        LatticeClassifier(class_weight=weight, random_state=0).fit(X[["note"]], TRUTH > 0)
        for weight in (None, {True: 5})
    )
    before, after = (np.diff(np.log(each.predict_proba(FRESH))) for each in (plain, weighted))
    np.testing.assert_allclose(after - before, np.log(5))


def test_two_texts_each_get_their_credit():
    (first, a), (second, b) = notes(1200, 0), notes(1200, 1)
    rows, y = pd.DataFrame({"first": first, "second": second}), a + b > 0
    model = LatticeClassifier(random_state=0).fit(rows[:900], y[:900])
    assert log_loss(y[900:], model.predict_proba(rows[900:])) < 0.1
    found = model.contributions(rows[900:], True)
    assert (
        min(np.corrcoef(found[:, 0], a[900:])[0, 1], np.corrcoef(found[:, 1], b[900:])[0, 1]) > 0.85
    )


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_word_is_a_factor_on_the_log_scale(loss, rng):
    means = np.exp(TRUTH / 3)
    y = rng.gamma(8, means / 8) if loss == "gamma" else rng.poisson(3 * means) / 3
    model = LatticeRegressor(loss=loss, random_state=0).fit(X, y)
    assert np.std(np.log(model.predict(FRESH)) - FRESH_TRUTH / 3) < 0.3
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)
    assert f"note has '{UP}', which multiplies" in model.explain(FRESH[EFFECTS == 1])[0].reason


def test_a_quantile_follows_the_text():
    model = LatticeRegressor(loss="quantile", quantile=0.8, random_state=0).fit(X, TRUTH + NOISE)
    under = model.predict(FRESH) > FRESH_TRUTH + NOISE[: len(FRESH)]
    assert under.mean() == pytest.approx(0.8, abs=0.06)
    assert np.corrcoef(model.predict(FRESH), FRESH_TRUTH)[0, 1] > 0.97


def test_a_quantile_follows_a_word_that_changes_only_the_spread(rng):
    texts, effects = notes(3000, 0)
    y = rng.normal(size=3000) * np.where(effects == 1, 4, 1)
    model = LatticeRegressor(loss="quantile", quantile=0.9, random_state=0).fit({"note": texts}, y)
    answers = model.predict(FRESH[["note"]])
    assert answers[EFFECTS == 1].mean() > 2 * answers[EFFECTS != 1].mean()


def test_text_adds_to_a_forecast():
    def dated(rows, first):
        days = first + np.arange(len(rows))
        return rows.assign(day=pd.Timestamp("2022") + pd.to_timedelta(days, "D")), days / 100

    (past, level), (future, later) = dated(X, 0), dated(FRESH[:100], len(X))
    model = LatticeRegressor(random_state=0).fit(past, TRUTH + level + 0.3 * NOISE)
    assert model.score(future, FRESH_TRUTH[:100] + later) > 0.85
    assert model.held_out_score_ > 0.8
    total = model.baseline_ + model.contributions(future).sum(axis=1)
    np.testing.assert_allclose(total, model.predict(future))


def test_short_phrases_are_text_when_declared():
    texts, effects = notes(600, 0)
    rows = {
        "tag": [
            f"{[UP, 'plain', DOWN][1 - e]}{text[:3]}"
            for text, e in zip(texts, effects, strict=True)
        ]
    }
    model = LatticeClassifier(text_features=["tag"], random_state=0).fit(rows, effects)
    assert model.predict({"tag": [f"{UP}new", f"{DOWN}new"]}).tolist() == [1, -1]


def test_text_is_drawn(regressor, classifier):
    ax = plot.contributions(regressor, FRESH, int(np.argmax(EFFECTS == 1)), ax=Figure().subplots())
    assert ax.get_yticklabels()[1].get_text() == f"note has '{UP}'"
    ax = plot.effect(regressor, FRESH, "note", ax=Figure().subplots())
    names = [each.get_text() for each in ax.get_xticklabels()]
    assert names.index(DOWN) == 0 < names.index(UP)
    plot.overview(classifier).draw_without_rendering()


def test_terms_are_counted_as_by_plain_loops():
    def runs(items, length):
        return [tuple(items[at : at + length]) for at in range(len(items) - length + 1)]

    def counted(text):
        words = text.split()
        edged, factor = ["^", *words, "^"], (len(words) + 1) ** -0.3
        shapes = ["^", *"a" * len(words), "^"]
        phrases = runs(edged[:-1], 1) + runs(edged, 2) + runs(edged, 3)[:1] + runs(edged, 4)[:1]
        found = Counter(phrases) + Counter(("shape", *r) for n in (2, 3) for r in runs(shapes, n))
        terms = Counter({term: factor * n**0.5 for term, n in found.items()} | {text: 2})
        for word, n_words in Counter(["", *words]).items():
            for run, n in Counter(r for k in (2, 3, 4) for r in runs(f" {word} ", k)).items():
                terms["letters", run] += 0.4 * factor * (n_words * n) ** 0.5
        return terms

    texts = ["the cat sat on the mat", "banana bandana", "the cat", "mat on the cat banana"]
    bag, plain = Bag.of(texts, every_term(texts)), list(map(counted, texts))
    matrix = bag.scores(np.eye(bag.letters.shape[1]))
    expected = [[sum(a[term] * b[term] for term in a) for a in plain] for b in plain]
    np.testing.assert_allclose(matrix @ matrix.T, expected, rtol=1e-5)


def test_the_hashes_are_those_that_saved_models_hold():
    terms = every_term(["Ｔhe CAT sat, 42 times!", "猫が座った", "แมวนั่ง", ""])  # noqa: RUF001
    assert (len(terms), terms.sum(dtype=np.int64)) == (182, 187615710895)
