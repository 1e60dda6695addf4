"""Side-by-side timing, and tables that paste into the docs."""

import math
import time
from pathlib import Path


def race(contenders, rounds=5, budget=6.0):
    """Give each contender's best seconds a call, after a warm-up, taking turns in one run.

    Short calls are timed in batches. Slow races stop after `budget` seconds and two rounds.
    """
    batch = {}
    for name, call in contenders.items():
        first = _seconds(call, 1)
        batch[name] = 1 if first > 2 else max(1, int(0.02 / _seconds(call, 1)))
    best = dict.fromkeys(contenders, math.inf)
    deadline = time.perf_counter() + budget
    for done in range(rounds):
        if done >= 2 and time.perf_counter() > deadline:
            break
        for name, call in contenders.items():
            _settle()
            best[name] = min(best[name], _seconds(call, batch[name]))
    return best


def peak_bytes():
    """This process's peak resident memory, on Linux. `ru_maxrss` would include its parent's."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def print_table(title, header, rows):
    """Print a Markdown table, each row as soon as it is measured, and give the rows back."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    printed = []
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        printed.append(row)
    return printed


def _seconds(call, times):
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def _settle():
    """Wait while the last contender's idle threads still spin, or they would slow the next."""
    for _ in range(40):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return
