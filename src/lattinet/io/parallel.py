"""Working on a table's next chunks while one is in use. Reading a file loads no Numba."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def mapped(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    n_threads: int,
    pool: Executor,
) -> Iterator[Result]:
    """Give `task(item)` for each item in order, while the `pool` works on the next `n_threads`."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or not n_threads:
        yield from map(task, chain(first, items))
        return
    waiting: deque[Future[Result]] = deque()
    items, first = chain(first, items), []
    for item in items:
        waiting.append(pool.submit(task, item))
        if len(waiting) > n_threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
