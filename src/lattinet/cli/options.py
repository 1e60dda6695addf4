"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option
from typer.models import OptionInfo

from lattinet.io.options import DECIMAL_MARKS, ReadOptions

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by lattinet fit.")]
DataFile = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table (CSV, TSV, Excel, Parquet, JSON, ARFF or .npy, compressed or not), "
        "- for standard input, or a folder of images or of a table's partitions.",
    ),
]
ModelOutput = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .csv, .tsv, .xlsx, .parquet, .json, .jsonl or .npy file to write, in place of "
        "standard output.",
    ),
]


def columns(help: str) -> OptionInfo:
    """An option that names a column, and may be repeated."""
    return Option(metavar="COL", help=f"{help} May be repeated.")


Drop = Annotated[list[str] | None, columns("A column to leave out.")]
Keep = Annotated[
    list[str] | None, columns("A column, such as an identifier, to copy to the result.")
]
Device = Annotated[
    Literal["cpu", "cuda"],
    Option(help="Where a morphological memory works. cuda is an NVIDIA GPU."),
]
Sequence = Annotated[
    str | None,
    Option(metavar="COL", help="A column in which each run of equal values is one sequence."),
]


def option(
    name: str, hint: object, default: object, *flags: str, **details: object
) -> inspect.Parameter:
    """An option, in the form in which Typer reads it from a signature."""
    annotation = Annotated[hint, Option(*flags, **details)]  # type: ignore
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _reading(
    name: str, hint: object, help: str, *flags: str, **details: object
) -> inspect.Parameter:
    default = getattr(ReadOptions, name)
    return option(name, hint, default or None, *flags, help=help, **details)


_READING = (
    _reading("encoding", str, "The text encoding, such as windows-1252 or gbk.", metavar="NAME"),
    _reading(
        "separator", str | None, "What parts the cells: a character, tab or space.", metavar="CHAR"
    ),
    _reading(
        "decimal",
        Literal["point", "comma", ".", ","] | None,
        "The decimal mark.",
        metavar="point|comma",
    ),
    _reading("sheet", str | None, "A workbook's sheet, by name or number.", metavar="NAME"),
    _reading("skip_rows", int | None, "Lines above the table.", min=0, metavar="N"),
    _reading("skip_footer", int | None, "Rows below the table.", min=0, metavar="N"),
    _reading("header", bool | None, "Whether the first row is names.", "--header/--no-header"),
    _reading("header_rows", int | None, "Rows that the header takes.", min=1, metavar="N"),
    _reading("missing", list[str] | None, "What marks a gap. May be repeated.", metavar="TEXT"),
)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a table, which it receives as one `reading`."""

    @wraps(command)
    def bundled(**given: object) -> None:
        found: dict = {parameter.name: given.pop(parameter.name) for parameter in _READING}
        found["decimal"] = DECIMAL_MARKS.get(found["decimal"])
        found["missing"] = tuple(found["missing"] or ())
        command(reading=ReadOptions(**found), **given)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    return with_signature(bundled, [*own, *_READING])


def with_signature(
    command: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    """Declare the parameters that Typer should offer for `command`."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
