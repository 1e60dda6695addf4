"""An autoassociative memory read as rules: each weight bounds one column by another."""

from dataclasses import dataclass

import numpy as np

from lattinet._kernels.threads import spans
from lattinet._records import Record
from lattinet._text import number
from lattinet.errors import InputError
from lattinet.memory.morphological._coding import Coding
from lattinet.memory.morphological._recall import Recaller
from lattinet.memory.morphological._scale import CheckedScale

MOST_CONSTRAINTS = 5_000_000  # About a gigabyte of records.
_FORMS = {
    "difference": "{left} - {right} {relation} {bound}",
    "scale": "{left} - {right} {relation} {bound}",
    "ratio": "{left} / {right} {relation} {bound}",
    "log": "{left} {relation} {right} ** {bound}",
}


@dataclass(frozen=True)
class Constraint(Record):
    """A bound on two columns that held in every stored row.

    `width` is the distance, on the algebra's scale, to the opposite bound on the same two columns.
    """

    rule: str
    left: str
    right: str
    relation: str
    bound: float
    width: float

    def sentence(self) -> str:
        return self.rule


@dataclass(frozen=True)
class Repair(Record):
    """A cell that recall changed, the rule that it broke, and the `source` cell that set it."""

    row: int
    column: str
    before: float
    after: float
    rule: str
    source: str
    source_value: float

    @property
    def reason(self) -> str:
        """The sentence, without the row."""
        before = "missing" if self.before != self.before else number(self.before)
        return (
            f"{self.column} went from {before} to {number(self.after)}, because {self.rule} in "
            f"every stored row, and {self.source} is {number(self.source_value)}"
        )

    def sentence(self) -> str:
        return f"Row {self.row}: {self.reason}."


def constraints(
    weights: np.ndarray, coding: Coding, names: list[str], limit: int | None
) -> list[Constraint]:
    """Both bounds on each pair of columns, the narrowest pairs first."""
    if min(limit or np.inf, len(names) * (len(names) - 1)) > MOST_CONSTRAINTS:
        raise InputError(f"That is over {MOST_CONSTRAINTS:,} rules. Ask for fewer with limit=.")
    # least[j, i] is the least of column i less column j, on the scale but without the side's sign.
    least = weights if coding.sign == 1 else weights.T
    first, second = np.nonzero(np.triu(np.isfinite(least), 1))
    widths = 0 - (least[first, second] + least[second, first])
    records = []
    for pair in np.argsort(widths, kind="stable")[:limit]:
        left, right = first[pair], second[pair]
        if least[right, left] < least[left, right]:  # The larger column reads best on the left.
            left, right = right, left
        bounds = coding.algebra.weights.decode(
            np.array([least[right, left], 0 - least[left, right]])
        )
        for relation, bound in zip((">=", "<="), bounds.tolist(), strict=True):
            records.append(
                Constraint(
                    rule=_rule(coding, names[left], names[right], relation, bound),
                    left=names[left],
                    right=names[right],
                    relation=relation,
                    bound=bound,
                    width=float(widths[pair]),
                )
            )
    return records[:limit]


def repairs(
    recaller: Recaller, coding: Coding, names: list[str], before: np.ndarray, after: np.ndarray
) -> list[Repair]:
    """Find the weight that set each changed cell."""
    rows, columns = np.nonzero((before != after) & ~np.isnan(after))
    coded = coding.inputs(before)
    sources, deciding = np.empty(len(rows), np.intp), np.empty(len(rows))
    for band in recaller.store.bands():
        cells = np.flatnonzero((columns >= band.start) & (columns < band.stop))
        weights = np.ascontiguousarray(recaller.weights(band).T) if len(cells) else coded[:0]
        for part in (cells[part] for part in spans(len(cells), max(1, 2**16 // len(names)))):
            candidates = weights[columns[part] - band.start]
            with np.errstate(invalid="ignore"):
                sources[part] = np.fmax(candidates + coded[rows[part]], -np.inf).argmax(axis=1)
            deciding[part] = candidates[np.arange(len(part)), sources[part]]
    relation = ">=" if coding.sign == 1 else "<="
    bounds = coding.to_weights(deciding).tolist()
    return [
        Repair(
            row=row,
            column=names[i],
            before=before.item(row, i),
            after=after.item(row, i),
            rule=_rule(coding, names[i], names[j], relation, bound),
            source=names[j],
            source_value=before.item(row, j),
        )
        for row, i, j, bound in zip(
            rows.tolist(), columns.tolist(), sources.tolist(), bounds, strict=True
        )
    ]


def _rule(coding: Coding, left: str, right: str, relation: str, bound: float) -> str:
    if coding.offset:
        shift = f"{'+' if coding.offset > 0 else '-'} {number(abs(coding.offset))}"
        left, right = f"({left} {shift})", f"({right} {shift})"
    if isinstance(scale := coding.algebra.inputs, CheckedScale):
        left, right = (scale.name + (x if coding.offset else f"({x})") for x in (left, right))
    return _FORMS[coding.name].format(
        left=left, right=right, relation=relation, bound=number(bound)
    )
