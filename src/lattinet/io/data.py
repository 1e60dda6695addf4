"""What DATA stands for: a table, the partitions of one, or images."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from lattinet.errors import InputError
from lattinet.io.files import IMAGE_SUFFIXES
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.formats import PARQUET
from lattinet.io.tables.reader import TableReader

if TYPE_CHECKING:
    from lattinet.io.images import ImageReader

# These are not read, and are listed so that they are refused by name and not passed over.
_OTHER_IMAGES = (".gif", ".webp", ".heic", ".avif", ".pgm", ".ppm")
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xlsm", ".npy", ".part", ".jsonl", ".ndjson"),
    *(".arff", ".gz", ".bz2", ".xz", ".zst"),
)
# Beside other tables, these are more likely to describe them or to be a copy of them.
_DOUBTFUL_SUFFIXES = (".json", ".zip")


@dataclass(frozen=True)
class Data:
    """The files to read, in order. `keys` are columns that the names of their folders give.

    `subfolders` names the folders that lie beside images, and are not read.
    """

    paths: list[str]
    are_images: bool
    keys: tuple[str, ...] = ()
    subfolders: tuple[str, ...] = ()

    def reader(
        self, options: ReadOptions, roles: Roles, needs: Needs
    ) -> "TableReader | ImageReader":
        """A reader of these files for a model with these `needs`."""
        if not self.are_images:
            return TableReader(self.paths, replace(options, partition_keys=self.keys), roles, needs)
        if roles != Roles():
            raise InputError("Images have no columns to name. Leave out --target and the like.")
        from lattinet.io.images import ImageReader

        return ImageReader(self.paths, needs, self.subfolders)


def find_data(name: str) -> Data:
    """Expand a folder or a pattern. Images in a folder come before any tables beside them."""
    path = Path(name)
    if name == "-" or (path.exists() and not path.is_dir()):
        return Data([name], path.suffix.lower() in IMAGE_SUFFIXES)
    if path.is_dir():
        entries = list(_entries(path))
    else:
        entries = [Path(entry) for entry in glob.glob(name, recursive=True)]  # noqa: PTH207
        if not entries:
            raise InputError(f"There is no file or folder {name}. Check the name.")
    files = sorted((entry for entry in entries if entry.is_file()), key=_natural_order)
    if images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES + _OTHER_IMAGES]:
        read = {parent for image in images for parent in image.parents}
        unread = sorted(entry.name for entry in entries if entry.is_dir() and entry not in read)
        return Data(list(map(str, images)), True, subfolders=tuple(unread))
    files = _tables(path, files)
    if not files:
        raise InputError(
            f"{name} holds no images (PNG, JPEG, BMP, TIFF) and no tables. "
            "Give the folder that holds the files themselves."
        )
    folders = (part for file in files for part in file.parent.parts if part not in path.parts)
    keys = dict.fromkeys(unquote(part.partition("=")[0]) for part in folders if "=" in part[1:])
    return Data(list(map(str, files)), False, tuple(keys))


def _tables(given: Path, files: list[Path]) -> list[Path]:
    """Those of a folder's files, or of a pattern's, that hold the table's rows."""

    def is_hidden(file: Path) -> bool:
        # A folder that is given, or a pattern such as `_*.parquet`, asks for what it names.
        found = zip_longest(file.parts, given.parts, fillvalue=" ")
        return any(part[0] in "._" and asked[0] not in "._" for part, asked in found)

    if not given.is_dir():
        is_parquet = any(map(_is_parquet, files))
        return [file for file in files if not (is_parquet and is_hidden(file))]
    tables = [file for file in files if file.suffix.lower() in _TABLE_SUFFIXES]
    if all(map(_is_parquet, tables)):
        # As in PyArrow: any name in any subfolder, unless it starts with "." or "_".
        below = (file for file in given.rglob("*") if file.is_file() and not is_hidden(file))
        tables = sorted(filter(_is_parquet, below), key=_natural_order)
    return tables or [file for file in files if file.suffix.lower() in _DOUBTFUL_SUFFIXES]


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in (".parquet", ".pq"):
        return True
    with file.open("rb") as stream:  # Hive's files have no ending.
        return stream.read(5) == PARQUET


def _entries(folder: Path) -> Iterator[Path]:
    """What a folder holds, and what its partitions do, which are named like `year=2024`."""
    for entry in folder.iterdir():
        if entry.is_dir() and "=" in entry.name[1:]:
            yield from _entries(entry)
        elif not entry.name.startswith((".", "~$")):
            yield entry


def _natural_order(path: Path) -> list[str | int]:
    """Put part 2 before part 10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [*(int(part) if index % 2 else part for index, part in enumerate(parts)), 0, str(path)]
