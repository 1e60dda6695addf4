"""If-then rules, from the user's words to boxes.

A condition is a trapezoid (a, b, c, d): false outside [a, d], and wholly true in [b, c]. A rule's
*cut* at level h is the box in which every condition is at least h true.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from lattinet._base.validation import Rows, is_absent, wrap_frame
from lattinet._spelling import fold, trim
from lattinet._text import listing, number
from lattinet.errors import CellError, InputError

THEN = "then"

_LEVELS = (1.0, 0.75, 0.5)  # A rule holds wherever it is more true than false.
_MOST_RULES = 200  # Each pair of rules is checked for a clash.
# In fractions of the column's range. Each word is at least half true over one third of it.
_LOW, _HIGH = (-np.inf, -np.inf, 1 / 6, 1 / 2), (1 / 2, 5 / 6, np.inf, np.inf)
_WORDS = {"low": _LOW, "medium": (1 / 6, 1 / 2, 1 / 2, 5 / 6), "high": _HIGH}
_WORDS |= {"small": _LOW, "large": _HIGH}
_ABOUT = (-0.1, 0, 0, 0.1)
# A rule that meets another class, as "< 3" meets 3, is drawn back to leave a gap this wide, in the
# column's scale. The updates needed grow as 1 / gap².
_GAP = 0.02
_NUMBER = r"([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?)"
_FORMS = "Write it like '2 to 5', '> 2.5', '<= 5', 'about 3' or 'high', with no commas or units."


class Rule(NamedTuple):
    """`corners` is columns by 4. A column with no condition has infinite ones.

    `strict` flags the corners that lie outside the rule, as 3 does for "> 3".
    """

    corners: np.ndarray
    strict: np.ndarray
    label: str | float
    conditions: str


class Cuts(NamedTuple):
    """Boxes, each with its level and the index of its rule."""

    lows: np.ndarray
    highs: np.ndarray
    levels: np.ndarray
    rules: np.ndarray


def read_rules(given: Rows | None, names: list[str], target: str, rows: np.ndarray) -> list[Rule]:
    """Read a data frame or a list of dicts. Words such as "high" go by the range of `rows`."""
    if given is None:
        return []
    if nw.dependencies.is_into_dataframe(given):
        given = wrap_frame(given).rows(named=True)
    if not isinstance(given, Sequence) or not all(isinstance(each, Mapping) for each in given):
        example = {names[0]: "2 to 5", THEN: "yes"}
        raise InputError(f"rules must be a data frame, or a list of dicts such as {example}.")
    if len(given) > _MOST_RULES:
        raise InputError(f"There are {len(given):,} rules, and the limit is {_MOST_RULES}.")
    ranges = np.column_stack([rows.min(axis=0), rows.max(axis=0)])
    return [_read_rule(row, fields, names, target, ranges) for row, fields in enumerate(given)]


def _read_rule(
    row: int, fields: Mapping[str | int, object], names: list[str], target: str, ranges: np.ndarray
) -> Rule:
    corners = np.tile([-np.inf, -np.inf, np.inf, np.inf], (len(names), 1))
    strict, label, clauses = np.zeros(corners.shape, bool), None, {}
    for key, given in fields.items():
        condition = given.tolist() if isinstance(given, np.ndarray) else given
        if is_absent(condition) or (isinstance(condition, str) and not trim(condition)):
            continue
        column = _find_column(key, names)
        try:
            if column is None and fold(str(key)) in (THEN, fold(target)):
                if label is not None:
                    raise InputError("the rule has a class already. Keep one.")
                label = condition if isinstance(condition, int | float) else trim(str(condition))
                continue
            if column is None:
                raise InputError(f"the model has no such column. It has {listing(names, 12)}.")
            if column in clauses:
                raise InputError("the rule has a condition on this column already. Keep one.")
            corners[column] = _trapezoid(condition, *ranges[column])
        except InputError as error:
            raise CellError(row, key, str(error), "rules") from None
        if (ends := np.isfinite(corners[column])).any():
            strict[column] = ends & bool(re.match("[<>][^=]", trim(str(condition))))
            clauses[column] = (
                f"{names[column]} is {_wording(condition, corners[column], strict[column])}"
            )
    if label is None or not clauses:
        problem = f"a rule needs a condition on some column, and its class under {THEN!r}."
        raise CellError(row, None, problem, "rules")
    return Rule(corners, strict, label, " and ".join(clauses.values()))


def _find_column(key: str | int, names: list[str]) -> int | None:
    if not isinstance(key, str):
        return key if key in range(len(names)) else None
    alike = [index for index, name in enumerate(names) if fold(name) == fold(key)]
    return names.index(key) if key in names else alike[0] if len(alike) == 1 else None


def _trapezoid(condition: object, least: float, greatest: float) -> np.ndarray:
    parts = _parse(condition, least, greatest) if isinstance(condition, str) else condition
    parts = list(parts) if isinstance(parts, tuple | list) else [parts]
    if len(parts) == 2:
        parts = [
            -np.inf if parts[0] is None else parts[0],
            np.inf if parts[1] is None else parts[1],
        ]
    if not 1 <= len(parts) <= 4 or not all(isinstance(x, Real) and x == x for x in parts):
        raise InputError(f"{condition!r:.40} is not a condition. {_FORMS}")
    corners = np.array(parts, float)[np.linspace(0, len(parts) - 1, 4).round().astype(int)]
    if (corners[:-1] > corners[1:]).any() or corners[1] == np.inf or corners[2] == -np.inf:
        raise InputError(f"{condition!r:.40} is an empty range. Put its lower end first.")
    if (np.abs(corners[np.isfinite(corners)]) > 1e300).any():
        raise InputError(f"{condition!r:.40} is past the limit of 1e300. Leave that end open.")
    return corners


def _parse(condition: str, least: float, greatest: float) -> list[float] | None:
    text, extent = trim(condition).lower().replace("\u2212", "-"), greatest - least
    if text in _WORDS:
        if not extent:
            raise InputError(
                f"the rows all have one value, so {text!r} means nothing. Give a range."
            )
        return [least + extent * fraction for fraction in _WORDS[text]]
    if found := re.fullmatch(rf"{_NUMBER}\s*(?:to|-|\u2013|\.\.)\s*{_NUMBER}", text):
        return [float(found[1]), float(found[2])]
    if not (found := re.fullmatch(rf"(about|[<>]=?|[≤≥=]|)\s*{_NUMBER}", text)):
        return None
    sign, value = found[1][:1], float(found[2])
    if sign == "a":
        return [value + extent * fraction for fraction in _ABOUT]
    return [-np.inf if sign in ("<", "≤") else value, np.inf if sign in (">", "≥") else value]


def _wording(condition: object, corners: np.ndarray, strict: np.ndarray) -> str:
    a, b, c, d = corners
    if strict.any():
        return f"over {number(a)}" if strict[0] else f"under {number(d)}"
    if isinstance(condition, str) and (a, c) != (b, d):
        return trim(condition).lower()
    core = number(b) if b == c else f"{number(b)} to {number(c)}"
    if b == -np.inf or c == np.inf:
        core = f"{number(b)} or more" if b > -np.inf else f"{number(c)} or less"
    return core if (a, c) == (b, d) else f"about {core}"


def draw_back(rule: Rule, rivals: list[Rule], rows: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Give a rule's corners, clear of the strict ends on which other classes' rules or rows lie."""
    corners = rule.corners.copy()
    for column, corner in np.argwhere(rule.strict):
        held = [each.corners[column, ~each.strict[column]] for each in rivals]
        if corners[column, corner] in np.concatenate([rows[:, column], *held]):
            corners[column, corner] += _GAP * scale[column] * (1 if corner < 2 else -1)
    return corners


def cut(corners: np.ndarray, codes: np.ndarray, texts: list[str]) -> Cuts:
    """Cut rules into boxes, of which no two with different classes touch.

    `corners` is rules by columns by 4, finite and scaled. Where the fuzzy edges of two rules
    overlap, the lower cut is dropped.
    """
    rules, levels = np.arange(len(codes)).repeat(len(_LEVELS)), np.tile(_LEVELS, len(codes))
    a, b, c, d = corners[rules].transpose(2, 0, 1)
    lows, highs = b - (1 - levels[:, None]) * (b - a), c + (1 - levels[:, None]) * (d - c)
    kept = (levels == 1) | ((a < b) | (c < d)).any(axis=1)
    for first, second in combinations(np.flatnonzero(kept).tolist(), 2):
        if codes[rules[first]] == codes[rules[second]] or _part(lows, highs, first, second):
            continue
        if (lower := min(levels[first], levels[second])) == 1:
            problem = (
                f"it overlaps {texts[rules[first]]!r}: a row could meet both, and their classes "
                "differ. Narrow them until they have ranges of some column that lie apart."
            )
            raise CellError(int(rules[second]), None, problem, "rules")
        kept[[each for each in (first, second) if levels[each] == lower]] = False
    return Cuts(lows[kept], highs[kept], levels[kept], rules[kept])


def _part(lows: np.ndarray, highs: np.ndarray, first: int, second: int) -> bool:
    """Leave a gap between two boxes, and say whether they were free of overlap."""
    gaps = np.array([lows[second] - highs[first], lows[first] - highs[second]])
    gaps[:, (gaps == 0).all(axis=0)] = -np.inf  # Both are the same single value.
    side, column = np.unravel_index(gaps.argmax(), gaps.shape)
    if gaps.max() < -1e-9:  # Rounding can make boxes that only meet overlap.
        return False
    below, above = (second, first) if side else (first, second)
    step = max(_GAP - gaps.max(), 0) / 2
    highs[below, column] = max(highs[below, column] - step, lows[below, column])
    lows[above, column] = min(lows[above, column] + step, highs[above, column])
    return True
