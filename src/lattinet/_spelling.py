"""When two spellings mean the same name, category or gap. Readers and models both go by this.

A saved model's answers depend on these rules, so they may only ever match more than they do now.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MISSING = {
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "nil"),
    *("missing", "\\n", "?", ".", "..", "-", "--", "\u2013", "\u2014"),
}
# Spaces of every width, and the invisible marks that copying and exporting leave behind.
PADDING = " \t\n\r\x00\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
# The names that identifiers and serial numbers go by.
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|row|row[\W_]?(id|no\.?|num|number|names?)|no\.?|#"
    r"|unnamed: 0)|.*[a-z](Id|ID)"
)


@dataclass(frozen=True)
class Notation:
    """How the cells that a model was fitted on were written. Later cells are read by it.

    `missing` are the user's own markers for a gap. `units` and decimal `marks` are by column, where
    the cells showed one. `booleans` is how labels spelled false and true.
    """

    missing: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    marks: Mapping[str, str] = field(default_factory=dict)
    booleans: Sequence[str] = ()


def is_missing(cell: str) -> bool:
    """Whether a trimmed cell, in a number column, says that it has no value."""
    return cell.lower() in MISSING


def is_absent(value: object) -> bool:
    """Whether a value is None, NaN or one of pandas' gaps."""
    # pandas' NA is not equal, nor unequal, to itself.
    return value is None or str(value == value) in ("False", "<NA>")


def trim(cell: str) -> str:
    """Take the padding off a cell."""
    return cell.strip(PADDING)


def fold(name: str) -> str:
    """What remains of a name when letter case, spacing and character width are put aside."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).replace("_", "")


def locate(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Find each wanted name. An exact match comes first, and a looser one only if it is alone."""
    if names == wanted:
        return list(range(len(names)))
    exact = {name: index for index, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    loose: dict[str, int | None] = {}
    for name in exact.keys() - set(wanted):
        loose[fold(name)] = None if fold(name) in loose else exact[name]
    return [exact[name] if name in exact else loose.pop(fold(name), None) for name in wanted]


def clean_label(cell: str) -> str:
    """One spelling for labels that look the same, less the apostrophe that disarms a formula."""
    label = unicodedata.normalize("NFC", trim(cell)).replace("\xa0", " ")
    return label[1:] if label[:1] == "'" and re.match(r"'[=+\-@].", label) else label
