"""Numbers that carry a sign of currency, a percent sign or a unit."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet.columns.cells import CURRENCY, LETTERS, extract, indices, mask, narrowed

_SIGNS = LETTERS + "$¢-¥\u20a0-\u20c0"  # And those of currencies.
# A unit starts with a letter or a sign, and has no space in it, which keeps addresses out.
_QUANTITY = (
    rf"^(?P<lead>[(+-]?)(?P<before>(?i:{CURRENCY}) ?)?(?P<sign>[(+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?)"
    rf"(?P<after> ?[{_SIGNS}%‰°℃℉\x22'](?:[{_SIGNS}/°²³·^.*-]*\d?))?(?P<close>\)?)$"
)
_SAMPLE = 1000
# More different values than this are measurements, and fewer may be classes: 2D, 3D.
_MANY_VALUES = 10
_FEW_UNITS = 4


@dataclass(frozen=True)
class Unit:
    """What stands `before` and `after` the digits, with any space."""

    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.before} {self.after}".strip()

    @property
    def key(self) -> str:
        """What two spellings of one unit share. Case matters in mW and MW, and in Mb and MB."""
        name = str(self)
        if len(name) < 4 and re.match(r"[mM].|.*[bB]$", name) and not self.is_money:
            return name
        return re.sub(r"(?<=...)s$", "", name.lower().rstrip("."))

    @property
    def is_money(self) -> bool:
        """Whether it is a currency, and nothing more."""
        return bool(re.fullmatch(CURRENCY, str(self).lower()))

    @property
    def is_percent(self) -> bool:
        """Whether it is the percent sign."""
        return str(self) == "%"

    @property
    def has_thousands_commas(self) -> bool:
        """Whether it belongs to a convention in which 1,234 is never a decimal."""
        return self.before.strip().lower() in ("$", "£", "¥", "₹", "₩", "us$", "usd", "gbp")

    def spell(self, number: str, mark: str, decimals: int) -> str:
        """Write a plain number with this unit, this decimal mark, and at least these decimals."""
        if self.is_percent:
            number = f"{Decimal(number).scaleb(2):f}"
        if "e" not in number and len(number.partition(".")[2]) < decimals:
            number = f"{Decimal(number):.{decimals}f}"
        sign, digits = "-" * number.startswith("-"), number.removeprefix("-").replace(".", mark)
        if self.before.endswith(" "):
            return f"{self.before}{sign}{digits}{self.after}"
        return f"{sign}{self.before}{digits}{self.after}"


class Quantities:
    """A column of text, with each cell taken apart into a number and a unit."""

    def __init__(self, text: pa.Array) -> None:
        self.text = narrowed(text)
        self.parts = extract(self.text, _QUANTITY)
        pairs = pc.binary_join_element_wise(self.parts["before"], self.parts["after"], "\n")
        coded = pairs.dictionary_encode()
        self.units = [Unit(*pair.split("\n")) for pair in coded.dictionary.to_pylist()]
        self.codes = indices(coded)

    def counts(self) -> Counter[Unit]:
        """The number of cells with each unit."""
        times = np.bincount(self.codes + 1, minlength=len(self.units) + 1)[1:].tolist()
        return Counter({unit: n for unit, n in zip(self.units, times, strict=True) if str(unit)})

    def in_unit(self, unit: Unit) -> np.ndarray:
        """Mark the cells that are in this unit."""
        return np.array([each.key == unit.key for each in self.units] + [False])[self.codes]

    def without(self, unit: Unit) -> tuple[pa.Array, np.ndarray]:
        """Take this unit off the cells that have it, and mark those cells."""
        signs = pc.binary_join_element_wise(*map(self.parts.get, ("lead", "sign", "close")), "")
        # Accountants write a negative amount in brackets.
        minus = mask(pc.is_in(signs, pa.array(["-", "()"] if unit.is_money else ["-"])))
        fits = self.in_unit(unit) & (minus | mask(pc.is_in(signs, pa.array(["", "+"]))))
        signed = pc.binary_join_element_wise(pc.if_else(minus, "-", ""), self.parts["digits"], "")
        return pc.if_else(fits, signed, self.text), fits


def find_unit(text: pa.Array) -> Unit | None:
    """The commonest unit, if the column's cells have one more often than not, or it is money."""
    cells = Quantities(text.drop_null()[:_SAMPLE])
    if not (counts := cells.counts()):
        return None
    unit = counts.most_common(1)[0][0]
    return unit if unit.is_money or 2 * counts.total() >= (cells.codes >= 0).sum() else None


def are_quantities(text: pa.Array) -> bool:
    """Whether most of a column's values are measurements, in one unit or in a few."""
    cells = Quantities(text.drop_null()[:_SAMPLE])
    counts = cells.counts()
    keys = {unit.key for unit in counts}
    if 2 * counts.total() <= len(cells.text) or keys <= {"st", "nd", "rd", "th", "am", "pm"}:
        return False
    digits = cells.parts["digits"].drop_null().unique()
    has_fractions = mask(pc.match_substring_regex(digits, r"\d[.,]\d")).any()
    # One letter hard against a whole number is as likely a seat or a size: 12A, 34B.
    spelled_out = any(len(unit.after) > 1 or unit.is_money for unit in counts)
    if len(keys) == 1:
        return bool(
            has_fractions or len(digits) > _MANY_VALUES or (spelled_out and len(digits) > 2)
        )
    spaced = any(unit.after.startswith(" ") for unit in counts)
    graded = has_fractions or (spelled_out and len(digits) > (2 if spaced else _MANY_VALUES))
    return bool(graded and len(keys) <= _FEW_UNITS)
