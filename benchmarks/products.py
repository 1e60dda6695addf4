"""`matmul` beside tropical-gemm, JAX and NumPy, and with a vector beside BLAS."""

import json
import math
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import duration, print_table, race
from lattinet.algebra import SEMIRINGS
from lattinet.linalg import matmul

SHAPES = {
    "square": [(128, 128, 128), (500, 500, 500), (1000, 1000, 1000)],
    "tall": [(100_000, 16, 16), (20_000, 200, 30), (1_000_000, 2, 2), (200_000, 8, 1)],
    "deep": [(16, 100_000, 16), (4, 500_000, 4), (100, 20_000, 100)],
    "wide": [(16, 16, 100_000), (2, 3, 500_000), (2000, 4, 2000)],
    "tiny": [(4, 4, 4), (32, 32, 32)],
    "one probe": [
        (1, 256, 256),
        (1, 1024, 1024),
        (1, 4000, 4000),
        (1024, 1024, 1),
        (5, 2000, 2000),
    ],
}
# The ranges of the stack's length, the rows, the steps and the columns, for shapes drawn at random.
KINDS = {
    "small": [(1, 1), (2, 64), (2, 64), (2, 64)],
    "medium": [(1, 1), (50, 600), (50, 600), (50, 600)],
    "tall": [(1, 1), (1000, 50_000), (2, 100), (2, 40)],
    "wide": [(1, 1), (2, 40), (2, 100), (1000, 50_000)],
    "deep": [(1, 1), (2, 40), (1000, 50_000), (2, 40)],
    "few steps": [(1, 1), (100, 1500), (1, 12), (100, 1500)],
    "one row": [(1, 1), (1, 1), (30, 3000), (30, 3000)],
    "one column": [(1, 1), (30, 3000), (30, 3000), (1, 1)],
    "stack": [(8, 3000), (2, 48), (2, 48), (2, 48)],
}
MATRICES = [
    (31, 37),
    (257, 251),
    (1021, 1031),
    (2003, 1999),
    (4001, 3001),
    (50_021, 23),
    (7, 100_003),
]
UFUNCS = {"plus": "add", "times": "multiply", "min": "minimum", "max": "maximum"}
# tropical-gemm's names. It has no other semirings, and Lukasiewicz's is a shifted max-plus.
TROPICAL = {"max_plus": "maxplus", "min_plus": "minplus", "max_times": "maxmul"}
CHART = Path("build/products.png")
DTYPES = ("float32", "float64")


def operands(shape, dtype):
    (m, k, n), rng = shape, np.random.default_rng(0)
    return rng.uniform(-9, 9, (m, k)).astype(dtype), rng.uniform(-9, 9, (k, n)).astype(dtype)


def tropical(a, b):
    import tropical_gemm

    suffix = {"float32": "", "float64": "_f64", "int32": "_i32"}[a.dtype.name]
    return getattr(tropical_gemm, f"maxplus_matmul_2d{suffix}")(a, b)


def tropical_product(name, a, b):
    """tropical-gemm takes only contiguous operands, and stacks only with their indices."""
    import tropical_gemm

    form = "2d" if a.ndim == 2 else "batched_with_argmax"
    function = getattr(tropical_gemm, f"{name}_matmul_{form}{'_f64' * (a.itemsize == 8)}")
    if a.ndim > 2:
        return lambda: function(np.ascontiguousarray(a), np.ascontiguousarray(b))[0]
    return lambda: function(np.ascontiguousarray(a), np.ascontiguousarray(b))


def broadcast(library, semiring, a, b):
    steps = getattr(library, UFUNCS[semiring.combine])(a[..., None], b[..., None, :, :])
    return getattr(steps, semiring.reduce)(axis=-2)


def numpy_product(semiring, a, b):
    """Broadcast if that is small, and otherwise loop over the shortest axis."""
    (m, k), n = a.shape[-2:], b.shape[-1]
    combine, reduce = (getattr(np, UFUNCS[x]) for x in (semiring.combine, semiring.reduce))
    if a.size * n <= 2**18:
        return broadcast(np, semiring, a, b)
    if k < min(m, n) or k <= 16 or a.ndim > 2:
        out = combine(a[..., :1], b[..., :1, :])
        for step in range(1, k):
            reduce(out, combine(a[..., step, None], b[..., step, None, :]), out=out)
        return out
    if m <= n:
        return np.array([reduce.reduce(combine(row[:, None], b), axis=0) for row in a])
    return np.array([reduce.reduce(combine(a, column), axis=1) for column in b.T]).T


def square_on_threads():
    """tropical-gemm fixes its thread count at start-up, so each count gets a process."""

    def rows():
        for threads in (1, 2):
            command = [sys.executable, "-m", "benchmarks.products", "square"]
            limits = {"RAYON_NUM_THREADS": str(threads), "NUMBA_NUM_THREADS": str(threads)}
            for dtype, (ours, peer) in json.loads(
                subprocess.check_output(command, env=os.environ | limits)
            ).items():
                yield dtype, threads, f"{1 / ours:.1f}", f"{1 / peer:.1f}", f"{peer / ours:.1f}x"

    header = ["Type", "Threads", "lattinet", "tropical-gemm", "Speed-up"]
    print_table("Max-plus at 1000 x 1000 x 1000, billions of steps a second", header, rows())


def time_square(dtype):
    a, b = operands((1000, 1000, 1000), dtype)
    return list(race({"ours": lambda: matmul(a, b), "peer": lambda: tropical(a, b)}).values())


def race_peers(a, b, name="max_plus"):
    """Our time, and the best peer's name and time. JAX's operands are already on its device."""
    import jax

    jax.config.update("jax_enable_x64", True)
    semiring, on_device = SEMIRINGS[name], jax.device_put((a, b))

    def shifted(library, multiply):
        return (lambda *x: library.maximum(multiply(*x) - 1, 0)) if semiring.shift else multiply

    jitted = jax.jit(shifted(jax.numpy, partial(broadcast, jax.numpy, semiring)))
    peers = {
        "JAX": lambda: jitted(*on_device).block_until_ready(),
        "NumPy": shifted(np, partial(numpy_product, semiring, a, b)),
    }
    if semiring.unshifted in TROPICAL:
        peers["tropical-gemm"] = shifted(np, tropical_product(TROPICAL[semiring.unshifted], a, b))
    for peer in peers.values():
        assert np.array_equal(np.ravel(peer()), matmul(a, b, name).ravel())
    times = race({"lattinet": lambda: matmul(a, b, name)} | peers, budget=0.2)
    return times.pop("lattinet"), *min(times.items(), key=lambda item: item[1])


def drawn(rng, ranges):
    """Operands of log-uniform sizes and either type, a third of them transposed, and a semiring."""
    count, m, k, n = (round(math.exp(rng.uniform(*np.log(ends)))) for ends in ranges)
    dtype, leading = rng.choice(DTYPES), (count,) * (count > 1)
    a, b = (
        rng.random((*leading, *shape[::-1]), dtype).mT
        if rng.random() < 1 / 3
        else rng.random((*leading, *shape), dtype)
        for shape in ((m, k), (k, n))
    )
    return a, b, str(rng.choice(list(SEMIRINGS)))


def random_shapes(seed=2027, each=8):
    rng, ratios = np.random.default_rng(seed), []

    def summary(kind, found):
        figures = statistics.geometric_mean(found), min(found), max(found)
        return kind, *(f"{figure:.1f}x" for figure in figures)

    def rows():
        for kind, ranges in KINDS.items():
            results = [race_peers(*drawn(rng, ranges)) for _ in range(each)]
            ratios.extend(theirs / ours for ours, _, theirs in results)
            yield summary(kind, ratios[-each:])
        yield summary("all", ratios)

    title = f"Over the best peer, on {each} random shapes of each kind, in every semiring"
    print_table(title, ["Kind", "Geometric mean", "Least", "Most"], rows())


def vectors():
    """A transposed matrix makes each product the other one, so this covers both memory orders."""

    def cells(shape, dtype):
        matrix, rng = operands((*shape, 1), dtype)[0], np.random.default_rng(1)
        for a, b in (matrix, rng.random(shape[1], dtype)), (rng.random(shape[0], dtype), matrix):
            contenders = {"ours": partial(matmul, a, b), "BLAS": partial(np.matmul, a, b)}
            ours, blas = race(contenders, budget=0.2).values()
            yield f"{duration(ours)}, {ours / blas:.2f}"

    rows = (
        [f"{m:,} x {n:,}", *(cell for dtype in DTYPES for cell in cells((m, n), dtype))]
        for m, n in MATRICES
    )
    header = [f"{order}, {dtype}" for dtype in DTYPES for order in ("Vector last", "Vector first")]
    print_table("Max-plus with a vector, and its time over BLAS's", ["Matrix", *header], rows)


def grid():
    ratios = {dtype: [] for dtype in DTYPES}

    def rows():
        for kind, shapes in SHAPES.items():
            for shape in shapes:
                row = [kind, " x ".join(map(str, shape))]
                for dtype in DTYPES:
                    ours, peer, theirs = race_peers(*operands(shape, dtype))
                    ratios[dtype].append(theirs / ours)
                    row += [duration(ours), f"{theirs / ours:.1f}x {peer}"]
                yield row
        means = [f"{statistics.geometric_mean(ratios[dtype]):.1f}x" for dtype in DTYPES]
        yield "all", "geometric mean", "", means[0], "", means[1]

    header = ["Kind", "Shape", "float32", "Over the best peer", "float64", "Over the best peer"]
    print_table("Max-plus on every shape", header, rows())
    draw(ratios)


def draw(ratios):
    from matplotlib.figure import Figure

    names = [
        " x ".join(f"{size:,}" for size in shape) for shapes in SHAPES.values() for shape in shapes
    ]
    figure = Figure(figsize=(7, 6), dpi=100, layout="constrained")
    ax, places = figure.subplots(), np.arange(len(names))
    for shift, dtype in zip((-0.2, 0.2), DTYPES, strict=True):
        ax.barh(places + shift, ratios[dtype], 0.4, label=dtype)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(
        yticks=places, yticklabels=names, ylim=(len(names) - 0.4, -0.6), title="Max-plus product"
    )
    ax.set_xlabel("Times as fast as the best of tropical-gemm, JAX and NumPy")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")
    CHART.parent.mkdir(exist_ok=True)
    figure.savefig(CHART)


def semirings():
    names = list(SEMIRINGS)

    def row(dtype):
        a, b = np.random.default_rng(0).random((2, 1000, 1000), dtype)  # In every domain.
        times = race({name: lambda name=name: matmul(a, b, name) for name in names})
        return [dtype] + [f"{times['max_plus'] / times[name]:.0%}" for name in names[1:]]

    print_table("Speed as a share of max-plus", ["Type", *names[1:]], map(row, DTYPES))


def main(data=None):
    square_on_threads()
    grid()
    random_shapes()
    vectors()
    semirings()


if __name__ == "__main__":
    if sys.argv[1:] == ["square"]:
        print(json.dumps({dtype: time_square(dtype) for dtype in DTYPES}))
    else:
        main()
