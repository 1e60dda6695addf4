"""Parquet and `.npy` files, whose cells have types of their own."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mode
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lattinet.errors import InputError
from lattinet.io import npy
from lattinet.io.places import Places
from lattinet.io.tables.chunk import Chunk, Source, default_names
from lattinet.io.tables.layout import check_width, clean_names
from lattinet.io.tables.storage import ParquetStorage

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_CHUNK_CELLS = 2**20  # 8 MB of numbers.
_LEAST_ROWS = 64  # Or the work done once for each column would dominate.


def open_parquet(stream: IO[bytes], file: str) -> Source:
    """Get ready to stream a Parquet file's rows."""
    with _reading(file, "Parquet"):
        parquet = _open(stream, "us")
        int96 = [leaf.path for leaf in parquet.schema if leaf.physical_type == "INT96"]
        if int96 and _needs_nanoseconds(stream, int96):
            parquet = _open(stream, "ns")
        schema = parquet.schema_arrow
        # pandas stores an unnamed index as a column.
        stored = [name for name in schema.names if "__index_level_" not in name]
        index = [*(schema.pandas_metadata or {}).get("index_columns", ()), "__null_dask_index__"]
    if not stored:
        raise InputError(f"{file} is empty. Give a table with at least one column.")
    check_width(len(stored), file)
    if len(set(stored)) < len(stored):
        raise InputError(f"{file} has two columns called {mode(stored)!r:.80}. Rename one.")
    names = clean_names(stored)

    def chunks() -> Iterator[Chunk]:
        start = 0
        with _reading(file, "Parquet"):
            for batch in parquet.iter_batches(_rows_per_chunk(len(names)), use_threads=False):
                batch.validate(full=True)  # Damage can leave text that is not UTF-8.
                columns = [_plain(batch.column(name)) for name in stored]
                yield Chunk(names, columns, _places(file, start, len(batch)), stored=batch)
                start += len(batch)

    indices = frozenset(at for at, name in enumerate(stored) if name in index)
    kinds = enumerate(schema.field(name).type for name in stored)
    declared = frozenset(at for at, kind in kinds if pa.types.is_dictionary(kind))
    source = Source(file, names, True, chunks(), ["Parquet"], indices, declared, fields=stored)
    has_int64 = any(leaf.logical_type.type == "TIMESTAMP" for leaf in parquet.schema)
    source.parquet = ParquetStorage(_codec(parquet), bool(int96) and not has_int64)
    return source


def _open(stream: IO[bytes], int96_unit: str) -> "ParquetFile":
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        stream,
        pre_buffer=False,
        buffer_size=2**16,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _needs_nanoseconds(stream: IO[bytes], columns: list[str]) -> bool:
    """Whether INT96 times are right in nanoseconds, and not in microseconds.

    Nanoseconds in 64 bits wrap around in 2262, and Spark's tables often have the year 9999. But
    older PyArrow writes times before 1970 so that in microseconds they are 2^64 ns too late.
    """
    readers = (_open(stream, unit).iter_batches(columns=columns) for unit in ("us", "ns"))
    is_fine = is_early = wraps = False
    for coarse, fine in zip(*readers, strict=True):
        for micros, nanos in zip(coarse.columns, fine.columns, strict=True):
            if not pa.types.is_timestamp(micros.type):  # The times are inside lists or records.
                return False
            micros, nanos = (each.drop_null().view("int64").to_numpy() for each in (micros, nanos))
            late, rest = micros - nanos // 1000, nanos % 1000
            # A true date after 2262 differs by as much, but leaves the remainder of -2^64.
            early = (abs(late - 2**64 // 1000) <= 1) & (rest != -(2**64) % 1000)
            is_fine, is_early = is_fine or rest.any(), is_early or early.any()
            wraps = wraps or late[~early].any()
    if is_early and wraps:
        raise ValueError("its INT96 times before 1970 are malformed")
    return bool((is_fine or is_early) and not wraps)


def _codec(parquet: "ParquetFile") -> str:
    """The first column's, under the name that the writer takes."""
    if not parquet.num_row_groups:
        return "snappy"
    name = parquet.metadata.row_group(0).column(0).compression.lower()
    known = name in ("brotli", "gzip", "lz4", "zstd")
    return "none" if name == "uncompressed" else name if known else "snappy"


def open_npy(stream: IO[bytes], file: str) -> Source:
    """Get ready to stream an array's rows. Axes after the first are flattened."""
    n_bytes = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    with _reading(file, ".npy"):
        shape, fortran, dtype = npy.read_header(stream, n_bytes)
    if not shape or not math.prod(shape):
        raise InputError(f"{file} has the shape {shape}. Give an array with a sample in each row.")
    width = math.prod(shape[1:])
    check_width(width, file)
    names, step = default_names(width), _rows_per_chunk(width)

    def chunks() -> Iterator[Chunk]:
        # In Fortran's order no row is complete until the end of the file.
        whole = np.frombuffer(stream.read(), dtype).reshape(shape, order="F") if fortran else None
        for start in range(0, shape[0], step):
            if whole is None:
                rows = np.frombuffer(stream.read(step * width * dtype.itemsize), dtype)
            else:
                rows = whole[start : start + step]
            rows = np.ascontiguousarray(rows.reshape(-1, width), dtype.newbyteorder("="))
            yield Chunk(names, rows, _places(file, start, len(rows)))

    return Source(file, names, False, chunks(), [f"{dtype.name} array"], row_shape=shape[1:])


@contextmanager
def _reading(file: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, OSError, pa.ArrowException) as error:
        raise InputError(
            f"{file} cannot be read as a {kind} table: {str(error)[:120].rstrip('.')}. "
            "Export it again."
        ) from error


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    # Decimals go by way of text, which rounds them correctly.
    kinds = (pa.types.is_large_string, pa.types.is_string_view, pa.types.is_decimal)
    return column.cast(pa.string()) if any(kind(column.type) for kind in kinds) else column


def _rows_per_chunk(width: int) -> int:
    return max(_CHUNK_CELLS // width, _LEAST_ROWS)


def _places(file: str, start: int, n_rows: int) -> Places:
    return Places(file, "row", np.arange(start + 1, start + n_rows + 1))
