"""Finding a table inside one JSON object, in the forms that pandas and web services write."""

from collections.abc import Collection, Iterable, Sequence

from lattinet.errors import InputError
from lattinet.io.tables.storage import Nesting

_LONGER = 4  # Where nothing else tells rows from columns, there must be this many times more rows.


def find_table(value: object, names: Sequence[str], file: str) -> tuple[list, Nesting] | None:
    """Give the records, and where they lie. `names` are the columns that a model expects."""
    if not isinstance(value, dict) or not value:
        return None
    header, data = value.get("columns", ()), value.get("data", ())
    is_split = isinstance(header, list) and isinstance(data, list) and _are_all(data, list)
    if is_split and {len(row) for row in data} == {len(header)}:
        records = [dict(zip(map(str, header), row, strict=True)) for row in data]
        return records, Nesting(("data",), by_position=True)
    parts: list = list(value.values())
    if len(parts) > 1 and _are_all(parts, list) and len(set(map(len, parts))) == 1:
        return _records(value, parts), Nesting(by_column=True)
    lists = {name: part for name, part in value.items() if isinstance(part, list)}
    if len(tables := [name for name, part in lists.items() if _are_all(part, dict)]) == 1:
        return lists[tables[0]], Nesting((tables[0],))
    if len(lists) == len(parts) == 1:
        return _records(value, parts), Nesting(by_column=True)
    if not _are_all(parts, dict):
        return None
    labels = list(parts[0])
    is_grid = all(part.keys() == parts[0].keys() for part in parts)
    if not is_grid and not all(map(str.isdecimal, value)) and not _is_mixed(parts[0].values()):
        return None
    if not is_grid or _holds_rows(value, names, file):
        return parts, Nesting(labels=list(value))
    columns = [[part[label] for label in labels] for part in parts]
    return _records(value, columns), Nesting(labels=labels, by_column=True)


def _holds_rows(grid: dict[str, dict], names: Sequence[str], file: str) -> bool:
    """Whether the outer keys label rows. pandas writes either way, and does not say which."""
    first = next(iter(grid.values()))
    across = [part[label] for part in grid.values() for label in list(first)[:1]]
    # Each pair speaks for rows and for columns, and the first that takes a side decides.
    for for_rows, for_columns in (
        (bool(names) and first.keys() >= {*names}, bool(names) and grid.keys() >= {*names}),
        (all(map(str.isdecimal, grid)), all(map(str.isdecimal, first))),
        (_is_mixed(first.values()), _is_mixed(across)),
        (len(grid) >= _LONGER * len(first), len(first) >= _LONGER * len(grid)),
    ):
        if for_rows != for_columns:
            return for_rows
    raise InputError(
        f"In {file}, keys such as {next(iter(grid))!r:.80} could name rows or columns. "
        'Save the table as a list of records, as to_json(orient="records") does in pandas.'
    )


def _records(names: Iterable[str], columns: list[list]) -> list[dict]:
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _is_mixed(values: Collection[object]) -> bool:
    return len({isinstance(value, str) for value in values if value is not None}) > 1


def _are_all(values: list, kind: type) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)
