"""Results, and tables given back with some cells changed, in any of the formats that are read."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from lattinet.errors import InputError
from lattinet.io.files import replacing
from lattinet.io.tables.formats.packing import METHODS
from lattinet.io.tables.writer.base import Column, TableWriter
from lattinet.io.tables.writer.delimited import DelimitedWriter
from lattinet.io.tables.writer.records import JsonWriter
from lattinet.io.tables.writer.typed import NpyWriter, ParquetWriter

__all__ = ["Column", "TableWriter", "names_a_table", "open_writer"]

_NOT_WRITTEN = (".xls", ".ods", ".npz", ".zip", ".png")
# Any other ending is written as delimited text, but does not say that a table is meant.
_TABLES = (
    *(".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".npy"),
    *(".json", ".jsonl", ".ndjson", *METHODS),
)


def names_a_table(path: Path | None) -> bool:
    """Whether an output is meant as a table, where it could also be a folder or an image."""
    if path is None or str(path) == "-":
        return True
    return path.suffix.lower() in _TABLES and not path.is_dir()


@contextmanager
def open_writer(path: Path | None) -> Iterator[TableWriter]:
    """Yield a writer for the format that `path` ends in, or for text on standard output."""
    with ExitStack() as stack:
        if path is None or str(path) == "-":
            writer: TableWriter = DelimitedWriter(sys.stdout.buffer, None)
        else:
            writer = _file_writer(path, stack)
        with writer.cleanup:
            yield writer
            writer.finish()
        writer.file.flush()


def _file_writer(path: Path, stack: ExitStack) -> TableWriter:
    method = METHODS.get(path.suffix.lower())
    suffix = (path.with_suffix("") if method else path).suffix.lower()
    if suffix in _NOT_WRITTEN or path.is_dir() or (method and suffix in (".xlsx", ".xlsm")):
        raise InputError(
            f"A table cannot be written as {path}. "
            "Give a file name that ends in .csv, .tsv, .xlsx, .parquet, .json, .jsonl or .npy."
        )
    file: IO[bytes] = stack.enter_context(replacing(path))
    file = stack.enter_context(method.open(file, "wb")) if method else file
    match suffix:
        case ".xlsx" | ".xlsm":
            from lattinet.io.tables.writer.workbook import WorkbookWriter  # Slow to import.

            return WorkbookWriter(file, allows_macros=suffix == ".xlsm")
        case ".parquet" | ".pq":
            return ParquetWriter(file)
        case ".npy":
            return NpyWriter(file)
        case ".json" | ".jsonl" | ".ndjson":
            return JsonWriter(file, as_list=suffix == ".json")
    return DelimitedWriter(file, suffix)
