"""The product of PyTorch tensors. It chooses the kernel and its launch by shape."""

import numpy as np
import torch
import triton

from lattinet._kernels.gpu import kernels
from lattinet.algebra import OPERATIONS

REGISTERS = 128  # Left to choose, the compiler takes a few more, and a third of the speed is lost.
_VECTOR_BYTES = 16  # The widest load.
_BUSY_PROGRAMS = 2048  # About 16 for each multiprocessor. With fewer, k is split as well.
_TILED_WORK = 1 << 26  # With fewer steps, packing the operands costs more than it saves.


def product(
    a: torch.Tensor, b: torch.Tensor, name: str, indexed: bool = False
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Multiply (batch, m, k) by (batch, k, n), non-empty and of one float type, in any strides.

    A step that gives NaN drops out. If `indexed`, also give the first k that attains each result.
    """
    (batch, m, k), n, operation = a.shape, b.shape[2], OPERATIONS[name]
    with torch.cuda.device_of(a):
        if min(m, n, k) > 16 and batch * m * n * k >= _TILED_WORK:
            lanes, width = _VECTOR_BYTES // a.element_size(), 8 if n > 32 else 4
            rows, columns = (
                8 * kernels.THREADS.value // width,
                width * lanes * (1 if indexed else 2),
            )
            kernel, operands = kernels.tiles, [_panels(a.mT, rows), _panels(b, columns)]
            options = {"LANES": lanes, "WIDTH": width, "num_warps": 1, "maxnreg": REGISTERS}
        else:
            rows, depth, columns = _block(m, k, n)
            kernel, operands = kernels.blocks, [a, b, *a.stride(), *b.stride()]
            options = {"DEPTH": depth}
        programs = batch * triton.cdiv(m, rows) * triton.cdiv(n, columns)
        grain = max(64, options.get("DEPTH", 1))
        span = triton.cdiv(k, grain * max(1, _BUSY_PROGRAMS // programs)) * grain
        out = a.new_empty((triton.cdiv(k, span), batch, m, n))
        found = torch.empty_like(out, dtype=torch.int64) if indexed else None
        kernel[programs, len(out)](
            *operands, out, found, batch, m, n, k, span,
            REDUCE=operation.reduce, COMBINE=operation.combine,
            START=operation.identity(np.dtype(float)), ROWS=rows, COLUMNS=columns, **options,
        )  # fmt: skip
    if len(out) == 1:
        return out[0], None if found is None else found[0]
    if found is None:
        return getattr(out, f"a{operation.reduce}")(dim=0), None
    best, split = getattr(out, operation.reduce)(dim=0)
    return best, found.gather(0, split[None])[0]


def _panels(x: torch.Tensor, width: int) -> torch.Tensor:
    """Lay (batch, k, n) out as (batch, panels, k, width), the order in which tiles read it."""
    batch, k, n = x.shape
    panels = x.new_empty((batch, triton.cdiv(n, width), k, width))
    programs = batch * triton.cdiv(k, 32) * panels.shape[1]
    kernels.pack[(programs,)](x, panels, k, n, *x.stride(), 32, width)
    return panels


def _block(m: int, k: int, n: int) -> tuple[int, int, int]:
    """Rows, depth and columns of about 2,048 steps, by a rule fitted to a sweep on a card."""
    m, k, n = map(triton.next_power_of_2, (m, k, n))
    depth = 1 if k <= 16 else min(k, 512 if n == 1 else 8 if m > 16 * k else 32)
    columns = min(n, max(16, 2048 // m) if depth == 1 else 16)
    return min(m, 2048 // (depth * columns)), depth, columns
