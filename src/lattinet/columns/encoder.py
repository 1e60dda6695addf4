"""The column encoder: from a user's table to one matrix of numbers, the same way every time."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from lattinet._base.validation import LARGEST, Rows, check_table, mismatched_width
from lattinet._spelling import Notation
from lattinet._text import listing
from lattinet.columns import times
from lattinet.columns.categories import UNSEEN, Lookup, Texts, TextsByColumn, learn_levels
from lattinet.columns.frames import Frame, open_frame
from lattinet.columns.parsing import Parsed
from lattinet.columns.schema import Feature, Kind, Schema
from lattinet.errors import InputError

# A warning needs a few rows, in a column whose history had under half this fraction of new values.
_MOSTLY_NEW, _FEWEST_NEW = 0.5, 5
_SAMPLE_ROWS = 2000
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
    texts: Mapping[int, Texts] = field(default_factory=dict)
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
        self.columns = Schema(each for each in features if each.kind not in times.CYCLES)
        self.sources = np.array([feature.source for feature in features])
        self._is_plain = all(each.is_plain for each in features) and not self.notation.missing
        self._calendar = self.features[len(self.columns) :]
        self._free_text = [at for at, each in enumerate(features) if each.kind == "text"]
        self._lookups = {
            at: Lookup(each.levels) for at, each in enumerate(features) if each.kind == "category"
        }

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
        texts = TextsByColumn(parsed.texts)
        columns = [
            _with_levels(each, texts[each.source]) if each.kind == "category" else each
            for each in parsed.schema
        ]
        draft = cls(columns, named=parsed.named, owner=owner, notation=notation)
        encoded = draft._coded(parsed, texts)
        columns = _with_ranges(columns, encoded.values)
        calendar = _calendar(columns, encoded.values)
        encoder = cls([*columns, *calendar], named=parsed.named, owner=owner, notation=notation)
        return encoder, encoder._coded(parsed, texts) if calendar else encoded

    def encode(self, X: Rows, *, lenient: bool = False) -> Encoded:
        """Match columns by name where there are names, and else by position."""
        parsed = X if isinstance(X, Parsed) else self._parse(open_frame(X), lenient)
        try:
            parsed = parsed.within(LARGEST) if lenient else parsed
            encoded = self._coded(parsed, TextsByColumn(parsed.texts))
        except OverflowError:  # Python's whole numbers have no limit.
            raise InputError("X has a number past the limit of 1e300. Correct it.") from None
        if not lenient and len(encoded.values) >= _FEWEST_NEW:
            self.warn_of_new_categories(encoded)
        return encoded

    def places(self, X: Rows, *, lenient: bool = False) -> list[int | None] | None:
        """Where each fitted column lies in `X`, or None if they go by position."""
        if not self.named:
            return None
        if isinstance(X, Parsed):
            X.require_all(lenient)
            return None
        return open_frame(X).places(self.columns.names, lenient)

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
        """Warn of each column in which most values are new, though few were in the fit."""
        values = encoded.values[:: len(encoded.values) // _SAMPLE_ROWS + 1]
        often_new = (values == UNSEEN).sum(axis=0) > _MOSTLY_NEW * (values == values).sum(axis=0)
        for index in np.flatnonzero(often_new).tolist():
            feature = self.features[index]
            if index not in self._lookups or 2 * feature.rare_share >= _MOSTLY_NEW:
                continue
            new = np.flatnonzero(encoded.values[:, index] == UNSEEN)
            if len(new) >= _FEWEST_NEW and index in encoded.texts:
                warnings.warn(
                    f"Most values of column {feature.name!r} are new to the model, such as "
                    f"{encoded.texts[index][new[0]]!r:.40}. See that it is written as it was for "
                    "the fit.",
                    stacklevel=2,
                )

    def _parse(self, frame: Frame, lenient: bool) -> Parsed:
        width = len(self.columns)
        places = frame.places(self.columns.names, lenient) if self.named else None
        if places is None and frame.width != width:
            raise mismatched_width(frame.width, width, self.owner)
        in_order = places is None or frame.names == self.columns.names
        if self._is_plain and in_order and (values := frame.matrix()) is not None:
            return Parsed(self.columns, self.named, values.T)
        return frame.parse(self.columns, places or range(width), self.notation, lenient)

    def _coded(self, parsed: Parsed, texts: TextsByColumn) -> Encoded:
        """Put the codes of the categories and the calendar among the numbers, and check them."""
        numbers, spelled = parsed.numbers, texts.columns
        if self.columns.spelled or self._calendar or not isinstance(numbers, np.ndarray):
            numbers = list(numbers)
            for index, lookup in self._lookups.items():
                if (column := spelled.get(index)) is not None:
                    numbers[index] = lookup.codes(column if type(column) is tuple else texts[index])
            for index in filter(spelled.__contains__, self._free_text):
                spelled[index] = texts[index].without_gaps()
                numbers[index] = np.where(texts[index].indices < 0, np.nan, 0)
            for each in self._calendar:
                numbers.append(times.CYCLES[each.kind].of(np.asarray(numbers[each.source])))
        values = np.asarray(numbers, np.float64).T
        names = self.columns.names if self.named else None
        table = check_table(values, missing=True, exact=False, columns=names)
        words = {index: np.flatnonzero(faults) for index, faults in parsed.faults.items()}
        return Encoded(table.values, texts, words, parsed.absent)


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
