"""The options of `lattinet predict`."""

from typing import Annotated

from typer import Option

from lattinet.cli.options import (
    DataFile,
    Device,
    Drop,
    Keep,
    ModelFile,
    Output,
    Sequence,
    reads_tables,
)
from lattinet.io.options import ReadOptions, Roles


@reads_tables
def predict(
    model: ModelFile,
    data: DataFile,
    reading: ReadOptions,
    output: Output = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add the reason for each row.")] = False,
    label: Annotated[
        str | None,
        Option(
            metavar="CLASS",
            help="Add each row's reasons for this class. Or, the class of --threshold.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Answer --label wherever its probability is at least P, and nowhere else.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="COVERAGE",
            help="Add a range that holds this fraction of the true values, such as 0.9.",
        ),
    ] = None,
    keep: Keep = None,
    drop: Drop = None,
    sequence: Sequence = None,
    device: Device = "cpu",
) -> None:
    """Give each row's class, number, cluster or outputs."""
    from lattinet.cli import predicting

    roles = Roles(drop=tuple(drop or ()), keep=tuple(keep or ()), sequence=sequence)
    predicting.predict(
        model,
        data,
        output,
        reading,
        roles,
        probabilities=probabilities,
        explain=explain,
        label=label,
        threshold=threshold,
        interval=interval,
        device=device,
    )
