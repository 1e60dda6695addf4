"""What DATA stands for: a table, the partitions of one, or images."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lattinet.errors import InputError
from lattinet.io.files import IMAGE_SUFFIXES
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader

if TYPE_CHECKING:
    from lattinet.io.images import ImageReader

# These are not read, and are listed so that they are refused by name and not passed over.
_OTHER_IMAGES = (".gif", ".webp", ".heic", ".avif", ".pgm", ".ppm")
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".npy", ".part")


@dataclass(frozen=True)
class Data:
    """The files to read, in order."""

    paths: list[str]
    are_images: bool

    def reader(
        self, options: ReadOptions, roles: Roles, needs: Needs
    ) -> "TableReader | ImageReader":
        """A reader of these files for a model with these `needs`."""
        if not self.are_images:
            return TableReader(self.paths, options, roles, needs)
        if roles != Roles():
            raise InputError("Images have no columns to name. Leave out --target and the like.")
        from lattinet.io.images import ImageReader

        return ImageReader(self.paths, needs)


def find_data(name: str) -> Data:
    """Expand a folder or a pattern. Images in a folder come before any tables beside them."""
    path = Path(name)
    if name == "-" or (path.exists() and not path.is_dir()):
        return Data([name], path.suffix.lower() in IMAGE_SUFFIXES)
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if not entry.name.startswith((".", "~$"))]
    else:
        entries = [Path(entry) for entry in glob.glob(name)]  # noqa: PTH207
        if not entries:
            raise InputError(f"There is no file or folder {name}. Check the name.")
    files = sorted((entry for entry in entries if entry.is_file()), key=_natural_order)
    if images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES + _OTHER_IMAGES]:
        return Data(list(map(str, images)), True)
    if path.is_dir():
        files = [file for file in files if file.suffix.lower() in _TABLE_SUFFIXES]
    if not files:
        raise InputError(
            f"{name} holds no images (PNG, JPEG, BMP, TIFF) and no tables. "
            "Give the folder that holds the files themselves."
        )
    return Data(list(map(str, files)), False)


def _natural_order(path: Path) -> list[str | int]:
    """Put part 2 before part 10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [*(int(part) if index % 2 else part for index, part in enumerate(parts)), 0, str(path)]
