"""The product of tensors."""

from typing import Literal, overload

import torch
from torch import Tensor

from lattinet.algebra import semiring_named
from lattinet.errors import InputError
from lattinet.nn._arguments import are_plain, working_operands
from lattinet.nn._operator import direct_product, product


@overload
def matmul(
    a: Tensor, b: Tensor, semiring: str = ..., *, return_indices: Literal[False] = ...
) -> Tensor: ...
@overload
def matmul(
    a: Tensor, b: Tensor, semiring: str = ..., *, return_indices: Literal[True]
) -> tuple[Tensor, Tensor]: ...
def matmul(
    a: Tensor, b: Tensor, semiring: str = "max_plus", *, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Multiply tensors over a semiring, as `lattinet.linalg.matmul` does arrays.

    Each result's gradient goes to the first step that attains it, unless there is no path.
    As in `torch.matmul`, values are not checked, and NaN spreads to its row or column.

    Parameters
    ----------
    a, b : Tensor
        Floats, both on the CPU or both on one NVIDIA GPU. Vectors and leading axes act as they do
        in `torch.matmul`.
    semiring : str
        As for `lattinet.linalg.matmul`.
    return_indices : bool
        Also give the first k that attains each result.

    Returns
    -------
    values : Tensor
    indices : Tensor, only with `return_indices`

    Examples
    --------
    >>> import torch
    >>> from lattinet import nn
    >>> a = torch.tensor([[0.0, 3.0], [1.0, 0.0]], requires_grad=True)
    >>> nn.matmul(a, torch.tensor([2.0, 1.0])).sum().backward()
    >>> a.grad
    tensor([[0., 1.],
            [1., 0.]])
    """
    semiring_named(semiring)
    return multiply(a, b, semiring, return_indices, smooth=False)


def multiply(
    a: Tensor, b: Tensor, semiring: str, return_indices: bool, smooth: bool
) -> Tensor | tuple[Tensor, Tensor]:
    """`matmul`, or with `smooth` the same values with the layers' gradient."""
    a, b, result = working_operands(a, b, "a", "b")
    left, right, lost = a.shape, b.shape, []
    if not (len(left) == len(right) == 2 and 0 < left[1] == right[0]):
        _check_shapes(left, right)
        lost = [axis for axis, shape in ((-2, left), (-1, right)) if len(shape) == 1]
        a, b = a[None] if -2 in lost else a, b[:, None] if -1 in lost else b
    learns = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if return_indices or not are_plain(a, b):
        values, indices = product(a, b, semiring, return_indices or learns, smooth)
    else:
        values = direct_product(a, b, semiring, learns, smooth)
    if lost:
        values = values.squeeze(lost)
    if values.dtype != result:
        values = values.to(result)
    return (values, indices.clamp(min=0).view(values.shape)) if return_indices else values


def _check_shapes(a: torch.Size, b: torch.Size) -> None:
    leading = [(a[-axis], b[-axis]) for axis in range(3, min(len(a), len(b)) + 1)]
    if not (
        min(len(a), len(b)) > 0
        and 0 < a[-1] == b[-min(len(b), 2)]
        and all(x == y or x == 1 or y == 1 for x, y in leading)
    ):
        raise InputError(
            f"Cannot multiply shapes {tuple(a)} and {tuple(b)}. Give as many columns in a as there "
            "are rows in b, at least one, and leading axes that broadcast."
        )
