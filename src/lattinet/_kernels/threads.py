"""One thread pool for every `nogil` loop, safe after a fork and under concurrent callers."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from numba import config

from lattinet._progress import progress
from lattinet.errors import InputError

Part = TypeVar("Part")
Result = TypeVar("Result")

# Work is counted in rough cycles. Waking a thread for less than this costs more than it saves.
_LEAST_WORK = 200_000
WAKING_WORK = 100_000  # What the caller gets done while another thread wakes.
_serial: ContextVar[bool] = ContextVar("serial", default=False)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(os.cpu_count() or 1, 8), thread_name_prefix="lattinet")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep all work on the caller's thread, for callers that are themselves one of many."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is `NUMBA_NUM_THREADS`, -1 the same, -2 one fewer, and so on."""
    if n_jobs is None:
        n_jobs = -1
    elif not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of threads, or None for all cores.")
    if _serial.get():
        return 1
    return int(n_jobs) if n_jobs > 0 else max(1, config.NUMBA_NUM_THREADS + 1 + n_jobs)


def threads_for(work: float, n_jobs: int | None) -> int:
    """The threads that are worth waking for this much work, the caller's included."""
    return max(1, min(thread_count(n_jobs), int(work // _LEAST_WORK)))


def spans(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def shares(length: int, work: float, n_jobs: int | None, multiple: int = 1) -> list[slice]:
    """Cut `range(length)` into a slice for each thread, with fewer threads for little `work`."""
    threads = threads_for(work, n_jobs)
    return spans(length, max(1, -(-length // (threads * multiple))) * multiple)


def batches(
    length: int, work: float, n_jobs: int | None, most: int, multiple: int = 1
) -> list[slice]:
    """Like `shares`, but with none longer than `most`, to bound memory or a compiled call.

    Each thread's share is cut into equal parts, so that the threads finish together.
    """
    share = shares(length, work, n_jobs, multiple)[0].stop
    rounds = -(-share // max(1, most))
    return spans(length, max(1, min(most, -(-share // (rounds * multiple)) * multiple)))


def run(task: Callable[[Part], Result], parts: Sequence[Part], n_jobs: int | None) -> list[Result]:
    """Give `[task(part) for part in parts]`, computed on up to `n_jobs` threads.

    Threads take the next part as they come free. A task's own calls stay on its thread. If tasks
    fail, the error of the earliest part is raised, as it would be on one thread.
    """
    threads = min(thread_count(n_jobs), len(parts))
    if threads <= 1:
        return [task(part) for part in parts]
    results: list[Any] = [None] * len(parts)
    failures: dict[int, BaseException] = {}
    waiting = iter(range(len(parts)))

    def drain() -> None:
        while not failures and (index := next(waiting, None)) is not None:
            try:
                results[index] = task(parts[index])
            except BaseException as error:
                failures[index] = error

    with single_threaded():
        helpers = [_pool().submit(copy_context().run, drain) for _ in range(threads - 1)]
        drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if failures:
        raise failures[min(failures)]
    return results


def run_rows(
    task: Callable[[slice], Result], n_rows: int, row_work: float, n_jobs: int | None, most: int
) -> list[Result]:
    """`run` on `batches` of rows. A few rows go straight to the task, since one must be quick."""
    if n_rows <= most and n_rows * row_work < 2 * _LEAST_WORK:
        return [task(slice(0, n_rows))] if n_rows else []
    return run(task, batches(n_rows, n_rows * row_work, n_jobs, most), n_jobs)


def run_with_progress(
    label: str, task: Callable[[slice], Result], blocks: Sequence[slice], n_jobs: int | None
) -> list[Result]:
    """`run` on blocks of rows, counting each toward a progress bar as it ends."""
    with progress(label, sum(rows.stop - rows.start for rows in blocks)) as advance:

        def tracked(rows: slice) -> Result:
            result = task(rows)
            advance(rows.stop - rows.start)
            return result

        return run(tracked, blocks, n_jobs)
