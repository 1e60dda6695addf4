"""What `explain` returns."""

import math
from dataclasses import dataclass

from lattinet._records import Record
from lattinet._text import number

Label = str | int | float | bool


@dataclass(frozen=True)
class Bound:
    """A row's `value` on a `face`, and a range there from `low` to `high`.

    The face is an expression in `columns`, in their own units. That of a category or a gap, such as
    "[sex is 'female']", is 1 where it is true. A classifier or a regressor also gives the
    `categories` that act alike, or the words of a text that counted, and the `contribution` that
    the row's value made to its answer.
    """

    face: str
    columns: tuple[str, ...]
    value: float
    low: float
    high: float
    categories: tuple[str, ...] = ()
    contribution: float = 0.0


@dataclass(frozen=True)
class Prediction(Record):
    """Why a row got its `label`, and not the runner-up, `rival`.

    A label that was asked for may not be the answer. Then `is_answer` is false, and `rival` is.

    `bounds` hold the row's values in the columns that favour the label most. `rival_bounds` are on
    the same faces, and hold the nearest values that would not, or are None if there are none.
    `against` is like `bounds`, for a column that favours the rival. `pivots` are other columns in
    which a change, alone, was found to change the answer.
    """

    row: int
    label: Label
    probability: float
    rival: Label | None
    reason: str
    bounds: tuple[Bound, ...]
    rival_bounds: tuple[Bound | None, ...]
    against: tuple[Bound, ...] = ()
    pivots: tuple[str, ...] = ()
    is_answer: bool = True

    def sentence(self) -> str:
        label = f"class {self.label}" if str(self.label)[:1].isdecimal() else self.label
        if not self.is_answer:
            return f"Row {self.row} is {self.probability:.0%} likely to be {label}: {self.reason}."
        return f"Row {self.row} is {label} ({self.probability:.0%}): {self.reason}."


@dataclass(frozen=True)
class Estimate(Record):
    """Why a row got its `value`. `bounds` are on the columns that moved it most from `baseline`.

    If the model `multiplies`, their contributions are the logarithms of factors.
    """

    row: int
    value: float
    baseline: float
    reason: str
    bounds: tuple[Bound, ...]
    multiplies: bool = False

    def sentence(self) -> str:
        # The largest effect sets the precision, so that it shows even beside a year or a timestamp.
        size = abs(self.bounds[0].contribution if self.bounds else self.value) or 1
        size = min(self.value, self.baseline) if self.multiplies else size
        places = 2 - math.floor(math.log10(size))
        value, baseline = (number(round(each, places), 15) for each in (self.value, self.baseline))
        return f"Row {self.row} is {value}, from a baseline of {baseline}: {self.reason}."


@dataclass(frozen=True)
class Finding(Record):
    """How unusual a row is, the `column` most to blame, and a `bound` that it breaks.

    `column` is None if the row breaks no bound. `bound` is None then, and also for a category
    that is new or out of place, and for an unexpected gap.
    """

    row: int
    anomaly: bool
    p_value: float
    column: str | None
    reason: str
    bound: Bound | None

    def sentence(self) -> str:
        chance = f"(p = {number(self.p_value, 2)})"
        if self.anomaly:
            return f"Row {self.row} is an anomaly {chance}: {self.reason}."
        though = ", though" if self.column is not None else ":"
        return f"Row {self.row} is normal {chance}{though} {self.reason}."
