"""Opening a table of any format. A file's first bytes say which it is, whatever its name."""

import io
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, cast
from urllib.parse import unquote

import pyarrow as pa

from lattinet.errors import InputError
from lattinet.io.options import ReadOptions
from lattinet.io.tables.chunk import Chunk, Source
from lattinet.io.tables.formats import packing
from lattinet.io.tables.formats.arff import is_arff, open_arff
from lattinet.io.tables.formats.decoding import Lines
from lattinet.io.tables.formats.delimited import open_delimited
from lattinet.io.tables.formats.records import is_json, open_json
from lattinet.io.tables.formats.typed import open_npy, open_parquet

_ZIP, PARQUET, _NPY = b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY"
# How the formats that are not read start, with what to say of each.
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": (
        "an old .xls workbook, or one with a password. Save it as .xlsx with no password, or as CSV"
    ),
    rb"ARROW1\0\0|FEA1\0": "an Arrow or Feather file. Save it as Parquet",
    rb"(?s).{257}ustar(\0| +\0)": "a tar archive. Unpack it, and give the table's own file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|\?xml|html|table)[\s>]": (
        "HTML or XML. Save its table as CSV or .xlsx"
    ),
}


@contextmanager
def open_source(path: str, options: ReadOptions) -> Iterator[tuple[Source, Callable[[], int]]]:
    """Yield the table at `path`, or on standard input for "-", and a count of the bytes read."""
    file = "standard input" if path == "-" else path
    with ExitStack() as stack:
        opened = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        raw = cast(io.BufferedReader, opened)
        # On Windows a pipe claims to be seekable, so only a regular file is believed.
        regular = raw if path != "-" and Path(path).is_file() else None
        stream, position = (raw, raw.tell) if regular else packing.counted(raw)
        for method in packing.METHODS.values():
            if re.match(method.signature, stream.peek()):
                stream, regular = packing.unpack(stream, method, file, position), None
                break
        source = _open(stream, regular, file, options, stack)
        source.missing += options.missing
        yield _with_keys(source, path, options.partition_keys), position


def _open(
    stream: io.BufferedReader,
    regular: IO[bytes] | None,
    file: str,
    options: ReadOptions,
    stack: ExitStack,
    in_archive: bool = False,
) -> Source:
    start = stream.peek()
    for signature, verdict in _REFUSED.items():
        if re.match(signature, start):
            raise InputError(f"{file} is {verdict}.")
    if not start.startswith((_ZIP, PARQUET, _NPY)):
        lines = Lines(stream, options.encoding, file)
        opener = open_json if is_json(lines.head) else open_arff if is_arff(lines.head) else None
        return (opener or open_delimited)(lines, options)
    if regular is None:  # These formats are read from their end.
        regular = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, regular)
    if start.startswith(PARQUET):
        return open_parquet(regular, file)
    if start.startswith(_NPY):
        return open_npy(regular, file)
    try:
        archive = zipfile.ZipFile(regular)
        if any(name.endswith("workbook.xml") for name in archive.namelist()):
            from lattinet.io.tables.formats.workbook import open_workbook  # Slow to import.

            return open_workbook(regular, archive, file, options)
        if in_archive:
            raise InputError(f"{file} holds another archive. Unpack it, and give the table itself.")
        stream, name = packing.open_member(archive, file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{file} is damaged ({error}). Save it again.") from None
    source = _open(stream, None, file, options, stack, in_archive=True)
    source.notes.append(f"from {name}")
    return source


def _with_keys(source: Source, path: str, keys: tuple[str, ...]) -> Source:
    """Add the columns whose values stand in the names of folders, as Hive and Spark write them."""
    parts = (part.partition("=") for part in Path(path).parent.parts)
    folders = {unquote(key): unquote(value) for key, _, value in parts}
    values = {key: _key(folders.get(key)) for key in keys if key not in source.names}
    if not values:
        return source
    names = [*source.names, *values]

    def widened(chunk: Chunk) -> Chunk:
        own = list(map(chunk.column, range(len(chunk.names))))
        added, stored = [pa.repeat(value, len(chunk)) for value in values.values()], chunk.stored
        for key, column in zip(values, added, strict=True):
            stored = None if stored is None else stored.append_column(key, column)
        return replace(chunk, names=names, cells=own + added, stored=stored)

    fields = [*source.fields, *values] if source.fields else ()
    return replace(source, names=names, fields=fields, chunks=map(widened, source.chunks))


def _key(text: str | None) -> int | str | None:
    if text is None or text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,14}", text) else text
