"""What the layers compute, and how they fit into PyTorch."""

import copy
import math

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import prune

from lattinet import InputError, nn
from lattinet.nn import _smooth

DENSE = [nn.MaxPlus, nn.MinPlus, nn.MaxMin]
every_layer = pytest.mark.parametrize("layer", DENSE)
every_kind = pytest.mark.parametrize("kind", [*DENSE, nn.Dilation2d, nn.Closing2d])


def drawn(kind, **options):
    """A layer with weights all over the inputs' range, and a batch for it."""
    module = kind(6, 3, dtype=torch.float64, **options)
    torch.nn.init.uniform_(module.weight)
    shape = (4, 6) if kind in DENSE else (4, 6, 5, 7)
    return module, torch.rand(shape, dtype=torch.float64, requires_grad=True)


def gradients(function, module, x, **options):
    return torch.autograd.grad(function(x).square().sum(), (x, module.weight), **options)


@every_layer
def test_a_layer_is_its_formula(layer):
    module, x = layer(6, 9, dtype=torch.float64), torch.rand(2, 5, 6, dtype=torch.float64)
    assert {name: p.shape for name, p in module.named_parameters()} == {
        "weight": (9, 6),
        "bias": (9,),
    }
    with torch.no_grad():
        module.bias.copy_(module(x).mean((0, 1)))
    combine = torch.minimum if layer is nn.MaxMin else torch.add
    steps = torch.cat(
        [combine(x[..., None, :], module.weight), module.bias[:, None].expand(2, 5, 9, 1)], -1
    )
    assert torch.equal(module(x), steps.amin(-1) if layer is nn.MinPlus else steps.amax(-1))
    assert layer(6, 9, bias=False).bias is None


@every_kind
def test_the_exact_gradient_is_the_derivative(kind):
    module, x = drawn(kind, gradient="exact")

    def apply(x, weight):
        return torch.func.functional_call(module, {"weight": weight}, x)

    assert torch.autograd.gradcheck(apply, (x, module.weight), fast_mode=True)


@pytest.mark.parametrize(("layer", "sign"), [(nn.MaxPlus, 1), (nn.MinPlus, -1)])
def test_the_smooth_gradient_is_half_a_maximums_and_half_a_log_sum_exps(layer, sign):
    (module, x), upstream = drawn(layer), torch.randn(4, 3).double()
    steps = sign * (x[:, None] + module.weight)
    temperature = steps.detach().var(-1, correction=0).mean().sqrt()
    mean = sign * (steps.amax(-1) + temperature * (steps / temperature).logsumexp(-1)) / 2
    torch.testing.assert_close(
        *(torch.autograd.grad(y, (x, module.weight), upstream) for y in (module(x), mean))
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("layer", [nn.MaxPlus, nn.MinPlus])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (7, 37, 70), (300, 16, 3)])
def test_the_compiled_smooth_gradient_is_pytorchs(layer, dtype, rows, inputs, outputs):
    module, x = layer(inputs, outputs, False, dtype=dtype), torch.randn(inputs, rows, dtype=dtype).T
    torch.nn.init.normal_(module.weight)
    x[torch.rand(x.shape) < 0.1] = x[1:2] = x[:, 1:2] = module._absent
    module, upstream = module.prune(0.3), torch.randn(rows, outputs, dtype=dtype)
    for wanted in (x, module.weight), (x,), (module.weight,):
        for leaf in x, module.weight:
            leaf.requires_grad_(any(leaf is each for each in wanted))
        y = module(x)
        found = torch.autograd.grad(y, wanted, upstream, retain_graph=True)
        expected = torch.autograd.grad(y, wanted, upstream, create_graph=True)
        tolerance = 1e-4 if dtype == torch.float32 else 1e-11
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("create_graph", [False, True])  # The second is a GPU's route.
@every_kind
def test_autocast_changes_no_gradient(kind, create_graph):
    module, x = (each.float() for each in drawn(kind))
    expected = gradients(module, module, x, create_graph=create_graph)
    with torch.autocast("cpu", torch.float16):
        found = gradients(module, module, x, create_graph=create_graph)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*(deprecated|trace)")
@every_kind
def test_tracers_and_subclasses_see_the_operator(kind):
    class Tagged(torch.Tensor):
        pass

    module, x = drawn(kind)
    other = torch.rand_like(x)
    assert type(module(x.as_subclass(Tagged))) is Tagged
    with torch.no_grad():
        for traced in make_fx(module)(x), torch.jit.trace(module, x):
            assert torch.equal(traced(other), module(other))
        with pytest.raises(ValueError, match=r"float32|one type"):
            make_fx(module)(x)(other.float())


def test_max_mins_smooth_gradient_is_its_formula_in_any_blocks_of_rows(monkeypatch):
    monkeypatch.setattr(_smooth, "_CPU_STEPS", 3 * 18)
    (module, x), upstream = drawn(nn.MaxMin), torch.randn(4, 3).double()
    t = 0.2 * (x[:, None] - module.weight).detach().square().mean().sqrt()
    parts = (torch.minimum(x[:, None], module.weight).detach() / t).softmax(-1)
    smooth = (parts * -t * torch.logaddexp(-x[:, None] / t, -module.weight / t)).sum(-1)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, (x, module.weight), upstream) for y in (module(x), smooth))
    )


@pytest.mark.parametrize("odd", [1e30, 1e6, -1e6, -math.inf, 0.5])
@pytest.mark.parametrize("kind", [nn.MaxPlus, nn.MaxMin, nn.Dilation2d])
def test_no_gradient_is_lost_to_outliers_or_to_equal_values(kind, odd):
    module = kind(6, 3)
    x = torch.full((500, 6) if kind in DENSE else (6, 30, 30), 0.5)
    x.view(-1)[8] = odd
    torch.nn.init.constant_(module.weight, 0.5)
    y = module(x.requires_grad_())
    y.sum().backward()
    total = module.weight.grad.sum() + x.grad.sum()
    assert total.item() == pytest.approx(y.numel() * (1 if kind is nn.MaxMin else 2), rel=1e-4)


class Stored(torch.Tensor):
    """Has no memory of its own, and gives plain results, as quantised weights do."""

    def __new__(cls, values):
        wrapper = cls._make_wrapper_subclass(cls, values.shape, dtype=values.dtype)
        wrapper.inner = values
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, _, given, options=None):
        return function(*(x.inner if isinstance(x, cls) else x for x in given), **options or {})


@pytest.mark.parametrize("function", [nn.matmul, nn.dilation])
def test_a_gradient_passes_weights_of_a_wrapping_subclass(function):
    x, weights = torch.rand(4, 3, requires_grad=True), torch.rand(3, 3)
    found = [torch.autograd.grad(function(x, w).sum(), x) for w in (Stored(weights), weights)]
    torch.testing.assert_close(*found)


@every_kind
def test_an_empty_batch_has_gradients_of_zero(kind):
    module, x = drawn(kind)
    module(x[:0]).sum().backward()
    assert not module.weight.grad.any()


@every_kind
def test_vmap_compile_and_a_second_derivative_keep_the_gradients(kind):
    module, x = drawn(kind)
    module.prune(0.3)
    expected = gradients(module, module, x)
    torch.compiler.reset()
    compiled = torch.compile(module, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(gradients(compiled, module, x), expected)
    torch.testing.assert_close(gradients(torch.vmap(module), module, x), expected)
    found = gradients(torch.vmap(module), module, x, create_graph=True)
    torch.testing.assert_close(found, expected)
    # The loss is quadratic and each pass linear, so the gradient is linear in the output.
    direction = torch.rand_like(x)
    [second] = torch.autograd.grad(found[0], x, direction)
    y, upstream = module(x), torch.zeros_like(module(x), requires_grad=True)
    [first] = torch.autograd.grad(y, x, upstream, create_graph=True)
    [change] = torch.autograd.grad(first, upstream, direction)
    torch.testing.assert_close(second, torch.autograd.grad(y, x, 2 * change)[0])


@every_kind
def test_vmap_over_an_ensemble_of_layers(kind):
    members, batches = zip(*(drawn(kind) for _ in range(2)), strict=True)
    weights, x = torch.func.stack_module_state(members)[0], batches[0]
    found = torch.vmap(lambda own: torch.func.functional_call(members[0], own, x))(weights)
    found.square().sum().backward()
    expected = [gradients(member, member, x)[1] for member in members]
    torch.testing.assert_close(weights["weight"].grad, torch.stack(expected))


@every_kind
def test_a_module_exported_under_no_grad_can_be_trained(kind):
    module, x = drawn(kind)
    with torch.no_grad():
        exported = torch.export.export(module, (x.detach(),)).module()
    torch.testing.assert_close(gradients(exported, exported, x), gradients(module, module, x))


@every_kind
def test_pruning_removes_the_weakest_links_and_keeps_each_outputs_strongest(kind):
    module, x = drawn(kind)
    strengths = module.weight.detach().flatten(1) * (-1 if kind is nn.MinPlus else 1)
    strengths = strengths - strengths.amax(1, keepdim=True)
    if kind not in DENSE:
        strengths[:, 4] = 0  # The centre stays too.
    kept = module.prune(0.5).weight_mask.flatten(1)
    assert kept.sum() == kept.numel() / 2
    assert strengths[kept].min() > strengths[~kept].max()
    assert torch.equal(module.prune(0.1).weight_mask.flatten(1), kept)
    before = module(x)
    module.weight.data[~module.weight_mask] = 9 * (-1 if kind is nn.MinPlus else 1)
    assert torch.equal(module(x), before)
    assert not gradients(module, module, x)[1][~module.weight_mask].any()
    assert torch.equal(module.prune(1).weight_mask.flatten(1), strengths == 0)


def test_the_mask_is_saved_and_loaded_with_the_weights():
    module, x = drawn(nn.MaxPlus)
    whole, other = copy.deepcopy(module), torch.nn.Sequential(drawn(nn.MaxPlus)[0])
    assert set(whole.state_dict()) == {"weight", "bias"}
    for source in module.prune(1), whole:
        other.load_state_dict(torch.nn.Sequential(source).state_dict())
        assert torch.equal(other(x), source(x))
    assert not torch.equal(module(x), whole(x))


def test_a_mask_from_pytorchs_own_pruning_removes_links_too():
    module, x = drawn(nn.MaxPlus)
    prune.custom_from_mask(module, "weight", torch.eye(3, 6))
    assert torch.equal(module(x), x[:, :3] + module.weight_orig.diagonal())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.MaxPlus(3, 2)(torch.ones(4, 5)), r"shape \(4, 5\), and this MaxPlus takes 3"),
        (lambda: nn.MaxPlus(0, 2), "at least one input"),
        (lambda: nn.MaxPlus(3, 2, gradient="soft"), "'smooth' or 'exact'"),
        (lambda: nn.MaxPlus(3, 2).prune(90), "from 0 to 1"),
        (lambda: nn.Dilation2d(0, 3), "channels is 0"),
        (lambda: nn.Dilation2d(1, (3, 3, 3)), "kernel_size is"),
        (lambda: nn.Opening2d(1, 3, stride=0), "stride is 0"),
        (lambda: nn.Erosion2d(2, 3)(torch.ones(1, 3, 8, 8)), r"\(..., 2, height, width\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
