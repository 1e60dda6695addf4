"""Matplotlib's figures as files."""

from pathlib import Path
from typing import Any

from lattinet.errors import InputError
from lattinet.io.files import replacing

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_picture(path: Path) -> None:
    """Refuse, before any work, a name that gives no picture format."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path} names no picture format. End it in .png, .svg, .pdf or .jpg.")


def save_figure(figure: Any, path: Path) -> None:
    """Write a figure in the format that `path` ends in."""
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:])
