"""Dilation and erosion of images, by the compiled loops and by the route that a GPU takes."""

import math
import tracemalloc

import numpy as np
import pytest
import torch
from scipy import ndimage

from lattinet import InputError, nn
from lattinet.nn import _shifts
from tests.oracles import semirings as oracle

SIGNS = {nn.dilation: 1, nn.erosion: -1}
every_function = pytest.mark.parametrize("function", SIGNS)
every_type = pytest.mark.parametrize("dtype", ["float32", "float64"])


def cases(dtype, count, most_width=70):
    """Whole numbers, so with many ties, at sizes on both sides of a vector and of a band."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        height = rng.choice([1, 2, 9, 64, 65, 131])
        x = rng.integers(-6, 7, (2, 2, height, rng.integers(1, most_width))).astype(dtype)
        element = rng.integers(-3, 4, (2, *rng.integers(1, 7, 2))).astype(dtype)
        element[rng.random(element.shape) < rng.choice([0, 0.4])] = -np.inf
        odd = rng.random(x.shape) < rng.choice([0, 0.03])
        x[odd] = rng.choice([-np.inf, np.inf], odd.sum())
        yield torch.from_numpy(x), torch.from_numpy(element), rng.integers(1, 4, 2).tolist()


def by_scipy(x, element, spacing, sign):
    # Spaced out, an element of even size keeps its centre only if it is first made odd.
    element = np.pad(element, [(0, 1 - n % 2) for n in element.shape], constant_values=-np.inf)
    spaced = np.full((np.array(element.shape) - 1) * spacing + 1, -np.inf)
    spaced[:: spacing[0], :: spacing[1]] = element
    if not (footprint := spaced > -np.inf).any():
        return np.full_like(x, -sign * np.inf)
    function = ndimage.grey_dilation if sign > 0 else ndimage.grey_erosion
    return function(x, footprint=footprint, structure=spaced, mode="constant", cval=-sign * np.inf)


@every_type
@every_function
def test_equals_scipy(function, dtype):
    for x, element, spacing in cases(dtype, 40):
        found = function(x, element, dilation=spacing)
        assert torch.equal(found, _shifts.dilate(x, element, spacing, SIGNS[function]))
        for place in np.ndindex(2, 2):
            arguments = x[place].numpy(), element[place[1]].numpy(), spacing, SIGNS[function]
            assert np.array_equal(found[place], by_scipy(*arguments))


@pytest.mark.parametrize("size", [(3, 3), (4, 5), (2, 6), (1, 1), (15, 15)])
@pytest.mark.parametrize("name", ["Dilation", "Erosion", "Opening", "Closing"])
def test_a_layer_equals_scipy_with_any_stride_and_layout(name, size):
    layer, x = getattr(nn, f"{name}2d")(2, size, stride=(2, 3)), torch.randint(99, (3, 2, 11, 20))
    layer.weight.data = torch.randint(-30, 30, (2, *size)).float()
    found = layer(x.float().contiguous(memory_format=torch.channels_last)).detach()
    for place in np.ndindex(3, 2):
        image, element = x[place].double().numpy(), layer.weight[place[1]].detach().numpy()
        stages = {"Opening": ["Erosion", "Dilation"], "Closing": ["Dilation", "Erosion"]}
        for stage in stages.get(name, [name]):
            function, outside = getattr(ndimage, f"grey_{stage.lower()}"), math.inf
            outside *= 1 if stage == "Erosion" else -1
            image = function(image, structure=element, mode="constant", cval=outside)
        assert np.array_equal(found[place], image[::2, ::3])


def test_an_opening_is_idempotent_and_lies_under_the_image_and_a_closing_over_it():
    for x, element, spacing in cases("float64", 15):
        for kind, sign in (nn.Opening2d, 1), (nn.Closing2d, -1):
            layer = kind(2, element.shape[1:], dilation=spacing)
            layer.weight.data = element
            assert (sign * layer(x) <= sign * x).all()
            assert torch.equal(layer(layer(x)), layer(x))


@pytest.mark.parametrize("gradient", ["exact", "smooth"])
@every_type
@every_function
def test_gradients_equal_the_oracles(function, dtype, gradient):
    for x, element, spacing in cases(dtype, 8, most_width=20):
        x, element = x[0].requires_grad_(), element.requires_grad_()
        upstream, expected = torch.randn_like(x), [torch.zeros_like(x), torch.zeros_like(element)]
        for channel in range(2):
            lists = (tensor[channel].tolist() for tensor in (x, element, upstream))
            found = oracle.dilation_gradients(
                *lists, spacing, SIGNS[function], gradient == "smooth"
            )
            for total, parts in zip(expected, found, strict=True):
                if parts:
                    total[channel][tuple(zip(*parts, strict=True))] = total.new_tensor(
                        list(parts.values())
                    )
        y = function(x, element, dilation=spacing, gradient=gradient)
        for twice in True, False:  # The first takes the route that a GPU does.
            found = torch.autograd.grad(y, (x, element), upstream, create_graph=twice)
            tolerance = 1e-4 if dtype == "float32" else 1e-10
            torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


def test_threads_and_one_element_for_all_channels(monkeypatch):
    x, element = (
        torch.rand(3, 2, 150, 200, requires_grad=True),
        torch.rand(5, 5, requires_grad=True),
    )
    found = []
    for threads, shape in (1, (5, 5)), (7, (2, 5, 5)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        y = nn.erosion(x, element.expand(shape), gradient="smooth")
        found.append((y, *torch.autograd.grad(y.sum(), (x, element))))
    torch.testing.assert_close(found[0][:2], found[1][:2], rtol=0, atol=0)
    torch.testing.assert_close(*found)


@every_function
def test_nan_spreads_to_the_footprint_and_no_further(function):
    x, cross = torch.zeros(2, 5, 40), torch.tensor([[0.0, 1, 0], [1, 1, 1], [0, 1, 0]])
    x[1, 2, 38] = math.nan
    expected = torch.zeros(2, 5, 40, dtype=torch.bool)
    expected[1, 1:4, 37:] = cross > 0
    assert torch.equal(function(x, cross.log()).isnan(), expected)
    assert function(x[0], torch.tensor([[0, math.nan, 0]])).isnan().all()


def test_half_precision_and_meta_tensors():
    x = torch.rand(4, 9).bfloat16().requires_grad_()
    y = nn.dilation(x, torch.zeros(3, 3).bfloat16())
    assert torch.equal(y, torch.nn.functional.max_pool2d(x[None], 3, 1, 1)[0])
    assert torch.autograd.grad(y.sum(), x)[0].sum() == 36
    layer = nn.Opening2d(2, 3, stride=2, device="meta")
    assert layer(torch.empty(2, 5, 8, device="meta")).shape == (2, 3, 4)


@pytest.mark.parametrize(("sign", "smooth"), [(1, True), (-1, False)])
def test_the_operators_keep_torchs_contract(sign, smooth):
    x, element = torch.rand(2, 3, 7, 6).mT, torch.rand(3, 2, 3)
    options = [1, 2], sign, smooth
    torch.library.opcheck(torch.ops.lattinet.dilation_gradients, (x, x, element, *options))
    leaves = x.requires_grad_(), element.requires_grad_()
    torch.library.opcheck(torch.ops.lattinet.dilate, (*leaves, *options))


def test_memory_does_not_grow_with_the_element():
    x, peaks = torch.rand(8, 1, 128, 128, requires_grad=True), []
    for size in 3, 3, 15:  # The first pass loads the loops.
        layer = nn.Dilation2d(1, size)
        tracemalloc.start()
        layer(x).sum().backward()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert x.nbytes < peaks[2] < min(1.2 * peaks[1], 4 * x.nbytes)


@pytest.mark.parametrize(
    ("x", "element", "message"),
    [
        (torch.ones(4, 4, dtype=torch.uint8), torch.ones(3, 3), "x is torch.uint8"),
        (torch.ones(4, 4), np.ones((3, 3)), "element is ndarray"),
        (torch.ones(4, 4), torch.ones(3), r"element has shape \(3,\)"),
        (torch.ones(4, 4), torch.ones(0, 3), "at least one entry"),
        (torch.ones(4), torch.ones(3, 3), r"\(..., height, width\)"),
    ],
)
def test_refusals(x, element, message):
    with pytest.raises(InputError, match=message):
        nn.dilation(x, element)
