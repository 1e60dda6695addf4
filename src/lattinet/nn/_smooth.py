"""The dense layers' smooth gradients, in PyTorch's own operations.

The exact gradient of a maximum reaches only the winning input, so a weight that never wins never
moves. These reach every input, by how close it came. Closeness is measured against the spread of
the operands, so that the rule is the same in any units. Infinite and NaN entries take no part.
"""

import math

import torch
from torch import Tensor

from lattinet._kernels.smoothing import LARGEST_EXPONENT
from lattinet._kernels.threads import spans

_MAX_MIN_TEMPERATURE = 0.2
_CPU_STEPS, _GPU_STEPS = 2**17, 2**24  # Steps held at once.


def sum_gradients(
    upstream: Tensor, a: Tensor, b: Tensor, reduce: str, wanted: list[int]
) -> list[Tensor]:
    """The `wanted` gradients of ``t * log(exp(a / t) @ exp(b / t))``, for a matrix `b`.

    t is the standard deviation of a result's steps, pooled over the results and held constant. It
    is negative for a minimum.
    """
    x, means, w = _centred(a, b)
    w = w + means  # With the inputs' means moved here, the variances of the two operands add.
    x, w = x - x.nanmean(1, keepdim=True), w - w.nanmean(0)
    temperature = _spread(x, w) * (1 if reduce == "max" else -1)
    x, w = (
        (z / temperature).clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp().nan_to_num()
        for z in (x, w)
    )
    totals = x @ w
    ratios = upstream.flatten(end_dim=-2) / totals.masked_fill(totals == 0, math.inf)
    return [w * (x.T @ ratios) if side else (x * (ratios @ w.T)).view(a.shape) for side in wanted]


def max_min_gradients(upstream: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
    """The gradients of a max-min product with a matrix `b`, with both the max and the min smooth.

    The temperature grows with the distance between inputs and weights, so that far weights come
    into range. This is no matrix product, so the steps are formed for a few rows at a time.
    """
    x, means, w = _centred(a, b)
    temperature = _MAX_MIN_TEMPERATURE * _spread(x, w - means)
    x, w = ((z.detach() / temperature).nan_to_num() for z in (a.flatten(end_dim=-2), b))
    upstream, by_x, by_w = upstream.flatten(end_dim=-2), x.new_empty(x.shape), w.new_zeros(w.shape)
    for rows in spans(len(x), max(1, (_CPU_STEPS if x.is_cpu else _GPU_STEPS) // w.numel())):
        inputs = x[rows, :, None]
        parts = torch.minimum(inputs, w).softmax(1) * upstream[rows, None]
        to_weights = parts * (inputs - w).sigmoid_()
        by_x[rows] = parts.sum(2) - to_weights.sum(2)
        by_w += to_weights.sum(0)
    return [by_x.view(a.shape), by_w]


def _centred(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of `a` less their mean, that mean as a column, and `b`. Infinities become NaN."""
    x, w = (z.detach().nan_to_num(math.nan, math.nan, math.nan) for z in (a.flatten(0, -2), b))
    means = x.nanmean(0)
    return x - means, means[:, None], w


def _spread(x: Tensor, w: Tensor) -> Tensor:
    squares = x.square().nanmean() + w.square().nanmean()
    return squares.clamp(min=torch.finfo(x.dtype).tiny).sqrt()
