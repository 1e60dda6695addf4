"""The textbook's outstar example, and its claim for the speed of Kohonen's rule."""

from collections.abc import Callable
from functools import partial
from timeit import Timer

import numpy as np

from lattinet import rules
from lattinet.competitive import Instar, Outstar
from lattinet.experiments.report import Report, Section

_INPUTS = [[1], [0]]
_TARGETS = [[0.1826, 0.3651, 0.5477, 0.7303], [0.6325, 0.3162, 0.3162, 0.6325]]
_PUBLISHED = [0.1774, 0.3548, 0.5322, 0.7097]
_LAYERS = [(10, 10), (100, 100), (400, 400), (1000, 1000), (2000, 2000)]


def outstar() -> Report:
    """The textbook's outstar example, and the instar that mirrors it."""
    recalled = Outstar(0.3, 10).fit(_INPUTS, _TARGETS).predict([[1]])[0]
    mirrored = Instar(0.3, 10).fit(_TARGETS, _INPUTS).weights_[0]
    columns = zip(_TARGETS[0], _PUBLISHED, recalled, mirrored, strict=True)
    section = Section(
        "An outstar after 10 epochs at a rate of 0.3",
        ["Target", "Published", "Ours", "Instar, roles swapped"],
        [[f"{value:.4f}" for value in row] for row in columns],
        "Each weight is its target times 1 - 0.7^10. The second target comes with an input of 0, "
        "so it is never learned. Swapping inputs and targets transposes the weights.",
    )
    return Report([section])


def kohonen() -> Report:
    """The speed of Kohonen's rule against the instar's, with one active unit."""
    rng, rows = np.random.default_rng(0), []
    for n_units, n_inputs in _LAYERS:
        weights, inputs = rng.random((n_units, n_inputs)), rng.random(n_inputs)
        activity = np.eye(1, n_units)[0]
        calls = [
            partial(rule, weights, inputs=inputs, activity=activity)
            for rule in (rules.instar, rules.kohonen)
        ]
        slow, fast = map(_microseconds, calls)
        same = "yes" if np.array_equal(calls[0](), calls[1]()) else "no"
        rows.append(
            [f"{n_units} x {n_inputs}", f"{slow:,.0f}", f"{fast:,.0f}", f"{slow / fast:.1f}", same]
        )
    section = Section(
        "One change of weights, timed on this machine",
        ["Units x inputs", "Instar, µs", "Kohonen, µs", "Times as fast", "Same change"],
        rows,
        "The textbook claims 10 to 100 times. Kohonen's rule computes only the active row, but a "
        "call has a fixed cost, and it still has to return a matrix of zeros for the other rows.",
    )
    return Report([section])


def _microseconds(call: Callable[[], object]) -> float:
    timer = Timer(call)
    n_calls = max(1, int(0.005 / timer.timeit(1)))
    return 1e6 * min(timer.repeat(7, n_calls)) / n_calls
