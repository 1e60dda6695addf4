"""Checks of the arguments that the functions and layers have in common."""

from typing import Literal

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from lattinet.errors import InputError

Gradient = Literal["smooth", "exact"]
Pair = int | tuple[int, int]


def working_operands(**operands: Tensor) -> tuple[Tensor, Tensor, torch.dtype]:
    """Check two tensors. Give both as float32 or both as float64, and the result's type."""
    for name, operand in operands.items():
        if not (isinstance(operand, Tensor) and operand.is_floating_point()):
            found = operand.dtype if isinstance(operand, Tensor) else type(operand).__name__
            raise InputError(
                f"{name} is {found}. Give a tensor of floats: torch.as_tensor({name}).float()"
            )
        if operand.layout != torch.strided or isinstance(operand, torch.masked.MaskedTensor):
            raise InputError(
                f"{name} is sparse or masked. Make it dense, with the semiring's zero for no entry."
            )
        if unpack_dual(operand).tangent is not None:  # PyTorch would drop it in silence.
            raise InputError(f"{name} has a forward-mode tangent. Use reverse mode: backward().")
    (first, a), (second, b) = operands.items()
    if a.device != b.device or not (a.is_cpu or a.is_cuda or a.is_meta):
        raise InputError(
            f"{first} is on {a.device} and {second} on {b.device}. Move both to the CPU, or to one "
            "NVIDIA GPU."
        )
    if a.dtype == b.dtype and a.dtype.itemsize >= 4:
        return a, b, a.dtype
    result = torch.promote_types(a.dtype, b.dtype)
    working = torch.promote_types(result, torch.float32)
    return a.to(working), b.to(working), result


def is_smooth(gradient: Gradient) -> bool:
    if gradient not in ("smooth", "exact"):
        raise InputError(f"gradient is {gradient!r}. It must be 'smooth' or 'exact'.")
    return gradient == "smooth"


def pair(name: str, value: Pair) -> tuple[int, int]:
    """Read a size down and across, which may be given as one number."""
    sizes = value if isinstance(value, (tuple, list)) else (value, value)
    if len(sizes) != 2 or [size for size in sizes if not hasattr(size, "__index__") or size < 1]:
        raise InputError(f"{name} is {value!r}. Give a positive whole number, or a pair of them.")
    return int(sizes[0]), int(sizes[1])


def samples(axes: tuple[int | None, ...], a: Tensor, b: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The pairs that `torch.vmap` maps over, given their `axes`, of which `b` must have one."""
    rights = b.unbind(axes[1])
    return list(
        zip([a] * len(rights) if axes[0] is None else a.unbind(axes[0]), rights, strict=True)
    )
