"""Faces and their bounds, in the user's column names and units."""

import math
from typing import NamedTuple

import numpy as np

from lattinet._text import number
from lattinet.ensemble._cells import MIDDLE
from lattinet.ensemble._columns import Categories, Texts
from lattinet.ensemble._coordinates import LINEAR, MISSING, SQUASHED, Coordinates
from lattinet.ensemble._explanations import Bound


class Face(NamedTuple):
    """A face as an expression in the user's columns, worth `origin + step * (level - MIDDLE)`.

    A face on one squashed column is named by the column, and `unbend` leads back to its units.
    """

    name: str
    columns: tuple[str, ...]
    places: list[int]
    factors: list[float]
    origin: float
    step: float
    unbend: tuple[float, float] | None

    def span(self, bounds: np.ndarray) -> tuple[float, float]:
        """A cell's two bounds, without the digits that lie below the face's resolution."""
        ends = []
        for level in bounds.tolist():
            value, step = self.origin + self.step * (level - MIDDLE), abs(self.step)
            if self.unbend:
                centre, knee = self.unbend
                value = min(max(value, -700), 700)
                value, step = centre + knee * math.sinh(value), step * knee * math.cosh(value)
            ends.append(_rounded(value, step))
        return min(ends), max(ends)


class Wording:
    """Words faces for one fitted model, and remembers them."""

    def __init__(self, names: list[str], categories: Categories, coordinates: Coordinates) -> None:
        self.names, self.categories, self.coordinates = names, categories, coordinates
        self._faces: dict[bytes, Face] = {}

    def face(self, terms: np.ndarray, weights: np.ndarray) -> Face:
        key = terms.tobytes() + weights.tobytes()
        if key not in self._faces:
            self._faces[key] = self._word(terms[weights != 0], weights[weights != 0])
        return self._faces[key]

    def bound(self, face: Face, row: np.ndarray, bounds: np.ndarray) -> Bound:
        """A row's exact value on a face, beside a cell's bounds."""
        if face.unbend:
            value = float(row[self.coordinates.columns[face.places[0]]])
        else:
            value = sum(
                f * self._term(p, row) for p, f in zip(face.places, face.factors, strict=True)
            )
        return Bound(face.name, face.columns, value, *face.span(bounds))

    def fact(self, face: Face, bound: Bound, row: np.ndarray, texts: Texts, index: int) -> str:
        """Say what a row has on a face: "width is 3.2", or "colour is 'red'"."""
        if len(face.places) == 1:
            column = int(self.coordinates.columns[face.places[0]])
            return f"{face.columns[0]} is {cell_text(column, row, texts, index)}"
        return f"{face.name} is {_text(_rounded(bound.value, abs(face.step)))}"

    def extent(self, face: Face, bound: Bound) -> str:
        """Say what a cell's rows have on a face: "1 to 1.9", or "'red'"."""
        kind = int(self.coordinates.kinds[face.places[0]])
        if len(face.places) > 1 or kind in (LINEAR, SQUASHED):
            return span_text(bound.low, bound.high)
        marked = "none" if kind == MISSING else self._level(face.places[0])
        unmarked = "a value" if kind == MISSING else f"something other than {marked}"
        return marked if bound.low > 0.5 else unmarked if bound.high < 0.5 else "various values"

    def _level(self, place: int) -> str:
        column, kind = self.coordinates.columns[place], self.coordinates.kinds[place]
        return "missing" if kind == MISSING else repr((self.categories[column] or [])[kind])

    def _word(self, places: np.ndarray, weights: np.ndarray) -> Face:
        known = self.coordinates
        columns = tuple(dict.fromkeys(self.names[column] for column in known.columns[places]))
        first = places[0]
        factors = weights / weights[0] * (known.scales[first] / known.scales[places])
        origin, step = factors @ known.offsets[places], known.scales[first] / float(weights[0])
        name, unbend = self._name(first), None
        if len(places) == 1 and known.kinds[first] == SQUASHED:
            name, unbend = columns[0], (float(known.centres[first]), float(known.knees[first]))
        for place, factor in zip(places[1:], factors[1:], strict=True):
            size = number(abs(factor), 3)
            name += f" {'-' if factor < 0 else '+'} {'' if size == '1' else size + '*'}{self._name(place)}"
        return Face(
            name, columns, places.tolist(), factors.tolist(), float(origin), float(step), unbend
        )

    def _name(self, place: int) -> str:
        known = self.coordinates
        name, kind = self.names[known.columns[place]], known.kinds[place]
        if kind == SQUASHED:
            centre = known.centres[place]
            shifted = (
                f"({name} {'+' if centre < 0 else '-'} {number(abs(centre))})" if centre else name
            )
            return f"asinh({shifted}/{number(known.knees[place], 3)})"
        return name if kind == LINEAR else f"[{name} is {self._level(place)}]"

    def _term(self, place: int, row: np.ndarray) -> float:
        known = self.coordinates
        value, kind = float(row[known.columns[place]]), int(known.kinds[place])
        if kind == SQUASHED:
            return math.asinh((value - float(known.centres[place])) / float(known.knees[place]))
        return (
            value if kind == LINEAR else float(value != value if kind == MISSING else value == kind)
        )


def cell_text(column: int, row: np.ndarray, texts: Texts, index: int) -> str:
    """One cell as a sentence shows it."""
    if np.isnan(row[column]):
        return "missing"
    return repr(texts[column][index]) if column in texts else _text(row[column])


def span_text(low: float, high: float) -> str:
    return _text(low) if low == high else f"{_text(low)} to {_text(high)}"


def _text(value: float) -> str:
    return number(value, 10)


def _rounded(value: float, step: float) -> float:
    if not (math.isfinite(value) and 0 < step < math.inf):
        return value
    return round(value, -math.ceil(math.log10(step))) + 0.0
