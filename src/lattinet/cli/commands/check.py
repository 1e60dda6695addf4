"""The options of `lattinet check`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from lattinet.cli import console
from lattinet.cli.options import (
    DataFile,
    Drop,
    Keep,
    ModelFile,
    Output,
    reads_tables,
)
from lattinet.io.options import ReadOptions, Roles


@reads_tables
def check(
    model: ModelFile,
    data: DataFile,
    reading: ReadOptions,
    output: Output = None,
    max_rate: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="RATE",
            help="The share of rows that may be flagged, or touched by any one fault. By default, "
            "the flagged rows that the detector's false-alarm rate explains, and no fault.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the report too, as .json or as an .html page."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="KIND",
            help="Pass over a kind of finding, such as stale or too-few-rows. Repeat it for more.",
        ),
    ] = None,
    keep: Keep = None,
    drop: Drop = None,
) -> None:
    """Judge a batch against a detector's history, and list its odd rows.

    The exit status is 1 if a column has changed, if the batch is old or has too few rows, or if
    too many rows are flagged.
    """
    from lattinet.cli import checking

    roles = Roles(drop=tuple(drop or ()), keep=tuple(keep or ()))
    if not checking.check(
        model, data, output, reading, roles, max_rate=max_rate, page=report, ignore=ignore or ()
    ):
        raise Exit(console.FLAGGED)
