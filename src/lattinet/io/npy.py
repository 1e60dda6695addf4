"""NumPy's array format, read without trusting its header."""

import math
from typing import IO

import numpy as np

from lattinet.errors import InputError

_HEADERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


def read_header(file: IO[bytes], n_bytes: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Give the shape, whether the order is Fortran's, and the type, of a file of `n_bytes`."""
    try:
        shape, fortran, dtype = _HEADERS[np.lib.format.read_magic(file)](file)
    except Exception as error:  # The header is a Python literal, and fails in many ways.
        raise InputError("the array's header is damaged") from error
    if dtype.kind not in "biufc":
        raise InputError(f"the array holds {dtype.name} values, not plain numbers")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != n_bytes - file.tell():
        raise InputError(f"the array's size does not match its shape {shape}")
    return shape, fortran, dtype


def read_array(file: IO[bytes], n_bytes: int) -> np.ndarray:
    """Read a whole array, in C order and this machine's byte order."""
    read_header(file, n_bytes)
    file.seek(0)
    array = np.lib.format.read_array(file, allow_pickle=False)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")
