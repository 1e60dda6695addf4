"""The options of `lattinet repair`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lattinet.cli.options import Output, columns, reads_tables
from lattinet.errors import InputError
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
    log: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table to write, of every proposal and its reason."),
    ] = None,
    accept: Annotated[
        bool, Option("--accept", help="Apply every proposal, the suspects included.")
    ] = False,
    apply: Annotated[
        Path | None,
        Option(metavar="LOG", help="Apply the lines of a log that you have edited, and no others."),
    ] = None,
    gaps_only: Annotated[
        bool, Option("--gaps-only", help="Fill gaps, and change no value.")
    ] = False,
    false_repair_rate: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="The fraction of clean rows to suspect.  [default: 0.001, or the model's]",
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
    """Fill a table's gaps, correct what it proves wrong, and list the suspects."""
    from lattinet.cli import repairing

    roles = Roles(drop=tuple(drop or ()), use=tuple(use or ()), category=tuple(category or ()))
    job = repairing.Job(data, reading, roles, model, output)
    if apply is None:
        repairing.repair(job, log, accept=accept, gaps_only=gaps_only, rate=false_repair_rate)
    elif accept or gaps_only or log or false_repair_rate is not None:
        raise InputError(
            "With --apply the log decides what changes. Leave out --accept, --gaps-only, --log "
            "and --false-repair-rate."
        )
    else:
        repairing.apply(job, apply)
