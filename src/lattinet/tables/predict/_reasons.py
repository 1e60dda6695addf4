"""Choosing the columns that a reason names, and putting their bounds into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from lattinet._text import listing, number
from lattinet.columns import Encoded, Feature
from lattinet.tables._explanations import Bound
from lattinet.tables.predict._sweeps import Queries, Sweep, Trials, has_names, sweep

_WORTH_NAMING = 0.15  # Of the row's largest effect.
_LEVELS_NAMED = 2
_LONGEST_TEXT = 60
_MOST_PIVOTS = 6  # A close call turns on many columns. Six name nine flips in ten on real tables.
_LEAST_FLIPS = 0.02  # A column that turns the answer only at its very extremes is no close call.


@dataclass(frozen=True)
class Cause:
    """A column that moved a row's answer: its `bound`, the `rival` one, and both in `words`."""

    bound: Bound
    rival: Bound | None
    words: str


@dataclass(frozen=True)
class Account:
    """A row's `causes`, strongest first, and the other features that could turn its answer."""

    causes: list[Cause] = field(default_factory=list)
    pivots: list[Feature] = field(default_factory=list)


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


@dataclass(frozen=True)
class Explainer:
    """Finds and words bounds, for a model that gives `scores` to rows of `features`."""

    scores: Callable[[np.ndarray], np.ndarray]
    features: Sequence[Feature]
    trials: Trials

    def accounts(
        self,
        encoded: Encoded,
        rows: slice,
        *,
        scores: np.ndarray,
        directions: np.ndarray,
        effects: np.ndarray,
        suspects: np.ndarray | bool = False,
    ) -> list[Account]:
        """Account for some `rows`, whose `scores` are read along `directions`, rows by outputs.

        `effects` is rows by features, and is 0 for those that are not to be named. `suspects` flags
        others, which are tried to see whether they can turn the answer.
        """
        places, features = np.nonzero((effects != 0) | suspects)
        own, accounts = effects[places, features], [Account() for _ in effects]
        queries = Queries(
            rows=encoded.values[rows][places],
            features=features,
            scores=scores[places],
            directions=directions[places] * np.sign(own)[:, None],
            effects=np.abs(own),
        )
        found = sweep(self.scores, queries, self.trials)
        for at in np.lexsort((-found.flips, -np.abs(own))).tolist():
            account, index = accounts[places[at]], int(features[at])
            if own[at]:
                cause = self._cause(encoded, rows.start + int(places[at]), index, found, at)
                bound = replace(cause.bound, contribution=float(own[at]))
                account.causes.append(replace(cause, bound=bound))
            elif found.flips[at] >= _LEAST_FLIPS and len(account.pivots) < _MOST_PIVOTS:
                account.pivots.append(self.features[index])
        return accounts

    def _cause(self, encoded: Encoded, row: int, index: int, found: Sweep, at: int) -> Cause:
        feature, value = self.features[index], float(encoded.values[row, index])
        columns = (self.features[feature.source].name,)
        if value != value:
            fact = f"{feature.name} is missing"
            bound = Bound(f"[{fact}]", columns, 1.0, 1.0, 1.0)
            return Cause(bound, _without(bound, []) if found.fails[at].any() else None, fact)
        if not has_names(feature):
            bound = Bound(feature.name, columns, value, *found.spans[at].tolist())
            cause = _ranged(feature, bound, found.rivals[at].tolist(), found.borders[at].tolist())
        else:
            trials = self.trials.values[index].tolist()
            alike, unlike = (
                [
                    feature.show(trial)
                    for trial in compress(trials, flags[at, :-1])
                    if trial != value
                ]
                for flags in (found.holds, found.fails)
            )
            name = feature.show(value) if value >= 0 else str(encoded.texts[index][row])
            cause = _named(feature, columns, [name, *alike], unlike, is_known=value >= 0)
        if cause.rival is None and found.fails[at, -1]:
            return replace(cause, words=f"{cause.words} (not missing)")
        return cause


def _named(
    feature: Feature, columns: tuple[str], alike: list[str], unlike: list[str], *, is_known: bool
) -> Cause:
    """The row's own category is the first of `alike`."""
    fact = f"{feature.name} is {_quoted(feature, alike[0])}"
    bound = Bound(f"[{fact}]", columns, 1.0, 1.0, 1.0, tuple(alike))
    others = " or ".join(_quoted(feature, name) for name in unlike[:_LEVELS_NAMED])
    aside = others and f" (not {others})" if is_known else " (a rare or new value)"
    return Cause(bound, _without(bound, unlike) if unlike else None, fact + aside)


def _without(bound: Bound, categories: list[str]) -> Bound:
    return replace(bound, low=0.0, high=0.0, categories=tuple(categories))


def _ranged(feature: Feature, bound: Bound, rival: list[float], borders: list[float]) -> Cause:
    fact = f"{feature.name} is {_shown(feature, bound.value)}"
    if rival[0] != rival[0]:
        return Cause(bound, None, fact)
    low, high = (_shown(feature, border) if border == border else None for border in borders)
    over, under = ("after", "before") if feature.kind in ("time", "hour") else ("over", "under")
    if low and high:
        extent = f"{over} {low} and {under} {high}"
    elif bound.low == bound.high and rival[0] == rival[1]:
        extent = f"not {low or high}"
    else:
        extent = f"{over} {low}" if low else f"{under} {high}"
    return Cause(bound, replace(bound, low=rival[0], high=rival[1]), f"{fact} ({extent})")


def _shown(feature: Feature, value: float) -> str:
    """A value as it was typed, or to six digits if it was computed."""
    return feature.show(value, 12 if float(f"{value:.12g}") == value else 6)


def _quoted(feature: Feature, name: str) -> str:
    return repr(name[:_LONGEST_TEXT]) if feature.kind == "category" else name


def word_label(account: Account) -> str:
    """Give "a and b, although c; a different d could change the answer"."""
    favouring = [cause.words for cause in account.causes if cause.bound.contribution > 0]
    opposing = [cause.words for cause in account.causes if cause.bound.contribution < 0]
    reason = listing(favouring, last=" and ") or "that is the usual answer"
    if opposing:
        reason += f", although {listing(opposing, last=' and ')}"
    if names := [feature.name.removeprefix("the ") for feature in account.pivots]:
        reason += f"; a different {listing(names, last=' or ')} could change the answer"
    return reason


def word_number(account: Account) -> str:
    """Give "a, which adds 30; b, which takes off 12"."""

    def clause(cause: Cause) -> str:
        amount = cause.bound.contribution
        verb = "adds" if amount > 0 else "takes off"
        return f"{cause.words}, which {verb} {number(float(f'{abs(amount):.3g}'))}"

    return "; ".join(map(clause, account.causes)) or "no column moves it from the baseline"
