"""A system's rules, in the user's names and units."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lattinet._records import Record
from lattinet._text import count, listing, number
from lattinet.columns import Feature
from lattinet.columns.times import DAY

_MOST_CLAUSES, _MOST_LEVELS = 5, 3
_FAINT = 0.1  # A set or term with less than this fraction of the greatest effect is only counted.
_DURATIONS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


@dataclass(frozen=True)
class GaussianSet(Record):
    """A value x of `column` belongs to the degree exp(-((x - centre) / width)^2).

    A time is in seconds. `effect` is how much the log of that degree varies over the fitted rows.
    """

    column: str
    centre: float
    width: float
    effect: float
    feature: Feature = field(repr=False, compare=False)

    def sentence(self) -> str:
        """The set in words, such as "heat is about 200 (± 25)"."""
        feature, width = self.feature, number(self.width, 2)
        # With its centre past every fitted value, a set is a slope, and not a bump.
        if not feature.low <= self.centre <= feature.high:
            words = ("low", "high") if feature.kind == "number" else ("early", "late")
            return f"{self.column} is {words[self.centre > feature.high]}"
        if feature.kind == "time":
            unit, size = next((d for d in _DURATIONS if self.width >= 2 * d[1]), _DURATIONS[-1])
            step = min(size, DAY)  # A date that is good to months needs no time of day.
            when = feature.show(round(self.centre / step) * step)
            return f"{self.column} is about {when} (± {number(self.width / size, 2)} {unit})"
        digits = _digits(self.centre, self.width)
        return f"{self.column} is about {feature.show(self.centre, digits)} (± {width})"


@dataclass(frozen=True)
class GradedSet(Record):
    """Each category of `column` belongs to the degree in `grades`, and any other to `otherwise`."""

    column: str
    grades: dict[str, float]
    otherwise: float
    effect: float

    def sentence(self) -> str:
        """The set in words, such as "flour is not rye"."""
        ranked = sorted(self.grades, key=lambda level: -self.grades[level])
        middle = (self.grades[ranked[0]] * self.grades[ranked[-1]]) ** 0.5
        if len(ranked) == 1 or self.grades[ranked[0]] == self.grades[ranked[-1]]:
            verb = "is" if self.grades[ranked[0]] >= self.otherwise else "is not"
            return f"{self.column} {verb} {listing(ranked, _MOST_LEVELS, ' or ')}"
        inside = [level for level in ranked if self.grades[level] > middle]
        outside = ranked[len(inside) :][::-1]
        if len(inside) <= len(outside):
            return f"{self.column} is {listing(inside, _MOST_LEVELS, ' or ')}"
        return f"{self.column} is not {listing(outside, _MOST_LEVELS, ' or ')}"


@dataclass(frozen=True)
class LinearTerm(Record):
    """A first-order rule adds `slope` times (x - `origin`), for a value x of `column`.

    For a category, x is 1 at `level` and else 0. A time is in seconds. `origin` is the mean of x,
    so a missing value adds nothing. `effect` is how much the term varies over the fitted rows.
    """

    column: str
    level: str | None
    slope: float
    origin: float
    effect: float
    feature: Feature = field(repr=False, compare=False)

    def sentence(self) -> str:
        """The term with its sign, such as "+ 5.6 (bmi - 26.4)"."""
        slope, origin = self.slope, self.origin
        if self.level is not None:
            factor = f"([{self.column} is {self.level}] - {number(origin, 2)})"
        elif self.feature.kind == "time":
            slope, factor = slope * DAY, f"(days from {self.feature.show(origin)} to {self.column})"
        else:
            digits = _digits(origin * slope, self.effect)
            factor = f"({self.column} {'-+'[origin < 0]} {number(abs(origin), digits)})"
        return f"{'+-'[slope < 0]} {number(abs(slope), 3)} {factor}"


@dataclass(frozen=True)
class FuzzyRule(Record):
    """It fires with the product of its `sets`' degrees, and concludes `consequent` plus `terms`.

    The answer is the mean of the rules' conclusions, weighted by their firing. If `adds`, it is
    the model's `intercept_` plus their weighted sum. `share` is this rule's fraction of all the
    firing on the fitted rows. The sets and the terms come by falling `effect`.
    """

    sets: tuple[GaussianSet | GradedSet, ...]
    target: str
    consequent: float
    share: float
    adds: bool
    terms: tuple[LinearTerm, ...] = ()

    def sentence(self) -> str:
        """The rule in words. It names up to five sets and five terms, and counts the weaker."""
        premise = _strongest(self.sets, " and ", "weaker condition")
        value = f"{number(self.consequent, 4)} {_strongest(self.terms, ' ', 'weaker term')}".strip()
        then = f"add {value} to {self.target}" if self.adds else f"{self.target} is {value}"
        return f"If {premise}, then {then}." if premise else f"In general, {then}."


def _strongest(parts: Sequence[GaussianSet | GradedSet | LinearTerm], joint: str, noun: str) -> str:
    said = [each for each in parts if each.effect >= _FAINT * parts[0].effect][:_MOST_CLAUSES]
    rest = f" (and {count(len(parts) - len(said), noun)})" if len(said) < len(parts) else ""
    return joint.join(each.sentence() for each in said) + rest


def _digits(value: float, spread: float) -> int:
    """Enough significant digits to place `value` within a hundredth of `spread`, or so."""
    return 2 + len(str(int(min(abs(value) / spread, 1e12))))
