"""Telling stacks of images from tables."""

import math

import numpy as np

from lattinet._base.validation import Rows
from lattinet.errors import InputError


def are_images(data: Rows) -> bool:
    """Whether this is a stack or a list of images, rather than rows."""
    if isinstance(data, list | tuple):
        return bool(data) and np.ndim(data[0]) >= 2
    return getattr(data, "ndim", 2) > 2


def flattened(stack: np.ndarray) -> np.ndarray:
    """Flatten each image of a stack."""
    if stack.ndim not in (3, 4) or not stack.size:
        raise InputError(
            f"Images of shape {stack.shape[1:]} cannot be read, or there are none. "
            "Give each as (height, width) or (height, width, channels)."
        )
    return stack.reshape(len(stack), -1)


def refuse_one_image(data: Rows, shape: tuple[int, ...]) -> None:
    """Read as a batch, one image would be so many rows, or so many images 3 pixels wide."""
    if not shape or not isinstance(data, np.ndarray):
        return
    given = data.shape
    colour = len(given) == 3 and given[2] <= 4 and given[1:] != shape
    if colour or (given == shape and given[1:] != (math.prod(shape),)):
        raise InputError(f"An array of shape {given} is one image. Put it in a list: [image].")
    if len(given) == 2 and given[1] != math.prod(shape):
        raise InputError(
            f"X has {given[1]} features, but a flat image has {math.prod(shape)}. If this array of "
            f"shape {given} is one image, put it in a list: [image]."
        )
