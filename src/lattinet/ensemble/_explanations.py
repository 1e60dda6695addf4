"""What `explain` returns."""

from dataclasses import dataclass
from typing import Any

from lattinet._records import Record
from lattinet._text import number


@dataclass(frozen=True)
class Bound:
    """A row's `value` on a `face`, and the range from `low` to `high` that a cell has there.

    The face is an expression in `columns`, in their own units.
    """

    face: str
    columns: tuple[str, ...]
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Prediction(Record):
    """Why a row got its `label`, and not the runner-up, `rival`.

    `bounds` belong to the label's nearest cells. `rival_bounds` belong to the rival's, on the same
    faces, and each is None where the rival has no cell near the row.
    """

    row: int
    label: Any
    probability: float
    rival: Any
    reason: str
    bounds: tuple[Bound, ...]
    rival_bounds: tuple[Bound | None, ...]

    def sentence(self) -> str:
        return f"Row {self.row} is {self.label} ({self.probability:.0%}): {self.reason}."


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
