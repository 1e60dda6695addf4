"""Rows of the same person, and answers for new people."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lattinet
from lattinet import InputError, LatticeClassifier, LatticeRegressor
from lattinet._holdout import read_groups
from lattinet.columns import Encoder


def visits(rng, n_people=150, n_visits=6):
    """Each person has fixed traits, and an effect of their own that no column shows."""
    who = rng.permutation(n_people * n_visits) % n_people
    traits = rng.normal(size=(n_people, 3))
    X = pd.DataFrame(traits[who]).add_prefix("trait").assign(dose=rng.normal(size=len(who)))
    y = X.trait0 + X.dose + 2 * rng.normal(size=n_people)[who] + rng.normal(0, 0.3, len(who))
    return X, y, who


def test_visits_of_one_customer_are_held_out_together(rng):
    traits = rng.normal(size=(3200, 8))
    labels = 0.8 * traits[:, 0] + rng.logistic(size=3200) > 0
    who = rng.permutation(2000) % 200
    X = traits[who] + rng.normal(0, 0.3, (2000, 8))
    model = LatticeClassifier(random_state=0).fit(X, labels[who], groups=who)
    sure = model.predict_proba(traits[200:]).max(axis=1).mean()
    assert sure - model.score(traits[200:], labels[200:]) < 0.05


def test_intervals_cover_new_people(rng):
    (X, y, who), (fresh, truth, _) = visits(rng), visits(rng, 2000, 1)
    low, high = LatticeRegressor(random_state=0).fit(X, y, groups=who).predict_interval(fresh).T
    assert 0.85 < truth.between(low, high).mean() < 0.96


@pytest.mark.parametrize(
    "spell",
    [lambda who: who, lambda who: who.astype(str), lambda who: np.char.add("Mx ", who.astype(str))],
)
def test_the_column_of_groups_is_no_feature(rng, spell, tmp_path):
    X, y, who = visits(rng, 40)
    X["who"] = spell(who)
    lattinet.save(LatticeRegressor(random_state=0).fit(X, y, groups=X.who), tmp_path / "m.npz")
    model = lattinet.load(tmp_path / "m.npz")
    assert model.categories_[-1] == []
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(who=spell(who + 7))))


@pytest.mark.parametrize(
    ("groups", "fault"),
    [([1, 2], "one group for each row"), (["a", None, "b"], "row 1: .* missing"), ([4] * 3, "two")],
)
def test_bad_groups_are_refused(groups, fault):
    with pytest.raises(InputError, match=fault):
        LatticeRegressor().fit([[0], [1], [2]], [0, 1, 2], groups=groups)


def read_without_groups(X):
    encoder, encoded = Encoder.fit(X, "Model")
    read_groups(None, encoded.values, encoder.features)


def test_a_column_of_repeated_people_is_pointed_out(rng):
    X, _, who = visits(rng)
    with pytest.warns(UserWarning, match="--group code"):
        read_without_groups(X.assign(code=who))
    with pytest.warns(UserWarning, match="--group patient"):
        read_without_groups(X[["dose"]].assign(patient=who.astype(str)))


def test_ordinary_counts_and_categories_are_not_people(rng):
    town = rng.integers(100, size=2000)
    X = pd.DataFrame({"age": rng.integers(18, 90, 2000), "town": town.astype(str)})
    with warnings.catch_warnings(action="error"):
        read_without_groups(X.assign(county=(town // 10).astype(str), x=rng.normal(size=2000)))
        count = rng.integers(60, size=2000)
        read_without_groups(X.assign(count=count, log=np.log1p(count), square=count**2.0))
        read_without_groups(X.assign(yearID=1900 + count, NO=count[::-1]))
