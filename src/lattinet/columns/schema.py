"""How each column of a table is read. It is inferred once, and saved with the model."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa

from lattinet._base.state import Value
from lattinet._text import number
from lattinet.columns import cells, times
from lattinet.columns.kinds import Column, ColumnKind, sample_values

Kind = Literal["number", "category", "text", "time", "month", "weekday", "hour"]

_ANY_FLOAT = Value(float, finite=False)
_NUMBERS = (ColumnKind.NUMBER, ColumnKind.SERIAL, ColumnKind.COUNTED_TIME, ColumnKind.EMPTY)


@dataclass(frozen=True)
class Feature:
    """One column of the encoded matrix, made from the user's column at index `source`.

    A "category" holds an index into `levels`, or `UNSEEN`. A "time" holds seconds since 1970 on
    the clock of `zone`, and `form` is how its text is written. A duration is a "number" of seconds
    whose `form` says so. A "month" counts from January as 0, and a "weekday" from Monday.
    A "text" holds 0, or NaN for a gap, and its cells go to the model beside the matrix.

    `low` and `high` are the extremes over all fitted rows, or NaN if it had no values.
    `rare_share` is the fraction of a category's fitted values that were `UNSEEN`.
    """

    name: str
    source: int
    kind: Kind
    levels: tuple[str, ...] = ()
    form: str | None = None
    low: Annotated[float, _ANY_FLOAT] = -np.inf
    high: Annotated[float, _ANY_FLOAT] = np.inf
    rare_share: float = 0.0
    zone: str | None = "UTC"  # Model files of versions 1 and 2 name no zone, and mean this one.

    @property
    def is_plain(self) -> bool:
        """Whether its cells are written as numbers."""
        return self.kind == "number" and self.form is None

    @property
    def is_spelled(self) -> bool:
        """Whether its cells are kept as text, and not read as numbers or times."""
        return self.kind in ("category", "text")

    @property
    def is_date(self) -> bool:
        """Whether it is a time on the calendar, and not a time of day."""
        return self.kind == "time" and self.form != times.TIME_OF_DAY

    def show(self, value: float, digits: int = 6) -> str:
        """An encoded value, as the user would write it."""
        if value != value:
            return "missing"
        if self.kind == "category":
            return self.levels[int(value)] if value >= 0 else "a rare or new value"
        if self.kind == "text":
            return "some text"
        if self.kind == "time":
            return times.show(value, str(self.form))
        names = {"month": times.MONTHS, "weekday": times.WEEKDAYS}.get(self.kind)
        return names[round(min(max(value, 0), len(names) - 1))] if names else number(value, digits)


class Schema(tuple[Feature, ...]):
    """A table's columns, with the indices of those that are read in each way."""

    def __init__(self, features: Iterable[Feature]) -> None:
        self.names = [each.name for each in self]
        self.plain = [at for at, each in enumerate(self) if each.is_plain]
        self.spelled = [at for at, each in enumerate(self) if each.is_spelled]
        self.timed = [at for at, each in enumerate(self) if each.form is not None]


def infer_feature(name: str, source: int, kind: ColumnKind, column: Column) -> Feature:
    """How a table model reads a column of this kind. The fit adds its levels and its range."""
    if kind in _NUMBERS:
        return Feature(name, source, "number")
    if kind is ColumnKind.FREE_TEXT:
        return Feature(name, source, "text")
    if kind is ColumnKind.DURATION:
        return Feature(name, source, "number", form=times.DURATION, zone=None)
    if kind is ColumnKind.DATE:
        sample = sample_values(column)
        form, *others = _forms(column, sample)
        if not others:
            return Feature(name, source, "time", form=form, zone=times.zone_of(sample))
        warnings.warn(
            f"Column {name!r} is taken as categories: in dates such as {sample[0].as_py()!r}, "
            "either the day or the month could come first. Write them as year-month-day.",
            stacklevel=2,
        )
    return Feature(name, source, "category")


def _forms(column: Column, sample: pa.Array) -> Sequence[str]:
    if column.type != pa.string():
        return [times.TIME_OF_DAY if pa.types.is_time(column.type) else times.ISO]
    forms = times.likely_forms(sample)
    # One date past the 12th settles the order, and the sample may have missed it.
    return forms if len(forms) == 1 else times.likely_forms(cells.whole(column)) or forms
