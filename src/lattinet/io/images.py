"""A folder of images as rows of pixels, and back."""

import math
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image, ImageFile, ImageOps

from lattinet._kernels.budget import ensure_room
from lattinet._progress import progress
from lattinet._text import count, printable
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.batch import Batch, Places, join
from lattinet.io.files import IMAGE_SUFFIXES, draft_name
from lattinet.io.needs import Needs

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_BATCH_VALUES = 2**23
_CHANNELS = {1: "grey", 2: "grey with transparency", 3: "colour", 4: "colour with transparency"}


@dataclass(frozen=True)
class Origin:
    """The files behind a batch, and the shape and type of their pixels."""

    names: list[str]
    shape: tuple[int, ...]
    dtype: np.dtype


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
    """Reads images of one size as rows. Grey ones among colour ones become colour."""

    def __init__(self, paths: Sequence[str], needs: Needs) -> None:
        self.paths, self.needs = [Path(path) for path in paths], needs
        self.image_shape = needs.image_shape
        self.n_rows = 0

    def batches(self) -> Iterator[Batch]:
        """Give the images a few at a time."""
        first = _read(self.paths[0])
        self._dtype = first.dtype
        self.image_shape = shape = tuple(self.image_shape or self._common_shape(first))
        if self.needs.width not in (None, math.prod(shape)):
            raise InputError(
                f"{self.paths[0]} has {math.prod(shape):,} values, and the model takes "
                f"{self.needs.width:,}. Give images like those that it was fitted on."
            )
        step = max(_BATCH_VALUES // math.prod(shape), 1)
        with progress("Reading", len(self.paths)) as advance:
            for start in range(0, len(self.paths), step):
                paths = self.paths[start : start + step]
                rows = np.stack([self._conform(_read(path), path, shape) for path in paths])
                self.n_rows += len(paths)
                origin = Origin([path.name for path in paths], shape, first.dtype)
                places = _Pixels(str(paths[0].parent), "image", paths, shape)
                kept = {"file": pa.array([printable(name) for name in origin.names])}
                yield Batch(rows.reshape(len(paths), -1), [places], kept=kept, source=origin)
                advance(len(paths))

    def whole(self) -> Batch:
        """Give all the images at once."""
        batches = []
        for batch in self.batches():
            remedy = "Use fewer or smaller images."
            ensure_room("The images", len(self.paths), batch.X.shape[1], remedy)
            batches.append(replace(batch, source=None))
        return join(batches)

    def summary(self) -> str:
        """Say in one line what was read."""
        assert self.image_shape is not None
        where = self.paths[0].parent if len(self.paths) > 1 else self.paths[0]
        return (
            f"Read {where}: {count(self.n_rows, 'image')} of {_size(self.image_shape)}; "
            f"{_CHANNELS[_channels(self.image_shape)]}, {8 * self._dtype.itemsize}-bit."
        )

    def _common_shape(self, first: np.ndarray) -> tuple[int, ...]:
        found = {_channels(first.shape)}
        if self.needs.width is None:
            for path in self.paths[1:]:
                with _opened(path) as image:
                    plain = Image.getmodebase(image.mode) == "L" and not image.has_transparency_data
                    plain |= image.mode == "RGB" and 3 in found and not image.has_transparency_data
                found.add(1 if plain else _channels(_read(path).shape))
        channels = (3 if found & {3, 4} else 1) + bool(found & {2, 4})
        return first.shape[:2] if channels == 1 else (*first.shape[:2], channels)

    def _conform(self, pixels: np.ndarray, path: Path, shape: tuple[int, ...]) -> np.ndarray:
        other = "the model's images" if self.needs.image_shape else self.paths[0].name
        if pixels.shape[:2] != shape[:2]:
            raise InputError(
                f"{path} is {_size(pixels.shape)}, unlike {other}: {_size(shape)}. "
                "Resize it, or move it out of the folder."
            )
        if pixels.dtype != self._dtype:
            raise InputError(
                f"{path} is {8 * pixels.itemsize}-bit, and {self.paths[0].name} is "
                f"{8 * self._dtype.itemsize}-bit. Save them all at one depth."
            )
        has, wanted = _channels(pixels.shape), _channels(shape)
        if has == wanted:
            return pixels.reshape(shape)
        if (has > 2 >= wanted) or (has % 2 == 0 and wanted % 2):
            raise InputError(
                f"{path} is {_CHANNELS[has]}, unlike {other}: {_CHANNELS.get(wanted, shape)}. "
                "Convert it, or fit the model on images like it."
            )
        planes = list(np.moveaxis(np.atleast_3d(pixels), 2, 0))
        alpha = [planes.pop() if has % 2 == 0 else np.full_like(planes[0], 255)]
        planes *= (3 if wanted > 2 else 1) // len(planes)
        return np.dstack(planes + alpha * (wanted % 2 == 0))


def _channels(shape: Sequence[int]) -> int:
    return math.prod(shape[2:])


def _size(shape: Sequence[int]) -> str:
    return f"{' x '.join(map(str, shape[1::-1]))} pixels"


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    too_large = f"{path} is past the limit of {limits.IMAGE_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own size limit, and faulty metadata.
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > limits.IMAGE_PIXELS:
                    raise InputError(too_large)
                yield image
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each of Pillow's decoders fails in ways of its own.
        raise InputError(
            f"{path} is damaged, or is not a PNG, JPEG, BMP or TIFF image. "
            "Save it again, or move it out of the folder."
        ) from error


def _read(path: Path) -> np.ndarray:
    """The pixels as they are shown, in the fewest channels that lose nothing."""
    with _opened(path) as file:
        if file.format == "TIFF" and getattr(file, "n_frames", 1) > 1:
            raise InputError(f"{path} has several pages. Save each as an image of its own.")
        deep = file.format != "BMP" and any(";16" in str(tile.args) for tile in file.tile)
        if deep and file.mode.startswith("RGB"):
            raise InputError(
                f"{path} is 16-bit colour, which would be cut to 8 bits. "
                "Save it as 8-bit colour, as 16-bit grey, or in a .npy array."
            )
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith(("I", "F")):
            pixels = np.asarray(image)
            return pixels.astype(pixels.dtype.newbyteorder("="))
        if image.mode in ("L", "1") and not image.has_transparency_data:
            return np.asarray(image.convert("L"))
        pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    grey = all(np.array_equal(pixels[..., 0], pixels[..., plane]) for plane in (1, 2))
    planes = [0] if grey else [0, 1, 2]
    planes += [3] if pixels.shape[2] == 4 and pixels[..., 3].min() < 255 else []
    return pixels[..., 0] if planes == [0] else pixels[..., planes]


class ImageWriter:
    """Writes recalled images into a draft folder, under their own names unless given one."""

    def __init__(self, draft: Path, name: str | None) -> None:
        self.draft, self.name = draft, name

    def write_recalled(self, batch: Batch, recalled: np.ndarray) -> None:
        """Round the rows to the images' own type, and save them."""
        origin = batch.source
        for name, row in zip([self.name] if self.name else origin.names, recalled, strict=True):
            if origin.dtype.kind != "f":
                bounds = np.iinfo(origin.dtype)
                row = np.clip(np.rint(np.nan_to_num(row.astype(float))), bounds.min, bounds.max)
            image = Image.fromarray(row.astype(origin.dtype).reshape(origin.shape))
            if not name.lower().endswith((".jpg", ".jpeg")):
                image.save(self.draft / name)
            else:
                opaque = image.convert(Image.getmodebase(image.mode))
                opaque.save(self.draft / name, quality=100, subsampling=0)


@contextmanager
def open_image_writer(output: Path, inputs: Sequence[str]) -> Iterator[ImageWriter]:
    """Yield a writer whose images reach the folder `output` only once they are all written.

    For a single image, `output` may be an image's name.
    """
    single = output.suffix.lower() in IMAGE_SUFFIXES and not output.is_dir()
    if (single and len(inputs) > 1) or (not single and output.is_file()):
        raise InputError(f"{output} names a file. Give a folder for the recalled images.")
    folder, name = (output.parent, output.name) if single else (output, None)
    for path in map(Path, inputs):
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
