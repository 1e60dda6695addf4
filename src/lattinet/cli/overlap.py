"""Working on a file's chunks on other threads, while this one reads and writes."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from lattinet._kernels.threads import single_threaded, thread_count
from lattinet.io.parallel import Item, Result, mapped

_MOST_THREADS = 8  # More would only wait for the reader, each with a chunk in memory.
_KEPT_BYTES = 30_000_000  # Just under the largest block that moves glibc's thresholds.


def overlapped(
    task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Give each item with `task(item)`, in order, and work on the next few meanwhile.

    The first task runs on this thread, where it can use every core, since it may be the only one.
    """
    n_threads, items = min(thread_count(None), _MOST_THREADS), iter(items)

    def paired(item: Item) -> tuple[Item, Result]:
        return item, task(item)

    yield from map(paired, islice(items, 1 if n_threads > 1 else None))
    # Once glibc has seen so large a block freed, it keeps what each chunk frees for the next one.
    np.empty(_KEPT_BYTES, np.uint8)
    with ThreadPoolExecutor(n_threads) as pool:
        yield from mapped(single_threaded()(paired), items, n_threads, pool)
