"""A forward and backward pass of a dilation, beside Kornia."""

import subprocess
import sys

import torch

from benchmarks.harness import duration, peak_bytes, print_table, race
from lattinet import nn

SHAPES = [(1, 1, 64, 64), (1, 3, 128, 128), (32, 4, 32, 32), (4, 3, 256, 256)]
SIZES = (3, 7, 15)


def passes(shape, size):
    """Each contender gives the gradients of the images and of the element."""
    from kornia.morphology import dilation

    x, element = torch.rand(shape, requires_grad=True), torch.rand(size, size, requires_grad=True)
    upstream, footprint = torch.rand(shape), torch.ones(size, size)
    functions = {
        "smooth": lambda: nn.dilation(x, element, gradient="smooth"),
        "exact": lambda: nn.dilation(x, element),
        "Kornia": lambda: dilation(x, footprint, element),
    }
    return {
        name: lambda f=f: torch.autograd.grad(f(), (x, element), upstream)
        for name, f in functions.items()
    }


def speed():
    def row(shape, size):
        contenders = passes(shape, size)
        # Rounding makes a few ties, which the two break differently.
        (ours, _), (theirs, _) = contenders["exact"](), contenders["Kornia"]()
        assert ours.isclose(theirs).float().mean() > 0.99
        smooth, exact, peer = race(contenders, budget=1).values()
        ratios = (f"{peer / ours:.0f}x" for ours in (smooth, exact))
        return " x ".join(map(str, shape)), f"{size} x {size}", duration(smooth), *ratios

    header = ["Images", "Element", "Time", "Over Kornia", "With the exact gradient"]
    rows = (row(shape, size) for shape in SHAPES for size in SIZES)
    print_table("A forward and backward pass of a dilation, in float32", header, rows)


def memory():
    def megabytes(name, size):
        command = [sys.executable, "-m", "benchmarks.morphology", name, str(size)]
        return f"{int(subprocess.check_output(command)) / 1e6:,.0f} MB"

    rows = (
        [name, *(megabytes(name, size) for size in SIZES[::2])] for name in ("smooth", "Kornia")
    )
    print_table("Peak memory of that pass on 3 MB of images", ["", "3 x 3", "15 x 15"], rows)


def pass_bytes(name, size):
    passes(SHAPES[0], 3)[name]()
    run = passes(SHAPES[-1], size)[name]
    before = peak_bytes()
    run()
    return peak_bytes() - before


def main(data=None):
    speed()
    memory()


if __name__ == "__main__":
    print(pass_bytes(sys.argv[1], int(sys.argv[2]))) if sys.argv[1:] else main()
