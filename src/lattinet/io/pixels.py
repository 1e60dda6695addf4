"""One image file as an array, and back.

tifffile takes TIFF, and Pillow the other formats. Pillow also decodes TIFF's LZW, JPEG and fax
compression, for which tifffile needs imagecodecs.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from lattinet.errors import InputError, MissingExtraError
from lattinet.io import limits

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_UNITS_PER_INCH: dict[int, float] = {tifffile.RESUNIT.INCH: 1, tifffile.RESUNIT.CENTIMETER: 2.54}
_PILLOW_MODES: dict[tuple[int, int], str] = {
    (PHOTOMETRIC.SEPARATED, 4): "CMYK",
    (PHOTOMETRIC.YCBCR, 3): "YCbCr",
}
# What tifffile decodes with no other library.
_BUILT_IN = ("NONE", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE", "LZMA")
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
# By orientation. From 5 on, the axes are swapped first.
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


class _Tags(NamedTuple):
    """What a file says beside its pixels. `orientation` is from 1 to 8, as in EXIF.

    `extra` has the meaning of each channel after a TIFF's grey or colour ones.
    """

    orientation: int
    profile: bytes | None
    dpi: tuple[float, float] | None
    extra: tuple[int, ...] = ()
    is_compressed: bool = False

    @property
    def has_bands(self) -> bool:
        """Whether there are channels that are neither colour nor alpha, such as infrared."""
        return EXTRASAMPLE.UNSPECIFIED in self.extra or len(self.extra) > 1


def opaque(dtype: np.dtype) -> int:
    """The value of white, and of full opacity."""
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def read_pixels(path: Path) -> np.ndarray:
    """The pixels as they are shown, in the fewest channels that lose nothing."""
    with _opened(path) as file:
        if isinstance(file, tifffile.TiffPage):
            pixels = np.atleast_3d(_tiff_pixels(file, path))
        else:
            pixels = np.atleast_3d(_upright(_other_pixels(file, path), _tags(file).orientation))
        if not _tags(file).has_bands:
            pixels = _fewest_channels(pixels)
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return np.flip(pixels, _FLIPPED_AXES.get(orientation, ()))


def _fewest_channels(pixels: np.ndarray) -> np.ndarray:
    n_planes = pixels.shape[2]
    # Programs often save 8-bit grey as colour. Deeper colour is always meant.
    same = (np.array_equal(pixels[..., 0], pixels[..., at]) for at in (1, 2))
    planes = [0] if n_planes < 3 or (pixels.dtype == np.uint8 and all(same)) else [0, 1, 2]
    if n_planes % 2 == 0 and pixels[..., -1].min() < opaque(pixels.dtype):
        planes.append(n_planes - 1)
    return pixels if len(planes) == n_planes else pixels[..., planes]


def count_channels(path: Path, among_colour: bool) -> int:
    """How many channels an image adds to a folder's. Most need not be decoded for that."""
    with _opened(path) as file:
        if isinstance(file, tifffile.TiffPage):
            is_grey = file.samplesperpixel == 1 and file.photometric != PHOTOMETRIC.PALETTE
            is_plain = is_grey or (among_colour and file.samplesperpixel == 3)
        else:
            is_grey = Image.getmodebase(file.mode) == "L" and file.mode != "P"
            is_plain = (is_grey or among_colour) and not file.has_transparency_data
    return 1 if is_plain else np.atleast_3d(read_pixels(path)).shape[2]


def write_pixels(pixels: np.ndarray, path: Path, like: Path) -> None:
    """Save an upright image, with the profile, resolution and kind of alpha of the file `like`."""
    with _opened(like) as file:
        tags = _tags(file)
    pixels, profile = np.atleast_3d(pixels), tags.profile
    dpi = tags.dpi[::-1] if tags.dpi and tags.orientation > 4 else tags.dpi
    space = profile[16:20] if profile else None  # A profile describes pixels of one kind only.
    if space == b"RGB " and pixels.shape[2] < 3 and pixels.dtype == np.uint8:
        pixels = pixels[..., [0, 0, *range(pixels.shape[2])]]
    extra = tags.extra
    if pixels.shape[2] - len(extra) not in (1, 3):
        extra = (EXTRASAMPLE.UNASSALPHA,) * (pixels.shape[2] % 2 == 0)
    is_colour = pixels.shape[2] - len(extra) > 2
    profile = profile if space == (b"RGB " if is_colour else b"GRAY") else None
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if path.suffix.lower() in (".tif", ".tiff"):
        tifffile.imwrite(
            path,
            _premultiplied(pixels) if extra == (EXTRASAMPLE.ASSOCALPHA,) else pixels,
            photometric="rgb" if is_colour else "minisblack",
            planarconfig="contig" if pixels.ndim == 3 else None,
            extrasamples=extra or None,
            compression="zlib" if tags.is_compressed else None,
            iccprofile=profile,
            resolution=dpi,
            metadata=None,
        )
        return
    if tags.has_bands and len(extra) % 2:
        raise InputError(f"{path.name} would take a band of {like} for alpha. Write a .tif file.")
    is_png = path.suffix.lower() == ".png"
    if pixels.dtype != np.uint8 and not (is_png and pixels.dtype == np.uint16 and pixels.ndim == 2):
        raise InputError(f"{path.name} cannot hold {pixels.dtype} pixels. Write a .tif file.")
    image, resolution = Image.fromarray(pixels), {"dpi": dpi} if dpi else {}
    if path.suffix.lower() in (".jpg", ".jpeg"):
        image = image.convert(Image.getmodebase(image.mode))
    image.save(path, None, quality=100, subsampling=0, icc_profile=profile, **resolution)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile | tifffile.TiffPage]:
    too_large = f"{path} is past the limit of {limits.IMAGE_PIXELS:,} pixels. Scale it down."
    try:
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own size limit, and faulty metadata.
            file: ImageFile.ImageFile | tifffile.TiffPage
            if stream.peek(4).startswith(_TIFF_STARTS):
                tiff = tifffile.TiffFile(stream)
                file = tiff.pages.first
                # Thumbnails are marked as reduced, and are no pages of their own.
                if file.imagedepth > 1 or any(
                    not page.aspage().is_reduced for page in tiff.pages[1:]
                ):
                    raise InputError(f"{path} has several pages. Save each as an image of its own.")
                n_pixels = max(file.imagewidth * file.imagelength, file.tilewidth * file.tilelength)
            else:
                file = Image.open(stream, formats=("PNG", "JPEG", "BMP"))
                n_pixels = file.width * file.height
            if n_pixels > limits.IMAGE_PIXELS:
                raise InputError(too_large)
            yield file
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (InputError, MissingExtraError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each decoder fails in ways of its own.
        raise InputError(
            f"{path} is damaged, or is not a PNG, JPEG, BMP or TIFF image. "
            "Save it again, or move it out of the folder."
        ) from error


def _tags(file: ImageFile.ImageFile | tifffile.TiffPage) -> _Tags:
    if isinstance(file, tifffile.TiffPage):
        scale = _UNITS_PER_INCH.get(file.resolutionunit) if "XResolution" in file.tags else None
        dpi = (scale * file.resolution[0], scale * file.resolution[1]) if scale else None
        orientation = int(file.tags.valueof("Orientation", 1))
        extra = file.extrasamples if file.photometric in (*_GREY, PHOTOMETRIC.RGB) else ()
        return _Tags(orientation, file.iccprofile, dpi, extra, file.compression != COMPRESSION.NONE)
    orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
    orientation = orientation if orientation in range(1, 9) else 1
    return _Tags(orientation, file.info.get("icc_profile"), file.info.get("dpi"))


def _other_pixels(file: ImageFile.ImageFile, path: Path) -> np.ndarray:
    deep = file.format == "PNG" and any(";16" in str(tile.args) for tile in file.tile)
    if deep and file.mode.startswith("RGB"):
        raise InputError(
            f"{path} is 16-bit colour, which would be cut to 8 bits. "
            "Save it as 8-bit colour, as 16-bit grey, or as TIFF."
        )
    if file.mode.startswith("I"):
        return np.asarray(file)
    if file.has_transparency_data:
        return np.asarray(file.convert("RGBA"))
    return np.asarray(file.convert("L" if file.mode in ("L", "1") else "RGB"))


def _tiff_pixels(page: tifffile.TiffPage, path: Path) -> np.ndarray:
    kind, n_samples = page.photometric, page.samplesperpixel
    is_grey = kind in _GREY
    # The JPEG decoder gives RGB for YCbCr.
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    is_rgb = kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and is_jpeg)
    mode = _PILLOW_MODES.get((kind, n_samples))
    known = is_grey or is_rgb or kind == PHOTOMETRIC.PALETTE or (mode and page.bitspersample == 8)
    if not known or n_samples > 4 or page.dtype is None or page.dtype.kind == "c":
        raise InputError(f"{path} is neither grey nor colour. Give its bands as a .npy array.")
    is_built_in = COMPRESSION(page.compression).name in _BUILT_IN and page.predictor <= 2
    if not is_built_in or page.bitspersample not in (1, 8, 16, 32, 64):
        if (decoded := _by_pillow(page, path)) is not None:
            return decoded
        if find_spec("imagecodecs") is None:
            raise MissingExtraError(
                f"{path} needs another decoder, unless it is damaged. Save it with Deflate "
                'compression, or run this in your clone of lattinet: pip install ".[tiff]"'
            )
    pixels = page.asarray(maxworkers=1)
    pixels = np.moveaxis(pixels, page.axes.index("S"), -1) if "S" in page.axes else pixels
    pixels = pixels.reshape(page.imagelength, page.imagewidth, n_samples)
    pixels = _upright(pixels, _tags(page).orientation)
    if kind == PHOTOMETRIC.PALETTE:
        assert page.colormap is not None
        colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return colours.T.astype(np.uint8)[pixels[..., 0].astype(np.intp)]
    if mode and not is_rgb:
        image = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
        return np.asarray(image.convert("RGB"))
    if page.bitspersample in (1, 2, 4):
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if kind == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels[..., 0] = 2 ** max(page.bitspersample, 8) - 1 - pixels[..., 0]
    return _straight(pixels) if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,) else pixels


def _by_pillow(page: tifffile.TiffPage, path: Path) -> np.ndarray | None:
    """The pixels, upright and with straight alpha, or None if Pillow would lose some of them."""
    is_shallow = page.bitspersample <= 8 and page.sampleformat == tifffile.SAMPLEFORMAT.UINT
    is_grey = page.samplesperpixel == 1 and page.photometric == PHOTOMETRIC.MINISBLACK
    # Pillow gives wrong values for these two kinds, and no error.
    is_swapped = page.parent.byteorder == ">" and page.sampleformat != tifffile.SAMPLEFORMAT.UINT
    is_planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE and page.samplesperpixel == 2
    if not (is_shallow or is_grey) or is_swapped or is_planar or _tags(page).has_bands:
        return None
    try:
        with Image.open(path, formats=["TIFF"]) as image:
            return _other_pixels(image, path) if is_shallow else np.asarray(image, page.dtype)
    except OSError:
        return None


def _straight(pixels: np.ndarray) -> np.ndarray:
    """Divide premultiplied colours by their alpha. Whole numbers round down, as Pillow's do."""
    colours, alpha, white = pixels[..., :-1].astype(float), pixels[..., -1:], opaque(pixels.dtype)
    np.divide(colours * white, alpha, out=colours, where=alpha > 0)
    colours = colours if pixels.dtype.kind == "f" else colours.clip(max=white)
    return np.dstack([colours.astype(pixels.dtype), alpha])


def _premultiplied(pixels: np.ndarray) -> np.ndarray:
    """Undo `_straight` exactly, by rounding up."""
    colours = pixels[..., :-1].astype(float) * pixels[..., -1:] / opaque(pixels.dtype)
    colours = colours if pixels.dtype.kind == "f" else np.ceil(colours)
    return np.dstack([colours.astype(pixels.dtype), pixels[..., -1:]])
