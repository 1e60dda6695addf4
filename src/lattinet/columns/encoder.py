"""The column encoder: from a user's table to one matrix of numbers, the same way every time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, cast

import narwhals.stable.v2 as nw
import numpy as np

from lattinet._base.validation import (
    LARGEST,
    Rows,
    check_table,
    column_names,
    is_plain_frame,
    mismatched_names,
    mismatched_width,
)
from lattinet._spelling import fold, is_missing, trim
from lattinet._text import number
from lattinet.columns import times
from lattinet.columns.categories import UNSEEN, Lookup, Texts
from lattinet.columns.frames import Column, Times, as_texts, parse_numbers, split_columns
from lattinet.columns.inference import Reading, infer, serial_numbers
from lattinet.errors import CellError, InputError

Kind = Literal["number", "category", "time", "month", "weekday", "hour"]

# A warning needs a few rows, in a column whose history had under half this share of new values.
_MOSTLY_NEW, _FEWEST_NEW = 0.5, 5


@dataclass(frozen=True)
class Feature:
    """One column of the encoded matrix, made from the user's column at index `source`.

    A "category" holds an index into `levels`, or `UNSEEN`. A "time" holds seconds since 1970, and
    `form` is how its text is written. A "month" counts from January as 0, and a "weekday" from
    Monday. `low` and `high` are the extremes over all fitted rows, or NaN if it had no values.
    `rare_share` is the share of a category's fitted values that were `UNSEEN`.
    """

    name: str
    source: int
    kind: Kind
    levels: tuple[str, ...] = ()
    form: str | None = None
    low: float = -np.inf
    high: float = np.inf
    rare_share: float = 0.0

    def show(self, value: float, digits: int = 6) -> str:
        """An encoded value, as the user would write it."""
        if value != value:
            return "missing"
        if self.kind == "category":
            return self.levels[int(value)] if value >= 0 else "a rare or new value"
        if self.kind == "time":
            return times.show(value, str(self.form))
        names = {"month": times.MONTHS, "weekday": times.WEEKDAYS}.get(self.kind)
        return names[round(min(max(value, 0), len(names) - 1))] if names else number(value, digits)


@dataclass(frozen=True)
class Encoded:
    """`values` is rows by features, in float64 with NaN for gaps. Never write to it.

    The rest is by column index. `texts` has each column that came as text or is of categories.
    A lenient reading also gives the rows that have `words` among numbers or times, which are gaps
    in `values`, and the columns that are `absent`. After the fit, an infinity is such a word.
    """

    values: np.ndarray
    texts: dict[int, Texts] = field(default_factory=dict)
    words: dict[int, np.ndarray] = field(default_factory=dict)
    absent: tuple[int, ...] = ()


class Encoder:
    """The first `features` are the user's columns, in order. Calendar features follow them."""

    def __init__(self, features: Sequence[Feature], *, named: bool, owner: str) -> None:
        self.features, self.named, self.owner = tuple(features), named, owner
        self.columns = tuple(each for each in features if each.kind not in times.CYCLES)
        self.sources = np.array([feature.source for feature in features])
        self._all_numbers = all(feature.kind == "number" for feature in features)

    @classmethod
    def fit(
        cls, X: Rows, owner: str, *, lenient: bool = False, supervised: bool = False
    ) -> tuple[Self, Encoded]:
        """Learn the columns from all the rows, and encode those rows."""
        given = column_names(X)
        serials = serial_numbers(X, given) if supervised and given and _is_table(X) else []
        columns = None if _is_plain(X) and not serials else split_columns(X)
        if columns is None:
            encoded = Encoded(check_table(X, missing=True, exact=False).values)
        width = encoded.values.shape[1] if columns is None else len(columns)
        names = given or [f"x{index}" for index in range(width)]
        readings = [Reading("number")] * width
        if columns is not None:
            readings = [infer(name, column) for name, column in zip(names, columns, strict=True)]
            for index in serials:
                readings[index] = Reading("category")  # With no levels, every value is `UNSEEN`.
            draft = cls(_features(names, readings), named=bool(given), owner=owner)
            encoded = draft._convert(dict(enumerate(columns)), len(X), lenient)
        features = _features(names, readings, encoded.values)
        _refuse_merged_numbers(X, features, encoded.values, bool(given))
        if calendar := _calendar(features, encoded.values):
            encoded = replace(encoded, values=_with_calendar(encoded.values, calendar))
        return cls([*features, *calendar], named=bool(given), owner=owner), encoded

    def encode(self, X: Rows, *, lenient: bool = False) -> Encoded:
        """Match columns by name where there are names, and else by position."""
        places = self.places(X, lenient=lenient)
        in_order = places is None or places == list(range(len(column_names(X) or ())))
        width = len(self.columns)
        if in_order and (places is None or len(places) == width) and self._reads_plainly(X):
            try:
                values = check_table(X, missing=True, exact=False).values
            except CellError:
                if not (lenient and _is_table(X)) or np.iscomplexobj(X):
                    raise
            else:
                if values.shape[1] != width:
                    raise mismatched_width(values.shape[1], width, self.owner)
                return Encoded(values)
        if places is None:
            columns = dict(enumerate(split_columns(X)))
            if len(columns) != width:
                raise mismatched_width(len(columns), width, self.owner)
        else:
            found = {index: place for index, place in enumerate(places) if place is not None}
            columns = dict(zip(found, split_columns(X, list(found.values())), strict=True))
        if lenient:
            columns = {
                at: _spelled_if_unfit(each, self.columns[at]) for at, each in columns.items()
            }
        encoded = self._convert(columns, len(X), lenient, LARGEST if lenient else None)
        if not lenient:
            self.warn_of_new_categories(encoded)
        return replace(encoded, values=_with_calendar(encoded.values, self.features[width:]))

    def places(self, X: Rows, *, lenient: bool = False) -> list[int | None] | None:
        """Where each fitted column lies in `X`, or None if they go by position."""
        given = column_names(X)
        if not (given and self.named):
            return None
        wanted = [column.name for column in self.columns]
        exact = {name: place for place, name in enumerate(given)}
        spare = [(fold(name), exact[name]) for name in exact.keys() - set(wanted)]
        places: list[int | None] = []
        for name in wanted:
            alike = (
                [exact[name]] if name in exact else [at for key, at in spare if key == fold(name)]
            )
            places.append(alike[0] if len(alike) == 1 else None)
        if None in places and (not lenient or set(places) == {None}):
            raise mismatched_names(given, wanted)
        return places

    def _reads_plainly(self, X: Rows) -> bool:
        """Whether `check_table` can take `X` whole, or is the one to refuse it."""
        if self._all_numbers:
            return _is_plain(X)
        return not _is_table(X)

    def _convert(
        self, columns: dict[int, Column], n_rows: int, lenient: bool, largest: float | None = None
    ) -> Encoded:
        """Text that spells a number beyond `largest` is a word, if that is given."""
        # Filled a column at a time, and then turned once.
        values = np.full((len(self.columns), n_rows), np.nan)
        texts: dict[int, Texts] = {}
        words: dict[int, np.ndarray] = {}
        for index, column in columns.items():
            feature = self.columns[index]
            if feature.kind == "category":
                texts[index] = as_texts(column)
                values[index] = self._lookups[index].codes(texts[index])
            elif isinstance(column, Texts):
                texts[index] = column
                values[index], faulty = _parse(column, feature, largest)
                if len(faulty) and not lenient:
                    raise self._not_a_number(feature, int(faulty[0]), column)
                words |= {index: faulty} if len(faulty) else {}
            elif isinstance(column, Times) == (feature.kind == "time") or _is_empty(column):
                values[index] = column.seconds if isinstance(column, Times) else column
            else:
                raise InputError(
                    f"Column {feature.name!r} held {feature.kind}s when the model was fitted, and "
                    "now does not. Give it in the same form."
                )
        names = [column.name for column in self.columns] if self.named else None
        table = check_table(values.T, missing=True, exact=False, columns=names)
        absent = tuple(index for index in range(len(self.columns)) if index not in columns)
        return Encoded(table.values, texts, words, absent)

    def _not_a_number(self, feature: Feature, row: int, texts: Texts) -> CellError:
        problem = "is not a number. Correct it, drop the column, or declare it as categories."
        if feature.kind == "time":
            problem = "is not a date or time in the form of the fitted ones. Correct it."
        label = feature.name if self.named else feature.source
        return CellError(row, label, f"{str(texts[row])[:40]!r} {problem}")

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

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(column.levels) for column in self.columns]


def _is_table(X: Rows) -> bool:
    if nw.dependencies.is_into_dataframe(X):
        return bool(len(X) and len(X.columns))
    return (
        isinstance(X, np.ndarray | list | tuple) and np.asarray(X, object).ndim == 2 and len(X) > 0
    )


def _is_plain(X: Rows) -> bool:
    """Whether `X` has nothing but numbers, or is no table at all."""
    if nw.dependencies.is_into_dataframe(X):
        return not _is_table(X) or is_plain_frame(X)
    if isinstance(X, np.ndarray) and X.dtype.kind not in "OUT":
        return True
    return not _is_table(X) or not any(isinstance(cell, str) for cell in np.asarray(X, object).flat)


def _is_empty(column: np.ndarray | Times) -> bool:
    return bool(np.isnan(column.seconds if isinstance(column, Times) else column).all())


def _spelled_if_unfit(column: Column, feature: Feature) -> Column:
    """Spell out a column with infinities, or of the wrong kind, so that they count as words."""
    if feature.kind == "category" or isinstance(column, Texts):
        return column
    unfit = isinstance(column, Times) != (feature.kind == "time")
    wild = isinstance(column, np.ndarray) and (np.abs(column, dtype=float) > LARGEST).any()
    return as_texts(column) if unfit or wild else column


def _parse(texts: Texts, feature: Feature, largest: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's number or time, and the rows that have a word in its place."""
    if feature.kind == "number":
        parsed, words = parse_numbers(texts.spellings)
        if largest is not None:
            words |= np.abs(parsed) > largest
            parsed[words] = np.nan
    else:
        spellings = list(map(trim, texts.spellings))
        parsed = times.parse(spellings, str(feature.form))
        if np.isnan(parsed).any():  # The same dates, saved again by another program.
            parsed = np.where(np.isnan(parsed), times.parse(spellings, times.ISO), parsed)
        words = np.isnan(parsed)
        words[words] = [not is_missing(spellings[index]) for index in np.flatnonzero(words)]
    return texts.spread(parsed), np.flatnonzero(np.append(words, False)[texts.indices])


def _features(
    names: Sequence[str], readings: Sequence[Reading], values: np.ndarray | None = None
) -> list[Feature]:
    """A feature for each column, with its range once there are encoded `values`."""
    values = np.zeros((1, len(names))) if values is None else values
    lows, highs = _reduced(np.fmin, values), _reduced(np.fmax, values)
    features = []
    for index, (kind, levels, form) in enumerate(readings):
        share = 0.0
        if kind == "category" and lows[index] == UNSEEN:
            share = float((values[:, index] == UNSEEN).sum() / np.isfinite(values[:, index]).sum())
        low, high = lows[index], highs[index]
        features.append(Feature(names[index], index, kind, levels, form, low, high, share))
    return features


def _reduced(extreme: np.ufunc, values: np.ndarray) -> list[float]:
    """Reduce each column. NumPy is slow on short rows, so many are first laid end to end."""
    n_whole, width = len(values) // 64 * 64, values.shape[1]
    if n_whole:
        folded = extreme.reduce(values[:n_whole].reshape(-1, 64 * width)).reshape(64, width)
        values = np.vstack([folded, values[n_whole:]])
    return extreme.reduce(values).tolist()


def _refuse_merged_numbers(
    X: Rows, features: Sequence[Feature], values: np.ndarray, named: bool
) -> None:
    """Floats round whole numbers above 2^53, which does harm where two then become one."""
    for feature in features:
        if feature.kind == "number" and max(-feature.low, feature.high) >= 2**53:
            is_frame = nw.dependencies.is_into_dataframe(X)
            column = split_columns(X, [feature.source])[0 if is_frame else feature.source]
            rounded = as_texts(values[:, feature.source])
            if len(as_texts(column).spellings) > len(rounded.spellings):
                raise InputError(
                    f"Column {feature.name if named else feature.source!r} holds whole numbers "
                    "above 2^53 that a float cannot tell apart. Drop it if it is an identifier, "
                    "declare it as categories, or subtract its least value."
                )


def _calendar(features: Sequence[Feature], values: np.ndarray) -> list[Feature]:
    """The cycles that each time column has gone through, and in which it varies."""
    calendar = []
    for time in (feature for feature in features if feature.kind == "time"):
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
