"""`lattinet merge` and `lattinet show`."""

from pathlib import Path

import lattinet
from lattinet._text import count
from lattinet.cli import console
from lattinet.io.figures import check_picture, save_figure
from lattinet.io.files import check_output
from lattinet.io.models import load, save


def merge(paths: list[Path], output: Path) -> None:
    """Save the memory of all these memories' rows."""
    check_output(output, paths)
    merged = load(paths[0])
    # One at a time, since each may be large.
    for path in paths[1:]:
        other = load(path)
        try:
            merged = lattinet.merge(merged, other)
        except lattinet.InputError as error:
            raise lattinet.InputError(f"{paths[0]} and {path}: {error}") from None
    save(merged, output)
    console.say(f"Merged {count(len(paths), 'memory', 'memories')} into {output}.")


def show(path: Path, picture: Path | None) -> None:
    """Print what a model has learned, and draw it if there is a `picture` to write."""
    if picture is not None:
        check_picture(picture)
        check_output(picture, [path])
    model = load(path)
    for line in model.describe():
        console.show(line)
    if picture is not None:
        save_figure(lattinet.plot.overview(model), picture)
        console.say(f"Wrote {picture}.")
