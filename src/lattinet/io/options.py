"""What the user may say about a table, where lattinet would otherwise work it out."""

from dataclasses import dataclass

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True)
class ReadOptions:
    """How the file is written. None leaves a choice to the reader.

    `names` are columns that the header is expected to have, and `partition_keys` are columns whose
    values stand in the names of folders, as in `year=2024`.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    header_rows: int | None = None
    skip_footer: int | None = None
    missing: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    partition_keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named, and what each is for."""

    target: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    sequence: str | None = None
    keep: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    text: tuple[str, ...] = ()
