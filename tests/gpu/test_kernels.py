import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lattinet import linalg, nn
from lattinet.algebra import SEMIRINGS
from lattinet.nn import _image_operator, _operator, _shifts
from tests.linalg.drawing import draw

product = pytest.importorskip("lattinet._kernels.gpu.product", reason="Triton is for Linux only")
# The interpreter computes with NumPy, which warns of inf - inf. PyTorch warns of the override.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Warning only once")


@pytest.fixture(autouse=True)
def every_tensor_goes_to_the_kernels(monkeypatch):
    for module in _operator, _image_operator:
        monkeypatch.setattr(module, "are_plain", lambda *_: False)
    with torch.library._scoped_library("lattinet", "IMPL") as library:
        library.impl("matmul", _operator._on_gpu, "CPU", allow_override=True)
        yield


def assert_agrees(card, a, b, semiring):
    values, indices = linalg.matmul(a, b, semiring, return_indices=True)
    a, b = torch.from_numpy(a).to(card), torch.from_numpy(b).to(card)
    found = nn.matmul(a, b, semiring, return_indices=True)
    for tensor, expected in zip(
        (*found, nn.matmul(a, b, semiring)), (values, indices, values), strict=True
    ):
        assert tensor.device == a.device
        assert np.array_equal(tensor.cpu(), expected)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_equals_the_cpu_with_ties_infinities_and_edges(card, monkeypatch, semiring, tiled):
    if tiled:
        monkeypatch.setattr(product, "_TILED_WORK", 0)
    rng = np.random.default_rng(0)
    assert_agrees(card, draw(rng, (33, 19), semiring), draw(rng, (19, 17), semiring), semiring)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 17, 18), (2, 18, 65)),
        ((17, 67), (67, 17)),
        ((2, 1, 5, 300), (3, 300, 3)),
        ((2, 3, 4), (1, 4, 5)),
        ((700,), (700, 9)),
        ((9, 700), (700,)),
        ((1,), (1,)),
    ],
)
def test_shapes_and_layouts_in_float32(card, monkeypatch, left, right, tiled):
    # Without infinities, since the interpreter's float32 maximum passes on NaN that a card drops.
    if tiled:
        monkeypatch.setattr(product, "_TILED_WORK", 0)
    rng = np.random.default_rng(1)
    a, b = (rng.integers(-9, 10, shape).astype(np.float32) / 7 for shape in (left, right))
    assert_agrees(card, a, np.asfortranarray(b), "max_plus")


def test_gradients_and_nan(card):
    a, b = (
        torch.randn(shape, dtype=torch.float64, device=card, requires_grad=True)
        for shape in ((2, 3, 4), (4, 5))
    )
    found, expected = nn.matmul(a, b), (a[..., None] + b).amax(-2)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), (a, b)) for y in (found, expected))
    )
    a = a.detach()
    a[1, 2, 0] = torch.nan
    assert torch.equal(nn.matmul(a, b).isnan(), (a @ b).isnan())


@pytest.mark.parametrize("kind", [nn.MaxPlus, nn.MinPlus, nn.MaxMin, nn.Opening2d])
def test_a_layer_gives_the_cpus_values_and_gradients(card, kind):
    torch.manual_seed(0)
    layer, x = kind(5, 3, dtype=torch.float64), torch.rand(2, 5, 4, 5).double()
    torch.nn.init.uniform_(layer.weight)
    layer.prune(0.3)
    with torch.library._scoped_library("lattinet", "IMPL") as library:
        library.impl("matmul", _operator._on_cpu, "CPU", allow_override=True)
        y = layer(x.requires_grad_())
        expected = y, *torch.autograd.grad(y.square().sum(), (x, layer.weight))
    with torch.library._scoped_library("lattinet", "IMPL") as library:
        library.impl("dilate", lambda *given: _shifts.dilate(*given[:4]), "CPU")
        library.impl("gradients", _operator._gradients_in_torch, "CPU")
        library.impl("dilation_gradients", _shifts.dilation_gradients, "CPU")
        x = x.detach().to(card).requires_grad_()
        y = layer.to(card)(x)
        found = y, *torch.autograd.grad(y.square().sum(), (x, layer.weight))
    torch.testing.assert_close(found, expected, check_device=False)


def test_the_compiled_loop_has_only_steps_and_wide_loads():
    script = Path(__file__).with_name("instructions.py")
    printed = subprocess.check_output(
        [sys.executable, script], env=os.environ | {"TRITON_INTERPRET": "0"}
    )
    loops = json.loads(printed)
    assert len(loops) == 3
    for loop in loops.values():
        assert (loop["FADD"], loop["FMNMX"], loop["LDG.E.128"]) == (512, 512, 32)
        assert sum(loop.values()) < 1100
        # Any of these would mean that threads pass values to each other at every step.
        assert not [name for name in loop if name.startswith(("SHFL", "LDS", "BAR"))]
