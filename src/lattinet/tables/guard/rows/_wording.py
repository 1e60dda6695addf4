"""Projections and their bounds, in the user's column names and units."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lattinet._text import listing, number
from lattinet.columns import Feature, Texts
from lattinet.columns.scaling import LEVEL, LINEAR, MISSING
from lattinet.tables._explanations import Bound
from lattinet.tables.geometry.projections import MIDDLE
from lattinet.tables.guard.rows._scoring import Scorer


class JudgedRow(NamedTuple):
    """Row `number` of a batch, with the batch's columns of text."""

    number: int
    values: list[float]
    texts: Mapping[int, Texts]

    def fact(self, feature: Feature) -> str:
        """Say "width is 3.2", or "colour is 'red'"."""
        value = self.values[feature.source]
        if math.isinf(value) or (feature.kind == "category" and value == value):
            return f"{feature.name} is {self.texts[feature.source][self.number]!r}"
        return f"{feature.name} is {_text(value, feature)}"


class Projection(NamedTuple):
    """A projection as an expression: the sum of `factors` times the unscaled coordinates `places`.

    Where the projection's value is v, the expression's is `origin + step * (v - MIDDLE)`.
    """

    name: str
    columns: tuple[str, ...]
    places: list[int]
    factors: list[float]
    origin: float
    step: float


class Wording:
    """Words projections for one fitted detector, and remembers them."""

    def __init__(self, features: Sequence[Feature], scorer: Scorer) -> None:
        self.features, self.members = features, scorer.members
        self.scaling, self.relations = scorer.coordinates
        self._inputs = self.scaling.inputs()
        self._projections: dict[tuple[int, int], Projection] = {}
        self._contexts: dict[int, tuple[list[str], str]] = {}

    def feature(self, place: int) -> Feature:
        """The column of a coordinate."""
        return self.features[self._inputs[place].column]

    def projection(self, member: int, index: int) -> Projection:
        if (key := (member, index)) not in self._projections:
            terms, weights = self.members.terms[key], self.members.weights[key]
            self._projections[key] = self._word(terms[weights != 0], weights[weights != 0])
        return self._projections[key]

    def relation(self, place: int) -> tuple[list[str], str]:
        """Name the columns that predict a coordinate: each of them, and as a phrase."""
        if place not in self._contexts:
            predictors = self.relations.predictors[place, self.relations.slopes[place] != 0]
            names = list(dict.fromkeys(self.feature(each).name for each in predictors))
            self._contexts[place] = names, listing(names, 3, " and ")
        return self._contexts[place]

    def bound(self, projection: Projection, row: JudgedRow, ends: Sequence[int]) -> Bound:
        """Give a row's value on a projection, beside a box's two `ends` there."""
        terms = zip(projection.factors, projection.places, strict=True)
        value = sum(factor * self._term(place, row) for factor, place in terms)
        step = abs(projection.step)
        if len(projection.places) > 1:
            value = rounded(value, min(step / 10, 1))
        low, high = sorted(projection.origin + projection.step * (end - MIDDLE) for end in ends)
        low, high = _low(low, step, value), 0.0 - _low(-high, step, -value)
        return Bound(projection.name, projection.columns, value, low, high)

    def contrast(self, projection: Projection, bound: Bound, row: JudgedRow) -> str:
        """Say what a row has on a projection, and what a box's rows have."""
        place, *others = projection.places
        if others:
            fact, extent = f"{projection.name} is {_text(bound.value)}", span(bound.low, bound.high)
        else:
            fact, extent = row.fact(self.feature(place)), self._extent(place, bound)
        return f"{fact}; similar rows have {extent}"

    def _extent(self, place: int, bound: Bound) -> str:
        kinds, columns = self.scaling.kinds, self.scaling.columns
        feature = self.feature(place)
        if kinds[place] == LINEAR:
            return span(bound.low, bound.high, feature)
        if bound.low < 0.5 < bound.high:
            return "various values"
        if kinds[place] == MISSING:
            return "none" if bound.low > 0.5 else "a value"
        if bound.low > 0.5:
            return self._level(place)
        if len(feature.levels) == 2 and MISSING not in kinds[columns == feature.source]:
            return repr(feature.levels[1 - self.scaling.codes[place]])
        return f"something other than {self._level(place)}"

    def _word(self, places: np.ndarray, weights: np.ndarray) -> Projection:
        scales, first = self.scaling.scales, places[0]
        columns = tuple(dict.fromkeys(self.feature(place).name for place in places))
        # The factors are rounded before use, so that the expression as printed gives the value.
        exact = weights / weights[0] * (scales[first] / scales[places])
        factors = [float(f"{factor:.3g}") for factor in exact]
        name = self._name(first)
        for place, factor in zip(places[1:], factors[1:], strict=True):
            times = "" if abs(factor) == 1 else f"{number(abs(factor))}*"
            name += f" {'-' if factor < 0 else '+'} {times}{self._name(place)}"
        origin = float(factors @ self.scaling.offsets[places])
        step = float(scales[first]) / float(weights[0])
        return Projection(name, columns, places.tolist(), factors, origin, step)

    def _name(self, place: int) -> str:
        name = self.feature(place).name
        return name if self.scaling.kinds[place] == LINEAR else f"[{name} is {self._level(place)}]"

    def _level(self, place: int) -> str:
        if self.scaling.kinds[place] != LEVEL:
            return "missing"
        return repr(self.feature(place).levels[self.scaling.codes[place]])

    def _term(self, place: int, row: JudgedRow) -> float:
        column, kind, code, *_ = self._inputs[place]
        value = row.values[column]
        if kind == LINEAR:
            return value
        return float(math.isnan(value) if kind == MISSING else value == code)


def span(low: float, high: float, feature: Feature | None = None) -> str:
    """Say "1 to 1.9", or just "1"."""
    start, end = _text(low, feature), _text(high, feature)
    return start if start == end else f"{start} to {end}"


def rounded(value: float, step: float) -> float:
    """Drop the digits that are finer than `step`."""
    if not (math.isfinite(value) and 0 < step < math.inf):
        return value
    return round(value, -math.ceil(math.log10(step))) + 0.0


def _low(end: float, step: float, value: float) -> float:
    """Round a lower bound, but never to the other side of `value`."""
    short = rounded(end, step)
    if value >= end - step:
        return min(short, value)
    return short if short > value else rounded(end, step / 10)


def _text(value: float, feature: Feature | None = None) -> str:
    """A number as it was typed, if it has at most 12 digits, and otherwise rounded."""
    return (feature.show if feature else number)(
        value, 12 if float(f"{value:.12g}") == value else 6
    )
