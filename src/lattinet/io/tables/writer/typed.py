"""Parquet and `.npy`, whose cells have types of their own."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa

from lattinet.columns import cells
from lattinet.errors import InputError
from lattinet.io.tables.storage import ParquetStorage
from lattinet.io.tables.writer.base import SpoolingWriter
from lattinet.io.tables.writer.edits import Edits


class ParquetWriter(SpoolingWriter[pa.RecordBatch]):
    """A Parquet file that is given back keeps its names, types, index, metadata and codec."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.schema: pa.Schema | None = None
        self.types: dict[str, set[pa.DataType]] = defaultdict(set)
        self.storage = ParquetStorage()

    def _give_back(self, edits: Edits) -> None:
        stored, fields = edits.origin.chunk.stored, edits.origin.source.fields
        if stored is None:
            super()._give_back(edits)
            return
        self.schema = self.schema or stored.schema
        self.storage = edits.origin.source.parquet or self.storage
        columns = dict(zip(stored.schema.names, stored.columns, strict=True))
        columns |= zip(fields, edits.typed_columns(), strict=True)
        # pandas stores an unnamed index in some partitions, and not in others.
        for name in {*columns, *self.schema.names} - set(fields):
            if name not in self.schema.names:
                del columns[name]
            elif "__index_level_" in name:
                columns.setdefault(name, pa.nulls(len(stored)))
        self.write(list(columns.items()))

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        batch = pa.record_batch(arrays, names)
        self.schema = self.schema or batch.schema
        for name, column in zip(names, arrays, strict=True):
            self.types[name] |= {column.type} if column.null_count < len(column) else set()
        self._put(batch)

    def finish(self) -> None:
        import pyarrow.parquet

        assert self.schema is not None
        fields = [
            field.with_type(cells.common_type(self.types[field.name] or [field.type]))
            for field in self.schema
        ]
        schema = pa.schema(fields, self.schema.metadata)
        if described := schema.pandas_metadata:  # pandas would cast a widened column back.
            widened = {new.name for new, old in zip(fields, self.schema, strict=True) if new != old}
            for column in described.get("columns", ()):
                if column.get("field_name") in widened:
                    column.update(numpy_type="object", pandas_type="object", metadata=None)
            schema = schema.with_metadata({**schema.metadata, b"pandas": json.dumps(described)})
        with pyarrow.parquet.ParquetWriter(
            self.file,
            schema,
            compression=self.storage.compression,
            use_deprecated_int96_timestamps=self.storage.has_int96,
            write_page_checksum=True,
        ) as writer:
            for batch in self._spooled():
                columns = list(map(cells.converted, batch.columns, schema.types))
                writer.write_batch(pa.record_batch(columns, schema=schema))


class NpyWriter(SpoolingWriter[np.ndarray]):
    """An array that is given back keeps its shape, and its type if that holds the new values."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.shape: tuple[int, ...] = (0,)
        self.types: set[np.dtype] = set()

    def _give_back(self, edits: Edits) -> None:
        rows, new = edits.origin.chunk.cells, edits.numbers
        if not isinstance(rows, np.ndarray) or edits.words.null_count < len(new):
            super()._give_back(edits)
            return
        with np.errstate(all="ignore"):
            holds = (
                np.can_cast(new, rows.dtype, "same_kind")
                or (new.real.astype(rows.dtype) == new).all()
            )
        rows = rows.astype(rows.dtype if holds else np.result_type(new, np.float64))
        rows[edits.rows, edits.columns] = new
        row_shape = edits.origin.source.row_shape
        self._add_rows(rows if row_shape is None else rows.reshape(len(rows), *row_shape))

    def _prepared(self, values: np.ndarray | pa.Array) -> np.ndarray | pa.Array:
        if isinstance(values, np.ndarray) and values.dtype.kind in "fc":
            return values.astype(np.result_type(values, np.float64))
        column = cells.as_arrow(values)
        # Text goes by way of int64, from which Arrow refuses to round a long whole number.
        for kind in [pa.int64()] * (column.type == pa.string()) + [pa.float64()]:
            with suppress(pa.ArrowException):
                column = column.cast(kind)
        if column.type == pa.float64():
            return cells.floats(column)
        if column.type == pa.string() and cells.matches(column, r".*\dj\)?").any():
            with suppress(ValueError):
                return np.array([cell or "nan" for cell in column.to_pylist()], complex)
        return column

    def _add(self, names: list[str], arrays: list[pa.Array], is_first: bool) -> None:
        for name, values in zip(names, arrays, strict=True):
            if not isinstance(values, np.ndarray):
                raise InputError(
                    f"Column {name!r} is not plain numbers, as .npy needs. Write a .csv file."
                )
        self._add_rows(np.column_stack(arrays) if len(arrays) > 1 else arrays[0])

    def _add_rows(self, rows: np.ndarray) -> None:
        self.shape = (self.shape[0] + len(rows), *rows.shape[1:])
        self.types.add(rows.dtype)
        self._put(rows)

    def finish(self) -> None:
        dtype = np.result_type(*self.types)
        header = {"descr": dtype.str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(self.file, header)
        for rows in self._spooled():
            self.file.write(np.ascontiguousarray(rows, dtype).data)
