"""A folder of images as rows of pixels, and back."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from lattinet._kernels.budget import ensure_room
from lattinet._progress import progress
from lattinet._text import count, listing, printable
from lattinet.errors import InputError
from lattinet.io.batch import Batch, join
from lattinet.io.files import IMAGE_SUFFIXES, draft_name
from lattinet.io.needs import Needs
from lattinet.io.pixels import count_channels, opaque, read_pixels, write_pixels
from lattinet.io.places import Places

_BATCH_VALUES = 2**23  # 64 MB, once a model has made floats of them.
_CHANNELS = {1: "grey", 2: "grey with transparency", 3: "colour", 4: "colour with transparency"}


@dataclass(frozen=True)
class _Pixels(Places):
    """Places whose rows are files, and whose columns are pixels."""

    shape: tuple[int, ...]

    def name(self, row: int, column: str | None = None) -> str:
        if column is None or not column[1:].isdecimal():
            return str(self.marks[row])
        y, x, *_ = np.unravel_index(int(column[1:]), self.shape)
        return f"{self.marks[row]}, pixel ({x}, {y})"


class ImageReader:
    """Reads images as rows, or as a list of arrays. Grey ones among colour ones become colour."""

    def __init__(self, paths: Sequence[str], needs: Needs, subfolders: Sequence[str] = ()) -> None:
        self.paths, self.needs = [Path(path) for path in paths], needs
        self.image_shape, self.subfolders = needs.image_shape, subfolders
        self.n_rows = 0
        self._shapes: set[tuple[int, ...]] = set()

    def batches(self) -> Iterator[Batch]:
        """Give the images a few at a time."""
        first = read_pixels(self.paths[0])
        self._dtype = first.dtype
        self.image_shape = shape = tuple(self.image_shape or self._common_shape(first))
        if self.needs.width not in (None, math.prod(shape)) and not self.needs.any_size:
            raise InputError(
                f"{self.paths[0]} has {math.prod(shape):,} values, and the model takes "
                f"{self.needs.width:,}. Give images like those that it was fitted on."
            )
        as_they_are = self.needs.any_size and self.needs.width is not None
        images: list[np.ndarray] = []
        n_values = 0
        with progress("Reading", len(self.paths)) as advance:
            for done, path in enumerate(self.paths, 1):
                pixels = read_pixels(path) if done > 1 else first
                images.append(pixels if as_they_are else self._conform(pixels, path, shape))
                self._shapes.add(images[-1].shape)
                n_values += images[-1].size
                if n_values >= _BATCH_VALUES or done == len(self.paths):
                    self.n_rows = done
                    yield self._batch(images, self.paths[done - len(images) : done], shape)
                    advance(len(images))
                    images, n_values = [], 0

    def whole(self, keep_cells: bool = False) -> Batch:
        """Give all the images at once."""
        batches = []
        for batch in self.batches():
            width = sum(image.size for image in batch.X) // len(batch)
            ensure_room("The images", len(self.paths), width, "Use fewer or smaller images.")
            batches.append(batch)
        return join(batches)

    def summary(self, counted: bool = True) -> str:
        """Say in one line what was read."""
        where = self.paths[0].parent if len(self.paths) > 1 else self.paths[0]
        sizes = {_size(shape) for shape in self._shapes}
        colours = sorted({_CHANNELS[_channels(shape)] for shape in self._shapes})
        unread = (
            f"; {count(len(self.subfolders), 'subfolder')} not read ({listing(self.subfolders)})"
        )
        return (
            f"Read {where}: {count(self.n_rows, 'image')} of "
            f"{min(sizes) if len(sizes) == 1 else f'{len(sizes):,} sizes'}; "
            f"{' and '.join(colours)}, {_depth(self._dtype)}{unread if self.subfolders else ''}."
        )

    def _batch(self, images: list[np.ndarray], paths: list[Path], shape: tuple[int, ...]) -> Batch:
        places = _Pixels(str(paths[0].parent), "image", np.array(paths, object), shape)
        X = images if self.needs.any_size else np.stack(images).reshape(len(images), -1)
        return Batch(X, [places], kept={"file": pa.array([printable(at.name) for at in paths])})

    def _common_shape(self, first: np.ndarray) -> tuple[int, ...]:
        found = {_channels(first.shape)}
        if self.needs.width is None:
            for path in self.paths[1:]:
                found.add(count_channels(path, bool(found & {3, 4})))
        channels = (3 if found & {3, 4} else 1) + bool(found & {2, 4})
        return first.shape[:2] if channels == 1 else (*first.shape[:2], channels)

    def _conform(self, pixels: np.ndarray, path: Path, shape: tuple[int, ...]) -> np.ndarray:
        other = "the model's images" if self.needs.image_shape else self.paths[0].name
        if pixels.shape[:2] != shape[:2] and not self.needs.any_size:
            raise InputError(
                f"{path} is {_size(pixels.shape)}, unlike {other}: {_size(shape)}. "
                "Resize it, or move it out of the folder."
            )
        if pixels.dtype != self._dtype:
            raise InputError(
                f"{path} is {_depth(pixels.dtype)}, and {self.paths[0].name} is "
                f"{_depth(self._dtype)}. Save them all at one depth."
            )
        has, wanted = _channels(pixels.shape), _channels(shape)
        if has == wanted:
            return pixels.reshape(*pixels.shape[:2], *shape[2:])
        if (has > 2 >= wanted) or (has % 2 == 0 and wanted % 2):
            raise InputError(
                f"{path} is {_CHANNELS[has]}, unlike {other}: {_CHANNELS.get(wanted, shape)}. "
                "Convert it, or fit the model on images like it."
            )
        planes = list(np.moveaxis(np.atleast_3d(pixels), 2, 0))
        alpha = [planes.pop() if has % 2 == 0 else np.full_like(planes[0], opaque(pixels.dtype))]
        planes *= (3 if wanted > 2 else 1) // len(planes)
        return np.dstack(planes + alpha * (wanted % 2 == 0))


def _channels(shape: Sequence[int]) -> int:
    return math.prod(shape[2:])


def _size(shape: Sequence[int]) -> str:
    return f"{' x '.join(map(str, shape[1::-1]))} pixels"


def _depth(dtype: np.dtype) -> str:
    return f"{8 * dtype.itemsize}-bit" + {"i": " signed", "f": " floating-point"}.get(
        dtype.kind, ""
    )


class ImageWriter:
    """Writes recalled images into a draft folder, under their own names unless given one."""

    def __init__(self, draft: Path, name: str | None) -> None:
        self.draft, self.name = draft, name

    def write_recalled(self, batch: Batch, recalled: Sequence[np.ndarray] | np.ndarray) -> None:
        """Save flat rows or whole images, rounded to their probes' type. Copy unchanged ones."""
        (places,) = batch.places
        assert isinstance(places, _Pixels)
        for path, probe, image in zip(places.marks, batch.X, recalled, strict=True):
            target = self.draft / (self.name or path.name)
            probe = probe.reshape(places.shape) if probe.ndim == 1 else probe
            if image.ndim == 1 or image.dtype not in (np.uint8, np.uint16):
                image = _rounded(image, probe.dtype)
            image = image.reshape(probe.shape) if image.ndim == 1 else image
            formats = Image.registered_extensions()
            same_format = formats[target.suffix.lower()] == formats[path.suffix.lower()]
            if same_format and np.array_equal(image, probe, equal_nan=True):
                shutil.copyfile(path, target)
            else:
                write_pixels(image, target, like=path)


def _rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        bounds = np.iinfo(dtype)
        values = np.clip(np.rint(np.nan_to_num(values.astype(float))), bounds.min, bounds.max)
    return values.astype(dtype)


@contextmanager
def open_image_writer(output: Path, inputs: Sequence[str]) -> Iterator[ImageWriter]:
    """Yield a writer whose images reach the folder `output` only once they are all written.

    For a single image, `output` may be an image's name.
    """
    single = output.suffix.lower() in IMAGE_SUFFIXES and not output.is_dir()
    if (single and len(inputs) > 1) or (not single and output.is_file()):
        raise InputError(f"{output} names a file. Give a folder for the recalled images.")
    folder, name = (output.parent, output.name) if single else (output, None)
    seen: dict[str, Path] = {}
    for path in map(Path, inputs):
        if (other := seen.setdefault(path.name, path)) != path:
            raise InputError(
                f"{other} and {path} would both be written as {folder / path.name}. "
                "Recall one folder at a time."
            )
        if (target := folder / (name or path.name)).exists() and path.samefile(target):
            raise InputError(f"{path} would be replaced by its own recall. Write elsewhere.")
    draft = draft_name(folder if folder.exists() else folder.parent)
    draft.mkdir()
    try:
        yield ImageWriter(draft, name)
        if folder.exists():
            for image in draft.iterdir():
                image.replace(folder / image.name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
