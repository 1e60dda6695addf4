"""How a file stores its table. A reader finds that out, and a writer needs it to give it back."""

import codecs
import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lattinet.errors import InputError


def _as_windows_does(error: UnicodeError) -> tuple[str | bytes, int]:
    """Python's tables lack the bytes that Windows leaves unassigned, and the euro sign in GBK."""
    assert isinstance(error, UnicodeDecodeError | UnicodeEncodeError)
    pairs = {"charmap": {code: chr(code) for code in range(0x80, 0xA0)}, "gbk": {0x80: "€"}}
    for byte, character in pairs.get(error.encoding.replace("gb18030", "gbk"), {}).items():
        if error.object[error.start] in (byte, character):
            is_decoding = isinstance(error, UnicodeDecodeError)
            return character if is_decoding else bytes([byte]), error.start + 1
    raise error


codecs.register_error("lattinet", _as_windows_does)


class Encoding(NamedTuple):
    """`name` is what the user is told. `bom` is the file's byte-order mark, if it has one."""

    name: str
    codec: codecs.CodecInfo
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Give text as this file would hold it."""
        try:
            return self.codec.encode(text, "lattinet")[0]
        except UnicodeEncodeError as error:
            raise InputError(
                f"{text[error.start]!r} cannot be written in {self.name}, the encoding of the "
                "data. Save the data as UTF-8, or write a .xlsx or .parquet file."
            ) from None


UTF8 = Encoding("UTF-8", codecs.lookup("utf-8"))


@dataclass(frozen=True)
class Dialect:
    """How a text file separates cells. `indent` counts the empty cells to the left of the table."""

    separator: str
    encoding: Encoding
    quote: str = '"'
    is_arff: bool = False
    indent: int = 0


@dataclass(frozen=True)
class Sheet:
    """A table's place in a workbook.

    `part` is the sheet's name in the archive `book`, and `indent` counts the columns to the left of
    the table. `merged` has ranges such as "A2:A5". A number with one of the `date_styles` is a date
    or a time, in days since the `epoch`.
    """

    book: bytes
    part: str
    indent: int
    merged: Sequence[str]
    date_styles: frozenset[int]
    epoch: datetime.datetime


class ParquetStorage(NamedTuple):
    """A Parquet file's codec, and whether its times are in the INT96 form of Spark and Hive."""

    compression: str = "snappy"
    has_int96: bool = False


class Nesting(NamedTuple):
    """Where a table lies in one JSON object: under the keys `prefix`, by row or by column.

    Rows go by their `labels`, or else by position. Columns go by name, unless `by_position`.
    """

    prefix: tuple[str, ...] = ()
    labels: Sequence[str] = ()
    by_column: bool = False
    by_position: bool = False

    def path(self, row: int, column: int, name: str) -> tuple[str | int, ...]:
        """The keys that lead to a cell."""
        keys = self.labels[row] if self.labels else row, column if self.by_position else name
        return self.prefix + (keys[::-1] if self.by_column else keys)
