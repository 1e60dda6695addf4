"""Images as users give them, and as rows of one shape."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lattinet._base.validation import Rows, check_table
from lattinet.errors import CellError, InputError
from lattinet.memory._stacks import are_images, flattened
from lattinet.memory.robust._pyramid import resample

# An array with an image along its first axis, or a list of images that differ in shape.
Images = np.ndarray | list[np.ndarray]


def as_images(data: Rows) -> Images | None:
    """Check a stack or a list of images. Gives None for anything else, such as a table."""
    if not are_images(data):
        return None
    if isinstance(data, list | tuple):
        return stacked([_checked(np.asanyarray(each)[None], at)[0] for at, each in enumerate(data)])
    return _checked(np.asanyarray(data), 0)


def _checked(stack: np.ndarray, first_row: int) -> np.ndarray:
    try:
        table = check_table(flattened(stack), missing=True, dtype=None)
    except CellError as error:
        raise CellError(first_row + error.row, error.column, error.problem, error.table) from None
    return table.values.reshape(stack.shape)


def stacked(images: list[np.ndarray]) -> Images:
    """One array, if the images have one shape."""
    return np.array(images) if len({image.shape for image in images}) == 1 else images


def usual_shape(images: Images) -> tuple[int, ...]:
    """The commonest shape, or of several such the middle one by size."""
    counts = Counter(image.shape for image in images)
    most = max(counts.values())
    shapes = sorted((shape for shape in counts if counts[shape] == most), key=math.prod)
    return shapes[(len(shapes) - 1) // 2]


def as_rows(images: Images, shape: Sequence[int]) -> np.ndarray:
    """Bring each image to one size and number of channels, and flatten it."""
    if isinstance(images, np.ndarray) and images.shape[1:] == tuple(shape):
        return images.reshape(len(images), -1)
    return np.array([_conformed(image, shape).ravel() for image in images])


def _conformed(image: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    height, width, channels, *_ = *shape, 1
    given = image = np.atleast_3d(image)
    if image.shape[2] != channels:
        if max(image.shape[2], channels) > 4:
            raise InputError(
                f"An image has {image.shape[2]} channels, and the others have {channels}. "
                "Give them all the same channels, along the last axis."
            )
        # An even number of channels ends in transparency, and an image without any is opaque.
        colours, wanted = image[..., : image.shape[2] - 1 | 1], channels - 1 | 1
        colours = colours if wanted == 3 else colours.mean(axis=2, keepdims=True)
        planes = [np.broadcast_to(colours, (*image.shape[:2], wanted))]
        if channels % 2 == 0:
            opaque = np.full_like(image[..., :1], 255 if image.dtype == np.uint8 else image.max())
            planes.append(opaque if image.shape[2] % 2 else image[..., -1:])
        image = np.dstack(planes)
    if image.shape[:2] != (height, width):
        unit, low, span = on_unit_scale(image)
        planes = [resample(plane.copy(), height, width) for plane in unit.transpose(2, 0, 1)]
        image = low + span * np.dstack(planes).astype(float)
    if image is not given and given.dtype.kind != "f":
        return np.rint(image).astype(given.dtype)
    return image


def on_unit_scale(image: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Give an image from 0 to 1 in float32, and the least value and the range that it had."""
    low, high = float(np.fmin.reduce(image, None)), float(np.fmax.reduce(image, None))
    wide = image.itemsize > 2  # Their range may overflow a float32, or be lost in its rounding.
    values = np.subtract(image, low, dtype=np.float64 if wide else np.float32, order="C")
    values /= high - low or 1.0
    return values.astype(np.float32, copy=False), low, high - low


def unit_colours(image: np.ndarray) -> np.ndarray:
    """An image's channels, transparency aside, from 0 to 1."""
    image = np.atleast_3d(image)
    return on_unit_scale(image[..., :-1] if image.shape[2] in (2, 4) else image)[0]
