"""Working on a file's chunks on other threads, while this one reads and writes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext

import numpy as np

from lattinet._kernels.threads import single_threaded, thread_count
from lattinet.io.parallel import Item, Result, mapped

_MOST_THREADS = 8  # More would only wait for the reader, each with a chunk in memory.
_KEPT_BYTES = 30_000_000  # Just under the largest block that moves glibc's thresholds.


def overlapped(
    task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Give each item with `task(item)`, in order. Only the first task may use every core."""

    def paired(numbered: tuple[int, Item]) -> tuple[Item, Result]:
        index, item = numbered
        with single_threaded() if index else nullcontext():
            return item, task(item)

    # Once glibc has seen so large a block freed, it keeps what each chunk frees for the next one.
    np.empty(_KEPT_BYTES, np.uint8)
    n_threads = min(thread_count(None), _MOST_THREADS)
    return mapped(paired, enumerate(items), n_threads if n_threads > 1 else 0)
