"""What the memories that keep their rows have in common."""

import numpy as np

from lattinet._base.validation import LARGEST
from lattinet.errors import InputError


def check_stored(*arrays: np.ndarray | None) -> None:
    """Refuse loaded arrays that are empty, or hold what `fit` would have refused."""
    for array in arrays:
        if array is not None and not (
            array.size and float(array.min()) >= -4 * LARGEST and float(array.max()) <= 4 * LARGEST
        ):
            raise InputError("a stored array is empty, or not finite")


def row_codes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the first row with each value, in order, and a code that only equal rows share."""
    keys = np.ascontiguousarray(rows + 0).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), codes
