"""The speed of a PyTorch pass, and what the layers learn. It draws `build/denoising.png`."""

import math
import statistics
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import median_filter
from sklearn.datasets import load_digits, load_sample_image

from benchmarks import tropical
from benchmarks.harness import duration, print_table, race
from lattinet import nn

SEEDS = range(100, 110)
PHOTOGRAPHS = ("camera", "astronaut", "coffee", "chelsea")
# The stack's length, or 0 for a plain matrix, and the rows, steps and columns.
SHAPES = {
    "small": [(0, 13, 19, 11), (0, 61, 67, 59), (0, 128, 128, 128), (0, 211, 97, 157)],
    "thin": [(0, 3, 701, 409), (0, 4999, 29, 7), (0, 11, 5003, 13), (0, 401, 7, 283)],
    "stack": [(997, 7, 11, 5), (61, 37, 23, 41), (13, 101, 89, 113)],
    "large": [(0, 1000, 1000, 1000)],
}


def speed():
    """tropical-gemm has only the exact gradient. The smooth one takes three more products."""
    ratios = {}

    def cells(kind, shape, dtype):
        contenders = tropical.passes(shape, dtype)
        torch.testing.assert_close(contenders["lattinet"](), contenders["tropical-gemm"]())
        if not shape[0]:
            x, weights = map(torch.from_numpy, tropical.operands(shape, dtype))
            layer, upstream = (
                nn.MaxPlus(*shape[2:], False, dtype=x.dtype),
                torch.rand_like(x @ weights),
            )
            layer.weight.data.copy_(weights.T)
            leaves = x.requires_grad_(), layer.weight
            contenders["smooth"] = lambda: torch.autograd.grad(layer(x), leaves, upstream)
        exact, peer, *smooth = race(contenders, budget=0.5).values()
        if kind != "large":
            for gradient, ours in zip(("exact", "smooth"), (exact, *smooth), strict=False):
                ratios.setdefault((dtype, gradient), []).append(peer / ours)
        return duration(exact), f"{peer / exact:.1f}x", f"{peer / smooth[0]:.1f}x" if smooth else ""

    def rows():
        for kind, shapes in SHAPES.items():
            for shape in shapes:
                yield (
                    kind,
                    tropical.label(shape),
                    *(x for t in tropical.DTYPES for x in cells(kind, shape, t)),
                )
        means = [f"{statistics.geometric_mean(found):.1f}x" for found in ratios.values()]
        yield "all but large", "geometric mean", "", *means[:2], "", *means[2:]

    header = [x for t in tropical.DTYPES for x in (t, "`matmul`, exact", "`MaxPlus`, smooth")]
    title = "A forward and backward pass, and its speed over tropical-gemm's"
    print_table(title, ["Kind", "Shape", *header], rows())


def train(network, losses):
    """One step of Adam for each loss that `losses` yields."""
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if learning:
        optimizer = torch.optim.Adam(learning, 0.01)
        for loss in losses:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


class Perceptron(torch.nn.Module):
    def __init__(self, gain, gradient):
        super().__init__()
        self.gain = gain
        self.dilation = nn.MaxPlus(64, 10, gradient=gradient)
        self.erosion = nn.MinPlus(64, 10, gradient=gradient)

    def forward(self, x):
        return self.gain * (self.dilation(x) + self.erosion(x)) / 2


def digits():
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X / 16, dtype=torch.float32), torch.tensor(y)

    def scores(make, gradient, frozen, seed):
        torch.manual_seed(seed)
        (rows, test), network = torch.randperm(len(X)).split(1200), make(gradient)
        layers = [x for x in network.modules() if isinstance(x, nn.MaxPlus | nn.MinPlus)]
        for layer in layers:
            layer.requires_grad_(not frozen)
        batches = (part for _ in range(20) for part in rows[torch.randperm(1200)].split(100))
        train(network, (torch.nn.functional.cross_entropy(network(X[i]), y[i]) for i in batches))
        for amount in 0, 0.9:
            for layer in layers:
                layer.prune(amount)
            yield (network(X[test]).argmax(1) == y[test]).float().mean().item()

    def row(name, make):
        smooth, exact, frozen = (
            np.array([list(scores(make, *how, seed)) for seed in SEEDS]).T
            for how in (("smooth", False), ("exact", False), ("smooth", True))
        )
        means = (f"{x.mean():.1%}" for x in (smooth[1], exact[0], frozen[0]))
        return name, f"{smooth[0].mean():.1%}", f"{smooth[0].min():.1%}", *means

    networks = {
        "Linear, ReLU, MaxPlus": lambda gradient: torch.nn.Sequential(
            torch.nn.Linear(64, 128), torch.nn.ReLU(), nn.MaxPlus(128, 10, gradient=gradient)
        ),
        "Dilation-erosion perceptron, logits times 10": lambda gradient: Perceptron(10, gradient),
        "The same, logits as they are": lambda gradient: Perceptron(1, gradient),
    }
    header = ["Network", "Accuracy", "Worst seed", "90% pruned", "Exact gradient", "Frozen"]
    print_table("Digits", header, (row(*item) for item in networks.items()))


def elements():
    squares = torch.arange(-2.0, 3) ** 2 + torch.arange(-2.0, 3)[:, None] ** 2
    shapes = {
        "Paraboloid": lambda: -squares / (5 + 20 * torch.rand(())),
        "Flat disc": lambda: (squares <= 4).log(),
        "Random, to -0.5": lambda: -torch.rand(5, 5) / 2,
        "Random, to -1": lambda: -torch.rand(5, 5),
    }
    patches = grey(load_sample_image("flower.jpg")).unfold(0, 24, 24).unfold(1, 24, 24)
    images = {
        "noise": lambda: torch.rand(8, 1, 24, 24),
        "photograph": lambda: patches.reshape(-1, 1, 24, 24)[torch.randint(17 * 26, (8,))],
    }

    def learned(shape, kind, source, seed):
        torch.manual_seed(seed)
        x, known, layer = images[source](), kind(1, 5), kind(1, 5)
        known.weight.data[0] = shape()
        target = known(x).detach()
        start = (layer(x) - target).square().mean()
        train(layer, ((layer(x) - target).square().mean() for _ in range(400)))
        return bool((layer(x) - target).square().mean() < 0.01 * start)

    layers = [(kind, source) for kind in (nn.Dilation2d, nn.Opening2d) for source in images]
    rows = (
        [name, *(sum(learned(shape, *layer, seed) for seed in SEEDS) for layer in layers)]
        for name, shape in shapes.items()
    )
    header = ["Element", *(f"{kind.__name__}, {source}" for kind, source in layers)]
    print_table("Runs in ten that learn a 5 x 5 element to 1% of the first error", header, rows)


class Denoiser(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.open_close = torch.nn.Sequential(nn.Opening2d(4, 3), nn.Closing2d(4, 3))
        self.close_open = torch.nn.Sequential(nn.Closing2d(4, 3), nn.Opening2d(4, 3))

    def forward(self, x):
        x = x.expand(-1, 4, -1, -1)
        return (self.open_close(x) + self.close_open(x)).mean(1, keepdim=True) / 2


def noisy(x, fraction=0.2):
    return torch.where(torch.rand_like(x) < fraction, torch.rand_like(x).round(), x)


def grey(pixels):
    return torch.tensor(np.atleast_3d(pixels).mean(2) / 255, dtype=torch.float32)


def denoising():
    from matplotlib.figure import Figure
    from skimage import data

    torch.manual_seed(0)
    network, untrained = Denoiser(), Denoiser()
    photograph = grey(load_sample_image("china.jpg"))
    patches = photograph.unfold(0, 32, 16).unfold(1, 32, 16).reshape(-1, 1, 32, 32)
    batches = (patches[torch.randint(len(patches), (8,))] for _ in range(400))
    train(network, ((network(noisy(x)) - x).square().mean() for x in batches))
    filters = {
        "Noisy": lambda x: x,
        "Untrained": lambda x: untrained(x[None, None])[0, 0].detach(),
        "Network": lambda x: network(x[None, None])[0, 0].detach(),
        "Median, 3 x 3": lambda x: torch.tensor(median_filter(x, 3)),
        "Median, 5 x 5": lambda x: torch.tensor(median_filter(x, 5)),
    }
    figure, rows = Figure((9, 4.9), layout="constrained"), []
    panels = iter(figure.subplots(2, 4))
    crops = {"camera": np.s_[70:230, 180:340], "astronaut": np.s_[30:190, 145:305]}
    for name in PHOTOGRAPHS:
        clean = grey(getattr(data, name)())
        damaged = noisy(clean)
        images = {label: apply(damaged) for label, apply in filters.items()}
        decibels = {
            label: f"{-10 * math.log10((image - clean).square().mean()):.1f}"
            for label, image in images.items()
        }
        rows.append([name, *decibels.values()])
        if name in crops:
            shown = [label for label in filters if label != "Untrained"]
            for axes, label in zip(next(panels), shown, strict=True):
                axes.imshow(images[label][crops[name]], cmap="gray", vmin=0, vmax=1)
                axes.set_title(f"{label}: {decibels[label]} dB", size=10)
                axes.set_axis_off()
    print_table("PSNR in dB, with 20% salt and pepper", ["Photograph", *filters], rows)
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/denoising.png", dpi=90)


def main(data=None):
    speed()
    torch.set_num_threads(1)
    digits()
    elements()
    denoising()
