"""Grey dilation as a PyTorch operator, with its gradient. A `sign` of -1 makes it an erosion."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from lattinet._kernels.morphology import filter_images
from lattinet.nn import _shifts
from lattinet.nn._arguments import are_plain, samples

_library = torch.library.Library("lattinet", "FRAGMENT")
_ARGUMENTS = "Tensor x, Tensor element, int[] spacing, int sign, bool smooth"
_library.define(f"dilate({_ARGUMENTS}) -> Tensor")
_library.define(f"dilation_gradients(Tensor upstream, {_ARGUMENTS}) -> (Tensor, Tensor)")
_operator = torch.ops.lattinet.dilate.default
_gradients = torch.ops.lattinet.dilation_gradients.default


def dilate(x: Tensor, element: Tensor, *options: object) -> Tensor:
    return (GreyDilation.apply if are_plain(x, element) else _operator)(x, element, *options)


def _dilate(x: Tensor, element: Tensor, spacing: list[int], sign: int, smooth: bool) -> Tensor:
    if x.is_cpu and x.numel():
        images, options = _array(x), (spacing, sign, torch.get_num_threads())
        out, _, has_nan = filter_images("values", images, images, _array(element), *options)
        if not has_nan:
            return torch.from_numpy(out)
    return _shifts.dilate(x, element, spacing, sign)


def _dilation_gradients(
    upstream: Tensor, x: Tensor, element: Tensor, spacing: list[int], sign: int, smooth: bool
) -> tuple[Tensor, Tensor]:
    if not (x.is_cpu and x.numel()):
        return _shifts.dilation_gradients(upstream, x, element, spacing, sign, smooth)
    job, arrays = "smooth" if smooth else "exact", (_array(upstream), _array(x), _array(element))
    by_x, by_element, _ = filter_images(job, *arrays, spacing, sign, torch.get_num_threads())
    return torch.from_numpy(by_x), torch.from_numpy(by_element.astype(by_x.dtype))


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _save(ctx: FunctionCtx, inputs: tuple, output: Tensor | None = None) -> None:
    x, element, *ctx.options = inputs
    ctx.save_for_backward(x, element)


def _backward(ctx: FunctionCtx, upstream: Tensor) -> tuple[Tensor | None, ...]:
    x, element = ctx.saved_tensors
    if torch.is_grad_enabled():  # Only PyTorch's own operations can be differentiated again.
        route = _shifts.dilation_gradients
    else:
        route = _dilation_gradients if are_plain(upstream, x, element) else _gradients
    return *route(upstream, x, element, *ctx.options), None, None, None


def _batched(
    _: object, axes: tuple[int | None, ...], x: Tensor, element: Tensor, *options: object
) -> tuple[Tensor, int]:
    """For `torch.vmap`: make its axis the first of the leading axes, or loop over elements."""
    if axes[1] is None:
        return _operator(x.movedim(axes[0], 0), element, *options), 0
    return torch.stack([_operator(*both, *options) for both in samples(axes, x, element)]), 0


class GreyDilation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, *inputs: Any) -> Tensor:
        _save(ctx, inputs)
        return _dilate(*inputs)

    backward = staticmethod(_backward)


_library.impl("dilate", _dilate, "CompositeExplicitAutograd")
_library.impl("dilation_gradients", _dilation_gradients, "CompositeExplicitAutograd")
torch.library.register_fake(_operator, lambda x, *_: x.new_empty(x.shape), lib=_library)
torch.library.register_fake(
    _gradients,
    lambda _, x, element, *options: (x.new_empty(x.shape), x.new_empty(element.shape)),
    lib=_library,
)
torch.library.register_autograd(_operator, _backward, setup_context=_save, lib=_library)
torch.library.register_vmap(_operator, _batched, lib=_library)
