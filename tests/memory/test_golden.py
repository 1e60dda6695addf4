import numpy as np
import pytest
from numpy.testing import assert_allclose

from lattinet import AutoassociativeMemory, HeteroassociativeMemory

ALGEBRAS = {"RMAM": "difference", "FMAM": "ratio", "LEMAM": "log"}
EXAMPLES = [
    "example1",
    "example2",
    "example3",
    "example4",
    "hetero_failure",
    "fmam_recalls_lemam_does_not",
]

every_memory = pytest.mark.parametrize(("model", "side"), [(m, s) for m in ALGEBRAS for s in "WM"])


@every_memory
@pytest.mark.parametrize("name", EXAMPLES)
def test_weights_recalls_and_verdicts(golden, name, model, side):
    example, expected = golden[name], golden[name][model][side]
    X, Y = example["X"], example["Y"]
    memories = [HeteroassociativeMemory(ALGEBRAS[model], side).fit(X, Y)]
    if X == Y:
        memories.append(AutoassociativeMemory(ALGEBRAS[model], side).fit(X))
    for memory in memories:
        assert_allclose(memory.weights_, expected["weights"], rtol=1e-9, atol=1e-12)
        for key in (key.removeprefix("recall_") for key in expected if key.startswith("recall_")):
            probes = example[key]
            assert_allclose(memory.recall(probes), expected[f"recall_{key}"], rtol=1e-9, atol=1e-12)
            verdicts = [record.recalled for record in memory.diagnose(probes, Y[: len(probes)])]
            assert verdicts == expected[f"perfect_{key}"]


@every_memory
def test_example_4_limits(golden, model, side):
    example = golden["example4"]
    table = example["single_cell_recall_condition"]
    memory = HeteroassociativeMemory(ALGEBRAS[model], side).fit(example["X"], example["Y"])
    limits = memory.noise_limit(example["Y"])
    for (row, column), (relation, bound) in zip(
        table["cells_sample_feature"], table[model][side], strict=True
    ):
        assert limits[row, column] == pytest.approx(bound, rel=1e-9)
        probes = np.array([example["X"][row]] * 3, float)
        probes[:, column] = bound * np.array([0.9, 1, 1.1])
        verdicts = memory.recalls(probes, [example["Y"][row]] * 3).tolist()
        assert verdicts == [relation == "<=", True, relation == ">="]


def test_complex_memory(golden):
    example = {
        key: np.array(value) @ [1, 1j]
        for key, value in golden["cmam_lexicographic_auto_W"].items()
        if key != "format"
    }
    memory = AutoassociativeMemory("complex").fit(example["X"])
    assert np.array_equal(memory.weights_, example["weights"])
    assert np.array_equal(memory.recall(example["probes"]), example["recall"])
