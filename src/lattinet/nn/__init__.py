"""Semiring products and morphological layers for PyTorch. This needs the extra `torch`."""

from lattinet._extras import require

require("torch")

from lattinet.nn._image_layers import Closing2d, Dilation2d, Erosion2d, Opening2d  # noqa: E402
from lattinet.nn._layers import MaxMin, MaxPlus, MinPlus  # noqa: E402
from lattinet.nn._morphology import dilation, erosion  # noqa: E402
from lattinet.nn._product import matmul  # noqa: E402

__all__ = [
    "Closing2d",
    "Dilation2d",
    "Erosion2d",
    "MaxMin",
    "MaxPlus",
    "MinPlus",
    "Opening2d",
    "dilation",
    "erosion",
    "matmul",
]
