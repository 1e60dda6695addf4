"""How people spell numbers and gaps, and columns as text. Each pattern suits Python and Arrow."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from types import NoneType
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._spelling import MISSING, PADDING, is_absent, trim

BOOLEANS = ("false", "true")
# From here on, a float64 no longer holds every whole number.
LONG = 2.0**53
TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

# A column's cells. NumPy's numbers and a tuple of Python's values stay as they are until something
# needs them in Arrow, since for a few rows the conversion costs more than all the rest.
Cells: TypeAlias = np.ndarray | tuple | pa.Array
# Numbers for every row. In a tuple, None is a gap.
Vector: TypeAlias = np.ndarray | Sequence[float | None]
NUMBER_TYPES = frozenset({float, int, bool, NoneType, np.float64, np.float32, np.int64, np.int32})


def _spelled_with(mark: str, grouping: str) -> str:
    plain = rf"(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?"
    groups = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    groups += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""  # India's 1,23,456.
    grouped = rf"(?:{groups})(?:[{mark}]\d*)?"
    return rf"[+-]?(?:{plain}|{grouped}|inf|infinity)"


# The patterns are for text in lower case.
WITH_POINT = _spelled_with(".", ",")
WITH_COMMA = _spelled_with(",", ".")
SHEET_ERROR = r"#(?:div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|##+)"
# Any three letters would take in part numbers, such as SKU 123, so the codes are listed.
CURRENCY = (
    r"[a-z]{0,3}[$£¥]|[€₹₩₽₺₪₫฿₦₱₴]|rs\.?|kr\.?|fr\.|rp|usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|inr"
    "|krw|brl|mxn|rub|zar|sek|nok|dkk|pln|czk|huf|hkd|sgd|twd|idr|thb|myr|php|aed|ils|try|ngn|kes"
)
# Ranges for a character class. Python has no `\pL`, and Arrow takes a millisecond to compile it.
LETTERS = "A-Za-zªµºÀ-ÖØ-öø-\u1fff\u2126\u212a\u212b\u2113\u3040-\u31ff\u3400-\ud7ff"
_COMPLEX = rf"\(?(?:{WITH_POINT} ?[+-] ?[\d.e+-]+[ij]|[+-]?[\d.]+j)\)?"
_AMOUNT = rf"(?:{WITH_POINT}|{WITH_COMMA})"
_PRICE_OR_PERCENT = rf"[(+-]?(?:(?:{CURRENCY}) ?\(?{_AMOUNT}|{_AMOUNT} ?(?:{CURRENCY}|%))\)?"
NUMBER = rf"{WITH_POINT}|{WITH_COMMA}|{_COMPLEX}|{SHEET_ERROR}|{_PRICE_OR_PERCENT}"

# Not NFKC, which would read 10³ as 103.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2019\xa0\u2009\u202f\u3000\uffe5", "-'    ¥"
)
_NUMBER = re.compile(NUMBER)
_FEW_CELLS = 200
_ASCII_PADDING = PADDING.encode("ascii", "ignore")
_TO_FLOATS = pc.CastOptions.unsafe(pa.float64())
_RUNS = 10  # A sorted file shows only one kind of row in any one run.
_LONGEST_NUMBER = 100  # Spares the pattern a long text.


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is meant as a number, in any convention."""
    if len(cell) >= _LONGEST_NUMBER:
        return False
    return bool(_NUMBER.fullmatch((cell if cell.isascii() else cell.translate(_TO_ASCII)).lower()))


def is_numeric(kind: pa.DataType) -> bool:
    """Whether an Arrow type casts straight to float64."""
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    return kind != pa.string() and any(test(kind) for test in kinds)


def has_numbers(column: pa.Array) -> bool:
    """Whether `floats` takes a column as it is."""
    return is_numeric(column.type) or pa.types.is_duration(column.type)


def as_numbers(column: Cells) -> Vector | None:
    """A column's values if they are numbers already, and None if they must be read as text."""
    if isinstance(column, tuple) and NUMBER_TYPES.issuperset(map(type, column)):
        return column
    if isinstance(column, np.ndarray | pa.StringArray):
        return column if isinstance(column, np.ndarray) else None
    return floats(column) if has_numbers(column := decoded(column)) else None


def floats(column: pa.Array) -> np.ndarray:
    """Numbers, or their plain text, as float64 with NaN for null. Durations are in seconds."""
    if pa.types.is_integer(column.type):  # NumPy's cast has far less overhead than Arrow's.
        return column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if pa.types.is_duration(column.type):
        return floats(column.view(pa.int64())) / TICKS_PER_SECOND[column.type.unit]
    return pc.call_function("cast", [column], _TO_FLOATS).to_numpy(zero_copy_only=False)


def characters(text: pa.Array) -> bytes:
    """All the cells end to end. A search of these takes a fraction of one of Arrow's kernels."""
    _, offsets, data = text.buffers()
    if data is None or not len(text):
        return b""
    kind = np.int64 if isinstance(text, pa.LargeStringArray) else np.int32
    ends = np.frombuffer(offsets, kind, text.offset + len(text) + 1)
    return data[ends[text.offset] : ends[-1]].to_pybytes()


def holds_any(data: bytes, wanted: bytes) -> bool:
    """Whether any of the `wanted` bytes occurs."""
    return any(map(data.__contains__, wanted))


def trimmed(text: pa.Array) -> pa.Array:
    """Take the padding off every cell."""
    if not (data := characters(text)).isascii():
        return pc.utf8_trim(text, PADDING)
    return pc.ascii_trim(text, _ASCII_PADDING) if holds_any(data, _ASCII_PADDING) else text


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Mark the cells that `pattern` matches whole."""
    if (found := _match_in_python(text, pattern)) is not None:
        return np.array([each is not None for each in found], bool)
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def extract(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of a `pattern` that is anchored at both ends, or null where it fails."""
    if (found := _match_in_python(text, pattern)) is not None:
        return {
            name: pa.array([each and (each[name] or "") for each in found], pa.string())
            for name in re.compile(pattern, re.ASCII).groupindex
        }
    groups = pc.extract_regex(text, pattern)
    return dict(zip(groups.type.names, groups.flatten(), strict=True))


def _match_in_python(text: pa.Array, pattern: str) -> list[re.Match | None] | None:
    """Match a few short cells, for which Arrow would spend its time compiling the pattern."""
    if len(text) > _FEW_CELLS or r"\p" in pattern:  # Python has no Unicode classes.
        return None
    values, match = text.to_pylist(), re.compile(pattern, re.ASCII).fullmatch
    if max(map(len, filter(None, values)), default=0) >= _LONGEST_NUMBER:  # It may backtrack.
        return None
    return [None if value is None else match(value) for value in values]


def mask(flags: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with null as False."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def indices(coded: pa.DictionaryArray) -> np.ndarray:
    """Each row's place in the dictionary, or -1 for null."""
    places = coded.indices
    if places.null_count:
        places = places.cast(pa.int64()).fill_null(-1)
    return places.to_numpy().astype(np.intp, copy=False)


def narrowed(text: pa.Array) -> pa.Array:
    """Trim, and turn full-width characters and typographic signs into plain ones."""
    text = trimmed(text)
    if characters(text).isascii():
        return text
    wide = mask(pc.invert(pc.string_is_ascii(text)))
    odd = text.filter(wide)
    present = set(characters(odd).decode())
    for code in _TO_ASCII.keys() & map(ord, present):
        odd = pc.replace_substring(odd, chr(code), chr(_TO_ASCII[code]))
    return pc.replace_with_mask(text, wide, odd)


def tidy_numbers(text: pa.Array) -> pa.Array:
    """Narrow the text, lower its case, and make missing values null."""
    text = pc.ascii_lower(narrowed(text))
    is_gap = pc.is_in(text, options=_gaps())
    return pc.if_else(is_gap, pa.NA, text) if is_gap.true_count else text


@cache
def _gaps() -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(sorted(MISSING)))


def without_markers(column: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Make gaps of the cells that hold one of the `markers`. -999 stands for -999.0 too."""
    if pa.types.is_floating(column.type):  # In the column's own precision.
        numbers = [float(each) for each in markers if re.fullmatch(r"-?\d+\.?\d*(e.?\d+)?", each)]
        return pc.if_else(pc.is_in(column, pa.array(numbers).cast(column.type)), None, column)
    patterns = [
        re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", marker)
        + (r"(?:[.,]0+)?" if re.fullmatch(r"-?\d+", marker) else "")
        for marker in map(trim, markers)
    ]
    marked = matches(trimmed(as_text(column)), f"(?i:{'|'.join(patterns)})")
    return pc.if_else(marked, None, column) if marked.any() else column


def as_arrow(values: Cells) -> pa.Array:
    """Any column in Arrow. NaN becomes null, and complex numbers become text."""
    if not isinstance(values, np.ndarray):
        return _from_values(values) if isinstance(values, tuple) else values
    if values.dtype.kind == "c":
        return pa.array([None if cell != cell else str(cell) for cell in values.tolist()], "str")
    # NumPy finds that there is no NaN several times as fast as Arrow does.
    return pa.array(values, from_pandas=values.dtype.kind != "f" or bool(np.isnan(values).any()))


def _from_values(values: Sequence[object]) -> pa.Array:
    """A column of Python's values. One that has several types becomes text."""
    values = [None if is_absent(value) else value for value in values]
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        if not pa.types.is_nested((column := pa.array(values)).type):
            return from_arrow(column)
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def from_arrow(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Narrow Arrow's many types to text, numbers and times, or a dictionary of one of those."""
    column = whole(column)
    kind = column.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(column.indices, from_arrow(column.dictionary))
    if pa.types.is_decimal(kind):  # Through text, which rounds to the nearest float.
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    return column if pa.types.is_temporal(kind) or is_numeric(kind) else as_text(column)


def spell(cell: object) -> str:
    """One value as text, in which a whole number has no decimals."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 1e300:
        return str(int(cell))
    text = "" if cell is None else str(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()  # Lone surrogates.


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text. Numbers get the fewest digits that give back the same value."""
    if isinstance(column, pa.StringArray):
        return column
    if pa.types.is_duration(column.type):
        return as_clock(floats(column))
    if pa.types.is_floating(column.type):
        # float32 is widened, so that the text holds the value that a model sees.
        values = floats(column)
        text = as_arrow(values).cast(pa.string())
        # Arrow gives long whole numbers an exponent.
        if (long := np.abs(values) >= 1e9).any():
            long &= (np.abs(values) < 2**63) & (values == np.trunc(values))
            digits = pa.array(values[long].astype(np.int64)).cast(pa.string())
            text = pc.replace_with_mask(text, pa.array(long), digits)
        return text
    if pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+\b", "")
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, records and raw bytes.
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], "str")


def as_integers(column: pa.Array) -> pa.Array | None:
    """A column of whole numbers as integers, which stay exact above 2^53. None for any other."""
    try:
        return tidy_numbers(as_text(column)).cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def decoded(column: Cells) -> pa.Array:
    """A column's values in Arrow, with no dictionary."""
    column = as_arrow(column)
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def as_clock(seconds: np.ndarray) -> pa.Array:
    """Durations as hours, minutes and seconds: 26:03:04.5. A bare number would not say its unit."""
    secs, micro = np.divmod(np.rint(1e6 * abs(np.nan_to_num(seconds))).astype(np.int64), 10**6)
    hours, *parts = (
        pc.utf8_lpad(pa.array(part).cast(pa.string()), width, "0")
        for part, width in ((secs // 3600, 1), (secs // 60 % 60, 2), (secs % 60, 2), (micro, 6))
    )
    sign = pa.array(np.where(seconds < 0, "-", ""), mask=np.isnan(seconds))
    text = pc.binary_join_element_wise(sign, hours, ":", parts[0], ":", parts[1], ".", parts[2], "")
    return pc.utf8_rtrim(pc.utf8_rtrim(text, "0"), ".")


def sample(column: pa.Array | pa.ChunkedArray, size: int) -> pa.Array:
    """About `size` of a column's values, in runs from its start to its end."""
    column = column.drop_null() if column.null_count else column
    if len(column) <= size:
        return whole(column)
    starts, rows = _runs(len(column), size // _RUNS)
    if isinstance(column, pa.Array):
        return pc.call_function("array_take", [column, rows])
    return pa.concat_arrays([whole(column.slice(at, size // _RUNS)) for at in starts])


@lru_cache(16)
def _runs(n_rows: int, length: int) -> tuple[list[int], pa.Array]:
    """The first row of each run in a sample, and all of their rows."""
    starts = np.linspace(0, n_rows - length, _RUNS, dtype=int)
    return starts.tolist(), pa.array(np.add.outer(starts, np.arange(length)).ravel())


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def common_type(kinds: Collection[pa.DataType]) -> pa.DataType:
    """The type for a column whose stretches have these types."""
    kinds = set(kinds) - {pa.null()} or {pa.null()}
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(map(pa.types.is_integer, kinds)) and pa.uint64() not in kinds:
        return pa.int64()
    if all(is_numeric(kind) or pa.types.is_decimal(kind) for kind in kinds):
        return pa.float64()
    if all(map(pa.types.is_duration, kinds)):
        return max(kinds, key=lambda kind: TICKS_PER_SECOND[kind.unit])
    if all(pa.types.is_date(kind) or getattr(kind, "tz", "") is None for kind in kinds):
        return pa.timestamp("us")
    return pa.string()


def converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast to a type that `common_type` gave."""
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return as_text(column) if kind == pa.string() else column.cast(kind, safe=False)


def end_to_end(stretches: Sequence[pa.Array]) -> pa.Array:
    """Join stretches of one column, whose types may differ."""
    return whole(chained(stretches))


def chained(stretches: Sequence[pa.Array]) -> pa.Array | pa.ChunkedArray:
    """Do as `end_to_end`, but leave the stretches where they lie."""
    if len(stretches) == 1:
        return stretches[0]
    filled = [each.type for each in stretches if each.null_count < len(each)]
    kind = common_type(filled or [stretches[0].type])
    return pa.chunked_array([converted(each, kind) for each in stretches], kind)
