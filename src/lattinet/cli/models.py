"""`lattinet merge` and `lattinet show`."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import lattinet
from lattinet._text import count
from lattinet.cli import console, traits
from lattinet.io.figures import check_picture, save_figure
from lattinet.io.files import check_output
from lattinet.io.models import load, save
from lattinet.io.options import ReadOptions, Roles

if TYPE_CHECKING:
    import pyarrow as pa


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


def show(
    path: Path,
    picture: Path | None,
    *,
    data: str | None = None,
    labels: str | None = None,
    n_clusters: int | None = None,
    reading: ReadOptions | None = None,
) -> None:
    """Print what a model has learned, and draw it if there is a `picture` to write."""
    for_maps = {"--data": data, "--labels": labels, "--clusters": n_clusters}
    asked = [option for option, value in for_maps.items() if value is not None]
    if labels is not None and data is None:
        raise lattinet.InputError("--labels names a column of a table. Give the table as --data.")
    if picture is not None:
        check_picture(picture)
        check_output(picture, [path])
    elif asked:
        raise lattinet.InputError(f"{asked[0]} is for the picture. Add --plot FILE.")
    model = load(path)
    if asked:
        traits.require(model, "cluster_units", asked[0])
    for line in model.describe():
        console.show(line)
    if picture is None:
        return
    plot = lattinet.plot
    if data is None:
        figure = plot.map_overview(model, n_clusters=n_clusters) if asked else plot.overview(model)
    else:
        from lattinet.cli.applying import open_data  # The readers are slow to import.

        roles = Roles(keep=() if labels is None else (labels,))
        reader = open_data(model, path, data, picture, reading or ReadOptions(), roles)[1]
        batch = reader.whole()
        console.say(reader.summary())
        y = None if labels is None else _read_labels(*batch.kept.values())
        with batch.restating():
            figure = plot.map_overview(model, batch.X, y, n_clusters)
    save_figure(figure, picture)
    console.say(f"Wrote {picture}.")


def _read_labels(column: "pa.Array") -> np.ndarray:
    """Give numbers as numbers. Two labels, such as yes and no, stay as they are spelled."""
    from lattinet.columns.numbers import parse_numbers

    texts = ["" if cell is None else str(cell) for cell in column.to_pylist()]
    numbers, words = parse_numbers(texts)
    are_words = words.any() or len(np.unique(numbers[~np.isnan(numbers)])) <= 2
    return np.array(texts, object) if are_words else numbers
