"""Chunks that are worked on while others are read."""

import threading
from itertools import count, islice

import pytest

from lattinet.cli import overlap


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(overlap, "thread_count", lambda n_jobs: 3)


def test_results_keep_their_order_though_a_later_task_ends_first():
    second_is_done = threading.Event()

    def task(item):
        assert item != 1 or second_is_done.wait(10)
        if item == 2:
            second_is_done.set()
        return -item

    assert list(overlap.overlapped(task, range(9))) == [(item, -item) for item in range(9)]


def test_only_a_few_items_are_read_ahead():
    items = count()
    assert len(list(islice(overlap.overlapped(str, items), 50))) == 50
    assert next(items) <= 53


@pytest.mark.parametrize(("bad", "error"), [(4, ZeroDivisionError), (9, LookupError)])
def test_a_failure_of_a_task_or_of_the_reading_comes_in_its_turn(bad, error):
    def items():
        yield from range(5)
        raise LookupError

    results = overlap.overlapped(lambda item: 1 / (item - bad), items())
    assert [item for item, _ in islice(results, min(bad, 5))] == [*range(min(bad, 5))]
    with pytest.raises(error):
        next(results)
