"""The options of `lattinet demo` and `lattinet reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lattinet.experiments.registry import CHOICES


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="PICTURE", help="The picture to write.")
    ] = Path("lattinet-demo.png"),
) -> None:
    """Store, damage and recall real images."""
    from lattinet.cli import reports

    reports.demo(output)


def reproduce(
    name: Annotated[
        str | None,
        Argument(metavar="NAME", help=f"One of {CHOICES}. All, if left out."),
    ] = None,
    plots: Annotated[Path | None, Option(metavar="DIR", help="A folder for the pictures.")] = None,
) -> None:
    """Print the papers' results beside ours."""
    from lattinet.cli import reports

    reports.reproduce(name, plots)
