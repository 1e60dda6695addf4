"""Checks of the arguments that the functions and layers have in common."""

from typing import Literal

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.masked import MaskedTensor

from lattinet.errors import InputError

Gradient = Literal["smooth", "exact"]
Pair = int | tuple[int, int]


def working_operands(
    a: Tensor, b: Tensor, first: str, second: str
) -> tuple[Tensor, Tensor, torch.dtype]:
    """Check two tensors. Give both as float32 or both as float64, and the result's type."""
    for name, operand in (first, a), (second, b):
        if not (isinstance(operand, Tensor) and operand.is_floating_point()):
            found = operand.dtype if isinstance(operand, Tensor) else type(operand).__name__
            raise InputError(
                f"{name} is {found}. Give a tensor of floats: torch.as_tensor({name}).float()"
            )
        if operand.layout != torch.strided or isinstance(operand, MaskedTensor):
            raise InputError(
                f"{name} is sparse or masked. Make it dense, with the semiring's zero for no entry."
            )
        if unpack_dual(operand).tangent is not None:  # PyTorch would drop it in silence.
            raise InputError(f"{name} has a forward-mode tangent. Use reverse mode: backward().")
    if not ((a.is_cpu and b.is_cpu) or (a.device == b.device and (a.is_cuda or a.is_meta))):
        raise InputError(
            f"{first} is on {a.device} and {second} on {b.device}. Move both to the CPU, or to one "
            "NVIDIA GPU."
        )
    if (dtype := a.dtype) == b.dtype and dtype.itemsize >= 4:
        return a, b, dtype
    result = torch.promote_types(a.dtype, b.dtype)
    working = torch.promote_types(result, torch.float32)
    return a.to(working), b.to(working), result


def are_plain(*tensors: Tensor) -> bool:
    """Whether these are ordinary CPU tensors, and nothing traces or transforms their use.

    Then a compiled loop can be called directly. Going through an operator takes longer than a
    small product does. The two private calls are the tests that PyTorch makes for itself.
    """
    return tensors[0].is_cpu and not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch.overrides.has_torch_function(tensors)
        or torch._C._are_functorch_transforms_active()
        or any(map(torch._C._dispatch_isTensorSubclassLike, tensors))
    )


def is_smooth(gradient: Gradient) -> bool:
    if gradient not in ("smooth", "exact"):
        raise InputError(f"gradient is {gradient!r}. It must be 'smooth' or 'exact'.")
    return gradient == "smooth"


def pair(name: str, value: Pair) -> tuple[int, int]:
    """Read a size down and across, which may be given as one number."""
    if type(value) is int and value > 0:
        return value, value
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
