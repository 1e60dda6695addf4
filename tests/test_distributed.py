import os
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lattinet
from lattinet import AutoassociativeMemory, HeteroassociativeMemory
from lattinet.distributed import fit, map_rows
from lattinet.errors import InputError

WORKER_BYTES = 900e6
UNEVEN = (0, 1, 130, 0, 0, 0, 0, 0, 7, 162, 0)
ROWS = np.random.default_rng(0).uniform(2, 50, (300, 6))


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": WORKER_BYTES,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def uneven(values):
    return da.from_array(values, chunks=(UNEVEN, 4))


def uneven_frame():
    frame, ends = pd.DataFrame(ROWS, columns=list("abcdef")), np.cumsum(UNEVEN)
    parts = [frame[end - size : end] for size, end in zip(UNEVEN, ends, strict=True)]
    return frame, dd.from_delayed([dask.delayed(part) for part in parts], meta=frame[:0])


@pytest.mark.parametrize(("algebra", "side"), [("difference", "W"), ("ratio", "M"), ("log", "W")])
def test_arrays_give_the_single_machine_result(client, algebra, side):
    memory, local = (
        AutoassociativeMemory(algebra, side),
        AutoassociativeMemory(algebra, side).fit(ROWS),
    )
    assert fit(memory, uneven(ROWS)) is memory
    assert memory.weights_.tobytes() == local.weights_.tobytes()
    assert memory.n_samples_seen_ == len(ROWS)
    probes = ROWS[:, ::-1]
    assert np.array_equal(map_rows(memory.recall, uneven(probes)).compute(), local.recall(probes))


def test_targets_are_aligned_with_their_rows(client):
    y = ROWS.sum(axis=1)
    memory = fit(HeteroassociativeMemory(), uneven(ROWS), da.from_array(y, chunks=41))
    expected = HeteroassociativeMemory().fit(ROWS, y).predict(ROWS)
    assert np.array_equal(map_rows(memory.predict, uneven(ROWS)).compute(), expected)


def test_frames_keep_their_names_and_index(client):
    frame, lazy = uneven_frame()
    inputs, targets = list("abcd"), list("ef")
    memory = fit(HeteroassociativeMemory(), lazy[inputs], lazy[targets])
    expected = HeteroassociativeMemory().fit(frame[inputs], frame[targets]).predict(frame[inputs])
    result = map_rows(memory.predict, lazy[inputs]).compute()
    pd.testing.assert_frame_equal(result, pd.DataFrame(expected, columns=targets))


def test_any_fitted_model_can_be_mapped(client):
    frame, lazy = uneven_frame()
    model = lattinet.PairwiseMemory().fit(frame, np.where(frame.a > 20, "high", "low"))
    assert map_rows(model.predict, lazy).compute().tolist() == model.predict(frame).tolist()


def test_a_lazy_result_belongs_to_the_model_as_it_was(client):
    X = np.random.default_rng(0).random((40, 3))
    memory = AutoassociativeMemory().fit(X[:3])
    wanted = memory.recall(X)
    lazy = lattinet.distributed.map_rows(memory.recall, da.from_array(X, (20, 3)))
    memory.fit(X)
    np.testing.assert_array_equal(lazy.compute(), wanted)


def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    def load(place):
        if place == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.02)
        return rows[place * 30 : place * 30 + 30]

    rows = ROWS
    memory = fit(AutoassociativeMemory(), [dask.delayed(load)(place) for place in range(10)])
    assert (tmp_path / "killed").exists()
    assert memory.weights_.tobytes() == AutoassociativeMemory().fit(ROWS).weights_.tobytes()
    client.wait_for_workers(2)


def test_data_larger_than_the_workers_memory(client):
    steps = da.arange(16_000_000, chunks=250_000, dtype=float)[:, None] * np.arange(16)
    assert steps.nbytes > 2 * WORKER_BYTES
    memory = fit(AutoassociativeMemory(), steps)
    assert memory.weights_[0].tolist() == [-15_999_999.0 * column for column in range(16)]


def test_refusals(client):
    with pytest.raises(InputError, match="depends on the order of the rows"):
        fit(lattinet.KohonenMap(), uneven(ROWS))
    with pytest.raises(InputError, match="not a Dask array"):
        fit(AutoassociativeMemory(), ROWS)
    with pytest.raises(InputError, match="Every partition is empty"):
        fit(AutoassociativeMemory(), da.zeros((0, 3)))
    memory, faulty = AutoassociativeMemory("ratio").fit(ROWS), ROWS.copy()
    faulty[133, 2] = -1
    with pytest.raises(InputError, match="partition 8, row 2, column 2: -1 is outside"):
        fit(memory, uneven(faulty))
    assert np.array_equal(memory.recall(ROWS), ROWS)
    with pytest.raises(InputError, match="for each row"):
        map_rows(lambda rows: memory.diagnose(rows, rows), uneven(ROWS))
