"""How every loop in the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import from_dtype, njit, types


def compiled(
    function: Callable[..., Any] | None = None,
    *,
    variant: str = "",
    signature: tuple[Any, ...] | None = None,
    **options: Any,
) -> Any:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable.

    A factory may close over strings and numbers only, or the cache never hits. It must name each
    `variant`: closures that shared a cache file could swap code when two processes compile at once.
    With a `signature`, that one version is compiled now, and arguments are converted to it.
    Other `options` go to Numba. Never ask for `parallel`, whose back ends abort after a fork.
    """
    if function is None:
        return partial(compiled, variant=variant, signature=signature, **options)
    if variant:
        function.__qualname__ = f"{function.__name__}_{variant}"
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No writable cache folder: compile in each process.
        dispatcher.enable_caching()
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def array(dtype: Any, ndim: int = 2, *, writable: bool = False) -> Any:
    """For a `signature`: an array in any layout, so that views and transposes share one version."""
    return types.Array(from_dtype(dtype), ndim, "A", readonly=not writable)


# For functions that allocate nothing, and that only compiled code calls.
inner = partial(compiled, _nrt=False, no_cpython_wrapper=True)
