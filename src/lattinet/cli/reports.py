"""`lattinet demo` and `lattinet reproduce`."""

import re
import shutil
import textwrap
from pathlib import Path

from lattinet._text import number
from lattinet.cli.console import say, show
from lattinet.errors import MissingExtraError
from lattinet.experiments import registry
from lattinet.experiments.report import Report, Section
from lattinet.io.figures import check_picture, save_figure
from lattinet.io.files import check_output


def demo(picture: Path) -> None:
    """Run the demo, print its tables and save its picture."""
    from lattinet.experiments.demo import demo

    check_picture(picture)
    check_output(picture, [])
    report = demo()
    _print(report)
    first, *others = report.pictures
    _save(report, {first: picture} | {stem: picture.with_stem(stem) for stem in others})


def reproduce(name: str | None, folder: Path | None) -> None:
    """Run the named experiments or all, and save their pictures if there is a `folder`."""
    experiments = registry.EXPERIMENTS if name is None else registry.find(name)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    for experiment in experiments:
        report = registry.run(experiment)
        _print(report)
        if folder is not None:
            _save(report, {stem: folder / f"{stem}.png" for stem in report.pictures})


def _save(report: Report, paths: dict[str, Path]) -> None:
    try:
        for stem, path in paths.items():
            save_figure(report.pictures[stem](), path)
            say(f"Wrote {path}.")
    except MissingExtraError as error:
        say(f"The picture is skipped: {error}")


def _print(report: Report) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    for section in report.sections:
        for line in [section.title, "", *_table(section), ""]:
            show(line)
        for paragraph in section.note.splitlines():
            for line in [*textwrap.wrap(paragraph, width), ""]:
                show(line)


def _table(section: Section) -> list[str]:
    """Aligned lines that no terminal's width cuts short. Numbers stand to the right."""
    rows = [[number(c) if isinstance(c, float) else str(c) for c in row] for row in section.rows]
    columns = []
    for name, *cells in zip(section.header, *rows, strict=True):
        width = max(map(len, [name, *cells]))
        numeric = all(re.match(r"-?(\d|$)", cell) for cell in cells)
        align = str.rjust if numeric else str.ljust
        columns.append([align(cell, width) for cell in (name, "-" * width, *cells)])
    return [f"  {'  '.join(cells)}".rstrip() for cells in zip(*columns, strict=True)]
