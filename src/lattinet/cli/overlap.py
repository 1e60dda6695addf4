"""Working on a file's chunks on other threads, while this one reads and writes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

from lattinet._kernels.threads import single_threaded, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # More would only wait for the reader, each with a chunk in memory.
_KEPT_BYTES = 30_000_000


def overlapped(
    task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Give each item with `task(item)`, in order, and work on the next few meanwhile.

    The first task runs on this thread, where it can use every core, since it may be the only one.
    """
    n_threads, items = min(thread_count(None), _MOST_THREADS), iter(items)
    for item in islice(items, 1 if n_threads > 1 else None):
        yield item, task(item)
    # Once glibc has seen so large a block freed, it keeps what each chunk frees for the next one.
    np.empty(_KEPT_BYTES, np.uint8)
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def finished(n_left: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > n_left:
            item, future = pending.popleft()
            yield item, future.result()

    pool = ThreadPoolExecutor(n_threads)
    try:
        for item in items:
            pending.append((item, pool.submit(single_threaded()(task), item)))
            yield from finished(n_threads)
        yield from finished(0)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
