"""The Triton kernels. REDUCE, COMBINE and START come from a row of `algebra.OPERATIONS`.

Their speed depends on how Triton lays out the inner loop, which tests/gpu/instructions.py checks.
"""

# Triton reads annotations as types of its own, so only its constants have them.
# mypy: ignore-errors

import triton
import triton.language as tl

THREADS = tl.constexpr(32)  # One warp to a tile, so that no two wait for the same load.


@triton.jit
def _combine(x, y, COMBINE: tl.constexpr):
    if COMBINE == "plus":
        step = x + y
    elif COMBINE == "times":
        step = x * y
    elif COMBINE == "absorbing_times":
        step = tl.where((x == 0) | (y == 0), 0, x * y)
    elif COMBINE == "min":
        step = tl.minimum(x, y)
    else:
        tl.static_assert(COMBINE == "max")
        step = tl.maximum(x, y)
    return step


@triton.jit
def _fold(best, at, step, k, REDUCE: tl.constexpr, INDEXED: tl.constexpr):
    # There is no float64 max instruction, and a comparison is cheaper than its emulation.
    if INDEXED or best.dtype == tl.float64:
        wins = step > best if REDUCE == "max" else step < best
        best, at = tl.where(wins, step, best), tl.where(wins, k, at)
    else:
        best = tl.maximum(best, step) if REDUCE == "max" else tl.minimum(best, step)
    return best, at


@triton.jit
def _place(m, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """This program's matrix, first row and first column, from the grid's one unbounded axis."""
    program, down, across = tl.program_id(0), tl.cdiv(m, ROWS), tl.cdiv(n, COLUMNS)
    return (
        (program // across // down).to(tl.int64),
        (program // across % down).to(tl.int64) * ROWS,
        (program % across).to(tl.int64) * COLUMNS,
    )


@triton.jit
def pack(x, panels, k, n, x_z, x_k, x_j, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    z, top, left = _place(k, n, ROWS, COLUMNS)
    steps, j = top + tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    values = tl.load(x + z * x_z + steps * x_k + (left + j) * x_j, (steps < k) & (left + j < n), 0)
    panels += (z * tl.cdiv(n, COLUMNS) * COLUMNS + left) * k
    tl.store(panels + steps * COLUMNS + j, values, steps < k)


@triton.jit(do_not_specialize=["batch", "m", "k", "span"])
def tiles(
    a, b, out, found, batch, m, n, k, span,
    REDUCE: tl.constexpr, COMBINE: tl.constexpr, START: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, LANES: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """Each thread keeps its own results in registers, as squares with one vector to a side.

    A square is a tensor of threads by lanes by lanes. With any further axis, Triton may pass values
    between threads at every step, so the squares go in a tuple.
    """
    TALL: tl.constexpr = THREADS.value // WIDTH * LANES
    WIDE: tl.constexpr = WIDTH * LANES
    DOWN: tl.constexpr = ROWS // TALL
    ACROSS: tl.constexpr = COLUMNS // WIDE
    z, top, left = _place(m, n, ROWS, COLUMNS)
    thread, lane = tl.arange(0, THREADS)[:, None, None], tl.arange(0, LANES)
    i = thread // WIDTH * LANES + lane[None, :, None]
    j = thread % WIDTH * LANES + lane[None, None, :]
    first = tl.program_id(1) * span
    a += (z * tl.cdiv(m, ROWS) * ROWS + top) * k + first.to(tl.int64) * ROWS + i
    b += (z * tl.cdiv(n, COLUMNS) * COLUMNS + left) * k + first.to(tl.int64) * COLUMNS + j
    squares = ()
    for _ in tl.static_range(DOWN * ACROSS):
        best = tl.full((THREADS, LANES, LANES), START, out.dtype.element_ty)
        squares += ((best, tl.full(best.shape, first, tl.int32)),)
    for step in tl.range(first, tl.minimum(first + span, k), loop_unroll_factor=8):
        xs, ys, folded = (), (), ()
        for down in tl.static_range(DOWN):
            xs += (tl.load(a + down * TALL),)
        for across in tl.static_range(ACROSS):
            ys += (tl.load(b + across * WIDE),)
        for s in tl.static_range(DOWN * ACROSS):
            value = _combine(xs[s // ACROSS], ys[s % ACROSS], COMBINE)
            folded += (_fold(*squares[s], value, step, REDUCE, found is not None),)
        squares = folded
        a += ROWS
        b += COLUMNS
    for s in tl.static_range(DOWN * ACROSS):
        row, column = top + i + s // ACROSS * TALL, left + j + s % ACROSS * WIDE
        places = ((tl.program_id(1) * batch + z) * m + row) * n + column
        tl.store(out + places, squares[s][0], (row < m) & (column < n))
        if found is not None:
            tl.store(found + places, squares[s][1], (row < m) & (column < n))


@triton.jit(do_not_specialize=["batch", "m"])
def blocks(
    a, b, a_z, a_i, a_k, b_z, b_k, b_j, out, found, batch, m, n, k, span,
    REDUCE: tl.constexpr, COMBINE: tl.constexpr, START: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """Read the operands where they lie, for shapes where loads or the launch take the time."""
    z, top, left = _place(m, n, ROWS, COLUMNS)
    i = top + tl.arange(0, ROWS)[:, None, None]
    j = left + tl.arange(0, COLUMNS)[None, None, :]
    first = tl.program_id(1) * span
    last = tl.minimum(first + span, k)
    best = tl.full((ROWS, DEPTH, COLUMNS), START, out.dtype.element_ty)
    at = tl.full(best.shape, first, tl.int32)
    for start in range(first, last, DEPTH):
        steps = start + tl.arange(0, DEPTH)[None, :, None]
        x = tl.load(a + z * a_z + i * a_i + steps.to(tl.int64) * a_k, (i < m) & (steps < last))
        y = tl.load(b + z * b_z + steps.to(tl.int64) * b_k + j * b_j, (j < n) & (steps < last))
        value = tl.where(steps < last, _combine(x, y, COMBINE), best)
        best, at = _fold(best, at, value, steps, REDUCE, found is not None)
    result = tl.max(best, 1, keep_dims=True) if REDUCE == "max" else tl.min(best, 1, keep_dims=True)
    places, inside = ((tl.program_id(1) * batch + z) * m + i) * n + j, (i < m) & (j < n)
    tl.store(out + places, result, inside)
    if found is not None:
        tl.store(found + places, tl.min(tl.where(best == result, at, k), 1, keep_dims=True), inside)
