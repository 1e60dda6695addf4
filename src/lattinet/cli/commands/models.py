"""The options of `lattinet merge` and `lattinet show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lattinet.cli.options import (
    ModelFile,
    ModelOutput,
    reads_tables,
)
from lattinet.io.options import ReadOptions


def merge(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Memories of one kind.")],
    output: ModelOutput,
) -> None:
    """Join memories into the memory of all their rows."""
    from lattinet.cli import models as work

    work.merge(models, output)


@reads_tables
def show(
    model: ModelFile,
    reading: ReadOptions,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw it too, as a .png, .svg or .pdf.")
    ] = None,
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Rows to place on a Kohonen map.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="COL", help="A column of --data to label the map with.")
    ] = None,
    clusters: Annotated[
        int | None, Option(min=1, metavar="N", help="How many clusters of units to draw.")
    ] = None,
) -> None:
    """Say what a model has learned."""
    from lattinet.cli import models as work

    work.show(model, plot, data=data, labels=labels, n_clusters=clusters, reading=reading)
