"""The check that comes before any allocation which is quadratic in the input."""

import os
from functools import cache

from lattinet._text import size
from lattinet.errors import InputError

_ASSUMED_BYTES = 16 * 2**30


@cache
def allowance() -> int:
    """The most bytes that one array may take: a third of the machine's memory."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED_BYTES // 3
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3


def ensure_room(what: str, rows: int, columns: int, remedy: str, itemsize: int = 8) -> None:
    """Refuse a `rows` by `columns` matrix that would not fit."""
    needed = int(rows) * int(columns) * itemsize
    if needed > allowance():
        raise InputError(
            f"{what} would be {rows:,} x {columns:,} and take {size(needed)}; the limit on this "
            f"machine is {size(allowance())}, a third of its memory. {remedy}"
        )
