"""Learning a column's categories, and finding them again however they are spelled."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import NoneType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._spelling import MISSING, PADDING, clean_label, fold, is_missing
from lattinet.columns import cells, times
from lattinet.columns.cells import Cells, Vector, spell

UNSEEN = -1
# A value seen once can teach nothing, and is often a name or an address that a model file must not
# hold. Such rows are coded `UNSEEN`, which shows a model what rows with a new value are like.
_FEWEST_ROWS = 2
# Where a column has so many values that they could be people, each must be commoner than that.
_PERSONAL_FRACTION, _FEWEST_IF_PERSONAL = 0.25, 3
# A column is an identifier if this fraction of its rows differ. Twenty rows may well all differ.
_IDENTIFYING_FRACTION, _MOST_CHANCE_VALUES = 0.9, 20
_SPELLED_TYPES = {str, int, float, bool, NoneType}
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+")


@dataclass(frozen=True)
class Texts:
    """A column as text: its distinct `spellings`, and each row's index among them, or -1.

    `declared` says that its type was categorical, and `were_numbers` that it held numbers.
    """

    indices: np.ndarray
    spellings: list[str]
    declared: bool = False
    were_numbers: bool = False

    def __getitem__(self, row: int) -> str | None:
        return self.spellings[index] if (index := self.indices[row]) >= 0 else None

    def counts(self) -> np.ndarray:
        """The number of rows with each spelling."""
        return np.bincount(self.indices + 1, minlength=len(self.spellings) + 1)[1:]

    def without_gaps(self) -> "Texts":
        """The same cells, where a blank, `NA` and the like have the index -1."""
        is_gap = np.array(
            [*(each.strip(PADDING).lower() in MISSING for each in self.spellings), True]
        )
        return replace(self, indices=np.where(is_gap[self.indices], -1, self.indices))

    def spread(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        """Give each row its spelling's value, or NaN."""
        return np.concatenate([values, [np.nan]])[self.indices]


def as_texts(column: Cells) -> Texts:
    """Spell any column out, for a model that holds it as categories."""
    if isinstance(column, tuple) and (kinds := set(map(type, column))) <= _SPELLED_TYPES:
        found: dict[str, int] = {}
        places = [
            -1 if cell is None or cell != cell else found.setdefault(spell(cell), len(found))
            for cell in column
        ]
        return Texts(np.array(places), list(found), were_numbers=kinds.isdisjoint((str, bool)))
    if isinstance(column, np.ndarray):
        distinct, indices = np.unique(column, return_inverse=True)
        distinct = distinct[distinct == distinct].tolist()  # NaN sorts last.
        indices[indices >= len(distinct)] = -1
        return Texts(indices, list(map(spell, distinct)), were_numbers=column.dtype != bool)
    column = cells.as_arrow(column)
    declared = pa.types.is_dictionary(column.type)
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    coded = column if declared else pc.dictionary_encode(column)
    distinct, kind = coded.dictionary, coded.dictionary.type
    indices = cells.indices(coded)
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        form = times.TIME_OF_DAY if pa.types.is_time(kind) else times.ISO
        values = [times.show(each, form) for each in times.read_times(distinct, form, "UTC")]
    else:
        values = (
            cells.floats(distinct).tolist() if pa.types.is_duration(kind) else distinct.to_pylist()
        )
    spellings = (
        values if kind == pa.string() and not distinct.null_count else list(map(spell, values))
    )
    return Texts(indices, spellings, declared, cells.has_numbers(distinct) and kind != pa.bool_())


class TextsByColumn(Mapping[int, Texts]):
    """Columns by their index, each spelled out when it is first asked for."""

    def __init__(self, columns: Mapping[int, Cells | Texts]) -> None:
        self.columns = dict(columns)

    def __getitem__(self, index: int) -> Texts:
        if not isinstance(column := self.columns[index], Texts):
            column = self.columns[index] = as_texts(column)
        return column

    def __iter__(self) -> Iterator[int]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)


def identifies_rows(n_values: int, n_rows: int) -> bool:
    """Whether a column differs in nearly every row, so that its few repeats teach nothing."""
    return n_values > max(_IDENTIFYING_FRACTION * n_rows, _MOST_CHANCE_VALUES)


def learn_levels(texts: Texts) -> tuple[list[str], list[tuple[str, str]]]:
    """Give the sorted categories, and each spelling that was joined to a commoner one."""
    counts: dict[str, int] = {}
    for spelling, n_rows in zip(texts.spellings, texts.counts().tolist(), strict=True):
        if n_rows and (label := _tidy(spelling)):
            counts[label] = counts.get(label, 0) + n_rows
    if identifies_rows(len(counts), sum(counts.values())):
        return [], []
    is_personal = len(counts) > max(_PERSONAL_FRACTION * sum(counts.values()), _MOST_CHANCE_VALUES)
    fewest = _FEWEST_IF_PERSONAL if is_personal else _FEWEST_ROWS
    variants = defaultdict(list)
    for label in sorted(sorted(counts), key=counts.__getitem__, reverse=True):
        variants[fold(label)].append(label)
    levels, joined = [], []
    for key, (usual, *others) in variants.items():
        # Case is the meaning in single letters, and where nothing else varies, as in AA, Aa, aa.
        if len(key) <= 1 or len(variants) == 1:
            levels += [label for label in (usual, *others) if counts[label] >= fewest]
        elif sum(counts[label] for label in (usual, *others)) >= fewest:
            levels.append(usual)
            joined += [(other, usual) for other in others]
    return sorted(levels), joined


class Lookup:
    """Finds a spelling among known categories: as it is, or else by the one that it resembles."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels = levels
        self.exact = {level: code for code, level in enumerate(levels)}

    def codes(self, column: Cells | Texts) -> Vector:
        """Give each row's code: NaN if it is missing, and `UNSEEN` if it is new."""
        if isinstance(column, tuple):
            try:
                return [self.exact[cell] for cell in column]
            except (KeyError, TypeError):
                pass
        texts = column if isinstance(column, Texts) else as_texts(column)
        if not self.levels:  # An identifier, whose spellings are as many as its rows.
            return np.where(texts.without_gaps().indices < 0, np.nan, UNSEEN)
        return texts.spread([self._code(text, texts.were_numbers) for text in texts.spellings])

    def _code(self, spelling: str, was_number: bool) -> float:
        if spelling in self.exact:
            return self.exact[spelling]
        label = _tidy(spelling)
        if label in self.exact:
            return self.exact[label]
        if is_missing(label):
            return np.nan
        key = fold(label)
        found = self._resembling.get(key) or self._resembling.get(_essence(key), [])
        if was_number and not found:  # Whatever read `01` as a number has lost its zeros.
            found = self._resembling.get(float(label), [])
        return found[0] if len(found) == 1 else UNSEEN

    @cached_property
    def _resembling(self) -> dict[str | float, list[int]]:
        codes: dict[str | float, list[int]] = defaultdict(list)
        for code, level in enumerate(self.levels):
            folded = fold(level)
            for key in {folded, _essence(folded), float(level) if level.isdecimal() else level}:
                codes[key].append(code)
        return codes


def _tidy(spelling: str) -> str:
    """One missing cell turns a column of whole-number codes into floats, so `1.0` is `1`."""
    label = clean_label(spelling)
    whole, point, decimals = label.partition(".")
    return whole if point and not decimals.strip("0") and _DECIMAL.fullmatch(label) else label


def _essence(key: str) -> str:
    """Take from a folded label a closing full stop, and the zeros that end a decimal."""
    return (key.rstrip("0") if "." in key and _DECIMAL.fullmatch(key) else key).rstrip(".")
