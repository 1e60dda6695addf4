"""Choosing the columns that a reason names, and putting their bounds into words."""

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from lattinet._text import listing, number, printable
from lattinet.columns import Encoded, Feature
from lattinet.tables._explanations import Bound
from lattinet.tables.learners.text import Text
from lattinet.tables.predict._sweeps import Queries, Trials, has_names, sweep

_WORTH_NAMING = 0.15  # Of the row's largest effect.
_LEVELS_NAMED = 2
_LONGEST_TEXT = 60
_MOST_PIVOTS = 6  # A close call turns on many columns. Six name nine flips in ten on real tables.
_LEAST_FLIPS = 0.02  # A column that turns the answer only at its very extremes is no close call.


class Cause(NamedTuple):
    """A column that moved a row's answer: its `bound`, the `rival` one, and both in `words`."""

    bound: Bound
    rival: Bound | None
    words: str


class Account(NamedTuple):
    """A row's `causes`, strongest first, and the other features that could turn its answer."""

    causes: list[Cause]
    pivots: list[Feature]


def strongest(effects: np.ndarray, most: int) -> np.ndarray:
    """Flag the `most` greatest entries of each row, if they are above zero."""
    flags = np.zeros(effects.shape, bool)
    np.put_along_axis(flags, np.argsort(-effects, axis=1, kind="stable")[:, :most], True, axis=1)
    return flags & (effects > 0)


def notable(effects: np.ndarray, least: float) -> np.ndarray:
    """Zero the effects that are below `least`, or small beside the largest in their row."""
    sizes = np.abs(effects)
    floors = np.maximum(_WORTH_NAMING * sizes.max(axis=1, keepdims=True), least)
    return np.where(sizes >= floors, effects, 0)


def account_for(
    score: Callable[[np.ndarray], np.ndarray],
    trials: Trials,
    encoded: Encoded,
    rows: slice,
    *,
    text: Text | None,
    scores: np.ndarray,
    directions: np.ndarray,
    effects: np.ndarray,
    suspects: np.ndarray | bool = False,
) -> list[Account]:
    """Account for some `rows`, whose `scores` are read along `directions`, rows by outputs.

    `effects` is rows by features, and is 0 for those that are not to be named. `suspects` flags
    others, which are tried to see whether they can turn the answer.
    """
    is_text = np.array([feature.kind == "text" for feature in trials.features])
    places, features = np.nonzero(((effects != 0) | suspects) & ~is_text)
    own, accounts = effects[places, features], [Account([], []) for _ in effects]
    values, ways = encoded.values[rows][places], directions[places] * np.sign(own)[:, None]
    found = sweep(score, Queries(values, features, scores[places], ways, np.abs(own)), trials)

    def cause(at: int, index: int) -> Cause:
        feature, value = trials.features[index], float(values[at, index])
        columns, effect = (trials.features[feature.source].name,), float(own[at])
        if value != value:
            fact = f"{feature.name} is missing"
            bound = Bound(f"[{fact}]", columns, 1.0, 1.0, 1.0, (), effect)
            return Cause(bound, _without(bound, []) if found.fails[at].any() else None, fact)
        if has_names(feature):
            tried, row = trials.values[index, :-1].tolist(), rows.start + int(places[at])
            alike, unlike = (
                [feature.show(trial) for trial in compress(tried, flags[at]) if trial != value]
                for flags in (found.holds, found.fails)
            )
            name = feature.show(value) if value >= 0 else str(encoded.texts[index][row])
            fact = f"{feature.name} is {_quoted(feature, name)}"
            bound = Bound(f"[{fact}]", columns, 1.0, 1.0, 1.0, (name, *alike), effect)
            others = " or ".join(_quoted(feature, each) for each in unlike[:_LEVELS_NAMED])
            words = fact + (
                others and f" (not {others})" if value >= 0 else " (a rare or new value)"
            )
            rival = _without(bound, unlike) if unlike else None
        else:
            low, high = found.spans[at].tolist()
            bound = Bound(feature.name, columns, value, low, high, (), effect)
            _, rival, words = _ranged(feature, bound, found.rivals[at], found.borders[at])
        return Cause(
            bound, rival, words + " (not missing)" * bool(not rival and found.fails[at, -1])
        )

    for at in np.lexsort((-found.flips, -np.abs(own))).tolist():
        causes, pivots = accounts[places[at]]
        if own[at]:
            causes.append(cause(at, int(features[at])))
        elif found.flips[at] >= _LEAST_FLIPS and len(pivots) < _MOST_PIVOTS:
            pivots.append(trials.features[features[at]])
    for index in np.flatnonzero(is_text & effects.any(axis=0)).tolist():
        some = np.flatnonzero(effects[:, index])
        written = [encoded.texts[index][rows.start + place] for place in some.tolist()]
        worded = text_causes(
            text, trials.features[index], written, directions[some], effects[some, index]
        )
        for place, each in zip(some, worded, strict=True):
            insort(accounts[place].causes, each, key=lambda cause: -abs(cause.bound.contribution))
    return accounts


def text_causes(
    text: Text | None,
    feature: Feature,
    written: list[str | None],
    directions: np.ndarray,
    effects: np.ndarray,
) -> Iterator[Cause]:
    """Name the words of each text that made its effect, or else quote its start."""
    found: list[list[str]] = [[] for _ in written]
    if text and feature.source in text.columns:
        found = text.phrases(
            feature.source,
            [each or "" for each in written],
            directions / np.where(effects, effects, np.inf)[:, None],
        )
    for whole, phrases, effect in zip(written, found, effects.tolist(), strict=True):
        if whole is None:
            fact = f"{feature.name} is missing"
        elif phrases:
            fact = f"{feature.name} has {listing(map(_excerpt, phrases), last=' and ')}"
        else:
            fact = f"{feature.name} is {_excerpt(whole)}"
        yield Cause(
            Bound(f"[{fact}]", (feature.name,), 1.0, 1.0, 1.0, tuple(phrases), effect), None, fact
        )


def _excerpt(text: str) -> str:
    """`repr` would spell out the joiners that Persian words and emoji are written with."""
    shown = text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)
    quote = repr(shown)[0]
    return quote + printable(shown) + quote


def _without(bound: Bound, categories: list[str]) -> Bound:
    return replace(bound, low=0.0, high=0.0, categories=tuple(categories), contribution=0.0)


def _ranged(feature: Feature, bound: Bound, rival: np.ndarray, borders: np.ndarray) -> Cause:
    fact = f"{feature.name} is {_shown(feature, bound.value)}"
    if rival[0] != rival[0]:
        return Cause(bound, None, fact)
    low, high = (_shown(feature, each) if each == each else None for each in borders.tolist())
    over, under = ("after", "before") if feature.kind in ("time", "hour") else ("over", "under")
    if low and high:
        extent = f"{over} {low} and {under} {high}"
    elif bound.low == bound.high and rival[0] == rival[1]:
        extent = f"not {low or high}"
    else:
        extent = f"{over} {low}" if low else f"{under} {high}"
    other = Bound(bound.face, bound.columns, bound.value, *rival.tolist())
    return Cause(bound, other, f"{fact} ({extent})")


def _shown(feature: Feature, value: float) -> str:
    """A value as it was typed, or to six digits if it was computed."""
    return feature.show(value, 12 if float(f"{value:.12g}") == value else 6)


def _quoted(feature: Feature, name: str) -> str:
    return repr(name[:_LONGEST_TEXT]) if feature.kind == "category" else name


def word_label(account: Account, *, is_usual: bool) -> str:
    """Give "a and b, although c; a different d could change the answer"."""
    favouring = [cause.words for cause in account.causes if cause.bound.contribution > 0]
    opposing = [cause.words for cause in account.causes if cause.bound.contribution < 0]
    reason = listing(favouring, last=" and ")
    link = "although" if reason or is_usual else "and against it,"
    reason = reason or ("that is the usual answer" if is_usual else "no column favours it much")
    if opposing:
        reason += f", {link} {listing(opposing, last=' and ')}"
    if names := [feature.name.removeprefix("the ") for feature in account.pivots]:
        reason += f"; a different {listing(names, last=' or ')} could change the answer"
    return reason


def word_number(account: Account, *, as_factors: bool) -> str:
    """Give "a, which adds 30; b, which takes off 12", or "a, which multiplies it by 1.3"."""

    def clause(cause: Cause) -> str:
        amount = cause.bound.contribution
        if as_factors:
            return f"{cause.words}, which multiplies it by {number(np.exp(amount), 3)}"
        verb = "adds" if amount > 0 else "takes off"
        return f"{cause.words}, which {verb} {number(float(f'{abs(amount):.3g}'))}"

    return "; ".join(map(clause, account.causes)) or "no column moves it from the baseline"
