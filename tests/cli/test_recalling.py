"""`lattinet recall` with a robust memory."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image


@pytest.fixture
def folders(run):
    """Originals of mixed sizes, their scans, and a scan of something else."""
    photograph = Image.fromarray(load_sample_image("china.jpg"))
    Path("originals").mkdir()
    Path("scans").mkdir()
    for name, left, side in ("roof", 100, 80), ("=wall", 200, 80), ("trees", 400, 110):
        photograph.crop((left, 300, left + side, 380)).save(f"originals/{name}.png")
        scan = photograph.crop((left + 2, 299, left + side + 2, 379)).resize((2 * side, 160))
        scan.convert("L" if name == "roof" else "RGB").save(f"scans/{left}.png")
    photograph.crop((150, 150, 250, 220)).save("scans/new.jpg")
    run("fit robust originals -o model")


def test_scans_give_their_originals_and_a_stranger_is_copied(run, folders):
    result = run("recall model scans -o restored --explain")
    for scan, name in (100, "roof"), (200, "=wall"), (400, "trees"):
        assert np.array_equal(
            Image.open(f"restored/{scan}.png"), Image.open(f"originals/{name}.png")
        )
    assert Path("restored/new.jpg").read_bytes() == Path("scans/new.jpg").read_bytes()
    assert "100.png: roof.png, resized from 160 x 160, shifted" in result.stderr
    assert "new.jpg). Left 1 unchanged." in result.stderr


def test_a_table_of_matches(run, folders, table):
    run("recall model scans -o matches.csv")
    matches = table("matches.csv")
    assert matches["file"].tolist() == ["100.png", "200.png", "400.png", "new.jpg"]
    assert matches["match"].fillna("").tolist() == ["roof.png", "'=wall.png", "trees.png", ""]
    assert matches["recognised"].tolist() == [True, True, True, False]
    assert np.allclose(matches[["down", "across"]][:3], [1, -2], atol=0.3)
    assert table(run("recall model scans --explain"))["reason"][3].startswith("not recognised")


@pytest.mark.parametrize("name", ["matches.jsonl", "matches.pq", "matches.csv.zst"])
def test_matches_go_to_any_kind_of_table(run, folders, name):
    run(f"recall model scans -o {name}")
    assert Path(name).is_file()


def test_other_memories_have_no_table_of_matches(run, folders):
    run("fit memory scans/new.jpg --side W -o other")
    assert "fit robust" in run("recall other scans/new.jpg -o matches.csv", 2).stderr
    assert not Path("matches.csv").exists()
    assert "--strangers" in run("recall other scans/new.jpg -o out --strangers keep", 2).stderr


def test_new_rows_are_kept_unless_the_nearest_is_asked_for(run, table):
    rows = np.random.default_rng(0).normal(size=(45, 60)).round(3)
    np.save("stored.npy", rows[:40])
    np.save("new.npy", rows[40:])
    run("fit robust stored.npy -o model")
    assert np.array_equal(table(run("recall model new.npy")), rows[40:])
    nearest = run("recall model new.npy --strangers nearest")
    assert "Gave 5 the likeliest" in nearest.stderr
    assert all(row in rows[:40].tolist() for row in table(nearest).to_numpy().tolist())
    run("fit robust stored.npy --strangers nearest -o model")
    assert run("recall model new.npy").stdout == nearest.stdout


def test_a_stack_in_a_file_is_searched_for_shifts(run):
    stack = load_sample_image("china.jpg")[300:364].reshape(64, 10, 64, 3).swapaxes(0, 1)
    np.save("stack.npy", stack)
    np.save("moved.npy", np.roll(stack, 2, axis=1))
    run("fit robust stack.npy -o model")
    run("recall model moved.npy -o out.npy")
    assert np.array_equal(np.load("out.npy"), stack)


def test_a_16_bit_original_keeps_its_depth(run):
    deep = load_sample_image("china.jpg")[300:364, :64, 0].astype(np.uint16) * 257
    Image.fromarray(deep).save("deep.png")
    Image.fromarray(np.roll(deep >> 8, 1, axis=0).astype(np.uint8)).save("scan.png")
    run("fit robust deep.png -o model")
    run("recall model scan.png -o out.png")
    assert np.array_equal(Image.open("out.png"), deep)


def test_the_papers_names_work_in_any_case(run):
    Path("rows.csv").write_text("a,b\n2,5\n3,4\n")
    run("fit memory rows.csv --algebra fmam --side b -o model")
    assert run("show model").stdout.startswith("FMAM, side B: each weight is the greatest y / x")
