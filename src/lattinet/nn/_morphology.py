"""Grey dilation and erosion of images."""

from torch import Tensor

from lattinet.errors import InputError
from lattinet.nn._arguments import Gradient, Pair, is_smooth, pair, working_operands
from lattinet.nn._image_operator import dilate


def dilation(
    x: Tensor,
    element: Tensor,
    stride: Pair = 1,
    dilation: Pair = 1,
    *,
    gradient: Gradient = "exact",
) -> Tensor:
    """Dilate images: ``y[p] = max over q of x[p - q] + element[q]``.

    q is counted from the element's centre, which is at ``size // 2``. This is
    ``scipy.ndimage.grey_dilation(x, structure=element, mode="constant", cval=-inf)``.

    Parameters
    ----------
    x : Tensor of shape (..., height, width)
        Floats, on the CPU or an NVIDIA GPU. NaN spreads to each output whose window holds it.
    element : Tensor of shape (h, w) or (channels, h, w)
        One structuring element for all images, or one for each along the axis before `height`.
        -inf is outside its footprint, so a flat element is 0 inside and -inf outside.
    stride : int or (int, int)
        Keep every so many rows and columns of the result, from the first.
    dilation : int or (int, int)
        The distance between the element's entries, as in `torch.nn.Conv2d`.
    gradient : {"exact", "smooth"}
        "exact" passes each output's gradient to the pixel and entry that attain it, in equal parts
        where several do. "smooth" also gives a little to the others, as the layers do.

    Returns
    -------
    Tensor
        The shape of `x`, with the height and width divided by `stride` and rounded up.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.dilation(torch.tensor([[0.0, 0, 5, 0, 0]]), torch.tensor([[-1.0, 0, -2]]))
    tensor([[0., 4., 5., 3., 0.]])
    """
    return _filter(x, element, stride, dilation, gradient, sign=1)


def erosion(
    x: Tensor,
    element: Tensor,
    stride: Pair = 1,
    dilation: Pair = 1,
    *,
    gradient: Gradient = "exact",
) -> Tensor:
    """Erode images: ``y[p] = min over q of x[p + q] - element[q]``.

    This is ``scipy.ndimage.grey_erosion(x, structure=element, mode="constant", cval=inf)``.

    Parameters
    ----------
    x, element, stride, dilation, gradient
        As for `dilation`. Here too, -inf is outside the element's footprint.

    Returns
    -------
    Tensor
        The shape of `x`, with the height and width divided by `stride` and rounded up.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.erosion(torch.tensor([[5.0, 5, 1, 5, 5]]), torch.tensor([[-1.0, 0, -2]]))
    tensor([[5., 3., 1., 2., 5.]])
    """
    return _filter(x, element, stride, dilation, gradient, sign=-1)


def _filter(
    x: Tensor, element: Tensor, stride: Pair, spacing: Pair, gradient: Gradient, sign: int
) -> Tensor:
    x, element, result = working_operands(x, element, "x", "element")
    if element.ndim not in (2, 3) or not element.numel():
        raise InputError(
            f"element has shape {tuple(element.shape)}. Give (height, width), or (channels, "
            "height, width), with at least one entry."
        )
    if x.ndim < element.ndim or (element.ndim == 3 and x.shape[-3] != element.shape[0]):
        channels = f"{element.shape[0]}, " if element.ndim == 3 else ""
        raise InputError(
            f"The images have shape {tuple(x.shape)}, and the element {tuple(element.shape)}. Give "
            f"images of shape (..., {channels}height, width)."
        )
    down, across = pair("stride", stride)
    y = dilate(x, element, pair("dilation", spacing), sign, is_smooth(gradient))
    if down * across > 1:
        y = y[..., ::down, ::across].contiguous()
    return y if y.dtype == result else y.to(result)
