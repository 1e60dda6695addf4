"""The command line's reader, for Python."""

import os
import sys
from collections.abc import Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from lattinet._text import printable
from lattinet.columns import cells
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.data import find_data
from lattinet.io.needs import Needs
from lattinet.io.options import DECIMAL_MARKS, ReadOptions, Roles
from lattinet.io.tables.reader import TableReader
from lattinet.io.tables.selection import IDENTIFIERS

_TEXT_TYPES = pa.string(), pa.binary()
_Names = str | Iterable[str]


def read_table(
    source: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: Literal["point", "comma", ".", ","] | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    missing: str | float | Iterable[str | float] = (),
    drop: _Names = (),
    use: _Names = (),
    category: _Names = (),
    quiet: bool = False,
) -> pa.Table:
    """Read a table as the command line does.

    Each option is the command line's of the same name: `skip_rows` is `--skip-rows`.

    Parameters
    ----------
    source : path
        A file, a folder of partitions, or a pattern such as `"data/*.csv"`.
    encoding, separator, decimal, sheet, skip_rows, skip_footer, header, header_rows
        How the file is written, where the reader cannot work that out.
    missing : text or a number, or a list of them
        What marks a gap, besides an empty cell, `NA` and the like.
    drop, use, category : a name, or a list of names
        Columns to leave out, to take although they look like identifiers, and to take as
        categories whatever they hold.
    quiet : bool
        Whether to leave out the line on standard error that says what was read.

    Returns
    -------
    pyarrow.Table
        The table models take it as it is, and `to_pandas()` converts it. Gaps are null. An
        identifier, which the command line leaves out, comes as categories that no model learns
        from. A data frame's stored index is left out.

    Examples
    --------
    >>> import lattinet, tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("Spring\\n\\nprice;share\\nEUR 1.200,50;12%\\nEUR 8;n/a\\n")
    ...     lattinet.read_table(path, quiet=True).to_pydict()
    {'price': [1200.5, 8.0], 'share': [0.12, None]}
    """
    if decimal is not None and decimal not in DECIMAL_MARKS:
        raise InputError(f"decimal is {decimal!r}. Give 'point' or 'comma'.")
    counts = {"skip_rows": (skip_rows, 0), "skip_footer": (skip_footer, 0)}
    for name, (given, least) in (counts | {"header_rows": (header_rows, 1)}).items():
        if given is not None and (not isinstance(given, int) or given < least):
            raise InputError(f"{name} is {given!r}. Give a whole number from {least}.")
    data = find_data(os.fspath(source))
    if data.are_images:
        raise InputError(f"{source} holds images. Give a table.")
    options = ReadOptions(
        encoding=encoding,
        separator=separator,
        decimal=decimal and DECIMAL_MARKS[decimal],
        sheet=None if sheet is None else str(sheet),
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        header=header,
        header_rows=header_rows,
        missing=_texts(missing),
        partition_keys=data.keys,
    )
    roles = Roles(drop=_texts(drop), use=_texts(use), category=_texts(category))
    needs = Needs(takes_text=True, takes_free_text=True, takes_all=True)
    reader = TableReader(data.paths, options, roles, needs)
    stretches = [_columns(batch) for batch in reader.batches()]
    assert reader.first is not None
    _, selection = reader.first
    columns = {}
    for name, index in zip(list(stretches[0]), selection.inputs.values(), strict=True):
        column = cells.chained([stretch.pop(name) for stretch in stretches])
        if selection.kinds.get(index) in IDENTIFIERS and index not in selection.declared:
            column = _as_identifiers(cells.whole(column))
        is_declared = index in selection.declared
        columns[name] = cells.whole(column).dictionary_encode() if is_declared else column
    if not quiet:
        print(printable(reader.summary()), file=sys.stderr)
    return pa.table(columns)


def _columns(batch: Batch) -> dict[str, pa.Array]:
    """The model's columns, each in its own type, and not as float64 alone."""
    (origin,) = batch.origins
    chunk, columns = origin.chunk.without(origin.source.missing), {}
    for name, index in origin.inputs.items():
        column = chunk.column(index)
        if column.type not in _TEXT_TYPES:
            columns[name] = column
        elif origin.features[index].is_plain:
            columns[name] = origin.typed(index)
        else:
            text = cells.trimmed(cells.as_text(column))
            if origin.source.dialect and b"'" in cells.characters(text):  # It disarms a formula.
                text = pc.replace_substring_regex(text, r"^'([=+\-@].)", r"\1")
            is_filled = pc.binary_length(text).cast(pa.bool_())
            columns[name] = pc.if_else(is_filled, text, pa.NA) if is_filled.false_count else text
    return columns


def _as_identifiers(column: pa.Array) -> pa.Array:
    """As numbers, serial numbers would be a feature. As categories, they are seen to be none."""
    is_digits = column.type == pa.string() and cells.characters(column).isdigit()
    if is_digits and cells.matches(column.drop_null(), r"0|[1-9]\d{0,17}").all():
        column = column.cast(pa.int64())
    return column.dictionary_encode() if cells.is_numeric(column.type) else column


def _texts(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)  # type: ignore[call-overload]
