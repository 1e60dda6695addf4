"""The options of `lattinet recall`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from lattinet.cli.options import (
    DataFile,
    Device,
    Drop,
    ModelFile,
    reads_tables,
)
from lattinet.io.options import ReadOptions, Roles


@reads_tables
def recall(
    model: ModelFile,
    data: DataFile,
    reading: ReadOptions,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .xlsx, .parquet or .npy file. For images, a folder or a table "
            "of matches.",
        ),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Give the reason for each repair.")] = False,
    strangers: Annotated[
        Literal["keep", "nearest"] | None,
        Option(
            help="For a robust memory: keep what is not recognised, or give the nearest pattern."
        ),
    ] = None,
    drop: Drop = None,
    device: Device = "cpu",
) -> None:
    """Restore rows or images with a memory."""
    from lattinet.cli import recalling

    roles = Roles(drop=tuple(drop or ()))
    recalling.recall(model, data, output, reading, roles, explain, strangers, device=device)
