"""Morphological convolution: layers that learn a structuring element for each channel."""

import torch
from torch import Tensor

from lattinet.errors import InputError
from lattinet.nn._arguments import Gradient, Pair, pair
from lattinet.nn._module import MorphologicalModule
from lattinet.nn._morphology import dilation, erosion

# An opening is the same wherever its element lies, so from a flat start the element often forms
# at the edge of the kernel and is cut off. A slight peak makes it form in the middle.
_PEAK = 0.02


class _Filter2d(MorphologicalModule):
    _stages: tuple

    def __init__(
        self,
        channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        dilation: Pair = 1,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        gradient: Gradient = "smooth",
    ) -> None:
        if not (hasattr(channels, "__index__") and channels > 0):
            raise InputError(f"channels is {channels!r}. Give a positive whole number.")
        kernel_size = pair("kernel_size", kernel_size)
        super().__init__((channels, *kernel_size), device, dtype, gradient)
        self.channels, self.kernel_size = channels, kernel_size
        self.stride, self.dilation = pair("stride", stride), pair("dilation", dilation)
        centre = kernel_size[0] // 2 * kernel_size[1] + kernel_size[1] // 2
        self._never_pruned = slice(centre, centre + 1)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        """Filter images of shape (..., channels, height, width)."""
        # PyTorch 2.8's strict export cannot read a class's tuple through an instance.
        element, (*stages, last) = self.masked_weight(), type(self)._stages
        for stage in stages:
            input = stage(input, element, 1, self.dilation, gradient=self.gradient)
        return last(input, element, self.stride, self.dilation, gradient=self.gradient)

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "dilation", "gradient"
        return ", ".join([str(self.channels), *(f"{x}={getattr(self, x)!r}" for x in names)])


class _Composite2d(_Filter2d):
    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the starting weights anew, as a cone that falls by 0.02 to the corners."""
        super().reset_parameters()
        down, across = (torch.linspace(-1, 1, size).to(self.weight) for size in self.kernel_size)
        self.weight -= _PEAK * ((down[:, None] ** 2 + across**2) / 2).sqrt()


class Dilation2d(_Filter2d):
    """A grey dilation of each channel: ``y[c, p] = max over q of x[c, p - q] + weight[c, q]``.

    Pixels outside the image take no part, and the output has the input's size. `dilation` has the
    conventions, which are SciPy's.

    Parameters
    ----------
    channels : int
        Each has its own structuring element. To mix channels, follow with a 1 x 1 `Conv2d`.
    kernel_size : int or (int, int)
    stride : int or (int, int)
        Keep every so many rows and columns of the result, from the first.
    dilation : int or (int, int)
        The distance between the element's entries.
    device, dtype
        As for `torch.nn.Conv2d`.
    gradient : {"smooth", "exact"}
        As for `MaxPlus`.

    Attributes
    ----------
    weight : Parameter of shape (channels, height, width)
        It starts near zero, as a flat rectangle, and is in the images' units.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.Dilation2d(3, 5, stride=2)(torch.rand(8, 3, 32, 32)).shape
    torch.Size([8, 3, 16, 16])
    """

    _stages = (dilation,)


class Erosion2d(_Filter2d):
    """A grey erosion of each channel: ``y[c, p] = min over q of x[c, p + q] - weight[c, q]``.

    It takes the arguments of `Dilation2d`.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.Erosion2d(1, (1, 3))(torch.tensor([[[5.0, 5, 1, 5, 5]]])).round().tolist()
    [[[5.0, 1.0, 1.0, 1.0, 5.0]]]
    """

    _stages = (erosion,)


class Opening2d(_Composite2d):
    """An erosion and then a dilation by one element. It removes bright details that are smaller.

    It takes the arguments of `Dilation2d`. `stride` applies to the finished opening.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.Opening2d(1, (1, 3))(torch.tensor([[[1.0, 1, 9, 1, 1]]])).round().tolist()
    [[[1.0, 1.0, 1.0, 1.0, 1.0]]]
    """

    _stages = (erosion, dilation)


class Closing2d(_Composite2d):
    """A dilation and then an erosion by one element. It fills dark details that are smaller.

    It takes the arguments of `Dilation2d`. `stride` applies to the finished closing.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.Closing2d(1, (1, 3))(torch.tensor([[[9.0, 9, 1, 9, 9]]])).round().tolist()
    [[[9.0, 9.0, 9.0, 9.0, 9.0]]]
    """

    _stages = (dilation, erosion)
