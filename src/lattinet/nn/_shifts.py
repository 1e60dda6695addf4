"""Dilation in PyTorch's own operations, as a running maximum over shifted views of the images.

It serves a GPU, second derivatives and NaN. The definitions are those of `_kernels.morphology`.
"""

import itertools
import math
from collections.abc import Iterator

import torch
from torch import Tensor

_Region = tuple[object, ...]


def dilate(x: Tensor, element: Tensor, spacing: list[int], sign: int) -> Tensor:
    best = x.new_full(x.shape, -math.inf)
    for _, outputs, _, step in _steps(x, element, spacing, sign):
        best[outputs] = torch.maximum(best[outputs], step)
    return best * sign


def dilation_gradients(
    upstream: Tensor, x: Tensor, element: Tensor, spacing: list[int], sign: int, smooth: bool
) -> tuple[Tensor, Tensor]:
    x, element = x.detach(), element.detach()
    best, worst = x.new_full(x.shape, -math.inf), x.new_full(x.shape, math.inf)
    for _, outputs, _, step in _steps(x, element, spacing, sign):
        best[outputs] = torch.fmax(best[outputs], step)
        worst[outputs] = torch.fmin(worst[outputs], step.masked_fill(step == -math.inf, math.inf))

    def weight(outputs: _Region, step: Tensor) -> Tensor:
        if not smooth:
            return (step == best[outputs]).to(x.dtype)
        line = 1 + (step - best[outputs]) / (best[outputs] - worst[outputs])
        return torch.where(step == best[outputs], 2, line.nan_to_num().clamp(0, 1) ** 8)

    total = torch.zeros_like(best)
    for _, outputs, _, step in _steps(x, element, spacing, sign):
        total[outputs] += weight(outputs, step)
    scaled = upstream.masked_fill(best.isinf(), 0) / total.clamp(min=1)
    by_x, by_element = upstream.new_zeros(x.shape), upstream.new_zeros(element.shape)
    for entry, outputs, pixels, step in _steps(x, element, spacing, sign):
        part = scaled[outputs] * weight(outputs, step)
        by_x[pixels] += part
        by_element[entry] = sign * part.sum_to_size(element[entry].shape)
    return by_x, by_element


def _steps(
    x: Tensor, element: Tensor, spacing: list[int], sign: int
) -> Iterator[tuple[_Region, _Region, _Region, Tensor]]:
    """For each entry: its place, the outputs that it reaches, their pixels, and pixel + entry."""
    x = x * sign
    axes = map(_overlaps, x.shape[-2:], element.shape[-2:], (sign * gap for gap in spacing))
    for down, across in itertools.product(*axes):
        entry, outputs, pixels = ((..., *both) for both in zip(down, across, strict=True))
        absent = (x[pixels] == -math.inf) | (element[entry] == -math.inf)
        yield entry, outputs, pixels, (x[pixels] + element[entry]).masked_fill_(absent, -math.inf)


def _overlaps(length: int, size: int, gap: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: each entry that reaches the image, its outputs, and their pixels."""
    for place in range(size):
        offset = (size // 2 - place) * gap
        first, last = max(0, -offset), min(length, length - offset)
        if first < last:
            yield slice(place, place + 1), slice(first, last), slice(first + offset, last + offset)
