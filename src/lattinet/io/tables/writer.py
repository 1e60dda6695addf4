"""Results as CSV, TSV, Excel, Parquet or `.npy`, written a chunk at a time."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._text import printable
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.files import replacing
from lattinet.io.tables import cells
from lattinet.io.tables.cells import mask, matches

# A name, and the values as an Arrow or a NumPy array.
Column = tuple[str, Any]
# From here on, a whole number has more digits than a float64 keeps.
_LONG = 2.0**53
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767


class TableWriter:
    """The base of each format's writer."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.cleanup = file, ExitStack()
        self.names: list[str] | None = None

    def write(self, columns: Sequence[Column]) -> None:
        """Add rows. The first call sets the columns and their order."""
        names = [name for name, _ in columns]
        first = self.names is None
        self.names = self.names or names
        if names != self.names:
            if sorted(names) != sorted(self.names):
                raise InputError("The files differ in their columns. Give them one at a time.")
            columns = [(name, dict(columns)[name]) for name in self.names]
        self._add(self.names, [values for _, values in columns], first)

    def write_recalled(self, batch: Batch, recalled: np.ndarray) -> None:
        """Add a batch's own rows, with `recalled` in the place of the model's columns."""
        origin = batch.source
        mended = dict(zip(origin.inputs, self._mend(batch, recalled), strict=True))
        self.write(
            [
                (
                    name,
                    mended[index] if index in mended else cells.as_kept(origin.chunk.column(index)),
                )
                for index, name in enumerate(origin.chunk.names)
            ]
        )

    def finish(self) -> None:
        """Complete the file."""

    def _mend(self, batch: Batch, recalled: np.ndarray) -> Sequence[Any]:
        """The model's columns, in the form that this writer takes."""
        return list(np.ascontiguousarray(recalled.T))

    def _add(self, names: list[str], arrays: list[Any], first: bool) -> None:
        raise NotImplementedError


@contextmanager
def open_writer(path: Path | None) -> Iterator[TableWriter]:
    """Yield a writer for the format that `path` ends in, or for CSV on standard output."""
    if path is None or str(path) == "-":
        yield _Delimited(sys.stdout.buffer, ",", for_terminal=True)
        sys.stdout.buffer.flush()
        return
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".json", ".npz", ".gz", ".zip", ".png") or path.is_dir():
        raise InputError(
            f"A table cannot be written as {path}. "
            "Give a file name that ends in .csv, .tsv, .xlsx, .parquet or .npy."
        )
    binary: dict[str, Callable[[IO[bytes]], TableWriter]] = {
        ".xlsx": _Workbook,
        ".parquet": _Parquet,
        ".npy": _Npy,
    }
    with replacing(path) as file:
        separator = "\t" if suffix == ".tsv" else ","
        writer = binary[suffix](file) if suffix in binary else _Delimited(file, separator)
        with writer.cleanup:
            yield writer
            writer.finish()


def _arrow(values: Any) -> pa.Array:
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind == "c":
        return pa.array(
            [None if value != value else str(value) for value in values.tolist()], "str"
        )
    return pa.array(values, from_pandas=True)


def _spelled(batch: Batch, recalled: np.ndarray) -> list[pa.Array]:
    """Recalled columns as text. A plain cell that did not change keeps its own spelling."""
    origin, (n_rows, width) = batch.source, recalled.shape
    values = recalled.T.ravel()
    same, long = values == batch.X.T.ravel(), np.abs(values) >= _LONG
    plain = origin.plain and isinstance(origin.chunk.cells, list)
    if plain or long.any():
        text = pa.concat_arrays([cells.as_text(origin.chunk.column(i)) for i in origin.inputs])
        if not plain:
            text = cells.trimmed(text)
            same &= matches(text, r"-?\d+")
        if not same.all():
            text = pc.replace_with_mask(text, ~same, cells.as_text(_arrow(values[~same])))
    else:
        text = cells.as_text(_arrow(values))
    return [text[index * n_rows : (index + 1) * n_rows] for index in range(width)]


class _Numerals:
    """Numbers that are already text, and need no quotes or disarming."""

    def __init__(self, text: pa.Array) -> None:
        self.text = text


class _Delimited(TableWriter):
    def __init__(self, file: IO[bytes], separator: str, for_terminal: bool = False) -> None:
        super().__init__(file)
        self.separator, self.for_terminal = separator, for_terminal

    def _mend(self, batch: Batch, recalled: np.ndarray) -> Sequence[Any]:
        return [_Numerals(text) for text in _spelled(batch, recalled)]

    def _add(self, names: list[str], arrays: list[Any], first: bool) -> None:
        if first:
            header = self._field(pa.array(names, pa.string())).to_pylist()
            self.file.write(f"{self.separator.join(header)}\n".encode())
        fields = [self._field(values) for values in arrays]
        if not len(fields[0]):
            return
        # A lone empty cell would make a blank line, which readers skip.
        absent = "" if len(fields) > 1 else "NaN"
        fields[-1] = pc.binary_join_element_wise(fields[-1].fill_null(absent), "", "\n")
        lines = pc.binary_join_element_wise(*fields, self.separator, null_handling="replace")
        end = np.frombuffer(lines.buffers()[1], np.int32)[len(lines)]
        self.file.write(lines.buffers()[2][:end])

    def _field(self, values: Any) -> pa.Array:
        if isinstance(values, _Numerals):
            return values.text
        array = _arrow(values)
        text = cells.as_text(array)
        if pa.types.is_primitive(array.type):
            return text
        risky = matches(
            text, r'(?s)[=+\-@].+|.*[",;\x00-\x1f\x7f-\x{9f}\x{2028}-\x{202e}\x{2066}-\x{2069}].*'
        )
        if not risky.any():
            return text
        odd = text.filter(risky)
        formula = matches(odd, r"(?s)[=+\-@\t\r].+") & ~matches(pc.ascii_lower(odd), cells.NUMBER)
        odd = pc.if_else(formula, pc.binary_join_element_wise("'", odd, ""), odd)
        if self.for_terminal:
            odd = pa.array([_harmless(cell) for cell in odd.to_pylist()], pa.string())
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(odd, '"', '""'), '"', "")
        needs_quotes = mask(pc.match_substring_regex(odd, r'[",;\t\r\n]'))
        return pc.replace_with_mask(text, risky, pc.if_else(needs_quotes, quoted, odd))


def _harmless(cell: str) -> str:
    """Spell out what a terminal would obey, apart from tabs and line breaks."""
    return cell if cell.isprintable() else re.sub(r"[^\t\n]+", lambda run: printable(run[0]), cell)


class _Parquet(TableWriter):
    def _mend(self, batch: Batch, recalled: np.ndarray) -> Sequence[Any]:
        """Columns become float64, unless that would round their whole numbers."""
        mended = list(super()._mend(batch, recalled))
        for position in np.flatnonzero((np.abs(batch.X) >= _LONG).any(axis=0)):
            source = batch.source.chunk.column(batch.source.inputs[position])
            if pa.types.is_integer(source.type):
                changed = _arrow(np.rint(mended[position])).cast(source.type)
                same = mended[position] == batch.X[:, position]
                mended[position] = pc.if_else(same, source, changed)
        return mended

    def _add(self, names: list[str], arrays: list[Any], first: bool) -> None:
        import pyarrow.parquet

        table = pa.table([_arrow(values) for values in arrays], names)
        if first:
            self.parquet = pyarrow.parquet.ParquetWriter(self.file, table.schema)
            self.cleanup.callback(self.parquet.close)
        self.parquet.write_table(table.cast(self.parquet.schema))


class _Npy(TableWriter):
    """NumPy pads a header so that the number of rows can be rewritten in place."""

    row_shape: tuple[int, ...] | None = None
    n_rows = 0

    def write_recalled(self, batch: Batch, recalled: np.ndarray) -> None:
        origin = batch.source
        if origin.inputs != list(range(len(origin.chunk.names))):
            super().write_recalled(batch, recalled)
        else:
            self._add_rows(recalled.reshape(len(recalled), *origin.row_shape or (-1,)))

    def _add(self, names: list[str], arrays: list[Any], first: bool) -> None:
        numbers = []
        for name, values in zip(names, arrays, strict=True):
            try:
                is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "biufc"
                numbers.append(
                    values
                    if is_numeric
                    else _arrow(values).cast(pa.float64()).to_numpy(zero_copy_only=False)
                )
            except pa.ArrowException:
                raise InputError(
                    f"Column {name!r} is text, which a .npy file cannot hold. Write a .csv file."
                ) from None
        self._add_rows(np.column_stack(numbers) if len(numbers) > 1 else numbers[0])

    def _add_rows(self, rows: np.ndarray) -> None:
        if self.row_shape is None:
            self.row_shape = rows.shape[1:]
            self.dtype = np.result_type(rows, np.float64)
            self._write_header()
        self.file.write(np.ascontiguousarray(rows, self.dtype).data)
        self.n_rows += len(rows)

    def finish(self) -> None:
        self.file.seek(0)
        self._write_header()

    def _write_header(self) -> None:
        shape = (self.n_rows, *(self.row_shape or ()))
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self.file, header)


class _Workbook(TableWriter):
    """Rows wait in memory, so that a failure leaves none of openpyxl's own drafts behind."""

    def _mend(self, batch: Batch, recalled: np.ndarray) -> Sequence[Any]:
        # A spelling such as ".5" would be taken for text.
        long = (np.abs(recalled) >= _LONG).any()
        return _spelled(batch, recalled) if long else super()._mend(batch, recalled)

    def _add(self, names: list[str], arrays: list[Any], first: bool) -> None:
        if first:
            self.rows: list[Sequence[str | None]] = []
        text = [cells.as_text(_arrow(values)).to_pylist() for values in arrays]
        self.rows += zip(*text, strict=True)
        longest = max((len(cell) for column in text for cell in column if cell), default=0)
        if len(self.rows) >= _SHEET_ROWS or len(names) > _SHEET_COLUMNS or longest > _SHEET_CELL:
            raise InputError(
                f"A sheet holds {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns and "
                f"{_SHEET_CELL:,} characters in a cell. Write a .csv or .parquet file."
            )

    def finish(self) -> None:
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("lattinet")

        def cell(text: str, may_be_number: bool = True) -> Any:
            # The type is forced: openpyxl would take "=..." for a formula, and round a float.
            result = openpyxl.cell.WriteOnlyCell(sheet, _harmless(text))
            result.data_type = "n" if may_be_number and _SHEET_NUMBER.fullmatch(text) else "s"
            return result

        sheet.append([cell(name, may_be_number=False) for name in self.names or ()])
        for row in self.rows:
            sheet.append([cell(text) if text else None for text in row])
        book.save(self.file)


# Codes with leading zeros, and whole numbers past a spreadsheet's 15 digits, stay text.
_SHEET_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[+-][0-9]{1,3})?")
