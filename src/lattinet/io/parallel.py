"""Working on a table's next chunks while one is in use. Reading a file loads no Numba."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def mapped(
    task: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """Give the results and errors of `map(task, items)`, while threads work on the next few items.

    The first task runs on this thread, since it may be the only one.
    """
    items = iter(items)

    def started() -> Iterator[Future[Result]]:
        try:
            yield from (pool.submit(task, item) for item in items)
        except Exception as error:  # It must wait for the results before it, which may fail too.
            failed = Future[Result]()
            failed.set_exception(error)
            yield failed

    yield from map(task, islice(items, 1 if n_threads else None))
    with ThreadPoolExecutor(n_threads or 1) as pool:
        waiting = deque(islice(futures := started(), n_threads))
        while waiting:
            waiting.extend(islice(futures, 1))
            yield waiting.popleft().result()
