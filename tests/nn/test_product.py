import subprocess
import sys

import numpy as np
import pytest
import torch

from lattinet import InputError, linalg, nn
from lattinet._kernels.gradients import gradients
from lattinet.algebra import SEMIRINGS
from lattinet.nn import _operator as operator
from tests.linalg.drawing import draw

every_semiring = pytest.mark.parametrize("semiring", SEMIRINGS)
SHAPES = [
    ((4, 3), (3, 5)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((3,), (2, 3, 4)),
    ((2, 4, 3), (3,)),
    ((3,), (3,)),
]


def leaves(*shapes):
    return [torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


@every_semiring
def test_equals_linalg(semiring):
    rng = np.random.default_rng(0)
    for left, right in [*SHAPES, ((0, 3), (3, 2))]:
        a, b = draw(rng, left, semiring), draw(rng, right, semiring)
        found = nn.matmul(torch.from_numpy(a), torch.from_numpy(b), semiring, return_indices=True)
        assert np.array_equal(found, linalg.matmul(a, b, semiring, return_indices=True))


@every_semiring
def test_gradcheck(semiring):
    def multiply(a, b):
        return nn.matmul(a, b, semiring)

    for shapes in SHAPES:
        assert torch.autograd.gradcheck(multiply, leaves(*shapes))
    assert torch.autograd.gradgradcheck(multiply, leaves(*SHAPES[0]))


@pytest.mark.parametrize(
    ("semiring", "a", "b", "value", "expected"),
    [
        ("max_plus", [1, 1], [2, 2], 3, [[1, 0], [1, 0]]),
        ("max_plus", [-np.inf, 1], [np.inf, -np.inf], -np.inf, [[0, 0], [0, 0]]),
        ("max_plus", [-np.inf, 1], [np.inf, 2], 3, [[0, 1], [0, 1]]),
        ("max_times", [0, 0], [np.inf, 1], 0, [[0, 0], [0, 0]]),
        ("min_times", [0, np.inf], [np.inf, 1], np.inf, [[0, 0], [0, 0]]),
        ("max_min", [2, 0], [2, 0], 2, [[0.5, 0], [0.5, 0]]),
        ("max_lukasiewicz", [0.2, 0.3], [0.2, 0.3], 0, [[0, 0], [0, 0]]),
    ],
)
def test_gradients_at_ties_zeros_and_infinities(semiring, a, b, value, expected):
    operands = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (a, b)]
    result = nn.matmul(*operands, semiring)
    assert result == value
    for twice in True, False:  # The first takes the route that a GPU does.
        found = torch.autograd.grad(result, operands, create_graph=twice)
        assert [x.tolist() for x in found] == expected


@pytest.mark.parametrize("semiring", ["max_plus", "min_times", "min_max"])
@pytest.mark.parametrize("shapes", [((2, 1, 300, 9), (3, 9, 250)), ((90, 70, 9), (90, 9, 70))])
@pytest.mark.parametrize("wanted", [[0], [1], [0, 1]])
def test_large_gradients_agree_by_both_routes_on_any_number_of_threads(
    monkeypatch, semiring, wanted, shapes
):
    operands = [x.detach() for x in leaves(*shapes)]
    learning = [operands[side].requires_grad_() for side in wanted]
    result = nn.matmul(*operands, semiring)
    upstream = torch.randn_like(result)
    expected = torch.autograd.grad(result, learning, upstream, create_graph=True)
    found = []
    for threads in 1, 7:
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        found.append(torch.autograd.grad(result, learning, upstream, retain_graph=True))
    torch.testing.assert_close(found[0], expected)
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_an_empty_batch_has_gradients_of_zero():
    a, b = leaves((0, 3), (3, 2))
    nn.matmul(a, b).sum().backward()
    assert b.grad.tolist() == [[0, 0]] * 3


def test_nan_spreads_as_in_torch():
    a, b = torch.rand(2, 3, 4).double(), torch.rand(4, 5).double()
    a[1, 2, 0] = b[3, 1] = torch.nan
    assert torch.equal(nn.matmul(a, b).isnan(), (a @ b).isnan())


def test_operands_are_not_copied_and_no_steps_are_saved(monkeypatch):
    a, b = leaves((500, 6), (500, 7))
    addresses, saved, multiply = [], [], operator.checked_product

    def spy(left, right, *options):
        addresses.extend((left.ctypes.data, right.ctypes.data))
        return multiply(left, right, *options)

    monkeypatch.setattr(operator, "checked_product", spy)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.append(x.shape) or x, lambda x: x
    ):
        nn.matmul(a.T, b).relu_().sum().backward()
    assert addresses == [a.data_ptr(), b.data_ptr()]
    assert set(saved) == {(6, 7), (6, 500), (500, 7)}
    assert a.grad.sum() == b.grad.sum() == 42


@pytest.mark.parametrize("change", [lambda x: x.float(), lambda x: x[:1].clone()])
@pytest.mark.parametrize("saved", range(3))
def test_a_saved_tensor_that_changed_is_refused(change, saved):
    hooks = iter([change if place == saved else lambda x: x for place in range(3)])
    with torch.autograd.graph.saved_tensors_hooks(lambda x: next(hooks)(x), lambda x: x):
        result = nn.matmul(*leaves((4, 3), (3, 5)))
    with pytest.raises(InputError, match="changed its type or shape"):
        result.sum().backward()


def test_a_winning_step_that_was_cut_off_is_not_written_to():
    totals = np.zeros((2, 9))
    a, b, beyond = np.zeros((1, 3)), np.zeros((3, 1)), np.full((1, 1), 5)
    gradients(np.ones((1, 1)), a, b, [0, 1], 1, beyond, "plus", [totals[:1, :3], totals[1:, :3].T])
    assert not totals.any()


def test_types():
    for left, right, expected in [
        (torch.bfloat16,) * 3,
        (torch.float16, torch.float64, torch.float64),
    ]:
        a = torch.ones(2, 2, dtype=left, requires_grad=True)
        result = nn.matmul(a, torch.ones(2, 2, dtype=right))
        result.sum().backward()
        assert result.dtype == expected
        assert a.grad.tolist() == [[2, 0], [2, 0]]


@pytest.mark.parametrize("semiring", ["max_plus", "max_min"])
def test_the_operator_keeps_torchs_contract_and_compiles_whole(semiring):
    a, b = leaves((2, 4, 3), (3, 5))
    torch.library.opcheck(torch.ops.lattinet.matmul, (a, b, semiring, True))

    def loss(a, b):
        return nn.matmul(a, b, semiring).square().sum()

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(a, b), (a, b)) for f in (compiled, loss)))


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("axes", [(0, None), (None, 1), (2, 1)])
def test_vmap_gives_the_values_and_gradients_of_a_loop(create_graph, axes):
    a, b = leaves((4, 5, 7) if axes[0] != 2 else (5, 7, 4), (7, 4, 3))
    lefts = [a] * 4 if axes[0] is None else a.unbind(axes[0])
    rights = [b[:, 0]] * 4 if axes[1] is None else b.unbind(1)
    found = torch.vmap(nn.matmul, axes)(a, b[:, 0] if axes[1] is None else b)
    expected = torch.stack([nn.matmul(*both) for both in zip(lefts, rights, strict=True)])
    assert torch.equal(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found.square().sum(), (a, b), create_graph=create_graph),
        torch.autograd.grad(expected.square().sum(), (a, b)),
    )


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (np.ones(2), torch.ones(2), "a is ndarray"),
        (torch.ones(2), torch.ones(2, dtype=torch.int64), "b is torch.int64"),
        (torch.eye(2).to_sparse(), torch.ones(2), "sparse"),
        (torch.ones(2), torch.ones(2, device="meta"), "a is on cpu and b on meta"),
        (torch.ones(2, 3), torch.ones(2, 3), "Cannot multiply"),
        (torch.ones(2, 1, 1), torch.ones(3, 1, 1), "Cannot multiply"),
        (torch.ones(()), torch.ones(1), "Cannot multiply"),
    ],
)
def test_refusals(a, b, message):
    with pytest.raises(InputError, match=message):
        nn.matmul(a, b)


def test_forward_mode_is_refused_and_not_answered_with_zeros():
    x = torch.ones(2)
    with pytest.raises(InputError, match="reverse mode"):
        torch.func.jvp(lambda a: nn.matmul(a, x), (x,), (x,))


def test_torch_is_imported_only_when_asked_and_named_when_missing():
    script = """
import sys, lattinet
lattinet.linalg.matmul([1.0], [1.0])
lattinet.AutoassociativeMemory().fit([[1, 2]]).recall([[1, 2]])
assert "torch" not in sys.modules
sys.modules["torch"] = None
lattinet.nn"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.strip().endswith('run: pip install ".[torch]"')
