"""Threads for Arrow's work on cells, which releases the GIL. Reading a file loads no Numba."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would only wait for the one thread that reads and decodes the file.
N_THREADS = min(int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1), 4)
MANY_CELLS = 2**18  # For fewer, threads cost more than they save.


@cache
def _pool() -> ThreadPoolExecutor:
    """It is kept, since each new thread must fill a heap of its own in Arrow's allocator."""
    return ThreadPoolExecutor(N_THREADS, thread_name_prefix="lattinet-reader")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def mapped(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    n_threads: int,
    pool: Executor | None = None,
) -> Iterator[Result]:
    """Give `task(item)` for each item in order, while `n_threads` others work on the next.

    Long tasks bring a `pool` of their own, so that the reader's do not wait behind them.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or not n_threads:
        yield from map(task, chain(first, items))
        return
    waiting: deque[Future[Result]] = deque()
    items, first = chain(first, items), []
    for item in items:
        waiting.append((pool or _pool()).submit(task, item))
        if len(waiting) > n_threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def threads_for(n_cells: int) -> int:
    """How many threads work on so many cells is worth."""
    return N_THREADS if n_cells >= MANY_CELLS and N_THREADS > 1 else 0
