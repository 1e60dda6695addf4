"""Layers that are `torch.nn.Linear` over a semiring."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from lattinet.errors import InputError
from lattinet.nn._arguments import Gradient, is_smooth
from lattinet.nn._module import MorphologicalModule
from lattinet.nn._product import multiply

# A floor among the inputs would hide the weights from all inputs below it. This one is out of the
# way, and still finite in float16.
_FAR_BIAS = 1e4


class _SemiringLinear(MorphologicalModule):
    _semiring: ClassVar[str]

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        gradient: Gradient = "smooth",
    ) -> None:
        if min(in_features, out_features) < 1:
            raise InputError(
                f"The layer would be {in_features} by {out_features}. Give at least one input and "
                "one output."
            )
        super().__init__((out_features, in_features), device, dtype, gradient)
        self.in_features, self.out_features = in_features, out_features
        floor = torch.nn.Parameter(self.weight.new_empty(out_features)) if bias else None
        self.register_parameter("bias", floor)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the starting weights anew, within 0.0001 of zero, and put the bias out of reach."""
        super().reset_parameters()
        if self.bias is not None:
            torch.nn.init.constant_(self.bias, math.copysign(_FAR_BIAS, self._absent))

    def forward(self, input: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features)."""
        if isinstance(input, Tensor) and input.shape[-1:] != (self.in_features,):
            raise InputError(
                f"The input has shape {tuple(input.shape)}, and this {type(self).__name__} takes "
                f"{self.in_features} on the last axis. Match in_features to the input."
            )
        weight, smooth = self.masked_weight().T, is_smooth(self.gradient)
        output = multiply(input, weight, self._semiring, return_indices=False, smooth=smooth)
        if self.bias is None:
            return output
        return (torch.maximum if self._absent < 0 else torch.minimum)(output, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, gradient={self.gradient!r}"


class MaxPlus(_SemiringLinear):
    """A dilation: ``y[i] = max(bias[i], max over j of weight[i, j] + x[j])``.

    Parameters
    ----------
    in_features, out_features : int
    bias : bool
        Whether each output has a floor. It starts out of reach, at -10,000. To learn one, set it
        among the outputs first, as with ``torch.nn.init.zeros_(layer.bias)``.
    device, dtype
        As for `torch.nn.Linear`.
    gradient : {"smooth", "exact"}
        The output is exact either way. "exact" passes its gradient to the winning input alone, so
        weights that never win never learn. "smooth" also passes some to the others, by how close
        they came.

    Attributes
    ----------
    weight : Parameter of shape (out_features, in_features)
        It starts near zero. It is in the inputs' units, and so is a good learning rate for Adam:
        about a hundredth of their range.
    bias : Parameter of shape (out_features,), or None

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> nn.MaxPlus(8, 3)(torch.randn(5, 8)).shape
    torch.Size([5, 3])
    """

    _semiring = "max_plus"


class MinPlus(_SemiringLinear):
    """An erosion: ``y[i] = min(bias[i], min over j of weight[i, j] + x[j])``.

    It takes the arguments of `MaxPlus`. Its bias is a ceiling, which starts at 10,000.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> round(nn.MinPlus(3, 1)(torch.tensor([4.0, 2.0, 7.0])).item())
    2
    """

    _semiring, _absent = "min_plus", math.inf


class MaxMin(_SemiringLinear):
    """A fuzzy relation: ``y[i] = max(bias[i], max over j of min(weight[i, j], x[j]))``.

    It takes the arguments of `MaxPlus`. Nothing keeps its weights between 0 and 1.

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> layer = nn.MaxMin(2, 1)
    >>> layer.weight.data = torch.tensor([[0.25, 1.0]])
    >>> layer(torch.tensor([0.75, 0.5])).tolist()
    [0.5]
    """

    _semiring = "max_min"
