"""Indices, a gradient's memory and best paths, beside tropical-gemm and SciPy."""

import subprocess
import sys
from functools import partial

import numpy as np

from benchmarks.harness import duration, peak_bytes, print_table, race
from lattinet.linalg import closure, eig, matmul

# A batch of 0 means a plain matrix.
SHAPES = [
    (0, 128, 128, 128),
    (0, 500, 500, 500),
    (0, 1000, 1000, 1000),
    (0, 256, 784, 64),
    (10_000, 8, 8, 8),
    (500, 32, 32, 32),
    (64, 128, 128, 128),
]
DTYPES = ("float32", "float64")
SUFFIXES = {"float32": "", "float64": "_f64"}


def operands(shape, dtype):
    (batch, m, k, n), rng = shape, np.random.default_rng(0)
    leading = (batch,) if batch else ()
    return [rng.uniform(-9, 9, (*leading, *size)).astype(dtype) for size in ((m, k), (k, n))]


def label(shape):
    return (f"{shape[0]:,} of " if shape[0] else "") + " x ".join(map(str, shape[1:]))


def indices():
    import tropical_gemm

    def cells(shape, dtype):
        a, b = operands(shape, dtype)
        name = f"maxplus_matmul{'_batched' * bool(shape[0])}_with_argmax{SUFFIXES[dtype]}"
        contenders = {
            "ours": partial(matmul, a, b, return_indices=True),
            "peer": partial(getattr(tropical_gemm, name), a, b),
            "plain": partial(matmul, a, b),
        }
        for found, expected in zip(contenders["ours"](), contenders["peer"](), strict=True):
            assert np.array_equal(found.ravel(), np.ravel(expected))
        ours, peer, plain = race(contenders, budget=1).values()
        return duration(ours), f"{peer / ours:.1f}x", f"{ours / plain:.1f}x"

    rows = ([label(shape), *(x for t in DTYPES for x in cells(shape, t))] for shape in SHAPES)
    header = [x for t in DTYPES for x in (t, "Over tropical-gemm", "Time, to no indices")]
    print_table("Max-plus with indices", ["Shape", *header], rows)


def passes(shape, dtype):
    """A forward and backward pass by each contender. Each gives the operands' gradients."""
    import torch
    from tropical_gemm import pytorch

    from lattinet import nn

    a, b = (torch.from_numpy(x).requires_grad_() for x in operands(shape, dtype))
    upstream = torch.rand((*a.shape[:-1], b.shape[-1]), dtype=a.dtype)
    functions = {
        "lattinet": nn.matmul,
        "tropical-gemm": getattr(pytorch, "tropical_maxplus_matmul" + "_batched" * bool(shape[0])),
    }
    return {
        name: lambda f=f: torch.autograd.grad(f(a, b), (a, b), upstream)
        for name, f in functions.items()
    }


def footprint():
    def row(shape):
        command = [sys.executable, "-m", "benchmarks.tropical", *map(str, shape)]
        _, m, k, n = shape
        sizes = 4 * (m * k + k * n + m * n), 4 * m * k * n, int(subprocess.check_output(command))
        return label(shape), *(f"{size / 1e6:,.0f} MB" for size in sizes)

    shapes = [(0, 2000, 200, 2000), (0, 2000, 2000, 2000)]
    header = ["Shape", "Operands and result", "All the steps", "Peak of the pass"]
    print_table("Memory for a forward and backward pass, in float32", header, map(row, shapes))


def pass_bytes(shape):
    passes((0, 200, 200, 200), "float32")["lattinet"]()
    run = passes(shape, "float32")["lattinet"]
    before = peak_bytes()
    run()
    return peak_bytes() - before


def paths():
    from scipy.sparse import csgraph

    def row(n, degree):
        rng = np.random.default_rng(0)
        a = np.where(rng.random((n, n)) < degree / n, rng.integers(1, 1000, (n, n)), np.inf)
        edges = csgraph.csgraph_from_dense(a, null_value=np.inf)
        assert np.array_equal(closure(a, "min_plus"), csgraph.floyd_warshall(edges))
        cells = [f"{n:,}", "all" if degree == n else degree]
        for traced in False, True:
            contenders = {"ours": partial(closure, a, "min_plus", traced)} | {
                peer: partial(peer, edges, return_predecessors=traced)
                for peer in [csgraph.floyd_warshall, *[csgraph.dijkstra] * (degree < n)]
            }
            ours, *peers = race(contenders, budget=1).values()
            cells += [duration(ours), *(f"{peer / ours:.1f}x" for peer in peers), ""][:3]
        return cells

    peers = ["Over Floyd-Warshall", "Over Dijkstra"]
    header = ["Nodes", "Edges from each", "closure", *peers, "With predecessors", *peers]
    rows = (row(*size) for size in ((100, 100), (1000, 1000), (1000, 30), (1000, 4)))
    print_table("All shortest paths, beside SciPy", header, rows)


def cycle_means():
    def row(name, a):
        return name, duration(race({name: partial(eig, a)}, budget=1)[name])

    a, nodes = np.random.default_rng(0).random((2000, 2000)), np.arange(2000)
    graphs = {"Dense": a, "A line": np.where(abs(nodes - nodes[:, None]) < 2, a, -np.inf)}
    print_table("eig on 2,000 nodes", ["Graph", "Time"], (row(*item) for item in graphs.items()))


def main(data=None):
    indices()
    footprint()
    paths()
    cycle_means()


if __name__ == "__main__":
    print(pass_bytes(tuple(map(int, sys.argv[1:])))) if sys.argv[1:] else main()
