"""A progress bar that appears only on a terminal, and only once a job has proved to be long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 1.5
_on_screen = threading.Lock()


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work just done.

    Of nested or concurrent jobs, only the first to start gets a bar.
    """
    if not (sys.stderr and sys.stderr.isatty() and _on_screen.acquire(blocking=False)):
        yield lambda amount: None
        return
    with ExitStack() as stack:
        stack.callback(_on_screen.release)
        due, done, show = time.monotonic() + _PATIENCE_SECONDS, 0.0, None
        turn = threading.Lock()

        def advance(amount: float) -> None:
            nonlocal done, show
            with turn:
                done += amount
                if show is None and time.monotonic() > due:
                    show = _open_bar(stack, label, total)
                if show is not None:
                    show(done)

        yield advance


def _open_bar(stack: ExitStack, label: str, total: float | None) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(escape(label), total=total)
    return lambda done: bar.update(task, completed=done)
