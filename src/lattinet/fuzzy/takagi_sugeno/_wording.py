"""A system's rules, in the user's names and units."""

from dataclasses import dataclass, field

from lattinet._records import Record
from lattinet._text import count, listing, number
from lattinet.columns import Feature
from lattinet.columns.times import DAY

_MOST_CLAUSES, _MOST_LEVELS = 5, 3
_FAINT = 0.1  # A set that matters less than this share of its rule's first goes unsaid.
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
        digits = 3 + len(str(int(min(abs(self.centre) / self.width, 1e12)))) - 1
        return f"{self.column} is about {feature.show(self.centre, digits)} (± {width})"


@dataclass(frozen=True)
class GradedSet(Record):
    """Each category of `column` belongs to the degree in `grades`, and any other to `otherwise`."""

    column: str
    grades: dict[str, float]
    otherwise: float
    effect: float

    def sentence(self) -> str:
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
class FuzzyRule(Record):
    """It fires with the product of its `sets`' degrees, and `share` is its part of all firing.

    The answer is the mean of the rules' `consequent`s, weighted by their firing. If `adds`, it is
    the model's `intercept_` plus their weighted sum.
    """

    sets: tuple[GaussianSet | GradedSet, ...]
    target: str
    consequent: float
    share: float
    adds: bool

    def sentence(self) -> str:
        said = [each for each in self.sets if each.effect >= _FAINT * self.sets[0].effect]
        said = said[:_MOST_CLAUSES]
        premise = " and ".join(each.sentence() for each in said)
        if unsaid := len(self.sets) - len(said):
            premise += f" (and {count(unsaid, 'weaker condition')})"
        value = number(self.consequent, 4)
        then = f"add {value} to {self.target}" if self.adds else f"{self.target} is {value}"
        return f"If {premise}, then {then}." if said else f"Otherwise, {then}."
