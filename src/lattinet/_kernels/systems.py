"""The answers of one small Takagi-Sugeno system, in vector instructions."""

from functools import reduce
from operator import add

from lattinet._kernels.emitter import Array, Emitter, Index, emitted
from lattinet._kernels.exponentials import LEAST_EXPONENT, exp_unclipped
from lattinet._kernels.values import Value

SYSTEM_SIZE = 8  # Rules in each system. Model files depend on this.
_ROWS = 16


@emitted()
def add_system(
    emit: Emitter, logs: Array, consequents: Array, system: Index, totals: Array
) -> None:
    """Add to `totals` the mean of a system's consequents, weighted by its rules' strengths.

    `logs` is rules by rows, and `totals` outputs by rows. `consequents` is outputs by systems by
    rules. The rules' exponentials are one long vector, since each alone is a long chain of steps.
    """
    with emit.loop(0, logs.shape[1], _ROWS) as row:
        lines = [logs.load(rule, row, lanes=_ROWS) for rule in range(SYSTEM_SIZE)]
        highest = reduce(Value.max, lines)
        lines = [(line - highest).max(float(LEAST_EXPONENT)) for line in lines]
        while len(lines) > 1:
            pairs = zip(lines[::2], lines[1::2], strict=True)
            lines = [a.shuffled(b, range(2 * a.lanes)) for a, b in pairs]
        joined = exp_unclipped.py_func(lines[0])  # type: ignore[attr-defined]
        starts = range(0, joined.lanes, _ROWS)
        strengths = [joined.shuffled(joined, range(at, at + _ROWS)) for at in starts]
        total = reduce(add, strengths)
        with emit.loop(0, consequents.shape[0]) as k:
            terms = [consequents.load(k, system, rule) * x for rule, x in enumerate(strengths)]
            totals.store(totals.load(k, row, lanes=_ROWS) + reduce(add, terms) / total, k, row)
