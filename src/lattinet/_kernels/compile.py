"""How every loop in the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol, TypeVar, cast, overload

from numba import from_dtype, njit, types
from numpy.typing import DTypeLike

from lattinet._kernels.cache import LoopCache
from lattinet._kernels.pipeline import Pipeline

Loop = TypeVar("Loop", bound=Callable[..., object])


class Decorator(Protocol):
    """Keeps a function's signature, so that mypy checks the calls to a compiled loop."""

    @overload
    def __call__(self, function: Loop, /, **options: object) -> Loop: ...
    @overload
    def __call__(self, /, **options: object) -> Callable[[Loop], Loop]: ...


def _compile(
    function: Callable[..., object] | None = None,
    /,
    *,
    variant: str = "",
    signature: tuple[types.Type, ...] | None = None,
    **options: object,
) -> object:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable.

    A factory may close over strings and numbers only, or the cache never hits. It must name each
    `variant`, or closures compiled by different processes could share one symbol.
    With a `signature`, that one version is compiled now, and arguments are converted to it.
    Other `options` go to Numba. Never ask for `parallel`, whose back ends abort after a fork.
    """
    if function is None:
        return partial(_compile, variant=variant, signature=signature, **options)
    if variant:
        function.__qualname__ = f"{function.__name__}_{variant}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = njit(pipeline_class=Pipeline, **options)(function)
    with suppress(RuntimeError, OSError):  # No folder or no sources: compile in each process.
        dispatcher._cache = LoopCache(function)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def array(dtype: DTypeLike, ndim: int = 2, *, writable: bool = False) -> types.Array:
    """For a `signature`: an array in any layout, so that views and transposes share one version."""
    return types.Array(from_dtype(dtype), ndim, "A", readonly=not writable)


compiled = cast(Decorator, _compile)
# For functions that allocate nothing, and that only compiled code calls.
inner = cast(Decorator, partial(_compile, _nrt=False, no_cpython_wrapper=True))
