import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from lattinet import InputError, LatticeClassifier, LatticeRegressor
from lattinet.columns.targets import read_classes

either = pytest.mark.parametrize("model", [LatticeClassifier, LatticeRegressor])
X9 = np.arange(9.0)[:, None]


def with_row_7(value):
    return [1.0, 0.0] * 3 + [1.0, value, 0.0]


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict_interval(X)


@either
@pytest.mark.parametrize(
    ("value", "fault"), [(np.inf, "infinite"), (np.nan, "missing"), (None, "missing")]
)
def test_a_bad_target_is_refused_with_its_row(model, value, fault):
    with pytest.raises(InputError, match=f"y, row 7: .* {fault}"):
        model().fit(X9, with_row_7(value))


@either
@pytest.mark.parametrize(
    ("value", "fault"),
    [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite"), ("x", "not a")],
)
def test_a_bad_weight_is_refused_with_its_row(model, value, fault):
    with pytest.raises(InputError, match=f"sample_weight, row 7: .* {fault}"):
        model().fit(X9, with_row_7(1), sample_weight=with_row_7(value))


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, lambda y: pd.Series(map(str, y), dtype="category")]
)
def test_a_target_of_text_is_refused_with_its_row(wrap):
    with pytest.raises(InputError, match=r"y, row 7: the target 'high' .* classifier"):
        LatticeRegressor().fit(X9, wrap(with_row_7("high")))


AMOUNTS = {
    "few rows": lambda rng: rng.integers(300, 9000, 60),
    "more rows": lambda rng: rng.integers(300, 9000, 3000),
    "every price many times": lambda rng: rng.integers(300, 9000, 200_000),
    "round prices": lambda rng: rng.lognormal(12, 0.4, 3000).round(-3),
    "fractions": lambda rng: rng.integers(10, size=100) / 4,
    "fractions as text": lambda rng: rng.normal(50, 2, 5000).round(1).astype(str),
    "money": lambda rng: [f"${price:,}" for price in rng.integers(900, 1100, 5000)],
    "identifiers": lambda rng: [f"order {index}" for index in range(2000)],
}
CLASSES = {
    "codes": lambda rng: rng.integers(3000, size=9000),
    "codes with a long tail": lambda rng: np.repeat(np.arange(1, 200), 200 // np.arange(1, 200)),
    "postcodes": lambda rng: rng.choice(rng.integers(10_000, 99_999, 300), 5000),
    "numbered from 1001": lambda rng: 1001 + np.arange(3000) % 300,
    "shops of all sizes": lambda rng: rng.permutation(9000)[rng.zipf(1.1, 9000).clip(max=400)],
    "names": lambda rng: np.char.add("product ", rng.integers(2000, size=20_000).astype(str)),
    "declared": lambda rng: pd.Series(rng.integers(300, 9000, 3000), dtype="category"),
}


@pytest.mark.parametrize("kind", AMOUNTS)
def test_amounts_are_not_classes(rng, kind):
    y = AMOUNTS[kind](rng)
    with pytest.raises(InputError, match="LatticeRegressor"):
        LatticeClassifier().fit(np.zeros((len(y), 1)), y)


@pytest.mark.parametrize("kind", CLASSES)
def test_many_real_classes_are_taken(rng, kind):
    y = CLASSES[kind](rng)
    classes, codes = read_classes(y, len(y))
    np.testing.assert_array_equal(classes[codes], y)


@either
def test_a_weight_is_as_many_copies_in_any_order(rng, model):
    X, counts = rng.normal(size=(300, 4)), rng.integers(4, size=300)
    y = (X[:, 0] + rng.normal(size=300)).round().clip(-1, 1)
    rows = rng.permutation(np.repeat(np.arange(300), counts))
    weighted = model(random_state=0).fit(X, y, sample_weight=counts)
    repeated = model(random_state=0).fit(X[rows], y[rows])
    np.testing.assert_allclose(answers(weighted, X), answers(repeated, X))


@pytest.mark.parametrize(
    "model",
    [
        LatticeRegressor(),
        *(LatticeClassifier(parts=(name,)) for name in ("cells", "rules", "fuzzy")),
    ],
)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_heavy_rows_outvote_light_ones(rng, model, scale):
    X, heavy = rng.normal(size=(2000, 2)), rng.random(2000) < 0.3
    y = (X[:, 0] > 0) == heavy
    model.set_params(random_state=0).fit(X, y, sample_weight=scale * np.where(heavy, 100, 1))
    fresh = rng.normal(size=(500, 2))
    assert np.mean((model.predict(fresh) > 0.5) == (fresh[:, 0] > 0)) > 0.93


@pytest.mark.parametrize("parts", [("cells",), ("cells", "rules", "fuzzy")])
def test_balanced_classes_are_recalled_alike(rng, parts):
    y = rng.random(8000) < 0.05
    X = rng.normal(size=(8000, 3)) + 1.2 * y[:, None]
    model = LatticeClassifier(parts=parts, class_weight="balanced", random_state=0)
    found = model.fit(X[:4000], y[:4000]).predict(X[4000:])
    assert recall_score(y[4000:], found, average=None).min() > 0.75


def test_a_class_weight_multiplies_the_odds_as_sample_weights_do(rng):
    X = rng.normal(size=(300, 3))
    y = np.where(X[:, 0] + rng.normal(size=300) > 0, "yes", "no")

    def odds(class_weight=None, sample_weight=None):
        model = LatticeClassifier(class_weight=class_weight, random_state=0)
        return np.divide(*model.fit(X, y, sample_weight).predict_proba(X).T)

    np.testing.assert_allclose(odds({"no": 4}), 4 * odds())
    np.testing.assert_allclose(odds(sample_weight=np.where(y == "no", 4, 1)), 4 * odds())


@pytest.mark.parametrize("n_left", [1, 2])
def test_a_class_without_weight_is_listed_but_never_given(rng, n_left):
    y = np.arange(300) % 3
    X = y[:, None] + 0.1 * rng.normal(size=(300, 2))
    model = LatticeClassifier(random_state=0).fit(X, y, sample_weight=y < n_left)
    assert model.classes_.tolist() == [0, 1, 2]
    assert not model.predict_proba(X)[:, n_left:].any()
    assert (model.predict(X) == y)[y < n_left].all()
    assert len(model.explain(X[:3])) == 3


def test_a_misspelt_class_weight_is_refused():
    with pytest.raises(InputError, match=r"'Yes', which is not a class.*'no', 'yes'"):
        LatticeClassifier(class_weight={"Yes": 3}).fit([[0], [1]], ["no", "yes"])


@either
@pytest.mark.parametrize("scale", [1, 10**6])
def test_a_table_of_counts_gives_its_shares(model, scale):
    X, y = pd.DataFrame({"sex": ["m", "m", "f", "f"]}), [0, 1, 0, 1]
    fitted = model(random_state=0).fit(X, y, scale * np.array([1364, 367, 126, 344]))
    found = fitted.predict_proba(X)[:, 1] if model is LatticeClassifier else fitted.predict(X)
    assert found[::2] == pytest.approx([367 / 1731, 344 / 470], abs=0.02)


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i")])
def test_nullable_labels_keep_their_kind(dtype, kind):
    assert read_classes(pd.Series([0, 1, 1], dtype=dtype), 3)[0].dtype.kind == kind
    with pytest.raises(InputError, match=r"row 1: .* missing"):
        read_classes(pd.Series([0, None, 1], dtype=dtype), 3)


@pytest.mark.parametrize("slip", [999_999, -99_999])
def test_one_wild_target_does_not_move_every_answer(rng, slip):
    X = rng.normal(size=(1000, 2))
    y = 100 + 10 * X[:, 0]
    with pytest.warns(UserWarning, match=f"took {slip} as"):
        model = LatticeRegressor(random_state=0).fit(X[:500], np.append(slip, y[1:500]))
    assert np.median(np.abs(model.predict(X[500:]) - y[500:])) < 1


def test_large_targets_that_can_be_learned_are_kept(rng):
    X = np.column_stack([np.arange(1000) % 100 == 0, rng.normal(size=1000)])
    model = LatticeRegressor(random_state=0).fit(X, 1e6 * X[:, 0] + X[:, 1])
    assert model.predict([[1, 0]]) == pytest.approx(1e6, rel=0.1)
