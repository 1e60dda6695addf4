"""Opening a table of any format. A file's first bytes say which it is, whatever its name."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lattinet.errors import InputError
from lattinet.io.options import ReadOptions
from lattinet.io.tables.chunk import Source
from lattinet.io.tables.delimited import open_delimited
from lattinet.io.tables.typed import open_npy, open_parquet

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BINARY = (b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY")


@contextmanager
def open_source(path: str, options: ReadOptions) -> Iterator[tuple[Source, Callable[[], int]]]:
    """Yield the table at `path`, or on standard input for "-", and a count of the bytes read."""
    file = "standard input" if path == "-" else path
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        start = raw.peek(8)[:8]
        stream = raw
        if start.startswith(_BINARY) and not raw.seekable():
            stream = io.BytesIO(raw.read())
        try:
            yield _open(stream, start, file, options), raw.tell if raw.seekable() else lambda: 0
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{file} is damaged ({error}). Compress it again.") from None


def _open(stream: Any, start: bytes, file: str, options: ReadOptions) -> Source:
    if start.startswith(_OLD_EXCEL):
        raise InputError(
            f"{file} is an old .xls workbook, or one with a password. "
            "Save it as .xlsx with no password, or as CSV."
        )
    if start.startswith(_BINARY[0]):
        from lattinet.io.tables.workbook import open_workbook  # openpyxl is slow to import.

        return open_workbook(stream, file, options)
    if start.startswith(_BINARY[1]):
        return open_parquet(stream, file)
    if start.startswith(_BINARY[2]):
        return open_npy(stream, file)
    if start.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream, mode="rb")
    return open_delimited(stream, file, options)
