"""The column encoder: from a user's table to one matrix of numbers, the same way every time."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from lattinet._base.validation import LARGEST, Rows, check_table, mismatched_width
from lattinet._spelling import Notation
from lattinet._text import listing
from lattinet.columns import times
from lattinet.columns.categories import UNSEEN, Lookup, Texts, as_texts, learn_levels
from lattinet.columns.frames import Frame, open_frame
from lattinet.columns.parsing import Parsed
from lattinet.columns.schema import Feature, Kind

# A warning needs a few rows, in a column whose history had under half this share of new values.
_MOSTLY_NEW, _FEWEST_NEW = 0.5, 5
_MANY_VALUES = 20  # A column with no levels and more values than this is worth a warning.


@dataclass(frozen=True)
class Encoded:
    """`values` is rows by features, in float64 with NaN for gaps. Never write to it.

    The rest is by column index. `texts` has the cells of each column of categories or of text. A
    lenient reading also gives the rows that have `words` among numbers or times, and the columns
    that are `absent`. Words are gaps in `values`, and are all that `texts` has of their column.
    After the fit, an infinity is such a word.
    """

    values: np.ndarray
    texts: dict[int, Texts] = field(default_factory=dict)
    words: dict[int, np.ndarray] = field(default_factory=dict)
    absent: tuple[int, ...] = ()


class Encoder:
    """The first `features` are the user's columns, in order. Calendar features follow them.

    It takes data frames, arrays and records, and the rows that a file's reader has `Parsed`.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        *,
        named: bool,
        owner: str,
        notation: Notation | None = None,
    ) -> None:
        self.features, self.named, self.owner = tuple(features), named, owner
        self.notation = notation or Notation()
        self.columns = tuple(each for each in features if each.kind not in times.CYCLES)
        self.sources = np.array([feature.source for feature in features])
        self._is_plain = all(each.is_plain for each in features) and not self.notation.missing

    @classmethod
    def fit(
        cls,
        X: Rows,
        owner: str,
        *,
        lenient: bool = False,
        supervised: bool = False,
        words: Sequence[str] = (),
        text: Sequence[str | int] | None = None,
    ) -> tuple[Self, Encoded]:
        """Learn the columns from all the rows, and encode those rows.

        `words` count as numbers. `text` names the columns that are free text whatever they hold,
        and is None for a model that takes no such column.
        """
        parsed, notation = X, Notation()
        if not isinstance(X, Parsed):
            parsed, notation = open_frame(X).infer(supervised, words, text, lenient)
        texts = {index: as_texts(column) for index, column in parsed.texts.items()}
        columns = [
            _with_levels(each, texts[each.source]) if each.kind == "category" else each
            for each in parsed.schema
        ]
        draft = cls(columns, named=parsed.named, owner=owner, notation=notation)
        encoded = draft._coded(parsed, texts)
        columns = _with_ranges(columns, encoded.values)
        calendar = _calendar(columns, encoded.values)
        encoder = cls([*columns, *calendar], named=parsed.named, owner=owner, notation=notation)
        return encoder, replace(encoded, values=_with_calendar(encoded.values, calendar))

    def encode(self, X: Rows, *, lenient: bool = False) -> Encoded:
        """Match columns by name where there are names, and else by position."""
        parsed = X if isinstance(X, Parsed) else self._parse(open_frame(X), lenient)
        if lenient:
            parsed = parsed.within(LARGEST)
        encoded = self._coded(parsed, {at: as_texts(each) for at, each in parsed.texts.items()})
        if not lenient:
            self.warn_of_new_categories(encoded)
        calendar = self.features[len(self.columns) :]
        return replace(encoded, values=_with_calendar(encoded.values, calendar))

    def places(self, X: Rows, *, lenient: bool = False) -> list[int | None] | None:
        """Where each fitted column lies in `X`, or None if they go by position."""
        if not self.named:
            return None
        if isinstance(X, Parsed):
            X.require_all(lenient)
            return None
        return open_frame(X).places([column.name for column in self.columns], lenient)

    def unused(self, encoded: Encoded) -> Iterator[tuple[str, str]]:
        """The columns that have too many values to keep any, each with a remedy if there is one."""
        for index, texts in encoded.texts.items():
            column = self.columns[index]
            if (
                column.kind == "category"
                and not column.levels
                and len(texts.spellings) > _MANY_VALUES
            ):
                serials = texts.were_numbers and not texts.declared
                yield column.name, " If these are measurements, give them as floats." * serials

    def warn_of_new_categories(self, encoded: Encoded) -> None:
        for index, texts in encoded.texts.items():
            feature, codes = self.columns[index], encoded.values[:, index]
            if feature.kind != "category" or 2 * feature.rare_share >= _MOSTLY_NEW:
                continue
            new = np.flatnonzero(codes == UNSEEN)
            if len(new) >= _FEWEST_NEW and len(new) > _MOSTLY_NEW * np.isfinite(codes).sum():
                warnings.warn(
                    f"Most values of column {feature.name!r} are new to the model, such as "
                    f"{texts[new[0]]!r:.40}. See that it is written as it was for the fit.",
                    stacklevel=2,
                )

    def _parse(self, frame: Frame, lenient: bool) -> Parsed:
        width, names = len(self.columns), [column.name for column in self.columns]
        places = frame.places(names, lenient) if self.named else None
        if places is None and frame.width != width:
            raise mismatched_width(frame.width, width, self.owner)
        in_order = places is None or (places == list(range(frame.width)) and frame.width == width)
        if self._is_plain and in_order and (values := frame.matrix()) is not None:
            return Parsed(self.columns, self.named, values)
        return frame.parse(self.columns, places or range(width), self.notation, lenient)

    def _coded(self, parsed: Parsed, texts: dict[int, Texts]) -> Encoded:
        """Put the codes of the categories among the numbers, and check them all."""
        values = parsed.values
        if spelled := [at for at in texts if self.columns[at].is_spelled]:
            values = np.array(values, order="F")
        for index in spelled:
            if self.columns[index].kind == "text":
                texts[index] = texts[index].without_gaps()
                values[:, index] = np.where(texts[index].indices < 0, np.nan, 0)
            else:
                values[:, index] = self._lookups[index].codes(texts[index])
        names = [column.name for column in self.columns] if self.named else None
        table = check_table(values, missing=True, exact=False, columns=names)
        words = {index: np.flatnonzero(faults) for index, faults in parsed.faults.items()}
        return Encoded(table.values, texts, words, parsed.absent)

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(column.levels) for column in self.columns]


def _with_levels(feature: Feature, texts: Texts) -> Feature:
    levels, joined = learn_levels(texts)
    if joined:
        pairs = listing((f"{rare!r:.40} as {usual!r:.40}" for rare, usual in joined), 3)
        warnings.warn(f"Column {feature.name!r}: read {pairs}.", stacklevel=2)
    return replace(feature, levels=tuple(levels))


def _with_ranges(columns: Sequence[Feature], values: np.ndarray) -> list[Feature]:
    features = []
    for column, low, high in zip(
        columns, _reduced(np.fmin, values), _reduced(np.fmax, values), strict=True
    ):
        share, codes = 0.0, values[:, column.source]
        if column.kind == "category" and low == UNSEEN:
            share = float((codes == UNSEEN).sum() / np.isfinite(codes).sum())
        features.append(replace(column, low=low, high=high, rare_share=share))
    return features


def _reduced(extreme: np.ufunc, values: np.ndarray) -> list[float]:
    """Reduce each column. NumPy is slow on short rows, so many are first laid end to end."""
    n_whole, width = len(values) // 64 * 64, values.shape[1]
    if n_whole:
        folded = extreme.reduce(values[:n_whole].reshape(-1, 64 * width)).reshape(64, width)
        values = np.vstack([folded, values[n_whole:]])
    return extreme.reduce(values).tolist()


def _calendar(features: Sequence[Feature], values: np.ndarray) -> list[Feature]:
    """The cycles that each time column has gone through, and in which it varies."""
    calendar = []
    for time in (feature for feature in features if feature.is_date):
        monthly = times.are_months(values[:, time.source])
        for kind, cycle in times.CYCLES.items():
            if time.high - time.low >= cycle.span and not (kind == "weekday" and monthly):
                name, cells = f"the {kind} of {time.name}", cycle.of(values[:, time.source])
                low, high = float(np.nanmin(cells)), float(np.nanmax(cells))
                calendar.append(Feature(name, time.source, cast(Kind, kind), low=low, high=high))
    return [feature for feature in calendar if feature.low < feature.high]


def _with_calendar(values: np.ndarray, calendar: Sequence[Feature]) -> np.ndarray:
    cycles = [times.CYCLES[each.kind].of(values[:, each.source]) for each in calendar]
    return np.column_stack([values, *cycles]) if cycles else values
