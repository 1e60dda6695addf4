"""Keeping BLAS to one thread while a library's optimiser runs."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # Finding them takes longer than a small fit.


def one_thread() -> AbstractContextManager:
    """The last digits of a product depend on the threads, and training would magnify them."""
    return _libraries().limit(limits=1)
