"""The layers learn. Each test here fails if they are frozen."""

from statistics import median

import pytest
import torch
from sklearn.datasets import load_digits

from lattinet import nn

X, Y = load_digits(return_X_y=True)
X, Y = torch.tensor(X / 16, dtype=torch.float32), torch.tensor(Y)


class DilationErosionPerceptron(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dilation, self.erosion = nn.MaxPlus(64, 10), nn.MinPlus(64, 10)

    def forward(self, x):
        return 5 * (self.dilation(x) + self.erosion(x))


def max_plus_output():
    return torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), nn.MaxPlus(128, 10))


def accuracy(network, epochs, **options):
    """Train on two thirds of the digits, and score on the rest."""
    train, test = torch.randperm(len(X), generator=torch.Generator().manual_seed(0)).split(1200)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, **options)
    for _ in range(epochs):
        for rows in train[torch.randperm(len(train))].split(100):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(network(X[rows]), Y[rows])
            if loss.requires_grad:
                loss.backward()
            optimizer.step()
    return (network(X[test]).argmax(1) == Y[test]).float().mean()


def error(layer, x, target, steps, rate=0.01):
    optimizer = torch.optim.Adam(layer.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        (layer(x) - target).square().mean().backward()
        optimizer.step()
    return (layer(x) - target).square().mean()


@pytest.mark.parametrize(
    ("layer", "semiring", "scale", "offset"),
    [
        (nn.MaxPlus, "max_plus", 1, 0),
        (nn.MaxPlus, "max_plus", 0.001, 0),
        (nn.MaxPlus, "max_plus", 10, -500),
        (nn.MinPlus, "min_plus", 255, 0),
        (nn.MinPlus, "min_plus", 1, 273),
        (nn.MaxMin, "max_min", 1, 0),
        (nn.MaxMin, "max_min", 0.01, -0.005),
        (nn.MaxMin, "max_min", 255, 0),
    ],
)
def test_a_layer_learns_known_weights_at_any_scale(layer, semiring, scale, offset):
    x, weights = torch.rand(200, 9) * scale + offset, torch.rand(9, 2) * scale
    target = nn.matmul(x, weights + offset if layer is nn.MaxMin else -weights / 2, semiring)
    assert error(layer(9, 2), x, target, 500, 0.01 * scale) < 0.02 * target.var(0).mean()


def test_a_bias_that_is_set_among_the_outputs_learns():
    layer, x = nn.MaxPlus(2, 1), torch.randn(200, 2)
    torch.nn.init.zeros_(layer.bias)
    error(layer, x, x.amax(1, keepdim=True).clamp(min=0.5), 200)
    assert layer.bias.item() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("make", "least"), [(max_plus_output, 0.95), (DilationErosionPerceptron, 0.82)]
)
def test_digits(make, least):
    assert median(accuracy(make(), 20) for _ in range(3)) >= least
    frozen = make()
    for module in frozen.modules():
        if isinstance(module, nn.MaxPlus | nn.MinPlus):
            module.requires_grad_(False)
    assert accuracy(frozen, 20) < least - 0.2


@pytest.mark.parametrize(("kind", "shift"), [(nn.MaxPlus, 1), (nn.MaxMin, 0)])
def test_three_layers_in_a_row_train_on_from_the_identity(kind, shift):
    layers, start = torch.nn.Sequential(*(kind(64, 64) for _ in range(3))), torch.eye(64) - shift
    for layer in layers:
        layer.weight.data = start.clone()
    assert accuracy(torch.nn.Sequential(layers, torch.nn.Linear(64, 10)), 10) > 0.87
    assert (layers[0].weight - start).abs().mean() > 0.02


def test_pruning_nine_links_in_ten_costs_under_a_point_and_survives_weight_decay():
    network = max_plus_output()
    whole, layer = accuracy(network, 20), network[2].prune(0.9)
    assert accuracy(network, 0) > whole - 0.01
    assert accuracy(network, 10, weight_decay=1e-4) > whole - 0.02
    assert layer.weight.isfinite().all()
    assert layer.masked_weight().isfinite().sum() == 128


@pytest.mark.parametrize("scale", [1, 255])
@pytest.mark.parametrize("kind", [nn.Dilation2d, nn.Erosion2d])
def test_a_filter_learns_a_known_element(kind, scale):
    x, known, layer = torch.rand(4, 1, 24, 24) * scale, kind(1, 5), kind(1, 5)
    known.weight.data = -torch.rand(1, 5, 5) * scale / 2
    target = known(x).detach()
    assert 0.01 * error(layer, x, target, 0) > error(layer, x, target, 200, 0.01 * scale)


def test_an_opening_learns_most_random_elements():
    x, known, layer = torch.rand(8, 12, 24, 24), nn.Opening2d(12, 5), nn.Opening2d(12, 5)
    known.weight.data = -torch.rand(12, 5, 5) / 2
    target = known(x).detach()
    first = (layer(x) - target).square().mean((0, 2, 3))
    error(layer, x, target, 300)
    assert ((layer(x) - target).square().mean((0, 2, 3)) < 0.01 * first).sum() > 6


@pytest.mark.parametrize("kind", [nn.Opening2d, nn.Closing2d])
@pytest.mark.parametrize("shape", ["paraboloid", "cone"])
def test_an_opening_learns_a_known_opening(kind, shape):
    x, known, layer = torch.rand(8, 1, 24, 24), kind(1, 5), kind(1, 5)
    squares = torch.arange(-2.0, 3) ** 2 + torch.arange(-2.0, 3)[:, None] ** 2
    known.weight.data[0] = -squares / 10 if shape == "paraboloid" else -squares.sqrt() / 5
    target = known(x).detach()
    assert 0.01 * error(layer, x, target, 0) > error(layer, x, target, 300)
