"""How every loop in the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit


def compiled(
    function: Callable[..., Any] | None = None, *, variant: str = "", **options: Any
) -> Any:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable.

    A factory may close over strings and numbers only, or the cache never hits. It must name each
    `variant`: closures that shared a cache file could swap code when two processes compile at once.
    Other `options` go to Numba. Never ask for `parallel`, whose back ends abort after a fork.
    """
    if function is None:
        return partial(compiled, variant=variant, **options)
    if variant:
        function.__qualname__ = f"{function.__name__}_{variant}"
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No writable cache folder: compile in each process.
        dispatcher.enable_caching()
    return dispatcher
