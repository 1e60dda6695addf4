"""The product as a PyTorch operator, with its gradient.

Plain CPU tensors skip the operator, and share its functions. For the others,
`torch.library.custom_op` would be shorter, but its wrappers cost as much as a 128-cubed product.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from lattinet._kernels.gpu import require_triton
from lattinet._kernels.gradients import gradients
from lattinet._kernels.layout import product_shape
from lattinet._kernels.product import checked_product
from lattinet._kernels.smoothing import smooth_gradients
from lattinet.algebra import SEMIRINGS, absorbing
from lattinet.errors import InputError
from lattinet.nn._arguments import are_plain, samples
from lattinet.nn._smooth import max_min_gradients, sum_gradients

_library = torch.library.Library("lattinet", "DEF")
# Gives the values, and indices that are empty unless asked for. An index is -1 where the result is
# a zero that no small change of the operands would move, so that it passes no gradient on.
# `smooth` changes only the gradient.
_library.define(
    "matmul(Tensor a, Tensor b, str semiring, bool indexed, bool smooth=False) -> (Tensor, Tensor)"
)
# Gives the gradients of the wanted operands, 0 for a and 1 for b. As an operator, it keeps
# torch.compile from unrolling the loop of max-min's smooth gradient.
_library.define(
    "gradients(Tensor upstream, Tensor indices, Tensor a, Tensor b, str semiring, bool smooth,"
    " int[] wanted) -> Tensor[]"
)
product = torch.ops.lattinet.matmul.default


def _allocate(
    a: Tensor, b: Tensor, name: str, indexed: bool, smooth: bool = False
) -> tuple[Tensor, Tensor]:
    shape = _shape(a, b)
    return a.new_empty(shape), a.new_empty(shape if indexed else 0, dtype=torch.int64)


def _shape(a: Tensor, b: Tensor) -> tuple[int, ...]:
    return *torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]


def direct_product(a: Tensor, b: Tensor, name: str, learns: bool, smooth: bool) -> Tensor:
    """The values of `product`, for tensors that `are_plain`."""
    return SemiringProduct.apply(a, b, name, smooth) if learns else _on_cpu(a, b, name, False)[0]


class SemiringProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, a: Tensor, b: Tensor, name: str, smooth: bool) -> Tensor:
        output = _on_cpu(a, b, name, True)
        _save(ctx, (a, b, name, True, smooth), output)
        return output[0]

    backward = staticmethod(lambda ctx, upstream: _backward(ctx, upstream))


def _on_cpu(
    a: Tensor, b: Tensor, name: str, indexed: bool, smooth: bool = False
) -> tuple[Tensor, Tensor]:
    left, right, threads = a.numpy(force=True), b.numpy(force=True), torch.get_num_threads()
    if not (left.size and right.size):
        return _allocate(a, b, name, indexed)
    values, indices, special = checked_product(left, right, name, threads, indexed, _unset(name))
    if special:  # Start again, as a GPU does.
        values, indices, _ = checked_product(left, right, _bare(name), threads, indexed)
    result = torch.from_numpy(values)
    found = torch.from_numpy(np.empty(0, np.int64) if indices is None else indices)
    if special:
        _finish(result, found if indexed else None, a, b, name)
    return result, found


def _on_gpu(
    a: Tensor, b: Tensor, name: str, indexed: bool, smooth: bool = False
) -> tuple[Tensor, Tensor]:
    # Asking whether an operand holds NaN or an infinity would stall the GPU, so assume it does.
    require_triton()
    from lattinet._kernels.gpu.product import product

    if not (a.numel() and b.numel()):
        return _allocate(a, b, name, indexed)
    shape = _shape(a, b)
    if b.shape[:-2].numel() == 1:
        left, right = a.reshape(1, -1, a.shape[-1]), b.reshape(1, *b.shape[-2:])
    else:
        left, right = (x.expand(*shape[:-2], -1, -1).flatten(end_dim=-3) for x in (a, b))
    values, indices = (
        x if x is None else x.view(shape) for x in product(left, right, _bare(name), indexed)
    )
    _finish(values, indices, a, b, name)
    return values, a.new_empty(0, dtype=torch.int64) if indices is None else indices


def _bare(name: str) -> str:
    """The operation that takes any operands, and leaves the rest of the semiring to `_finish`."""
    return absorbing(SEMIRINGS[name].unshifted)


@cache
def _unset(name: str) -> int:
    """The index of a result that is the semiring's zero."""
    return -1 if SEMIRINGS[name].shift or math.isinf(SEMIRINGS[name].zero) else 0


def _finish(values: Tensor, indices: Tensor | None, a: Tensor, b: Tensor, name: str) -> None:
    semiring = SEMIRINGS[name]
    if semiring.shift:
        values.sub_(semiring.shift).clamp_(min=semiring.zero)
    # The kernels drop NaN, which would hide a network's divergence.
    values.masked_fill_(a.isnan().any(-1, keepdim=True), math.nan)
    values.masked_fill_(b.isnan().any(-2, keepdim=True), math.nan)
    if indices is not None and _unset(name):
        indices.masked_fill_(values == semiring.zero, -1)


def _batched(
    _: object, axes: tuple[int | None, ...], a: Tensor, b: Tensor, *options: str | bool
) -> tuple[tuple[Tensor, ...], tuple[int, int | None]]:
    """For `torch.vmap`: make its axis the first of the leading axes."""
    indexed, smooth = options[1], any(options[2:])  # PyTorch leaves out a default.
    if smooth and axes[1] is not None:  # Each layer of an ensemble has its own temperature.
        results = [product(x, y, *options) for x, y in samples(axes, a, b)]
        return tuple(map(torch.stack, zip(*results, strict=True))), (0, 0)
    pairs = list(zip((a, b), axes, strict=False))
    ndim = 1 + max(x.ndim - (axis is not None) for x, axis in pairs)
    a, b = (
        x if axis is None else x.movedim(axis, 0)[(slice(None), *[None] * (ndim - x.ndim))]
        for x, axis in pairs
    )
    return product(a, b, *options), (0, 0 if indexed else None)


def _save(
    ctx: FunctionCtx, inputs: tuple[Tensor, Tensor, str, bool, bool], output: tuple[Tensor, Tensor]
) -> None:
    a, b, ctx.semiring, indexed, ctx.smooth = inputs
    ctx.save_for_backward(output[1] if indexed else None, a, b)
    ctx.set_materialize_grads(False)  # Or PyTorch would fill a gradient of zeros for the indices.


def _backward(ctx: FunctionCtx, upstream: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    needed = ctx.needs_input_grad
    if upstream is None:
        return (None,) * len(needed)
    wanted = [0] * needed[0] + [1] * needed[1]
    indices, a, b = ctx.saved_tensors
    if indices is None:  # Under vmap, or when exported under no_grad, no gradient was foreseen.
        indices = product(a.detach(), b.detach(), ctx.semiring, True)[1]
    if torch.is_grad_enabled():  # Only PyTorch's own operations can be differentiated again.
        route = _gradients_in_torch
    else:
        route = _gradients if are_plain(upstream, a, b) else torch.ops.lattinet.gradients.default
    totals = route(upstream, indices, a, b, ctx.semiring, ctx.smooth, wanted)
    return tuple([totals.pop(0) if flag else None for flag in needed])


def _gradients(
    upstream: Tensor,
    indices: Tensor,
    a: Tensor,
    b: Tensor,
    name: str,
    smooth: bool,
    wanted: list[int],
) -> list[Tensor]:
    """`_gradients_in_torch`, by compiled loops where there are any."""
    semiring, threads = SEMIRINGS[name], torch.get_num_threads()
    if not (upstream.is_cpu and upstream.numel()) or (smooth and semiring.selects):
        return _gradients_in_torch(upstream, indices, a, b, name, smooth, wanted)
    amounts, winners, totals = upstream.numpy(force=True), indices.numpy(), None
    left, right = a.numpy(force=True), b.numpy(force=True)
    # PyTorch does not notice a new `.data`, or a hook's cast, and the loops take bare addresses.
    fit = product_shape(left.shape, right.shape) == amounts.shape == winners.shape
    if not (fit and a.dtype == b.dtype == upstream.dtype and indices.dtype == torch.int64):
        raise InputError("A saved tensor changed its type or shape. Call backward() before that.")
    operands = left, right, wanted, threads
    if smooth:
        with np.errstate(all="ignore"):
            amounts = amounts / 2
            totals = smooth_gradients(amounts, *operands, 1 if semiring.reduce == "max" else -1)
    totals = gradients(amounts, *operands, winners, semiring.combine, totals)
    return list(map(torch.from_numpy, totals))


def _gradients_in_torch(
    upstream: Tensor,
    indices: Tensor,
    a: Tensor,
    b: Tensor,
    name: str,
    smooth: bool,
    wanted: list[int],
) -> list[Tensor]:
    if smooth and SEMIRINGS[name].selects:
        totals = max_min_gradients(upstream, a, b)
        return [totals[side] for side in wanted]
    totals = _exact_gradients(upstream, indices, a, b, name, wanted)
    if smooth:  # Half of each, since either alone trains worse.
        with torch.autocast("cuda" if a.is_cuda else "cpu", enabled=False):  # float16 overflows.
            others = sum_gradients(upstream, a, b, SEMIRINGS[name].reduce, wanted)
        return [(total + other) / 2 for total, other in zip(totals, others, strict=True)]
    return totals


def _exact_gradients(
    upstream: Tensor, indices: Tensor, a: Tensor, b: Tensor, name: str, wanted: list[int]
) -> list[Tensor]:
    upstream, steps = upstream.masked_fill(indices < 0, 0), indices.clamp(min=0)
    operands, combine = (a, b), SEMIRINGS[name].combine
    places = _row_starts(a) + steps, _column_starts(b).add(steps, alpha=b.shape[-1])
    totals = []
    for side in wanted:
        part = upstream
        if combine != "plus":
            own, other = (operands[x].take(places[x]) for x in (side, 1 - side))
            part = upstream * _slope(combine, own, other)
        total = upstream.new_zeros(operands[side].numel())
        total = total.scatter_add(0, places[side].flatten(), part.flatten())
        totals.append(total.view(operands[side].shape))
    return totals


# Winning entries are addressed in the flattened operands, so that neither is ever broadcast.


def _row_starts(a: Tensor) -> Tensor:
    return torch.arange(0, a.numel(), a.shape[-1], device=a.device).view(*a.shape[:-1], 1)


def _column_starts(b: Tensor) -> Tensor:
    *leading, rows, columns = b.shape
    matrices = torch.arange(math.prod(leading), device=b.device).view(*leading, 1, 1)
    return matrices * (rows * columns) + torch.arange(columns, device=b.device)


def _slope(combine: str, own: Tensor, other: Tensor) -> Tensor:
    """The derivative of `combine(own, other)` by `own`. A tie splits it, as in `torch.minimum`."""
    if combine == "times":
        return other.masked_fill(other.isinf(), 0)
    return (own < other if combine == "min" else own > other) + (own == other) / 2


_library.impl("matmul", _on_cpu, "CPU")
_library.impl("matmul", _on_gpu, "CUDA")
_library.impl(
    "gradients",
    lambda *given: [total.contiguous() for total in _gradients(*given)],
    "CompositeExplicitAutograd",
)
torch.library.register_fake("lattinet::matmul", _allocate, lib=_library)
torch.library.register_fake(
    "lattinet::gradients",
    lambda _, __, *given: [given[side].new_empty(given[side].shape) for side in given[-1]],
    lib=_library,
)
torch.library.register_autograd("lattinet::matmul", _backward, setup_context=_save, lib=_library)
torch.library.register_vmap("lattinet::matmul", _batched, lib=_library)
