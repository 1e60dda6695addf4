import json

import pytest

import lattinet
from tests.every_model.samples import DATA, FIXTURES, PANEL_JOBS, PANEL_PROBES, answers
from tests.every_model.test_contract import assert_alike


@pytest.mark.parametrize("job", PANEL_JOBS)
def test_a_file_of_a_dated_panel_still_gives_its_answers(job):
    assert (FIXTURES / f"{job}.npz").exists()
    for file in DATA.glob(f"models-v*/{job}.npz"):
        found = answers(lattinet.load(file), PANEL_PROBES)
        for verb, expected in json.loads(file.with_suffix(".json").read_text()).items():
            assert_alike(found[verb], expected, 1e-6)
