"""The vector registers of the processor that Numba compiles for."""

import ctypes
import math

import numpy as np
from llvmlite import binding
from numba import config
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512bw" in FEATURES else 32 if "+avx2" in FEATURES else 16
VECTOR_REGISTERS = 32 if VECTOR_BYTES == 64 or "+neon" in FEATURES else 16
# Zen 5 adds and compares on the same two pipes, and leaves its two multipliers idle meanwhile.
ADDS_ON_MULTIPLIERS = (
    VECTOR_BYTES == 64 and (config.CPU_NAME or binding.get_host_cpu_name()) == "znver5"
)
_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE
    return np.ndarray(shape, dtype, raw, start)
