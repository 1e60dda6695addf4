import ctypes
import mmap
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from lattinet._kernels import plans, threads
from lattinet._kernels.extremes import extremes
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed, product
from lattinet._kernels.vector import VECTOR_BYTES
from lattinet.algebra import SEMIRINGS
from lattinet.errors import InputError
from lattinet.linalg import _product, matmul
from tests.linalg.drawing import draw
from tests.oracles import semirings as oracle

METHODS = ("tiles", "dots", "stream")
PAGE = mmap.PAGESIZE


def layouts(matrix):
    spaced = np.repeat(np.repeat(matrix, 2, axis=0), 2, axis=1)[::2, ::2]
    return [matrix, np.asfortranarray(matrix), spaced, matrix[::-1, ::-1].copy()[::-1, ::-1]]


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)} - {0})


def test_the_oracle_knows_every_semiring():
    assert {name: (row.zero, row.one) for name, row in SEMIRINGS.items()} == {
        name: (row.zero, row.one) for name, row in oracle.SEMIRINGS.items()
    }


@pytest.fixture
def prefer(monkeypatch):
    """Make the planner take one loop wherever it can, for the product or for its transpose."""
    choices, turn = plans._choices, plans._swap

    def choose(method, swapped=False):
        def ranked(layout, *options):
            for choice in choices(layout, *options):
                misses = 2 * (choice.method != method) + ((layout in turned) != swapped)
                yield choice._replace(cycles=1e9 * misses)

        turned = []
        monkeypatch.setattr(plans, "_swap", lambda x: turned.append(turn(x)) or turned[-1])
        monkeypatch.setattr(plans, "_choices", ranked)
        monkeypatch.setattr(plans, "_TRIVIAL_CYCLES", 0)
        forget()

    def forget():
        plans.plan.cache_clear()
        _product._plan.cache_clear()

    yield choose
    forget()


# A semiring and a type vary the loops apart from each other.
@pytest.mark.parametrize(
    ("semiring", "dtype"),
    [
        *[(semiring, "float64") for semiring in oracle.SEMIRINGS],
        *[("max_plus", "float32"), ("min_plus", "int8"), ("max_min", "int16")],
        ("max_times", "int64"),
    ],
)
def test_equals_the_oracle_around_every_tile_edge(prefer, semiring, dtype):
    rng = np.random.default_rng(0)
    lanes = VECTOR_BYTES // max(2, np.dtype(dtype).itemsize)
    shapes = [(m, 5, n) for m in (1, 3, 7) for n in around(lanes, 2 * lanes, 3 * lanes, 4 * lanes)]
    shapes += [(m, 3, n) for m in around(3, 6, 8, 12) for n in (3, 4 * lanes + 1)]
    steps = around(lanes, 2 * lanes, plans.TILE_DEPTH)
    shapes += [(m, k, n) for k in steps for m, n in ((5, 1), (1, 9), (4, 9))]
    shapes += [(1, 1, 1), (2 * lanes + 1, 4, 2), (6, 2, 3 * lanes)]
    cases = []
    for m, k, n in shapes:
        a, b = draw(rng, (m, k), semiring, dtype), draw(rng, (k, n), semiring, dtype)
        expected = list(oracle.matmul(a.tolist(), b.tolist(), semiring))
        cases += [(left, right, expected) for left in layouts(a) for right in layouts(b)]
    for method in METHODS:
        prefer(method)
        for a, b, expected in cases:
            along = {"tiles": lanes, "dots": len(b), "stream": max(len(a), b.shape[1])}[method]
            if along < lanes:  # The loop needs a whole vector, so this would only repeat "tiles".
                continue
            assert matmul(a, b, semiring).tolist() == expected[0], (method, a.shape, b.shape)
            found = matmul(a, b, semiring, return_indices=True)
            assert [x.tolist() for x in found] == expected, (method, a.shape, b.shape)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_every_loop_on_random_shapes_strides_and_threads(prefer, monkeypatch, method, swapped):
    prefer(method, swapped)
    monkeypatch.setattr("lattinet._kernels.product.SMALL_WORK", 0)
    monkeypatch.setattr(threads, "_LEAST_WORK", 1)
    rng = np.random.default_rng(5)
    stacks = [((), ()), ((), ()), ((7,), (7,)), ((2, 1), (3,)), ((2, 3), ()), ((2, 3), (2, 1))]
    for _ in range(60):
        m, k, n = rng.permutation(
            [rng.integers(1, most) for most in (9, 20, rng.choice([80, 2500]))]
        )
        left, right = stacks[rng.integers(len(stacks))]
        a, b = (
            layouts(rng.integers(0, 30, shape).astype(float))[rng.choice([0, 0, 1, 1, 2, 3])]
            for shape in ((*left, m, k), (*right, k, n))
        )
        steps, n_jobs = a[..., None] + b[..., None, :, :], rng.choice([1, 3])
        values, indices = matmul(a, b, return_indices=True, n_jobs=n_jobs)
        assert values.flags.c_contiguous
        assert np.array_equal(values, steps.max(axis=-2))
        assert np.array_equal(indices, steps.argmax(axis=-2))
        assert np.array_equal(matmul(a, b, n_jobs=n_jobs), values)
        for semiring, bad in ("max_plus", np.nan), ("min_times", -1), ("max_lukasiewicz", 1.5):
            operands = [x * 0 for x in (a, b)]
            spoiled = operands[rng.integers(2)]
            spoiled[tuple(rng.choice([0, x // 2, x - 1]) for x in spoiled.shape)] = bad
            with pytest.raises(InputError, match=r"NaN has no place|is outside"):
                matmul(*operands, semiring, n_jobs=n_jobs)


def fenced(values, end):
    """A copy that touches a page which cannot be read, at its start (0) or its end (1)."""
    pages = np.frombuffer(mmap.mmap(-1, (values.nbytes // PAGE + 3) * PAGE), np.uint8)
    for fence in pages, pages[-PAGE:]:
        assert not ctypes.CDLL(None).mprotect(fence.ctypes, ctypes.c_size_t(PAGE), 0)
    start = len(pages) - PAGE - values.nbytes if end else PAGE
    copy = np.ndarray(values.shape, values.dtype, pages, start)
    copy[:] = values
    return copy


@pytest.mark.skipif(os.name != "posix", reason="It needs mprotect")
@pytest.mark.parametrize("method", METHODS)
def test_no_loop_goes_past_an_end_of_an_array(prefer, method):
    prefer(method)
    rng = np.random.default_rng(7)
    for _ in range(300):
        (m, k, n), end = rng.integers(1, rng.choice([5, 40], 3)), rng.integers(2)
        a, b = (
            fenced(x, end) if rng.integers(2) else fenced(x.T, end).T
            for x in (rng.random((m, k)), rng.random((k, n)))
        )
        expected, into = (a[:, :, None] + b).max(axis=1), fenced(np.zeros((m, n)), end)
        assert np.array_equal(matmul(a, b, return_indices=True)[0], expected)
        assert np.array_equal(product(a, b, "max_plus", into=into), expected)


@pytest.mark.parametrize("shape", [(1, 700, 3), (7, 513, 70), (300, 300, 2)])
def test_a_sum_takes_its_steps_in_order(shape):
    (m, k, n), rng = shape, np.random.default_rng(6)
    a, b = rng.normal(size=(m, k)), rng.normal(size=(k, n))
    expected = abs(a[:, :, None] - b).cumsum(axis=1)[:, -1]
    for right in *layouts(b), Packed.of(b):
        assert np.array_equal(product(a, right, "manhattan"), expected)


@pytest.mark.parametrize(
    "shape",
    [
        (300, 600, 450),
        (20, 300, 5000),
        (9, 200_001, 7),
        (100_001, 20, 9),
        (1, 900, 9000),
        (9001, 700, 1),
    ],
)
def test_blocks_threads_and_packing_change_no_bit(shape):
    (m, k, n), rng = shape, np.random.default_rng(1)
    a, b = rng.normal(size=(m, k)), rng.normal(size=(k, n))
    result = matmul(a, b, n_jobs=1)
    for row in rng.integers(0, m, 20):
        assert np.array_equal(result[row], (a[row, :, None] + b).max(axis=0))
    assert np.array_equal(matmul(a, b, n_jobs=3), result)
    assert np.array_equal(product(a, Packed.of(b), "max_plus", 3), result)
    start = rng.normal(4, 2, (m, n))
    assert np.array_equal(
        product(a, b, "max_plus", 3, into=start.copy()), np.maximum(start, result)
    )


@pytest.mark.parametrize("n_jobs", [1, 3, 7])
@pytest.mark.parametrize(
    "shape", [(300, 600, 450), (20, 300, 5000), (9, 200_001, 7), (2, 900, 9000), (9001, 700, 1)]
)
def test_indices_are_the_first_winners_on_any_number_of_threads(shape, n_jobs):
    (m, k, n), rng = shape, np.random.default_rng(1)
    # About three steps tie for each cell, so that they fall in different blocks and threads.
    top = int(np.sqrt(k / 3))
    a, b = (rng.integers(0, top, size).astype(float) for size in ((m, k), (k, n)))
    values, indices = matmul(a, b, return_indices=True, n_jobs=n_jobs)
    assert np.array_equal(values, matmul(a, b))
    for row in rng.integers(0, m, 9):
        assert np.array_equal(indices[row], (a[row, :, None] + b).argmax(axis=0))


@pytest.mark.parametrize("shape", [(1, 70, 90), (90, 70, 1), (30, 300, 50)])
def test_where_every_step_is_the_zero_the_first_wins(shape):
    m, k, n = shape
    a, b = np.full((m, k), -np.inf), np.zeros((k, n))
    b[0] = np.inf
    values, indices = matmul(a, b, return_indices=True)
    assert (values == -np.inf).all()
    assert not indices.any()


@pytest.mark.parametrize("semiring", ["max_plus", "max_times", "max_lukasiewicz"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 4, 3), (5, 3, 6)),
        ((2, 1, 4, 3), (5, 3, 2)),
        ((2, 3, 4, 3), (3, 6)),
        ((4, 3), (1, 1, 3, 6)),
        ((4, 3), (2, 3, 6)),
        ((3,), (2, 3, 6)),
        ((2, 4, 3), (3,)),
        ((3,), (3,)),
        ((0, 4, 3), (1, 3, 2)),
        ((3, 7, 300), (3, 300, 9)),
    ],
)
def test_leading_axes_broadcast_as_in_numpy(left, right, semiring):
    rng = np.random.default_rng(2)
    a, b = draw(rng, left, semiring), np.asfortranarray(draw(rng, right, semiring))
    values, indices = matmul(a, b, semiring, return_indices=True)
    assert values.shape == indices.shape == (np.empty(left, int) @ np.empty(right, int)).shape
    assert np.array_equal(matmul(a, b, semiring), values)
    rows, columns = np.atleast_2d(a)[..., None], (b if b.ndim > 1 else b[:, None])[..., None, :, :]
    with np.errstate(invalid="ignore"):
        steps = np.vectorize(oracle.step, [float])(rows, columns, semiring)
    assert np.array_equal(np.ravel(values), steps.max(axis=-2).ravel())
    assert np.array_equal(np.ravel(indices), steps.argmax(axis=-2).ravel())


@pytest.mark.parametrize(("count", "side"), [(10_001, 8), (3, 200), (13, 200)])
def test_a_stack_equals_its_matrices_one_by_one(count, side):
    a, b = np.random.default_rng(3).integers(0, 30, (2, count, side, side)).astype(float)
    values, indices = matmul(a, b.mT, return_indices=True, n_jobs=3)
    for z in {0, count // 3, count // 2, count - 1}:
        alone = matmul(a[z], b[z].T, return_indices=True)
        assert np.array_equal((values[z], indices[z]), alone)
    a[-1, 1, 2] = np.nan
    with pytest.raises(InputError, match=rf"a\[{count - 1}\], row 1, column 2: NaN"):
        matmul(a, b, n_jobs=3)


def test_a_mask_is_not_ignored():
    masked, zeros = np.ma.masked_equal([[9.0, 1.0]], 9), np.zeros((2, 1))
    for a in masked, list(masked):
        with pytest.raises(InputError, match=r"a has a mask.*filled\(-np.inf\)"):
            matmul(a, zeros)
    assert matmul(np.ma.array(masked, float).filled(-np.inf), zeros) == 1
    assert matmul(np.ma.array([[9.0, 1.0]]), zeros) == 9


def test_sparse_input_is_told_a_recipe_that_works():
    names = {"np": np, "b": sparse.csr_array([[0, 4], [2, 0]])}
    with pytest.raises(InputError, match="b is sparse") as refusal:
        matmul(np.zeros((2, 2)), names["b"], "min_plus")
    exec(str(refusal.value).partition(": ")[2], names)
    assert names["dense"].tolist() == [[np.inf, 4], [2, np.inf]]


@pytest.mark.parametrize(
    ("semiring", "zero", "other"),
    [
        ("max_plus", -np.inf, np.inf),
        ("min_plus", np.inf, -np.inf),
        ("max_times", 0, np.inf),
        ("min_times", np.inf, 0.0),
    ],
)
def test_the_zero_wins_against_an_infinity(semiring, zero, other):
    assert matmul([zero], [other], semiring) == zero
    assert matmul([1.0], [other], semiring) == other


def test_vectors_act_as_in_numpy():
    matrix = np.array([[0.0, 3.0], [1.0, 0.0]])
    assert matmul(matrix, [2.0, 1.0]).tolist() == [4, 3]
    assert matmul([2.0, 1.0], matrix).tolist() == [2, 5]
    assert matmul([2.0, 1.0], [0.0, 3.0]).shape == ()


@pytest.mark.parametrize("semiring", ["max_plus", "min_max", "max_times"])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", ">i2"])
def test_whole_numbers_never_overflow(semiring, dtype):
    ends = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max]], dtype)
    expected, _ = oracle.matmul(ends.tolist(), ends.T.tolist(), semiring)
    assert matmul(ends, ends.T, semiring).tolist() == expected


def test_types():
    one = np.ones((1, 1))
    for dtype, semiring, expected in [
        ("float32", "max_plus", "float32"),
        ("float16", "max_plus", "float32"),
        ("uint8", "max_plus", "int16"),
        ("uint8", "max_min", "uint8"),
        ("bool", "max_min", "bool"),
    ]:
        assert matmul(one.astype(dtype), one.astype(dtype), semiring).dtype == expected
    assert matmul(one.astype("float32"), one).dtype == "float64"


def test_empty_operands():
    assert matmul(np.zeros((0, 3)), np.zeros((3, 2))).shape == (0, 2)
    assert matmul(np.zeros((1, 0)), np.zeros((0, 1))).tolist() == [[-np.inf]]
    assert matmul(np.zeros(0, int), np.zeros(0, int), "max_lukasiewicz") == 0
    with pytest.raises(InputError, match="no indices"):
        matmul([], [], return_indices=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 70, 90), (90, 70, 1), (30, 300, 50), (40, 3, 2)])
def test_nan_is_refused_wherever_it_is(shape, order):
    (m, k, n), rng = shape, np.random.default_rng(2)
    for name in "ab" * 8:
        operands = {"a": np.ones((m, k), order=order), "b": np.ones((k, n), order=order)}
        row, column = (rng.choice([0, size // 2, size - 1]) for size in operands[name].shape)
        operands[name][row, column] = np.nan
        with pytest.raises(InputError, match=f"{name}, row {row}, column {column}: NaN"):
            matmul(**operands)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [[1, 2]]), "Cannot multiply shapes"),
        ((1, 2), "Cannot multiply shapes"),
        ((np.ones((2, 1, 1)), np.ones((3, 1, 1))), "leading axes that broadcast"),
        (([1, -2], [1, 1], "min_times"), "a, row 0, column 1: -2 is outside min_times"),
        (([1], [1.5], "max_lukasiewicz"), "b, row 0, column 0: 1.5 is outside"),
        (([1], [1], "plus_times"), "must be one of max_plus"),
        (([1j], [1]), "real numbers"),
        (([2**62], [2**62]), "overflow"),
        ((np.ones((10**6, 1)), np.ones((1, 10**6))), "8,000.0 GB"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        matmul(*arguments)


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "sqeuclidean"])
def test_nearest_far_from_zero_with_ties_to_the_first(metric):
    rng = np.random.default_rng(3)
    rows, patterns = (1e9 + rng.integers(0, 3, (count, 5)) for count in (3000, 70))
    table = cdist(rows, patterns, metric.replace("manhattan", "cityblock"))
    indices, distances = nearest(rows, patterns, metric, 2)
    assert np.array_equal(indices, table.argmin(axis=1))
    assert np.array_equal(distances, table.min(axis=1))


@pytest.mark.parametrize("odd", [0.5, -1e308, np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_extremes_of_a_large_array(odd, shift):
    for place in (0, 20_000, -1):
        cells = np.random.default_rng(4).normal(shift, 1, 50_001)
        cells[place] = odd
        np.testing.assert_equal(extremes(cells), (cells.min(), cells.max()))


def test_a_processor_without_wide_vectors_gives_the_same_results(capsys):
    script = """
import hashlib, numpy as np, lattinet
from lattinet.linalg import matmul
a = np.random.default_rng(0).integers(2, 255, (150, 600))
eroded = np.minimum(a, 200)
results = [matmul(a / 7, a.T / 3), matmul(a / 7, a[0] / 3)]
results += [matmul(a / 8, b / 8, return_indices=True)[1] for b in (a.T, a[0])]
results += [lattinet.AutoassociativeMemory().fit(a * s).recall(eroded * s) for s in (1, 0.1)]
print(hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest())
"""
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=generic, text=True)
    exec(script, {})
    assert capsys.readouterr().out == printed


def test_a_frame_of_nullable_columns_is_read_as_numbers():
    frame = pd.DataFrame({"a": [1, 2**60 + 1], "b": [4, 0]}).convert_dtypes()
    assert matmul(frame, [1, 1]).tolist() == [5, 2**60 + 2]


@pytest.mark.parametrize(
    ("a", "problem"),
    [
        ([[1, None]], "a holds gaps"),
        (pd.DataFrame([[1, None], [2, 3]]).convert_dtypes(), "a holds gaps"),
        ([[1, 2], [1]], "rows of a differ in length"),
    ],
)
def test_an_absent_entry_is_refused_with_the_zero_that_stands_for_it(a, problem):
    with pytest.raises(InputError, match=f"{problem}.*min_plus takes .*inf"):
        matmul(a, [1, 2], "min_plus")
