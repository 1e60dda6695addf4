"""The options of `lattinet repair`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lattinet.cli.options import (
    Output,
    columns,
    reads_tables,
)
from lattinet.io.options import ReadOptions, Roles


@reads_tables
def repair(
    data: Annotated[
        str,
        Argument(metavar="DATA", help="A table, - for standard input, or a folder of its parts."),
    ],
    reading: ReadOptions,
    model: Annotated[
        Path | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="A file written by lattinet fit imputer. Without one, learn from DATA itself.",
        ),
    ] = None,
    output: Output = None,
    gaps_only: Annotated[bool, Option("--gaps-only", help="Fill gaps, and mend nothing.")] = False,
    log: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table to write, of every change and its reason."),
    ] = None,
    false_repair_rate: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="The share of clean rows that may be changed.  [default: 0.001, or the model's]",
        ),
    ] = None,
    drop: Annotated[list[str] | None, columns("A column to leave as it is.")] = None,
    use: Annotated[
        list[str] | None, columns("A column to take, though it looks like an identifier.")
    ] = None,
    category: Annotated[
        list[str] | None, columns("A column of numbers to take as categories.")
    ] = None,
) -> None:
    """Fill a table's gaps, and mend its bad cells."""
    from lattinet.cli import repairing

    roles = Roles(drop=tuple(drop or ()), use=tuple(use or ()), category=tuple(category or ()))
    repairing.repair(
        data,
        output,
        reading,
        roles,
        path=model,
        log=log,
        gaps_only=gaps_only,
        rate=false_repair_rate,
    )
