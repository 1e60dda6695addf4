"""The table behind `--rules FILE`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lattinet._spelling import fold
from lattinet.columns.cells import as_text
from lattinet.errors import CellError, InputError
from lattinet.io.batch import Places
from lattinet.io.options import ReadOptions
from lattinet.io.tables.formats import open_source

_MOST_ROWS = 10_000  # Past any model's limit on rules. A longer table is the data, given by a slip.


@contextmanager
def rules_from(
    path: Path | None, reading: ReadOptions, targets: Sequence[str]
) -> Iterator[list[dict[str, str | None]] | None]:
    """Yield each row's cells as text, and restate a complaint about one as a line of the file."""
    if path is None:
        yield None
        return
    rules: list[dict[str, str | None]] = []
    places: list[tuple[Places, int]] = []
    with open_source(str(path), ReadOptions(reading.encoding, header=True)) as (source, _):
        # The model does not know the target's name until it has been fitted.
        keys = ["then" if fold(name) in map(fold, targets) else name for name in source.names]
        for chunk in source.chunks:
            columns = [as_text(chunk.column(index)).to_pylist() for index in range(len(keys))]
            rules += [dict(zip(keys, cells, strict=True)) for cells in zip(*columns, strict=True)]
            places += [(chunk.places, row) for row in range(len(chunk))]
            if len(rules) > _MOST_ROWS:
                break
    if not rules:
        raise InputError(f"{path} has no rules. Give a row of column names, and then one a row.")
    try:
        yield rules
    except CellError as error:
        if error.table != "rules":
            raise
        place, row = places[error.row]
        column = None if error.column is None else str(error.column)
        raise InputError(f"{place.name(row, column)}: {error.problem}") from None
